//! SQL expressions, parsed by Polars and then made exact.

pub mod exact;
mod guard;
mod parse;
mod times;
mod typing;

use std::ops::Range;

use polars::prelude::*;

pub use parse::parse;

use crate::names::quoted;
use crate::{Error, Result, Table};

/// An expression over a table's columns.
pub fn compile(sql: &str, table: &Table) -> Result<Expr> {
    typing::rewrite(parse(sql)?, table).map_err(|error| error.about(sql))
}

/// Runs `work`, which evaluates `sql`. If that fails, the error names the first row that fails.
pub fn by_row(sql: &str, table: &Table, work: impl Fn(&Table) -> Result<Table>) -> Result<Table> {
    work(table).map_err(|error| {
        let attempt = |rows: Range<usize>| work(&table.slice(rows.start, rows.len())?).map(drop);
        blame(sql, error, table.rows(), attempt, |row| Ok(table.place_of(row)?.to_string()))
    })
}

/// Finds the first of `count` items on which `attempt` fails, by halving, and puts its place in the error.
pub fn blame(
    sql: &str,
    error: Error,
    count: usize,
    attempt: impl Fn(Range<usize>) -> Result<()>,
    place: impl Fn(usize) -> Result<String>,
) -> Error {
    if let Err(error) = attempt(0..0) {
        return Error::job(format!("{} cannot be computed: {}", quoted(sql), error.message()))
            .remedy("check the types of its columns, and CAST them where they differ")
            .about(sql);
    }
    let mut suspects = 0..count;
    while suspects.len() > 1 {
        let middle = suspects.start + suspects.len() / 2;
        suspects = if attempt(suspects.start..middle).is_err() { suspects.start..middle } else { middle..suspects.end };
    }
    let (error, place) = match attempt(suspects.clone()) {
        Err(error) => (error, place(suspects.start).map(|place| place + ": ").unwrap_or_default()),
        Ok(()) => (error, String::new()),
    };
    let remedy = match error.message() {
        exact::BY_ZERO => "divide by NULLIF(divisor, 0) to get null there",
        exact::TOO_LONG => "ROUND the operands, or CAST whole numbers AS DECIMAL(38, 0)",
        _ => "correct the value, filter the row out first, or use TRY_CAST to get null there",
    };
    Error::data(format!("{place}{} fails: {}", quoted(sql), error.message())).remedy(remedy).about(sql)
}
