//! Turns the rows of one text file or sheet into typed pieces, chunk by chunk.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use polars::prelude::*;

use super::cells::{Cells, Row};
use super::footer::{self, CARRIED, Ending};
use super::layout::Layout;
use super::piece::{self, Rules, Seen};
use super::{Footer, Marks};
use crate::names::{counted, fold};
use crate::reject::Reject;
use crate::source::Read;
use crate::source::chunks::Fault;
use crate::table::{Batch, Origin};
use crate::value::{Amount, Number, is_missing};
use crate::{Context, OnError, Result};

/// The column of each row's line within its chunk. The other columns are named by their positions.
pub const LINE: &str = "\0line";

fn is_words(cell: &str) -> bool {
    !is_missing(cell) && Amount::parse(cell).is_none()
}

/// One reading of a file.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub read: &'a Read,
    pub context: &'a Context<'a>,
    /// The share of the whole read that the file is.
    pub share: f64,
    pub again: Option<&'a Again<'a>>,
}

/// What a second reading is for: the chunks that were typed before some columns were known to be text.
pub struct Again<'a> {
    pub sheet: Option<&'a str>,
    pub chunks: HashSet<usize>,
    pub is_text: Vec<bool>,
}

/// Consecutive rows of a chunk.
pub struct Part {
    pub batch: Batch,
    /// For each column.
    pub seen: Vec<Seen>,
    /// The chunk, and the part's number in it.
    pub id: (usize, usize),
    /// The number that the chunk's line 0 has in the file.
    pub first_line: usize,
    /// Rows that cannot be used: the line in the chunk, the width and the text.
    misfits: Vec<(usize, usize, String)>,
    /// With its line in the chunk, if the part is one row that may be below the data.
    pub ending: Option<(usize, Ending)>,
}

#[derive(Default)]
pub struct Chunk {
    pub parts: Vec<Part>,
    /// How far the next chunk's line 0 is from this one's.
    pub lines: usize,
    pub fault: Option<Fault>,
    /// How many rows repeat the headings, and how many are subtotals.
    skipped: [usize; 2],
}

impl From<Fault> for Chunk {
    fn from(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

/// A text file or a sheet, read.
pub struct Scanned {
    pub origin: Origin,
    pub headings: Vec<String>,
    pub rules: Rules,
    pub parts: Vec<Part>,
    pub rejects: Vec<Reject>,
    pub notes: Vec<String>,
    /// Its footer's, by column.
    pub totals: Vec<(usize, Number)>,
    /// For each column of a sheet.
    pub marks: Vec<Marks>,
}

pub struct Scan<'a> {
    pass: Pass<'a>,
    origin: Origin,
    layout: Layout,
    rules: Rules,
    /// For each heading, whether its column is known to be text.
    is_text: Vec<AtomicBool>,
    names: Vec<String>,
}

impl<'a> Scan<'a> {
    pub fn new(pass: Pass<'a>, origin: Origin, layout: Layout, rules: Rules) -> Self {
        let names = crate::names::from_headings(layout.headings.iter().map(String::as_str));
        let is_text = match pass.again {
            Some(again) => again.is_text.clone(),
            None => names.iter().map(|name| pass.read.states_type(pass.read.column_name(name))).collect(),
        };
        let names = names.iter().map(|name| pass.read.column_name(name).to_owned()).collect();
        Self { pass, origin, layout, rules, names, is_text: is_text.into_iter().map(AtomicBool::new).collect() }
    }

    pub fn wants(&self, chunk: usize) -> bool {
        self.pass.again.is_none_or(|again| again.chunks.contains(&chunk))
    }

    /// Whether the chunks after this one would be read in vain.
    pub fn stops_at(&self, chunk: &Chunk) -> bool {
        // A footer may have any width, so rows that may be one are judged at the end.
        let is_bad = |part: &Part| part.ending.is_none() && !part.misfits.is_empty();
        let stops_at_misfit = self.pass.context.on_error == OnError::Stop && self.pass.read.footer.is_none();
        chunk.fault.is_some() || stops_at_misfit && chunk.parts.iter().any(is_bad)
    }

