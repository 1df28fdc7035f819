//! Rows numbered by their keys, from 0 in order of appearance. Null is a value like any other.

use std::ops::Range;

use hashbrown::HashMap;
use polars::prelude::*;

use super::groups::{Groups, PIECE_ROWS, SLOTS_PER_ROW};
use super::store::compacted_frame;
use super::{Table, evaluate, gathered_rows, joined};
use crate::Result;
use crate::parallel::in_turn;

/// More columns are quicker to hash together than to number one by one.
const MAX_COMBINED: usize = 6;

/// Batches are grouped on their own first, if the first has at least this many rows for each group.
const LEAST_SHRINKING: usize = 4;

pub struct Numbering {
    /// By row.
    pub numbers: Vec<u32>,
    /// The first row of each group.
    pub firsts: Vec<IdxSize>,
}

impl Numbering {
    pub fn of(keys: &DataFrame) -> Result<Self> {
        let suits = |key: &Column| key.dtype().is_integer() || repeats(key).unwrap_or(false);
        match keys.width() {
            2..=MAX_COMBINED if keys.height() > PIECE_ROWS && keys.columns().iter().all(suits) => Self::by_column(keys),
            0 => Ok(Self { numbers: vec![0; keys.height()], firsts: vec![0; keys.height().min(1)] }),
            _ => Ok(Groups::of(keys)?.rows),
        }
    }

    /// Quicker than [`Self::of`] where the keys are known to repeat.
    pub(super) fn by_column(keys: &DataFrame) -> Result<Self> {
        if keys.width() < 2 {
            return Self::of(keys);
        }
        let number = |all| Self::of(&Int64Chunked::from_vec("".into(), all).into_column().into_frame());
        let (mut all, mut span) = (vec![0; keys.height()], 1u64);
        for ours in in_turn(keys.columns().iter(), |key| Self::of(&key.clone().into_frame()))? {
            let count = ours.firsts.len() as u64;
            // Without the numbers that no row has, the rest may stay close enough together for slots.
            if span > keys.height() as u64 || span * count > SLOTS_PER_ROW * keys.height() as u64 {
                let so_far = number(all)?;
                (span, all) = (so_far.firsts.len() as u64, so_far.numbers.into_iter().map(i64::from).collect());
            }
            all.iter_mut().zip(ours.numbers).for_each(|(all, ours)| *all = *all * count as i64 + i64::from(ours));
            span *= count;
        }
        number(all)
    }

    pub fn has_repeats(&self) -> bool {
        self.firsts.len() < self.numbers.len()
    }

    /// The last row of each group.
    pub fn lasts(&self) -> Vec<IdxSize> {
        let mut lasts = self.firsts.clone();
        self.numbers.iter().zip(0..).for_each(|(&group, row)| lasts[group as usize] = row);
        lasts
    }
}

impl Table {
    /// Whether it is worth grouping each batch on its own first. The keys must go by row.
    pub(super) fn shrinks_by(&self, keys: &[Expr]) -> Result<bool> {
        let [first, _, ..] = &self.narrowed_for(keys).batches[..] else { return Ok(false) };
        Ok(LEAST_SHRINKING * Numbering::of(&evaluate(&first.load()?, keys)?)?.firsts.len() <= first.rows)
    }

    /// Also gives each group's keys, which must go by row.
    pub(super) fn numbering(&self, keys: &[Expr]) -> Result<(Numbering, DataFrame)> {
        let distinct = |keys: &DataFrame, rows: &Numbering| compacted_frame(gathered_rows(keys, &rows.firsts)?);
        if !self.shrinks_by(keys)? {
            let keys = self.evaluate_all_by_row(keys.to_vec())?;
            let rows = Numbering::of(&keys)?;
            return distinct(&keys, &rows).map(|keys| (rows, keys));
        }
        let (mut numbers, used) = (vec![0; self.rows()], self.narrowed_for(keys));
        let mut rest = &mut numbers[..];
        let mut parts: Vec<_> = used.batches.iter().filter_map(|batch| rest.split_off_mut(..batch.rows)).collect();
        let number = |((batch, first), numbers): ((&super::Batch, usize), &mut &mut [u32])| {
            let keys = evaluate(&batch.load()?, keys)?;
            let rows = Numbering::by_column(&keys)?;
            numbers.copy_from_slice(&rows.numbers);
            Ok((distinct(&keys, &rows)?, Vec::from_iter(rows.firsts.iter().map(|row| first as IdxSize + row))))
        };
        let batches = used.batches.iter().zip(used.first_rows());
        let (keys, firsts): (_, Vec<_>) = in_turn(batches.zip(&mut parts), number)?.into_iter().unzip();
        let keys = joined(keys)?;
        let (whole, mut start) = (Numbering::of(&keys)?, 0);
        for (numbers, firsts) in parts.into_iter().zip(&firsts) {
            let ours = &whole.numbers[start..start + firsts.len()];
            numbers.iter_mut().for_each(|number| *number = ours[*number as usize]);
            start += firsts.len();
        }
        let firsts = firsts.concat();
        let firsts = whole.firsts.iter().map(|&first| firsts[first as usize]).collect();
        Ok((Numbering { numbers, firsts }, distinct(&keys, &whole)?))
    }

