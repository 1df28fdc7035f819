//! Exact numbers, and their plain spellings.

use std::fmt;

use polars::polars_compute::decimal::DecimalFmtBuffer;
use polars::prelude::*;
use polars_arrow::bitmap::BitmapBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most digits that a decimal holds, before and after the mark together.
pub const MAX_DIGITS: usize = 38;

pub const POWERS_OF_TEN: [i128; MAX_DIGITS + 1] = {
    let mut powers = [1; MAX_DIGITS + 1];
    let mut exponent = 1;
    while exponent <= MAX_DIGITS {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
pub enum Mark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl Mark {
    pub(crate) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

pub fn decimal_type(scale: usize) -> DataType {
    DataType::Decimal(MAX_DIGITS, scale)
}

/// The places after the mark of a type that is exact: an integer or a decimal.
pub fn scale_of(dtype: &DataType) -> Option<usize> {
    match dtype {
        DataType::Decimal(_, scale) => Some(*scale),
        _ => dtype.is_integer().then_some(0),
    }
}

/// The greatest magnitude.
pub fn largest(digits: &Int128Chunked) -> i128 {
    let of_array = |array: &polars_arrow::array::PrimitiveArray<i128>| match array.validity() {
        None => array.values().iter().map(|digits| digits.saturating_abs()).max(),
        Some(_) => array.non_null_values_iter().map(i128::saturating_abs).max(),
    };
    digits.downcast_iter().filter_map(of_array).max().unwrap_or(0)
}

/// `digits` over ten to the power of `places`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Number {
    pub digits: i128,
    pub places: u8,
}

impl Number {
    /// Reads any spelling that a program would write, with a point: `+007.50` and `1e-5` too.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text
            .split_once(['e', 'E'])
            .map_or(Some((text, 0)), |(mantissa, exponent)| Some((mantissa, exponent.parse::<i8>().ok()?)))?;
        let unsigned = mantissa.trim_prefix(['-', '+']);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits =
            Self::digits_of(whole.bytes().chain(fraction.bytes())).filter(|_| whole.len() + fraction.len() > 0)?;
        let digits = if mantissa.starts_with('-') { -digits } else { digits };
        match usize::try_from(fraction.len() as i64 - i64::from(exponent)) {
            Ok(places) => (places <= MAX_DIGITS).then_some(Self { digits, places: places as u8 }),
            Err(_) => Some(Self {
                digits: Self { digits, places: 0 }.at_scale(exponent as usize - fraction.len())?,
                places: 0,
            }),
        }
    }

    pub(super) fn digits_of(mut bytes: impl Iterator<Item = u8>) -> Option<i128> {
        bytes.try_fold(0, |digits: i128, byte| {
            (byte.is_ascii_digit() && digits < POWERS_OF_TEN[MAX_DIGITS - 1])
                .then(|| digits.wrapping_mul(10).wrapping_add(i128::from(byte - b'0')))
        })
    }

    /// The shortest decimal that reads back as the float.
    pub fn from_float(float: f64) -> Option<Self> {
        Self::parse(&format!("{float:e}"))
    }

    /// A float to the 15 digits that it is good for, so that a stored 0.1 + 0.2 is 0.3.
    #[inline]
    pub fn from_cell(float: f64) -> Option<Self> {
        let cents = (float * 100.0 + 0.5f64.copysign(float)) as i64;
        if float.abs() < 1e13 && cents as f64 / 100.0 == float {
            let (digits, places) = match (cents % 100, cents % 10) {
                (0, _) => (cents / 100, 0),
                (_, 0) => (cents / 10, 1),
                _ => (cents, 2),
            };
            return Some(Self { digits: digits.into(), places });
        }
        let is_whole = float.fract() == 0.0;
        Self::from_float(if is_whole { float } else { format!("{float:.14e}").parse().ok()? })
    }

    /// Whether the float prints as this number.
    pub fn is_float(self, float: f64) -> bool {
        Self::from_float(float).is_some_and(|printed| printed.trimmed() == self.trimmed())
    }

    /// The digits at another scale, rounded half away from zero, unless they are too many.
    #[inline]
    pub fn at_scale(self, scale: usize) -> Option<i128> {
        let places = usize::from(self.places);
        if scale == places {
            Some(self.digits)
        } else if scale > places {
            let room = POWERS_OF_TEN[MAX_DIGITS.checked_sub(scale - places)?];
            (self.digits.abs() < room).then(|| self.digits.wrapping_mul(POWERS_OF_TEN[scale - places]))
        } else {
            let unit = POWERS_OF_TEN[places - scale];
            Some((self.digits + self.digits.signum() * (unit / 2)) / unit)
        }
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        let places = self.places.max(other.places);
        Some(Self { digits: self.at_scale(places.into())?.checked_add(other.at_scale(places.into())?)?, places })
    }

    /// Without zeros at the end of the fraction.
    pub fn trimmed(mut self) -> Self {
        while self.places > 0 && self.digits % 10 == 0 {
            self = Self { digits: self.digits / 10, places: self.places - 1 };
        }
        self
    }

    pub fn whole_digits(self) -> usize {
        (self.digits.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1).saturating_sub(self.places.into())
    }

    /// Adds its plain spelling to the text.
    #[inline]
    pub fn write(self, mark: Mark, text: &mut String) {
        text.push_str(DecimalFmtBuffer::new().format_dec128(
            self.digits,
            self.places.into(),
            false,
            mark == Mark::Comma,
        ));
    }

    /// Digits at one scale, as a column.
    pub fn column(name: &str, digits: Vec<i128>, scale: usize) -> Column {
        Int128Chunked::from_vec(name.into(), digits).into_decimal_unchecked(MAX_DIGITS, scale).into_column()
    }

    pub fn literal(self) -> Expr {
        lit(Scalar::new_decimal(self.digits, MAX_DIGITS, self.places.into()))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(DecimalFmtBuffer::new().format_dec128(self.digits, self.places.into(), false, false))
    }
}

/// A number that loses nothing by being typed: no plus sign, leading zero, exponent or grouping.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Plain {
    pub number: Number,
    pub mark: Option<Mark>,
    /// The mark could be a thousands separator, as in `1.250`.
    pub could_be_grouped: bool,
}

