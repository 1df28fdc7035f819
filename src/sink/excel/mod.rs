//! Workbooks: a sheet for each table, with typed cells, a frozen heading row and a filter.

mod cells;
mod report;

use polars::prelude::DataFrame;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, FormatBorder, Workbook, Worksheet, XlsxError};
use unicode_width::UnicodeWidthStr;

use self::cells::{Cell, Cells, MAX_CHARS};
use super::{Content, Stage};
use crate::names::{counted, fold, quoted};
use crate::{BadValues, Error, Result, Table};

/// Without the heading row.
const SHEET_ROWS: usize = 1_048_575;
const SHEET_COLUMNS: usize = 16_384;
const SHEET_NAME_UNITS: usize = 31;

/// Files are a fifth larger than at the usual 6, which takes longer than all else together. At 1 they are far larger.
const ZIP_LEVEL: u8 = 2;

/// Room for the filter's button beside a heading.
const BUTTON_WIDTH: usize = 4;
const MAX_WIDTH: usize = 60;

pub(super) fn check_sheet_name(name: &str) -> Result<()> {
    if name == sheet_name_for(name) {
        return Ok(());
    }
    Err(Error::job(format!("{} cannot name a sheet", quoted(name)))
        .remedy(r"use 1 to 31 characters, none of * ? : [ ] \ /, and no apostrophe at either end")
        .about(name))
}

pub(super) fn sheet_name_for(table: &str) -> String {
    let name = table.replace(|c: char| c.is_control() || r"*?:[]\/".contains(c), "_");
    match shortened(&name, SHEET_NAME_UNITS).trim_matches('\'') {
        "" => "Sheet".to_owned(),
        name if name.eq_ignore_ascii_case("history") => format!("{name}_"),
        name => name.to_owned(),
    }
}

fn shortened(name: &str, units: usize) -> String {
    name.chars()
        .scan(0, |used, c| {
            *used += c.len_utf16();
            (*used <= units).then_some(c)
        })
        .collect()
}

/// The name, or else the first with a number that no sheet has. It is then taken.
fn free_name(name: &str, taken: &mut Vec<String>) -> String {
    let numbered = (2..).map(|nth| format!("{} ({nth})", shortened(name, SHEET_NAME_UNITS - 6)));
    let free =
        std::iter::once(name.to_owned()).chain(numbered).find(|name| !taken.contains(&fold(name))).unwrap_or_default();
    taken.push(fold(&free));
    free
}

pub(super) fn write(stage: &Stage, contents: &[Content]) -> Result<Vec<String>> {
    let failed = |cause: XlsxError| stage.failed(cause);
    let mut workbook = Workbook::new();
    // A fixed date makes the same tables give the same bytes.
    workbook.set_properties(
        &DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1).map_err(failed)?),
    );
    workbook.use_zip_large_file(
        contents.iter().any(|content| content.table.rows().min(SHEET_ROWS) * content.table.names().len() > 30_000_000),
    );
    workbook.set_zip_compression_level(ZIP_LEVEL);
    let file = stage.file().try_clone().map_err(|cause| stage.failed(cause))?;
    workbook.save_to_writer_start(file).map_err(failed)?;
    let named =
        contents.iter().filter(|content| content.table.traits.report.is_none() || content.write.sheet.is_some());
    let mut taken: Vec<_> = named.map(|content| fold(&content.write.sheet_for(content.name))).collect();
    let mut notes = Vec::new();
    for Content { name, table, write } in contents {
        if table.names().len() > SHEET_COLUMNS {
            return Err(Error::data(format!("{} has more than the {SHEET_COLUMNS} columns of a sheet", quoted(name)))
                .remedy("select fewer, or write Parquet"));
        }
        // A report's own rows take a few more.
        if let Some(report) = table.traits.report.as_ref().filter(|_| table.rows() + 1000 < SHEET_ROWS) {
            for (at, page) in report.pages.iter().enumerate() {
                let name =
                    write.sheet.clone().filter(|_| at == 0).unwrap_or_else(|| free_name(&page.title, &mut taken));
                let sheet = workbook
                    .add_worksheet_with_constant_memory()
                    .and_then(|sheet| sheet.set_name(name))
                    .map_err(failed)?;
                report::write(sheet, page, &failed)?;
            }
            continue;
        }
        let sheet_name = write.sheet_for(name);
        taken.push(fold(&sheet_name));
        let mut rounded = 0;
        for first in (0..table.rows().max(1)).step_by(SHEET_ROWS) {
            let mut name = sheet_name.clone();
            if first > 0 {
                name = free_name(&sheet_name, &mut taken);
                notes.push(format!("{} continues on {}", quoted(&sheet_name), quoted(&name)));
            }
            let sheet =
                workbook.add_worksheet_with_streaming().and_then(|sheet| sheet.set_name(name)).map_err(failed)?;
            rounded += fill(sheet, &table.slice(first, SHEET_ROWS)?, &failed)?;
        }
        if rounded > 0 {
            notes.push(format!(
                "{}: {} rounded, past the ninth place, to the 15 digits of a cell",
                quoted(&sheet_name),
                counted(rounded, "number")
            ));
        }
    }
    workbook.save_to_writer_finish().map_err(failed)?;
    Ok(notes)
}

