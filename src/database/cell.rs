//! One value between a database and a table.

use std::fmt;

use chrono::{DateTime, NaiveDate, Timelike};
use polars::prelude::*;
use polars_arrow::array::{BinaryViewArray, BooleanArray, PrimitiveArray, Utf8ViewArray};
use serde::{Deserialize, Serialize};

use crate::table::escaped;
use crate::value::{Calendar, DateOrder, DateStyle, Number, Time, decimal_type, iso_date, scale_of};
use crate::{Result, Table};

const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

/// The types that every database has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Boolean,
    Integer,
    Decimal,
    Float,
    Date,
    Datetime,
    /// A time in UTC.
    Instant,
    Text,
    Bytes,
}

impl Kind {
    /// The kind that holds every value of a type.
    pub fn of(dtype: &DataType) -> Self {
        match dtype {
            DataType::Boolean => Self::Boolean,
            DataType::Decimal(..) | DataType::UInt64 | DataType::Int128 | DataType::UInt128 => Self::Decimal,
            DataType::Date => Self::Date,
            DataType::Datetime(_, None) => Self::Datetime,
            DataType::Datetime(_, Some(_)) => Self::Instant,
            DataType::Binary => Self::Bytes,
            _ if dtype.is_integer() => Self::Integer,
            _ if dtype.is_float() => Self::Float,
            _ => Self::Text,
        }
    }

    pub fn dtype(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Decimal => decimal_type(0),
            Self::Float => DataType::Float64,
            Self::Date => DataType::Date,
            Self::Datetime => DataType::Datetime(TimeUnit::Microseconds, None),
            Self::Instant => DataType::Datetime(TimeUnit::Microseconds, Some(TimeZone::UTC)),
            Self::Text => DataType::String,
            Self::Bytes => DataType::Binary,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal | Self::Float)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Boolean(bool),
    Integer(i64),
    Decimal(Number),
    Float(f64),
    /// Days since 1970.
    Date(i32),
    /// Microseconds since 1970.
    Datetime(i64),
    Instant(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub fn kind(self) -> Kind {
        match self {
            Self::Boolean(_) => Kind::Boolean,
            Self::Integer(_) => Kind::Integer,
            Self::Decimal(_) => Kind::Decimal,
            Self::Float(_) => Kind::Float,
            Self::Date(_) => Kind::Date,
            Self::Datetime(_) => Kind::Datetime,
            Self::Instant(_) => Kind::Instant,
            Self::Text(_) => Kind::Text,
            Self::Bytes(_) => Kind::Bytes,
        }
    }

    /// Equal for equal numbers.
    pub fn trimmed(self) -> Self {
        if let Self::Decimal(number) = self { Self::Decimal(number.trimmed()) } else { self }
    }

    /// Reads what a server printed. It stays text if it is not of the kind, and is `None` if it only stands for no value.
    pub fn parse(text: &'a str, kind: Kind) -> Option<Self> {
        let decimal = || Number::parse(text).map(Self::Decimal);
        let cell = match kind {
            Kind::Text | Kind::Bytes | Kind::Boolean => return Some(Self::Text(text)),
            Kind::Integer => text.parse().ok().map(Self::Integer).or_else(decimal),
            Kind::Decimal => decimal(),
            Kind::Float => text.parse().ok().map(Self::Float),
            Kind::Date | Kind::Datetime | Kind::Instant => {
                Self::usual_time(text, kind).or_else(|| Self::any_time(text))
            }
        };
        let is_placeholder =
            || text.starts_with("0000-00-00") || ["NaN", "Infinity"].contains(&text.trim_start_matches('-'));
        cell.or_else(|| (!is_placeholder()).then_some(Self::Text(text)))
    }

    /// `2024-01-31`, perhaps with ` 10:00:00` and up to six places.
    fn usual_time(text: &str, kind: Kind) -> Option<Self> {
        let (date, clock) = text.split_at_checked(10)?;
        let days = iso_date(date).or_else(|| Some(date.parse::<NaiveDate>().ok()?.to_epoch_days()))?;
        let number = |digits: &[u8]| {
            digits
                .iter()
                .try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0')))
        };
        let &[b' ', h1, h2, b':', m1, m2, b':', s1, s2, ref fraction @ ..] = clock.as_bytes() else {
            return clock.is_empty().then_some(Self::Date(days));
        };
        let micros = match fraction {
            [] => 0,
            [b'.', digits @ ..] if digits.len() <= 6 => number(digits)? * 10i64.pow(6 - digits.len() as u32),
            _ => return None,
        };
        let part = |digits: [u8; 2], limit: i64| number(&digits).filter(|&part| part < limit);
        let seconds =
            ((i64::from(days) * 24 + part([h1, h2], 24)?) * 60 + part([m1, m2], 60)?) * 60 + part([s1, s2], 60)?;
        let micros = seconds * MICROS_PER_SECOND + micros;
        Some(if kind == Kind::Instant { Self::Instant(micros) } else { Self::Datetime(micros) })
    }

    fn any_time(text: &str) -> Option<Self> {
        let time = Self::iso_time(text)?;
        let micros = time.resolve(None).filter(|time| time.nanosecond() % 1000 == 0)?.and_utc().timestamp_micros();
        Some(if time.offset.is_some() { Self::Instant(micros) } else { Self::Datetime(micros) })
    }

    /// A time that starts with its year.
    pub fn iso_time(text: &str) -> Option<Time> {
        let style = DateStyle { order: Some(DateOrder::Ymd), calendar: Some(Calendar::Gregorian) };
        Time::parse(text, style, false).filter(|_| text.as_bytes().get(4) == Some(&b'-'))
    }
}

/// As SQL writes it.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Decimal(value) => value.fmt(f),
            Self::Float(value) if value != 0.0 && !(1e-7..1e21).contains(&value.abs()) => write!(f, "{value:e}"),
            Self::Float(value) => value.fmt(f),
            Self::Date(days) => match NaiveDate::from_epoch_days(days) {
                Some(date) => date.fmt(f),
                None => days.fmt(f),
            },
            Self::Datetime(micros) => match DateTime::from_timestamp_micros(micros) {
                Some(time) => time.naive_utc().fmt(f),
                None => micros.fmt(f),
            },
            Self::Instant(micros) => write!(f, "{}+00:00", Self::Datetime(micros)),
            Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => f.write_str(&escaped(bytes)),
        }
    }
}

