//! Files and services to tables.

mod chunks;
mod columnar;
mod columns;
mod csv;
mod database;
mod excel;
mod files;
mod fingerprint;
mod grid;
mod increment;
mod input;
mod json;
mod row_groups;
mod rows;
mod typing;
mod web;
mod whole;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::database::DatabaseUrl;
pub(crate) use files::Files;
pub use files::matches;
pub use grid::{Footer, Header};
pub use increment::Incremental;
pub(crate) use increment::{Bookmark, Since};
pub use web::{Allowance, Candles, Checksum, Exchange, Moment, Tardis};

use self::chunks::Decoding;
pub(crate) use self::fingerprint::Fingerprint;
use crate::cache::private_name;
use crate::error::ensure;
use crate::format::{STANDARD_STREAM, is_address, is_on_web, is_zip};
use crate::http;
use crate::names::fold;
use crate::step::Cast;
use crate::table::Convention;
use crate::value::DateStyle;
use crate::{
    Calendar, ColumnType, Context, DateOrder, Error, Format, Mark, Provenance, Result, Secret, Separator, Table,
};

/// Where a table's rows come from: `path`, `database`, `tardis` or `candles`, with the options for it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Read {
    /// Files or globs, stacked by column name. `-` is standard input.
    pub path: Vec<PathBuf>,
    /// By default, what the extension says.
    pub format: Option<Format>,
    /// A workbook's sheet, or a pattern of several to stack. By default, the only one with data.
    pub sheet: Option<String>,
    /// The field of a JSON object that lists the records. By default, the only list of objects.
    pub records: Option<String>,
    /// The line that holds the headings, or `false` if none does.
    pub header: Option<Header>,
    pub separator: Option<Separator>,
    /// Such as `windows-1252`. Needless for UTF-8, and with a byte-order mark.
    pub encoding: Option<String>,
    /// The decimal mark.
    pub decimal: Option<Mark>,
    /// The order of day, month and year.
    pub dates: Option<DateOrder>,
    /// How years are counted.
    pub calendar: Option<Calendar>,
    /// Texts that mean a missing value in any column.
    pub nulls: Vec<String>,
    /// How many rows at the end of each file are not data.
    pub footer: Option<Footer>,
    /// Types to use rather than infer.
    pub types: IndexMap<String, ColumnType>,
    /// A column's other headings.
    pub aliases: IndexMap<String, Vec<String>>,
    /// Columns that say where each row came from.
    pub add: Vec<Provenance>,
    /// Sent with a download, and to no other host that it redirects to.
    #[serde(skip_serializing)]
    pub headers: IndexMap<String, Secret>,
    /// What a download must have.
    #[serde(skip_serializing)]
    pub checksum: Option<Checksum>,

    #[serde(skip_serializing)]
    pub tardis: Option<Tardis>,
    #[serde(skip_serializing)]
    pub candles: Option<Candles>,

    #[serde(skip_serializing)]
    pub database: Option<DatabaseUrl>,
    /// A table, perhaps as `schema.table`, or a collection.
    #[serde(alias = "collection")]
    pub table: Option<String>,
    /// A SQL query.
    pub query: Option<String>,
    /// The only columns to fetch from a database.
    pub columns: Vec<String>,
    /// Reads PostgreSQL or MySQL over this many connections.
    pub partitions: Option<u8>,
    /// The column of numbers or times whose range they share out. By default, the first of the primary key.
    pub partition_by: Option<String>,
    /// Reads only what is new since the last run.
    pub incremental: Option<Incremental>,
    /// A MongoDB filter.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub filter: Option<::mongodb::bson::Document>,
    /// The stages of a MongoDB aggregation.
    #[schemars(with = "Option<Vec<serde_json::Map<String, serde_json::Value>>>")]
    pub pipeline: Option<Vec<::mongodb::bson::Document>>,
}

impl<P: AsRef<Path>> From<P> for Read {
    fn from(path: P) -> Self {
        Self { path: vec![path.as_ref().to_owned()], ..Self::default() }
    }
}

