//! Numbers the distinct rows of some columns, and finds other rows among them.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashTable;
use polars::chunked_array::ops::row_encode::_get_rows_encoded_unordered;
use polars::prelude::*;
use polars_arrow::array::{Array, BinaryArray, Utf8ViewArray};
use rayon::prelude::*;

use super::Numbering;
use crate::Result;
use crate::parallel::in_turn;

/// A hash table of this many rows stays in the cache.
pub(super) const PIECE_ROWS: usize = 1 << 15;
const MAX_SHARDS: usize = 256;

/// Integers get a slot for each value of their range, if that has at most this many for each row.
pub(super) const SLOTS_PER_ROW: u64 = 4;

/// How many texts are remembered by their views, which spares hashing those that come again.
const RECENT_TEXTS: usize = 1 << 10;

const ABSENT: u32 = u32::MAX;

/// The distinct rows of some keys, with the means to find them.
pub struct Groups {
    pub rows: Numbering,
    index: Index,
}

enum Index {
    /// The group of each integer from the least on, and last that of null.
    Slots {
        least: i64,
        groups: Vec<u32>,
    },
    Hashed(Hashed),
}

impl Groups {
    /// Takes one or more columns.
    pub fn of(keys: &DataFrame) -> Result<Self> {
        let (rows, mut firsts) = (keys.height(), Vec::new());
        if let Some(integers) = lone_integers(keys)
            && let Some((least, most)) = integers.min_max()
            && most.abs_diff(least) < SLOTS_PER_ROW * rows as u64
        {
            let (null, mut numbers) = (most.abs_diff(least) as usize + 1, Vec::with_capacity(rows));
            let mut groups = vec![ABSENT; null + 1];
            for_each(&integers, |integer| {
                let group = &mut groups[integer.map_or(null, |integer| integer.abs_diff(least) as usize)];
                if *group == ABSENT {
                    *group = firsts.len() as u32;
                    firsts.push(numbers.len() as IdxSize);
                }
                numbers.push(*group);
            });
            return Ok(Self { rows: Numbering { numbers, firsts }, index: Index::Slots { least, groups } });
        }
        let (hashed, mut numbers) = Hashed::of(keys)?;
        for row in 0..rows {
            numbers[row] = match numbers[row] as usize {
                earlier if earlier < row => numbers[earlier],
                _ => {
                    firsts.push(row as IdxSize);
                    firsts.len() as u32 - 1
                }
            };
        }
        Ok(Self { rows: Numbering { numbers, firsts }, index: Index::Hashed(hashed) })
    }

    /// For each row of other keys, of the same types, the group that it equals. A row with a null equals none.
    pub fn find(&self, keys: &DataFrame) -> Result<Vec<Option<u32>>> {
        let mut found: Vec<_> = match &self.index {
            Index::Slots { least, groups } => {
                let (integers, groups) = (lone_integers(keys).unwrap_or_default(), &groups[..groups.len() - 1]);
                let group = |integer: &i64| groups.get(usize::try_from(integer.checked_sub(*least)?).ok()?).copied();
                let integers = integers.downcast_iter().flat_map(|array| array.values().iter());
                integers.map(|integer| group(integer).filter(|group| *group != ABSENT)).collect()
            }
            Index::Hashed(hashed) => {
                let rows = Rows::of(keys)?;
                (0..keys.height()).map(|row| Some(self.rows.numbers[hashed.find(rows.get(row))? as usize])).collect()
            }
        };
        blank_nulls(keys, &mut found);
        Ok(found)
    }
}

/// Takes away the group of each row that has a null key.
pub fn blank_nulls(keys: &DataFrame, groups: &mut [Option<u32>]) {
    for key in keys.columns().iter().filter(|key| key.has_nulls()) {
        crate::reject::rows_where(&key.is_null(), true).for_each(|row| groups[row] = None);
    }
}

