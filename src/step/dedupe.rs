use hashbrown::HashSet;
use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step};
use crate::table::{Order, ROW, collect, column};
use crate::{Context, Result, Table};

/// Keeps one row of each set of duplicates, in its place. Holds the distinct keys in memory.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dedupe {
    /// By default, whole rows. Rows with a null in a given key are all kept.
    pub key: Vec<String>,
    /// Which of equal rows stays.
    pub keep: Which,
    /// What makes a row first or last. By default, its place in the table. A null never wins.
    pub order_by: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Which {
    #[default]
    First,
    Last,
}

impl Step for Dedupe {
    fn name(&self) -> &str {
        "dedupe"
    }

    fn reach(&self) -> Reach {
        if self.key.is_empty() || self.keep == Which::Last { Reach::Key } else { Reach::Table }
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn apply(&self, table: Table, _: &Context) -> Result<Table> {
        let mask = match &table.columns(&self.key)?[..] {
            [name] if self.order_by.is_empty() && table.dtype(name)? == &DataType::Int64 => {
                self.by_integer(&table, name)?
            }
            _ => self.by_groups(&table)?,
        };
        table.keep(&mask)
    }
}

impl Dedupe {
    fn by_groups(&self, table: &Table) -> Result<Vec<bool>> {
        let keys = if self.key.is_empty() {
            table.names().into_iter().map(|name| table.key(name)).collect()
        } else {
            table.keys(&self.key)
        }?;
        let mut keys: Vec<_> = keys.into_iter().enumerate().map(|(at, key)| key.alias(format!("\0key {at}"))).collect();
        if !self.key.is_empty() {
            let has_null = any_horizontal(keys.iter().map(|key| key.clone().is_null()).collect::<Vec<_>>())?;
            keys.push(when(has_null).then(column(ROW)).otherwise(lit(NULL)).alias("\0alone"));
        }
        let rows = Order::new(table, &self.order_by, false)?
            .with_nulls_last(self.keep == Which::First)
            .sort(table.plan()?.with_row_index(ROW, None));
        let winner = if self.keep == Which::First { column(ROW).first() } else { column(ROW).last() };
        let winners = collect(rows.group_by(keys).agg([winner]).select([column(ROW)]))?;
        let mut mask = vec![false; table.rows()];
        winners.column(ROW)?.idx()?.into_no_null_iter().for_each(|row| mask[row as usize] = true);
        Ok(mask)
    }

    /// Ids are mostly close together, and then one bit for each fits the cache as no hash table does.
    fn by_integer(&self, table: &Table, name: &str) -> Result<Vec<bool>> {
        let batches = table.survey(|frame, _| {
            let ids = frame.column(name)?.i64()?.rechunk().into_owned();
            Ok((ids.min_max(), ids))
        })?;
        let (least, most) = batches
            .iter()
            .filter_map(|(range, _)| *range)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or_default();
        let words = usize::try_from(most.abs_diff(least) / 64).ok().filter(|&words| words <= table.rows());
        let (mut bits, mut seen) = (vec![0u64; words.map_or(0, |words| words + 1)], HashSet::new());
        let mut is_new = |id: i64| match words {
            Some(_) => {
                let offset = id.abs_diff(least) as usize;
                let (word, bit) = (&mut bits[offset / 64], 1 << (offset % 64));
                std::mem::replace(word, *word | bit) & bit == 0
            }
            None => seen.insert(id),
        };
        let mut mask = Vec::with_capacity(table.rows());
        let arrays = batches.iter().map(|(_, ids)| ids.downcast_as_array());
        if self.keep == Which::First {
            arrays.for_each(|ids| mask.extend(ids.iter().map(|id| id.is_none_or(|&id| is_new(id)))));
        } else {
            arrays.rev().for_each(|ids| mask.extend(ids.iter().rev().map(|id| id.is_none_or(|&id| is_new(id)))));
            mask.reverse();
        }
        Ok(mask)
    }
}
