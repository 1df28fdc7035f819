//! Keeps each entity's id from run to run, and records how entities merge and split.

use std::cmp::Reverse;
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use polars::prelude::*;

use super::records::{Records, text_column};
use super::{ENTITY_ID, ids};
use crate::format::locate;
use crate::names::{as_strs, listed, quoted};
use crate::objects;
use crate::source::Read;
use crate::{Context, Error, Format, Result};

const FORMAT_VERSION: i64 = 1;

const RECORD: &str = "record";
const MERGED: &str = "merged";
const SPLIT: &str = "split";

/// The registry's columns of text. `format_version` comes before them, and `change` after.
const TEXT_COLUMNS: [&str; 5] = ["kind", "source", "id", ENTITY_ID, "successor"];

/// An entity was merged into its successor, which retires its id, or had the successor split off.
struct Event {
    kind: &'static str,
    entity_id: String,
    successor: String,
    /// Counts the runs that merged or split anything.
    change: i64,
}

#[derive(Default)]
pub struct Registry {
    /// For each record.
    pub entity_ids: StringChunked,
    /// The source, id and entity of each record that has left, in case it returns.
    absent: Vec<[String; 3]>,
    events: Vec<Event>,
}

/// Gives each entity its id: the one that most of its records had, or else a new one.
pub fn update(path: Option<&Path>, records: &Records, firsts: &[u32], context: &Context) -> Result<Registry> {
    let fresh = ids::of_entities(records, firsts);
    let mut registry = Registry::default();
    let size = path.map(|path| objects::size(&locate(context.folder, path))).transpose()?.flatten();
    let Some(stored) = size.and(path).map(|path| read(path, records, context)).transpose()? else {
        registry.entity_ids = ids::spread(firsts, |first| fresh[first as usize]);
        return Ok(registry);
    };
    let [kinds, sources, record_ids, entities, successors] =
        TEXT_COLUMNS.map(|name| Ok::<_, Error>(stored.column(name)?.str()?.downcast_as_array()));
    let (kinds, sources, record_ids, entities, successors) = (kinds?, sources?, record_ids?, entities?, successors?);
    for (row, change) in
        stored.column("change")?.i64()?.iter().enumerate().filter(|(row, _)| kinds.value(*row) != RECORD)
    {
        let kind = if kinds.value(row) == MERGED { MERGED } else { SPLIT };
        registry.events.push(Event {
            kind,
            entity_id: entities.value(row).to_owned(),
            successor: successors.value(row).to_owned(),
            change: change.unwrap_or(0),
        });
    }

    let heirs = registry.heirs();
    let (index, mut claims, mut absent) = (records.index(), HashMap::<(u32, &str), u32>::new(), Vec::new());
    for row in (0..stored.height()).filter(|&row| kinds.value(row) == RECORD) {
        let (source, id, entity) = (sources.value(row), record_ids.value(row), entities.value(row));
        match index.get(&(source, id)) {
            Some(&record) => *claims.entry((firsts[record as usize], current(&heirs, entity))).or_default() += 1,
            None => absent.push([source, id, entity].map(str::to_owned)),
        }
    }
    // The most records win an id. Among equals, the entity that would have been given it anyway.
    let mut claims: Vec<_> = claims.into_iter().collect();
    claims.sort_by_cached_key(|&((first, old), count)| {
        (Reverse(count), old.parse() != Ok(fresh[first as usize]), old, fresh[first as usize])
    });
    let (mut kept, mut owners) = (HashMap::new(), HashMap::new());
    for &((first, old), _) in &claims {
        if !kept.contains_key(&first) && owners.try_insert(old, first).is_ok() {
            kept.insert(first, old.parse().map_err(|_| damaged(path, "an entity's id is not a UUID"))?);
        }
    }
    let used: HashSet<uuid::Uuid> =
        entities.values_iter().chain(successors.non_null_values_iter()).filter_map(|id| id.parse().ok()).collect();
    // An entity that splits off again takes back the id that its merge retired.
    for &((first, old), _) in &claims {
        let own = fresh[first as usize].to_string();
        if heirs.contains_key(&own) && current(&heirs, &own) == old {
            kept.entry(first).or_insert(fresh[first as usize]);
        }
    }
    let id_of = |first: u32| kept.get(&first).copied().unwrap_or_else(|| ids::unused(fresh[first as usize], &used));

    let change = registry.events.iter().map(|event| event.change).max().unwrap_or(0) + 1;
    let mut events = Vec::new();
    for &((first, old), _) in &claims {
        let kind = match owners.try_insert(old, first) {
            Ok(_) => MERGED,
            Err(owned) if *owned.entry.get() != first => SPLIT,
            Err(_) => continue,
        };
        events.push(Event { kind, entity_id: old.to_owned(), successor: id_of(first).to_string(), change });
    }
    let merges = events.iter().filter(|event| event.kind == MERGED).count();
    let entity_count = firsts.iter().zip(0..).filter(|(first, row)| *first == row).count();
    context.note(format!(
        "entity ids: {} kept, {} new, {merges} merged into others, {} split off",
        kept.len(),
        entity_count - kept.len(),
        events.len() - merges
    ));
    let entity_ids = ids::spread(firsts, id_of);
    registry.events.extend(events);
    Ok(Registry { entity_ids, absent, ..registry })
}

