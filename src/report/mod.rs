//! The run report: one page that works offline.
//!
//! A run gathers small findings as it goes. What is private is blanked only at the end, when it is known where each
//! private column has gone.

mod charts;
mod consolidation;
mod effect;
mod graph;
mod page;
mod privacy;
mod sample;

use serde::Serialize;

pub(crate) use charts::Drawing;
pub use charts::{Chart, ChartKind};
pub(crate) use consolidation::{Consolidation, SIDES};
pub(crate) use effect::Effect;
pub(crate) use page::{Run, render};
pub(crate) use sample::Sample;

use crate::source::Fingerprint;

/// What the report shows of one table.
#[derive(Default, Serialize)]
pub(crate) struct Findings {
    pub name: String,
    pub inputs: Vec<Fingerprint>,
    /// For the origin, and then for each step.
    pub effects: Vec<Effect>,
    pub rejects: Option<sample::Rejects>,
    pub consolidation: Option<Consolidation>,
}

impl Findings {
    pub fn add_rejects(&mut self, rejects: &[crate::reject::Reject]) {
        self.rejects = (!rejects.is_empty()).then(|| sample::Rejects::of(rejects));
    }
}
