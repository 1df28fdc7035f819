//! Sorting and grouping of tables that are larger than memory: their rows are dealt out to parts that each fit.

use polars::chunked_array::ops::row_encode::_get_rows_encoded_arr;
use polars::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::{Batch, Order, ROW, Table, evaluate, gathered};
use crate::Result;
use crate::parallel::in_turn;

/// More would make the pieces that are written too small to be worth a file.
const MAX_PARTS: usize = 512;

/// What a hash table or a sort needs beside the rows themselves.
const BYTES_PER_ROW: usize = 64;

/// For a row's part and its place there, which outweigh a narrow row.
const DEALING_BYTES_PER_ROW: usize = 16;

/// The least and the most that is dealt out at once.
const WAVE_BYTES: [usize; 2] = [32 << 20, 96 << 20];

/// The rows that are sampled for each part, to find where the parts of a sort divide.
const SAMPLES_PER_PART: usize = 64;

impl Table {
    /// How many parts it takes for each to be worked on in memory.
    pub(crate) fn parts_needed(&self) -> usize {
        (self.bytes() + BYTES_PER_ROW * self.rows()).div_ceil(self.store.work_bytes()).clamp(1, MAX_PARTS)
    }

    /// Whether new values for its columns may be held whole.
    pub(crate) fn has_room_for_columns(&self) -> bool {
        self.store.has_room(16 * self.rows() * self.schema.len())
    }

    /// Parts that each have all the rows of their keys, in order. Tables with keys of the same types are parted alike.
    pub(crate) fn parted_by(self, keys: &[Expr], count: usize) -> Result<Vec<Self>> {
        if count == 1 {
            return Ok(vec![self]);
        }
        self.deal(count, |frame, _| {
            let hashes = evaluate(frame, keys)?.hash_rows(Some(PlSeedableRandomStateQuality::seed_from_u64(0)))?;
            Ok(hashes.into_no_null_iter().map(|hash| (hash >> 32) as usize % count).collect())
        })
    }

    /// Puts together parts that are each in the order of [`ROW`], and drops that.
    pub(crate) fn reunite(parts: Vec<Self>) -> Result<Self> {
        let order = Order::new_by((parts.len() > 1).then(|| ROW.to_owned()));
        let whole = Self::chained(parts)?.sorted(&order)?;
        Ok(whole.without(&[ROW]))
    }

    /// The rows that some parts name in [`ROW`], in order and each beside the parts' other columns.
    pub(crate) fn with_parts(&self, parts: Vec<Self>) -> Result<Self> {
        let (named, firsts) = (Self::chained(parts)?.sorted(&Order::new_by([ROW.to_owned()]))?, self.first_rows());
        let widen = |named: Batch| {
            let mut theirs = named.load()?;
            let rows: Vec<_> = theirs.drop_in_place(ROW)?.idx()?.into_no_null_iter().map(|row| row as usize).collect();
            let (mut batches, mut done) = (Vec::new(), 0);
            while batches.is_empty() || done < rows.len() {
                let nth = firsts.partition_point(|&first| first <= rows.get(done).copied().unwrap_or(0)) - 1;
                let (batch, range) = (&self.batches[nth], firsts[nth]..firsts[nth] + self.batches[nth].rows);
                let run = &rows[done..rows.partition_point(|&row| row < range.end)];
                let ours = match run.iter().copied().eq(range.clone()) {
                    true => batch.clone(),
                    false => {
                        let within = run.iter().map(|row| (row - range.start) as IdxSize).collect();
                        self.hold(batch.load()?.take(&IdxCa::from_vec("".into(), within))?)?
                    }
                };
                batches.push(ours.beside(&self.hold(theirs.slice(done as i64, run.len()))?));
                done += run.len();
            }
            Ok(batches)
        };
        self.with_batches(in_turn(named.batches.into_iter(), widen)?.concat())
    }

