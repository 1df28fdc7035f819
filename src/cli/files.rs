//! The options of files and databases, as flags.

use std::path::PathBuf;

use clap::Args;
use onefold::sink::{Codec, Mode, Write};
use onefold::source::{Checksum, DatabaseUrl, Footer, Header, Read};
use onefold::{Calendar, ColumnType, DateOrder, Format, Mark, Provenance, Separator};

use super::args::{choice, column_pair};

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// csv, excel, parquet, json, jsonl or arrow [default: from the extension]
    #[arg(long, value_parser = choice::<Format>)]
    format: Option<Format>,
    /// A workbook's sheet, or a pattern of several [default: the only one with data]
    #[arg(long)]
    sheet: Option<String>,
    /// The field of a JSON object that lists the records
    #[arg(long, value_name = "FIELD")]
    records: Option<String>,
    /// The line with the headings, or false
    #[arg(long, value_name = "LINE")]
    header: Option<Header>,
    /// One character, or tab [default: detected]
    #[arg(long)]
    separator: Option<Separator>,
    /// Such as windows-1252 [default: UTF-8, or the byte-order mark's]
    #[arg(long)]
    encoding: Option<String>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "MARK", value_parser = choice::<Mark>)]
    decimal: Option<Mark>,
    /// dmy, mdy or ymd
    #[arg(long, value_name = "ORDER", value_parser = choice::<DateOrder>)]
    dates: Option<DateOrder>,
    /// How years are counted: gregorian, buddhist or minguo
    #[arg(long, value_parser = choice::<Calendar>)]
    calendar: Option<Calendar>,
    /// Texts that mean a missing value
    #[arg(long, value_name = "TEXT", value_delimiter = ',', allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// How many rows at the end are not data
    #[arg(long, value_name = "ROWS")]
    footer: Option<Footer>,
    /// A column's type: text, integer, decimal, float, boolean, date or datetime
    #[arg(long, value_name = "COL=TYPE", value_delimiter = ',', value_parser = column_type)]
    types: Vec<(String, ColumnType)>,
    /// Another heading of a column
    #[arg(long, value_name = "COL=HEADING", value_delimiter = ',', value_parser = column_pair)]
    aliases: Vec<(String, String)>,
    /// Columns that say where each row came from: file, sheet or row
    #[arg(long, value_name = "PART", value_delimiter = ',', value_parser = choice::<Provenance>)]
    add: Vec<Provenance>,
    /// What a download must have, as in sha256:HEX
    #[arg(long)]
    checksum: Option<Checksum>,
    /// The table or collection, where the source is a database's URL
    #[arg(long, value_name = "TABLE")]
    from_table: Option<String>,
    /// A SQL query instead
    #[arg(long, value_name = "SQL")]
    query: Option<String>,
    /// The only columns to fetch from a database
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    columns: Vec<String>,
}

impl Reading {
    pub fn of(&self, path: Vec<PathBuf>) -> Read {
        let database = if let [only] = &path[..] { DatabaseUrl::from_path(only) } else { None };
        let mut read = Read {
            path: if database.is_some() { Vec::new() } else { path },
            checksum: self.checksum.clone(),
            database,
            table: self.from_table.clone(),
            query: self.query.clone(),
            columns: self.columns.clone(),
            format: self.format,
            sheet: self.sheet.clone(),
            records: self.records.clone(),
            header: self.header,
            separator: self.separator,
            encoding: self.encoding.clone(),
            decimal: self.decimal,
            dates: self.dates,
            calendar: self.calendar,
            nulls: self.nulls.clone(),
            footer: self.footer,
            types: self.types.iter().cloned().collect(),
            add: self.add.clone(),
            ..Read::default()
        };
        self.aliases
            .iter()
            .for_each(|(name, heading)| read.aliases.entry(name.clone()).or_default().push(heading.clone()));
        read
    }
}

#[derive(Args)]
#[command(next_help_heading = "Writing")]
pub struct Writing {
    /// csv, excel, parquet, json, jsonl or arrow [default: from the extension]
    #[arg(long, value_name = "FORMAT", value_parser = choice::<Format>)]
    to: Option<Format>,
    /// Starts CSV with a byte-order mark, for Excel
    #[arg(long)]
    bom: bool,
    /// Leaves CSV text that a spreadsheet would run as it is
    #[arg(long)]
    no_escape_formulas: bool,
    /// Parquet's: zstd, snappy, gzip, lz4, brotli or none [default: zstd]
    #[arg(long, value_name = "CODEC", value_parser = choice::<Codec>)]
    compression: Option<Codec>,
    /// Writes a folder of Parquet, with a folder inside for each value
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// The table or collection, where the output is a database's URL
    #[arg(long, value_name = "TABLE")]
    to_table: Option<String>,
    /// create, append, upsert or replace [default: create]
    #[arg(long, value_parser = choice::<Mode>)]
    mode: Option<Mode>,
    /// The columns that identify a row of that table
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    to_key: Vec<String>,
}

impl Writing {
    pub fn of(&self, path: PathBuf) -> Write {
        let database = DatabaseUrl::from_path(&path);
        Write {
            path: if database.is_some() { PathBuf::new() } else { path },
            database,
            table: self.to_table.clone(),
            mode: self.mode,
            key: self.to_key.clone(),
            format: self.to,
            bom: self.bom.then_some(true),
            escape_formulas: self.no_escape_formulas.then_some(false),
            compression: self.compression,
            partition_by: self.partition_by.clone(),
            ..Write::default()
        }
    }
}

fn column_type(text: &str) -> Result<(String, ColumnType), String> {
    let (name, dtype) = text.rsplit_once('=').ok_or("write COL=TYPE")?;
    Ok((name.to_owned(), choice(dtype)?))
}

/// For the commands that name each source after its file.
pub fn refuse_databases(sources: &[PathBuf]) -> onefold::Result<()> {
    if sources.iter().any(|source| DatabaseUrl::from_path(source).is_some()) {
        return Err(onefold::Error::job("this command takes files, not databases")
            .remedy("write a job with `read: { database: ${URL}, table: NAME }`"));
    }
    Ok(())
}
