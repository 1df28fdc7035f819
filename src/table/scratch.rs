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
        Ok(self.amend(&[], |frame, first| Ok((vec![values.slice(first as i64, frame.height())], ())))?.0)
    }

    /// With a column of the rows' numbers, from 0.
    pub(crate) fn with_row_numbers(&self, name: &str) -> Result<Self> {
        let name = PlSmallStr::from(name);
        self.with_counted(move |rows| {
            IdxCa::from_vec(name.clone(), (rows.start as IdxSize..rows.end as IdxSize).collect()).into_column()
        })
    }

    /// Unlike [`Self::select`], keeps every hidden column but their own.
    pub(crate) fn without(self, names: &[&str]) -> Self {
        let spellings: Vec<_> = names.iter().map(|name| Spelling::column(name)).collect();
        self.dropped(names.iter().copied().chain(spellings.iter().map(String::as_str)))
    }

    pub(crate) fn without_temporary(self) -> Self {
        let names: Vec<_> = self.names().into_iter().filter(|name| name.starts_with(TEMPORARY)).collect();
        self.clone().without(&names)
    }

    pub(crate) fn numbered(&self) -> Result<Self> {
        self.with_row_numbers(INPUT_ROW)
    }

    pub(crate) fn is_numbered(&self) -> bool {
        self.schema.contains(INPUT_ROW)
    }

    pub(crate) fn unnumbered(self) -> Self {
        self.without(&[INPUT_ROW])
    }

    pub(crate) fn input_rows(&self) -> Option<Vec<usize>> {
        let numbers = |frame: &DataFrame, _| {
            Ok(frame.column(INPUT_ROW)?.idx()?.into_no_null_iter().map(|row| row as usize).collect())
        };
        self.survey_of::<Vec<_>>(INPUT_ROW, numbers).ok().map(|numbers| numbers.concat())
    }
}
