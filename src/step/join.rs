use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pairing::free_names;
use super::{How, Key, Reach, Step, ensure_some};
use crate::names::{counted, mentions, quoted};
use crate::table::{BATCH_ROWS, Groups, ROW, evaluate, members};
use crate::{Context, Error, Result, Table};

/// Adds the columns of another table's row with the same key. Null keys never match.
///
/// Keeps this table's order; the other's rows without a partner come last.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// The other table.
    pub table: String,
    pub key: Key,
    /// By default `left`.
    #[serde(default)]
    pub how: Option<How>,
    /// Allows a row to meet several rows, and so to be repeated.
    #[serde(default)]
    pub many: bool,
}

impl Step for Join {
    fn name(&self) -> &str {
        "join"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(!matches!(self.how, Some(How::Right | How::Full)))
    }

    fn tables(&self) -> Vec<&str> {
        vec![&self.table]
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.key.0, "key")
    }

    fn passes(&self, heading: &str) -> bool {
        !self.key.0.iter().any(|(ours, _)| mentions(ours, heading))
    }

    fn apply(&self, left: Table, context: &Context) -> Result<Table> {
        self.with(left, context.table(&self.table)?, context)
    }
}

impl Join {
    pub(crate) fn with(&self, left: Table, right: &Table, context: &Context) -> Result<Table> {
        let how = self.how.unwrap_or(How::Left);
        let names = self.key.resolve(&left, right, &self.table)?;
        let keys = names.iter().map(|(ours, theirs)| left.meet(ours, right, theirs));
        let (our_keys, their_keys): (Vec<_>, Vec<_>) = keys.collect::<Result<_>>()?;
        let only_sifts = matches!(how, How::Semi | How::Anti);
        let is_other = |name: &&str| !only_sifts && names.iter().all(|(_, key)| key != name);
        let others = free_names(&left.names(), &right.names().into_iter().filter(is_other).collect::<Vec<_>>());
        let pairing = Pairing { how, many: self.many, our_keys, their_keys, columns: right.with_spellings(&others) };

        // Only the right one's rows are ever held, in as many parts as that takes, so the left may be of any size.
        let (rows_in, count) = (left.rows(), right.parts_needed());
        let lefts = if count > 1 { left.with_row_numbers()? } else { left }.parted_by(&pairing.our_keys, count)?;
        let rights = right.clone().with_row_numbers()?.parted_by(&pairing.their_keys, count)?;
        let parts = lefts.into_iter().zip(rights).map(|(left, right)| pairing.of(&left, right));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        if let Some(rows) = parts.iter().filter_map(|part| part.repeat).min() {
            return Err(self.repeated(right, &names, rows)?);
        }
        let alone: usize = parts.iter().map(|part| part.alone).sum();
        let (joined, rest): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.joined, part.rest)).unzip();
        let mut joined = Table::reunite(joined)?;
        if only_sifts {
            return Ok(joined);
        } else if alone > 0 {
            context.note(format!("{} had no partner in {}", counted(alone, "row"), quoted(&self.table)));
        }
        joined.traits.extend(right.traits.renamed(&others));
        let rest = Table::reunite(rest)?;
        if rest.rows() > 0 {
            let keys = names.iter().map(|(ours, theirs)| (theirs.clone(), ours.clone()));
            joined = Table::stack(&[joined, rest.project(&keys.chain(others).collect::<Vec<_>>())?])?;
        }
        context.count_added(joined.rows() + if how.keeps_left() { 0 } else { alone } - rows_in);
        Ok(joined)
    }

    fn repeated(&self, right: &Table, names: &[(String, String)], [first, last]: [usize; 2]) -> Result<Error> {
        let values = right.row(first)?;
        let key = names
            .iter()
            .map(|(_, name)| Ok(quoted(Table::written(&values, name)?.get(0).unwrap_or_default())))
            .collect::<Result<Vec<_>>>()?;
        let (table, key, first, last) =
            (quoted(&self.table), key.join(", "), right.place_of(first)?, right.place_of(last)?);
        Ok(Error::data(format!("rows would multiply: {table} has the key {key} at {first} and again at {last}"))
            .remedy(format!("add `dedupe` to {table}, or set `many: true` to get a row for each partner"))
            .about("key"))
    }
}

/// What each part of a join is to do.
struct Pairing {
    how: How,
    many: bool,
    our_keys: Vec<Expr>,
    their_keys: Vec<Expr>,
    /// The right one's columns to add, each with its new name.
    columns: Vec<(String, String)>,
}

