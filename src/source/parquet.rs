//! Parquet files, read in parallel and stacked by column name.

use polars::prelude::*;
use rayon::prelude::*;

use super::Read;
use super::files::{Columns, Input};
use crate::table::{Places, in_order};
use crate::{Context, Error, Result, Table};

pub(super) fn read(read: &Read, files: &[Input], context: &Context) -> Result<Table> {
    let read_file = |file: &Input| {
        let table = scan(file, context).map_err(|error| {
            Error::data(format!("cannot read {} as Parquet: {}", file.name, error.message()))
                .remedy("check that the file is whole, and really is Parquet")
        });
        context.advance(1.0 / files.len() as f64);
        table
    };
    let tables = in_order(files.par_iter().map(read_file))?;
    let columns = Columns::line_up(
        read,
        &files.iter().zip(&tables).map(|(file, table)| (file, table.names())).collect::<Vec<_>>(),
    )?;
    let rename = |(table, slots): (Table, &Vec<usize>)| {
        let names: Vec<_> = table
            .names()
            .into_iter()
            .zip(slots)
            .map(|(old, &slot)| (old.to_owned(), columns.names[slot].clone()))
            .collect();
        table.project(&names)
    };
    let mut table = Table::stack(&tables.into_iter().zip(&columns.slots).map(rename).collect::<Result<Vec<_>>>()?)?;
    table.traits.partial = columns.partial;
    Ok(table)
}

fn scan(file: &Input, context: &Context) -> Result<Table> {
    let options = ScanArgsParquet { glob: false, hive_options: HiveOptions::new_disabled(), ..Default::default() };
    let plan = LazyFrame::scan_parquet(PlRefPath::try_from_path(&file.path)?, options)?;
    let places = Places::new(context.store, &file.name, "row");
    Table::from_plan(context.store, plan)?.map(|frame, first| {
        let plain = |column: &Column| match column.dtype() {
            DataType::Extension(..) => Ok(column.as_materialized_series().to_storage().clone().into_column()),
            dtype if dtype.is_categorical() || dtype.is_enum() => column.cast(&DataType::String),
            _ => Ok(column.clone()),
        };
        let mut columns = frame.columns().iter().map(plain).collect::<PolarsResult<Vec<_>>>()?;
        columns.push(places.column(first + 1..=first + frame.height()));
        Ok(DataFrame::new(frame.height(), columns)?)
    })
}
