//! Dates and times, as people and databases write them.

use chrono::{Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use polars::prelude::DataType;
use serde::Deserialize;

/// The order of day, month and year in a date written in digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

pub fn is_time(dtype: &DataType) -> bool {
    matches!(dtype, DataType::Date | DataType::Datetime(..))
}

/// The days since 1970 of a date such as `2024-01-31`.
#[inline]
pub fn iso_date(text: &str) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else { return None };
    let digits = [y1, y2, y3, y4, m1, m2, d1, d2].map(|byte| u32::from(byte.wrapping_sub(b'0')));
    let number = |digits: &[u32]| digits.iter().fold(0, |number, digit| number * 10 + digit);
    if digits.iter().any(|&digit| digit > 9) {
        return None;
    }
    Some(
        NaiveDate::from_ymd_opt(number(&digits[..4]) as i32, number(&digits[4..6]), number(&digits[6..]))?
            .to_epoch_days(),
    )
}

/// A date, perhaps with a time of day, whose order of day and month may still be open.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Time {
    /// The date if the day comes first, and if the month does. One of them at least exists.
    dates: [Option<NaiveDate>; 2],
    pub clock: Option<NaiveTime>,
    /// Seconds ahead of UTC.
    pub offset: Option<i32>,
}

impl Time {
    /// Two-digit years are read only under a `stated` order. `20240131` is read if `compact`.
    pub fn parse(text: &str, stated: Option<DateOrder>, compact: bool) -> Option<Self> {
        let mut cursor = Cursor(text.trim());
        let dates = cursor.dates(stated, compact).filter(|dates| *dates != [None; 2])?;
        if cursor.0.is_empty() {
            return Some(Self { dates, clock: None, offset: None });
        }
        cursor.skip(&['T', ' ', ',']).then_some(())?;
        let clock = cursor.clock()?;
        let offset = if cursor.0.is_empty() { None } else { Some(cursor.offset()?) };
        cursor.0.is_empty().then_some(Self { dates, clock: Some(clock), offset })
    }

    /// The order that this date rules in, by being no date in the other.
    pub fn evidence(&self) -> Option<DateOrder> {
        match self.dates {
            [Some(_), None] => Some(DateOrder::Dmy),
            [None, Some(_)] => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    /// The time, in UTC if it has an offset. `None` while the order matters and is open.
    pub fn resolve(&self, order: Option<DateOrder>) -> Option<NaiveDateTime> {
        let date = match (self.dates, order) {
            ([Some(date), _], Some(DateOrder::Dmy)) | ([_, Some(date)], Some(DateOrder::Mdy)) => date,
            ([Some(a), Some(b)], _) => (a == b).then_some(a)?,
            ([a, b], _) => a.or(b)?,
        };
        Some(date.and_time(self.clock.unwrap_or_default()) - TimeDelta::seconds(self.offset.unwrap_or(0).into()))
    }
}

struct Cursor<'a>(&'a str);

/// A part of a date: digits with their count, or a month's name.
#[derive(Clone, Copy)]
enum Part {
    Digits(u32, usize),
    Month(u32),
}

impl<'a> Cursor<'a> {
    fn take(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(belongs).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, chars: &[char]) -> bool {
        let before = self.0.len();
        self.0 = self.0.trim_start_matches(chars);
        self.0.len() < before
    }

    fn number(&mut self, widths: std::ops::RangeInclusive<usize>) -> Option<u32> {
        Some(self.take(u8::is_ascii_digit)).filter(|digits| widths.contains(&digits.len()))?.parse().ok()
    }

    fn part(&mut self) -> Option<Part> {
        match self.take(u8::is_ascii_digit) {
            "" => {
                let word = self.take(u8::is_ascii_alphabetic);
                let month: Month =
                    if word.eq_ignore_ascii_case("sept") { Month::September } else { word.parse().ok()? };
                Some(Part::Month(month.number_from_month()))
            }
            digits => {
                self.0 =
                    ["st", "nd", "rd", "th"].iter().find_map(|ordinal| self.0.strip_prefix(ordinal)).unwrap_or(self.0);
                Some(Part::Digits(digits.parse().ok()?, digits.len()))
            }
        }
    }

