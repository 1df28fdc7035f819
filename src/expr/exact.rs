//! Arithmetic on integers and decimals that keeps every digit or fails. Polars' own wraps integers
//! around, cuts a product to its operands' scale and rounds halves to even.

use polars::polars_compute::decimal::{dec128_div, dec128_fits, dec128_mul};
use polars::prelude::arity::broadcast_try_binary_elementwise;
use polars::prelude::*;

use crate::table::column;
use crate::value::{MAX_DIGITS, Number, decimal_type, largest, scale_of};
use crate::{Result, Table, texts};

pub const BY_ZERO: &str = "division by zero";
pub const TOO_LONG: &str = "the result has too many digits";

/// A quotient has at least this many places, and six more than its dividend up to 22.
pub const QUOTIENT_PLACES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    /// Keeps the larger scale: for a factor that is a quotient, whose last digit is rounded anyway.
    MultiplyRounded,
    /// Null where the divisor is zero, as is `Remainder`.
    Divide,
    Remainder,
}

impl Operation {
    pub fn of(self, left: Expr, right: Expr) -> Expr {
        let field = move |_: &Schema, fields: &[Field]| {
            Ok(Field::new(fields[0].name().clone(), self.dtype(fields[0].dtype(), fields[1].dtype())?))
        };
        labelled(
            left.map_many(move |columns| self.apply(&columns[0], &columns[1]), &[right], field),
            &format!("{self:?}"),
        )
    }

    fn dtype(self, left: &DataType, right: &DataType) -> PolarsResult<DataType> {
        if left.is_float() || right.is_float() {
            return Ok(DataType::Float64);
        }
        let (a, b) = (scale_of(left).unwrap_or(0), scale_of(right).unwrap_or(0));
        let scale = match self {
            Self::Divide => {
                (a + 6).clamp(QUOTIENT_PLACES, a.max(QUOTIENT_PLACES + 6)).min(MAX_DIGITS + a - b).min(MAX_DIGITS)
            }
            _ if !left.is_decimal() && !right.is_decimal() => return Ok(DataType::Int64),
            Self::Multiply => a + b,
            _ => a.max(b),
        };
        polars_ensure!(scale <= MAX_DIGITS, ComputeError: TOO_LONG);
        Ok(decimal_type(scale))
    }

    fn apply(self, left: &Column, right: &Column) -> PolarsResult<Column> {
        let dtype = self.dtype(left.dtype(), right.dtype())?;
        let Some(scale) = scale_of(&dtype) else { return self.apply_to_floats(left, right) };
        let ((a, a_scale), (b, b_scale)) = (digits(left)?, digits(right)?);
        let aligned = |x: i128, y: i128| {
            Some((
                Number { digits: x, places: a_scale as u8 }.at_scale(scale)?,
                Number { digits: y, places: b_scale as u8 }.at_scale(scale)?,
            ))
        };
        let is_division = matches!(self, Self::Divide | Self::Remainder);
        let compute = |x: i128, y: i128| match self {
            Self::Add => aligned(x, y).and_then(|(x, y)| x.checked_add(y)),
            Self::Subtract => aligned(x, y).and_then(|(x, y)| x.checked_sub(y)),
            Self::Multiply => x.checked_mul(y),
            Self::MultiplyRounded => dec128_mul(x, y, MAX_DIGITS, a_scale.min(b_scale)),
            Self::Divide => dec128_div(x, y, MAX_DIGITS, scale + b_scale - a_scale),
            Self::Remainder => aligned(x, y).map(|(x, y)| x % y),
        };
        let checked = || {
            broadcast_try_binary_elementwise(&a, &b, |x, y| match x.zip(y) {
                Some((x, y)) if y != 0 || !is_division => {
                    compute(x, y).filter(|&result| dec128_fits(result, MAX_DIGITS)).map(Some).ok_or(())
                }
                _ => Ok(None),
            })
        };
        // Where no result can be too long, none needs a look.
        let are_short = || largest(&a).max(largest(&b)) <= i128::from(i64::MAX);
        let result: Int128Chunked = match self {
            Self::Multiply if are_short() => &a * &b,
            Self::Add if a_scale == b_scale && are_short() => &a + &b,
            Self::Subtract if a_scale == b_scale && are_short() => &a - &b,
            _ => checked().map_err(|()| polars_err!(ComputeError: TOO_LONG))?,
        };
        let result = result.with_name(left.name().clone());
        if dtype.is_decimal() {
            Ok(result.into_decimal_unchecked(MAX_DIGITS, scale).into_column())
        } else {
            to_integers(result.into_column())
        }
    }

