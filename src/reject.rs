//! Rows that are set aside and cells that a model changed, each with its place.

use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::names::{printable, quoted};
use crate::table::{Place, TEMPORARY};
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

    pub(crate) fn reject(&self, table: &Table, values: &DataFrame, row: usize) -> Result<Reject> {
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
    let answers = answers.rechunk();
    let answers = answers.downcast_as_array();
    let bits = if wanted { answers.values().clone() } else { !answers.values() };
    let bits = answers.validity().map_or(bits.clone(), |present| &bits & present);
    bits.true_idx_iter().collect::<Vec<_>>().into_iter()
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
