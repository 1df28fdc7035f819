//! Turns a column of text into a type. A survey of the whole column comes first: it settles the
//! scale or the order of dates, and finds the values that do not fit.

use std::borrow::Cow;

use chrono::Timelike;
use polars::prelude::*;
use serde::Deserialize;

use super::{Amount, DateOrder, MAX_DIGITS, Mark, Number, Reading, Time, decimal_type, is_missing};
use crate::table::Convention;
use crate::{BadValues, Result, Table};

/// A type that a job can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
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

/// A surveyed column.
pub struct Conversion {
    /// The column in its new type, with null for each bad value.
    pub expr: Expr,
    pub bad: BadValues,
    /// How many cells hold a word for a missing value.
    pub missing: usize,
    /// The bad values are only ambiguous, so rejecting their rows would mend nothing.
    pub is_unsettled: bool,
}

/// What a survey has seen in some rows.
#[derive(Default)]
struct Seen {
    bad: Vec<usize>,
    missing: usize,
    places: usize,
    whole_digits: usize,
    /// Whether some date needs the day first, and some the month.
    orders: [bool; 2],
    /// The rows whose value has two readings.
    open: Vec<usize>,
    has_open_commas: bool,
    /// The decimal marks that values have shown.
    marks: [bool; 2],
    has_clock: bool,
    has_nanos: bool,
    /// Whether some time has no offset, and some has one.
    zones: [bool; 2],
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
            ..self
        }
    }
}

/// One column to convert.
struct Source<'a> {
    table: &'a Table,
    name: &'a str,
}

impl Conversion {
    pub fn to(target: ColumnType, table: &Table, name: &str) -> Result<Self> {
        let (source, mark) = (Source { table, name }, table.traits.convention(name).decimal);
        match target {
            ColumnType::Text => Ok(source.finish(table.as_written(name), Seen::default(), "", "")),
            ColumnType::Integer => source.simple::<Int64Type, _>("a whole number", move |text| {
                text.parse().ok().or_else(|| {
                    Number::parse(&pointed(text, mark)?)
                        .map(Number::trimmed)
                        .filter(|n| n.places == 0)?
                        .digits
                        .try_into()
                        .ok()
                })
            }),
            ColumnType::Float => {
                source.simple::<Float64Type, _>("a number", move |text| pointed(text, mark)?.parse::<f64>().ok())
            }
            ColumnType::Boolean => source.simple::<BooleanType, _>("true or false", |text| {
                let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                is_among(["true", "t", "yes", "y", "1"])
                    .then_some(true)
                    .or(is_among(["false", "f", "no", "n", "0"]).then_some(false))
            }),
            ColumnType::Decimal => source.decimals(),
            ColumnType::Date | ColumnType::Datetime => source.times(Some(target), true),
        }
    }

    /// To dates, or to times if any value has a time of day. `compact` allows `20240131`.
    pub fn to_times(table: &Table, name: &str, compact: bool) -> Result<Self> {
        Source { table, name }.times(None, compact)
    }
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
    fn survey(&self, look: impl Fn(&str, usize, &mut Seen) -> Option<()> + Sync) -> Result<Seen> {
        let seen = self.table.survey(|frame, first| {
            let mut seen = Seen::default();
            for (text, row) in Table::written(frame, self.name)?.iter().zip(first..) {
                match text.map(str::trim) {
                    Some(text) if look(text, row, &mut seen).is_some() => {}
                    Some(text) if is_missing(text) => seen.missing += 1,
                    Some(_) => seen.bad.push(row),
                    None => {}
                }
            }
            Ok(seen)
        })?;
        Ok(seen.into_iter().fold(Seen::default(), Seen::merge))
    }

    fn mapped(&self, dtype: DataType, convert: impl Fn(&StringChunked) -> Column + Send + Sync + 'static) -> Expr {
        self.table.as_written(self.name).map(
            move |texts| Ok(convert(texts.str()?).with_name(texts.name().clone())),
            move |_, field| Ok(Field::new(field.name().clone(), dtype.clone())),
        )
    }

    fn finish(&self, expr: Expr, seen: Seen, problem: &str, remedy: &str) -> Conversion {
        let bad = BadValues {
            column: self.name.to_owned(),
            rows: seen.bad,
            problem: problem.to_owned(),
            remedy: remedy.to_owned(),
        };
        Conversion { expr, bad, missing: seen.missing, is_unsettled: false }
    }

