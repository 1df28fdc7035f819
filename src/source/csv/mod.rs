//! Delimited text, split in parallel chunks.

mod dialect;
mod split;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use self::split::Split;
use super::chunks::{Chunks, Fault};
use super::grid::Rules;
use super::grid::scan::{Chunk, Pass, Scan, Scanned};
use super::input::Input;
use crate::Result;
use crate::table::Origin;

pub(super) fn scan(file: &Input, pass: Pass) -> Result<Scanned> {
    Chunks::of(file, pass.read, |mut chunks| {
        let origin = Origin::new(&file.name, "line");
        let (dialect, layout, first_line) = dialect::detect(&mut chunks, pass.read, &origin)?;
        let rules = Rules::of(pass.read, pass.read.decimal, dialect.separator != b',');
        let (scan, decoding) = (Scan::new(pass, origin, layout, rules), chunks.decoding);

        let has_failed = AtomicBool::new(false);
        let next = || {
            if has_failed.load(Relaxed) { None } else { chunks.next(|bytes| dialect.last_row_end(bytes)).transpose() }
        };
        let count = pass.again.and_then(|again| again.chunks.iter().max()).map_or(usize::MAX, |last| last + 1);
        let wanted =
            std::iter::from_fn(next).enumerate().take(count).filter(|(at, bytes)| bytes.is_err() || scan.wants(*at));
        let split = |at: usize, bytes: Result<Vec<u8>, Fault>| {
            let text = bytes.as_deref().map_err(Fault::clone).and_then(|bytes| decoding.text_of(bytes));
            let Split { cells, lines, bad_quote } = match text {
                Ok(text) => Split::new(text, dialect),
                Err(fault) => return Ok(fault.into()),
            };
            pass.context.advance(pass.share * cells.text.len() as f64 / file.bytes.max(1) as f64);
            let mut chunk = scan.chunk(at, &cells, &cells.rows)?;
            (chunk.lines, chunk.fault) = (lines as usize, bad_quote.map(split::bad_quote));
            Ok(chunk)
        };
        let read = |(at, bytes): (usize, Result<_>)| {
            let chunk: Result<Chunk> = bytes.and_then(|bytes| split(at, bytes));
            let stops = chunk.as_ref().map_or(true, |chunk| pass.again.is_none() && scan.stops_at(chunk));
            has_failed.fetch_or(stops, Relaxed);
            (at, chunk)
        };
        let mut read: Vec<_> = wanted.par_bridge().map(read).collect();
        read.sort_by_key(|(at, _)| *at);
        scan.finish(read.into_iter().map(|(_, chunk)| chunk).collect::<Result<_>>()?, first_line)
    })
}
