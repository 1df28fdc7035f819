//! From scored pairs to entities, the best pair first. Two entities merge only if they match as
//! wholes, so one record that resembles both does not chain them.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::compare::{Comparer, MISSING};
use super::field::{BLANK, Field};
use super::pairs::Pairs;
use super::probability;
use super::scales::{Evidence, Scales};
use crate::matching::Pair;
use crate::matching::entities::Entities;

/// An entity is judged by at most this many of its records.
const REPRESENTATIVES: usize = 8;

/// How many bits short a pair may fall and still have its entities compared, whose other records may make up for it.
const REACH: f32 = 8.0;

/// A lone record with this many bits to spare joins without a look at the whole entity.
const CERTAIN: f64 = 16.0;

/// A pair within this many bits of the cut-off is doubtful.
const DOUBT: f64 = 7.0;

/// Two entities' values weigh mostly as the best of them do, and by this share as all do.
const SHARE_OF_MEAN: f32 = 0.1;

/// Each worker has a copy of the entities.
const MAX_WORKERS: usize = 8;

/// The best first.
pub fn by_score(a: &Pair, b: &Pair) -> std::cmp::Ordering {
    b.score.total_cmp(&a.score).then((a.left, a.right).cmp(&(b.left, b.right)))
}

/// Merges the entities that match, and returns the doubtful pairs.
pub fn by_model(entities: &mut Entities, fields: &[Field], scales: &Scales, candidates: &Pairs) -> Vec<Pair> {
    let score = |evidence: &mut Vec<Evidence>, ((left, right), similarities): ((u32, u32), &[u8])| {
        (scales.most(similarities) > -REACH).then_some(())?;
        scales.gather(fields, (left, right), similarities, evidence);
        Some(scales.score(evidence)).filter(|&score| score > -REACH).map(|score| Pair {
            left,
            right,
            score: score.into(),
        })
    };
    let pairs: Vec<_> = candidates.par_iter().map_init(Vec::new, score).filter_map(|pair| pair).collect();

    // Pairs that no chain connects cannot affect each other. Taken group by group, they stay in the cache.
    let mut connected = entities.clone();
    pairs.iter().for_each(|&pair| connected.join(pair));
    let mut pairs: Vec<_> = pairs.into_iter().map(|pair| (connected.root(pair.left), pair)).collect();
    drop(connected);
    pairs.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| by_score(&a.1, &b.1)));
    let groups: Vec<_> = pairs.chunk_by(|a, b| a.0 == b.0).collect();
    let settle = |share: &[&[(u32, Pair)]]| {
        let mut judge = Judge::new(fields, scales, entities.clone());
        share.iter().for_each(|group| judge.settle(group.iter().map(|(_, pair)| *pair).collect()));
        (judge.joins, judge.refusals)
    };
    let shares = groups.par_chunks(groups.len().div_ceil(rayon::current_num_threads().min(MAX_WORKERS)).max(1));
    let (joins, refusals): (Vec<_>, Vec<_>) = shares.map(settle).unzip();

    let likely = |pair: &Pair| Pair { score: probability(pair.score), ..*pair };
    joins.iter().flatten().for_each(|pair| entities.join(likely(pair)));
    let mut doubts: Vec<_> = joins.iter().chain(&refusals).flatten().filter(|pair| pair.score.abs() < DOUBT).collect();
    doubts.sort_by(|a, b| a.score.abs().total_cmp(&b.score.abs()));
    doubts.into_iter().map(likely).collect()
}

struct Judge<'a> {
    fields: &'a [Field],
    scales: &'a Scales<'a>,
    comparer: Comparer<'a>,
    /// The scores of pairs of entities, by their roots and sizes.
    refused: HashMap<[u32; 4], f64>,
    values: [Vec<u32>; 2],
    entities: Entities,
    /// One pair for each two entities that were merged, or left apart, with their score.
    joins: Vec<Pair>,
    refusals: Vec<Pair>,
}

impl<'a> Judge<'a> {
    fn new(fields: &'a [Field], scales: &'a Scales<'a>, entities: Entities) -> Self {
        let (comparer, refused, values) = (Comparer::new(fields), HashMap::new(), Default::default());
        Self { fields, scales, comparer, refused, values, entities, joins: Vec::new(), refusals: Vec::new() }
    }

    /// Decides a connected group of pairs, which come best first.
    fn settle(&mut self, mut pairs: Vec<Pair>) {
        // A pair that was refused may match once its entities have grown.
        for _ in 0..2 {
            pairs.retain(|pair| {
                let Some(score) = self.score(pair) else { return false };
                if score > 0.0 {
                    self.entities.join(*pair);
                    self.joins.push(Pair { score, ..*pair });
                }
                score <= 0.0
            });
        }
        let mut met = hashbrown::HashSet::new();
        for pair in pairs {
            if self.entities.joinable(pair.left, pair.right).is_some_and(|roots| met.insert(roots)) {
                let refusal = self.score(&pair).map(|score| Pair { score, ..pair });
                self.refusals.extend(refusal);
            }
        }
        if !self.refused.is_empty() {
            self.refused = HashMap::new();
        }
    }

    /// The score of a pair's entities, unless they are one already or may not be.
    fn score(&mut self, pair: &Pair) -> Option<f64> {
        let (a, b) = self.entities.joinable(pair.left, pair.right)?;
        let sizes = [a, b].map(|root| self.entities.size(root));
        if sizes == [1, 1] || sizes.contains(&1) && pair.score > CERTAIN {
            return Some(pair.score);
        }
        let state = [a, b, sizes[0], sizes[1]];
        Some(self.refused.get(&state).copied().unwrap_or_else(|| {
            let sides = [pair.left, pair.right]
                .map(|from| self.entities.members(from).take(REPRESENTATIVES).collect::<Vec<_>>());
            let evidence: Vec<_> = (0..self.fields.len()).map(|at| self.evidence(at, &sides)).collect();
            let score = f64::from(self.scales.score(&evidence));
            if score <= 0.0 {
                self.refused.insert(state, score);
            }
            score
        }))
    }

    /// What one field says of two entities, each with all the values that its records have.
    fn evidence(&mut self, at: usize, sides: &[Vec<u32>; 2]) -> Evidence {
        for (values, records) in self.values.iter_mut().zip(sides) {
            values.clear();
            values.extend(
                records.iter().map(|&record| self.fields[at].of[record as usize]).filter(|&value| value != BLANK),
            );
            values.sort_unstable();
        }
        let [ours, theirs] = &self.values;
        if ours.is_empty() || theirs.is_empty() {
            return Evidence { similarity: MISSING, weight: 0.0 };
        }
        let (mut best, mut odds, mut bits) = (Evidence { similarity: MISSING, weight: f32::MIN }, 0.0, 0.0);
        for a in ours.chunk_by(|a, b| a == b) {
            for b in theirs.chunk_by(|a, b| a == b) {
                let evidence = self.scales.evidence(at, self.comparer.values(at, a[0], b[0]), a[0], b[0]);
                let share = (a.len() * b.len()) as f32 / (ours.len() * theirs.len()) as f32;
                (odds, bits) = (odds + share * evidence.weight.exp2(), bits + share * evidence.weight);
                best = if evidence.weight > best.weight { evidence } else { best };
            }
        }
        let weight = (1.0 - SHARE_OF_MEAN) * odds.log2() + SHARE_OF_MEAN * bits;
        // One record may be mistyped, but several on each side that all disagree are not.
        let repeats = (ours.len().min(theirs.len()) as f32).sqrt();
        Evidence { weight: if weight < 0.0 { weight * repeats } else { weight }, ..best }
    }
}
