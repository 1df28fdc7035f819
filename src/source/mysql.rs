//! MySQL, through connectorx's text protocol, with every cell taken as the server printed it.

use connectorx::sources::mysql::{MySQLSource, MySQLSourceError, TextProtocol, build_opts};
use connectorx::sources::{Produce, Source, SourcePartition};
use connectorx::sql::CXQuery;
use mysql::consts::ColumnType as Wire;
use mysql::prelude::Queryable;
use mysql::{Conn, Row};

use super::database::{CONNECT_TIMEOUT, explain, quote_table, select_all};
use super::rows::{Kind, Rows};
use super::{DatabaseUrl, Read};
use crate::{ColumnType, Context, Result, Table};

const SESSION: [&str; 3] = ["SET NAMES utf8mb4", "SET time_zone = '+00:00'", "SET SESSION TRANSACTION READ ONLY"];

const BINARY_CHARACTER_SET: u16 = 63;

pub(super) fn read(read: &Read, url: &DatabaseUrl, context: &Context) -> Result<Table> {
    // Else the driver moves a connection to localhost onto whatever socket file the server names.
    let mut address = url.parsed()?;
    if !address.query_pairs().any(|(name, _)| name == "prefer_socket" || name == "socket") {
        address.query_pairs_mut().append_pair("prefer_socket", "false");
    }
    let options = build_opts(address.as_str()).map_err(|cause| url.invalid(cause))?;
    let mut connection = url.connect(CONNECT_TIMEOUT, move || Conn::new(options).map_err(|cause| said(&cause)))?;
    let (query, described) = describe(&mut connection, read).map_err(|cause| url.failed(said(&cause)))?;
    drop(connection);
    if described.is_empty() {
        return Err(url.failed("the query gives no columns"));
    }

    let failed = |cause: MySQLSourceError| match cause {
        MySQLSourceError::MySQLError(cause) => url.failed(said(&cause)),
        other => url.failed(explain(&other)),
    };
    let mut source = MySQLSource::<TextProtocol>::new(address.as_str(), 1).map_err(failed)?;
    // connectorx panics on types that it does not list, so it learns the width from a row of blanks.
    source.set_queries(&[CXQuery::naked(format!("SELECT {}", vec!["''"; described.len()].join(", ")))]);
    source.fetch_metadata().map_err(failed)?;
    source.set_queries(&[CXQuery::naked(query)]);
    source.set_pre_execution_queries(Some(&SESSION.map(str::to_owned)));
    let mut rows = Rows::of_sql(context, read);
    for mut partition in source.partition().map_err(failed)? {
        rows.drain(partition.parser().map_err(failed)?, failed, |parser, rows| {
            for (at, column) in described.iter().enumerate() {
                let Some(mut cell) = Produce::<Option<Vec<u8>>>::produce(parser)? else { continue };
                if column.column_type() == Wire::MYSQL_TYPE_BIT {
                    cell = cell.iter().fold(0, |bits: u64, &byte| bits << 8 | u64::from(byte)).to_string().into_bytes();
                }
                rows.set(at, &cell);
            }
            Ok(())
        })?;
    }
    rows.finish(&described.iter().map(|column| (column.name_str().into_owned(), kind(column))).collect::<Vec<_>>())
}

fn describe(connection: &mut Conn, read: &Read) -> mysql::Result<(String, Vec<mysql::Column>)> {
    connection.query_drop(SESSION[0])?;
    let query = match &read.table {
        Some(table) => {
            let table = quote_table(table, '`');
            let key: Vec<Row> = connection.query(format!("SHOW KEYS FROM {table} WHERE Key_name = 'PRIMARY'"))?;
            select_all(&table, &key.iter().filter_map(|row| row.get("Column_name")).collect::<Vec<_>>(), '`')
        }
        None => read.query.clone().unwrap_or_default(),
    };
    let columns = connection.prep(&query)?.columns().to_vec();
    Ok((query, columns))
}

fn kind(column: &mysql::Column) -> Kind {
    use Wire::*;
    Kind::Typed(match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR | MYSQL_TYPE_BIT => ColumnType::Integer,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => ColumnType::Decimal,
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => ColumnType::Float,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => ColumnType::Date,
        MYSQL_TYPE_DATETIME => ColumnType::Datetime,
        MYSQL_TYPE_TIMESTAMP => return Kind::Instant,
        MYSQL_TYPE_TIME | MYSQL_TYPE_JSON | MYSQL_TYPE_NULL => ColumnType::Text,
        _ if column.character_set() == BINARY_CHARACTER_SET => return Kind::Bytes,
        _ => ColumnType::Text,
    })
}

/// The error without the driver's wrapping.
fn said(error: &mysql::Error) -> String {
    match error {
        mysql::Error::MySqlError(refusal) => refusal.message.clone(),
        mysql::Error::DriverError(cause) => cause.to_string(),
        other => explain(other),
    }
}
