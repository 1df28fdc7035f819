//! A cell's value as the text that a CSV file would hold.

use std::fmt::Write;

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};

use crate::Mark;
use crate::source::grid::Marks;
use crate::value::{Number, write_date};

/// A number with more places is the dust of a formula, and would leave its column no whole digits.
const MAX_PLACES: u8 = 22;

/// The serial number of the year 10000.
const LAST_DAY: f64 = 2_958_466.0;

pub fn date(days: f64, is_1904: bool) -> DataRef<'static> {
    DataRef::DateTime(ExcelDateTime::new(days, ExcelDateTimeType::DateTime, is_1904))
}

/// `mark` is the one that the sheet's text cells are stated to use.
#[inline]
pub fn write(value: &DataRef, mark: Mark, marks: &mut Marks, text: &mut String) {
    let mut write_text = |cell: &str| {
        marks.add_text(cell);
        let is_padded = |end: Option<&u8>| matches!(end, Some(b' ' | b'\t'));
        let is_padded = is_padded(cell.as_bytes().first()) || is_padded(cell.as_bytes().last());
        text.push_str(if is_padded { cell.trim_matches([' ', '\t']) } else { cell });
    };
    match value {
        DataRef::Empty => {}
        DataRef::SharedString(cell) => write_text(cell),
        DataRef::String(cell) | DataRef::DateTimeIso(cell) => write_text(cell),
        DataRef::Float(float) => marks.has_fractions |= write_number(*float, mark, text),
        DataRef::DateTime(time) if !(0.0..LAST_DAY).contains(&time.as_f64()) => {
            marks.has_fractions |= write_number(time.as_f64(), mark, text);
        }
        DataRef::DateTime(time) => write_time(time, text),
        DataRef::DurationIso(span) => text.push_str(&span.replace(['H', 'M'], ":").replace(['P', 'T', 'S'], "")),
        DataRef::Int(number) => _ = write!(text, "{number}"),
        DataRef::Bool(flag) => _ = write!(text, "{flag}"),
        DataRef::Error(error) => _ = write!(text, "{error}"),
    }
}

/// Returns whether it has a fraction.
#[inline]
fn write_number(float: f64, mark: Mark, text: &mut String) -> bool {
    match Number::from_cell(float).filter(|number| number.places <= MAX_PLACES) {
        Some(number) => {
            number.write(mark, text);
            number.places > 0
        }
        None => write!(text, "{float:.14e}").is_ok(),
    }
}

fn write_time(time: &ExcelDateTime, text: &mut String) {
    let millis = (time.as_f64() * 86_400_000.0).round() as u64;
    let mut clock = millis;
    if time.is_datetime() && time.as_f64() >= 1.0 {
        let (year, month, day, ..) = ExcelDateTime::to_ymd_hms_milli(time);
        write_date(year.into(), month.into(), day.into(), text);
        clock = millis % 86_400_000;
        if clock == 0 {
            return;
        }
        text.push(' ');
    }
    _ = write!(text, "{:02}:{:02}:{:02}", clock / 3_600_000, clock / 60_000 % 60, clock / 1000 % 60);
    if !clock.is_multiple_of(1000) {
        _ = write!(text, ".{:03}", clock % 1000);
    }
}
