use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::aggregate::Options;
use super::{Aggregate, Step, ensure};
use crate::names::{from_headings, mentions, quoted};
use crate::table::{Order, first_rows, group_numbers};
use crate::{Context, Error, Result, Table};

const MAX_COLUMNS: usize = 16_384;
const MAX_CELLS: usize = 500_000_000;

/// An aggregate with a column for each value of `on`, in their order. Holds its result in memory.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Options")]
#[schemars(!try_from)]
pub struct Pivot {
    /// The column whose values become columns.
    pub on: String,
    /// In a job file, `by` and the named expressions stand beside `on`.
    #[schemars(flatten)]
    pub aggregate: Aggregate,
}

impl TryFrom<Options> for Pivot {
    type Error = String;

    fn try_from(mut options: Options) -> Result<Self, String> {
        Ok(Self { on: options.take("on")?.unwrap_or_default(), aggregate: options.try_into()? })
    }
}

impl Step for Pivot {
    fn name(&self) -> &str {
        "pivot"
    }

    fn check(&self) -> Result<()> {
        ensure(!self.on.is_empty(), "on", "is missing", "name the column whose values become columns")?;
        ensure(
            !self.aggregate.values.is_empty(),
            "pivot",
            "has nothing to compute",
            "name an expression, as in `total: sum(amount)`",
        )?;
        self.aggregate.check()
    }

    fn reads(&self, heading: &str, sample: &str, for_workbook: bool) -> bool {
        mentions(&self.on, heading) || self.aggregate.reads(heading, sample, for_workbook)
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let (on, by) = (table.column(&self.on)?.to_owned(), table.distinct_columns(&self.aggregate.by)?);
        ensure(!by.contains(&on), "on", "is also in `by`", "take it out of `by`")?;
        let values = self.aggregate.values.clone();
        let long = Aggregate { by: [&by[..], std::slice::from_ref(&on)].concat(), values }.apply(table, context)?;
        let mut frame = long.collect_all()?;
        frame.rechunk_mut_par();
        let lines = if by.is_empty() { vec![0; frame.height()] } else { group_numbers(&frame.select(&by)?)? };
        let kinds = group_numbers(&frame.select([&on])?)?;
        let [first_of_lines, first_of_kinds] = [&lines, &kinds].map(|numbers| first_rows(numbers));
        let width = first_of_kinds.len() * self.aggregate.values.len();
        if width > MAX_COLUMNS || width * first_of_lines.len() > MAX_CELLS {
            return Err(Error::data(format!(
                "{} would give {width} columns of {} rows",
                quoted(&on),
                first_of_lines.len()
            ))
            .remedy(format!("pivot on fewer values: the most is {MAX_COLUMNS} columns and {MAX_CELLS} cells")));
        }
        let mut cells = vec![vec![None; first_of_lines.len()]; first_of_kinds.len()];
        (0..)
            .zip(lines.iter().zip(&kinds))
            .for_each(|(row, (&line, &kind))| cells[kind as usize][line as usize] = Some(row));

        let labels = frame
            .select([&on])?
            .take(&IdxCa::from_vec("".into(), first_of_kinds))?
            .with_row_index("\0kind".into(), None)?;
        let labels = long.derived(labels.lazy())?;
        let labels =
            crate::table::collect(Order::new(&labels, std::slice::from_ref(&on), false)?.sort(labels.plan()?))?;
        let (mut headings, mut columns) = (by.clone(), Vec::new());
        for name in &by {
            columns.push(frame.column(name)?.take_slice(&first_of_lines)?);
        }
        for (label, kind) in
            Table::written(&labels, &on)?.iter().zip(labels.column("\0kind")?.idx()?.into_no_null_iter())
        {
            let (label, rows) = (label.unwrap_or("null"), IdxCa::from_iter(std::mem::take(&mut cells[kind as usize])));
            for name in self.aggregate.values.keys() {
                headings.push(if self.aggregate.values.len() > 1 {
                    format!("{label}_{name}")
                } else {
                    label.to_owned()
                });
                columns.push(frame.column(name)?.take(&rows)?);
            }
        }
        let names = from_headings(headings.iter().map(String::as_str));
        let named = columns.into_iter().zip(names).map(|(values, name)| values.with_name(name.into()));
        let mut wide = long.derived(DataFrame::new(first_of_lines.len(), named.collect())?.lazy())?;
        wide.traits.groups = by;
        Ok(wide)
    }
}
