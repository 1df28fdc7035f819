use polars::prelude::*;
use polars_arrow::bitmap::{Bitmap, BitmapBuilder, MutableBitmap};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step};
use crate::table::{Numbering, Order, ROW, column};
use crate::{Context, Result, Table};

/// Keeps one row of each set of duplicates, in its place.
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

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let mask = match &table.columns(&self.key)?[..] {
            [name] if self.order_by.is_empty() && table.dtype(name)? == &DataType::Int64 => {
                self.by_integer(&table, name, context.store.work_bytes())?
            }
            _ => self.by_groups(&table)?,
        };
        table.keep_bits(&mask)
    }
}

impl Dedupe {
    fn by_groups(&self, table: &Table) -> Result<Bitmap> {
        let keys = if self.key.is_empty() {
            table.names().into_iter().map(|name| table.key(name)).collect()
        } else {
            table.keys(&self.key)
        }?;
        let mut keys: Vec<_> = keys.into_iter().enumerate().map(|(at, key)| key.alias(format!("\0key {at}"))).collect();
        let nulls = table.columns(&self.key)?.iter().map(|name| table.null_count(name)).sum::<Result<usize>>()?;
        if nulls > 0 {
            let has_null = any_horizontal(keys.iter().map(|key| key.clone().is_null()).collect::<Vec<_>>())?;
            keys.push(when(has_null).then(column(ROW)).otherwise(lit(NULL)).alias("\0alone"));
        }
        let order = Order::new(table, &self.order_by, false)?.with_nulls_last(self.keep == Which::First);
        let used = table.with_row_numbers(ROW)?.narrowed_for(keys.iter().chain(&order.keys).chain([&column(ROW)]));
        let (count, mut mask) = (used.parts_needed(), MutableBitmap::from_len_zeroed(table.rows()));
        for part in used.parted_by(&keys, count)? {
            let part = part.sorted(&order)?;
            let mut values = part.evaluate([&[column(ROW)], &keys[..]].concat())?;
            let (rows, groups) = (values.drop_in_place("0")?, Numbering::of(&values)?);
            let winners = if self.keep == Which::First { groups.firsts } else { groups.lasts() };
            rows.take_slice(&winners)?.idx()?.into_no_null_iter().for_each(|row| mask.set(row as usize, true));
        }
        Ok(mask.freeze())
    }

    /// Ids are mostly close together, and then one bit for each fits the cache as no hash table does.
    fn by_integer(&self, table: &Table, name: &str, most_bytes: usize) -> Result<Bitmap> {
        let (least, most) = table.integer_range(name)?.unwrap_or_default();
        let words = most.abs_diff(least) / 64 + 1;
        if words > table.rows().min(most_bytes / 8) as u64 {
            return self.by_groups(table);
        }
        let mut bits = vec![0u64; words as usize];
        let mut is_new = |id: Option<&i64>| {
            let Some(offset) = id.map(|id| id.abs_diff(least) as usize) else { return true };
            let (word, bit) = (&mut bits[offset / 64], 1 << (offset % 64));
            std::mem::replace(word, *word | bit) & bit == 0
        };
        let (mut frames, mut mask) = (table.frames_of(name), BitmapBuilder::with_capacity(table.rows()));
        let is_forward = self.keep == Which::First;
        while let Some(frame) = if is_forward { frames.next() } else { frames.next_back() } {
            let ids = frame?.column(name)?.i64()?.rechunk().into_owned();
            let (ids, mark) = (ids.downcast_as_array().iter(), |id| mask.push(is_new(id)));
            if is_forward { ids.for_each(mark) } else { ids.rev().for_each(mark) }
        }
        Ok(if is_forward { mask.freeze() } else { mask.freeze().iter().rev().collect() })
    }
}
