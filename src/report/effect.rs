//! What a step did to a table, found by comparing the two.

use polars::prelude::*;
use serde::Serialize;

use super::sample::{Sample, Shown, shown};
use crate::reject::rows_where;
use crate::table::{PLACE, column, common_type, widen};
use crate::value::type_name;
use crate::{Result, Table, texts};

const EXAMPLES: usize = 3;

#[derive(Default, Serialize)]
pub struct Effect {
    pub changed: Vec<Changed>,
    /// Old and new names.
    pub renamed: Vec<(String, String)>,
    pub dropped: Vec<String>,
    pub added: Vec<String>,
    /// Each with its caption.
    pub samples: Vec<(&'static str, Sample)>,
    /// The columns that the step had to work with.
    #[serde(skip)]
    pub given: Vec<String>,
    /// Those that kept their names, but hold values that they did not have.
    #[serde(skip)]
    pub remade: Vec<String>,
}

#[derive(Serialize)]
pub struct Changed {
    pub column: String,
    pub cells: usize,
    /// Before and after, if they differ.
    pub types: Option<[String; 2]>,
    pub examples: Vec<[Shown; 2]>,
}

fn owned(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl Effect {
    /// `inputs` are the tables that it was made from.
    pub fn of_origin(table: &Table, inputs: &[Table]) -> Result<Self> {
        let given = owned(inputs.iter().flat_map(Table::names));
        let added = owned(table.names().into_iter().filter(|name| !given.iter().any(|given| given == name)));
        Ok(Self {
            samples: vec![("The first rows", Sample::head(table, &table.names(), EXAMPLES)?)],
            added,
            given,
            ..Self::default()
        })
    }

    /// As `select email as name` does to `name`.
    pub fn with_remade(self, inputs: &[Table], result: &Table) -> Self {
        let is_remade = |name: &&str| {
            let namesakes = inputs.iter().filter(|input| input.schema().contains(name));
            let found = namesakes.map(|input| result.found_in(name, input, name).ok());
            found.reduce(|a, b| Some(a? | b?)).is_some_and(|found| !found.is_some_and(|found| found.all()))
        };
        Self { remade: owned(result.names().into_iter().filter(is_remade)), ..self }
    }

    pub fn between(before: &Table, after: &Table, step: &str) -> Result<Self> {
        let (old, new) = (before.names(), after.names());
        let mut effect = Self { given: owned(old.iter().copied()), ..Self::default() };
        if step == "rename" {
            effect.renamed = old
                .iter()
                .zip(&new)
                .filter(|(old, new)| old != new)
                .map(|(&old, &new)| (old.into(), new.into()))
                .collect();
            return Ok(effect);
        }
        let added: Vec<_> = new.iter().copied().filter(|name| !old.contains(name)).collect();
        (effect.added, effect.dropped) =
            (owned(added.iter().copied()), owned(old.iter().copied().filter(|name| !new.contains(name))));
        let Some(kept) = kept_rows(before, after, step)? else {
            effect.samples = vec![
                ("Before", Sample::head(before, &old, EXAMPLES)?),
                ("After", Sample::head(after, &new, EXAMPLES)?),
            ];
            return Ok(effect);
        };
        let mut before = before.clone();
        if after.rows() < before.rows() {
            let gone = kept.iter().enumerate().filter(|(_, is_kept)| !**is_kept).map(|(row, _)| row);
            effect.samples.push(("Rows that went", Sample::of(&before, &old, gone.take(EXAMPLES))?));
            before = before.keep(&kept)?;
        }
        for name in new.iter().filter(|name| old.contains(name)) {
            effect.changed.extend(Changed::between(&before, after, name)?);
        }
        if let Some(first) = added.first() {
            // A column of flags is best shown where it is set.
            let values = after.evaluate_by_row(column(first))?;
            let telling = values.bool().cloned().unwrap_or_else(|_| values.is_not_null());
            let names = [
                &new[..new.len().min(3)].iter().copied().filter(|name| !added.contains(name)).collect::<Vec<_>>()[..],
                &added,
            ]
            .concat();
            effect
                .samples
                .push(("With the new columns", Sample::of(after, &names, rows_where(&telling, true).take(EXAMPLES))?));
        }
        Ok(effect)
    }
}

/// Which rows are still there, if the step kept their order and added none.
fn kept_rows(before: &Table, after: &Table, step: &str) -> Result<Option<Vec<bool>>> {
    let places =
        |table: &Table| table.schema().contains(PLACE).then(|| table.evaluate_by_row(column(PLACE))).transpose();
    let Some((old, new)) = places(before)?.zip(places(after)?) else {
        let is_in_place =
            before.rows() == after.rows() && before.schema().contains(PLACE) == after.schema().contains(PLACE);
        return Ok((is_in_place && !["sort", "aggregate", "pivot", "resample"].contains(&step))
            .then(|| vec![true; before.rows()]));
    };
    let mut new = new.u64()?.iter().peekable();
    let kept = old.u64()?.iter().map(|place| new.next_if_eq(&place).is_some()).collect();
    Ok(new.peek().is_none().then_some(kept))
}

impl Changed {
    /// Numbers are compared by value, so a column that only widens has not changed its cells.
    fn between(before: &Table, after: &Table, name: &str) -> Result<Option<Self>> {
        let [old, new] = [before, after].map(|table| table.evaluate_by_row(column(name)));
        let (old, new) = (old?, new?);
        let common = common_type(old.dtype(), new.dtype());
        let by_value = || widen(&old, &common).ok()?.not_equal_missing(&widen(&new, &common).ok()?).ok();
        let differs =
            by_value().map_or_else(|| Ok::<_, PolarsError>(texts(&old)?.not_equal_missing(&texts(&new)?)), Ok)?;
        let example = |row: usize| {
            let [old, new] = [before, after]
                .map(|table| Ok::<_, crate::Error>(shown(Table::written(&table.row(row)?, name)?.get(0))));
            Ok([old?, new?])
        };
        let (cells, types) = (
            differs.num_trues(),
            Some([&old, &new].map(|values| type_name(values.dtype()))).filter(|[old, new]| old != new),
        );
        let examples = rows_where(&differs, true).take(cells.min(EXAMPLES)).map(example).collect::<Result<_>>()?;
        Ok((cells > 0 || types.is_some()).then(|| Self { column: name.to_owned(), cells, types, examples }))
    }
}