impl Read {
    /// Finds the mistakes that need no data.
    pub(crate) fn check(&self) -> Result<()> {
        let (source, options, needs) = match &self.database {
            None if let Some(tardis) = &self.tardis => ("Tardis", vec!["tardis"], tardis.check()),
            None if let Some(candles) = &self.candles => ("candles", vec!["candles"], candles.check()),
            None if self.path.is_empty() => {
                return Err(Error::job("`read` names nothing to read")
                    .remedy("give it a `path`, a `database`, `tardis` or `candles`"));
            }
            None => self.check_files()?,
            Some(url) => database::check(self, url)?,
        };
        let given = [
            ("path", !self.path.is_empty()),
            ("format", self.format.is_some()),
            ("aliases", !self.aliases.is_empty()),
            ("sheet", self.sheet.is_some()),
            ("records", self.records.is_some()),
            ("header", self.header.is_some()),
            ("separator", self.separator.is_some()),
            ("encoding", self.encoding.is_some()),
            ("nulls", !self.nulls.is_empty()),
            ("footer", self.footer.is_some()),
            ("table", self.table.is_some()),
            ("query", self.query.is_some()),
            ("columns", !self.columns.is_empty()),
            ("partitions", self.partitions.is_some()),
            ("partition_by", self.partition_by.is_some()),
            ("headers", !self.headers.is_empty()),
            ("checksum", self.checksum.is_some()),
            ("tardis", self.tardis.is_some()),
            ("candles", self.candles.is_some()),
            ("filter", self.filter.is_some()),
            ("pipeline", self.pipeline.is_some()),
        ];
        let misplaced = given.into_iter().filter(|(option, is_set)| *is_set && !options.contains(option));
        let misplaced = misplaced.map(|(option, _)| {
            Error::job(format!("`{option}` does not apply to {source}")).remedy("remove it").about(option)
        });
        Error::gather(
            misplaced.chain(needs.err()).chain(self.increments().and_then(|incremental| incremental.check(self).err())),
        )
    }

    /// What the files are, the options that they take, and their own mistakes.
    fn check_files(&self) -> Result<(&'static str, Vec<&'static str>, Result<()>)> {
        let (mut source, mut options) = ("a file", vec!["path", "format", "aliases"]);
        for path in &self.path {
            let shown;
            let mut path = path.as_path();
            if is_on_web(path) {
                options.extend(["headers", "checksum"]);
                ensure(
                    self.checksum.is_none() || self.path.len() == 1,
                    "checksum",
                    "serves one download",
                    "read each as a table",
                )?;
                shown = PathBuf::from(http::address(&path.to_string_lossy())?.path());
                path = &shown;
            }
            let formats = match Format::of(path, self.format) {
                _ if is_address(path) => {
                    return Err(
                        Error::job("`path` is an address, not a file").remedy("give a database as `database: URL`")
                    );
                }
                Ok(format) => vec![format],
                // A folder, a zip or `data.*` may hold any format.
                Err(_) if is_zip(path) || path.extension().is_none_or(|end| end.as_encoded_bytes().contains(&b'*')) => {
                    vec![Format::Excel, Format::Json, Format::Csv]
                }
                Err(error) => return Err(error),
            };
            for format in formats {
                let (kind, own): (_, &[_]) = match format {
                    Format::Csv | Format::Text => {
                        ("a text file", &["header", "separator", "encoding", "nulls", "footer"])
                    }
                    Format::Excel => ("a workbook", &["sheet", "header", "nulls", "footer"]),
                    Format::Json | Format::JsonLines => ("JSON", &["records", "encoding", "nulls"]),
                    Format::Parquet => ("a Parquet file", &[]),
                    Format::Arrow => ("an Arrow file", &[]),
                };
                source = kind;
                options.extend(own);
            }
        }
        Ok((source, options, Decoding::of(self).map(drop)))
    }

    pub(crate) fn read(&self, context: &Context) -> Result<Table> {
        let mut table = match &self.database {
            Some(url) => database::read(self, url, context)?,
            None if let Some(tardis) = &self.tardis => tardis.read(self, context)?,
            None if let Some(candles) = &self.candles => candles.read(self, context)?,
            None => self.read_files(context)?,
        };
        if context.is_reported && self.path.is_empty() {
            let service = if self.tardis.is_some() { "Tardis" } else { "exchanges" };
            let name = self
                .database
                .as_ref()
                .map_or(service.to_owned(), |url| format!("{url}/{}", self.table.as_deref().unwrap_or("(a query)")));
            let fingerprint = Fingerprint::of_rows(name, &table)?;
            context.report().inputs.push(fingerprint);
        }
        for name in table.names().into_iter().map(str::to_owned).collect::<Vec<_>>() {
            let convention = self.convention(table.traits.convention(&name));
            table.traits.conventions.insert(name, convention);
        }
        let stated = Error::all(self.types.iter().map(|(name, &target)| Ok((table.any_column(name)?, target))))?;
        Cast::convert(&table, stated, context)?.with_provenance(&self.add)
    }

