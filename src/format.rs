//! What sources and sinks agree on: paths, the names of file formats, and separators.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use crate::{Error, Result};

/// The path that stands for standard input or output.
pub(crate) const STANDARD_STREAM: &str = "-";

/// A type that asks for a newtype of this name gets a job's value as text, a list or a map. Unlike
/// `deserialize_any`, that keeps a column named `2024` from becoming a number.
pub(crate) const TEXT_OR_MORE: &str = "text or more";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Csv,
    Parquet,
    #[serde(alias = "xlsx")]
    Excel,
    /// A table's one cell, as it is. Only a model is written so.
    #[serde(skip)]
    #[doc(hidden)]
    Text,
}

impl Format {
    /// The stated format, or else the one that the path's extension names.
    pub(crate) fn of(path: &Path, stated: Option<Self>) -> Result<Self> {
        let named = match extension(path).as_str() {
            "csv" | "tsv" | "tab" | "psv" | "txt" => Some(Self::Csv),
            "parquet" | "pq" => Some(Self::Parquet),
            "xlsx" => Some(Self::Excel),
            _ => (path == Path::new(STANDARD_STREAM)).then_some(Self::Csv),
        };
        stated.or(named).ok_or_else(|| {
            Error::job(format!("the name {} does not say what format the file has", path.display()))
                .remedy("end it in .csv, .parquet or .xlsx, or set `format`")
        })
    }
}

/// The path with its links followed, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned()).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// What parts the cells of a line: one ASCII character, or `tab`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Separator(pub(crate) u8);

impl Separator {
    /// The separator that the path's extension implies.
    pub(crate) fn of(path: &Path) -> Self {
        match extension(path).as_str() {
            "tsv" | "tab" => Self(b'\t'),
            "psv" => Self(b'|'),
            _ => Self(b','),
        }
    }
}

impl FromStr for Separator {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err("a separator is one ASCII character such as \";\", or `tab`".to_owned()),
        }
    }
}

/// Lets serde read an option through its `FromStr`, which the command line uses too.
macro_rules! try_from_string {
    ($($option:ty),*) => {$(
        impl TryFrom<String> for $option {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}
pub(crate) use try_from_string;

try_from_string!(Separator);
