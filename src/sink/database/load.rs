//! A table on its way to a database, and what is checked alike for all of them.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use polars::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::Mode;
use super::fit::{Field, Fitted};
use crate::cache::cache_folder;
use crate::database::Kind;
use crate::names::{as_strs, counted, listed, quoted};
use crate::reject::rows_where;
use crate::sink::Write;
use crate::table::{collect, column};
use crate::value::{Conversion, decimal_type};
use crate::{BadValues, ColumnType, Error, Result, Table};

/// What a column of lists or structs counts as, among the native types.
pub(super) const NESTED: &str = "json";

/// What a load did to its table's rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    pub inserted: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub deleted: usize,
}

pub struct Load {
    /// Its address without credentials, or its file.
    database: String,
    /// In the database.
    pub(super) name: String,
    pub(super) write: Write,
    pub(super) mode: Mode,
    /// Each column has the type of a [`Kind`], but for the unit of its times.
    pub(super) table: Table,
    pub(super) key: Vec<String>,
    pub(super) indexes: Vec<Vec<String>>,
    /// The same for the same rows, in the same increment. Empty unless the mode needs one.
    pub(super) token: String,
    /// Earlier runs have loaded the other rows.
    is_partial: bool,
    pub changes: Changes,
    pub notes: Vec<String>,
}

