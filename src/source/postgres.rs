//! PostgreSQL, through connectorx. The query is described first and its columns are cast to text,
//! since connectorx rounds decimals and panics on types that it does not list.

use connectorx::sources::postgres::{BinaryProtocol, PostgresSource, rewrite_tls_args};
use connectorx::sources::{Produce, Source, SourcePartition};
use connectorx::sql::CXQuery;
use postgres::tls::{MakeTlsConnect, TlsConnect};
use postgres::types::Type;
use postgres::{Client, Config, NoTls, Socket};

use super::database::{CONNECT_TIMEOUT, explain, quote_table, select_all};
use super::rows::{Kind, Rows};
use super::{DatabaseUrl, Read};
use crate::{ColumnType, Context, Result, Table};

const SESSION: [&str; 4] = [
    "SET DateStyle = ISO",
    "SET extra_float_digits = 3",
    "SET default_transaction_read_only = on",
    "SET synchronize_seqscans = off",
];

const PRIMARY_KEY: &str = "SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey) \
    WHERE indisprimary AND indrelid = $1::text::regclass ORDER BY array_position(indkey::int2[], attnum)";

pub(super) fn read(read: &Read, url: &DatabaseUrl, context: &Context) -> Result<Table> {
    let (config, tls) = rewrite_tls_args(&url.parsed()?).map_err(|cause| url.invalid(cause))?;

    match tls {
        Some(tls) => read_over(tls, config, read, url, context),
        None => read_over(NoTls, config, read, url, context),
    }
}

fn read_over<T>(tls: T, config: Config, read: &Read, url: &DatabaseUrl, context: &Context) -> Result<Table>
where
    T: MakeTlsConnect<Socket, TlsConnect: Send + TlsConnect<Socket, Future: Send>, Stream: Send>
        + Clone
        + Send
        + Sync
        + 'static,
{
    let (timeout, probe) =
        (config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT), (config.clone(), tls.clone()));
    let mut client = url.connect(timeout, move || probe.0.connect(probe.1).map_err(|cause| explain(&cause)))?;
    let (query, columns) = describe(&mut client, read).map_err(|cause| url.failed(explain(&cause)))?;
    drop(client);

    let failed = |cause: connectorx::sources::postgres::PostgresSourceError| url.failed(explain(&cause));
    let mut source = PostgresSource::<BinaryProtocol, T>::new(config, tls, 1).map_err(failed)?;
    source.set_queries(&[CXQuery::naked(query)]);
    source.set_pre_execution_queries(Some(&SESSION.map(str::to_owned)));
    source.fetch_metadata().map_err(failed)?;
    let mut rows = Rows::of_sql(context, read);
    for mut partition in source.partition().map_err(failed)? {
        rows.drain(partition.parser().map_err(failed)?, failed, |parser, rows| {
            for (at, (_, kind)) in columns.iter().enumerate() {
                if *kind == Kind::Bytes {
                    Produce::<Option<Vec<u8>>>::produce(parser)?.map(|bytes| rows.set(at, &bytes));
                } else {
                    Produce::<Option<&str>>::produce(parser)?.map(|text| rows.set(at, text.as_bytes()));
                }
            }
            Ok(())
        })?;
    }
    rows.finish(&columns)
}

/// The query that gives every column as text or bytes, and what each column holds.
fn describe(client: &mut Client, read: &Read) -> Result<(String, Vec<(String, Kind)>), postgres::Error> {
    let query = match &read.table {
        Some(table) => {
            let table = quote_table(table, '"');
            let key: Vec<String> = client.query(PRIMARY_KEY, &[&table])?.iter().map(|row| row.get(0)).collect();
            select_all(&table, &key, '"')
        }
        None => read.query.as_deref().unwrap_or_default().trim().trim_end_matches(';').to_owned(),
    };
    let (mut aliases, mut casts, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for (at, column) in client.prepare(&query)?.columns().iter().enumerate() {
        let (cast, kind) = match *column.type_() {
            Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => ("::text", Kind::Typed(ColumnType::Integer)),
            Type::NUMERIC | Type::MONEY => ("::numeric::text", Kind::Typed(ColumnType::Decimal)),
            Type::FLOAT4 | Type::FLOAT8 => ("::text", Kind::Typed(ColumnType::Float)),
            Type::BOOL => ("::text", Kind::Typed(ColumnType::Boolean)),
            Type::DATE => ("::text", Kind::Typed(ColumnType::Date)),
            Type::TIMESTAMP => ("::text", Kind::Typed(ColumnType::Datetime)),
            Type::TIMESTAMPTZ => (" AT TIME ZONE 'UTC' || ''", Kind::Instant),
            Type::BYTEA => ("::bytea", Kind::Bytes),
            _ => ("::text", Kind::Typed(ColumnType::Text)),
        };
        aliases.push(format!("c{at}"));
        casts.push(format!("c{at}{cast}"));
        columns.push((column.name().to_owned(), kind));
    }
    Ok((format!("SELECT {} FROM (\n{query}\n) AS q ({})", casts.join(", "), aliases.join(", ")), columns))
}
