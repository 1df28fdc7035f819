//! Columns as keys: what tells two rows apart.

use polars::prelude::*;

use super::{Groups, Spelling, Table, column, common_type, evaluate, widened};
use crate::Result;
use crate::value::is_time;

impl Table {
    /// A column in a form that keeps its different values different.
    pub(crate) fn key(&self, name: &str) -> Result<Expr> {
        Ok(if self.is_spelled(name, Spelling::CLASHING)? { self.as_written(name) } else { column(name) })
    }

    /// With every column as a key, so that an output keeps `1002.10` apart from `1002.1`.
    pub(crate) fn told_apart(&self) -> Result<Self> {
        let keys = self.names().into_iter().map(|name| self.key(name)).collect::<Result<Vec<_>>>()?;
        self.with_columns(keys.into_iter().filter(|key| !matches!(key, Expr::Column(_))).collect())
    }

    /// The same in any order of the rows, since a query need not keep one.
    pub(crate) fn row_hash(&self) -> Result<u64> {
        let hasher = PlSeedableRandomStateQuality::seed_from_u64(0);
        let sums = self.narrowed(self.names()).survey(|frame, _| {
            let hashes = frame.clone().hash_rows(Some(hasher.clone()))?;
            Ok(hashes
                .into_no_null_iter()
                .map(|hash| xxhash_rust::xxh3::xxh3_64(&hash.to_le_bytes()))
                .fold(0, u64::wrapping_add))
        })?;
        Ok(sums.into_iter().fold(0, u64::wrapping_add))
    }

    /// The columns that the job names, as keys.
    pub(crate) fn keys(&self, wanted: &[String]) -> Result<Vec<Expr>> {
        self.columns(wanted)?.iter().map(|name| self.key(name)).collect()
    }

    /// A column of this table and one of another, as keys of one type. A number meets text as text,
    /// and a time without a zone meets one with a zone as UTC.
    pub(crate) fn meet(&self, ours: &str, other: &Self, theirs: &str) -> Result<(Expr, Expr)> {
        let (our_type, their_type) = (self.dtype(ours)?, other.dtype(theirs)?);
        let needs_reading = |table: &Self, name: &str, dtype: &DataType| -> Result<bool> {
            Ok(dtype.is_string() && table.looks_like_dates(name)?)
        };
        let keys = if is_time(our_type) && needs_reading(other, theirs, their_type)?
            || is_time(their_type) && needs_reading(self, ours, our_type)?
        {
            [self.as_time(ours)?, other.as_time(theirs)?]
        } else {
            [self.key(ours)?, other.key(theirs)?]
        };
        let dtype = match [keys[0].to_field(&self.schema)?.dtype, keys[1].to_field(&other.schema)?.dtype] {
            [DataType::Datetime(unit, Some(_)), other] | [other, DataType::Datetime(unit, Some(_))]
                if is_time(&other) =>
            {
                let has_nanos =
                    unit == TimeUnit::Nanoseconds || matches!(other, DataType::Datetime(TimeUnit::Nanoseconds, _));
                let unit = if has_nanos { TimeUnit::Nanoseconds } else { TimeUnit::Microseconds };
                return Ok(keys.map(|key| key.cast(DataType::Datetime(unit, Some(TimeZone::UTC)))).into());
            }
            [ours, theirs] => common_type(&ours, &theirs),
        };
        Ok(if dtype.is_string() {
            (self.as_written(ours), other.as_written(theirs))
        } else {
            keys.map(|key| widened(key, &dtype)).into()
        })
    }

    /// For each row, whether another table's column has its value. Null for a null.
    pub(crate) fn found_in(&self, ours: &str, other: &Self, theirs: &str) -> Result<BooleanChunked> {
        let (ours, theirs) = self.meet(ours, other, theirs)?;
        let (known, ours) = (Groups::of(&other.evaluate_all_by_row(vec![theirs])?)?, [ours]);
        let found = self.narrowed_for(&ours).survey(|frame, _| {
            let keys = evaluate(frame, &ours)?;
            let found = BooleanChunked::from_iter_values("".into(), known.find(&keys)?.iter().map(Option::is_some));
            Ok(found.with_validity(keys.columns()[0].rechunk_validity()).into_column().into_frame())
        });
        Ok(super::joined(found?)?.columns()[0].bool()?.clone())
    }
}
