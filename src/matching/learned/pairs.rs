//! Pairs of records, with the similarity of each field.

use rayon::prelude::*;

use super::compare::{Comparer, Similarity};
use super::data::Data;
use super::field::Field;

/// More records make chance likeness rarer, and so harder to measure. The rarest is among the candidates.
const STRANGERS: std::ops::RangeInclusive<usize> = 100_000..=400_000;

pub struct Pairs {
    pub records: Vec<(u32, u32)>,
    similarities: Vec<Similarity>,
    width: usize,
    /// How many pairs were drawn to get these.
    pub drawn: usize,
}

impl Pairs {
    pub fn compare(fields: &[Field], records: Vec<(u32, u32)>) -> Self {
        let similarities =
            records.par_chunks(4096).map_init(|| Comparer::new(fields), Comparer::pairs).collect::<Vec<_>>().concat();
        Self { drawn: records.len(), records, similarities, width: fields.len() }
    }

    /// Random pairs that are not among the candidates.
    pub fn strangers(data: &Data, candidates: &Self) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let wanted =
            data.records.len().clamp(*STRANGERS.start(), *STRANGERS.end()).min(20 * data.possible_pairs() as usize);
        let mut draw = || data.records[random.usize(..data.records.len())];
        let drawn = std::iter::repeat_with(|| (draw(), draw()))
            .take(50 * wanted)
            .filter(|&(a, b)| a != b && data.may_match(a, b));
        let mut pairs: Vec<_> = drawn.take(wanted).map(|(a, b)| (a.min(b), a.max(b))).collect();
        pairs.par_sort_unstable();
        let drawn = pairs.len();
        pairs.retain(|pair| candidates.records.binary_search(pair).is_err());
        Self { drawn, ..Self::compare(&data.fields, pairs) }
    }

    pub fn only(&self, is_kept: impl Fn(u32, u32) -> bool) -> Self {
        let mut kept = Self { records: Vec::new(), similarities: Vec::new(), ..*self };
        for (pair, similarities) in self.iter().filter(|((a, b), _)| is_kept(*a, *b)) {
            kept.records.push(pair);
            kept.similarities.extend(similarities);
        }
        kept
    }

    pub fn iter(&self) -> impl Iterator<Item = ((u32, u32), &[Similarity])> {
        self.records.iter().copied().zip(self.similarities.chunks(self.width.max(1)))
    }

    pub fn par_iter(&self) -> impl IndexedParallelIterator<Item = ((u32, u32), &[Similarity])> {
        self.records.par_iter().copied().zip(self.similarities.par_chunks(self.width.max(1)))
    }
}
