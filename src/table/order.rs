//! An order of rows, and the neighbours that each row has in it.

use std::ops::Range;

use polars::prelude::*;

use super::{Table, column, gathered, gathered_rows, members};
use crate::reject::rows_where;
use crate::value::{Number, scale_of};
use crate::{Error, Result};

#[derive(Default)]
pub struct Order {
    pub keys: Vec<Expr>,
    pub descending: Vec<bool>,
    pub nulls_last: Vec<bool>,
}

impl Order {
    /// From columns that may each be followed by `desc` or `asc`. Nulls come last.
    pub fn new(table: &Table, terms: &[String], descending: bool) -> Result<Self> {
        let key = |term: &String| {
            let directed = term.rsplit_once(' ').map(|(name, direction)| (name, direction.to_lowercase()));
            let (name, descending) = match directed {
                Some((name, direction))
                    if table.column(term).is_err() && (direction == "desc" || direction == "asc") =>
                {
                    (name, direction == "desc")
                }
                _ => (term.as_str(), descending),
            };
            Ok((table.as_ordered(table.column(name)?)?, descending))
        };
        let (keys, descending) = Error::all(terms.iter().map(key))?.into_iter().unzip();
        Ok(Self { keys, descending, nulls_last: vec![true; terms.len()] })
    }

    /// Rising by columns of exactly these names, as they are.
    pub fn new_by(names: impl IntoIterator<Item = String>) -> Self {
        let keys: Vec<_> = names.into_iter().map(|name| column(&name)).collect();
        Self { descending: vec![false; keys.len()], nulls_last: vec![true; keys.len()], keys }
    }

    pub fn with_nulls_last(mut self, nulls_last: bool) -> Self {
        self.nulls_last.fill(nulls_last);
        self
    }

    /// Equal rows keep their order.
    pub fn sort(&self, plan: LazyFrame) -> LazyFrame {
        if self.keys.is_empty() {
            return plan;
        }
        let options = SortMultipleOptions::new().with_order_descending_multi(self.descending.clone());
        plan.sort_by_exprs(&self.keys, options.with_nulls_last_multi(self.nulls_last.clone()).with_maintain_order(true))
    }
}

/// How far a frame reaches back and ahead of each row. `None` is to the end of the group.
#[derive(Debug, Clone, Copy)]
pub enum Frame {
    Rows([Option<i64>; 2]),
    /// By the first key's value, so rows with equal keys have one frame. Times count in nanoseconds.
    Values {
        reach: [Option<Number>; 2],
        is_time: bool,
    },
}

/// A table's rows, group after group and in order within each. Holds the keys in memory.
pub struct Sequence {
    /// The row at each position.
    pub rows: Vec<IdxSize>,
    pub groups: Vec<Range<usize>>,
    /// By position.
    keys: DataFrame,
    is_descending: bool,
}

impl Sequence {
    pub fn new(table: &Table, by: Vec<Expr>, order: &Order) -> Result<Self> {
        let numbers = table.group_numbers(&by)?;
        let keys = table.evaluate_all_by_row(order.keys.clone())?;
        let (rows, groups) = match order.rows(&keys)? {
            Some(sorted) => members(&numbers, sorted.into_iter()),
            None => members(&numbers, 0..table.rows() as IdxSize),
        };
        let keys = gathered_rows(&keys, &rows)?;
        Ok(Self { rows, groups, keys, is_descending: order.descending.first() == Some(&true) })
    }

    /// A column of the table, by position.
    pub fn arrange(&self, values: &Column) -> Result<Column> {
        Ok(gathered(values, &self.rows)?.rechunk())
    }

    /// Each row's position.
    pub fn places(&self) -> Vec<IdxSize> {
        let mut positions = vec![0; self.rows.len()];
        self.rows.iter().zip(0..).for_each(|(&row, position)| positions[row as usize] = position);
        positions
    }

    /// Each position, with its group.
    pub fn positions(&self) -> impl Iterator<Item = (usize, &Range<usize>)> {
        self.groups.iter().flat_map(|group| group.clone().map(move |at| (at, group)))
    }

