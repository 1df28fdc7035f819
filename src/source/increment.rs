//! Reading only what is new: the option, and the bookmark that a run leaves for the next.

use std::collections::{BTreeMap, HashSet};
use std::io::Read as _;
use std::time::UNIX_EPOCH;

use polars::prelude::{DataFrame, Field, Schema};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Read;
use super::files::Listed;
use crate::database::Kind;
use crate::error::ensure;
use crate::names::{counted, quoted};
use crate::parallel::in_order;
use crate::value::{Number, Span};
use crate::{Context, Error, Result, Table};

/// Files take `true`, and a database its cursor.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Incremental {
    /// A column whose value rises whenever a row is added or changed.
    pub cursor: Option<String>,
    /// Starts this far before the last value, for rows that are committed late: a length of time, or a number.
    pub look_back: Option<String>,
}

impl Incremental {
    pub(super) fn is_on(&self) -> bool {
        self.cursor.as_deref() != Some("false")
    }

    pub(crate) fn column(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| *cursor != "true")
    }

    pub(super) fn check(&self, read: &Read) -> Result<()> {
        let is_distance = |text: &str| {
            Number::parse(text).is_some_and(|number| number.digits >= 0)
                || text.parse().ok().and_then(Span::nanos).is_some()
        };
        let is_span = |text: &str| text.parse::<Span>().is_ok();
        let suits = read.database.is_some()
            || self.column().is_none()
                && self.look_back.as_deref().is_none_or(|back| read.candles.is_some() && is_span(back));
        ensure(suits, "incremental", "takes no such cursor or look-back here", "write `incremental: true`")?;
        ensure(!read.is_standard_input(), "incremental", "cannot remember standard input", "remove it")?;
        ensure(
            self.look_back.as_deref().is_none_or(is_distance),
            "look_back",
            "is no distance",
            "write 1h, 3d or a number",
        )
    }
}

/// How far a source has been read. It is stored, so its fields are part of the state file's format.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Bookmark {
    /// What was read, and where it went. The rest holds only for the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    /// As the server prints it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Version>,
    /// The time of the last candle, by exchange and symbol.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub series: BTreeMap<String, String>,
    /// For a run that finds no new file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<(String, Kind)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Version {
    /// The size and the time. While they stay, the file is not hashed again.
    stamp: String,
    /// A hash of the bytes, or an object's ETag.
    content: String,
}

impl Bookmark {
    pub fn has_moved(&self) -> bool {
        self.cursor.is_some() || !self.files.is_empty() || !self.series.is_empty()
    }

    pub(super) fn empty_table(&self, context: &Context) -> Result<Table> {
        let schema: Schema = self.columns.iter().map(|(name, kind)| Field::new(name.into(), kind.dtype())).collect();
        Table::from_frame(context.store, DataFrame::empty_with_schema(&schema))
    }
}

/// What earlier runs have read.
#[derive(Clone, Copy)]
pub struct Since<'a> {
    pub last: &'a Bookmark,
    /// Where a run that was cut off while publishing would have ended. This one must read the same.
    pub unfinished: Option<&'a Bookmark>,
    /// Rows that are read twice would be kept twice.
    pub appends: bool,
}

impl Since<'_> {
    /// For files that never change, and so are known by their names alone.
    pub(super) fn keep_new<T>(self, files: &mut Vec<T>, name: impl Fn(&T) -> String, context: &Context) {
        let is_due = |name: &String| self.unfinished.is_none_or(|unfinished| unfinished.files.contains_key(name));
        files.retain(|file| Some(name(file)).is_some_and(|name| is_due(&name) && !self.last.files.contains_key(&name)));
        context.report().bookmark.files.extend(files.iter().map(|file| (name(file), Version::default())));
    }

    pub(super) fn new_files(self, mut files: Vec<Listed>, context: &Context) -> Result<Vec<Listed>> {
        files.retain(|file| self.unfinished.is_none_or(|unfinished| unfinished.files.contains_key(&file.name)));
        let versions = in_order(files.par_iter().map(|file| version(file, self.last.files.get(&file.name))))?;
        let names: HashSet<_> = files.iter().map(|file| file.name.clone()).collect();
        // Renaming keeps a file's time as well as its bytes.
        let gone: HashSet<_> =
            self.last.files.iter().filter(|(name, _)| !names.contains(*name)).map(|(_, version)| version).collect();
        let (listed, mut new, mut known) = (files.len(), Vec::new(), self.last.files.clone());
        for (file, version) in files.into_iter().zip(versions) {
            let (content, is_renamed) = (version.content.clone(), file.object.is_none() && gone.contains(&version));
            match known.insert(file.name.clone(), version) {
                Some(earlier) if earlier.content == content => {}
                Some(_) if self.appends => {
                    return Err(Error::data(format!("{} has changed since its rows were appended", file.name))
                        .remedy("restore it and put new rows in a new file, or write with `mode: upsert`"));
                }
                None if is_renamed => {}
                _ => new.push(file),
            }
        }
        let differs =
            |(name, version): &(&String, &Version)| known.get(*name).is_none_or(|now| now.content != version.content);
        if let Some((name, _)) = self.unfinished.and_then(|unfinished| unfinished.files.iter().find(differs)) {
            return Err(Error::data(format!(
                "the last run was cut off while it published {name}, which has since changed or gone"
            ))
            .remedy("restore it; or, if no destination has its rows, delete the state's .pending file"));
        }
        if new.len() < listed {
            context.note(format!("skipped {} that earlier runs have read", counted(listed - new.len(), "file")));
        }
        context.report().bookmark.files = known;
        Ok(new)
    }
}

fn version(file: &Listed, known: Option<&Version>) -> Result<Version> {
    if let Some(found) = &file.object {
        return Ok(Version { stamp: found.bytes().to_string(), content: found.version() });
    }
    let read = || {
        let mut opened = std::fs::File::open(&file.path)?;
        let facts = opened.metadata()?;
        let stamp =
            format!("{} {}", facts.len(), facts.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos());
        if let Some(known) = known.filter(|known| known.stamp == stamp) {
            return Ok(known.clone());
        }
        let (mut hash, mut block) = (Xxh3::new(), vec![0; 1 << 18]);
        while let count @ 1.. = opened.read(&mut block)? {
            hash.update(&block[..count]);
        }
        Ok(Version { stamp, content: format!("{:032x}", hash.digest128()) })
    };
    read().map_err(|cause: std::io::Error| Error::file("read", &file.path, cause))
}

impl Context<'_> {
    pub(super) fn move_cursor(&self, latest: String) {
        self.report().bookmark.cursor = Some(latest);
    }

    /// There is no `start` if the source has nothing at or past the mark, as when it has been refilled.
    pub(super) fn note_cursor(&self, cursor: &str, start: Option<&str>) {
        self.note(match start {
            Some(start) => format!("read from {} = {start} on", quoted(cursor)),
            None => format!("read all rows, since {} has gone back", quoted(cursor)),
        });
    }

    pub(super) fn keep_columns(&self, table: &Table) {
        if self.since.is_some_and(|since| table.rows() > 0 || since.last.columns.is_empty()) {
            let column = |name: &str| (name.to_owned(), table.dtype(name).map_or(Kind::Text, Kind::of));
            self.report().bookmark.columns = table.names().into_iter().map(column).collect();
        }
    }
}
