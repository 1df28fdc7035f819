//! Turns a column into dates or times, once a survey has settled the order of day and month.

use chrono::{Datelike, NaiveDateTime, Timelike};
use polars::prelude::*;

use super::convert::{Seen, Source};
use super::{ColumnType, Conversion, DateOrder, DateStyle, Epoch, Time, Zone};
use crate::{Result, Table};

/// The Buddhist years of our times.
pub const BUDDHIST_YEARS: std::ops::Range<i32> = 2440..2700;

/// How to read a column of times, beyond what its source has stated.
#[derive(Debug, Clone, Copy, Default)]
pub struct TimeRules {
    /// By default dates, or times if any value has a time of day.
    pub target: Option<ColumnType>,
    pub style: DateStyle,
    /// Allows `20240131`.
    pub compact: bool,
    /// What other numbers count.
    pub epoch: Option<Epoch>,
    /// Where the times without an offset are.
    pub zone: Option<Zone>,
}

impl TimeRules {
    fn read(&self, text: &str) -> Option<Time> {
        match self.epoch {
            Some(Epoch::BySize) => Time::parse(text, self.style, true).or_else(|| Epoch::BySize.read(text)),
            Some(epoch) => epoch.read(text).or_else(|| Time::parse(text, self.style, false)),
            None => Time::parse(text, self.style, self.compact),
        }
    }

    /// In UTC, if it has an offset or a zone.
    fn resolve(&self, text: &str, order: Option<DateOrder>) -> Option<NaiveDateTime> {
        let time = self.read(text)?;
        self.zone
            .filter(|_| time.offset.is_none())
            .map_or(time.resolve(order), |zone| zone.to_utc(time.resolve(order)?))
    }
}

impl Conversion {
    /// To dates, or to times if any value has a time of day. `compact` allows `20240131`.
    pub fn to_times(table: &Table, name: &str, compact: bool) -> Result<Self> {
        Self::to_times_by(TimeRules { compact, ..TimeRules::default() }, table, name)
    }

