//! The options of a database as a destination, and their mistakes.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::database::{DatabaseUrl, Server};
use crate::error::ensure;
use crate::names::{fold, quoted};
use crate::sink::Write;
use crate::{Error, Result, Span};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Fills a table that is missing or empty.
    #[default]
    Create,
    Append,
    /// Updates the rows whose key is there, and inserts the others.
    Upsert,
    /// Leaves these rows alone in the table.
    Replace,
}

impl Mode {
    /// Whether loading the same rows twice differs from loading them once.
    pub(super) fn needs_token(self) -> bool {
        matches!(self, Self::Create | Self::Append)
    }
}

/// A view of a hypertable, with one row for each period.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollup {
    pub every: Span,
    /// By default, the key without the time.
    pub by: Option<Vec<String>>,
    /// Each as `first`, `last`, `min`, `max` or `sum` of a column. By default those of a candle.
    #[serde(default)]
    pub columns: IndexMap<String, String>,
}

impl Rollup {
    /// The function and the column of `max(price)`.
    pub(super) fn call(text: &str) -> Result<(String, &str)> {
        let call = text.trim().strip_suffix(')').and_then(|call| call.split_once('('));
        let call = call.map(|(function, column)| (fold(function), column.trim().trim_matches('"')));
        call.filter(|(function, _)| ["first", "last", "min", "max", "sum"].contains(&function.as_str())).ok_or_else(
            || {
                Error::job(format!("{} cannot be rolled up", quoted(text)))
                    .remedy("write first, last, min, max or sum of one column, as in max(price)")
                    .about(text)
            },
        )
    }
}

/// A view in BigQuery, in the table's dataset.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct View {
    /// Of the view.
    pub name: String,
    /// By default, all.
    #[serde(default)]
    pub columns: Vec<String>,
}

pub fn check(write: &Write, url: &DatabaseUrl) -> Result<()> {
    let (server, mode) = (url.server()?, write.mode.unwrap_or_default());
    let has_time = |time: &String| write.key.is_empty() || write.key.iter().any(|key| fold(key) == fold(time));
    let checks = [
        ensure(mode != Mode::Upsert || !write.key.is_empty(), "mode", "upserts by a key", "name its columns in `key`"),
        ensure(!write.allow_empty || mode == Mode::Replace, "allow_empty", "serves `mode: replace`", "remove it"),
        ensure(write.table.as_deref() != Some(""), "table", "is empty", "name it"),
        ensure(write.indexes.iter().all(|index| !index.is_empty()), "indexes", "has an empty one", "name its columns"),
        ensure(
            write.indexes.is_empty() || server != Server::BigQuery,
            "indexes",
            "do not apply to BigQuery",
            "remove them",
        ),
        ensure(write.view.is_none() || server == Server::BigQuery, "view", "applies to BigQuery alone", "remove it"),
        ensure(
            write.hypertable.is_none() || server == Server::Postgres,
            "hypertable",
            "needs TimescaleDB",
            "remove it",
        ),
        ensure(write.hypertable.iter().all(has_time), "hypertable", "needs its time in the key", "add it to `key`"),
        ensure(
            write.rollups.is_empty() || write.hypertable.is_some(),
            "rollups",
            "need a `hypertable`",
            "name its time column there",
        ),
    ];
    let calls =
        write.rollups.values().flat_map(|rollup| rollup.columns.values()).map(|call| Rollup::call(call).map(drop));
    Error::all(checks.into_iter().chain(calls)).map(drop)
}
