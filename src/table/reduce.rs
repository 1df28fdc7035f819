//! A row for each group. The usual exact aggregates are taken in one pass over the groups' numbers, which is several
//! times as quick as Polars' grouping in order. Any other is left to that.

use polars::prelude::*;
use polars_arrow::array::PrimitiveArray;

use super::groups::{Groups, condensed, first_rows, refined};
use super::{ROW, Table, column, group_numbers, in_turn};
use crate::Result;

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
        if keys.is_empty() {
            return self.derived(self.plan()?.select(values));
        } else if self.parts_needed() == 1 {
            return self.grouped_in_memory(keys, values);
        }
        let used = self.numbered_for(keys.iter().chain(values))?;
        let (count, values) = (used.parts_needed(), [values, &[column(ROW).first()]].concat());
        let group = |part: Self| part.grouped_in_memory(keys, &values);
        Self::reunite(used.parted_by(keys, count)?.into_iter().map(group).collect::<Result<_>>()?)
    }

    fn grouped_in_memory(&self, keys: &[Expr], values: &[Expr]) -> Result<Self> {
        let mut reductions = Vec::new();
        let finished: Option<Vec<_>> = values.iter().map(|value| self.lifted(value, &mut reductions)).collect();
        let Some(finished) = finished.filter(|_| self.rows() > 0) else {
            return self.derived(self.plan()?.group_by_stable(keys).agg(values));
        };
        let names = keys.iter().map(|key| key.clone().meta().output_name()).collect::<PolarsResult<Vec<_>>>()?;
        let inputs = keys.iter().cloned().chain(reductions.iter().map(|(_, input)| input.clone()));
        let inputs = self.evaluate_all_by_row(inputs.collect())?;
        let groups = Groups::of(&condensed(&DataFrame::new(self.rows(), inputs[..keys.len()].to_vec())?)?)?;
        let kinds = keys.iter().map(|_| Reduction::First).chain(reductions.iter().map(|(kind, _)| *kind));
        let headings = names.iter().cloned().chain((0..reductions.len()).map(heading));
        let work: Vec<_> = kinds.zip(inputs).zip(headings).collect();
        let columns = in_turn(work.into_iter(), |((kind, input), name)| Ok(kind.of(&input, &groups)?.with_name(name)))?;
        let outputs: Vec<_> = names.into_iter().map(Expr::Column).chain(finished).collect();
        self.derived(DataFrame::new(groups.firsts.len(), columns)?.lazy().select(outputs))
    }

    /// The expression over the columns of its reductions, which are added. `None` if it does more than those.
    fn lifted(&self, value: &Expr, reductions: &mut Vec<(Reduction, Expr)>) -> Option<Expr> {
        let lifted = value.clone().map_expr(|node| {
            let Some(reduction) = Reduction::in_node(&node, self.schema()) else { return node };
            let at = reductions.iter().position(|known| *known == reduction).unwrap_or(reductions.len());
            reductions.extend((at == reductions.len()).then_some(reduction));
            Expr::Column(heading(at))
        });
        let is_ours = |name: &PlSmallStr| name.starts_with(HEADING);
        (goes_by_row(&lifted) && lifted.clone().meta().root_names().iter().all(is_ours))
            .then(|| Some(lifted.alias(value.clone().meta().output_name().ok()?)))?
    }
}

const HEADING: &str = "\0reduced ";

fn heading(at: usize) -> PlSmallStr {
    format!("{HEADING}{at}").into()
}

/// Whether it is sure that no row's value depends on another's.
fn goes_by_row(expr: &Expr) -> bool {
    expr.into_iter().all(|node| match node {
        Expr::Column(_) | Expr::Alias(..) | Expr::Cast { .. } | Expr::BinaryExpr { .. } | Expr::Ternary { .. } => true,
        Expr::Literal(value) => value.is_scalar(),
        Expr::AnonymousFunction { options, .. } => options.is_elementwise(),
        Expr::Function { function, .. } => matches!(function, FunctionExpr::FillNull | FunctionExpr::Coalesce),
        _ => false,
    })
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
        let dtype = input.to_field(schema).ok().filter(|_| has_rows && goes_by_row(input))?.dtype;
        let suits = match kind {
            Self::Sum => matches!(dtype, DataType::Decimal(crate::value::MAX_DIGITS, _) | DataType::Int64),
            Self::Least | Self::Most => {
                matches!(dtype.to_physical(), DataType::Int32 | DataType::Int64 | DataType::Int128)
            }
            _ => true,
        };
        suits.then(|| (kind, if kind == Self::Rows { lit(NULL) } else { input.clone() }))
    }

    fn of(self, values: &Column, groups: &Groups) -> Result<Column> {
        let counts = |numbers: &mut dyn Iterator<Item = u32>| {
            let mut counts = vec![0 as IdxSize; groups.firsts.len()];
            numbers.for_each(|number| counts[number as usize] += 1);
            IdxCa::from_vec("".into(), counts)
        };
        let rows = || counts(&mut groups.numbers.iter().copied());
        let missing = || counts(&mut crate::reject::rows_where(&values.is_null(), true).map(|row| groups.numbers[row]));
        let physical = values.to_physical_repr();
        let folded = match (self, physical.dtype()) {
            (Self::Rows, _) => return Ok(rows().into_column()),
            (Self::Present, _) => return Ok((rows() - missing()).into_column()),
            (Self::Missing, _) => return Ok(missing().into_column()),
            (Self::First, _) => return Ok(values.take_slice(&groups.firsts)?),
            (Self::Last, _) => return Ok(values.take_slice(&groups.lasts())?),
            (Self::Distinct, _) => {
                let pairs = first_rows(&refined(&group_numbers(&values.clone().into_frame())?, &groups.numbers));
                return Ok(counts(&mut pairs.into_iter().map(|row| groups.numbers[row as usize])).into_column());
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
        groups: &Groups,
        add: impl Fn(T::Native, T::Native) -> T::Native,
    ) -> Column {
        let mut results = vec![T::Native::default(); groups.firsts.len()];
        let (mut has_any, mut numbers) = (vec![self == Self::Sum; results.len()], groups.numbers.iter());
        for (value, &number) in values.downcast_iter().flatten().zip(&mut numbers) {
            let (Some(&value), result) = (value, &mut results[number as usize]) else { continue };
            *result = match self {
                Self::Sum => add(*result, value),
                _ if !std::mem::replace(&mut has_any[number as usize], true) => value,
                Self::Least => value.min(*result),
                _ => value.max(*result),
            };
        }
        let results = PrimitiveArray::from_vec(results).with_validity(Some(has_any.into()));
        ChunkedArray::<T>::with_chunk("".into(), results).into_column()
    }
}
