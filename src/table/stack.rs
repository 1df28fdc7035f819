//! Puts tables below each other, in types that lose no value.

use std::collections::{BTreeMap, HashMap};

use polars::prelude::*;
use rayon::prelude::*;

use super::{Batch, Convention, Spelling, Table, Traits, in_order, is_hidden, texts};
use crate::names::{Lineup, quoted};
use crate::value::{MAX_DIGITS, Number, decimal_type, scale_of};
use crate::{Error, Result};

/// The narrowest type that holds the values of both. Text holds anything.
pub fn common_type(a: &DataType, b: &DataType) -> DataType {
    use DataType::*;
    let fits_i64 = |dtype: &DataType| dtype.is_integer() && !matches!(dtype, UInt64 | Int128 | UInt128);
    match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if fits_i64(a) && fits_i64(b) => Int64,
        (Date, Datetime(unit, None)) | (Datetime(unit, None), Date) => Datetime(*unit, None),
        (Datetime(a_unit, a_zone), Datetime(b_unit, b_zone)) if a_zone.is_some() == b_zone.is_some() => {
            let unit = if [a_unit, b_unit].contains(&&TimeUnit::Nanoseconds) {
                TimeUnit::Nanoseconds
            } else {
                TimeUnit::Microseconds
            };
            Datetime(unit, a_zone.as_ref().map(|_| TimeZone::UTC))
        }
        _ => match (scale_of(a), scale_of(b)) {
            (Some(a), Some(b)) => decimal_type(a.max(b)),
            _ if a.is_numeric() && b.is_numeric() => Float64,
            _ => String,
        },
    }
}

/// Casts to a type that [`common_type`] gave, and fails rather than change a value.
pub fn widen(values: &Column, dtype: &DataType) -> Result<Column> {
    if values.dtype() == dtype {
        return Ok(values.clone());
    }
    if values.null_count() == values.len() {
        return Ok(Column::full_null(values.name().clone(), values.len(), dtype));
    }
    let too_wide = |limit: &str| {
        Error::data(format!("column {} has a value that does not fit {limit}", quoted(values.name())))
            .remedy("give the column one type in all tables, with `types` or a CAST")
    };
    match dtype {
        DataType::String => Ok(texts(values)?.into_column()),
        DataType::Float64 => {
            // Through text, since a cast would turn a 32-bit 0.1 into 0.10000000149.
            let exact = |text: &str| {
                text.parse::<f64>().ok().filter(|float| {
                    !float.is_finite() || Number::parse(text).is_none_or(|number| number.is_float(*float))
                })
            };
            let floats: Option<Float64Chunked> =
                texts(values)?.iter().map(|text| text.map_or(Some(None), |text| exact(text).map(Some))).collect();
            Ok(floats
                .ok_or_else(|| too_wide("the floating-point numbers that it meets"))?
                .with_name(values.name().clone())
                .into_column())
        }
        DataType::Decimal(..) => values.strict_cast(dtype).map_err(|_| too_wide(&format!("{MAX_DIGITS} digits"))),
        DataType::Datetime(..) => {
            let cast = values
                .strict_cast(dtype)
                .ok()
                .filter(|cast| cast.cast(values.dtype()).is_ok_and(|back| back.equals_missing(values)));
            cast.ok_or_else(|| too_wide("a time with nanoseconds"))
        }
        _ => Ok(values.strict_cast(dtype)?),
    }
}

/// [`widen`], as an expression.
pub fn widened(values: Expr, dtype: &DataType) -> Expr {
    let (target, dtype) = (dtype.clone(), dtype.clone());
    let cast =
        move |values: Column| widen(&values, &target).map_err(|error| polars_err!(ComputeError: "{}", error.message()));
    values.map(cast, move |_, field| Ok(Field::new(field.name().clone(), dtype.clone())))
}

