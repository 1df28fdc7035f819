//! The small files that people edit by hand, as rows of text.

use std::collections::HashMap;
use std::path::Path;

use calamine::Reader;

use crate::names::fold;
use crate::source::Read;
use crate::table::Store;
use crate::{Context, Error, Format, Result, Table};

pub struct Sheet {
    pub name: String,
    headings: Vec<String>,
    /// Each row's place in words, and its cells.
    pub rows: Vec<(String, Vec<String>)>,
}

impl Sheet {
    pub fn column(&self, name: &str) -> Option<usize> {
        self.headings.iter().position(|heading| fold(heading) == fold(name))
    }

    /// Every sheet of a workbook, or the one table of any other source.
    pub fn read(read: &Read, folder: &Path) -> Result<Vec<Self>> {
        if let [path] = &read.path[..]
            && Format::of(path, read.format)? == Format::Excel
        {
            return Self::of_workbook(&folder.join(path));
        }
        read.check()?;
        let table = read.read(&Context::detached(&Store::new(usize::MAX), folder, &HashMap::new()))?;
        let frame = table.collect_all()?;
        let columns = table
            .names()
            .into_iter()
            .map(|name| Ok(Table::written(&frame, name)?.rechunk().into_owned()))
            .collect::<Result<Vec<_>>>()?;
        let row = |row: usize| {
            let cells = columns.iter().map(|texts| texts.get(row).unwrap_or_default().to_owned());
            Ok((table.place(&frame.slice(row as i64, 1), row)?.to_string(), cells.collect()))
        };
        let name = read.path.first().map_or("the table".to_owned(), |path| path.display().to_string());
        Ok(vec![Self {
            name,
            headings: table.names().into_iter().map(str::to_owned).collect(),
            rows: (0..table.rows()).map(row).collect::<Result<_>>()?,
        }])
    }

    fn of_workbook(path: &Path) -> Result<Vec<Self>> {
        let unreadable = |cause: calamine::XlsxError| {
            Error::data(format!("cannot read {}: {cause}", path.display())).remedy("save it as .xlsx or CSV")
        };
        let mut workbook: calamine::Xlsx<_> = calamine::open_workbook(path).map_err(unreadable)?;
        let names = workbook.sheet_names();
        let read_sheet = |sheet: String| {
            let range = workbook.worksheet_range(&sheet).map_err(unreadable)?;
            let name = format!("{}, sheet {sheet}", path.display());
            let numbered = range.rows().zip(range.start().map_or(1, |(row, _)| row + 1)..);
            let rows = numbered.map(|(cells, row)| {
                (format!("{name} row {row}"), cells.iter().map(ToString::to_string).collect::<Vec<_>>())
            });
            let is_title =
                |(_, cells): &(String, Vec<String>)| cells.iter().filter(|cell| !cell.is_empty()).count() < 2;
            let mut rows = rows.skip_while(is_title);
            Ok(Self { headings: rows.next().map(|(_, cells)| cells).unwrap_or_default(), rows: rows.collect(), name })
        };
        names.into_iter().map(read_sheet).collect()
    }
}
