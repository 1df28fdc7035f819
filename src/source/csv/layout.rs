//! Reads the top of a file to find its separator and its headings.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::cells::{Cells, Dialect, Row, count_lines};
use super::chunks::{Chunks, MAX_ROW_BYTES, text_of};
use super::{Header, encoding};
use crate::names::{counted, quoted};
use crate::source::Read;
use crate::source::files::Input;
use crate::value::{Amount, Time};
use crate::{Error, Result, Separator};

const SEPARATORS: [u8; 4] = *b",;\t|";
const SAMPLE_BYTES: usize = 1 << 15;
const SAMPLE_LINES: usize = 40;
const MAX_COLUMNS: usize = 16_384;

pub struct Layout {
    pub dialect: Dialect,
    /// One for each cell of a row. Empty for a file with no rows.
    pub headings: Vec<String>,
    /// The byte and the line at which the data starts.
    pub data_start: usize,
    pub first_line: usize,
    pub notes: Vec<String>,
}

impl Layout {
    pub fn detect(read: &Read, file: &Input) -> Result<Self> {
        let mut chunks = Chunks::open(file, encoding(read)?)?;
        let lines = SAMPLE_LINES + if let Some(Header::Line(line)) = read.header { line } else { 0 };
        let mut size = SAMPLE_BYTES;
        while size < MAX_ROW_BYTES && matches!(chunks.peek(size)?, (bytes, false) if count_lines(bytes) < lines) {
            size *= 4;
        }
        let (bytes, is_whole) = chunks.peek(size)?;
        let end = if is_whole {
            bytes.len()
        } else {
            memchr::memrchr2(b'\n', b'\r', &bytes[..bytes.len() - 1]).map_or(0, |at| at + 2).min(bytes.len())
        };
        let end = if is_whole || end == 0 || bytes[end - 1] == b'\n' { end } else { end - 1 };
        if end == 0 && !is_whole {
            return Err(Error::data(format!("{} line 1 is longer than {} MiB", file.name, MAX_ROW_BYTES >> 20))
                .remedy("check that the file is CSV"));
        }
        let text = text_of(&bytes[..end], encoding(read)?.is_some()).map_err(|fault| fault.into_error(file, 1))?;
        Self::of_text(read, file, text)
    }

    fn of_text(read: &Read, file: &Input, text: &str) -> Result<Self> {
        // Excel's own way to name the separator.
        let announced =
            text.lines().next().and_then(|line| line.trim_matches('"').strip_prefix("sep=")?.parse::<Separator>().ok());
        let usual = Separator::of(file.name.as_ref()).0;
        let separators = read.separator.or(announced).map_or(SEPARATORS.to_vec(), |separator| vec![separator.0]);
        let guesses: Vec<_> = separators
            .iter()
            .map(|&separator| Guess::new(text, separator, usize::from(announced.is_some()), read.header))
            .collect();
        let rank = |guess: &&Guess| (guess.fit(), guess.separator == usual);
        let best = guesses.iter().rev().max_by_key(rank).unwrap_or(&guesses[0]);
        let Some(top) = best.cells.rows.get(best.top) else {
            if let Some(line) = best.cells.bad_quote {
                return Err(super::bad_quote(line).into_error(file, 1));
            }
            if let Some(Header::Line(line)) = read.header {
                return Err(Error::data(format!("{} has nothing at line {line}", file.name))
                    .remedy("correct `header`")
                    .about("header"));
            }
            let dialect = Dialect { separator: usual, width: 0 };
            return Ok(Self {
                dialect,
                headings: Vec::new(),
                data_start: text.len(),
                first_line: 1,
                notes: vec![format!("{} is empty", file.name)],
            });
        };
        if top.width as usize > MAX_COLUMNS {
            return Err(Error::data(format!("{} has more than {MAX_COLUMNS} columns", file.name))
                .remedy("check `separator` and the file's line ends"));
        }
        if let (None, Some(line)) = (read.header, best.table_below_notes()) {
            return Err(Error::data(format!("{} seems to start with notes, and its headings are unclear", file.name))
                .remedy(format!("set `header` to the line of the headings, perhaps {line}")));
        }
        let mut notes = Vec::new();
        let skipped = best.top - usize::from(announced.is_some() && best.top > 0);
        if skipped > 0 && read.header.is_none() {
            let title = quoted(
                best.cells
                    .as_written(&best.cells.rows[best.top - skipped])
                    .trim_end_matches(char::from(best.separator)),
            );
            notes.push(format!(
                "{}: skipped {} above the table, from {title}; `header` overrides this",
                file.name,
                counted(skipped, "line")
            ));
        }
        let has_headings = match read.header {
            Some(header) => header != Header::None,
            None => !best.cells.of(top).iter().all(|cell| cell.is_empty() || is_value(cell)),
        };
        let mut headings: Vec<_> = best
            .cells
            .of(top)
            .into_iter()
            .map(|cell| if has_headings { cell.to_owned() } else { String::new() })
            .collect();
        let (mut data_start, mut first_line) = (top.start as usize, top.line as usize + 1);
        if has_headings {
            let line_end = if text[top.end as usize..].starts_with("\r\n") { 2 } else { 1 };
            data_start = top.end as usize + line_end;
            first_line += 1 + count_lines(best.cells.as_written(top).as_bytes());
            best.fit_to_rows(&mut headings);
        } else if read.header.is_none() {
            notes.push(format!("{}: the first line holds values, not headings; `header: 1` overrides this", file.name));
        }
        Ok(Self {
            dialect: Dialect { separator: best.separator, width: headings.len() },
            headings,
            data_start,
            first_line,
            notes,
        })
    }
}

