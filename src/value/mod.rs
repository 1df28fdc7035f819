//! Reads values from text: numbers, amounts and times.

mod amount;
mod calendar;
mod coerce;
mod convert;
mod epoch;
mod number;
#[cfg(test)]
mod properties;
mod span;
mod text;
mod time;
mod to_times;

pub use amount::{Amount, Reading, is_currency};
pub use calendar::{Calendar, DateOrder, DateStyle, month_named};
pub use convert::{ColumnType, Conversion, type_name};
pub use epoch::{Epoch, Zone};
pub use number::{MAX_DIGITS, Mark, Number, Numbers, POWERS_OF_TEN, Plain, decimal_type, largest, scale_of};
pub use span::{Span, from_nanos, nanos_per_tick, to_nanos};
pub use text::text_column;
pub use time::{Time, is_time, iso_date, iso_time, write_clock, write_date};
pub use to_times::TimeRules;

/// A full-width or Thai digit or sign as its ASCII twin.
fn plain_char(c: char) -> char {
    let shifted = match c {
        '！'..='～' => u32::from(c) - u32::from('！') + u32::from('!'),
        '๐'..='๙' => u32::from(c) - u32::from('๐') + u32::from('0'),
        _ => return c,
    };
    char::from_u32(shifted).unwrap_or(c)
}

/// Whether a cell among numbers, dates or booleans stands for a missing value.
pub fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 7] = ["", "na", "n/a", "null", "nan", "none", "\\n"];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}
