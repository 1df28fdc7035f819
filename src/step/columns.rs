//! Steps that choose and name columns.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, ensure_some};
use crate::names::{is_among, quoted};
use crate::{Context, Error, Result, Table};

/// Keeps these columns, in this order.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    /// By name.
    pub columns: Vec<String>,
}

impl Step for Select {
    fn name(&self) -> &str {
        "select"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.columns, "columns")
    }

    fn passes(&self, heading: &str) -> bool {
        is_among(heading, &self.columns)
    }

    fn reads(&self, _: &str, _: &str, _: bool) -> bool {
        false
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        let names = table.distinct_columns(&self.columns)?;
        table.select(&names)
    }
}

/// Removes these columns.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Drop {
    /// By name.
    pub columns: Vec<String>,
}

impl Step for Drop {
    fn name(&self) -> &str {
        "drop"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.columns, "columns")
    }

    /// A heading that differs in its letter case may be another column.
    fn passes(&self, heading: &str) -> bool {
        self.columns.iter().all(|name| name != heading)
    }

    fn reads(&self, _: &str, _: &str, _: bool) -> bool {
        false
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        let dropped = Error::all(self.columns.iter().map(|name| table.any_column(name)))?;
        let kept: Vec<_> =
            table.names().into_iter().filter(|name| !dropped.contains(name)).map(str::to_owned).collect();
        if kept.is_empty() {
            return Err(Error::job("no column would be left").remedy("keep at least one"));
        }
        table.select(&kept)
    }
}

/// Old names to new ones, all at once, so that two columns can swap.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Rename(pub IndexMap<String, String>);

impl Step for Rename {
    fn name(&self) -> &str {
        "rename"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        let old_names = Error::all(self.0.keys().map(|name| table.column(name)))?;
        let new_name =
            |name: &str| old_names.iter().position(|old| *old == name).map_or(name.to_owned(), |at| self.0[at].clone());
        let names: Vec<_> = table.names().into_iter().map(|name| (name.to_owned(), new_name(name))).collect();
        if let Some(taken) = self.0.values().find(|new| names.iter().filter(|(_, name)| name == *new).count() > 1) {
            return Err(Error::job(format!("two columns would be named {}", quoted(taken)))
                .remedy("drop or rename the other one")
                .about(taken));
        }
        table.project(&names)
    }
}
