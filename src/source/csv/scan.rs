//! Reads one file's chunks in parallel, each into typed pieces.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use polars::prelude::*;
use rayon::prelude::*;

use super::cells::{Cells, Row};
use super::chunks::{Chunks, Fault, text_of};
use super::footer::Totals;
use super::layout::Layout;
use super::piece::{self, Rules, Seen};
use super::{Footer, bad_quote, encoding};
use crate::context::Reject;
use crate::names::{counted, quoted};
use crate::source::Read;
use crate::source::files::Input;
use crate::table::{Batch, Place};
use crate::{Context, Error, OnError, Result};

/// The column of each row's line within its chunk.
pub const LINE: &str = "\0line";

/// Consecutive rows of a chunk.
pub struct Part {
    pub batch: Batch,
    /// For each column of the file.
    pub seen: Vec<Seen>,
    /// The chunk, and the part's number in it.
    pub id: (usize, usize),
    /// The chunk's first line in the file.
    pub first_line: usize,
    /// Rows of the wrong width: the line in the chunk, the width and the text.
    misfits: Vec<(usize, usize, String)>,
    /// The line in the chunk and the totals, if the part is one row that may be a footer.
    totals: Option<(usize, Totals)>,
}

struct Chunk {
    parts: Vec<Part>,
    lines: usize,
    fault: Option<Fault>,
}

pub struct Scan<'a> {
    pub read: &'a Read,
    pub context: &'a Context<'a>,
    pub file: &'a Input,
    pub layout: &'a Layout,
    /// The name of each of the file's columns, and whether it is known to be text.
    pub columns: Vec<(&'a str, &'a AtomicBool)>,
    /// The share of the whole read that one byte is.
    pub byte_share: f64,
}

