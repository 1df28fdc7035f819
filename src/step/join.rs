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

    fn apply(&self, left: Table, context: &Context) -> Result<Table> {
        self.with(left, context.table(&self.table)?, context)
    }
}

impl Join {
    pub(crate) fn with(&self, left: Table, right: &Table, context: &Context) -> Result<Table> {
        let how = self.how.unwrap_or(How::Left);
        let names = self.key.resolve(&left, right, &self.table)?;
        let rows_in = left.rows();
        let parts = Sides::parted(left, right, &names)?;
        let each =
            |join: &dyn Fn(&Sides) -> Result<Table>| Table::reunite(parts.iter().map(join).collect::<Result<_>>()?);
        if matches!(how, How::Semi | How::Anti) {
            let kind = if how == How::Semi { JoinType::Semi } else { JoinType::Anti };
            return each(&|sides| sides.joined(sides.right_keys(), kind.clone()));
        }
        if !self.many {
            self.refuse_repeats(&parts, right, &names)?;
        }
        let others: Vec<_> =
            right.names().into_iter().filter(|name| names.iter().all(|(_, key)| key != name)).collect();
        let others = free_names(&parts[0].tables[0].names(), &others);
        let kind = if how.keeps_left() { JoinType::Left } else { JoinType::Inner };
        let mut joined = each(&|sides| sides.joined(sides.right_columns(&others), kind.clone()))?;
        let alone = match (how.keeps_left(), self.many) {
            (true, _) => joined.null_count(PARTNER)?,
            (false, false) => rows_in - joined.rows(),
            (false, true) => parts.iter().map(Sides::count_alone).sum::<Result<_>>()?,
        };
        if alone > 0 {
            context.note(format!("{} had no partner in {}", counted(alone, "row"), quoted(&self.table)));
        }
        joined = joined.without(&[PARTNER])?;
        joined.traits.extend(right.traits.renamed(&others));
        if how.keeps_right() {
            let rest = each(&Sides::right_alone)?;
            let keys = names.iter().map(|(ours, theirs)| (theirs.clone(), ours.clone()));
            if rest.rows() > 0 {
                joined = Table::stack(&[joined, rest.project(&keys.chain(others).collect::<Vec<_>>())?])?;
            }
        }
        context.count_added(joined.rows() + if how.keeps_left() { 0 } else { alone } - rows_in);
        Ok(joined)
    }
}

/// A hidden column that is null in a row without a partner.
const PARTNER: &str = "\0partner";

/// The rows of both tables that have some of the keys, with those in hidden columns of one type.
///
/// Only the right one's rows are ever held, so the left may be of any size.
struct Sides {
    tables: [Table; 2],
    left: LazyFrame,
    right: LazyFrame,
    keys: Vec<Expr>,
}

impl Sides {
    /// As many as it takes for the right one's rows to fit in memory.
    fn parted(left: Table, right: &Table, names: &[(String, String)]) -> Result<Vec<Self>> {
        let meet = |(at, (ours, theirs)): (usize, &(String, String))| {
            let ((ours, theirs), name) = (left.meet(ours, right, theirs)?, Self::key_name(at));
            Ok((ours.alias(&name), theirs.alias(&name)))
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = names.iter().enumerate().map(meet).collect::<Result<_>>()?;
        let count = right.parts_needed();
        let lefts = if count > 1 { left.with_row_numbers()? } else { left }.parted_by(&ours, count)?;
        let rights = right.clone().with_row_numbers()?.parted_by(&theirs, count)?;
        let sides = |(left, right): (Table, Table)| {
            Ok(Self {
                left: left.plan()?.with_columns(&ours),
                right: right.plan()?.with_columns(&theirs),
                keys: (0..names.len()).map(|at| column(&Self::key_name(at))).collect(),
                tables: [left, right],
            })
        };
        lefts.into_iter().zip(rights).map(sides).collect()
    }

    fn key_name(at: usize) -> String {
        format!("\0key {at}")
    }

    fn left_keys(&self) -> LazyFrame {
        self.left.clone().select(&self.keys)
    }

    fn right_keys(&self) -> LazyFrame {
        self.right.clone().select(&self.keys)
    }

    /// The keys, and the given columns under their new names with their spellings.
    fn right_columns(&self, names: &[(String, String)]) -> LazyFrame {
        let renamed = self.tables[1].with_spellings(names).into_iter().map(|(old, new)| column(&old).alias(new));
        let marked = column(ROW).is_not_null().alias(PARTNER);
        self.right.clone().select(self.keys.iter().cloned().chain(renamed).chain([marked]).collect::<Vec<_>>())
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

    fn joined(&self, theirs: LazyFrame, how: JoinType) -> Result<Table> {
        self.tables[0].derived(self.without_keys(self.join(self.left.clone(), theirs, how)))
    }

    fn count_alone(&self) -> Result<usize> {
        let count = collect(self.join(self.left_keys(), self.right_keys(), JoinType::Anti).select([len()]))?;
        Ok(count.columns()[0].idx()?.get(0).unwrap_or(0) as usize)
    }

    /// Those of some keys that the left has too.
    fn met(&self, keys: LazyFrame) -> LazyFrame {
        self.join(self.left_keys(), keys, JoinType::Semi).unique(None, UniqueKeepStrategy::Any)
    }

    fn right_alone(&self) -> Result<Table> {
        let alone = self.join(self.right.clone(), self.met(self.right_keys()), JoinType::Anti);
        self.tables[1].derived(self.without_keys(alone))
    }

    /// The first and the last row of the first key that the right repeats and the left has.
    fn first_repeat(&self) -> Result<Option<(usize, usize)>> {
        let rows = [column(ROW).min().alias("first"), column(ROW).max().alias("last")];
        let repeated =
            collect(self.right.clone().group_by(&self.keys).agg(rows).filter(col("first").neq(col("last"))))?;
        if repeated.height() == 0 {
            return Ok(None);
        }
        let met = self.met(repeated.clone().lazy().select(&self.keys));
        let met = collect(self.join(repeated.lazy(), met, JoinType::Semi))?;
        let rows = |name: &str| Ok::<_, Error>(met.column(name)?.idx()?.into_no_null_iter().map(|row| row as usize));
        Ok(rows("first")?.zip(rows("last")?).min())
    }
}

impl Join {
    fn refuse_repeats(&self, parts: &[Sides], right: &Table, names: &[(String, String)]) -> Result<()> {
        let repeats = parts.iter().map(Sides::first_repeat).collect::<Result<Vec<_>>>()?;
        let Some((first, last)) = repeats.into_iter().flatten().min() else { return Ok(()) };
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