    /// Equal rows keep their order.
    pub(crate) fn sorted(self, order: &Order) -> Result<Self> {
        let sort = |part: Self| {
            let Some(rows) = order.rows(&part.evaluate_all_by_row(order.keys.clone())?)? else { return Ok(part) };
            let sorted = part.by_column(rows.len(), |values| gathered(values, &rows))?;
            Ok(Self { traits: part.traits.clone(), ..part.fresh(sorted)? })
        };
        let count = self.parts_needed();
        if order.keys.is_empty() {
            return Ok(self);
        } else if count == 1 {
            return sort(self);
        }
        // Bytes that sort as the keys do. With each row's number beside them, no run of equal keys overfills a part.
        let encode = |frame: &DataFrame| -> Result<_> {
            let keys = evaluate(frame, &order.keys)?;
            Ok(_get_rows_encoded_arr(keys.columns(), &order.descending, &order.nulls_last, false)?)
        };
        let step = self.rows().div_ceil(count * SAMPLES_PER_PART);
        let sample = |frame: &DataFrame, first: usize| {
            // Rows at even intervals would show one side alone of a ledger whose debits and credits take turns.
            let is_drawn = |row: &usize| xxh3_64(&row.to_le_bytes()).is_multiple_of(step as u64) || *row == 0;
            let rows: Vec<_> = (first..first + frame.height()).filter(is_drawn).collect();
            let within = rows.iter().map(|row| (row - first) as IdxSize).collect();
            let keys = encode(&frame.take(&IdxCa::from_vec("".into(), within))?)?;
            Ok(keys.values_iter().map(<[u8]>::to_vec).zip(rows).collect::<Vec<_>>())
        };
        let mut samples = self.narrowed_for(&order.keys).survey(sample)?.concat();
        samples.sort_unstable();
        let limits: Vec<_> = (1..count).map(|at| &samples[at * samples.len() / count]).collect();
        let parts = self.deal(count, |frame, first| {
            let part = |ours: (&[u8], usize)| limits.partition_point(|(key, row)| (&key[..], *row) < ours);
            Ok(encode(frame)?.values_iter().zip(first..).map(part).collect())
        })?;
        Self::chained(parts.into_iter().map(sort).collect::<Result<_>>()?)
    }

    /// One or more tables with the same columns, below each other.
    pub(crate) fn chained(parts: Vec<Self>) -> Result<Self> {
        parts[0].with_batches(parts.iter().flat_map(|part| part.batches.clone()).collect())
    }

    /// `part_of` gets a batch and the number of its first row, and gives each row's part.
    pub(crate) fn deal(
        self,
        count: usize,
        part_of: impl Fn(&DataFrame, usize) -> Result<Vec<usize>> + Sync,
    ) -> Result<Vec<Self>> {
        // Pieces share their text, so either all stay in memory or none.
        let stays = self.store.has_room(self.bytes());
        let (empty, firsts) = (self.without_rows()?, self.first_rows());
        let (mut batches, mut parts) = (self.batches.into_iter().zip(firsts).peekable(), vec![Vec::new(); count]);
        let wave_bytes = self.store.work_bytes().clamp(WAVE_BYTES[0], WAVE_BYTES[1]);
        while batches.peek().is_some() {
            let (mut wave, mut bytes) = (Vec::new(), 0);
            while let Some(next) = batches.next_if(|_| bytes < wave_bytes) {
                bytes += next.0.bytes() + DEALING_BYTES_PER_ROW * next.0.rows;
                wave.push(next);
            }
            let assign = |(batch, first): (Batch, usize)| {
                let frame = batch.load()?;
                Ok((part_of(&frame, first)?, frame))
            };
            let (mut rows, mut whole) = (vec![Vec::new(); count], empty.collect_all()?);
            for (assigned, frame) in in_turn(wave.into_iter(), assign)? {
                assigned.into_iter().zip(whole.height() as IdxSize..).for_each(|(part, row)| rows[part].push(row));
                whole.vstack_mut_owned(frame)?;
            }
            whole.rechunk_mut_par();
            let piece = |(rows, part): (Vec<IdxSize>, &mut Vec<Batch>)| {
                if !rows.is_empty() {
                    let piece = whole.take(&IdxCa::from_vec("".into(), rows))?;
                    part.push(if stays { empty.hold(piece)? } else { empty.store.spill(piece)? });
                }
                Ok(())
            };
            in_turn(rows.into_iter().zip(&mut parts), piece)?;
        }
        parts
            .into_iter()
            .map(|part| if part.is_empty() { Ok(empty.clone()) } else { empty.with_batches(part) })
            .collect()
    }
}
