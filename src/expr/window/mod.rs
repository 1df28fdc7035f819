//! Window functions. Each becomes a column of its own before the expression around it runs.
//!
//! Polars ignores a window's order for most functions, and its ties and `NULLS LAST` for the rest.

mod compute;
mod sliding;
mod syntax;

use std::collections::HashMap;

use polars::prelude::*;
use sqlparser::ast;

pub(super) use syntax::{Window, expand, lift};

use super::{compile, parse::arguments, typing};
use crate::names::quoted;
use crate::table::{Order, Sequence, gathered};
use crate::{Error, Result, Table};

/// `lag(x)` is one even without `OVER`.
pub fn is_window(node: &ast::Expr) -> bool {
    matches!(node, ast::Expr::Function(call) if call.over.is_some()) || expand(node).is_some()
}

/// The table with a column for each window.
pub(super) fn add(windows: &[Window], mut table: Table) -> Result<Table> {
    let mut sequences = HashMap::new();
    for window in windows {
        let Some(function) = window.function else {
            let values = typing::rewrite(super::parse::to_polars(window.call())?, &table)?;
            table = table.with_columns(vec![values.alias(&window.column)])?;
            continue;
        };
        let ast::WindowSpec { partition_by, order_by, .. } = &window.spec;
        let sequence = match sequences.entry((partition_by, order_by)) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            unknown => {
                let by = partition_by.iter().map(|key| read(key, &table, Table::key)).collect::<Result<_>>()?;
                unknown.or_insert(Sequence::new(&table, by, &order(order_by, &table)?)?)
            }
        };
        let argument =
            arguments(&window.syntax).first().map(|argument| function.argument(argument, &table)).transpose()?;
        let convention = argument.as_ref().map(|argument| table.convention_of(argument)).unwrap_or_default();
        let values = table.evaluate_by_row(argument.unwrap_or(lit(true)))?;
        let result = function.compute(&sequence.arrange(&values)?, sequence, window.frame)?;
        table =
            table.with_whole_column(gathered(&result, &sequence.places())?.with_name(window.column.as_str().into()))?;
        table.traits.conventions.insert(window.column.clone(), convention);
    }
    Ok(table)
}

/// An expression, in which a lone column is read as `of_column` has it.
fn read(syntax: &ast::Expr, table: &Table, of_column: fn(&Table, &str) -> Result<Expr>) -> Result<Expr> {
    match compile(&syntax.to_string(), table)? {
        Expr::Column(name) => of_column(table, &name),
        other => Ok(other),
    }
}

/// Nulls come last, unless a term says otherwise.
pub fn order(terms: &[ast::OrderByExpr], table: &Table) -> Result<Order> {
    if let Some(term) = terms.iter().find(|term| matches!(term.options.sort, Some(ast::OrderBySort::Using(_)))) {
        return Err(
            Error::job(format!("{} orders by an operator", quoted(&term.to_string()))).remedy("write ASC or DESC")
        );
    }
    Ok(Order {
        keys: terms.iter().map(|term| read(&term.expr, table, Table::as_ordered)).collect::<Result<_>>()?,
        descending: terms.iter().map(|term| term.options.sort == Some(ast::OrderBySort::Desc)).collect(),
        nulls_last: terms.iter().map(|term| term.options.nulls_first != Some(true)).collect(),
    })
}
