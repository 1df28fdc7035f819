//! One row for each entity.

use polars::prelude::*;
use rayon::prelude::*;

use super::rule::is_present;
use crate::table::{PLACE, Spelling, in_order};
use crate::{Result, Table};

/// Each column's value comes from the entity's first record that has one. `firsts` gives each
/// record the first record of its entity, and records stand in order of trust.
pub(super) fn rows(records: &Table, columns: &[&str], firsts: &[u32], entity_ids: &StringChunked) -> Result<Table> {
    let frame = records.collect_all()?;
    let leaders: Vec<u32> = (0..).zip(firsts).filter(|(row, first)| row == *first).map(|(row, _)| row).collect();
    let pick = |name: &&str| {
        let values = frame.column(name)?;
        let present: Vec<bool> = match values.try_str() {
            Some(texts) => texts.iter().map(|text| text.is_some_and(is_present)).collect(),
            None => values.is_not_null().iter().flatten().collect(),
        };
        let mut winners: Vec<u32> = firsts.to_vec();
        (0..firsts.len()).rev().filter(|&row| present[row]).for_each(|row| winners[firsts[row] as usize] = row as u32);
        let winners: Vec<_> = leaders.iter().map(|&leader| winners[leader as usize]).collect();
        let with_spelling = std::iter::once(values).chain(frame.column(&Spelling::column(name)).ok());
        Ok(with_spelling.map(|values| values.take_slice(&winners)).collect::<PolarsResult<Vec<_>>>()?)
    };
    let mut golden = vec![entity_ids.clone().into_column().take_slice(&leaders)?];
    golden.extend(in_order(columns.par_iter().map(pick))?.concat());
    golden.extend(frame.column(PLACE).ok().map(|places| places.take_slice(&leaders)).transpose()?);
    records.derived(DataFrame::new(leaders.len(), golden)?.lazy())
}
