//! Arguments and terminal output. Every command builds a job and hands it to the library.

mod args;
mod balance;
mod compare;
mod consolidate;
mod demo;
mod files;
mod log;
mod profile;
mod progress;
mod schedule;
mod terminal;
mod watch;

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use onefold::step::{FuzzyJoin, Key};
use onefold::{Error, ErrorKind, Job, ReportOptions, Result, RunOptions, TableSpec, Temporary, caught};

use self::args::{Cli, Command, JobFile, Matching, Running};
use self::log::Log;
use self::progress::Bars;

pub fn main() -> ExitCode {
    let Cli { command, running } = Cli::parse();
    if let Some(threads) = running.threads.map(usize::from).or(running.sequential.then_some(1)) {
        // SAFETY: no other thread has started. Polars and rayon each read theirs on first use.
        unsafe {
            std::env::set_var("POLARS_MAX_THREADS", threads.to_string());
            std::env::set_var("RAYON_NUM_THREADS", threads.to_string());
        }
    }
    if running.quiet {
        terminal::hush();
    }
    // A panic becomes an error where it is caught.
    if std::env::var_os("ONEFOLD_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| ()));
    }
    watch::start(running.memory);
    let outcome = running.log.as_deref().map_or(Ok(Log::default()), Log::open).and_then(|log| {
        let outcome = caught(|| execute(command, &running, &log));
        log.close(outcome.as_ref().err());
        outcome
    });
    Temporary::hold().remove_all();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    terminal::error(&error);
    ExitCode::from(if error.kind() == ErrorKind::Job { 2 } else { 1 })
}

fn execute(command: Command, running: &Running, log: &Log) -> Result<()> {
    let bars = Bars::default();
    let show_progress = |event: onefold::Event| {
        log.event(event);
        watch::note(event);
        if !running.quiet {
            bars.show(event);
        }
    };
    let mut options =
        RunOptions { sequential: running.sequential, progress: Some(&show_progress), ..RunOptions::default() };
    options.memory_bytes = running.memory.unwrap_or(options.memory_bytes);
    let has_report = matches!(
        command,
        Command::Demo { .. }
            | Command::Run { .. }
            | Command::Convert { .. }
            | Command::Match { .. }
            | Command::Consolidate { .. }
            | Command::Balance { .. }
    );
    if running.report.is_some() && !has_report {
        return Err(Error::job("this command makes no report")
            .remedy("use --report with run, demo, convert, match, consolidate or balance"));
    }
    options.report = running.report.clone().map(|path| ReportOptions { path, hides_samples: running.no_samples });
    let explain = |job: &Job, table: Option<&str>, records: [&str; 2]| {
        onefold::explain(job, table, records, &options).and_then(|found| terminal::explanation(&found, running.json))
    };
    let job = match command {
        Command::Demo { example } => return demo::run(example, options, running),
        Command::Schema => return terminal::print(&format!("{:#}", onefold::job::schema())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "onefold", &mut script);
            return terminal::print(&String::from_utf8_lossy(&script));
        }
        Command::Check { job } => {
            return onefold::check(&load(&job)?, &options).map(|summary| terminal::checked(&summary, running.json));
        }
        Command::Preview { output: None, .. } if running.json => {
            return Err(
                Error::job("a preview has no summary to give as JSON").remedy("write the rows with -o rows.json")
            );
        }
        Command::Preview { job, table, rows, output: None } => {
            return terminal::preview(&onefold::preview(&load(&job)?, &table, &options)?, rows.unwrap_or(10));
        }
        Command::Preview { job, table, rows, output: Some(path) } => {
            let path = if path == Path::new("-") || path.to_string_lossy().contains("://") {
                path
            } else {
                std::path::absolute(&path).unwrap_or(path)
            };
            return onefold::export(&load(&job)?, &table, rows, &path.into(), &options)
                .map(|summary| terminal::summary(&summary, running.json));
        }
        Command::Profile { source, reading } => {
            return onefold::profile::profile(&reading.of(source), &options)
                .and_then(|found| profile::show(&found, running.json));
        }
        Command::Init { sources, output, reading } => return profile::init(&sources, &output, &reading, &options),
        Command::Explain { job, first, second, table } => {
            return explain(&load(&job)?, table.as_deref(), [&first, &second]);
        }
        Command::Consolidate { consolidating, reading, writing } => {
            let (job, golden) = consolidate::job(&consolidating, &reading, &writing)?;
            if let [first, second, ..] = &consolidating.explain[..] {
                return explain(&job, Some(&golden), [first, second]);
            }
            job
        }
        Command::Balance { balancing, reading, writing } => balance::job(balancing, &reading, &writing),
        Command::Compare(comparing) => return compare::run(&comparing, running),
        Command::Run { job, only, scratch, schedule } => {
            (options.only, options.scratch) = (only, scratch);
            let loaded = load(&job)?;
            if schedule.is_set() {
                return schedule.repeat(log, || run(&load(&job)?, &options, running, log));
            }
            loaded
        }
        Command::Convert { paths: mut input, reading, writing } => {
            let output = input.pop().filter(|_| !input.is_empty());
            let output = output
                .ok_or_else(|| Error::job("there is no output").remedy("name it after the input, or - to print"))?;
            // A shell that expands `*.csv` would make the last input the output.
            if input.len() > 1 && output.exists() && output.extension() == input[0].extension() {
                return Err(Error::job(format!("{} exists and looks like one of the inputs", output.display()))
                    .remedy("put quotes around the glob, and name the output after it"));
            }
            let (read, write) = (reading.of(input), writing.of(output));
            let name = match (&write.database, &read.table) {
                (None, _) => name_after(&write.path),
                (Some(_), Some(table)) => table.rsplit('.').next().unwrap_or(table).to_owned(),
                (Some(_), None) => name_after(read.path.first().map_or(Path::new(""), |path| path)),
            };
            Job::new("").table(&name, TableSpec::read(read).write(write))
        }
        Command::Match { left, right, matching, output, reading, writing } => {
            let Matching { key, metric, threshold, keep, how, by, normalize } = matching;
            let join = FuzzyJoin {
                table: "right".to_owned(),
                key: Key(key),
                metric,
                threshold,
                keep,
                how,
                by: Key(by),
                normalize,
            };
            let [left, right] = [left, right].map(|path| TableSpec::read(reading.of(vec![path])));
            let matches = TableSpec::from_tables(&["left"]).step(join).write(writing.of(output));
            Job::new("").table("left", left).table("right", right).table("matches", matches)
        }
    };
    run(&job, &options, running, log)
}

fn run(job: &Job, options: &RunOptions, running: &Running, log: &Log) -> Result<()> {
    let tell = |summary: &onefold::Summary| {
        log.summary(summary);
        terminal::summary(summary, running.json);
    };
    onefold::run_and_tell(job, options, &tell).map(drop)
}

fn load(file: &JobFile) -> Result<Job> {
    // The text stays out of the message, since it may be a secret that lost its name.
    let malformed = || Error::job("a --set has no `=`").remedy("write --set NAME=VALUE");
    Job::load(
        &file.job,
        &file.set.iter().map(|pair| pair.split_once('=').ok_or_else(malformed)).collect::<Result<_>>()?,
    )
}

fn name_after(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().replace('.', "_");
    if stem.is_empty() || stem == "-" { "data".to_owned() } else { stem }
}
