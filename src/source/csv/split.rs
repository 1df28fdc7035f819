//! Splits text into rows and cells.
//!
//! Polars' reader pads short rows and cuts long ones, and no reader at hand tells a quote that opens
//! a cell from the inch mark in a memo, or knows each row's line.

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use crate::source::chunks::Fault;
use crate::source::grid::cells::{Cells, Row, count_lines};

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    /// Cells in a row.
    pub width: usize,
}

/// What a quote at the start of a cell turns out to be.
enum Quote {
    /// It closes at `close`, and the cell ends at `end`.
    Pair { close: usize, end: usize, is_escaped: bool },
    /// An ordinary character.
    Literal,
    /// The text ends first.
    Open,
    /// It closes in mid-cell, with separators or lines inside.
    Broken,
}

impl Dialect {
    fn ends_cell(self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r'
    }

    fn is_padding(self, byte: u8) -> bool {
        (byte == b' ' || byte == b'\t') && byte != self.separator
    }

    /// Files with tabs or pipes are often written with no quoting at all.
    fn may_be_unquoted(self) -> bool {
        self.separator == b'\t' || self.separator == b'|'
    }

    #[inline]
    fn quote(self, bytes: &[u8], open: usize) -> Quote {
        let (mut from, mut is_escaped) = (open + 1, false);
        let close = loop {
            match memchr(b'"', &bytes[from..]).map(|at| from + at) {
                Some(at) if bytes.get(at + 1) == Some(&b'"') => (from, is_escaped) = (at + 2, true),
                close => break close,
            }
        };
        let inside = &bytes[open + 1..close.unwrap_or(bytes.len())];
        let swallows_a_row = || {
            memchr2(b'\n', b'\r', inside).is_some()
                && memchr_iter(self.separator, inside).nth(self.width.max(2) - 2).is_some()
        };
        if self.may_be_unquoted() && swallows_a_row() {
            return Quote::Literal;
        }
        let Some(close) = close else { return Quote::Open };
        let end = close + 1 + bytes[close + 1..].iter().take_while(|&&byte| self.is_padding(byte)).count();
        match bytes.get(end) {
            Some(&byte) if !self.ends_cell(byte) => {
                if self.may_be_unquoted() || !inside.iter().any(|&byte| self.ends_cell(byte)) {
                    Quote::Literal
                } else {
                    Quote::Broken
                }
            }
            _ => Quote::Pair { close, end, is_escaped },
        }
    }

    /// Where the last whole row of some text ends, given that more text follows.
    pub fn last_row_end(self, bytes: &[u8]) -> Option<usize> {
        let mut limit = bytes.len().checked_sub(1)?;
        'cut: loop {
            let line_end = memrchr2(b'\n', b'\r', &bytes[..limit])?;
            let mut from = 0;
            while let Some(open) = bytes.get(from..line_end).and_then(|rest| memchr(b'"', rest)).map(|at| from + at) {
                from = open + 1;
                if bytes[..open]
                    .iter()
                    .rev()
                    .find(|&&byte| !self.is_padding(byte))
                    .is_none_or(|&byte| self.ends_cell(byte))
                {
                    match self.quote(bytes, open) {
                        Quote::Pair { end, .. } if end <= line_end => from = end,
                        Quote::Literal => {}
                        // The rest is not worth reading: splitting these bytes reports the quote.
                        Quote::Broken => return Some(bytes.len()),
                        Quote::Pair { .. } | Quote::Open => {
                            limit = open;
                            continue 'cut;
                        }
                    }
                }
            }
            return Some(line_end + 1 + usize::from(bytes[line_end..].starts_with(b"\r\n")));
        }
    }
}

/// Finds the bytes that end a cell, 64 at a time.
struct CellEnds<'a> {
    bytes: &'a [u8],
    separator: u8,
    block: usize,
    bits: u64,
}

impl CellEnds<'_> {
    /// The first at or after `from`, or the end of the text.
    #[inline(always)]
    fn find(&mut self, mut from: usize) -> usize {
        while from < self.bytes.len() {
            if from / 64 != self.block {
                self.load(from / 64);
            }
            let ahead = self.bits >> (from % 64);
            if ahead != 0 {
                return from + ahead.trailing_zeros() as usize;
            }
            from = (self.block + 1) * 64;
        }
        self.bytes.len()
    }

    #[inline(always)]
    fn load(&mut self, block: usize) {
        let rest = &self.bytes[block * 64..];
        let bytes: [u8; 64] = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(b'"')));
        let mut flags = [0u8; 64];
        for (flag, byte) in flags.iter_mut().zip(bytes) {
            *flag = u8::from((byte == self.separator) | (byte == b'\n') | (byte == b'\r'));
        }
        // The product gathers the low bits of eight bytes in its top byte.
        let packed = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        self.bits = flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | packed(eight));
        self.block = block;
    }
}

/// Text, split. Cells lose their quotes, and the spaces outside them.
pub struct Split<'a> {
    pub cells: Cells<'a>,
    pub lines: u32,
    /// The line of a quote that does not close properly. The rows stop before it.
    pub bad_quote: Option<u32>,
}

pub fn bad_quote(line: u32) -> Fault {
    Fault {
        line: line as usize,
        problem: "a quote opens a cell and does not close it".to_owned(),
        remedy: "close the quote, and double each quote inside the cell",
    }
}

