//! A run's databases: reached before any work, staged with the files, and committed just before those are published.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use indexmap::IndexMap;

use super::outputs::Output;
use super::state::State;
use super::{Event, OutputSummary, RunOptions};
use crate::database::{DatabaseUrl, Server};
use crate::format::resolve;
use crate::names::quoted;
use crate::sink::{self, Destination, Load};
use crate::{Error, Job, Result, Table};

/// One database, with the outputs that go to it.
pub struct Database<'a> {
    url: &'a DatabaseUrl,
    outputs: Vec<&'a Output<'a>>,
}

pub struct Staged<'a> {
    database: &'a Database<'a>,
    destination: Box<dyn Destination>,
    loads: Vec<Load>,
    seconds: f64,
}

/// A wrong password shows here, and not after the tables are made. Those that may fail at the commit come first.
pub fn reach<'a>(job: &Job, options: &RunOptions, outputs: &'a [Output<'a>]) -> Result<Vec<Database<'a>>> {
    let mut databases = IndexMap::new();
    for output in outputs {
        if let Some(url) = &output.tables[0].1.database {
            let key = url.file(&job.folder).map_or_else(|| url.expose().into(), |file| resolve(&file));
            databases.entry(key).or_insert_with(|| Database { url, outputs: Vec::new() }).outputs.push(output);
        }
    }
    let mut databases: Vec<_> = databases.into_values().collect();
    databases.sort_by_key(|database| {
        [Server::MongoDb, Server::BigQuery].map(|first| database.url.server().ok() != Some(first))
    });
    Error::all(options.each(&databases, |database| database.connect(job).map(drop)))?;
    Ok(databases)
}

impl<'a> Database<'a> {
    fn connect(&self, job: &Job) -> Result<Box<dyn Destination>> {
        sink::connect(self.url, &job.folder).map_err(|error| self.locate(error))
    }

    fn locate(&self, error: Error) -> Error {
        let error = self.url.conceal(error);
        let is_named =
            |output: &&&Output| error.message().contains(&quoted(output.tables[0].1.table_for(output.tables[0].0)));
        self.outputs.iter().find(is_named).map_or(self.outputs[0], |output| output).tables[0].1.locate(error)
    }

    /// Without `writes`, it only looks for what would stop it.
    pub fn stage(
        &'a self,
        job: &Job,
        options: &RunOptions,
        tables: &HashMap<String, Table>,
        state: Option<&State>,
        writes: bool,
    ) -> Result<Staged<'a>> {
        let (start, now, shown) = (Instant::now(), chrono::Utc::now(), self.url.to_string());
        let place = self.url.file(&job.folder).map_or(shown.clone(), |file| resolve(&file).display().to_string());
        let load = |output: &&Output| {
            let (name, write) = output.tables[0];
            let sources = job.increments_in(name);
            let increment = state.filter(|_| !sources.is_empty()).map(|state| {
                (
                    state.increment(),
                    sources.iter().filter_map(|source| state.since(source)).any(|since| since.last.has_moved()),
                )
            });
            Load::new(&place, name, &tables[name], write, increment, now).map_err(|error| write.locate(error))
        };
        let mut loads = Error::all(self.outputs.iter().map(load))?;
        let mut destination = self.connect(job)?;
        options.tell(Event::Started { table: &shown, step: "load" });
        let staged = if writes { destination.stage(&mut loads) } else { destination.inspect(&loads) };
        options.tell(Event::Finished { table: &shown });
        staged.map_err(|error| self.locate(error))?;
        Ok(Staged { database: self, destination, loads, seconds: start.elapsed().as_secs_f64() })
    }
}

impl Staged<'_> {
    /// The database's time is shared out among its tables by their rows.
    pub fn commit(&mut self, job: &Job, tables: &HashMap<String, Table>) -> Result<Vec<OutputSummary>> {
        let start = Instant::now();
        self.destination.commit(&mut self.loads).map_err(|error| self.database.locate(error))?;
        let rows = |output: &&Output| tables[output.tables[0].0].rows();
        let weight: usize = self.database.outputs.iter().map(|output| rows(output) + 1).sum();
        let seconds = (self.seconds + start.elapsed().as_secs_f64()) / weight as f64;
        let summary = |(output, load): (&&Output, &mut Load)| {
            let (name, write) = output.tables[0];
            load.release();
            OutputSummary {
                path: write.shown(name, &job.folder),
                tables: vec![name.to_owned()],
                rows: rows(output),
                changes: Some(load.changes),
                seconds: seconds * (rows(output) + 1) as f64,
                notes: load.notes.clone(),
            }
        };
        Ok(self.database.outputs.iter().zip(&mut self.loads).map(summary).collect())
    }
}

/// Removes the tokens, and returns the files that stand in for them until the run has said that it is done.
pub fn settle(staged: Vec<Staged>) -> Vec<PathBuf> {
    let receipts: Vec<_> =
        staged.iter().flat_map(|staged| staged.loads.iter().filter_map(|load| load.receipt())).collect();
    receipts.iter().for_each(|receipt| _ = fs::write(receipt, ""));
    staged.into_iter().for_each(|mut staged| staged.destination.settle(&staged.loads));
    receipts
}
