//! Tells the totals and notes at the foot of a table from its data.

use super::cells::{Cells, Row};
use super::layout::is_value;
use super::scan::Part;
use crate::expr::exact::digits;
use crate::names::{counted, quoted};
use crate::table::{Batch, Origin};
use crate::value::{Amount, Mark, Number, Reading, scale_of};
use crate::{Error, Result};

const MAX_NOTES: usize = 10;

/// A spreadsheet adds in floating point, so its totals drift past this place.
const COMPARED_PLACES: usize = 4;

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
    let label = cell.trim_end_matches([':', '：', ' ']).to_lowercase();
    // Chinese labels are often spaced out to fill their cell.
    LABELS.contains(&label.as_str())
        || !label.is_ascii() && LABELS.contains(&label.replace([' ', '\u{3000}'], "").as_str())
}

/// A Chinese ledger puts these in the description of a row that has a date and an account too.
pub const CARRIED: [&str; 4] = ["本月合计", "本年累计", "本月合計", "本年累計"];

pub fn mentions_carried(text: &str) -> bool {
    let mut starts = memchr::memmem::find_iter(text.as_bytes(), "本");
    starts.any(|at| CARRIED.iter().any(|label| text[at..].starts_with(label)))
}

/// A row with a label that no data has, and else amounts alone.
#[inline]
pub fn is_subtotal(cells: &Cells, row: &Row) -> bool {
    const LABELS: [&str; 7] = ["subtotal", "sub-total", "sub total", "sous-total", "zwischensumme", "小计", "小計"];
    let mut filled = cells.filled(row);
    let Some(first) = filled.next().filter(|first| matches!(first.as_bytes()[0] | 0x20, b's' | b'z' | 0xe5)) else {
        return false;
    };
    LABELS.iter().any(|label| label.eq_ignore_ascii_case(first.trim_end_matches(':')))
        && filled.all(|cell| cell == UNCOMPUTED || Amount::parse(cell).is_some())
        && cells.filled(row).nth(1).is_some()
}

/// A row that may be below the data.
pub enum Ending {
    Totals(Totals),
    /// One cell of words, such as who printed the report.
    Note {
        follows_gap: bool,
    },
}

/// What each of the last rows may be, in a table of this width.
pub fn endings(cells: &Cells, rows: &[Row], width: usize) -> Vec<Ending> {
    let mut endings = Vec::new();
    for (at, row) in rows.iter().enumerate().rev().take(MAX_NOTES + 1) {
        let filled: Vec<_> = cells.filled(row).take(2).collect();
        if matches!(filled[..], [words] if !is_value(words) && words != UNCOMPUTED)
            && (width > 2 || width == 2 && row.width == 1 && !cells.text.is_empty())
        {
            let previous = at.checked_sub(1).map_or(0, |previous| cells.line_after(&rows[previous]));
            endings.push(Ending::Note { follows_gap: previous < row.line });
        } else {
            let fits = row.width as usize == width || cells.text.is_empty();
            // Where the row above starts with a blank too, that is how the table's rows are.
            let is_usual = at > 0 && Totals::of(&cells.of(&rows[at - 1])).is_some_and(|above| !above.is_labelled);
            let totals = Totals::of(&cells.of(row)).filter(|totals| fits && (totals.is_labelled || !is_usual));
            endings.extend(totals.map(Ending::Totals));
            break;
        }
    }
    endings.reverse();
    endings
}