impl Plain {
    /// Whole numbers past 64 bits are ids, not numbers.
    #[inline(always)]
    pub fn parse(text: &str) -> Option<Self> {
        let (is_negative, bytes) = match text.as_bytes() {
            [b'-', rest @ ..] => (true, rest),
            bytes => (false, bytes),
        };
        let (mut short, mut mark_at) = (0u64, None);
        for (at, &byte) in bytes.iter().enumerate() {
            match byte.wrapping_sub(b'0') {
                digit @ 0..=9 => short = short.wrapping_mul(10).wrapping_add(u64::from(digit)),
                _ if (byte == b'.' || byte == b',') && mark_at.is_none() => mark_at = Some(at),
                _ => return None,
            }
        }
        let whole = mark_at.unwrap_or(bytes.len());
        let places = bytes.len().saturating_sub(whole + 1);
        if whole > 1 && bytes[0] == b'0' || bytes.is_empty() || mark_at.is_some() && places == 0 {
            return None;
        }
        let digits = match bytes.len() {
            ..=18 => i128::from(short),
            _ => Number::digits_of(bytes.iter().copied().filter(u8::is_ascii_digit)).filter(|&digits| {
                if mark_at.is_some() { places <= MAX_DIGITS } else { digits <= i128::from(i64::MAX) }
            })?,
        };
        Some(Self {
            number: Number { digits: if is_negative { -digits } else { digits }, places: places as u8 },
            mark: mark_at.map(|at| if bytes[at] == b'.' { Mark::Point } else { Mark::Comma }),
            could_be_grouped: places == 3 && (1..=3).contains(&whole) && bytes[0] != b'0',
        })
    }
}

/// Gathers numbers of any scale into a column of one.
pub struct Numbers {
    digits: Vec<i128>,
    pub places: Vec<u8>,
    present: BitmapBuilder,
}

impl Numbers {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            digits: Vec::with_capacity(rows),
            places: Vec::with_capacity(rows),
            present: BitmapBuilder::with_capacity(rows),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, number: Option<Number>) {
        let Number { digits, places } = number.unwrap_or_default();
        self.digits.push(digits);
        self.places.push(places);
        self.present.push(number.is_some());
    }

    pub fn scale(&self) -> usize {
        self.places.iter().copied().max().unwrap_or(0).into()
    }

    /// The numbers as integers, which they must all be.
    pub fn into_integers(self, name: &str) -> Column {
        let integers = self.digits.iter().map(|&digits| digits as i64).collect();
        Int64Chunked::from_vec_validity(name.into(), integers, self.present.into_opt_validity()).into_column()
    }

    /// The numbers at their largest scale, or the first row that has too many digits for it.
    pub fn into_decimals(mut self, name: &str) -> Result<Column, usize> {
        let scale = self.scale();
        for (row, (digits, &places)) in self.digits.iter_mut().zip(&self.places).enumerate() {
            *digits = Number { digits: *digits, places }.at_scale(scale).ok_or(row)?;
        }
        let digits = Int128Chunked::from_vec_validity(name.into(), self.digits, self.present.into_opt_validity());
        Ok(digits.into_decimal_unchecked(MAX_DIGITS, scale).into_column())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spellings_that_lose_nothing_are_plain() {
        for text in ["0042", "+5", "12e3", "12345678901234567890", "1.", "1.2.3", "-", "", "00.5", "1 000"] {
            assert_eq!(Plain::parse(text), None, "{text}");
        }
        for (text, digits, places) in
            [("0", 0, 0), ("-19.99", -1999, 2), (".5", 5, 1), ("9223372036854775807", i64::MAX.into(), 0)]
        {
            assert_eq!(Plain::parse(text).unwrap().number, Number { digits, places });
        }
    }

    #[test]
    fn exponents_are_read_exactly() {
        assert_eq!(Number::parse("1.5e-05"), Some(Number { digits: 15, places: 6 }));
        assert_eq!(Number::parse("-1.5E+3"), Some(Number { digits: -1500, places: 0 }));
        assert_eq!(Number::from_float(24595.31), Some(Number { digits: 2459531, places: 2 }));
        assert_eq!(["1e39", "1e-39", "e5", "."].map(Number::parse), [None; 4]);
    }

    #[test]
    fn halves_round_away_from_zero() {
        assert_eq!([125, -125, 124].map(|digits| Number { digits, places: 3 }.at_scale(2).unwrap()), [13, -13, 12]);
    }
}
