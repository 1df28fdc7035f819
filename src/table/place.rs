//! Where a row came from. A hidden column holds an origin's number and the row's number in it.

use std::fmt;

use polars::prelude::*;

use super::{Store, Table};
use crate::Result;
use crate::names::quoted;

pub const PLACE: &str = "\0place";

const ROW_BITS: u32 = 40;

/// A file, a database table or a collection.
pub(super) struct Origin {
    name: String,
    unit: &'static str,
}

/// Numbers the rows of one origin.
#[derive(Clone, Copy)]
pub struct Places(u64);

impl Places {
    /// `unit` is what the origin calls a row: a line or a document, say.
    pub fn new(store: &Store, name: &str, unit: &'static str) -> Self {
        let mut origins = store.origins();
        origins.push(Origin { name: name.to_owned(), unit });
        Self((origins.len() as u64 - 1) << ROW_BITS)
    }

    pub fn column(self, numbers: impl Iterator<Item = usize>) -> Column {
        UInt64Chunked::from_vec(PLACE.into(), numbers.map(|number| self.0 | number as u64).collect()).into_column()
    }
}

/// A row's place, in words.
pub struct Place {
    pub source: String,
    pub number: Option<(&'static str, usize)>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some((unit, number)) => write!(f, "{} {unit} {number}", self.source),
            None => f.write_str(&self.source),
        }
    }
}

impl Table {
    /// The place of row number `row`, given its values. After an aggregate it is the group.
    pub(crate) fn place(&self, values: &DataFrame, row: usize) -> Result<Place> {
        if let Some(place) = values.column(PLACE).ok().and_then(|places| places.u64().ok()?.get(0)) {
            let origins = self.store.origins();
            let Origin { name, unit } = &origins[(place >> ROW_BITS) as usize];
            return Ok(Place { source: name.clone(), number: Some((unit, (place & ((1 << ROW_BITS) - 1)) as usize)) });
        }
        let mut group = Vec::new();
        for name in self.traits.groups.iter().filter(|name| self.schema.contains(name)) {
            group.push(format!("{name} = {}", Self::written(values, name)?.get(0).map_or("null".to_owned(), quoted)));
        }
        Ok(if group.is_empty() {
            Place { source: "the table's".to_owned(), number: Some(("row", row + 1)) }
        } else {
            Place { source: format!("the group {}", group.join(", ")), number: None }
        })
    }

    pub(crate) fn place_of(&self, row: usize) -> Result<Place> {
        self.place(&self.row(row)?, row)
    }
}
