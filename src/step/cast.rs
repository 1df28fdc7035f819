use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step};
use crate::value::Conversion;
use crate::{BadValues, ColumnType, Context, Error, Result, Table};

/// Gives columns other types. A value that the new type would change is a bad value.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Cast(pub IndexMap<String, ColumnType>);

impl Step for Cast {
    fn name(&self) -> &str {
        "cast"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let targets = Error::all(self.0.iter().map(|(name, &target)| Ok((table.column(name)?, target))))?;
        Self::convert(&table, targets, context)
    }
}

impl Cast {
    pub(crate) fn convert(table: &Table, targets: Vec<(&str, ColumnType)>, context: &Context) -> Result<Table> {
        let targets: IndexMap<_, _> = targets.into_iter().collect();
        apply(table, targets.into_iter().map(|(name, target)| Conversion::to(target, table, name)), context)
    }
}

/// Replaces the columns, and deals with their bad values.
pub(super) fn apply(
    table: &Table,
    conversions: impl Iterator<Item = Result<Conversion>>,
    context: &Context,
) -> Result<Table> {
    let (mut converted, mut bad) = (Vec::new(), Vec::new());
    for conversion in conversions {
        let conversion = conversion?;
        if conversion.is_unsettled {
            BadValues::stop(std::slice::from_ref(&conversion.bad), table)?;
        }
        context.note_missing(&conversion.bad.column, conversion.missing);
        bad.push(conversion.bad.clone());
        converted.push(conversion);
    }
    context.reject(table, table.with_converted(converted)?, &bad)
}
