//! The similarity measures, and what each implies about the grams that a match must share.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

/// A similarity between 0 and 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// Twice the longest common subsequence, over the two lengths together.
    #[default]
    Indel,
    /// One less the insertions, deletions and substitutions, over the longer length.
    Levenshtein,
    /// As `Levenshtein`, with a swap of neighbours counting as one edit.
    Damerau,
    /// Jaro similarity, raised for a common prefix of up to four characters.
    JaroWinkler,
    /// Shared bigrams over all bigrams, spaces left out.
    Dice,
    /// `Indel` after sorting the words.
    TokenSort,
    /// The ratio of Python's `difflib.SequenceMatcher(None, left, right)`.
    Difflib,
}

/// The fewest grams, counted with repeats, that two texts share if they match. Bigrams include
/// one with the start and one with the end of the text.
#[derive(Debug, Clone, Copy)]
pub(super) struct Overlap {
    pub bigrams: usize,
    pub chars: usize,
}

/// Keeps a rounding error from tightening a bound by one.
const SLACK: f64 = 1e-7;

impl Metric {
    /// Rewrites a normalised text into the one that the metric scores.
    pub(super) fn prepare(self, text: Cow<'_, str>) -> Cow<'_, str> {
        match self {
            Self::Dice => text.split_whitespace().collect::<String>().into(),
            Self::TokenSort => {
                let mut words: Vec<_> = text.split_whitespace().collect();
                words.sort_unstable();
                words.join(" ").into()
            }
            _ => text,
        }
    }

    /// What texts of these lengths must share to score `floor`, or `None` if they never can.
    pub(super) fn least_overlap(self, a: usize, b: usize, floor: f64) -> Option<Overlap> {
        let (short, long) = (a.min(b), a.max(b));
        let at_least = |count: f64| (count - SLACK).ceil().max(0.0) as usize;
        let overlap = match self {
            Self::Indel | Self::TokenSort | Self::Difflib => {
                // A common subsequence has `chars + 1` joints, and each other character breaks one.
                let chars = at_least(floor * (a + b) as f64 / 2.0);
                Overlap { chars, bigrams: (3 * chars + 1).saturating_sub(a + b) }
            }
            Self::Levenshtein | Self::Damerau => {
                let chars = at_least(floor * long as f64);
                let broken_per_edit = if self == Self::Damerau { 3 } else { 2 };
                Overlap { chars, bigrams: (long + 1).saturating_sub(broken_per_edit * long.saturating_sub(chars)) }
            }
            Self::JaroWinkler => {
                // The prefix closes at most 0.4 of the gap to 1, and only above 0.7.
                let jaro = floor.min(((floor - 0.4) / 0.6).max(0.7));
                Overlap { chars: at_least((3.0 * jaro - 1.0) * (a * b) as f64 / (a + b) as f64), bigrams: 0 }
            }
            Self::Dice => {
                let bigrams = at_least(floor * (a + b - 2) as f64 / 2.0);
                return (bigrams < short).then_some(Overlap { bigrams, chars: 0 });
            }
        };
        (overlap.chars <= short).then_some(overlap)
    }
}
