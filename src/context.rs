//! What a source or a step may ask of the run, and what it reports back.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::matching::OnProgress;
use crate::names::{counted, printable, quoted, unknown};
use crate::report::{Fingerprint, Insight};
use crate::source::{Bookmark, Since};
use crate::table::{Place, Store, TEMPORARY};
use crate::{Error, Result, Table};

/// What a value that cannot be read does to the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    #[default]
    Stop,
    /// The row moves to the table's rejects.
    Reject,
}

/// From 0 to 1. A job writes `5%` or `0.05`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Share(pub f64);

impl TryFrom<String> for Share {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let (number, whole) = text.strip_suffix('%').map_or((&text[..], 1.0), |percent| (percent.trim(), 100.0));
        let share = number.parse::<f64>().ok().map(|number| number / whole).filter(|share| (0.0..=1.0).contains(share));
        share.map(Self).ok_or("a share is written as 5% or 0.05")
    }
}

/// The rows whose value in one column cannot be used.
#[derive(Debug, Clone)]
pub struct BadValues {
    /// Empty if the row as a whole is at fault.
    pub column: String,
    /// Counted from 0, in order.
    pub rows: Vec<usize>,
    /// Follows the value in a sentence: "is not an amount".
    pub problem: String,
    pub remedy: String,
}

impl BadValues {
    /// Stops at the first bad row, if there is one.
    pub(crate) fn stop(all: &[Self], table: &Table) -> Result<()> {
        let first = all.iter().filter_map(|bad| Some((*bad.rows.first()?, bad))).min_by_key(|(row, _)| *row);
        first.map_or(Ok(()), |(row, bad)| Err(bad.reject(table, &table.row(row)?, row)?.error()))
    }

    fn reject(&self, table: &Table, values: &DataFrame, row: usize) -> Result<Reject> {
        let mut record = serde_json::Map::new();
        for name in table.names().into_iter().filter(|name| !name.starts_with(TEMPORARY)) {
            record.insert(name.to_owned(), Table::written(values, name)?.get(0).into());
        }
        Ok(Reject {
            place: table.place(values, row)?,
            column: Some(self.column.clone()).filter(|name| !name.is_empty()),
            value: record.get(&self.column).and_then(|value| value.as_str()).unwrap_or_default().to_owned(),
            problem: self.problem.clone(),
            remedy: self.remedy.clone(),
            record: serde_json::Value::from(record).to_string(),
        })
    }
}

/// The rows, counted from 0, whose answer is `wanted`. A missing answer is neither true nor false.
pub(crate) fn rows_where(answers: &BooleanChunked, wanted: bool) -> impl Iterator<Item = usize> {
    answers.iter().enumerate().filter(move |(_, answer)| *answer == Some(wanted)).map(|(row, _)| row)
}

/// A row that was set aside, and why.
pub(crate) struct Reject {
    pub place: Place,
    pub column: Option<String>,
    pub value: String,
    pub problem: String,
    pub remedy: String,
    /// The whole row.
    pub record: String,
}

impl Reject {
    pub fn error(&self) -> Error {
        let column = self.column.as_deref().map(|name| format!(", column {}", quoted(name))).unwrap_or_default();
        let value = match (self.value.as_str(), &self.column) {
            ("", Some(_)) => "the cell".to_owned(),
            ("", None) => format!("the row {}", printable(&self.record, 200)),
            (value, _) => quoted(value),
        };
        let error = Error::data(format!("{}{column}: {value} {}", self.place, self.problem)).remedy(&self.remedy);
        match &self.column {
            Some(column) => error.about(column),
            None => error,
        }
    }

    pub fn frame(rejects: &[Self]) -> Result<DataFrame> {
        let text = |name: &str, cell: fn(&Self) -> Option<&str>| {
            Column::new(name.into(), rejects.iter().map(cell).collect::<Vec<_>>())
        };
        let [file, row] = Place::columns(rejects.iter().map(|reject| &reject.place));
        let columns = vec![
            file,
            row,
            text("column", |reject| reject.column.as_deref()),
            text("value", |reject| Some(&reject.value[..]).filter(|value| !value.is_empty())),
            text("problem", |reject| Some(&reject.problem)),
            text("remedy", |reject| Some(&reject.remedy)),
            text("record", |reject| Some(&reject.record)),
        ];
        Ok(DataFrame::new(rejects.len(), columns)?)
    }
}

/// A cell that a model changed, or would.
pub(crate) struct Change {
    pub place: Place,
    pub column: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub reason: String,
    pub made_by: String,
    pub is_applied: bool,
}

impl Change {
    pub fn frame(changes: &[Self]) -> Result<DataFrame> {
        let text = |name: &str, cell: fn(&Self) -> Option<&str>| {
            Column::new(name.into(), changes.iter().map(cell).collect::<Vec<_>>())
        };
        let further = [
            text("column", |change| Some(&change.column)),
            text("old_value", |change| change.old.as_deref()),
            text("new_value", |change| change.new.as_deref()),
            text("reason", |change| Some(&change.reason)),
            text("made_by", |change| Some(&change.made_by)),
            Column::new("applied".into(), changes.iter().map(|change| change.is_applied).collect::<Vec<_>>()),
        ];
        Ok(DataFrame::new(
            changes.len(),
            [&Place::columns(changes.iter().map(|change| &change.place))[..], &further].concat(),
        )?)
    }
}

