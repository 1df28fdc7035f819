//! Types the cells of one column in one chunk, and decides a column's type from all of its pieces.

use polars::prelude::*;

use crate::source::Read;
use crate::table::Spelling;
use crate::value::{
    MAX_DIGITS, Mark, Number, Numbers, Plain, decimal_type, is_missing, iso_date, iso_time, text_column,
};

const NUMBERS: u8 = 1;
const DATES: u8 = 2;
const TIMES: u8 = 4;
const BOOLEANS: u8 = 8;

/// What some cells of a column hold.
#[derive(Debug, Clone, Copy, Default)]
pub struct Seen {
    /// A bit for each kind of typed value.
    kinds: u8,
    pub has_text: bool,
    /// Some value would print otherwise than it is written.
    pub is_respelled: bool,
    /// Cells with a word for a missing value.
    pub missing: usize,
    /// One bit for each count of decimal places.
    places: u64,
    largest: u128,
    marks: [bool; 2],
    /// Some mark cannot be a thousands separator.
    is_mark_sure: bool,
    /// Some number is from a file whose points may be one.
    points_may_group: bool,
    /// Some number ends in a zero that another might lack, as `1002.10` does.
    pub is_padded: bool,
}

impl Seen {
    pub fn text() -> Self {
        Self { has_text: true, ..Self::default() }
    }

    /// For cells that stay text, though they may all be words for a missing value.
    pub fn of_texts<'a>(mut cells: impl Iterator<Item = &'a str>) -> Self {
        let missing =
            cells.try_fold(0, |count, cell| is_missing(cell).then_some(count + usize::from(!cell.is_empty())));
        missing.map_or(Self::text(), |missing| Self { missing, ..Self::default() })
    }

    pub fn is_typed(&self) -> bool {
        self.kinds != 0
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            kinds: self.kinds | other.kinds,
            is_respelled: self.is_respelled || other.is_respelled,
            has_text: self.has_text || other.has_text,
            missing: self.missing + other.missing,
            places: self.places | other.places,
            largest: self.largest.max(other.largest),
            marks: [0, 1].map(|at| self.marks[at] || other.marks[at]),
            is_mark_sure: self.is_mark_sure || other.is_mark_sure,
            points_may_group: self.points_may_group || other.points_may_group,
            is_padded: self.is_padded || other.is_padded,
        }
    }

    /// The type that loses none of the values.
    pub fn dtype(&self) -> DataType {
        let scale = self.places.checked_ilog2().unwrap_or(0) as usize;
        let most_digits = self.largest.checked_ilog10().unwrap_or(0) as usize + 1 + scale
            - (self.places.trailing_zeros() as usize).min(scale);
        match self.kinds {
            _ if self.has_text => DataType::String,
            DATES => DataType::Date,
            kinds if kinds & !DATES == TIMES => DataType::Datetime(TimeUnit::Microseconds, None),
            BOOLEANS => DataType::Boolean,
            NUMBERS if scale == 0 => DataType::Int64,
            NUMBERS
                if self.marks != [true; 2]
                    && most_digits <= MAX_DIGITS
                    && !(self.points_may_group && self.is_unsure()) =>
            {
                decimal_type(scale)
            }
            _ => DataType::String,
        }
    }

    /// Whether every mark could be a thousands separator.
    pub fn is_unsure(&self) -> bool {
        !self.is_mark_sure
    }

    pub fn is_blank(&self) -> bool {
        !self.is_typed() && !self.has_text && self.missing == 0
    }

    pub fn has_mixed_places(&self) -> bool {
        self.places.count_ones() > 1
    }

    pub fn has_mixed_fractions(&self) -> bool {
        (self.places >> 1).count_ones() > 1
    }
}

/// What a file's numbers may look like.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub decimal: Option<Mark>,
    /// The separator is not a comma, which is a sign of decimal commas.
    pub may_use_commas: bool,
    /// Years are as they are written.
    is_gregorian: bool,
    /// `1.5e-05` cannot be a code.
    has_exponents: bool,
}

impl Rules {
    pub fn of(read: &Read, decimal: Option<Mark>, may_use_commas: bool) -> Self {
        Self { decimal, may_use_commas, is_gregorian: !read.date_style().is_foreign(), has_exponents: false }
    }

    pub fn of_json(read: &Read) -> Self {
        Self { has_exponents: true, ..Self::of(read, Some(Mark::Point), false) }
    }
}

