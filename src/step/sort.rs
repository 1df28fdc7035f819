use polars::prelude::*;
use serde::Deserialize;

use super::{Step, ensure_some};
use crate::{Context, Error, Result, Table};

/// Sorts rows, nulls last, keeping the order of equal rows. Holds all rows in memory.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sort {
    /// Columns, each perhaps followed by `desc` or `asc`.
    pub by: Vec<String>,
    /// The direction of the columns that name none.
    pub descending: bool,
}

impl Step for Sort {
    fn name(&self) -> &str {
        "sort"
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.by, "by")
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        table.derived(Order::new(&table, &self.by, self.descending)?.sort(table.plan()?, true))
    }
}

/// An order of rows, as `by` and `order_by` state it.
pub(super) struct Order {
    pub keys: Vec<Expr>,
    descending: Vec<bool>,
}

impl Order {
    pub fn new(table: &Table, terms: &[String], descending: bool) -> Result<Self> {
        let key = |term: &String| {
            let directed = term.rsplit_once(' ').map(|(name, direction)| (name, direction.to_lowercase()));
            let (name, descending) = match directed {
                Some((name, direction))
                    if table.column(term).is_err() && (direction == "desc" || direction == "asc") =>
                {
                    (name, direction == "desc")
                }
                _ => (term.as_str(), descending),
            };
            Ok((table.as_ordered(table.column(name)?)?, descending))
        };
        let (keys, descending) = Error::all(terms.iter().map(key))?.into_iter().unzip();
        Ok(Self { keys, descending })
    }

    pub fn sort(&self, plan: LazyFrame, nulls_last: bool) -> LazyFrame {
        if self.keys.is_empty() {
            return plan;
        }
        let options = SortMultipleOptions::new().with_order_descending_multi(self.descending.clone());
        plan.sort_by_exprs(&self.keys, options.with_nulls_last(nulls_last).with_maintain_order(true))
    }
}
