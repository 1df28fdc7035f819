//! The year and month of each line, from its posting date or from columns of their own.

use chrono::{Datelike, NaiveDate};
use polars::prelude::*;

use super::ledger::Ledger;
use super::roles::Role::{self, Date, Month, Year};
use crate::reject::rows_where;
use crate::table::column;
use crate::value::{Time, month_named};
use crate::{BadValues, Context, Result, Table};

/// A hidden column of numbers such as 202401. A year or a month that the ledger lacks is 0.
pub const PERIOD: &str = "\0period";

/// A hidden column of posting dates, where those give the periods.
pub const DAY: &str = "\0day";

/// What a ledger tells of its lines' periods.
#[derive(Debug, Clone, Default)]
pub struct Periods {
    pub has_year: bool,
    pub has_month: bool,
    pub roles: Vec<Role>,
}

impl Ledger {
    /// Columns headed just `year` and `month` say how the books were kept, so they come before a date that is not stated.
    pub fn period_roles(&self, prefers_date: bool) -> Vec<Role> {
        let is_plain =
            |role: Role| self.sure(role).is_some_and(|name| role.rank(name) <= Some(if role == Year { 3 } else { 2 }));
        if self.roles.all(Date).is_empty() || !prefers_date && is_plain(Year) && is_plain(Month) {
            [Year, Month].into_iter().filter(|&role| !self.roles.all(role).is_empty()).collect()
        } else {
            vec![Date]
        }
    }

    /// Gives the lines a [`PERIOD`], from the columns of these roles.
    pub fn add_periods(&mut self, roles: Vec<Role>, context: &Context) -> Result<Periods> {
        let mut lines = self.lines.with_columns(
            vec![lit(0).cast(DataType::Int32).alias(PERIOD)].into_iter().filter(|_| roles != [Date]).collect(),
        )?;
        for &role in &roles {
            let name = self.roles.need(role, &lines)?;
            if role == Date {
                let days = if lines.dtype(name)?.is_date() { column(name) } else { lines.as_time(name)?.dt().date() };
                lines = lines.with_columns(vec![days.alias(DAY)])?;
            }
            let lacking;
            (lines, lacking) = lines.amend(&[if role == Date { DAY } else { name }, PERIOD], |frame, first| {
                let periods = if role == Date { of_dates(frame)? } else { with_part(frame, name, role)? };
                let lacking: Vec<_> = rows_where(&periods.is_null(), true).map(|row| first + row).collect();
                Ok((vec![periods.with_name(PERIOD.into()).into_column()], lacking))
            })?;
            let remedy = "correct it; if only a voucher's first line has it, use `fill_nulls` with `forward` in a job"
                .to_owned();
            let bad = BadValues {
                column: name.to_owned(),
                rows: lacking.concat(),
                problem: format!("has no {}", role.option()),
                remedy,
            };
            lines = context.reject(&lines, lines.clone(), &[bad])?;
        }
        let has_year = roles != [Month] && !roles.is_empty()
            || lines.evaluate(vec![column(PERIOD).max()])?.columns()[0].i32()?.get(0) > Some(99);
        self.lines = lines;
        Ok(Periods { has_year, has_month: roles.iter().any(|&role| role != Year), roles })
    }
}

fn of_dates(frame: &DataFrame) -> Result<Int32Chunked> {
    let (days, of_day) = (frame.column(DAY)?.date()?.physical(), |day| NaiveDate::from_epoch_days(day).map(period_of));
    // There are mostly far fewer days than lines.
    if let Some((first, last)) = days.min_max().filter(|(first, last)| (last.abs_diff(*first) as usize) < days.len())
        && let Some(periods) = (first..=last).map(of_day).collect::<Option<Vec<_>>>()
    {
        return Ok(days.apply_values(|day| periods.get(day.abs_diff(first) as usize).copied().unwrap_or(0)));
    }
    Ok(days.iter().map(|day| of_day(day?)).collect())
}

fn period_of(day: NaiveDate) -> i32 {
    day.year() * 100 + day.month() as i32
}

/// The periods so far, with the year or the month of another column.
fn with_part(frame: &DataFrame, name: &str, role: Role) -> Result<Int32Chunked> {
    let read = |text: &str, period: i32| {
        let numbers: Vec<i32> =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect();
        let date = || Time::parse(text, None, true)?.resolve(None).map(|time| period_of(time.date()));
        match (role, &numbers[..]) {
            (Year, [year @ 1..=9999]) => Some(year * 100),
            (Year, _) => None,
            // Closing entries have periods past the twelfth.
            (_, [month @ 0..=16]) => Some(period + month),
            (_, [both @ 100_001..=999_916]) if both % 100 <= 16 => Some(*both),
            (_, [year @ 1000..=9999, month @ 0..=16] | [month @ 0..=16, year @ 1000..=9999]) => {
                Some(year * 100 + month)
            }
            (_, []) => month_named(text.trim()).map(|month| period + month as i32),
            _ => date(),
        }
    };
    let (texts, mut last) = (Table::written(frame, name)?, None);
    let mut part = |(text, period): (Option<&str>, Option<i32>)| match (text?, period?) {
        (text, period)
            if last.as_ref().is_some_and(|(known, at, _): &(String, _, _)| known == text && *at == period) =>
        {
            last.as_ref()?.2
        }
        (text, period) => last.insert((text.to_owned(), period, read(text, period))).2,
    };
    Ok(texts.iter().zip(frame.column(PERIOD)?.i32()?.iter()).map(&mut part).collect())
}
