//! How a source writes its dates: their order, their calendar and the names of its months.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The order of day, month and year in a date written in digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// How years are counted. A year that can only be Gregorian is read as that under any calendar.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Calendar {
    Gregorian,
    /// Thailand's: 2567 is 2024.
    #[serde(alias = "thai")]
    Buddhist,
    /// Taiwan's: 113 is 2024.
    #[serde(alias = "roc")]
    Minguo,
}

/// What a job has stated.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DateStyle {
    pub order: Option<DateOrder>,
    pub calendar: Option<Calendar>,
}

impl From<Option<DateOrder>> for DateStyle {
    fn from(order: Option<DateOrder>) -> Self {
        Self { order, calendar: None }
    }
}

impl DateStyle {
    pub fn or(self, other: Self) -> Self {
        Self { order: self.order.or(other.order), calendar: self.calendar.or(other.calendar) }
    }

    pub fn is_foreign(self) -> bool {
        matches!(self.calendar, Some(Calendar::Buddhist | Calendar::Minguo))
    }

    /// Whether a date may start with a year of so few digits.
    pub(super) fn starts_with_year(self, digits: usize) -> bool {
        let is_minguo = self.calendar == Some(Calendar::Minguo);
        digits == 4 || digits == 3 && is_minguo || self.order.map_or(is_minguo, |order| order == DateOrder::Ymd)
    }

    /// The Gregorian year. Two digits are one only if the job has said something about its dates.
    pub(super) fn year(self, year: u32, digits: usize) -> Option<i32> {
        let year = i32::try_from(year).ok()?;
        match (self.calendar, digits) {
            (Some(Calendar::Buddhist), 4) if year >= 2300 => Some(year - 543),
            (Some(Calendar::Buddhist), 2) => Some(year + 2500 - 543),
            (Some(Calendar::Minguo), ..=3) => (year > 0).then_some(year + 1911),
            (Some(Calendar::Minguo), 4) if year < 1000 => Some(year + 1911),
            (_, 4) => Some(year),
            (_, 2) => self.order.map(|_| year + if year < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }
}

/// In English, French, German, Spanish and Thai, with their short forms.
const MONTHS: [&str; 12] = [
    "jan january janv janvier januar ene enero ม.ค มกราคม",
    "feb february févr fevr février fevrier februar febrero ก.พ กุมภาพันธ์",
    "mar march mars mär mrz märz marzo มี.ค มีนาคม",
    "apr april avr avril abr abril เม.ย เมษายน",
    "may mai mayo พ.ค พฤษภาคม",
    "jun june juin juni junio มิ.ย มิถุนายน",
    "jul july juil juillet juli julio ก.ค กรกฎาคม",
    "aug august août aout ago agosto ส.ค สิงหาคม",
    "sep sept september septembre septiembre ก.ย กันยายน",
    "oct october octobre okt oktober octubre ต.ค ตุลาคม",
    "nov november novembre noviembre พ.ย พฤศจิกายน",
    "dec december déc décembre decembre dez dezember dic diciembre ธ.ค ธันวาคม",
];

pub fn month_named(word: &str) -> Option<u32> {
    if let Ok(month) = word.parse::<chrono::Month>() {
        return Some(month.number_from_month());
    }
    let word = word.to_lowercase();
    MONTHS.iter().zip(1..).find(|(names, _)| names.split(' ').any(|name| name == word)).map(|(_, month)| month)
}
