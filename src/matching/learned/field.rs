//! One column, ready to be compared: each distinct value is prepared once.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashTable};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::Kind;
use crate::matching::distinct::Ragged;

/// The number of the value that a record without one has.
pub const BLANK: u32 = 0;

/// Only the start of a longer value is compared.
const MAX_CHARS: usize = 2000;

/// The most trigrams whose counts a model keeps. Any other counts as seen once.
const MAX_TRIGRAMS: usize = 50_000;

/// More values than this tell nothing new about which trigrams are rare.
const MAX_COUNTED_VALUES: usize = 100_000;

/// The values that are brought into the cache at a time.
pub const FETCHED_TOGETHER: usize = 128;

pub struct Field {
    pub kind: Kind,
    /// Each record's value.
    pub of: Vec<u32>,
    pub texts: Ragged<char>,
    /// For each value: a hash of its text, and how many records have it.
    pub hashes: Vec<u32>,
    pub counts: Vec<u32>,
    pub numbers: Vec<f64>,
    /// For each value of several words, its trigrams in order, weighted to unit length.
    pub vectors: Option<Ragged<(u32, f32)>>,
}

impl Field {
    /// Values are told apart by 64 bits of hash. Among a million, two share theirs once in thirty million runs.
    pub fn new(kind: Kind, column: &[Option<&str>]) -> Self {
        let (mut texts, mut hashes, mut numbers) = (Ragged::new(), vec![0], vec![0.0; usize::from(kind.is_numeric())]);
        texts.push([]);
        let (mut table, mut of) = (HashTable::<(u64, u32)>::new(), Vec::with_capacity(column.len()));
        let (mut normal, mut keys) = (vec![String::new(); FETCHED_TOGETHER], Vec::new());
        // The texts and the table lie all over memory. Short passes let their cache misses overlap.
        for cells in column.chunks(FETCHED_TOGETHER) {
            std::hint::black_box(
                cells.iter().fold(0, |sum, cell| sum ^ cell.and_then(|text| text.bytes().next_back()).unwrap_or(0)),
            );
            keys.clear();
            for (cell, text) in cells.iter().zip(&mut normal) {
                kind.normalize(cell.unwrap_or_default(), text);
                keys.push(xxh3_64(text.as_bytes()));
            }
            let first = of.len();
            of.extend(
                keys.iter()
                    .map(|&key| table.find(key, |(theirs, _)| *theirs == key).map_or(BLANK, |(_, value)| *value)),
            );
            for ((value, text), &key) in of[first..].iter_mut().zip(&normal).zip(&keys) {
                if *value == BLANK && !text.is_empty() {
                    let entry = table.entry(key, |(theirs, _)| *theirs == key, |(key, _)| *key);
                    *value = entry.or_insert((key, hashes.len() as u32)).get().1;
                }
                if *value as usize == hashes.len() {
                    hashes.push(key as u32);
                    numbers.extend(kind.is_numeric().then(|| text.parse().unwrap_or(0.0)));
                    if text.is_ascii() {
                        texts.push(text.as_bytes()[..text.len().min(MAX_CHARS)].iter().map(|&byte| char::from(byte)));
                    } else {
                        texts.push(text.chars().take(MAX_CHARS));
                    }
                }
            }
        }
        let mut counts = vec![0; hashes.len()];
        of.iter().for_each(|&value| counts[value as usize] += u32::from(value != BLANK));
        Self { kind, of, texts, hashes, counts, numbers, vectors: None }
    }

    pub fn values(&self) -> std::ops::Range<u32> {
        BLANK + 1..self.counts.len() as u32
    }

    /// Reads a little of each value, so that all of them are on their way to the cache at once.
    pub fn fetch(&self, values: impl Iterator<Item = u32>) {
        let touch = |value: u32| {
            let (text, vector) =
                (self.texts.get(value), self.vectors.as_ref().map_or(&[][..], |vectors| vectors.get(value)));
            let of_text = [text.first(), text.last()].map(|c| c.map_or(0, |&c| u32::from(c)));
            let of_vector = [vector.first(), vector.last()].map(|gram| gram.map_or(0, |gram| gram.0));
            of_text[0] ^ of_text[1] ^ of_vector[0] ^ of_vector[1]
        };
        std::hint::black_box(values.fold(0, |sum, value| sum ^ touch(value)));
    }

