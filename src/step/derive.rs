use indexmap::IndexMap;
use polars::prelude::Expr;
use serde::Deserialize;

use super::Step;
use crate::expr::{self, exact};
use crate::table::column;
use crate::{Context, Error, Result, Table};

/// New columns from SQL expressions, each of which may use those before it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Derive(pub IndexMap<String, String>);

impl Step for Derive {
    fn name(&self) -> &str {
        "derive"
    }

    fn check(&self) -> Result<()> {
        Error::all(self.0.values().map(|sql| expr::parse(sql))).map(drop)
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        self.0.iter().try_fold(table, |table, (name, sql)| {
            let name = table.target(name)?;
            let values = expr::compile(sql, &table)?;
            let convention = table.convention_of(&values);
            let columns = match &values {
                Expr::Column(copied) => table
                    .with_spellings(&[(copied.to_string(), name.clone())])
                    .into_iter()
                    .map(|(old, new)| column(&old).alias(new))
                    .collect(),
                _ => vec![values.clone().alias(&name)],
            };
            let mut table = expr::by_row(sql, &table, |table| table.with_columns(columns.clone()))?;
            table.traits.conventions.insert(name.clone(), convention);
            table.traits.partial.retain(|(partial, _)| *partial != name);
            exact::trim_quotients(table, &name, &values)
        })
    }
}
