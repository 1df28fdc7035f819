//! Times that are written as numbers, and the zones of those that are not.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, TimeZone};
use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Number, Time};

/// What a number counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Epoch {
    /// Since 1970, in UTC, as are the next three.
    #[serde(alias = "s")]
    Seconds,
    #[serde(alias = "ms")]
    Milliseconds,
    #[serde(alias = "us")]
    Microseconds,
    #[serde(alias = "ns")]
    Nanoseconds,
    /// A spreadsheet's serial number, in local time: 45292 is 1 January 2024.
    #[serde(alias = "excel")]
    Days,
    /// Whichever of the first four gives a time from 1973 to 2286.
    #[serde(skip)]
    BySize,
}

const UNIX_DAY: i128 = 25_569;

/// Before March 1900, spreadsheets count a leap day that never was.
const SERIALS: std::ops::Range<i128> = 61..2_958_466;

impl Epoch {
    pub(super) fn read(self, text: &str) -> Option<Time> {
        let number = Number::parse(text)?;
        let places = match (self, number.whole_digits()) {
            (Self::Days, _) => return serial(number),
            (Self::BySize, _) if number.digits < 0 || is_date_and_hour(text) => return None,
            (Self::Seconds, _) | (Self::BySize, 9 | 10) => 9,
            (Self::Milliseconds, _) | (Self::BySize, 12 | 13) => 6,
            (Self::Microseconds, _) | (Self::BySize, 15 | 16) => 3,
            (Self::Nanoseconds, _) | (Self::BySize, 18 | 19) => 0,
            (Self::BySize, _) => return None,
        };
        let time = match (number.at_scale(places)?, 1_000_000_000) {
            (nanos, _) if i64::try_from(nanos).is_ok() => DateTime::from_timestamp_nanos(nanos as i64),
            (nanos, second) => {
                DateTime::from_timestamp(nanos.div_euclid(second).try_into().ok()?, nanos.rem_euclid(second) as u32)?
            }
        };
        (1..10_000)
            .contains(&chrono::Datelike::year(&time))
            .then(|| Time::on(time.date_naive(), Some(time.time()), Some(0)))
    }
}

fn serial(days: Number) -> Option<Time> {
    const PLACES: usize = 12;
    let millis =
        Number { digits: days.at_scale(PLACES)?.checked_mul(86_400_000)?, places: PLACES as u8 }.at_scale(0)?;
    SERIALS.contains(&(millis / 86_400_000)).then_some(())?;
    let time = DateTime::from_timestamp_millis((millis - UNIX_DAY * 86_400_000) as i64)?;
    Some(Time::on(time.date_naive(), (millis % 86_400_000 != 0).then(|| time.time()), None))
}

/// `202401311530` is also a count of milliseconds, in 1976.
fn is_date_and_hour(text: &str) -> bool {
    let part = |at: usize, digits: usize| text.get(at..at + digits)?.parse::<u32>().ok();
    let date = || {
        NaiveDate::from_ymd_opt(part(0, 4).filter(|year| (1990..2100).contains(year))? as i32, part(4, 2)?, part(6, 2)?)
    };
    matches!(text.len(), 10 | 12) && date().is_some() && part(8, 2).is_some_and(|hour| hour < 24)
}

/// A zone by its name, such as `Asia/Bangkok`, or an offset such as `+07:00`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
}

impl Zone {
    /// `None` for a time that a change of the clocks skips or repeats.
    pub(crate) fn to_utc(self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        match self {
            Self::Named(zone) => Some(zone.from_local_datetime(&local).single()?.naive_utc()),
            Self::Fixed(offset) => local.checked_sub_offset(offset),
        }
    }

    /// The first instant at which the clocks show this time or a later one.
    pub(crate) fn first_at(self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        let Self::Named(zone) = self else { return self.to_utc(local) };
        let mut later =
            (0..=96).filter_map(|quarters| local.checked_add_signed(chrono::TimeDelta::minutes(15 * quarters)));
        later.find_map(|local| Some(zone.from_local_datetime(&local).earliest()?.naive_utc()))
    }

    pub(crate) fn to_local(self, utc: NaiveDateTime) -> NaiveDateTime {
        match self {
            Self::Named(zone) => zone.from_utc_datetime(&utc).naive_local(),
            Self::Fixed(offset) => offset.from_utc_datetime(&utc).naive_local(),
        }
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(text));
        let zone = named.map(Self::Named).or_else(|| text.parse().ok().map(Self::Fixed));
        zone.ok_or_else(|| "a zone is a name such as Asia/Bangkok or UTC, or an offset such as +07:00".to_owned())
    }
}

crate::format::try_from_string!(Zone);

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(zone) => zone.fmt(f),
            Self::Fixed(offset) => offset.fmt(f),
        }
    }
}
