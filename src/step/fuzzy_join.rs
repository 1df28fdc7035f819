use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pairing::{blocks, free_names, key_texts};
use super::{How, Key, Reach, Step, ensure, ensure_some};
use crate::matching::{Keep, Matcher, Metric, Normalize, Pair, Records};
use crate::names::{counted, fold};
use crate::parallel::in_turn;
use crate::table::{BATCH_ROWS, PLACE};
use crate::{Context, Result, Table};

/// Joins rows whose keys are alike, and adds their `score`. Nulls and blanks match nothing.
///
/// Keeps this table's order; the other's rows without a partner come last. Holds both tables in memory.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FuzzyJoin {
    /// The other table.
    pub table: String,
    /// Several keys score by their mean.
    pub key: Key,
    /// How likeness is scored.
    pub metric: Metric,
    /// The least score of a match, from 0 to 1.
    pub threshold: f64,
    /// Which matches stay.
    pub keep: Keep,
    /// Which rows without a partner stay.
    pub how: How,
    /// Columns that must be equal.
    pub by: Key,
    /// What to ignore in the keys.
    pub normalize: Normalize,
}

impl Default for FuzzyJoin {
    fn default() -> Self {
        let Matcher { metric, threshold, normalize } = Matcher::default();
        Self {
            table: String::new(),
            key: Key::default(),
            metric,
            threshold,
            keep: Keep::default(),
            how: How::Full,
            by: Key::default(),
            normalize,
        }
    }
}

pub(crate) fn check_threshold(threshold: f64) -> Result<()> {
    ensure((0.0..=1.0).contains(&threshold), "threshold", "is not between 0 and 1", "write a share, such as 0.85")
}

impl Step for FuzzyJoin {
    fn name(&self) -> &str {
        "fuzzy_join"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(!matches!(self.how, How::Right | How::Full) && self.keep != Keep::OneToOne)
    }

    fn tables(&self) -> Vec<&str> {
        Some(self.table.as_str()).filter(|name| !name.is_empty()).into_iter().collect()
    }

    fn check(&self) -> Result<()> {
        crate::Error::all([
            ensure_some(&self.tables(), "table"),
            ensure_some(&self.key.0, "key"),
            check_threshold(self.threshold),
        ])
        .map(drop)
    }

    fn apply(&self, left: Table, context: &Context) -> Result<Table> {
        let right = context.table(&self.table)?;
        let pairs = self.pairs(&left, right, context)?;
        let (mut has_left, mut has_right) = (vec![false; left.rows()], vec![false; right.rows()]);
        pairs.iter().for_each(|pair| (has_left[pair.left as usize], has_right[pair.right as usize]) = (true, true));
        let [left_alone, right_alone] = [&has_left, &has_right].map(|has| has.iter().filter(|has| !**has).count());
        context.note(format!(
            "{}; without a partner: {left_alone} here, {right_alone} in the other table",
            counted(pairs.len(), "pair")
        ));
        if matches!(self.how, How::Semi | How::Anti) {
            return left.keep(&has_left.iter().map(|&has| has == (self.how == How::Semi)).collect::<Vec<_>>());
        }

        let mut rows: Vec<_> = pairs.iter().map(|pair| (Some(pair.left), Some(pair.right), Some(pair.score))).collect();
        if self.how.keeps_left() {
            rows.extend((0..).zip(has_left).filter(|(_, has)| !has).map(|(row, _)| (Some(row), None, None)));
            rows.sort_by_key(|(row, ..)| *row);
        }
        if self.how.keeps_right() {
            rows.extend((0..).zip(has_right).filter(|(_, has)| !has).map(|(row, _)| (None, Some(row), None)));
        }
        context.count_added(rows.len() + if self.how.keeps_left() { 0 } else { left_alone } - left.rows());

        let mut taken = left.names();
        let score = std::iter::successors(Some("score".to_owned()), |name| Some(format!("match_{name}")))
            .find(|name| taken.iter().all(|taken| fold(taken) != *name));
        let score = score.unwrap_or_default();
        taken.push(&score);
        let right = right.clone().project(&free_names(&taken, &right.names()))?;
        let (ours, theirs) = (left.pickable()?, right.clone().without(&[PLACE]).pickable()?);
        let batch = |start: usize| {
            let rows = &rows[start..rows.len().min(start + BATCH_ROWS)];
            let scores = rows.iter().map(|row| row.2).collect::<Float64Chunked>().with_name(score.as_str().into());
            let both = ours
                .pick(rows.iter().map(|row| row.0).collect())?
                .beside(&theirs.pick(rows.iter().map(|row| row.1).collect())?);
            Ok(both.beside(&left.hold(scores.into_column().into_frame())?))
        };
        let mut joined = left.with_batches(in_turn((0..rows.len().max(1)).step_by(BATCH_ROWS), batch)?)?;
        joined.traits.extend(right.traits);
        Ok(joined)
    }
}

impl FuzzyJoin {
    fn pairs(&self, left: &Table, right: &Table, context: &Context) -> Result<Vec<Pair>> {
        let names = self.key.resolve(left, right, &self.table)?;
        let ours = key_texts(left, names.iter().map(|(name, _)| name.as_str()))?;
        let theirs = key_texts(right, names.iter().map(|(_, name)| name.as_str()))?;
        let equal = self.by.resolve(left, right, &self.table)?;
        let (our_keys, their_keys) =
            equal.iter().map(|(ours, theirs)| left.meet(ours, right, theirs)).collect::<Result<(Vec<_>, Vec<_>)>>()?;
        let mut our_blocks =
            blocks(&left.evaluate(our_keys)?.vstack(&right.evaluate(their_keys)?)?, left.rows() + right.rows())?;
        let their_blocks = our_blocks.split_off(left.rows());
        let ours = Records { keys: ours.iter().map(|texts| texts.iter().collect()).collect(), blocks: our_blocks };
        let theirs =
            Records { keys: theirs.iter().map(|texts| texts.iter().collect()).collect(), blocks: their_blocks };
        let matcher = Matcher { metric: self.metric, threshold: self.threshold, normalize: self.normalize };
        Ok(matcher.join(&ours, &theirs, self.keep, context.progress))
    }
}
