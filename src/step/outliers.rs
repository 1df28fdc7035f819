use polars::prelude::*;
use rayon::prelude::*;
use serde::Deserialize;

use super::{Step, ensure, ensure_some};
use crate::expr::exact;
use crate::names::{counted, quoted};
use crate::table::{Spelling, group_numbers};
use crate::value::{MAX_DIGITS, POWERS_OF_TEN, scale_of};
use crate::{Context, Result, Table};

const FLAG: &str = "is_outlier";

/// Makes the median absolute deviation of normal data equal its standard deviation.
const MAD_SCALE: f64 = 1.4826;

/// The same for the mean absolute deviation.
const MEAN_DEVIATION_SCALE: f64 = 1.2533;

/// A fence has at most this many places more than its column.
const CLIP_PLACES: usize = 4;

/// Finds values far from the rest. A null is never one. Holds one column in memory at a time.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Outliers {
    pub columns: Vec<String>,
    pub method: Method,
    /// How many spreads away the fences stand: by default 1.5 for `iqr`, 3.5 for `mad` and 3 for `zscore`.
    pub k: Option<f64>,
    /// Judge each value within its group.
    pub by: Vec<String>,
    pub action: Action,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// From the linear quartiles, by the range between them.
    #[default]
    Iqr,
    /// From the median, by the scaled median absolute deviation.
    Mad,
    /// From the mean, by the sample standard deviation.
    Zscore,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Sets `is_outlier`, keeping the flags of an earlier step.
    #[default]
    Flag,
    Drop,
    /// Moves the value to the fence.
    Clip,
    Blank,
}

impl Step for Outliers {
    fn name(&self) -> &str {
        "outliers"
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.columns, "columns")?;
        ensure(
            self.k.is_none_or(|k| k.is_finite() && k >= 0.0),
            "k",
            "is negative or not finite",
            "use a number such as 1.5",
        )
    }

    fn keeps_columns(&self) -> bool {
        self.action != Action::Flag
    }

    fn apply(&self, mut table: Table, context: &Context) -> Result<Table> {
        let groups =
            if self.by.is_empty() { Vec::new() } else { group_numbers(&table.evaluate(table.keys(&self.by)?)?)? };
        let mut is_inside = vec![true; table.rows()];
        for name in table.columns(&self.columns)? {
            if !table.dtype(&name)?.is_numeric() {
                table = table.with_columns(vec![table.as_number(&name)?])?;
            }
            let fences = self.fences(&table, &name, &groups)?;
            let fences_of = |row: usize| fences[groups.get(row).map_or(0, |&group| group as usize)];
            let outliers = table.survey(|frame, first| {
                let is_outside = |(value, row): &(f64, usize)| *value < fences_of(*row).0 || *value > fences_of(*row).1;
                Ok(units(frame.column(&name)?)?
                    .into_iter()
                    .zip(first..)
                    .filter(is_outside)
                    .map(|(_, row)| row)
                    .collect::<Vec<_>>())
            })?;
            let outliers = outliers.concat();
            context.note(format!("{}: {}", quoted(&name), counted(outliers.len(), "outlier")));
            outliers.iter().for_each(|&row| is_inside[row] = false);
            if matches!(self.action, Action::Clip | Action::Blank) && !outliers.is_empty() {
                table = self.replace(table, &name, &outliers, &fences_of)?;
            }
        }
        match self.action {
            Action::Drop => table.keep(&is_inside),
            Action::Flag => flag(table, &is_inside),
            Action::Clip | Action::Blank => Ok(table),
        }
    }
}

/// Values in units of their last decimal place, so that quartiles and fences are exact. NaN for null.
fn units(values: &Column) -> Result<Vec<f64>> {
    let floats = values.to_physical_repr().cast(&DataType::Float64)?;
    let floats = floats.f64()?.fill_null_with_values(f64::NAN)?;
    Ok(floats.downcast_iter().map(|array| array.values().as_slice()).collect::<Vec<_>>().concat())
}

/// The linear quantile, which reorders the values.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let position = share * (values.len() - 1) as f64;
    let (_, &mut below, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    if position.fract() == 0.0 {
        below
    } else {
        below + (above.iter().copied().fold(f64::INFINITY, f64::min) - below) * position.fract()
    }
}

