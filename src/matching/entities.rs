//! Records as they are joined into entities, within what the job and people have decided.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::Pair;

/// What holds whatever the scores say.
#[derive(Debug, Clone, Default)]
pub struct Constraints {
    /// A set of bits for each row. Rows that share a bit never share an entity.
    pub exclusive: Vec<u64>,
    /// Pairs of one entity, even against `exclusive`. No chain of them may join a pair of `different`.
    pub same: Vec<(u32, u32)>,
    pub different: Vec<(u32, u32)>,
}

/// The entities that were found.
#[derive(Debug, Clone, Default)]
pub struct Clusters {
    /// For each row, its entity's first row.
    pub firsts: Vec<u32>,
    /// For each row, the score from 0 to 1 with which it first met another. `None` if it is alone.
    pub scores: Vec<Option<f64>>,
    /// The pairs that could most easily have gone the other way, the most doubtful first.
    pub doubts: Vec<Pair>,
}

#[derive(Clone)]
pub(crate) struct Entities {
    parents: Vec<u32>,
    /// The next row of the same entity, in a ring.
    next: Vec<u32>,
    /// At a root: how many rows it has, all their bits, and the rows that it may not join.
    sizes: Vec<u32>,
    exclusive: Vec<u64>,
    enemies: HashMap<u32, Vec<u32>>,
    scores: Vec<Option<f64>>,
}

fn root(parents: &mut [u32], mut row: u32) -> u32 {
    while parents[row as usize] != row {
        parents[row as usize] = parents[parents[row as usize] as usize];
        row = parents[row as usize];
    }
    row
}

impl Entities {
    pub fn new(constraints: &Constraints) -> Self {
        let count = constraints.exclusive.len();
        let mut entities = Self {
            parents: (0..count as u32).collect(),
            next: (0..count as u32).collect(),
            sizes: vec![1; count],
            exclusive: constraints.exclusive.clone(),
            enemies: HashMap::new(),
            scores: vec![None; count],
        };
        for &(a, b) in &constraints.different {
            entities.enemies.entry(a).or_default().push(b);
            entities.enemies.entry(b).or_default().push(a);
        }
        constraints.same.iter().for_each(|&(left, right)| entities.join(Pair { left, right, score: 1.0 }));
        entities
    }

    pub fn root(&mut self, row: u32) -> u32 {
        root(&mut self.parents, row)
    }

    pub fn size(&self, root: u32) -> u32 {
        self.sizes[root as usize]
    }

    /// The rows of a row's entity, from that row on.
    pub fn members(&self, from: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(from), move |&row| Some(self.next[row as usize]).filter(|&next| next != from))
    }

    /// The roots of two rows, if they are of two entities that may become one.
    pub fn joinable(&mut self, a: u32, b: u32) -> Option<(u32, u32)> {
        let (a, b) = (self.root(a), self.root(b));
        if a == b || self.exclusive[a as usize] & self.exclusive[b as usize] != 0 {
            return None;
        }
        let enemies = self.enemies.get(&a).cloned().unwrap_or_default();
        enemies.into_iter().all(|enemy| self.root(enemy) != b).then_some((a.min(b), a.max(b)))
    }

    pub fn join(&mut self, pair: Pair) {
        let (a, b) = (self.root(pair.left), self.root(pair.right));
        let (kept, joined) = (a.min(b), a.max(b));
        if kept == joined {
            return;
        }
        if let Some(enemies) = self.enemies.remove(&joined) {
            self.enemies.entry(kept).or_default().extend(enemies);
        }
        let (kept, joined) = (kept as usize, joined as usize);
        self.parents[joined] = kept as u32;
        self.next.swap(kept, joined);
        self.sizes[kept] += self.sizes[joined];
        self.exclusive[kept] |= self.exclusive[joined];
        for row in [pair.left, pair.right] {
            self.scores[row as usize].get_or_insert(pair.score);
        }
    }

    /// Joins the pair if it may be, and returns whether it was.
    pub fn try_join(&mut self, pair: Pair) -> bool {
        self.joinable(pair.left, pair.right).inspect(|_| self.join(pair)).is_some()
    }

    /// Joins two sets in which every row matches every row of the other, and returns one pair that
    /// it joined. The rows wait in one queue for each set of bits, so that the work is linear.
    pub fn join_sets(&mut self, ours: &[u32], theirs: &[u32], score: f64) -> Option<Pair> {
        let mut queues: Vec<(u64, VecDeque<u32>)> = Vec::new();
        for &row in theirs {
            let bits = self.bits(row);
            match queues.iter_mut().find(|(queued, _)| *queued == bits) {
                Some((_, queue)) => queue.push_back(row),
                None => queues.push((bits, VecDeque::from([row]))),
            }
        }
        let (mut joined, mut last_met, mut refused) = (None, None, Vec::new());
        let mut meet = |entities: &mut Self, left: u32, right: u32| {
            let pair = Pair { left, right, score };
            if entities.try_join(pair) {
                joined.get_or_insert(pair);
            }
            entities.root(left) == entities.root(right)
        };
        for &row in ours {
            for (bits, queue) in &mut queues {
                while self.bits(row) & *bits == 0 {
                    let Some(other) = queue.pop_front() else { break };
                    if meet(self, row, other) {
                        last_met = Some(other);
                    } else {
                        refused.push(other);
                    }
                }
            }
            // Only a decision refuses a row, so these are few.
            if !last_met.is_some_and(|other| meet(self, row, other)) {
                _ = refused.iter().any(|&other| meet(self, row, other));
            }
        }
        joined
    }

    fn bits(&mut self, row: u32) -> u64 {
        let root = self.root(row);
        self.exclusive[root as usize]
    }

    /// Each row's first row, if all the pairs were joined too.
    pub fn components(&self, pairs: &[Pair]) -> Vec<u32> {
        let mut parents = self.parents.clone();
        for pair in pairs {
            let (a, b) = (root(&mut parents, pair.left), root(&mut parents, pair.right));
            parents[a.max(b) as usize] = a.min(b);
        }
        (0..parents.len() as u32).map(|row| root(&mut parents, row)).collect()
    }

    pub fn firsts(&mut self) -> Vec<u32> {
        (0..self.parents.len() as u32).map(|row| self.root(row)).collect()
    }

    pub fn finish(mut self, doubts: Vec<Pair>) -> Clusters {
        Clusters { firsts: self.firsts(), scores: self.scores, doubts }
    }
}
