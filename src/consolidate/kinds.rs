//! Which columns are evidence for a match, and of what kind.

use hashbrown::HashSet;
use rayon::prelude::*;

use super::Consolidate;
use super::records::Records;
use crate::matching::learned::{Column, Kind};
use crate::names::{self, as_strs, quoted};
use crate::{Context, Error, Result};

/// Learning relates every two columns, so its cost grows with their square.
const MAX_COLUMNS: usize = 100;

/// Columns name their records if together they could have a value for every this many.
const RECORDS_PER_NAME: f64 = 6.0;

/// A shorter code is a quantity or a class.
const NAMING_CODE_BYTES: usize = 5;

/// Gives each column its kind, leaves out those that are no evidence, and says so.
pub fn set(columns: &mut Vec<Column>, options: &Consolidate, records: &Records, context: &Context) -> Result<()> {
    let names = as_strs(&records.columns);
    let find = |(wanted, &kind): (&String, &Kind)| {
        Ok((names::find(&names, wanted)?.ok_or_else(|| names::unknown("column", wanted, &names))?, kind))
    };
    let stated = Error::all(options.kinds.iter().map(find))?;
    let stated_kind = |column: &Column| stated.iter().find(|(name, _)| *name == column.name).map(|(_, kind)| *kind);
    let tell_kind = |column: &mut Column| {
        let kind = stated_kind(column).unwrap_or_else(|| Kind::of(&column.values));
        let is_row_id = stated_kind(column).is_none() && is_row_id(kind, &column.values, &records.source_of);
        column.kind = if is_row_id { Kind::Ignore } else { kind };
        is_row_id
    };
    let are_row_ids: Vec<_> = columns.par_iter_mut().map(tell_kind).collect();
    if are_row_ids.contains(&true) && !are_named(columns, records.rows()) {
        let keys = columns.iter_mut().zip(are_row_ids).filter(|(_, is_row_id)| *is_row_id);
        keys.for_each(|(column, _)| column.kind = Kind::Key);
    }
    if let Some((at, [a, b])) =
        weak_link(columns, records, context).filter(|(at, _)| stated_kind(&columns[*at]).is_none())
    {
        columns[at].kind = Kind::Ignore;
        let name = quoted(columns[at].name);
        context.note(format!("{a} and {b} share only {name}, which cannot match them; `columns` lines up more"));
    }
    let described =
        |column: &Column| format!("{} as {}", quoted(column.name), format!("{:?}", column.kind).to_lowercase());
    let ignored: Vec<_> =
        columns.iter().filter(|column| column.kind == Kind::Ignore).map(|column| column.name).collect();
    columns.retain(|column| column.kind != Kind::Ignore);
    if columns.len() > MAX_COLUMNS {
        return Err(Error::job(format!("{} columns would be compared, and the most is {MAX_COLUMNS}", columns.len()))
            .remedy("set the `kinds` of those that identify nothing to `ignore`"));
    }
    context.note(format!(
        "compared {}",
        if columns.is_empty() {
            "nothing".to_owned()
        } else {
            columns.iter().map(described).collect::<Vec<_>>().join(", ")
        }
    ));
    if !ignored.is_empty() {
        context.note(format!("left out as no evidence: {}; `kinds` overrides this", names::listed(&ignored)));
    }
    Ok(())
}

/// Whether a column only numbers the rows: its codes never repeat, or each source counts through them.
fn is_row_id(kind: Kind, values: &[Option<&str>], source_of: &[u32]) -> bool {
    let is_code = |text: &str| !text.contains(' ') && text.contains(|c: char| c.is_ascii_digit());
    let present = || values.iter().zip(source_of).filter_map(|(text, &source)| Some((source, (*text)?)));
    if !(kind == Kind::Code || kind.is_wordy()) || !present().all(|(_, text)| is_code(text)) {
        return false;
    }
    let number = |text: &str| text.trim_start_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().ok();
    let counts_through = |rows: &[(u32, &str)]| {
        let numbers: Option<HashSet<_>> = rows.iter().map(|(_, text)| number(text)).collect();
        let span = |numbers: &HashSet<u64>| {
            numbers.iter().max().zip(numbers.iter().min()).map_or(0, |(most, least)| most - least)
        };
        numbers.is_some_and(|numbers| numbers.len() == rows.len() && span(&numbers) < 2 * rows.len() as u64)
    };
    let mut seen = HashSet::new();
    present().all(|(_, text)| seen.insert(text))
        || present().collect::<Vec<_>>().chunk_by(|a, b| a.0 == b.0).all(counts_through)
}

/// Whether the columns can tell the records apart. Quantities and categories cannot.
fn are_named(columns: &[Column], rows: usize) -> bool {
    let names = |column: &&Column| match column.kind {
        Kind::Ignore | Kind::Number | Kind::Date => false,
        Kind::Code => column.values.iter().flatten().any(|code| code.len() >= NAMING_CODE_BYTES),
        _ => true,
    };
    let mut combinations = 1.0;
    columns.iter().filter(names).any(|column| {
        combinations *= column.values.iter().flatten().collect::<HashSet<_>>().len() as f64;
        combinations * RECORDS_PER_NAME >= rows as f64
    })
}

/// A column that is all that two sources share, though it is the name of neither: a town, say. With those sources.
fn weak_link<'a>(columns: &[Column], records: &'a Records, context: &Context) -> Option<(usize, [&'a str; 2])> {
    let compared = |source: &String| {
        let names = context.table(source).map(|table| table.names()).unwrap_or_default();
        let ours = names.into_iter().filter_map(|name| records.column_for(source, name));
        let places = ours.filter_map(|name| columns.iter().position(|column| column.name == name));
        places.filter(|&at| columns[at].kind != Kind::Ignore).collect::<Vec<_>>()
    };
    let of_sources: Vec<_> = records.sources.iter().map(|source| (source.as_str(), compared(source))).collect();
    let mut pairs = (0..of_sources.len()).flat_map(|later| (0..later).map(move |earlier| [earlier, later]));
    pairs.find_map(|pair| {
        let [(a, ours), (b, theirs)] = pair.map(|at| &of_sources[at]);
        let [&shared] = ours.iter().filter(|at| theirs.contains(at)).collect::<Vec<_>>()[..] else { return None };
        let leads = |of_source: &[usize]| of_source.iter().find(|&&at| columns[at].kind.is_wordy()) == Some(&shared);
        (columns[shared].kind.is_wordy() && !leads(ours) && !leads(theirs)).then_some((shared, [*a, *b]))
    })
}
