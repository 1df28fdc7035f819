//! One pass of a job: from claiming its outputs to publishing them.

use std::collections::HashMap;
use std::time::Instant;

use super::databases;
use super::graph::chosen;
use super::make::make;
use super::outputs::{self, Output};
use super::state::State;
use super::{Event, OutputSummary, RunOptions, Summary, Usage, additions, report, scratch_path};
use crate::format::resolve;
use crate::sink::{self, Content, Stage, Write};
use crate::{Error, Job, Result, Table};

/// Until `tell` has had the summary, the run counts as cut off: if it is repeated, it appends nothing twice.
pub fn execute(job: &Job, options: &RunOptions, publishes: bool, tell: &dyn Fn(&Summary)) -> Result<Summary> {
    job.check()?;
    let changes_state = publishes && options.scratch.is_none();
    let state = State::open(job, changes_state)?;
    let unfinished = state.as_ref().map(State::unfinished).unwrap_or_default();
    if unfinished.is_empty() || !changes_state {
        return pass(job, options, state, publishes, tell);
    }
    // The last run was cut off while it appended, and is finished first.
    let first = pass(job, &RunOptions { only: unfinished, report: None, ..options.clone() }, state, true, &|_| ())?;
    let both = |second: &Summary| Summary {
        tables: [&first.tables[..], &second.tables].concat(),
        outputs: [&first.outputs[..], &second.outputs].concat(),
        seconds: first.seconds + second.seconds,
        usage: second.usage,
    };
    pass(job, options, State::open(job, true)?, true, &|second| tell(&both(second))).map(|second| both(&second))
}

fn pass(
    as_written: &Job,
    options: &RunOptions,
    mut state: Option<State>,
    publishes: bool,
    tell: &dyn Fn(&Summary),
) -> Result<Summary> {
    let start = Instant::now();
    let (job, moves) = &additions::complete(as_written, state.as_ref().map_or(0, State::increment))?;
    let report_path = options.report.as_ref().filter(|_| publishes).map(|report| resolve(&report.path));
    let mut outputs = outputs::plan(job, report_path.as_deref())?;
    let wanted = chosen(job, &outputs, &options.only)?;
    outputs.retain(|output| output.tables.iter().any(|(name, _)| wanted.contains(name)));

    let is_file = |output: &&Output| options.scratch.is_some() || output.tables[0].1.database.is_none();
    let files: Vec<_> = outputs.iter().filter(is_file).filter(|_| publishes).collect();
    let stages =
        Stages(files.iter().enumerate().map(|(at, output)| claim(options, at, output)).collect::<Result<_>>()?);
    let report_stage = report_path.map(|path| Stage::claim(&path, false)).transpose()?;
    let databases = databases::reach(job, options, if options.scratch.is_some() { &[] } else { &outputs })?;

    let kept = outputs.iter().filter(|output| publishes || !is_file(output));
    let charted = job.charts.iter().filter(|_| options.report.is_some()).map(|chart| chart.table.as_str());
    let kept: Vec<_> = kept.flat_map(|output| output.tables.iter().map(|(name, _)| *name)).chain(charted).collect();
    let mut made = make(job, options, &job.needed(wanted), &kept, !publishes, state.as_ref())?;
    let shown = options.report.as_ref().map(|_| report::prepare(as_written, options, &mut made)).transpose()?;
    let written = options.each(&files.iter().zip(&stages.0).collect::<Vec<_>>(), |(output, stage)| {
        write(job, options, output, stage, &made.tables)
    });
    let written = Error::all(written)?;
    let staged =
        options.each(&databases, |database| database.stage(job, options, &made.tables, state.as_ref(), publishes));
    let mut staged = Error::all(staged)?;

    let mut summaries = Vec::new();
    if publishes {
        let next_state = state.as_mut().map(|state| state.prepare(made.bookmarks)).transpose()?.flatten();
        for database in &mut staged {
            summaries.extend(database.commit(job, &made.tables)?);
        }
        stages.publish(&written)?;
        next_state.map_or(Ok(()), Stage::publish)?;
        state.iter().filter(|_| options.scratch.is_none()).for_each(State::tidy);
    }
    summaries.splice(..0, written.into_iter().flatten());
    for output in &mut summaries {
        output.notes.extend(moves.iter().filter(|(path, _)| *path == output.path).map(|(_, why)| why.clone()));
    }
    drop(made.tables);
    let usage = Usage::so_far(options.memory_bytes);
    let summary = Summary { tables: made.summaries, outputs: summaries, seconds: start.elapsed().as_secs_f64(), usage };
    if let Some((stage, shown)) = report_stage.zip(shown) {
        report::write(&stage, &shown, &summary)
            .and_then(|()| stage.publish())
            .map_err(|error| error.within("the outputs are published, but"))?;
    }
    let receipts = if publishes { databases::settle(staged) } else { Vec::new() };
    tell(&summary);
    receipts.iter().for_each(|receipt| _ = std::fs::remove_file(receipt));
    Ok(summary)
}

pub fn claim(options: &RunOptions, number: usize, output: &Output) -> Result<Stage> {
    let write = output.tables[0].1;
    if let Some(folder) = &options.scratch {
        Stage::claim(
            &scratch_path(folder, number, &write.shown(output.tables[0].0, "".as_ref())),
            !write.partition_by.is_empty(),
        )
    } else if write.is_standard_output() {
        Stage::scratch()
    } else {
        Stage::claim(&output.path, !write.partition_by.is_empty()).map_err(|error| write.locate(error))
    }
}

/// `None` for an increment without rows, which gets no file.
pub fn write(
    job: &Job,
    options: &RunOptions,
    output: &Output,
    stage: &Stage,
    tables: &HashMap<String, Table>,
) -> Result<Option<OutputSummary>> {
    let (start, (name, first)) = (Instant::now(), output.tables[0]);
    let path = first.shown(name, &job.folder);
    let (shown, stand_in) = (path.display().to_string(), Write::from("table.parquet"));
    let contents: Vec<_> = output
        .tables
        .iter()
        .map(|&(name, write)| Content {
            name,
            table: &tables[name],
            write: if write.database.is_some() { &stand_in } else { write },
        })
        .collect();
    let rows = contents.iter().map(|content| content.table.rows()).sum();
    if rows == 0 && options.scratch.is_none() && !first.is_standard_output() && !job.increments_in(name).is_empty() {
        return Ok(None);
    }
    options.tell(Event::Started { table: &shown, step: "write" });
    let notes = sink::write(stage, &contents);
    options.tell(Event::Finished { table: &shown });
    Ok(Some(OutputSummary {
        notes: notes.map_err(|error| first.locate(error))?,
        tables: contents.iter().map(|content| content.name.to_owned()).collect(),
        rows,
        changes: None,
        seconds: start.elapsed().as_secs_f64(),
        path,
    }))
}

/// Dropped last to first, so that a folder is empty when the stage that made it goes.
struct Stages(Vec<Stage>);

impl Stages {
    fn publish(mut self, written: &[Option<OutputSummary>]) -> Result<()> {
        self.0
            .drain(..)
            .zip(written)
            .filter(|(_, written)| written.is_some())
            .try_for_each(|(stage, _)| stage.publish())
    }
}

impl Drop for Stages {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}