    fn apply_to_floats(self, left: &Column, right: &Column) -> PolarsResult<Column> {
        let (a, b) = (left.cast(&DataType::Float64)?, right.cast(&DataType::Float64)?);
        let compute = |(x, y): (f64, f64)| match self {
            Self::Add => Some(x + y),
            Self::Subtract => Some(x - y),
            Self::Multiply | Self::MultiplyRounded => Some(x * y),
            Self::Divide => (y != 0.0).then(|| x / y),
            Self::Remainder => (y != 0.0).then(|| x % y),
        };
        let result: Float64Chunked =
            arity::broadcast_binary_elementwise(a.f64()?, b.f64()?, |x: Option<f64>, y| x.zip(y).and_then(compute));
        Ok(result.with_name(left.name().clone()).into_column())
    }
}

/// Names a function of ours, so that it can be found in a tree again.
pub(super) fn labelled(mut expr: Expr, label: &str) -> Expr {
    if let Expr::AnonymousFunction { fmt_str, .. } = &mut expr {
        **fmt_str = label.into();
    }
    expr
}

pub(super) fn has_label(expr: &Expr, label: &str) -> bool {
    matches!(expr, Expr::AnonymousFunction { fmt_str, .. } if fmt_str.as_str() == label)
}

/// The unscaled digits of an exact column, and its scale.
pub fn digits(values: &Column) -> PolarsResult<(Int128Chunked, usize)> {
    match values.dtype() {
        DataType::Decimal(_, scale) => Ok((values.decimal()?.physical().clone(), *scale)),
        _ => Ok((values.strict_cast(&DataType::Int128)?.i128()?.clone(), 0)),
    }
}

fn to_integers(values: Column) -> PolarsResult<Column> {
    values.strict_cast(&DataType::Int64).map_err(|_| polars_err!(ComputeError: TOO_LONG))
}

fn typed(dtype: DataType) -> impl Fn(&Schema, &Field) -> PolarsResult<Field> {
    move |_, field| Ok(Field::new(field.name().clone(), dtype.clone()))
}

/// Numbers or their text as decimals of this scale, halves away from zero. A value that is no such
/// number fails if `strict`, and else becomes null.
pub fn rescaled(values: Expr, scale: usize, strict: bool) -> Expr {
    let rescale = move |values: Column| {
        let result: Int128Chunked = if scale_of(values.dtype()).is_some() {
            let (digits, places) = digits(&values)?;
            digits.iter().map(|digits| Number { digits: digits?, places: places as u8 }.at_scale(scale)).collect()
        } else {
            texts(&values)?.iter().map(|text| Number::parse(text?.trim())?.at_scale(scale)).collect()
        };
        if strict && result.null_count() > values.null_count() {
            let texts = texts(&values)?;
            let text = texts.iter().zip(result.iter()).find_map(|(text, digits)| text.filter(|_| digits.is_none()));
            polars_bail!(ComputeError: "{} is not a number of at most 38 digits", crate::names::quoted(text.unwrap_or_default()));
        }
        Ok(result.with_name(values.name().clone()).into_decimal_unchecked(MAX_DIGITS, scale).into_column())
    };
    values.map(rescale, typed(decimal_type(scale)))
}

pub fn rounded(values: Expr, dtype: &DataType, places: usize) -> Expr {
    match scale_of(dtype) {
        Some(scale) if scale <= places => values,
        Some(_) => rescaled(values, places, true),
        None => values.map(move |values| round_floats(&values, places), typed(DataType::Float64)),
    }
}