    /// Rows that may be below the data each get a part of their own.
    pub fn chunk(&self, at: usize, cells: &Cells, rows: &[Row]) -> Result<Chunk> {
        let endings = match self.pass.read.footer {
            Some(Footer(count)) => (0..count.min(rows.len())).map(|_| None).collect(),
            None => Vec::from_iter(footer::endings(cells, rows, self.layout.headings.len()).into_iter().map(Some)),
        };
        let (body, tail) = rows.split_at(rows.len() - endings.len());
        let has_carried_totals = [cells.text, &cells.others].into_iter().any(footer::mentions_carried);
        let is_subtotal = |row: &Row| {
            self.pass.read.footer != Some(Footer(0))
                && (footer::is_subtotal(cells, row)
                    || has_carried_totals && cells.filled(row).any(|cell| CARRIED.contains(&cell)))
        };
        let is_data = |row: &&Row| !self.repeats_headings(cells, row) && !is_subtotal(row);
        let rest: Vec<Row>;
        let (mut data, mut skipped) = (body, [0; 2]);
        if !body.iter().all(|row| is_data(&row)) {
            rest = body.iter().filter(is_data).copied().collect();
            let subtotals = body.iter().filter(|row| is_subtotal(row)).count();
            (data, skipped) = (&rest, [body.len() - rest.len() - subtotals, subtotals]);
        }
        let groups = std::iter::once((data, None)).chain(tail.chunks(1).zip(endings));
        let part = |(nth, (rows, ending)): (usize, (&[Row], Option<Ending>))| {
            // One that is no data still counts toward a stated footer.
            let kept = if ending.is_some() || is_data(&&rows[0]) { rows } else { &[] };
            Ok(Part {
                ending: ending.map(|ending| (rows[0].line as usize, ending)),
                ..self.part((at, nth), cells, kept)?
            })
        };
        let parts = groups.filter(|(rows, _)| !rows.is_empty()).enumerate().map(part).collect::<Result<_>>()?;
        Ok(Chunk { parts, skipped, ..Chunk::default() })
    }

    /// As files that were glued together do, and reports that were printed in pages.
    #[inline]
    fn repeats_headings(&self, cells: &Cells, row: &Row) -> bool {
        let [first, _, ..] = &self.layout.headings[..] else { return false };
        let bare = |cell: &'_ str| fold(cell.trim_start_matches('\u{feff}').trim_matches('"'));
        let start = cells.get(row, 0);
        (start.eq_ignore_ascii_case(first) || start.starts_with('\u{feff}'))
            && cells.filled(row).nth(1).is_some()
            && cells.filled(row).count() == self.layout.headings.iter().filter(|name| !name.is_empty()).count()
            && self.layout.headings.iter().enumerate().all(|(at, heading)| bare(cells.get(row, at)) == bare(heading))
    }

    fn is_unused(&self, column: usize, sample: &str) -> bool {
        let has_no_use = |name: &String| !(self.pass.context.reads)(name, sample) && !self.pass.read.states_type(name);
        self.names.get(column).is_some_and(has_no_use) && is_words(sample)
    }

