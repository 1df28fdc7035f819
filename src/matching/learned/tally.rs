//! How often each similarity comes up among some pairs, alone and beside each other field's.

use super::compare::{EQUAL, MISSING, Similarity};
use super::model::{KNOTS, grade};

/// Weighted counts of pairs.
pub struct Tally {
    /// For each field, by knot and then for equal values.
    pub levels: Vec<[f64; KNOTS + 1]>,
    /// For each two fields, by the grade of each.
    grades: Vec<[[f64; 3]; 3]>,
}

impl Tally {
    pub fn new(fields: usize) -> Self {
        Self { levels: vec![[0.0; KNOTS + 1]; fields], grades: vec![[[0.0; 3]; 3]; fields * fields] }
    }

    pub fn add(&mut self, similarities: &[Similarity], weight: f64) {
        let present = || similarities.iter().enumerate().filter(|(_, similarity)| **similarity != MISSING);
        for (field, &similarity) in present() {
            let (knot, past) = if similarity == EQUAL {
                (KNOTS, 0.0)
            } else {
                (usize::from(similarity / 10), f64::from(similarity % 10) / 10.0)
            };
            self.levels[field][knot] += weight * (1.0 - past);
            self.levels[field][(knot + 1).min(KNOTS)] += weight * past;
            for (given, &theirs) in present().take_while(|(given, _)| *given < field) {
                self.grades[field * similarities.len() + given][grade(similarity)][grade(theirs)] += weight;
            }
        }
    }

    /// Whether a field was present in next to none of many pairs.
    pub fn is_unseen(&self, field: usize) -> bool {
        let pairs = |levels: &[f64; KNOTS + 1]| levels.iter().sum::<f64>();
        let most = self.levels.iter().map(pairs).fold(0.0, f64::max);
        most >= 20.0 && pairs(&self.levels[field]) < (0.01 * most).min(5.0)
    }

    pub fn merge(&mut self, other: &Self) {
        let add = |ours: &mut [f64], theirs: &[f64]| ours.iter_mut().zip(theirs).for_each(|(sum, more)| *sum += more);
        add(self.levels.as_flattened_mut(), other.levels.as_flattened());
        add(self.grades.as_flattened_mut().as_flattened_mut(), other.grades.as_flattened().as_flattened());
    }

    /// By the grade of `field`, then by that of `given`.
    pub fn table(&self, field: usize, given: usize) -> [[f64; 3]; 3] {
        let stored = self.grades[field.max(given) * self.levels.len() + field.min(given)];
        if field > given {
            stored
        } else {
            std::array::from_fn(|ours| std::array::from_fn(|theirs| stored[theirs][ours]))
        }
    }
}