    fn dates(&mut self, stated: Option<DateOrder>, compact: bool) -> Option<[Option<NaiveDate>; 2]> {
        use Part::{Digits, Month};
        let date = |year: u32, month: u32, day: u32| NaiveDate::from_ymd_opt(year as i32, month, day);
        let year = |year: u32, width: usize| match width {
            4 => Some(year),
            2 => stated.map(|_| year + if year < 69 { 2000 } else { 1900 }),
            _ => None,
        };
        let first = self.part()?;
        if let (Digits(all, 8), true) = (first, compact) {
            return Some([date(all / 10_000, all / 100 % 100, all % 100); 2]);
        }
        let mut next = || {
            let separator = self.take(|byte| b"-/., ".contains(byte));
            let is_spelled = self.skip(&['年', '月']);
            // Digits apart by spaces or commas alone are a list of numbers.
            Some((self.part()?, is_spelled || separator.contains(['-', '/', '.'])))
        };
        let ((second, is_joined), (third, _)) = (next()?, next()?);
        self.skip(&['日']);
        let only = match (first, second, third) {
            (Digits(..), Digits(..), Digits(..)) if !is_joined => None,
            (Digits(y, 4), Digits(m, ..=2) | Month(m), Digits(d, ..=2)) => date(y, m, d),
            (Digits(y, 2), Digits(m, ..=2) | Month(m), Digits(d, ..=2)) if stated == Some(DateOrder::Ymd) => {
                date(year(y, 2)?, m, d)
            }
            (Digits(d, ..=2), Month(m), Digits(y, width)) | (Month(m), Digits(d, ..=2), Digits(y, width)) => {
                date(year(y, width)?, m, d)
            }
            (Digits(a, ..=2), Digits(b, ..=2), Digits(y, width)) => match (year(y, width)?, stated) {
                (y, Some(DateOrder::Dmy)) => date(y, b, a),
                (y, Some(DateOrder::Mdy)) => date(y, a, b),
                (y, _) => return Some([date(y, b, a), date(y, a, b)]),
            },
            _ => None,
        };
        Some([only; 2])
    }

    fn clock(&mut self) -> Option<NaiveTime> {
        let hour = self.number(1..=2)?;
        let minute = self.skip(&[':']).then(|| self.number(2..=2))??;
        let second = if self.skip(&[':']) { self.number(2..=2)? } else { 0 };
        let fraction = if self.skip(&['.', ',']) { self.take(u8::is_ascii_digit) } else { "0" };
        let nanos = 10u32.pow(9u32.checked_sub(fraction.len() as u32)?) * fraction.parse::<u32>().ok()?;
        self.skip(&[' ', '\u{202f}']);
        let half =
            ["am", "pm"].iter().position(|half| self.0.get(..2).is_some_and(|word| word.eq_ignore_ascii_case(half)));
        let hour = match half {
            Some(half) => {
                self.0 = self.0[2..].trim_start();
                (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as u32)?
            }
            None => hour,
        };
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)
    }

    fn offset(&mut self) -> Option<i32> {
        let zone = self.take(u8::is_ascii_alphabetic);
        ["", "Z", "z", "UTC", "GMT"].contains(&zone).then_some(())?;
        let sign = match self.take(|byte| b"+-".contains(byte)) {
            "" => return Some(0),
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let Part::Digits(first, width @ (1 | 2 | 4)) = self.part()? else { return None };
        let mut next = || if self.skip(&[':']) { self.number(2..=2) } else { Some(0) };
        let (hours, minutes, seconds) =
            if width == 4 { (first / 100, first % 100, 0) } else { (first, next()?, next()?) };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60 + seconds) as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, stated: Option<DateOrder>) -> Option<String> {
        Some(Time::parse(text, stated, false)?.resolve(stated)?.to_string())
    }

    #[test]
    fn common_spellings_are_one_day() {
        let texts = [
            "2010-11-25",
            "2010/11/25",
            "25/11/2010",
            "11/25/2010",
            "25.11.2010",
            "25-NOV-2010",
            "Nov 25, 2010",
            "25th November 2010",
            "2010年11月25日",
        ];
        for text in texts {
            assert_eq!(read(text, None).as_deref(), Some("2010-11-25 00:00:00"), "{text}");
        }
    }

    #[test]
    fn offsets_become_utc() {
        for text in [
            "2024-01-01T00:30:00.25+07:00",
            "2024-01-01 00:30:00.250+07",
            "12/31/2023 5:30:00.25 PM UTC",
            "2023-12-31T17:30:00.25Z",
        ] {
            assert_eq!(read(text, None).as_deref(), Some("2023-12-31 17:30:00.250"), "{text}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for text in [
            "03/04/2024",
            "25/11/10",
            "2024-02-30",
            "1.2.3",
            "20240131",
            "10 11 2024",
            "2024-01-01 25:00",
            "2024-01-01 10:00 CET",
        ] {
            assert_eq!(read(text, None), None, "{text}");
        }
        assert_eq!(read("03/04/24", Some(DateOrder::Dmy)).as_deref(), Some("2024-04-03 00:00:00"));
        assert_eq!(read("25/04/2024", Some(DateOrder::Mdy)), None);
    }
}
