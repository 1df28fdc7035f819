//! The options that text files and sheets share.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the headings are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(try_from = "String", into = "serde_json::Value")]
#[schemars(with = "String")]
pub enum Header {
    /// Nowhere: the columns are `column_1` and so on.
    None,
    /// Counted from 1.
    Line(usize),
}

/// How many rows at the end are not data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Footer(pub usize);

/// A count of lines, for which `true` is 1 and `false` is 0.
fn count(text: &str) -> Result<usize, String> {
    const MOST: usize = 1000;
    let count = text.to_lowercase().parse::<bool>().map(usize::from).or_else(|_| text.parse());
    count.ok().filter(|&count| count <= MOST).ok_or_else(|| format!("expected a number up to {MOST}, or `false`"))
}

impl FromStr for Header {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match count(text)? {
            0 if text.parse::<usize>().is_ok() => {
                Err("lines count from 1; write `false` if there are no headings".to_owned())
            }
            0 => Ok(Self::None),
            line => Ok(Self::Line(line)),
        }
    }
}

impl From<Header> for serde_json::Value {
    fn from(header: Header) -> Self {
        if let Header::Line(line) = header { line.into() } else { false.into() }
    }
}

impl FromStr for Footer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        count(text).map(Self)
    }
}

crate::format::try_from_string!(Header, Footer);
