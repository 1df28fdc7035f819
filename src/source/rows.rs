//! Gathers a database's rows as text, which loses nothing, and then types each column.

use connectorx::sources::PartitionParser;
use polars::prelude::*;
use polars_arrow::array::MutableBinaryViewArray;

use super::Read;
use crate::names::{from_headings, quoted};
use crate::table::{Batch, Convention, Origin, Places, column};
use crate::value::{Calendar, Conversion, DateStyle};
use crate::{ColumnType, Context, Error, Result, Table};

const BATCH_ROWS: usize = 1 << 16;

/// What a column's cells are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Typed(ColumnType),
    /// Times in UTC, written without an offset.
    Instant,
    Bytes,
}

pub(super) struct Rows<'a> {
    context: &'a Context<'a>,
    places: Places,
    columns: Vec<MutableBinaryViewArray<[u8]>>,
    /// Rows in `columns`, and in `batches`.
    pending: usize,
    held: usize,
    batches: Vec<Batch>,
}

impl<'a> Rows<'a> {
    pub fn new(context: &'a Context<'a>, origin: &str, unit: &'static str) -> Self {
        Self {
            context,
            places: Places::new(context.store, Origin::new(origin, unit)),
            columns: Vec::new(),
            pending: 0,
            held: 0,
            batches: Vec::new(),
        }
    }

    pub fn of_sql(context: &'a Context<'a>, read: &Read) -> Self {
        Self::new(context, read.table.as_deref().unwrap_or("the query's"), "row")
    }

    /// Takes every row that connectorx fetches. `read_row` sets one row's cells.
    pub fn drain<'p, P: PartitionParser<'p>>(
        &mut self,
        mut parser: P,
        failed: impl Fn(P::Error) -> Error,
        read_row: impl Fn(&mut P, &mut Self) -> Result<(), P::Error>,
    ) -> Result<()> {
        loop {
            let (count, is_last) = parser.fetch_next().map_err(&failed)?;
            for _ in 0..count {
                read_row(&mut parser, self).map_err(&failed)?;
                self.end_row()?;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Sets a cell of the current row, and returns whether it was still empty. Others stay null.
    pub fn set(&mut self, column: usize, cell: &[u8]) -> bool {
        if self.columns.len() <= column {
            self.columns.resize_with(column + 1, MutableBinaryViewArray::new);
        }
        let cells = &mut self.columns[column];
        let Some(gap) = self.pending.checked_sub(cells.len()) else { return false };
        if gap > 0 {
            cells.extend_null(gap);
        }
        cells.push_value(cell);
        true
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.pending += 1;
        if self.pending == BATCH_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.pending);
        let freeze = |(at, mut cells): (usize, MutableBinaryViewArray<[u8]>)| {
            cells.extend_null(rows - cells.len());
            BinaryChunked::with_chunk(at.to_string().into(), cells.freeze()).into_column()
        };
        let columns = self.columns.drain(..).enumerate().map(freeze).collect();
        self.batches.push(self.context.store.hold(DataFrame::new(rows, columns)?)?);
        self.held += rows;
        Ok(())
    }

    /// A column keeps its text if a value does not fit its kind.
    pub fn finish(mut self, columns: &[(String, Kind)]) -> Result<Table> {
        self.flush()?;
        let names = from_headings(columns.iter().map(|(name, _)| name.as_str()));
        let mut first = 1;
        let name_columns = |batch: Batch| {
            let frame = batch.load()?;
            let mut named = Vec::new();
            for (at, (name, (_, kind))) in names.iter().zip(columns).enumerate() {
                let cells = frame
                    .columns()
                    .get(at)
                    .cloned()
                    .unwrap_or_else(|| Column::full_null("".into(), batch.rows, &DataType::Binary));
                named.push(
                    if *kind == Kind::Bytes { cells } else { cells.strict_cast(&DataType::String)? }
                        .with_name(name.into()),
                );
            }
            named.push(self.places.column(first..first + batch.rows));
            first += batch.rows;
            self.context.store.hold(DataFrame::new(batch.rows, named)?)
        };
        let mut table = Table::from_batches(
            self.context.store,
            self.batches.into_iter().map(name_columns).collect::<Result<_>>()?,
        )?;
        let dates = DateStyle { order: None, calendar: Some(Calendar::Gregorian) };
        table.set_convention(Convention { dates, ..Convention::default() });
        let typed = names
            .iter()
            .zip(columns)
            .filter_map(|(name, (_, kind))| typed(&table, name, *kind, self.context).transpose());
        let mut table = table.with_columns(typed.collect::<Result<_>>()?)?;
        table.traits.conventions.clear();
        Ok(table)
    }
}

fn typed(table: &Table, name: &str, kind: Kind, context: &Context) -> Result<Option<Expr>> {
    let targets: &[ColumnType] = match &kind {
        Kind::Bytes | Kind::Typed(ColumnType::Text) => return Ok(None),
        Kind::Typed(ColumnType::Integer) => &[ColumnType::Integer, ColumnType::Decimal],
        Kind::Typed(target) => std::slice::from_ref(target),
        Kind::Instant => &[ColumnType::Datetime],
    };
    let is_placeholder =
        |text: &str| text.starts_with("0000-00-00") || text.trim_start_matches('-').eq_ignore_ascii_case("infinity");
    for &target in targets {
        let conversion = Conversion::to(target, table, name)?;
        let placeholders = match conversion.bad.rows.len() {
            0 => 0,
            _ => table
                .survey(|frame, _| {
                    Ok(frame.column(name)?.str()?.iter().flatten().filter(|text| is_placeholder(text)).count())
                })?
                .into_iter()
                .sum(),
        };
        if conversion.bad.rows.len() == placeholders {
            context.note_missing(name, conversion.missing + placeholders);
            let in_utc =
                |times: Expr| times.dt().replace_time_zone(Some(TimeZone::UTC), lit("raise"), NonExistent::Raise);
            return Ok(Some(if kind == Kind::Instant { in_utc(conversion.expr) } else { conversion.expr }));
        }
    }
    context.note(format!("{} stays text, since no type holds all of its values", quoted(name)));
    Ok(Some(column(name)))
}
