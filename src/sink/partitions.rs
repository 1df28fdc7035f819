//! Parquet in a folder for each value of some columns, as in `year=2024/part-0.parquet`.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use polars::prelude::*;

use super::parquet::Parquet;
use super::{Content, Stage};
use crate::format::{PART_FILE, partition_folder, partition_of};
use crate::names::as_strs;
use crate::parallel::{at_once, in_turn};
use crate::table::Numbering;
use crate::{Error, Result, Table};

const MAX_PARTITIONS: usize = 10_000;

/// A disk takes many in about the time of one.
const SYNCS_AT_ONCE: usize = 16;

pub(super) fn write(stage: &Stage, &Content { table, write, .. }: &Content) -> Result<()> {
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
    // A batch's folders, and the number of each row's among them.
    let folders_of = |frame: &DataFrame| {
        let groups = Numbering::of(&frame.select(&keys)?)?;
        if groups.firsts.len() > MAX_PARTITIONS {
            return Err(too_many());
        }
        let firsts = frame.take(&IdxCa::from_vec("".into(), groups.firsts))?;
        let values = keys.iter().map(|key| Table::written(&firsts, key)).collect::<Result<Vec<_>>>()?;
        let folder =
            |row| keys.iter().zip(&values).map(|(key, values)| partition_folder(key, values.get(row))).collect();
        Ok(((0..firsts.height()).map(folder).collect::<Vec<PathBuf>>(), groups.numbers))
    };
    let folders = table.only(&as_strs(&keys)).survey(|frame, _| Ok(folders_of(frame)?.0))?;
    let folders: IndexSet<_> = folders.into_iter().flatten().collect();
    if folders.len() > MAX_PARTITIONS {
        return Err(too_many());
    }
    let root = stage.folder(&is_ours)?;
    let parquet = Parquet::new(table, &if folders.is_empty() { table.names() } else { others }, write)?;
    let write = |folder: &Path, rows: &Table| {
        let file = fs::create_dir_all(folder).and_then(|()| fs::File::create(folder.join(PART_FILE)));
        let file = file.map_err(|cause| stage.failed(cause))?;
        parquet.write(rows, &file, stage).map(|()| folder.join(PART_FILE))
    };
    let sync = |path: &PathBuf| {
        fs::File::options()
            .append(true)
            .open(path)
            .and_then(|file| file.sync_all())
            .map_err(|cause| stage.failed(cause))
    };
    if folders.is_empty() {
        return sync(&write(&root, table)?);
    }
    let parts = table.only(&table.names()).deal(folders.len(), |frame, _| {
        let (ours, numbers) = folders_of(frame)?;
        let parts: Vec<_> = ours.iter().filter_map(|folder| folders.get_index_of(folder)).collect();
        Ok(numbers.into_iter().map(|number| parts[number as usize]).collect())
    })?;
    let files = in_turn(folders.iter().zip(parts), |(folder, part)| write(&root.join(folder), &part))?;
    at_once(&files, SYNCS_AT_ONCE, sync).map(drop)
}

/// Whether an earlier run wrote this file or folder.
fn is_ours(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() { partition_of(&name).is_some() } else { name == PART_FILE || name == ".DS_Store" }
}
