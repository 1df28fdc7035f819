//! Rewrites a parsed expression, leaves first, for the types that a table's columns have.

use polars::chunked_array::cast::CastOptions;
use polars::prelude::*;

use super::exact::{self, Operation, has_label, labelled};
use crate::names::quoted;
use crate::value::{Number, Time, scale_of};
use crate::{Error, Result, Table, texts};

const NONZERO: &str = "nonzero";

/// Past this many places in a product, it pays to see how many its columns really use.
const MANY_PLACES: usize = 18;

pub fn rewrite(expr: Expr, table: &Table) -> Result<Expr> {
    let names =
        expr.into_iter().filter_map(|node| if let Expr::Column(name) = node { Some(name.as_str()) } else { None });
    Error::all(names.collect::<indexmap::IndexSet<_>>().into_iter().map(|name| table.column(name)))?;
    let mut failure = None;
    let rewritten = expr.try_map_expr(|node| {
        Typing { table }.node(node).map_err(|error| {
            failure = Some(error);
            polars_err!(ComputeError: "")
        })
    });
    rewritten.map_err(|error| failure.unwrap_or_else(|| error.into()))
}

struct Typing<'a> {
    table: &'a Table,
}

fn is_time(dtype: &DataType) -> bool {
    matches!(dtype, DataType::Date | DataType::Datetime(..))
}

fn text_literal(expr: &Expr) -> Option<&str> {
    if let Expr::Literal(literal) = expr { literal.extract_str() } else { None }
}

