use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::aggregate::Options;
use super::{Aggregate, Step, ensure};
use crate::names::{counted, mentions, quoted};
use crate::table::{Order, Sequence, common_type, widen};
use crate::value::{from_nanos, nanos_per_tick, to_nanos};
use crate::{BadValues, Context, Error, Result, Span, Table, Zone};

/// A stray year would otherwise fill memory with empty minutes.
const MAX_EMPTY_PERIODS: i128 = 20_000_000;

const PERIOD: &str = "\u{1}period";

/// An aggregate for each period of time, in which `first` and `last` go by time.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Options")]
#[schemars(!try_from)]
pub struct Resample {
    /// The column of times. In the result it holds each period's start.
    pub on: String,
    pub every: Span,
    /// Where days start, for instants and periods of whole days. By default UTC.
    pub zone: Option<Zone>,
    /// Whether the empty periods between a group's first and last get rows. By default they do.
    #[schemars(with = "Option<bool>")]
    pub gaps: bool,
    /// In a job file, `by` and the named expressions stand beside the other options.
    #[schemars(flatten)]
    pub aggregate: Aggregate,
}

impl TryFrom<Options> for Resample {
    type Error = String;

    fn try_from(mut options: Options) -> Result<Self, String> {
        Ok(Self {
            on: options.take("on")?.ok_or("`on` is missing: name the column of times")?,
            every: options.take("every")?.ok_or("`every` is missing: give a length of time, such as 1h")?,
            zone: options.take("zone")?,
            gaps: options.take("gaps")?.unwrap_or(true),
            aggregate: options.try_into()?,
        })
    }
}

impl Step for Resample {
    fn name(&self) -> &str {
        "resample"
    }

    fn check(&self) -> Result<()> {
        ensure(self.zone.is_none() || self.every.is_whole_days(), "zone", "serves periods of whole days", "remove it")?;
        self.aggregate.check()
    }

    fn reads(&self, heading: &str, sample: &str, for_workbook: bool) -> bool {
        mentions(&self.on, heading) || self.aggregate.reads(heading, sample, for_workbook)
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let (on, by) = (table.column(&self.on)?.to_owned(), table.distinct_columns(&self.aggregate.by)?);
        ensure(!by.contains(&on), "on", "is also in `by`", "take it out of `by`")?;
        ensure(
            !self.aggregate.values.contains_key(&on),
            &on,
            "holds each period's start",
            "give the result another name",
        )?;
        let table = table.with_columns(vec![table.as_time(&on)?])?;
        let clock = Clock::new(self, table.dtype(&on)?)?;
        let (table, lacking) = table.amend(&[&on], |frame, first| {
            let ticks = frame.column(&on)?.to_physical_repr().cast(&DataType::Int64)?;
            let periods: Int64Chunked = ticks.i64()?.iter().map(|ticks| clock.period(ticks?)).collect();
            let lacking: Vec<_> =
                periods.iter().zip(first..).filter(|(period, _)| period.is_none()).map(|(_, row)| row).collect();
            Ok((vec![periods.with_name(PERIOD.into()).into_column()], lacking))
        })?;
        let (problem, remedy) =
            ("has no time, and so no period".to_owned(), "fill it in, or filter the row out".to_owned());
        let visible = table.clone().without_temporary();
        let table = context.reject(
            &visible,
            table,
            &[BadValues { column: on.clone(), rows: lacking.concat(), problem, remedy }],
        )?;
        // A misspelled name is met while the column that it means is still there.
        let visible = table.clone().without_temporary();
        Error::all(self.aggregate.values.values().map(|sql| crate::expr::compile(sql, &visible)))?;
        let is_unused = |name: &&str| *name != PERIOD && !self.reads(name, "", false);
        let table = table.clone().without(&table.names().into_iter().filter(is_unused).collect::<Vec<_>>());
        let table = table.sorted(&Order::new_by([on.clone()]))?;

        let values = self.aggregate.values.clone();
        let periods =
            Aggregate { by: [&by[..], &[PERIOD.to_owned()]].concat(), values }.apply(table.clone(), context)?;
        let sequence = Sequence::new(&periods, periods.keys(&by)?, &Order::default())?;
        let frame = periods.collect_all()?;
        let numbers: Vec<_> = sequence.arrange(frame.column(PERIOD)?)?.i64()?.into_no_null_iter().collect();
        let spans = sequence
            .groups
            .iter()
            .map(|group| i128::from(numbers[group.end - 1]) - i128::from(numbers[group.start]) + 1);
        let empty = if self.gaps { spans.sum::<i128>() - numbers.len() as i128 } else { 0 };
        if empty > MAX_EMPTY_PERIODS {
            return Err(Error::data(format!("{} leaves more than {MAX_EMPTY_PERIODS} periods empty", quoted(&on)))
                .remedy("look for a stray time, or set `gaps: false`"));
        } else if empty > 0 {
            context.note(format!("{} had no rows; `gaps: false` leaves them out", counted(empty as usize, "period")));
            context.count_added(empty as usize);
        }

        // For each new row: its period, a row of its group, and whether that row is its own.
        let mut rows = Vec::new();
        for (at, group) in sequence.positions() {
            let first = if self.gaps && at > group.start { numbers[at - 1] + 1 } else { numbers[at] };
            rows.extend((first..=numbers[at]).map(|period| (period, sequence.rows[at], period == numbers[at])));
        }
        let of_group: Vec<_> = rows.iter().map(|(_, row, _)| *row).collect();
        let own: Vec<_> =
            rows.iter().map(|&(_, row, is_own)| if is_own { row } else { frame.height() as IdxSize }).collect();
        let mut columns =
            by.iter().map(|name| Ok(frame.column(name)?.take_slice(&of_group)?)).collect::<Result<Vec<_>>>()?;
        columns.push(clock.starts(rows.iter().map(|(period, ..)| *period))?.with_name(on.as_str().into()));
        for (name, sql) in &self.aggregate.values {
            let mut values = frame.column(name)?.clone();
            values.append_owned(of_no_rows(name, sql, &table, values.dtype(), context)?)?;
            columns.push(values.take_slice(&own)?);
        }
        let mut resampled = periods.derived(DataFrame::new(rows.len(), columns)?.lazy())?;
        resampled.traits.groups = [by, vec![on]].concat();
        Ok(resampled)
    }
}

