use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pairing::free_names;
use super::{How, Key, Reach, Step, ensure_some};
use crate::names::{counted, quoted};
use crate::table::{ROW, collect, column};
use crate::{Context, Error, Result, Table};

/// Adds the columns of another table's row with the same key. Null keys never match.
///
/// Keeps this table's order; the other's rows without a partner come last. Holds the other table in memory.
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

    fn apply(&self, left: Table, context: &Context) -> Result<Table> {
        self.with(left, context.table(&self.table)?, context)
    }
}

impl Join {
    pub(crate) fn with(&self, left: Table, right: &Table, context: &Context) -> Result<Table> {
        let how = self.how.unwrap_or(How::Left);
        let names = self.key.resolve(&left, right, &self.table)?;
        let sides = Sides::new(&left, right, &names)?;
        if matches!(how, How::Semi | How::Anti) {
            let kind = if how == How::Semi { JoinType::Semi } else { JoinType::Anti };
            return left.derived(sides.without_keys(sides.join(sides.left.clone(), sides.right_keys(), kind)));
        }
        if !self.many {
            self.refuse_repeats(&sides, right, &names)?;
        }
        let alone = collect(
            sides.join(sides.left.clone().select(&sides.keys), sides.right_keys(), JoinType::Anti).select([len()]),
        )?;
        let alone = alone.columns()[0].idx()?.get(0).unwrap_or(0) as usize;
        if alone > 0 {
            context.note(format!("{} had no partner in {}", counted(alone, "row"), quoted(&self.table)));
        }

        let others: Vec<_> =
            right.names().into_iter().filter(|name| names.iter().all(|(_, key)| key != name)).collect();
        let others = free_names(&left.names(), &others);
        let kind = if how.keeps_left() { JoinType::Left } else { JoinType::Inner };
        let mut joined = left.derived(sides.without_keys(sides.join(
            sides.left.clone(),
            sides.right_columns(right, &others),
            kind,
        )))?;
        joined.traits.extend(right.traits.renamed(&others));
        if how.keeps_right() {
            let rest = right.derived(sides.without_keys(sides.join(
                sides.right.clone(),
                sides.left.clone().select(&sides.keys),
                JoinType::Anti,
            )))?;
            let keys = names.iter().map(|(ours, theirs)| (theirs.clone(), ours.clone()));
            if rest.rows() > 0 {
                joined = Table::stack(&[joined, rest.project(&keys.chain(others).collect::<Vec<_>>())?])?;
            }
        }
        context.count_added(joined.rows() + if how.keeps_left() { 0 } else { alone } - left.rows());
        Ok(joined)
    }
}

/// Both tables, with their keys in hidden columns of one type.
struct Sides {
    left: LazyFrame,
    right: LazyFrame,
    keys: Vec<Expr>,
}

impl Sides {
    fn new(left: &Table, right: &Table, names: &[(String, String)]) -> Result<Self> {
        let mut sides = Self { left: left.plan()?, right: right.plan()?, keys: Vec::new() };
        for (at, (ours, theirs)) in names.iter().enumerate() {
            let ((ours, theirs), name) = (left.meet(ours, right, theirs)?, Self::key_name(at));
            sides.left = sides.left.with_column(ours.alias(&name));
            sides.right = sides.right.with_column(theirs.alias(&name));
            sides.keys.push(column(&name));
        }
        Ok(sides)
    }

    fn key_name(at: usize) -> String {
        format!("\0key {at}")
    }

    fn right_keys(&self) -> LazyFrame {
        self.right.clone().select(&self.keys)
    }

    /// The keys, and the given columns under their new names with their spellings.
    fn right_columns(&self, right: &Table, names: &[(String, String)]) -> LazyFrame {
        let renamed = right.with_spellings(names).into_iter();
        self.right.clone().select(
            self.keys.iter().cloned().chain(renamed.map(|(old, new)| column(&old).alias(new))).collect::<Vec<_>>(),
        )
    }

    fn join(&self, ours: LazyFrame, theirs: LazyFrame, how: JoinType) -> LazyFrame {
        let order = if matches!(how, JoinType::Semi | JoinType::Anti) {
            MaintainOrderJoin::Left
        } else {
            MaintainOrderJoin::LeftRight
        };
        ours.join_builder().with(theirs).on(&self.keys).how(how).maintain_order(order).finish()
    }

    fn without_keys(&self, plan: LazyFrame) -> LazyFrame {
        plan.drop(by_name((0..self.keys.len()).map(Self::key_name), true, false))
    }
}

impl Join {
    fn refuse_repeats(&self, sides: &Sides, right: &Table, names: &[(String, String)]) -> Result<()> {
        let rows = [column(ROW).min().alias("first"), column(ROW).max().alias("last")];
        let repeated = sides
            .right_keys()
            .with_row_index(ROW, None)
            .group_by(&sides.keys)
            .agg(rows)
            .filter(col("first").neq(col("last")));
        let repeated = collect(repeated)?;
        if repeated.height() == 0 {
            return Ok(());
        }
        let met = sides.join(repeated.lazy(), sides.left.clone().select(&sides.keys), JoinType::Semi);
        let met = collect(met.sort(["first"], SortMultipleOptions::default()).limit(1))?;
        if met.height() == 0 {
            return Ok(());
        }
        let row = |name: &str| Ok::<_, Error>(met.column(name)?.idx()?.get(0).unwrap_or(0) as usize);
        let (first, last) = (row("first")?, row("last")?);
        let values = right.row(first)?;
        let key = names
            .iter()
            .map(|(_, name)| Ok(quoted(Table::written(&values, name)?.get(0).unwrap_or_default())))
            .collect::<Result<Vec<_>>>()?;
        let (table, key, first, last) =
            (quoted(&self.table), key.join(", "), right.place_of(first)?, right.place_of(last)?);
        Err(Error::data(format!("rows would multiply: {table} has the key {key} at {first} and again at {last}"))
            .remedy(format!("add `dedupe` to {table}, or set `many: true` to get a row for each partner"))
            .about("key"))
    }
}
