//! A database's URL, which never shows its password.

use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use crate::{Error, Result};

/// How long a server may take to answer a connection, unless the URL says otherwise.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Server {
    Postgres,
    MySql,
    MongoDb,
}

/// `postgres://`, `mysql://` or `mongodb://`.
#[derive(Clone, Deserialize)]
pub struct DatabaseUrl(String);

impl From<&str> for DatabaseUrl {
    fn from(url: &str) -> Self {
        Self(url.to_owned())
    }
}

impl DatabaseUrl {
    pub(super) fn server(&self) -> Result<Server> {
        let (scheme, rest) = self.0.split_once("://").unwrap_or_default();
        let server = match scheme {
            "postgres" | "postgresql" => Server::Postgres,
            "mysql" => Server::MySql,
            "mongodb" | "mongodb+srv" => Server::MongoDb,
            _ => return Err(Self::mistake("it does not start with postgres://, mysql:// or mongodb://")),
        };
        // Such a password would be taken for a host or a database, and be sent or shown as one.
        if rest.rsplit_once('@').is_some_and(|(credentials, _)| credentials.contains(['/', '?', '#'])) {
            return Err(Self::mistake("it has a /, ? or # before its last @"));
        }
        Ok(server)
    }

    fn mistake(problem: impl fmt::Display) -> Error {
        Error::job(format!("the database URL is not valid: {problem}"))
            .remedy("write scheme://user:password@host:port/database, with special characters percent-encoded")
            .about("database")
    }

    pub(super) fn invalid(&self, cause: impl std::error::Error) -> Error {
        Self::mistake(explain(&cause))
    }

    pub(super) fn expose(&self) -> &str {
        &self.0
    }

    pub(super) fn parsed(&self) -> Result<Url> {
        Url::parse(&self.0).map_err(|cause| self.invalid(cause))
    }

    pub(super) fn unreachable(&self, cause: impl fmt::Display) -> Error {
        Error::data(format!("cannot connect to {self}: {cause}"))
            .remedy("check that the server runs, and the URL's host, port, user, password and database")
            .about("database")
    }

    /// The drivers time out only while they reach a server, not while they wait for it to speak.
    pub(super) fn connect<T: Send + 'static>(
        &self,
        timeout: Duration,
        connect: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || _ = sender.send(connect()));
        let silence = || Err(format!("no answer in {} seconds", timeout.as_secs()));
        receiver.recv_timeout(timeout).unwrap_or_else(|_| silence()).map_err(|cause| self.unreachable(cause))
    }

    pub(super) fn failed(&self, cause: impl fmt::Display) -> Error {
        Error::data(format!("reading from {self} failed: {cause}"))
            .remedy("check the table or the query, and the user's right to read it")
    }

    /// Takes the password out of what a driver or a server said.
    pub(super) fn conceal(&self, error: Error) -> Error {
        let credentials = self.0.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        let Some((user, password)) = credentials.and_then(|(credentials, _)| credentials.split_once(':')) else {
            return error;
        };
        if password.len() < 4 || password == user {
            return error;
        }
        let decoded = percent_decode_str(password).decode_utf8_lossy();
        error.each(|problem| problem.message = problem.message.replace(password, "***").replace(&*decoded, "***"))
    }
}

/// The scheme, the hosts and the database.
impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, rest) = self.0.split_once("://").unwrap_or_default();
        let address = rest.rsplit('@').next().and_then(|address| address.split(['?', '#']).next());
        write!(f, "{scheme}://{}", address.unwrap_or_default())
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The deepest cause of a driver's error, which is the one in plain words.
pub(super) fn explain(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(cause) => explain(cause),
        None => error.to_string().replace('\n', "; "),
    }
}

/// A name such as `sales.orders`, with each part quoted.
pub(super) fn quote_table(table: &str, quote: char) -> String {
    table.splitn(2, '.').map(|part| quote_name(part, quote)).collect::<Vec<_>>().join(".")
}

pub(super) fn quote_name(name: &str, quote: char) -> String {
    format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
}

/// A table's rows in the order of its primary key, so that two reads agree.
pub(super) fn select_all(quoted_table: &str, key: &[String], quote: char) -> String {
    let key: Vec<_> = key.iter().map(|name| quote_name(name, quote)).collect();
    format!("SELECT * FROM {quoted_table}{}{}", if key.is_empty() { "" } else { " ORDER BY " }, key.join(", "))
}