impl Typing<'_> {
    fn node(&self, node: Expr) -> Result<Expr> {
        let own = Arc::unwrap_or_clone;
        Ok(match node {
            Expr::Column(name) => Expr::Column(self.table.column(&name)?.into()),
            Expr::Literal(LiteralValue::Dyn(ref number)) => match LiteralValue::Dyn(number.clone()).to_any_value() {
                Some(AnyValue::Float64(float)) => Number::from_float(float).map_or(node, Number::literal),
                Some(whole) if whole.is_integer() => lit(Scalar::from(whole.try_extract::<i64>()?)),
                _ => node,
            },
            Expr::BinaryExpr { left, op, right } => self.binary(own(left), op, own(right))?,
            Expr::Ternary { predicate, truthy, falsy } => {
                let holds = own(predicate.clone()).fill_null(lit(false));
                when(own(predicate)).then(guarded(own(truthy), &holds)).otherwise(guarded(own(falsy), &holds.not()))
            }
            Expr::Cast { expr, dtype: DataTypeExpr::Literal(dtype), options } => {
                self.cast(own(expr), dtype, options)?
            }
            Expr::Agg(aggregate) => self.aggregate(aggregate)?,
            Expr::Function { input, function } => self.function(input, function)?,
            other => other,
        })
    }

    fn dtype(&self, expr: &Expr) -> Result<DataType> {
        let field = expr.to_field(self.table.schema());
        field.map(|field| field.dtype).map_err(|error| {
            Error::job(Error::from(error).message())
                .remedy("check the types of the columns, and CAST them where they differ")
        })
    }

    fn number(&self, expr: Expr) -> Result<Expr> {
        let dtype = self.dtype(&expr)?;
        match &expr {
            Expr::Column(name) => self.table.as_number(name),
            _ if dtype.is_numeric() => Ok(expr),
            _ if dtype.is_bool() || dtype.is_null() => Ok(expr.cast(DataType::Int64)),
            _ => text_literal(&expr).and_then(Number::parse).map(Number::literal).ok_or_else(|| {
                Error::job(format!("a number is needed where the expression has a value of type {dtype}"))
                    .remedy("CAST it, or join texts with ||")
            }),
        }
    }

    fn time(&self, expr: Expr) -> Result<Expr> {
        if let Expr::Column(name) = &expr {
            return self.table.as_time(name);
        }
        let Some(text) = text_literal(&expr) else { return Ok(expr) };
        let time = Time::parse(text, None, true).and_then(|time| Some((time.clock, time.resolve(None)?)));
        match time.ok_or_else(|| {
            Error::job(format!("{} is not a date", quoted(text))).remedy("write it as '2024-01-31'").about(text)
        })? {
            (None, time) => Ok(lit(time.date())),
            (Some(_), time) => Ok(lit(time)),
        }
    }

    fn text(&self, expr: Expr) -> Result<Expr> {
        Ok(match &expr {
            Expr::Column(name) => self.table.as_written(name),
            _ if self.dtype(&expr)?.is_string() => expr,
            _ => expr.map(
                |values| Ok(texts(&values)?.into_column()),
                |_, field| Ok(Field::new(field.name().clone(), DataType::String)),
            ),
        })
    }

    fn holds_dates(&self, expr: &Expr) -> Result<bool> {
        let dtype = self.dtype(expr)?;
        Ok(is_time(&dtype)
            || matches!(expr, Expr::Column(name) if dtype.is_string() && self.table.looks_like_dates(name)?))
    }

    fn binary(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let operation = match op {
            Operator::Plus => Operation::Add,
            Operator::Minus => Operation::Subtract,
            Operator::Multiply => Operation::Multiply,
            Operator::TrueDivide => Operation::Divide,
            Operator::Modulus => Operation::Remainder,
            Operator::FloorDivide => return Ok(self.arithmetic(left, Operation::Divide, right)?.floor()),
            Operator::And => return Ok(left.clone().and(guarded(right, &left.fill_null(lit(true))))),
            Operator::Or => return Ok(left.clone().or(guarded(right, &left.fill_null(lit(false)).not()))),
            _ if op.is_comparison() => return self.comparison(left, op, right),
            _ => return Ok(binary_expr(left, op, right)),
        };
        // Polars writes `a || b` as a sum of two casts to text.
        let is_cast_to_text =
            |expr: &Expr| matches!(expr, Expr::Cast { dtype: DataTypeExpr::Literal(DataType::String), .. });
        if op == Operator::Plus && is_cast_to_text(&left) && is_cast_to_text(&right) {
            return Ok(left + right);
        }
        if matches!(op, Operator::Plus | Operator::Minus) && self.holds_dates(&left)? {
            return self.time_arithmetic(self.time(left)?, op, right);
        }
        self.arithmetic(left, operation, right)
    }

    fn arithmetic(&self, left: Expr, mut operation: Operation, right: Expr) -> Result<Expr> {
        let (mut left, mut right) = (self.number(left)?, self.number(right)?);
        let types = [self.dtype(&left)?, self.dtype(&right)?];
        match operation {
            Operation::Multiply if types.iter().filter_map(scale_of).sum::<usize>() > MANY_PLACES => {
                if exact::is_unrounded_quotient(&left, &types[0]) || exact::is_unrounded_quotient(&right, &types[1]) {
                    operation = Operation::MultiplyRounded;
                } else {
                    (left, right) = (self.trimmed(left)?, self.trimmed(right)?);
                }
            }
            Operation::Divide | Operation::Remainder => right = nonzero(right, unchecked(left.clone()).is_not_null()),
            _ => {}
        }
        Ok(operation.of(left, right))
    }

    fn trimmed(&self, expr: Expr) -> Result<Expr> {
        match &expr {
            Expr::Column(name) if self.table.dtype(name)?.is_decimal() => {
                Ok(exact::rescaled(expr.clone(), exact::places_needed(self.table, name)?, true))
            }
            _ => Ok(expr),
        }
    }

    /// Dates differ by days, and move by days.
    fn time_arithmetic(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let right = if self.dtype(&right)?.is_string() { self.time(right)? } else { right };
        let days = |expr: Expr| expr.to_physical().cast(DataType::Int64);
        Ok(match (self.dtype(&left)?, self.dtype(&right)?) {
            (DataType::Date, DataType::Date) if op == Operator::Minus => days(left) - days(right),
            (DataType::Date, dtype) if dtype.is_integer() => {
                binary_expr(days(left), op, right).strict_cast(DataType::Int32).cast(DataType::Date)
            }
            (dtype, other) if other.is_numeric() => {
                return Err(Error::job(format!("a number cannot be added to a value of type {dtype}"))
                    .remedy("add an interval, such as INTERVAL '1 day'"));
            }
            _ => binary_expr(left, op, right),
        })
    }

    fn comparison(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let types = [self.dtype(&left)?, self.dtype(&right)?];
        let is_order = matches!(op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq);
        let is_date_literal = |expr: &Expr| {
            text_literal(expr)
                .is_some_and(|text| Time::parse(text, None, false).is_some_and(|time| time.resolve(None).is_some()))
        };
        let meets_dates = |ours: &Expr, theirs: &Expr| -> Result<bool> {
            let is_whole_column = matches!(ours, Expr::Column(_)) && self.dtype(ours)?.is_integer();
            Ok(is_date_literal(theirs) && is_whole_column
                || (is_order || is_date_literal(theirs)) && self.holds_dates(ours)?)
        };
        let both = |convert: fn(&Self, Expr) -> Result<Expr>| {
            Ok::<_, Error>((convert(self, left.clone())?, convert(self, right.clone())?))
        };
        let (left, right) = if types.iter().any(is_time) || meets_dates(&left, &right)? || meets_dates(&right, &left)? {
            let (left, right) = both(Self::time)?;
            (self.in_zone_of(left.clone(), &right)?, self.in_zone_of(right, &left)?)
        } else if types.iter().any(DataType::is_numeric) && types.iter().any(DataType::is_string) {
            let are_numbers = both(Self::number);
            let (text, is_code) =
                (both(Self::text), !is_order && !self.is_amount_column(&left)? && !self.is_amount_column(&right)?);
            let is_literal = text_literal(&left).or(text_literal(&right)).is_some();
            let are_codes = self.is_clashing(&left)? || self.is_clashing(&right)?;
            if is_code && (!is_literal || are_codes || are_numbers.is_err()) { text? } else { are_numbers? }
        } else {
            (left, right)
        };
        Ok(binary_expr(left, op, right))
    }

    fn is_amount_column(&self, expr: &Expr) -> Result<bool> {
        Ok(
            matches!(expr, Expr::Column(name) if self.table.dtype(name)?.is_string() && self.table.looks_like_amounts(name)?),
        )
    }

    fn is_clashing(&self, expr: &Expr) -> Result<bool> {
        Ok(matches!(expr, Expr::Column(name) if self.table.is_spelled(name, crate::table::Spelling::CLASHING)?))
    }

    /// A date or a time without a zone that meets an instant is taken as UTC.
    fn in_zone_of(&self, expr: Expr, other: &Expr) -> Result<Expr> {
        Ok(match (self.dtype(&expr)?, self.dtype(other)?) {
            (DataType::Date | DataType::Datetime(_, None), zoned @ DataType::Datetime(_, Some(_))) => expr.cast(zoned),
            _ => expr,
        })
    }

    fn cast(&self, expr: Expr, target: DataType, options: CastOptions) -> Result<Expr> {
        let (source, strict) = (self.dtype(&expr)?, options.is_strict());
        let expr = match scale_of(&target) {
            Some(scale) if source.is_decimal() || source.is_float() || source.is_string() && target.is_decimal() => {
                exact::rescaled(expr, scale, strict)
            }
            None if target.is_string() => self.text(expr)?,
            None if is_time(&target) && (source.is_string() || source.is_integer()) => match (&expr, strict) {
                (Expr::Column(name), false) => self.table.as_time_or_null(name)?,
                _ => self.time(expr)?,
            },
            _ => expr,
        };
        Ok(expr.cast_with_options(target, options))
    }

    fn aggregate(&self, aggregate: AggExpr) -> Result<Expr> {
        let numeric = |input: Arc<Expr>, compute: &dyn Fn(Expr, &DataType) -> Expr| {
            let input = Arc::unwrap_or_clone(input);
            let values = if self.dtype(&input)?.is_duration() { input } else { self.number(input)? };
            Ok(compute(values.clone(), &self.dtype(&values)?))
        };
        let by_column = |input: Arc<Expr>, read: fn(&Table, &str) -> Result<Expr>| match &*input {
            Expr::Column(name) => read(self.table, name),
            _ => Ok(Arc::unwrap_or_clone(input)),
        };
        match aggregate {
            AggExpr::Sum(input) => numeric(input, &exact::sum),
            AggExpr::Mean(input) => numeric(input, &exact::mean),
            AggExpr::Median(input) => numeric(input, &exact::median),
            AggExpr::Std(input, ddof) => numeric(input, &|values, _| values.cast(DataType::Float64).std(ddof)),
            AggExpr::Var(input, ddof) => numeric(input, &|values, _| values.cast(DataType::Float64).var(ddof)),
            AggExpr::Min { input, .. } => Ok(by_column(input, Table::as_ordered)?.min()),
            AggExpr::Max { input, .. } => Ok(by_column(input, Table::as_ordered)?.max()),
            AggExpr::NUnique(input) => Ok(by_column(input, Table::key)?.n_unique()),
            other => Ok(Expr::Agg(other)),
        }
    }

    fn function(&self, mut input: Vec<Expr>, function: FunctionExpr) -> Result<Expr> {
        use FunctionExpr::*;
        let mut convert = |count: usize, convert: &dyn Fn(Expr) -> Result<Expr>| {
            input.iter_mut().take(count).try_for_each(|expr| convert(expr.clone()).map(|converted| *expr = converted))
        };
        match &function {
            Round { decimals, .. } => {
                let values = self.number(input.remove(0))?;
                return Ok(exact::rounded(values.clone(), &self.dtype(&values)?, *decimals as usize));
            }
            Abs | Floor | Ceil | Sign | Truncate { .. } | CumSum { .. } => convert(1, &|expr| self.number(expr))?,
            Pow(_) | Log | Log1p | Exp | Trigonometry(_) | Atan2 | Correlation { .. } | Quantile { .. } => {
                convert(usize::MAX, &|expr| Ok(self.number(expr)?.cast(DataType::Float64)))?;
            }
            TemporalExpr(_) => convert(1, &|expr| self.time(expr))?,
            StringExpr(StringFunction::ConcatHorizontal { .. }) => convert(usize::MAX, &|expr| self.text(expr))?,
            StringExpr(_) => convert(1, &|expr| self.text(expr))?,
            Coalesce | MaxHorizontal | MinHorizontal => {
                let types = input.iter().map(|expr| self.dtype(expr)).collect::<Result<Vec<_>>>()?;
                if types.iter().any(DataType::is_numeric)
                    && types.iter().any(DataType::is_string)
                    && input.iter().all(|expr| text_literal(expr).is_none())
                {
                    input = input.into_iter().map(|expr| self.number(expr)).collect::<Result<_>>()?;
                } else if types.iter().any(is_time) {
                    input = input.into_iter().map(|expr| self.time(expr)).collect::<Result<_>>()?;
                }
            }
            _ => {}
        }
        Ok(Expr::Function { input, function })
    }
}

