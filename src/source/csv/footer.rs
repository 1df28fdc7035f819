//! Tells a row of totals at the foot of a file from a row of data.

use crate::Result;
use crate::expr::exact::digits;
use crate::table::Batch;
use crate::value::{Amount, Mark, Number, Reading, scale_of};

const LABELS: [&str; 20] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "totale",
    "totaal",
    "totaux",
    "total général",
    "summe",
    "gesamt",
    "gesamtsumme",
    "合计",
    "合計",
    "总计",
    "總計",
    "รวม",
    "รวมทั้งสิ้น",
    "ยอดรวม",
    "tổng",
    "tổng cộng",
];

fn is_label(cell: &str) -> bool {
    LABELS.contains(&cell.trim_end_matches([':', '：', ' ']).to_lowercase().as_str())
}

/// A row that has a total's label or starts with a blank, and holds nothing else but amounts.
pub struct Totals {
    cells: Vec<String>,
    pub is_labelled: bool,
}

impl Totals {
    pub fn of(cells: &[&str]) -> Option<Self> {
        let labels = cells.iter().filter(|cell| is_label(cell)).count();
        let amounts = cells.iter().filter(|cell| Amount::parse(cell).is_some()).count();
        let is_bare = labels + amounts == cells.iter().filter(|cell| !cell.is_empty()).count();
        (is_bare && amounts > 0 && (labels == 1 || cells[0].is_empty()))
            .then(|| Self { cells: cells.iter().map(|&cell| cell.to_owned()).collect(), is_labelled: labels > 0 })
    }

    /// The first of the amounts that is not the sum of its column in `above`.
    pub fn disagreement(&self, above: &[&Batch], names: &[&str]) -> Result<Option<&str>> {
        for (cell, name) in self.cells.iter().zip(names) {
            let Some(total) = Amount::parse(cell) else { continue };
            let marks = match total.reading {
                Reading::Sure(_, Some(mark)) => vec![mark],
                _ => vec![Mark::Point, Mark::Comma],
            };
            let mut agrees = false;
            for mark in marks {
                agrees |= sum(above, name, mark)?.map(Number::trimmed) == total.value(Some(mark)).map(Number::trimmed);
            }
            if !agrees {
                return Ok(Some(cell));
            }
        }
        Ok(None)
    }
}

fn sum(batches: &[&Batch], name: &str, mark: Mark) -> Result<Option<Number>> {
    let mut sum = Some(Number::default());
    for batch in batches {
        let frame = batch.load()?;
        let values = frame.column(name)?;
        let mut add = |number: Number| sum = sum.and_then(|sum| sum.checked_add(number));
        if scale_of(values.dtype()).is_some() {
            let (digits, scale) = digits(values)?;
            digits.iter().flatten().for_each(|digits| add(Number { digits, places: scale as u8 }));
        } else if let Some(texts) = values.try_str() {
            texts.iter().filter_map(|text| Amount::parse(text?)?.value(Some(mark))).for_each(add);
        }
    }
    Ok(sum)
}
