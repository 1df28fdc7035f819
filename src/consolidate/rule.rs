//! A stated rule for what makes two records one.

use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::records::{evidence, is_evidence};
use crate::error::ensure;
use crate::matching::{Links, Matcher, Metric, Normalize, OnProgress, Records};
use crate::step::check_threshold;
use crate::step::pairing::{blocks, key_texts};
use crate::{Result, Table, names};

/// Two records match if they are equal in `exact` and alike in `columns`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Scored by their mean, a blank one scoring 0.
    pub columns: Vec<String>,
    /// How likeness is scored.
    pub metric: Metric,
    /// The least score of a match, from 0 to 1.
    pub threshold: f64,
    /// Equal after normalising. A blank equals nothing.
    pub exact: Vec<String>,
    /// What to ignore in the values.
    pub normalize: Normalize,
}

impl Default for Rule {
    fn default() -> Self {
        let Matcher { metric, threshold, normalize } = Matcher::default();
        Self { columns: Vec::new(), metric, threshold, exact: Vec::new(), normalize }
    }
}

impl Rule {
    pub(super) fn check(&self) -> Result<()> {
        ensure(
            !self.columns.is_empty() || !self.exact.is_empty(),
            "match",
            "has a rule that compares nothing",
            "give it `columns` or `exact`",
        )?;
        check_threshold(self.threshold)
    }

    /// The rule with its columns' exact names.
    pub(super) fn resolve(&self, records: &Table) -> Result<Self> {
        Ok(Self { columns: records.columns(&self.columns)?, exact: records.columns(&self.exact)?, ..self.clone() })
    }

    pub(super) fn link(&self, records: &Table, progress: OnProgress) -> Result<Links> {
        let normalized = |values: &Column| match values.try_str() {
            Some(texts) => texts
                .iter()
                .map(|text| {
                    Some(self.normalize.apply(text.filter(|text| is_evidence(text))?)).filter(|text| !text.is_empty())
                })
                .collect::<StringChunked>()
                .with_name(values.name().clone())
                .into_column(),
            None => values.clone(),
        };
        let exact = records.evaluate(records.keys(&self.exact)?)?;
        let exact = DataFrame::new(exact.height(), exact.columns().iter().map(normalized).collect())?;
        let texts = key_texts(records, names::as_strs(&self.columns))?;
        let keys = texts.iter().map(evidence).collect();
        let matcher = Matcher { metric: self.metric, threshold: self.threshold, normalize: self.normalize };
        Ok(matcher.link(&Records { keys, blocks: blocks(&exact, records.rows())? }, progress))
    }
}
