//! Finds the headings among the first rows.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Header;
use super::cells::{Cells, Row};
use crate::names::{counted, quoted};
use crate::table::Origin;
use crate::value::{Amount, Time, is_currency};
use crate::{Error, Result};

/// Headings are looked for in this many rows.
pub const TOP_ROWS: usize = 40;

pub const MAX_COLUMNS: usize = 16_384;

const UNITS: &str = "% pcs units kg g mg t lb l ml m cm mm km m² m³ s min h days years °c °f kwh";

#[derive(Default)]
pub struct Layout {
    /// One for each cell of a row. Empty where there are no rows.
    pub headings: Vec<String>,
    /// How many of the rows stand above the data.
    pub rows_above: usize,
    pub notes: Vec<String>,
}

/// Whether a cell holds a number or a date, as few headings do.
pub fn is_value(cell: &str) -> bool {
    Amount::parse(cell).is_some() || Time::parse(cell, None, false).is_some()
}

fn is_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year: u16| (1900..2100).contains(&year))
}

/// The rows from a table's first on.
pub struct Top<'a> {
    pub cells: &'a Cells<'a>,
    pub rows: &'a [Row],
    above: &'a [Row],
    header: Option<Header>,
}

impl<'a> Top<'a> {
    pub fn find(cells: &'a Cells, rows: &'a [Row], header: Option<Header>) -> Self {
        let all = Self { cells, rows, above: &[], header };
        let (above, rows) = rows.split_at(match header {
            Some(Header::Line(line)) => rows.partition_point(|row| (row.line as usize) < line - 1),
            Some(Header::None) => 0,
            None => all.below_title().or_else(|| all.below_labels()).unwrap_or(0),
        });
        Self { rows, above, ..all }
    }

    pub fn layout(&self, origin: &Origin) -> Result<Layout> {
        let (unit, mut notes) = (origin.unit, Vec::new());
        let Some(first) = self.rows.first() else {
            if let Some(Header::Line(line)) = self.header {
                let problem = Error::data(format!("{origin} has nothing at {unit} {line}"));
                return Err(problem.remedy("correct `header`").about("header"));
            }
            return Ok(Layout { notes: vec![format!("{origin} is empty")], ..Layout::default() });
        };
        if first.width as usize > MAX_COLUMNS {
            return Err(Error::data(format!("{origin} has more than {MAX_COLUMNS} columns"))
                .remedy("check `separator` and the file's line ends"));
        }
        if let (None, Some(line)) = (self.header, self.table_below_notes()) {
            return Err(Error::data(format!("{origin} seems to start with notes, and its headings are unclear"))
                .remedy(format!("set `header` to the {unit} of the headings, perhaps {line}")));
        }
        if let (None, Some(title)) = (self.header, self.above.first().and_then(|row| self.cells.filled(row).next())) {
            let (skipped, title) = (counted(self.above.len(), unit), quoted(title));
            notes.push(format!("{origin}: skipped {skipped} above the table, from {title}; `header` overrides this"));
        }
        let has_headings = match self.header {
            Some(header) => header != Header::None,
            None => {
                let are_years = self.cells.get(first, 0).is_empty() && self.cells.filled(first).all(is_year);
                !self.cells.filled(first).all(is_value)
                    || are_years && self.rows.get(1).is_some_and(|row| self.filled(row) > self.filled(first))
            }
        };
        if !has_headings && self.header.is_none() {
            notes.push(format!("{origin}: the first {unit} holds values, not headings; `header: 1` overrides this"));
        }
        let heading = |cell: &str| if has_headings { cell.to_owned() } else { String::new() };
        let mut rows_above = self.above.len() + usize::from(has_headings);
        if let Some(units) = self.units().filter(|_| has_headings) {
            let line = units.line + 1;
            notes.push(format!("{origin} {unit} {line}: skipped a row of units below the headings"));
            rows_above += 1;
        }
        Ok(Layout { headings: self.cells.of(first).into_iter().map(heading).collect(), rows_above, notes })
    }

    fn filled(&self, row: &Row) -> usize {
        self.cells.filled(row).count()
    }

    /// A year may head a column, but not the first.
    fn could_be_headings(&self, row: &Row) -> bool {
        self.cells.filled(row).enumerate().all(|(at, cell)| !is_value(cell) || at > 0 && is_year(cell))
    }

