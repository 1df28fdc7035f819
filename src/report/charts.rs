//! A job's own charts, and the numbers that the page draws for them.

use polars::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Sample;
use super::sample::shown;
use crate::error::ensure;
use crate::names::{as_strs, counted};
use crate::step::Step;
use crate::value::{is_time, nanos_per_tick};
use crate::{Context, Result, Table, texts};

const MAX_BARS: usize = 30;
const MAX_TABLE_ROWS: usize = 50;

/// A longer line keeps the least and the greatest point of each of this many stretches.
const STRETCHES: usize = 400;

/// Shown at the top of the report.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    /// A table of the job.
    pub table: String,
    /// How it is shown.
    pub kind: ChartKind,
    /// For a bar or a line, the labels and then the numbers. By default, all.
    #[serde(default)]
    pub columns: Vec<String>,
    /// By default, the table's name.
    pub title: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChartKind {
    /// Each column of a table's one row, in large type.
    Figure,
    Bar,
    Line,
    Table,
}

#[derive(Serialize)]
pub struct Drawing {
    pub title: String,
    /// How it is shown.
    pub kind: ChartKind,
    /// The exact values, the labels first.
    pub sample: Sample,
    /// Where each point of a line lies, if its labels are numbers or times. Times are in milliseconds.
    pub positions: Option<Vec<Option<f64>>>,
    pub is_over_time: bool,
    pub remark: Option<String>,
    #[serde(skip)]
    pub columns: Vec<String>,
}

impl Chart {
    pub(crate) fn draw(&self, table: &Table, context: &Context) -> Result<Drawing> {
        let columns = if self.columns.is_empty() {
            table.names().into_iter().map(str::to_owned).collect()
        } else {
            table.columns(&self.columns)?
        };
        let (names, rows) = (as_strs(&columns), table.rows());
        if matches!(self.kind, ChartKind::Bar | ChartKind::Line) {
            ensure(names.len() > 1, "columns", "needs labels and numbers", "name one column of each")?;
            for name in &names[1..] {
                ensure(
                    table.dtype(name)?.is_numeric(),
                    name,
                    "is not a column of numbers",
                    "name the labels first, and then only numbers",
                )?;
            }
        }
        ensure(
            self.kind != ChartKind::Figure || rows == 1,
            "figure",
            &format!("needs one row, not {rows}"),
            "`aggregate` the table first",
        )?;
        let head = |most: usize| {
            let remark = (rows > most).then(|| format!("The first {most} of {}.", counted(rows, "row")));
            Ok::<_, crate::Error>((Sample::head(table, &names, most)?, remark))
        };
        let (sample, remark) = head(if self.kind == ChartKind::Bar { MAX_BARS } else { MAX_TABLE_ROWS })?;
        let title = self.title.clone().unwrap_or_else(|| self.table.replace('_', " "));
        let mut drawing = Drawing {
            title,
            kind: self.kind,
            sample,
            positions: None,
            is_over_time: false,
            remark,
            columns: columns.clone(),
        };
        if self.kind == ChartKind::Line {
            drawing.trace(table.clone().select(&names)?, context)?;
        }
        Ok(drawing)
    }
}

impl Drawing {
    /// In the order of its labels, if they have one.
    fn trace(&mut self, mut table: Table, context: &Context) -> Result<()> {
        let dtype = table.dtype(&self.columns[0])?.clone();
        let has_order = is_time(&dtype) || dtype.is_numeric();
        if has_order {
            let sort = crate::step::Sort { by: self.columns[..1].to_vec(), ..Default::default() };
            table = sort.apply(table.filter(crate::table::column(&self.columns[0]).is_not_null())?, context)?;
        }
        let frame = table.collect()?;
        let (mut picks, stretch) = (Vec::new(), frame.height().div_ceil(STRETCHES).max(1));
        for start in (0..frame.height()).step_by(stretch) {
            for values in &frame.columns()[1..self.sample.columns.len()] {
                let values = values.slice(start as i64, stretch).cast(&DataType::Float64)?;
                let ends = [values.as_materialized_series().arg_min(), values.as_materialized_series().arg_max()];
                picks.extend(ends.map(|at| (start + at.unwrap_or(0)) as IdxSize));
            }
        }
        picks.sort_unstable();
        picks.dedup();
        let points = frame.take(&IdxCa::from_vec("".into(), picks))?;
        let cells =
            points.columns()[..self.sample.columns.len()].iter().map(texts).collect::<PolarsResult<Vec<_>>>()?;
        self.sample.rows =
            (0..points.height()).map(|row| cells.iter().map(|cells| shown(cells.get(row))).collect()).collect();
        self.remark = (points.height() < frame.height())
            .then(|| format!("The highs and lows of {}.", counted(frame.height(), "row")));
        if has_order {
            let labels =
                if is_time(&dtype) { points.columns()[0].to_physical_repr() } else { points.columns()[0].clone() };
            let scale = nanos_per_tick(&dtype).map_or(1.0, |nanos| nanos as f64 / 1e6);
            self.positions =
                Some(labels.cast(&DataType::Float64)?.f64()?.iter().map(|label| Some(label? * scale)).collect());
        }
        self.is_over_time = is_time(&dtype);
        Ok(())
    }
}
