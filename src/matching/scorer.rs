//! Scores of one text against many.

use super::pattern::Pattern;
use super::{Metric, difflib};

/// Scores prepared texts against the last one given to [`Scorer::set_left`].
pub(super) struct Scorer {
    metric: Metric,
    pattern: Pattern,
}

impl Scorer {
    pub fn new(metric: Metric) -> Self {
        Self { metric, pattern: Pattern::default() }
    }

    pub fn set_left(&mut self, left: &[char]) {
        self.pattern.set(left);
    }

    /// Whether neither text is blank.
    pub fn can_compare(&self, right: &[char]) -> bool {
        !self.pattern.text().is_empty() && !right.is_empty()
    }

    /// The score, 0 if either text is blank. A result below `floor` may be any bound on the score
    /// that is also below it.
    pub fn score(&mut self, right: &[char], floor: f64) -> f64 {
        if !self.can_compare(right) {
            return 0.0;
        }
        let (a, b) = (self.pattern.text().len(), right.len());
        let share_of_both = |common: usize| 2.0 * common as f64 / (a + b) as f64;
        let unedited = |edits: usize| 1.0 - edits as f64 / a.max(b) as f64;
        match self.metric {
            Metric::Indel | Metric::TokenSort => share_of_both(self.pattern.common_subsequence(right)),
            Metric::Levenshtein => unedited(self.pattern.edit_distance(right)),
            Metric::Damerau => match unedited(a.max(b) - self.pattern.common_subsequence(right)) {
                bound if bound < floor || bound == unedited(self.pattern.edit_distance(right)) => bound,
                _ => unedited(strsim::damerau_levenshtein(
                    &String::from_iter(self.pattern.text()),
                    &String::from_iter(right),
                )),
            },
            Metric::Difflib => match share_of_both(self.pattern.common_subsequence(right)) {
                bound if bound < floor => bound,
                _ => difflib::ratio(self.pattern.text(), right),
            },
            Metric::JaroWinkler => self.jaro_winkler(right),
            Metric::Dice => dice(self.pattern.text(), right),
        }
    }

    fn jaro_winkler(&mut self, right: &[char]) -> f64 {
        let (matches, transpositions) = self.pattern.jaro_counts(right);
        if matches == 0 {
            return 0.0;
        }
        let left = self.pattern.text();
        let share = |part: usize, whole: usize| part as f64 / whole as f64;
        let jaro =
            (share(matches, left.len()) + share(matches, right.len()) + share(matches - transpositions, matches)) / 3.0;
        let prefix = left.iter().zip(right).take(4).take_while(|(a, b)| a == b).count();
        if jaro > 0.7 { jaro + 0.1 * prefix as f64 * (1.0 - jaro) } else { jaro }
    }
}

fn dice(left: &[char], right: &[char]) -> f64 {
    if left == right {
        return 1.0;
    }
    let sorted_bigrams = |text: &[char]| {
        let mut bigrams: Vec<_> = text.windows(2).map(|pair| u64::from(pair[0]) << 32 | u64::from(pair[1])).collect();
        bigrams.sort_unstable();
        bigrams
    };
    let (left, right) = (sorted_bigrams(left), sorted_bigrams(right));
    let (mut a, mut b, mut shared) = (0, 0, 0);
    while let (Some(ours), Some(theirs)) = (left.get(a), right.get(b)) {
        shared += usize::from(ours == theirs);
        a += usize::from(ours <= theirs);
        b += usize::from(ours >= theirs);
    }
    (2 * shared) as f64 / (left.len() + right.len()).max(1) as f64
}
