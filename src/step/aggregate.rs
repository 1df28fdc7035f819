use std::fmt::Display;
use std::str::FromStr;

use indexmap::IndexMap;
use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Step, ensure};
use crate::expr::{self, exact};
use crate::names::{is_among, quoted};
use crate::{Context, Error, Result, Table};

/// One row for each group, in order of first appearance. Without `by`, one row in all.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Options")]
#[schemars(!try_from)]
pub struct Aggregate {
    /// The columns to group by.
    #[schemars(default)]
    pub by: Vec<String>,
    /// Each new column's SQL. In a job file they stand beside `by`.
    #[schemars(flatten)]
    pub values: IndexMap<String, String>,
}

/// A step's options and its named expressions, side by side.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Options(IndexMap<String, Vec<String>>);

impl Options {
    pub fn take<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>, String> {
        match self.0.shift_remove(name).as_deref() {
            None => Ok(None),
            Some([value]) => value.parse().map(Some).map_err(|problem| format!("`{name}`: {problem}")),
            Some(_) => Err(format!("`{name}` takes one value")),
        }
    }
}

impl TryFrom<Options> for Aggregate {
    type Error = String;

    fn try_from(mut options: Options) -> Result<Self, String> {
        let by = options.0.shift_remove("by").unwrap_or_default();
        let names: Vec<_> = options.0.keys().cloned().collect();
        let values = names.into_iter().map(|name| options.take(&name).map(|sql| (name, sql.unwrap_or_default())));
        Ok(Self { by, values: values.collect::<Result<_, _>>()? })
    }
}

impl Step for Aggregate {
    fn name(&self) -> &str {
        "aggregate"
    }

    fn check(&self) -> Result<()> {
        ensure(
            !self.by.is_empty() || !self.values.is_empty(),
            "aggregate",
            "has nothing to compute",
            "name an expression, as in `total: sum(amount)`",
        )?;
        Error::all(self.values.values().map(|sql| expr::check(sql))).map(drop)
    }

    fn reads(&self, heading: &str, _: &str, _: bool) -> bool {
        is_among(heading, &self.by) || self.values.values().any(|sql| expr::may_name(sql, heading))
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        let by = table.distinct_columns(&self.by)?;
        let keys = table.keys(&by)?;
        let compile = |(name, sql): (&String, &String)| {
            ensure(!by.contains(name), name, "is also in `by`", "give the result another name")?;
            let values = expr::compile(sql, &table)?.alias(name);
            let schema =
                table.without_rows()?.plan()?.group_by([lit(0).alias("\0all")]).agg([values.clone()]).collect_schema();
            if schema.is_ok_and(|schema| schema.get(name).is_some_and(DataType::is_list)) {
                return Err(Error::job(format!("{} has a value for each row, not for each group", quoted(sql)))
                    .remedy("put its columns in sum(), min(), first() or the like")
                    .about(sql));
            }
            Ok(values)
        };
        let values = Error::all(self.values.iter().map(compile))?;
        let mut groups = table.grouped(&keys, &values).map_err(|error| {
            (!error.is_of_reading()).then(|| self.blame(&table, &by, &keys, &values)).flatten().unwrap_or(error)
        })?;
        groups.traits.groups = by;
        groups
            .traits
            .conventions
            .extend(self.values.keys().cloned().zip(values.iter().map(|values| table.convention_of(values))));
        self.values
            .keys()
            .zip(&values)
            .try_fold(groups, |groups, (name, values)| exact::trim_quotients(groups, name, values))
    }
}

impl Aggregate {
    /// Names the expression that fails, and its first group that does.
    fn blame(&self, table: &Table, by: &[String], keys: &[Expr], values: &[Expr]) -> Option<Error> {
        let (sql, values, error) = self
            .values
            .values()
            .zip(values.chunks(1))
            .find_map(|(sql, values)| Some((sql, values, table.grouped(keys, values).err()?)))?;
        let numbers = table.group_numbers(keys).ok()?;
        let attempt = |groups: std::ops::Range<usize>| {
            let rows = table
                .clone()
                .keep(&numbers.iter().map(|&number| groups.contains(&(number as usize))).collect::<Vec<_>>())?;
            rows.grouped(&[keys, &[lit(0).alias("\0all")]].concat(), values).map(drop)
        };
        let place = |group: usize| {
            let mut groups = table.narrowed(by.iter().map(String::as_str));
            groups.traits.groups = by.to_vec();
            let row = numbers.iter().position(|&number| number as usize == group).filter(|_| !by.is_empty());
            row.map_or(Ok("the whole table".to_owned()), |row| Ok(groups.place_of(row)?.to_string()))
        };
        Some(expr::blame(sql, error, numbers.iter().max().map_or(0, |&last| last as usize + 1), attempt, place))
    }
}