/// Rounds the digits that a float prints as, so that 1.005 gives 1.01.
fn round_floats(values: &Column, places: usize) -> PolarsResult<Column> {
    let round = |float: f64| match Number::from_float(float) {
        Some(number) if usize::from(number.places) > places => {
            format!("{}e-{places}", number.at_scale(places)?).parse().ok()
        }
        _ => None,
    };
    let is_tiny = |float: f64| float.abs() < 0.1f64.powi(places as i32 + 1);
    Ok(values
        .cast(&DataType::Float64)?
        .f64()?
        .apply_values(|float| if is_tiny(float) { 0.0 } else { round(float).unwrap_or(float) })
        .into_column())
}

/// Whether this many numbers add up without wrapping around, whatever their signs.
pub fn can_be_added(largest: i128, count: usize) -> bool {
    largest.checked_mul(count as i128).is_some_and(|most| dec128_fits(most, MAX_DIGITS))
}

/// `rows` is the most that are added together.
fn decimal_sum(values: Expr, dtype: &DataType, rows: usize) -> Expr {
    let guard = move |values: Column| {
        polars_ensure!(can_be_added(largest(values.decimal()?.physical()), rows), ComputeError: TOO_LONG);
        Ok(values)
    };
    match *dtype {
        DataType::Decimal(_, scale) => values.cast(decimal_type(scale)).map(guard, typed(decimal_type(scale))).sum(),
        _ => values.cast(decimal_type(0)).sum(),
    }
}

pub fn sum(values: Expr, dtype: &DataType, rows: usize) -> Expr {
    match dtype {
        DataType::Decimal(..) => decimal_sum(values, dtype, rows),
        _ if dtype.is_integer() => decimal_sum(values, dtype, rows).map(to_integers, typed(DataType::Int64)),
        _ => values.sum(),
    }
}

pub fn mean(values: Expr, dtype: &DataType, rows: usize) -> Expr {
    match scale_of(dtype) {
        Some(_) => Operation::Divide.of(decimal_sum(values.clone(), dtype, rows), values.count()),
        None => values.mean(),
    }
}

pub fn median(values: Expr, dtype: &DataType) -> Expr {
    let Some(scale) = scale_of(dtype) else { return values.median() };
    let sorted = values.clone().drop_nulls().cast(decimal_type(scale)).sort(SortOptions::default());
    let count = values.count().cast(DataType::Int64);
    let nth = |twice: Expr| sorted.clone().slice(twice.floor_div(lit(2)), lit(1)).first();
    let middle_two = Operation::Add.of(nth(count.clone() - lit(1)), nth(count));
    Operation::Multiply.of(middle_two, Number { digits: 5, places: 1 }.literal())
}

/// The fewest places that hold every value of a decimal column.
pub fn places_needed(table: &Table, name: &str) -> Result<usize> {
    let needed = table.survey_of(name, |frame, _| {
        let (digits, scale) = digits(frame.column(name)?)?;
        let mut needed = 0;
        for digits in digits.iter().flatten() {
            while needed < scale && digits % crate::value::POWERS_OF_TEN[scale - needed] != 0 {
                needed += 1;
            }
        }
        Ok(needed)
    })?;
    Ok(needed.into_iter().max().unwrap_or(0))
}

/// Drops the zeros that all of a column's quotients end in, down to `least` places.
pub fn trim(table: Table, name: &str, least: usize) -> Result<Table> {
    let DataType::Decimal(_, scale) = *table.dtype(name)? else { return Ok(table) };
    let places = if scale > least { places_needed(&table, name)?.max(least) } else { scale };
    if places < scale { table.with_columns(vec![rescaled(column(name), places, true)]) } else { Ok(table) }
}

/// Trims the column that `values` gave, if it holds quotients.
pub fn trim_quotients(table: Table, name: &str, values: &Expr) -> Result<Table> {
    if is_unrounded_quotient(values, table.dtype(name)?) { trim(table, name, 0) } else { Ok(table) }
}

/// Whether a result holds the places of a quotient, rather than those that the job asked for.
pub fn is_unrounded_quotient(expr: &Expr, dtype: &DataType) -> bool {
    scale_of(dtype).is_some_and(|scale| scale >= QUOTIENT_PLACES)
        && expr.into_iter().any(|node| has_label(node, "Divide"))
}
