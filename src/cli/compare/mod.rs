//! `onefold compare`: one job on one worker and on more, each run in a process of its own.

mod chart;
mod outputs;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use clap::Args;
use indexmap::IndexMap;
use indicatif::HumanBytes;
use onefold::{Error, Result, Summary, printable};
use serde::Serialize;

use super::args::{JobFile, Running};
use super::terminal::{grid, say};

#[derive(Args)]
pub struct Comparing {
    #[command(flatten)]
    pub job: JobFile,
    /// How often to run at each thread count; the median counts
    #[arg(long, default_value = "3", value_name = "N")]
    runs: NonZeroUsize,
    /// Draws the speed-ups into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Serialize)]
struct Comparison {
    runs: usize,
    /// The sequential one first.
    settings: Vec<Setting>,
    /// The outputs that some run wrote differently.
    differing_outputs: Vec<String>,
}

/// The figures are those of the run with the median time.
#[derive(Serialize)]
struct Setting {
    name: String,
    threads: usize,
    seconds: f64,
    all_seconds: Vec<f64>,
    speedup: f64,
    efficiency: f64,
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    /// Seconds, by table and step or by output.
    stages: IndexMap<String, f64>,
}

/// Doubling from two up to the most, after the sequential one.
fn thread_counts(running: &Running) -> Vec<usize> {
    let most = running.threads.or(std::thread::available_parallelism().ok()).map_or(1, usize::from).max(2);
    std::iter::successors(Some(1), |&threads| (threads < most).then(|| most.min(2 * threads))).collect()
}

pub fn run(comparing: &Comparing, running: &Running) -> Result<()> {
    if comparing.chart.as_ref().is_some_and(|chart| chart.extension().is_none_or(|end| end != "svg")) {
        return Err(Error::job("a chart is written as SVG").remedy("end its name in .svg"));
    }
    let (counts, first) = (thread_counts(running), onefold::Temporary::folder()?);
    let (mut timings, mut differing) = (vec![Vec::new(); counts.len()], Vec::new());
    // Round by round, so that a busy minute slows all settings alike.
    for round in 1..=comparing.runs.get() {
        for (&threads, timings) in counts.iter().zip(&mut timings) {
            let (scratch, is_first) = (onefold::Temporary::folder()?, round == 1 && threads == 1);
            let (seconds, summary) =
                once(comparing, running, threads, if is_first { first.path() } else { scratch.path() })?;
            say(&format!("Round {round}, {}: {seconds:.2} s", name_of(threads)));
            for (at, output) in summary.outputs.iter().enumerate().filter(|_| !is_first) {
                let [ours, theirs] =
                    [&first, &scratch].map(|folder| onefold::scratch_path(folder.path(), at, &output.path));
                let name = output.path.display().to_string();
                if !differing.contains(&name) && !outputs::are_same(&ours, &theirs) {
                    differing.push(name);
                }
            }
            timings.push((seconds, summary));
        }
    }
    let mut settings: Vec<_> =
        counts.into_iter().zip(timings).map(|(threads, timings)| Setting::of(threads, timings)).collect();
    let sequential = settings[0].seconds;
    for setting in &mut settings {
        setting.speedup = sequential / setting.seconds;
        setting.efficiency = setting.speedup / setting.threads as f64;
    }
    let comparison = Comparison { runs: comparing.runs.get(), settings, differing_outputs: differing };
    let text =
        if running.json { serde_json::to_string_pretty(&comparison).unwrap_or_default() } else { comparison.table() };
    super::terminal::print(&text)?;
    comparing.chart.iter().try_for_each(|path| chart::draw(&comparison.settings, path))?;
    if !comparison.differing_outputs.is_empty() {
        let problem = format!("the runs wrote different results to {}", comparison.differing_outputs.join(", "));
        return Err(
            Error::data(problem).remedy("give each query an ORDER BY, and keep the sources unchanged meanwhile")
        );
    }
    say("Every run gave the same outputs. The job's own were not touched.");
    Ok(())
}

fn name_of(threads: usize) -> String {
    if threads == 1 { "sequential".to_owned() } else { format!("{threads} threads") }
}

/// The wall time of the whole process, and its summary.
fn once(comparing: &Comparing, running: &Running, threads: usize, scratch: &Path) -> Result<(f64, Summary)> {
    let failed =
        |cause: String| Error::data(format!("cannot time the job: {cause}")).remedy("try `onefold check` on it");
    let mut command = Command::new(std::env::current_exe().map_err(|cause| failed(cause.to_string()))?);
    command.args(["run", "--json", "--scratch"]).arg(scratch).stdin(Stdio::null());
    if threads == 1 {
        command.arg("--sequential")
    } else {
        command.arg(format!("--threads={threads}"))
    };
    command.args(running.log.iter().flat_map(|log| ["--log".as_ref(), log.as_os_str()]));
    command.args(running.memory.map(|bytes| format!("--memory={bytes}")));
    command.args(comparing.job.set.iter().map(|pair| format!("--set={pair}"))).arg("--").arg(&comparing.job.job);
    let start = Instant::now();
    let ran = command.output().map_err(|cause| failed(cause.to_string()))?;
    let (seconds, said) = (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&ran.stderr));
    let message = said.trim().trim_start_matches("error: ");
    match ran.status.code() {
        Some(0) => {
            let summary = if ran.stdout.is_empty() { &ran.stderr } else { &ran.stdout };
            Ok((seconds, serde_json::from_slice(summary).map_err(|cause| failed(cause.to_string()))?))
        }
        Some(1) => Err(Error::data(message)),
        Some(2) => Err(Error::job(message)),
        _ => Err(failed(format!("it ended with {}", ran.status))),
    }
}

