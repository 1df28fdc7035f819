//! A row for each group. The usual exact aggregates are taken in one pass over the groups' numbers, and any other is
//! left to Polars.

use polars::prelude::*;
use polars_arrow::array::PrimitiveArray;

use super::evaluate::goes_by_row;
use super::groups::for_each;
use super::store::compacted_frame;
use super::{Numbering, ROW, Table, column, evaluate, first_rows, gathered_rows, group_numbers, refined};
use crate::Result;
use crate::parallel::in_turn;

#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    Rows,
    Present,
    Missing,
    Distinct,
    First,
    Last,
    Least,
    Most,
    Sum,
}

impl Table {
    /// A row for each group, in order of first appearance. Without keys, one row in all.
    pub(crate) fn grouped(&self, keys: &[Expr], values: &[Expr]) -> Result<Self> {
        let used = Self { traits: self.traits.clone(), ..self.narrowed_for(keys.iter().chain(values)) };
        if keys.is_empty() {
            return used.derived(used.plan()?.select(values));
        }
        match Reductions::of(keys, values, &used.schema) {
            Some(reductions) if !reductions.kinds.contains(&Reduction::Distinct) && used.shrinks_by(keys)? => {
                let reduce = |frame: &DataFrame, _| {
                    let (keys, inputs) = (evaluate(frame, keys)?, evaluate(frame, &reductions.inputs)?);
                    let groups = Numbering::by_column(&keys)?;
                    let reduced = reductions.apply(gathered_rows(&keys, &groups.firsts)?, &inputs, &groups)?;
                    self.hold(compacted_frame(reduced)?)
                };
                let keys: Vec<_> = reductions.names.iter().map(|name| column(name)).collect();
                self.with_batches(used.survey(reduce)?)?.grouped_in_parts(&keys, &reductions.merging())
            }
            _ => used.grouped_in_parts(keys, values),
        }
    }

    fn grouped_in_parts(&self, keys: &[Expr], values: &[Expr]) -> Result<Self> {
        let count = self.parts_needed();
        if count == 1 {
            return self.grouped_in_memory(keys, values);
        }
        let values = [values, &[column(ROW).first()]].concat();
        let parts = self.with_row_numbers(ROW)?.parted_by(keys, count)?;
        Self::reunite(parts.into_iter().map(|part| part.grouped_in_memory(keys, &values)).collect::<Result<_>>()?)
    }

    fn grouped_in_memory(&self, keys: &[Expr], values: &[Expr]) -> Result<Self> {
        let Some(reductions) = Reductions::of(keys, values, &self.schema).filter(|_| self.rows() > 0) else {
            return self.derived(self.plan()?.group_by_stable(keys).agg(values));
        };
        let (groups, keys) = self.numbering(keys)?;
        let reduced = reductions.apply(keys, &self.evaluate_all_by_row(reductions.inputs.clone())?, &groups)?;
        let outputs: Vec<_> = reductions.names.iter().map(|name| column(name)).chain(reductions.finishing).collect();
        Ok(Self { traits: self.traits.clone(), ..self.fresh(reduced)?.computed(outputs)? })
    }
}

/// Aggregates, taken apart into reductions of values by row and what is then made of those.
struct Reductions {
    /// Of the keys.
    names: Vec<PlSmallStr>,
    /// What each reduction takes.
    inputs: Vec<Expr>,
    kinds: Vec<Reduction>,
    /// Over the reductions' columns.
    finishing: Vec<Expr>,
}

const HEADING: &str = "\0reduced ";

fn heading(at: usize) -> PlSmallStr {
    format!("{HEADING}{at}").into()
}

impl Reductions {
    /// `None` if any of the values does more than that.
    fn of(keys: &[Expr], values: &[Expr], schema: &Schema) -> Option<Self> {
        let (mut found, mut reduced, mut finishing) = (Vec::new(), Schema::default(), Vec::new());
        for value in values {
            let lifted = value.clone().map_expr(|node| {
                let (Some(reduction), Ok(field)) = (Reduction::in_node(&node, schema), node.to_field(schema)) else {
                    return node;
                };
                let at = found.iter().position(|known| *known == reduction).unwrap_or(found.len());
                found.extend((at == found.len()).then_some(reduction));
                reduced.insert(heading(at), field.dtype);
                Expr::Column(heading(at))
            });
            let is_ours = lifted.clone().meta().root_names().iter().all(|name| reduced.contains(name));
            (is_ours && goes_by_row(&lifted, &reduced)).then_some(())?;
            finishing.push(lifted.alias(value.clone().meta().output_name().ok()?));
        }
        let name = |key: &Expr| key.clone().meta().output_name().ok().filter(|_| goes_by_row(key, schema));
        let (names, (kinds, inputs)): (_, (_, _)) =
            (keys.iter().map(name).collect::<Option<_>>()?, found.into_iter().unzip());
        Some(Self { names, inputs, kinds, finishing })
    }

    /// Each group's keys and reductions, given the former and the values of `inputs`.
    fn apply(&self, mut keys: DataFrame, inputs: &DataFrame, groups: &Numbering) -> Result<DataFrame> {
        keys.set_column_names(&self.names)?;
        let reduce = |(at, input)| Ok(Reduction::of(self.kinds[at], input, groups)?.with_name(heading(at)));
        Ok(keys.hstack(&in_turn(inputs.columns().iter().enumerate(), reduce)?)?)
    }

