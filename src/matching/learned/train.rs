//! Learns a model by turns: weights from a guess at the entities, and a better guess from the weights.

use std::cell::OnceCell;

use rayon::prelude::*;

use super::agreement::{Agreement, Measure, SURE};
use super::data::{Data, compatible_pairs};
use super::merge;
use super::model::{FieldModel, Model};
use super::pairs::Pairs;
use super::scales::Scales;
use super::tally::Tally;
use super::weights::{self, Holders, tidy};
use crate::matching::entities::Entities;
use crate::matching::{Constraints, Pair};

const MAX_TURNS: usize = 12;

/// The guess has settled when fewer than one record in this many changes its entity.
const SETTLED: usize = 500;

/// Past this many records, a sample teaches as much.
const SAMPLE_RECORDS: usize = 25_000;

/// A sample takes or leaves related records together, in groups of at most this many.
const MAX_RELATED: u32 = 64;

/// The candidates that one turn counts.
const MAX_COUNTED: usize = 200_000;
const TALLIED_TOGETHER: usize = 16_384;

/// Merged records are believed to match as far as their share of agreement is in the first range,
/// and unmerged ones as far as it is in the second.
const BELIEF_IF_MERGED: (f32, f32) = (0.4, 0.65);
const BELIEF_IF_APART: (f32, f32) = (0.6, SURE);

/// Where nearly every record has its partner, the few left over are still no likelier to match than this allows.
const LEAST_OPEN_SHARE: f64 = 0.01;

/// A match always takes some evidence.
const LEAST_CUTOFF: f64 = 1.0;

pub fn learn(model: &mut Model, data: &Data, candidates: &Pairs) {
    let agreement = Agreement::new(data, candidates);
    let measures = agreement.measure(candidates);
    let mut seeds = agreement.seeds(data, candidates, &measures);
    seeds.par_sort_unstable_by(merge::by_score);
    let guess = || {
        let mut entities = data.start.clone();
        seeds.iter().for_each(|&seed| _ = entities.try_join(seed));
        (entities.firsts(), Pairs::strangers(data, candidates))
    };
    let draw = || {
        let sample = Sample::draw(data, candidates, &measures, agreement.enough);
        let is_drawn = |a: u32, b: u32| {
            (a.wrapping_mul(0x9e37_79b1).wrapping_add(b.wrapping_mul(0x85eb_ca6b)) >> 8).is_multiple_of(sample.rate)
        };
        let unrelated = candidates.only(|a, b| !sample.relates(a, b) && is_drawn(a, b));
        (candidates.only(|a, b| sample.relates(a, b) && sample.has(a)), unrelated, sample)
    };
    let ((mut firsts, strangers), (pairs, unrelated, sample)) = rayon::join(guess, draw);
    let stranger_weight = data.possible_pairs() / strangers.drawn.max(1) as f64;
    let teacher = Teacher {
        data,
        agreement,
        sample,
        pairs,
        unrelated,
        strangers,
        stranger_weight,
        stranger_tally: OnceCell::new(),
    };
    let count_holders =
        |firsts: &[u32]| data.fields.par_iter().map(|field| Holders::count(field, firsts)).collect::<Vec<_>>();
    let mut holders = count_holders(&firsts);
    let mut rarities = teacher.fit(model, &firsts, &holders);
    for _ in 0..MAX_TURNS {
        let mut entities = data.start.clone();
        merge::by_model(&mut entities, &data.fields, &Scales::with_rarities(model, rarities), &teacher.pairs);
        let records = &teacher.sample.records;
        let changes = records
            .iter()
            .filter(|&&record| {
                std::mem::replace(&mut firsts[record as usize], entities.root(record)) != firsts[record as usize]
            })
            .count();
        if records.len() == data.records.len() {
            holders = count_holders(&firsts);
        }
        rarities = teacher.fit(model, &firsts, &holders);
        if changes * SETTLED <= records.len() {
            break;
        }
    }
    for ((ours, field), rarities) in model.fields.iter_mut().zip(&data.fields).zip(rarities) {
        let common = field.values().filter(|&value| rarities[value as usize] != ours.rarity);
        ours.common = common.map(|value| (field.text(value), rarities[value as usize])).collect();
    }
}

/// The records to learn from.
struct Sample {
    records: Vec<u32>,
    /// For each row, the first of the related rows that it was drawn with.
    groups: Vec<u32>,
    /// One group in this many is drawn.
    rate: u32,
}

impl Sample {
    fn draw(data: &Data, candidates: &Pairs, measures: &[Measure], enough: f32) -> Self {
        let rate = (data.records.len() / SAMPLE_RECORDS).max(1) as u32;
        let mut related =
            Entities::new(&Constraints { exclusive: vec![0; data.exclusive.len()], ..Constraints::default() });
        for least_share in [SURE, BELIEF_IF_MERGED.0].into_iter().filter(|_| rate > 1) {
            for (&(left, right), _) in candidates
                .records
                .iter()
                .zip(measures)
                .filter(|(_, measure)| measure.share >= least_share && measure.bits >= enough)
            {
                if related.joinable(left, right).is_some_and(|(a, b)| related.size(a) + related.size(b) <= MAX_RELATED)
                {
                    related.join(Pair { left, right, score: 0.0 });
                }
            }
        }
        let mut sample = Self { records: Vec::new(), groups: related.firsts(), rate };
        sample.records = data.records.iter().copied().filter(|&record| sample.has(record)).collect();
        sample
    }

    fn has(&self, record: u32) -> bool {
        (self.groups[record as usize].wrapping_mul(0x9e37_79b1) >> 8).is_multiple_of(self.rate)
    }

