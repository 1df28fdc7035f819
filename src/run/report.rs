//! The report as one of a run's outputs.

use std::io::Write;
use std::path::PathBuf;

use super::make::Tables;
use crate::report::{self, Run};
use crate::sink::Stage;
use crate::table::Store;
use crate::{Context, Error, Job, Result, RunOptions, Summary};

#[derive(Debug, Clone)]
pub struct ReportOptions {
    /// Starts from the current folder, and not the job's.
    pub path: PathBuf,
    /// Leaves out all values but those of the job's charts.
    pub hides_samples: bool,
}

/// Finds all that can be wrong with it, before anything is published. `job` is the job as its author wrote it.
pub fn prepare<'a>(job: &'a Job, options: &RunOptions, made: &mut Tables) -> Result<Run<'a>> {
    let store = Store::new(options.memory_bytes);
    let context = Context::detached(&store, &job.folder, &made.tables);
    let draw = |chart: &crate::job::Located<report::Chart>| {
        Some(
            chart.draw(made.tables.get(&chart.table)?, &context).map_err(|error| chart.locate(error.within("a chart"))),
        )
    };
    let drawings = Error::all(job.charts.iter().filter_map(draw))?;
    let own = |found: report::Findings| Some((job.tables.get_key_value(&found.name)?.0.as_str(), found));
    let findings = made.findings.drain(..).filter_map(own).collect();
    Run::new(
        job,
        findings,
        drawings,
        options.report.as_ref().is_some_and(|report| report.hides_samples),
        options.only.is_empty(),
    )
}

pub fn write(stage: &Stage, run: &Run, summary: &Summary) -> Result<()> {
    stage.file().write_all(report::render(run, summary)?.as_bytes()).map_err(|cause| stage.failed(cause))?;
    stage.sync()
}
