//! What the user reads. Data goes to standard output, and all else to standard error.
//!
//! A failed write is ignored: it means that the reader has gone.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anstream::{stderr, stdout};
use clap::builder::styling::AnsiColor;
use comfy_table::{CellAlignment, presets};
use indicatif::{HumanBytes, HumanCount};
use onefold::consolidate::{Explanation, FieldExplanation};
use onefold::polars::prelude::DataFrame;
use onefold::sink::Changes;
use onefold::{Error, Result, Summary, Table, Usage, printable, texts, type_name};

const CELL_CHARS: usize = 40;

/// Notes on one step past this many are only counted. `--json` has them all.
const NOTES_SHOWN: usize = 8;

static IS_QUIET: AtomicBool = AtomicBool::new(false);

pub fn hush() {
    IS_QUIET.store(true, Relaxed);
}

/// Unless it is hushed.
pub fn say(text: &str) {
    if !IS_QUIET.load(Relaxed) {
        insist(text);
    }
}

fn insist(text: &str) {
    _ = writeln!(stderr(), "{text}");
}

/// For a command that does nothing else, and so fails if its text is lost.
pub fn print(text: &str) -> Result<()> {
    match writeln!(stdout(), "{text}") {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::data(format!("cannot write to standard output: {cause}")).remedy("check the free space"))
        }
        _ => Ok(()),
    }
}

pub fn error(error: &Error) {
    let labels = [("error:", AnsiColor::Red), ("help:", AnsiColor::Cyan)]
        .map(|(label, color)| (label, color.on_default().bold()));
    for line in error.to_string().lines() {
        match labels.iter().find_map(|(label, style)| Some((label, style, line.strip_prefix(label)?))) {
            Some((label, style, rest)) => insist(&format!("{style}{label}{style:#}{}", printable(rest, 2000))),
            None => insist(line),
        }
    }
}

/// Rows under headings, with numbers aligned right.
pub fn grid(headings: Vec<String>, rows: Vec<Vec<String>>, is_number: impl Fn(usize) -> bool) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_header(headings).add_rows(rows);
    for (at, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if is_number(at) { CellAlignment::Right } else { CellAlignment::Left });
    }
    grid.trim_fmt()
}

fn json(summary: &Summary) {
    let json = serde_json::to_string_pretty(summary).unwrap_or_default();
    if summary.outputs.iter().any(|output| output.path == Path::new("-")) {
        insist(&json)
    } else {
        _ = writeln!(stdout(), "{json}")
    }
}

fn accounts(summary: &Summary) {
    let count = |rows: usize| HumanCount(rows as u64).to_string();
    let mut rows = Vec::new();
    for table in &summary.tables {
        for (at, step) in table.steps.iter().enumerate() {
            let name = if at == 0 { printable(&table.name, CELL_CHARS) } else { String::new() };
            let counts = [step.rows_in, step.added, step.removed, step.rejected, step.rows_out].map(count);
            rows.push([name, step.step.clone()].into_iter().chain(counts).collect());
        }
    }
    say(&grid(
        ["table", "step", "in", "added", "removed", "rejected", "out"].map(str::to_owned).to_vec(),
        rows,
        |column| column > 1,
    ));
    say("");
    for table in &summary.tables {
        table.steps.iter().for_each(|step| notes(&format!("{}, {}", table.name, step.step), &step.notes));
    }
}

fn notes(place: &str, notes: &[String]) {
    notes.iter().take(NOTES_SHOWN).for_each(|note| say(&printable(&format!("{place}: {note}"), 2000)));
    if notes.len() > NOTES_SHOWN {
        say(&printable(&format!("{place}: {} more notes, which --json lists", notes.len() - NOTES_SHOWN), 400));
    }
}

