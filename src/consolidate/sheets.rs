//! The small files that people edit by hand, as rows of text.

use std::collections::HashMap;
use std::path::Path;

use crate::names::fold;
use crate::source::Read;
use crate::table::Store;
use crate::{Context, Result, Table};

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
        read.check()?;
        let (store, tables) = (Store::new(usize::MAX), HashMap::new());
        let context = Context::detached(&store, folder, &tables);
        let name = read.path.first().map_or("the table".to_owned(), |path| path.display().to_string());
        let of_sheet = |sheet: String| {
            let name = format!("{name}, sheet {sheet}");
            Self::of(name, &Read { sheet: Some(sheet), ..read.clone() }.read(&context)?)
        };
        match read.sheets(&context)? {
            sheets if sheets.is_empty() => Ok(vec![Self::of(name, &read.read(&context)?)?]),
            sheets => sheets.into_iter().map(of_sheet).collect(),
        }
    }

    fn of(name: String, table: &Table) -> Result<Self> {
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
        let headings = table.names().into_iter().map(str::to_owned).collect();
        Ok(Self { name, headings, rows: (0..table.rows()).map(row).collect::<Result<_>>()? })
    }
}