/// Whether a cell holds a number or a date, as no heading does.
fn is_value(cell: &str) -> bool {
    Amount::parse(cell).is_some() || Time::parse(cell, None, false).is_some()
}

/// The top of a file, as one separator splits it.
struct Guess<'a> {
    separator: u8,
    cells: Cells<'a>,
    /// The first row of the table.
    top: usize,
}

impl<'a> Guess<'a> {
    fn new(text: &'a str, separator: u8, first: usize, header: Option<Header>) -> Self {
        let most_separators =
            text.lines().take(SAMPLE_LINES).map(|line| line.bytes().filter(|&byte| byte == separator).count()).max();
        let cells = Cells::split(text, Dialect { separator, width: most_separators.unwrap_or(0) + 1 });
        let mut guess = Self { separator, cells, top: first };
        guess.top = match header {
            Some(Header::Line(line)) => guess.cells.rows.partition_point(|row| (row.line as usize) < line - 1),
            Some(Header::None) => first,
            None => guess.below_title().unwrap_or(first),
        };
        guess
    }

    fn filled(&self, row: &Row) -> usize {
        (0..row.width as usize).filter(|&column| !self.cells.get(row, column).is_empty()).count()
    }

    /// The row of headings, if lines that cannot be headings stand above it.
    fn below_title(&self) -> Option<usize> {
        let rows = self.cells.rows.get(self.top..)?;
        let mut widths: HashMap<u32, usize> = HashMap::new();
        rows.iter().for_each(|row| *widths.entry(row.width).or_default() += 1);
        let (width, _) = widths.into_iter().max_by_key(|&(width, count)| (count, width))?;
        let (at, headings) = rows.iter().enumerate().take(SAMPLE_LINES).min_by_key(|(_, row)| {
            let is_headings = row.width + 1 >= width && !self.cells.of(row).into_iter().any(is_value);
            Reverse(if is_headings && self.filled(row) > 1 {
                (2 * self.filled(row)).min(width as usize + 1)
            } else {
                0
            })
        })?;
        let above = &rows[..at];
        let is_apart = above.last()?.line + 1 < headings.line;
        let most_above = above.iter().map(|row| self.filled(row)).max()?;
        let below = &rows[at + 1..];
        let has_values = below.iter().any(|row| self.cells.of(row).into_iter().any(is_value));
        // A row that starts with a blank is the heading line of a table with an unnamed index.
        let are_titles = most_above == 1 && (is_apart || !self.cells.get(&above[0], 0).is_empty())
            || is_apart && most_above < self.filled(headings)
            || has_values && 2 * most_above < self.filled(headings);
        let is_table = !below.is_empty() && (is_apart || has_values || self.filled(headings) > 2);
        (are_titles && is_table && headings.width > 1 && !self.cells.of(headings).into_iter().any(is_value))
            .then_some(self.top + at)
    }

    /// The line where a table seems to start below a block of notes, though no headings show there.
    fn table_below_notes(&self) -> Option<u32> {
        let rows = &self.cells.rows[self.top..];
        let widest = rows.iter().map(|row| self.filled(row)).max()?;
        let notes = rows.iter().take_while(|row| 2 * self.filled(row) < widest).count();
        let last_line = |row: &Row| row.line + count_lines(self.cells.as_written(row).as_bytes()) as u32;
        let after_gap = rows[..=notes].windows(2).rfind(|pair| last_line(&pair[0]) + 1 < pair[1].line)?;
        Some(after_gap[1].line + 1)
    }

    /// How well the separator explains the text. More is better.
    fn fit(&self) -> (bool, usize, Reverse<usize>, u32) {
        let Some((top, below)) = self.cells.rows.get(self.top..).and_then(<[Row]>::split_first) else {
            return Default::default();
        };
        if top.width == 1 {
            return (false, 0, Reverse(0), 1);
        }
        let agreeing = below.iter().filter(|row| row.width == top.width).count();
        let quarters = if below.is_empty() { 4 } else { 4 * agreeing / below.len() };
        // Commas split `1,5;2,5` evenly too, but leave the real separator inside the cells.
        let holds_another = |cell: &str| {
            SEPARATORS[1..].iter().any(|&other| other != self.separator && cell.contains(char::from(other)))
        };
        let leftovers = self.cells.of(top).into_iter().filter(|cell| holds_another(cell)).count().min(1);
        (true, quarters, Reverse(leftovers), top.width)
    }

    /// Allows for a separator at the end of the heading line alone, or of every other line.
    fn fit_to_rows(&self, headings: &mut Vec<String>) {
        let below = &self.cells.rows[self.top + 1..];
        let Some(width) = below.first().map(|row| row.width as usize) else { return };
        let is_blank_past = |row: &Row| (headings.len()..width).all(|column| self.cells.get(row, column).is_empty());
        if below.iter().all(|row| row.width as usize == width && is_blank_past(row))
            && headings.iter().skip(width).all(String::is_empty)
        {
            headings.resize(width, String::new());
        }
    }
}
