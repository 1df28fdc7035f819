//! Finds the matching pairs of distinct records.
//!
//! With several keys, a mean that reaches the threshold needs one key that reaches it too. So each
//! of a few keys leads one search, and the others are scored for what it finds.

use std::ops::RangeInclusive;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::distinct::Distinct;
use super::index::{GramHasher, Index, Queries};
use super::lanes::with_best_vectors;
use super::scorer::Scorer;
use super::{Matcher, OnProgress, Pair, TOLERANCE};

/// Queries that visit a tile together, while it is in the cache. Fetching tiles is the main cost, so
/// a batch is as large as leaves every thread several.
const BATCH: RangeInclusive<usize> = 256..=8192;

/// Candidates that a query gathers before they are scored.
const PENDING: usize = 256;

/// A key is no use as a lead when more than this share of all pairs has equal values in it.
const COMMON_SHARE: f64 = 0.02;

/// The pairs of records that match, in no stated order. With `best_only`, a left record keeps at
/// least its best pair.
pub(super) fn search(
    matcher: &Matcher,
    left: &Distinct,
    right: &Distinct,
    best_only: bool,
    progress: OnProgress,
) -> Vec<Pair> {
    if left.keys.is_empty() {
        let same_block =
            |(block, left)| Some(Pair { left, right: right.blocks.binary_search(block).ok()? as u32, score: 1.0 });
        return left.blocks.iter().zip(0..).filter_map(same_block).collect();
    }
    let (leads, lead_floor) = choose_leads(left, right, matcher.floor());
    let mut pairs = Vec::new();
    for (at, &key) in leads.iter().enumerate() {
        let index = Index::new(right, key);
        let search = Search { matcher, left, right, best_only, key, earlier_leads: &leads[..at], lead_floor, index };
        let queries = left.by_shape(key);
        let same_shape = queries.chunk_by(|&a, &b| left.shape(key, a) == left.shape(key, b));
        let batch = (queries.len() / (6 * rayon::current_num_threads())).clamp(*BATCH.start(), *BATCH.end());
        let batches: Vec<_> = same_shape.flat_map(|records| records.chunks(batch)).collect();
        let new_worker =
            || (GramHasher::new(), left.keys.iter().map(|_| Scorer::new(matcher.metric)).collect::<Vec<_>>());
        // Batches differ in cost, so they are handed out in small pieces.
        let piece = batches.len().div_ceil(64 * rayon::current_num_threads()).max(1);
        let found = batches.into_par_iter().with_max_len(piece).map_init(new_worker, |(hasher, scorers), batch| {
            let found = search.run_batch(batch, hasher, scorers);
            progress(batch.len() as f64 / (queries.len() * leads.len()) as f64);
            found
        });
        pairs.par_extend(found.flatten_iter());
    }
    pairs
}

/// The keys to search by, and the score that a match reaches in at least one of them.
fn choose_leads(left: &Distinct, right: &Distinct, floor: f64) -> (Vec<usize>, f64) {
    let keys: Vec<usize> = (0..left.keys.len()).collect();
    let floor_among = |leads: &[usize]| 1.0 - (1.0 - floor) * keys.len() as f64 / leads.len() as f64 - TOLERANCE;
    let selective: Vec<usize> = match keys.len() {
        1 => keys.clone(),
        _ => keys.iter().copied().filter(|&key| equal_share(left, right, key) <= COMMON_SHARE).collect(),
    };
    // At a floor of 0, a match could be blank in every selective key.
    let leads = if !selective.is_empty() && floor_among(&selective) > 0.0 { selective } else { keys.clone() };
    let lead_floor = floor_among(&leads);
    (leads, lead_floor)
}

fn equal_share(left: &Distinct, right: &Distinct, key: usize) -> f64 {
    let mut counts: HashMap<&[char], u64> = HashMap::new();
    for record in 0..right.count() {
        *counts.entry(right.keys[key].get(record)).or_default() += 1;
    }
    counts.remove(&[][..]);
    let equal: u64 = (0..left.count()).filter_map(|record| counts.get(left.keys[key].get(record))).sum();
    equal as f64 / (f64::from(left.count()) * f64::from(right.count())).max(1.0)
}

/// The search led by one key.
struct Search<'a> {
    matcher: &'a Matcher,
    left: &'a Distinct,
    right: &'a Distinct,
    best_only: bool,
    key: usize,
    earlier_leads: &'a [usize],
    lead_floor: f64,
    index: Index,
}

impl Search<'_> {
    /// Matches left records of one shape.
    fn run_batch(&self, batch: &[u32], hasher: &mut GramHasher, scorers: &mut [Scorer]) -> Vec<Pair> {
        let targets = self.index.targets(self.left.shape(self.key, batch[0]), self.matcher.metric, self.lead_floor);
        let queries = Queries::new(hasher, batch.iter().map(|&record| self.left.keys[self.key].get(record)));
        let mut pending = vec![Vec::new(); batch.len()];
        let mut found = Vec::new();
        with_best_vectors(
            #[inline(always)]
            |logic| {
                for target in &targets {
                    for (query, candidates) in pending.iter_mut().enumerate() {
                        self.index.candidates(target, &queries, query as u32, candidates, logic);
                        if candidates.len() >= PENDING {
                            self.verify(batch[query], candidates, scorers, &mut found);
                        }
                    }
                }
            },
        );
        for (&record, candidates) in batch.iter().zip(&mut pending).filter(|(_, candidates)| !candidates.is_empty()) {
            self.verify(record, candidates, scorers, &mut found);
        }
        if self.best_only {
            super::keep::retain_best(&mut found, self.right);
        }
        found
    }

    /// Scores a record's candidates, and leaves none.
    fn verify(&self, left: u32, candidates: &mut Vec<u32>, scorers: &mut [Scorer], found: &mut Vec<Pair>) {
        for (scorer, texts) in scorers.iter_mut().zip(&self.left.keys) {
            scorer.set_left(texts.get(left));
        }
        self.right.keys[self.key].fetch(candidates);
        let matches =
            candidates.drain(..).filter_map(|right| Some(Pair { left, right, score: self.score(scorers, right)? }));
        if self.best_only {
            found.extend(matches.min_by(|a, b| super::keep::best_first(a, b, self.right)));
        } else {
            found.extend(matches);
        }
    }

    /// The pair's score, if it matches and no earlier lead has found it.
    fn score(&self, scorers: &mut [Scorer], right: u32) -> Option<f64> {
        let lead = scorers[self.key].score(self.right.keys[self.key].get(right), self.lead_floor);
        if lead < self.lead_floor {
            return None;
        }
        let mut sum = 0.0;
        for (key, scorer) in scorers.iter_mut().enumerate() {
            let text = self.right.keys[key].get(right);
            let score = if key == self.key { lead } else { scorer.score(text, 0.0) };
            if score >= self.lead_floor && self.earlier_leads.contains(&key) && scorer.can_compare(text) {
                return None;
            }
            sum += score;
        }
        Some(sum / scorers.len() as f64).filter(|&mean| mean >= self.matcher.floor())
    }
}
