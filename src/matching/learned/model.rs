//! What has been learned. Weights are in bits: each one doubles the odds of a match.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Kind;
use super::compare::Similarity;

/// The similarities 0, 10 and so on to 100.
pub const KNOTS: usize = 11;

/// The least similarity of each grade of agreement, above none.
pub const GRADES: [Similarity; 2] = [45, 80];

pub fn grade(similarity: Similarity) -> usize {
    usize::from(similarity >= GRADES[0]) + usize::from(similarity >= GRADES[1])
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// What a pair's fields must weigh together for it to be a match.
    pub cutoff: f32,
    pub overlaps: Vec<Overlap>,
    pub fields: Vec<FieldModel>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldModel {
    pub column: String,
    pub kind: Kind,
    /// At the similarities 0%, 10% and so on to 100%.
    pub weights: [f32; KNOTS],
    /// What equal values weigh beyond their rarity.
    pub equal: f32,
    /// The most that alike values weigh beyond the commoner one's rarity.
    pub alike: f32,
    /// The rarity of a value that is not among `common`.
    pub rarity: f32,
    pub common: BTreeMap<String, f32>,
    /// In how many values each trigram stands, and under "" how many values there are.
    pub trigrams: BTreeMap<String, u32>,
}

impl FieldModel {
    pub(super) fn new(column: &str, kind: Kind, trigrams: BTreeMap<String, u32>) -> Self {
        Self {
            column: column.to_owned(),
            kind,
            weights: [0.0; KNOTS],
            equal: 0.0,
            alike: 0.0,
            rarity: 0.0,
            common: BTreeMap::new(),
            trigrams,
        }
    }

    pub fn name(&self) -> String {
        if self.kind == Kind::Numerals { format!("{} (numerals)", self.column) } else { self.column.clone() }
    }
}

/// The share of its weight that a field loses, since a weightier one has already said as much.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Overlap {
    pub field: String,
    pub given: String,
    /// Where both agree: by whether `given` agrees well, then by whether `field` does.
    pub agreeing: [[f32; 2]; 2],
    pub disagreeing: f32,
    /// Where `field` disagrees though `given` agrees well.
    pub dissenting: f32,
}
