//! Runs a job: makes its tables in order, stages the outputs, and publishes them.

mod additions;
mod databases;
mod graph;
mod make;
mod outputs;
mod pruning;
mod publish;
mod rejects;
mod report;
mod state;
mod summary;
mod table;
mod usage;

use std::path::{Path, PathBuf};

pub use report::ReportOptions;
pub use summary::{OutputSummary, StepAccount, Summary, TableSummary};
pub use usage::Usage;

use self::graph::known;
use self::make::make;
use self::publish::execute;
use crate::consolidate::Explanation;
use crate::names::{as_strs, unknown};
use crate::sink::Write;
use crate::table::Store;
use crate::{Context, Error, Format, Job, Result, Table, caught};

/// Tables are mostly waiting for a server or busy on all cores, so more at once gain nothing.
const TABLES_AT_ONCE: usize = 4;

/// Names the table that [`export`] adds to a job.
const EXPORT: &str = "(preview)";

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
    /// Also writes one HTML page that shows the run.
    pub report: Option<ReportOptions>,
    pub progress: Option<&'a (dyn Fn(Event) + Sync)>,
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        let memory_bytes = usize::try_from(polars::polars_utils::sys::total_memory() / 2).unwrap_or(usize::MAX);
        Self { only: Vec::new(), sequential: false, memory_bytes, scratch: None, report: None, progress: None }
    }
}

impl RunOptions<'_> {
    fn tell(&self, event: Event) {
        self.progress.inspect(|progress| progress(event));
    }

    /// Works on a few items at once, and gives the results in order.
    fn each<'t, T: Sync, U: Send>(&self, items: &'t [T], work: impl Fn(&'t T) -> Result<U> + Sync) -> Vec<Result<U>> {
        let work = &work;
        let together = |items: &'t [T]| {
            std::thread::scope(|scope| {
                let builder = || std::thread::Builder::new().stack_size(64 << 20);
                let spawn = |item| builder().spawn_scoped(scope, move || caught(|| work(item)));
                let threads: Vec<_> = items.iter().map(spawn).collect();
                let failed = || Err(Error::data("the system would not start a thread").remedy("raise its limits"));
                threads
                    .into_iter()
                    .map(|thread| thread.ok()?.join().ok())
                    .map(|done| done.unwrap_or_else(failed))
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
    run_and_tell(job, options, &|_| ())
}

/// As [`run`]. Until `tell` has returned, a run that is killed can be repeated without appending its rows twice.
///
/// # Errors
/// As [`run`].
pub fn run_and_tell(job: &Job, options: &RunOptions, tell: &dyn Fn(&Summary)) -> Result<Summary> {
    execute(job, options, true, tell).map_err(|error| job.present(error))
}

/// Does all that [`run`] does but write, to find every mistake.
///
/// # Errors
/// With the first problem of each table whose inputs could be made, and all mistakes in the job itself.
pub fn check(job: &Job, options: &RunOptions) -> Result<Summary> {
    // Finding the mistakes in `charts` and `private` takes what a report takes.
    let unwritten = ReportOptions { path: PathBuf::new(), hides_samples: false };
    let report = (!job.charts.is_empty() || !job.private.is_empty()).then_some(unwritten);
    execute(job, &RunOptions { report, ..options.clone() }, false, &|_| ()).map_err(|error| job.present(error))
}

/// Makes one table or side table, and writes nothing. An incremental source gives all of its rows.
///
/// # Errors
/// If the job has a mistake, or a table that this one needs fails.
pub fn preview(job: &Job, table: &str, options: &RunOptions) -> Result<Table> {
    // The table may outlast the files that it comes from.
    make_one(job, table, options)?.0.map(|frame, _| Ok(frame)).map_err(|error| job.present(error))
}

/// Writes the first `rows` of one table or side table, or all, to a file. The job's own outputs and state stay as they are.
///
/// # Errors
/// As [`preview`], or if the file cannot be written or is one of the job's own.
pub fn export(job: &Job, table: &str, rows: Option<usize>, write: &Write, options: &RunOptions) -> Result<Summary> {
    let export = || {
        let start = std::time::Instant::now();
        write.check()?;
        let exporting = job.clone().table(EXPORT, crate::TableSpec::from_tables(&[table]).write(write.clone()));
        let exporting = additions::complete(&exporting, 0)?.0;
        let is_ours = |output: &outputs::Output| output.tables.iter().any(|(name, _)| *name == EXPORT);
        let output =
            outputs::plan(&exporting, None)?.into_iter().find(is_ours).filter(|output| output.tables.len() == 1);
        let output =
            output.ok_or_else(|| Error::job("that file is one of the job's outputs").remedy("name another"))?;
        let stage = publish::claim(options, 0, &output)?;
        let (made, tables) = make_one(job, table, options)?;
        let made = [(EXPORT.to_owned(), rows.map_or(Ok(made.clone()), |rows| made.slice(0, rows))?)].into();
        let outputs = Vec::from_iter(publish::write(job, options, &output, &stage, &made)?);
        stage.publish()?;
        Ok(Summary {
            tables,
            outputs,
            seconds: start.elapsed().as_secs_f64(),
            usage: Usage::so_far(options.memory_bytes),
        })
    };
    export().map_err(|error| job.present(error))
}

/// Also accounts for the tables that it took.
pub(crate) fn make_one(job: &Job, table: &str, options: &RunOptions) -> Result<(Table, Vec<TableSummary>)> {
    let make = || {
        job.check()?;
        let made = make(job, options, &job.needed(known(job, std::iter::once(table))?), &[table], false, None)?;
        Ok((made.tables[table].clone(), made.summaries))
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
        let tables =
            make(job, options, &job.needed(known(job, sources.iter().copied())?), &sources, false, None)?.tables;
        consolidate.explain(records, &Context::detached(&Store::new(options.memory_bytes), &job.folder, &tables))
    };
    explain().map_err(|error| job.present(error))
}

/// Where an output goes under [`RunOptions::scratch`], given its number in the summary. A database's table becomes Parquet.
pub fn scratch_path(folder: &Path, number: usize, output: &Path) -> PathBuf {
    let name = output.file_name().filter(|name| *name != "-").map_or("out.csv".into(), |name| name.to_string_lossy());
    let is_table = crate::format::is_address(output) || Format::of(Path::new(&*name), None).is_err();
    folder.join(format!("{number}-{name}{}", if is_table { ".parquet" } else { "" }))
}