    /// The number of each row's group.
    pub(crate) fn group_numbers(&self, keys: &[Expr]) -> Result<Vec<u32>> {
        let goes_by_row = keys.iter().all(|key| super::evaluate::goes_by_row(key, &self.schema));
        if goes_by_row && !keys.is_empty() && self.shrinks_by(keys)? {
            Ok(self.numbering(keys)?.0.numbers)
        } else {
            group_numbers(&self.evaluate_all_by_row(keys.to_vec())?)
        }
    }
}

pub fn group_numbers(keys: &DataFrame) -> Result<Vec<u32>> {
    Ok(Numbering::of(keys)?.numbers)
}

/// Whether the first rows have each of their values twice or more, on average.
pub(super) fn repeats(key: &Column) -> Result<bool> {
    let sample = key.head(Some(PIECE_ROWS)).into_frame();
    Ok(2 * Numbering::of(&sample)?.firsts.len() <= sample.height())
}

/// All rows, group after group and within each as `order` has them, and the positions that each group takes.
pub fn members(numbers: &[u32], order: impl Iterator<Item = IdxSize>) -> (Vec<IdxSize>, Vec<Range<usize>>) {
    let mut ends = vec![0u32; numbers.iter().max().map_or(0, |&last| last as usize + 1)];
    numbers.iter().for_each(|&number| ends[number as usize] += 1);
    let (mut rows, mut start) = (vec![0; numbers.len()], 0);
    let place = |end: &mut u32| {
        let size = std::mem::replace(end, start);
        start += size;
        *end as usize..start as usize
    };
    let groups = ends.iter_mut().map(place).collect();
    for row in order {
        let end = &mut ends[numbers[row as usize] as usize];
        rows[*end as usize] = row;
        *end += 1;
    }
    (rows, groups)
}

/// Numbers the distinct pairs, in order of appearance. `ours` must be numbered so too.
pub fn refined(ours: &[u32], theirs: &[u32]) -> Vec<u32> {
    // Most of our groups meet only one of theirs, and need no hashing.
    let (mut firsts, mut others) = (Vec::<(u32, u32)>::new(), HashMap::new());
    let number = |(&ours, &theirs): (&u32, &u32)| {
        let next = (firsts.len() + others.len()) as u32;
        if ours as usize == firsts.len() {
            firsts.push((theirs, next));
        }
        match firsts[ours as usize] {
            (first, number) if first == theirs => number,
            _ => *others.entry((ours, theirs)).or_insert(next),
        }
    };
    ours.iter().zip(theirs).map(number).collect()
}

/// The first row of each number, given numbers in order of appearance.
pub fn first_rows(numbers: &[u32]) -> Vec<IdxSize> {
    let mut firsts = Vec::new();
    for (row, &number) in (0..).zip(numbers) {
        if number as usize == firsts.len() {
            firsts.push(row);
        }
    }
    firsts
}

/// Whether [`refined`] would give any more numbers than `ours` has.
pub fn is_parted(ours: &[u32], theirs: &[u32]) -> bool {
    let mut firsts = Vec::new();
    ours.iter().zip(theirs).any(|(&ours, &theirs)| {
        firsts.extend((ours as usize == firsts.len()).then_some(theirs));
        firsts[ours as usize] != theirs
    })
}
