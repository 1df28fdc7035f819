use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, ensure};
use crate::expr::exact::{self, Operation};
use crate::names::{counted, quoted};
use crate::table::{Convention, Order, ROW, Spelling, column, common_type, widened};
use crate::value::{Conversion, Number, scale_of};
use crate::{ColumnType, Context, Error, Mark, Result, Table};

/// Fills missing values. With `by`, `order_by` or a median it holds its columns in memory.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FillNulls {
    /// The columns to fill.
    pub columns: Vec<String>,
    /// Tried in turn, each on what is still missing.
    pub with: Vec<Fill>,
    /// For what is missing after that.
    pub value: Option<String>,
    /// Fill from within each group alone.
    pub by: Vec<String>,
    /// The order for `forward`, `backward` and `interpolate`. The rows stay where they are.
    pub order_by: Vec<String>,
    /// Decimal places for a computed value. Values that were there are never rounded.
    pub round: Option<u8>,
    /// A column that is true in the rows where a cell was filled. It keeps the marks of an earlier step.
    pub marker: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fill {
    Mean,
    Median,
    /// The most frequent value, and of several the least.
    Mode,
    Forward,
    Backward,
    /// Along a line between the neighbours, by the first of `order_by` or else by row.
    Interpolate,
}

impl Step for FillNulls {
    fn name(&self) -> &str {
        "fill_nulls"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(self.with.is_empty() && self.value.is_some())
    }

    fn check(&self) -> Result<()> {
        super::ensure_some(&self.columns, "columns")?;
        ensure(
            !self.with.is_empty() || self.value.is_some(),
            "fill_nulls",
            "has nothing to fill with",
            "give `with`, such as mean or forward, or a `value`",
        )?;
        ensure(self.round.is_none_or(|places| places <= 16), "round", "is more than 16", "use fewer places")
    }

    fn keeps_columns(&self) -> bool {
        self.marker.is_none()
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        table.columns(&self.columns)?.iter().try_fold(table, |table, name| {
            let missing = table.null_count(name)?;
            let nulls = |table: &Table| {
                Ok::<_, Error>(table.evaluate(vec![column(name).is_null()])?.columns()[0].bool()?.clone())
            };
            let were_null = self.marker.as_ref().map(|_| nulls(&table)).transpose()?;
            let mut filled = self.fill(table, name)?;
            let left = filled.null_count(name)?;
            if let Some((marker, were_null)) = self.marker.as_ref().zip(were_null) {
                let marks = were_null & !nulls(&filled)?;
                filled = super::flag(filled, marker, &marks)?;
            }
            let still = if left > 0 { format!(", and {left} could not be") } else { String::new() };
            context.note(format!("{}: {} filled{still}", quoted(name), counted(missing.saturating_sub(left), "cell")));
            Ok(filled)
        })
    }
}

fn within(expr: Expr, by: &[Expr]) -> PolarsResult<Expr> {
    if by.is_empty() { Ok(expr) } else { expr.over(by) }
}

impl Fill {
    /// For the methods that carry a neighbour's value over.
    fn carry(self, values: Expr, by: &[Expr]) -> Option<PolarsResult<Expr>> {
        let strategy = match self {
            Self::Forward => FillNullStrategy::Forward(None),
            Self::Backward => FillNullStrategy::Backward(None),
            _ => return None,
        };
        Some(within(values.fill_null_with_strategy(strategy), by))
    }
}

impl FillNulls {
    fn fill(&self, mut table: Table, name: &str) -> Result<Table> {
        let computes = |fill: &Fill| matches!(fill, Fill::Mean | Fill::Median | Fill::Interpolate);
        if self.with.iter().any(computes) && !table.dtype(name)?.is_numeric() {
            table = table.with_columns(vec![table.as_number(name)?])?;
        }
        let dtype = table.dtype(name)?.clone();
        let order = Order::new(&table, &self.order_by, false)?;
        let mut fills =
            self.with.iter().map(|&fill| self.filling(fill, &table, name, &order)).collect::<Result<Vec<_>>>()?;
        fills.extend(self.value.as_deref().map(|value| constant(value, &table, name)).transpose()?);

        let numbered = table.with_row_numbers(ROW)?;
        let types = fills
            .iter()
            .map(|fill| Ok(fill.to_field(numbered.schema())?.dtype.materialize_unknown(true)?))
            .collect::<Result<Vec<_>>>()?;
        let is_blank = dtype.is_string() && table.null_count(name)? == table.rows();
        let widest = types
            .iter()
            .fold(dtype.clone(), |ours, theirs| if is_blank { theirs.clone() } else { common_type(&ours, theirs) });
        let choices: Vec<_> = std::iter::once(column(name))
            .chain(fills)
            .map(|values| if widest.is_float() { widened(values, &widest) } else { values.strict_cast(widest.clone()) })
            .collect();
        let mut filled = vec![coalesce(&choices).alias(name)];
        let spelling = Spelling::column(name);
        if table.schema().contains(&spelling) {
            // A value that is carried to another row keeps its spelling. A new one has none.
            let own = when(column(name).is_not_null())
                .then(column(&spelling).fill_null(lit(scale_of(&dtype).unwrap_or(0) as u8)))
                .otherwise(lit(NULL));
            let by = table.keys(&self.by)?;
            let carried = self.with.iter().map_while(|fill| fill.carry(own.clone(), &by));
            filled.push(
                coalesce(&std::iter::once(Ok(own.clone())).chain(carried).collect::<PolarsResult<Vec<_>>>()?)
                    .cast(DataType::UInt8)
                    .alias(spelling),
            );
        }

        let filled = if order.keys.is_empty() {
            numbered.computed(filled)?
        } else {
            let used = numbered.narrowed_for(filled.iter().chain(&order.keys).chain([&column(ROW)]));
            let plan = order.sort(used.plan()?).select([&filled[..], &[column(ROW)]].concat());
            table.derived(plan.sort([ROW], SortMultipleOptions::default()))?.without(&[ROW])
        };
        let table = table.beside(&filled)?;
        match (self.round, scale_of(&dtype)) {
            (None, Some(scale)) if self.with.iter().any(computes) => exact::trim(table, name, scale),
            _ => Ok(table),
        }
    }

