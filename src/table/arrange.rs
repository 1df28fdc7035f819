//! The order of some rows by their keys. Keys that fit in one integer together are sorted as that.

use polars::prelude::*;
use rayon::prelude::*;

use super::numbering::repeats;
use super::{BATCH_ROWS, Numbering, Order, ROW, collect, column};
use crate::Result;
use crate::parallel::in_turn;

/// Fewer are not worth another thread.
const SHARED_ROWS: usize = 1 << 16;

/// A key as whole numbers from 0 that sort as it does.
struct Ranks {
    values: Int64Chunked,
    least: i64,
    span: u64,
}

impl Order {
    /// The row at each position, given the keys' values. `None` if every row is in its place already.
    pub(super) fn rows(&self, keys: &DataFrame) -> Result<Option<Vec<IdxSize>>> {
        if keys.width() == 0 || keys.height() < 2 {
            return Ok(None);
        }
        let ranks = keys.columns().iter().map_while(|key| Ranks::of(key).transpose()).collect::<Result<Vec<_>>>()?;
        if ranks.len() < keys.width() || ranks.iter().map(Ranks::bits).sum::<u32>() > u128::BITS - IdxSize::BITS {
            let named = keys.get_column_names().into_iter().map(|name| column(name)).collect();
            let order = Self { keys: named, descending: self.descending.clone(), nulls_last: self.nulls_last.clone() };
            let sorted = collect(order.sort(keys.clone().lazy().with_row_index(ROW, None)).select([column(ROW)]))?;
            return Ok(Some(sorted.column(ROW)?.idx()?.into_no_null_iter().collect()));
        }
        if let ([key], [false]) = (&ranks[..], &self.descending[..])
            && !key.values.has_nulls()
            && key.values.downcast_iter().flat_map(|array| array.values().iter()).is_sorted()
        {
            return Ok(None);
        }
        let mut packed = vec![0u128; keys.height()];
        packed.par_chunks_mut(SHARED_ROWS).enumerate().for_each(|(nth, packed)| {
            for (key, (&descending, &nulls_last)) in ranks.iter().zip(self.descending.iter().zip(&self.nulls_last)) {
                let (values, bits) = (key.values.slice((nth * SHARED_ROWS) as i64, packed.len()), key.bits());
                for (packed, value) in packed.iter_mut().zip(values.downcast_iter().flatten()) {
                    let rank = value.map(|value| value.abs_diff(key.least));
                    let rank = rank.map(|rank| u128::from(if descending { key.span - rank } else { rank }) + 1);
                    *packed = *packed << bits | rank.unwrap_or(if nulls_last { u128::from(key.span) + 2 } else { 0 });
                }
            }
            packed
                .iter_mut()
                .zip(nth * SHARED_ROWS..)
                .for_each(|(key, row)| *key = *key << IdxSize::BITS | row as u128);
        });
        if packed.is_sorted() {
            return Ok(None);
        }
        sort(&mut packed, rayon::current_num_threads());
        Ok(Some(packed.into_iter().map(|packed| packed as IdxSize).collect()))
    }
}

/// The values of these rows. Most of the time goes to waiting for memory, which threads can do side by side.
pub fn gathered(values: &Column, rows: &[IdxSize]) -> Result<Column> {
    let (values, mut whole) = (values.rechunk(), values.clear());
    for part in in_turn(rows.chunks(BATCH_ROWS), |rows| Ok(values.take_slice(rows)?))? {
        whole.append_owned(part)?;
    }
    Ok(whole)
}

/// As [`gathered`], for each column.
pub fn gathered_rows(frame: &DataFrame, rows: &[IdxSize]) -> Result<DataFrame> {
    let columns = frame.columns().iter().map(|values| gathered(values, rows));
    Ok(DataFrame::new(rows.len(), columns.collect::<Result<_>>()?)?)
}

/// Halves are sorted by the standard library, which is quicker at it than rayon.
fn sort(items: &mut [u128], threads: usize) {
    if threads < 2 || items.len() < SHARED_ROWS {
        return items.sort_unstable();
    }
    let (lower, _, upper) = items.select_nth_unstable(items.len() / 2);
    rayon::join(|| sort(lower, threads.div_ceil(2)), || sort(upper, threads.div_ceil(2)));
}

impl Ranks {
    /// For exact numbers, times, and text that repeats.
    fn of(key: &Column) -> Result<Option<Self>> {
        let values = if key.dtype().is_string() {
            if !repeats(key)? {
                return Ok(None);
            }
            let groups = Numbering::of(&key.clone().into_frame())?;
            let options = RankOptions { method: RankMethod::Dense, descending: false };
            let ranks = key.take_slice(&groups.firsts)?.as_materialized_series().rank(options, None);
            ranks.cast(&DataType::Int64)?.take(&IdxCa::from_vec("".into(), groups.numbers))?.into_column()
        } else if key.dtype().to_physical().is_integer() && !key.dtype().is_categorical() {
            let Ok(integers) = key.to_physical_repr().strict_cast(&DataType::Int64) else { return Ok(None) };
            integers
        } else {
            return Ok(None);
        };
        let (least, most) = values.i64()?.min_max().unwrap_or_default();
        Ok(Some(Self { values: values.i64()?.clone(), least, span: most.abs_diff(least) }))
    }

    /// With room for null at either end.
    fn bits(&self) -> u32 {
        (u128::from(self.span) + 2).bit_width()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_keys_sort_as_polars_sorts_them() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut draw = |values: &[i64]| -> Vec<_> {
            (0..2 * SHARED_ROWS + 9).map(|_| random.choice(values).copied().filter(|_| random.u8(..) > 9)).collect()
        };
        let frame = df!("0" => draw(&[3, 20, 100]), "1" => draw(&[i64::MIN, -1, 0, i64::MAX])).unwrap();
        let frame = frame.lazy().with_column(col("0").cast(DataType::String));
        for flags in 0..16 {
            let [descending, nulls_last] = [1, 4].map(|bit| vec![flags & bit > 0, flags & (bit * 2) > 0]);
            let order = Order { keys: vec![col("0"), col("1")], descending, nulls_last };
            let expected = order.sort(frame.clone().with_row_index("row", None)).collect().unwrap();
            let expected: Vec<_> = expected["row"].idx().unwrap().into_no_null_iter().collect();
            assert_eq!(order.rows(&frame.clone().collect().unwrap()).unwrap(), Some(expected));
        }
    }
}