pub fn summary(summary: &Summary, as_json: bool) {
    if as_json {
        return json(summary);
    }
    accounts(summary);
    for output in &summary.outputs {
        let path = if output.path == Path::new("-") {
            "standard output".to_owned()
        } else {
            output.path.display().to_string()
        };
        notes(&path, &output.notes);
        let changes = output.changes.map(|Changes { inserted, updated, unchanged, deleted }| {
            let counts = [(inserted, "inserted"), (updated, "updated"), (unchanged, "unchanged"), (deleted, "deleted")];
            let shown = if deleted > 0 { &counts[..] } else { &counts[..3] };
            format!(
                ": {}",
                shown
                    .iter()
                    .map(|(count, what)| format!("{} {what}", HumanCount(*count as u64)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        });
        say(&format!(
            "Wrote {} ({} {}{})",
            printable(&path, 400),
            HumanCount(output.rows as u64),
            if output.rows == 1 { "row" } else { "rows" },
            changes.unwrap_or_default()
        ));
    }
    if summary.outputs.is_empty() {
        say("Wrote nothing: no table has `write`, or no rows are new.");
    }
    let Usage { threads, cpu_seconds, peak_memory_bytes, .. } = summary.usage;
    let used = cpu_seconds
        .zip(peak_memory_bytes)
        .map(|(cpu, peak)| format!(", with {cpu:.2} s of CPU and {} at the peak", HumanBytes(peak)));
    let workers = if threads == 1 { "one thread".to_owned() } else { format!("{threads} threads") };
    say(&format!("Done in {:.2} s on {workers}{}", summary.seconds, used.unwrap_or_default()));
}

pub fn checked(summary: &Summary, as_json: bool) {
    if as_json {
        return json(summary);
    }
    accounts(summary);
    say("The job has no mistakes. Nothing was written.");
}

pub fn explanation(explanation: &Explanation, as_json: bool) -> Result<()> {
    let Explanation { records, merged, reason, fields } = explanation;
    let row = |field: &FieldExplanation| {
        let [a, b] = field.values.each_ref().map(|value| printable(value.as_deref().unwrap_or_default(), CELL_CHARS));
        let similarity = field.similarity.map_or("missing".to_owned(), |share| format!("{:.0}%", 100.0 * share));
        vec![
            printable(&field.field, CELL_CHARS),
            a,
            b,
            similarity,
            field.weight.map(|bits| format!("{bits:+.1}")).unwrap_or_default(),
        ]
    };
    let [a, b] = records.each_ref().map(|record| printable(record, CELL_CHARS));
    let verdict = format!("{a} and {b} were {}merged. {}", if *merged { "" } else { "not " }, printable(reason, 2000));
    let weight = if fields.iter().any(|field| field.weight.is_some()) { "bits" } else { "" };
    let table = grid(
        vec!["field".to_owned(), a, b, "alike".to_owned(), weight.to_owned()],
        fields.iter().map(row).collect(),
        |column| column > 2,
    );
    let text = if as_json {
        serde_json::to_string_pretty(explanation).unwrap_or_default()
    } else {
        format!("{table}\n\n{verdict}")
    };
    print(&text)
}

/// Each row's cells, as text that is safe to print.
pub fn cells(frame: &DataFrame) -> Result<Vec<Vec<String>>> {
    let columns = frame.columns().iter().map(texts).collect::<Result<Vec<_>, _>>()?;
    Ok((0..frame.height())
        .map(|row| columns.iter().map(|texts| printable(texts.get(row).unwrap_or_default(), CELL_CHARS)).collect())
        .collect())
}

pub fn preview(table: &Table, rows: usize) -> Result<()> {
    let frame = table.slice(0, rows)?.collect()?;
    let headings = frame
        .columns()
        .iter()
        .map(|column| format!("{}\n({})", printable(column.name(), CELL_CHARS), type_name(column.dtype())));
    print(&grid(headings.collect(), cells(&frame)?, |at| frame.columns()[at].dtype().is_numeric()))?;
    say(&format!("\n{} of {} rows", frame.height(), HumanCount(table.rows() as u64)));
    Ok(())
}
