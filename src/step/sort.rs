use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, ensure_some};
use crate::names::mentions;
use crate::table::Order;
use crate::{Context, Result, Table};

/// Sorts rows, nulls last, keeping the order of equal rows.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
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

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.by, "by")
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn passes(&self, heading: &str) -> bool {
        !self.by.iter().any(|term| mentions(term, heading))
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        let order = Order::new(&table, &self.by, self.descending)?;
        table.sorted(&order)
    }
}
