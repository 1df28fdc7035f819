//! Dates and times, as people and databases write them.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use polars::prelude::DataType;

use super::to_times::BUDDHIST_YEARS;
use super::{Calendar, DateOrder, DateStyle, month_named, plain_char};

/// No date is longer, even in Thai.
const MAX_BYTES: usize = 128;

pub fn is_time(dtype: &DataType) -> bool {
    matches!(dtype, DataType::Date | DataType::Datetime(..))
}

/// The days since 1970 of a date such as `2024-01-31`, unless its year may be Buddhist.
#[inline]
pub fn iso_date(text: &str) -> Option<i32> {
    Some(iso_day(text)?.to_epoch_days())
}

/// The microseconds since 1970 of a local time such as `2024-01-31 09:30:00.25`, on the terms of [`iso_date`].
#[inline]
pub fn iso_time(text: &str) -> Option<i64> {
    let (date, clock) = text.split_at_checked(10)?;
    let (&[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2], fraction) = clock.as_bytes().split_first_chunk()? else {
        return None;
    };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0')))
    };
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=6).contains(&digits.len()) => number(digits)? * 10i64.pow(6 - digits.len() as u32),
        _ => return None,
    };
    let [hour @ ..24, minute @ ..60, second @ ..60] = [number(&[h1, h2])?, number(&[m1, m2])?, number(&[s1, s2])?]
    else {
        return None;
    };
    Some((((i64::from(iso_date(date)?) * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + micros)
}

#[inline(always)]
fn iso_day(text: &str) -> Option<NaiveDate> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else { return None };
    let digits = [y1, y2, y3, y4, m1, m2, d1, d2].map(|byte| u32::from(byte.wrapping_sub(b'0')));
    let number = |digits: &[u32]| digits.iter().fold(0, |number, digit| number * 10 + digit);
    if digits.iter().any(|&digit| digit > 9) || BUDDHIST_YEARS.contains(&(number(&digits[..4]) as i32)) {
        return None;
    }
    NaiveDate::from_ymd_opt(number(&digits[..4]) as i32, number(&digits[4..6]), number(&digits[6..]))
}

/// Adds a number's last digits to the text.
#[inline(always)]
fn write_digits<const COUNT: usize>(mut number: u32, text: &mut String) {
    let mut digits = [0; COUNT];
    for digit in digits.iter_mut().rev() {
        (*digit, number) = ((number % 10) as u8, number / 10);
    }
    digits.into_iter().for_each(|digit| text.push(char::from(b'0' | digit & 15)));
}

/// Adds `2024-01-31` to the text, which is quicker than asking chrono to.
#[inline]
pub fn write_date(year: i32, month: u32, day: u32, text: &mut String) {
    match year {
        0..=9999 => write_digits::<4>(year as u32, text),
        _ => text.push_str(&format!("{year:+05}")),
    }
    for part in [month, day] {
        text.push('-');
        write_digits::<2>(part, text);
    }
}

/// Adds `09:30:00` to the text, with three, six or nine places if it needs any.
#[inline]
pub fn write_clock(seconds: u32, nanos: u32, text: &mut String) {
    write_digits::<2>(seconds / 3600, text);
    for part in [seconds / 60 % 60, seconds % 60] {
        text.push(':');
        write_digits::<2>(part, text);
    }
    text.extend((nanos > 0).then_some('.'));
    match nanos {
        0 => {}
        _ if nanos.is_multiple_of(1_000_000) => write_digits::<3>(nanos / 1_000_000, text),
        _ if nanos.is_multiple_of(1000) => write_digits::<6>(nanos / 1000, text),
        _ => write_digits::<9>(nanos, text),
    }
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
    /// In either order of day and month.
    pub fn could_be(text: &str) -> bool {
        [DateOrder::Dmy, DateOrder::Mdy].iter().any(|&order| Self::parse(text, Some(order), false).is_some())
    }

    pub(super) fn on(date: NaiveDate, clock: Option<NaiveTime>, offset: Option<i32>) -> Self {
        Self { dates: [Some(date); 2], clock, offset }
    }

    /// Two-digit years are read only under a stated style. `20240131` is read if `compact`.
    pub fn parse(text: &str, style: impl Into<DateStyle>, compact: bool) -> Option<Self> {
        let plain: String;
        let mut cursor = Cursor(Some(text.trim()).filter(|text| text.len() <= MAX_BYTES)?);
        if !cursor.0.is_ascii() {
            plain = cursor.0.chars().map(|c| if c.is_whitespace() { ' ' } else { plain_char(c) }).collect();
            cursor.0 = &plain;
        }
        let (dates, is_compact) = cursor.dates(style.into(), compact).filter(|(dates, _)| *dates != [None; 2])?;
        if cursor.0.is_empty() {
            return Some(Self { dates, clock: None, offset: None });
        }
        (cursor.skip(b"T ,") || is_compact).then_some(())?;
        let clock = cursor.clock(is_compact)?;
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
    #[inline]
    pub fn resolve(&self, order: Option<DateOrder>) -> Option<NaiveDateTime> {
        let date = match (self.dates, order) {
            ([Some(date), _], Some(DateOrder::Dmy)) | ([_, Some(date)], Some(DateOrder::Mdy)) => date,
            ([Some(a), Some(b)], _) => (a == b).then_some(a)?,
            ([a, b], _) => a.or(b)?,
        };
        let local = date.and_time(self.clock.unwrap_or_default());
        match self.offset {
            None | Some(0) => Some(local),
            Some(offset) => local.checked_sub_signed(TimeDelta::seconds(offset.into())),
        }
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
    #[inline(always)]
    fn take(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(belongs).count());
        self.0 = rest;
        taken
    }

    #[inline(always)]
    fn skip(&mut self, bytes: &[u8]) -> bool {
        !self.take(|byte| bytes.iter().any(|ours| ours == byte)).is_empty()
    }

    /// None of them is ASCII.
    #[inline(always)]
    fn skip_signs(&mut self, signs: &[char]) -> bool {
        let before = self.0.len();
        if self.0.as_bytes().first().is_some_and(|byte| !byte.is_ascii()) {
            self.0 = self.0.trim_start_matches(signs);
        }
        self.0.len() < before
    }

    #[inline(always)]
    fn number(&mut self, widths: std::ops::RangeInclusive<usize>) -> Option<u32> {
        Some(self.take(u8::is_ascii_digit)).filter(|digits| widths.contains(&digits.len()))?.parse().ok()
    }

    /// Letters, and for Thai the points between them.
    fn word(&mut self) -> &'a str {
        let is_thai = |c: char| ('\u{e01}'..='\u{e4e}').contains(&c);
        let starts_thai = self.0.starts_with(is_thai);
        let belongs = |c: char| if starts_thai { is_thai(c) || c == '.' } else { c.is_alphabetic() && c < '\u{250}' };
        let (word, rest) = self.0.split_at(self.0.find(|c| !belongs(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        word.trim_end_matches('.')
    }

    fn skip_any(&mut self, words: &[&str]) {
        self.0 = words.iter().find_map(|word| self.0.strip_prefix(word)).unwrap_or(self.0);
    }

    #[inline(always)]
    fn part(&mut self) -> Option<Part> {
        if !self.0.starts_with(|c: char| c.is_ascii_digit()) {
            self.skip_any(&["de ", "of ", "พ.ศ. ", "พ.ศ.", "中華民國", "民國", "民国"]);
        }
        match self.take(u8::is_ascii_digit) {
            "" => month_named(self.word()).map(Part::Month),
            digits => {
                if self.0.starts_with(|c: char| c.is_ascii_lowercase()) {
                    self.skip_any(&["st", "nd", "rd", "th", "er"]);
                }
                Some(Part::Digits(digits.parse().ok()?, digits.len()))
            }
        }
    }

    /// `20240131`, before any time of day. A Minguo year has three digits.
    fn compact_date(&mut self, style: DateStyle, is_allowed: bool) -> Option<NaiveDate> {
        let digits = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let has_clock = self.0[digits..].starts_with('T');
        let length = match digits {
            8 if is_allowed || has_clock => 8,
            14 if is_allowed => 8,
            7 if is_allowed && style.calendar == Some(Calendar::Minguo) => 7,
            _ => return None,
        };
        let all: u32 = self.0[..length].parse().ok()?;
        let date = NaiveDate::from_ymd_opt(style.year(all / 10_000, length - 4)?, all / 100 % 100, all % 100)?;
        self.0 = &self.0[length..];
        Some(date)
    }

    /// The date if the day comes first and if the month does, and whether it has no separators.
    fn dates(&mut self, style: DateStyle, compact: bool) -> Option<([Option<NaiveDate>; 2], bool)> {
        use Part::{Digits, Month};
        if let Some((date, rest)) = self.0.split_at_checked(10)
            && matches!(rest.as_bytes().first(), None | Some(b'T' | b' '))
            && let Some(date) = iso_day(date).filter(|_| !style.is_foreign())
        {
            self.0 = rest;
            return Some(([Some(date); 2], false));
        } else if let Some(date) = self.compact_date(style, compact) {
            return Some(([Some(date); 2], true));
        }
        let mut ahead = Cursor(self.0);
        if !self.0.starts_with(|c: char| c.is_ascii_digit())
            && ahead.word().parse::<Weekday>().is_ok()
            && ahead.skip(b",. ")
        {
            self.0 = ahead.0;
        }
        let first = self.part()?;
        let mut next = || {
            let separator = self.take(|byte| matches!(byte, b'-' | b'/' | b'.' | b',' | b' '));
            let is_spelled = self.skip_signs(&['年', '月', '년', '월']);
            self.skip(b" ");
            // Digits apart by spaces or commas alone are a list of numbers.
            Some((self.part()?, is_spelled || separator.bytes().any(|byte| matches!(byte, b'-' | b'/' | b'.'))))
        };
        let ((second, is_joined), (third, _)) = (next()?, next()?);
        self.skip_signs(&['日', '일']);
        let date = |year: u32, digits: usize, month: u32, day: u32| {
            NaiveDate::from_ymd_opt(style.year(year, digits)?, month, day)
        };
        let only = match (first, second, third) {
            (Digits(..), Digits(..), Digits(..)) if !is_joined => None,
            (Digits(y, digits), Digits(m, ..=2) | Month(m), Digits(d, ..=2)) if style.starts_with_year(digits) => {
                date(y, digits, m, d)
            }
            (Digits(d, ..=2), Month(m), Digits(y, digits)) | (Month(m), Digits(d, ..=2), Digits(y, digits)) => {
                date(y, digits, m, d)
            }
            (Digits(a, ..=2), Digits(b, ..=2), Digits(y, digits)) => match style.order {
                Some(DateOrder::Dmy) => date(y, digits, b, a),
                Some(DateOrder::Mdy) => date(y, digits, a, b),
                _ => return Some(([date(y, digits, b, a), date(y, digits, a, b)], false)),
            },
            _ => None,
        };
        Some(([only; 2], false))
    }

    /// After a compact date, `153000` needs no colons.
    fn clock(&mut self, is_compact: bool) -> Option<NaiveTime> {
        let (hour, minute, second) = match self.take(u8::is_ascii_digit) {
            all if all.len() == 6 && is_compact => {
                all.parse().ok().map(|all: u32| (all / 10_000, all / 100 % 100, all % 100))?
            }
            hour if hour.len() <= 2 => {
                let minute = self.skip(b":").then(|| self.number(2..=2))??;
                (hour.parse().ok()?, minute, if self.skip(b":") { self.number(2..=2)? } else { 0 })
            }
            _ => return None,
        };
        let fraction = if self.skip(b".,") { self.take(u8::is_ascii_digit) } else { "0" };
        let nanos = 10u32.pow(9u32.checked_sub(fraction.len() as u32)?) * fraction.parse::<u32>().ok()?;
        self.skip(b" ");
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
        let digits = Some(self.take(u8::is_ascii_digit)).filter(|digits| matches!(digits.len(), 1 | 2 | 4))?;
        let (first, width): (u32, _) = (digits.parse().ok()?, digits.len());
        let mut next = || if self.skip(b":") { self.number(2..=2) } else { Some(0) };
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
            "２０１０／１１／２５",
            "Thursday, November 25, 2010",
            "25 novembre 2010",
            "25 de noviembre de 2010",
            "20101125T000000",
        ];
        for text in texts {
            assert_eq!(read(text, None).as_deref(), Some("2010-11-25 00:00:00"), "{text}");
        }
    }

    #[test]
    fn times_are_written_as_chrono_writes_them() {
        use chrono::{Datelike, Timelike};
        for (seconds, nanos) in [(0, 0), (1 << 31, 5_000_000), (-1 << 36, 5000), (1 << 40, 5), (-1 << 34, 999_999_999)]
        {
            let (time, mut text) =
                (chrono::DateTime::from_timestamp(seconds, nanos).unwrap().naive_utc(), String::new());
            write_date(time.year(), time.month(), time.day(), &mut text);
            text.push('T');
            write_clock(time.num_seconds_from_midnight(), nanos, &mut text);
            assert_eq!(text, format!("{time:?}"));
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