/// What one source or step has reported.
#[derive(Default)]
pub(crate) struct Report {
    pub added: Option<usize>,
    pub rejects: Vec<Reject>,
    pub changes: Vec<Change>,
    pub inputs: Vec<Fingerprint>,
    pub insight: Option<Insight>,
    pub notes: Vec<String>,
    /// How far an incremental source has read.
    pub bookmark: Bookmark,
}

impl Report {
    /// Forgets all but the first rejects.
    pub fn start_over(&mut self, rejects: usize) {
        self.rejects.truncate(rejects);
        (self.added, self.changes, self.notes) = (None, Vec::new(), Vec::new());
    }
}

/// The run, as one source or step sees it.
pub struct Context<'a> {
    pub(crate) store: &'a Arc<Store>,
    pub(crate) folder: &'a Path,
    pub(crate) tables: &'a HashMap<String, Table>,
    pub(crate) on_error: OnError,
    /// The run only looks for mistakes, and so should cost nothing.
    pub(crate) is_check: bool,
    /// The run has a report to fill.
    pub(crate) is_reported: bool,
    /// The step is the last of a table that goes to a workbook.
    pub(crate) is_for_workbook: bool,
    /// Whether a source's column has any use, by its heading and one of its values.
    pub(crate) reads: &'a (dyn Fn(&str, &str) -> bool + Sync),
    /// Set for a source that is to read only what is new.
    pub(crate) since: Option<Since<'a>>,
    pub(crate) progress: OnProgress<'a>,
    pub(crate) report: Mutex<Report>,
}

impl<'a> Context<'a> {
    /// For work outside a table's steps, whose progress and notes nobody hears.
    pub(crate) fn detached(store: &'a Arc<Store>, folder: &'a Path, tables: &'a HashMap<String, Table>) -> Self {
        Self {
            store,
            folder,
            tables,
            on_error: OnError::Stop,
            is_check: false,
            is_reported: false,
            is_for_workbook: false,
            reads: &|_, _| true,
            since: None,
            progress: &|_| (),
            report: Mutex::default(),
        }
    }

    /// The same run, [detached](Self::detached).
    pub(crate) fn quiet(&self) -> Self {
        Self::detached(self.store, self.folder, self.tables)
    }

    /// A finished table, which the step must have listed in [`Step::tables`](crate::Step::tables).
    ///
    /// # Errors
    /// If there is no such table.
    pub fn table(&self, name: &str) -> Result<&Table> {
        self.tables
            .get(name)
            .ok_or_else(|| unknown("table", name, &self.tables.keys().map(String::as_str).collect::<Vec<_>>()))
    }

    /// Adds a line to the run's summary.
    pub fn note(&self, note: impl Into<String>) {
        self.report().notes.push(note.into());
    }

    pub(crate) fn note_missing(&self, column: &str, count: usize) {
        if count > 0 {
            self.note(format!("{}: {} read as missing", quoted(column), counted(count, "placeholder")));
        }
    }

    /// Moves the progress bar by a share of the step, out of 1.
    pub fn advance(&self, share: f64) {
        (self.progress)(share);
    }

    /// Only a step that both adds and removes rows needs to say how many it added.
    pub fn count_added(&self, rows: usize) {
        self.report().added = Some(rows);
    }

    /// Deals with bad values of `before`: returns `after`, which has the same rows, without theirs.
    ///
    /// # Errors
    /// Names the first bad row, unless the table has `on_error: reject`.
    pub fn reject(&self, before: &Table, after: Table, bad: &[BadValues]) -> Result<Table> {
        let mut rows: Vec<_> = bad.iter().flat_map(|bad| bad.rows.iter().map(move |&row| (row, bad))).collect();
        if rows.is_empty() || self.on_error == OnError::Stop {
            return BadValues::stop(bad, before).map(|()| after).map_err(suggest_rejecting);
        }
        rows.sort_by_key(|(row, _)| *row);
        rows.dedup_by_key(|(row, _)| *row);
        let mut is_bad = vec![false; before.rows()];
        rows.iter().for_each(|(row, _)| is_bad[*row] = true);
        let values = before.clone().keep(&is_bad)?.collect_all()?;
        for (at, (row, bad)) in rows.into_iter().enumerate() {
            self.set_aside(bad.reject(before, &values.slice(at as i64, 1), row)?)?;
        }
        after.keep(&is_bad.iter().map(|is_bad| !is_bad).collect::<Vec<_>>())
    }

    pub(crate) fn set_aside(&self, reject: Reject) -> Result<()> {
        match self.on_error {
            OnError::Stop => return Err(suggest_rejecting(reject.error())),
            OnError::Reject => self.report().rejects.push(reject),
        }
        Ok(())
    }

    pub(crate) fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn suggest_rejecting(error: Error) -> Error {
    error.each(|problem| {
        problem
            .remedy
            .iter_mut()
            .for_each(|remedy| remedy.push_str("; `on_error: reject` in a job sets such rows aside"))
    })
}
