//! Text files and sheets, by one set of rules.
//!
//! Each chunk of rows is typed on its own. A column's type is then decided from all of its pieces,
//! and only the chunks that were typed too early are read again, as text.

pub(super) mod cells;
mod footer;
pub(super) mod layout;
mod marks;
mod options;
pub(super) mod piece;
mod plan;
pub(super) mod scan;

use polars::prelude::*;
use rayon::prelude::*;

pub(super) use footer::UNCOMPUTED;
pub(super) use marks::Marks;
pub use options::{Footer, Header};
pub(super) use piece::{Rules, Seen};

use self::plan::Plan;
use self::scan::{Again, LINE, Part, Pass, Scanned};
use super::columns::Columns;
use super::input::Input;
use super::{Read, csv, excel, typing};
use crate::names::{as_strs, quoted};
use crate::parallel::in_order;
use crate::table::{FooterTotal, Places, RESPELLED, Spelling};
use crate::{Context, Error, Format, Result, Table};

fn scan(file: &Input, pass: Pass) -> Result<Vec<Scanned>> {
    if file.format == Format::Excel { excel::scan(file, pass) } else { Ok(vec![csv::scan(file, pass)?]) }
}

pub(super) fn read(read: &Read, files: &[Input], context: &Context) -> Result<Table> {
    context.store.expect(files.iter().map(Input::unpacked_bytes).sum());
    let pass = Pass { read, context, share: 1.0 / files.len() as f64, again: None };
    let (mut inputs, mut grids) = (Vec::new(), Vec::new());
    for (file, scanned) in
        files.iter().zip(files.par_iter().with_max_len(1).map(|file| scan(file, pass)).collect::<Vec<_>>())
    {
        for mut grid in scanned? {
            grid.rejects.drain(..).try_for_each(|reject| context.set_aside(reject))?;
            grid.notes.drain(..).for_each(|note| context.note(note));
            inputs.push(file);
            grids.push(grid);
        }
    }
    let headings: Vec<_> = grids.iter().map(|grid| (grid.origin.to_string(), as_strs(&grid.headings))).collect();
    let columns = Columns::line_up(read, &headings)?;
    if columns.names.is_empty() {
        let problem = Error::data(format!("{} is empty", files[0].name));
        return Err(problem.remedy("a table needs at least a line of headings"));
    }
    let plans = Plan::all(read, &columns, &grids)?;
    let with_slots = grids.par_iter_mut().zip(&columns.slots);
    in_order(with_slots.zip(inputs).map(|((grid, slots), file)| {
        refresh(grid, file, pass, slots.iter().map(|&slot| plans[slot].dtype.is_string()).collect())
    }))?;

    let footer = |(grid, slots): (&Scanned, &Vec<usize>)| {
        let total = |&(at, total): &(usize, _)| FooterTotal {
            origin: grid.origin.to_string(),
            column: columns.names[slots[at]].clone(),
            total,
        };
        grid.totals.iter().map(total).collect::<Vec<_>>()
    };
    let footers = grids.iter().zip(&columns.slots).flat_map(footer).collect();
    let mut table = assemble(grids, &columns, &plans, context)?;
    let plans: Vec<_> = plans.iter().filter(|plan| !plan.is_margin).collect();
    table.traits.conventions = plans.iter().map(|plan| (plan.name.to_owned(), plan.convention)).collect();
    plans.iter().filter(|plan| !plan.dtype.is_string()).for_each(|plan| context.note_missing(plan.name, plan.missing));
    for plan in plans.iter().filter(|plan| plan.spelling.is_some_and(|flags| flags & Spelling::CLASHING != 0)) {
        context.note(format!("{} spells one number in two ways, as codes do, so keys and outputs keep its text; if it holds amounts, add `parse_money`", quoted(plan.name)));
    }
    let respelled = plans.iter().filter(|plan| plan.is_respelled);
    table.traits.natives = respelled.map(|plan| (plan.name.to_owned(), RESPELLED.to_owned())).collect();
    let mut table = typing::infer(read, table, context)?;
    (table.traits.partial, table.traits.footers) = (columns.partial.clone(), footers);
    Ok(table)
}

/// Reads again the parts that have typed what is now known to be text.
fn refresh(grid: &mut Scanned, file: &Input, pass: Pass, is_text: Vec<bool>) -> Result<()> {
    let is_stale = |part: &&Part| part.seen.iter().zip(&is_text).any(|(seen, &is_text)| is_text && seen.is_typed());
    let chunks = grid.parts.iter().filter(is_stale).map(|part| part.id.0).collect();
    let again = Again { sheet: grid.origin.sheet.as_deref(), chunks, is_text: is_text.clone() };
    if again.chunks.is_empty() {
        return Ok(());
    }
    let fresh = scan(file, Pass { again: Some(&again), share: 0.0, ..pass })?;
    for fresh in fresh.into_iter().flat_map(|grid| grid.parts) {
        if let Ok(at) = grid.parts.binary_search_by_key(&fresh.id, |part| part.id)
            && grid.parts[at].batch.rows == fresh.batch.rows
        {
            (grid.parts[at].batch, grid.parts[at].seen) = (fresh.batch, fresh.seen);
        }
    }
    if grid.parts.iter().any(|part| is_stale(&part)) {
        return Err(file.changed());
    }
    Ok(())
}

/// All parts, in the table's columns and types. A column that is right as it is stays where it is.
fn assemble(grids: Vec<Scanned>, columns: &Columns, plans: &[Plan], context: &Context) -> Result<Table> {
    let no_rows = DataFrame::empty_with_schema(&Schema::from_iter([Field::new(LINE.into(), DataType::UInt32)]));
    let mut parts = Vec::new();
    for (grid, slots) in grids.into_iter().zip(&columns.slots) {
        let places = Places::new(context.store, grid.origin);
        let mut positions = vec![String::new(); plans.len()];
        slots.iter().enumerate().for_each(|(at, &slot)| positions[slot] = at.to_string());
        let positions = Arc::new(positions);
        if parts.is_empty() {
            parts.push((context.store.hold(no_rows.clone())?, 0, places, positions.clone()));
        }
        parts.extend(grid.parts.into_iter().map(|part| (part.batch, part.first_line, places, positions.clone())));
    }
    let spellings = plans.iter().filter(|plan| plan.spelling.is_some()).map(|plan| Spelling::column(plan.name));
    let order: Vec<_> =
        plans.iter().filter(|plan| !plan.is_margin).map(|plan| plan.name.to_owned()).chain(spellings).collect();
    let batches = parts.into_par_iter().map(|(batch, first_line, places, positions)| {
        let wanted = plans.iter().zip(positions.iter()).filter(|(plan, _)| !plan.is_margin);
        let (right, others): (Vec<_>, Vec<_>) = wanted
            .partition(|(plan, position)| plan.spelling.is_none() && batch.schema.get(position) == Some(&plan.dtype));
        let names: Vec<_> =
            others.iter().flat_map(|&(_, position)| [position.clone(), Spelling::column(position)]).collect();
        let (frame, mut columns) = (batch.narrowed(as_strs(&names)).load()?, Vec::new());
        for (plan, position) in others {
            columns.extend(plan.conform(&frame, position)?);
        }
        let right = batch.renamed(right.into_iter().map(|(plan, position)| (position.as_str(), plan.name)));
        let all = right.beside(&context.store.hold(DataFrame::new(batch.rows, columns)?)?).narrowed(as_strs(&order));
        Ok(all.beside(&places.after(first_line, batch.narrowed([LINE]), context.store)))
    });
    Table::from_batches(context.store, in_order(batches)?)
}
