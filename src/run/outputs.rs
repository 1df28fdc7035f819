//! Which files a job writes, and whether it may.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::additions::holds_review;
use crate::consolidate::{is_answered_review, is_unanswered_review};
use crate::format::resolve;
use crate::job::{Located, Origin};
use crate::names::{fold, quoted};
use crate::sink::Write;
use crate::source::Files;
use crate::{Error, Format, Job, Result};

/// One file, with the tables that go into it.
pub struct Output<'a> {
    /// With links followed. `-` for standard output.
    pub path: PathBuf,
    pub tables: Vec<(&'a str, &'a Located<Write>)>,
}

/// In the order of their first mention.
pub fn plan(job: &Job) -> Result<Vec<Output<'_>>> {
    let reads = job
        .tables
        .iter()
        .filter_map(|(name, table)| if let Origin::Read(read) = &*table.origin { Some((name, read)) } else { None });
    let sources: Vec<_> = reads.map(|(name, read)| (name, Files::named(read, &job.folder))).collect();
    let decisions = job.tables.values().filter_map(|table| Some(&table.consolidation()?.decisions));
    let decisions: Vec<_> = decisions.flatten().map(|read| Files::named(read, &job.folder)).collect();
    let is_decisions = |path: &PathBuf| decisions.iter().any(|files| files.include(path));
    let gets_review = |write: &Write| {
        job.tables
            .iter()
            .any(|(name, table)| holds_review(job, name) && table.writes.iter().any(|other| other.path == write.path))
    };
    let mut outputs: IndexMap<PathBuf, Vec<(&str, &Located<Write>)>> = IndexMap::new();
    let mut mistakes = Vec::new();
    for (name, write) in
        job.tables.iter().flat_map(|(name, table)| table.writes.iter().map(move |write| (name.as_str(), write)))
    {
        let (path, shown) = (job.folder.join(&write.path), write.path.display());
        let sharers =
            outputs.entry(if write.is_standard_output() { write.path.clone() } else { resolve(&path) }).or_default();
        let is_workbook = |write: &Write| write.format().is_ok_and(|format| format == Format::Excel);
        let clashes = |(other, theirs): &&(&str, &Located<Write>)| {
            !is_workbook(write)
                || !is_workbook(theirs)
                || fold(&theirs.sheet_for(other)) == fold(&write.sheet_for(name))
        };
        let mistake = if let Some((other, _)) = sharers.iter().find(clashes) {
            Error::job(format!("{} and {} would both be written to {shown}", quoted(other), quoted(name)))
                .remedy("give each its own path, or its own `sheet` of a workbook")
        } else if let Some((reader, _)) =
            sources.iter().find(|(_, files)| !write.is_standard_output() && files.include(&path))
        {
            Error::job(format!("the output {shown} is also a source of table {}", quoted(reader)))
                .remedy("write it elsewhere: a job never overwrites or reads back its own files")
        } else if is_decisions(&path) && !(gets_review(write) && is_unanswered_review(&path)) {
            Error::job(format!("the output {shown} is also a file of `decisions`")).remedy("write it elsewhere")
        } else if job.tables.values().any(|table| table.consolidation().is_some()) && is_answered_review(&path) {
            Error::job(format!("the output {shown} is a review with answers in it")).remedy("write it elsewhere")
        } else if job
            .file
            .as_ref()
            .is_some_and(|(file, _)| same_file::is_same_file(file, resolve(&path)).unwrap_or(false))
        {
            Error::job(format!("the output {shown} is the job file")).remedy("write it elsewhere")
        } else {
            sharers.push((name, write));
            continue;
        };
        mistakes.push(write.locate(mistake));
    }
    Error::gather(mistakes)?;
    Ok(outputs.into_iter().map(|(path, tables)| Output { path, tables }).collect())
}
