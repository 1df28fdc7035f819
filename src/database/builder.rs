//! Cells to a column, which turns to text if they are of several kinds.

use polars::prelude::*;
use polars_arrow::array::{MutableArray, MutableBinaryViewArray, MutableBooleanArray, MutablePrimitiveArray};

use super::{Cell, Cells, Kind};
use crate::Result;
use crate::value::{MAX_DIGITS, Number};

pub enum Builder {
    Nulls(usize),
    Boolean(MutableBooleanArray),
    Decimal(Vec<Option<Number>>),
    Float(MutablePrimitiveArray<f64>),
    /// Integers, days or microseconds.
    Whole(MutablePrimitiveArray<i64>, Kind),
    Text(MutableBinaryViewArray<str>),
    Bytes(MutableBinaryViewArray<[u8]>),
}

impl Builder {
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::Boolean => Self::Boolean(MutableBooleanArray::new()),
            Kind::Decimal => Self::Decimal(Vec::new()),
            Kind::Float => Self::Float(MutablePrimitiveArray::new()),
            Kind::Text => Self::Text(MutableBinaryViewArray::new()),
            Kind::Bytes => Self::Bytes(MutableBinaryViewArray::new()),
            kind => Self::Whole(MutablePrimitiveArray::new(), kind),
        }
    }

    pub fn push_null(&mut self) {
        match self {
            Self::Nulls(count) => *count += 1,
            Self::Boolean(values) => values.push_null(),
            Self::Decimal(values) => values.push(None),
            Self::Float(values) => values.push_null(),
            Self::Whole(values, _) => values.push_null(),
            Self::Text(values) => values.push_null(),
            Self::Bytes(values) => values.push_null(),
        }
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) -> Result<()> {
        match (&mut *self, cell) {
            (Self::Boolean(values), Cell::Boolean(value)) => values.push_value(value),
            (Self::Decimal(values), Cell::Decimal(value)) => values.push(Some(value)),
            (Self::Float(values), Cell::Float(value)) => values.push_value(value),
            (Self::Whole(values, Kind::Integer), Cell::Integer(value))
            | (Self::Whole(values, Kind::Datetime), Cell::Datetime(value))
            | (Self::Whole(values, Kind::Instant), Cell::Instant(value)) => values.push_value(value),
            (Self::Whole(values, Kind::Date), Cell::Date(days)) => values.push_value(days.into()),
            (Self::Text(values), Cell::Text(text)) => values.push_value(text),
            (Self::Bytes(values), Cell::Bytes(bytes)) => values.push_value(bytes),
            _ => return self.push_stranger(cell),
        }
        Ok(())
    }

    pub fn push_option(&mut self, cell: Option<Cell>) -> Result<()> {
        match cell {
            Some(cell) => self.push(cell)?,
            None => self.push_null(),
        }
        Ok(())
    }

    #[cold]
    fn push_stranger(&mut self, cell: Cell) -> Result<()> {
        match *self {
            Self::Text(ref mut values) => {
                values.push_value(cell.to_string());
                return Ok(());
            }
            Self::Nulls(count) => {
                *self = Self::new(cell.kind());
                (0..count).for_each(|_| self.push_null());
            }
            _ => *self = Self::Text(as_text(&std::mem::replace(self, Self::Nulls(0)).finish()?)?),
        }
        self.push(cell)
    }

    pub fn finish(self) -> Result<Column> {
        let name = PlSmallStr::EMPTY;
        Ok(match self {
            Self::Nulls(count) => Column::full_null(name, count, &DataType::Null),
            Self::Boolean(values) => BooleanChunked::with_chunk(name, values.freeze()).into_column(),
            Self::Float(values) => Float64Chunked::with_chunk(name, values.freeze()).into_column(),
            Self::Text(values) => StringChunked::with_chunk(name, values.freeze()).into_column(),
            Self::Bytes(values) => BinaryChunked::with_chunk(name, values.freeze()).into_column(),
            Self::Whole(values, kind) => {
                Int64Chunked::with_chunk(name, values.freeze()).into_column().cast(&kind.dtype())?
            }
            Self::Decimal(numbers) => {
                let scale = numbers.iter().flatten().map(|number| usize::from(number.places)).max().unwrap_or(0);
                let digits: Int128Chunked = numbers.iter().map(|number| number.as_ref()?.at_scale(scale)).collect();
                if digits.len() - digits.null_count() == numbers.iter().flatten().count() {
                    digits.into_decimal_unchecked(MAX_DIGITS, scale).into_column()
                } else {
                    numbers
                        .iter()
                        .map(|number| number.map(|number| number.to_string()))
                        .collect::<StringChunked>()
                        .into_column()
                }
            }
        })
    }
}

pub fn as_text(values: &Column) -> Result<MutableBinaryViewArray<str>> {
    let cells = Cells::of(values)?;
    Ok((0..values.len()).map(|row| cells.get(row).map(|cell| cell.to_string())).collect())
}
