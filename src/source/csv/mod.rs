//! Delimited text.
//!
//! Each chunk of each file is split once and typed on its own. A column's type is then decided from
//! all of its pieces, and only the chunks that were typed too early are read again, as text.

mod cells;
mod chunks;
mod footer;
mod layout;
mod options;
mod piece;
mod scan;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use polars::prelude::*;
use rayon::prelude::*;

pub(super) use options::encoding;
pub use options::{Footer, Header};

use self::chunks::Fault;
use self::layout::Layout;
use self::piece::{Rules, Seen};
use self::scan::{LINE, Part, Scan};
use super::files::{Columns, Input};
use super::{Read, typing};
use crate::names::{as_strs, fold, quoted};
use crate::table::{Batch, Convention, Places, Spelling, in_order, widen};
use crate::{Context, Error, Result, Table};

pub(super) fn read(read: &Read, files: &[Input], context: &Context) -> Result<Table> {
    let layouts = in_order(files.par_iter().map(|file| Layout::detect(read, file)))?;
    layouts.iter().flat_map(|layout| &layout.notes).for_each(|note| context.note(note));
    let columns = Columns::line_up(
        read,
        &files.iter().zip(&layouts).map(|(file, layout)| (file, as_strs(&layout.headings))).collect::<Vec<_>>(),
    )?;
    if columns.names.is_empty() {
        return Err(
            Error::data(format!("{} is empty", files[0].name)).remedy("a table needs at least a line of headings")
        );
    }
    let is_stated = |name: &str| read.types.keys().any(|stated| fold(stated) == fold(name));
    let is_text: Vec<_> = columns.names.iter().map(|name| AtomicBool::new(is_stated(name))).collect();
    let bytes: u64 = files.iter().filter_map(|file| Some(file.path.metadata().ok()?.len())).sum();
    let scan = |at: usize| {
        let named = columns.slots[at].iter().map(|&slot| (columns.names[slot].as_str(), &is_text[slot]));
        Scan {
            read,
            context,
            file: &files[at],
            layout: &layouts[at],
            columns: named.collect(),
            byte_share: 1.0 / bytes as f64,
        }
    };
    let scans: Vec<_> = (0..files.len()).map(scan).collect();

    let mut parts = Vec::new();
    for scanned in scans.par_iter().map(Scan::parts).collect::<Vec<_>>() {
        let (file_parts, rejects, note) = scanned?;
        rejects.into_iter().try_for_each(|reject| context.set_aside(reject))?;
        note.into_iter().for_each(|note| context.note(note));
        parts.push(file_parts);
    }
    let rules = Rules { decimal: read.decimal, may_use_commas: scans.iter().any(|scan| scan.rules().may_use_commas) };
    let plans = decide(&columns, &parts, rules)?;
    plans.iter().zip(&is_text).for_each(|(plan, is_text)| is_text.store(plan.dtype.is_string(), Relaxed));
    in_order(scans.par_iter().zip(&mut parts).zip(&columns.slots).map(|((scan, parts), slots)| {
        scan.refresh(parts, |part| {
            part.seen
                .iter()
                .zip(slots)
                .any(|(seen, &slot)| plans[slot].dtype.is_string() && (seen.has_numbers || seen.has_dates))
        })
    }))?;

    let places: Vec<_> = files.iter().map(|file| Places::new(context.store, &file.name, "line")).collect();
    let mut parts: Vec<_> = parts
        .into_iter()
        .zip(&places)
        .flat_map(|(parts, &places)| parts.into_iter().map(move |part| (part.batch, part.first_line, places)))
        .collect();
    if parts.is_empty() {
        parts.push((
            context
                .store
                .hold(DataFrame::empty_with_schema(&Schema::from_iter([Field::new(LINE.into(), DataType::UInt32)])))?,
            0,
            places[0],
        ));
    }
    let batches = parts
        .into_par_iter()
        .map(|(batch, first_line, places)| context.store.hold(conform(batch, first_line, places, &plans)?));
    let mut table = Table::from_batches(context.store, in_order(batches)?)?;
    let of_file = |scan: &Scan| Convention { points_may_group: scan.rules().may_use_commas, ..read.convention() };
    let mut convention = Convention::shared(scans.iter().filter(|scan| scan.columns.len() > 1).map(of_file));
    (convention.decimal, convention.dates) = (read.decimal, read.dates);
    table.set_convention(convention);

    plans.iter().filter(|plan| !plan.dtype.is_string()).for_each(|plan| context.note_missing(plan.name, plan.missing));
    for plan in plans.iter().filter(|plan| plan.spelling.is_some_and(|flags| flags & Spelling::CLASHING != 0)) {
        context.note(format!("{} spells one number in two ways, as codes do, so keys and outputs keep its text; if it holds amounts, add `parse_money`", quoted(plan.name)));
    }
    let undecided: Vec<_> =
        plans.iter().filter(|plan| plan.dtype.is_string() && !is_stated(plan.name)).map(|plan| plan.name).collect();
    let mut table = drop_margins(typing::infer(table, &undecided, context)?, &layouts, &columns)?;
    table.traits.partial = columns.partial.clone();
    Ok(table)
}

