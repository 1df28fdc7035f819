//! Doubtful pairs side by side, for a person to decide.

use polars::prelude::*;

use super::decisions::Decisions;
use super::provenance::score_column;
use super::records::Records;
use crate::Result;
use crate::matching::Clusters;
use crate::names::from_headings;

pub const DECISION: &str = "decision";
pub const SOURCES: [&str; 2] = ["source_a", "source_b"];
pub const IDS: [&str; 2] = ["id_a", "id_b"];

/// More than anyone works through at a sitting. Once they are decided, the next come up.
const MAX_PAIRS: usize = 5000;

pub fn frame(records: &Records, clusters: &Clusters, decisions: &Decisions) -> Result<DataFrame> {
    let pairs: Vec<_> = clusters
        .doubts
        .iter()
        .filter(|pair| decisions.about(pair.left, pair.right).is_none())
        .take(MAX_PAIRS)
        .collect();
    let sides: [Vec<u32>; 2] =
        [pairs.iter().map(|pair| pair.left).collect(), pairs.iter().map(|pair| pair.right).collect()];
    let is_merged: Vec<_> =
        pairs.iter().map(|pair| clusters.firsts[pair.left as usize] == clusters.firsts[pair.right as usize]).collect();
    let mut columns = vec![
        Column::full_null(DECISION.into(), pairs.len(), &DataType::String),
        score_column(pairs.iter().map(|pair| Some(pair.score))),
        Column::new("merged".into(), is_merged),
    ];
    for (side, rows) in sides.iter().enumerate() {
        columns.extend(records.name_columns(rows.iter().copied(), [SOURCES[side], IDS[side]]));
    }
    for name in &records.columns {
        let texts = records.written(name)?.into_column();
        for (suffix, rows) in ["a", "b"].iter().zip(&sides) {
            columns.push(texts.take_slice(rows)?.with_name(format!("{name}_{suffix}").into()));
        }
    }
    let names = from_headings(columns.iter().map(|column| column.name().as_str()));
    Ok(DataFrame::new(
        pairs.len(),
        columns.into_iter().zip(names).map(|(column, name)| column.with_name(name.into())).collect(),
    )?)
}
