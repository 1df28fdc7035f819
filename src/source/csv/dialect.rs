//! Reads the top of a text file to find its separator and its headings.

use std::cmp::Reverse;

use super::split::{Dialect, Split, bad_quote};
use crate::source::Read;
use crate::source::chunks::{Chunks, MAX_ROW_BYTES};
use crate::source::grid::Header;
use crate::source::grid::cells::count_lines;
use crate::source::grid::layout::{Layout, TOP_ROWS, Top};
use crate::table::Origin;
use crate::{Error, Result, Separator};

const SEPARATORS: [u8; 4] = *b",;\t|";
const SAMPLE_BYTES: usize = 1 << 15;

/// Leaves the chunks at the first line of data, and also returns its number.
pub fn detect(chunks: &mut Chunks, read: &Read, origin: &Origin) -> Result<(Dialect, Layout, usize)> {
    let text = sample(chunks, read, origin)?;
    // Excel's own way to name the separator.
    let announced =
        text.lines().next().and_then(|line| line.trim_matches('"').strip_prefix("sep=")?.parse::<Separator>().ok());
    let guess = |separator: u8| Guess::new(text, separator, usize::from(announced.is_some()), read.header);
    let stated = read.separator.or(announced);
    let mut best = guess(stated.unwrap_or_else(|| Separator::of(origin.file.as_ref())).0);
    if stated.is_none() && !best.is_clean() {
        // Padding and titles can mislead the sniffer, and it finds separators inside one column of text.
        for other in sniff(text).into_iter().chain(SEPARATORS).map(guess) {
            best = if other.fit() > best.fit() { other } else { best };
        }
    }

    let (top, cells) = (best.top(), &best.split.cells);
    if let ([], Some(line)) = (top.rows, best.split.bad_quote) {
        return Err(bad_quote(line).into_error(&origin.file, 1));
    }
    let mut layout = top.layout(origin)?;
    let (above, data) = cells.rows[best.first..].split_at(layout.rows_above);
    let (start, first_line) = match (above.last(), data.first()) {
        (_, Some(row)) => (row.start as usize, row.line),
        (Some(row), None) => (row.end as usize, cells.line_after(row) - 1),
        (None, None) => (text.len(), 0),
    };
    // A separator may end the heading line alone, or every other line.
    if let Some(width) = data.first().map(|row| row.width as usize) {
        let is_blank_past = |row| (layout.headings.len()..width).all(|column| cells.get(row, column).is_empty());
        let body = &data[..data.len().saturating_sub(1).max(1)];
        if body.iter().all(|row| row.width as usize == width && is_blank_past(row))
            && layout.headings.iter().skip(width).all(String::is_empty)
        {
            layout.headings.resize(width, String::new());
        }
    }
    let separator = best.separator;
    if stated.is_none() && separator != Separator::of(origin.file.as_ref()).0 {
        let name = if separator == b'\t' { "tabs".to_owned() } else { format!("`{}`", char::from(separator)) };
        layout.notes.insert(0, format!("{origin} is separated by {name}"));
    }
    chunks.skip(start)?;
    Ok((Dialect { separator, width: layout.headings.len() }, layout, first_line as usize + 1))
}

/// Whole lines from the start.
fn sample<'a>(chunks: &'a mut Chunks, read: &Read, origin: &Origin) -> Result<&'a str> {
    let lines = TOP_ROWS + if let Some(Header::Line(line)) = read.header { line } else { 0 };
    let (mut size, decoding) = (SAMPLE_BYTES, chunks.decoding);
    while size < MAX_ROW_BYTES && matches!(chunks.peek(size)?, (bytes, false) if count_lines(bytes) < lines) {
        size *= 4;
    }
    let (bytes, is_whole) = chunks.peek(size)?;
    let end = if is_whole { Some(bytes.len()) } else { memchr::memrchr2(b'\n', b'\r', bytes).map(|at| at + 1) };
    let end = end.ok_or_else(|| {
        let problem = format!("{origin} line 1 is longer than {} MiB", MAX_ROW_BYTES >> 20);
        Error::data(problem).remedy("check that the file is CSV")
    })?;
    decoding.text_of(&bytes[..end]).map_err(|fault| fault.into_error(&origin.file, 1))
}

fn sniff(text: &str) -> Option<u8> {
    let dialect = csv_nose::Sniffer::new().sniff_bytes(text.as_bytes()).ok()?.dialect;
    // Spaces, colons and the like are far likelier to be part of the values.
    (SEPARATORS.contains(&dialect.delimiter) || b"^~".contains(&dialect.delimiter)).then_some(dialect.delimiter)
}

/// The top of a file, as one separator splits it.
struct Guess<'a> {
    separator: u8,
    split: Split<'a>,
    /// The rows before this one are no part of the text.
    first: usize,
    header: Option<Header>,
}

impl<'a> Guess<'a> {
    fn new(text: &'a str, separator: u8, first: usize, header: Option<Header>) -> Self {
        let separators = |line: &str| line.bytes().filter(|&byte| byte == separator).count();
        let width = text.split(['\n', '\r']).take(2 * TOP_ROWS).map(separators).max().unwrap_or(0) + 1;
        let split = Split::new(text, Dialect { separator, width });
        Self { separator, first: first.min(split.cells.rows.len()), split, header }
    }

    fn top(&self) -> Top<'_> {
        Top::find(&self.split.cells, &self.split.cells.rows[self.first..], self.header)
    }

    fn is_clean(&self) -> bool {
        matches!(self.fit(), (true, 4, Reverse(false), _))
    }

    /// How well the separator explains the text. More is better.
    fn fit(&self) -> (bool, usize, Reverse<bool>, u32) {
        let Top { cells, rows: [top, below @ ..], .. } = self.top() else { return Default::default() };
        if top.width == 1 {
            return (false, 0, Reverse(false), 1);
        }
        let agreeing = below.iter().filter(|row| row.width == top.width).count();
        let quarters = if below.is_empty() { 4 } else { 4 * agreeing / below.len() };
        // Commas split `1,5;2,5` evenly too, but leave the real separator inside the cells.
        let holds_another = |cell: &str| {
            SEPARATORS[1..].iter().any(|&other| other != self.separator && cell.contains(char::from(other)))
        };
        (true, quarters, Reverse(cells.filled(top).any(holds_another)), top.width)
    }
}
