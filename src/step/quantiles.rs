//! Linear quantiles.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Result, Table};

pub const QUARTILES: [f64; 2] = [0.25, 0.75];

/// Whole numbers this close together are counted, which needs no copy of them.
const MAX_SPAN: u64 = 1 << 12;

/// The linear quantile, which reorders the values.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let ([rank, _], fraction) = around(values.len(), share);
    let (_, &mut below, above) = values.select_nth_unstable_by(rank, f64::total_cmp);
    if fraction == 0.0 {
        below
    } else {
        below + (above.iter().copied().fold(f64::INFINITY, f64::min) - below) * fraction
    }
}

/// `None` unless the column has two or more whole numbers, all close together.
pub fn counted_quartiles(table: &Table, name: &str) -> Result<Option<[f64; 2]>> {
    let range = table.integer_range(name)?;
    let Some((least, most)) = range.filter(|(least, most)| most.abs_diff(*least) < MAX_SPAN) else { return Ok(None) };
    let counts = std::sync::Mutex::new(vec![0usize; most.abs_diff(least) as usize + 1]);
    table.survey_of(name, |frame, _| {
        let mut ours = vec![0; most.abs_diff(least) as usize + 1];
        for array in frame.column(name)?.i64()?.downcast_iter() {
            array.iter().flatten().for_each(|value| ours[value.abs_diff(least) as usize] += 1);
        }
        counts.lock().iter_mut().for_each(|counts| counts.iter_mut().zip(&ours).for_each(|(all, ours)| *all += ours));
        Ok(())
    })?;
    let running = counts.into_inner().unwrap_or_default().into_iter().scan(0, |sum, count| {
        *sum += count;
        Some(*sum)
    });
    let ends: Vec<usize> = running.collect();
    let nth = |nth: usize| least as f64 + ends.partition_point(|&end| end <= nth) as f64;
    Ok(quartiles_of(ends.last().copied().unwrap_or(0), nth))
}

/// Of the finite values of a column that is too large to hold. Each of four passes finds 16 more bits of the values
/// at the quartiles' ranks, by counting the next bits of all values that start as those do.
pub fn sifted_quartiles<I: Iterator<Item = Result<Vec<f64>>>>(batches: impl Fn() -> I) -> Result<Option<[f64; 2]>> {
    const BITS: u32 = 16;
    const SIGN: u64 = 1 << 63;
    // For each rank: the bits so far, and its rank among the values that have them.
    let (mut count, mut wanted) = (0, BTreeMap::<usize, (u64, usize)>::new());
    for shift in (0..u64::BITS).step_by(BITS as usize).rev() {
        let starts: BTreeSet<_> =
            wanted.values().map(|(start, _)| *start).chain(wanted.is_empty().then_some(0)).collect();
        let mut counts: Vec<_> = starts.into_iter().map(|start| (start, vec![0usize; 1 << BITS])).collect();
        for values in batches() {
            for bits in values?.into_iter().filter(|value| value.is_finite()).map(f64::to_bits) {
                let rising = (if bits & SIGN == 0 { bits | SIGN } else { !bits }) >> shift;
                if let Some((_, counts)) = counts.iter_mut().find(|(start, _)| *start == rising >> BITS) {
                    counts[rising as u16 as usize] += 1;
                }
            }
        }
        if wanted.is_empty() {
            count = counts[0].1.iter().sum();
            if count < 2 {
                return Ok(None);
            }
            wanted.extend(QUARTILES.iter().flat_map(|&share| around(count, share).0).map(|rank| (rank, (0, rank))));
        }
        for (start, rank) in wanted.values_mut() {
            let ours = counts.iter().filter(|(theirs, _)| theirs == start).flat_map(|(_, counts)| counts);
            let passed = ours.take_while(|&&count| rank.checked_sub(count).map(|rest| *rank = rest).is_some()).count();
            *start = *start << BITS | passed as u64;
        }
    }
    let value = |rising: u64| f64::from_bits(if rising & SIGN == 0 { !rising } else { rising ^ SIGN });
    Ok(quartiles_of(count, |rank| value(wanted[&rank].0)))
}

/// The ranks on either side of a quantile, and how far it is from the first to the second.
fn around(count: usize, share: f64) -> ([usize; 2], f64) {
    let position = share * (count - 1) as f64;
    ([position as usize, position.ceil() as usize], position.fract())
}

fn quartiles_of(count: usize, nth: impl Fn(usize) -> f64) -> Option<[f64; 2]> {
    let at = |share: f64| {
        let (ranks, fraction) = around(count, share);
        let [below, above] = ranks.map(&nth);
        below + (above - below) * fraction
    };
    (count > 1).then(|| QUARTILES.map(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sifting_finds_the_quartiles_of_the_whole() {
        let mut random = fastrand::Rng::with_seed(3);
        for count in [2, 3, 5, 8, 1000, 1003] {
            for draw in [|r: &mut fastrand::Rng| r.f64() * 2e6 - 1.9e6, |r: &mut fastrand::Rng| r.i8(-2..3).into()] {
                let mut values: Vec<f64> = (0..count).map(|_| draw(&mut random)).collect();
                let batches = || values.chunks(7).map(|batch| Ok([batch, &[f64::NAN, f64::INFINITY]].concat()));
                let sifted = sifted_quartiles(batches).unwrap();
                assert_eq!(sifted, Some(QUARTILES.map(|share| quantile(&mut values, share))));
            }
        }
        assert_eq!(sifted_quartiles(|| [Ok(vec![1.0, f64::NAN])].into_iter()).unwrap(), None);
    }
}
