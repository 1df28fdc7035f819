//! What reading and writing a database share: its URL, a connection, and values on their way.

mod builder;
mod cell;
pub mod mongodb;
pub mod mysql;
pub mod postgres;
pub mod sqlite;
mod url;

pub use builder::{Builder, as_text};
pub use cell::{Cell, Cells, Kind, MICROS_PER_DAY, each_row};
pub use url::DatabaseUrl;
pub(crate) use url::{CONNECT_TIMEOUT, Server};

impl Server {
    pub fn quote(self, name: &str) -> String {
        if self == Self::BigQuery {
            return format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"));
        }
        // SQLite would take an unknown name in double quotes for text.
        let quote = if self == Self::Postgres { '"' } else { '`' };
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }

    pub fn quote_all(self, names: &[impl AsRef<str>]) -> String {
        names.iter().map(|name| self.quote(name.as_ref())).collect::<Vec<_>>().join(", ")
    }

    /// The schema and the table of a name such as `sales.orders`.
    pub fn split(self, table: &str) -> (Option<&str>, &str) {
        let parts = table.split_once('.').filter(|_| self != Self::Sqlite);
        parts.map_or((None, table), |(schema, table)| (Some(schema), table))
    }

    pub fn quote_table(self, table: &str) -> String {
        match self.split(table) {
            (Some(schema), table) => format!("{}.{}", self.quote(schema), self.quote(table)),
            (None, table) => self.quote(table),
        }
    }

    /// Text in a query that can bind no values, whatever the session's rules for backslashes.
    pub fn literal(self, text: &str) -> String {
        match self {
            Self::Postgres => format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''")),
            Self::MySql if text.contains('\\') => format!("_utf8mb4 x'{}'", crate::table::hex(text.as_bytes())),
            _ => format!("'{}'", text.replace('\'', "''")),
        }
    }
}

/// The numbers in a type such as `numeric(12,2)`.
pub fn type_sizes(declared: &str) -> Vec<usize> {
    let inner = declared.split_once('(').and_then(|(_, rest)| rest.split_once(')'));
    inner.iter().flat_map(|(sizes, _)| sizes.split(',')).filter_map(|size| size.trim().parse().ok()).collect()
}