fn bad_quote(line: u32) -> Fault {
    Fault {
        line: line as usize,
        problem: "a quote opens a cell and does not close it".to_owned(),
        remedy: "close the quote, and double each quote inside the cell",
    }
}

/// What one column is to be.
struct Plan<'a> {
    name: &'a str,
    dtype: DataType,
    missing: usize,
    /// The flags of its spelling column, if it needs one.
    spelling: Option<u8>,
}

fn decide<'a>(columns: &'a Columns, parts: &[Vec<Part>], rules: Rules) -> Result<Vec<Plan<'a>>> {
    let mut seen = vec![Seen::default(); columns.names.len()];
    for (parts, slots) in parts.iter().zip(&columns.slots) {
        for (piece, &slot) in parts.iter().flat_map(|part| part.seen.iter().zip(slots)) {
            seen[slot] = seen[slot].merge(*piece);
        }
    }
    let plan = |(name, seen): (&'a String, Seen)| {
        let dtype = seen.dtype(rules);
        let mut spelling = None;
        if let DataType::Decimal(..) = dtype {
            let may_clash = seen.is_padded && seen.has_mixed_fractions();
            let clashes =
                may_clash && in_order(parts.par_iter().map(|parts| clashes(parts, name, &dtype)))?.contains(&true);
            let flags =
                if clashes { Spelling::CLASHING } else { 0 } | if seen.is_unsure(rules) { Spelling::UNSURE } else { 0 };
            spelling = (flags != 0 || seen.has_mixed_places()).then_some(flags);
        }
        Ok(Plan { name, dtype, missing: seen.missing, spelling })
    };
    columns.names.iter().zip(seen).map(plan).collect()
}

/// Whether one file writes a number with fractions of two lengths. Two files may simply differ in style.
fn clashes(parts: &[Part], name: &str, dtype: &DataType) -> Result<bool> {
    let mut places_by_number = HashMap::with_hasher(foldhash::fast::RandomState::default());
    for part in parts {
        let frame = part.batch.load()?;
        let Ok(spellings) = frame.column(&Spelling::column(name)) else { continue };
        let numbers = widen(frame.column(name)?, dtype)?;
        let mut fractions = numbers
            .decimal()?
            .physical()
            .iter()
            .zip(spellings.u8()?.into_no_null_iter())
            .filter(|(_, places)| *places > 0);
        if fractions.any(|(number, places)| *places_by_number.entry(number).or_insert(places) != places) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A part in the table's columns and types.
fn conform(batch: Batch, first_line: usize, places: Places, plans: &[Plan]) -> Result<DataFrame> {
    let (frame, rows) = (batch.load()?, batch.rows);
    let (mut columns, mut hidden) = (Vec::new(), Vec::new());
    for plan in plans {
        // Text in a typed column is all words for missing values.
        let values =
            frame.column(plan.name).ok().filter(|values| !values.dtype().is_string() || plan.dtype.is_string());
        columns.push(values.map_or_else(
            || Ok(Column::full_null(plan.name.into(), rows, &plan.dtype)),
            |values| widen(values, &plan.dtype),
        )?);
        if let Some(flags) = plan.spelling {
            let name = Spelling::column(plan.name);
            hidden.push(match frame.column(&name) {
                Ok(places) => places.u8()?.apply_values(|places| places | flags).into_column(),
                Err(_) => UInt8Chunked::full(name.into(), flags, rows).into_column(),
            });
        }
    }
    hidden.push(places.column(frame.column(LINE)?.u32()?.into_no_null_iter().map(|line| first_line + line as usize)));
    columns.extend(hidden);
    Ok(DataFrame::new(rows, columns)?)
}

/// Drops the columns with neither a heading nor a value, which spare separators leave behind.
fn drop_margins(table: Table, layouts: &[Layout], columns: &Columns) -> Result<Table> {
    let mut has_heading = vec![false; columns.names.len()];
    for (layout, slots) in layouts.iter().zip(&columns.slots) {
        let is_headless = layout.headings.iter().all(String::is_empty);
        layout
            .headings
            .iter()
            .zip(slots)
            .for_each(|(heading, &slot)| has_heading[slot] |= is_headless || !heading.is_empty());
    }
    let mut kept = Vec::new();
    for (name, has_heading) in columns.names.iter().zip(has_heading) {
        if has_heading || table.null_count(name)? < table.rows() {
            kept.push(name);
        }
    }
    if kept.len() == columns.names.len() { Ok(table) } else { table.select(&kept) }
}
