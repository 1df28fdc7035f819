//! The plain definition of a join, which tests and benchmarks hold the indexed one to.

use hashbrown::HashSet;
use rayon::prelude::*;

use super::keep::row_order;
use super::{Keep, Matcher, Metric, Pair, Records, difflib};

impl Matcher {
    /// The result of [`Matcher::join`], from scoring every pair of rows with textbook code.
    pub fn join_all_pairs(&self, left: &Records, right: &Records, keep: Keep) -> Vec<Pair> {
        let prepared = |records: &Records| -> Vec<Vec<String>> {
            let text = |text: Option<&str>| self.metric.prepare(self.normalize.apply(text.unwrap_or(""))).into_owned();
            (0..records.blocks.len()).map(|row| records.keys.iter().map(|key| text(key[row])).collect()).collect()
        };
        let (ours, theirs) = (prepared(left), prepared(right));
        let pair = |a: usize, b: usize| {
            left.blocks[a].filter(|&block| right.blocks[b] == Some(block))?;
            let present = ours[a].iter().zip(&theirs[b]).filter(|(x, y)| !x.is_empty() && !y.is_empty());
            let sum = present.map(|(x, y)| similarity(self.metric, x, y)).reduce(|sum, score| sum + score);
            let score = if left.keys.is_empty() { 1.0 } else { sum? / left.keys.len() as f64 };
            (score >= self.floor()).then_some(Pair { left: a as u32, right: b as u32, score })
        };
        let mut pairs: Vec<Pair> = (0..ours.len())
            .into_par_iter()
            .flat_map_iter(|a| (0..theirs.len()).filter_map(move |b| pair(a, b)))
            .collect();

        pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
        let (mut used_left, mut used_right) = (HashSet::new(), HashSet::new());
        pairs.retain(|pair| match keep {
            Keep::All => true,
            Keep::Best => used_left.insert(pair.left),
            Keep::OneToOne => {
                !used_left.contains(&pair.left) && used_right.insert(pair.right) && used_left.insert(pair.left)
            }
        });
        pairs.sort_by(row_order);
        pairs
    }
}

fn similarity(metric: Metric, left: &str, right: &str) -> f64 {
    let chars = || (left.chars().collect::<Vec<_>>(), right.chars().collect::<Vec<_>>());
    match metric {
        Metric::Levenshtein => strsim::normalized_levenshtein(left, right),
        Metric::Damerau => strsim::normalized_damerau_levenshtein(left, right),
        Metric::JaroWinkler => strsim::jaro_winkler(left, right),
        Metric::Dice if left.is_ascii() && right.is_ascii() => strsim::sorensen_dice(left, right),
        // strsim divides by bytes, which is right for ASCII alone.
        Metric::Dice if left == right => 1.0,
        Metric::Dice => {
            let (left, right) = chars();
            let mut unused: Vec<_> = right.windows(2).collect();
            let take = |bigram: &&[char]| {
                unused.iter().position(|other| other == bigram).map(|at| unused.swap_remove(at)).is_some()
            };
            (2 * left.windows(2).filter(take).count()) as f64 / (left.len() + right.len() - 2).max(1) as f64
        }
        Metric::Difflib => {
            let (left, right) = chars();
            difflib::ratio(&left, &right)
        }
        Metric::Indel | Metric::TokenSort => {
            let (left, right) = chars();
            let mut longest = vec![0; right.len() + 1];
            for a in &left {
                let mut diagonal = 0;
                for (at, b) in right.iter().enumerate() {
                    let length = if a == b { diagonal + 1 } else { longest[at].max(longest[at + 1]) };
                    diagonal = std::mem::replace(&mut longest[at + 1], length);
                }
            }
            2.0 * f64::from(longest[right.len()]) / (left.len() + right.len()) as f64
        }
    }
}