fn flag(table: Table, is_inside: &[bool]) -> Result<Table> {
    ensure(
        table.schema().get(FLAG).is_none_or(DataType::is_bool),
        FLAG,
        "is already a column, and not of flags",
        "rename it first",
    )?;
    table.map(|mut frame, first| {
        let mut flags = !BooleanChunked::from_slice(FLAG.into(), &is_inside[first..first + frame.height()]);
        if let Ok(earlier) = frame.column(FLAG) {
            flags = flags | earlier.bool()?.fill_null_with_values(false)?;
        }
        frame.with_column(flags.with_name(FLAG.into()).into_column())?;
        Ok(frame)
    })
}

impl Outliers {
    /// The lower and upper fence of each group, in the column's units.
    fn fences(&self, table: &Table, name: &str, groups: &[u32]) -> Result<Vec<(f64, f64)>> {
        let mut members = vec![Vec::new(); groups.iter().max().map_or(1, |&last| last as usize + 1)];
        members[0].reserve(if groups.is_empty() { table.rows() } else { 0 });
        let mut row_groups = groups.iter();
        for frame in table.frames() {
            let mut values = units(frame?.column(name)?)?;
            if groups.is_empty() {
                values.retain(|value| value.is_finite());
                members[0].append(&mut values);
            }
            values
                .into_iter()
                .zip(&mut row_groups)
                .filter(|(value, _)| value.is_finite())
                .for_each(|(value, &group)| members[group as usize].push(value));
        }
        Ok(members.into_par_iter().map(|values| self.fences_around(values)).collect())
    }

    fn fences_around(&self, mut values: Vec<f64>) -> (f64, f64) {
        let count = values.len() as f64;
        let (low, high, reach) = match self.method {
            _ if values.len() < 2 => return (f64::NEG_INFINITY, f64::INFINITY),
            Method::Iqr => {
                let (low, high) = (quantile(&mut values, 0.25), quantile(&mut values, 0.75));
                (low, high, self.k.unwrap_or(1.5) * (high - low))
            }
            Method::Mad => {
                let median = quantile(&mut values, 0.5);
                values.iter_mut().for_each(|value| *value = (*value - median).abs());
                let mean_deviation = MEAN_DEVIATION_SCALE * values.iter().sum::<f64>() / count;
                // Where most values are equal the median deviation is 0, and would make all others outliers.
                let spread = Some(MAD_SCALE * quantile(&mut values, 0.5))
                    .filter(|&spread| spread > 0.0)
                    .unwrap_or(mean_deviation);
                (median, median, self.k.unwrap_or(3.5) * spread)
            }
            Method::Zscore => {
                let mean = values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / count;
                let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
                (mean, mean, self.k.unwrap_or(3.0) * variance.sqrt())
            }
        };
        (low - reach, high + reach)
    }

    /// Clips or blanks the outliers, and leaves every other value exactly as it is.
    fn replace(
        &self,
        table: Table,
        name: &str,
        outliers: &[usize],
        fences_of: &(impl Fn(usize) -> (f64, f64) + Sync),
    ) -> Result<Table> {
        let dtype = table.dtype(name)?.clone();
        let table = table.map(|mut frame, first| {
            let (values, rows) = (frame.column(name)?, first..first + frame.height());
            let is_outlier: BooleanChunked = rows.clone().map(|row| outliers.binary_search(&row).is_ok()).collect();
            let fences = units(values)?
                .into_iter()
                .zip(rows)
                .map(|(value, row)| value.max(fences_of(row).0).min(fences_of(row).1));
            let replacement = match (self.action, scale_of(&dtype)) {
                (Action::Clip, Some(scale)) => {
                    let extra = CLIP_PLACES.min(MAX_DIGITS - scale);
                    let digits = fences.map(|fence| (fence * POWERS_OF_TEN[extra] as f64).round() as i128).collect();
                    Int128Chunked::from_vec("".into(), digits)
                        .into_decimal_unchecked(MAX_DIGITS, scale + extra)
                        .into_column()
                }
                (Action::Clip, None) => Column::new("".into(), fences.collect::<Vec<_>>()).cast(&dtype)?,
                _ => Column::full_null("".into(), frame.height(), &dtype),
            };
            let replaced = replacement.zip_with(&is_outlier, &crate::table::widen(values, replacement.dtype())?)?;
            frame.with_column(replaced.with_name(name.into()))?;
            Ok(if self.action == Action::Clip { frame.drop_many([Spelling::column(name)]) } else { frame })
        })?;
        scale_of(&dtype).map_or(Ok(table.clone()), |scale| exact::trim(table, name, scale))
    }
}
