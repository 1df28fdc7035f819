use std::ops::Range;

use polars::prelude::*;
use polars_arrow::bitmap::MutableBitmap;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::quantiles::{QUARTILES, counted_quartiles, quantile, sifted_quartiles};
use super::{Step, ensure, ensure_some};
use crate::expr::exact;
use crate::names::{counted, quoted};
use crate::table::{Frame, Order, Sequence, Spelling, column};
use crate::value::{MAX_DIGITS, Number, POWERS_OF_TEN, scale_of};
use crate::{Context, Result, Span, Table};

pub(super) const FLAG: &str = "is_outlier";

/// Makes the median absolute deviation of normal data equal its standard deviation.
const MAD_SCALE: f64 = 1.4826;

/// The same for the mean absolute deviation.
const MEAN_DEVIATION_SCALE: f64 = 1.2533;

/// A fence has at most this many places more than its column.
const CLIP_PLACES: usize = 4;

const NO_FENCES: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// Each row costs as much as its window has rows.
const MAX_WINDOW_ROWS: usize = 10_000;

/// Finds values far from the rest. A null is never one. Holds a column in memory, unless it goes by `iqr` over the whole table.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Outliers {
    /// The columns of numbers to examine.
    pub columns: Vec<String>,
    /// How the limits are found.
    pub method: Method,
    /// How many spreads away the fences stand: by default 1.5 for `iqr`, 3.5 for `mad` and 3 for `zscore`.
    pub k: Option<f64>,
    /// Judge each value within its group.
    pub by: Vec<String>,
    /// Judge each value among its neighbours alone.
    pub window: Option<Window>,
    /// What makes rows neighbours. By default, their place in the table.
    pub order_by: Vec<String>,
    /// What becomes of an outlier.
    pub action: Action,
}

/// The rows around a value, as far before it as after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Window {
    /// At either end of a group, the window moves inwards to keep its size.
    Rows(usize),
    Nanos(i64),
}

impl TryFrom<String> for Window {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let rows = text.parse().ok().filter(|rows| (3..=MAX_WINDOW_ROWS).contains(rows)).map(Self::Rows);
        let window = rows.or_else(|| text.parse::<Span>().ok()?.nanos().map(Self::Nanos));
        window.ok_or_else(|| format!("a window is 3 to {MAX_WINDOW_ROWS} rows, or a length of time such as 1h or 7d"))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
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
            self.window.is_some() || self.order_by.is_empty(),
            "order_by",
            "serves a `window`",
            "give one, or remove it",
        )?;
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
        let windows = self.window.map(|window| self.windows(window, &table)).transpose()?;
        // For each row, which fences are its own. Empty if all rows share one pair.
        let groups = match &windows {
            Some((sequence, _)) => sequence.places(),
            None if self.by.is_empty() => Vec::new(),
            None => table.group_numbers(&table.keys(&self.by)?)?,
        };
        let mut is_inside = MutableBitmap::from_len_set(table.rows());
        for name in table.columns(&self.columns)? {
            if !table.dtype(&name)?.is_numeric() {
                table = table.with_columns(vec![table.as_number(&name)?])?;
            }
            let fences = match &windows {
                Some((sequence, frames)) => {
                    let values = units(&sequence.arrange(&table.evaluate_by_row(column(&name))?)?)?;
                    let finite = |frame: &Range<usize>| {
                        values[frame.clone()].iter().copied().filter(|value| value.is_finite()).collect()
                    };
                    frames.par_iter().map(|frame| self.fences_around(finite(frame))).collect()
                }
                None => self.fences(&table, &name, &groups)?,
            };
            let fences_of = |row: usize| fences[groups.get(row).map_or(0, |&group| group as usize)];
            let outliers = table.survey_of(&name, |frame, first| {
                let is_outside = |&(&value, row): &(&f64, usize)| value < fences_of(row).0 || value > fences_of(row).1;
                // Taking the values by `into_iter` would leave each list with all of their memory.
                let values = units(frame.column(&name)?)?;
                Ok(values.iter().zip(first..).filter(is_outside).map(|(_, row)| row).collect::<Vec<_>>())
            })?;
            let outliers = outliers.concat();
            context.note(format!("{}: {}", quoted(&name), counted(outliers.len(), "outlier")));
            outliers.iter().for_each(|&row| is_inside.set(row, false));
            if matches!(self.action, Action::Clip | Action::Blank) && !outliers.is_empty() {
                table = self.replace(table, &name, &outliers, &fences_of)?;
            }
        }
        match self.action {
            Action::Drop => table.keep_bits(&is_inside.freeze()),
            Action::Flag => super::flag(table, FLAG, &!BooleanChunked::from_bitmap("".into(), is_inside.freeze())),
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

impl Outliers {
    fn windows(&self, window: Window, table: &Table) -> Result<(Sequence, Vec<Range<usize>>)> {
        let sequence = Sequence::new(table, table.keys(&self.by)?, &Order::new(table, &self.order_by, false)?)?;
        let frames: Vec<_> = match window {
            Window::Rows(rows) => {
                let around = |(at, group): (usize, &Range<usize>)| {
                    let end = (at.saturating_sub(rows / 2).max(group.start) + rows).min(group.end);
                    end.saturating_sub(rows).max(group.start)..end
                };
                sequence.positions().map(around).collect()
            }
            Window::Nanos(nanos) => {
                let reach = [-nanos / 2, nanos / 2].map(|nanos| Some(Number { digits: nanos.into(), places: 0 }));
                sequence.frames(Frame::Values { reach, is_time: true })?.collect()
            }
        };
        let fits = frames.iter().all(|frame| frame.len() <= MAX_WINDOW_ROWS);
        ensure(fits, "window", &format!("holds more than {MAX_WINDOW_ROWS} rows"), "shorten it, or `resample` first")?;
        Ok((sequence, frames))
    }

    /// The lower and upper fence of each group, in the column's units.
    fn fences(&self, table: &Table, name: &str, groups: &[u32]) -> Result<Vec<(f64, f64)>> {
        if let (Method::Iqr, []) = (self.method, groups)
            && let Some(quartiles) = counted_quartiles(table, name)?
        {
            return Ok(vec![self.fences_of_quartiles(quartiles)]);
        }
        let table = table.narrowed([name]);
        if self.method == Method::Iqr && groups.is_empty() && table.parts_needed() > 1 {
            let quartiles = sifted_quartiles(|| table.frames().map(|frame| units(frame?.column(name)?)))?;
            return Ok(vec![quartiles.map_or(NO_FENCES, |quartiles| self.fences_of_quartiles(quartiles))]);
        }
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

    fn fences_of_quartiles(&self, [low, high]: [f64; 2]) -> (f64, f64) {
        let reach = self.k.unwrap_or(1.5) * (high - low);
        (low - reach, high + reach)
    }

    fn fences_around(&self, mut values: Vec<f64>) -> (f64, f64) {
        let count = values.len() as f64;
        let (low, high, reach) = match self.method {
            _ if values.len() < 2 => return NO_FENCES,
            Method::Iqr => return self.fences_of_quartiles(QUARTILES.map(|share| quantile(&mut values, share))),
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
        let (table, _) = table.amend(&[name], |frame, first| {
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
            let spelling = frame.column(&Spelling::column(name)).ok().filter(|_| self.action == Action::Blank);
            Ok((std::iter::once(replaced.with_name(name.into())).chain(spelling.cloned()).collect(), ()))
        })?;
        scale_of(&dtype).map_or(Ok(table.clone()), |scale| exact::trim(table, name, scale))
    }
}
