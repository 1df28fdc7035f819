//! Values as text, the way that the source wrote them.
//!
//! A decimal column has one scale, so `1002.1` and `1002.10` become one number. Where that loses
//! something, a hidden column of bytes remembers how each value was written.

use chrono::{Datelike, NaiveDate};
use polars::polars_compute::decimal::DecimalFmtBuffer;
use polars::prelude::*;

use super::{Table, column};
use crate::Result;
use crate::value::{Number, POWERS_OF_TEN, largest, nanos_per_tick, scale_of, write_clock, write_date};

/// The layout of a spelling byte. The flags hold for the whole column.
pub struct Spelling;

impl Spelling {
    /// The bits that count the digits after the mark.
    pub const PLACES: u8 = 0x3f;
    /// Every mark in the column could also be a thousands separator.
    pub const UNSURE: u8 = 0x40;
    /// One number is written in two ways, as account codes may be.
    pub const CLASHING: u8 = 0x80;

    pub fn column(of: &str) -> String {
        format!("\0spelling {of}")
    }
}

/// A column of any type as text.
///
/// # Errors
/// If the type has no text form.
pub fn texts(values: &Column) -> PolarsResult<StringChunked> {
    let name = values.name().clone();
    let text = match values.dtype() {
        DataType::Date => spelled(values.date()?.physical().iter(), write_day),
        dtype @ DataType::Datetime(_, zone) if zone.as_ref().is_none_or(|zone| *zone == TimeZone::UTC) => {
            let (tick, offset) = (nanos_per_tick(dtype).unwrap_or(1), if zone.is_some() { "+00:00" } else { "" });
            spelled(values.datetime()?.physical().iter(), |ticks, text| {
                let (seconds, rest) = (ticks.div_euclid(1_000_000_000 / tick), ticks.rem_euclid(1_000_000_000 / tick));
                write_day(seconds.div_euclid(86_400).try_into().ok()?, text)?;
                text.push('T');
                write_clock(seconds.rem_euclid(86_400) as u32, (rest * tick) as u32, text);
                text.push_str(offset);
                Some(())
            })
        }
        DataType::Datetime(..) => values.datetime()?.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")?,
        DataType::Duration(_) => values.duration()?.to_string("iso")?,
        DataType::Time => values.as_materialized_series().time()?.to_string("%H:%M:%S%.f"),
        DataType::Binary => values.binary()?.iter().map(|bytes| bytes.map(escaped)).collect(),
        // A column of codes with a gap in it comes from pandas as floats.
        DataType::Float32 | DataType::Float64 => {
            values.strict_cast(&DataType::String)?.str()?.apply_values(|text| text.trim_suffix(".0").into())
        }
        dtype if holds_bytes(dtype) => {
            polars_bail!(ComputeError: "column {} holds bytes inside lists, which only Parquet can store", name)
        }
        dtype if dtype.is_nested() => {
            let mut lines = Vec::new();
            JsonWriter::new(&mut lines).finish(&mut values.clone().with_name("v".into()).into_frame())?;
            let lines = String::from_utf8_lossy(&lines);
            lines.lines().map(|line| line.strip_circumfix("{\"v\":", '}').filter(|json| *json != "null")).collect()
        }
        _ => values.strict_cast(&DataType::String)?.str()?.clone(),
    };
    Ok(text.with_name(name))
}

fn write_day(days: i32, text: &mut String) -> Option<()> {
    NaiveDate::from_epoch_days(days).map(|day| write_date(day.year(), day.month(), day.day(), text))
}

fn spelled<T>(values: impl Iterator<Item = Option<T>>, spell: impl Fn(T, &mut String) -> Option<()>) -> StringChunked {
    let (mut texts, mut text) = (StringChunkedBuilder::new("".into(), values.size_hint().0), String::new());
    for value in values {
        text.clear();
        texts.append_option(value.and_then(|value| spell(value, &mut text)).map(|()| &text));
    }
    texts.finish()
}

