//! SQLite, where a column's declared type says how to take its values, and the values have the last word.

use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Statement};

use super::select;
use crate::Result;
use crate::database::sqlite::{kind, open};
use crate::database::{Cell, DatabaseUrl, Kind, Server, type_sizes};
use crate::source::rows::{Heading, Rows};
use crate::value::Number;

pub(super) struct Reader<'a> {
    url: &'a DatabaseUrl,
    connection: Connection,
}

impl<'a> Reader<'a> {
    pub fn open(url: &'a DatabaseUrl, folder: &Path) -> Result<Self> {
        Ok(Self { url, connection: open(url, &url.file(folder).unwrap_or_default(), false)? })
    }

    fn prepare(&self, query: &str) -> Result<Statement<'_>> {
        let statement = self.connection.prepare(query).map_err(|cause| self.url.failed(cause))?;
        if statement.column_count() == 0 { Err(self.url.failed("the query gives no columns")) } else { Ok(statement) }
    }
}

impl select::Reader for Reader<'_> {
    const SERVER: Server = Server::Sqlite;

    fn primary_key(&mut self, table: &str) -> Result<Vec<String>> {
        let mut statement = self.prepare("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk")?;
        statement
            .query_map([table], |row| row.get(0))
            .and_then(Iterator::collect)
            .map_err(|cause| self.url.failed(cause))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Heading>> {
        let heading = |column: rusqlite::Column| Heading {
            name: column.name().to_owned(),
            kind: column.decl_type().and_then(kind),
            native: None,
        };
        Ok(self.prepare(query)?.columns().map(heading).collect())
    }

    fn first_value(&mut self, query: &str) -> Result<Option<(String, bool)>> {
        let printed = |cell: Cell| (cell.to_string(), cell.kind().is_number());
        let value = self.prepare(query)?.query_row([], |row| Ok(cell(row.get_ref(0)?, None, 0).map(printed)));
        Ok(value.optional().map_err(|cause| self.url.failed(cause))?.flatten())
    }

    fn fetch(&mut self, queries: &[String], parts: &mut [Rows]) -> Result<Vec<Heading>> {
        let (headings, rows) = (self.describe(&queries[0])?, &mut parts[0]);
        let mut statement = self.prepare(&queries[0])?;
        let places =
            |column: rusqlite::Column| type_sizes(column.decl_type().unwrap_or_default()).get(1).copied().unwrap_or(0);
        let places: Vec<_> = statement.columns().map(places).collect();
        let mut found = statement.raw_query();
        while let Some(row) = found.next().map_err(|cause| self.url.failed(cause))? {
            for (at, (heading, &places)) in headings.iter().zip(&places).enumerate() {
                match row.get_ref(at).map_err(|cause| self.url.failed(cause))? {
                    ValueRef::Null => {}
                    value => rows.set(at, cell(value, heading.kind, places))?,
                }
            }
            rows.end_row()?;
        }
        Ok(headings)
    }
}

/// A decimal gets at least its declared `places`.
fn cell(value: ValueRef<'_>, declared: Option<Kind>, places: usize) -> Option<Cell<'_>> {
    let cell = match (value, declared) {
        (ValueRef::Null, _) => return None,
        (ValueRef::Integer(flag @ (0 | 1)), Some(Kind::Boolean)) => Cell::Boolean(flag == 1),
        (ValueRef::Integer(whole), Some(Kind::Decimal)) => Cell::Decimal(Number { digits: whole.into(), places: 0 }),
        (ValueRef::Integer(whole), _) => Cell::Integer(whole),
        (ValueRef::Real(float), Some(Kind::Decimal)) => {
            Number::from_float(float).map_or(Cell::Float(float), Cell::Decimal)
        }
        (ValueRef::Real(float), _) => Cell::Float(float),
        (ValueRef::Blob(bytes), _) => Cell::Bytes(bytes),
        // Its own shell imports an empty cell as empty text.
        (ValueRef::Text(b""), Some(kind)) if kind != Kind::Text && kind != Kind::Bytes => return None,
        (ValueRef::Text(bytes), _) => match str::from_utf8(bytes) {
            Ok(text) => Cell::parse(text, declared.unwrap_or(Kind::Text))?,
            Err(_) => Cell::Bytes(bytes),
        },
    };
    Some(match cell {
        Cell::Decimal(number) if usize::from(number.places) < places && places <= crate::value::MAX_DIGITS => {
            number.at_scale(places).map_or(cell, |digits| Cell::Decimal(Number { digits, places: places as u8 }))
        }
        cell => cell,
    })
}