impl Scan<'_> {
    pub fn rules(&self) -> Rules {
        Rules { decimal: self.read.decimal, may_use_commas: self.layout.dialect.separator != b',' }
    }

    /// The file's rows without its footer, and what there is to report.
    pub fn parts(&self) -> Result<(Vec<Part>, Vec<Reject>, Option<String>)> {
        let (mut parts, mut line) = (Vec::new(), self.layout.first_line);
        let mut fault = None;
        for chunk in self.chunks(None)? {
            parts.extend(chunk.parts.into_iter().map(|part| Part { first_line: line, ..part }));
            if let Some(first) = chunk.fault {
                fault = Some(first.into_error(self.file, line));
                break;
            }
            line += chunk.lines;
        }
        let note = if fault.is_none() { self.drop_footer(&mut parts) } else { Ok(None) };
        let rejects: Vec<_> = parts
            .iter()
            .flat_map(|part| part.misfits.iter().map(|misfit| self.reject(part.first_line, misfit)))
            .collect();
        if rejects.is_empty() || self.context.on_error == OnError::Reject {
            return fault.map_or(Ok((parts, rejects, note?)), Err);
        }
        Ok((parts, rejects, None))
    }

    /// Reads again the chunks of the parts that `is_stale`, since more columns are now known to be text.
    pub fn refresh(&self, parts: &mut [Part], is_stale: impl Fn(&Part) -> bool) -> Result<()> {
        let stale: HashSet<_> = parts.iter().filter(|part| is_stale(part)).map(|part| part.id.0).collect();
        if stale.is_empty() {
            return Ok(());
        }
        for fresh in self.chunks(Some(&stale))?.into_iter().flat_map(|chunk| chunk.parts) {
            if let Ok(at) = parts.binary_search_by_key(&fresh.id, |part| part.id)
                && parts[at].batch.rows == fresh.batch.rows
            {
                parts[at] = Part { first_line: parts[at].first_line, ..fresh };
            }
        }
        if parts.iter().any(is_stale) {
            return Err(Error::data(format!("{} changed while it was being read", self.file.name))
                .remedy("run again once it is complete"));
        }
        Ok(())
    }

    /// In order. Those after the first faulty one may be missing.
    fn chunks(&self, only: Option<&HashSet<usize>>) -> Result<Vec<Chunk>> {
        let mut reader = Chunks::open(self.file, encoding(self.read)?)?;
        reader.skip(self.layout.data_start)?;
        let has_failed = AtomicBool::new(false);
        let last = only.and_then(|only| only.iter().max().copied()).unwrap_or(usize::MAX);
        let texts = std::iter::from_fn(|| {
            if has_failed.load(Relaxed) { None } else { reader.next(self.layout.dialect).transpose() }
        });
        let wanted = texts
            .enumerate()
            .take(last.saturating_add(1))
            .filter(|(at, bytes)| bytes.is_err() || only.is_none_or(|only| only.contains(at)));
        let read = |(at, bytes): (usize, Result<Result<Vec<u8>, Fault>>)| {
            let chunk = bytes.and_then(|bytes| {
                if let (Ok(bytes), None) = (&bytes, only) {
                    self.context.advance(bytes.len() as f64 * self.byte_share);
                }
                self.chunk(at, bytes)
            });
            // A stated footer may have any width, so its rows are judged at the end.
            let stops_at_misfit = self.context.on_error == OnError::Stop && self.read.footer.is_none();
            let stops = |chunk: &Chunk| {
                chunk.fault.is_some() || stops_at_misfit && chunk.parts.iter().any(|part| !part.misfits.is_empty())
            };
            has_failed.fetch_or(chunk.as_ref().map_or(true, stops), Relaxed);
            (at, chunk)
        };
        let mut chunks: Vec<_> = wanted.par_bridge().map(read).collect();
        chunks.sort_by_key(|(at, _)| *at);
        chunks.into_iter().map(|(_, chunk)| chunk).collect()
    }

    fn tail_rows(&self) -> usize {
        self.read.footer.map_or(0, |Footer(rows)| rows)
    }

    /// Rows that may be the footer each get a part of their own.
    fn chunk(&self, at: usize, bytes: Result<Vec<u8>, Fault>) -> Result<Chunk> {
        let faulty = |fault| Ok(Chunk { parts: Vec::new(), lines: 0, fault: Some(fault) });
        let bytes = match bytes {
            Ok(bytes) => bytes,
            Err(fault) => return faulty(fault),
        };
        let cells = match text_of(&bytes, encoding(self.read)?.is_some()) {
            Ok(text) => Cells::split(text, self.layout.dialect),
            Err(fault) => return faulty(fault),
        };
        let last =
            cells.rows.last().filter(|row| self.read.footer.is_none() && row.width as usize == self.columns.len());
        let totals = last.and_then(|row| Some((row.line as usize, Totals::of(&cells.of(row))?)));
        let (body, tail) =
            cells.rows.split_at(cells.rows.len().saturating_sub(self.tail_rows() + usize::from(totals.is_some())));
        let groups = std::iter::once(body).chain(tail.chunks(1)).filter(|rows| !rows.is_empty());
        let mut parts =
            groups.enumerate().map(|(nth, rows)| self.part((at, nth), &cells, rows)).collect::<Result<Vec<_>>>()?;
        if let Some(last) = parts.last_mut() {
            last.totals = totals;
        }
        Ok(Chunk { parts, lines: cells.lines as usize, fault: cells.bad_quote.map(bad_quote) })
    }

    fn part(&self, id: (usize, usize), cells: &Cells, rows: &[Row]) -> Result<Part> {
        let fits = |row: &&Row| row.width as usize == self.columns.len();
        let misfits: Vec<_> = rows
            .iter()
            .filter(|row| !fits(row))
            .map(|row| (row.line as usize, row.width as usize, cells.as_written(row).to_owned()))
            .collect();
        let fitting: Vec<Row>;
        let rows = if misfits.is_empty() {
            rows
        } else {
            fitting = rows.iter().filter(fits).copied().collect();
            &fitting
        };
        let (mut columns, mut seen) = (Vec::new(), Vec::new());
        let nulls = &self.read.nulls;
        for (at, (name, is_text)) in self.columns.iter().enumerate() {
            let texts = rows.iter().map(|row| {
                Some(cells.get(row, at)).filter(|cell| !nulls.iter().any(|null| null == cell)).unwrap_or_default()
            });
            let (pieces, found) = match is_text.load(Relaxed) {
                true => (vec![piece::text(name, texts)], Seen::text()),
                false => piece::read(name, texts, self.rules()),
            };
            is_text.fetch_or(found.has_text, Relaxed);
            columns.extend(pieces);
            seen.push(found);
        }
        columns.push(UInt32Chunked::from_vec(LINE.into(), rows.iter().map(|row| row.line).collect()).into_column());
        let batch = self.context.store.hold(DataFrame::new(rows.len(), columns)?)?;
        Ok(Part { batch, seen, id, first_line: 0, misfits, totals: None })
    }

    fn drop_footer(&self, parts: &mut Vec<Part>) -> Result<Option<String>> {
        parts.truncate(parts.len().saturating_sub(self.tail_rows()));
        let Some((Part { totals: Some((line, totals)), first_line, .. }, above)) = parts.split_last() else {
            return Ok(None);
        };
        let above: Vec<_> = above.iter().map(|part| &part.batch).collect();
        // One row that repeats the amounts of the only other is no evidence of a sum.
        if above.iter().map(|batch| batch.rows).sum::<usize>() < if totals.is_labelled { 1 } else { 2 } {
            return Ok(None);
        }
        let place = format!("{} line {}", self.file.name, first_line + line);
        match totals.disagreement(&above, &self.columns.iter().map(|(name, _)| *name).collect::<Vec<_>>())? {
            None => {
                parts.pop();
                Ok(Some(format!("{place}: skipped a row of totals; `footer: 0` keeps it")))
            }
            Some(total) if totals.is_labelled => {
                Err(Error::data(format!("{place}: the total {} is not the sum of its column", quoted(total))).remedy(
                    "look for missing rows, or set `footer: 1` to skip this row or `footer: 0` to keep it as data",
                ))
            }
            Some(_) => Ok(None),
        }
    }

    fn reject(&self, first_line: usize, (line, width, text): &(usize, usize, String)) -> Reject {
        let remedy = match *width > self.columns.len() {
            true => {
                "put quotes around the cell that holds a separator, or set `separator` or `header` if they were misjudged"
            }
            false => "complete the row, or set `footer` to the number of rows at the end that are not data",
        };
        Reject {
            place: Place { source: self.file.name.clone(), number: Some(("line", first_line + line)) },
            column: None,
            value: text.clone(),
            problem: format!("has {} under {}", counted(*width, "cell"), counted(self.columns.len(), "heading")),
            remedy: remedy.to_owned(),
            record: text.clone(),
        }
    }
}