    /// Whether two records are drawn together.
    fn relates(&self, a: u32, b: u32) -> bool {
        self.rate == 1 || self.groups[a as usize] == self.groups[b as usize]
    }
}

struct Teacher<'a> {
    data: &'a Data<'a>,
    agreement: Agreement<'a>,
    sample: Sample,
    /// The candidates within the sample's groups, and as large a share of those between any two groups.
    pairs: Pairs,
    unrelated: Pairs,
    strangers: Pairs,
    /// How many pairs each of the strangers stands for.
    stranger_weight: f64,
    stranger_tally: OnceCell<(Tally, Tally)>,
}

fn merged((mut same, mut different): (Tally, Tally), more: &(Tally, Tally)) -> (Tally, Tally) {
    same.merge(&more.0);
    different.merge(&more.1);
    (same, different)
}

impl Teacher<'_> {
    /// Sets the model from a guess at the entities, and returns the rarity of each field's values.
    fn fit(&self, model: &mut Model, firsts: &[u32], holders: &[Holders]) -> Vec<Vec<f32>> {
        let (same, different) = self.tally(firsts);
        let fit_field = |(at, ours): (usize, &mut FieldModel)| {
            let rarities = holders[at].rarities(weights::fit(ours, &same.levels[at], &different.levels[at]));
            ours.rarity = rarities[0];
            if same.is_unseen(at) {
                weights::distrust(ours);
            }
            rarities
        };
        let rarities = model.fields.par_iter_mut().enumerate().map(fit_field).collect();
        let names: Vec<_> = model.fields.iter().map(FieldModel::name).collect();
        let pairs_of_fields = (0..names.len())
            .flat_map(|field| (0..names.len()).map(move |given| (field, given)))
            .filter(|(field, given)| field != given);
        let overlap = |(field, given): (usize, usize)| {
            Some(super::Overlap {
                field: names[field].clone(),
                given: names[given].clone(),
                ..weights::overlap(&same, &different, field, given)?
            })
        };
        model.overlaps = pairs_of_fields.filter_map(overlap).collect();
        model.cutoff = self.cutoff(firsts);
        rarities
    }

    /// Counts the pairs within entities and between them. Each entity counts once, however many records it has.
    fn tally(&self, firsts: &[u32]) -> (Tally, Tally) {
        let Self { data, agreement, .. } = self;
        let mut sizes = vec![0u32; firsts.len()];
        data.records.iter().for_each(|&record| sizes[firsts[record as usize] as usize] += 1);
        let size = |record: u32| f64::from(sizes[firsts[record as usize] as usize]);
        let count =
            |(same, different): &mut (Tally, Tally), (a, b): (u32, u32), similarities: &[u8], weight, is_candidate| {
                let (measure, is_merged) = (agreement.of(similarities), firsts[a as usize] == firsts[b as usize]);
                let within =
                    |(low, high): (f32, f32)| f64::from(((measure.share - low) / (high - low)).clamp(0.0, 1.0));
                let belief = match is_merged {
                    // A record with one partner at most cannot drift far, so the guess stands.
                    _ if data.exclusive[a as usize] | data.exclusive[b as usize] != 0 => f64::from(is_merged),
                    true => within(BELIEF_IF_MERGED),
                    false if measure.bits >= agreement.enough => within(BELIEF_IF_APART),
                    false => 0.0,
                };
                let weight = weight / if is_merged { size(a) } else { size(a) * size(b) };
                if belief < 1.0 {
                    different.add(similarities, (1.0 - belief) * weight);
                }
                if is_candidate && belief > 0.0 && (is_merged || agreement.names_agree(similarities)) {
                    same.add(similarities, belief * weight * if is_merged { 2.0 } else { 1.0 });
                }
            };
        let stride = (self.pairs.records.len() + self.unrelated.records.len()).div_ceil(MAX_COUNTED).max(1);
        let sampled = stride as f64 * f64::from(self.sample.rate);
        let blank = || (Tally::new(data.fields.len()), Tally::new(data.fields.len()));
        let tally = |pairs: &Pairs, stride: usize, weight: f64, is_candidate: bool| {
            let add = |mut tallies, (pair, similarities)| {
                count(&mut tallies, pair, similarities, weight, is_candidate);
                tallies
            };
            // Fixed shares, added in order, give the same sums at any thread count.
            let shares: Vec<_> = pairs.par_iter().step_by(stride).fold_chunks(TALLIED_TOGETHER, blank, add).collect();
            shares.iter().fold(blank(), merged)
        };
        let strangers = || tally(&self.strangers, 1, self.stranger_weight, false);
        let candidates =
            merged(tally(&self.pairs, stride, sampled, true), &tally(&self.unrelated, stride, sampled, true));
        // A turn changes only the sample's entities, which few strangers belong to.
        match self.sample.rate {
            1 => merged(candidates, &strangers()),
            _ => merged(candidates, self.stranger_tally.get_or_init(strangers)),
        }
    }

    /// The odds against any two entities that could still merge being one.
    fn cutoff(&self, firsts: &[u32]) -> f32 {
        let mut bits = hashbrown::HashMap::<u32, u64>::new();
        self.sample.records.iter().for_each(|&record| {
            *bits.entry(firsts[record as usize]).or_default() |= self.data.exclusive[record as usize]
        });
        let open =
            compatible_pairs(bits.values().copied()).max(LEAST_OPEN_SHARE * compatible_pairs(bits.values().map(|_| 0)));
        let merges = (self.sample.records.len() - bits.len()) as f64;
        tidy((f64::from(self.sample.rate) * (open + 1.0) / (merges + 0.5)).log2().max(LEAST_CUTOFF))
    }
}
