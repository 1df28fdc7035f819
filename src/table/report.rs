//! A laid-out report, which a workbook shows in place of the table that carries it.

use super::Table;

pub struct Report {
    pub pages: Vec<Page>,
}

pub struct Page {
    pub title: String,
    /// Below the title.
    pub lines: Vec<Line>,
    /// Below each other. The first one's headings stay in view.
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub enum Line {
    Plain(String),
    Alert(String),
}

/// Its decimals are money.
pub struct Block {
    pub headings: Vec<String>,
    pub table: Table,
    pub totals: Option<Totals>,
    /// A column of each row's depth in a tree. The rows at 1 add up to the totals.
    pub level: Option<usize>,
}

pub struct Totals {
    pub label: String,
    pub summed: Vec<usize>,
    /// A column with a row of totals for each of its values.
    pub by: Option<usize>,
}
