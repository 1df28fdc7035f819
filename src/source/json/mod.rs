//! JSON arrays and JSON Lines, parsed in parallel chunks. Numbers keep every digit.

mod columns;
mod flatten;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use polars::prelude::*;
use rayon::prelude::*;
use regex::Regex;
use serde_json::value::RawValue;

use self::columns::{Kinds, LINE, Typing};
use self::flatten::Flattener;
use super::Read;
use super::chunks::{Chunks, Fault, MAX_ROW_BYTES};
use super::grid::cells::count_lines;
use super::input::Input;
use crate::names::{listed, quoted};
use crate::reject::Reject;
use crate::table::{Batch, Origin, Places};
use crate::{Context, Error, Format, Result, Table};

/// How a file holds its records.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Lines,
    /// In one array, whose opening bracket has been read.
    Array,
    /// One after another, each on any number of lines.
    Values,
}

/// A chunk's records.
struct Chunk {
    batch: Batch,
    kinds: Vec<Kinds>,
    lines: usize,
    /// Lines that are not JSON, each with its text.
    misfits: Vec<(Fault, String)>,
    fault: Option<Fault>,
    closes_array: bool,
    is_blank: bool,
}

/// The file's shape, the line of its first record, and those of its chunks that are wanted, by their numbers.
fn scan(
    file: &Input,
    typing: &Typing,
    is_wanted: impl Fn(usize) -> bool + Sync,
    context: &Context,
) -> Result<(Shape, usize, BTreeMap<usize, Chunk>)> {
    Chunks::of(file, typing.read, |mut chunks| {
        let (shape, line) = open(&mut chunks, typing.read, file, context)?;
        let decoding = chunks.decoding;
        let last_end = |bytes: &[u8]| match shape {
            Shape::Lines => memchr::memrchr(b'\n', bytes).map(|at| at + 1),
            _ => last_value_end(bytes),
        };
        let parse = |bytes: Result<Vec<u8>, Fault>| {
            let text = bytes.as_deref().map_err(Fault::clone).and_then(|bytes| decoding.text_of(bytes));
            let chunk = parse(&standard(text.as_ref().map_or("", |text| text)), shape, typing, context)?;
            Ok(Chunk { fault: text.err().or(chunk.fault), ..chunk })
        };
        let texts = std::iter::from_fn(|| chunks.next(last_end).transpose()).enumerate();
        let wanted = texts.filter(|(at, bytes)| bytes.is_err() || is_wanted(*at)).par_bridge();
        let parsed: BTreeMap<_, _> = wanted.map(|(at, bytes)| (at, bytes.and_then(parse))).collect();
        Ok((shape, line, parsed.into_iter().map(|(at, chunk)| Ok((at, chunk?))).collect::<Result<_>>()?))
    })
}

/// `is_alone` says that its source has no other file.
pub(super) fn read(read: &Read, file: &Input, is_alone: bool, context: &Context) -> Result<Table> {
    let mut typing = Typing { read, is_alone, texts: Vec::new() };
    let (shape, mut line, chunks) = scan(file, &typing, |_| true, context)?;
    let origin = Origin::new(&file.name, "line");
    let (mut columns, mut parts, mut is_closed) = (IndexMap::<PlSmallStr, Kinds>::new(), Vec::new(), false);
    for chunk in chunks.into_values() {
        for (Fault { line: at, problem, remedy }, text) in chunk.misfits {
            let (place, remedy) = (origin.place(line + at), remedy.to_owned());
            context.set_aside(Reject { place, column: None, value: text.clone(), problem, remedy, record: text })?;
        }
        if let Some(fault) = chunk.fault.or((is_closed && !chunk.is_blank).then(|| after_the_end(0))) {
            return Err(fault.into_error(&file.name, line));
        }
        for (name, kinds) in chunk.batch.schema.iter_names().zip(chunk.kinds) {
            columns.entry(name.clone()).or_default().merge(kinds);
        }
        parts.push((chunk.batch, line));
        (line, is_closed) = (line + chunk.lines, is_closed || chunk.closes_array);
    }
    if shape == Shape::Array && !is_closed {
        let problem = Error::data(format!("{} ends before its array does", file.name));
        return Err(problem.remedy("the file is cut short; get it again"));
    }
    flatten::check_width(columns.len())
        .map_err(|problem| Error::data(problem).within(&file.name).remedy(flatten::REMEDY))?;
    // A field that is null in some records and an object in the others needs no column of its own.
    let parents: std::collections::HashSet<_> =
        columns.keys().flat_map(|name| name.match_indices('.').map(|(at, _)| name[..at].to_owned())).collect();
    columns.retain(|name, kinds| !kinds.is_null() || !parents.contains(name.as_str()));

    // The chunks that have typed what is now known to be text are read again.
    typing.texts =
        columns.iter().filter(|(_, kinds)| kinds.dtype().is_string()).map(|(name, _)| name.clone()).collect();
    let is_stale =
        |batch: &Batch| typing.texts.iter().filter_map(|name| batch.schema.get(name)).any(|dtype| !dtype.is_string());
    if parts.iter().any(|(batch, _)| is_stale(batch)) {
        let is_wanted = |at: usize| parts.get(at).is_some_and(|(batch, _)| is_stale(batch));
        for (at, chunk) in scan(file, &typing, is_wanted, &context.quiet())?.2 {
            parts[at].0 = chunk.batch;
        }
    }
    columns::finish(
        columns::assemble(parts, &columns, Places::new(context.store, origin), context)?,
        &columns,
        read,
        context,
    )
}

