//! Decides what each column is to be, from all of its pieces.

use std::collections::HashMap;

use polars::prelude::*;
use rayon::prelude::*;

use super::Marks;
use super::piece::Seen;
use super::scan::Scanned;
use crate::Result;
use crate::parallel::in_order;
use crate::source::Read;
use crate::source::columns::Columns;
use crate::table::{Convention, Spelling, widen};

pub struct Plan<'a> {
    pub name: &'a str,
    pub dtype: DataType,
    pub missing: usize,
    pub is_respelled: bool,
    /// The flags of its spelling column, if it needs one.
    pub spelling: Option<u8>,
    pub convention: Convention,
    /// It has neither a heading nor a value, as when spare separators leave it behind.
    pub is_margin: bool,
}

impl<'a> Plan<'a> {
    pub fn all(read: &Read, columns: &'a Columns, grids: &[Scanned]) -> Result<Vec<Self>> {
        let mut members = vec![Vec::new(); columns.names.len()];
        for (grid, slots) in grids.iter().zip(&columns.slots) {
            slots.iter().enumerate().for_each(|(at, &slot)| members[slot].push((grid, at)));
        }
        columns.names.iter().zip(members).map(|(name, members)| Self::of(read, name, &members)).collect()
    }

    /// `members` are the grids that have the column, each with its position there.
    fn of(read: &Read, name: &'a str, members: &[(&Scanned, usize)]) -> Result<Self> {
        let pieces = members.iter().flat_map(|(grid, at)| grid.parts.iter().filter_map(|part| part.seen.get(*at)));
        let seen = pieces.fold(Seen::default(), |all, piece| all.merge(*piece));
        let marks = members.iter().filter_map(|(grid, at)| grid.marks.get(*at)).copied().reduce(Marks::merge);
        let is_open = read.decimal.is_none() && marks.is_some_and(|marks| marks.has_open_text);
        let dtype = if is_open { DataType::String } else { seen.dtype() };
        let mut spelling = None;
        if let DataType::Decimal(..) = dtype {
            let may_clash = seen.is_padded && seen.has_mixed_fractions();
            let clashes =
                may_clash && in_order(members.par_iter().map(|(grid, at)| clashes(grid, *at, &dtype)))?.contains(&true);
            let flags =
                if clashes { Spelling::CLASHING } else { 0 } | if seen.is_unsure() { Spelling::UNSURE } else { 0 };
            spelling = (flags != 0 || seen.has_mixed_places()).then_some(flags);
        }
        let of_grid = |(grid, _): &(&Scanned, usize)| match (&grid.origin.sheet, marks) {
            (Some(_), Some(marks)) => Some(marks.convention()),
            // One column shows no separator.
            _ if grid.headings.len() < 2 => None,
            _ => Some(Convention { points_may_group: grid.rules.may_use_commas, ..Convention::default() }),
        };
        let found = Convention::shared(members.iter().filter_map(of_grid));
        let is_headed = |(grid, at): &(&Scanned, usize)| {
            !grid.headings[*at].is_empty() || grid.origin.sheet.is_none() && grid.headings.iter().all(String::is_empty)
        };
        let is_margin = seen.is_blank() && !members.iter().any(is_headed);
        let is_respelled = seen.is_respelled && !dtype.is_string();
        Ok(Self {
            name,
            dtype,
            is_respelled,
            missing: seen.missing,
            spelling,
            convention: read.convention(found),
            is_margin,
        })
    }

    /// The column at `position` of a part, in this type and with its spelling.
    pub fn conform(&self, part: &DataFrame, position: &str) -> Result<Vec<Column>> {
        // Text in a typed column is all words for missing values.
        let values = part.column(position).ok().filter(|values| !values.dtype().is_string() || self.dtype.is_string());
        let values = match values {
            Some(values) => widen(&values.clone().with_name(self.name.into()), &self.dtype)?,
            None => Column::full_null(self.name.into(), part.height(), &self.dtype),
        };
        let Some(flags) = self.spelling else { return Ok(vec![values]) };
        let spellings = match part.column(&Spelling::column(position)) {
            Ok(places) => places.u8()?.apply_values(|places| places | flags),
            Err(_) => UInt8Chunked::full("".into(), flags, part.height()),
        };
        Ok(vec![values, spellings.with_name(Spelling::column(self.name).into()).into_column()])
    }
}

/// Whether one file writes a number with fractions of two lengths. Two files may simply differ in style.
fn clashes(grid: &Scanned, at: usize, dtype: &DataType) -> Result<bool> {
    let (mut places_by_number, name) = (HashMap::with_hasher(foldhash::fast::RandomState::default()), at.to_string());
    for part in &grid.parts {
        let frame = part.batch.narrowed([name.as_str(), &Spelling::column(&name)]).load()?;
        let Ok(spellings) = frame.column(&Spelling::column(&name)) else { continue };
        let numbers = widen(frame.column(&name)?, dtype)?;
        let spelled = numbers.decimal()?.physical().iter().zip(spellings.u8()?.into_no_null_iter());
        let mut fractions = spelled.filter(|(_, places)| *places > 0);
        if fractions.any(|(number, places)| *places_by_number.entry(number).or_insert(places) != places) {
            return Ok(true);
        }
    }
    Ok(false)
}
