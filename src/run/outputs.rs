//! What a job writes, and whether it may.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::additions::holds_review;
use crate::consolidate::{is_answered_review, is_unanswered_review};
use crate::format::{extension, resolve};
use crate::job::{Located, Origin};
use crate::names::{fold, quoted};
use crate::sink::Write;
use crate::source::Files;
use crate::{Error, Format, Job, Result};

/// One file with the tables that go into it, or one table of a database.
pub struct Output<'a> {
    /// With links followed. `-` for standard output.
    pub path: PathBuf,
    pub tables: Vec<(&'a str, &'a Located<Write>)>,
}

/// In the order of their first mention.
pub fn plan<'a>(job: &'a Job, report: Option<&Path>) -> Result<Vec<Output<'a>>> {
    let reads = job
        .tables
        .iter()
        .filter_map(|(name, table)| if let Origin::Read(read) = &*table.origin { Some((name, read)) } else { None });
    let sources: Vec<_> = reads.clone().map(|(name, read)| (name, Files::named(read, &job.folder))).collect();
    let decisions = job.tables.values().filter_map(|table| Some(&table.consolidation()?.decisions));
    let decisions: Vec<_> = decisions.flatten().map(|read| Files::named(read, &job.folder)).collect();
    let is_decisions = |path: &PathBuf| decisions.iter().any(|files| files.include(path));
    let gets_review = |write: &Write| {
        job.tables
            .iter()
            .any(|(name, table)| holds_review(job, name) && table.writes.iter().any(|other| other.path == write.path))
    };
    let mut outputs: IndexMap<PathBuf, Vec<(&str, &Located<Write>)>> = IndexMap::new();
    let state = job.state_path()?;
    let urls = reads.filter_map(|(_, read)| read.database.as_ref());
    let urls =
        urls.chain(job.tables.values().flat_map(|table| &table.writes).filter_map(|write| write.database.as_ref()));
    let models = job.tables.values().filter_map(|table| table.consolidation()?.model.as_ref());
    let models = models.map(|path| crate::format::locate(&job.folder, path)).filter(|path| path.exists());
    let kept: Vec<_> = urls
        .filter_map(|url| url.file(&job.folder))
        .chain(state.clone())
        .chain(models)
        .map(|path| resolve(&path))
        .collect();
    let reader_of_state = sources.iter().find(|(_, files)| state.as_ref().is_some_and(|state| files.include(state)));
    let mut mistakes = Vec::from_iter(reader_of_state.map(|(reader, _)| {
        Error::job(format!("table {} would read the job's own state file", quoted(reader)))
            .remedy("name another place for it in `state`")
    }));
    for (name, write) in
        job.tables.iter().flat_map(|(name, table)| table.writes.iter().map(move |write| (name.as_str(), write)))
    {
        let (path, shown) = (write.shown(name, &job.folder), write.shown(name, "".as_ref()));
        let (shown, is_file) = (shown.display(), write.database.is_none() && !write.is_standard_output());
        let sharers = outputs.entry(if is_file { resolve(&path) } else { path.clone() }).or_default();
        let is_workbook = |write: &Write| write.format().is_ok_and(|format| format == Format::Excel);
        let clashes = |(other, theirs): &&(&str, &Located<Write>)| {
            !is_workbook(write)
                || !is_workbook(theirs)
                || fold(&theirs.sheet_for(other)) == fold(&write.sheet_for(name))
        };
        let mistake = if let Some((other, _)) = sharers.iter().find(clashes) {
            let remedy = match write.database {
                Some(_) => "give each its own `table`, or stack them with `from`",
                None => "give each its own path, or its own `sheet` of a workbook",
            };
            Error::job(format!("{} and {} would both be written to {shown}", quoted(other), quoted(name)))
                .remedy(remedy)
        } else if !is_file {
            sharers.push((name, write));
            continue;
        } else if kept.contains(&resolve(&path)) {
            Error::job(format!("the output {shown} is also a database or the state of this job"))
                .remedy("write it elsewhere")
        } else if let Some((reader, _)) = sources.iter().find(|(_, files)| files.include(&path)) {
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
    if let Some(report) = report {
        let is_taken = outputs.contains_key(report) || sources.iter().any(|(_, files)| files.include(report));
        if is_taken || !["html", "htm"].contains(&extension(report).as_str()) {
            mistakes.push(
                Error::job(format!("the report cannot go to {}", report.display()))
                    .remedy("name a file of its own that ends in .html"),
            );
        }
    }
    Error::gather(mistakes)?;
    Ok(outputs.into_iter().map(|(path, tables)| Output { path, tables }).collect())
}