/// A column of a batch, whose type is that of a [`Kind`].
pub enum Cells {
    Boolean(BooleanArray),
    Decimal(PrimitiveArray<i128>, u8),
    Float(PrimitiveArray<f64>),
    Date(PrimitiveArray<i32>),
    Ticks(PrimitiveArray<i64>, Kind),
    Text(Utf8ViewArray),
    Bytes(BinaryViewArray),
}

impl Cells {
    pub fn of(values: &Column) -> Result<Self> {
        let plain = values.as_materialized_series().to_physical_repr().rechunk();
        Ok(match Kind::of(values.dtype()) {
            Kind::Boolean => Self::Boolean(plain.bool()?.downcast_as_array().clone()),
            Kind::Decimal => {
                Self::Decimal(plain.i128()?.downcast_as_array().clone(), scale_of(values.dtype()).unwrap_or(0) as u8)
            }
            Kind::Float => Self::Float(plain.f64()?.downcast_as_array().clone()),
            Kind::Date => Self::Date(plain.i32()?.downcast_as_array().clone()),
            Kind::Text => Self::Text(plain.cast(&DataType::String)?.str()?.downcast_as_array().clone()),
            Kind::Bytes => Self::Bytes(plain.binary()?.downcast_as_array().clone()),
            kind => Self::Ticks(plain.i64()?.downcast_as_array().clone(), kind),
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<Cell<'_>> {
        use polars_arrow::array::StaticArray;
        match self {
            Self::Boolean(values) => StaticArray::get(values, row).map(Cell::Boolean),
            Self::Decimal(values, places) => {
                values.get(row).map(|digits| Cell::Decimal(Number { digits, places: *places }))
            }
            Self::Float(values) => values.get(row).map(Cell::Float),
            Self::Date(values) => values.get(row).map(Cell::Date),
            Self::Ticks(values, Kind::Integer) => values.get(row).map(Cell::Integer),
            Self::Ticks(values, Kind::Datetime) => values.get(row).map(Cell::Datetime),
            Self::Ticks(values, _) => values.get(row).map(Cell::Instant),
            Self::Text(values) => StaticArray::get(values, row).map(Cell::Text),
            Self::Bytes(values) => StaticArray::get(values, row).map(Cell::Bytes),
        }
    }
}

/// Gives `take` the visible cells of each row, in order. Every column has the type of a [`Kind`].
pub fn each_row(table: &Table, mut take: impl FnMut(&[Option<Cell>]) -> Result<()>) -> Result<()> {
    let names = table.names();
    for frame in table.frames() {
        let frame = frame?;
        let columns = names.iter().map(|name| Cells::of(frame.column(name)?)).collect::<Result<Vec<_>>>()?;
        let mut cells = Vec::new();
        for row in 0..frame.height() {
            cells.clear();
            cells.extend(columns.iter().map(|column| column.get(row)));
            take(&cells)?;
        }
    }
    Ok(())
}