    pub fn to_times_by(mut rules: TimeRules, table: &Table, name: &str) -> Result<Self> {
        let (source, convention) = (Source { table, name }, table.traits.convention(name));
        rules.style = rules.style.or(convention.dates);
        let mut seen = survey(&source, rules)?;
        let order = match seen.orders {
            _ if convention.is_mixed => None,
            [true, false] => Some(DateOrder::Dmy),
            [false, true] => Some(DateOrder::Mdy),
            _ => None,
        };
        if order.is_none() && !seen.open.is_empty() {
            let remedy = "set `dates: dmy` or `dates: mdy` where the table is read";
            return Ok(source.unsettled(seen, "could have the day or the month first", remedy));
        }
        if rules.style.order.is_none() && !seen.bad.is_empty() {
            let has_short_year = |text: &str| {
                let parses = |order| Time::parse(text, DateStyle { order, ..rules.style }, false).is_some();
                !parses(None) && (parses(Some(DateOrder::Dmy)) || parses(Some(DateOrder::Mdy)))
            };
            let open = source.survey(|text, _, _| (!has_short_year(text)).then_some(()))?.bad;
            if !open.is_empty() {
                let remedy = "set `dates` to dmy, mdy or ymd where the table is read";
                return Ok(source.unsettled(
                    Seen { open, ..seen },
                    "has a two-digit year, which needs `dates`",
                    remedy,
                ));
            }
        }
        if let (None, [false, true]) = (rules.style.calendar, seen.eras) {
            let open = source.survey(|text, _, _| rules.read(text).is_none().then_some(()))?.bad;
            let remedy = "set `calendar: buddhist` or `calendar: gregorian` where the table is read";
            return Ok(source.unsettled(Seen { open, ..seen }, "seems to have a Buddhist year", remedy));
        }
        let is_date = rules.target.map_or(!seen.has_clock, |target| target == ColumnType::Date);
        rules.zone = rules.zone.filter(|_| !is_date);
        let mut problem = if is_date { "is not a date" } else { "is not a date and time" }.to_owned();
        let mut remedy = match rules.epoch {
            Some(_) => "correct it, or list it under `nulls`; numbers may need `unit`",
            None => {
                "correct it, or list it under `nulls`; a Minguo year needs `calendar`, and a number a `parse_time` step"
            }
        };
        if let Some(zone) = rules.zone {
            let bad = source.survey(|text, _, _| rules.resolve(text, order).map(drop))?.bad;
            if bad.len() > seen.bad.len() {
                let changed = format!("is skipped or repeated when the clocks change in {zone}");
                problem = if seen.bad.is_empty() { changed } else { format!("{problem}, or {changed}") };
                (seen.bad, remedy) = (bad, "correct it, or write it with its offset");
            }
        } else if !is_date && seen.zones == [true; 2] {
            seen.open = source
                .survey(|text, _, _| rules.read(text).is_none_or(|time| time.offset.is_some()).then_some(()))?
                .bad;
            let remedy = "name its zone in a step, as in `parse_time: { columns: NAME, zone: Asia/Bangkok }`";
            return Ok(source.unsettled(seen, "has no zone, though others in the column have", remedy));
        }
        let parse = move |text: &str| rules.resolve(text.trim(), order);
        if seen.has_nanos {
            let bad = source.survey(|text, _, _| parse(text)?.and_utc().timestamp_nanos_opt().map(drop))?.bad;
            if bad.len() > seen.bad.len() {
                problem =
                    "is not a time between 1678 and 2261, the years that a column with nanoseconds holds".to_owned();
                seen.bad = bad;
            }
        }
        // The survey took each time as it stands, to the microsecond.
        if !seen.open.is_empty() || seen.has_nanos || rules.zone.is_some() {
            seen.values.clear();
        }
        let expr = if is_date {
            source.mapped(DataType::Date, move |texts| {
                let days = texts.iter().map(|text| Some(parse(text?)?.date().to_epoch_days()));
                days.collect::<Int32Chunked>().into_date().into_column()
            })
        } else {
            let (has_nanos, zone) = (seen.has_nanos, (seen.zones[1] || rules.zone.is_some()).then_some(TimeZone::UTC));
            let unit = if has_nanos { TimeUnit::Nanoseconds } else { TimeUnit::Microseconds };
            source.mapped(DataType::Datetime(unit, zone.clone()), move |texts| {
                let instants = texts.iter().map(|text| Some(parse(text?)?.and_utc()));
                let ticks = instants.map(|instant| {
                    if has_nanos { instant?.timestamp_nanos_opt() } else { Some(instant?.timestamp_micros()) }
                });
                ticks.collect::<Int64Chunked>().into_datetime(unit, zone.clone()).into_column()
            })
        };
        Ok(source.finish(expr, seen, &problem, remedy))
    }
}

fn survey(source: &Source, rules: TimeRules) -> Result<Seen> {
    let look = |text: &str, row, seen: &mut Seen| {
        let time = rules.read(text)?;
        let is_midnight = time.clock.unwrap_or_default() == Default::default() && time.offset.unwrap_or(0) == 0;
        (is_midnight || rules.target != Some(ColumnType::Date)).then_some(())?;
        let resolved = time.resolve(None);
        match (time.evidence(), resolved) {
            (Some(order), _) => seen.orders[usize::from(order == DateOrder::Mdy)] = true,
            (None, None) => seen.open.push(row),
            (None, Some(_)) => {}
        }
        let resolved = resolved.or_else(|| time.resolve(Some(DateOrder::Dmy)))?;
        seen.eras[usize::from(BUDDHIST_YEARS.contains(&resolved.year()))] = true;
        seen.has_clock |= time.clock.is_some();
        seen.has_nanos |= time.clock.is_some_and(|clock| clock.nanosecond() % 1000 != 0);
        seen.zones[usize::from(time.offset.is_some())] = true;
        Some(resolved.and_utc().timestamp_micros())
    };
    source.gather(look, |micros| {
        Some(Int64Chunked::from_iter(micros).into_datetime(TimeUnit::Microseconds, None).into_column())
    })
}