/// Leaves the chunks at the first record, and also returns its line.
fn open(chunks: &mut Chunks, read: &Read, file: &Input, context: &Context) -> Result<(Shape, usize)> {
    let start = chunks.peek(1 << 16)?.0;
    let blank = start.len() - start.trim_ascii_start().len();
    let line = 1 + count_lines(&start[..blank]);
    let first_line = start[blank..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    let has_lines = !start[blank + first_line.len()..].trim_ascii().is_empty()
        && serde_json::from_str::<&RawValue>(&standard(&String::from_utf8_lossy(first_line))).is_ok();
    if has_lines
        || read.records.is_none()
            && file.format == Format::JsonLines
            && !matches!(first_line.trim_ascii(), b"[" | b"{" | [b'[', b'{', ..])
    {
        let problem = || {
            Error::job(format!("{} has a record on each line", file.name)).remedy("remove `records`").about("records")
        };
        return read.records.as_ref().map_or(Ok((Shape::Lines, 1)), |_| Err(problem()));
    }
    if start.get(blank) == Some(&b'[') {
        return chunks.skip(blank + 1).map(|()| (Shape::Array, line));
    }
    let (whole, _) = chunks.peek(MAX_ROW_BYTES)?;
    let searched = str::from_utf8(whole).map(|text| respelled(text, ["0  ", "1e999   "])).unwrap_or_default();
    let mut lists = IndexMap::new();
    if let Ok(object) = serde_json::from_str::<&RawValue>(&searched) {
        find_lists(object.get(), "", read.records.as_deref(), &mut lists);
    }
    let items = match (lists.first(), lists.len(), &read.records) {
        (None, _, None) => return Ok((Shape::Values, 1)),
        (Some((name, items)), 1, None) => {
            context.note(format!("{}: read the records under {}, and nothing beside them", file.name, quoted(name)));
            *items
        }
        (Some((_, items)), _, Some(_)) => *items,
        (None, _, Some(stated)) => {
            let problem = Error::data(format!("{} has no list {}", file.name, quoted(stated)));
            return Err(problem.remedy("name its field, with dots if it is nested").about("records"));
        }
        _ => {
            let names = listed(&lists.keys().map(String::as_str).collect::<Vec<_>>());
            let problem = Error::data(format!("{} has several lists of records", file.name));
            return Err(problem.remedy(format!("set `records` to one of {names}")));
        }
    };
    let (start, length) = (searched.substr_range(items).map_or(0, |items| items.start) + 1, items.len() - 1);
    let line = 1 + count_lines(&whole[..start]);
    chunks.skip(start)?;
    chunks.end_after(length);
    Ok((Shape::Array, line))
}

/// The lists of records in an object and the objects inside it, by dotted name.
fn find_lists<'a>(object: &'a str, parent: &str, stated: Option<&str>, lists: &mut IndexMap<String, &'a str>) {
    const MAX_DEPTH: usize = 4;
    // The last page of a service's results is empty.
    const USUAL_NAMES: [&str; 5] = ["data", "results", "items", "records", "rows"];
    for (field, value) in serde_json::from_str::<IndexMap<String, &RawValue>>(object).unwrap_or_default() {
        let (name, value) = (format!("{parent}{field}"), value.get());
        let holds_records =
            |items: &str| items.starts_with('{') || items == "]" && USUAL_NAMES.contains(&field.as_str());
        match value.strip_prefix('[').map(str::trim_start) {
            Some(items) if stated.map_or(holds_records(items), |stated| stated == name) => {
                _ = lists.insert(name, value)
            }
            None if name.matches('.').count() < MAX_DEPTH => find_lists(value, &format!("{name}."), stated, lists),
            _ => {}
        }
    }
}

