use indexmap::IndexMap;
use polars::prelude::Expr;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step};
use crate::expr::{self, exact};
use crate::table::column;
use crate::{Context, Error, Result, Table};

/// New columns from SQL expressions, each of which may use those before it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Derive(pub IndexMap<String, String>);

impl Step for Derive {
    fn name(&self) -> &str {
        "derive"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(self.0.values().all(|sql| expr::goes_row_by_row(sql)))
    }

    fn check(&self) -> Result<()> {
        Error::all(self.0.values().map(|sql| expr::check(sql))).map(drop)
    }

    fn passes(&self, heading: &str) -> bool {
        !self.0.values().any(|sql| expr::may_name(sql, heading))
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        self.0.iter().try_fold(table, |table, (name, sql)| {
            let name = table.target(name)?;
            Self::column(table, &name, sql)
        })
    }
}

impl Derive {
    /// Adds or replaces the column of exactly this name.
    pub(crate) fn column(table: Table, name: &str, sql: &str) -> Result<Table> {
        expr::apply(sql, table, |table, values| {
            let columns = match values {
                Expr::Column(copied) => {
                    let names = table.with_spellings(&[(copied.to_string(), name.to_owned())]);
                    names.into_iter().map(|(old, new)| column(&old).alias(new)).collect()
                }
                _ => vec![values.clone().alias(name)],
            };
            let mut derived = table.with_columns(columns)?;
            derived.traits.conventions.insert(name.to_owned(), table.convention_of(values));
            derived.traits.partial.retain(|(partial, _)| partial != name);
            exact::trim_quotients(derived, name, values)
        })
    }
}