    /// What one method would put in each row.
    fn filling(&self, fill: Fill, table: &Table, name: &str, order: &Order) -> Result<Expr> {
        let (values, dtype, by) = (column(name), table.dtype(name)?, table.keys(&self.by)?);
        let within = |expr: Expr| within(expr, &by);
        let before = |values: Expr| within(values.fill_null_with_strategy(FillNullStrategy::Forward(None)));
        let after = |values: Expr| within(values.fill_null_with_strategy(FillNullStrategy::Backward(None)));
        let overall = |statistic: Expr| -> Result<Expr> {
            if !by.is_empty() {
                return Ok(within(statistic)?);
            }
            let value = table.evaluate(vec![statistic])?.columns()[0].clone();
            Ok(lit(Scalar::new(value.dtype().clone(), value.get(0)?.into_static())))
        };
        let computed = match fill {
            Fill::Forward => return Ok(before(values)?),
            Fill::Backward => return Ok(after(values)?),
            Fill::Mode => return overall(values.drop_nulls().mode(false).sort(SortOptions::default()).first()),
            Fill::Mean => overall(exact::mean(values, dtype, table.rows()))?,
            Fill::Median => overall(exact::median(values, dtype))?,
            Fill::Interpolate => {
                let position = match order.keys.first() {
                    Some(key) if key.to_field(table.schema())?.dtype().is_temporal() => key.clone().to_physical(),
                    Some(key) if key.to_field(table.schema())?.dtype().is_numeric() => key.clone(),
                    _ => within(column(ROW).cum_count(false))?,
                };
                let known = when(values.clone().is_not_null()).then(position.clone()).otherwise(lit(NULL));
                let (start, from) = (before(known.clone())?, before(values.clone())?);
                let rise = Operation::Multiply.of(
                    Operation::Subtract.of(after(values)?, from.clone()),
                    Operation::Subtract.of(position, start.clone()),
                );
                Operation::Add.of(from, Operation::Divide.of(rise, Operation::Subtract.of(after(known)?, start)))
            }
        };
        Ok(match (self.round, scale_of(dtype)) {
            (Some(0), _) if dtype.is_integer() => exact::rescaled(computed, 0, true).strict_cast(DataType::Int64),
            (Some(places), Some(_)) => exact::rescaled(computed, places.into(), true),
            (Some(places), None) => exact::rounded(computed, dtype, places.into()),
            (None, _) => computed,
        })
    }
}

/// `value`, read as the column's type.
fn constant(value: &str, table: &Table, name: &str) -> Result<Expr> {
    let dtype = table.dtype(name)?;
    let target = match dtype {
        DataType::String => {
            let number = crate::value::Plain::parse(value)
                .filter(|plain| plain.mark.is_none())
                .and_then(|plain| i64::try_from(plain.number.digits).ok());
            // A column of nothing but blanks has no type of its own.
            let is_blank = table.null_count(name)? == table.rows();
            return Ok(number.filter(|_| is_blank).map_or_else(|| lit(value), |number| lit(Scalar::from(number))));
        }
        DataType::Boolean => ColumnType::Boolean,
        DataType::Date => ColumnType::Date,
        DataType::Datetime(..) => ColumnType::Datetime,
        _ if dtype.is_float() => ColumnType::Float,
        _ if dtype.is_integer() && Number::parse(value).is_some_and(|number| number.places == 0) => ColumnType::Integer,
        _ if dtype.is_numeric() => ColumnType::Decimal,
        _ => return Ok(lit(value).strict_cast(dtype.clone())),
    };
    let mut cell = table.derived(df!("value" => [value])?.lazy())?;
    cell.set_convention(Convention { decimal: Some(Mark::Point), ..table.traits.convention(name) });
    let typed = cell.evaluate(vec![Conversion::to(target, &cell, "value")?.expr])?.columns()[0].clone();
    if typed.has_nulls() {
        let problem = format!("{} does not fit column {}, whose type is {dtype}", quoted(value), quoted(name));
        return Err(Error::job(problem)
            .remedy("give a value of that type, or read the column as text with `types`")
            .about(value));
    }
    let typed = if target == ColumnType::Datetime { typed.strict_cast(dtype)? } else { typed };
    Ok(lit(Scalar::new(typed.dtype().clone(), typed.get(0)?.into_static())))
}