/// Each value in turn, with no look at whether it is null where none is.
#[inline(always)]
pub(super) fn for_each<T: PolarsNumericType>(values: &ChunkedArray<T>, mut take: impl FnMut(Option<T::Native>)) {
    for array in values.downcast_iter() {
        match array.validity().filter(|present| present.unset_bits() > 0) {
            None => array.values().iter().for_each(|&value| take(Some(value))),
            Some(present) => array.values().iter().zip(present).for_each(|(&value, is)| take(is.then_some(value))),
        }
    }
}

fn lone_integers(keys: &DataFrame) -> Option<Int64Chunked> {
    let [key] = keys.columns() else { return None };
    let fits = key.dtype().is_temporal() || super::common_type(key.dtype(), &DataType::Int64) == DataType::Int64;
    fits.then(|| key.to_physical_repr().cast(&DataType::Int64).ok()?.i64().ok().cloned())?
}

/// Rows as bytes that are equal if the rows are.
enum Rows {
    Texts(Utf8ViewArray),
    Encoded(BinaryArray<i64>),
}

impl Rows {
    fn of(keys: &DataFrame) -> Result<Self> {
        if let [key] = keys.columns()
            && let Some(texts) = key.try_str()
        {
            return Ok(Self::Texts(texts.rechunk().downcast_as_array().clone()));
        }
        Ok(Self::Encoded(_get_rows_encoded_unordered(keys.columns())?.into_array()))
    }

    /// Texts with the same view are equal.
    #[inline(always)]
    fn view(&self, row: usize) -> Option<u128> {
        match self {
            Self::Texts(texts) if texts.is_valid(row) => Some(texts.views()[row].as_u128()),
            _ => None,
        }
    }

    #[inline(always)]
    fn get(&self, row: usize) -> &[u8] {
        match self {
            // No text has this byte.
            Self::Texts(texts) => texts.get(row).map_or(&[0xff], str::as_bytes),
            Self::Encoded(rows) => rows.value(row),
        }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u32,
    row: u32,
}

/// The first rows of the groups, shared out by their hashes so that each table is small.
struct Hashed {
    hasher: foldhash::quality::RandomState,
    pieces: Vec<Rows>,
    shards: Vec<HashTable<Entry>>,
}

impl Hashed {
    /// Also gives for each row an earlier one that equals it, or else itself.
    fn of(keys: &DataFrame) -> Result<(Self, Vec<u32>)> {
        let (hasher, mut earlier) = (foldhash::quality::RandomState::default(), vec![0; keys.height()]);
        let count = keys.height().div_ceil(PIECE_ROWS).clamp(1, MAX_SHARDS);
        let sift = |(nth, earlier): (usize, &mut [u32])| {
            let start = nth * PIECE_ROWS;
            let rows = Rows::of(&keys.slice(start as i64, earlier.len()))?;
            let (mut table, mut news) = (HashTable::with_capacity(earlier.len()), vec![Vec::new(); count]);
            let mut recent = vec![None; if let Rows::Texts(_) = rows { RECENT_TEXTS } else { 0 }];
            for (earlier, row) in earlier.iter_mut().zip(start as u32..) {
                let view = rows.view(row as usize - start).map(|view| (view, place_of(view)));
                if let Some((view, place)) = view
                    && let Some((known, first)) = recent[place]
                    && known == view
                {
                    *earlier = first;
                    continue;
                }
                let bytes = rows.get(row as usize - start);
                let entry = Entry { hash: hasher.hash_one(bytes) as u32, row };
                *earlier = first_like(&mut table, entry, |other| are_equal(rows.get(other as usize - start), bytes));
                view.inspect(|&(view, place)| recent[place] = Some((view, *earlier)));
                if *earlier == row {
                    news[shard_of(entry.hash, count)].push(entry);
                }
            }
            Ok((rows, news))
        };
        let (pieces, news): (_, Vec<_>) =
            in_turn(earlier.chunks_mut(PIECE_ROWS).enumerate(), sift)?.into_iter().unzip();
        let mut hashed = Self { hasher, pieces, shards: Vec::new() };
        let earlier: Vec<_> = earlier.into_iter().map(AtomicU32::new).collect();
        let shard = |nth: usize| {
            let mut table = HashTable::with_capacity(news.iter().map(|news| news[nth].len()).sum());
            for &entry in news.iter().flat_map(|news| &news[nth]) {
                let first = first_like(&mut table, entry, |other| are_equal(hashed.row(other), hashed.row(entry.row)));
                if first != entry.row {
                    earlier[entry.row as usize].store(first, Relaxed);
                }
            }
            table.shrink_to_fit(|entry| spread(entry.hash));
            table
        };
        hashed.shards = (0..count).into_par_iter().map(shard).collect();
        Ok((hashed, earlier.into_iter().map(AtomicU32::into_inner).collect()))
    }

