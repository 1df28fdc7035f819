//! Some rows of a text file or a sheet, each cell as text.

/// A row with something in it.
#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub first_cell: u32,
    pub width: u32,
    /// Counted from 0, at the start of the text or the sheet.
    pub line: u32,
    /// The row's bytes in the text.
    pub start: u32,
    pub end: u32,
}

#[derive(Default)]
pub struct Cells<'a> {
    pub text: &'a str,
    /// The cells that are no part of `text`. Their ranges count on from its end.
    pub others: String,
    pub ranges: Vec<(u32, u32)>,
    pub rows: Vec<Row>,
    /// The lines, in order, that have a formula with no stored result.
    pub uncomputed: Vec<u32>,
}

impl Cells<'_> {
    /// Empty past the end of the row.
    #[inline(always)]
    pub fn get(&self, row: &Row, column: usize) -> &str {
        if column >= row.width as usize {
            return "";
        }
        let (start, end) = self.ranges[row.first_cell as usize + column];
        let (start, end) = (start as usize, end as usize);
        if end <= self.text.len() {
            &self.text[start..end]
        } else {
            &self.others[start - self.text.len()..end - self.text.len()]
        }
    }

    pub fn of(&self, row: &Row) -> Vec<&str> {
        (0..row.width as usize).map(|column| self.get(row, column)).collect()
    }

    pub fn filled(&self, row: &Row) -> impl Iterator<Item = &str> {
        (0..row.width as usize).map(|column| self.get(row, column)).filter(|cell| !cell.is_empty())
    }

    pub fn as_written(&self, row: &Row) -> String {
        match &self.text[row.start as usize..row.end as usize] {
            "" => self.of(row).join(","),
            text => text.to_owned(),
        }
    }

    /// The line after a row's last.
    pub fn line_after(&self, row: &Row) -> u32 {
        row.line + 1 + count_lines(&self.text.as_bytes()[row.start as usize..row.end as usize]) as u32
    }
}

/// Line ends: LF, CR LF, or CR alone.
pub fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n")).count()
}
