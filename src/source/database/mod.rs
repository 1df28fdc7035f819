//! Databases to tables.

mod bound;
mod mongodb;
mod mysql;
mod postgres;
mod select;
mod sqlite;

use super::Read;
use crate::database::{DatabaseUrl, Server};
use crate::error::ensure;
use crate::{Context, Error, Result, Table};

const MAX_PARTITIONS: u8 = 32;

/// What the database is, the options that it takes, and their own mistakes.
pub(super) fn check(read: &Read, url: &DatabaseUrl) -> Result<(&'static str, Vec<&'static str>, Result<()>)> {
    let has_cursor = read.increments().is_none_or(|incremental| incremental.column().is_some());
    let mut checks = vec![
        ensure(has_cursor, "incremental", "needs a cursor here", "name a column that rises when a row changes"),
        ensure(
            read.partitions.is_none_or(|count| (1..=MAX_PARTITIONS).contains(&count)),
            "partitions",
            "is out of range",
            &format!("ask for 1 to {MAX_PARTITIONS}"),
        ),
        ensure(
            read.partition_by.is_none() || read.partitions.is_some(),
            "partition_by",
            "serves `partitions`",
            "set that too",
        ),
    ];
    let has_one = (read.table.is_some() != read.query.is_some())
        .then_some(())
        .ok_or_else(|| Error::job("a database is read by `table` or by `query`").remedy("give one of the two"));
    let (source, own, needs): (_, &[_], _) = match url.server()? {
        Server::BigQuery => {
            return Err(Error::job("BigQuery is only written").remedy("export the table, and read that from gs://"));
        }
        Server::MongoDb => ("MongoDB", &["filter", "pipeline"], mongodb::check(read)),
        Server::Sqlite => ("SQLite", &["query"], has_one),
        Server::Postgres | Server::MySql => ("a SQL database", &["query", "partitions", "partition_by"], has_one),
    };
    checks.push(needs);
    Ok((source, [own, &["table", "columns"]].concat(), Error::all(checks).map(drop)))
}

pub(super) fn read(read: &Read, url: &DatabaseUrl, context: &Context) -> Result<Table> {
    let fetch = || match url.server()? {
        Server::Postgres => select::read(postgres::Reader::connect(url, context.folder)?, read, context),
        Server::MySql => select::read(mysql::Reader::connect(url, context.folder)?, read, context),
        Server::Sqlite => select::read(sqlite::Reader::open(url, context.folder)?, read, context),
        Server::MongoDb | Server::BigQuery => mongodb::read(read, url, context),
    };
    fetch().map_err(|error| url.conceal(error))
}
