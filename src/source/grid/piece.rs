//! Types the cells of one column in one chunk, and decides a column's type from all of its pieces.

use polars::prelude::*;
use polars_arrow::array::MutableBinaryViewArray;

use crate::source::Read;
use crate::table::Spelling;
use crate::value::{MAX_DIGITS, Mark, Numbers, Plain, decimal_type, is_missing, iso_date};

/// What some cells of a column hold.
#[derive(Debug, Clone, Copy, Default)]
pub struct Seen {
    pub has_numbers: bool,
    pub has_dates: bool,
    pub has_text: bool,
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

    pub fn merge(self, other: Self) -> Self {
        Self {
            has_numbers: self.has_numbers || other.has_numbers,
            has_dates: self.has_dates || other.has_dates,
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
        match (self.has_text, self.has_numbers, self.has_dates) {
            (false, false, true) => DataType::Date,
            (false, true, false) if scale == 0 => DataType::Int64,
            (false, true, false)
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
        !self.has_numbers && !self.has_dates && !self.has_text && self.missing == 0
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
}

impl Rules {
    pub fn of(read: &Read, decimal: Option<Mark>, may_use_commas: bool) -> Self {
        Self { decimal, may_use_commas, is_gregorian: !read.date_style().is_foreign() }
    }
}

/// The cells as the first type that holds them all. Decimals come with their spelling column.
pub fn read<'a>(
    name: &str,
    cells: impl ExactSizeIterator<Item = &'a str> + Clone,
    rules: Rules,
) -> (Vec<Column>, Seen) {
    numbers(name, cells.clone(), rules)
        .or_else(|| dates(name, cells.clone()).filter(|_| rules.is_gregorian))
        .unwrap_or_else(|| {
            let missing = cells
                .clone()
                .try_fold(0, |count, cell| is_missing(cell).then_some(count + usize::from(!cell.is_empty())));
            (
                vec![text(name, cells)],
                Seen { has_text: missing.is_none(), missing: missing.unwrap_or(0), ..Seen::default() },
            )
        })
}

pub fn text<'a>(name: &str, cells: impl ExactSizeIterator<Item = &'a str>) -> Column {
    let mut texts = MutableBinaryViewArray::<str>::with_capacity(cells.len());
    cells.for_each(|cell| if cell.is_empty() { texts.push_null() } else { texts.push_value(cell) });
    StringChunked::with_chunk(name.into(), texts.freeze()).into_column()
}

fn numbers<'a>(name: &str, cells: impl ExactSizeIterator<Item = &'a str>, rules: Rules) -> Option<(Vec<Column>, Seen)> {
    let mut numbers = Numbers::with_capacity(cells.len());
    let mut seen =
        Seen { is_mark_sure: rules.decimal.is_some(), points_may_group: rules.may_use_commas, ..Seen::default() };
    for cell in cells {
        let Some(Plain { number, mark, could_be_grouped }) = Plain::parse(cell) else {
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
    seen.has_numbers = true;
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

fn dates<'a>(name: &str, cells: impl ExactSizeIterator<Item = &'a str>) -> Option<(Vec<Column>, Seen)> {
    let mut days = PrimitiveChunkedBuilder::<Int32Type>::new(name.into(), cells.len());
    let mut seen = Seen::default();
    for cell in cells {
        let day = iso_date(cell);
        if day.is_none() {
            is_missing(cell).then_some(())?;
            seen.missing += usize::from(!cell.is_empty());
        }
        seen.has_dates |= day.is_some();
        days.append_option(day);
    }
    seen.has_dates.then(|| (vec![days.finish().into_date().into_column()], seen))
}
