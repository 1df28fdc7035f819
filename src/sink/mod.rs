//! Tables to files: staged first, and published once every table has succeeded.

mod columnar;
mod csv;
mod excel;
mod json;
mod partitions;
mod stage;
mod text;

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use columnar::Codec;
pub(crate) use stage::Stage;

use self::columnar::Parquet;
use crate::format::{Compression, STANDARD_STREAM, extension};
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
    /// For Parquet. Text is compressed if its path ends in `.gz`, `.bz2` or `.zst`.
    pub compression: Option<Codec>,
    /// Makes the path a folder of Parquet, with a folder inside for each value of these columns.
    #[serde(default)]
    pub partition_by: Vec<String>,
}

impl<P: AsRef<Path>> From<P> for Write {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().to_owned(), ..Self::default() }
    }
}

impl Write {
    pub(crate) fn format(&self) -> Result<Format> {
        Format::of(&self.path, self.format)
            .or_else(|error| if self.partition_by.is_empty() { Err(error) } else { Ok(Format::Parquet) })
    }

    pub(crate) fn is_standard_output(&self) -> bool {
        self.path == Path::new(STANDARD_STREAM)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let format = self.format()?;
        let is_old_workbook = format == Format::Excel && self.format.is_none() && extension(&self.path) != "xlsx";
        let name = self.path.to_string_lossy();
        ensure(!is_old_workbook, &name, "names a kind of workbook that is only read", "end it in .xlsx")?;
        let may_pack = format.is_text() || Compression::of(&self.path).is_none();
        ensure(may_pack, &name, "names a format that has its own compression", "take off the last extension")?;
        ensure(
            self.partition_by.is_empty() || !self.is_standard_output(),
            "partition_by",
            "needs a folder",
            "name one",
        )?;
        let options = [
            ("compression", self.compression.is_some(), Format::Parquet),
            ("partition_by", !self.partition_by.is_empty(), Format::Parquet),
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
    let content @ Content { table, write, .. } = &contents[0];
    let mut notes = Vec::new();
    match write.format()? {
        Format::Csv => notes = csv::write(stage, content)?,
        Format::Excel => notes = excel::write(stage, &contents)?,
        Format::Json => json::write(stage, content, true)?,
        Format::JsonLines => json::write(stage, content, false)?,
        Format::Parquet if !write.partition_by.is_empty() => partitions::write(stage, content)?,
        Format::Parquet => Parquet::new(table, &table.names(), write)?.write(table, stage.path(), stage)?,
        Format::Arrow => columnar::write_arrow(stage, table)?,
        Format::Text => {
            let cell = |frame, _| {
                Ok((Table::written(&frame, table.names()[0])?.iter().flatten().collect::<String>().into(), 0))
            };
            text::write(stage, content, cell)?;
        }
    }
    stage.sync().map(|()| notes)
}
