//! What people have said about pairs of records. It always wins.

use std::collections::VecDeque;
use std::path::Path;

use hashbrown::HashMap;

use super::ENTITY_ID;
use super::records::Records;
use super::review::{DECISION, IDS, SOURCES};
use super::sheets::Sheet;
use crate::format::locate;
use crate::matching::{Constraints, cluster};
use crate::names::{as_strs, counted, fold, quoted, unknown};
use crate::objects;
use crate::source::Read;
use crate::{Context, Error, Format, Result};

pub struct Decision {
    pub rows: (u32, u32),
    pub is_same: bool,
    pub place: String,
}

#[derive(Default)]
pub struct Decisions {
    all: Vec<Decision>,
    by_rows: HashMap<(u32, u32), usize>,
}

/// Whether a file may hold something that a person typed. One that cannot be read may.
pub fn has_answers(path: &Path) -> bool {
    objects::size(path).is_ok_and(|bytes| bytes > Some(0))
        && Sheet::read(&path.into(), Path::new("")).map_or(true, |sheets| sheets.iter().any(is_answered))
}

/// As [`has_answers`], for a file that most likely is something else, and so is read only if it is small.
pub fn is_answered_review(path: &Path) -> bool {
    const MAX_BYTES: u64 = 1 << 20;
    let is_review = |sheet: &Sheet| sheet.column(IDS[0]).is_some() && is_answered(sheet);
    Format::of(path, None).is_ok_and(|format| matches!(format, Format::Csv | Format::Excel))
        && (path.is_file() || objects::is_object(path))
        && objects::size(path).is_ok_and(|bytes| bytes.is_some_and(|bytes| bytes <= MAX_BYTES))
        && Sheet::read(&path.into(), Path::new("")).is_ok_and(|sheets| sheets.iter().any(is_review))
}

fn is_answered(sheet: &Sheet) -> bool {
    sheet.column(DECISION).is_some_and(|at| sheet.rows.iter().any(|(_, cells)| !cells[at].trim().is_empty()))
}

/// Whether a file is still to be written, or is a review that nobody has filled in.
pub fn is_unanswered_review(path: &Path) -> bool {
    let is_review = |sheets: Vec<Sheet>| sheets.iter().any(|sheet| sheet.column(DECISION).is_some());
    matches!(objects::size(path), Ok(None))
        || !has_answers(path) && Sheet::read(&path.into(), Path::new("")).is_ok_and(is_review)
}

/// A record as a file names it: its source and its id.
type Named<'a> = (&'a str, &'a str);

/// What one row says, and where.
struct Statement<'a> {
    records: [Named<'a>; 2],
    is_same: bool,
    place: &'a str,
}

impl Decisions {
    pub fn read(files: &[Read], records: &Records, context: &Context) -> Result<Self> {
        let mut decisions = Self::default();
        if files.is_empty() {
            return Ok(decisions);
        }
        let finder = Finder::new(records);
        let mut stale = 0;
        for read in files {
            if let [path] = &read.path[..]
                && !path.to_string_lossy().contains(['*', '?'])
                && objects::size(&locate(context.folder, path))?.is_none()
            {
                context.note(format!("there is no file {} yet, so it decides nothing", path.display()));
                continue;
            }
            let sheets = Sheet::read(read, context.folder)?;
            let has_review = sheets.iter().any(|sheet| sheet.column(DECISION).is_some());
            // Beside a review, a workbook's other sheets are a run's own results.
            let said = sheets
                .iter()
                .filter(|sheet| !has_review || sheet.column(DECISION).is_some())
                .filter_map(|sheet| statements(sheet, records).transpose());
            let said = said.collect::<Result<Vec<_>>>()?;
            if said.is_empty() {
                let name = sheets.first().map_or("the file", |sheet| &sheet.name);
                return Err(Error::data(format!("{name} has no columns that name records"))
                    .remedy("give it source_a, id_a, source_b, id_b and decision; or a column of ids for each source, named after it")
                    .about("decisions"));
            }
            for Statement { records: [a, b], is_same, place } in said.into_iter().flatten() {
                match (finder.row(a, place)?, finder.row(b, place)?) {
                    (Some(a), Some(b)) => {
                        decisions.all.push(Decision { rows: (a.min(b), a.max(b)), is_same, place: place.to_owned() })
                    }
                    _ => stale += 1,
                }
            }
        }
        decisions.by_rows = decisions.all.iter().enumerate().map(|(at, decision)| (decision.rows, at)).collect();
        decisions.refuse_contradictions(records)?;
        let stale = if stale > 0 { format!("; {stale} more name a record that no source has") } else { String::new() };
        context.note(format!("followed {}{stale}", counted(decisions.all.len(), "decision")));
        Ok(decisions)
    }

