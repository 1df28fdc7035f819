//! Parquet and Arrow IPC, which bring their own types.

use std::collections::BTreeMap;
use std::fs::File;

use polars::prelude::*;

use super::input::Input;
use super::{Read, row_groups};
use crate::format::{NATIVE_TYPES, partition_of};
use crate::names::{from_headings, quoted};
use crate::table::{Origin, Places, collect, column};
use crate::value::{from_nanos, nanos_per_tick};
use crate::{Context, Error, Format, Result, Table, caught};

const SAMPLE_ROWS: IdxSize = 100;
const LEAST_SLICE_BYTES: usize = 128 << 20;

pub(super) fn read(read: &Read, file: &Input, context: &Context) -> Result<Table> {
    caught(|| scan(read, file, context))
        .map_err(|error| if error.is_of_reading() { error } else { unreadable(file, &error) })
}

pub(super) fn unreadable(file: &Input, error: &Error) -> Error {
    let kind = if file.format == Format::Parquet { "Parquet" } else { "an Arrow IPC file" };
    Error::data(format!("cannot read {} as {kind}: {}", file.name, error.message()))
        .remedy(format!("check that the file is whole, and really is {kind}"))
}

/// In a type that steps know.
pub(super) fn plain(column: Column) -> PolarsResult<Column> {
    match column.dtype() {
        DataType::Extension(..) => Ok(column.as_materialized_series().to_storage().clone().into_column()),
        dtype if dtype.is_categorical() || dtype.is_enum() => column.cast(&DataType::String),
        dtype if let Some(tick) = nanos_per_tick(dtype) => {
            let exists = |ticks: i64| from_nanos(i128::from(ticks) * i128::from(tick)).is_some();
            let ticks = column.to_physical_repr();
            let days = ticks.try_i32().and_then(|days| days.min_max()).map(|(first, last)| (first.into(), last.into()));
            let ends = days.or_else(|| ticks.try_i64()?.min_max());
            let is_in_range = ends.is_none_or(|(first, last)| exists(first) && exists(last));
            polars_ensure!(is_in_range, ComputeError: "column {} has a time that no calendar has", column.name());
            Ok(column)
        }
        _ => Ok(column),
    }
}

/// The columns that a file's folders name, as in `year=2024/`, with their values.
pub(super) fn partitions(file: &Input) -> impl Iterator<Item = (String, Option<String>)> {
    std::path::Path::new(&file.name).parent().into_iter().flatten().filter_map(|folder| partition_of(folder.to_str()?))
}

/// Whether the file has such a column itself.
pub(super) fn has_own(file: &Input, name: &str) -> bool {
    schema(file).is_ok_and(|schema| schema.contains(name))
}

fn schema(file: &Input) -> Result<Arc<ArrowSchema>> {
    let stored = file.open()?;
    Ok(if file.format == Format::Parquet {
        ParquetReader::new(stored).schema()?
    } else {
        IpcReader::new(stored).schema()?
    })
}

/// Its zone, if that is one that no calendar names, such as `+05:30`.
pub(super) fn odd_zone(field: &ArrowField) -> Option<&str> {
    let ArrowDataType::Timestamp(_, Some(zone)) = &field.dtype else { return None };
    TimeZone::opt_try_new(Some(zone.clone())).is_err().then_some(zone)
}

fn native_types(file: &Input) -> Option<BTreeMap<String, String>> {
    let mut reader = ParquetReader::new(File::open(&file.path).ok().filter(|_| file.format == Format::Parquet)?);
    let entry =
        reader.get_metadata().ok()?.key_value_metadata().as_ref()?.iter().find(|entry| entry.key == NATIVE_TYPES)?;
    serde_json::from_str(entry.value.as_ref()?).ok()
}

fn plan(file: &Input) -> Result<LazyFrame> {
    let (path, hive_options) = (PlRefPath::try_from_path(&file.path)?, HiveOptions::new_disabled());
    Ok(if file.format == Format::Parquet {
        LazyFrame::scan_parquet(path, ScanArgsParquet { glob: false, hive_options, ..Default::default() })?
    } else {
        LazyFrame::scan_ipc(
            path,
            Default::default(),
            UnifiedScanArgs { glob: false, hive_options, ..Default::default() },
        )?
    })
}

