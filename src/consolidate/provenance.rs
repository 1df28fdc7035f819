//! The side tables that say where each record and each golden value went.

use polars::prelude::*;

use super::ENTITY_ID;
use super::golden::{Choice, Golden};
use super::records::{Records, text_column};
use super::survive::{Survive, distinct_values, presence};
use crate::names::{as_strs, from_headings};
use crate::{Result, Table};

/// Every record once, with its entity and how surely it belongs there.
pub fn links(records: &Records, entity_ids: &StringChunked, scores: &[Option<f64>]) -> Result<DataFrame> {
    let mut columns = records.name_columns(0..records.rows() as u32, ["source", "id"]).to_vec();
    columns.push(entity_ids.clone().into_column());
    columns.push(score_column(scores.iter().copied()));
    Ok(DataFrame::new(records.rows(), columns)?)
}

pub fn score_column(scores: impl Iterator<Item = Option<f64>>) -> Column {
    Float64Chunked::from_iter_options(
        "score".into(),
        scores.map(|score| score.map(|score| (score * 1e4).round() / 1e4)),
    )
    .into_column()
}

/// The records of each entity, in the order of the entities.
fn members(golden: &Golden) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); golden.firsts.len()];
    golden.firsts.iter().zip(0..).for_each(|(&first, row)| members[first as usize].push(row));
    members.retain(|members| !members.is_empty());
    members
}

/// The record that gave each golden value. A sum has a row for each of its parts.
pub fn lineage(golden: &Golden) -> Result<DataFrame> {
    let Golden { records, choices, .. } = golden;
    let present = records.columns.iter().map(|name| presence(records, name)).collect::<Result<Vec<_>>>()?;
    let mut rows: Vec<(usize, u32)> = Vec::new();
    for (entity, members) in members(golden).iter().enumerate() {
        for (at, choice) in choices.iter().enumerate() {
            let givers = if choice.rule == Survive::Sum { members } else { &choice.winners[entity..=entity] };
            rows.extend(givers.iter().filter(|&&row| present[at][row as usize]).map(|&row| (at, row)));
        }
    }
    let mut columns = vec![
        text_column(ENTITY_ID, rows.iter().map(|&(_, row)| golden.entity_ids.get(row as usize))),
        text_column("column", rows.iter().map(|&(at, _)| Some(&records.columns[at]))),
    ];
    columns.extend(records.name_columns(rows.iter().map(|&(_, row)| row), ["source", "id"]));
    Ok(DataFrame::new(rows.len(), columns)?)
}

/// Each column in which an entity's records differ, with every source's values and the one that won.
pub fn conflicts(golden: &Golden) -> Result<DataFrame> {
    let Golden { records, choices, .. } = golden;
    let members = members(golden);
    let mut rows: Vec<(usize, Vec<Option<String>>)> = Vec::new();
    for (name, Choice { reason, winners, values, .. }) in
        records.columns.iter().zip(choices).filter(|(_, choice)| choice.rule != Survive::Sum)
    {
        let (present, distinct, texts) =
            (presence(records, name)?, distinct_values(records, name)?, records.written(name)?);
        let won = Table::written(&DataFrame::new(winners.len(), values.clone())?, name)?;
        for (entity, members) in members.iter().enumerate().filter(|(_, members)| members.len() > 1) {
            let holders: Vec<_> = members.iter().map(|&row| row as usize).filter(|&row| present[row]).collect();
            if holders.iter().all(|&row| distinct[row] == distinct[holders[0]]) {
                continue;
            }
            let of_source = |source: u32| {
                let ours: indexmap::IndexSet<_> = holders
                    .iter()
                    .filter(|&&row| records.source_of[row] == source)
                    .filter_map(|&row| texts.get(row))
                    .collect();
                (!ours.is_empty()).then(|| Vec::from_iter(ours).join(" | "))
            };
            let verdict = [won.get(entity), Some(records.source(winners[entity])), Some(reason)];
            let cells = [golden.entity_ids.get(holders[0]), Some(name)]
                .into_iter()
                .chain(verdict)
                .map(|cell| cell.map(str::to_owned));
            rows.push((entity, cells.chain((0..records.sources.len() as u32).map(of_source)).collect()));
        }
    }
    rows.sort_by_key(|(entity, _)| *entity);
    let headings =
        from_headings([ENTITY_ID, "column", "value", "winner", "reason"].into_iter().chain(as_strs(&records.sources)));
    let columns = headings
        .iter()
        .enumerate()
        .map(|(at, name)| text_column(name, rows.iter().map(|(_, cells)| cells[at].as_ref())));
    Ok(DataFrame::new(rows.len(), columns.collect())?)
}
