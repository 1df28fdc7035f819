//! Dates that an expression computes.

use chrono::NaiveDate;
use polars::prelude::*;

use crate::names::quoted;
use crate::value::{DateStyle, Time};

/// Text as times, each on its own. One that is no time fails if `strict`, and an ambiguous one always does.
pub fn parsed(texts: Expr, style: DateStyle, strict: bool) -> Expr {
    let micros = move |text: &str| match Time::parse(text, style, true).map(|time| time.resolve(None)) {
        Some(Some(time)) => Ok(Some(time.and_utc().timestamp_micros())),
        Some(None) => {
            polars_bail!(ComputeError: "{} could have the day or the month first, so set `dates`", quoted(text))
        }
        None if strict => polars_bail!(ComputeError: "{} is not a date", quoted(text)),
        None => Ok(None),
    };
    let parse = move |texts: Column| {
        let times: Int64Chunked =
            texts.str()?.iter().map(|text| text.map_or(Ok(None), micros)).collect::<PolarsResult<_>>()?;
        Ok(times.with_name(texts.name().clone()).into_datetime(TimeUnit::Microseconds, None).into_column())
    };
    texts.map(parse, |_, field| Ok(Field::new(field.name().clone(), DataType::Datetime(TimeUnit::Microseconds, None))))
}

/// Days since 1970 as dates.
pub fn from_days(days: Expr) -> Expr {
    let to_dates = |days: Column| {
        let is_date = |days: i64| i32::try_from(days).ok().and_then(NaiveDate::from_epoch_days).is_some();
        polars_ensure!(days.i64()?.iter().flatten().all(is_date), ComputeError: "the date is out of range");
        days.cast(&DataType::Int32)?.cast(&DataType::Date)
    };
    days.map(to_dates, |_, field| Ok(Field::new(field.name().clone(), DataType::Date)))
}
