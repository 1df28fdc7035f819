//! Parquet and Arrow IPC, which bring their own types.

use std::collections::BTreeMap;
use std::fs::File;

use polars::prelude::*;

use super::input::Input;
use crate::format::{NATIVE_TYPES, partition_of};
use crate::table::{Origin, Places};
use crate::{Context, Error, Format, Result, Table};

pub(super) fn read(file: &Input, context: &Context) -> Result<Table> {
    let kind = if file.format == Format::Parquet { "Parquet" } else { "an Arrow IPC file" };
    scan(file, context).map_err(|error| {
        Error::data(format!("cannot read {} as {kind}: {}", file.name, error.message()))
            .remedy(format!("check that the file is whole, and really is {kind}"))
    })
}

/// The columns that a file's folders name, as in `year=2024/`, with their values.
pub(super) fn partitions(file: &Input) -> impl Iterator<Item = (String, Option<String>)> {
    std::path::Path::new(&file.name).parent().into_iter().flatten().filter_map(|folder| partition_of(folder.to_str()?))
}

fn native_types(file: &Input) -> Option<BTreeMap<String, String>> {
    let mut reader = ParquetReader::new(File::open(&file.path).ok().filter(|_| file.format == Format::Parquet)?);
    let entry =
        reader.get_metadata().ok()?.key_value_metadata().as_ref()?.iter().find(|entry| entry.key == NATIVE_TYPES)?;
    serde_json::from_str(entry.value.as_ref()?).ok()
}

fn scan(file: &Input, context: &Context) -> Result<Table> {
    let (path, hive_options) = (PlRefPath::try_from_path(&file.path)?, HiveOptions::new_disabled());
    let mut plan = if file.format == Format::Parquet {
        LazyFrame::scan_parquet(path, ScanArgsParquet { glob: false, hive_options, ..Default::default() })?
    } else {
        LazyFrame::scan_ipc(
            path,
            Default::default(),
            UnifiedScanArgs { glob: false, hive_options, ..Default::default() },
        )?
    };
    let schema = plan.collect_schema()?;
    let partitions: Vec<_> = partitions(file).filter(|(name, _)| !schema.contains(name)).collect();
    let places = Places::new(context.store, Origin::new(&file.name, "row"));
    let mut table = Table::from_plan(context.store, plan)?;
    table.traits.natives = native_types(file).unwrap_or_default();
    table.map(|frame, first| {
        let plain = |column: &Column| match column.dtype() {
            DataType::Extension(..) => Ok(column.as_materialized_series().to_storage().clone().into_column()),
            dtype if dtype.is_categorical() || dtype.is_enum() => column.cast(&DataType::String),
            _ => Ok(column.clone()),
        };
        let mut columns = frame.columns().iter().map(plain).collect::<PolarsResult<Vec<_>>>()?;
        let constant = |(name, value): &(String, Option<String>)| {
            Column::new(name.into(), [value.as_deref()]).new_from_index(0, frame.height())
        };
        columns.extend(partitions.iter().map(constant));
        columns.push(places.column(first + 1..=first + frame.height()));
        Ok(DataFrame::new(frame.height(), columns)?)
    })
}
