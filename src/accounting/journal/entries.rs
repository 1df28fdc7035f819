//! The tests of when lines were entered, by whom, and on which accounts.

use chrono::{Datelike, NaiveDateTime, NaiveTime, Weekday};
use polars::prelude::*;

use super::{Day, Finding, Hours, Journal};
use crate::accounting::roles::Role::{self, Date, Entered, EnteredTime};
use crate::step::pairing::blocks;
use crate::value::{Time, from_nanos, nanos_per_tick};
use crate::{BadValues, Error, Result};

impl Journal<'_> {
    /// When each line was entered, or else posted. An instant is in UTC.
    fn times(&self) -> Result<Vec<Option<NaiveDateTime>>> {
        let name = self.ledger.column(Entered)?.map_or_else(|| self.need(Date), Ok)?;
        let times = self.ledger.lines.evaluate_by_row(self.ledger.lines.as_time(name)?)?;
        let (unit, ticks) = (nanos_per_tick(times.dtype()), times.to_physical_repr().cast(&DataType::Int64)?);
        Ok(ticks.i64()?.iter().map(|ticks| from_nanos(i128::from(ticks?) * i128::from(unit?))).collect())
    }

    pub(super) fn weekends(&self, days: &[Day]) -> Result<Finding> {
        let days: Vec<_> =
            if days.is_empty() { vec![Weekday::Sat, Weekday::Sun] } else { days.iter().map(|Day(day)| *day).collect() };
        let flag = |(row, time): (usize, Option<NaiveDateTime>)| {
            Some((row, time.filter(|time| days.contains(&time.weekday()))?.date()))
        };
        Ok(Finding::of_lines(self.times()?.into_iter().enumerate().filter_map(flag)))
    }

    fn clocks(&self) -> Result<Vec<Option<NaiveTime>>> {
        let Some(name) = self.ledger.column(EnteredTime)? else {
            let times =
                if self.ledger.sure(Entered).or(self.ledger.sure(Date)).is_some() { self.times()? } else { Vec::new() };
            let clocks: Vec<_> = times.into_iter().map(|time| Some(time?.time())).collect();
            let has_any = clocks.iter().flatten().any(|clock| *clock != NaiveTime::MIN);
            return if has_any {
                Ok(clocks)
            } else {
                Err(Error::data("no column has a time of day").remedy("name it with `entered_time`"))
            };
        };
        let texts = self.written(name)?;
        // As a number, 09:30:00 has lost its zero, and 09:30 its seconds too.
        let digits = if texts.iter().flatten().all(|text| text.len() <= 4) { 4 } else { 6 };
        let clock = |text: &str| {
            let spelled = if text.contains(':') {
                format!("2000-01-01 {text}")
            } else {
                format!("20000101T{:0<6}", format!("{text:0>digits$}"))
            };
            Time::parse(&spelled, None, true).or_else(|| Time::parse(text, None, true))?.clock
        };
        let clocks: Vec<_> = texts.iter().map(|text| clock(text?.trim())).collect();
        let rows =
            texts.iter().zip(&clocks).position(|(text, clock)| text.is_some() && clock.is_none()).into_iter().collect();
        let (problem, remedy) = ("is not a time of day".to_owned(), "write it as 21:30:00 or 213000".to_owned());
        BadValues::stop(&[BadValues { column: name.to_owned(), rows, problem, remedy }], &self.ledger.lines)
            .map(|()| clocks)
    }

    pub(super) fn out_of_hours(&self, hours: Option<Hours>) -> Result<Finding> {
        let [start, end] = hours
            .map_or([6, 20].map(|hour| NaiveTime::MIN + chrono::TimeDelta::hours(hour)), |Hours(start, end)| {
                [start, end]
            });
        let is_outside =
            |clock: &NaiveTime| if start <= end { !(start..end).contains(clock) } else { (end..start).contains(clock) };
        let flag = |(row, clock): (usize, Option<NaiveTime>)| Some((row, clock.filter(is_outside)?));
        Ok(Finding::of_lines(self.clocks()?.into_iter().enumerate().filter_map(flag)))
    }

    pub(super) fn rare(&self, role: Role, most: u8) -> Result<Finding> {
        let lines = &self.ledger.lines;
        let groups = blocks(&lines.evaluate(vec![lines.key(self.need(role)?)?])?, lines.rows())?;
        let mut counts = vec![0usize; groups.iter().flatten().max().map_or(0, |&last| last as usize + 1)];
        groups.iter().flatten().for_each(|&group| counts[group as usize] += 1);
        let flag = |(row, group): (usize, &Option<u32>)| {
            Some((row, Some(counts[(*group)? as usize]).filter(|&count| count <= most.into())?))
        };
        Ok(Finding::of_lines(groups.iter().enumerate().filter_map(flag)))
    }
}
