//! Gathers a sheet's cells into chunks of rows, with its merged cells filled in.

use std::collections::{BTreeMap, HashMap};

use calamine::{DataRef, Dimensions};

use super::{Position, text};
use crate::names::{as_strs, from_headings, listed};
use crate::source::grid::cells::{Cells, Row};
use crate::source::grid::layout::{Layout, MAX_COLUMNS, Top};
use crate::source::grid::scan::{Chunk, Pass, Scan, Scanned};
use crate::source::grid::{Marks, Rules, UNCOMPUTED};
use crate::table::Origin;
use crate::value::Amount;
use crate::{Error, Mark, Result};

/// A chunk ends at this many cells or bytes, except that the first takes in the most rows that `header` can skip.
const CHUNK_CELLS: usize = 1 << 17;
const CHUNK_BYTES: usize = 16 << 20;
const TOP_LINES: u32 = 1100;

/// The rows in which headings are looked for.
const SAMPLE_ROWS: usize = 500;

const MAX_ROWS: u32 = 1 << 24;

pub struct Sheet<'a> {
    pass: Pass<'a>,
    origin: Origin,
    cells: Cells<'static>,
    /// The row being filled.
    line: u32,
    row_start: usize,
    marks: Vec<Marks>,
    /// Each merged range by its first cell, and for each column the last row and the text that it repeats.
    merges: HashMap<Position, Position>,
    repeats: BTreeMap<u32, (u32, String)>,
    /// The column and the place in the chunk of each repeat of a number, which stays only if it is an id.
    repeated_numbers: Vec<(usize, usize)>,
    /// For each column with merged cells, whether they are repeated.
    merged_columns: BTreeMap<usize, bool>,
    /// The fewest and the most filled cells that a row has had, and those of this row.
    fewest: usize,
    most: usize,
    filled: usize,
    /// With the names of its columns, once the headings are found.
    scan: Option<(Scan<'a>, Vec<String>)>,
    chunks: Vec<Chunk>,
}

