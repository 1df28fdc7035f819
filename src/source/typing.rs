//! Gives columns of text their types: those that the job states, and those that lose nothing.

use polars::prelude::*;

use super::Read;
use crate::names::{counted, quoted};
use crate::value::{Conversion, Number, Plain, Time};
use crate::{BadValues, ColumnType, Context, Result, Table};

/// Applies `types`.
pub(super) fn apply_stated(read: &Read, table: Table, context: &Context) -> Result<Table> {
    let (mut converted, mut bad) = (Vec::new(), Vec::new());
    for (wanted, &target) in &read.types {
        let name = table.any_column(wanted)?;
        let conversion = Conversion::to(target, &table, name)?;
        if conversion.is_unsettled {
            BadValues::stop(std::slice::from_ref(&conversion.bad), &table)?;
        }
        note_missing(context, name, conversion.missing);
        converted.push(conversion.expr);
        bad.push(conversion.bad);
    }
    context.reject(&table, table.with_columns(converted)?, &bad)
}

/// Types the given columns of text, where every value is a boolean, a time or a number with an exponent.
pub(super) fn infer(table: Table, names: &[&str], context: &Context) -> Result<Table> {
    let mut converted = Vec::new();
    for name in names {
        let sample = table.sample(name)?;
        let all_are = |is_one: &(dyn Fn(&str) -> bool + Sync)| -> Result<bool> {
            let fits = |text: &str| is_one(text.trim()) || crate::value::is_missing(text.trim());
            let all_fit = |frame: &DataFrame, _| Ok(frame.column(name)?.str()?.iter().flatten().all(fits));
            Ok(!sample.is_empty() && sample.iter().all(|text| is_one(text)) && !table.survey(all_fit)?.contains(&false))
        };
        let conversion = if !sample.is_empty()
            && sample.iter().all(|text| Time::parse(text, table.traits.dates, false).is_some())
        {
            Conversion::to_times(&table, name, false)?
        } else if all_are(&|text| text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"))? {
            Conversion::to(ColumnType::Boolean, &table, name)?
        } else if all_are(&|text| has_exponent(text) || Plain::parse(text).is_some())?
            && !all_are(&|text| !has_exponent(text))?
        {
            let exact = Conversion::to(ColumnType::Decimal, &table, name)?;
            let survives = |text: &str| {
                text.parse().is_ok_and(|float: f64| {
                    float.is_normal() && Number::parse(text).is_none_or(|number| number.is_float(float)) || float == 0.0
                })
            };
            if !exact.bad.rows.is_empty() && all_are(&survives)? {
                Conversion::to(ColumnType::Float, &table, name)?
            } else {
                exact
            }
        } else {
            continue;
        };
        if conversion.is_unsettled {
            context.note(format!(
                "{} stays text: its dates could have the day or the month first, so set `dates`",
                quoted(name)
            ));
        } else if conversion.bad.rows.is_empty() {
            note_missing(context, name, conversion.missing);
            converted.push(conversion.expr);
        }
    }
    table.with_columns(converted)
}

/// `1.5e-05` has one. `12e3` is a code.
fn has_exponent(text: &str) -> bool {
    text.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| {
        Plain::parse(mantissa).is_some()
            && exponent.parse::<i16>().is_ok()
            && (mantissa.contains('.') || exponent.starts_with(['+', '-']))
    })
}

pub(super) fn note_missing(context: &Context, name: &str, count: usize) {
    if count > 0 {
        context.note(format!("{}: {} read as missing", quoted(name), counted(count, "placeholder")));
    }
}
