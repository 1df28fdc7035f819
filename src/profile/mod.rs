//! Describes a source's columns, and drafts a job from that.

mod draft;
mod findings;

use std::collections::HashMap;

use polars::prelude::*;
use serde::Serialize;

pub use draft::draft;
pub use findings::Finding;

use crate::source::Read;
use crate::table::{Store, collect, column};
use crate::value::type_name;
use crate::{Context, Job, Result, RunOptions, Table, TableSpec, texts};

const TOP_VALUES: usize = 3;
const BINS: usize = 10;

const COUNT: &str = "\0count";

#[derive(Debug, Clone, Serialize)]
pub struct Profile {
    pub rows: usize,
    pub columns: Vec<ColumnProfile>,
    /// About the table as a whole.
    pub findings: Vec<Finding>,
    /// What reading inferred or skipped.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ColumnProfile {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub nulls: usize,
    /// Null is not counted.
    pub distinct: usize,
    /// The commonest values that repeat, with their counts.
    pub top: Vec<(String, usize)>,
    /// For amounts or dates that are still text, by their value.
    pub min: Option<String>,
    pub max: Option<String>,
    /// The values in equal steps from `min` to `max`. Empty for text.
    pub histogram: Vec<usize>,
    pub findings: Vec<Finding>,
}

/// Describes each column of a source, and what looks wrong with it.
///
/// # Errors
/// If the source cannot be read.
pub fn profile(read: &Read, options: &RunOptions) -> Result<Profile> {
    const NAME: &str = "source";
    let (mut table, summaries) =
        crate::run::make_one(&Job::new("").table(NAME, TableSpec::read(read.clone())), NAME, options)?;
    let partial = std::mem::take(&mut table.traits.partial);
    let (store, tables) = (Store::new(options.memory_bytes), HashMap::new());
    let context = Context::detached(&store, "".as_ref(), &tables);
    let mut columns = Vec::new();
    for name in table.names() {
        let mut described = describe(&table.clone().select(&[name])?, name, &context)?;
        let lacking = partial.iter().filter(|(partial, _)| partial == name);
        described.findings.iter_mut().for_each(|finding| finding.is_safe &= lacking.clone().next().is_none());
        described.findings.extend(
            lacking.map(|(_, file)| Finding::plain(format!("is not in {file}; `aliases` lists other headings"))),
        );
        columns.push(described);
    }
    let has_key = columns.iter().any(|column| column.distinct == table.rows());
    let findings = if has_key { Vec::new() } else { findings::of_rows(&table, &context)? };
    let notes = summaries.into_iter().flat_map(|table| table.steps).flat_map(|step| step.notes).collect();
    Ok(Profile { rows: table.rows(), columns, findings, notes })
}

/// A column's distinct values as written, in order of appearance, each with its count.
struct Counts {
    values: StringChunked,
    counts: Vec<usize>,
}

impl Counts {
    fn of(table: &Table, name: &str) -> Result<Self> {
        let key = if table.dtype(name)?.is_nested() { table.as_written(name) } else { table.key(name)? };
        let counted = table
            .only(&[name])
            .plan()?
            .select([key])
            .drop_nulls(None)
            .group_by_stable([column(name)])
            .agg([len().alias(COUNT)]);
        let counted = collect(counted)?;
        let counts = counted.column(COUNT)?.idx()?.into_no_null_iter().map(|count| count as usize).collect();
        Ok(Self { values: texts(counted.column(name)?)?, counts })
    }

    fn iter(&self) -> impl Iterator<Item = (&str, usize)> {
        self.values.iter().flatten().zip(self.counts.iter().copied())
    }
}

/// `table` has that column alone.
fn describe(table: &Table, name: &str, context: &Context) -> Result<ColumnProfile> {
    let counts = Counts::of(table, name)?;
    let mut top: Vec<_> = counts.iter().filter(|(_, count)| *count > 1).collect();
    top.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let (findings, typed) = findings::of_column(table, name, &counts, context)?;
    let dtype = typed.dtype(name)?;
    let (mut range, mut histogram) = ([None, None], Vec::new());
    if dtype.is_numeric() || dtype.is_temporal() || dtype.is_string() {
        let ends = typed.evaluate(vec![column(name).min(), column(name).max()])?;
        for (end, values) in range.iter_mut().zip(ends.columns()) {
            *end = texts(values)?.get(0).map(str::to_owned);
        }
    }
    if dtype.is_numeric() || dtype.is_temporal() {
        histogram = spread(typed.evaluate_by_row(column(name))?.to_physical_repr().cast(&DataType::Float64)?.f64()?);
    }
    let [min, max] = range;
    Ok(ColumnProfile {
        name: name.to_owned(),
        type_name: type_name(table.dtype(name)?),
        nulls: table.null_count(name)?,
        distinct: counts.counts.len(),
        top: top.into_iter().take(TOP_VALUES).map(|(value, count)| (value.to_owned(), count)).collect(),
        min,
        max,
        histogram,
        findings,
    })
}

fn spread(values: &Float64Chunked) -> Vec<usize> {
    let finite = || values.iter().flatten().filter(|value| value.is_finite());
    let (least, most) = finite().fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
    let mut bins = vec![0; if least < most { BINS } else { 0 }];
    if least < most {
        finite().for_each(|value| bins[(((value - least) / (most - least) * BINS as f64) as usize).min(BINS - 1)] += 1);
    }
    bins
}
