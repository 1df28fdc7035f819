//! Linear quantiles.

use crate::table::Order;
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
    quartiles_of(ends.last().copied().unwrap_or(0), |at| Ok(nth(at)))
}

/// For a table of one column of finite floats that is too large to hold.
pub fn sorted_quartiles(values: Table) -> Result<Option<[f64; 2]>> {
    let order = Order::new_by(values.names().into_iter().map(str::to_owned));
    let values = values.sorted(&order)?;
    quartiles_of(values.rows(), |at| Ok(values.row(at)?.columns()[0].f64()?.get(0).unwrap_or_default()))
}

fn quartiles_of(count: usize, nth: impl Fn(usize) -> Result<f64>) -> Result<Option<[f64; 2]>> {
    let at = |share: f64| -> Result<f64> {
        let position = share * (count - 1) as f64;
        let (below, above) = (nth(position as usize)?, nth(position.ceil() as usize)?);
        Ok(below + (above - below) * position.fract())
    };
    Ok(if count > 1 { Some([at(QUARTILES[0])?, at(QUARTILES[1])?]) } else { None })
}