/// What an empty period gets: 0 for a count, and null for most else.
fn of_no_rows(name: &str, sql: &str, table: &Table, dtype: &DataType, context: &Context) -> Result<Column> {
    let alone = Aggregate { by: Vec::new(), values: [(name.to_owned(), sql.to_owned())].into() };
    let value =
        alone.apply(table.without_rows()?, context).and_then(|result| Ok(result.collect()?.column(name)?.clone()));
    let value = value.ok().filter(|value| value.len() == 1 && common_type(value.dtype(), dtype).is_numeric());
    Ok(value.and_then(|value| widen(&value, dtype).ok()).unwrap_or_else(|| Column::full_null(name.into(), 1, dtype)))
}

/// Between a column's times and the numbers of their periods.
struct Clock {
    every: Span,
    zone: Option<Zone>,
    dtype: DataType,
    nanos_per_tick: i64,
}

impl Clock {
    fn new(step: &Resample, dtype: &DataType) -> Result<Self> {
        let nanos_per_tick =
            nanos_per_tick(dtype).filter(|tick| step.every.nanos().is_none_or(|nanos| nanos % tick == 0));
        let too_fine = || {
            Error::job(format!("`every` is finer than {} can tell", quoted(&step.on)))
                .remedy("use longer periods")
                .about("every")
        };
        let is_instant = matches!(dtype, DataType::Datetime(_, Some(_)));
        ensure(
            step.zone.is_none() || is_instant,
            "zone",
            "does not apply to local times",
            "remove it, or give it to `parse_time` too",
        )?;
        Ok(Self {
            every: step.every,
            zone: step.zone,
            dtype: dtype.clone(),
            nanos_per_tick: nanos_per_tick.ok_or_else(too_fine)?,
        })
    }

    fn period(&self, ticks: i64) -> Option<i64> {
        let nanos = i128::from(ticks) * i128::from(self.nanos_per_tick);
        self.every.period(self.zone.map_or(Some(nanos), |zone| Some(to_nanos(zone.to_local(from_nanos(nanos)?))))?)
    }

    fn starts(&self, periods: impl Iterator<Item = i64>) -> Result<Column> {
        let start = |period: i64| {
            let local = self.every.start(period)?;
            let nanos = self.zone.map_or(Some(local), |zone| Some(to_nanos(zone.first_at(from_nanos(local)?)?)))?;
            i64::try_from(nanos / i128::from(self.nanos_per_tick)).ok()
        };
        let ticks: Int64Chunked = periods.map(start).collect();
        Ok(match &self.dtype {
            DataType::Datetime(unit, zone) => ticks.into_datetime(*unit, zone.clone()).into_column(),
            dtype => ticks.into_column().cast(&DataType::Int32)?.cast(dtype)?,
        })
    }
}