/// The cells as the first type that holds them all. Decimals come with their spelling column.
pub fn read<'a>(
    name: &str,
    cells: impl ExactSizeIterator<Item = &'a str> + Clone,
    rules: Rules,
) -> (Vec<Column>, Seen) {
    numbers(name, cells.clone(), rules)
        .or_else(|| words(name, cells.clone(), rules).map(|(values, seen)| (vec![values], seen)))
        .unwrap_or_else(|| (vec![text(name, cells.clone())], Seen::of_texts(cells)))
}

pub fn text<'a>(name: &str, cells: impl ExactSizeIterator<Item = &'a str> + Clone) -> Column {
    text_column(name, cells.map(|cell| Some(cell).filter(|cell| !cell.is_empty())))
}

/// A fraction such as `1.5e-05`.
#[cold]
fn with_exponent(cell: &str) -> Option<Plain> {
    let number = Number::parse(cell).filter(|number| number.places > 0 && cell.contains(['e', 'E']))?;
    Some(Plain { number, mark: Some(Mark::Point), could_be_grouped: false })
}

pub fn numbers<'a>(
    name: &str,
    cells: impl ExactSizeIterator<Item = &'a str>,
    rules: Rules,
) -> Option<(Vec<Column>, Seen)> {
    let mut numbers = Numbers::with_capacity(cells.len());
    let mut seen =
        Seen { is_mark_sure: rules.decimal.is_some(), points_may_group: rules.may_use_commas, ..Seen::default() };
    for cell in cells {
        let plain = Plain::parse(cell).or_else(|| rules.has_exponents.then(|| with_exponent(cell))?);
        let Some(Plain { number, mark, could_be_grouped }) = plain else {
            is_missing(cell).then_some(())?;
            seen.missing += usize::from(!cell.is_empty());
            numbers.push(None);
            continue;
        };
        seen.places |= 1 << number.places;
        seen.largest = seen.largest.max(number.digits.unsigned_abs());
        if let Some(mark) = mark {
            rules.decimal.map_or(mark == Mark::Point || rules.may_use_commas, |stated| mark == stated).then_some(())?;
            seen.marks[mark as usize] = true;
            seen.is_mark_sure |= !could_be_grouped;
            seen.is_padded |= number.places > 1 && cell.ends_with('0');
        }
        numbers.push(Some(number));
    }
    seen.kinds = NUMBERS;
    let columns = match seen.places {
        0 => return None,
        1 => vec![numbers.into_integers(name)],
        _ => {
            let spellings = UInt8Chunked::from_slice(Spelling::column(name).into(), &numbers.places).into_column();
            vec![numbers.into_decimals(name).ok()?, spellings]
        }
    };
    Some((columns, seen))
}

/// Dates, local times or booleans, in the spellings that need no look at the rest of their column.
pub fn words<'a>(
    name: &str,
    cells: impl ExactSizeIterator<Item = &'a str> + Clone,
    rules: Rules,
) -> Option<(Column, Seen)> {
    let boolean =
        |cell: &str| ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell)).map(|at| at == 1);
    let first = cells.clone().find(|cell| !is_missing(cell))?;
    let (values, seen) = if boolean(first).is_some() {
        let is_respelled = cells.clone().any(|cell| !matches!(cell, "true" | "false") && boolean(cell).is_some());
        let (values, seen): (BooleanChunked, _) = parsed(cells, boolean)?;
        (values.into_column(), Seen { kinds: BOOLEANS, is_respelled, ..seen })
    } else if !rules.is_gregorian {
        return None;
    } else if let Some((days, seen)) = iso_date(first).and_then(|_| parsed::<_, Int32Chunked>(cells.clone(), iso_date))
    {
        (days.into_date().into_column(), Seen { kinds: DATES, ..seen })
    } else {
        let time = |cell: &str| iso_time(cell).or_else(|| Some(i64::from(iso_date(cell)?) * 86_400_000_000));
        let (micros, seen): (Int64Chunked, _) = time(first).and_then(|_| parsed(cells, time))?;
        (
            micros.into_datetime(TimeUnit::Microseconds, None).into_column(),
            Seen { kinds: TIMES, is_respelled: true, ..seen },
        )
    };
    Some((values.with_name(name.into()), seen))
}

/// `None` unless each cell parses or is missing.
#[inline(always)]
fn parsed<'a, T, C: FromIterator<Option<T>>>(
    cells: impl ExactSizeIterator<Item = &'a str>,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<(C, Seen)> {
    let (mut values, mut seen) = (Vec::with_capacity(cells.len()), Seen::default());
    for cell in cells {
        let value = parse(cell);
        if value.is_none() {
            is_missing(cell).then_some(())?;
            seen.missing += usize::from(!cell.is_empty());
        }
        values.push(value);
    }
    Some((values.into_iter().collect(), seen))
}
