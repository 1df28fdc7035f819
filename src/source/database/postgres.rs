//! PostgreSQL, through connectorx. The query is described first, and the columns that connectorx would round or
//! panic on are cast to text.

use std::path::Path;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use connectorx::sources::postgres::{
    BinaryProtocol, PostgresBinarySourcePartitionParser as Parser, PostgresSource, PostgresSourceError,
};
use connectorx::sources::{PartitionParser, Produce, Source, SourcePartition};
use connectorx::sql::CXQuery;
use postgres::SimpleQueryMessage;
use postgres::types::Type;

use super::select::{self, at_once};
use crate::Result;
use crate::database::postgres::{Connection, connect, said};
use crate::database::{Cell, DatabaseUrl, Kind, Server};
use crate::error::deepest_cause;
use crate::source::rows::{Heading, Rows};

const SESSION: [&str; 5] = [
    "SET DateStyle = ISO",
    "SET IntervalStyle = postgres",
    "SET extra_float_digits = 3",
    "SET synchronize_seqscans = off",
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
];

const PRIMARY_KEY: &str = "SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey) \
    WHERE indisprimary AND indrelid = $1::text::regclass ORDER BY array_position(indkey::int2[], attnum)";

pub(super) struct Reader<'a> {
    url: &'a DatabaseUrl,
    connection: Connection,
}

impl<'a> Reader<'a> {
    pub fn connect(url: &'a DatabaseUrl, folder: &Path) -> Result<Self> {
        let mut connection = connect(url, folder)?;
        connection.client.batch_execute(&SESSION.join(";")).map_err(|cause| url.failed(said(&cause)))?;
        Ok(Self { url, connection })
    }

    /// Each column, with the cast that brings it here unharmed.
    fn columns(&mut self, query: &str) -> Result<Vec<(Heading, Type, &'static str)>> {
        let statement = self.connection.client.prepare(query).map_err(|cause| self.url.failed(said(&cause)))?;
        let describe = |column: &postgres::Column| {
            let given = column.type_();
            let (kind, cast) = match *given {
                Type::INT2 | Type::INT4 | Type::INT8 => (Kind::Integer, ""),
                Type::OID => (Kind::Integer, "::text"),
                Type::NUMERIC | Type::MONEY => (Kind::Decimal, "::numeric::text"),
                Type::FLOAT4 => (Kind::Float, "::text"),
                Type::FLOAT8 => (Kind::Float, ""),
                Type::BOOL => (Kind::Boolean, ""),
                Type::DATE => (Kind::Date, ""),
                Type::TIMESTAMP => (Kind::Datetime, ""),
                Type::TIMESTAMPTZ => (Kind::Instant, ""),
                Type::BYTEA => (Kind::Bytes, ""),
                _ => (Kind::Text, "::text"),
            };
            let is_plain = kind != Kind::Text || [Type::TEXT, Type::VARCHAR, Type::BPCHAR, Type::NAME].contains(given);
            let native = (!is_plain || *given == Type::MONEY).then(|| format!("postgres {}", given.name()));
            let arrives_as = if cast.is_empty() { given.clone() } else { Type::TEXT };
            (Heading { name: column.name().to_owned(), kind: Some(kind), native }, arrives_as, cast)
        };
        Ok(statement.columns().iter().map(describe).collect())
    }
}

