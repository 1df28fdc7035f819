//! What sources and sinks agree on: paths, the names of file formats, and separators.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::objects::is_object;
use crate::{Error, Result};

/// The path that stands for standard input or output.
pub(crate) const STANDARD_STREAM: &str = "-";

/// A type that asks for a newtype of this name gets a job's value as text, a list or a map. Unlike
/// `deserialize_any`, that keeps a column named `2024` from becoming a number.
pub(crate) const TEXT_OR_MORE: &str = "text or more";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Csv,
    Parquet,
    /// Written as `xlsx`. Also read as `xlsm`, `xlsb`, `xls` and `ods`.
    #[serde(alias = "xlsx")]
    Excel,
    /// An array of records.
    Json,
    /// A record on each line.
    #[serde(rename = "jsonl", alias = "ndjson")]
    JsonLines,
    /// An Arrow IPC file.
    #[serde(alias = "ipc", alias = "feather")]
    Arrow,
    /// A table's one cell, as it is. Only a model is written so.
    #[serde(skip)]
    #[doc(hidden)]
    Text,
}

impl Format {
    /// The stated format, or else the one that the path's extension names, beneath that of any compression.
    pub(crate) fn of(path: &Path, stated: Option<Self>) -> Result<Self> {
        let named = match inner_extension(path).as_str() {
            "csv" | "tsv" | "tab" | "psv" | "txt" => Some(Self::Csv),
            "parquet" | "pq" => Some(Self::Parquet),
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Some(Self::Excel),
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "arrow" | "ipc" | "feather" => Some(Self::Arrow),
            _ => (path == Path::new(STANDARD_STREAM)).then_some(Self::Csv),
        };
        stated.or(named).ok_or_else(|| {
            Error::job(format!("the name {} does not say what format the file has", path.display()))
                .remedy("end it in .csv, .xlsx, .parquet, .json, .jsonl or .arrow, or set `format`")
        })
    }

    /// Whether a file of this name is text, and so has an encoding.
    pub fn names_text(path: &Path) -> bool {
        Self::of(path, None).is_ok_and(Self::is_text)
    }

    /// `data/sales` of `data/sales.csv.gz`.
    pub fn stem(path: &Path) -> PathBuf {
        let unpacked = if Compression::of(path).is_some() { path.with_extension("") } else { path.to_owned() };
        unpacked.with_extension("")
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Json | Self::JsonLines)
    }
}

/// What a text file may be wrapped in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Bzip2,
    Zstd,
}

impl Compression {
    pub fn of(path: &Path) -> Option<Self> {
        match extension(path).as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "bz2" => Some(Self::Bzip2),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn reader<'a>(self, packed: impl io::BufRead + Send + 'a) -> io::Result<Box<dyn io::Read + Send + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
        })
    }

    /// By a file's first bytes.
    pub fn starting(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..] | [b'B', b'Z', b'h', _, 0x17, ..] => {
                Some(Self::Bzip2)
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

pub(crate) fn is_zip(path: &Path) -> bool {
    extension(path) == "zip"
}

/// What Hive and its followers name the folder of the rows whose value is null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The folder of the rows with one value in a column, such as `year=2024`.
pub(crate) fn partition_folder(column: &str, value: Option<&str>) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let escaped = |text| percent_encoding::utf8_percent_encode(text, ESCAPED);
    format!("{}={}", escaped(column), escaped(value.unwrap_or(NULL_PARTITION)))
}

/// The column and the value that such a folder stands for.
pub(crate) fn partition_of(folder: &str) -> Option<(String, Option<String>)> {
    let (column, value) = folder.split_once('=').filter(|(column, _)| !column.is_empty())?;
    let plain = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((plain(column), (value != NULL_PARTITION).then(|| plain(value))))
}

/// Whether it is a folder of partitions, or one that had no rows to put in any.
pub(crate) fn is_partitioned(path: &Path) -> bool {
    let is_part = |name: &str| partition_of(name).is_some() || name == PART_FILE;
    path.read_dir().into_iter().flatten().flatten().any(|entry| entry.file_name().to_str().is_some_and(is_part))
}

/// The key in Parquet's metadata for the types that columns had in their database.
pub(crate) const NATIVE_TYPES: &str = "onefold.native_types";

/// The one file in each partition.
pub(crate) const PART_FILE: &str = "part-0.parquet";

pub(crate) fn is_on_web(path: &Path) -> bool {
    path.to_str().is_some_and(|path| path.starts_with("http://") || path.starts_with("https://"))
}

/// Whether it is a URL, and not that of an object.
pub(crate) fn is_address(path: &Path) -> bool {
    path.to_string_lossy().contains("://") && !is_object(path)
}

/// Where a job's path leads. An object's address does not start from the folder.
pub(crate) fn locate(folder: &Path, path: &Path) -> PathBuf {
    if is_object(path) || is_on_web(path) { path.to_owned() } else { folder.join(path) }
}

/// The path with its links followed, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    if is_object(path) {
        return path.to_owned();
    }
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

fn inner_extension(path: &Path) -> String {
    if Compression::of(path).is_some() { extension(&path.with_extension("")) } else { extension(path) }
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// What parts the cells of a line: one ASCII character, or `tab`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(try_from = "String", into = "char")]
#[schemars(with = "String")]
pub struct Separator(pub(crate) u8);

impl Separator {
    /// The separator that the path's extension implies.
    pub(crate) fn of(path: &Path) -> Self {
        match inner_extension(path).as_str() {
            "tsv" | "tab" => Self(b'\t'),
            "psv" => Self(b'|'),
            _ => Self(b','),
        }
    }
}

impl From<Separator> for char {
    fn from(separator: Separator) -> Self {
        separator.0.into()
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
