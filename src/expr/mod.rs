//! SQL expressions, parsed by Polars and then made exact.

pub mod exact;
mod guard;
mod parse;
mod times;
mod typing;
mod window;

use std::ops::Range;
use std::sync::LazyLock;

use polars::prelude::*;
use regex::Regex;

pub use parse::{identifier, query, text_literal};
pub use window::{is_window, order};

use crate::names::{mentions, quoted};
use crate::{BadValues, Error, Result, Table};

/// Each failing row takes several more runs to find, so past this many the error stands.
const MAX_FAILING_ROWS: usize = 1000;

/// Finds the mistakes that need no data.
pub fn check(sql: &str) -> Result<()> {
    parse::parse(sql).map(drop)
}

/// Whether a row's value owes nothing to other rows. One that cannot be read has a mistake of its own.
pub fn goes_row_by_row(sql: &str) -> bool {
    parse::parse(sql).map_or(true, |(expr, windows)| {
        let sums_up = |node: &Expr| match node {
            Expr::Function { function, .. } => {
                matches!(function, FunctionExpr::Quantile { .. } | FunctionExpr::Correlation { .. })
            }
            _ => matches!(node, Expr::Agg(_) | Expr::Len),
        };
        windows.is_empty() && !expr.into_iter().any(sums_up)
    })
}

/// Whether an expression or a query may use a column. One that is used by a pattern has no name of its own there.
pub fn may_name(sql: &str, heading: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?i)columns\s*\(|\^.*\$|[(.,]\s*\*").ok());
    let sql = sql.to_lowercase().replace("count(*)", "");
    mentions(&sql, heading) || PATTERN.as_ref().is_none_or(|pattern| pattern.is_match(&sql))
}

/// An expression over a table's columns, with no windows.
pub fn compile(sql: &str, table: &Table) -> Result<Expr> {
    match parse::parse(sql)? {
        (expr, windows) if windows.is_empty() => typing::rewrite(expr, table).map_err(|error| error.about(sql)),
        _ => Err(Error::job(format!("{} has a window, which cannot stand here", quoted(sql)))
            .remedy("compute it in a `derive` step first")
            .about(sql)),
    }
}

/// The expression, if it is true or false.
pub fn condition(sql: &str, expr: &Expr, table: &Table) -> Result<Expr> {
    if expr.to_field(table.schema()).is_ok_and(|field| !field.dtype().is_bool()) {
        return Err(Error::job(format!("{} is neither true nor false", quoted(sql)))
            .remedy("compare it with something")
            .about(sql));
    }
    Ok(expr.clone())
}

/// Gives `work` a table and an expression over it. If that fails, the error names the first row that fails.
pub fn apply(sql: &str, table: Table, work: impl Fn(&Table, &Expr) -> Result<Table>) -> Result<Table> {
    let (expr, windows) = parse::parse(sql)?;
    let table = window::add(&windows, table).map_err(|error| error.about(sql))?;
    let expr = typing::rewrite(expr, &table).map_err(|error| error.about(sql))?;
    let attempt = |rows: Range<usize>| work(&table.slice(rows.start, rows.len())?, &expr).map(drop);
    let result = work(&table, &expr).map_err(|error| {
        if error.kind() == crate::ErrorKind::Job || error.is_of_reading() {
            return error;
        }
        let error = blame(sql, error, table.rows(), attempt, |row| Ok(table.place_of(row)?.to_string()));
        // Without a rejected row, its neighbours would fail in its place.
        let mut bad = Vec::new();
        if goes_row_by_row(sql)
            && table.is_numbered()
            && error.kind() == crate::ErrorKind::Data
            && find_failing(sql, 0..table.rows(), &attempt, &mut bad)
        {
            return error.with_bad_values(&table, &bad);
        }
        error
    })?;
    Ok(result.without(&windows.iter().map(|window| window.column.as_str()).collect::<Vec<_>>()))
}

/// Adds each of the rows that fails alone, and returns whether that is all of them.
fn find_failing(
    sql: &str,
    rows: Range<usize>,
    attempt: &impl Fn(Range<usize>) -> Result<()>,
    bad: &mut Vec<BadValues>,
) -> bool {
    match attempt(rows.clone()) {
        Ok(()) => true,
        Err(error) if rows.len() == 1 => {
            let (problem, remedy) =
                (format!("fails in {}: {}", quoted(sql), error.message()), remedy_for(&error).to_owned());
            bad.push(BadValues { column: String::new(), rows: vec![rows.start], problem, remedy });
            bad.len() <= MAX_FAILING_ROWS
        }
        Err(_) => {
            let middle = rows.start + rows.len() / 2;
            !rows.is_empty()
                && find_failing(sql, rows.start..middle, attempt, bad)
                && find_failing(sql, middle..rows.end, attempt, bad)
        }
    }
}

fn remedy_for(error: &Error) -> &'static str {
    match error.message() {
        exact::BY_ZERO => "divide by NULLIF(divisor, 0) to get null there",
        exact::TOO_LONG => "ROUND the operands, or CAST whole numbers AS DECIMAL(38, 0)",
        _ => "correct the value, filter the row out first, or use TRY_CAST to get null there",
    }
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
    Error::data(format!("{place}{} fails: {}", quoted(sql), error.message())).remedy(remedy_for(&error)).about(sql)
}
