//! The pairs of records worth comparing, found in near-linear time.

use rayon::prelude::*;

use super::data::Data;
use super::field::{BLANK, Field};
use super::neighbours;

/// Among records with one key, each is paired with this many that follow it.
const WINDOW: usize = 6;

/// A key is selective if chance gives each record at most this many partners.
const PARTNERS: f64 = 4.0;
const MAX_KEY_FIELDS: usize = 3;
const MAX_KEYS: usize = 24;

/// A field in which this share of all pairs agree narrows nothing down.
const USELESS_RATE: f64 = 0.25;

/// Past this many records, keys on enough fields stand in for the search of neighbours.
const MANY_RECORDS: usize = 100_000;
const ENOUGH_KEYS: usize = 8;

/// In order, each with its smaller record first.
pub fn find(data: &Data) -> Vec<(u32, u32)> {
    let (fields, records) = (&data.fields[..], &data.records[..]);
    let keys = choose_keys(fields, records.len());
    let content = |record: u32| {
        fields.iter().fold(0u32, |hash, field| {
            hash.wrapping_mul(31).wrapping_add(field.hashes[field.of[record as usize] as usize])
        })
    };
    let contents: Vec<u32> = records.par_iter().map(|&record| content(record)).collect();
    let mut pairs: Vec<u64> = Vec::new();
    let packed = |(a, b): (u32, u32)| data.may_match(a, b).then(|| u64::from(a.min(b)) << 32 | u64::from(a.max(b)));
    for keys in keys.chunks(4) {
        let found = keys
            .par_iter()
            .flat_map_iter(|key| sharing(fields, key, records, &contents).into_iter().filter_map(packed));
        add(&mut pairs, found.collect());
    }
    if records.len() <= MANY_RECORDS || keys.len() < ENOUGH_KEYS {
        add(&mut pairs, neighbours::find(data).into_par_iter().filter_map(packed).collect());
    }
    pairs.into_iter().map(|pair| ((pair >> 32) as u32, pair as u32)).collect()
}

/// Keeps the pairs in order, each once.
fn add(pairs: &mut Vec<u64>, mut more: Vec<u64>) {
    more.par_sort_unstable();
    more.dedup();
    pairs.append(&mut more);
    // The stable sort merges two ordered runs as such.
    pairs.par_sort();
    pairs.dedup();
}

/// The smallest selective sets of fields, those that most records have first.
fn choose_keys(fields: &[Field], records: usize) -> Vec<Vec<usize>> {
    let rates: Vec<_> = fields.iter().map(Field::collision_rate).collect();
    let filled: Vec<_> =
        fields.iter().map(|field| field.counts.iter().sum::<u32>() as f64 / field.of.len().max(1) as f64).collect();
    let is_selective = |key: &[usize]| key.iter().map(|&at| rates[at]).product::<f64>() * records as f64 <= PARTNERS;
    let (mut keys, mut open): (Vec<Vec<usize>>, Vec<Vec<usize>>) = (Vec::new(), vec![Vec::new()]);
    for _ in 0..MAX_KEY_FIELDS {
        let useful = |at: &usize| rates[*at] < USELESS_RATE && !is_selective(&[*at]);
        let longer = open.iter().flat_map(|key| {
            (key.last().map_or(0, |last| last + 1)..fields.len())
                .filter(|at| key.is_empty() || useful(at))
                .map(move |at| [&key[..], &[at]].concat())
        });
        let (mut selective, others): (Vec<_>, Vec<_>) = longer
            .take(10_000)
            .filter(|key| !keys.iter().any(|ours: &Vec<usize>| ours.iter().all(|at| key.contains(at))))
            .partition(|key| is_selective(key));
        let coverage = |key: &Vec<usize>| key.iter().map(|&at| filled[at]).product::<f64>();
        selective.sort_by(|a, b| coverage(b).total_cmp(&coverage(a)));
        keys.extend(selective);
        open = others.into_iter().filter(|key| key.iter().all(|&at| rates[at] < USELESS_RATE)).collect();
    }
    keys.truncate(MAX_KEYS);
    keys
}

/// Pairs of records that agree on all fields of the key. A large set is paired in an order that
/// depends on the records' contents, and differs from key to key.
fn sharing(fields: &[Field], key: &[usize], records: &[u32], contents: &[u32]) -> Vec<(u32, u32)> {
    let hash = |record: u32| {
        key.iter().try_fold(0u64, |hash, &at| {
            let value = fields[at].of[record as usize];
            (value != BLANK).then(|| (hash ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
        })
    };
    let mut keyed: Vec<(u64, u32)> =
        records.iter().zip(0..).filter_map(|(&record, at)| Some((hash(record)?, at))).collect();
    keyed.sort_unstable_by_key(|(hash, _)| *hash);
    let salt = key.iter().fold(1u32, |salt, &at| salt.wrapping_mul(0x9e37_79b1).wrapping_add(2 * at as u32 + 2)) | 1;
    let mut pairs = Vec::new();
    for set in keyed.chunk_by_mut(|a, b| a.0 == b.0).filter(|set| set.len() > 1) {
        if set.len() > WINDOW + 1 {
            set.sort_unstable_by_key(|&(_, at)| (contents[at as usize].wrapping_mul(salt), at));
        }
        for (nth, &(_, ours)) in set.iter().enumerate() {
            pairs.extend(
                set[nth + 1..]
                    .iter()
                    .take(WINDOW)
                    .map(|&(_, theirs)| (records[ours as usize], records[theirs as usize])),
            );
        }
    }
    pairs
}
