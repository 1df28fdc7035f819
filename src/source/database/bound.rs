//! A value of a cursor or of a partition's key, as a point on a line.

use chrono::{FixedOffset, TimeDelta, Utc};

use crate::database::Cell;
use crate::names::quoted;
use crate::value::{Number, Span, from_nanos, to_nanos};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Bound {
    Number(Number),
    /// The nanoseconds since 1970 on the clock, and its offset in seconds.
    Time(i128, Option<i32>),
}

impl Bound {
    pub fn parse(text: &str) -> Option<Self> {
        let time = || {
            let time = Cell::iso_time(text)?;
            let ahead = i128::from(time.offset.unwrap_or(0)) * 1_000_000_000;
            Some(Self::Time(to_nanos(time.resolve(None)?) + ahead, time.offset))
        };
        Number::parse(text).map(Self::Number).or_else(time)
    }

    /// A mark in the future would hide every change until then. A day allows for clocks in any zone.
    pub fn check_cursor(cursor: &str, latest: &str, is_text: bool) -> Result<()> {
        if is_text && Self::parse(latest).is_some() {
            return Err(Error::job(format!(
                "the cursor {} holds {latest} as text, which does not sort as times and numbers do",
                quoted(cursor)
            ))
            .remedy("convert it in the `query` or the `pipeline`")
            .about(cursor));
        }
        let tomorrow = to_nanos((Utc::now() + TimeDelta::days(1)).naive_utc());
        if matches!(Self::parse(latest), Some(Self::Time(nanos, _)) if nanos > tomorrow) || latest == "infinity" {
            return Err(Error::data(format!("the cursor {} reaches {latest}, which is in the future", quoted(cursor)))
                .remedy("correct that row, or choose a column that records when a row last changed")
                .about(cursor));
        }
        Ok(())
    }

    /// Earlier by a number, or by a length of time.
    pub fn back(mark: &str, look_back: &str) -> Result<Self> {
        let earlier = match Self::parse(mark) {
            Some(Self::Number(mark)) => Number::parse(look_back)
                .and_then(|back| mark.checked_add(Number { digits: -back.digits, ..back }))
                .map(Self::Number),
            Some(Self::Time(nanos, offset)) => {
                look_back.parse().ok().and_then(Span::nanos).map(|back| Self::Time(nanos - i128::from(back), offset))
            }
            None => None,
        };
        earlier.ok_or_else(|| {
            Error::job(format!("`look_back: {look_back}` does not suit a cursor that is at {mark}"))
                .remedy("give a length of time, such as 1h, for a time, and a number for a number")
                .about("look_back")
        })
    }

    /// The points that cut the way to `last` into equal parts.
    pub fn cuts(self, last: Self, parts: u8) -> Option<Vec<Self>> {
        let steps = |first: i128, last: i128| {
            let step = (last / i128::from(parts) - first / i128::from(parts)).max(1);
            (1..parts).filter_map(move |nth| first.checked_add(step.checked_mul(nth.into())?))
        };
        Some(match (self, last) {
            (Self::Number(first), Self::Number(last)) => steps(first.at_scale(0)?, last.at_scale(0)?)
                .map(|digits| Self::Number(Number { digits, places: 0 }))
                .collect(),
            (Self::Time(first, offset), Self::Time(last, _)) => steps(first / 1_000_000_000, last / 1_000_000_000)
                .map(|seconds| Self::Time(seconds * 1_000_000_000, offset))
                .collect(),
            _ => return None,
        })
    }
}

/// A time has a space and the shortest form, so that as text it sorts before every other spelling of it.
impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Number(number) => number.fmt(f),
            Self::Time(nanos, offset) => {
                let time = from_nanos(nanos.div_euclid(1_000_000_000) * 1_000_000_000).unwrap_or_default().to_string();
                match offset.and_then(FixedOffset::east_opt) {
                    Some(offset) => write!(f, "{time}{offset}"),
                    None => f.write_str(time.trim_end_matches(" 00:00:00")),
                }
            }
        }
    }
}
