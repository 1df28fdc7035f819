//! Linear quantiles.

use polars::prelude::*;

use crate::{Result, Table};

pub const QUARTILES: [f64; 2] = [0.25, 0.75];

/// Whole numbers this close together are counted, which needs no copy of them.
const MAX_SPAN: u64 = 1 << 12;

/// The linear quantile, which reorders the values.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let position = share * (values.len() - 1) as f64;
    let (_, &mut below, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    if position.fract() == 0.0 {
        below
    } else {
        below + (above.iter().copied().fold(f64::INFINITY, f64::min) - below) * position.fract()
    }
}

/// `None` unless the column has two or more whole numbers, all close together.
pub fn counted_quartiles(table: &Table, name: &str) -> Result<Option<[f64; 2]>> {
    let ranges = table.survey(|frame, _| Ok(frame.column(name)?.try_i64().and_then(|values| values.min_max())))?;
    let range = ranges.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some((least, most)) = range.filter(|(least, most)| most.abs_diff(*least) < MAX_SPAN) else { return Ok(None) };
    let counts = std::sync::Mutex::new(vec![0usize; most.abs_diff(least) as usize + 1]);
    table.survey(|frame, _| {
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
    let at = |position: f64| {
        nth(position as usize) + (nth(position.ceil() as usize) - nth(position as usize)) * position.fract()
    };
    Ok(ends.last().filter(|&&all| all > 1).map(|all| QUARTILES.map(|share| at(share * (all - 1) as f64))))
}
