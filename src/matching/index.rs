//! Which texts hold which grams, as bitmaps over tiles of 512 texts.
//!
//! A gram and the number of times that it came before in its text hash to a row of the tile. Adding
//! up a query's rows therefore counts, for all texts of the tile at once, at least the grams that
//! each shares with the query.

use std::ops::Range;

use rayon::prelude::*;

use super::Metric;
use super::distinct::{Distinct, Ragged};
use super::lanes::{GROUP, Group, LANES, Lanes, Logic, at_least};
use super::metric::Overlap;

const BIGRAM_ROWS: usize = 1024;
const CHAR_ROWS: usize = 256;

/// No gram hashes to this row, so it can pad a query's rows to whole groups.
const EMPTY_ROW: u16 = 0;

/// Checking this many signatures is cheaper than a second count over the whole tile.
const FEW_CANDIDATES: u32 = 8;

struct Tile {
    bigrams: [Lanes; BIGRAM_ROWS],
    chars: [Lanes; CHAR_ROWS],
    signatures: [Signature; LANES],
}

/// The character rows of one text, a bit for each.
#[derive(Clone, Copy, Default)]
struct Signature([u64; CHAR_ROWS / 64]);

impl Signature {
    fn of(rows: &[u16]) -> Self {
        let mut signature = Self::default();
        rows.iter().for_each(|&row| signature.0[usize::from(row) / 64] |= 1 << (row % 64));
        signature
    }

    /// How many of our rows the other lacks.
    #[inline(always)]
    fn missing_from(&self, other: &Self) -> u32 {
        self.0.iter().zip(&other.0).fold(0, |count, (ours, theirs)| count.wrapping_add((ours & !theirs).count_ones()))
    }
}

/// Neighbouring lanes whose texts have one block and length.
struct Run {
    block: u32,
    length: usize,
    lanes: Range<usize>,
}

/// The index over one key of one side.
pub(super) struct Index {
    /// The record in each lane.
    records: Vec<u32>,
    runs: Vec<Run>,
    tiles: Vec<Box<Tile>>,
}

/// The part of a tile where texts of some shape may find a match, and what they must share with it.
pub(super) struct Target {
    tile: usize,
    lanes: Lanes,
    least: Overlap,
    /// How many of the query's characters a match may lack.
    spare_chars: usize,
}

impl Index {
    pub fn new(side: &Distinct, key: usize) -> Self {
        let records = side.by_shape(key);
        let mut runs: Vec<Run> = Vec::new();
        for (lane, &record) in records.iter().enumerate() {
            let (block, length) = side.shape(key, record);
            match runs.last_mut() {
                Some(run) if (run.block, run.length) == (block, length) && lane % LANES != 0 => run.lanes.end += 1,
                _ => runs.push(Run { block, length, lanes: lane..lane + 1 }),
            }
        }
        let fill = |hasher: &mut GramHasher, records: &[u32]| {
            let mut tile = Box::new(Tile {
                bigrams: [Lanes::NONE; BIGRAM_ROWS],
                chars: [Lanes::NONE; CHAR_ROWS],
                signatures: [Signature::default(); LANES],
            });
            for (lane, &record) in records.iter().enumerate() {
                let text = side.keys[key].get(record);
                hasher.bigram_rows(text).iter().for_each(|&row| tile.bigrams[usize::from(row)].set(lane));
                let rows = hasher.char_rows(text);
                rows.iter().for_each(|&row| tile.chars[usize::from(row)].set(lane));
                tile.signatures[lane] = Signature::of(rows);
            }
            tile
        };
        let tiles = records.par_chunks(LANES).map_init(GramHasher::new, fill).collect();
        Self { records, runs, tiles }
    }

