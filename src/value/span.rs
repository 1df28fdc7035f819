//! Lengths of time, and the periods that they divide time into.

use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use polars::prelude::{DataType, TimeUnit};

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

/// From the Monday before 1 January 1970.
const THURSDAY: i128 = 3 * DAY as i128;

/// Such as `15m`, `1h`, `7 days`, `1w`, `1mo`, `1q` or `1y`. Never zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Span {
    Nanos(i64),
    Weeks(i64),
    Months(i64),
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
            let count: i64 = if count.is_empty() { 1 } else { count.parse().ok().filter(|&count| count > 0)? };
            let nanos = |each: i64| count.checked_mul(each).map(Self::Nanos);
            // A capital M is a month to some and a minute to others.
            let unit = Some(unit.trim()).filter(|unit| *unit != "M")?.to_lowercase();
            match if unit.len() > 2 { unit.trim_end_matches('s') } else { &unit } {
                "ns" | "nanosecond" => nanos(1),
                "us" | "microsecond" => nanos(1_000),
                "ms" | "millisecond" => nanos(1_000_000),
                "s" | "sec" | "second" => nanos(SECOND),
                "m" | "min" | "minute" => nanos(60 * SECOND),
                "h" | "hour" => nanos(3600 * SECOND),
                "d" | "day" => nanos(DAY),
                "w" | "week" => nanos(7 * DAY).map(|_| Self::Weeks(count)),
                "mo" | "month" => nanos(31 * DAY).map(|_| Self::Months(count)),
                "q" | "quarter" => nanos(92 * DAY).map(|_| Self::Months(3 * count)),
                "y" | "year" => nanos(366 * DAY).map(|_| Self::Months(12 * count)),
                _ => None,
            }
        };
        parse().ok_or_else(|| {
            "a length of time is a whole number above 0 with ms, s, m, h, d, w, mo, q or y, as in 15m".to_owned()
        })
    }
}

crate::format::try_from_string!(Span);

impl Span {
    /// `None` for months, which differ.
    pub fn nanos(self) -> Option<i64> {
        match self {
            Self::Nanos(nanos) => Some(nanos),
            Self::Weeks(weeks) => Some(weeks * 7 * DAY),
            Self::Months(_) => None,
        }
    }

    pub(crate) fn is_whole_days(self) -> bool {
        self.nanos().is_none_or(|nanos| nanos % DAY == 0)
    }

    /// The number of the period that holds a time, given in nanoseconds since 1970. Weeks start on Monday.
    pub(crate) fn period(self, nanos: i128) -> Option<i64> {
        let (count, length) = match self {
            Self::Nanos(length) => (nanos, length),
            Self::Weeks(weeks) => (nanos + THURSDAY, weeks * 7 * DAY),
            Self::Months(months) => {
                from_nanos(nanos).map(|time| (i128::from(time.year()) * 12 + i128::from(time.month0()), months))?
            }
        };
        i64::try_from(count)
            .map_or_else(|_| count.div_euclid(length.into()).try_into().ok(), |count| Some(count.div_euclid(length)))
    }

    pub(crate) fn start(self, period: i64) -> Option<i128> {
        match self {
            Self::Nanos(length) => Some(i128::from(period) * i128::from(length)),
            Self::Weeks(weeks) => Some(i128::from(period) * i128::from(weeks * 7 * DAY) - THURSDAY),
            Self::Months(months) => {
                let month = i32::try_from(period.checked_mul(months)?).ok()?;
                Some(to_nanos(
                    NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1)?.into(),
                ))
            }
        }
    }
}

pub fn from_nanos(nanos: i128) -> Option<NaiveDateTime> {
    let (seconds, rest) = (nanos.div_euclid(SECOND.into()), nanos.rem_euclid(SECOND.into()));
    Some(DateTime::from_timestamp(seconds.try_into().ok()?, rest as u32)?.naive_utc())
}

pub fn to_nanos(time: NaiveDateTime) -> i128 {
    i128::from(time.and_utc().timestamp()) * i128::from(SECOND) + i128::from(time.and_utc().timestamp_subsec_nanos())
}

/// The unit in which a type of dates or times counts.
pub fn nanos_per_tick(dtype: &DataType) -> Option<i64> {
    match dtype {
        DataType::Date => Some(DAY),
        DataType::Datetime(TimeUnit::Milliseconds, _) => Some(1_000_000),
        DataType::Datetime(TimeUnit::Microseconds, _) => Some(1_000),
        DataType::Datetime(TimeUnit::Nanoseconds, _) => Some(1),
        _ => None,
    }
}
