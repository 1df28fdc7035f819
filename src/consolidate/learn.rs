//! Records to the learning matcher and back, and the file that holds its model.

use std::path::Path;

use polars::prelude::{DataFrame, StringChunked};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::records::{Records, evidence, text_column};
use super::{Alignment, Consolidate, kinds};
use crate::format::locate;
use crate::matching::learned::{self, Column, Kind, Model};
use crate::matching::{Clusters, Constraints, Pair};
use crate::names::{listed, quoted};
use crate::parallel::in_order;
use crate::{Context, Error, Result, stored};

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelFile {
    format_version: u64,
    pub columns: Alignment,
    pub model: Model,
}

/// The model at `path`, once there is one.
pub fn pinned(path: Option<&Path>, context: &Context) -> Result<Option<ModelFile>> {
    let Some(path) = path.map(|path| locate(context.folder, path)) else { return Ok(None) };
    let unreadable = |cause: &str| {
        Error::data(format!("{} is not a model that can be used: {cause}", path.display()))
            .remedy("restore it, or delete it to learn a new one")
            .about("model")
    };
    let file = stored::read_json(&path, FORMAT_VERSION, unreadable)?;
    Ok(file.inspect(|_| context.note(format!("matched by the model in {}", path.display()))))
}

/// The model's file, as one cell of text.
pub fn file(model: &Model, columns: &Alignment) -> Result<DataFrame> {
    if model.fields.is_empty() {
        return Err(Error::data("the sources have nothing to learn a model from")
            .remedy("leave out `model` until they have records")
            .about("model"));
    }
    let file = ModelFile { format_version: FORMAT_VERSION, columns: columns.clone(), model: model.clone() };
    let json = serde_json::to_string_pretty(&file).map_err(|cause| Error::data(cause.to_string()))?;
    Ok(text_column("json", std::iter::once(Some(json + "\n"))).into_frame())
}

pub fn resolve(
    options: &Consolidate,
    records: &Records,
    constraints: &Constraints,
    pinned: Option<Model>,
    context: &Context,
) -> Result<(Clusters, Model)> {
    let texts = in_order(records.columns.par_iter().map(|name| records.written(name)))?;
    let mut columns: Vec<_> = records
        .columns
        .par_iter()
        .zip(&texts)
        .map(|(name, texts)| Column { name, kind: Kind::Name, values: evidence(texts) })
        .collect();
    if let Some(model) = &pinned {
        let unused = columns.extract_if(.., |column| model.fields.iter().all(|field| field.column != column.name));
        let unused: Vec<_> = unused.map(|column| column.name).collect();
        if !unused.is_empty() {
            context.note(format!("the model does not compare {}", listed(&unused)));
        }
        if let Some(field) = model.fields.iter().find(|field| !records.columns.contains(&field.column)) {
            return Err(Error::data(format!("the model compares {}, which no source has", quoted(&field.column)))
                .remedy("restore the column, or delete the model to learn a new one")
                .about("model"));
        }
    } else {
        kinds::set(&mut columns, options, records, context)?;
    }

    let order = order_by_content(&columns, records);
    let mut places = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
    columns
        .par_iter_mut()
        .for_each(|column| column.values = order.iter().map(|&row| column.values[row as usize]).collect());
    let moved = |pairs: &[(u32, u32)]| pairs.iter().map(|&(a, b)| (places[a as usize], places[b as usize])).collect();
    let exclusive = order.iter().map(|&row| constraints.exclusive[row as usize]).collect();
    let constraints =
        Constraints { exclusive, same: moved(&constraints.same), different: moved(&constraints.different) };
    let (found, model) = learned::resolve(&columns, &constraints, pinned, context.progress);

    let mut first_rows = vec![u32::MAX; order.len()];
    let first_of = |(&place, row): (&u32, u32)| {
        let first = &mut first_rows[found.firsts[place as usize] as usize];
        *first = row.min(*first);
        *first
    };
    let rows_of = |pair: &Pair| [pair.left, pair.right].map(|place| order[place as usize]);
    let clusters = Clusters {
        firsts: places.iter().zip(0..).map(first_of).collect(),
        scores: places.iter().map(|&place| found.scores[place as usize]).collect(),
        doubts: found
            .doubts
            .iter()
            .map(|pair| (rows_of(pair), pair.score))
            .map(|([a, b], score)| Pair { left: a.min(b), right: a.max(b), score })
            .collect(),
    };
    Ok((clusters, model))
}

/// An order that depends on the records alone, so that shuffling a source changes nothing.
fn order_by_content(columns: &[Column], records: &Records) -> Vec<u32> {
    let hash = |columns: &[Column], row: usize| {
        columns
            .iter()
            .fold(0, |seed, column| xxh3_64_with_seed(column.values[row].unwrap_or_default().as_bytes(), seed))
    };
    // Records that share their first column end up close together, which the cache rewards.
    let (first, rest) = columns.split_at(columns.len().min(1));
    let mut keyed: Vec<_> =
        (0..records.rows()).into_par_iter().map(|row| ((hash(first, row), hash(rest, row)), row as u32)).collect();
    let name = |row: u32| (records.source(row), records.id(row));
    keyed.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| name(a.1).cmp(&name(b.1))));
    keyed.into_iter().map(|(_, row)| row).collect()
}

/// The columns that a model compares, for some rows alone.
pub fn compared<'a>(model: &'a Model, texts: &'a [StringChunked]) -> Vec<Column<'a>> {
    model
        .fields
        .iter()
        .zip(texts)
        .map(|(field, texts)| Column { name: &field.column, kind: field.kind, values: evidence(texts) })
        .collect()
}