    /// Where texts of this block and length may score `floor`.
    pub fn targets(&self, (block, length): (u32, usize), metric: Metric, floor: f64) -> Vec<Target> {
        let mut targets: Vec<Target> = Vec::new();
        let first = self.runs.partition_point(|run| run.block < block);
        for run in self.runs[first..].iter().take_while(|run| run.block == block) {
            let Some(least) = metric.least_overlap(length, run.length, floor) else { continue };
            let tile = run.lanes.start / LANES;
            let lanes = Lanes::range(run.lanes.start - tile * LANES..run.lanes.end - tile * LANES);
            match targets.last_mut() {
                Some(target) if target.tile == tile => {
                    target.lanes = target.lanes | lanes;
                    target.least.bigrams = target.least.bigrams.min(least.bigrams);
                    target.least.chars = target.least.chars.min(least.chars);
                    target.spare_chars = length - target.least.chars;
                }
                _ => targets.push(Target { tile, lanes, least, spare_chars: length - least.chars }),
            }
        }
        targets
    }

    /// Adds the records of `target` that share enough with the query to `found`.
    #[inline(always)]
    pub fn candidates(&self, target: &Target, queries: &Queries, query: u32, found: &mut Vec<u32>, logic: Logic) {
        let tile = &self.tiles[target.tile];
        let mut lanes = target.lanes & at_least(target.least.bigrams, &tile.bigrams, queries.bigrams.get(query), logic);
        if lanes.is_empty() {
            return;
        }
        if lanes.count() > FEW_CANDIDATES {
            lanes = lanes & at_least(target.least.chars, &tile.chars, queries.chars.get(query), logic);
        }
        let signature = &queries.signatures[query as usize];
        let records = &self.records[target.tile * LANES..];
        lanes.for_each(
            #[inline(always)]
            |lane| {
                if signature.missing_from(&tile.signatures[lane % LANES]) as usize <= target.spare_chars {
                    found.push(records[lane]);
                }
            },
        );
    }
}

/// The rows of several texts, ready to be added up.
pub(super) struct Queries {
    bigrams: Ragged<Group>,
    chars: Ragged<Group>,
    signatures: Vec<Signature>,
}

impl Queries {
    pub fn new<'a>(hasher: &mut GramHasher, texts: impl Iterator<Item = &'a [char]>) -> Self {
        let padded = |rows: &[u16]| {
            let row = |at: usize| u64::from(rows.get(at).copied().unwrap_or(EMPTY_ROW)) << (16 * (at % 4));
            [0..4, 4..GROUP].map(|half| half.map(row).sum())
        };
        let mut queries = Self { bigrams: Ragged::new(), chars: Ragged::new(), signatures: Vec::new() };
        for text in texts {
            queries.bigrams.push(hasher.bigram_rows(text).chunks(GROUP).map(padded));
            let rows = hasher.char_rows(text);
            queries.chars.push(rows.chunks(GROUP).map(padded));
            queries.signatures.push(Signature::of(rows));
        }
        queries
    }
}

/// Turns texts into rows.
pub(super) struct GramHasher {
    /// How often each hash has come up in the current text.
    seen: Vec<u32>,
    rows: Vec<u16>,
}

impl GramHasher {
    const HASH_BITS: u32 = 12;

    pub fn new() -> Self {
        Self { seen: vec![0; 1 << Self::HASH_BITS], rows: Vec::new() }
    }

    fn char_rows(&mut self, text: &[char]) -> &[u16] {
        self.rows_of(text.iter().map(|&c| u64::from(c)), CHAR_ROWS)
    }

    fn bigram_rows(&mut self, text: &[char]) -> &[u16] {
        let code = |at: usize| text.get(at).map_or(0, |&c| u64::from(c) + 1);
        self.rows_of((0..text.len() + 1).map(|at| code(at.wrapping_sub(1)) << 21 | code(at)), BIGRAM_ROWS)
    }

    fn rows_of(&mut self, grams: impl Iterator<Item = u64> + Clone, row_count: usize) -> &[u16] {
        let mix = |value: u64| value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hashes = grams.map(|gram| (mix(gram) >> (64 - Self::HASH_BITS)) as usize);
        self.rows.clear();
        for hash in hashes.clone() {
            let nth = u64::from(self.seen[hash]);
            self.seen[hash] += 1;
            let spread = mix(nth << Self::HASH_BITS | hash as u64) >> 32;
            self.rows.push(EMPTY_ROW + 1 + ((spread * (row_count as u64 - 1)) >> 32) as u16);
        }
        hashes.for_each(|hash| self.seen[hash] = 0);
        &self.rows
    }
}
