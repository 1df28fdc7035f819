//! The cells of an `.xlsx` sheet, with what calamine leaves to formats and formulas.

use std::collections::HashSet;
use std::io::{Read, Seek};

use calamine::{DataRef, Style, Xlsx};

use super::{OnCell, text, unreadable};
use crate::Result;
use crate::source::input::Input;

/// Excel's own date formats for Thai, which calamine takes for numbers.
const THAI_DATE_FORMATS: std::ops::RangeInclusive<u32> = 71..=81;

/// The results that a sheet's formulas have had.
#[derive(Default)]
pub struct Formulas {
    has_zeros: bool,
    has_others: bool,
    are_zeros_doubted: bool,
}

impl Formulas {
    /// Libraries that compute nothing store 0 for every formula, and ask the spreadsheet program to compute them.
    pub fn come_to_doubt_zeros(&mut self, file: &Input) -> bool {
        let are_new = self.has_zeros && !self.has_others && !self.are_zeros_doubted;
        self.are_zeros_doubted |= are_new && file.mentions("workbook.xml", r#"fullCalcOnLoad="1""#);
        are_new && self.are_zeros_doubted
    }

    fn is_uncomputed(&mut self, result: &DataRef) -> bool {
        let is_zero = *result == DataRef::Float(0.0);
        (self.has_zeros, self.has_others) = (self.has_zeros || is_zero, self.has_others || !is_zero);
        *result == DataRef::Empty || is_zero && self.are_zeros_doubted
    }
}

/// What a format makes of a number.
#[derive(Clone, Copy)]
enum Shown {
    Date,
    /// A code, with zeros in front to this many digits.
    Padded(usize),
}

impl Shown {
    fn by(style: &Style) -> Option<Self> {
        let format = style.number_format.as_ref()?;
        match format.format_code.as_str() {
            "General" => format.format_id.filter(|id| THAI_DATE_FORMATS.contains(id)).map(|_| Self::Date),
            code => ((2..=255).contains(&code.len()) && code.bytes().all(|byte| byte == b'0'))
                .then_some(Self::Padded(code.len())),
        }
    }
}

pub fn cells(
    book: &mut Xlsx<impl Read + Seek>,
    name: &str,
    file: &Input,
    formulas: &mut Formulas,
    on_cell: OnCell,
) -> Result<()> {
    let (is_1904, failed) = (book.has_1904_epoch(), |cause| unreadable(file, cause));
    let mut cells = book.worksheet_cells_reader(name).map_err(failed)?;
    let styles: Vec<_> = cells.styles().iter().map(Shown::by).collect();
    // One pass tells a cell's formula or its style, and few workbooks need both.
    let needs_styles = styles.iter().any(Option::is_some);
    let mut uncomputed = HashSet::new();
    if !needs_styles || file.mentions("sheet", "f>") {
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(failed)? {
            let is_uncomputed = cell.formula.is_some() && formulas.is_uncomputed(&cell.value);
            if needs_styles {
                uncomputed.extend(is_uncomputed.then_some(cell.pos));
            } else if !on_cell(cell.pos, (!is_uncomputed).then_some(&cell.value))? {
                break;
            }
        }
    }
    drop(cells);
    if !needs_styles {
        return Ok(());
    }
    let mut cells = book.worksheet_cells_reader(name).map_err(failed)?;
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(failed)? {
        let shown = match (cell.get_value(), styles.get(style).copied().flatten()) {
            (&DataRef::Float(days), Some(Shown::Date)) => Some(text::date(days, is_1904)),
            (&DataRef::Float(code), Some(Shown::Padded(digits))) if code >= 0.0 && code.fract() == 0.0 => {
                Some(DataRef::String(format!("{code:0digits$}")))
            }
            _ => None,
        };
        let value = shown.as_ref().or(Some(cell.get_value())).filter(|_| !uncomputed.contains(&cell.get_position()));
        if !on_cell(cell.get_position(), value)? {
            break;
        }
    }
    Ok(())
}
