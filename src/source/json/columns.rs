//! The types of JSON's columns. Each chunk is typed on its own, and a column's type is then decided from all.

use indexmap::IndexMap;
use polars::prelude::*;

use crate::parallel::in_turn;
use crate::source::Read;
use crate::source::grid::{Rules, Seen, piece};
use crate::table::{Batch, Convention, Places, RESPELLED, widen};
use crate::value::{Conversion, text_column};
use crate::{ColumnType, Context, Mark, Result, Table};

/// The column of each record's line within its chunk.
pub const LINE: &str = "\0line";

/// What a column has held.
#[derive(Debug, Clone, Copy, Default)]
pub struct Kinds {
    pub has_numbers: bool,
    pub has_fractions: bool,
    pub has_others: bool,
    seen: Seen,
}

impl Kinds {
    pub fn merge(&mut self, other: Self) {
        self.has_numbers |= other.has_numbers;
        self.has_fractions |= other.has_fractions;
        self.has_others |= other.has_others;
        self.seen = self.seen.merge(other.seen);
    }

    pub fn is_null(self) -> bool {
        !self.has_numbers && !self.has_others
    }

    pub fn dtype(self) -> DataType {
        if self.has_numbers && self.has_others { DataType::String } else { self.seen.dtype() }
    }
}

/// How the chunks of a file are typed.
pub struct Typing<'a> {
    pub read: &'a Read,
    /// No other file's text may meet this one's, so what is in quotes may be typed too.
    pub is_alone: bool,
    /// The columns that have proved to be text.
    pub texts: Vec<PlSmallStr>,
}

impl Typing<'_> {
    /// A chunk's cells of one column, in the first type that holds them all.
    pub fn column<'a>(
        &self,
        name: &str,
        cells: impl ExactSizeIterator<Item = Option<&'a str>> + Clone,
        kinds: Kinds,
    ) -> (Column, Kinds) {
        let is_stated = [name, self.read.column_name(name)].iter().any(|name| self.read.states_type(name));
        let (filled, rules) = (cells.clone().map(Option::unwrap_or_default), Rules::of_json(self.read));
        let typed = match (kinds.has_numbers, kinds.has_others) {
            _ if is_stated || self.texts.iter().any(|text| text == name) => None,
            (true, false) => piece::numbers(name, filled, rules).map(|(mut columns, seen)| (columns.remove(0), seen)),
            (false, true) if self.is_alone => piece::words(name, filled, rules).map(|(values, mut seen)| {
                seen.missing += cells.clone().filter(|cell| *cell == Some("")).count();
                (values, seen)
            }),
            _ => None,
        };
        let (values, seen) = typed.unwrap_or_else(|| {
            let seen = if kinds.has_numbers { Seen::text() } else { Seen::of_texts(cells.clone().flatten()) };
            (text_column(name, cells), seen)
        });
        (values, Kinds { seen, ..kinds })
    }
}

/// Batches with the numbers of their first lines, as a table of these columns.
pub fn assemble(
    parts: Vec<(Batch, usize)>,
    columns: &IndexMap<PlSmallStr, Kinds>,
    places: Places,
    context: &Context,
) -> Result<Table> {
    let conform = |(batch, first_line): (Batch, usize)| {
        let others = || columns.iter().filter(|(name, kinds)| batch.schema.get(name) != Some(&kinds.dtype()));
        let frame = batch.narrowed(others().map(|(name, _)| name.as_str())).load()?;
        let conform = |(name, kinds): (&PlSmallStr, &Kinds)| match (frame.column(name), kinds.dtype()) {
            // Text in a typed column is all words for missing values.
            (Ok(values), dtype) if dtype.is_string() || !values.dtype().is_string() => widen(values, &dtype),
            (_, dtype) => Ok(Column::full_null(name.clone(), batch.rows, &dtype)),
        };
        let others = context.store.hold(DataFrame::new(batch.rows, others().map(conform).collect::<Result<_>>()?)?)?;
        let all = batch.beside(&others).narrowed(columns.keys().map(PlSmallStr::as_str));
        Ok(all.beside(&places.after(first_line, batch.narrowed([LINE]), context.store)))
    };
    if parts.is_empty() {
        return Table::from_frame(context.store, places.column(0..0).into_frame());
    }
    Table::from_batches(context.store, in_turn(parts.into_iter(), conform)?)
}

/// Says what is known of the columns, and types those of numbers that are too long for a chunk's types.
pub fn finish(
    mut table: Table,
    columns: &IndexMap<PlSmallStr, Kinds>,
    read: &Read,
    context: &Context,
) -> Result<Table> {
    let mut converted = Vec::new();
    for (name, kinds) in columns {
        let convention = read.convention(Convention::default());
        let decimal = if kinds.has_fractions { Some(Mark::Point) } else { convention.decimal };
        table.traits.conventions.insert(name.to_string(), Convention { decimal, ..convention });
        if !kinds.dtype().is_string() {
            context.note_missing(read.column_name(name), kinds.seen.missing);
            table.traits.natives.extend(kinds.seen.is_respelled.then(|| (name.to_string(), RESPELLED.to_owned())));
        } else if kinds.has_numbers && !kinds.has_others && !read.states_type(name) {
            let survives = |frame: &DataFrame, _| {
                let is_kept = |text: &str| text.ends_with("1e999") || crate::source::typing::survives_as_float(text);
                Ok(frame.column(name)?.str()?.iter().flatten().all(is_kept))
            };
            let targets = [ColumnType::Integer, ColumnType::Decimal, ColumnType::Float];
            for target in targets.into_iter().skip(usize::from(kinds.has_fractions)) {
                let conversion = Conversion::to(target, &table, name)?;
                if conversion.bad.rows.is_empty()
                    && (target != ColumnType::Float || !table.survey_of(name, survives)?.contains(&false))
                {
                    converted.push(conversion);
                    break;
                }
            }
        }
    }
    table.with_converted(converted)
}
