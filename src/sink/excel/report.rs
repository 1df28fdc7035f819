//! The sheets of a report: titles, accounting formats, live totals and a print set-up.

use indexmap::IndexMap;
use polars::prelude::*;
use rust_xlsxwriter::utility::{cell_range_absolute, row_col_to_cell};
use rust_xlsxwriter::{Color, Format, FormatAlign, FormatBorder, Formula, Worksheet, XlsxError};
use unicode_width::UnicodeWidthStr;

use super::cells::{Cell, Cells, MAX_CHARS};
use super::{BUTTON_WIDTH, MAX_WIDTH};
use crate::expr::exact::digits;
use crate::table::{Block, Line, Page, Totals};
use crate::value::Number;
use crate::{Error, Result, texts};

const A4: u8 = 9;
const HEADING_COLOR: Color = Color::RGB(0x1f3864);
const ALERT_COLOR: Color = Color::RGB(0xc00000);

/// Room for a total's further digits, its brackets and a bold face.
const TOTAL_WIDTH: usize = 3;

pub(super) fn write(sheet: &mut Worksheet, page: &Page, failed: &dyn Fn(XlsxError) -> Error) -> Result<()> {
    let mut writer = Writer { sheet, row: 0, widths: Vec::new(), failed };
    writer.line(&page.title, Format::new().set_bold().set_font_size(14).set_font_color(HEADING_COLOR))?;
    for line in &page.lines {
        match line {
            Line::Plain(text) => writer.line(text, Format::new())?,
            Line::Alert(text) => writer.line(text, Format::new().set_bold().set_font_color(ALERT_COLOR))?,
        }
    }
    let headings = writer.row + 1;
    for block in &page.blocks {
        writer.row += 1;
        writer.block(block)?;
    }
    let Writer { sheet, widths, .. } = writer;
    let set_up = || {
        for (width, at) in widths.into_iter().zip(0..) {
            sheet.set_column_width(at, (width + 1).min(MAX_WIDTH) as f64)?;
        }
        if let [Block { table, headings: names, .. }] = &page.blocks[..] {
            sheet
                .autofilter(headings, 0, headings + table.rows() as u32, names.len() as u16 - 1)?
                .set_repeat_rows(headings, headings)?;
        }
        sheet.set_freeze_panes(headings + 1, 0)?.set_screen_gridlines(false);
        sheet.set_paper_size(A4).set_landscape().set_print_fit_to_pages(1, 0).set_footer("&L&A&R&P / &N");
        Ok(())
    };
    set_up().map_err(failed)
}

struct Writer<'a> {
    sheet: &'a mut Worksheet,
    /// The next to be written.
    row: u32,
    widths: Vec<usize>,
    failed: &'a dyn Fn(XlsxError) -> Error,
}

