//! The ids of records and of entities.

use std::fmt;

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use polars::prelude::*;
use rayon::prelude::*;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::ENTITY_ID;
use super::records::Records;
use crate::names::{fold, quoted};
use crate::{BadValues, Result, Table};

/// Changing this changes every entity's id.
const NAMESPACE: Uuid = Uuid::from_u128(0x6f6e_6566_6f6c_4d64_8065_6e74_6974_7931);

/// The column that identifies a record within its source. Without one, a hash of its content does.
#[derive(Debug, Clone, schemars::JsonSchema)]
#[schemars(untagged)]
pub enum Ids {
    /// The same in every source.
    Column(String),
    BySource(IndexMap<String, String>),
}

impl Default for Ids {
    fn default() -> Self {
        Self::BySource(IndexMap::new())
    }
}

impl<'de> Deserialize<'de> for Ids {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(crate::format::TEXT_OR_MORE, Self::default())
    }
}

impl<'de> Visitor<'de> for Ids {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a column, or a map from each source to its column")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self::Column(name.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        IndexMap::deserialize(serde::de::value::MapAccessDeserializer::new(map)).map(Self::BySource)
    }
}

impl Ids {
    pub(super) fn sources(&self) -> Vec<&String> {
        match self {
            Self::Column(_) => Vec::new(),
            Self::BySource(columns) => columns.keys().collect(),
        }
    }

    pub(super) fn column(&self, source: &str, table: &Table) -> Result<Option<String>> {
        let wanted = match self {
            Self::Column(name) => Some(name),
            Self::BySource(columns) => columns.get(source),
        };
        let found = wanted.map(|name| table.column(name).map(str::to_owned)).transpose();
        found.map_err(|error| error.within(&format!("in {}", quoted(source))))
    }
}

/// Each record's id, as written. None is null or repeated.
pub(super) fn of(table: &Table, column: Option<&str>) -> Result<StringChunked> {
    let Some(name) = column else { return hashed(table) };
    let ids = Table::written(&table.only(&[name]).collect_all()?, name)?;
    let mut rows = HashMap::with_capacity(ids.len());
    for (row, id) in ids.iter().enumerate() {
        let problem = match id.filter(|id| !id.trim().is_empty()).map(|id| rows.insert(id, row)) {
            Some(None) => continue,
            Some(Some(first)) => format!("is also the id at {}", table.place_of(first)?),
            None => "is empty, but every record needs an id".to_owned(),
        };
        let remedy = "mend the ids, `dedupe` or `filter` the source, or leave it out of `id` so that its rows go by their content".to_owned();
        BadValues::stop(&[BadValues { column: name.to_owned(), rows: vec![row], problem, remedy }], table)?;
    }
    drop(rows);
    Ok(ids)
}

/// A hash of the cells that are not null, whatever the columns' order. Equal rows are numbered.
fn hashed(table: &Table) -> Result<StringChunked> {
    let mut names = table.names();
    names.sort_by_key(|name| fold(name));
    let hashes = table.survey(|frame, _| {
        let mut contents = vec![String::new(); frame.height()];
        for name in &names {
            let (texts, name) = (Table::written(frame, name)?, fold(name));
            for (text, content) in texts.iter().zip(&mut contents) {
                content.extend(text.into_iter().flat_map(|text| [&name, "\0", text, "\0"]));
            }
        }
        Ok(contents.iter().map(|content| xxh3_64(content.as_bytes())).collect::<Vec<_>>())
    })?;
    let mut counts: HashMap<u64, usize> = HashMap::new();
    let id = |hash: u64| match *counts.entry(hash).and_modify(|count| *count += 1).or_insert(1) {
        1 => format!("h{hash:016x}"),
        nth => format!("h{hash:016x}-{nth}"),
    };
    Ok(StringChunked::from_iter_values("".into(), hashes.concat().into_iter().map(id)))
}

pub(super) fn is_hash(id: &str) -> bool {
    id.starts_with('h') && id.get(1..17).is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// At each entity's first record, an id made from the least of its sources and ids, so that the order
/// of rows does not matter.
pub(super) fn of_entities(records: &Records, firsts: &[u32]) -> Vec<Uuid> {
    let name = |row: u32| (records.source(row), records.id(row));
    let mut least: Vec<u32> = (0..firsts.len() as u32).collect();
    let share = firsts.len().div_ceil(rayon::current_num_threads()).max(1);
    // Each worker takes the entities whose first records are in its share.
    least.par_chunks_mut(share).enumerate().for_each(|(nth, least)| {
        for (&first, row) in firsts.iter().zip(0..).filter(|(first, row)| *first != row) {
            if let Some(least) = (first as usize).checked_sub(nth * share).and_then(|at| least.get_mut(at)) {
                *least = std::cmp::min_by_key(*least, row, |&row| name(row));
            }
        }
    });
    let uuid = |(row, least): (usize, u32)| match (firsts[row] as usize == row, name(least)) {
        (true, (source, id)) => Uuid::new_v5(&NAMESPACE, format!("{source}\0{id}").as_bytes()),
        (false, _) => Uuid::nil(),
    };
    least.into_par_iter().enumerate().map(uuid).collect()
}

/// The id itself, or if another entity has ever had it, the first free one that follows from it.
pub(super) fn unused(id: Uuid, used: &HashSet<Uuid>) -> Uuid {
    std::iter::successors(Some(id), |id| Some(Uuid::new_v5(&NAMESPACE, id.as_bytes())))
        .find(|id| !used.contains(id))
        .unwrap_or(id)
}

/// Each record's entity id, given the id of each first record.
pub(super) fn spread(firsts: &[u32], id_of: impl Fn(u32) -> Uuid + Sync) -> StringChunked {
    let spell = |firsts: &[u32]| {
        let (mut ids, mut buffer) = (StringChunkedBuilder::new(ENTITY_ID.into(), firsts.len()), Uuid::encode_buffer());
        firsts.iter().for_each(|&first| ids.append_value(id_of(first).hyphenated().encode_lower(&mut buffer)));
        ids.finish().downcast_as_array().clone()
    };
    let mut parts: Vec<_> = firsts.par_chunks(1 << 16).map(spell).collect();
    // Polars needs a chunk even for no rows.
    parts.push(spell(&[]));
    StringChunked::from_chunk_iter(ENTITY_ID.into(), parts).rechunk().into_owned()
}
