//! Table to table. Each step's options are the fields of its type, the main option first.

mod aggregate;
mod cast;
mod check;
mod clean_text;
mod columns;
mod composing;
mod dedupe;
mod derive;
mod fill_nulls;
mod filter;
mod fuzzy_join;
mod join;
mod llm;
mod outliers;
pub(crate) mod pairing;
mod parse_money;
mod parse_time;
mod partners;
mod pivot;
mod quantiles;
mod remap;
mod resample;
mod sort;

use std::sync::Arc;

use polars::prelude::{BooleanChunked, ChunkFillNullValue, DataType, IntoColumn};
use schemars::JsonSchema;
use serde::Deserialize;

pub use aggregate::Aggregate;
pub use cast::Cast;
pub use check::{Check, Range, Reference};
pub(crate) use clean_text::is_trimmed;
pub use clean_text::{Case, CleanText, Form};
pub use columns::{Drop, Rename, Select};
pub use dedupe::{Dedupe, Which};
pub use derive::Derive;
pub use fill_nulls::{Fill, FillNulls};
pub use filter::Filter;
pub use fuzzy_join::FuzzyJoin;
pub(crate) use fuzzy_join::check_threshold;
pub use join::Join;
pub use llm::{Ask, Fallback, Llm};
pub use outliers::{Action, Method, Outliers, Window};
pub use pairing::{How, Key};
pub use parse_money::ParseMoney;
pub use parse_time::ParseTime;
pub use pivot::Pivot;
pub use remap::Remap;
pub use resample::Resample;
pub use sort::Sort;

pub use crate::accounting::{AccountBalance, Day, Hours, JournalTests, Language, Test, VoucherSummary};
use crate::error::ensure;
use crate::{Context, Result, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Row,
    /// Those with its key, of which the last wins, as it does in an upsert.
    Key,
    Table,
}

impl Reach {
    fn row_if(holds: bool) -> Self {
        if holds { Self::Row } else { Self::Table }
    }
}

/// Maps a table to a table. The same input must give the same output, in the same row order.
pub trait Step: Send + Sync {
    /// How the summary and messages call the step.
    fn name(&self) -> &str;

    /// The run counts the rows that go in and come out.
    ///
    /// # Errors
    /// [`Error::job`] for a mistake in the options, and [`Error::data`] for bad data. For bad values,
    /// [`Context::reject`] finds the row's place and honours `on_error`.
    fn apply(&self, table: Table, context: &Context) -> Result<Table>;

    /// The other tables that must be finished first, for [`Context::table`].
    fn tables(&self) -> Vec<&str> {
        Vec::new()
    }

    /// As [`Self::tables`], for side tables whose names the step puts together.
    fn side_tables(&self) -> Vec<String> {
        Vec::new()
    }

    /// Runs before any data is read.
    ///
    /// # Errors
    /// For mistakes in the options.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the step hands a column on under its name, without a look at its values.
    fn passes(&self, _heading: &str) -> bool {
        false
    }

    /// Whether the step or its result may use a column that it does not pass, given its heading and one value.
    /// A source may leave the others blank.
    fn reads(&self, _heading: &str, _sample: &str, _for_workbook: bool) -> bool {
        true
    }

    /// Which rows decide what becomes of a row. A step that needs the whole table is refused on an increment.
    fn reach(&self) -> Reach {
        Reach::Table
    }

    /// Whether its table has the side table `changes`.
    #[doc(hidden)]
    fn lists_changes(&self) -> bool {
        false
    }

    /// Whether the step leaves the columns' names as they are. If so, a check goes on past its mistakes.
    fn keeps_columns(&self) -> bool {
        false
    }
}

macro_rules! built_in {
    ($($step:ident),*) => {
        /// The steps that a job file can name.
        #[derive(Deserialize, JsonSchema)]
        #[serde(rename = "step", rename_all = "snake_case")]
        pub(crate) enum BuiltIn {
            $($step($step)),*
        }

        impl From<BuiltIn> for Arc<dyn Step> {
            fn from(step: BuiltIn) -> Self {
                match step {
                    $(BuiltIn::$step(step) => Arc::new(step)),*
                }
            }
        }
    };
}
built_in!(
    AccountBalance,
    JournalTests,
    VoucherSummary,
    Aggregate,
    Cast,
    Check,
    CleanText,
    Dedupe,
    Derive,
    Drop,
    FillNulls,
    Filter,
    FuzzyJoin,
    Join,
    Llm,
    Outliers,
    ParseMoney,
    ParseTime,
    Pivot,
    Remap,
    Rename,
    Resample,
    Select,
    Sort
);

/// Sets a column of flags where `marks` is true, and keeps those that it had.
fn flag(table: Table, wanted: &str, marks: &BooleanChunked) -> Result<Table> {
    let name = table.target(wanted)?;
    let is_free = table.schema().get(&name).is_none_or(DataType::is_bool);
    ensure(is_free, wanted, "is already a column, and not of flags", "rename it first")?;
    let flagged = table.amend(&[&name], |frame, first| {
        let mut flags = marks.slice(first as i64, frame.height());
        if let Ok(earlier) = frame.column(&name) {
            flags = flags | earlier.bool()?.fill_null_with_values(false)?;
        }
        Ok((vec![flags.with_name(name.as_str().into()).into_column()], ()))
    });
    Ok(flagged?.0)
}

fn ensure_some<T>(items: &[T], option: &str) -> Result<()> {
    ensure(!items.is_empty(), option, "is missing or empty", "name at least one")
}
