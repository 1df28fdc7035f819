//! From matching records to the pairs of rows that a join keeps.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Pair;
use super::distinct::Distinct;

/// Which of the matching pairs to keep. Among equal scores the earlier row wins, left before right.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// The best pair of each left row.
    #[default]
    Best,
    /// The highest scores first, using each row of either side at most once.
    OneToOne,
    /// Every pair.
    All,
}

impl Keep {
    pub(super) fn rows(self, mut records: Vec<Pair>, left: &Distinct, right: &Distinct) -> Vec<Pair> {
        let expand = |records: Vec<Pair>, right_limit: usize| -> Vec<Pair> {
            let rows_of = |pair: Pair| {
                let rights = right.rows.get(pair.right).iter().take(right_limit);
                left.rows
                    .get(pair.left)
                    .iter()
                    .flat_map(move |&left| rights.clone().map(move |&right| Pair { left, right, ..pair }))
            };
            records.into_par_iter().flat_map_iter(rows_of).collect()
        };
        let mut rows = match self {
            Self::All => expand(records, usize::MAX),
            Self::Best => {
                retain_best(&mut records, right);
                expand(records, 1)
            }
            Self::OneToOne => one_to_one(records, left, right),
        };
        rows.par_sort_unstable_by(row_order);
        rows
    }
}

pub(super) fn row_order(a: &Pair, b: &Pair) -> Ordering {
    a.left.cmp(&b.left).then(b.score.total_cmp(&a.score)).then(a.right.cmp(&b.right))
}

pub(super) fn best_first(a: &Pair, b: &Pair, right: &Distinct) -> Ordering {
    b.score.total_cmp(&a.score).then_with(|| right.first_row(a.right).cmp(&right.first_row(b.right)))
}

/// Keeps the best pair of each left record.
pub(super) fn retain_best(records: &mut Vec<Pair>, right: &Distinct) {
    records.sort_unstable_by(|a, b| a.left.cmp(&b.left).then_with(|| best_first(a, b, right)));
    records.dedup_by_key(|pair| pair.left);
}

/// A record's rows are taken in order, so a count says which are free, and two records with many
/// rows each never become many times many pairs.
fn one_to_one(mut records: Vec<Pair>, left: &Distinct, right: &Distinct) -> Vec<Pair> {
    records.par_sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.left.cmp(&b.left)));
    let (mut left_taken, mut right_taken) = (vec![0; left.count() as usize], vec![0; right.count() as usize]);
    let next_free =
        |side: &Distinct, taken: &[usize], record: u32| side.rows.get(record).get(taken[record as usize]).copied();
    let mut rows = Vec::new();
    for level in records.chunk_by(|a, b| a.score == b.score) {
        let offers: Vec<&[Pair]> = level.chunk_by(|a, b| a.left == b.left).collect();
        let turn = |taken: &[usize], at: usize| Some(Reverse((next_free(left, taken, offers[at][0].left)?, at)));
        let mut turns: BinaryHeap<_> = (0..offers.len()).filter_map(|at| turn(&left_taken, at)).collect();
        while let Some(Reverse((left_row, at))) = turns.pop() {
            let free = offers[at].iter().filter_map(|pair| Some((next_free(right, &right_taken, pair.right)?, pair)));
            if let Some((right_row, pair)) = free.min_by_key(|&(row, _)| row) {
                rows.push(Pair { left: left_row, right: right_row, score: pair.score });
                left_taken[pair.left as usize] += 1;
                right_taken[pair.right as usize] += 1;
                turns.extend(turn(&left_taken, at));
            }
        }
    }
    rows
}
