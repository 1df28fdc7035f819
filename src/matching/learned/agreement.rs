//! How far a pair agrees, judged without a model. This gives the first guess at the matches, and
//! keeps the learning from drifting to merge whole households, or to split one entity by its moves.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::Kind;
use super::compare::{MISSING, Similarity};
use super::data::Data;
use super::field::Field;
use super::model::GRADES;
use super::pairs::Pairs;
use crate::matching::Pair;

/// What a description or a measurement counts for beside a field that identifies.
const DESCRIPTIVE: f32 = 0.05;

/// The share of agreement from which a pair is a match beyond doubt.
pub const SURE: f32 = 0.85;

/// A field names its records if it has a distinct value for about every sixth.
const LABEL_SLACK_BITS: f32 = 2.5;

const MAX_SURVEYED: usize = 200_000;

#[derive(Debug, Clone, Copy)]
pub struct Measure {
    /// The information in what agrees.
    pub bits: f32,
    /// The share of the identifying information that agrees.
    pub share: f32,
}

pub struct Agreement<'a> {
    fields: &'a [Field],
    /// For each field, its information and what it counts for.
    weights: Vec<(f32, f32)>,
    /// The bits that nearly single a record out.
    pub enough: f32,
}

impl<'a> Agreement<'a> {
    pub fn new(data: &'a Data, candidates: &Pairs) -> Self {
        let (fields, most) = (&data.fields[..], (data.records.len() as f32).log2());
        let bits =
            |field: &Field| if field.kind == Kind::Numerals { 0.0 } else { (field.values().len() as f32).log2() };
        let mean_length = |at: &usize| {
            fields[*at].values().map(|value| fields[*at].texts.get(value).len()).sum::<usize>()
                / fields[*at].values().len()
        };
        // Long texts only describe, except for the first and the shortest of those that name their records.
        let labels =
            (0..fields.len()).filter(|&at| fields[at].kind.is_wordy() && bits(&fields[at]) >= most - LABEL_SLACK_BITS);
        let labels = [labels.clone().next(), labels.min_by_key(mean_length)];
        let describes = |at: usize| matches!(fields[at].kind, Kind::Text | Kind::Number) && !labels.contains(&Some(at));
        let weights: Vec<_> = fields
            .iter()
            .enumerate()
            .map(|(at, field)| (bits(field), if describes(at) { DESCRIPTIVE } else { 1.0 }))
            .collect();
        let mut agreement =
            Self { fields, enough: (0.8 * most).min(0.9 * weights.iter().map(|(bits, _)| bits).sum::<f32>()), weights };
        agreement.excuse_incidental_fields(candidates, data.records.len());
        agreement
    }

    /// A balance or a date of entry differs even in the pairs that agree most, and so identifies nothing.
    /// Names and contacts are never excused, since in a list without duplicates those pairs are families.
    fn excuse_incidental_fields(&mut self, candidates: &Pairs, records: usize) {
        let stride = candidates.records.len() / MAX_SURVEYED + 1;
        let mut best: Vec<_> = candidates
            .iter()
            .step_by(stride)
            .map(|(_, similarities)| (self.of(similarities).bits, similarities))
            .filter(|(bits, _)| *bits >= self.enough)
            .collect();
        best.sort_by(|a, b| b.0.total_cmp(&a.0));
        best.truncate((records / stride / 20).max(3));
        let mut wordy = 0;
        for (at, field) in self.fields.iter().enumerate() {
            wordy += usize::from(field.kind.is_wordy());
            let is_identity = field.kind.is_wordy() && wordy <= 2 || matches!(field.kind, Kind::Email | Kind::Phone);
            let seen: Vec<_> = best
                .iter()
                .map(|(_, similarities)| similarities[at])
                .filter(|&similarity| similarity != MISSING)
                .collect();
            if !is_identity && 4 * seen.iter().filter(|&&similarity| similarity >= GRADES[1]).count() < seen.len() {
                self.weights[at].1 = DESCRIPTIVE;
            }
        }
    }

    pub fn of(&self, similarities: &[Similarity]) -> Measure {
        let (mut agreeing, mut counted, mut all) = (0.0, 0.0, f32::EPSILON);
        for (at, (&similarity, (bits, weight))) in
            similarities.iter().zip(&self.weights).enumerate().filter(|(_, (similarity, _))| **similarity != MISSING)
        {
            let numerals_differ = self.fields.get(at + 1).is_some_and(|next| next.kind == Kind::Numerals)
                && similarities[at + 1] < GRADES[0];
            let share = (f32::from(similarity.min(90)) / 90.0).powi(2) * if numerals_differ { 0.5 } else { 1.0 };
            // Neighbours are close too, so being near only describes, while being far apart tells places apart.
            let is_near = self.fields[at].kind == Kind::Coordinate && similarity >= GRADES[0];
            let weight = if is_near { DESCRIPTIVE } else { *weight };
            (agreeing, counted, all) = (agreeing + bits * share, counted + weight * bits * share, all + weight * bits);
        }
        Measure { bits: agreeing, share: counted / all }
    }

    /// Whether the first two columns of words, which mostly hold the name, leave a match open.
    pub fn names_agree(&self, similarities: &[Similarity]) -> bool {
        self.fields
            .iter()
            .zip(similarities)
            .filter(|(field, _)| field.kind.is_wordy())
            .take(2)
            .all(|(_, similarity)| *similarity >= GRADES[0])
    }

    pub fn measure(&self, pairs: &Pairs) -> Vec<Measure> {
        pairs.par_iter().map(|(_, similarities)| self.of(similarities)).collect()
    }

    /// The pairs that agree on nearly all that they have, and those that are each other's best by far
    /// where a record can have one partner alone.
    pub fn seeds(&self, data: &Data, pairs: &Pairs, measures: &[Measure]) -> Vec<Pair> {
        let mut two_best = HashMap::<(u32, u64), [f32; 2]>::new();
        for (&(a, b), measure) in pairs.records.iter().zip(measures) {
            for (ours, theirs) in
                [(a, b), (b, a)].into_iter().filter(|(_, theirs)| data.exclusive[*theirs as usize] != 0)
            {
                let [best, second] = two_best.entry((ours, data.exclusive[theirs as usize])).or_default();
                (*best, *second) = (best.max(measure.bits), second.max(best.min(measure.bits)));
            }
        }
        let seed = |(&(left, right), &Measure { bits, share }): (&(u32, u32), &Measure)| {
            let leads = |ours: u32, theirs: u32| {
                two_best
                    .get(&(ours, data.exclusive[theirs as usize]))
                    .map(|[best, second]| *best == bits && 2.0 * second < bits)
            };
            let leads = [leads(left, right), leads(right, left)];
            let stands_out = leads != [None; 2] && !leads.contains(&Some(false)) && bits >= 0.4 * self.enough;
            (share >= SURE && bits >= self.enough || stands_out).then_some(Pair { left, right, score: bits.into() })
        };
        pairs.records.par_iter().zip(measures).filter_map(seed).collect()
    }
}
