//! What a column holds, judged from its values alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::matching::Normalize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A few words, compared by their spelling and by their rare parts.
    Name,
    /// Compared by its rare parts.
    Text,
    Email,
    /// Compared by its last digits, so that a country code does not matter.
    Phone,
    Date,
    /// Compared by closeness.
    Number,
    Coordinate,
    /// Compared by its letters and digits.
    Code,
    /// A serial number or the like, which is equal or says nothing.
    Key,
    /// The words with digits in a column of words: house or model numbers, say.
    Numerals,
    /// No evidence.
    Ignore,
}

/// The mean length past which a column is text rather than names.
const NAME_CHARS: usize = 40;

/// Enough digits to tell subscribers apart, and few enough to leave out country and trunk codes.
const PHONE_DIGITS: usize = 8;

const SAMPLE: usize = 2000;

impl Kind {
    /// Values from all over a column, without its blanks.
    pub(super) fn sample<'a>(values: &[Option<&'a str>]) -> Vec<&'a str> {
        let present = values.iter().flatten();
        present.clone().step_by(present.count() / SAMPLE + 1).copied().collect()
    }

    /// Dates and times are in ISO 8601.
    pub fn of(values: &[Option<&str>]) -> Self {
        let sample = Self::sample(values);
        let mostly =
            |test: &dyn Fn(&str) -> bool| 5 * sample.iter().filter(|text| test(text)).count() >= 4 * sample.len();
        let some = |test: &dyn Fn(&str) -> bool| 5 * sample.iter().filter(|text| test(text)).count() >= sample.len();
        let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
        let is_date = |text: &str| {
            text.len() >= 10
                && text
                    .bytes()
                    .take(10)
                    .enumerate()
                    .all(|(at, byte)| if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() })
        };
        let places = |text: &str| text.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len());
        let is_dialled = |text: &str| {
            (7..=15).contains(&digits(text)) && text.chars().all(|c| c.is_ascii_digit() || "+-(). ".contains(c))
        };
        if sample.is_empty() {
            Self::Ignore
        } else if mostly(&is_date) {
            // A time of day says when a row was written, not whom it describes.
            if mostly(&|text| text.get(11..19).is_some_and(|clock| !clock.ends_with(":00:00"))) {
                Self::Ignore
            } else {
                Self::Date
            }
        } else if mostly(&|text| text.parse::<f64>().is_ok()) && some(&|text| places(text) > 0) {
            let is_degrees = |text: &str| text.parse::<f64>().is_ok_and(|degrees| degrees.abs() <= 180.0);
            if mostly(&is_degrees) && some(&|text| places(text) > 2) { Self::Coordinate } else { Self::Number }
        } else if mostly(&|text| text.contains('@') && !text.contains(' ')) {
            Self::Email
        } else if mostly(&is_dialled) && some(&|text| text.contains(['+', '-', '(', ' '])) {
            Self::Phone
        } else if mostly(&|text| {
            text.len() <= 20
                && 4 * digits(text) >= text.len()
                && text.split(' ').all(|word| digits(word) > 0 || word.len() <= 3)
        }) {
            Self::Code
        } else if sample.iter().map(|text| text.chars().count()).sum::<usize>() > NAME_CHARS * sample.len() {
            Self::Text
        } else {
            Self::Name
        }
    }

    /// Writes the form in which values of this kind are compared. It is empty for a blank.
    pub fn normalize(self, text: &str, into: &mut String) {
        into.clear();
        let folded;
        let text = if text.is_ascii() {
            text
        } else {
            folded = Normalize::Accents.apply(text);
            &folded
        };
        let chars = text.chars().map(|c| c.to_ascii_lowercase());
        let is_letter = |c: &char| {
            if c.is_ascii() {
                c.is_ascii_alphanumeric()
            } else {
                !c.is_whitespace() && !matches!(c, '\u{2010}'..='\u{205e}' | '\u{3000}'..='\u{3004}')
            }
        };
        match self {
            Self::Ignore => {}
            Self::Email => into.extend(chars.filter(|c| !c.is_whitespace())),
            Self::Date => into.extend(chars.take(10).filter(char::is_ascii_digit)),
            Self::Phone => {
                into.extend(chars.filter(char::is_ascii_digit));
                into.drain(..into.len().saturating_sub(PHONE_DIGITS));
            }
            Self::Number | Self::Coordinate => {
                // Programs write 0 for a place that they do not know.
                let number = text
                    .trim()
                    .parse::<f64>()
                    .ok()
                    .filter(|number| number.is_finite() && (self == Self::Number || *number != 0.0));
                into.extend(number.map(|number| number.to_string()));
            }
            Self::Code | Self::Key => {
                let whole = text.trim_suffix(".0");
                into.extend(whole.chars().map(|c| c.to_ascii_lowercase()).filter(is_letter));
            }
            Self::Name | Self::Text | Self::Numerals => {
                if self == Self::Numerals && !text.bytes().any(|byte| byte.is_ascii_digit()) {
                    return;
                }
                let (mut word_start, mut has_digit) = (0, false);
                for c in chars.chain([' ']) {
                    if is_letter(&c) {
                        into.push(c);
                        has_digit |= c.is_ascii_digit();
                    } else if !matches!(c, '.' | '\'' | '’' | '-') && into.len() > word_start {
                        if self == Self::Numerals && !has_digit {
                            into.truncate(word_start)
                        } else {
                            into.push(' ')
                        }
                        (word_start, has_digit) = (into.len(), false);
                    }
                }
                into.truncate(into.trim_end().len());
            }
        }
    }

    pub fn is_wordy(self) -> bool {
        matches!(self, Self::Name | Self::Text)
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Coordinate)
    }
}
