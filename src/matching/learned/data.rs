//! The records to match, with identical ones folded together.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::field::{BLANK, Field};
use crate::matching::Constraints;
use crate::matching::entities::Entities;

pub struct Data<'a> {
    pub fields: Vec<Field>,
    pub exclusive: &'a [u64],
    /// The rows that stand for all, in order: none is blank, or the copy of another that it has joined.
    pub records: Vec<u32>,
    /// The entities that decisions and identical records make.
    pub start: Entities,
}

impl<'a> Data<'a> {
    pub fn new(fields: Vec<Field>, constraints: &'a Constraints) -> Self {
        let exclusive = &constraints.exclusive[..];
        let content = |row: u32| fields.iter().map(move |field| field.of[row as usize]);
        let hash = |row: u32| {
            content(row)
                .fold(0u64, |hash, value| (hash ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
        };
        let filled =
            (0..exclusive.len() as u32).into_par_iter().filter(|&row| content(row).any(|value| value != BLANK));
        let mut sorted: Vec<_> = filled.map(|row| (hash(row), row)).collect();
        sorted.par_sort_unstable();

        let (mut start, mut records) = (Entities::new(constraints), Vec::new());
        for identical in sorted.chunk_by(|a, b| a.0 == b.0 && content(a.1).eq(content(b.1))) {
            if let [(_, only)] = identical {
                records.push(*only);
                continue;
            }
            let rows: Vec<_> = identical.iter().map(|(_, row)| *row).collect();
            start.join_sets(&rows, &rows, 1.0);
            let first = start.root(rows[0]);
            records.extend(
                rows.iter().filter(|&&row| row == rows[0] || exclusive[row as usize] != 0 || start.root(row) != first),
            );
        }
        records.par_sort_unstable();
        Self { fields, exclusive, records, start }
    }

    pub fn may_match(&self, a: u32, b: u32) -> bool {
        self.exclusive[a as usize] & self.exclusive[b as usize] == 0
    }

    pub fn possible_pairs(&self) -> f64 {
        compatible_pairs(self.records.iter().map(|&record| self.exclusive[record as usize]))
    }
}

/// How many pairs of the items share no bit.
pub fn compatible_pairs(items: impl Iterator<Item = u64>) -> f64 {
    let mut counts = BTreeMap::<u64, f64>::new();
    items.for_each(|bits| *counts.entry(bits).or_default() += 1.0);
    let partners = |ours: u64| {
        counts.iter().filter(|(theirs, _)| ours & **theirs == 0).map(|(_, count)| count).sum::<f64>()
            - f64::from(ours == 0)
    };
    counts.iter().map(|(&bits, count)| count * partners(bits)).sum::<f64>() / 2.0
}