/// Where a retired id leads in the end.
fn current<'a>(heirs: &'a HashMap<String, String>, id: &'a str) -> &'a str {
    std::iter::successors(Some(id), |id| heirs.get(*id).map(String::as_str)).take(heirs.len() + 1).last().unwrap_or(id)
}

fn damaged(path: Option<&Path>, problem: &str) -> Error {
    Error::data(format!("{} is not a registry that can be used: {problem}", path.unwrap_or(Path::new("")).display()))
        .remedy("restore it from a backup, or name a new file to start with new ids")
        .about("registry")
}

fn read(path: &Path, records: &Records, context: &Context) -> Result<DataFrame> {
    let mut stored = Read { format: Some(Format::Parquet), ..path.into() }.read(context)?.collect()?;
    stored.rechunk_mut_par();
    let version = stored
        .column("format_version")
        .ok()
        .and_then(|versions| Some(versions.try_i64()?.max().unwrap_or(FORMAT_VERSION)));
    match version {
        Some(FORMAT_VERSION) => {}
        Some(later) => {
            return Err(crate::stored::too_new(later, FORMAT_VERSION, |problem| damaged(Some(path), problem)));
        }
        None => return Err(damaged(Some(path), "it has no format_version")),
    }
    check_sources(&stored, records, context).map_err(|(problem, remedy)| {
        damaged(Some(path), &problem).remedy(format!("{remedy}, or name a new file to start with new ids"))
    })?;
    Ok(stored)
}

/// Refuses the changes to a job that would give its records new ids, with the problem and the remedy.
fn check_sources(stored: &DataFrame, records: &Records, context: &Context) -> Result<(), (String, &'static str)> {
    let texts =
        |name: &str| stored.column(name).ok().and_then(Column::try_str).into_iter().flat_map(StringChunked::iter);
    let mut known = indexmap::IndexMap::new();
    for (source, id) in texts("source").zip(texts("id")).filter_map(|(source, id)| source.zip(id)) {
        known.entry(source).or_insert(id);
    }
    let gone: Vec<_> = known.keys().copied().filter(|source| !as_strs(&records.sources).contains(source)).collect();
    if !gone.is_empty() && gone.len() == known.len() {
        let problem = format!("it knows only the sources {}, so every id would be new", listed(&gone));
        return Err((problem, "give the sources their old names"));
    } else if !gone.is_empty() {
        context.note(format!("the registry also knows {}; a source that is renamed gets new ids", listed(&gone)));
    }
    let first_rows = (0..records.sources.len() as u32).map(|at| records.source_of.partition_point(|&of| of < at));
    for row in first_rows.filter(|&row| row < records.rows()).map(|row| row as u32) {
        let source = records.source(row);
        if known.get(source).is_some_and(|old| ids::is_hash(old) != ids::is_hash(records.id(row))) {
            let problem = format!("it knows the records of {} by another kind of id", quoted(source));
            return Err((problem, "set `id` as it was"));
        }
    }
    Ok(())
}

impl Registry {
    fn heirs(&self) -> HashMap<String, String> {
        let mut heirs = HashMap::new();
        for event in &self.events {
            heirs.remove(&event.successor);
            heirs.extend((event.kind == MERGED).then(|| (event.entity_id.clone(), event.successor.clone())));
        }
        heirs
    }

    /// Every merge and split, with the id that its successor has now.
    pub fn history(&self) -> Result<DataFrame> {
        let (heirs, events) = (self.heirs(), || self.events.iter());
        let columns = vec![
            Column::new("change".into(), events().map(|event| event.change).collect::<Vec<_>>()),
            text_column("event", events().map(|event| Some(event.kind))),
            text_column(ENTITY_ID, events().map(|event| Some(&event.entity_id))),
            text_column("successor", events().map(|event| Some(current(&heirs, &event.successor)))),
        ];
        Ok(DataFrame::new(self.events.len(), columns)?)
    }

    /// What is stored.
    pub fn frame(&self, records: &Records) -> Result<DataFrame> {
        let present = self
            .entity_ids
            .iter()
            .zip(0..)
            .map(|(entity, row)| [Some(RECORD), Some(records.source(row)), Some(records.id(row)), entity, None]);
        let absent =
            self.absent.iter().map(|[source, id, entity]| [Some(RECORD), Some(source), Some(id), Some(entity), None]);
        let events = self
            .events
            .iter()
            .map(|event| [Some(event.kind), None, None, Some(&event.entity_id), Some(&event.successor)]);
        let rows: Vec<[Option<&str>; 5]> = present.chain(absent).chain(events).collect();
        let changes = std::iter::repeat_n(None, rows.len() - self.events.len())
            .chain(self.events.iter().map(|event| Some(event.change)));
        let mut columns = vec![Int64Chunked::full("format_version".into(), FORMAT_VERSION, rows.len()).into_column()];
        columns.extend(
            TEXT_COLUMNS.iter().enumerate().map(|(at, name)| text_column(name, rows.iter().map(|row| row[at]))),
        );
        columns.push(Int64Chunked::from_iter_options("change".into(), changes).into_column());
        Ok(DataFrame::new(rows.len(), columns)?)
    }
}
