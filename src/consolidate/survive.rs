//! Which of an entity's values becomes the golden one.

use hashbrown::HashMap;
use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::records::{Records, is_present};
use crate::Result;
use crate::matching::Normalize;
use crate::names::quoted;
use crate::table::group_numbers;

/// Among equals, the more trusted source wins, and then the earlier row.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Survive {
    /// From the most trusted source.
    #[default]
    Priority,
    /// From these sources, in this order, before the others.
    Sources(Vec<String>),
    /// From the record with the latest value in this column.
    MostRecent(String),
    MostFrequent,
    Longest,
    Min,
    Max,
    /// Of all the entity's records.
    Sum,
}

impl Survive {
    pub(super) fn sources(&self) -> &[String] {
        if let Self::Sources(sources) = self { sources } else { &[] }
    }

    pub(super) fn reason(&self) -> String {
        match self {
            Self::Priority | Self::Sources(_) => "most trusted source".to_owned(),
            Self::MostRecent(by) => format!("most recent by {}", quoted(by)),
            Self::MostFrequent => "most frequent".to_owned(),
            Self::Longest => "longest".to_owned(),
            Self::Min => "least".to_owned(),
            Self::Max => "greatest".to_owned(),
            Self::Sum => "sum".to_owned(),
        }
    }

    /// How strong each record's claim to a column is. Empty if all are equal.
    pub(super) fn merits(&self, records: &Records, name: &str, firsts: &[u32]) -> Result<Vec<i64>> {
        let ranks = |values: Expr, descending: bool| -> Result<Vec<i64>> {
            let ranks = records
                .table
                .evaluate(vec![values.rank(RankOptions { method: RankMethod::Dense, descending }, None)])?;
            Ok(ranks.columns()[0].idx()?.iter().map(|rank| rank.map_or(0, i64::from)).collect())
        };
        match self {
            Self::Priority | Self::Sum => Ok(Vec::new()),
            Self::Sources(sources) => {
                let place =
                    |row: u32| sources.iter().position(|source| source == records.source(row)).unwrap_or(sources.len());
                Ok((0..records.rows() as u32).map(|row| -(place(row) as i64)).collect())
            }
            Self::MostRecent(by) => {
                let by = records.table.column(by)?;
                ranks(
                    if records.table.dtype(by)?.is_string() {
                        records.table.as_time(by)?
                    } else {
                        records.table.as_ordered(by)?
                    },
                    false,
                )
            }
            Self::Min | Self::Max => ranks(records.table.as_magnitude(name)?, *self == Self::Min),
            Self::Longest => Ok(records
                .written(name)?
                .iter()
                .map(|text| text.map_or(0, |text| text.trim().chars().count() as i64))
                .collect()),
            Self::MostFrequent => {
                let values = distinct_values(records, name)?;
                let mut counts = HashMap::<_, i64>::new();
                firsts.iter().zip(&values).for_each(|key| *counts.entry(key).or_default() += 1);
                Ok(firsts.iter().zip(&values).map(|key| counts[&key]).collect())
            }
        }
    }
}

/// Whether each record has a value in a column.
pub fn presence(records: &Records, name: &str) -> Result<Vec<bool>> {
    let values = records.frame.column(name)?;
    Ok(match values.try_str() {
        Some(texts) => texts.iter().map(|text| text.is_some_and(is_present)).collect(),
        None => values.is_not_null().iter().flatten().collect(),
    })
}

/// A number for each different value of a column. Letter case and spacing make no difference.
pub fn distinct_values(records: &Records, name: &str) -> Result<Vec<u32>> {
    let values = records.table.evaluate(vec![records.table.key(name)?])?.columns()[0].clone();
    let normalized =
        values.try_str().map(|texts| texts.apply_values(|text| Normalize::Basic.apply(text)).into_column());
    group_numbers(&normalized.unwrap_or(values).into_frame())
}
