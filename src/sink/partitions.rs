//! Parquet in a folder for each value of some columns, as in `year=2024/part-0.parquet`.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use polars::prelude::*;
use rayon::prelude::*;

use super::parquet::Parquet;
use super::{Content, Stage};
use crate::format::{PART_FILE, partition_folder, partition_of};
use crate::table::{Batch, group_numbers, in_order};
use crate::{Error, Result, Table};

const MAX_PARTITIONS: usize = 10_000;

pub(super) fn write(stage: &Stage, Content { table, write, .. }: &Content) -> Result<()> {
    let keys = table.columns(&write.partition_by)?;
    let others: Vec<_> = table.names().into_iter().filter(|name| !keys.iter().any(|key| key == name)).collect();
    if others.is_empty() {
        return Err(Error::job("`partition_by` leaves no column for the files")
            .remedy("name fewer")
            .about("partition_by"));
    }
    let too_many = || {
        Error::data(format!("there would be more than {MAX_PARTITIONS} partitions"))
            .remedy("partition by a column with fewer values, such as a year")
            .about("partition_by")
    };
    let split = |frame: &DataFrame, _| {
        let values = keys.iter().map(|key| Table::written(frame, key)).collect::<Result<Vec<_>>>()?;
        let mut groups: Vec<Vec<IdxSize>> = Vec::new();
        for (number, row) in group_numbers(&frame.select(&keys)?)?.into_iter().zip(0..) {
            groups.resize_with(groups.len().max(number as usize + 1), Vec::new);
            groups[number as usize].push(row);
        }
        let part = |rows: Vec<IdxSize>| {
            let folders =
                keys.iter().zip(&values).map(|(key, values)| partition_folder(key, values.get(rows[0] as usize)));
            Ok((folders.collect::<PathBuf>(), table.hold(frame.take(&IdxCa::from_vec("".into(), rows))?)?))
        };
        if groups.len() > MAX_PARTITIONS {
            Err(too_many())
        } else {
            groups.into_iter().map(part).collect::<Result<Vec<_>>>()
        }
    };
    let mut partitions = IndexMap::<PathBuf, Vec<Batch>>::new();
    for (folder, batch) in table.survey(split)?.into_iter().flatten() {
        partitions.entry(folder).or_default().push(batch);
    }
    if partitions.len() > MAX_PARTITIONS {
        return Err(too_many());
    }
    let root = stage.folder(&is_ours)?;
    let parquet = Parquet::new(table, &if partitions.is_empty() { table.names() } else { others }, write)?;
    let write = |folder: &Path, rows: &Table| {
        let file = fs::create_dir_all(folder).and_then(|()| fs::File::create(folder.join(PART_FILE)));
        let file = file.map_err(|cause| stage.failed(cause))?;
        parquet.write(rows, &file, stage)?;
        file.sync_all().map_err(|cause| stage.failed(cause))
    };
    if partitions.is_empty() {
        return write(&root, table);
    }
    let partitions = Vec::from_iter(partitions).into_par_iter();
    in_order(partitions.map(|(folder, batches)| write(&root.join(folder), &table.with_batches(batches)?))).map(drop)
}

/// Whether an earlier run wrote this file or folder.
fn is_ours(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() { partition_of(&name).is_some() } else { name == PART_FILE || name == ".DS_Store" }
}
