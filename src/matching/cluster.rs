//! From matches to entities.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::Links;

/// Joins matching rows into entities, best score first, and gives each row its entity's first row.
///
/// `exclusive` holds a set of bits for each row, and rows that share a bit never share an entity.
pub fn cluster(links: &[Links], exclusive: &[u64]) -> Vec<u32> {
    let mut matches: Vec<(f64, &[u32], &[u32])> = (links.iter())
        .flat_map(|Links { distinct, pairs }| {
            pairs.iter().map(|pair| (pair.score, distinct.rows.get(pair.left), distinct.rows.get(pair.right)))
        })
        .filter(|(_, ours, theirs)| ours.len() > 1 || ours != theirs)
        .collect();
    matches.par_sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1[0], a.2[0]).cmp(&(b.1[0], b.2[0]))));

    let mut entities = Entities { parents: (0..exclusive.len() as u32).collect(), exclusive: exclusive.to_vec() };
    for (_, ours, theirs) in matches {
        entities.merge_sets(ours, theirs);
    }
    (0..exclusive.len() as u32).map(|row| entities.root(row)).collect()
}

struct Entities {
    parents: Vec<u32>,
    /// At a root, the bits of all its rows.
    exclusive: Vec<u64>,
}

impl Entities {
    fn root(&mut self, mut row: u32) -> u32 {
        while self.parents[row as usize] != row {
            self.parents[row as usize] = self.parents[self.parents[row as usize] as usize];
            row = self.parents[row as usize];
        }
        row
    }

    fn bits(&mut self, row: u32) -> u64 {
        let root = self.root(row);
        self.exclusive[root as usize]
    }

    /// Whether the two rows share an entity afterwards.
    fn merge(&mut self, a: u32, b: u32) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        let (kept, joined) = (a.min(b) as usize, a.max(b) as usize);
        if kept != joined && self.exclusive[kept] & self.exclusive[joined] == 0 {
            self.parents[joined] = kept as u32;
            self.exclusive[kept] |= self.exclusive[joined];
        }
        self.parents[joined] == kept as u32
    }

    /// Merges two sets in which every row matches every row of the other. Their rows wait in one
    /// queue per set of bits, so that the work is linear in the rows.
    fn merge_sets(&mut self, ours: &[u32], theirs: &[u32]) {
        let mut queues: Vec<(u64, VecDeque<u32>)> = Vec::new();
        for &row in theirs {
            let bits = self.bits(row);
            match queues.iter_mut().find(|(queued, _)| *queued == bits) {
                Some((_, queue)) => queue.push_back(row),
                None => queues.push((bits, VecDeque::from([row]))),
            }
        }
        let mut last_joined = None;
        for &row in ours {
            for (bits, queue) in &mut queues {
                while self.bits(row) & *bits == 0 {
                    let Some(other) = queue.pop_front() else { break };
                    if self.merge(row, other) {
                        last_joined = Some(other);
                    }
                }
            }
            if let Some(other) = last_joined {
                self.merge(row, other);
            }
        }
    }
}
