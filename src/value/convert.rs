//! Turns a column of text into a type. A survey of the whole column comes first: it settles the
//! scale or the order of dates, and finds the values that do not fit.

use std::borrow::Cow;

use polars::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, MAX_DIGITS, Mark, Number, Numbers, Reading, TimeRules, decimal_type, is_missing};
use crate::parallel::in_turn;
use crate::table::Convention;
use crate::{BadValues, Result, Table};

/// A type that a job can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    #[serde(alias = "string")]
    Text,
    #[serde(alias = "int")]
    Integer,
    Decimal,
    Float,
    #[serde(alias = "bool")]
    Boolean,
    Date,
    #[serde(alias = "timestamp")]
    Datetime,
}

/// A type, as a job would name it.
pub fn type_name(dtype: &DataType) -> String {
    match dtype {
        DataType::String => "text".to_owned(),
        DataType::Boolean => "boolean".to_owned(),
        DataType::Decimal(..) => "decimal".to_owned(),
        DataType::Datetime(..) => "datetime".to_owned(),
        _ if dtype.is_integer() => "integer".to_owned(),
        _ if dtype.is_float() => "float".to_owned(),
        _ => dtype.to_string(),
    }
}

/// A surveyed column.
pub struct Conversion {
    /// The column in its new type, with null for each bad value.
    pub expr: Expr,
    pub bad: BadValues,
    /// How many cells hold a word for a missing value.
    pub missing: usize,
    /// The bad values are only ambiguous, so rejecting their rows would mend nothing.
    pub is_unsettled: bool,
    /// By batch, what `expr` gives but for its type, if the survey has kept that.
    values: Vec<Option<Column>>,
}

/// What a survey has seen in some rows.
#[derive(Default)]
pub(super) struct Seen {
    pub bad: Vec<usize>,
    pub missing: usize,
    pub places: usize,
    pub whole_digits: usize,
    /// Whether some date needs the day first, and some the month.
    pub orders: [bool; 2],
    /// The rows whose value has two readings.
    pub open: Vec<usize>,
    pub has_open_commas: bool,
    /// The decimal marks that values have shown.
    pub marks: [bool; 2],
    pub has_clock: bool,
    pub has_nanos: bool,
    /// Whether some time has no offset, and some has one.
    pub zones: [bool; 2],
    /// Whether some year is of another time than ours in the Buddhist era, and some is of ours.
    pub eras: [bool; 2],
    /// By batch, if they were gathered.
    pub values: Vec<Option<Column>>,
}

impl Seen {
    fn add(&mut self, number: Number) {
        self.places = self.places.max(number.places.into());
        self.whole_digits = self.whole_digits.max(number.whole_digits());
    }

    fn add_open(&mut self, row: usize, has_comma: bool) {
        self.open.push(row);
        self.has_open_commas |= has_comma;
    }

    fn merge(mut self, later: Self) -> Self {
        self.bad.extend(later.bad);
        self.open.extend(later.open);
        self.values.extend(later.values);
        Self {
            missing: self.missing + later.missing,
            places: self.places.max(later.places),
            whole_digits: self.whole_digits.max(later.whole_digits),
            orders: [0, 1].map(|at| self.orders[at] || later.orders[at]),
            has_open_commas: self.has_open_commas || later.has_open_commas,
            marks: [0, 1].map(|at| self.marks[at] || later.marks[at]),
            has_clock: self.has_clock || later.has_clock,
            has_nanos: self.has_nanos || later.has_nanos,
            zones: [0, 1].map(|at| self.zones[at] || later.zones[at]),
            eras: [0, 1].map(|at| self.eras[at] || later.eras[at]),
            ..self
        }
    }
}

/// One column to convert.
pub(super) struct Source<'a> {
    pub table: &'a Table,
    pub name: &'a str,
}

impl Table {
    /// With the columns that were surveyed in it, in their new types.
    pub(crate) fn with_converted(&self, conversions: Vec<Conversion>) -> Result<Self> {
        let (mut exprs, mut gathered) = (Vec::new(), Vec::new());
        for Conversion { expr, values, bad, .. } in conversions {
            match values.into_iter().collect::<Option<Vec<_>>>().filter(|values| !values.is_empty()) {
                Some(values) => gathered.push((bad.column, expr.to_field(self.schema())?.dtype, values)),
                None => exprs.push(expr),
            }
        }
        let batch = |nth: usize| {
            let typed = |(name, dtype, values): &(String, _, Vec<Column>)| {
                Ok(values[nth].strict_cast(dtype)?.with_name(name.into()))
            };
            self.hold(DataFrame::new(self.batches()[nth].rows, gathered.iter().map(typed).collect::<Result<_>>()?)?)
        };
        let gathered = self.with_batches(in_turn(0..self.batches().len(), batch)?)?;
        self.with_columns(exprs)?.with_new(&gathered)
    }
}

