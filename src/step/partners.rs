//! The work of a join on one part of its tables, with the right one's rows in memory.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use polars::prelude::*;

use super::How;
use crate::parallel::in_turn;
use crate::table::{BATCH_ROWS, Batch, Groups, Pickable, ROW, Store, column, evaluate, members};
use crate::{Context, Result, Table};

/// What each part of a join is to do.
pub struct Pairing {
    pub how: How,
    pub many: bool,
    pub our_keys: Vec<Expr>,
    pub their_keys: Vec<Expr>,
    /// The right one's columns to add, each with its new name.
    pub columns: Vec<(String, String)>,
}

/// The outcome for the rows that have some of the keys.
pub struct Part {
    pub joined: Table,
    /// How many of the left one's rows had no partner.
    pub alone: usize,
    /// The right one's rows that had none, if they stay.
    pub rest: Table,
    /// The first and the last row of the first key that would multiply rows without leave.
    pub repeat: Option<[usize; 2]>,
}

/// The right one's rows, by key.
struct Partners<'a> {
    how: How,
    groups: &'a Groups,
    /// The columns to add.
    added: Pickable,
    store: &'a Arc<Store>,
}

impl Pairing {
    pub fn of(&self, left: &Table, right: Table, context: &Context) -> Result<Part> {
        let groups = &Groups::of(&right.evaluate_all_by_row(self.their_keys.clone())?)?;
        let added = right.computed(self.columns.iter().map(|(old, new)| column(old).alias(new)).collect())?;
        let partners = Partners { how: self.how, groups, added: added.pickable()?, store: context.store };
        let may_multiply = groups.rows.has_repeats() && !matches!(self.how, How::Semi | How::Anti);
        let members = (may_multiply && self.many).then(|| members(&groups.rows.numbers, 0..right.rows() as IdxSize));
        let is_watched = self.how.keeps_right() || may_multiply && !self.many;
        let is_met: Vec<_> = groups.rows.firsts.iter().map(|_| AtomicBool::new(false)).collect();

        let keys = left.narrowed_for(&self.our_keys);
        let pair = |(ours, keys): (&Batch, &Batch)| {
            let found = groups.find(&evaluate(&keys.study()?, &self.our_keys)?)?;
            if is_watched {
                let met = found.iter().flatten().map(|&group| &is_met[group as usize]);
                met.filter(|met| !met.load(Relaxed)).for_each(|met| met.store(true, Relaxed));
            }
            let batches = match &members {
                Some(members) => partners.with_each(ours, &found, members)?,
                None => vec![partners.with_first(ours, &found)?],
            };
            Ok((batches, found.iter().filter(|group| group.is_none()).count()))
        };
        let (batches, alone): (Vec<_>, Vec<_>) =
            in_turn(left.batches().iter().zip(keys.batches()), pair)?.into_iter().unzip();

        let is_met: Vec<_> = is_met.into_iter().map(AtomicBool::into_inner).collect();
        let repeat = if may_multiply && !self.many { first_repeat(&right, groups, &is_met)? } else { None };
        let rest = match self.how.keeps_right() {
            true => {
                right.keep(&groups.rows.numbers.iter().map(|&group| !is_met[group as usize]).collect::<Vec<_>>())?
            }
            false => right.without_rows()?,
        };
        Ok(Part { joined: left.with_batches(batches.concat())?, alone: alone.into_iter().sum(), rest, repeat })
    }
}

fn first_repeat(right: &Table, groups: &Groups, is_met: &[bool]) -> Result<Option<[usize; 2]>> {
    let mut ends = groups.rows.firsts.iter().copied().zip(groups.rows.lasts()).zip(is_met);
    let Some((ends, _)) = ends.find(|((first, last), is_met)| **is_met && first != last) else { return Ok(None) };
    let numbers = right.evaluate_by_row(column(ROW))?;
    let numbers = numbers.idx()?;
    Ok(Some(<[_; 2]>::from(ends).map(|row| numbers.get(row as usize).unwrap_or(row) as usize)))
}

impl Partners<'_> {
    fn stays(&self, group: Option<u32>) -> bool {
        self.how.keeps_left() || group.is_some() != (self.how == How::Anti)
    }

    fn beside(&self, ours: &Batch, rows: IdxCa) -> Result<Batch> {
        Ok(ours.beside(&self.added.pick(rows)?))
    }

    /// Our rows that stay, each with the first row of the group that was `found` for it.
    fn with_first(&self, ours: &Batch, found: &[Option<u32>]) -> Result<Batch> {
        let stays = BooleanChunked::from_iter_values("".into(), found.iter().map(|&group| self.stays(group)));
        let first =
            |group: u32| if self.groups.rows.has_repeats() { self.groups.rows.firsts[group as usize] } else { group };
        let rows = found.iter().filter(|&&group| self.stays(group)).map(|group| group.map(first));
        self.beside(&ours.filtered(stays, self.store)?, rows.collect())
    }

    /// The same with each of the group's [`members`], which may give any number of batches.
    fn with_each(
        &self,
        ours: &Batch,
        found: &[Option<u32>],
        (rows, positions): &(Vec<IdxSize>, Vec<Range<usize>>),
    ) -> Result<Vec<Batch>> {
        let pairs = (0..).zip(found).filter(|(_, group)| self.stays(**group)).flat_map(|(ours, group)| {
            let theirs = group.map_or(&[][..], |group| &rows[positions[group as usize].clone()]);
            theirs.iter().copied().map(Some).chain(group.is_none().then_some(None)).map(move |theirs| (ours, theirs))
        });
        let (ours, mut pairs, mut batches) = (Pickable::new(ours.load()?, self.store), pairs.peekable(), Vec::new());
        while batches.is_empty() || pairs.peek().is_some() {
            let (our_rows, theirs): (Vec<IdxSize>, Vec<_>) = pairs.by_ref().take(BATCH_ROWS).unzip();
            let repeated = ours.pick(IdxCa::from_vec("".into(), our_rows))?;
            batches.push(self.beside(&repeated, theirs.into_iter().collect())?);
        }
        Ok(batches)
    }
}
