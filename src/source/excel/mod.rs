//! Workbooks, through calamine: which sheets to read, and their cells in order.

mod sheet;
mod text;
mod xlsx;

use std::fs::File;
use std::io::BufReader;
use std::sync::{Mutex, PoisonError};

use calamine::{Data, DataRef, Dimensions, Reader, SheetType, SheetVisible, Sheets};
use glob::{MatchOptions, Pattern};

use self::sheet::Sheet;
use super::grid::scan::{Pass, Scanned};
use super::input::Input;
use crate::names::{as_strs, fold, listed, quoted};
use crate::parallel::in_turn;
use crate::table::Origin;
use crate::{Error, Result};

/// A cell's row and column, from 0.
type Position = (u32, u32);

/// Returns whether to go on. A formula with no stored result has no value.
type OnCell<'a> = &'a mut dyn FnMut(Position, Option<&DataRef>) -> Result<bool>;

pub(super) fn scan(file: &Input, pass: Pass) -> Result<Vec<Scanned>> {
    let mut workbook = Workbook::open(file)?;
    let (names, notes) = match pass.again.and_then(|again| again.sheet) {
        Some(sheet) => (vec![sheet.to_owned()], Vec::new()),
        None => workbook.choose(pass.read.sheet.as_deref())?,
    };
    let mut sheets = match (&workbook.sheets, &names[..]) {
        // The other formats are read whole when they are opened.
        (Sheets::Xlsx(_), [_, _, ..]) => {
            let idle = Mutex::new(vec![workbook]);
            let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
            in_turn(names.iter(), |name| {
                let open = idle().pop();
                let mut workbook = open.map_or_else(|| Workbook::open(file), Ok)?;
                workbook.scan(name, pass).inspect(|_| idle().push(workbook))
            })?
        }
        // A core that has no other file to read looks for merged cells meanwhile.
        (Sheets::Xlsx(_), [name]) if pass.share >= 1.0 && rayon::current_num_threads() > 1 => {
            vec![rayon::join(|| workbook.scan(name, pass), || has_merges(file)).0?]
        }
        _ => names.iter().map(|name| workbook.scan(name, pass)).collect::<Result<_>>()?,
    };
    sheets[0].notes.extend(notes);
    pass.context.advance(pass.share);
    Ok(sheets)
}

/// The sheets that hold cells, hidden ones too.
pub(super) fn sheet_names(file: &Input) -> Result<Vec<String>> {
    let mut workbook = Workbook::open(file)?;
    workbook.with_data(workbook.names(|_| true))
}

struct Workbook<'a> {
    file: &'a Input,
    sheets: Sheets<BufReader<File>>,
    formulas: xlsx::Formulas,
}

fn has_merges(file: &Input) -> bool {
    file.mentions("sheet", "mergeCell")
}

fn unreadable(file: &Input, cause: impl std::fmt::Display) -> Error {
    Error::data(format!("cannot read {} as a workbook: {cause}", file.name))
        .remedy("check that it is whole and has no password; if it is really text, set `format: csv`")
}

impl<'a> Workbook<'a> {
    fn open(file: &'a Input) -> Result<Self> {
        file.check_workbook()?;
        let sheets = calamine::open_workbook_auto(&file.path).or_else(|cause| {
            // A new workbook is often saved under the old extension.
            calamine::open_workbook(&file.path).map(Sheets::Xlsx).map_err(|_: calamine::XlsxError| cause)
        });
        Ok(Self { file, formulas: Default::default(), sheets: sheets.map_err(|cause| unreadable(file, cause))? })
    }

    fn names(&self, is_wanted: impl Fn(SheetVisible) -> bool) -> Vec<String> {
        let sheets = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.filter(|sheet| is_wanted(sheet.visible)).map(|sheet| sheet.name.clone()).collect()
    }

    fn with_data(&mut self, names: Vec<String>) -> Result<Vec<String>> {
        let mut filled = Vec::new();
        for name in names {
            self.cells(&name, &mut |_, value| {
                let is_empty = value == Some(&DataRef::Empty);
                filled.extend((!is_empty).then(|| name.clone()));
                Ok(is_empty)
            })?;
        }
        Ok(filled)
    }

