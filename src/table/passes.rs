//! Passes over a table's batches, in parallel.

use std::ops::Range;

use polars::prelude::*;
use polars_arrow::bitmap::Bitmap;
use rayon::prelude::*;

use super::store::bytes_of;
use super::{Batch, Spelling, Table};
use crate::Result;
use crate::parallel::in_turn;

impl Table {
    /// Changes every batch whole. `change` also gets the number of the batch's first row.
    pub(crate) fn map(self, change: impl Fn(DataFrame, usize) -> Result<DataFrame> + Sync) -> Result<Self> {
        let store = self.store.clone();
        self.map_batches(|batch, first| {
            let frame = batch.load()?;
            drop(batch);
            store.hold(change(frame, first)?)
        })
    }

    fn map_batches(self, change: impl Fn(Batch, usize) -> Result<Batch> + Sync) -> Result<Self> {
        let firsts = self.first_rows();
        let batches = in_turn(self.batches.into_iter().zip(firsts), |(batch, first)| change(batch, first))?;
        Ok(Self { traits: self.traits, ..Self::from_batches(&self.store, batches)? })
    }

    /// Adds or replaces columns, which `make` gives with a finding from the batches of [`Self::only`] those `used`.
    pub(crate) fn amend<T: Send>(
        &self,
        used: &[&str],
        make: impl Fn(&DataFrame, usize) -> Result<(Vec<Column>, T)> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let made = self.only(used).survey(|frame, first| {
            let (columns, finding) = make(frame, first)?;
            Ok((self.hold(DataFrame::new(frame.height(), columns)?)?, finding))
        });
        let (batches, findings) = made?.into_iter().unzip();
        Ok((self.beside(&self.with_batches(batches)?)?, findings))
    }

    /// With a column that follows from the rows' numbers, and so need not be stored.
    pub(crate) fn with_counted(&self, make: impl Fn(Range<usize>) -> Column + Send + Sync + 'static) -> Result<Self> {
        let (one, make) = (make(0..1), Arc::new(make));
        let (row_bytes, schema) = (bytes_of(&one), one.into_frame().schema().clone());
        let count = |(batch, first): (&Batch, usize)| {
            let (rows, make) = (batch.rows, make.clone());
            let read = move |_: &[usize]| Ok(vec![make(first..first + rows)]);
            Batch::deferred(&self.store, rows, schema.clone(), vec![row_bytes * rows], read)
        };
        self.beside(&self.with_batches(self.batches.iter().zip(self.first_rows()).map(count).collect())?)
    }

    /// Keeps the rows whose item of `mask` is true.
    pub(crate) fn keep(self, mask: &[bool]) -> Result<Self> {
        self.keep_bits(&mask.into())
    }

    pub(crate) fn keep_bits(self, mask: &Bitmap) -> Result<Self> {
        if mask.unset_bits() == 0 {
            return Ok(self);
        }
        let store = self.store.clone();
        self.map_batches(|batch, first| {
            batch.filtered(BooleanChunked::from_bitmap("".into(), mask.clone().sliced(first, batch.rows)), &store)
        })
    }

    /// A finding from each batch. Narrow the table first, since all of its columns are read.
    pub(crate) fn survey<T: Send>(&self, look: impl Fn(&DataFrame, usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        in_turn(self.batches.iter().zip(self.first_rows()), |(batch, first)| look(&batch.study()?, first))
    }

    /// As [`Self::survey`], of one column and its spelling.
    pub(crate) fn survey_of<T: Send>(
        &self,
        name: &str,
        look: impl Fn(&DataFrame, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.only(&[name]).survey(look)
    }

    /// Some columns and their spellings.
    pub(crate) fn only(&self, names: &[&str]) -> Self {
        let spellings: Vec<_> = names.iter().map(|name| Spelling::column(name)).collect();
        self.narrowed(names.iter().copied().chain(spellings.iter().map(String::as_str)))
    }

    /// Batches of one column and its spelling, each read when its turn comes.
    pub(crate) fn frames_of(&self, name: &str) -> impl DoubleEndedIterator<Item = Result<DataFrame>> {
        let names = [name.to_owned(), Spelling::column(name)];
        self.batches.iter().map(move |batch| batch.narrowed(names.iter().map(String::as_str)).study())
    }

    /// Every batch, read a few ahead.
    pub(crate) fn frames(&self) -> impl Iterator<Item = Result<DataFrame>> {
        let load = |wave: &[Batch]| wave.par_iter().map(Batch::load).collect::<Vec<_>>();
        self.batches.chunks(rayon::current_num_threads()).flat_map(load)
    }

    /// What `change` makes of each whole column. Only a few of them are read at a time.
    pub(crate) fn by_column(&self, rows: usize, change: impl Fn(&Column) -> Result<Column>) -> Result<DataFrame> {
        const TURNS: usize = 8;
        let (names, mut changed) = (Vec::from_iter(self.schema.iter_names().map(PlSmallStr::as_str)), Vec::new());
        for names in names.chunks(names.len().div_ceil(TURNS).max(1)) {
            for values in self.narrowed(names.iter().copied()).collect_all()?.into_columns() {
                changed.push(change(&values)?);
            }
        }
        Ok(DataFrame::new(rows, changed)?)
    }

    pub(crate) fn null_count(&self, name: &str) -> Result<usize> {
        Ok(self.survey_of(name, |frame, _| Ok(frame.column(name)?.null_count()))?.into_iter().sum())
    }

    /// The least and the greatest value, if the column has 64-bit integers.
    pub(crate) fn integer_range(&self, name: &str) -> Result<Option<(i64, i64)>> {
        if self.dtype(name)? != &DataType::Int64 {
            return Ok(None);
        }
        let ranges = self.survey_of(name, |frame, _| Ok(frame.column(name)?.i64()?.min_max()))?;
        Ok(ranges.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))))
    }
}