impl select::Reader for Reader<'_> {
    const SERVER: Server = Server::Postgres;

    fn primary_key(&mut self, table: &str) -> Result<Vec<String>> {
        let rows = self.connection.client.query(PRIMARY_KEY, &[&Self::SERVER.quote_table(table)]);
        Ok(rows.map_err(|cause| self.url.failed(said(&cause)))?.iter().map(|row| row.get(0)).collect())
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Heading>> {
        Ok(self.columns(query)?.into_iter().map(|(heading, ..)| heading).collect())
    }

    /// A literal in quotes takes the type of what it meets, so none need count as a number.
    fn first_value(&mut self, query: &str) -> Result<Option<(String, bool)>> {
        let replies = self.connection.client.simple_query(query).map_err(|cause| self.url.failed(said(&cause)))?;
        let value = |reply: &SimpleQueryMessage| match reply {
            SimpleQueryMessage::Row(row) => Some((row.get(0)?.to_owned(), false)),
            _ => None,
        };
        Ok(replies.iter().find_map(value))
    }

    fn fetch(&mut self, queries: &[String], parts: &mut [Rows]) -> Result<Vec<Heading>> {
        let (columns, url) = (self.columns(&queries[0])?, self.url);
        if columns.is_empty() {
            return Err(url.failed("the query gives no columns"));
        }
        let aliases: Vec<_> = (0..columns.len()).map(|at| format!("c{at}")).collect();
        let casts: Vec<_> = aliases.iter().zip(&columns).map(|(alias, (.., cast))| format!("{alias}{cast}")).collect();
        let cast = |query| format!("SELECT {} FROM (\n{query}\n) AS q ({})", casts.join(", "), aliases.join(", "));
        let mut session = SESSION.map(str::to_owned).to_vec();
        // All parts see the rows of one moment.
        if queries.len() > 1 {
            let snapshot = self.first_value("SELECT pg_export_snapshot()")?.unwrap_or_default().0;
            session.push(format!("SET TRANSACTION SNAPSHOT {}", Self::SERVER.literal(&snapshot)));
        }

        let failed = |cause: PostgresSourceError| match cause {
            PostgresSourceError::PostgresError(cause) => url.failed(said(&cause)),
            other => url.failed(deepest_cause(&other)),
        };
        let Connection { config, tls, .. } = &self.connection;
        let mut source =
            PostgresSource::<BinaryProtocol, _>::new(config.clone(), tls.clone(), queries.len()).map_err(failed)?;
        source.set_queries(&queries.iter().map(cast).map(CXQuery::naked).collect::<Vec<_>>());
        source.set_pre_execution_queries(Some(&session));
        source.fetch_metadata().map_err(failed)?;
        let wires: Vec<_> =
            columns.iter().map(|(heading, wire, _)| (heading.kind.unwrap_or(Kind::Text), wire.oid())).collect();
        at_once(source.partition().map_err(failed)?, parts, |mut partition, rows| {
            let mut parser = partition.parser().map_err(failed)?;
            loop {
                let (count, is_last) = parser.fetch_next().map_err(failed)?;
                for _ in 0..count {
                    for (at, &(kind, wire)) in wires.iter().enumerate() {
                        take_cell(&mut parser, kind, wire, |cell| rows.set(at, cell)).map_err(failed)?.transpose()?;
                    }
                    rows.end_row()?;
                }
                if is_last {
                    return Ok(());
                }
            }
        })?;
        Ok(columns.into_iter().map(|(heading, ..)| heading).collect())
    }
}

/// Gives `set` the next cell, unless it is null. connectorx makes infinite times chrono's first and last.
#[inline]
fn take_cell<T>(
    parser: &mut Parser,
    kind: Kind,
    wire: u32,
    set: impl FnOnce(Option<Cell>) -> T,
) -> Result<Option<T>, PostgresSourceError> {
    let is_finite = |date: NaiveDate| date != NaiveDate::MIN && date != NaiveDate::MAX;
    let micros = |time: NaiveDateTime| is_finite(time.date()).then(|| time.and_utc().timestamp_micros());
    macro_rules! next {
        ($given:ty, $cell:expr) => {
            Produce::<Option<$given>>::produce(parser)?.map($cell).map(set)
        };
    }
    Ok(match kind {
        _ if wire == Type::TEXT.oid() => next!(&str, |text| Cell::parse(text, kind)),
        Kind::Integer if wire == Type::INT2.oid() => next!(i16, |value| Some(Cell::Integer(value.into()))),
        Kind::Integer if wire == Type::INT4.oid() => next!(i32, |value| Some(Cell::Integer(value.into()))),
        Kind::Integer => next!(i64, |value| Some(Cell::Integer(value))),
        Kind::Boolean => next!(bool, |value| Some(Cell::Boolean(value))),
        Kind::Date => next!(NaiveDate, |date| is_finite(date).then(|| Cell::Date(date.to_epoch_days()))),
        Kind::Datetime => next!(NaiveDateTime, |time| micros(time).map(Cell::Datetime)),
        Kind::Instant => next!(DateTime<Utc>, |time| micros(time.naive_utc()).map(Cell::Instant)),
        Kind::Bytes => Produce::<Option<Vec<u8>>>::produce(parser)?.map(|bytes| set(Some(Cell::Bytes(&bytes)))),
        _ => next!(f64, |value| Some(Cell::Float(value))),
    })
}
