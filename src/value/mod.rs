//! Reads values from text: numbers, amounts and times.

mod amount;
mod coerce;
mod convert;
mod number;
mod time;

pub use amount::{Amount, Reading};
pub use convert::{ColumnType, Conversion};
pub use number::{MAX_DIGITS, Mark, Number, Numbers, POWERS_OF_TEN, Plain, decimal_type, scale_of};
pub use time::{DateOrder, Time, is_time, iso_date};

/// Whether a cell among numbers, dates or booleans stands for a missing value.
pub fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 8] = ["", "na", "n/a", "#n/a", "null", "nan", "none", "\\n"];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}