    /// The row of headings, if lines that cannot be headings stand above it.
    fn below_title(&self) -> Option<usize> {
        let mut widths: HashMap<u32, usize> = HashMap::new();
        self.rows.iter().for_each(|row| *widths.entry(row.width).or_default() += 1);
        let (width, _) = widths.into_iter().max_by_key(|&(width, count)| (count, width))?;
        let (at, headings) = self.rows.iter().enumerate().take(TOP_ROWS).min_by_key(|(_, row)| {
            let is_headings = row.width + 1 >= width && self.filled(row) > 1 && self.could_be_headings(row);
            Reverse(if is_headings { (2 * self.filled(row)).min(width as usize + 1) } else { 0 })
        })?;
        let (above, below) = (&self.rows[..at], &self.rows[at + 1..]);
        let is_apart = above.last()?.line + 1 < headings.line;
        let most_above = above.iter().map(|row| self.filled(row)).max()?;
        let has_values = below.iter().any(|row| self.cells.filled(row).any(is_value));
        // A row that starts with a blank is the heading line of a table with an unnamed index.
        let margin = (0..headings.width as usize).take_while(|&at| self.cells.get(headings, at).is_empty()).count();
        let are_titles = most_above == 1
            && (is_apart || (0..=margin).any(|at| !self.cells.get(&above[0], at).is_empty()))
            || is_apart && most_above < self.filled(headings)
            || has_values && 2 * most_above < self.filled(headings);
        let is_table = !below.is_empty() && (is_apart || has_values || self.filled(headings) > 2);
        (are_titles && is_table && headings.width > 1 && self.could_be_headings(headings)).then_some(at)
    }

    /// The first row after a block such as `Company:,Acme` and an empty row.
    fn below_labels(&self) -> Option<usize> {
        let is_labelled = |row: &&Row| self.cells.filled(row).next().is_some_and(|cell| cell.ends_with([':', '：']));
        let at = self.rows.iter().take_while(is_labelled).count();
        (self.cells.line_after(&self.rows[at.checked_sub(1)?]) < self.rows.get(at)?.line).then_some(at)
    }

    /// The line where a table seems to start below a block of notes, though no headings show there.
    fn table_below_notes(&self) -> Option<u32> {
        let rows = self.rows;
        let widest = rows.iter().map(|row| self.filled(row)).max()?;
        if !self.above.is_empty() && 2 * self.filled(&rows[0]) < widest {
            return Some(rows[0].line + 1);
        }
        let notes = rows.iter().take_while(|row| 2 * self.filled(row) < widest).count();
        let after_gap = rows[..=notes].windows(2).rfind(|pair| self.cells.line_after(&pair[0]) < pair[1].line);
        let is_title = notes > 0 && self.filled(&rows[0]) == 1 && !self.cells.filled(&rows[0]).any(is_value);
        // A short first line in a text file is reported as that, with its count of cells.
        let is_padded = self.cells.text.is_empty() || rows[0].width == rows[notes].width;
        after_gap.map(|pair| &pair[1]).or((is_title && is_padded).then(|| &rows[notes])).map(|row| row.line + 1)
    }

    /// The row below the headings, if it holds nothing but units such as `(kg)` or `EUR`.
    fn units(&self) -> Option<&Row> {
        let [_, units, below @ ..] = self.rows else { return None };
        let is_unit = |cell: &str| {
            let is_bracketed = cell.starts_with(['(', '[', '（']) && cell.ends_with([')', ']', '）']);
            is_bracketed && !is_value(cell)
                || is_currency(cell)
                || UNITS.split(' ').any(|unit| unit == cell.to_lowercase())
        };
        let is_above_numbers = |at: usize| {
            let mut cells =
                below.iter().take(TOP_ROWS).map(|row| self.cells.get(row, at)).filter(|cell| !cell.is_empty());
            is_unit(self.cells.get(units, at)) && cells.next().is_some_and(is_value) && cells.all(is_value)
        };
        let is_units = self.cells.filled(units).all(|cell| is_unit(cell) || cell == "-");
        (is_units && self.rows[0].width > 1 && (0..units.width as usize).any(is_above_numbers)).then_some(units)
    }
}