    pub fn text(&self, value: u32) -> String {
        self.texts.get(value).iter().collect()
    }

    /// The chance that two records with a value have the same one.
    pub fn collision_rate(&self) -> f64 {
        let present: f64 = self.counts.iter().map(|&count| f64::from(count)).sum();
        let same: f64 = self.counts.iter().map(|&count| f64::from(count) * (f64::from(count) - 1.0)).sum();
        (same + 1.0) / (present * (present - 1.0) + 1.0)
    }

    /// In how many distinct values each trigram stands. Empty for a field that is compared by spelling alone.
    pub fn count_trigrams(&self) -> BTreeMap<String, u32> {
        let has_words = |value: &u32| self.texts.get(*value).iter().any(|&c| c == ' ' || c >= '\u{e00}');
        if self.kind != Kind::Text
            && !(self.kind == Kind::Name && 4 * self.values().filter(has_words).count() >= self.values().len())
        {
            return BTreeMap::new();
        }
        let (mut counts, mut grams) = (HashMap::<u64, u32>::new(), Vec::new());
        let counted = self.values().step_by(self.values().len() / MAX_COUNTED_VALUES + 1);
        for value in counted.clone() {
            trigrams(self.texts.get(value), &mut grams);
            grams.iter().for_each(|&gram| *counts.entry(gram).or_default() += 1);
        }
        let mut counts: Vec<_> = counts.into_iter().filter(|(_, count)| *count > 1).collect();
        counts.sort_unstable_by_key(|&(gram, count)| (std::cmp::Reverse(count), gram));
        let spell = |gram: u64| {
            [42, 21, 0].into_iter().filter_map(|shift| char::from_u32((gram >> shift) as u32 & 0x1f_ffff)).collect()
        };
        counts
            .into_iter()
            .take(MAX_TRIGRAMS)
            .map(|(gram, count)| (spell(gram), count))
            .chain([(String::new(), counted.len() as u32)])
            .collect()
    }

    /// Weighs each trigram by its rarity in `counts`, where the empty one gives the number of values.
    pub fn weigh_trigrams(&mut self, counts: &BTreeMap<String, u32>) {
        let Some(&all) = counts.get("") else { return };
        let weight = |count: u32| (1.0 + all as f32 / count as f32).ln();
        let weights: HashMap<u64, f32> =
            counts.iter().map(|(gram, &count)| (pack(&gram.chars().collect::<Vec<_>>()), weight(count))).collect();
        let unseen = weight(1);
        let weigh = |values: Vec<u32>| {
            let (mut vectors, mut grams, mut vector) = (Ragged::new(), Vec::new(), Vec::new());
            for value in values {
                trigrams(self.texts.get(value), &mut grams);
                vector.clear();
                vector.extend(grams.iter().map(|gram| {
                    let weight = weights.get(gram).copied().unwrap_or(unseen);
                    ((gram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32, weight)
                }));
                vector.sort_unstable_by_key(|(gram, _)| *gram);
                let length = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
                vectors.push(vector.iter().map(|&(gram, weight)| (gram, weight / length)));
            }
            vectors
        };
        let mut vectors = Ragged::with_capacity(self.texts.items());
        let parts: Vec<_> = (0..self.counts.len() as u32).into_par_iter().chunks(1 << 12).map(weigh).collect();
        parts.into_iter().for_each(|part| vectors.append(part));
        self.vectors = Some(vectors);
    }
}

fn pack(chars: &[char]) -> u64 {
    chars.iter().fold(0, |gram, &c| gram << 21 | u64::from(c))
}

/// The distinct trigrams of a text's words, each word with a space at either end.
fn trigrams(text: &[char], into: &mut Vec<u64>) {
    into.clear();
    let at = |at: usize| text.get(at).copied().unwrap_or(' ');
    into.extend(
        (0..text.len())
            .filter(|&middle| text[middle] != ' ')
            .map(|middle| pack(&[at(middle.wrapping_sub(1)), text[middle], at(middle + 1)])),
    );
    into.sort_unstable();
    into.dedup();
}
