//! JSON records to columns. Nested fields get dotted names, and lists stay JSON.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use polars::prelude::*;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::columns::{Kinds, Typing};
use crate::names::quoted;
use crate::source::chunks::Fault;
use crate::source::grid::layout::MAX_COLUMNS;

const MAX_DEPTH: usize = 64;

pub const REMEDY: &str = "correct the record, or check that the file is whole";

pub fn fault(line: usize, problem: impl Into<String>) -> Fault {
    Fault { line, problem: problem.into(), remedy: REMEDY }
}

/// Records that use data as field names would otherwise give a column for each.
pub fn check_width(columns: usize) -> Result<(), String> {
    if columns > MAX_COLUMNS { Err(format!("has more than {MAX_COLUMNS} different fields")) } else { Ok(()) }
}

#[derive(Default)]
struct Values<'a> {
    texts: Vec<Option<Cow<'a, str>>>,
    kinds: Kinds,
    /// The number of the last record that had the field.
    last_record: usize,
}

pub struct Flattener<'a> {
    typing: &'a Typing<'a>,
    columns: IndexMap<String, Values<'a>, foldhash::fast::RandomState>,
    rows: usize,
    records: usize,
    /// The cells of the last record, by column, and how many columns there were before it.
    cells: Vec<(usize, &'a str)>,
    known: usize,
    path: String,
    /// Whether the last record has a backslash.
    has_escapes: bool,
}

impl<'a> Flattener<'a> {
    pub fn new(typing: &'a Typing<'a>) -> Self {
        Self {
            typing,
            columns: IndexMap::default(),
            rows: 0,
            records: 0,
            cells: Vec::new(),
            known: 0,
            path: String::new(),
            has_escapes: true,
        }
    }

    /// Reads the record that the text starts with, and returns its length. It counts once it is kept.
    pub fn record(&mut self, text: &'a str) -> Result<usize, Fault> {
        self.forget();
        (self.records, self.has_escapes) = (self.records + 1, true);
        let broken = |cause: serde_json::Error| {
            let message = cause.to_string();
            let problem = message.rsplit_once(" at line ").map_or(&message[..], |(problem, _)| problem);
            let problem = if cause.is_data() { problem.to_owned() } else { format!("is not JSON: {problem}") };
            fault(cause.line().saturating_sub(1), problem)
        };
        if text.starts_with('{') {
            let end = self.object(text, 0).map_err(broken)?;
            self.has_escapes = memchr::memchr(b'\\', &text.as_bytes()[..end]).is_some();
            return Ok(text[end..].find('}').map_or(text.len(), |gap| end + gap + 1));
        }
        let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(broken)?.get();
        match value.as_bytes()[0] {
            b'[' => serde_json::from_str::<Vec<&RawValue>>(value).and_then(|items| {
                items
                    .into_iter()
                    .zip(1..)
                    .try_for_each(|(item, nth)| self.field(&format!("column_{nth}"), item.get(), 0))
            }),
            _ => self.field("value", value, 0),
        }
        .map_err(broken)?;
        Ok(value.len())
    }

    fn forget(&mut self) {
        self.columns.truncate(self.known);
        self.cells.clear();
        self.path.clear();
    }

    /// Adds the last record as a row, and returns its line.
    pub fn keep(&mut self, line: u32) -> u32 {
        self.known = self.columns.len();
        for &(at, json) in &self.cells {
            let Values { texts, kinds, .. } = &mut self.columns[at];
            let text = match json.as_bytes()[0] {
                b'n' => continue,
                // Half of a surrogate pair stays escaped.
                b'"' if self.has_escapes && memchr::memchr(b'\\', json.as_bytes()).is_some() => {
                    serde_json::from_str(json).map_or(json[1..json.len() - 1].into(), Cow::Owned)
                }
                b'"' => Cow::Borrowed(&json[1..json.len() - 1]),
                b'[' => compact(json).into(),
                _ => json.into(),
            };
            if self.typing.read.nulls.iter().any(|null| *null == text) {
                continue;
            }
            let is_number = matches!(json.as_bytes()[0], b'-' | b'0'..=b'9');
            kinds.has_fractions =
                kinds.has_fractions || is_number && json.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
            kinds.has_numbers |= is_number;
            kinds.has_others |= !is_number && !text.is_empty();
            if texts.len() < self.rows {
                texts.resize(self.rows, None);
            }
            texts.push(Some(text));
        }
        self.rows += 1;
        line
    }

    pub fn finish(mut self) -> (Vec<Column>, Vec<Kinds>) {
        self.forget();
        let column = |(name, Values { mut texts, kinds, .. }): (String, Values)| {
            texts.resize(self.rows, None);
            self.typing.column(&name, texts.iter().map(Option::as_deref), kinds)
        };
        self.columns.into_iter().map(column).unzip()
    }

    /// Returns where its last value ends.
    fn object(&mut self, json: &'a str, depth: usize) -> serde_json::Result<usize> {
        if depth == MAX_DEPTH {
            return Err(Error::custom(format!("nests more than {MAX_DEPTH} objects deep")));
        }
        let last = serde_json::Deserializer::from_str(json).deserialize_map(Fields { flat: self, depth })?;
        Ok(last.and_then(|last| json.substr_range(last)).map_or(0, |last| last.end))
    }

    fn field(&mut self, name: &str, json: &'a str, depth: usize) -> serde_json::Result<()> {
        // Records mostly have the same fields in the same order.
        let next = self.cells.last().map_or(0, |(at, _)| at + 1);
        if let Some((path, values)) = self.columns.get_index_mut(next)
            && values.last_record != self.records
            && !json.starts_with('{')
            && path.len() == self.path.len() + name.len()
            && path.bytes().eq(self.path.bytes().chain(name.bytes()))
        {
            values.last_record = self.records;
            self.cells.push((next, json));
            return Ok(());
        }
        let parent = self.path.len();
        self.path.push_str(if name.starts_with('\0') { name.trim_start_matches('\0') } else { name });
        if json.starts_with('{') {
            self.path.push('.');
            self.object(json, depth + 1)?;
        } else {
            let at = self.columns.get_index_of(&self.path);
            let at = at.unwrap_or_else(|| self.columns.insert_full(self.path.clone(), Values::default()).0);
            check_width(self.columns.len()).map_err(Error::custom)?;
            if std::mem::replace(&mut self.columns[at].last_record, self.records) == self.records {
                return Err(Error::custom(format!("has the field {} twice", quoted(&self.path))));
            }
            self.cells.push((at, json));
        }
        self.path.truncate(parent);
        Ok(())
    }
}

/// JSON without the spaces between its parts.
fn compact(json: &str) -> String {
    let (mut is_in_text, mut is_escaped) = (false, false);
    let keeps = |c: &char| {
        is_in_text ^= *c == '"' && !is_escaped;
        is_escaped = *c == '\\' && !is_escaped;
        is_in_text || !c.is_ascii_whitespace()
    };
    json.chars().filter(keeps).collect()
}

struct Fields<'f, 'a> {
    flat: &'f mut Flattener<'a>,
    depth: usize,
}

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Fields<'_, 'a> {
    /// The last value.
    type Value = Option<&'a str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut last = None;
        while let Some((Name(name), value)) = fields.next_entry::<_, &RawValue>()? {
            self.flat.field(&name, value.get(), self.depth).map_err(Error::custom)?;
            last = Some(value.get());
        }
        Ok(last)
    }
}