impl<'a> Sheet<'a> {
    pub fn new(pass: Pass<'a>, origin: Origin, merges: Vec<Dimensions>) -> Self {
        Self {
            pass,
            origin,
            cells: Cells::default(),
            line: 0,
            row_start: 0,
            marks: Vec::new(),
            merges: merges.into_iter().map(|merge| (merge.start, merge.end)).collect(),
            repeats: BTreeMap::new(),
            repeated_numbers: Vec::new(),
            merged_columns: BTreeMap::new(),
            fewest: usize::MAX,
            most: 0,
            filled: 0,
            scan: None,
            chunks: Vec::new(),
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.fewest.min(self.filled) < self.most.max(self.filled)
    }

    #[inline]
    pub fn add(&mut self, (line, column): Position, value: Option<&DataRef>) -> Result<()> {
        if matches!(value, Some(DataRef::Empty)) {
            return Ok(());
        }
        if line < self.line || line > MAX_ROWS || column as usize >= MAX_COLUMNS {
            let problem = format!("{} has a cell out of order or out of range", self.origin.place(line as usize + 1));
            return Err(Error::data(problem).remedy("open the workbook in a spreadsheet program and save it"));
        }
        if line > self.line {
            self.end_row();
            let is_full = self.cells.ranges.len() >= CHUNK_CELLS || self.cells.others.len() >= CHUNK_BYTES;
            if is_full && line > TOP_LINES {
                self.end_chunk()?;
            }
            self.line = line;
        }
        if self.marks.len() <= column as usize {
            self.marks.resize(column as usize + 1, Marks::default());
        }
        let (start, mark) = (self.cells.others.len(), self.pass.read.decimal.unwrap_or(Mark::Point));
        match value {
            Some(value) => text::write(value, mark, &mut self.marks[column as usize], &mut self.cells.others),
            None => {
                self.cells.others.push_str(UNCOMPUTED);
                self.cells.uncomputed.push(line);
            }
        }
        if !self.merges.is_empty()
            && let Some(&(last_line, _)) = self.merges.get(&(line, column)).filter(|(last, _)| *last > line)
        {
            self.repeats.insert(column, (last_line, self.cells.others[start..].to_owned()));
        }
        self.place(column, start);
        Ok(())
    }

    /// Makes the text from `start` on a cell of this row.
    #[inline]
    fn place(&mut self, column: u32, start: usize) {
        let (at, range) = (self.row_start + column as usize, (start as u32, self.cells.others.len() as u32));
        if range.0 < range.1 {
            self.cells.ranges.resize(self.cells.ranges.len().max(at + 1), (0, 0));
            self.cells.ranges[at] = range;
            self.filled += 1;
        }
    }

    fn end_row(&mut self) {
        if self.filled == 0 {
            return;
        }
        if !self.repeats.is_empty() {
            self.repeat_merged_cells();
        }
        let filled = std::mem::take(&mut self.filled);
        (self.fewest, self.most) = (self.fewest.min(filled), self.most.max(filled));
        let first_cell = std::mem::replace(&mut self.row_start, self.cells.ranges.len());
        let (first_cell, width) = (first_cell as u32, (self.row_start - first_cell) as u32);
        self.cells.rows.push(Row { first_cell, width, line: self.line, start: 0, end: 0 });
    }

    fn repeat_merged_cells(&mut self) {
        let mut repeats = std::mem::take(&mut self.repeats);
        repeats.retain(|_, (last_line, _)| *last_line >= self.line);
        for (&column, (_, text)) in &repeats {
            if !self.merges.contains_key(&(self.line, column)) {
                let start = self.cells.others.len();
                self.cells.others.push_str(text);
                self.place(column, start);
                self.merged_columns.entry(column as usize).or_insert(true);
                if Amount::parse(text).is_some() && !text.starts_with("00") {
                    self.repeated_numbers.push((column as usize, self.row_start + column as usize));
                }
            }
        }
        self.repeats = repeats;
    }

    fn end_chunk(&mut self) -> Result<()> {
        let mut rows_above = 0;
        if self.scan.is_none() {
            let layout = self.layout()?;
            let rules = Rules::of(self.pass.read, self.pass.read.decimal.or(Some(Mark::Point)), false);
            let names = from_headings(as_strs(&layout.headings));
            rows_above = layout.rows_above;
            self.scan = Some((Scan::new(self.pass, self.origin.clone(), layout, rules), names));
        }
        for (column, cell) in self.repeated_numbers.drain(..) {
            if !self.scan.as_ref().and_then(|(_, names)| names.get(column)).is_some_and(|name| names_an_id(name)) {
                self.cells.ranges[cell] = (0, 0);
                self.merged_columns.insert(column, false);
            }
        }
        let (at, Cells { rows, .. }) = (self.chunks.len(), &self.cells);
        let scan = self.scan.as_ref().map(|(scan, _)| scan).filter(|scan| scan.wants(at));
        self.chunks.push(scan.map_or(Ok(Chunk::default()), |scan| scan.chunk(at, &self.cells, &rows[rows_above..]))?);
        let Cells { others, ranges, rows, uncomputed, .. } = &mut self.cells;
        others.clear();
        ranges.clear();
        rows.clear();
        uncomputed.clear();
        self.row_start = 0;
        Ok(())
    }

    /// Headings that are merged downwards span several rows, whose texts are joined.
    fn layout(&self) -> Result<Layout> {
        let (cells, header) = (&self.cells, self.pass.read.header);
        let sample = if header.is_some() { cells.rows.len() } else { cells.rows.len().min(SAMPLE_ROWS) };
        let top = Top::find(cells, &cells.rows[..sample], header);
        let mut layout = top.layout(&self.origin)?;
        let Some(first) = top.rows.first().filter(|_| layout.headings.iter().any(|name| !name.is_empty())) else {
            return Ok(layout);
        };
        let spans =
            |merge: &(&Position, &Position)| (merge.0.0..=merge.1.0).contains(&first.line) && merge.0.0 < merge.1.0;
        let lines = self.merges.iter().filter(spans).map(|(start, end)| (start.0, end.0));
        let Some((first_line, last_line)) = lines.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
            return Ok(layout);
        };
        layout.rows_above = cells.rows.partition_point(|row| row.line <= last_line).max(layout.rows_above);
        let rows: Vec<_> = cells.rows.iter().filter(|row| (first_line..=last_line).contains(&row.line)).collect();
        let across: Vec<_> =
            self.merges.iter().filter(|(start, _)| (first_line..=last_line).contains(&start.0)).collect();
        let heading = |column: u32| {
            let text = |row: &&Row| {
                let merge =
                    across.iter().find(|(start, end)| start.0 == row.line && (start.1..=end.1).contains(&column));
                cells.get(row, merge.map_or(column, |(start, _)| start.1) as usize)
            };
            let mut parts: Vec<_> = rows.iter().map(text).filter(|text| !text.is_empty()).collect();
            parts.dedup();
            parts.join(" ")
        };
        layout.headings = (0..rows.iter().map(|row| row.width).max().unwrap_or(0)).map(heading).collect();
        Ok(layout)
    }

    pub fn finish(mut self) -> Result<Scanned> {
        self.end_row();
        self.end_chunk()?;
        let Some((scan, names)) = self.scan else { unreachable!("a chunk has ended") };
        let mut scanned = Scanned { marks: self.marks, ..scan.finish(self.chunks, 1)? };
        let outcomes = [
            (true, "count for each of their rows"),
            (false, "may be amounts, so they count for their first row alone"),
        ];
        for (is_repeated, outcome) in outcomes {
            let columns = self.merged_columns.iter().filter(|(_, ours)| **ours == is_repeated);
            let columns: Vec<_> = columns.filter_map(|(&at, _)| names.get(at)).map(String::as_str).collect();
            if !columns.is_empty() {
                scanned.notes.push(format!("{}: merged cells of {} {outcome}", self.origin, listed(&columns)));
            }
        }
        Ok(scanned)
    }
}

/// Whether a heading says that its numbers name something. An amount that is repeated would count twice.
fn names_an_id(heading: &str) -> bool {
    const WORDS: &str = "no nr num number id code ref voucher entry journal je doc document invoice order batch account year month period";
    const SIGNS: [&str; 12] = ["#", "№", "号", "號", "码", "碼", "科目", "年", "月", "เลขที่", "num", "nummer"];
    const AMOUNTS: [&str; 9] = ["amount", "total", "value", "balance", "sum", "额", "額", "计", "計"];
    let heading = heading.to_lowercase();
    let is_word = |word: &str| {
        WORDS.split(' ').any(|ours| word.strip_prefix(ours).is_some_and(|rest| ["", "no", "id"].contains(&rest)))
    };
    let has_sign =
        heading.split(|c: char| !c.is_alphanumeric()).any(is_word) || SIGNS.iter().any(|sign| heading.contains(sign));
    has_sign && !AMOUNTS.iter().any(|word| heading.contains(word))
}
