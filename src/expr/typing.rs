//! Rewrites a parsed expression, leaves first, for the types that a table's columns have.

use chrono::Timelike;
use polars::chunked_array::cast::CastOptions;
use polars::prelude::*;

use super::exact::{self, Operation};
use super::guard::{guarded, nonzero, unchecked};
use super::times;
use crate::names::quoted;
use crate::table::{Spelling, column, widened};
use crate::value::{Conversion, Number, Time, is_time, scale_of};
use crate::{ColumnType, Error, Result, Table, texts};

/// Past this many places in a product, it pays to see how many its columns really use.
const MANY_PLACES: usize = 18;

/// Polars repeats the operands of some functions, so nesting those multiplies the parts.
const MAX_NODES: usize = 50_000;

pub fn rewrite(expr: Expr, table: &Table) -> Result<Expr> {
    if expr.into_iter().nth(MAX_NODES).is_some() {
        return Err(Error::job("the expression is too large").remedy("split it, or `join` a table of the values"));
    }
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

fn text_literal(expr: &Expr) -> Option<&str> {
    if let Expr::Literal(literal) = expr { literal.extract_str() } else { None }
}

impl Typing<'_> {
    fn node(&self, node: Expr) -> Result<Expr> {
        let own = Arc::unwrap_or_clone;
        Ok(match node {
            Expr::Column(name) => match self.table.column(&name)? {
                name if self.table.dtype(name)? == &DataType::Float32 => widened(column(name), &DataType::Float64),
                name => column(name),
            },
            Expr::Literal(LiteralValue::Dyn(ref number)) => match LiteralValue::Dyn(number.clone()).to_any_value() {
                Some(AnyValue::Float64(float)) => Number::from_float(float).map_or(node, Number::literal),
                Some(whole) if whole.is_integer() => lit(Scalar::from(whole.try_extract::<i64>()?)),
                _ => node,
            },
            Expr::BinaryExpr { left, op, right } => self.binary(own(left), op, own(right))?,
            Expr::Ternary { predicate, truthy, falsy } => {
                let holds = own(predicate.clone()).fill_null(lit(false));
                let branches = self.alike(vec![own(truthy), own(falsy)])?;
                when(own(predicate))
                    .then(guarded(branches[0].clone(), &holds))
                    .otherwise(guarded(branches[1].clone(), &holds.not()))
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
            (None, time) => Ok(lit(Scalar::new_date(time.date().to_epoch_days()))),
            (Some(_), time) if time.nanosecond() % 1000 != 0 => Ok(lit(time)),
            (Some(_), time) => {
                Ok(lit(Scalar::new_datetime(time.and_utc().timestamp_micros(), TimeUnit::Microseconds, None)))
            }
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

    /// Values that may each become the result, in types that lose none of them.
    fn alike(&self, values: Vec<Expr>) -> Result<Vec<Expr>> {
        let types = values.iter().map(|expr| self.dtype(expr)).collect::<Result<Vec<_>>>()?;
        let each = |convert: &dyn Fn(Expr) -> Result<Expr>| {
            values
                .iter()
                .zip(&types)
                .map(|(expr, dtype)| if dtype.is_null() { Ok(expr.clone()) } else { convert(expr.clone()) })
                .collect::<Result<Vec<_>>>()
        };
        if types.iter().any(is_time) && types.iter().any(DataType::is_numeric) {
            return each(&|expr| self.text(expr));
        } else if types.iter().any(is_time) {
            return each(&|expr| self.time(expr)).or_else(|_| each(&|expr| self.text(expr)));
        }
        if !types.iter().any(DataType::is_numeric) {
            return Ok(values);
        }
        for (expr, _) in values.iter().zip(&types).filter(|(_, dtype)| dtype.is_string()) {
            let is_blank = matches!(expr, Expr::Column(name) if self.table.null_count(name)? == self.table.rows());
            if !is_blank && !self.holds_numbers(expr)? {
                return each(&|expr| self.text(expr));
            }
        }
        let is_unsigned = types.contains(&DataType::UInt64);
        each(&|expr| {
            if is_unsigned && self.dtype(&expr)?.is_integer() {
                Ok(exact::rescaled(expr, 0, true))
            } else {
                self.number(expr)
            }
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
            (DataType::Date, dtype) if dtype.is_integer() => times::from_days(
                if op == Operator::Plus { Operation::Add } else { Operation::Subtract }.of(days(left), right),
            ),
            (dtype, other) if other.is_numeric() => {
                return Err(Error::job(format!("a number cannot be added to a value of type {dtype}"))
                    .remedy("add an interval, such as INTERVAL '1 day'"));
            }
            _ => binary_expr(self.in_zone_of(left.clone(), &right)?, op, self.in_zone_of(right, &left)?),
        })
    }

    fn comparison(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let types = [self.dtype(&left)?, self.dtype(&right)?];
        let is_order = matches!(op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq);
        let is_date_literal =
            |expr: &Expr| text_literal(expr).and_then(|text| Time::parse(text, None, false)?.resolve(None)).is_some();
        let meets_dates = |ours: &Expr, theirs: &Expr| -> Result<bool> {
            let is_whole_column = matches!(ours, Expr::Column(_)) && self.dtype(ours)?.is_integer();
            Ok(is_date_literal(theirs) && is_whole_column
                || (is_order || is_date_literal(theirs)) && self.holds_dates(ours)?)
        };
        let both = |convert: fn(&Self, Expr) -> Result<Expr>| {
            Ok::<_, Error>((convert(self, left.clone())?, convert(self, right.clone())?))
        };
        let has_number = types.iter().any(DataType::is_numeric);
        let (left, right) = if types.iter().any(is_time) || meets_dates(&left, &right)? || meets_dates(&right, &left)? {
            let (left, right) = both(Self::time)?;
            (self.in_zone_of(left.clone(), &right)?, self.in_zone_of(right, &left)?)
        } else if !types.iter().any(DataType::is_string) || types.iter().any(DataType::is_null) {
            (left, right)
        } else if (is_order || has_number) && (self.holds_numbers(&left)? || self.holds_numbers(&right)?)
            || is_order && has_number
        {
            both(Self::number)?
        } else if has_number {
            // Equality with a literal is by value, unless the column's spellings are codes.
            let is_literal = text_literal(&left).or(text_literal(&right)).and_then(Number::parse).is_some();
            both(if is_literal && !self.is_clashing(&left)? && !self.is_clashing(&right)? {
                Self::number
            } else {
                Self::text
            })?
        } else {
            (left, right)
        };
        Ok(binary_expr(left, op, right))
    }

    /// Whether it is a column of text that is meant to hold numbers.
    fn holds_numbers(&self, expr: &Expr) -> Result<bool> {
        let Expr::Column(name) = expr else { return Ok(false) };
        Ok(self.table.dtype(name)?.is_string()
            && (self.table.looks_like_amounts(name)? || self.table.holds_plain_numbers(name)?))
    }

    fn is_clashing(&self, expr: &Expr) -> Result<bool> {
        Ok(matches!(expr, Expr::Column(name) if self.table.is_spelled(name, Spelling::CLASHING)?))
    }

    /// A date or a time without a zone that meets an instant is taken as UTC.
    fn in_zone_of(&self, expr: Expr, other: &Expr) -> Result<Expr> {
        Ok(match (self.dtype(&expr)?, self.dtype(other)?) {
            (DataType::Date | DataType::Datetime(_, None), zoned @ DataType::Datetime(_, Some(_))) => expr.cast(zoned),
            _ => expr,
        })
    }

    fn cast(&self, mut expr: Expr, target: DataType, options: CastOptions) -> Result<Expr> {
        let target = if target == DataType::Int32 { DataType::Int64 } else { target };
        if matches!(target, DataType::Decimal(digits, places) if !(1..=38).contains(&digits) || places > digits) {
            return Err(
                Error::job("a decimal has 1 to 38 digits, and no more places than that").remedy("write DECIMAL(38, 2)")
            );
        }
        let (source, strict) = (self.dtype(&expr)?, options.is_strict());
        if let Expr::Column(name) = &expr {
            expr = match (
                target.is_numeric() && source.is_string(),
                is_time(&target) && (source.is_string() || source.is_integer()),
                strict,
            ) {
                (true, _, true) => self.table.as_number(name)?,
                (true, _, false) => self.table.or_null(Conversion::to(ColumnType::Decimal, self.table, name)?)?,
                (_, true, true) => self.table.as_time(name)?,
                (_, true, false) => self.table.or_null(Conversion::to_times(self.table, name, true)?)?,
                _ => expr,
            };
        }
        let expr = match (scale_of(&target), self.dtype(&expr)?) {
            (Some(scale), source) if source.is_decimal() || source.is_float() || source.is_string() => {
                exact::rescaled(expr, scale, strict)
            }
            (None, source) if source.is_integer() && target.is_date() => times::from_days(expr.cast(DataType::Int64)),
            (None, _) if target.is_string() => self.text(expr)?,
            (None, DataType::String) if is_time(&target) => {
                times::parsed(expr.clone(), self.table.convention_of(&expr).dates, strict)
            }
            (None, DataType::Datetime(_, Some(_))) if target.is_date() || target == DataType::Time => {
                expr.dt().replace_time_zone(None, lit("raise"), NonExistent::Raise)
            }
            _ => expr,
        };
        Ok(expr.cast_with_options(target, options))
    }

    fn aggregate(&self, aggregate: AggExpr) -> Result<Expr> {
        let numeric = |input: Arc<Expr>, compute: &dyn Fn(Expr, &DataType) -> Expr| {
            let input = self.for_each_row(Arc::unwrap_or_clone(input));
            let values = if self.dtype(&input)?.is_duration() { input } else { self.number(input)? };
            Ok(compute(values.clone(), &self.dtype(&values)?))
        };
        let by_column = |input: Arc<Expr>, read: fn(&Table, &str) -> Result<Expr>| match &*input {
            Expr::Column(name) => read(self.table, name),
            _ => Ok(Arc::unwrap_or_clone(input)),
        };
        match aggregate {
            AggExpr::Sum(input) => numeric(input, &|values, dtype| exact::sum(values, dtype, self.table.rows())),
            AggExpr::Mean(input) => numeric(input, &|values, dtype| exact::mean(values, dtype, self.table.rows())),
            AggExpr::Median(input) => numeric(input, &exact::median),
            AggExpr::Std(input, ddof) => numeric(input, &|values, _| values.cast(DataType::Float64).std(ddof)),
            AggExpr::Var(input, ddof) => numeric(input, &|values, _| values.cast(DataType::Float64).var(ddof)),
            AggExpr::Min { input, .. } => Ok(by_column(input, Table::as_magnitude)?.min()),
            AggExpr::Max { input, .. } => Ok(by_column(input, Table::as_magnitude)?.max()),
            AggExpr::NUnique(input) => Ok(by_column(input, Table::key)?.n_unique()),
            other => Ok(Expr::Agg(other)),
        }
    }

    /// Polars would aggregate a constant once, rather than once for each row.
    fn for_each_row(&self, expr: Expr) -> Expr {
        let Some(any) = self.table.schema().iter_names().next().filter(|_| expr.clone().meta().root_names().is_empty())
        else {
            return expr;
        };
        let repeat = |columns: &mut [Column]| Ok(columns[1].new_from_index(0, columns[0].len()));
        column(any).map_many(repeat, &[expr], |_, fields| Ok(fields[1].clone()))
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
            Abs | Floor | Ceil | Sign | Truncate { .. } => {
                convert(1, &|expr| Ok(Operation::Add.of(self.number(expr)?, lit(Scalar::from(0i64)))))?
            }
            Pow(_) | Log | Log1p | Exp | Trigonometry(_) | Atan2 | Correlation { .. } | Quantile { .. } => {
                convert(usize::MAX, &|expr| Ok(self.number(expr)?.cast(DataType::Float64)))?;
            }
            TemporalExpr(function) => {
                convert(1, &|expr| self.time(expr))?;
                let has_clock = |offset: &Expr| {
                    text_literal(offset)
                        .is_some_and(|offset| Duration::try_parse(offset).is_ok_and(|offset| !offset.is_full_days()))
                };
                if *function == TemporalFunction::OffsetBy && self.dtype(&input[0])?.is_date() && has_clock(&input[1]) {
                    input[0] = input[0].clone().cast(DataType::Datetime(TimeUnit::Microseconds, None));
                }
            }
            StringExpr(StringFunction::ConcatHorizontal { .. }) => convert(usize::MAX, &|expr| self.text(expr))?,
            StringExpr(_) => convert(1, &|expr| self.text(expr))?,
            Coalesce => input = self.alike(input)?,
            MaxHorizontal | MinHorizontal => {
                convert(usize::MAX, &|expr| {
                    if let Expr::Column(name) = &expr { self.table.as_magnitude(name) } else { Ok(expr) }
                })?;
                if input.iter().any(|expr| self.dtype(expr).is_ok_and(|dtype| dtype.is_numeric())) {
                    input = input.into_iter().map(|expr| self.number(expr)).collect::<Result<_>>()?;
                }
                input = self.alike(input)?;
            }
            _ => {}
        }
        Ok(Expr::Function { input, function })
    }
}
