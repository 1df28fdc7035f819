//! What a run did.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Usage;
use crate::sink::Changes;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    /// In the order in which they were made.
    pub tables: Vec<TableSummary>,
    pub outputs: Vec<OutputSummary>,
    pub seconds: f64,
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableSummary {
    pub name: String,
    /// The origin first.
    pub steps: Vec<StepAccount>,
}

/// `rows_in + added = rows_out + removed + rejected`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StepAccount {
    pub step: String,
    pub rows_in: usize,
    pub added: usize,
    pub rows_out: usize,
    pub removed: usize,
    pub rejected: usize,
    pub seconds: f64,
    /// The most that the process had used by the step's end.
    pub peak_memory_bytes: Option<u64>,
    /// What was inferred, skipped or changed.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutputSummary {
    /// For a database, its URL without credentials, and the table.
    pub path: PathBuf,
    pub tables: Vec<String>,
    pub rows: usize,
    /// For a table of a database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    pub seconds: f64,
    pub notes: Vec<String>,
}
