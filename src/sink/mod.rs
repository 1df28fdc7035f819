//! Tables to files: staged first, and published once every table has succeeded.

mod csv;
mod excel;
mod parquet;
mod stage;

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub(crate) use stage::Stage;

use crate::format::STANDARD_STREAM;
use crate::step::ensure;
use crate::{Error, Format, Result, Separator, Table};

/// One destination of a table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// `-` is standard output.
    pub path: PathBuf,
    /// By default, what the extension says.
    pub format: Option<Format>,
    /// For a workbook. By default, the table's name.
    pub sheet: Option<String>,
    /// For CSV. By default a comma, or a tab for `.tsv`.
    pub separator: Option<Separator>,
    /// Starts CSV with a byte-order mark, by which Excel knows it for UTF-8.
    pub bom: Option<bool>,
    /// Puts an apostrophe before CSV text that a spreadsheet would run. On, except for standard output.
    pub escape_formulas: Option<bool>,
}

impl<P: AsRef<Path>> From<P> for Write {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().to_owned(), ..Self::default() }
    }
}

impl Write {
    pub(crate) fn format(&self) -> Result<Format> {
        Format::of(&self.path, self.format)
    }

    pub(crate) fn is_standard_output(&self) -> bool {
        self.path == Path::new(STANDARD_STREAM)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let format = self.format()?;
        let options = [
            ("sheet", self.sheet.is_some(), Format::Excel),
            ("separator", self.separator.is_some(), Format::Csv),
            ("bom", self.bom.is_some(), Format::Csv),
            ("escape_formulas", self.escape_formulas.is_some(), Format::Csv),
        ];
        let placed = options.map(|(option, is_set, home)| {
            ensure(!is_set || home == format, option, "does not apply to this format", "remove it")
        });
        Error::all(placed.into_iter().chain(self.sheet.as_deref().map(excel::check_sheet_name))).map(drop)
    }

    /// The sheet that the table of this name goes to.
    pub(crate) fn sheet_for(&self, table: &str) -> String {
        self.sheet.clone().unwrap_or_else(|| excel::sheet_name_for(table))
    }
}

/// A table on its way to a file.
pub(crate) struct Content<'a> {
    pub name: &'a str,
    pub table: &'a Table,
    pub write: &'a Write,
}

/// Writes the contents to the stage, and returns what there is to report. Only a workbook takes several.
pub(crate) fn write(stage: &Stage, contents: &[Content]) -> Result<Vec<String>> {
    let told_apart = |content: &Content| {
        let table = content.table;
        let keys = table.names().into_iter().map(|name| table.key(name)).collect::<Result<Vec<_>>>()?;
        table.with_columns(keys.into_iter().filter(|key| !matches!(key, polars::prelude::Expr::Column(_))).collect())
    };
    let tables = contents.iter().map(told_apart).collect::<Result<Vec<_>>>()?;
    let contents: Vec<_> = contents.iter().zip(&tables).map(|(content, table)| Content { table, ..*content }).collect();
    let notes = match contents[0].write.format()? {
        Format::Csv => csv::write(stage, &contents[0])?,
        Format::Parquet => parquet::write(stage, contents[0].table).map(|()| Vec::new())?,
        Format::Text => {
            let text = Table::written(&contents[0].table.collect()?, contents[0].table.names()[0])?;
            std::io::Write::write_all(&mut stage.file(), text.get(0).unwrap_or_default().as_bytes())
                .map_err(|cause| stage.failed(cause))?;
            Vec::new()
        }
        Format::Excel => excel::write(stage, &contents)?,
    };
    stage.sync().map(|()| notes)
}
