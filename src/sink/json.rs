//! JSON Lines, or an array with a record on each line. Decimals are numbers with every digit.

use polars::prelude::*;
use polars_arrow::array::Utf8ViewArray;

use super::{Content, Stage, text};
use crate::{Result, texts};

/// Whether it needs no escapes. Without an early exit, many bytes are looked at at once.
fn is_plain(text: &str) -> bool {
    !text.bytes().fold(false, |is_odd, byte| is_odd | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

pub(super) fn write(stage: &Stage, content: &Content, is_array: bool) -> Result<()> {
    let names = content.table.names();
    let keys: Vec<_> = names.iter().map(|&name| format!("{}:", serde_json::Value::from(name))).collect();
    let encode = |frame: DataFrame, [is_first, is_last]: [bool; 2]| {
        let read = |name: &&str| {
            let values = frame.column(name)?;
            let is_bare = values.dtype().is_numeric() || values.dtype().is_bool() || values.dtype().is_nested();
            Ok((texts(values)?.rechunk().downcast_as_array().clone(), is_bare))
        };
        let columns = names.iter().map(read).collect::<Result<Vec<_>>>()?;
        let room = |(key, (values, _)): (&String, &(Utf8ViewArray, _))| {
            values.total_bytes_len() + (key.len() + 5) * frame.height()
        };
        let mut bytes = Vec::with_capacity(keys.iter().zip(&columns).map(room).sum());
        bytes.extend(if is_array && is_first { &b"[\n"[..] } else { b"" });
        for row in 0..frame.height() {
            for (at, (key, (values, is_bare))) in keys.iter().zip(&columns).enumerate() {
                bytes.push(if at == 0 { b'{' } else { b',' });
                bytes.extend(key.as_bytes());
                match values.get(row) {
                    None => bytes.extend(b"null"),
                    // JSON has no numbers for these.
                    Some(text) if *is_bare && !matches!(text, "NaN" | "inf" | "-inf") => bytes.extend(text.as_bytes()),
                    Some(text) if is_plain(text) => {
                        [&b"\""[..], text.as_bytes(), b"\""].into_iter().for_each(|part| bytes.extend_from_slice(part))
                    }
                    Some(text) => serde_json::to_writer(&mut bytes, text).map_err(|cause| stage.failed(cause))?,
                }
            }
            let is_followed = is_array && !(is_last && row + 1 == frame.height());
            bytes.extend(if is_followed { &b"},\n"[..] } else { b"}\n" });
        }
        if is_array && is_last {
            bytes.extend(b"]\n");
        }
        Ok((bytes, 0))
    };
    text::write(stage, content, encode).map(drop)
}
