//! A column's values as cells. What a cell's number cannot hold becomes text.

use polars::prelude::*;
use unicode_width::UnicodeWidthStr;

use crate::expr::exact::digits;
use crate::value::{Number, POWERS_OF_TEN, scale_of};
use crate::{Result, Table, texts};

pub const MAX_CHARS: usize = 32_767;

/// The digits that a cell keeps.
const DIGITS: usize = 15;

/// A number may lose digits past this place, as a quotient must, and still be a number.
const KEPT_PLACES: usize = 9;

/// The serial numbers of 1 January 1970, of 1 March 1900 and of the year 10000.
const UNIX_EPOCH: f64 = 25_569.0;
const SERIALS: std::ops::Range<f64> = 61.0..2_958_466.0;

pub enum Cell<'a> {
    Blank,
    Number(f64),
    Boolean(bool),
    Text(&'a str),
}

/// The number format of a column.
pub fn format(table: &Table, name: &str) -> Result<Option<String>> {
    Ok(Some(match table.dtype(name)? {
        DataType::Decimal(_, scale @ 1..=KEPT_PLACES) => format!("#,##0.{}", "0".repeat(*scale)),
        DataType::Decimal(_, 1..) => format!("#,##0.00{}", "#".repeat(KEPT_PLACES - 2)),
        DataType::Date => "yyyy-mm-dd".to_owned(),
        DataType::Datetime(..) => "yyyy-mm-dd hh:mm:ss".to_owned(),
        dtype if scale_of(dtype).is_some() => "0".to_owned(),
        _ => return Ok(None),
    }))
}

pub struct Cells {
    /// NaN where the cell is not a number.
    numbers: Vec<f64>,
    booleans: Option<BooleanChunked>,
    texts: Option<StringChunked>,
    /// In characters.
    pub width: usize,
    pub rounded: usize,
}

impl Cells {
    pub fn new(values: &Column) -> Result<Self> {
        let mut cells = Self { numbers: Vec::new(), booleans: None, texts: None, width: 0, rounded: 0 };
        let serial = |days: f64| Some(days + UNIX_EPOCH).filter(|serial| SERIALS.contains(serial));
        let ticks = || Ok::<_, PolarsError>(values.to_physical_repr().cast(&DataType::Int64)?.i64()?.clone());
        let numbers: Vec<Option<f64>> = match values.dtype() {
            DataType::Boolean => {
                return Ok(Self {
                    booleans: Some(values.bool()?.rechunk().into_owned()),
                    width: "FALSE".len(),
                    ..cells
                });
            }
            DataType::Date => {
                cells.width = "2024-01-31".len();
                ticks()?.iter().map(|days| serial(days? as f64)).collect()
            }
            DataType::Datetime(unit, _) => {
                cells.width = "2024-01-31 23:59:59".len();
                let per_milli = match unit {
                    TimeUnit::Milliseconds => 1,
                    TimeUnit::Microseconds => 1_000,
                    TimeUnit::Nanoseconds => 1_000_000,
                };
                // A cell keeps milliseconds.
                ticks()?
                    .iter()
                    .map(|ticks| {
                        serial((ticks.filter(|ticks| ticks % per_milli == 0)? / per_milli) as f64 / 86_400_000.0)
                    })
                    .collect()
            }
            dtype if dtype.is_float() => {
                cells.width = 12;
                crate::table::widen(values, &DataType::Float64)?
                    .f64()?
                    .iter()
                    .map(|float| float.filter(|float| float.is_finite()))
                    .collect()
            }
            dtype if dtype.is_numeric() => {
                let (digits, scale) = digits(values)?;
                let (least, most) = digits.min_max().unwrap_or_default();
                let whole = Number { digits: most.max(-least), places: scale as u8 }.whole_digits();
                cells.width = whole + whole / 3 + scale.min(KEPT_PLACES) + 2;
                digits.iter().map(|digits| cells.exact(Number { digits: digits?, places: scale as u8 })).collect()
            }
            _ => Vec::new(),
        };
        if numbers.iter().flatten().count() + values.null_count() < values.len() {
            let texts = texts(values)?.rechunk().into_owned();
            let widest =
                texts.iter().flatten().filter(|text| text.len() > cells.width).map(UnicodeWidthStr::width).max();
            (cells.width, cells.texts) = (cells.width.max(widest.unwrap_or(0)), Some(texts));
        }
        cells.numbers = numbers.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect();
        Ok(cells)
    }

    fn exact(&mut self, mut number: Number) -> Option<f64> {
        let fits = |number: Number| number.digits.abs() < POWERS_OF_TEN[DIGITS];
        if !fits(number) {
            number = number.trimmed();
        }
        if !fits(number) {
            let excess = number.digits.unsigned_abs().ilog10() as usize + 1 - DIGITS;
            let places = usize::from(number.places).checked_sub(excess).filter(|&places| places >= KEPT_PLACES)?;
            number = Number { digits: number.at_scale(places)?, places: places as u8 };
            self.rounded += 1;
        }
        // From 64 bits, the processor converts without a call.
        let unit = POWERS_OF_TEN[usize::from(number.places)];
        Some(number.digits as i64 as f64 / i64::try_from(unit).map_or_else(|_| unit as f64, |unit| unit as f64))
    }

    pub fn get(&self, row: usize) -> Cell<'_> {
        match (self.numbers.get(row), &self.texts, &self.booleans) {
            (Some(number), ..) if !number.is_nan() => Cell::Number(*number),
            (_, Some(texts), _) => texts.get(row).map_or(Cell::Blank, Cell::Text),
            (_, _, Some(booleans)) => booleans.get(row).map_or(Cell::Blank, Cell::Boolean),
            _ => Cell::Blank,
        }
    }
}
