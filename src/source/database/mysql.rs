//! MySQL and MariaDB, through connectorx's text protocol, with every cell taken as the server printed it.

use std::path::Path;

use connectorx::sources::mysql::{MySQLSource, MySQLSourceError, TextProtocol};
use connectorx::sources::{PartitionParser, Produce, Source, SourcePartition};
use connectorx::sql::CXQuery;
use mysql::consts::ColumnType as Wire;
use mysql::prelude::Queryable;
use mysql::{Column, Row};

use super::select::{self, at_once};
use crate::Result;
use crate::database::mysql::{Connection, SESSION, connect, said};
use crate::database::{Cell, DatabaseUrl, Kind, Server};
use crate::error::deepest_cause;
use crate::names::from_headings;
use crate::source::rows::{Heading, Rows};

const READING: [&str; 2] = ["SET SESSION TRANSACTION READ ONLY", "SET net_write_timeout = 3600"];

const BINARY_CHARACTER_SET: u16 = 63;

pub(super) struct Reader<'a> {
    url: &'a DatabaseUrl,
    connection: Connection,
}

impl<'a> Reader<'a> {
    pub fn connect(url: &'a DatabaseUrl, folder: &Path) -> Result<Self> {
        let mut connection = connect(url, folder)?;
        let started = SESSION.iter().chain(&READING).try_for_each(|sql| connection.client.query_drop(sql));
        started.map(|()| Self { url, connection }).map_err(|cause| url.failed(said(&cause)))
    }

    fn columns(&mut self, query: &str) -> Result<Vec<Column>> {
        Ok(self.connection.client.prep(query).map_err(|cause| self.url.failed(said(&cause)))?.columns().to_vec())
    }
}

impl select::Reader for Reader<'_> {
    const SERVER: Server = Server::MySql;

    fn primary_key(&mut self, table: &str) -> Result<Vec<String>> {
        let query = format!("SHOW KEYS FROM {} WHERE Key_name = 'PRIMARY'", Self::SERVER.quote_table(table));
        let key: Vec<Row> = self.connection.client.query(query).map_err(|cause| self.url.failed(said(&cause)))?;
        Ok(key.iter().filter_map(|row| row.get("Column_name")).collect())
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Heading>> {
        Ok(self.columns(query)?.iter().map(heading).collect())
    }

    fn first_value(&mut self, query: &str) -> Result<Option<(String, bool)>> {
        let row: Option<Row> =
            self.connection.client.query_first(query).map_err(|cause| self.url.failed(said(&cause)))?;
        Ok(row.and_then(|row| Some((row.get_opt(0)?.ok()?, kind(&row.columns_ref()[0]).is_number()))))
    }

    fn fetch(&mut self, queries: &[String], parts: &mut [Rows]) -> Result<Vec<Heading>> {
        let (columns, url) = (self.columns(&queries[0])?, self.url);
        if columns.is_empty() {
            return Err(url.failed("the query gives no columns"));
        }
        let failed = |cause: MySQLSourceError| match cause {
            MySQLSourceError::MySQLError(cause) => url.failed(said(&cause)),
            other => url.failed(deepest_cause(&other)),
        };
        let mut source =
            MySQLSource::<TextProtocol>::new(self.connection.address.as_str(), queries.len()).map_err(failed)?;
        // connectorx panics on types that it does not list, so it learns the width from a row of blanks.
        source.set_queries(&[CXQuery::naked(format!("SELECT {}", vec!["''"; columns.len()].join(", ")))]);
        source.fetch_metadata().map_err(failed)?;
        source.set_queries(
            &queries.iter().map(|query| CXQuery::naked(with_whole_floats(query, &columns))).collect::<Vec<_>>(),
        );
        source.set_pre_execution_queries(Some(
            &SESSION.iter().chain(&READING).map(|&sql| sql.to_owned()).collect::<Vec<_>>(),
        ));
        let wires: Vec<_> = columns.iter().map(|column| (kind(column), column.column_type())).collect();
        at_once(source.partition().map_err(failed)?, parts, |mut partition, rows| {
            let mut parser = partition.parser().map_err(failed)?;
            loop {
                let (count, is_last) = parser.fetch_next().map_err(failed)?;
                for _ in 0..count {
                    for (at, &(kind, wire)) in wires.iter().enumerate() {
                        if let Some(bytes) = Produce::<Option<Vec<u8>>>::produce(&mut parser).map_err(failed)? {
                            rows.set(at, cell(&bytes, kind, wire))?;
                        }
                    }
                    rows.end_row()?;
                }
                if is_last {
                    return Ok(());
                }
            }
        })?;
        Ok(columns.iter().map(heading).collect())
    }
}

