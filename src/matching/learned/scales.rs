//! A model, laid out to weigh some records' values.

use rayon::prelude::*;

use super::compare::{EQUAL, MISSING, Similarity};
use super::field::Field;
use super::model::{FieldModel, GRADES, KNOTS, Model, Overlap};

/// One field of a pair.
#[derive(Debug, Clone, Copy)]
pub struct Evidence {
    pub similarity: Similarity,
    pub weight: f32,
}

pub struct Scales<'a> {
    model: &'a Model,
    /// For each field, each value's rarity.
    rarities: Vec<Vec<f32>>,
    /// For each field, the weight at each similarity.
    weights: Vec<[f32; EQUAL as usize + 1]>,
    /// For each field, the fields that overlap it.
    overlaps: Vec<Vec<(usize, &'a Overlap)>>,
}

impl<'a> Scales<'a> {
    pub fn new(model: &'a Model, fields: &[Field]) -> Self {
        let rarities = |(field, ours): (&Field, &FieldModel)| {
            let common: hashbrown::HashMap<Vec<char>, f32> =
                ours.common.iter().map(|(text, &rarity)| (text.chars().collect(), rarity)).collect();
            (0..field.counts.len() as u32)
                .map(|value| common.get(field.texts.get(value)).copied().unwrap_or(ours.rarity))
                .collect()
        };
        Self::with_rarities(model, fields.par_iter().zip(&model.fields).map(rarities).collect())
    }

    pub fn with_rarities(model: &'a Model, rarities: Vec<Vec<f32>>) -> Self {
        let between_knots = |field: &FieldModel| {
            std::array::from_fn(|similarity| {
                let (knot, past) = (similarity.min(100) / 10, (similarity.min(100) % 10) as f32 / 10.0);
                field.weights[knot] * (1.0 - past) + field.weights[(knot + 1).min(KNOTS - 1)] * past
            })
        };
        let names: Vec<_> = model.fields.iter().map(FieldModel::name).collect();
        let overlaps_of = |name: &String| {
            let ours = model.overlaps.iter().filter(|overlap| overlap.field == *name);
            ours.filter_map(|overlap| Some((names.iter().position(|name| *name == overlap.given)?, overlap))).collect()
        };
        Self {
            model,
            rarities,
            weights: model.fields.iter().map(between_knots).collect(),
            overlaps: names.iter().map(overlaps_of).collect(),
        }
    }

    /// What two values weigh on their own. Being alike never says more than the commoner one's rarity.
    #[inline]
    pub fn evidence(&self, field: usize, similarity: Similarity, a: u32, b: u32) -> Evidence {
        let Some(&weight) = self.weights[field].get(usize::from(similarity)) else {
            return Evidence { similarity: MISSING, weight: 0.0 };
        };
        if weight <= 0.0 && similarity != EQUAL {
            return Evidence { similarity, weight };
        }
        let (ours, rarity) =
            (&self.model.fields[field], self.rarities[field][a as usize].min(self.rarities[field][b as usize]));
        let alike = weight.min((rarity + ours.alike).max(0.0));
        Evidence { similarity, weight: if similarity == EQUAL { alike.max(rarity + ours.equal) } else { alike } }
    }

    pub fn gather(&self, fields: &[Field], (a, b): (u32, u32), similarities: &[Similarity], into: &mut Vec<Evidence>) {
        into.clear();
        let fields = fields.iter().zip(similarities).enumerate();
        into.extend(fields.map(|(at, (field, &similarity))| {
            self.evidence(at, similarity, field.of[a as usize], field.of[b as usize])
        }));
    }

    /// A bound on the score, which needs no look at the values.
    pub fn most(&self, similarities: &[Similarity]) -> f32 {
        let most = |(at, &similarity): (usize, &Similarity)| match self.weights[at].get(usize::from(similarity)) {
            Some(&weight) if similarity == EQUAL => weight.max(self.model.fields[at].rarity).max(0.0),
            Some(&weight) if weight > 0.0 => weight,
            Some(&weight) => {
                weight
                    * (1.0
                        - self.overlaps[at]
                            .iter()
                            .fold(0.0, |lost, (_, overlap)| overlap.disagreeing.max(overlap.dissenting).max(lost)))
            }
            None => 0.0,
        };
        similarities.iter().enumerate().map(most).sum::<f32>() - self.model.cutoff
    }

    /// What a field adds, once the fields that weigh more have had their say.
    #[inline]
    pub fn counted(&self, field: usize, all: &[Evidence]) -> f32 {
        let ours = all[field];
        let agrees_well = |evidence: Evidence| evidence.similarity >= GRADES[1];
        let lost = |&(given, overlap): &(usize, &Overlap)| {
            let theirs = all[given];
            let weighs_more = (theirs.weight.abs(), field) > (ours.weight.abs(), given);
            match (ours.weight > 0.0, theirs.weight > 0.0) {
                (true, true) if weighs_more => {
                    overlap.agreeing[usize::from(agrees_well(theirs))][usize::from(agrees_well(ours))]
                }
                (false, false) if weighs_more => overlap.disagreeing,
                (false, true) if agrees_well(theirs) => overlap.dissenting,
                _ => 0.0,
            }
        };
        if ours.weight == 0.0 {
            0.0
        } else {
            ours.weight * (1.0 - self.overlaps[field].iter().map(lost).fold(0.0, f32::max))
        }
    }

    /// The odds of a match, in bits.
    pub fn score(&self, all: &[Evidence]) -> f32 {
        (0..all.len()).map(|field| self.counted(field, all)).sum::<f32>() - self.model.cutoff
    }
}
