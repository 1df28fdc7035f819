//! Runs a job: makes its tables in order, stages the outputs, and publishes them.

mod outputs;
mod summary;
mod table;

use std::collections::{HashMap, HashSet};
use std::time::Instant;

pub use summary::{OutputSummary, StepAccount, Summary, TableSummary};

use self::outputs::Output;
use self::table::Maker;
use crate::job::{REJECTS, owner};
use crate::names::{as_strs, unknown};
use crate::sink::{self, Content, Stage};
use crate::table::Store;
use crate::{Error, Job, Result, Table};

/// Tables are mostly waiting for a server or busy on all cores, so more at once gain nothing.
const TABLES_AT_ONCE: usize = 4;

/// What a run is doing.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// For an output, `table` is its path.
    Started {
        table: &'a str,
        step: &'a str,
    },
    /// A further share of the step, out of 1, is done. Some steps never say.
    Advanced {
        table: &'a str,
        share: f64,
    },
    Finished {
        table: &'a str,
    },
}

#[derive(Clone)]
pub struct RunOptions<'a> {
    /// Write only these tables, and those that share a workbook with them. Empty for all.
    pub only: Vec<String>,
    /// Make one table at a time.
    pub sequential: bool,
    /// Past this, tables spill to the temporary folder.
    pub memory_bytes: usize,
    pub progress: Option<&'a (dyn Fn(Event) + Sync)>,
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        let memory_bytes = usize::try_from(polars::polars_utils::sys::total_memory() / 2).unwrap_or(usize::MAX);
        Self { only: Vec::new(), sequential: false, memory_bytes, progress: None }
    }
}

impl RunOptions<'_> {
    fn tell(&self, event: Event) {
        self.progress.inspect(|progress| progress(event));
    }

    /// Works on a few items at once, and gives the results in order.
    fn each<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<U> + Sync) -> Vec<Result<U>> {
        let work = &work;
        let together = |items: &[T]| {
            std::thread::scope(|scope| {
                let spawn =
                    |item| std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, move || work(item));
                let threads: Vec<_> = items.iter().map(spawn).collect();
                let crashed = || {
                    Error::data("Onefold itself failed; no output was changed")
                        .remedy("please report this, with the job")
                };
                threads
                    .into_iter()
                    .map(|thread| thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| Err(crashed())))
                    .collect::<Vec<_>>()
            })
        };
        items.chunks(if self.sequential { 1 } else { TABLES_AT_ONCE }).flat_map(together).collect()
    }
}

/// Runs a job. No output changes unless every table succeeds.
///
/// # Errors
/// For mistakes in the job, bad data, a failing service, or an output that another run is writing.
pub fn run(job: &Job, options: &RunOptions) -> Result<Summary> {
    execute(job, options, true).map_err(|error| job.present(error))
}

/// Does all that [`run`] does but write, to find every mistake.
///
/// # Errors
/// With the first problem of each table whose inputs could be made, and all mistakes in the job itself.
pub fn check(job: &Job, options: &RunOptions) -> Result<Summary> {
    execute(job, options, false).map_err(|error| job.present(error))
}

/// Makes one table or side table, and writes nothing.
///
/// # Errors
/// If the job has a mistake, or a table that this one needs fails.
pub fn preview(job: &Job, table: &str, options: &RunOptions) -> Result<Table> {
    let make = || {
        job.check()?;
        let wanted = known(job, std::iter::once(table))?;
        Ok(make(job, options, &needed(job, wanted), &[table], false)?.0[table].clone())
    };
    make().map_err(|error| job.present(error))
}

fn execute(job: &Job, options: &RunOptions, publishes: bool) -> Result<Summary> {
    let start = Instant::now();
    job.check()?;
    let job = &outputs::with_rejects_files(job);
    let mut outputs = outputs::plan(job)?;
    let mut wanted = known(job, options.only.iter().map(String::as_str))?;
    if wanted.is_empty() {
        wanted.extend(job.tables.keys().map(String::as_str));
    }
    widen_choice(job, &outputs, &mut wanted);
    outputs.retain(|output| output.tables.iter().any(|(name, _)| wanted.contains(name)));

    let claim = |output: &Output| {
        if output.tables[0].1.is_standard_output() { Stage::for_standard_output() } else { Stage::claim(&output.path) }
    };
    outputs.retain(|_| publishes);
    let stages = Stages(outputs.iter().map(claim).collect::<Result<Vec<_>>>()?);
    let written: Vec<_> = outputs.iter().flat_map(|output| output.tables.iter().map(|(name, _)| *name)).collect();
    let (tables, summaries) = make(job, options, &needed(job, wanted), &written, !publishes)?;
    let staged = options.each(&outputs.iter().zip(&stages.0).collect::<Vec<_>>(), |(output, stage)| {
        write(job, options, output, stage, &tables)
    });
    let outputs = Error::all(staged)?;
    stages.publish()?;
    Ok(Summary { tables: summaries, outputs, seconds: start.elapsed().as_secs_f64() })
}

