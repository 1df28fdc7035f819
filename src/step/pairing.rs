//! What the steps that pair rows of two tables share.

use std::fmt;

use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

use crate::matching::MAX_KEY_CHARS;
use crate::names::fold;
use crate::table::{blank_nulls, group_numbers};
use crate::{BadValues, Result, Table};

/// Pairs of this table's column and the other's. A job gives a column, a list or a map.
#[derive(Debug, Clone, Default, JsonSchema)]
pub struct Key(#[schemars(schema_with = "key_schema")] pub Vec<(String, String)>);

fn key_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let name = serde_json::json!({ "type": "string" });
    schemars::json_schema!({ "anyOf": [{ "type": "array", "items": name }, { "type": "object", "additionalProperties": name }] })
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self(vec![(name.to_owned(), name.to_owned())])
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(crate::format::TEXT_OR_MORE, Self::default())
    }
}

impl<'de> Visitor<'de> for Key {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a column, a list of columns, or a map from this table's columns to the other's")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(name.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(pairs)) = items.next_element()? {
            self.0.extend(pairs);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

impl Key {
    /// The columns' exact names.
    pub(super) fn resolve(&self, left: &Table, right: &Table, right_name: &str) -> Result<Vec<(String, String)>> {
        let pair = |(ours, theirs): &(String, String)| {
            let theirs =
                right.column(theirs).map_err(|error| error.within(&format!("in {}", crate::names::quoted(right_name))));
            Ok((left.column(ours)?.to_owned(), theirs?.to_owned()))
        };
        crate::Error::all(self.0.iter().map(pair))
    }
}

/// Which rows without a partner stay.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum How {
    /// This table's.
    Left,
    /// Neither's.
    Inner,
    /// The other table's.
    Right,
    /// Both tables'.
    #[serde(alias = "outer")]
    Full,
    /// This table's rows that have a partner, without the other's columns.
    Semi,
    /// This table's rows that have none.
    Anti,
}

impl How {
    pub(crate) fn keeps_left(self) -> bool {
        matches!(self, Self::Left | Self::Full)
    }

    pub(crate) fn keeps_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }
}

/// Each of `names` with a name that is not among `taken`, in any letter case: it gets `_right` until then.
pub(super) fn free_names(taken: &[&str], names: &[&str]) -> Vec<(String, String)> {
    let taken: Vec<_> = taken.iter().map(|name| fold(name)).collect();
    let mut all: Vec<_> = taken.iter().cloned().chain(names.iter().map(|name| fold(name))).collect();
    let free = |name: &&str| {
        let mut free = (*name).to_owned();
        if taken.contains(&fold(name)) {
            while all.contains(&fold(&free)) {
                free.push_str("_right");
            }
            all.push(fold(&free));
        }
        ((*name).to_owned(), free)
    };
    names.iter().map(free).collect()
}

/// Columns as the texts that the matcher compares. Scoring is quadratic, so long ones are refused.
pub(crate) fn key_texts<'a>(table: &Table, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<StringChunked>> {
    let texts = |name: &str| {
        let texts = table.evaluate(vec![table.as_written(name)])?.columns()[0].str()?.clone();
        let is_long = |text: Option<&str>| {
            text.is_some_and(|text| text.len() > MAX_KEY_CHARS && text.chars().count() > MAX_KEY_CHARS)
        };
        let bad = BadValues {
            column: name.to_owned(),
            rows: texts.iter().position(is_long).into_iter().collect(),
            problem: format!("is longer than the {MAX_KEY_CHARS} characters that can be matched"),
            remedy: "match on its start, with `derive: { start: \"left(column, 200)\" }`".to_owned(),
        };
        BadValues::stop(&[bad], table).map(|()| texts)
    };
    names.into_iter().map(texts).collect()
}

/// Gives equal rows of `keys` one block, and a row with a null none. With no columns, all share one.
pub(crate) fn blocks(keys: &DataFrame, rows: usize) -> Result<Vec<Option<u32>>> {
    if keys.width() == 0 {
        return Ok(vec![Some(0); rows]);
    }
    let mut blocks: Vec<_> = group_numbers(keys)?.into_iter().map(Some).collect();
    blank_nulls(keys, &mut blocks);
    Ok(blocks)
}