impl Table {
    /// One or more tables below each other, their columns lined up by name.
    pub(crate) fn stack(tables: &[Self]) -> Result<Self> {
        if let [only] = tables {
            return Ok(only.clone());
        }
        let mut lineup = Lineup::default();
        let slots: Vec<_> = tables.iter().map(|table| lineup.add(&table.names())).collect();
        let mut schema = Schema::default();
        let mut members: Vec<Vec<Option<&str>>> = vec![vec![None; lineup.names.len()]; tables.len()];
        for ((table, slots), members) in tables.iter().zip(&slots).zip(&mut members) {
            table.names().into_iter().zip(slots).for_each(|(name, &slot)| members[slot] = Some(name));
        }
        let (mut spelled, mut conventions) = (Vec::new(), HashMap::new());
        for (slot, name) in lineup.names.iter().enumerate() {
            let parts: Vec<_> =
                tables.iter().zip(&members).filter_map(|(table, members)| Some((table, members[slot]?))).collect();
            let mut types = Vec::new();
            for (table, name) in &parts {
                // A column of blanks is read as text, but should not make the others text.
                if !table.dtype(name)?.is_string() || table.null_count(name)? < table.rows() {
                    types.push(table.dtype(name)?);
                }
            }
            let dtype = types.iter().copied().cloned().reduce(|a, b| common_type(&a, &b)).unwrap_or(DataType::String);
            let has_spelling = parts.iter().any(|(table, name)| table.schema.contains(&Spelling::column(name)));
            spelled.push(
                dtype.is_decimal() && (has_spelling || types.iter().any(|part| scale_of(part) != scale_of(&dtype))),
            );
            conventions.insert(
                name.clone(),
                Convention::shared(parts.iter().map(|(table, name)| table.traits.convention(name))),
            );
            schema.insert(name.into(), dtype);
        }
        let has_places = tables.iter().any(|table| table.schema.contains(super::PLACE));
        let conform = |(batch, members): (&Batch, &Vec<Option<&str>>)| {
            let frame = batch.load()?;
            let blank = |name: &str, dtype: &DataType| Column::full_null(name.into(), batch.rows, dtype);
            let mut columns = Vec::new();
            for (((name, dtype), member), &is_spelled) in schema.iter().zip(members).zip(&spelled) {
                let values = match member {
                    Some(member) if dtype.is_string() => Self::written(&frame, member)?.into_column(),
                    Some(member) => widen(frame.column(member)?, dtype)?,
                    None => blank(name, dtype),
                };
                columns.push(values.with_name(name.clone()));
                if is_spelled {
                    let own = member.and_then(|member| frame.column(&Spelling::column(member)).ok().cloned());
                    let places =
                        member.and_then(|member| scale_of(frame.column(member).ok()?.dtype())).unwrap_or(0) as u8;
                    let spellings =
                        own.unwrap_or_else(|| UInt8Chunked::full("".into(), places, batch.rows).into_column());
                    columns.push(spellings.with_name(Spelling::column(name).into()));
                }
            }
            columns.sort_by_key(|column| is_hidden(column.name()));
            if has_places {
                columns.push(
                    frame.column(super::PLACE).cloned().unwrap_or_else(|_| blank(super::PLACE, &DataType::UInt64)),
                );
            }
            tables[0].store.hold(DataFrame::new(batch.rows, columns)?)
        };
        let batches: Vec<_> = tables
            .iter()
            .zip(&members)
            .flat_map(|(table, members)| table.batches.iter().map(move |batch| (batch, members)))
            .collect();
        let stacked = Self::from_batches(&tables[0].store, in_order(batches.into_par_iter().map(conform))?)?;
        let is_verbatim = |name: &&String| tables.iter().all(|table| table.traits.verbatim.contains(name));
        let mut natives: BTreeMap<_, _> = tables.iter().flat_map(|table| table.traits.natives.clone()).collect();
        natives.retain(|name, native| {
            tables.iter().all(|table| table.any_column(name).is_err() || table.traits.natives.get(name) == Some(native))
        });
        let traits = Traits {
            conventions,
            partial: tables.iter().flat_map(|table| table.traits.partial.clone()).collect(),
            groups: tables[0].traits.groups.clone(),
            verbatim: tables[0].traits.verbatim.iter().filter(is_verbatim).cloned().collect(),
            natives,
            footers: tables.iter().flat_map(|table| table.traits.footers.clone()).collect(),
            report: None,
        };
        Ok(Self { traits, ..stacked })
    }
}