impl Conversion {
    pub fn to(target: ColumnType, table: &Table, name: &str) -> Result<Self> {
        let is_written = table.dtype(name)?.is_string();
        let (source, mark) = (
            Source { table, name },
            if is_written { table.traits.convention(name).decimal } else { Some(Mark::Point) },
        );
        match target {
            ColumnType::Text => Ok(source.finish(table.as_written(name), Seen::default(), "", "")),
            ColumnType::Integer => source.simple::<Int64Type, _>("a whole number", move |text| {
                text.parse().ok().or_else(|| {
                    let number = match bare_amount(text, mark) {
                        Some(amount) => amount.value(mark)?,
                        None => Number::parse(&pointed(text, mark)?)?,
                    };
                    Some(number.trimmed()).filter(|number| number.places == 0)?.digits.try_into().ok()
                })
            }),
            ColumnType::Float => source.simple::<Float64Type, _>("a number that a float holds", move |text| {
                let grouped = || bare_amount(text, mark)?.value(mark)?.to_string().parse().ok();
                let float = pointed(text, mark).and_then(|text| text.parse::<f64>().ok()).or_else(grouped)?;
                // A whole number is an id or a count, whose last digits matter.
                let whole = (text.len() > 15)
                    .then(|| Number::parse(text))
                    .flatten()
                    .filter(|_| !text.contains(['.', 'e', 'E']));
                whole.is_none_or(|whole| whole.is_float(float) || whole.digits == float as i128).then_some(float)
            }),
            ColumnType::Boolean => source.simple::<BooleanType, _>("true or false", |text| {
                let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                is_among(["true", "t", "yes", "y", "1"])
                    .then_some(true)
                    .or(is_among(["false", "f", "no", "n", "0"]).then_some(false))
            }),
            ColumnType::Decimal => source.decimals(),
            ColumnType::Date | ColumnType::Datetime => Self::to_times_by(
                TimeRules { target: Some(target), compact: true, ..TimeRules::default() },
                table,
                name,
            ),
        }
    }
}

/// Quicker than `trim` where there is nothing to take off.
#[inline(always)]
fn trimmed(text: &str) -> &str {
    let ends = [text.as_bytes().first(), text.as_bytes().last()];
    if ends.iter().all(|end| end.is_some_and(u8::is_ascii_graphic)) { text } else { text.trim() }
}

/// An amount that has digits and no currency, and that allows the stated mark.
fn bare_amount(text: &str, stated: Option<Mark>) -> Option<Amount<'_>> {
    Amount::parse(text)
        .filter(|amount| amount.currency.is_empty() && text.contains(char::is_numeric) && amount.agrees_with(stated))
}

/// The text with a point as its decimal mark.
fn pointed(text: &str, mark: Option<Mark>) -> Option<Cow<'_, str>> {
    match mark {
        Some(Mark::Comma) => (!text.contains('.')).then(|| text.replace(',', ".").into()),
        _ => Some(text.into()),
    }
}

