//! A database's URL, which never shows its password.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::deepest_cause;
use crate::{Error, Result};

/// How long a server may take to answer a connection, unless the URL says otherwise.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Server {
    Postgres,
    MySql,
    MongoDb,
    Sqlite,
    BigQuery,
}

/// `postgres://`, `mysql://`, `mongodb://`, `bigquery://`, or `sqlite://` and a path.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct DatabaseUrl(String);

impl From<&str> for DatabaseUrl {
    fn from(url: &str) -> Self {
        Self(url.to_owned())
    }
}

impl DatabaseUrl {
    /// The URL, if that is what stands in the place of a path.
    pub fn from_path(path: &Path) -> Option<Self> {
        path.to_str().map(Self::from).filter(|url| url.scheme().is_some())
    }

    fn scheme(&self) -> Option<Server> {
        match self.0.split_once("://")?.0 {
            "postgres" | "postgresql" => Some(Server::Postgres),
            "mysql" | "mariadb" => Some(Server::MySql),
            "mongodb" | "mongodb+srv" => Some(Server::MongoDb),
            "sqlite" => Some(Server::Sqlite),
            "bigquery" => Some(Server::BigQuery),
            _ => None,
        }
    }

    fn rest(&self) -> &str {
        self.0.split_once("://").unwrap_or_default().1
    }

    pub(crate) fn server(&self) -> Result<Server> {
        let unknown = "it does not start with postgres://, mysql://, mongodb://, sqlite:// or bigquery://";
        let server = self.scheme().ok_or_else(|| Self::mistake(unknown))?;
        // Such a password would be taken for a host or a database, and be sent or shown as one.
        let is_muddled = |(credentials, _): (&str, &str)| credentials.contains(['/', '?', '#']);
        match server {
            Server::Sqlite if self.rest().is_empty() => {
                Err(Self::mistake("it names no file").remedy("write sqlite://data.db, or sqlite:///home/data.db"))
            }
            Server::Sqlite => Ok(server),
            _ if self.rest().rsplit_once('@').is_some_and(is_muddled) => {
                Err(Self::mistake("it has a /, ? or # before its last @"))
            }
            _ => Ok(server),
        }
    }

    /// SQLite's file.
    pub(crate) fn file(&self, folder: &Path) -> Option<PathBuf> {
        (self.scheme() == Some(Server::Sqlite)).then(|| folder.join(self.rest()))
    }

    /// The URL without the parameters that are `ours`, and those by their names in lower case.
    pub(crate) fn take_parameters(&self, ours: &[&str]) -> (String, HashMap<String, String>) {
        let (address, query) = self.0.split_once('?').unwrap_or((&self.0, ""));
        // Drivers differ in which of several @ ends the credentials, and would look the rest of a password up as a host.
        let address = address
            .rsplit_once('@')
            .map_or(address.to_owned(), |(credentials, host)| format!("{}@{host}", credentials.replace('@', "%40")));
        let (mut taken, mut others) = (HashMap::new(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if ours.iter().any(|ours| ours.eq_ignore_ascii_case(name)) {
                taken.insert(name.to_lowercase(), percent_decode_str(value).decode_utf8_lossy().into_owned());
            } else {
                others.push(pair);
            }
        }
        (format!("{address}{}{}", if others.is_empty() { "" } else { "?" }, others.join("&")), taken)
    }

    pub(crate) fn mistake(problem: impl fmt::Display) -> Error {
        Error::job(format!("the database URL is not valid: {problem}"))
            .remedy("write scheme://user:${PASSWORD}@host:port/database, with special characters percent-encoded")
            .about("database")
    }

    pub(crate) fn invalid(&self, cause: impl std::error::Error) -> Error {
        Self::mistake(deepest_cause(&cause))
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn unreachable(&self, cause: impl fmt::Display) -> Error {
        Error::data(format!("cannot connect to {self}: {cause}"))
            .remedy("check that the server runs, and the URL's host, port, user, password and database")
            .about("database")
    }

    /// The drivers time out only while they reach a server, not while they wait for it to speak.
    pub(crate) fn connect<T: Send + 'static>(
        &self,
        timeout: Duration,
        connect: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || _ = sender.send(connect()));
        let silence = || Err(format!("no answer in {} seconds", timeout.as_secs()));
        receiver.recv_timeout(timeout).unwrap_or_else(|_| silence()).map_err(|cause| self.unreachable(cause))
    }

    pub(crate) fn failed(&self, cause: impl fmt::Display) -> Error {
        Error::data(format!("reading from {self} failed: {cause}"))
            .remedy("check the table or the query, and the user's right to read it")
    }

    pub(crate) fn refused(&self, cause: impl fmt::Display) -> Error {
        let message = format!("writing to {self} failed: {cause}");
        let remedy = match message.contains("foreign key") {
            true => "load the parent's rows in the same job; keys that form a circle must be DEFERRABLE",
            false => "check the rows against the table's constraints, and the user's rights; running again is safe",
        };
        Error::data(message).remedy(remedy)
    }

    /// Takes the password out of what a driver or a server said.
    pub(crate) fn conceal(&self, error: Error) -> Error {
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
        if self.scheme() == Some(Server::Sqlite) {
            return f.write_str(&self.0);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_at_sign_ends_the_credentials() {
        let (address, taken) =
            DatabaseUrl::from("postgres://me:se@cret@host/db?SSLmode=a%20b&x=1").take_parameters(&["sslmode"]);
        assert_eq!((address.as_str(), taken["sslmode"].as_str()), ("postgres://me:se%40cret@host/db?x=1", "a b"));
    }
}