fn holds_bytes(dtype: &DataType) -> bool {
    match dtype {
        DataType::Struct(fields) => fields.iter().any(|field| holds_bytes(field.dtype())),
        _ => dtype.is_binary() || dtype.inner_dtype().is_some_and(holds_bytes),
    }
}

/// Bytes as PostgreSQL writes them: `\x00ff`.
pub fn escaped(bytes: &[u8]) -> String {
    format!("\\x{}", hex(bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)]))
        .collect()
}

fn respelled(values: &Column, spellings: &Column) -> PolarsResult<StringChunked> {
    let (values, mut buffer) = (values.decimal()?, DecimalFmtBuffer::new());
    let mut text = StringChunkedBuilder::new(values.name().clone(), values.len());
    for (value, spelling) in values.physical().iter().zip(spellings.u8()?.iter()) {
        let places = spelling.map_or(values.scale(), |spelling| usize::from(spelling & Spelling::PLACES));
        let unpadded = value.map(|value| value / POWERS_OF_TEN[values.scale() - places]);
        text.append_option(unpadded.map(|value| buffer.format_dec128(value, places, false, false)));
    }
    Ok(text.finish())
}

impl Table {
    /// One column of a batch, as written.
    pub(crate) fn written(frame: &DataFrame, name: &str) -> Result<StringChunked> {
        let values = frame.column(name)?;
        Ok(frame
            .column(&Spelling::column(name))
            .map_or_else(|_| texts(values), |spellings| respelled(values, spellings))?)
    }

    /// A column as written.
    pub(crate) fn as_written(&self, name: &str) -> Expr {
        let as_text = |field: &Field| Ok(Field::new(field.name().clone(), DataType::String));
        let spelling = Spelling::column(name);
        if self.schema.contains(&spelling) {
            let respell = |columns: &mut [Column]| Ok(respelled(&columns[0], &columns[1])?.into_column());
            column(name).map_many(respell, &[column(&spelling)], move |_, fields| as_text(&fields[0]))
        } else if self.schema.get(name) == Some(&DataType::String) {
            column(name)
        } else {
            column(name).map(|values| Ok(texts(&values)?.into_column()), move |_, field| as_text(field))
        }
    }

    /// Pairs of old and new names, and after them those of their spelling columns.
    pub(crate) fn with_spellings(&self, names: &[(String, String)]) -> Vec<(String, String)> {
        let spellings = names.iter().map(|(old, new)| (Spelling::column(old), Spelling::column(new)));
        names.iter().cloned().chain(spellings.filter(|(old, _)| self.schema.contains(old))).collect()
    }

    /// The unscaled digits of the value that is furthest from 0 in a column of decimals.
    pub(crate) fn largest_digits(&self, name: &str) -> Result<i128> {
        let largest = self.survey_of(name, |frame, _| Ok(largest(frame.column(name)?.decimal()?.physical())))?;
        Ok(largest.into_iter().max().unwrap_or(0))
    }

    /// The whole digits of the largest value in a column of decimals, and the places.
    pub(crate) fn decimal_size(&self, name: &str) -> Result<[usize; 2]> {
        let places = scale_of(self.dtype(name)?).unwrap_or(0);
        Ok([Number { digits: self.largest_digits(name)?, places: places as u8 }.whole_digits(), places])
    }

    /// Whether a column has one of the flags of [`Spelling`].
    pub(crate) fn is_spelled(&self, name: &str, flag: u8) -> Result<bool> {
        let spelling = Spelling::column(name);
        if !self.schema.contains(&spelling) {
            return Ok(false);
        }
        let flagged = self.survey_of(&spelling, |frame, _| {
            Ok(frame.column(&spelling)?.u8()?.iter().flatten().any(|byte| byte & flag != 0))
        })?;
        Ok(flagged.contains(&true))
    }
}
