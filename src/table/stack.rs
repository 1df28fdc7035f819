//! Puts tables below each other, in types that lose no value.

use std::collections::{BTreeMap, HashMap};

use polars::prelude::*;

use super::{Convention, PLACE, Spelling, Table, Traits, is_hidden, texts};
use crate::names::{Lineup, quoted};
use crate::parallel::in_turn;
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
            let (mut types, is_text) =
                (Vec::new(), |(table, name): &(&Self, &str)| table.schema.get(name) == Some(&DataType::String));
            let is_all_text = parts.iter().all(is_text);
            for part @ (table, name) in &parts {
                // A column of blanks is read as text, but should not make the others text.
                if is_all_text || !is_text(part) || table.null_count(name)? < table.rows() {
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
        let spelled = schema.iter_names().zip(spelled).filter(|(_, is_spelled)| *is_spelled);
        let spellings: Vec<_> =
            spelled.map(|(name, _)| Field::new(Spelling::column(name).into(), DataType::UInt8)).collect();
        schema.extend(spellings);
        if tables.iter().any(|table| table.schema.contains(PLACE)) {
            schema.insert(PLACE.into(), DataType::UInt64);
        }
        let conform = |(table, members): (&Self, Vec<Option<&str>>)| table.conformed(&schema, &members);
        let stacked = Self::chained(in_turn(tables.iter().zip(members), conform)?)?;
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

    /// In the columns of `schema`, given its own name for each visible one. Those that need no change are not read.
    fn conformed(&self, schema: &Schema, members: &[Option<&str>]) -> Result<Self> {
        let mut pairs = Vec::from_iter(self.schema.contains(PLACE).then(|| (PLACE.to_owned(), PLACE.to_owned())));
        pairs.extend(
            schema
                .iter_names()
                .zip(members)
                .filter_map(|(name, member)| Some(((*member)?.to_owned(), name.to_string()))),
        );
        let table = self.renamed(self.with_spellings(&pairs).iter().map(|(old, new)| (old.as_str(), new.as_str())))?;
        let changed: Vec<_> = schema.iter().filter(|(name, dtype)| table.schema.get(name) != Some(dtype)).collect();
        let mut spellings = HashMap::new();
        for name in schema.iter_names().filter(|name| !is_hidden(name) && schema.contains(&Spelling::column(name))) {
            spellings.insert(Spelling::column(name), table.schema.get(name).and_then(scale_of).unwrap_or(0) as u8);
        }
        let conform = |frame: &DataFrame, _| {
            let conform =
                |&(name, dtype): &(&PlSmallStr, &DataType)| match (frame.column(name), spellings.get(name.as_str())) {
                    (Ok(_), _) if dtype.is_string() => Ok(Self::written(frame, name)?.into_column()),
                    (Ok(values), _) => widen(values, dtype),
                    (Err(_), Some(&places)) => {
                        Ok(UInt8Chunked::full(name.clone(), places, frame.height()).into_column())
                    }
                    (Err(_), None) => Ok(Column::full_null(name.clone(), frame.height(), dtype)),
                };
            self.hold(DataFrame::new(frame.height(), changed.iter().map(conform).collect::<Result<_>>()?)?)
        };
        let changes = table.only(&changed.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>()).survey(conform)?;
        let names = || schema.iter_names().map(PlSmallStr::as_str);
        let both = table.batches.iter().zip(changes).map(|(ours, changes)| ours.beside(&changes).narrowed(names()));
        Self::from_batches(&self.store, both.collect())
    }
}