/// The divisor, which fails where it is zero and `matters`.
fn nonzero(divisor: Expr, matters: Expr) -> Expr {
    let check = |columns: &mut [Column]| {
        let is_zero = columns[0].as_materialized_series().to_physical_repr().equal(0)?;
        polars_ensure!(!(&is_zero & columns[1].bool()?).any(), ComputeError: exact::BY_ZERO);
        let is_broadcast = columns[0].len() == 1 && columns[1].len() != 1;
        Ok(if is_broadcast { columns[0].new_from_index(0, columns[1].len()) } else { columns[0].clone() })
    };
    labelled(divisor.map_many(check, &[matters], |_, fields| Ok(fields[0].clone())), NONZERO)
}

/// Polars computes every branch for every row, so a zero divisor may fail only where `condition` holds.
fn guarded(branch: Expr, condition: &Expr) -> Expr {
    change_checks(branch, |divisor, matters| nonzero(divisor, matters.and(unchecked(condition.clone()))))
}

fn unchecked(expr: Expr) -> Expr {
    change_checks(expr, |divisor, _| divisor)
}

fn change_checks(expr: Expr, change: impl Fn(Expr, Expr) -> Expr) -> Expr {
    expr.map_expr(|node| match &node {
        Expr::AnonymousFunction { input, .. } if has_label(&node, NONZERO) => {
            change(input[0].clone(), input[1].clone())
        }
        _ => node,
    })
}