    fn read_files(&self, context: &Context) -> Result<Table> {
        let files = Files::named(self, context.folder).open(self, context)?;
        if let Some(since) = context.since.filter(|_| files.is_empty()) {
            return since.last.empty_table(context);
        }
        let stamps: Vec<_> = files.iter().map(input::Input::stamp).collect();
        for file in files.chunk_by(|a, b| a.path == b.path).filter(|_| context.is_reported) {
            let fingerprint = Fingerprint::of_file(file[0].stored_name(), &file[0].path)?;
            context.report().inputs.push(fingerprint);
        }
        let is_grid = |file: &&input::Input| matches!(file.format, Format::Csv | Format::Excel);
        let table = match files.iter().filter(is_grid).count() {
            0 => whole::read(self, &files, context),
            all if all == files.len() => grid::read(self, &files, context),
            _ => {
                return Err(Error::job("the files mix text or workbooks with other formats")
                    .remedy("read each format as a table, and stack them with `from`"));
            }
        };
        // This comes first, since it is the cause of any fault that the reader met.
        if let Some((file, _)) = files.iter().zip(stamps).find(|(file, stamp)| file.stamp() != *stamp) {
            return Err(file.changed());
        }
        table.inspect(|table| context.keep_columns(table))
    }

    /// The sheets with data of the one workbook that it names, or none if it names anything else.
    pub(crate) fn sheets(&self, context: &Context) -> Result<Vec<String>> {
        match &self.path[..] {
            [path]
                if self.sheet.is_none()
                    && Format::of(path, self.format).is_ok_and(|format| format == Format::Excel) =>
            {
                let files = Files::named(self, context.folder).open(self, context)?;
                if let [file] = &files[..] { excel::sheet_names(file) } else { Ok(Vec::new()) }
            }
            _ => Ok(Vec::new()),
        }
    }

    pub(crate) fn increments(&self) -> Option<&Incremental> {
        self.incremental.as_ref().filter(|incremental| incremental.is_on())
    }

    /// Whether an increment starts with rows that the last one had.
    pub(crate) fn overlaps(&self) -> bool {
        self.database.is_some() || self.candles.is_some()
    }

    /// What, if it changes, makes a bookmark void. Files are known by their names instead.
    pub(crate) fn scope(&self) -> Option<String> {
        let (source, facts) = match (&self.database, &self.candles) {
            (Some(url), _) => {
                let facts = private_name(&(&self.table, &self.query, &self.filter, &self.pipeline, &self.columns));
                (format!("{url} by {}", self.increments()?.column()?), facts)
            }
            (_, Some(candles)) => ("candles".to_owned(), candles.scope()),
            _ => return None,
        };
        Some(format!("{source} ({})", &facts[..8]))
    }

    fn date_style(&self) -> DateStyle {
        DateStyle { order: self.dates, calendar: self.calendar }
    }

    /// What the job states, and else what was `found`.
    fn convention(&self, found: Convention) -> Convention {
        Convention { decimal: self.decimal.or(found.decimal), dates: self.date_style(), ..found }
    }

    fn states_type(&self, name: &str) -> bool {
        self.types.keys().any(|stated| fold(stated) == fold(name))
    }

    pub(crate) fn is_standard_input(&self) -> bool {
        self.path.iter().any(|path| path == Path::new(STANDARD_STREAM))
    }

    /// The name that a heading goes by, after `aliases`.
    fn column_name<'a>(&'a self, heading: &'a str) -> &'a str {
        let folded = fold(heading);
        let means = |name: &String| fold(name) == folded;
        self.aliases
            .iter()
            .find(|(name, others)| means(name) || others.iter().any(means))
            .map_or(heading, |(name, _)| name)
    }
}