/// The server prints only six digits of a `FLOAT`, but all of the double that it widens to.
fn with_whole_floats(query: &str, columns: &[Column]) -> String {
    let is_single = |column: &Column| column.column_type() == Wire::MYSQL_TYPE_FLOAT;
    let names: Vec<_> = columns.iter().map(|column| column.name_str().to_lowercase()).collect();
    if !columns.iter().any(is_single) || from_headings(names.iter().map(String::as_str)) != names {
        return query.to_owned();
    }
    let widened =
        |column: &Column| Server::MySql.quote(&column.name_str()) + if is_single(column) { " + 0e0" } else { "" };
    let list = columns.iter().map(widened).collect::<Vec<_>>().join(", ");
    // Without a limit of its own, the inner query may lose its order.
    let is_limited = crate::expr::query(query).map_or(true, |query| query.limit_clause.is_some());
    format!(
        "SELECT {list} FROM (\n{query}\n{}) AS q",
        if is_limited { String::new() } else { format!("LIMIT {}", u64::MAX) }
    )
}

#[inline]
fn cell(bytes: &[u8], kind: Kind, wire: Wire) -> Option<Cell<'_>> {
    if wire == Wire::MYSQL_TYPE_BIT {
        let bits = bytes.iter().fold(0, |bits: u64, &byte| bits << 8 | u64::from(byte));
        let wide = Cell::Decimal(crate::value::Number { digits: bits.into(), places: 0 });
        return Some(bits.try_into().map_or(wide, Cell::Integer));
    }
    match str::from_utf8(bytes).ok().filter(|_| kind != Kind::Bytes).map(|text| Cell::parse(text, kind)) {
        None => Some(Cell::Bytes(bytes)),
        Some(Some(Cell::Float(wide))) if wire == Wire::MYSQL_TYPE_FLOAT => {
            (wide as f32).to_string().parse().ok().map(Cell::Float)
        }
        Some(cell) => cell,
    }
}

fn heading(column: &Column) -> Heading {
    let native = match column.column_type() {
        Wire::MYSQL_TYPE_JSON => Some("mysql json".to_owned()),
        Wire::MYSQL_TYPE_TIMESTAMP => Some("mysql timestamp".to_owned()),
        Wire::MYSQL_TYPE_GEOMETRY => Some("mysql geometry".to_owned()),
        Wire::MYSQL_TYPE_TIME => Some(format!("mysql time({})", column.decimals().min(6))),
        _ => None,
    };
    Heading { name: column.name_str().into_owned(), kind: Some(kind(column)), native }
}

fn kind(column: &Column) -> Kind {
    use Wire::*;
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR | MYSQL_TYPE_BIT => Kind::Integer,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Kind::Decimal,
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => Kind::Float,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Kind::Date,
        MYSQL_TYPE_DATETIME => Kind::Datetime,
        MYSQL_TYPE_TIMESTAMP => Kind::Instant,
        MYSQL_TYPE_TIME | MYSQL_TYPE_JSON | MYSQL_TYPE_NULL => Kind::Text,
        _ if column.character_set() == BINARY_CHARACTER_SET => Kind::Bytes,
        _ => Kind::Text,
    }
}