impl Source<'_> {
    /// `look` returns `None` for a value that does not fit.
    pub fn survey(&self, look: impl Fn(&str, usize, &mut Seen) -> Option<()> + Sync) -> Result<Seen> {
        self.gather(look, |_| None)
    }

    /// As [`Self::survey`]. Where memory allows, `pack` gets each batch's values, so that they need not be read again.
    pub fn gather<T>(
        &self,
        look: impl Fn(&str, usize, &mut Seen) -> Option<T> + Sync,
        pack: impl Fn(Vec<Option<T>>) -> Option<Column> + Sync,
    ) -> Result<Seen> {
        let has_room = self.table.has_room_for_columns();
        let seen = self.table.survey_of(self.name, |frame, first| {
            let (mut seen, mut values) = (Seen::default(), Vec::with_capacity(frame.height()));
            for (text, row) in Table::written(frame, self.name)?.downcast_iter().flatten().zip(first..) {
                let text = text.map(trimmed);
                let value = text.and_then(|text| look(text, row, &mut seen));
                match text.filter(|_| value.is_none()) {
                    Some(text) if is_missing(text) => seen.missing += 1,
                    Some(_) => seen.bad.push(row),
                    None => {}
                }
                values.push(value);
            }
            seen.values.push(has_room.then(|| pack(values)).flatten());
            Ok(seen)
        })?;
        Ok(seen.into_iter().fold(Seen::default(), Seen::merge))
    }

    pub fn mapped(&self, dtype: DataType, convert: impl Fn(&StringChunked) -> Column + Send + Sync + 'static) -> Expr {
        self.table.as_written(self.name).map(
            move |texts| Ok(convert(texts.str()?).with_name(texts.name().clone())),
            move |_, field| Ok(Field::new(field.name().clone(), dtype.clone())),
        )
    }

    pub fn finish(&self, expr: Expr, seen: Seen, problem: &str, remedy: &str) -> Conversion {
        let bad = BadValues {
            column: self.name.to_owned(),
            rows: seen.bad,
            problem: problem.to_owned(),
            remedy: remedy.to_owned(),
        };
        Conversion { values: seen.values, expr, bad, missing: seen.missing, is_unsettled: false }
    }

    fn simple<P: PolarsPhysicalType, T>(
        &self,
        what: &str,
        parse: impl Fn(&str) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Conversion>
    where
        ChunkedArray<P>: FromIterator<Option<T>> + IntoColumn,
    {
        let pack = |values: Vec<_>| Some(values.into_iter().collect::<ChunkedArray<P>>().into_column());
        let seen = self.gather(|text, _, _| parse(text), pack)?;
        let convert = move |texts: &StringChunked| {
            texts.iter().map(|text| parse(text?.trim())).collect::<ChunkedArray<P>>().into_column()
        };
        Ok(self.finish(
            self.mapped(P::get_static_dtype(), convert),
            seen,
            &format!("is not {what}"),
            "correct it, or list it under `nulls`",
        ))
    }

    fn decimals(&self) -> Result<Conversion> {
        let Convention { decimal: stated, points_may_group, is_mixed, .. } = self.table.traits.convention(self.name);
        // The text of a number is our own, with a point.
        let stated = if self.table.dtype(self.name)?.is_string() { stated } else { Some(Mark::Point) };
        let read = move |text: &str| {
            let with_exponent =
                || Some(Reading::Sure(Number::parse(text).filter(|_| text.contains(['e', 'E']))?, None));
            bare_amount(text, stated).map(|amount| amount.reading).or_else(with_exponent)
        };
        let parse = move |text: &str, mark: Option<Mark>| Amount { reading: read(text)?, currency: "" }.value(mark);
        let survey = |mark: Option<Mark>| {
            let look = |text: &str, row, seen: &mut Seen| {
                let reading = read(text)?;
                if let Reading::Sure(_, Some(mark)) = reading {
                    seen.marks[mark as usize] = true;
                }
                let number = Amount { reading, currency: "" }.value(mark);
                match number {
                    Some(number) => seen.add(number),
                    None => seen.add_open(row, text.contains(',')),
                }
                Some(number)
            };
            self.gather(look, |found| {
                let mut numbers = Numbers::with_capacity(found.len());
                found.into_iter().for_each(|number| numbers.push(number.flatten()));
                numbers.into_decimals("").ok()
            })
        };
        let (mut mark, mut seen) = (stated, survey(stated)?);
        if !seen.open.is_empty() {
            mark = match seen.marks {
                [true, false] if !is_mixed => Some(Mark::Point),
                [false, true] if !is_mixed => Some(Mark::Comma),
                [false, false] if !is_mixed && !points_may_group && !seen.has_open_commas => Some(Mark::Point),
                _ => return Ok(self.unsettled(seen, Amount::UNSURE, Amount::UNSURE_REMEDY)),
            };
            seen = survey(mark)?;
        }
        let scale = seen.places;
        let mut problem = "is not a plain number".to_owned();
        if seen.whole_digits + scale > MAX_DIGITS {
            seen = self.survey(|text, _, _| parse(text, mark)?.at_scale(scale).map(drop))?;
            problem = format!("is not a number that fits {MAX_DIGITS} digits with the column's {scale} places");
        }
        let expr = self.mapped(decimal_type(scale), move |texts| {
            let digits: Int128Chunked = texts.iter().map(|text| parse(text?.trim(), mark)?.at_scale(scale)).collect();
            digits.into_decimal_unchecked(MAX_DIGITS, scale).into_column()
        });
        Ok(self.finish(
            expr,
            seen,
            &problem,
            "read amounts with a `parse_money` step; else correct it, or list it under `nulls`",
        ))
    }

    pub fn unsettled(&self, seen: Seen, problem: &str, remedy: &str) -> Conversion {
        Conversion {
            is_unsettled: true,
            ..self.finish(lit(NULL), Seen { bad: seen.open, ..Seen::default() }, problem, remedy)
        }
    }
}