    fn part(&self, id: (usize, usize), cells: &Cells, rows: &[Row]) -> Result<Part> {
        let fits = |row: &&Row| match self.origin.sheet {
            Some(_) => cells.uncomputed.binary_search(&row.line).is_err(),
            None => row.width as usize == self.layout.headings.len(),
        };
        let misfit = |row: &Row| (row.line as usize, row.width as usize, cells.as_written(row));
        let misfits: Vec<_> = rows.iter().filter(|row| !fits(row)).map(misfit).collect();
        let fitting: Vec<Row>;
        let rows = if misfits.is_empty() {
            rows
        } else {
            fitting = rows.iter().filter(fits).copied().collect();
            &fitting
        };
        let (mut columns, mut seen, nulls) = (Vec::new(), Vec::new(), &self.pass.read.nulls);
        let mut column = Vec::with_capacity(rows.len());
        for at in 0..rows.iter().map(|row| row.width as usize).max().unwrap_or(0) {
            column.clear();
            column.extend(rows.iter().map(|row| cells.get(row, at)));
            if !nulls.is_empty() {
                column.iter_mut().filter(|cell| nulls.iter().any(|null| null == *cell)).for_each(|cell| *cell = "");
            }
            let texts = column.iter().copied();
            let (name, is_text) = (at.to_string(), self.is_text.get(at));
            let (pieces, found) = if texts.clone().all(str::is_empty) {
                (Vec::new(), Seen::default())
            } else if texts.clone().next().is_some_and(|sample| self.is_unused(at, sample)) {
                // Numbers are kept even so, since a footer is checked against them.
                (Vec::new(), Seen::text())
            } else if is_text.is_some_and(|is_text| is_text.load(Relaxed)) {
                (vec![piece::text(&name, texts)], Seen::text())
            } else {
                piece::read(&name, texts, self.rules)
            };
            is_text.inspect(|is_text| _ = is_text.fetch_or(found.has_text, Relaxed));
            columns.extend(pieces);
            seen.push(found);
        }
        columns.push(UInt32Chunked::from_vec(LINE.into(), rows.iter().map(|row| row.line).collect()).into_column());
        let batch = self.pass.context.store.hold(DataFrame::new(rows.len(), columns)?)?;
        Ok(Part { batch, seen, id, first_line: 0, misfits, ending: None })
    }

    /// Takes the chunks in order. The first has its line 0 at `first_line`.
    pub fn finish(self, chunks: Vec<Chunk>, mut first_line: usize) -> Result<Scanned> {
        let (mut parts, mut fault, mut skipped) = (Vec::new(), None, [0; 2]);
        for chunk in chunks {
            parts.extend(chunk.parts.into_iter().map(|part| Part { first_line, ..part }));
            if let Some(first) = chunk.fault {
                fault = Some(first.into_error(&self.origin.file, first_line));
                break;
            }
            (first_line, skipped) = (first_line + chunk.lines, [0, 1].map(|at| skipped[at] + chunk.skipped[at]));
        }
        let mut notes = self.layout.notes.clone();
        let kinds = [("further row", " of headings"), ("subtotal", "; `footer: 0` keeps such rows")];
        for (count, (noun, more)) in skipped.into_iter().zip(kinds).filter(|(count, _)| *count > 0) {
            notes.push(format!("{}: skipped {}{more}", self.origin, counted(count, noun)));
        }
        let mut totals = Vec::new();
        if let (None, None) = (&fault, self.pass.again) {
            parts.truncate(parts.len().saturating_sub(self.pass.read.footer.map_or(0, |Footer(rows)| rows)));
            match footer::remove(&mut parts, &self.origin, &mut notes) {
                Ok(found) => totals = found,
                Err(error) => fault = Some(error),
            }
        }
        let rejects: Vec<_> = parts
            .iter()
            .flat_map(|part| part.misfits.iter().map(|misfit| self.reject(part.first_line, misfit)))
            .collect();
        // An earlier row's fault comes first.
        if let Some(fault) = fault.filter(|_| rejects.is_empty() || self.pass.context.on_error == OnError::Reject) {
            return Err(fault);
        }
        let mut headings = self.layout.headings;
        headings.resize(parts.iter().map(|part| part.seen.len()).fold(headings.len(), usize::max), String::new());
        Ok(Scanned {
            origin: self.origin,
            headings,
            rules: self.rules,
            parts,
            rejects,
            notes,
            totals,
            marks: Vec::new(),
        })
    }

    fn reject(&self, first_line: usize, (line, width, text): &(usize, usize, String)) -> Reject {
        let headings = self.layout.headings.len();
        let misfit = format!("has {} under {}", counted(*width, "cell"), counted(headings, "heading"));
        let (problem, remedy) = if self.origin.sheet.is_some() {
            let problem = "has a formula with no stored result".to_owned();
            (problem, "open the workbook in a spreadsheet program and save it")
        } else if *width > headings {
            let remedy = "put quotes around the cell that holds a separator, or set `separator` or `header` if they were misjudged";
            (misfit, remedy)
        } else {
            (misfit, "complete the row, or set `footer` to the number of rows at the end that are not data")
        };
        let place = self.origin.place(first_line + line);
        Reject { place, column: None, value: text.clone(), problem, remedy: remedy.to_owned(), record: text.clone() }
    }
}
