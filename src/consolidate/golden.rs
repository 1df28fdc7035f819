//! One row for each entity.

use polars::prelude::*;
use rayon::prelude::*;

use super::records::Records;
use super::survive::{Survive, presence};
use super::{Consolidate, ENTITY_ID};
use crate::error::ensure;
use crate::expr::exact;
use crate::names::quoted;
use crate::parallel::in_order;
use crate::table::{PLACE, Spelling, collect, column};
use crate::{Error, Result, Table};

/// Where each golden value comes from.
pub struct Golden<'a> {
    pub records: &'a Records,
    /// For each record, its entity's first record, and its entity's id.
    pub firsts: &'a [u32],
    pub entity_ids: &'a StringChunked,
    /// The first record of each entity.
    pub leaders: Vec<u32>,
    /// For each of the records' columns.
    pub choices: Vec<Choice>,
}

pub struct Choice {
    pub rule: Survive,
    pub reason: String,
    /// For each entity, the record that gives the value.
    pub winners: Vec<u32>,
    /// For each entity, the value, and its spelling if the column has one.
    pub values: Vec<Column>,
}

impl<'a> Golden<'a> {
    pub fn choose(
        options: &Consolidate,
        records: &'a Records,
        firsts: &'a [u32],
        entity_ids: &'a StringChunked,
    ) -> Result<Self> {
        let leaders = (0..).zip(firsts).filter(|(row, first)| row == *first).map(|(row, _)| row).collect();
        let mut golden = Self { records, firsts, entity_ids, leaders, choices: Vec::new() };
        let rules = Error::all(options.survive.iter().map(|(name, rule)| Ok((records.table.column(name)?, rule))))?;
        let rule_of = |name: &str| rules.iter().find(|(ours, _)| *ours == name).map(|(_, rule)| (*rule).clone());
        let mut sets = Error::all(options.together.iter().map(|set| records.table.columns(set)))?;
        // A plain list reads as sets of one column each, and means one set.
        if sets.iter().all(|set| set.len() == 1) {
            sets = vec![sets.concat()];
        }
        let plan = |name: &String| {
            let mut ours = sets.iter().filter(|set| set.contains(name));
            let set = ours.next().cloned().unwrap_or_else(|| vec![name.clone()]);
            ensure(ours.next().is_none(), name, "is in two sets of `together`", "join the two sets")?;
            ensure(
                set[0] == *name || rule_of(name).is_none(),
                name,
                "has a rule, but goes together with another column",
                "put it first in its set, or remove its rule",
            )?;
            let rule = rule_of(&set[0]).unwrap_or_default();
            ensure(
                set.len() == 1 || rule != Survive::Sum,
                &set[0],
                "is a sum, and so comes from no one record",
                "take it out of `together`",
            )?;
            golden.choose_column(name, &set, rule)
        };
        // Rules run plans of their own, which must not wait inside the workers.
        golden.choices = if options.survive.is_empty() {
            in_order(records.columns.par_iter().map(plan))?
        } else {
            records.columns.iter().map(plan).collect::<Result<_>>()?
        };
        Ok(golden)
    }

    /// The winner is the record with the strongest claim, among those with a value in any column of the set.
    fn choose_column(&self, name: &str, set: &[String], rule: Survive) -> Result<Choice> {
        let present = set.iter().map(|name| presence(self.records, name)).collect::<Result<Vec<_>>>()?;
        let merits = rule.merits(self.records, &set[0], self.firsts)?;
        let mut best = vec![None; self.firsts.len()];
        for row in (0..self.firsts.len()).filter(|&row| present.iter().any(|present| present[row])) {
            let best = &mut best[self.firsts[row] as usize];
            if best.is_none_or(|best: u32| merits.get(row) > merits.get(best as usize)) {
                *best = Some(row as u32);
            }
        }
        let winners: Vec<_> = self.leaders.iter().map(|&leader| best[leader as usize].unwrap_or(leader)).collect();
        let values = if rule == Survive::Sum {
            vec![self.sums(name)?]
        } else {
            let with_spelling = std::iter::once(self.records.frame.column(name)?)
                .chain(self.records.frame.column(&Spelling::column(name)).ok());
            with_spelling.map(|values| values.take_slice(&winners)).collect::<PolarsResult<_>>()?
        };
        let reason =
            if set[0] == name { rule.reason() } else { format!("with {}: {}", quoted(&set[0]), rule.reason()) };
        Ok(Choice { rule, reason, winners, values })
    }

    fn sums(&self, name: &str) -> Result<Column> {
        let numbers = self.records.table.evaluate(vec![self.records.table.as_number(name)?])?.columns()[0]
            .clone()
            .with_name(name.into());
        let sum = when(column(name).count().gt(0))
            .then(exact::sum(column(name), numbers.dtype(), numbers.len()))
            .otherwise(lit(NULL))
            .alias(name);
        let frame = DataFrame::new(self.firsts.len(), vec![Column::new(ENTITY_ID.into(), self.firsts), numbers])?;
        Ok(collect(frame.lazy().group_by_stable([column(ENTITY_ID)]).agg([sum]))?.column(name)?.clone())
    }

    pub fn table(&self) -> Result<Table> {
        let mut columns = vec![self.entity_ids.clone().into_column().take_slice(&self.leaders)?];
        columns.extend(self.choices.iter().flat_map(|choice| choice.values.clone()));
        columns
            .extend(self.records.frame.column(PLACE).ok().map(|places| places.take_slice(&self.leaders)).transpose()?);
        self.records.table.derived(DataFrame::new(self.leaders.len(), columns)?.lazy())
    }
}