impl Load {
    /// `increment` is its number, and whether it has only the rows that are new.
    pub fn new(
        database: &str,
        name: &str,
        table: &Table,
        write: &Write,
        increment: Option<(u64, bool)>,
        now: DateTime<Utc>,
    ) -> Result<Self> {
        let (name, mode) = (write.table_for(name).to_owned(), write.mode.unwrap_or_default());
        let mut table = with_plain_types(&table.told_apart()?)?;
        let key = table.columns(&write.key)?;
        check_key(&table, &key)?;
        let mut token = String::new();
        if mode.needs_token() {
            let facts =
                (&name, mode, table.names(), increment.map(|(number, _)| number), table.rows(), table.row_hash()?);
            token = format!("{:032x}", xxh3_128(format!("{facts:?}").as_bytes()));
        }
        if let Some(name) = &write.load_time {
            if table.any_column(name).is_ok() {
                return Err(Error::job(format!("there is already a column {}", quoted(name)))
                    .remedy("drop it first, or choose another name")
                    .about(name));
            }
            let time = Scalar::new_datetime(now.timestamp() * 1_000_000, TimeUnit::Microseconds, Some(TimeZone::UTC));
            table = table.with_columns(vec![lit(time).alias(name)])?;
        }
        let indexes = Error::all(write.indexes.iter().map(|index| table.columns(index)))?;
        let is_partial = increment.is_some_and(|(_, is_partial)| is_partial);
        Ok(Self {
            database: database.to_owned(),
            name,
            write: write.clone(),
            mode,
            table,
            key,
            indexes,
            token,
            is_partial,
            changes: Changes::default(),
            notes: Vec::new(),
        })
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = (&str, Kind)> {
        self.table.names().into_iter().map(|name| (name, self.table.dtype(name).map_or(Kind::Text, Kind::of)))
    }

    /// The type that a column had in a database of this kind, such as `postgres`.
    pub(super) fn native(&self, name: &str, server: &str) -> Option<&str> {
        self.table.traits.natives.get(name)?.strip_prefix(server).map(str::trim_start)
    }

    /// The file that stands in for the token while the database removes that.
    pub fn receipt(&self) -> Option<PathBuf> {
        let name = format!("{:032x}", xxh3_128(format!("{} {}", self.database, self.token).as_bytes()));
        self.mode.needs_token().then(|| cache_folder("runs".as_ref()).ok()).flatten().map(|folder| folder.join(name))
    }

    pub(super) fn has_receipt(&self) -> bool {
        self.receipt().is_some_and(|receipt| receipt.exists())
    }

    /// Frees the rows, so that nothing slow is left to do once the token is gone.
    pub fn release(&mut self) {
        self.table = self.table.without_rows().unwrap_or_else(|_| self.table.clone());
    }

    /// Refuses what the mode does not allow. `has_rows` is `None` if the table is missing.
    pub(super) fn check_mode(&self, has_rows: Option<bool>) -> Result<()> {
        let table = quoted(&self.name);
        match (self.mode, has_rows) {
            (_, None) if self.is_partial => {
                Err(Error::data(format!("the table {table} is gone, and this run has only the new rows"))
                    .remedy("restore it, or delete the job's state file to read everything again"))
            }
            (Mode::Create, Some(true)) => Err(Error::data(format!("the table {table} already has rows")).remedy(
                "set `mode`: `append` adds to them, `upsert` updates them by `key`, and `replace` swaps them for these",
            )),
            (Mode::Replace, Some(true)) if self.table.rows() == 0 && !self.write.allow_empty => {
                Err(Error::data(format!("the result is empty, so replacing would delete every row of {table}"))
                    .remedy("check the sources; if that is meant, set `allow_empty: true`"))
            }
            _ => Ok(()),
        }
    }

    /// Says where the table will not be all that the rows have, or the other way round.
    pub(super) fn note_columns(&mut self, rows: &Fitted, all: &[Field], has_rows: bool) {
        let others = all.iter().filter(|field| !field.is_computed && !rows.names().contains(&field.name.as_str()));
        let others: Vec<_> =
            others.map(|field| field.name.as_str()).filter(|_| has_rows && self.mode == Mode::Upsert).collect();
        let computed = as_strs(&rows.computed);
        self.notes
            .extend((!others.is_empty()).then(|| format!("the rows lack {}, which stayed as it was", listed(&others))));
        self.notes.extend(
            (!computed.is_empty()).then(|| format!("left out {}, which the database computes", listed(&computed))),
        );
        if self.is_partial && !has_rows {
            self.notes.push(
                "the table was empty, and this run has only the new rows; delete the state file for all".to_owned(),
            );
        }
    }

    pub(super) fn note_repeat(&mut self) {
        self.changes.unchanged = self.table.rows();
        self.notes
            .push(format!("a run that was cut off had already loaded these {}", counted(self.table.rows(), "row")));
    }

    pub(super) fn is_compared(&self, name: &str) -> bool {
        self.write.load_time.as_deref() != Some(name)
    }

    /// A server's complaint about a row, counted from 1, with that row's place.
    pub(super) fn about_row(&self, row: Option<usize>, complaint: &str) -> String {
        let row = row.and_then(|row| row.checked_sub(1)).filter(|&row| row < self.table.rows());
        let place = row.and_then(|row| self.table.place_of(row).ok());
        place.map_or(complaint.to_owned(), |place| format!("{place}: {complaint}"))
    }
}

fn with_plain_types(table: &Table) -> Result<Table> {
    let (mut changed, mut nested) = (Vec::new(), Vec::new());
    for name in table.names() {
        let dtype = table.dtype(name)?;
        nested.extend(dtype.is_nested().then(|| (name.to_owned(), NESTED.to_owned())));
        changed.extend(match Kind::of(dtype) {
            Kind::Integer if *dtype != DataType::Int64 => Some(column(name).cast(DataType::Int64)),
            Kind::Decimal if !dtype.is_decimal() => Some(column(name).strict_cast(decimal_type(0))),
            // A single 0.1 stays 0.1.
            Kind::Float if *dtype != DataType::Float64 => Some(Conversion::to(ColumnType::Float, table, name)?.expr),
            Kind::Text if !dtype.is_string() => Some(table.as_written(name)),
            _ => None,
        });
    }
    let mut table = table.with_columns(changed)?;
    table.traits.natives.extend(nested);
    Ok(table)
}

/// Stops at the first row whose key is incomplete, or is an earlier row's.
pub(super) fn check_key(table: &Table, key: &[String]) -> Result<()> {
    let Some(first) = key.first() else { return Ok(()) };
    let bad = |name: &str, marks: Expr, problem: String, remedy: &str| {
        let rows = rows_where(table.evaluate_by_row(marks)?.bool()?, true).take(1).collect();
        BadValues::stop(&[BadValues { column: name.to_owned(), rows, problem, remedy: remedy.to_owned() }], table)
    };
    for name in key {
        if table.null_count(name)? > 0 {
            bad(
                name,
                column(name).is_null(),
                "is empty, but is part of the key".to_owned(),
                "fill it in, or filter such rows out",
            )?;
        }
    }
    let keys: Vec<_> = key.iter().map(|name| column(name)).collect();
    let distinct = collect(table.narrowed_for(&keys).plan()?.group_by(&keys).agg([]).select([len()]))?;
    if distinct.columns()[0].idx()?.get(0) == Some(table.rows() as IdxSize) {
        return Ok(());
    }
    let problem = format!("repeats the key {} of an earlier row", listed(&as_strs(key)));
    bad(
        first,
        as_struct(keys).is_first_distinct().not(),
        problem,
        "add a `dedupe` step with this key, or more columns to it",
    )
}
