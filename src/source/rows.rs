//! Gathers a service's rows into typed batches. A column of several kinds goes by way of text, which loses nothing.

use polars::prelude::*;

use crate::database::{Builder, Cell, Kind, as_text};
use crate::names::{from_headings, quoted};
use crate::table::{Batch, Convention, Origin, Places};
use crate::value::{Calendar, Conversion, DateStyle, MAX_DIGITS, Mark, Number, decimal_type};
use crate::{ColumnType, Context, Result, Table};

const BATCH_ROWS: usize = 1 << 16;
const BATCH_BYTES: usize = 32 << 20;

/// A column as its server describes it.
#[derive(Clone)]
pub(super) struct Heading {
    pub name: String,
    /// `None` where only the values tell.
    pub kind: Option<Kind>,
    /// The server's own type, if writing it back needs that.
    pub native: Option<String>,
}

/// What all batches of a column have held.
#[derive(Default, Clone, Copy)]
struct Seen {
    /// A bit for each [`Kind`].
    kinds: u16,
    placeholders: usize,
    places: usize,
    whole_digits: usize,
}

impl Seen {
    fn is_among(&self, kinds: &[Kind]) -> bool {
        kinds.iter().fold(self.kinds, |others, kind| others & !(1 << *kind as u16)) == 0
    }

    fn merge(self, other: Self) -> Self {
        Self {
            kinds: self.kinds | other.kinds,
            placeholders: self.placeholders + other.placeholders,
            places: self.places.max(other.places),
            whole_digits: self.whole_digits.max(other.whole_digits),
        }
    }

    fn measure(&mut self, values: &Column) {
        if let Ok(decimals) = values.decimal() {
            let (digits, places) = (decimals.physical(), decimals.scale());
            let largest = [digits.min(), digits.max()].into_iter().flatten().map(i128::abs).max().unwrap_or(0);
            let whole_digits = Number { digits: largest, places: places as u8 }.whole_digits();
            *self = self.merge(Self { places, whole_digits, ..Self::default() });
        } else if values.dtype().is_string() && self.is_among(&[Kind::Decimal]) {
            self.whole_digits = MAX_DIGITS + 1;
        }
    }

    /// The type that the batches have or widen to, and else the types that their text may have.
    fn dtype(&self, described: Option<Kind>) -> Result<DataType, &'static [ColumnType]> {
        use Kind::*;
        let only = [Boolean, Integer, Decimal, Float, Date, Datetime, Instant, Text, Bytes]
            .into_iter()
            .find(|kind| self.is_among(&[*kind]));
        match only {
            _ if self.kinds == 0 => Ok(described.unwrap_or(Text).dtype()),
            Some(Decimal) if self.whole_digits + self.places <= MAX_DIGITS => Ok(decimal_type(self.places)),
            Some(Decimal) => Err(&[]),
            Some(kind) => Ok(kind.dtype()),
            None if self.is_among(&[Integer, Float]) => Err(&[ColumnType::Float, ColumnType::Decimal]),
            None if self.is_among(&[Integer, Float, Decimal]) => Err(&[ColumnType::Decimal]),
            None if self.is_among(&[Date, Datetime]) || self.is_among(&[Date, Instant]) => Err(&[ColumnType::Datetime]),
            None => Err(&[]),
        }
    }
}

struct Filling {
    builder: Builder,
    rows: usize,
    seen: Seen,
}

pub(super) struct Rows<'a> {
    context: &'a Context<'a>,
    columns: Vec<Filling>,
    /// What the batch that is being filled has.
    rows: usize,
    bytes: usize,
    batches: Vec<Batch>,
}