fn format_of(values: &Column, is_counted: bool) -> Format {
    match values.dtype() {
        DataType::Decimal(_, scale) => {
            let number = format!("#,##0.{}", "0".repeat((*scale).clamp(1, 9)));
            Format::new().set_num_format(format!(r#"_(* {number}_);_(* \({number}\);_(* "-"??_);_(@_)"#))
        }
        DataType::Date => Format::new().set_num_format("yyyy-mm-dd").set_align(FormatAlign::Left),
        _ if is_counted => Format::new().set_num_format("#,##0_)"),
        _ => Format::new().set_align(FormatAlign::Left),
    }
}

impl Writer<'_> {
    fn line(&mut self, text: &str, format: Format) -> Result<()> {
        self.text(0, text, &format)?;
        self.row += 1;
        Ok(())
    }

    /// The end of a text that no cell holds is cut. The input has it whole.
    fn text(&mut self, column: usize, text: &str, format: &Format) -> Result<()> {
        let text = &text[..text.floor_char_boundary(MAX_CHARS)];
        self.sheet.write_string_with_format(self.row, column as u16, text, format).map(drop).map_err(self.failed)
    }

    fn widen(&mut self, column: usize, width: usize) {
        self.widths.resize(self.widths.len().max(column + 1), 0);
        self.widths[column] = self.widths[column].max(width);
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        let mut frame = block.table.collect()?;
        let columns = frame.rechunk_mut().columns();
        let is_counted = |values: &Column| {
            values.dtype().is_integer() && ["lines", "vouchers", "found"].contains(&values.name().as_str())
        };
        let formats: Vec<_> = columns.iter().map(|values| format_of(values, is_counted(values))).collect();
        let cells = columns.iter().map(Cells::new).collect::<Result<Vec<_>>>()?;
        for (at, (heading, values)) in block.headings.iter().zip(columns).enumerate() {
            let is_amount = values.dtype().is_decimal() || is_counted(values);
            let format = Format::new().set_bold().set_font_color(Color::White).set_background_color(HEADING_COLOR);
            // The filter's button covers the right end of a heading.
            self.text(
                at,
                heading,
                &if is_amount { format.set_align(FormatAlign::Right).set_indent(2) } else { format },
            )?;
            self.widen(
                at,
                (heading.width() + BUTTON_WIDTH).max(cells[at].width + if is_amount { TOTAL_WIDTH } else { 1 }),
            );
        }
        let levels = block.level.map(|at| columns[at].i64()).transpose()?;
        let (first, bold): (_, Vec<_>) =
            (self.row + 1, formats.iter().map(|format| format.clone().set_bold()).collect());
        for row in 0..block.table.rows() {
            self.row += 1;
            let formats = if levels.is_some_and(|levels| levels.get(row) == Some(1)) { &bold } else { &formats };
            for (at, (cells, format)) in cells.iter().zip(formats).enumerate() {
                match cells.get(row) {
                    Cell::Blank => {}
                    Cell::Text(text) => self.text(at, text, format)?,
                    Cell::Number(number) => {
                        _ = self.sheet.write_with_format(self.row, at as u16, number, format).map_err(self.failed)?
                    }
                    Cell::Boolean(flag) => {
                        _ = self.sheet.write_with_format(self.row, at as u16, flag, format).map_err(self.failed)?
                    }
                }
            }
        }
        self.row += 1;
        match &block.totals {
            Some(totals) if self.row > first => self.totals(totals, block.level, columns, first, &bold),
            _ => Ok(()),
        }
    }

    /// Formulas, each with its exact result for the readers that compute nothing.
    fn totals(
        &mut self,
        totals: &Totals,
        level: Option<usize>,
        columns: &[Column],
        first: u32,
        formats: &[Format],
    ) -> Result<()> {
        let last = self.row - 1;
        let range = |at: usize| cell_range_absolute(first, at as u16, last, at as u16);
        let (keys, levels) =
            (totals.by.map(|at| texts(&columns[at])).transpose()?, level.map(|at| columns[at].i64()).transpose()?);
        let mut groups = IndexMap::<Option<&str>, Vec<usize>>::new();
        for row in (0..columns[0].len()).filter(|&row| levels.is_none_or(|levels| levels.get(row) == Some(1))) {
            groups.entry(keys.as_ref().and_then(|keys| keys.get(row))).or_default().push(row);
        }
        let label = (0..columns.len()).find(|at| Some(*at) != totals.by && !totals.summed.contains(at));
        for (nth, (key, rows)) in groups.iter().enumerate() {
            let by_key = totals.by.map(|at| format!("--({}={})", range(at), row_col_to_cell(self.row, at as u16)));
            let conditions: Vec<_> = by_key.into_iter().chain(level.map(|at| format!("--({}=1)", range(at)))).collect();
            for (at, format) in formats.iter().enumerate() {
                let format =
                    format.clone().set_border_top(if nth == 0 { FormatBorder::Thin } else { FormatBorder::None });
                let format = format.set_border_bottom(if nth + 1 == groups.len() {
                    FormatBorder::Double
                } else {
                    FormatBorder::None
                });
                if !totals.summed.contains(&at) {
                    let text =
                        if Some(at) == label { Some(&totals.label[..]) } else { key.filter(|_| Some(at) == totals.by) };
                    self.text(at, text.unwrap_or_default(), &format)?;
                    continue;
                }
                let (values, scale) = digits(&columns[at])?;
                let sum = Number {
                    digits: rows.iter().filter_map(|&row| values.get(row)).fold(0, i128::saturating_add),
                    places: scale as u8,
                };
                let added = if conditions.is_empty() {
                    format!("SUM({})", range(at))
                } else {
                    format!("SUMPRODUCT({},{})", conditions.join(","), range(at))
                };
                // Adding in floating point would leave dust where the total is 0.
                let formula =
                    Formula::new(if scale > 0 { format!("=ROUND({added},{scale})") } else { format!("={added}") });
                self.sheet
                    .write_formula_with_format(self.row, at as u16, formula.set_result(sum.to_string()), &format)
                    .map_err(self.failed)?;
                self.widen(at, sum.whole_digits() * 4 / 3 + scale + 1 + TOTAL_WIDTH);
            }
            self.row += 1;
        }
        Ok(())
    }
}
