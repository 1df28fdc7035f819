//! Tables to databases: loaded without showing, and committed once every output is ready.

mod bigquery;
mod fit;
mod load;
mod mongodb;
mod mysql;
mod options;
mod postgres;
mod slot;
mod sql;
mod sqlite;

use std::path::Path;

pub use load::Changes;
pub(crate) use load::Load;
pub(super) use options::check;
pub use options::{Mode, Rollup, View};

use crate::Result;
use crate::database::{DatabaseUrl, Server};

/// Holds a token for each `create` or `append` of a run that has not ended. It is committed with the rows, so
/// that the run, if it is repeated, knows them for its own.
const RUNS: &str = "_onefold_runs";

/// One database, with all the loads that a run has for it. Dropping it undoes what is not committed.
pub(crate) trait Destination: Send {
    /// Finds what would stop the loads, and writes nothing.
    fn inspect(&mut self, loads: &[Load]) -> Result<()>;

    /// Does all that readers cannot see.
    fn stage(&mut self, loads: &mut [Load]) -> Result<()>;

    fn commit(&mut self, loads: &mut [Load]) -> Result<()>;

    /// Removes the tokens, as the run's last act. If that fails, the next run of the same rows loads nothing.
    fn settle(&mut self, loads: &[Load]);
}

/// SQLite's file is not made until something is staged.
pub(crate) fn connect(url: &DatabaseUrl, folder: &Path) -> Result<Box<dyn Destination>> {
    Ok(match url.server()? {
        Server::Postgres => Box::new(sql::Loader(postgres::Session::connect(url, folder)?)),
        Server::MySql => Box::new(sql::Loader(mysql::Session::connect(url, folder)?)),
        Server::Sqlite => Box::new(sql::Loader(sqlite::Session::open(url, folder)?)),
        Server::MongoDb => Box::new(mongodb::Loader::connect(url)?),
        Server::BigQuery => Box::new(bigquery::Loader::connect(url, folder)?),
    })
}