impl<'a> Split<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        let bytes = text.as_bytes();
        let cells = Cells { text, ranges: Vec::with_capacity(bytes.len() / 6), ..Cells::default() };
        let mut split = Self { cells, lines: 0, bad_quote: None };
        let mut ends = CellEnds { bytes, separator: dialect.separator, block: usize::MAX, bits: 0 };
        let mut at = 0;
        while at < bytes.len() {
            let (row_start, first_cell, line, mut is_blank) = (at, split.cells.ranges.len(), split.lines, true);
            loop {
                let mut end = ends.find(at);
                let mut range = (at, end);
                // Padding and quotes all sort at or below the quote.
                if at < end && (bytes[at] <= b'"' || bytes[end - 1] <= b' ') {
                    let Some(unwrapped) = split.unwrap(at, end, dialect) else {
                        split.bad_quote = Some(split.lines);
                        return split;
                    };
                    (range, end) = unwrapped;
                }
                // A lone `""` is how a table of one column writes a null.
                is_blank &= range.0 == range.1 && (dialect.width != 1 || bytes.get(at) != Some(&b'"'));
                split.cells.ranges.push((range.0 as u32, range.1 as u32));
                at = end.wrapping_add(1);
                if bytes.get(end) != Some(&dialect.separator) {
                    if is_blank {
                        split.cells.ranges.truncate(first_cell);
                    } else {
                        let width = (split.cells.ranges.len() - first_cell) as u32;
                        split.cells.rows.push(Row {
                            first_cell: first_cell as u32,
                            width,
                            line,
                            start: row_start as u32,
                            end: end as u32,
                        });
                    }
                    at += usize::from(bytes[end..].starts_with(b"\r\n"));
                    split.lines += 1;
                    break;
                }
            }
        }
        split
    }

    /// The range of a padded or quoted cell's content, and where the cell ends.
    fn unwrap(&mut self, start: usize, end: usize, dialect: Dialect) -> Option<((usize, usize), usize)> {
        let bytes = self.cells.text.as_bytes();
        let start = start + bytes[start..end].iter().take_while(|&&byte| dialect.is_padding(byte)).count();
        if bytes[start..end].starts_with(b"\"") {
            match dialect.quote(bytes, start) {
                Quote::Pair { close, end: quoted_end, is_escaped } => {
                    let inside = &self.cells.text[start + 1..close];
                    if quoted_end != end {
                        self.lines += count_lines(inside.as_bytes()) as u32;
                    }
                    if !is_escaped {
                        return Some(((start + 1, close), quoted_end));
                    }
                    let from = bytes.len() + self.cells.others.len();
                    let mut rest = 0;
                    for twin in memchr_iter(b'"', inside.as_bytes()).skip(1).step_by(2) {
                        self.cells.others.push_str(&inside[std::mem::replace(&mut rest, twin + 1)..twin]);
                    }
                    self.cells.others.push_str(&inside[rest..]);
                    return Some(((from, bytes.len() + self.cells.others.len()), quoted_end));
                }
                Quote::Open if dialect.may_be_unquoted() => {}
                Quote::Literal => {}
                Quote::Open | Quote::Broken => return None,
            }
        }
        Some(((start, end - bytes[start..end].iter().rev().take_while(|&&byte| dialect.is_padding(byte)).count()), end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, separator: u8) -> Vec<(u32, Vec<String>)> {
        let cells = Split::new(text, Dialect { separator, width: 3 }).cells;
        cells.rows.iter().map(|row| (row.line, cells.of(row).into_iter().map(str::to_owned).collect())).collect()
    }

    #[test]
    fn random_tables_read_back_however_they_are_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        let dialect = Dialect { separator: b',', width: 3 };
        for _ in 0..2_000 {
            let mut cell = || {
                "x".to_owned()
                    + &(0..random.usize(0..40))
                        .map(|_| random.choice("ab ,\"\n\rก".chars().collect::<Vec<_>>()).unwrap())
                        .collect::<String>()
            };
            let table: Vec<Vec<String>> = (0..4).map(|_| (0..3).map(|_| cell()).collect()).collect();
            let line_end = random.choice(["\n", "\r\n", "\r"]).unwrap();
            let quote = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
            let text: String =
                table.iter().map(|row| row.iter().map(quote).collect::<Vec<_>>().join(",") + line_end).collect();
            let cut = dialect.last_row_end(&text.as_bytes()[..random.usize(0..text.len())]).unwrap_or(0);
            let read: Vec<_> =
                [&text[..cut], &text[cut..]].iter().flat_map(|part| rows(part, b',')).map(|(_, row)| row).collect();
            assert_eq!(read, table, "{text:?}");
            assert_eq!(Split::new(&text, dialect).lines as usize, count_lines(text.as_bytes()));
        }
    }

    #[test]
    fn a_lone_quote_is_a_character() {
        assert_eq!(
            rows("1,12\" pipe,3\n\n4, \"a, b\" ,6", b','),
            [(0, vec!["1".into(), "12\" pipe".into(), "3".into()]), (2, vec!["4".into(), "a, b".into(), "6".into()])]
        );
        let memos: Vec<_> = rows("1|\"open|3\n4|5\"|6\n", b'|').into_iter().map(|(_, row)| row[1].clone()).collect();
        assert_eq!(memos, ["\"open", "5\""]);
    }
}