    /// The aggregates, over rows that each hold the reductions of a part of their group.
    fn merging(&self) -> Vec<Expr> {
        let merge = |node: Expr| {
            let Expr::Column(name) = &node else { return node };
            match (0..self.kinds.len()).find(|&at| heading(at) == name).map(|at| self.kinds[at]) {
                Some(Reduction::First) => node.first(),
                Some(Reduction::Last) => node.last(),
                Some(Reduction::Least) => node.min(),
                Some(Reduction::Most) => node.max(),
                Some(Reduction::Sum) => node.sum(),
                _ => node.cast(DataType::Int64).sum().cast(IDX_DTYPE),
            }
        };
        self.finishing.iter().map(|expr| expr.clone().map_expr(merge)).collect()
    }
}

/// How many of these rows each group has.
fn counts(groups: &Numbering, rows: impl Iterator<Item = usize>) -> IdxCa {
    let mut counts = vec![0; groups.firsts.len()];
    rows.for_each(|row| counts[groups.numbers[row] as usize] += 1);
    IdxCa::from_vec("".into(), counts)
}

impl Reduction {
    /// With its input.
    fn in_node(node: &Expr, schema: &Schema) -> Option<(Self, Expr)> {
        let (kind, input) = match node {
            Expr::Len => return Some((Self::Rows, lit(NULL))),
            Expr::Function { input, function: FunctionExpr::NullCount } => (Self::Missing, input.first()?),
            Expr::Agg(AggExpr::Count { input, include_nulls: false }) => (Self::Present, &**input),
            Expr::Agg(AggExpr::Count { input, .. }) => (Self::Rows, &**input),
            Expr::Agg(AggExpr::NUnique(input)) => (Self::Distinct, &**input),
            Expr::Agg(AggExpr::First(input)) => (Self::First, &**input),
            Expr::Agg(AggExpr::Last(input)) => (Self::Last, &**input),
            Expr::Agg(AggExpr::Min { input, .. }) => (Self::Least, &**input),
            Expr::Agg(AggExpr::Max { input, .. }) => (Self::Most, &**input),
            Expr::Agg(AggExpr::Sum(input)) => (Self::Sum, &**input),
            _ => return None,
        };
        // Within a group, a constant is one value and not one for each row.
        let names = input.clone().meta().root_names();
        let has_rows = !names.is_empty() && names.iter().all(|name| schema.contains(name));
        let dtype = input.to_field(schema).ok().filter(|_| has_rows && goes_by_row(input, schema))?.dtype;
        let suits = match kind {
            Self::Sum => matches!(dtype, DataType::Decimal(crate::value::MAX_DIGITS, _) | DataType::Int64),
            Self::Least | Self::Most => {
                matches!(dtype.to_physical(), DataType::Int32 | DataType::Int64 | DataType::Int128)
            }
            _ => true,
        };
        suits.then(|| (kind, if kind == Self::Rows { lit(NULL) } else { input.clone() }))
    }

    fn of(self, values: &Column, groups: &Numbering) -> Result<Column> {
        let rows = || counts(groups, 0..groups.numbers.len());
        let missing = || counts(groups, crate::reject::rows_where(&values.is_null(), true));
        let physical = values.to_physical_repr();
        let folded = match (self, physical.dtype()) {
            (Self::Rows, _) => return Ok(rows().into_column()),
            (Self::Present, _) => return Ok((rows() - missing()).into_column()),
            (Self::Missing, _) => return Ok(missing().into_column()),
            (Self::First, _) => return Ok(values.take_slice(&groups.firsts)?),
            (Self::Last, _) => return Ok(values.take_slice(&groups.lasts())?),
            (Self::Distinct, _) => {
                let pairs = first_rows(&refined(&group_numbers(&values.clone().into_frame())?, &groups.numbers));
                return Ok(counts(groups, pairs.into_iter().map(|row| row as usize)).into_column());
            }
            (_, DataType::Int32) => self.folded(physical.i32()?, groups, i32::wrapping_add),
            (_, DataType::Int64) => self.folded(physical.i64()?, groups, i64::wrapping_add),
            _ => self.folded(physical.i128()?, groups, i128::wrapping_add),
        };
        Ok(match *values.dtype() {
            DataType::Decimal(digits, scale) => {
                folded.i128()?.clone().into_decimal_unchecked(digits, scale).into_column()
            }
            _ => folded.cast(values.dtype())?,
        })
    }

    /// The caller has made sure that no sum wraps around.
    fn folded<T: PolarsNumericType<Native: Ord>>(
        self,
        values: &ChunkedArray<T>,
        groups: &Numbering,
        add: impl Fn(T::Native, T::Native) -> T::Native,
    ) -> Column {
        let mut results = vec![T::Native::default(); groups.firsts.len()];
        let (mut has_any, mut numbers) = (vec![self == Self::Sum; results.len()], groups.numbers.iter());
        for_each(values, |value| {
            let Some((value, &number)) = value.zip(numbers.next()) else { return };
            let result = &mut results[number as usize];
            *result = match self {
                Self::Sum => add(*result, value),
                _ if !std::mem::replace(&mut has_any[number as usize], true) => value,
                Self::Least => value.min(*result),
                _ => value.max(*result),
            };
        });
        let results = PrimitiveArray::from_vec(results).with_validity(Some(has_any.into()));
        ChunkedArray::<T>::with_chunk("".into(), results).into_column()
    }
}
