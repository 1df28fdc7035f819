//! Each record's nearest records, by the rare runs of characters that they share in any field.

use rayon::prelude::*;

use super::data::Data;
use crate::matching::distinct::Ragged;

const NEIGHBOURS: usize = 12;

/// The postings that all searches together may visit, and the bounds on one search's share.
const VISITS: usize = 100_000_000;
const VISITS_EACH: std::ops::RangeInclusive<usize> = 300..=10_000;

/// Past this many records no trigram is rare, so longer runs are used.
const TRIGRAM_RECORDS: usize = 20_000;

/// Only the start of a longer value is indexed.
const MAX_CHARS: usize = 200;

pub fn find(data: &Data) -> Vec<(u32, u32)> {
    let (fields, records) = (&data.fields[..], &data.records[..]);
    let width = if records.len() <= TRIGRAM_RECORDS { 3 } else { 5 };
    let bits = (records.len() * 16).next_power_of_two().ilog2().clamp(16, 24);
    let grams_of = |record: &u32| {
        let mut grams = Vec::new();
        for field in fields {
            let text = field.texts.get(field.of[*record as usize]);
            let hash = |run: &[char]| {
                (run.iter()
                    .fold(0u64, |hash, &c| (hash ^ u64::from(c)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23))
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    >> (64 - bits)) as u32
            };
            if field.kind.is_wordy() {
                grams.extend(text[..text.len().min(MAX_CHARS)].windows(width).map(hash));
                grams.extend(text.split(|&c| c == ' ').take(MAX_CHARS).filter(|word| !word.is_empty()).map(hash));
            } else if field.kind.is_numeric() {
                grams.extend((4..=text.len().min(7)).map(|length| hash(&text[..length])));
            } else if !text.is_empty() {
                grams.extend(text.windows(text.len().min(width + 3)).map(hash));
            }
        }
        grams.sort_unstable();
        grams.dedup();
        grams
    };
    let mut grams = Ragged::new();
    records.chunks(1 << 16).for_each(|records| {
        records.par_iter().map(grams_of).collect::<Vec<_>>().into_iter().for_each(|row| grams.push(row))
    });
    let count = records.len() as u32;

    let mut starts = vec![0usize; (1 << bits) + 1];
    (0..count).flat_map(|at| grams.get(at)).for_each(|&gram| starts[gram as usize] += 1);
    let weights: Vec<f32> = starts
        .iter()
        .map(|&holders| if holders == 0 { 0.0 } else { (1.0 + count as f32 / holders as f32).ln().powi(2) })
        .collect();
    (1..starts.len()).for_each(|gram| starts[gram] += starts[gram - 1]);
    let mut holders = vec![0; starts[1 << bits]];
    for at in (0..count).rev() {
        for &gram in grams.get(at) {
            starts[gram as usize] -= 1;
            holders[starts[gram as usize]] = at;
        }
    }
    let lengths: Vec<f32> = (0..count)
        .into_par_iter()
        .map(|at| grams.get(at).iter().map(|&gram| weights[gram as usize]).sum::<f32>().sqrt())
        .collect();
    let budget = (VISITS / records.len().max(1)).clamp(*VISITS_EACH.start(), *VISITS_EACH.end());

    let search = |(sums, met): &mut (Vec<f32>, Vec<(f32, u32)>), at: u32| {
        let mut lists: Vec<_> = grams
            .get(at)
            .iter()
            .map(|&gram| (&holders[starts[gram as usize]..starts[gram as usize + 1]], gram))
            .collect();
        lists.sort_unstable_by_key(|(holders, gram)| (holders.len(), *gram));
        let mut left = budget;
        for (holders, gram) in lists {
            // Of a list too long to visit, the part around the record itself stands for the whole.
            let from = if holders.len() > left {
                holders.partition_point(|&other| other < at).saturating_sub(left / 2)
            } else {
                0
            };
            for &other in holders[from..].iter().take(left) {
                if sums[other as usize] == 0.0 {
                    met.push((0.0, other));
                }
                sums[other as usize] += weights[gram as usize];
            }
            left = left.saturating_sub(holders.len());
            if left == 0 {
                break;
            }
        }
        met.iter_mut().for_each(|(nearness, other)| {
            *nearness = std::mem::take(&mut sums[*other as usize]) / lengths[*other as usize]
        });
        met.retain(|&(_, other)| other != at && data.may_match(records[at as usize], records[other as usize]));
        if met.len() > NEIGHBOURS {
            met.select_nth_unstable_by(NEIGHBOURS, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        }
        met.drain(..)
            .take(NEIGHBOURS)
            .map(|(_, other)| (records[at as usize], records[other as usize]))
            .collect::<Vec<_>>()
    };
    (0..count)
        .into_par_iter()
        .with_min_len(records.len() / 256 + 1)
        .map_init(|| (vec![0.0; records.len()], Vec::new()), search)
        .flatten_iter()
        .collect()
}
