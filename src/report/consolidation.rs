//! What the report shows of a consolidation, from its side tables.

use polars::prelude::*;
use serde::Serialize;

use super::sample::{Shown, shown};
use crate::consolidate::Insight;
use crate::table::collect;
use crate::{Error, Result, Table};

/// The side tables that it needs, in this order.
pub const SIDES: [&str; 3] = ["links", "conflicts", "review"];

const MAX_OVERLAPS: IdxSize = 12;
const MAX_CONFLICTS: usize = 20;
const MAX_PAIRS: usize = 100;
const MAX_FIELDS: usize = 24;
const BINS: usize = 20;

/// A review starts with the decision, the score, whether it was merged, and each record's source and id.
const PAIR_COLUMNS: usize = 7;

#[derive(Serialize)]
pub struct Consolidation {
    pub insight: Insight,
    /// Sets of sources, with the entities that are in just those.
    overlaps: Vec<(String, u64)>,
    /// For each twentieth of the scores: the records that were merged, and the pairs that were not.
    scores: [[usize; BINS]; 2],
    conflict_counts: Vec<(String, u64)>,
    pub conflicts: Vec<Conflict>,
    pair_count: usize,
    pub pairs: Vec<Pair>,
}

#[derive(Serialize)]
pub struct Conflict {
    pub column: String,
    /// By source.
    pub values: Vec<(String, Shown)>,
    winner: Shown,
    reason: Shown,
}

#[derive(Serialize)]
pub struct Pair {
    score: f64,
    is_merged: bool,
    /// The source and the id of each, uncut.
    records: [String; 4],
    pub fields: Vec<(String, [Shown; 2])>,
}

fn counts(keys: LazyFrame) -> Result<Vec<(String, u64)>> {
    let order = SortMultipleOptions::new().with_order_descending_multi([true, false]);
    let frame = collect(
        keys.group_by([col("key")]).agg([len().cast(DataType::UInt64)]).sort(["len", "key"], order).limit(MAX_OVERLAPS),
    )?;
    let keys = frame.column("key")?.str()?.iter().map(|key| key.unwrap_or_default().to_owned());
    Ok(keys.zip(frame.column("len")?.u64()?.into_no_null_iter()).collect())
}

/// The first rows' cells.
fn cells(table: &Table, most: usize) -> Result<Vec<Vec<Option<String>>>> {
    let columns =
        table.slice(0, most)?.collect()?.columns().iter().map(crate::texts).collect::<PolarsResult<Vec<_>>>()?;
    Ok((0..most.min(table.rows()))
        .map(|row| columns.iter().map(|texts| texts.get(row).map(str::to_owned)).collect())
        .collect())
}

impl Consolidation {
    pub fn of(insight: Insight, sides: &[&Table]) -> Result<Self> {
        let &[links, conflicts, review] = sides else { return Err(Error::data("a consolidation lacks a side table")) };
        let sources = col("source").unique_stable().str().join(" + ", true).alias("key");
        let mut scores = [[0; BINS]; 2];
        let kept_apart = review.filter(col("merged").not())?;
        for (bins, table) in scores.iter_mut().zip([links, &kept_apart]) {
            for score in table.evaluate_by_row(col("score"))?.f64()?.iter().flatten() {
                bins[((score * BINS as f64) as usize).min(BINS - 1)] += 1;
            }
        }
        let conflict = |row: Vec<Option<String>>| {
            let values = conflicts.names().into_iter().zip(&row).skip(5).filter(|(_, value)| value.is_some());
            Conflict {
                column: row[1].clone().unwrap_or_default(),
                values: values.map(|(source, value)| (source.to_owned(), shown(value.as_deref()))).collect(),
                winner: row[3].clone(),
                reason: row[4].clone(),
            }
        };
        let pair = |row: Vec<Option<String>>| {
            let field = |(name, values): (&String, &[Option<String>])| {
                (name.clone(), [0, 1].map(|side| shown(values[side].as_deref())))
            };
            let fields = insight.columns.iter().zip(row[PAIR_COLUMNS..].chunks(2)).map(field);
            Pair {
                score: row[1].as_ref().and_then(|score| score.parse().ok()).unwrap_or_default(),
                is_merged: row[2].as_deref() == Some("true"),
                records: [3, 4, 5, 6].map(|at| row[at].clone().unwrap_or_default()),
                fields: fields.filter(|(_, values)| *values != [None, None]).take(MAX_FIELDS).collect(),
            }
        };
        Ok(Self {
            overlaps: counts(links.plan()?.group_by([col("entity_id")]).agg([sources]))?,
            scores,
            conflict_counts: counts(conflicts.plan()?.select([col("column").alias("key")]))?,
            conflicts: cells(conflicts, MAX_CONFLICTS)?.into_iter().map(conflict).collect(),
            pair_count: review.rows(),
            pairs: cells(review, MAX_PAIRS)?.into_iter().map(pair).collect(),
            insight,
        })
    }
}
