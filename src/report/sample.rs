//! A few values to show.

use indexmap::IndexMap;
use serde::Serialize;

use crate::names::printable;
use crate::reject::Reject;
use crate::{Result, Table};

const CELL_CHARS: usize = 80;
const MAX_COLUMNS: usize = 24;

const REJECTS_SHOWN: usize = 25;

/// `None` is null.
pub type Shown = Option<String>;

pub fn shown(text: Option<&str>) -> Shown {
    text.map(|text| printable(text, CELL_CHARS))
}

#[derive(Default, Serialize)]
pub struct Sample {
    pub columns: Vec<String>,
    /// Those that are set to the right.
    pub numbers: Vec<bool>,
    pub rows: Vec<Vec<Shown>>,
    pub further_columns: usize,
}

impl Sample {
    pub fn of(table: &Table, names: &[&str], rows: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (names, further) = names.split_at(names.len().min(MAX_COLUMNS));
        let cells = |row: usize| {
            let frame = table.row(row)?;
            names.iter().map(|name| Ok(shown(Table::written(&frame, name)?.get(0)))).collect()
        };
        Ok(Self {
            columns: names.iter().map(|&name| name.to_owned()).collect(),
            numbers: names.iter().map(|name| table.dtype(name).is_ok_and(|dtype| dtype.is_numeric())).collect(),
            rows: rows.into_iter().map(cells).collect::<Result<_>>()?,
            further_columns: further.len(),
        })
    }

    pub fn head(table: &Table, names: &[&str], rows: usize) -> Result<Self> {
        Self::of(table, names, 0..rows.min(table.rows()))
    }
}

#[derive(Serialize)]
pub struct Rejects {
    pub count: usize,
    /// The commonest first.
    pub reasons: Vec<Reason>,
    pub first: Vec<Rejected>,
}

#[derive(Serialize)]
pub struct Reason {
    pub column: Option<String>,
    pub problem: String,
    pub remedy: String,
    pub count: usize,
}

#[derive(Serialize)]
pub struct Rejected {
    pub place: String,
    pub column: Option<String>,
    pub value: Shown,
    pub problem: String,
}

impl Rejects {
    pub fn of(rejects: &[Reject]) -> Self {
        let mut reasons = IndexMap::new();
        for Reject { column, problem, remedy, .. } in rejects {
            let first =
                || Reason { column: column.clone(), problem: problem.clone(), remedy: remedy.clone(), count: 0 };
            reasons.entry((column, problem)).or_insert_with(first).count += 1;
        }
        reasons.sort_by(|_, a, _, b| b.count.cmp(&a.count));
        let rejected = |Reject { place, column, value, problem, .. }: &Reject| Rejected {
            place: place.to_string(),
            column: column.clone(),
            value: shown(Some(value)),
            problem: problem.clone(),
        };
        Self {
            count: rejects.len(),
            reasons: reasons.into_values().take(REJECTS_SHOWN).collect(),
            first: rejects.iter().take(REJECTS_SHOWN).map(rejected).collect(),
        }
    }
}
