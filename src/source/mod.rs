//! Files and services to tables.

mod csv;
mod database;
mod files;
mod mongodb;
mod mysql;
mod parquet;
mod postgres;
mod rows;
mod typing;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

pub use csv::{Footer, Header};
pub use database::DatabaseUrl;
pub(crate) use files::Files;

use self::database::Server;
use crate::format::STANDARD_STREAM;
use crate::table::Convention;
use crate::{ColumnType, Context, DateOrder, Error, Format, Mark, Result, Separator, Table};

/// Where a table's rows come from: `path` or `database`, with the options for it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Read {
    /// Files or globs, stacked by column name. `-` is standard input.
    pub path: Vec<PathBuf>,
    /// By default, what the extension says.
    pub format: Option<Format>,
    /// The line that holds the headings, or `false` if none does.
    pub header: Option<Header>,
    pub separator: Option<Separator>,
    /// Such as `windows-1252`. Needless for UTF-8, and with a byte-order mark.
    pub encoding: Option<String>,
    /// The decimal mark.
    pub decimal: Option<Mark>,
    /// The order of day, month and year.
    pub dates: Option<DateOrder>,
    /// Texts that mean a missing value in any column.
    pub nulls: Vec<String>,
    /// How many rows at the end of each file are not data.
    pub footer: Option<Footer>,
    /// Types to use rather than infer.
    pub types: IndexMap<String, ColumnType>,
    /// A column's other headings.
    pub aliases: IndexMap<String, Vec<String>>,

    pub database: Option<DatabaseUrl>,
    /// A table, perhaps as `schema.table`, or a collection.
    #[serde(alias = "collection")]
    pub table: Option<String>,
    /// A SQL query.
    pub query: Option<String>,
    /// A MongoDB filter.
    pub filter: Option<::mongodb::bson::Document>,
    /// The stages of a MongoDB aggregation.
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
        let text_options = [
            ("header", self.header.is_some()),
            ("separator", self.separator.is_some()),
            ("encoding", self.encoding.is_some()),
            ("nulls", !self.nulls.is_empty()),
            ("footer", self.footer.is_some()),
        ];
        let file_options =
            [("path", !self.path.is_empty()), ("format", self.format.is_some()), ("aliases", !self.aliases.is_empty())];
        let mongo_options = [("filter", self.filter.is_some()), ("pipeline", self.pipeline.is_some())];
        let (table, query) = ([("table", self.table.is_some())], [("query", self.query.is_some())]);
        let (source, foreign, needs) = match (&self.database, self.path.first()) {
            (None, None) => {
                return Err(Error::job("`read` names nothing to read").remedy("give it a `path` or a `database`"));
            }
            (None, Some(path)) => match self.format_of(path)? {
                Format::Csv => ("a file", [&table[..], &query, &mongo_options].concat(), csv::encoding(self).map(drop)),
                _ => ("a Parquet file", [&table[..], &query, &mongo_options, &text_options].concat(), Ok(())),
            },
            (Some(url), _) if url.server()? == Server::MongoDb => {
                ("MongoDB", [&query[..], &file_options, &text_options].concat(), mongodb::check(self))
            }
            (Some(_), _) => {
                let has_one = self.table.is_some() != self.query.is_some();
                let needs = has_one.then_some(()).ok_or_else(|| {
                    Error::job("a database is read by `table` or by `query`").remedy("give one of the two")
                });
                ("a SQL database", [&mongo_options[..], &file_options, &text_options].concat(), needs)
            }
        };
        let misplaced = foreign.into_iter().filter(|(_, is_set)| *is_set);
        let misplaced = misplaced.map(|(option, _)| {
            Error::job(format!("`{option}` does not apply to {source}")).remedy("remove it").about(option)
        });
        Error::gather(misplaced.chain(needs.err()))
    }

    pub(crate) fn read(&self, context: &Context) -> Result<Table> {
        let mut table = match &self.database {
            Some(url) => match url.server()? {
                Server::Postgres => postgres::read(self, url, context),
                Server::MySql => mysql::read(self, url, context),
                Server::MongoDb => mongodb::read(self, url, context),
            }
            .map_err(|error| url.conceal(error))?,
            None => {
                let files = Files::named(self, context.folder).open()?;
                let formats =
                    files.iter().map(|file| self.format_of(Path::new(&file.name))).collect::<Result<Vec<_>>>()?;
                if formats.iter().any(|format| *format != formats[0]) {
                    return Err(Error::job("the files are not all of one format")
                        .remedy("read each format as a table, and stack them with `from`"));
                }
                if formats[0] == Format::Csv {
                    csv::read(self, &files, context)?
                } else {
                    parquet::read(self, &files, context)?
                }
            }
        };
        if table.traits.conventions.values().all(|convention| *convention == Convention::default()) {
            table.set_convention(self.convention());
        }
        typing::apply_stated(self, table, context)
    }

    fn convention(&self) -> Convention {
        Convention { decimal: self.decimal, dates: self.dates, ..Convention::default() }
    }

    pub(crate) fn is_standard_input(&self) -> bool {
        self.path.iter().any(|path| path == Path::new(STANDARD_STREAM))
    }

    fn format_of(&self, path: &Path) -> Result<Format> {
        match Format::of(path, self.format)? {
            Format::Excel => Err(Error::job(format!("{} is a workbook, which cannot be read", path.display()))
                .remedy("save the sheet as CSV")),
            format => Ok(format),
        }
    }

    /// The name that a heading goes by, after `aliases`.
    fn column_name<'a>(&'a self, heading: &'a str) -> &'a str {
        let folded = crate::names::fold(heading);
        let means = |name: &String| crate::names::fold(name) == folded;
        self.aliases
            .iter()
            .find(|(name, others)| means(name) || others.iter().any(means))
            .map_or(heading, |(name, _)| name)
    }
}