/// Returns how many numbers were rounded.
fn fill(sheet: &mut Worksheet, table: &Table, failed: &dyn Fn(XlsxError) -> Error) -> Result<usize> {
    let names = table.names();
    let heading = Format::new().set_bold().set_border_bottom(FormatBorder::Thin);
    let cells_of =
        |frame: &DataFrame| names.iter().map(|name| Cells::new(frame.column(name)?)).collect::<Result<Vec<_>>>();
    // The layout comes before the cells in the file.
    let widths = table.survey(|frame, _| Ok(cells_of(frame)?.iter().map(|cells| cells.width).collect::<Vec<_>>()))?;
    for (name, at) in names.iter().zip(0..) {
        if let Some(format) = cells::format(table, name)? {
            sheet.set_column_format(at, &Format::new().set_num_format(format)).map_err(failed)?;
        }
        let width = widths.iter().map(|widths| widths[usize::from(at)]).fold(name.width() + BUTTON_WIDTH, usize::max);
        sheet.set_column_width(at, (width + 1).min(MAX_WIDTH) as f64).map_err(failed)?;
    }
    let (last_row, last_column) = (table.rows() as u32, names.len().saturating_sub(1) as u16);
    sheet.set_freeze_panes(1, 0).and_then(|sheet| sheet.set_used_range(0, 0, last_row, last_column)).map_err(failed)?;
    for (name, at) in names.iter().zip(0..) {
        sheet.write_string_with_format(0, at, *name, &heading).map_err(failed)?;
    }
    let (mut row, mut rounded, mut frames) = (0, 0, table.frames());
    let mut prepare = || frames.next().map(|frame| frame.and_then(|frame| Ok((frame.height(), cells_of(&frame)?))));
    let mut next = prepare();
    while let Some((rows, columns)) = next.transpose()? {
        let written;
        (written, next) = rayon::join(|| write_rows(sheet, row, rows, &columns), &mut prepare);
        if let Some((row, at)) = written.map_err(failed)? {
            return too_long(table, names[usize::from(at)], row);
        }
        (row, rounded) = (row + rows as u32, rounded + columns.iter().map(|cells| cells.rounded).sum::<usize>());
    }
    sheet.autofilter(0, 0, last_row, last_column).map_err(failed)?;
    Ok(rounded)
}

/// Writes below the row `last`. Stops at the first text that no cell holds, and returns its place.
fn write_rows(
    sheet: &mut Worksheet,
    last: u32,
    rows: usize,
    columns: &[Cells],
) -> Result<Option<(u32, u16)>, XlsxError> {
    for (offset, row) in (0..rows).zip(last + 1..) {
        for (cells, at) in columns.iter().zip(0..) {
            match cells.get(offset) {
                Cell::Blank => continue,
                Cell::Number(number) => sheet.write_number(row, at, number),
                Cell::Boolean(value) => sheet.write_boolean(row, at, value),
                Cell::Text(text) if text.len() > MAX_CHARS && text.encode_utf16().count() > MAX_CHARS => {
                    return Ok(Some((row, at)));
                }
                Cell::Text(text) => sheet.write_string(row, at, text),
            }?;
        }
    }
    Ok(None)
}

fn too_long(table: &Table, name: &str, row: u32) -> Result<usize> {
    let problem = format!("is longer than the {MAX_CHARS} characters of a cell");
    let bad = BadValues {
        column: name.to_owned(),
        rows: vec![row as usize - 1],
        problem,
        remedy: "shorten it, or write CSV or Parquet".to_owned(),
    };
    BadValues::stop(&[bad], table).map(|()| 0)
}
