//! One side of a join with its equal records folded together, so that each is scored once.

use std::borrow::Cow;

use rayon::prelude::*;

use super::{Matcher, Records};

/// Slices stored end to end.
pub(crate) struct Ragged<T> {
    items: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Ragged<T> {
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    pub fn with_capacity(items: usize) -> Self {
        Self { items: Vec::with_capacity(items), ends: vec![0] }
    }

    /// How many items all slices have together.
    pub fn items(&self) -> usize {
        self.items.len()
    }

    pub fn append(&mut self, later: Self) {
        self.ends.extend(later.ends[1..].iter().map(|end| self.items.len() + end));
        self.items.extend(later.items);
    }

    pub fn push(&mut self, slice: impl IntoIterator<Item = T>) {
        self.items.extend(slice);
        self.ends.push(self.items.len());
    }

    /// Reads a little of each slice, so that all of them are on their way to the cache at once.
    pub fn fetch(&self, slices: &[u32])
    where
        T: Copy + Into<u32>,
    {
        let touch = |at: &u32| self.get(*at).iter().step_by(16).fold(0, |sum, &item| sum ^ item.into());
        std::hint::black_box(slices.iter().map(touch).fold(0, |sum, item| sum ^ item));
    }

    #[inline(always)]
    pub fn get(&self, at: u32) -> &[T] {
        &self.items[self.ends[at as usize]..self.ends[at as usize + 1]]
    }
}

/// A record's block, length and first bytes, which settle most comparisons without a look at the text.
type SortKey = (u32, usize, [u8; 8]);

/// Distinct records, numbered in order of block, then of each key's length and text.
pub(super) struct Distinct {
    /// The rows that hold each record, ascending.
    pub rows: Ragged<u32>,
    pub blocks: Vec<u32>,
    /// For each key, each record's prepared text.
    pub keys: Vec<Ragged<char>>,
}

impl Distinct {
    /// Leaves out the rows that can match nothing.
    pub fn new(records: &Records, matcher: &Matcher) -> Self {
        let prepare = |text| matcher.metric.prepare(matcher.normalize.apply(text));
        let keys: Vec<Vec<Cow<str>>> =
            records.keys.iter().map(|key| key.par_iter().map(|text| prepare(text.unwrap_or(""))).collect()).collect();
        let texts = |row: u32| keys.iter().map(move |key| &*key[row as usize]);

        let mut sorted: Vec<(SortKey, u32)> = (records.blocks.par_iter().enumerate())
            .filter(|&(row, _)| keys.is_empty() || texts(row as u32).any(|text| !text.is_empty()))
            .filter_map(|(row, &block)| {
                let first = texts(row as u32).next().unwrap_or("");
                let prefix = std::array::from_fn(|at| first.as_bytes().get(at).copied().unwrap_or(0));
                Some(((block?, first.chars().count(), prefix), row as u32))
            })
            .collect();
        sorted.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| texts(a.1).cmp(texts(b.1))).then(a.1.cmp(&b.1)));

        let mut distinct =
            Self { rows: Ragged::new(), blocks: Vec::new(), keys: keys.iter().map(|_| Ragged::new()).collect() };
        for equal in sorted.chunk_by(|a, b| a.0 == b.0 && texts(a.1).eq(texts(b.1))) {
            let ((block, ..), row) = equal[0];
            distinct.blocks.push(block);
            distinct.rows.push(equal.iter().map(|&(_, row)| row));
            for (key, text) in distinct.keys.iter_mut().zip(texts(row)) {
                key.push(text.chars());
            }
        }
        distinct
    }

    pub fn count(&self) -> u32 {
        self.blocks.len() as u32
    }

    pub fn first_row(&self, record: u32) -> u32 {
        self.rows.get(record)[0]
    }

    /// The block of a record and the length of one of its keys.
    pub fn shape(&self, key: usize, record: u32) -> (u32, usize) {
        (self.blocks[record as usize], self.keys[key].get(record).len())
    }

    /// The records where `key` is not blank, in order of [`Distinct::shape`].
    pub fn by_shape(&self, key: usize) -> Vec<u32> {
        let mut records: Vec<u32> = (0..self.count()).filter(|&record| self.shape(key, record).1 > 0).collect();
        if key > 0 {
            records.par_sort_unstable_by_key(|&record| (self.shape(key, record), self.keys[key].get(record)));
        }
        records
    }
}
