//! Runs a job: makes its tables in order, stages the outputs, and publishes them.

mod additions;
mod outputs;
mod rejects;
mod summary;
mod table;
mod usage;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

pub use summary::{OutputSummary, StepAccount, Summary, TableSummary};
pub use usage::Usage;

use self::additions::KEPT_SIDES;
use self::outputs::Output;
use self::table::Maker;
use crate::consolidate::Explanation;
use crate::job::owner;
use crate::names::{as_strs, unknown};
use crate::sink::{self, Content, Stage};
use crate::table::Store;
use crate::{Context, Error, Job, Result, Table};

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
    /// After a step that has succeeded.
    Accounted {
        table: &'a str,
        account: &'a StepAccount,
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
    /// Puts all that the run would write into this folder instead, each at its [`scratch_path`].
    pub scratch: Option<PathBuf>,
    pub progress: Option<&'a (dyn Fn(Event) + Sync)>,
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        let memory_bytes = usize::try_from(polars::polars_utils::sys::total_memory() / 2).unwrap_or(usize::MAX);
        Self { only: Vec::new(), sequential: false, memory_bytes, scratch: None, progress: None }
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
    make_one(job, table, options).map(|(table, _)| table)
}

/// Also accounts for the tables that it took.
pub(crate) fn make_one(job: &Job, table: &str, options: &RunOptions) -> Result<(Table, Vec<TableSummary>)> {
    let make = || {
        job.check()?;
        let (tables, summaries) =
            make(job, options, &needed(job, known(job, std::iter::once(table))?), &[table], false)?;
        Ok((tables[table].clone(), summaries))
    };
    make().map_err(|error| job.present(error))
}

/// Says why two records, each named `source:id`, were merged or were not. Writes nothing.
///
/// `table` is the consolidation, and may be left out if the job has only one.
///
/// # Errors
/// If there is no such table or record, or a table that it needs fails.
pub fn explain(job: &Job, table: Option<&str>, records: [&str; 2], options: &RunOptions) -> Result<Explanation> {
    let explain = || {
        job.check()?;
        let all = job.tables.iter().filter_map(|(name, spec)| Some((name.as_str(), spec.consolidation()?)));
        let names: Vec<_> = all.clone().map(|(name, _)| name).collect();
        let Some((_, consolidate)) =
            all.clone().find(|(name, _)| table.map_or(names.len() == 1, |table| table == *name))
        else {
            return Err(match table {
                Some(table) => unknown("consolidated table", table, &names),
                None => {
                    Error::job(format!("the job has {} consolidations", names.len())).remedy("name one with --table")
                }
            });
        };
        let sources = as_strs(&consolidate.sources);
        let (tables, _) = make(job, options, &needed(job, known(job, sources.iter().copied())?), &sources, false)?;
        consolidate.explain(records, &Context::detached(&Store::new(options.memory_bytes), &job.folder, &tables))
    };
    explain().map_err(|error| job.present(error))
}

fn execute(job: &Job, options: &RunOptions, publishes: bool) -> Result<Summary> {
    let start = Instant::now();
    job.check()?;
    let (job, moves) = &additions::complete(job);
    let mut outputs = outputs::plan(job)?;
    let mut wanted = known(job, options.only.iter().map(String::as_str))?;
    if wanted.is_empty() {
        wanted.extend(job.tables.keys().map(String::as_str));
    }
    widen_choice(job, &outputs, &mut wanted);
    outputs.retain(|output| output.tables.iter().any(|(name, _)| wanted.contains(name)));

    let claim = |(at, output): (usize, &Output)| {
        let write = output.tables[0].1;
        if let Some(folder) = &options.scratch {
            Stage::claim(&scratch_path(folder, at, &write.path), !write.partition_by.is_empty())
        } else if write.is_standard_output() {
            Stage::for_standard_output()
        } else {
            Stage::claim(&output.path, !write.partition_by.is_empty())
        }
    };
    outputs.retain(|_| publishes);
    let stages = Stages(outputs.iter().enumerate().map(claim).collect::<Result<Vec<_>>>()?);
    let written: Vec<_> = outputs.iter().flat_map(|output| output.tables.iter().map(|(name, _)| *name)).collect();
    let (tables, summaries) = make(job, options, &needed(job, wanted), &written, !publishes)?;
    let staged = options.each(&outputs.iter().zip(&stages.0).collect::<Vec<_>>(), |(output, stage)| {
        write(job, options, output, stage, &tables)
    });
    let mut outputs = Error::all(staged)?;
    for output in &mut outputs {
        output.notes.extend(moves.iter().filter(|(path, _)| *path == output.path).map(|(_, why)| why.clone()));
    }
    stages.publish()?;
    Ok(Summary {
        tables: summaries,
        outputs,
        seconds: start.elapsed().as_secs_f64(),
        usage: Usage::so_far(options.memory_bytes),
    })
}

/// Where an output goes under [`RunOptions::scratch`], given its number in the summary.
pub fn scratch_path(folder: &Path, number: usize, output: &Path) -> PathBuf {
    let name = output.file_name().filter(|name| *name != "-").map_or("out.csv".into(), |name| name.to_string_lossy());
    folder.join(format!("{number}-{name}"))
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

/// Adds the tables that must change with a chosen one: the other sheets of its workbook, its rejects,
/// and all that hold the ids of a registry which it updates.
fn widen_choice<'a>(job: &'a Job, outputs: &[Output<'a>], wanted: &mut HashSet<&'a str>) {
    loop {
        let (before, made) = (wanted.len(), needed(job, wanted.clone()));
        let is_kept = |input: &&str| {
            input.split_once('.').is_some_and(|(table, side)| KEPT_SIDES.contains(&side) && made.contains(table))
        };
        let has_registry = |name: &&str| {
            made.contains(name) && job.tables[*name].consolidation().is_some_and(|options| options.registry.is_some())
        };
        for (name, table) in &job.tables {
            if table.origin.inputs().iter().any(is_kept)
                || needed(job, HashSet::from([name.as_str()])).iter().any(has_registry)
            {
                wanted.insert(name);
            }
        }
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
    let used: HashSet<_> = needed
        .iter()
        .flat_map(|name| job.tables[*name].uses())
        .chain(kept.iter().map(|&name| name.to_owned()))
        .collect();
    let mut waves = job.waves()?;
    waves.iter_mut().for_each(|wave| wave.retain(|name| needed.contains(name)));
    for (at, wave) in waves.iter().enumerate() {
        let ready: Vec<_> = wave
            .iter()
            .filter(|name| job.tables[**name].inputs().iter().all(|input| tables.contains_key(*input)))
            .collect();
        let maker = Maker { job, options, store: &store, tables: &tables, used: &used };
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
        let later: HashSet<_> = waves[at + 1..].iter().flatten().flat_map(|name| job.tables[*name].uses()).collect();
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