    fn simple<P: PolarsPhysicalType, T>(
        &self,
        what: &str,
        parse: impl Fn(&str) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Conversion>
    where
        ChunkedArray<P>: FromIterator<Option<T>> + IntoColumn,
    {
        let seen = self.survey(|text, _, _| parse(text).map(drop))?;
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
        let read = move |text: &str| {
            let bare = Amount::parse(text)
                .filter(|amount| amount.currency.is_empty() && text.contains(|c: char| c.is_ascii_digit()));
            let amount =
                bare.or_else(|| Some(Amount { reading: Reading::Sure(Number::parse(text)?, None), currency: "" }))?;
            amount.agrees_with(stated).then_some(amount.reading)
        };
        let parse = move |text: &str, mark: Option<Mark>| Amount { reading: read(text)?, currency: "" }.value(mark);
        let survey = |mark: Option<Mark>| {
            self.survey(|text, row, seen| {
                let reading = read(text)?;
                if let Reading::Sure(_, Some(mark)) = reading {
                    seen.marks[mark as usize] = true;
                }
                match (Amount { reading, currency: "" }).value(mark) {
                    Some(number) => seen.add(number),
                    None => seen.add_open(row, text.contains(',')),
                }
                Some(())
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

    fn unsettled(&self, seen: Seen, problem: &str, remedy: &str) -> Conversion {
        Conversion {
            is_unsettled: true,
            ..self.finish(lit(NULL), Seen { bad: seen.open, ..Seen::default() }, problem, remedy)
        }
    }

    fn times(&self, target: Option<ColumnType>, compact: bool) -> Result<Conversion> {
        let Convention { dates: stated, is_mixed, .. } = self.table.traits.convention(self.name);
        let mut seen = self.survey(|text, row, seen| {
            let time = Time::parse(text, stated, compact)?;
            if target == Some(ColumnType::Date)
                && (time.clock.unwrap_or_default() != Default::default() || time.offset.unwrap_or(0) != 0)
            {
                return None;
            }
            match time.evidence() {
                Some(order) => seen.orders[usize::from(order == DateOrder::Mdy)] = true,
                None if time.resolve(None).is_none() => seen.open.push(row),
                None => {}
            }
            seen.has_clock |= time.clock.is_some();
            seen.has_nanos |= time.clock.is_some_and(|clock| clock.nanosecond() % 1000 != 0);
            seen.zones[usize::from(time.offset.is_some())] = true;
            Some(())
        })?;
        let order = match seen.orders {
            _ if is_mixed => None,
            [true, false] => Some(DateOrder::Dmy),
            [false, true] => Some(DateOrder::Mdy),
            _ => None,
        };
        let parse = move |text: &str| Time::parse(text, stated, compact)?.resolve(order);
        let is_zoned = seen.zones[1];
        let is_date = target.map_or(!seen.has_clock, |target| target == ColumnType::Date);
        let mut problem = if is_date { "is not a date" } else { "is not a date and time" };
        let mut remedy = "correct it, or list it under `nulls`; two-digit years need `dates`";
        if order.is_none() && !seen.open.is_empty() {
            let remedy = "set `dates: dmy` or `dates: mdy` where the table is read";
            return Ok(self.unsettled(seen, "could have the day or the month first", remedy));
        }
        if !is_date && is_zoned && seen.zones[0] {
            seen.bad = self.survey(|text, _, _| Time::parse(text, stated, compact)?.offset.map(drop))?.bad;
            (problem, remedy) =
                ("is not a time with a zone, as others in the column are", "give every time a zone, or none");
        } else if seen.has_nanos {
            seen.bad = self.survey(|text, _, _| parse(text)?.and_utc().timestamp_nanos_opt().map(drop))?.bad;
            problem = "is not a time between 1678 and 2261, the years that a column with nanoseconds holds";
        }
        let expr = if is_date {
            self.mapped(DataType::Date, move |texts| {
                texts
                    .iter()
                    .map(|text| Some(parse(text?)?.date().to_epoch_days()))
                    .collect::<Int32Chunked>()
                    .into_date()
                    .into_column()
            })
        } else {
            let (has_nanos, zone) = (seen.has_nanos, is_zoned.then_some(TimeZone::UTC));
            let unit = if has_nanos { TimeUnit::Nanoseconds } else { TimeUnit::Microseconds };
            self.mapped(DataType::Datetime(unit, zone.clone()), move |texts| {
                let instants = texts.iter().map(|text| Some(parse(text?)?.and_utc()));
                let ticks = instants.map(|instant| {
                    if has_nanos { instant?.timestamp_nanos_opt() } else { Some(instant?.timestamp_micros()) }
                });
                ticks.collect::<Int64Chunked>().into_datetime(unit, zone.clone()).into_column()
            })
        };
        Ok(self.finish(expr, seen, problem, remedy))
    }
}