    #[inline(always)]
    fn row(&self, row: u32) -> &[u8] {
        self.pieces[row as usize / PIECE_ROWS].get(row as usize % PIECE_ROWS)
    }

    fn find(&self, bytes: &[u8]) -> Option<u32> {
        let hash = self.hasher.hash_one(bytes) as u32;
        let is_it = |entry: &Entry| entry.hash == hash && are_equal(self.row(entry.row), bytes);
        Some(self.shards[shard_of(hash, self.shards.len())].find(spread(hash), is_it)?.row)
    }
}

/// The row in the table that equals the entry's. If there is none, the entry goes in.
#[inline(always)]
fn first_like(table: &mut HashTable<Entry>, entry: Entry, equals: impl Fn(u32) -> bool) -> u32 {
    let is_it = |other: &Entry| other.hash == entry.hash && equals(other.row);
    table.entry(spread(entry.hash), is_it, |other| spread(other.hash)).or_insert(entry).get().row
}

/// Most keys are short, and comparing them in place is far quicker than a call.
#[inline(always)]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => ends_agree::<2>(a, b),
            4..8 => ends_agree::<4>(a, b),
            8..16 => ends_agree::<8>(a, b),
            16..=32 => ends_agree::<16>(a, b),
            _ => a == b,
        }
}

#[inline(always)]
fn place_of(view: u128) -> usize {
    const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
    let halves = (view as u64).wrapping_mul(MIXER).rotate_left(29) ^ (view >> 64) as u64;
    (halves.wrapping_mul(MIXER) >> (u64::BITS - RECENT_TEXTS.ilog2())) as usize
}

fn shard_of(hash: u32, count: usize) -> usize {
    ((u64::from(hash) * count as u64) >> 32) as usize
}

/// The table looks at the highest bits too.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{first_rows, group_numbers};

    #[test]
    fn every_kind_of_key_is_numbered_and_found_as_a_plain_map_has_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |rows: usize, values: i64| -> Vec<_> {
            (0..rows).map(|_| Some(random.i64(-values..values)).filter(|value| value % 50 != 0)).collect()
        };
        let (ours, theirs) = (draw(3 * PIECE_ROWS + 5, 20_000), draw(5000, 25_000));
        let mut known = indexmap::IndexSet::new();
        let numbers: Vec<_> = ours.iter().map(|value| known.insert_full(*value).0 as u32).collect();
        let found: Vec<_> = theirs.iter().map(|value| Some(known.get_index_of(&Some((*value)?))? as u32)).collect();
        let x = || col("x");
        let text = x().cast(DataType::String);
        for keys in [
            vec![x()],
            vec![x() * lit(1i64 << 40)],
            vec![text.clone()],
            vec![x() % lit(7), text.alias("y")],
            vec![x() % lit(7), x().floor_div(lit(7)).alias("y")],
        ] {
            let frame = |values: &[Option<i64>]| df!("x" => values).unwrap().lazy().select(&keys).collect().unwrap();
            let groups = Groups::of(&frame(&ours)).unwrap();
            assert_eq!(groups.rows.numbers, numbers);
            assert_eq!(group_numbers(&frame(&ours)).unwrap(), numbers);
            assert_eq!(groups.rows.firsts, first_rows(&numbers));
            assert_eq!(groups.find(&frame(&theirs)).unwrap(), found);
        }
    }
}
