//! Sources on the web: downloads, Tardis' tick files and exchanges' candles.

pub(super) mod candles;
pub(super) mod download;
mod moment;
pub(super) mod tardis;

pub use candles::{Allowance, Candles, Exchange};
pub use download::Checksum;
pub use moment::Moment;
pub use tardis::Tardis;
