//! The window functions, over values that are in their window's order.

use polars::prelude::*;
use sqlparser::ast;

use super::{read, sliding};
use crate::expr::exact::{self, TOO_LONG};
use crate::table::{Frame, Sequence};
use crate::value::{MAX_DIGITS, POWERS_OF_TEN, scale_of};
use crate::{Error, Result, Table};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    RowNumber,
    Rank,
    DenseRank,
    Ntile(usize),
    /// The value this many rows ahead.
    Shift(isize),
    First,
    Last,
    Count,
    Sum,
    Min,
    Max,
    /// The lower or the upper of the two middle values.
    Middle(usize),
    Spread {
        is_sample: bool,
        is_root: bool,
    },
}

const NAMES: &str = "row_number, rank, dense_rank, ntile, lag, lead, pct_change, first_value, last_value, count, sum, avg, \
    min, max, median, stddev and variance";

impl Function {
    /// Whether it has no meaning without an order, which by default is the table's.
    pub fn is_aggregate(name: &str) -> bool {
        !["row_number", "rank", "dense_rank", "ntile", "lag", "lead", "pct_change", "first_value", "last_value"]
            .contains(&name)
    }

    pub fn named(name: &str, arguments: &[&ast::Expr]) -> Result<Self, String> {
        let count =
            |text: &ast::Expr| text.to_string().parse::<i32>().map_err(|_| format!("{text} is not a whole number"));
        Ok(match (name, arguments) {
            ("row_number", []) => Self::RowNumber,
            ("rank", []) => Self::Rank,
            ("dense_rank", []) => Self::DenseRank,
            ("ntile", [tiles]) if count(tiles)? > 0 => Self::Ntile(count(tiles)? as usize),
            ("lag", [_]) => Self::Shift(-1),
            ("lead", [_]) => Self::Shift(1),
            ("lag", [_, rows]) => Self::Shift(-(count(rows)? as isize)),
            ("lead", [_, rows]) => Self::Shift(count(rows)? as isize),
            ("first_value" | "first", [_]) => Self::First,
            ("last_value" | "last", [_]) => Self::Last,
            ("count", [] | [_]) => Self::Count,
            ("sum", [_]) => Self::Sum,
            ("min", [_]) => Self::Min,
            ("max", [_]) => Self::Max,
            ("median_low", [_]) => Self::Middle(0),
            ("median_high", [_]) => Self::Middle(1),
            ("stddev" | "stddev_samp" | "stddev_pop" | "variance" | "var" | "var_samp" | "var_pop", [_]) => {
                Self::Spread { is_sample: !name.ends_with("pop"), is_root: name.starts_with("std") }
            }
            _ => return Err(format!("{name} with these arguments is none of the window functions: {NAMES}")),
        })
    }

    pub(super) fn argument(self, syntax: &ast::Expr, table: &Table) -> Result<Expr> {
        match self {
            Self::Sum | Self::Middle(_) | Self::Spread { .. } => {
                crate::expr::compile(&format!("({syntax}) + 0"), table)
            }
            Self::Min | Self::Max => read(syntax, table, Table::as_magnitude),
            _ => read(syntax, table, Table::key),
        }
    }