/// The outcome for the rows that have some of the keys.
struct Part {
    joined: Table,
    /// How many of the left one's rows had no partner.
    alone: usize,
    /// The right one's rows that had none, if they stay.
    rest: Table,
    /// The first and the last row of the first key that would multiply rows without leave.
    repeat: Option<[usize; 2]>,
}

impl Pairing {
    fn of(&self, left: &Table, right: Table) -> Result<Part> {
        let groups = Groups::of(&DataFrame::new(right.rows(), right.evaluate_all_by_row(self.their_keys.clone())?)?)?;
        let theirs = right.collect_all()?;
        let added = self.columns.iter().map(|(old, new)| Ok(theirs.column(old)?.rechunk().with_name(new.into())));
        let added = added.collect::<Result<Vec<_>>>()?;
        let may_multiply = groups.has_repeats() && !matches!(self.how, How::Semi | How::Anti);
        let partners = (may_multiply && self.many).then(|| members(&groups.numbers, 0..right.rows() as IdxSize));
        let is_watched = self.how.keeps_right() || may_multiply && !self.many;
        let is_met: Vec<_> = groups.firsts.iter().map(|_| AtomicBool::new(false)).collect();

        let widened = |ours: DataFrame, rows: IdxCa| {
            let added = added.iter().map(|values| values.take(&rows)).collect::<PolarsResult<Vec<_>>>()?;
            left.hold(ours.hstack(&added)?)
        };
        let pair = |frame: &DataFrame, _| {
            let found = groups.find(&evaluate(frame, &self.our_keys)?)?;
            if is_watched {
                let news =
                    found.iter().flatten().map(|&group| &is_met[group as usize]).filter(|met| !met.load(Relaxed));
                news.for_each(|met| met.store(true, Relaxed));
            }
            let alone = found.iter().filter(|group| group.is_none()).count();
            let stays = |group: &Option<u32>| self.how.keeps_left() || group.is_some() != (self.how == How::Anti);
            let Some((rows, positions)) = &partners else {
                let ours = frame.filter_seq(&BooleanChunked::from_iter_values("".into(), found.iter().map(stays)))?;
                let rows = found.into_iter().filter(stays).map(|group| match groups.has_repeats() {
                    true => Some(groups.firsts[group? as usize]),
                    false => group,
                });
                return Ok((vec![widened(ours, rows.collect())?], alone));
            };
            let pairs = (0..).zip(found).filter(|(_, group)| stays(group)).flat_map(|(ours, group)| {
                let theirs = group.map_or(&[][..], |group| &rows[positions[group as usize].clone()]);
                theirs
                    .iter()
                    .copied()
                    .map(Some)
                    .chain(group.is_none().then_some(None))
                    .map(move |theirs| (ours, theirs))
            });
            // One batch may give any number of rows.
            let (mut pairs, mut batches) = (pairs.peekable(), Vec::new());
            while batches.is_empty() || pairs.peek().is_some() {
                let (ours, theirs): (Vec<IdxSize>, Vec<_>) = pairs.by_ref().take(BATCH_ROWS).unzip();
                batches.push(widened(frame.take(&IdxCa::from_vec("".into(), ours))?, theirs.into_iter().collect())?);
            }
            Ok((batches, alone))
        };
        let (batches, alone): (Vec<_>, Vec<_>) = left.survey(pair)?.into_iter().unzip();

        let is_met: Vec<_> = is_met.into_iter().map(AtomicBool::into_inner).collect();
        let mut repeat = None;
        if may_multiply && !self.many {
            let ends = groups.firsts.iter().copied().zip(groups.lasts()).zip(&is_met);
            let numbers = theirs.column(ROW)?.idx()?;
            let in_whole = |row: IdxSize| numbers.get(row as usize).unwrap_or(row) as usize;
            repeat = ends
                .filter(|(_, is_met)| **is_met)
                .map(|(ends, _)| ends)
                .find(|(first, last)| first != last)
                .map(|ends| <[_; 2]>::from(ends).map(in_whole));
        }
        let rest = match self.how.keeps_right() {
            true => right.keep(&groups.numbers.iter().map(|&group| !is_met[group as usize]).collect::<Vec<_>>())?,
            false => right.without_rows()?,
        };
        Ok(Part { joined: left.with_batches(batches.concat())?, alone: alone.into_iter().sum(), rest, repeat })
    }
}
