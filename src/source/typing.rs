//! Gives columns of text the types that lose nothing.

use polars::prelude::*;

use super::Read;
use crate::names::quoted;
use crate::table::RESPELLED;
use crate::value::{Amount, Conversion, Number, Plain, Reading, Time};
use crate::{BadValues, ColumnType, Context, Mark, Result, Table};

/// Types the columns of text whose type is not stated, where every value is a boolean, a time, or a
/// number that has an exponent or grouped digits.
pub(super) fn infer(read: &Read, table: Table, context: &Context) -> Result<Table> {
    let (mut converted, mut respelled) = (Vec::new(), Vec::new());
    let is_open = |name: &&str| table.schema().get(name).is_some_and(DataType::is_string) && !read.states_type(name);
    for name in table.names().into_iter().filter(is_open) {
        let sample = table.sample(name)?;
        let all_are = |is_one: &(dyn Fn(&str) -> bool + Sync)| -> Result<bool> {
            let fits = |text: &str| is_one(text.trim()) || crate::value::is_missing(text.trim());
            let all_fit = |frame: &DataFrame, _| Ok(frame.column(name)?.str()?.iter().flatten().all(fits));
            Ok(!sample.is_empty()
                && sample.iter().all(|text| is_one(text))
                && !table.survey_of(name, all_fit)?.contains(&false))
        };
        let conversion = if !sample.is_empty()
            && sample.iter().all(|text| Time::parse(text, table.traits.convention(name).dates, false).is_some())
        {
            Conversion::to_times(&table, name, false)?
        } else if all_are(&|text| text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"))? {
            Conversion::to(ColumnType::Boolean, &table, name)?
        } else if all_are(&|text| has_exponent(text) || Plain::parse(text).is_some())?
            && !all_are(&|text| !has_exponent(text))?
        {
            let exact = Conversion::to(ColumnType::Decimal, &table, name)?;
            if !exact.bad.rows.is_empty() && all_are(&survives_as_float)? {
                Conversion::to(ColumnType::Float, &table, name)?
            } else {
                exact
            }
        } else if all_are(&is_bare_amount)? {
            let allows_commas = table.traits.convention(name).points_may_group;
            let has_comma =
                |text: &str| allows_commas && Plain::parse(text).is_some_and(|plain| plain.mark == Some(Mark::Comma));
            let conversion = Conversion::to(ColumnType::Decimal, &table, name)?;
            if !conversion.is_unsettled && all_are(&|text| !is_grouped_or_bracketed(text) && !has_comma(text))? {
                continue;
            }
            conversion
        } else {
            continue;
        };
        if conversion.is_unsettled {
            let BadValues { problem, remedy, .. } = conversion.bad;
            context.note(format!("{} stays text, since a value {problem}: {remedy}", quoted(name)));
        } else if conversion.bad.rows.is_empty() {
            context.note_missing(name, conversion.missing);
            let is_respelled = match conversion.expr.to_field(table.schema())?.dtype {
                DataType::Boolean => sample.iter().any(|text| text.contains(char::is_uppercase)),
                dtype => dtype.is_temporal(),
            };
            respelled.extend(is_respelled.then(|| (name.to_owned(), RESPELLED.to_owned())));
            converted.push(conversion);
        }
    }
    let mut table = table.with_converted(converted)?;
    table.traits.natives.extend(respelled);
    Ok(table)
}

pub(super) fn survives_as_float(text: &str) -> bool {
    let is_zero = || !text.split(['e', 'E']).next().unwrap_or_default().contains(|c| matches!(c, '1'..='9'));
    text.parse().is_ok_and(|float: f64| {
        float.is_normal() && Number::parse(text).is_none_or(|number| number.is_float(float))
            || float == 0.0 && is_zero()
    })
}

/// A number with no currency, and no plus sign or leading zero that would mark a code.
fn is_bare_amount(text: &str) -> bool {
    let is_code = text.starts_with('+') || text.starts_with('0') && text[1..].starts_with(|c: char| c.is_ascii_digit());
    !is_code
        && text.contains(|c: char| c.is_ascii_digit())
        && Amount::parse(text).is_some_and(|amount| amount.currency.is_empty())
}

/// `1,200.50`, `1,200,000` or `(3.25)`. Addresses and phone numbers are grouped too, but have no fraction or comma.
fn is_grouped_or_bracketed(text: &str) -> bool {
    let is_amount = |number: Number| number.places > 0 || text.contains([',', '−']);
    Plain::parse(text).is_none()
        && matches!(Amount::parse(text), Some(Amount { reading: Reading::Sure(number, _), .. }) if is_amount(number))
}

/// `1.5e-05` has one. `12e3` is a code.
fn has_exponent(text: &str) -> bool {
    text.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| {
        Plain::parse(mantissa).is_some()
            && exponent.parse::<i16>().is_ok()
            && (mantissa.contains('.') || exponent.starts_with(['+', '-']))
    })
}
