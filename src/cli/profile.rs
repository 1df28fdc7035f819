//! `onefold profile` and `onefold init`.

use std::io::Write;
use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use onefold::profile::{ColumnProfile, Profile};
use onefold::{Error, Result, RunOptions, printable};

use super::consolidate::source_names;
use super::files::{Reading, refuse_databases};
use super::terminal::{grid, print, say};

const CELL_CHARS: usize = 24;

pub fn show(profile: &Profile, as_json: bool) -> Result<()> {
    if as_json {
        return print(&serde_json::to_string_pretty(profile).unwrap_or_default());
    }
    let count = |count: usize| HumanCount(count as u64).to_string();
    let row = |column: &ColumnProfile| {
        let [min, max] =
            [&column.min, &column.max].map(|end| printable(end.as_deref().unwrap_or_default(), CELL_CHARS));
        let top =
            column.top.iter().map(|(value, times)| format!("{} ({})", printable(value, CELL_CHARS), count(*times)));
        let (name, top) = (printable(&column.name, 2 * CELL_CHARS), top.collect::<Vec<_>>().join(", "));
        vec![
            name,
            column.type_name.clone(),
            count(column.nulls),
            count(column.distinct),
            min,
            max,
            bars(&column.histogram),
            top,
        ]
    };
    let headings = ["column", "type", "nulls", "distinct", "min", "max", "spread", "commonest"].map(str::to_owned);
    let mut lines = vec![grid(headings.to_vec(), profile.columns.iter().map(row).collect(), |at| at == 2 || at == 3)];
    lines.push(format!("\nRows: {}", count(profile.rows)));
    lines.extend(profile.notes.iter().map(|note| printable(note, 2000)));
    let of_columns = profile
        .columns
        .iter()
        .flat_map(|column| column.findings.iter().map(|finding| (format!("`{}` ", column.name), finding)));
    for (subject, finding) in of_columns.chain(profile.findings.iter().map(|finding| (String::new(), finding))) {
        let step = finding.step.as_ref().map(|step| format!("  [{step}]")).unwrap_or_default();
        lines.push(printable(&format!("! {subject}{}{step}", finding.message), 2000));
    }
    print(&lines.join("\n"))
}

/// Only an empty bin is blank.
fn bars(counts: &[usize]) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let most = counts.iter().copied().max().unwrap_or(1);
    counts.iter().map(|count| BARS[(count * (BARS.len() - 1)).div_ceil(most)]).collect()
}

pub fn init(sources: &[PathBuf], output: &Path, reading: &Reading, options: &RunOptions) -> Result<()> {
    if sources.iter().any(|source| source == Path::new("-")) {
        return Err(Error::job("a job cannot be drafted from standard input").remedy("name a file"));
    }
    refuse_databases(sources)?;
    // A job's paths start from its own folder.
    let is_elsewhere =
        output.parent().is_some_and(|folder| folder.components().any(|part| part != std::path::Component::CurDir));
    let place = |path: &PathBuf| {
        if is_elsewhere && !path.to_string_lossy().contains("://") {
            std::path::absolute(path).unwrap_or_else(|_| path.clone())
        } else {
            path.clone()
        }
    };
    let mut named: Vec<(String, _)> = Vec::new();
    for (name, path) in source_names(sources).into_iter().zip(sources) {
        let words: Vec<_> =
            name.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem = if words.is_empty() { "data".to_owned() } else { words.join("_") };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|nth| format!("{stem}_{nth}")));
        let name = names.find(|name| named.iter().all(|(taken, _)| taken != name)).unwrap_or_default();
        named.push((name, reading.of(vec![place(path)])));
    }
    let job = onefold::profile::draft(&named, options)?;
    if output == Path::new("-") {
        return print(job.trim_end());
    }
    let written = std::fs::File::create_new(output).and_then(|mut file| file.write_all(job.as_bytes()));
    written.map_err(|cause| {
        Error::data(format!("cannot write {}: {cause}", output.display()))
            .remedy("name a new file in a folder that exists")
    })?;
    say(&format!("Wrote {0}. Run it with: onefold run {0}", output.display()));
    Ok(())
}