    pub fn about(&self, a: u32, b: u32) -> Option<&Decision> {
        self.by_rows.get(&(a.min(b), a.max(b))).map(|&at| &self.all[at])
    }

    pub fn all(&self) -> &[Decision] {
        &self.all
    }

    pub fn constraints(&self, exclusive: Vec<u64>) -> Constraints {
        let pairs = |is_same: bool| {
            self.all.iter().filter(|decision| decision.is_same == is_same).map(|decision| decision.rows).collect()
        };
        Constraints { exclusive, same: pairs(true), different: pairs(false) }
    }

    fn refuse_contradictions(&self, records: &Records) -> Result<()> {
        let firsts = cluster(&[], &self.constraints(vec![0; records.rows()])).firsts;
        let is_contradicted = |decision: &&Decision| {
            !decision.is_same && firsts[decision.rows.0 as usize] == firsts[decision.rows.1 as usize]
        };
        let Some(denial) = self.all.iter().find(is_contradicted) else { return Ok(()) };
        let line = |decision: &Decision| {
            let verdict = if decision.is_same { "the same" } else { "different" };
            format!(
                "\n  {} and {} are {verdict} ({})",
                quoted(&records.label(decision.rows.0)),
                quoted(&records.label(decision.rows.1)),
                decision.place
            )
        };
        let lines: String = self
            .chain(denial.rows.0, denial.rows.1)
            .unwrap_or_default()
            .into_iter()
            .chain([denial])
            .map(line)
            .collect();
        Err(Error::data(format!("the decisions contradict each other:{lines}"))
            .remedy("change or remove one of them")
            .about("decisions"))
    }

    /// The shortest chain of decisions that makes two records the same.
    pub fn chain(&self, from: u32, to: u32) -> Option<Vec<&Decision>> {
        let mut edges = HashMap::<u32, Vec<(u32, &Decision)>>::new();
        for decision in self.all.iter().filter(|decision| decision.is_same) {
            edges.entry(decision.rows.0).or_default().push((decision.rows.1, decision));
            edges.entry(decision.rows.1).or_default().push((decision.rows.0, decision));
        }
        let (mut towards_end, mut queue) = (HashMap::<_, _>::from([(to, None)]), VecDeque::from([to]));
        while let Some(row) = queue.pop_front() {
            for &(other, decision) in edges.get(&row).into_iter().flatten() {
                if towards_end.try_insert(other, Some((row, decision))).is_ok() {
                    queue.push_back(other);
                }
            }
        }
        Some(
            std::iter::successors(*towards_end.get(&from)?, |(row, _)| towards_end[row])
                .map(|(_, decision)| decision)
                .collect(),
        )
    }
}