impl Setting {
    fn of(threads: usize, mut timings: Vec<(f64, Summary)>) -> Self {
        let all_seconds = timings.iter().map(|(seconds, _)| *seconds).collect();
        timings.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, Summary { tables, outputs, usage, .. }) = timings.swap_remove((timings.len() - 1) / 2);
        let mut stages = IndexMap::new();
        for (table, step) in tables.iter().flat_map(|table| table.steps.iter().map(move |step| (table, step))) {
            *stages.entry(format!("{}, {}", table.name, step.step)).or_default() += step.seconds;
        }
        stages.extend(outputs.iter().map(|output| (format!("write {}", output.path.display()), output.seconds)));
        let (cpu_seconds, peak_memory_bytes) = (usage.cpu_seconds, usage.peak_memory_bytes);
        Self {
            name: name_of(threads),
            threads,
            seconds,
            all_seconds,
            speedup: 1.0,
            efficiency: 1.0,
            cpu_seconds,
            peak_memory_bytes,
            stages,
        }
    }
}

impl Comparison {
    fn table(&self) -> String {
        let row = |name: &str, cell: &dyn Fn(&Setting) -> Option<String>| {
            std::iter::once(printable(name, 60))
                .chain(self.settings.iter().map(|setting| cell(setting).unwrap_or_default()))
                .collect::<Vec<_>>()
        };
        let time = |seconds: f64| format!("{seconds:.3} s");
        let stage = |name: &String| row(name, &|setting| setting.stages.get(name).copied().map(time));
        let mut rows: Vec<_> = self.settings[0].stages.keys().map(stage).collect();
        rows.extend([
            Vec::new(),
            row("whole process", &|setting| Some(time(setting.seconds))),
            row("speed-up", &|setting| Some(format!("{:.2}x", setting.speedup))),
            row("efficiency", &|setting| Some(format!("{:.0}%", 100.0 * setting.efficiency))),
            row("CPU", &|setting| Some(format!("{:.0}%", 100.0 * setting.cpu_seconds? / setting.seconds))),
            row("peak memory", &|setting| Some(HumanBytes(setting.peak_memory_bytes?).to_string())),
        ]);
        grid(row(&format!("median of {}", self.runs), &|setting| Some(setting.name.clone())), rows, |at| at > 0)
    }
}