    pub(super) fn compute(self, values: &Column, sequence: &Sequence, frame: Frame) -> Result<Column> {
        let numbers = |numbers: &mut dyn Iterator<Item = usize>| {
            Ok(Int64Chunked::from_iter_values("".into(), numbers.map(|number| number as i64)).into_column())
        };
        let picked = |positions: &mut dyn Iterator<Item = Option<usize>>| {
            Ok(values.take(&positions.map(|at| Some(at? as IdxSize)).collect())?)
        };
        let frames = || sequence.frames(frame);
        let ranks = || -> Result<Vec<Option<u32>>> {
            let options = RankOptions { method: RankMethod::Dense, descending: false };
            Ok(values.as_materialized_series().rank(options, None).idx()?.iter().collect())
        };
        match self {
            Self::RowNumber => numbers(&mut sequence.positions().map(|(at, group)| at - group.start + 1)),
            Self::Rank => numbers(
                &mut sequence
                    .positions()
                    .zip(sequence.peers()?)
                    .map(|((_, group), peers)| peers.start - group.start + 1),
            ),
            Self::DenseRank => {
                numbers(&mut sequence.positions().zip(sequence.peers()?).scan(0, |rank, ((at, group), peers)| {
                    *rank = if at == group.start { 1 } else { *rank + usize::from(at == peers.start) };
                    Some(*rank)
                }))
            }
            Self::Ntile(tiles) => numbers(&mut sequence.positions().map(|(at, group)| {
                // The first tiles have one row more.
                let (at, size, larger) = (at - group.start, group.len() / tiles, group.len() % tiles);
                1 + if at < larger * (size + 1) { at / (size + 1) } else { (at - larger) / size }
            })),
            Self::Shift(rows) => picked(
                &mut sequence
                    .positions()
                    .map(|(at, group)| at.checked_add_signed(rows).filter(|at| group.contains(at))),
            ),
            Self::First => picked(&mut frames()?.map(|mut frame| frame.next())),
            Self::Last => picked(&mut frames()?.map(|mut frame| frame.next_back())),
            Self::Count => {
                let present = values.is_not_null().rechunk().into_owned();
                let counts = sliding::fold(
                    frames()?,
                    |at| Some(usize::from(present.downcast_as_array().value(at))),
                    |a, b| a + b,
                );
                numbers(&mut counts.map(Option::unwrap_or_default))
            }
            Self::Min | Self::Max => {
                let (ranks, choose) = (ranks()?, if self == Self::Min { std::cmp::min } else { std::cmp::max });
                picked(&mut sliding::fold(frames()?, |at| Some((ranks[at]?, at)), choose).map(|best| Some(best?.1)))
            }
            Self::Middle(side) => {
                let ranks = ranks()?;
                picked(&mut sliding::middles(frames()?, |at| ranks[at]).into_iter().map(|middles| Some(middles?[side])))
            }
            Self::Sum => sums(values, frames()?),
            Self::Spread { is_sample, is_root } => {
                let floats: Vec<_> = values.cast(&DataType::Float64)?.f64()?.iter().collect();
                let moments = sliding::fold(frames()?, |at| Some([1.0, floats[at]?, 0.0]), pooled);
                let spread = |moments: Option<[f64; 3]>| {
                    let [count, _, squares] = moments.filter(|[count, ..]| *count > f64::from(is_sample))?;
                    let variance = squares / (count - f64::from(is_sample));
                    Some(if is_root { variance.sqrt() } else { variance })
                };
                Ok(moments.map(spread).collect::<Float64Chunked>().into_column())
            }
        }
    }
}

/// The count, mean and sum of squared deviations of two sets together.
fn pooled([ours, our_mean, our_squares]: [f64; 3], [theirs, their_mean, their_squares]: [f64; 3]) -> [f64; 3] {
    let (count, gap) = (ours + theirs, their_mean - our_mean);
    [count, our_mean + gap * theirs / count, our_squares + their_squares + gap * gap * ours * theirs / count]
}

fn sums(values: &Column, frames: impl Iterator<Item = std::ops::Range<usize>>) -> Result<Column> {
    if scale_of(values.dtype()).is_none() {
        let floats: Vec<_> = values.cast(&DataType::Float64)?.f64()?.iter().collect();
        return Ok(sliding::fold(frames, |at| floats[at], |a, b| a + b).collect::<Float64Chunked>().into_column());
    }
    let ((digits, scale), has_overflowed) = (exact::digits(values)?, std::cell::Cell::new(false));
    let (digits, too_long) =
        (digits.rechunk(), || Error::data(format!("a running sum fails: {TOO_LONG}")).remedy("ROUND the values"));
    let add = |a: i128, b: i128| {
        let sum = a.checked_add(b).filter(|sum| sum.unsigned_abs() < POWERS_OF_TEN[MAX_DIGITS].unsigned_abs());
        has_overflowed.set(has_overflowed.get() || sum.is_none());
        sum.unwrap_or(0)
    };
    let sums: Int128Chunked = sliding::fold(frames, |at| digits.downcast_as_array().get(at), add).collect();
    match values.dtype() {
        _ if has_overflowed.get() => Err(too_long()),
        DataType::Decimal(..) => Ok(sums.into_decimal_unchecked(MAX_DIGITS, scale).into_column()),
        _ => sums
            .into_column()
            .strict_cast(&DataType::Int64)
            .map_err(|_| too_long().remedy("CAST the values AS DECIMAL(38, 0)")),
    }
}
