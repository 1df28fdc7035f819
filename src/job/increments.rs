//! Which tables hold only new rows, and what a job may not do with them.

use std::path::PathBuf;

use super::{CHANGES, Job, Origin, REJECTS};
use crate::format::locate;
use crate::names::quoted;
use crate::sink::{INCREMENT, Mode, Write};
use crate::source::Read;
use crate::step::Reach;
use crate::{Error, Result};

const WHOLE_REMEDY: &str = "upsert the new rows into a database, and do this in a job that reads the whole table back";

pub struct IncrementalSource<'a> {
    pub name: &'a str,
    /// What it reads by a cursor, and the databases that its rows go to.
    pub scope: Vec<String>,
    pub appends: bool,
}

impl Job {
    fn incremental_read(&self, name: &str) -> Option<&Read> {
        match &*self.tables.get(name)?.origin {
            Origin::Read(read) if read.increments().is_some() => Some(read),
            _ => None,
        }
    }

    /// The incremental sources that a table or a side table is made from.
    pub(crate) fn increments_in<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        self.needed([name]).into_iter().filter(|name| self.incremental_read(name).is_some()).collect()
    }

    /// The destinations of a table and of all that are made from it.
    fn writes_from<'a>(&'a self, source: &'a str) -> impl Iterator<Item = (&'a str, &'a Write)> {
        let tables = self.tables.iter().filter(move |(name, _)| self.needed([name.as_str()]).contains(source));
        tables.flat_map(|(name, table)| table.writes.iter().map(move |write| (name.as_str(), &**write)))
    }

    /// Rejects and changes are lists of what happened, in which a row may stand twice.
    fn holds_rejects(&self, name: &str) -> bool {
        matches!(&*self.tables[name].origin, Origin::From(inputs) if inputs.iter().all(|input| input.split_once('.').is_some_and(|(_, side)| [REJECTS, CHANGES].contains(&side))))
    }

    fn is_appended(&self, source: &str) -> bool {
        self.writes_from(source).any(|(name, write)| write.appends() && !self.holds_rejects(name))
    }

    pub(crate) fn incremental_sources(&self) -> Vec<IncrementalSource<'_>> {
        let source = |name: &'_ String| {
            let read = self.incremental_read(name)?;
            let databases = self.writes_from(name).filter(|(_, write)| write.database.is_some());
            let mut scope: Vec<_> =
                databases.map(|(table, write)| write.shown(table, "".as_ref()).display().to_string()).collect();
            scope.sort();
            Some(([Vec::from_iter(read.scope()), scope].concat(), self.is_appended(name)))
        };
        self.tables
            .keys()
            .filter_map(|name| source(name).map(|(scope, appends)| IncrementalSource { name, scope, appends }))
            .collect()
    }

    /// `None` unless the job has an incremental source.
    pub(crate) fn state_path(&self) -> Result<Option<PathBuf>> {
        if self.tables.keys().all(|name| self.incremental_read(name).is_none()) {
            return Ok(None);
        }
        let beside_job = || Some(self.file.as_ref()?.0.with_extension("state.json"));
        let path = self.state.as_ref().map(|path| locate(&self.folder, path)).or_else(beside_job);
        path.map(Some)
            .ok_or_else(|| Error::job("`incremental` has no file to remember in").remedy("name one with `Job::state`"))
    }

    /// Refuses what would give another result than a run on all rows.
    pub(super) fn check_increments(&self) -> Result<()> {
        let mut mistakes = Vec::new();
        let first_in = |name: &str| self.increments_in(name).first().map(|source| quoted(source));
        let needs_all = |what: &str, source: &str| {
            Error::job(format!("{what} needs all rows, but {source} is incremental and gives only the new ones"))
                .remedy(WHOLE_REMEDY)
        };
        for (name, table) in &self.tables {
            let own = self
                .incremental_read(name)
                .map(|_| quoted(name))
                .or_else(|| table.origin.inputs().into_iter().find_map(first_in));
            let mut found = Vec::new();
            let whole_input = match &*table.origin {
                Origin::Consolidate(_) => own.clone(),
                Origin::Sql(sql) => {
                    table.origin.inputs().into_iter().filter(|input| !sql.goes_row_by_row(input)).find_map(first_in)
                }
                _ => None,
            };
            found.extend(
                whole_input
                    .map(|source| table.origin.locate(needs_all(&format!("this `{}`", table.origin.name()), &source))),
            );
            for step in &table.steps {
                let is_safe = match step.reach() {
                    Reach::Row => true,
                    Reach::Key => !self.is_appended(name),
                    Reach::Table => false,
                };
                let source = own.clone().filter(|_| !is_safe).or_else(|| step.tables().into_iter().find_map(first_in));
                found.extend(source.map(|source| step.locate(needs_all(&format!("this `{}`", step.name()), &source))));
            }
            let sources = self.increments_in(name);
            let by_cursor = sources.iter().find(|source| self.incremental_read(source).is_some_and(Read::overlaps));
            for write in &table.writes {
                let mistake = match (sources.first().map(|source| quoted(source)), write.mode) {
                    (None, _) if write.is_numbered() => {
                        Error::job(format!("{INCREMENT} stands in the path of a table that is not incremental"))
                            .remedy("remove it")
                    }
                    (None, _) | (_, Some(Mode::Upsert)) => continue,
                    _ if write.is_standard_output() => continue,
                    _ if write.appends() => match by_cursor.filter(|_| !self.holds_rejects(name)) {
                        None => continue,
                        Some(source) => Error::job(format!(
                            "the cursor of {} reads its last rows again, so they would be kept twice",
                            quoted(source)
                        ))
                        .remedy("write to a database with `mode: upsert` and a `key`"),
                    },
                    (Some(source), _) if write.database.is_some() => Error::job(format!(
                        "{source} is incremental, but this `mode` takes its new rows for the whole table"
                    ))
                    .remedy("use `mode: upsert`, or `append` for files"),
                    (Some(source), _) => {
                        Error::job(format!("{source} is incremental, so its new rows would replace the whole file"))
                            .remedy(format!(
                                "write to a database, or put {INCREMENT} in the path for a new file each run"
                            ))
                    }
                };
                found.push(write.locate(mistake));
            }
            mistakes.extend(found.into_iter().map(|mistake| mistake.within(&format!("table {}", quoted(name)))));
        }
        Error::gather(mistakes)
    }
}