/// `None` for a sheet in none of the three forms: pairs, a column for each source, or links.
fn statements<'a>(sheet: &'a Sheet, records: &'a Records) -> Result<Option<Vec<Statement<'a>>>> {
    let pair_columns = [SOURCES[0], IDS[0], SOURCES[1], IDS[1]].map(|name| sheet.column(name));
    let link_columns = ["source", "id", ENTITY_ID].map(|name| sheet.column(name));
    let source_columns: Vec<_> = records
        .sources
        .iter()
        .filter_map(|source| Some((source.as_str(), sheet.column(source).or(sheet.column(&format!("{source}_id")))?)))
        .collect();
    if pair_columns.contains(&None) && link_columns.contains(&None) && source_columns.len() < 2 {
        return Ok(None);
    }
    let is_verdict = |cell: &&String| ["same", "different"].contains(&fold(cell).as_str());
    let stray = sheet.rows.iter().find_map(|(place, cells)| Some((place, cells.iter().find(is_verdict)?)));
    if let (None, Some((place, verdict))) = (sheet.column(DECISION), stray) {
        return Err(Error::data(format!("{place}: {} stands in a column that is not read", quoted(verdict)))
            .remedy(format!("head that column `{DECISION}`"))
            .about("decisions"));
    }
    let (mut said, mut by_entity) = (Vec::new(), HashMap::new());
    for (place, cells) in sheet.rows.iter().filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty())) {
        let is_same = match sheet.column(DECISION).map(|at| (fold(&cells[at]), &cells[at])) {
            None => true,
            Some((answer, typed)) => match answer.as_str() {
                "" | "?" | "unsure" => continue,
                "same" | "yes" | "y" | "match" | "true" => true,
                "different" | "no" | "n" | "false" => false,
                _ => {
                    return Err(Error::data(format!("{place}: {} is not a decision", quoted(typed)))
                        .remedy("type same or different, or leave it empty")
                        .about("decisions"));
                }
            },
        };
        let named: Vec<Named> = match (pair_columns, link_columns) {
            ([Some(a), Some(a_id), Some(b), Some(b_id)], _) => {
                vec![(&cells[a], &cells[a_id]), (&cells[b], &cells[b_id])]
            }
            (_, [Some(source), Some(id), Some(entity)]) if !cells[entity].is_empty() => {
                let record = (cells[source].as_str(), cells[id].as_str());
                by_entity.insert(&cells[entity], record).into_iter().chain([record]).collect()
            }
            _ => source_columns
                .iter()
                .map(|&(source, at)| (source, cells[at].as_str()))
                .filter(|(_, id)| !id.is_empty())
                .collect(),
        };
        let pairs = (0..named.len()).flat_map(|first| (first + 1..named.len()).map(move |second| (first, second)));
        said.extend(pairs.map(|(first, second)| Statement { records: [named[first], named[second]], is_same, place }));
    }
    Ok(Some(said))
}

struct Finder<'a> {
    sources: Vec<&'a str>,
    rows: HashMap<Named<'a>, u32>,
    /// By id without its leading zeros, which a spreadsheet drops. `None` where two records share one.
    unpadded: HashMap<Named<'a>, Option<u32>>,
}

impl<'a> Finder<'a> {
    fn new(records: &'a Records) -> Self {
        let (rows, mut unpadded) = (records.index(), HashMap::new());
        for (&(source, id), &row) in rows.iter().filter(|((_, id), _)| id.starts_with('0')) {
            unpadded.entry((source, id.trim_start_matches('0'))).and_modify(|row| *row = None).or_insert(Some(row));
        }
        Self { sources: as_strs(&records.sources), rows, unpadded }
    }

    fn row(&self, (source, id): Named, place: &str) -> Result<Option<u32>> {
        let Some(&source) = self
            .sources
            .iter()
            .find(|ours| **ours == source)
            .or(self.sources.iter().find(|ours| fold(ours) == fold(source)))
        else {
            let mistake = unknown("source", source, &self.sources);
            return Err(mistake.each(|problem| problem.kind = crate::ErrorKind::Data).within(place));
        };
        if id.is_empty() {
            return Err(Error::data(format!("{place}: the id of the record of {} is missing", quoted(source)))
                .remedy("fill it in, or remove the row")
                .about("decisions"));
        }
        let find = |id: &str| {
            self.rows
                .get(&(source, id))
                .copied()
                .or_else(|| *self.unpadded.get(&(source, id.trim_start_matches('0')))?)
        };
        Ok(find(id).or_else(|| find(id.strip_suffix(".0")?)))
    }
}
