//! From scored pairs to entities, the best pair first. Two entities merge only if they match as
//! wholes, so one record that resembles both does not chain them.

use hashbrown::HashSet;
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

/// How often entities that have grown are compared again.
const MAX_ROUNDS: usize = 3;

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
    let scored = candidates.par_iter().map_init(Vec::new, score).filter_map(|pair| pair);
    let (matches, mut open): (Vec<_>, Vec<_>) = scored.partition(|pair| pair.score > 0.0);
    let (mut joins, refused) = join_matches(entities, fields, scales, matches);
    open.extend(refused);

    // The other pairs may match once their entities have grown. Each has its entities' last score and sizes.
    let mut open: Vec<_> = open.into_iter().map(|pair| (pair, 0.0, [0; 2])).collect();
    for round in 0..=MAX_ROUNDS {
        let mut keyed: Vec<_> =
            open.into_iter().filter_map(|item| Some((entities.joinable(item.0.left, item.0.right)?, item))).collect();
        keyed.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| by_score(&a.1.0, &b.1.0)));
        keyed.dedup_by_key(|(roots, _)| *roots);
        let rescore = |judge: &mut Judge, (roots, (pair, score, sizes)): ((u32, u32), (Pair, f64, [u32; 2]))| {
            let now = [roots.0, roots.1].map(|root| entities.size(root));
            (pair, if now == sizes { score } else { judge.score(entities, &pair, roots) }, now)
        };
        open = keyed.into_par_iter().with_min_len(256).map_init(|| Judge::new(fields, scales), rescore).collect();
        let mut matches: Vec<_> = open.iter().filter(|(_, score, _)| *score > 0.0).collect();
        if matches.is_empty() || round == MAX_ROUNDS {
            break;
        }
        matches.sort_by(|a, b| by_score(&a.0, &b.0));
        let mut judge = Judge::new(fields, scales);
        joins.extend(matches.into_iter().filter_map(|(pair, ..)| judge.try_join(entities, pair)?.ok()));
    }
    let apart = open.into_iter().map(|(pair, score, _)| Pair { score, ..pair });
    let mut doubts: Vec<_> = joins.into_iter().chain(apart).filter(|pair| pair.score.abs() < DOUBT).collect();
    doubts.sort_by(|a, b| a.score.abs().total_cmp(&b.score.abs()));
    doubts.iter().map(as_probability).collect()
}

fn as_probability(pair: &Pair) -> Pair {
    Pair { score: probability(pair.score), ..*pair }
}

/// Joins the pairs whose entities match too. Returns those, with their entities' scores, and the refused ones.
fn join_matches(
    entities: &mut Entities,
    fields: &[Field],
    scales: &Scales,
    pairs: Vec<Pair>,
) -> (Vec<Pair>, Vec<Pair>) {
    // Pairs that no chain connects cannot affect each other. Taken group by group, they stay in the cache.
    let components = entities.components(&pairs);
    let mut pairs: Vec<_> = pairs.into_par_iter().map(|pair| (components[pair.left as usize], pair)).collect();
    pairs.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| by_score(&a.1, &b.1)));
    let groups: Vec<_> = pairs.chunk_by(|a, b| a.0 == b.0).collect();
    let decide = |share: &[&[(u32, Pair)]]| {
        let (mut judge, mut entities) = (Judge::new(fields, scales), entities.clone());
        share.iter().copied().flatten().filter_map(|(_, pair)| judge.try_join(&mut entities, pair)).collect::<Vec<_>>()
    };
    let shares = groups.par_chunks(groups.len().div_ceil(rayon::current_num_threads().min(MAX_WORKERS)).max(1));
    let outcomes: Vec<_> = shares.flat_map_iter(decide).collect();
    let joins: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.ok()).collect();
    joins.iter().for_each(|pair| entities.join(as_probability(pair)));
    (joins, outcomes.into_iter().filter_map(Result::err).collect())
}

struct Judge<'a> {
    fields: &'a [Field],
    scales: &'a Scales<'a>,
    comparer: Comparer<'a>,
    /// Pairs of entities that do not match, by their roots and sizes.
    refused: HashSet<[u32; 4]>,
    values: [Vec<u32>; 2],
}

impl<'a> Judge<'a> {
    fn new(fields: &'a [Field], scales: &'a Scales<'a>) -> Self {
        Self { fields, scales, comparer: Comparer::new(fields), refused: HashSet::new(), values: Default::default() }
    }

    /// The pair with its entities' score if they were joined, or as it came if they do not match.
    /// `None` if they are one already, or may not be.
    fn try_join(&mut self, entities: &mut Entities, pair: &Pair) -> Option<Result<Pair, Pair>> {
        let (a, b) = entities.joinable(pair.left, pair.right)?;
        let state = [a, b, entities.size(a), entities.size(b)];
        let score = if self.refused.contains(&state) { 0.0 } else { self.score(entities, pair, (a, b)) };
        if score <= 0.0 {
            self.refused.insert(state);
            return Some(Err(*pair));
        }
        let joined = Pair { score, ..*pair };
        entities.join(as_probability(&joined));
        Some(Ok(joined))
    }

    /// The score of a pair's two entities.
    fn score(&mut self, entities: &Entities, pair: &Pair, roots: (u32, u32)) -> f64 {
        let sizes = [roots.0, roots.1].map(|root| entities.size(root));
        if sizes == [1, 1] || sizes.contains(&1) && pair.score > CERTAIN {
            return pair.score;
        }
        let sides =
            [pair.left, pair.right].map(|from| entities.members(from).take(REPRESENTATIVES).collect::<Vec<_>>());
        let evidence: Vec<_> = (0..self.fields.len()).map(|at| self.evidence(at, &sides)).collect();
        self.scales.score(&evidence).into()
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