    /// For each position, those of its group that have the same keys.
    pub fn peers(&self) -> Result<impl Iterator<Item = Range<usize>>> {
        let mut starts = vec![false; self.rows.len()];
        for key in self.keys.columns().iter().map(Column::as_materialized_series) {
            rows_where(&key.not_equal_missing(&key.shift(1))?, true).for_each(|at| starts[at] = true);
        }
        Ok(self.positions().scan(0..0, move |peers, (at, group)| {
            if at == peers.end {
                *peers = at..(at + 1..group.end).find(|&next| starts[next]).unwrap_or(group.end);
            }
            Some(peers.clone())
        }))
    }

    /// For each position, those in its frame. Neither end ever moves back.
    pub fn frames(&self, frame: Frame) -> Result<Box<dyn Iterator<Item = Range<usize>> + '_>> {
        let ordered = |start: usize, end: usize| start..end.max(start);
        let (reach, is_time) = match frame {
            Frame::Values { reach, is_time } => (reach, is_time),
            Frame::Rows([back, ahead]) => {
                let frame = move |(at, group): (usize, &Range<usize>)| {
                    let moved =
                        |at: usize, by: i64| at.saturating_add_signed(by as isize).clamp(group.start, group.end);
                    ordered(
                        back.map_or(group.start, |by| moved(at, by)),
                        ahead.map_or(group.end, |by| moved(at + 1, by)),
                    )
                };
                return Ok(Box::new(self.positions().map(frame)));
            }
        };
        let places = reach.iter().flatten().map(|offset| offset.places).max().unwrap_or(0).into();
        let has_offsets = reach.iter().flatten().any(|offset| offset.digits != 0);
        let (keys, scale) = if has_offsets { self.measured(is_time, places)? } else { (Vec::new(), 0) };
        let frame = move |((at, group), peers): ((usize, &Range<usize>), Range<usize>)| {
            // A null key is at no distance from any other, and sorts to one end.
            let edge = |offset: Number, is_end: bool| match keys.get(at).copied().flatten() {
                None => {
                    if is_end {
                        peers.end
                    } else {
                        peers.start
                    }
                }
                Some(key) => {
                    let (limit, nulls_lead) = (
                        key.saturating_add(offset.at_scale(scale).unwrap_or(offset.digits.signum() * i128::MAX)),
                        keys[group.start].is_none(),
                    );
                    let is_before =
                        |key: &Option<i128>| key.map_or(nulls_lead, |key| key < limit || is_end && key == limit);
                    group.start + keys[group.clone()].partition_point(is_before)
                }
            };
            ordered(
                reach[0].map_or(group.start, |offset| edge(offset, false)),
                reach[1].map_or(group.end, |offset| edge(offset, true)),
            )
        };
        Ok(Box::new(self.positions().zip(self.peers()?).map(frame)))
    }

    /// The one key as rising digits, and their scale.
    fn measured(&self, is_time: bool, places: usize) -> Result<(Vec<Option<i128>>, usize)> {
        let (key, unit) = match self.keys.columns() {
            [key] => (key, crate::value::nanos_per_tick(key.dtype())),
            _ => {
                return Err(Error::job("a window of a length of time or a distance needs one column to order by")
                    .remedy("name one"));
            }
        };
        let sign = if self.is_descending { -1 } else { 1 };
        match (unit, scale_of(key.dtype()), is_time) {
            (Some(unit), _, true) => {
                let ticks = key.to_physical_repr().cast(&DataType::Int64)?;
                Ok((ticks.i64()?.iter().map(|ticks| Some(sign * i128::from(ticks?) * i128::from(unit))).collect(), 0))
            }
            (_, Some(scale), false) => {
                let (digits, common) = (crate::expr::exact::digits(key)?.0, scale.max(places));
                let at_scale =
                    |digits: Option<i128>| Number { digits: sign * digits?, places: scale as u8 }.at_scale(common);
                Ok((digits.iter().map(at_scale).collect(), common))
            }
            _ => Err(Error::job(format!("the window's length does not fit its order, whose type is {}", key.dtype()))
                .remedy("give times a length of time, and exact numbers a number")),
        }
    }
}
