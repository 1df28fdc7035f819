//! How alike two values of a field are.

use super::Kind;
use super::field::{BLANK, FETCHED_TOGETHER, Field};
use super::model::GRADES;
use crate::matching::Metric;
use crate::matching::scorer::Scorer;

/// From 0 to 100, or one of the two below.
pub type Similarity = u8;
pub const EQUAL: Similarity = 101;
pub const MISSING: Similarity = 255;

/// Two values that stand in each other's columns.
const SWAPPED: Similarity = 90;

/// Numbers this many powers of ten apart, relative to their size, are as good as equal.
const NUMBER_DIGITS: f64 = 4.0;

pub struct Comparer<'a> {
    fields: &'a [Field],
    /// For each field, the scorer and the value that it is set to.
    scorers: Vec<(Scorer, u32)>,
}

impl<'a> Comparer<'a> {
    pub fn new(fields: &'a [Field]) -> Self {
        Self { fields, scorers: fields.iter().map(|_| (Scorer::new(Metric::Levenshtein), BLANK)).collect() }
    }

    /// The similarity of each field of each pair, pair after pair.
    pub fn pairs(&mut self, pairs: &[(u32, u32)]) -> Vec<Similarity> {
        let fields = self.fields;
        let mut similarities = vec![MISSING; pairs.len() * fields.len()];
        // Field by field and in passes, so that the cache misses overlap.
        for (at, field) in fields.iter().enumerate() {
            let values: Vec<_> = pairs.iter().map(|&(a, b)| (field.of[a as usize], field.of[b as usize])).collect();
            for (values, similarities) in
                values.chunks(FETCHED_TOGETHER).zip(similarities.chunks_mut(FETCHED_TOGETHER * fields.len()))
            {
                field.fetch(values.iter().map(|&(a, b)| if a == b { BLANK } else { b }));
                for (&(a, b), similarities) in values.iter().zip(similarities.chunks_mut(fields.len())) {
                    similarities[at] = self.values(at, a, b);
                }
            }
        }
        pairs
            .iter()
            .zip(similarities.chunks_mut(fields.len().max(1)))
            .for_each(|(&pair, similarities)| self.note_swaps(pair, similarities));
        similarities
    }

    fn note_swaps(&self, (a, b): (u32, u32), similarities: &mut [Similarity]) {
        let fields = self.fields;
        let hash = |field: &Field, record: u32| field.hashes[field.of[record as usize] as usize];
        for (first, field) in fields.iter().enumerate().filter(|(_, field)| field.kind == Kind::Name) {
            let next = first + 1;
            let Some(other) = fields.get(next).filter(|other| other.kind == Kind::Name) else { continue };
            if similarities[first].max(similarities[next]) < GRADES[0]
                && hash(field, a) == hash(other, b)
                && hash(field, b) == hash(other, a)
            {
                (similarities[first], similarities[next]) = (SWAPPED, SWAPPED);
            }
        }
    }

    pub fn values(&mut self, at: usize, a: u32, b: u32) -> Similarity {
        if a == BLANK || b == BLANK {
            return MISSING;
        } else if a == b {
            return EQUAL;
        }
        let field = &self.fields[at];
        let share = match (field.kind, &field.vectors) {
            (Kind::Number | Kind::Coordinate, _) => {
                let (a, b) = (field.numbers[a as usize], field.numbers[b as usize]);
                let scale = if field.kind == Kind::Coordinate { 10.0 } else { a.abs().max(b.abs()) };
                -((a - b).abs() / scale).log10() / NUMBER_DIGITS
            }
            (Kind::Key, _) => 0.0,
            (Kind::Email, _) => {
                // A provider that both share makes them no more alike.
                let (ours, theirs) = (field.texts.get(a), field.texts.get(b));
                let domain = &ours[ours.iter().rposition(|&c| c == '@').unwrap_or(ours.len())..];
                let (longest, shared) =
                    (ours.len().max(theirs.len()), if theirs.ends_with(domain) { domain.len() } else { 0 });
                1.0 - (1.0 - self.spelling(at, a, b)) * longest as f64 / (longest - shared) as f64
            }
            (Kind::Numerals, _) => shared_numerals(field.texts.get(a), field.texts.get(b)),
            (Kind::Text, Some(vectors)) => cosine(vectors.get(a), vectors.get(b)),
            (_, Some(vectors)) => cosine(vectors.get(a), vectors.get(b)).max(self.spelling(at, a, b).powi(3)),
            (Kind::Name, None) => self.spelling(at, a, b).max(shortening(field.texts.get(a), field.texts.get(b))),
            _ => self.spelling(at, a, b),
        };
        (100.0 * share.clamp(0.0, 1.0)) as Similarity
    }

    /// One less the share of characters to edit, where a swap of two neighbours is one edit.
    fn spelling(&mut self, at: usize, a: u32, b: u32) -> f64 {
        let (texts, (scorer, current)) = (&self.fields[at].texts, &mut self.scorers[at]);
        let (ours, theirs) = (texts.get(a), texts.get(b));
        if ours.len() == theirs.len() {
            let same = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
            if let ([w, x, our_rest @ ..], [y, z, their_rest @ ..]) = (&ours[same..], &theirs[same..])
                && (w, x, our_rest) == (z, y, their_rest)
            {
                return 1.0 - 1.0 / ours.len() as f64;
            }
        }
        if std::mem::replace(current, a) != a {
            scorer.set_left(ours);
        }
        scorer.score(theirs, 0.0)
    }
}

/// An initial, or a name cut short, is some evidence however much is cut.
fn shortening(a: &[char], b: &[char]) -> f64 {
    if a.starts_with(b) || b.starts_with(a) { 0.55 + 0.05 * a.len().min(b.len()).min(5) as f64 } else { 0.0 }
}

/// How much of one side's numerals the other has. The longest says most, and may have lost its end.
fn shared_numerals(a: &[char], b: &[char]) -> f64 {
    let found_in = |ours: &[char], theirs: &[char]| {
        let (mut found, mut all) = (0.0, 0.0);
        for word in ours.split(|&c| c == ' ').take(20) {
            let likeness = |other: &[char]| {
                if word == other {
                    1.0
                } else if word.len() >= 4 && other.windows(word.len()).any(|part| part == word) {
                    0.75
                } else {
                    0.0
                }
            };
            let weight = word.len().pow(2) as f64;
            (found, all) =
                (found + weight * theirs.split(|&c| c == ' ').take(20).map(likeness).fold(0.0, f64::max), all + weight);
        }
        (found / all, all)
    };
    let ((ours, our_weight), (theirs, their_weight)) = (found_in(a, b), found_in(b, a));
    // A size or a count that both have says little beside a model number that only one has.
    if our_weight.min(their_weight) < 16.0 { (ours + theirs) / 2.0 } else { ours.max(theirs) }
}

fn cosine(a: &[(u32, f32)], b: &[(u32, f32)]) -> f64 {
    let (mut ours, mut theirs, mut sum) = (0, 0, 0.0);
    while let (Some(x), Some(y)) = (a.get(ours), b.get(theirs)) {
        sum += if x.0 == y.0 { x.1 * y.1 } else { 0.0 };
        ours += usize::from(x.0 <= y.0);
        theirs += usize::from(x.0 >= y.0);
    }
    sum.into()
}
