//! Exact similarity joins and clustering on plain slices.
//!
//! A join normalises its texts, folds equal records into one, rules out most pairs with a
//! bit-sliced count of shared characters and bigrams, and scores the rest bit-parallel. The count
//! is an upper bound, so the result is what comparing all with all would give.

mod cluster;
mod difflib;
mod distinct;
mod entities;
mod index;
mod keep;
mod lanes;
pub mod learned;
mod metric;
mod normalize;
mod pattern;
mod reference;
mod scorer;
mod search;
#[cfg(test)]
mod tests;

pub use cluster::cluster;
pub use entities::{Clusters, Constraints};
pub use keep::Keep;
pub use metric::Metric;
pub use normalize::Normalize;

use distinct::Distinct;

/// A pair matches when its score is at least the threshold less this.
pub const TOLERANCE: f64 = 1e-9;

/// The longest key, in characters, that callers may pass. Scoring is quadratic in it.
pub const MAX_KEY_CHARS: usize = 10_000;

/// Hears of each further share of a search, out of 1, that is done.
pub type OnProgress<'a> = &'a (dyn Fn(f64) + Sync);

/// One side of a join. Every vector has one item per row.
#[derive(Debug, Clone, Default)]
pub struct Records<'a> {
    /// The texts to compare, key by key. With no key, rows of one block score 1.
    pub keys: Vec<Vec<Option<&'a str>>>,
    /// Rows are compared only within a block, and a row without one matches nothing.
    pub blocks: Vec<Option<u32>>,
}

impl<'a> Records<'a> {
    /// One key, with every row in the same block.
    pub fn of(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let texts: Vec<_> = texts.into_iter().map(Some).collect();
        Self { blocks: vec![Some(0); texts.len()], keys: vec![texts] }
    }
}

/// Two rows, counted from 0, and their score between 0 and 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pair {
    pub left: u32,
    pub right: u32,
    pub score: f64,
}

/// What makes two records a match. Several keys score by their mean, a blank key scoring 0.
#[derive(Debug, Clone, Copy)]
pub struct Matcher {
    pub metric: Metric,
    pub threshold: f64,
    pub normalize: Normalize,
}

impl Default for Matcher {
    fn default() -> Self {
        Self { metric: Metric::default(), threshold: 0.8, normalize: Normalize::default() }
    }
}

impl Matcher {
    /// The matching pairs, by left row, then best score first, then by right row.
    ///
    /// ```
    /// use onefold::matching::{Keep, Matcher, Metric, Normalize, Records};
    ///
    /// let matcher = Matcher { metric: Metric::Indel, threshold: 0.8, normalize: Normalize::Basic };
    /// let left = Records::of(["Adulwit", "Chinapas", "Adul"]);
    /// let right = Records::of(["ad", "AdulwitC", "AC"]);
    /// let pairs = matcher.join(&left, &right, Keep::Best, &|_| ());
    /// assert_eq!(pairs.iter().map(|p| (p.left, p.right)).collect::<Vec<_>>(), [(0, 1)]);
    /// ```
    pub fn join(&self, left: &Records, right: &Records, keep: Keep, progress: OnProgress) -> Vec<Pair> {
        let (left, right) = rayon::join(|| Distinct::new(left, self), || Distinct::new(right, self));
        let found = search::search(self, &left, &right, keep == Keep::Best, progress);
        keep.rows(found, &left, &right)
    }

    /// The matches within one list, for [`cluster`].
    pub fn link(&self, records: &Records, progress: OnProgress) -> Links {
        let distinct = Distinct::new(records, self);
        let pairs = search::search(self, &distinct, &distinct, false, progress);
        Links { distinct, pairs }
    }

    fn floor(&self) -> f64 {
        self.threshold - TOLERANCE
    }
}

/// Matches between sets of equal records, so that a value many rows share costs one pair.
pub struct Links {
    distinct: Distinct,
    pairs: Vec<Pair>,
}
