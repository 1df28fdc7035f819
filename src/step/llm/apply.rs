//! Puts a model's findings into the table, and lists each change.

use polars::prelude::*;

use super::task::{Finding, Record, Task, cell};
use super::{Ask, Llm};
use crate::database::{Builder, Cell, Kind};
use crate::names::{counted, printable};
use crate::reject::Change;
use crate::step::flag;
use crate::step::outliers::FLAG;
use crate::table::{common_type, widen, widened};
use crate::{Context, Result, Table};

const REASON_CHARS: usize = 500;

/// A row's number, what was sent of it, and what the model found.
pub type Answered<'a> = (usize, &'a Record, &'a [Finding]);

pub fn findings(llm: &Llm, task: &Task, table: Table, answered: &[Answered], context: &Context) -> Result<Table> {
    let mut changes = Vec::new();
    let mut list = |row: usize, column: &str, old: Option<&str>, new: Option<&str>, finding: &Finding| {
        changes.push((
            row,
            Change {
                place: table.place_of(row)?,
                column: column.to_owned(),
                old: old.map(str::to_owned),
                new: new.map(str::to_owned),
                reason: printable(&finding.reason, REASON_CHARS),
                made_by: format!("model {}", llm.model),
                is_applied: llm.apply,
            },
        ));
        Ok::<_, crate::Error>(())
    };
    let mut result = table.clone();
    for (name, kind) in &task.open {
        let (at, mut repairs) = (task.sent.iter().position(|sent| sent == name).unwrap_or(0), Vec::new());
        for &(row, record, findings) in answered {
            let Some(finding) = findings.iter().find(|finding| finding.column == *name) else { continue };
            let [old, new] = [&record[at], &finding.value]
                .map(|text| text.as_deref().and_then(|text| cell(text, *kind)).map(Cell::trimmed));
            if old != new || record[at].is_some() != finding.value.is_some() {
                list(row, name, record[at].as_deref(), finding.value.as_deref(), finding)?;
                repairs.push((row, finding.value.as_deref().and_then(|text| cell(text, *kind))));
            }
        }
        if llm.apply && !repairs.is_empty() {
            result = repaired(result, name, *kind, &repairs)?;
        }
    }
    let found: Vec<_> = answered.iter().filter_map(|&(row, _, findings)| Some((row, findings.first()?))).collect();
    if llm.action == Ask::Flag {
        let flags =
            table.any_column(FLAG).ok().map(|name| table.evaluate_by_row(crate::table::column(name))).transpose()?;
        for &(row, finding) in &found {
            if flags.as_ref().and_then(|flags| flags.bool().ok()?.get(row)) != Some(true) {
                list(row, FLAG, Some("false"), Some("true"), finding)?;
            }
        }
    }
    if llm.action != Ask::Review {
        let verb = if llm.apply { "made" } else { "proposed" };
        context.note(format!("the model {verb} {}", counted(changes.len(), "change")));
    }
    changes.sort_by_key(|(row, _)| *row);
    context.report().changes.extend(changes.into_iter().map(|(_, change)| change));
    with_verdicts(llm.action, result, &found)
}

/// With the columns that the model would have added, so that later steps find them.
pub fn without_findings(action: Ask, table: Table) -> Result<Table> {
    with_verdicts(action, table, &[])
}

fn with_verdicts(action: Ask, table: Table, found: &[(usize, &Finding)]) -> Result<Table> {
    let texts = |name: &str, text: fn(&Finding) -> Option<String>| {
        // The reasons for an earlier step's flags stay.
        let mut cells = match table.any_column(name) {
            Ok(name) => table
                .evaluate_by_row(table.as_written(name))?
                .str()?
                .iter()
                .map(|text| text.map(str::to_owned))
                .collect(),
            Err(_) => vec![None; table.rows()],
        };
        found.iter().for_each(|(row, finding)| cells[*row] = text(finding));
        Ok::<_, crate::Error>(Column::new(name.into(), cells))
    };
    let reason = |finding: &Finding| Some(printable(&finding.reason, REASON_CHARS));
    match action {
        Ask::Repair => Ok(table),
        Ask::Flag => {
            let reasons = texts("outlier_reason", reason)?;
            flag(table, FLAG, &reasons.is_not_null())?.with_whole_column(reasons)
        }
        Ask::Review => {
            let (opinions, reasons) =
                (texts("model_opinion", |finding| finding.value.clone())?, texts("model_reason", reason)?);
            table.with_whole_column(opinions)?.with_whole_column(reasons)
        }
    }
}

/// The column widens if a new value needs more places. `repairs` are in the order of their rows.
fn repaired(table: Table, name: &str, kind: Kind, repairs: &[(usize, Option<Cell>)]) -> Result<Table> {
    let mut builder = Builder::new(kind);
    repairs.iter().try_for_each(|(_, cell)| builder.push_option(*cell))?;
    let (values, key) = (builder.finish()?, table.key(name)?);
    let dtype = common_type(&key.to_field(table.schema())?.dtype, values.dtype());
    let values = widen(&values, &dtype)?;
    table.with_columns(vec![widened(key, &dtype)])?.map(|mut frame, first| {
        let (mut picks, mut is_repaired) = (vec![None; frame.height()], vec![false; frame.height()]);
        for (at, (row, _)) in (0..).zip(repairs).filter(|(_, (row, _))| (first..first + frame.height()).contains(row)) {
            (picks[row - first], is_repaired[row - first]) = (Some::<IdxSize>(at), true);
        }
        let new = values.take(&picks.into_iter().collect())?.with_name(name.into());
        frame
            .with_column(new.zip_with(&BooleanChunked::from_slice(name.into(), &is_repaired), frame.column(name)?)?)?;
        Ok(frame)
    })
}
