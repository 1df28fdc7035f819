//! From the matches of stated rules to entities.

use rayon::prelude::*;

use super::entities::Entities;
use super::{Clusters, Constraints, Links};

/// Joins matching rows into entities, best score first. The doubts are the joins with the lowest scores.
pub fn cluster(links: &[Links], constraints: &Constraints) -> Clusters {
    let mut matches: Vec<(f64, &[u32], &[u32])> = (links.iter())
        .flat_map(|Links { distinct, pairs }| {
            pairs.iter().map(|pair| (pair.score, distinct.rows.get(pair.left), distinct.rows.get(pair.right)))
        })
        .filter(|(_, ours, theirs)| ours.len() > 1 || ours != theirs)
        .collect();
    matches.par_sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1[0], a.2[0]).cmp(&(b.1[0], b.2[0]))));

    let mut entities = Entities::new(constraints);
    let joins = matches.into_iter().filter_map(|(score, ours, theirs)| entities.join_sets(ours, theirs, score));
    let mut doubts: Vec<_> = joins.filter(|pair| pair.score < 1.0).collect();
    doubts.reverse();
    entities.finish(doubts)
}