/// Polars maps a file, and what it has read of that counts as the process's memory until the plan ends.
fn in_slices(plan: LazyFrame, bytes: u64, context: &Context) -> Result<Table> {
    let slices = bytes.div_ceil(context.store.work_bytes().max(LEAST_SLICE_BYTES) as u64) as IdxSize;
    if slices <= 1 {
        return Table::from_plan(context.store, plan);
    }
    let rows = collect(plan.clone().select([len()]))?.columns()[0].idx()?.get(0).unwrap_or(0).div_ceil(slices);
    let slice =
        |nth: IdxSize| Table::from_plan(context.store, plan.clone().slice(i64::from(nth) * i64::from(rows), rows));
    Table::chained((0..slices).map(slice).collect::<Result<_>>()?)
}

/// The columns that the run has no use for, by their headings and their first values. One at least is always read.
fn unused(read: &Read, plan: &LazyFrame, names: &[&str], context: &Context) -> Result<Vec<String>> {
    let headings = from_headings(names.iter().copied());
    let is_unused = |heading: &str, sample: &str| {
        !(context.reads)(read.column_name(heading), sample) && !read.states_type(read.column_name(heading))
    };
    let mut unused: Vec<_> = names.iter().zip(&headings).filter(|(_, heading)| is_unused(heading, "")).collect();
    let texts = plan.clone().collect_schema()?;
    let texts = unused.iter().filter(|(name, _)| texts.get(name).is_some_and(|dtype| !dtype.is_numeric()));
    let texts: Vec<_> = texts.map(|(name, _)| column(name)).collect();
    if !texts.is_empty() {
        let first = collect(plan.clone().select(texts).limit(SAMPLE_ROWS))?;
        let sample = |values: &Column| Some(crate::texts(values).ok()?.iter().flatten().next()?.to_owned());
        unused.retain(|(name, heading)| {
            first.column(name).map_or(true, |values| sample(values).is_some_and(|sample| is_unused(heading, &sample)))
        });
    }
    let skipped = usize::from(unused.len() == names.len());
    Ok(unused.into_iter().skip(skipped).map(|(name, _)| (*name).to_owned()).collect())
}

/// For a file that cannot be deferred. The columns that the run has no use for stay blank.
fn undeferred(read: &Read, file: &Input, schema: &ArrowSchema, context: &Context) -> Result<Table> {
    if let Some((field, zone)) = schema.iter_values().find_map(|field| Some((field, odd_zone(field)?))) {
        return Err(Error::data(format!(
            "column {} has the zone {zone}; save it in UTC or a named zone",
            quoted(&field.name)
        )));
    }
    let (plan, names) = (plan(file)?, Vec::from_iter(schema.iter_names().map(PlSmallStr::as_str)));
    context.store.expect(file.unpacked_bytes());
    let unused = unused(read, &plan, &names, context)?;
    in_slices(plan.drop(by_name(unused, true, false)), file.bytes, context)?.map(|frame, _| {
        let blank = |name: &str| Column::full_null(name.into(), frame.height(), &DataType::Null);
        let columns = names.iter().map(|name| frame.column(name).cloned().map_or_else(|_| Ok(blank(name)), plain));
        Ok(DataFrame::new(frame.height(), columns.collect::<PolarsResult<_>>()?)?)
    })
}

fn scan(read: &Read, file: &Input, context: &Context) -> Result<Table> {
    let schema = schema(file)?;
    let partitions: Vec<_> = partitions(file).filter(|(name, _)| !schema.contains(name)).collect();
    let names = || schema.iter_names().map(PlSmallStr::as_str);
    for (old, new) in names().zip(from_headings(names())).filter(|(old, new)| old != new) {
        context.note(format!("{}: the column {} is read as {}", file.name, quoted(old), quoted(&new)));
    }
    let places = Places::new(context.store, Origin::new(&file.name, "row"));
    let deferred = (file.format == Format::Parquet).then(|| row_groups::deferred(file, context.store));
    let mut table = deferred.transpose()?.flatten().map_or_else(|| undeferred(read, file, &schema, context), Ok)?;
    if context.is_check {
        // No sink will ask for the columns, and a damaged one should show.
        table.frames().try_for_each(|frame| frame.map(drop))?;
    }
    for (name, value) in partitions {
        table = table
            .with_counted(move |rows| Column::new((&name).into(), [value.as_deref()]).new_from_index(0, rows.len()))?;
    }
    table.traits.natives = native_types(file).unwrap_or_default();
    table.with_counted(move |rows| places.column(rows.start + 1..rows.end + 1))
}
