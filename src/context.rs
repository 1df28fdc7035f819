//! What a source or a step may ask of the run, and what it reports back.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use polars_arrow::bitmap::MutableBitmap;

use crate::consolidate::Insight;
use crate::matching::OnProgress;
use crate::names::{counted, quoted, unknown};
use crate::reject::{BadValues, Change, OnError, Reject};
use crate::source::{Bookmark, Fingerprint, Since};
use crate::table::Store;
use crate::{Error, Result, Table};

/// Past this many, the ceiling is checked before the rejects are worded, which would only delay the error.
const MANY_REJECTS: usize = 10_000;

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
    /// Fails if a step's rejects are too many, given their count, the first, and the rows that they are among.
    pub(crate) may_reject: &'a (dyn Fn(usize, &Reject, usize) -> Result<()> + Sync),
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
            may_reject: &|_, _, _| Ok(()),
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
        if rows.len() > MANY_REJECTS {
            let (first, report) = (rows[0].1.reject(before, &before.row(rows[0].0)?, rows[0].0)?, self.report());
            let earlier = report.rejects.len();
            (self.may_reject)(earlier + rows.len(), report.rejects.first().unwrap_or(&first), earlier + before.rows())
                .map_err(|error| error.each(|problem| problem.message.insert_str(0, "at least ")))?;
        }
        let mut is_bad = MutableBitmap::from_len_zeroed(before.rows());
        rows.iter().for_each(|(row, _)| is_bad.set(*row, true));
        let is_bad = is_bad.freeze();
        let values = before.clone().keep_bits(&is_bad)?.collect_all()?;
        for (at, (row, bad)) in rows.into_iter().enumerate() {
            self.set_aside(bad.reject(before, &values.slice(at as i64, 1), row)?)?;
        }
        after.keep_bits(&!&is_bad)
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
