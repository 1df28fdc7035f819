//! Tables to files and databases: staged first, and published once every table has succeeded.

mod arrow;
mod csv;
mod database;
mod excel;
mod json;
mod parquet;
mod partitions;
mod remote;
mod stage;
mod text;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use database::{Changes, Mode, Rollup, View};
pub(crate) use database::{Destination, Load, connect};
pub use parquet::Codec;
pub(crate) use stage::Stage;

use self::parquet::Parquet;
use crate::database::DatabaseUrl;
use crate::error::ensure;
use crate::format::{Compression, STANDARD_STREAM, extension, is_address, locate};
use crate::{Error, Format, Result, Separator, Table};

/// In a path, the number of an incremental run.
pub(crate) const INCREMENT: &str = "{increment}";

/// One destination of a table: `path` or `database`, with the options for it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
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
    pub partition_by: Vec<String>,

    pub database: Option<DatabaseUrl>,
    /// A table, perhaps as `schema.table`, or a collection. By default, the name that it has in the job.
    #[serde(alias = "collection")]
    pub table: Option<String>,
    /// By default `create`.
    pub mode: Option<Mode>,
    /// The columns that identify a row. A new table gets them as its primary key.
    pub key: Vec<String>,
    /// For a new table, each a column or a list of columns.
    pub indexes: Vec<Vec<String>>,
    /// A further column, with the time of the run that last wrote each row.
    pub load_time: Option<String>,
    /// Lets `replace` empty the table.
    pub allow_empty: bool,
    /// Makes it a TimescaleDB hypertable, by this column of times.
    pub hypertable: Option<String>,
    /// Views of a hypertable, by their names.
    pub rollups: IndexMap<String, Rollup>,
    /// For BigQuery.
    pub view: Option<View>,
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

    pub(crate) fn table_for<'a>(&'a self, table: &'a str) -> &'a str {
        self.table.as_deref().unwrap_or(table)
    }

    /// Where the table of this name goes, as messages show it.
    pub(crate) fn shown(&self, table: &str, folder: &Path) -> PathBuf {
        match &self.database {
            Some(url) => format!("{url}/{}", self.table_for(table)).into(),
            None if self.is_standard_output() => self.path.clone(),
            None => locate(folder, &self.path),
        }
    }

    pub(crate) fn is_numbered(&self) -> bool {
        self.path.to_string_lossy().contains(INCREMENT)
    }

    /// Whether each run's rows are kept beside those of earlier runs.
    pub(crate) fn appends(&self) -> bool {
        self.mode == Some(Mode::Append) || self.is_numbered()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let of_files = [("path", !self.path.as_os_str().is_empty()), ("format", self.format.is_some())];
        let of_databases = [
            ("table", self.table.is_some()),
            ("mode", self.mode.is_some()),
            ("key", !self.key.is_empty()),
            ("indexes", !self.indexes.is_empty()),
            ("load_time", self.load_time.is_some()),
            ("allow_empty", self.allow_empty),
            ("hypertable", self.hypertable.is_some()),
            ("rollups", !self.rollups.is_empty()),
            ("view", self.view.is_some()),
        ];
        let (strangers, problem, own) = match &self.database {
            Some(url) => {
                let of_formats = self.format_options().map(|(option, is_set, _)| (option, is_set));
                ([&of_files[..], &of_formats].concat(), "does not apply to a database", database::check(self, url))
            }
            None => (of_databases.to_vec(), "applies to a `database` alone", self.check_file()),
        };
        let placed = strangers.into_iter().map(|(option, is_set)| ensure(!is_set, option, problem, "remove it"));
        Error::all(placed.chain([own])).map(drop)
    }

    /// Each with whether it is set, and its format.
    fn format_options(&self) -> [(&'static str, bool, Format); 6] {
        [
            ("compression", self.compression.is_some(), Format::Parquet),
            ("partition_by", !self.partition_by.is_empty(), Format::Parquet),
            ("sheet", self.sheet.is_some(), Format::Excel),
            ("separator", self.separator.is_some(), Format::Csv),
            ("bom", self.bom.is_some(), Format::Csv),
            ("escape_formulas", self.escape_formulas.is_some(), Format::Csv),
        ]
    }

    fn check_file(&self) -> Result<()> {
        if self.path.as_os_str().is_empty() {
            return Err(Error::job("`write` names nowhere to write").remedy("give it a `path` or a `database`"));
        } else if is_address(&self.path) {
            return Err(Error::job("`path` is an address, not a file").remedy("give a database as `database: URL`"));
        }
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
        let placed = self.format_options().map(|(option, is_set, home)| {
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
    let tables = contents.iter().map(|content| content.table.told_apart()).collect::<Result<Vec<_>>>()?;
    let contents: Vec<_> = contents.iter().zip(&tables).map(|(content, table)| Content { table, ..*content }).collect();
    stage.filling(|| encode(stage, &contents))
}

fn encode(stage: &Stage, contents: &[Content]) -> Result<Vec<String>> {
    let content @ Content { table, write, .. } = &contents[0];
    let mut notes = Vec::new();
    match write.format()? {
        Format::Csv => notes = csv::write(stage, content)?,
        Format::Excel => notes = excel::write(stage, contents)?,
        Format::Json => json::write(stage, content, true)?,
        Format::JsonLines => json::write(stage, content, false)?,
        Format::Parquet if !write.partition_by.is_empty() => partitions::write(stage, content)?,
        Format::Parquet => Parquet::new(table, &table.names(), write)?.write(table, stage.file(), stage)?,
        Format::Arrow => arrow::write(stage, table)?,
        Format::Text => {
            let cell = |frame, _| {
                Ok((Table::written(&frame, table.names()[0])?.iter().flatten().collect::<String>().into(), 0))
            };
            text::write(stage, content, cell)?;
        }
    }
    Ok(notes)
}
