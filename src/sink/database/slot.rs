//! Which values a column of a database holds unchanged.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use crate::database::mongodb::decimal;
use crate::database::{Cell, Kind, MICROS_PER_DAY, Server};
use crate::value::{Number, POWERS_OF_TEN};

/// The days since 1970 of the years 1 to 9999.
const USUAL_DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

/// A string, or else a number.
static JSON_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*"#).expect("a valid pattern"));

/// The values that a column of a database holds unchanged.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Slot {
    /// Any value of the kind.
    Any(Kind),
    Integer(RangeInclusive<i128>),
    Decimal {
        whole_digits: usize,
        places: usize,
    },
    Decimal128,
    Single,
    Time {
        kind: Kind,
        places: usize,
    },
    Text {
        chars: usize,
        bytes: usize,
    },
    Bytes(RangeInclusive<usize>),
    Uuid,
    /// In lower case.
    OneOf(Vec<String>),
    /// Text that the server reads itself, and whose numbers it rounds to this many places.
    Rounded(usize),
    /// A time of day, whose offset the server would drop.
    Clock(usize),
    /// JSON whose numbers the server keeps as 64-bit integers or doubles.
    BinaryJson,
    /// Text that the server turns into a number if it can.
    Coerced,
}

impl Slot {
    pub fn signed(bits: u32) -> Self {
        Self::Integer(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1)
    }

    /// From a type's precision and scale.
    pub fn decimal(sizes: &[usize]) -> Self {
        let places = sizes.get(1).copied().unwrap_or(0);
        sizes.first().map_or(Self::Any(Kind::Decimal), |digits| Self::Decimal {
            whole_digits: digits.saturating_sub(places),
            places,
        })
    }

    pub fn chars(most: Option<usize>) -> Self {
        most.map_or(Self::Any(Kind::Text), |chars| Self::Text { chars, bytes: usize::MAX })
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Any(kind) | Self::Time { kind, .. } => *kind,
            Self::Integer(range) if *range.end() <= i128::from(i64::MAX) => Kind::Integer,
            Self::Integer(_) | Self::Decimal { .. } | Self::Decimal128 => Kind::Decimal,
            Self::Single => Kind::Float,
            Self::Bytes(_) => Kind::Bytes,
            _ => Kind::Text,
        }
    }

    pub fn holds(&self, cell: Cell) -> bool {
        match (self, cell) {
            (Self::Integer(range), Cell::Integer(value)) => range.contains(&i128::from(value)),
            (Self::Integer(range), Cell::Decimal(value)) => {
                value.trimmed().places == 0 && range.contains(&value.trimmed().digits)
            }
            (Self::Decimal { whole_digits, places }, Cell::Decimal(value)) => {
                let has_room = POWERS_OF_TEN
                    .get(whole_digits + usize::from(value.places))
                    .is_none_or(|limit| value.digits.abs() < *limit);
                has_room && (usize::from(value.places) <= *places || usize::from(value.trimmed().places) <= *places)
            }
            (Self::Decimal128, Cell::Decimal(value)) => decimal(value).is_some(),
            (Self::Single, Cell::Float(value)) => {
                value.is_nan() || f64::from(value as f32) == value || (value as f32).to_string().parse() == Ok(value)
            }
            (Self::Time { places, .. }, Cell::Datetime(micros) | Cell::Instant(micros)) => {
                micros % 10i64.pow(6usize.saturating_sub(*places) as u32) == 0
            }
            (Self::Text { chars, bytes }, Cell::Text(text)) => {
                text.len() <= *bytes && (text.len() <= *chars || text.chars().count() <= *chars)
            }
            (Self::Bytes(lengths), Cell::Bytes(bytes)) => lengths.contains(&bytes.len()),
            (Self::Uuid, Cell::Text(text)) => uuid::Uuid::try_parse(text).is_ok(),
            (Self::OneOf(choices), Cell::Text(text)) => choices.contains(&text.to_lowercase()),
            (Self::Rounded(places), Cell::Text(text)) => text.split('.').skip(1).all(|fraction| {
                fraction.bytes().take_while(u8::is_ascii_digit).skip(*places).all(|digit| digit == b'0')
            }),
            (Self::Clock(places), Cell::Text(text)) => {
                !text.contains(['+', '-', 'Z', 'z']) && Self::Rounded(*places).holds(cell)
            }
            (Self::BinaryJson, Cell::Text(text)) => {
                JSON_TOKEN.find_iter(text).map(|token| token.as_str()).all(|token| {
                    token.starts_with('"')
                        || token.parse::<i64>().is_ok()
                        || token.parse::<u64>().is_ok()
                        || is_double(token)
                })
            }
            (Self::Coerced, Cell::Text(text)) => {
                !text.contains(|c: char| c.is_ascii_digit())
                    || text.trim().parse::<f64>().map_or(true, |float| float.to_string() == text)
            }
            _ => true,
        }
    }
}

/// Whether a number survives as a double. Other text is not at fault here.
pub(super) fn is_double(text: &str) -> bool {
    let Ok(float) = text.trim().parse::<f64>() else { return true };
    let digits = || text.split(['e', 'E']).next().unwrap_or(text).replace(['.', '-'], "").trim_matches('0').len();
    Number::parse(text.trim()).map_or_else(|| digits() <= 17, |number| number.is_float(float))
}

/// What no column of a server holds.
pub(super) fn is_foreign(server: Server, cell: Cell) -> bool {
    let has_four_digit_years = !matches!(server, Server::Postgres | Server::MongoDb);
    match cell {
        Cell::Text(text) => server == Server::Postgres && memchr::memchr(0, text.as_bytes()).is_some(),
        Cell::Float(value) => {
            server == Server::MySql && !value.is_finite() || server == Server::Sqlite && value.is_nan()
        }
        Cell::Date(days) => has_four_digit_years && !USUAL_DAYS.contains(&i64::from(days)),
        Cell::Datetime(micros) | Cell::Instant(micros) => {
            has_four_digit_years && !USUAL_DAYS.contains(&micros.div_euclid(MICROS_PER_DAY))
        }
        _ => false,
    }
}