impl<'a> Rows<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, columns: Vec::new(), rows: 0, bytes: 0, batches: Vec::new() }
    }

    fn column(&mut self, at: usize) -> &mut Filling {
        if self.columns.len() <= at {
            self.columns.resize_with(at + 1, || Filling { builder: Builder::Nulls(0), rows: 0, seen: Seen::default() });
        }
        &mut self.columns[at]
    }

    pub fn is_set(&mut self, at: usize) -> bool {
        self.column(at).rows > self.rows
    }

    /// Sets a cell of the current row, once. `None` is a placeholder, such as NaN. Other cells stay null.
    #[inline]
    pub fn set(&mut self, at: usize, cell: Option<Cell>) -> Result<()> {
        let row = self.rows;
        self.bytes += match cell {
            Some(Cell::Text(text)) => text.len(),
            Some(Cell::Bytes(bytes)) => bytes.len(),
            _ => 8,
        };
        let column = self.column(at);
        let Some(cell) = cell else {
            column.seen.placeholders += 1;
            return Ok(());
        };
        (column.rows..row).for_each(|_| column.builder.push_null());
        column.rows = row + 1;
        column.seen.kinds |= 1 << cell.kind() as u16;
        column.builder.push(cell)
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        if self.rows == BATCH_ROWS || self.bytes > BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let finish = |(at, column): (usize, &mut Filling)| {
            (std::mem::take(&mut column.rows)..rows).for_each(|_| column.builder.push_null());
            let values = std::mem::replace(&mut column.builder, Builder::Nulls(0)).finish()?;
            column.seen.measure(&values);
            Ok(values.with_name(at.to_string().into()))
        };
        let columns = self.columns.iter_mut().enumerate().map(finish).collect::<Result<_>>()?;
        self.batches.push(self.context.store.hold(DataFrame::new(rows, columns)?)?);
        self.bytes = 0;
        Ok(())
    }

    /// One or more parts, below each other.
    pub fn finish(mut parts: Vec<Self>, headings: &[Heading], origin: Origin) -> Result<Table> {
        parts.iter_mut().try_for_each(Self::flush)?;
        let (context, names) = (parts[0].context, from_headings(headings.iter().map(|heading| heading.name.as_str())));
        let seen_in = |at: usize| parts.iter().filter_map(move |part| Some(part.columns.get(at)?.seen));
        let seen: Vec<_> = (0..names.len()).map(|at| seen_in(at).fold(Seen::default(), Seen::merge)).collect();
        let dtypes: Vec<_> = seen.iter().zip(headings).map(|(seen, heading)| seen.dtype(heading.kind)).collect();
        let (places, mut first) = (Places::new(context.store, origin), 1);
        let name_columns = |batch: Batch| {
            let frame = batch.load()?;
            let mut named = Vec::new();
            for (at, (name, dtype)) in names.iter().zip(&dtypes).enumerate() {
                let values = match (frame.columns().get(at).filter(|values| !values.dtype().is_null()), dtype) {
                    (None, _) => Column::full_null("".into(), batch.rows, dtype.as_ref().unwrap_or(&DataType::String)),
                    (Some(values), Ok(dtype)) => values.strict_cast(dtype)?,
                    (Some(values), Err(_)) => {
                        StringChunked::with_chunk("".into(), as_text(values)?.freeze()).into_column()
                    }
                };
                named.push(values.with_name(name.into()));
            }
            named.push(places.column(first..first + batch.rows));
            first += batch.rows;
            context.store.hold(DataFrame::new(batch.rows, named)?)
        };
        let batches = parts.into_iter().flat_map(|part| part.batches).map(name_columns).collect::<Result<_>>()?;
        let mut table = Table::from_batches(context.store, batches)?;
        let dates = DateStyle { order: None, calendar: Some(Calendar::Gregorian) };
        table.set_convention(Convention { dates, decimal: Some(Mark::Point), ..Convention::default() });
        let mut typed = Vec::new();
        for (((name, heading), dtype), seen) in names.iter().zip(headings).zip(dtypes).zip(seen) {
            context.note_missing(name, seen.placeholders);
            let conversions =
                dtype.as_ref().err().into_iter().copied().flatten().map(|&to| Conversion::to(to, &table, name));
            let fits = |conversion: &Conversion| conversion.bad.rows.is_empty() && conversion.missing == 0;
            match conversions.into_iter().find(|conversion| conversion.as_ref().map_or(true, fits)).transpose()? {
                Some(conversion) => typed.push(conversion),
                None if dtype.as_ref().is_ok_and(|dtype| !dtype.is_string()) => {}
                None if dtype.is_ok() && heading.kind.is_none_or(|kind| kind == Kind::Text) => {}
                None => context.note(format!("{} stays text, since no type holds all of its values", quoted(name))),
            }
        }
        let mut table = table.with_converted(typed)?;
        table.traits.conventions.clear();
        table.traits.natives = names
            .into_iter()
            .zip(headings)
            .filter_map(|(name, heading)| Some((name, heading.native.clone()?)))
            .collect();
        Ok(table)
    }
}
