//! Finds entities with no rules and no labels.
//!
//! Candidates come from compound keys and nearest neighbours, and are compared field by field. A
//! first guess at the entities needs no model. Weights are learned from that guess, give a better
//! guess, and so on until it settles.

mod agreement;
mod candidates;
mod compare;
mod data;
mod field;
mod kind;
mod merge;
mod model;
mod neighbours;
mod pairs;
mod scales;
mod tally;
#[cfg(test)]
mod tests;
mod train;
mod weights;

use rayon::prelude::*;

pub use kind::Kind;
pub use model::{FieldModel, Model, Overlap};

use self::compare::{Comparer, MISSING};
use self::data::Data;
use self::field::Field;
use self::pairs::Pairs;
use self::scales::Scales;
use super::{Clusters, Constraints, OnProgress};

/// One column of all records. Dates are in ISO 8601.
#[derive(Debug, Clone)]
pub struct Column<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub values: Vec<Option<&'a str>>,
}

/// Why a pair scores as it does.
#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    /// For each field of the model: the similarity from 0 to 1 unless a value is missing, and the bits that it adds.
    pub fields: Vec<(Option<f64>, f32)>,
    /// The fields' bits less the cut-off. A pair is a match above 0.
    pub score: f32,
}

/// The chance of a match at a score in bits.
pub fn probability(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp2())
}

/// Finds the entities, by a `pinned` model or else by one that it learns. Returns the model too.
///
/// The result depends on the order of the rows only where scores tie or samples are drawn.
pub fn resolve(
    columns: &[Column],
    constraints: &Constraints,
    pinned: Option<Model>,
    progress: OnProgress,
) -> (Clusters, Model) {
    let is_pinned = pinned.is_some();
    let (fields, mut model) = match pinned {
        Some(model) => (model.prepare(columns, constraints.exclusive.len()), model),
        None => Model::blank(columns),
    };
    progress(0.2);
    let data = Data::new(fields, constraints);
    let found = candidates::find(&data);
    progress(0.2);
    let candidates = Pairs::compare(&data.fields, found);
    progress(0.2);
    if !is_pinned {
        train::learn(&mut model, &data, &candidates);
    }
    progress(0.2);
    let mut entities = data.start.clone();
    let doubts = merge::by_model(&mut entities, &data.fields, &Scales::new(&model, &data.fields), &candidates);
    progress(0.2);
    (entities.finish(doubts), model)
}

impl Model {
    /// Judges pairs of rows. It depends on nothing but the model and each pair's own values, so a
    /// list of pairs can be split in any way. A column that is absent counts as missing.
    pub fn judge(&self, columns: &[Column], pairs: &[(u32, u32)]) -> Vec<Judgement> {
        let fields = self.prepare(columns, pairs.iter().map(|&(a, b)| a.max(b) as usize + 1).max().unwrap_or(0));
        let (scales, mut comparer) = (Scales::new(self, &fields), Comparer::new(&fields));
        let judge = |&(a, b): &(u32, u32)| {
            let (similarities, mut evidence) = (comparer.pairs(&[(a, b)]), Vec::new());
            scales.gather(&fields, (a, b), &similarities, &mut evidence);
            let share = |similarity: u8| (similarity != MISSING).then(|| f64::from(similarity.min(100)) / 100.0);
            let fields = similarities
                .iter()
                .enumerate()
                .map(|(at, &similarity)| (share(similarity), scales.counted(at, &evidence)))
                .collect();
            Judgement { fields, score: scales.score(&evidence) }
        };
        pairs.iter().map(judge).collect()
    }

    fn prepare(&self, columns: &[Column], rows: usize) -> Vec<Field> {
        let prepare = |ours: &FieldModel| {
            let mut field = match columns.iter().find(|column| column.name == ours.column) {
                Some(column) => Field::new(ours.kind, &column.values),
                None => Field::new(ours.kind, &vec![None; rows]),
            };
            field.weigh_trigrams(&ours.trigrams);
            field
        };
        self.fields.par_iter().with_max_len(1).map(prepare).collect()
    }

    /// The fields of the columns, and a model of them with no weights yet.
    fn blank(columns: &[Column]) -> (Vec<Field>, Self) {
        let kinds = columns.iter().flat_map(|column| {
            std::iter::once(column.kind)
                .chain(column.has_numerals().then_some(Kind::Numerals))
                .map(move |kind| (column, kind))
        });
        let prepare = |(column, kind): (&Column, Kind)| {
            let mut field = Field::new(kind, &column.values);
            let trigrams = field.count_trigrams();
            field.weigh_trigrams(&trigrams);
            (!field.values().is_empty()).then(|| (field, FieldModel::new(column.name, kind, trigrams)))
        };
        let (fields, models) = kinds.collect::<Vec<_>>().into_par_iter().with_max_len(1).filter_map(prepare).unzip();
        (fields, Self { cutoff: 0.0, fields: models, overlaps: Vec::new() })
    }
}

impl Column<'_> {
    /// Whether it holds short texts that often have a house number, a model number or the like.
    fn has_numerals(&self) -> bool {
        const MAX_MEAN_BYTES: usize = 100;
        let sample = Kind::sample(&self.values);
        let with_digits = sample.iter().filter(|text| text.contains(|c: char| c.is_ascii_digit())).count();
        self.kind.is_wordy()
            && 4 * with_digits > sample.len()
            && sample.iter().map(|text| text.len()).sum::<usize>() < MAX_MEAN_BYTES * sample.len()
    }
}
