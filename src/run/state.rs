//! The file in which a job's incremental sources keep their bookmarks.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::format::resolve;
use crate::names::quoted;
use crate::objects::{self, Object};
use crate::sink::Stage;
use crate::source::{Bookmark, Since};
use crate::{Error, Job, Result};

const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Default, Deserialize, Serialize)]
struct Stored {
    format_version: u64,
    /// How many runs have been published.
    increment: u64,
    tables: BTreeMap<String, Bookmark>,
}

pub struct State {
    path: PathBuf,
    stored: Stored,
    /// What a run that was cut off while publishing would have stored.
    unfinished: Option<Stored>,
    /// Those of the job's sources that are incremental, and whether their rows are appended somewhere.
    appends: BTreeMap<String, bool>,
    /// Keeps other runs away.
    lock: Option<Stage>,
}

fn read(path: &Path) -> Result<Option<Stored>> {
    let damaged = |cause: &str| {
        Error::data(format!("{} is not a state that can be used: {cause}", path.display()))
            .remedy("restore it, or delete it to read everything again")
    };
    crate::stored::read_json(path, FORMAT_VERSION, damaged)
}

fn write(stage: Stage, stored: &Stored) -> Result<Stage> {
    let text = serde_json::to_string_pretty(stored).map_err(|cause| stage.failed(cause))?;
    writeln!(stage.file(), "{text}").map_err(|cause| stage.failed(cause))?;
    stage.sync().map(|()| stage)
}

impl State {
    /// `None` if the job has no incremental source.
    pub fn open(job: &Job, will_write: bool) -> Result<Option<Self>> {
        let Some(path) = job.state_path()? else { return Ok(None) };
        let lock = will_write.then(|| Stage::claim(&resolve(&path), false)).transpose()?;
        let mut state =
            Self { stored: read(&path)?.unwrap_or_default(), unfinished: None, appends: BTreeMap::new(), lock, path };
        state.unfinished = read(&state.pending())?.filter(|unfinished| unfinished.increment == state.increment());
        for source in job.incremental_sources() {
            let bookmark = state.stored.tables.entry(source.name.to_owned()).or_default();
            if bookmark.scope != source.scope && !bookmark.scope.is_empty() {
                if source.appends {
                    let problem = format!(
                        "the files of {} were appended to {}, and now go to {}",
                        quoted(source.name),
                        bookmark.scope.join(", "),
                        source.scope.join(", ")
                    );
                    let file = state.path.display();
                    return Err(Error::job(problem).remedy(format!(
                        "give other destinations their own `state`; if these are the same, delete `scope` from {file}"
                    )));
                }
                *bookmark = Bookmark::default();
            }
            bookmark.scope = source.scope;
            state.appends.insert(source.name.to_owned(), source.appends);
        }
        Ok(Some(state))
    }

    fn pending(&self) -> PathBuf {
        self.path.with_added_extension("pending")
    }

    /// The number of this run's.
    pub fn increment(&self) -> u64 {
        self.stored.increment + 1
    }

    /// The sources that must first read again exactly what a run that was cut off had read.
    pub fn unfinished(&self) -> Vec<String> {
        let moved = self.unfinished.iter().flat_map(|unfinished| &unfinished.tables);
        moved.filter(|(name, _)| self.appends.contains_key(*name)).map(|(name, _)| name.clone()).collect()
    }

    pub fn since(&self, table: &str) -> Option<Since<'_>> {
        let unfinished = self.unfinished.as_ref().and_then(|unfinished| unfinished.tables.get(table));
        Some(Since { appends: *self.appends.get(table)?, last: self.stored.tables.get(table)?, unfinished })
    }

    /// Stages the next state. Where rows are appended, it first records what is about to be published.
    pub fn prepare(&mut self, bookmarks: BTreeMap<String, Bookmark>) -> Result<Option<Stage>> {
        let Some(lock) = self.lock.take().filter(|_| !bookmarks.is_empty()) else { return Ok(None) };
        let mut next = Stored { format_version: FORMAT_VERSION, increment: self.increment(), tables: bookmarks };
        if next.tables.keys().any(|name| self.appends.get(name) == Some(&true)) {
            write(Stage::claim(&self.pending(), false)?, &next)?.publish()?;
            self.unfinished = Some(next.clone());
        }
        next.tables = self.stored.tables.clone().into_iter().chain(next.tables).collect();
        write(lock, &next).map(Some)
    }

    /// Once the next state is published, a pending one that stays is known by its number for an old one.
    pub fn tidy(&self) {
        match self.pending() {
            _ if self.unfinished.is_none() => {}
            pending if objects::is_object(&pending) => _ = Object::at(&pending).and_then(|pending| pending.delete()),
            pending => _ = std::fs::remove_file(pending),
        }
    }
}
