//! An end of a range of time.

use std::str::FromStr;

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::database::Cell;
use crate::error::ensure;
use crate::{Result, Span};

/// A date or a time, in UTC unless it has an offset, or a length of time before the run, such as `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Moment {
    At(DateTime<Utc>),
    Ago(TimeDelta),
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at = || Some(Self::At(Cell::iso_time(text)?.resolve(None)?.and_utc()));
        let ago =
            || Some(Self::Ago(TimeDelta::nanoseconds(text.trim_end_matches(" ago").parse::<Span>().ok()?.nanos()?)));
        at().or_else(ago).ok_or_else(|| {
            "write 2024-01-31, 2024-01-31T10:00:00Z, or a time ago in minutes to weeks, such as 7d".to_owned()
        })
    }
}

crate::format::try_from_string!(Moment);

impl Moment {
    pub(super) fn at(self, now: DateTime<Utc>) -> DateTime<Utc> {
        match self {
            Self::At(time) => time,
            Self::Ago(length) => now - length,
        }
    }

    pub(super) fn check_range(self, to: Option<Self>) -> Result<()> {
        let now = Utc::now();
        ensure(self.at(now) < now, "from", "is in the future", "name an earlier time")?;
        ensure(
            to.is_none_or(|to| self.at(now) < to.at(now)),
            "to",
            "is not after `from`",
            "name the first time that is not wanted",
        )
    }
}