/// Dropped last to first, so that a folder is empty when the stage that made it goes.
struct Stages(Vec<Stage>);

impl Stages {
    fn publish(mut self) -> Result<()> {
        self.0.drain(..).try_for_each(Stage::publish)
    }
}

impl Drop for Stages {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}

/// The tables that give the named tables and side tables.
fn known<'a>(job: &Job, names: impl Iterator<Item = &'a str>) -> Result<HashSet<&'a str>> {
    let known = job.names();
    let find = |name: &'a str| {
        if known.iter().any(|known| known == name) {
            Ok(owner(name))
        } else {
            Err(unknown("table", name, &as_strs(&known)))
        }
    };
    Ok(Error::all(names.map(find))?.into_iter().collect())
}

/// Adds the tables without which a chosen one would lose rows: the other sheets of its workbook, and its rejects.
fn widen_choice<'a>(job: &'a Job, outputs: &[Output<'a>], wanted: &mut HashSet<&'a str>) {
    loop {
        let (before, made) = (wanted.len(), needed(job, wanted.clone()));
        let keeps_rejects = |input: &&str| {
            input.strip_suffix(REJECTS).is_some_and(|table| table.ends_with('.') && made.contains(owner(input)))
        };
        wanted.extend(
            job.tables
                .iter()
                .filter(|(_, table)| table.origin.inputs().iter().any(keeps_rejects))
                .map(|(name, _)| name.as_str()),
        );
        for output in outputs {
            if output.tables.iter().any(|(name, _)| wanted.contains(name)) {
                wanted.extend(output.tables.iter().map(|(name, _)| *name));
            }
        }
        if wanted.len() == before {
            return;
        }
    }
}

/// The wanted tables, and all that they are made from.
fn needed<'a>(job: &'a Job, mut tables: HashSet<&'a str>) -> HashSet<&'a str> {
    let mut pending: Vec<_> = tables.iter().copied().collect();
    while let Some(name) = pending.pop() {
        pending.extend(job.tables[name].inputs().into_iter().map(owner).filter(|input| tables.insert(input)));
    }
    tables
}

/// Makes the needed tables, and returns those that are `kept`.
fn make(
    job: &Job,
    options: &RunOptions,
    needed: &HashSet<&str>,
    kept: &[&str],
    goes_on: bool,
) -> Result<(HashMap<String, Table>, Vec<TableSummary>)> {
    let store = Store::new(options.memory_bytes);
    let (mut tables, mut summaries, mut errors) = (HashMap::new(), Vec::new(), Vec::new());
    let mut waves = job.waves()?;
    waves.iter_mut().for_each(|wave| wave.retain(|name| needed.contains(name)));
    for (at, wave) in waves.iter().enumerate() {
        let ready: Vec<_> = wave
            .iter()
            .filter(|name| job.tables[**name].inputs().iter().all(|input| tables.contains_key(*input)))
            .collect();
        let maker = Maker { job, options, store: &store, tables: &tables };
        for made in options.each(&ready, |name| maker.make(name)) {
            match made {
                Ok(made) => {
                    tables.extend(made.tables);
                    summaries.push(made.summary);
                }
                Err(error) => errors.push(error),
            }
        }
        if !errors.is_empty() && !goes_on {
            break;
        }
        let later: HashSet<_> = waves[at + 1..].iter().flatten().flat_map(|name| job.tables[*name].inputs()).collect();
        tables.retain(|name, _| later.contains(name.as_str()) || kept.contains(&name.as_str()));
    }
    Error::gather(errors).map(|()| (tables, summaries))
}

fn write(
    job: &Job,
    options: &RunOptions,
    output: &Output,
    stage: &Stage,
    tables: &HashMap<String, Table>,
) -> Result<OutputSummary> {
    let (start, first) = (Instant::now(), output.tables[0].1);
    let path = if first.is_standard_output() { first.path.clone() } else { job.folder.join(&first.path) };
    let shown = path.display().to_string();
    let contents: Vec<_> =
        output.tables.iter().map(|&(name, write)| Content { name, table: &tables[name], write }).collect();
    options.tell(Event::Started { table: &shown, step: "write" });
    let notes = sink::write(stage, &contents);
    options.tell(Event::Finished { table: &shown });
    Ok(OutputSummary {
        notes: notes.map_err(|error| first.locate(error))?,
        tables: contents.iter().map(|content| content.name.to_owned()).collect(),
        rows: contents.iter().map(|content| content.table.rows()).sum(),
        seconds: start.elapsed().as_secs_f64(),
        path,
    })
}
