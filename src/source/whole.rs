//! Files that each give a table of their own, read in parallel and stacked by column name.

use rayon::prelude::*;

use super::columns::Columns;
use super::input::Input;
use super::{Read, columnar, json, typing};
use crate::parallel::in_order;
use crate::value::Conversion;
use crate::{ColumnType, Context, Error, Format, Result, Table};

pub(super) fn read(read: &Read, files: &[Input], context: &Context) -> Result<Table> {
    context.store.expect(files.iter().filter(|file| file.format != Format::Parquet).map(Input::unpacked_bytes).sum());
    let is_json = |file: &Input| matches!(file.format, Format::Json | Format::JsonLines);
    let read_file = |file: &Input| {
        let table = if is_json(file) {
            json::read(read, file, files.len() == 1, context)
        } else {
            columnar::read(read, file, context)
        };
        context.advance(1.0 / files.len() as f64);
        table
    };
    // JSON reports its rejects as it goes, and is parallel within each file.
    let tables = match files.iter().any(is_json) {
        true => files.iter().map(read_file).collect::<Result<Vec<_>>>()?,
        false => in_order(files.par_iter().map(read_file))?,
    };
    let headings: Vec<_> = files.iter().zip(&tables).map(|(file, table)| (file.name.clone(), table.names())).collect();
    let columns = Columns::line_up(read, &headings)?;
    if columns.names.is_empty() {
        return Err(
            Error::data(format!("{} has no records", files[0].name)).remedy("a table needs at least one column")
        );
    }
    let rename = |(table, slots): (Table, &Vec<usize>)| {
        let names = table.names().into_iter().zip(slots);
        let names: Vec<_> = names.map(|(old, &slot)| (old.to_owned(), columns.names[slot].clone())).collect();
        table.project(&names)
    };
    let tables = tables.into_iter().zip(&columns.slots).filter(|(_, slots)| !slots.is_empty()).map(rename);
    let mut table = with_typed_partitions(Table::stack(&tables.collect::<Result<Vec<_>>>()?)?, &files[0])?;
    if files.iter().any(is_json) {
        // A field that only some records have is usual, and so is one that only some files have.
        return typing::infer(read, table, context);
    }
    table.traits.partial = columns.partial;
    Ok(table)
}

/// Folder names are text, but mostly hold numbers or dates.
fn with_typed_partitions(table: Table, file: &Input) -> Result<Table> {
    let mut converted = Vec::new();
    let is_added =
        |name: &str| table.schema().get(name).is_some_and(|dtype| dtype.is_string()) && !columnar::has_own(file, name);
    for (name, _) in columnar::partitions(file).filter(|(name, _)| is_added(name)) {
        let is_whole = table.holds_plain_numbers(&name)? && !table.sample(&name)?.iter().any(|text| text.contains('.'));
        let target = if is_whole { ColumnType::Integer } else { ColumnType::Date };
        let conversion = Conversion::to(target, &table, &name)?;
        let is_date = |text: &String| crate::value::iso_date(text).is_some();
        if conversion.bad.rows.is_empty()
            && conversion.missing == 0
            && (target == ColumnType::Integer || table.sample(&name)?.iter().all(is_date))
        {
            converted.push(conversion.expr);
        }
    }
    table.with_columns(converted)
}