/// Where the last whole value of some text ends, given that more text follows.
fn last_value_end(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth, mut end) = (0, 0usize, None);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => loop {
                let Some(next) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) else {
                    return end;
                };
                at += next + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && matches!(byte, b'}' | b']' | b',') {
            end = Some(at);
        }
    }
    end
}

/// Python writes `NaN` and `Infinity`, which JSON lacks.
fn standard(text: &str) -> Cow<'_, str> {
    respelled(text, ["null", "1e999"])
}

fn respelled<'a>(text: &'a str, [nan, infinity]: [&str; 2]) -> Cow<'a, str> {
    static WORDS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*"|NaN|Infinity"#).ok());
    let replace = |found: &regex::Captures| match &found[0] {
        "NaN" => nan.to_owned(),
        "Infinity" => infinity.to_owned(),
        quoted => quoted.to_owned(),
    };
    let has_any =
        ["NaN", "Infinity"].iter().any(|word| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some());
    if has_any && let Some(words) = &*WORDS { words.replace_all(text, replace) } else { text.into() }
}

fn after_the_end(line: usize) -> Fault {
    Fault {
        line,
        problem: "more follows the array".to_owned(),
        remedy: "keep one array in a file, or set `format: jsonl`",
    }
}

fn parse(text: &str, shape: Shape, typing: &Typing, context: &Context) -> Result<Chunk> {
    let (mut flat, mut lines, mut misfits) = (Flattener::new(typing), Vec::new(), Vec::new());
    let (mut fault, mut closes_array) = (None, false);
    if shape == Shape::Lines {
        for (record, line) in text.split('\n').map(str::trim).zip(0..).filter(|(record, _)| !record.is_empty()) {
            let whole = flat.record(record).and_then(|length| match record[length..].trim_start() {
                "" | "," => Ok(()),
                _ => Err(flatten::fault(0, "has more than one value")),
            });
            match whole {
                Ok(()) => lines.push(flat.keep(line)),
                Err(fault) => misfits.push((Fault { line: line as usize, ..fault }, record.to_owned())),
            }
        }
    } else {
        let (mut at, mut line, mut counted) = (0, 0, 0);
        while let Some(gap) = text[at..].find(|c: char| !c.is_ascii_whitespace() && c != ',') {
            at += gap;
            line += count_lines(&text.as_bytes()[std::mem::replace(&mut counted, at)..at]);
            let outcome = match text.as_bytes()[at] {
                _ if closes_array => Err(after_the_end(0)),
                b']' if shape == Shape::Array => {
                    closes_array = true;
                    Ok(1)
                }
                _ => flat.record(&text[at..]).inspect(|_| lines.push(flat.keep(line as u32))),
            };
            match outcome {
                Ok(length) => at += length,
                Err(found) => {
                    fault = Some(Fault { line: line + found.line, ..found });
                    break;
                }
            }
        }
    }
    let (mut columns, kinds) = flat.finish();
    columns.push(Column::new(LINE.into(), &lines));
    let batch = context.store.hold(DataFrame::new(lines.len(), columns)?)?;
    let (lines, is_blank) = (count_lines(text.as_bytes()), text.trim().is_empty());
    Ok(Chunk { batch, kinds, lines, misfits, fault, closes_array, is_blank })
}
