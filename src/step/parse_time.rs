use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, cast, ensure_some};
use crate::value::{Conversion, DateStyle, TimeRules};
use crate::{Calendar, Context, DateOrder, Epoch, Result, Table, Zone};

/// Reads dates and times in any mix of spellings. Instants become UTC.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ParseTime {
    /// The columns of dates or times.
    pub columns: Vec<String>,
    /// By default the source's, or what the column's values show.
    pub dates: Option<DateOrder>,
    /// By default the source's.
    pub calendar: Option<Calendar>,
    /// What numbers count. By default each one's size says whether it is seconds since 1970, or finer.
    pub unit: Option<Epoch>,
    /// Where the times without an offset are. Without it they stay local.
    pub zone: Option<Zone>,
}

impl Step for ParseTime {
    fn name(&self) -> &str {
        "parse_time"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.columns, "columns")
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let style = DateStyle { order: self.dates, calendar: self.calendar };
        let rules =
            TimeRules { style, epoch: self.unit.or(Some(Epoch::BySize)), zone: self.zone, ..TimeRules::default() };
        let names = table.distinct_columns(&self.columns)?;
        cast::apply(&table, names.iter().map(|name| Conversion::to_times_by(rules, &table, name)), context)
    }
}
