//! Where a row came from. A hidden column holds an origin's number and the row's number in it.

use std::fmt;

use polars::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Batch, Store, Table, column};
use crate::names::quoted;
use crate::{Error, Result};

pub const PLACE: &str = "\0place";

const ROW_BITS: u32 = 40;
const ROW_MASK: u64 = (1 << ROW_BITS) - 1;

/// A file, a sheet, a database table or a collection.
#[derive(Debug, Clone)]
pub struct Origin {
    pub file: String,
    pub sheet: Option<String>,
    /// What it calls a row: a line or a document, say.
    pub unit: &'static str,
}

impl Origin {
    pub fn new(file: &str, unit: &'static str) -> Self {
        Self { file: file.to_owned(), sheet: None, unit }
    }

    pub fn place(&self, number: usize) -> Place {
        Place { source: self.to_string(), number: Some((self.unit, number)) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sheet {
            Some(sheet) => write!(f, "{} [{sheet}]", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// A part of a row's place, as a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    /// `source_file`. For a database, the table.
    File,
    /// `source_sheet`.
    Sheet,
    /// `source_row`: the line of a text file, or the row as a spreadsheet numbers it.
    Row,
}

impl Provenance {
    pub(crate) fn column(self) -> &'static str {
        match self {
            Self::File => "source_file",
            Self::Sheet => "source_sheet",
            Self::Row => "source_row",
        }
    }
}

/// Numbers the rows of one origin.
#[derive(Clone, Copy)]
pub struct Places(u64);

impl Places {
    pub fn new(store: &Store, origin: Origin) -> Self {
        let mut origins = store.origins();
        origins.push(origin);
        Self((origins.len() as u64 - 1) << ROW_BITS)
    }

    /// Each row's origin, by its number, and its own number there.
    pub fn of(frame: &DataFrame) -> Result<impl Iterator<Item = (usize, usize)>> {
        Ok(frame
            .column(PLACE)?
            .u64()?
            .into_no_null_iter()
            .map(|place| ((place >> ROW_BITS) as usize, (place & ROW_MASK) as usize)))
    }

    /// The places of a batch's rows, given a column of how far each is from the row with the number `first`.
    pub fn after(self, first: usize, distances: Batch, store: &Arc<Store>) -> Batch {
        let (rows, schema) = (distances.rows, self.column(0..0).into_frame().schema().clone());
        Batch::deferred(store, rows, schema, vec![size_of::<u64>() * rows], move |_| {
            let distances = distances.load()?.columns()[0].u32()?.rechunk().into_owned();
            Ok(vec![self.column(distances.cont_slice()?.iter().map(|&distance| first + distance as usize))])
        })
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

impl Place {
    pub fn columns<'a>(places: impl Iterator<Item = &'a Self>) -> [Column; 2] {
        let (files, rows): (Vec<_>, Vec<_>) =
            places.map(|place| (place.source.as_str(), place.number.map(|(_, row)| row as i64))).unzip();
        [Column::new("file".into(), files), Column::new("row".into(), rows)]
    }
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
            return Ok(self.store.origins()[(place >> ROW_BITS) as usize].place((place & ROW_MASK) as usize));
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

    /// With further columns that say where each row came from, as far as that is known.
    pub(crate) fn with_provenance(self, parts: &[Provenance]) -> Result<Self> {
        if let Some(taken) = parts.iter().map(|part| part.column()).find(|name| self.any_column(name).is_ok()) {
            return Err(
                Error::job(format!("there is already a column {}", quoted(taken))).remedy("rename it with `aliases`")
            );
        } else if parts.is_empty() {
            return Ok(self);
        }
        let origins = self.origins();
        let amended = self.amend(&[PLACE], |frame, _| {
            let unknown = UInt64Chunked::full_null(PLACE.into(), frame.height());
            let places = frame.column(PLACE).and_then(Column::u64).cloned().unwrap_or(unknown);
            let origins = || places.iter().map(|place| Some(&origins[(place? >> ROW_BITS) as usize]));
            let mut columns = Vec::new();
            for (_, part) in parts.iter().enumerate().filter(|(at, part)| !parts[..*at].contains(part)) {
                let values = match part {
                    Provenance::File => {
                        origins().map(|origin| Some(&origin?.file[..])).collect::<StringChunked>().into_column()
                    }
                    Provenance::Sheet => {
                        origins().map(|origin| origin?.sheet.as_deref()).collect::<StringChunked>().into_column()
                    }
                    Provenance::Row => places
                        .iter()
                        .map(|place| Some((place? & ROW_MASK) as i64))
                        .collect::<Int64Chunked>()
                        .into_column(),
                };
                columns.push(values.with_name(part.column().into()));
            }
            Ok((columns, ()))
        });
        Ok(amended?.0)
    }

    /// The number of each row's origin, or null.
    pub(crate) fn origin_numbers(&self) -> Expr {
        let places = if self.schema.contains(PLACE) { column(PLACE) } else { lit(NULL) };
        places.cast(DataType::UInt64).floor_div(lit(Scalar::from(1u64 << ROW_BITS)))
    }

    pub(crate) fn origins(&self) -> Vec<Origin> {
        self.store.origins().clone()
    }

    pub(crate) fn origin(&self, number: u64) -> Option<Origin> {
        self.store.origins().get(number as usize).cloned()
    }

    pub(crate) fn place_of(&self, row: usize) -> Result<Place> {
        self.place(&self.row(row)?, row)
    }
}