    /// One or more sheets, and what to say of the others. A hidden sheet is read only by its name.
    fn choose(&mut self, wanted: Option<&str>) -> Result<(Vec<String>, Vec<String>)> {
        let (all, file) = (self.names(|_| true), &self.file.name);
        if let Some(name) = all.iter().find(|name| wanted.map_or(all.len() == 1, |wanted| fold(wanted) == fold(name))) {
            return Ok((vec![name.clone()], Vec::new()));
        }
        let pattern = Pattern::new(wanted.unwrap_or("*")).unwrap_or_default();
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let [shown, hidden] = [true, false].map(|is_shown| {
            let mut names = self.names(|visible| (visible == SheetVisible::Visible) == is_shown);
            names.retain(|name| pattern.matches_with(name, any_case));
            names
        });
        let notes = hidden.iter().map(|name| format!("{file}: skipped the hidden sheet {}", quoted(name))).collect();
        let filled = self.with_data(shown.clone())?;
        match (&filled[..], shown.first(), wanted) {
            (_, None, _) => Err(Error::data(format!("{file} has no sheet {}", quoted(wanted.unwrap_or("in view"))))
                .remedy(format!("set `sheet` to one of {}", listed(&as_strs(&all))))
                .about("sheet")),
            ([], Some(first), _) => Ok((vec![first.clone()], notes)),
            ([_, _, ..], _, None) => Err(Error::data(format!("{file} has data in {}", listed(&as_strs(&filled))))
                .remedy("set `sheet` to one of them, or to a pattern such as `*` to stack several")),
            _ => Ok((filled, notes)),
        }
    }

    /// Merged cells are listed after all others, and matter only where the table has gaps.
    fn scan(&mut self, name: &str, pass: Pass) -> Result<Scanned> {
        self.formulas = Default::default();
        let origin = Origin { sheet: Some(name.to_owned()), ..Origin::new(&self.file.name, "row") };
        let read = |workbook: &mut Self, merges: Vec<Dimensions>| {
            let mut sheet = Sheet::new(pass, origin.clone(), merges);
            let outcome = workbook.cells(name, &mut |position, value| sheet.add(position, value).map(|()| true));
            let has_gaps = sheet.has_gaps();
            (outcome.and_then(|()| sheet.finish()), has_gaps)
        };
        let (mut scanned, has_gaps) = read(self, Vec::new());
        if self.formulas.come_to_doubt_zeros(self.file) {
            scanned = read(self, Vec::new()).0;
        }
        if scanned.is_ok() && !has_gaps {
            return scanned;
        }
        let merges = self.merges(name)?;
        if merges.iter().all(|merge| merge.start.0 == merge.end.0) {
            return scanned;
        }
        drop(scanned);
        read(self, merges).0
    }

    fn merges(&mut self, name: &str) -> Result<Vec<Dimensions>> {
        let file = self.file;
        match &mut self.sheets {
            Sheets::Xlsx(book) if has_merges(file) => {
                book.merge_cells_by_sheet_name(name).map_err(|cause| unreadable(file, cause))
            }
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(name).map_err(|cause| unreadable(file, cause)),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(|cause| unreadable(file, cause)),
            Sheets::Xlsx(_) | Sheets::Ods(_) => Ok(Vec::new()),
        }
    }

    fn cells(&mut self, name: &str, on_cell: OnCell) -> Result<()> {
        let file = self.file;
        match &mut self.sheets {
            Sheets::Xlsx(book) => xlsx::cells(book, name, file, &mut self.formulas, on_cell)?,
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(name).map_err(|cause| unreadable(file, cause))?;
                while let Some(cell) = cells.next_cell().map_err(|cause| unreadable(file, cause))? {
                    if !on_cell(cell.get_position(), Some(cell.get_value()))? {
                        break;
                    }
                }
            }
            book => {
                let range = book.worksheet_range(name).map_err(|cause| unreadable(file, cause))?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    if !on_cell((top + row as u32, left + column as u32), Some(&borrowed(value)))? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) | Data::DateTimeIso(text) => DataRef::SharedString(text),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Bool(flag) => DataRef::Bool(*flag),
        Data::DateTime(time) => DataRef::DateTime(*time),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}