/// Takes off the notes below an empty row, and a row of totals with any notes below it.
///
/// Says what it took, and returns the totals by column.
pub fn remove(parts: &mut Vec<Part>, origin: &Origin, said: &mut Vec<String>) -> Result<Vec<(usize, Number)>> {
    let note =
        |part: &Part| if let Some((_, Ending::Note { follows_gap })) = part.ending { Some(follows_gap) } else { None };
    let first_note = parts.len() - parts.iter().rev().map_while(note).count();
    let mut sums = Vec::new();
    let place = |part: &Part| origin.place(part.first_line + part.ending.as_ref().map_or(0, |(line, _)| *line));
    let totals = match parts[..first_note].split_last() {
        Some((last @ Part { ending: Some((_, Ending::Totals(totals))), .. }, above)) => {
            sums = totals.of_rows(above).map_err(|error| error.within(&place(last).to_string()))?.unwrap_or_default();
            (!sums.is_empty() || totals.is_labelled && !above.is_empty()).then_some(last)
        }
        _ => None,
    };
    said.extend(totals.map(|last| format!("{}: skipped a row of totals; `footer: 0` keeps it", place(last))));
    let apart = (first_note.max(1)..parts.len()).find(|&at| totals.is_some() || note(&parts[at]) == Some(true));
    if let Some(at) = apart {
        let notes = counted(parts.len() - at, "note");
        said.push(format!("{}: skipped {notes} below the table; `footer: 0` keeps such rows", place(&parts[at])));
    }
    let kept = if totals.is_some() { first_note - 1 } else { apart.unwrap_or(parts.len()) };
    parts.truncate(kept);
    Ok(sums)
}

/// The text of a formula that has no stored result.
pub const UNCOMPUTED: &str = "=…";

/// A row that has a total's label or starts with a blank, and holds nothing else but amounts.
pub struct Totals {
    cells: Vec<String>,
    is_labelled: bool,
}

impl Totals {
    fn of(cells: &[&str]) -> Option<Self> {
        let labels = cells.iter().filter(|cell| is_label(cell)).count();
        let is_amount = |cell: &&&str| Amount::parse(cell).is_some() || labels > 0 && **cell == UNCOMPUTED;
        let amounts = cells.iter().filter(is_amount).count();
        let is_bare = labels + amounts == cells.iter().filter(|cell| !cell.is_empty()).count();
        (is_bare && amounts > 0 && (labels == 1 || cells[0].is_empty()))
            .then(|| Self { cells: cells.iter().map(|&cell| cell.to_owned()).collect(), is_labelled: labels > 0 })
    }

    /// The amounts by column, if they are the sums of those. If the row has a label, they must be.
    fn of_rows(&self, above: &[Part]) -> Result<Option<Vec<(usize, Number)>>> {
        let above: Vec<_> = above.iter().map(|part| &part.batch).collect();
        // One row that repeats the amounts of the only other is no evidence of a sum.
        if above.iter().map(|batch| batch.rows).sum::<usize>() < if self.is_labelled { 1 } else { 2 } {
            return Ok(None);
        }
        let mut sums = Vec::new();
        for (at, cell) in self.cells.iter().enumerate() {
            let Some(total) = Amount::parse(cell) else { continue };
            let marks = match total.reading {
                Reading::Sure(_, Some(mark)) => vec![mark],
                _ => vec![Mark::Point, Mark::Comma],
            };
            let mut agreed = None;
            for mark in marks {
                agreed = agreed.or(sum(&above, &at.to_string(), mark)?
                    .zip(total.value(Some(mark)))
                    .filter(|&both| are_equal(both)));
            }
            let agrees = agreed.inspect(|(_, total)| sums.push((at, *total))).is_some();
            if !agrees && self.is_labelled {
                return Err(Error::data(format!("the total {} is not the sum of its column", quoted(cell))).remedy(
                    "look for missing rows, or set `footer: 1` to skip this row or `footer: 0` to keep it as data",
                ));
            } else if !agrees {
                return Ok(None);
            }
        }
        Ok(Some(sums))
    }
}

/// A total may be rounded to cents.
fn are_equal((sum, total): (Number, Number)) -> bool {
    let places = usize::from(total.places).clamp(2, COMPARED_PLACES);
    sum.at_scale(places) == total.at_scale(places) && (total.digits != 0 || sum.at_scale(COMPARED_PLACES) == Some(0))
}

fn sum(batches: &[&Batch], name: &str, mark: Mark) -> Result<Option<Number>> {
    let mut sum = Some(Number::default());
    for batch in batches {
        let frame = batch.narrowed([name]).load()?;
        let Ok(values) = frame.column(name) else { continue };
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
