use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, ensure_some};
use crate::{Context, Error, Result, Table, expr};

/// Keeps the rows for which every condition is true. Null is not true.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// SQL conditions that a row must all meet.
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
}

impl Step for Filter {
    fn name(&self) -> &str {
        "filter"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(self.conditions.iter().all(|sql| expr::goes_row_by_row(sql)))
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.conditions, "where")?;
        Error::all(self.conditions.iter().map(|sql| expr::check(sql))).map(drop)
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn passes(&self, heading: &str) -> bool {
        !self.conditions.iter().any(|sql| expr::may_name(sql, heading))
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        self.conditions.iter().try_fold(table, |table, sql| {
            expr::apply(sql, table, |table, condition| table.filter(expr::condition(sql, condition, table)?))
        })
    }
}
