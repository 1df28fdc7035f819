//! The options that only delimited text has.

use std::str::FromStr;

use encoding_rs::Encoding;
use serde::Deserialize;

use crate::names::quoted;
use crate::source::Read;
use crate::{Error, Result};

/// Where the headings are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Header {
    /// Nowhere: the columns are `column_1` and so on.
    None,
    /// Counted from 1.
    Line(usize),
}

/// How many rows at the end are not data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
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

impl FromStr for Footer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        count(text).map(Self)
    }
}

crate::format::try_from_string!(Header, Footer);

/// The stated encoding, unless it is UTF-8.
pub fn encoding(read: &Read) -> Result<Option<&'static Encoding>> {
    let Some(label) = &read.encoding else { return Ok(None) };
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::job(format!("there is no encoding {}", quoted(label)))
            .remedy("use a name such as windows-1252, windows-874, big5, gbk or utf-16le")
            .about(label)
    })?;
    Ok((encoding != encoding_rs::UTF_8).then_some(encoding))
}
