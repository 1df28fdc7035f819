//! Columns that last for one step.

use polars::prelude::*;

use super::{Spelling, Table};
use crate::Result;

/// Starts the name of a column that expressions may use, and that is gone before the step ends.
pub const TEMPORARY: char = '\u{1}';

/// Each row's number in the input of the step that is running.
const INPUT_ROW: &str = "\0input row";

impl Table {
    /// With a column that has a value for each of its rows.
    pub(crate) fn with_whole_column(self, values: Column) -> Result<Self> {
        self.map(|mut frame, first| {
            frame.with_column(values.slice(first as i64, frame.height()))?;
            Ok(frame.drop_many([Spelling::column(values.name())]))
        })
    }

    /// Unlike [`Self::select`], keeps every hidden column but their own.
    pub(crate) fn without(self, names: &[&str]) -> Result<Self> {
        let names: Vec<_> = names.iter().flat_map(|&name| [name.to_owned(), Spelling::column(name)]).collect();
        self.map(|frame, _| Ok(frame.drop_many(&names)))
    }

    pub(crate) fn without_temporary(self) -> Result<Self> {
        let names: Vec<_> = self.names().into_iter().filter(|name| name.starts_with(TEMPORARY)).collect();
        self.clone().without(&names)
    }

    pub(crate) fn numbered(self) -> Result<Self> {
        let numbers = UInt64Chunked::from_iter_values(INPUT_ROW.into(), 0..self.rows() as u64);
        self.with_whole_column(numbers.into_column())
    }

    pub(crate) fn is_numbered(&self) -> bool {
        self.schema.contains(INPUT_ROW)
    }

    pub(crate) fn unnumbered(self) -> Result<Self> {
        self.without(&[INPUT_ROW])
    }

    pub(crate) fn input_rows(&self) -> Option<Vec<usize>> {
        let numbers = |frame: &DataFrame, _| {
            Ok(frame.column(INPUT_ROW)?.u64()?.into_no_null_iter().map(|row| row as usize).collect())
        };
        self.survey_of::<Vec<_>>(INPUT_ROW, numbers).ok().map(|numbers| numbers.concat())
    }
}
