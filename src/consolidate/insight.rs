//! What a report shows of how records were matched.

use serde::Serialize;

/// What only the consolidation itself knows.
#[derive(Default, Serialize)]
pub struct Insight {
    /// Each field, with the bits that it adds when it is equal and when it is nothing alike.
    pub weights: Vec<(String, f32, f32)>,
    /// The least score of a match.
    pub cutoff: f64,
    /// The columns that describe records.
    #[serde(skip)]
    pub columns: Vec<String>,
    /// The columns that identify them.
    #[serde(skip)]
    pub ids: Vec<String>,
    /// Sets of names for one column.
    #[serde(skip)]
    pub lined_up: Vec<Vec<String>>,
}
