//! A column where a step needs a number, a time or an order. Text is read as one, or the run stops.

use polars::prelude::*;

use super::{Amount, ColumnType, Conversion, DateOrder, Plain, Time, is_missing};
use crate::names::quoted;
use crate::table::column;
use crate::{BadValues, Error, Result, Table};

/// How many values decide what a column of text is meant to hold.
const SAMPLE: usize = 100;

impl Table {
    pub(crate) fn as_number(&self, name: &str) -> Result<Expr> {
        match self.dtype(name)? {
            dtype if dtype.is_numeric() => Ok(column(name)),
            DataType::Boolean | DataType::Null => Ok(column(name).cast(DataType::Int64)),
            DataType::String => self.converted(Conversion::to(ColumnType::Decimal, self, name)?),
            dtype => Err(Error::job(format!("column {} has the type {dtype}, where numbers are needed", quoted(name)))
                .remedy("name a column of numbers")
                .about(name)),
        }
    }

    pub(crate) fn as_time(&self, name: &str) -> Result<Expr> {
        if self.dtype(name)?.is_temporal() {
            Ok(column(name))
        } else {
            self.converted(Conversion::to_times(self, name, true)?)
        }
    }

    /// With null for a value that is not of the type. An ambiguous one still stops the run.
    pub(crate) fn or_null(&self, conversion: Conversion) -> Result<Expr> {
        if conversion.is_unsettled { self.converted(conversion) } else { Ok(conversion.expr) }
    }

    /// A column to sort by. Dates and amounts that are still text never sort by their letters.
    pub(crate) fn as_ordered(&self, name: &str) -> Result<Expr> {
        match self.dtype(name)? {
            DataType::String if self.looks_like_dates(name)? => self.as_time(name),
            DataType::String if self.looks_like_amounts(name)? || self.holds_plain_numbers(name)? => {
                self.as_number(name)
            }
            _ => Ok(column(name)),
        }
    }

    /// A column to take the least or greatest of. A few words among numbers do not make 9 more than 100.
    pub(crate) fn as_magnitude(&self, name: &str) -> Result<Expr> {
        let sample = if self.dtype(name)?.is_string() { self.sample(name)? } else { Vec::new() };
        let numbers = sample.iter().filter(|text| Plain::parse(text).is_some()).count();
        let has_codes = sample.iter().any(|text| Plain::parse(text).is_none() && text.contains(char::is_numeric));
        if 2 * numbers > sample.len() && !has_codes { self.as_number(name) } else { self.as_ordered(name) }
    }

    /// Whether a column of text has values, and all are numbers that lose nothing by being read as such.
    pub(crate) fn holds_plain_numbers(&self, name: &str) -> Result<bool> {
        let is_plain = |text: &str| Plain::parse(text).is_some();
        let all_plain = |frame: &DataFrame, _| Ok(frame.column(name)?.str()?.iter().flatten().all(is_plain));
        Ok(self.null_count(name)? < self.rows() && !self.survey_of(name, all_plain)?.contains(&false))
    }

    /// Phone numbers and padded codes do not.
    pub(crate) fn looks_like_amounts(&self, name: &str) -> Result<bool> {
        let sample = self.sample(name)?;
        let is_dressed = |text: &String| {
            Amount::parse(text).is_some_and(|amount| !amount.currency.is_empty() || text.contains([',', '(']))
        };
        Ok(sample.iter().all(|text| Amount::parse(text).is_some()) && sample.iter().any(is_dressed))
    }

    pub(crate) fn looks_like_dates(&self, name: &str) -> Result<bool> {
        let is_date = |text: &str| {
            // Version numbers look like short dates with points.
            let short_orders = [DateOrder::Dmy, DateOrder::Mdy].map(|order| (!text.contains('.')).then_some(order));
            short_orders.iter().any(|&order| Time::parse(text, order, false).is_some())
        };
        let sample = self.sample(name)?;
        Ok(sample.iter().filter(|text| is_date(text)).count() * 2 > sample.len())
    }

    /// The first values of a column, as written, without the missing ones.
    pub(crate) fn sample(&self, name: &str) -> Result<Vec<String>> {
        let mut sample = Vec::new();
        for frame in self.frames_of(name) {
            let texts = Self::written(&frame?, name)?;
            let values = texts.iter().flatten().map(str::trim).filter(|text| !is_missing(text));
            sample.extend(values.take(SAMPLE - sample.len()).map(str::to_owned));
            if sample.len() == SAMPLE {
                break;
            }
        }
        Ok(sample)
    }

    fn converted(&self, conversion: Conversion) -> Result<Expr> {
        let bad = [conversion.bad];
        let stopped = BadValues::stop(&bad, self).map(|()| conversion.expr);
        if conversion.is_unsettled { stopped } else { stopped.map_err(|error| error.with_bad_values(self, &bad)) }
    }
}
