//! Why two records were merged, or were not.

use polars::prelude::{ChunkTake, StringChunked};
use serde::Serialize;

use super::records::{Records, evidence};
use super::{Consolidate, Matching, Resolved, Rule, learn};
use crate::matching::learned::{Model, probability};
use crate::matching::{self, Keep, Matcher, Metric};
use crate::names::{listed, quoted};
use crate::{Context, Error, Result};

#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    /// Each as `source:id`.
    pub records: [String; 2],
    pub merged: bool,
    /// In a sentence or two.
    pub reason: String,
    pub fields: Vec<FieldExplanation>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FieldExplanation {
    pub field: String,
    pub values: [Option<String>; 2],
    /// From 0 to 1, unless a value is missing.
    pub similarity: Option<f64>,
    /// The bits that the field adds to the odds of a match. Stated rules have none.
    pub weight: Option<f32>,
}

/// What the two records' own values say.
struct Comparison {
    fields: Vec<FieldExplanation>,
    is_match: bool,
    summary: String,
}

impl Consolidate {
    pub(crate) fn explain(&self, labels: [&str; 2], context: &Context) -> Result<Explanation> {
        let resolved = self.resolve(context)?;
        let records = &resolved.records;
        let find = |label: &str| {
            (0..records.rows() as u32).find(|&row| records.label(row) == label).ok_or_else(|| {
                let remedy = format!(
                    "write SOURCE:ID as the links have them, where the source is one of {}",
                    listed(&crate::names::as_strs(&records.sources))
                );
                Error::job(format!("there is no record {}", quoted(label))).remedy(remedy)
            })
        };
        let rows = [find(labels[0])?, find(labels[1])?];
        let Comparison { fields, is_match, summary } = match &resolved.matching {
            Matching::Learned(model) => by_model(model, records, rows)?,
            Matching::Stated(rules) => by_rules(rules, records, rows)?,
        };
        let merged = resolved.clusters.firsts[rows[0] as usize] == resolved.clusters.firsts[rows[1] as usize];
        let reason = format!("{summary} {}", verdict(&resolved, rows, merged, is_match));
        Ok(Explanation { records: labels.map(str::to_owned), merged, reason: reason.trim_end().to_owned(), fields })
    }
}

fn values_of(records: &Records, name: &str, rows: [u32; 2]) -> Result<StringChunked> {
    Ok(records.written(name)?.take(&rows)?)
}

fn field(name: String, texts: &StringChunked, similarity: Option<f64>, weight: Option<f32>) -> FieldExplanation {
    FieldExplanation { field: name, values: [0, 1].map(|at| texts.get(at).map(str::to_owned)), similarity, weight }
}

fn by_model(model: &Model, records: &Records, rows: [u32; 2]) -> Result<Comparison> {
    let texts = model.fields.iter().map(|field| values_of(records, &field.column, rows)).collect::<Result<Vec<_>>>()?;
    let judged = model.judge(&learn::compared(model, &texts), &[(0, 1)]).remove(0);
    let fields = model
        .fields
        .iter()
        .zip(&texts)
        .zip(judged.fields)
        .map(|((ours, texts), (similarity, weight))| field(ours.name(), texts, similarity, Some(weight)));
    let (sum, percent) = (judged.score + model.cutoff, 100.0 * probability(judged.score.into()));
    let summary = format!(
        "The fields weigh {sum:.1} bits against a cut-off of {:.1}, so a match is {percent:.1}% likely.",
        model.cutoff
    );
    Ok(Comparison { fields: fields.collect(), is_match: judged.score > 0.0, summary })
}

fn by_rules(rules: &[Rule], records: &Records, rows: [u32; 2]) -> Result<Comparison> {
    let (mut fields, mut matching_rule) = (Vec::new(), None);
    for (rule, number) in rules.iter().zip(1..) {
        let mut similarity_of = |name: &String, metric: Metric| {
            let texts = values_of(records, name, rows)?;
            let [a, b] =
                [0, 1].map(|at| matching::Records { keys: vec![vec![evidence(&texts)[at]]], blocks: vec![Some(0)] });
            let matcher = Matcher { metric, threshold: 0.0, normalize: rule.normalize };
            let similarity = matcher.join(&a, &b, Keep::All, &|_| ()).first().map(|pair| pair.score);
            fields.push(field(format!("rule {number}: {name}"), &texts, similarity, None));
            Ok(similarity.unwrap_or(0.0))
        };
        let mean = rule.columns.iter().map(|name| similarity_of(name, rule.metric)).sum::<Result<f64>>()?
            / rule.columns.len() as f64;
        let equal = rule.exact.iter().map(|name| similarity_of(name, Metric::Indel)).collect::<Result<Vec<_>>>()?;
        if equal.iter().all(|&similarity| similarity == 1.0)
            && (rule.columns.is_empty() || mean >= rule.threshold - matching::TOLERANCE)
        {
            matching_rule.get_or_insert(number);
        }
    }
    let summary =
        matching_rule.map_or("No rule matches them.".to_owned(), |number| format!("Rule {number} matches them."));
    Ok(Comparison { fields, is_match: matching_rule.is_some(), summary })
}

/// What settled it, where the two records' own values did not.
fn verdict(resolved: &Resolved, [a, b]: [u32; 2], merged: bool, is_match: bool) -> String {
    let Resolved { records, decisions, constraints, clusters, .. } = resolved;
    let members = |of: u32| {
        (0..records.rows() as u32).filter(move |&row| clusters.firsts[row as usize] == clusters.firsts[of as usize])
    };
    if let Some(chain) = decisions.chain(a, b).filter(|chain| !chain.is_empty()) {
        return format!(
            "A person decided that they are the same ({}).",
            chain.iter().map(|decision| decision.place.as_str()).collect::<Vec<_>>().join("; ")
        );
    }
    if merged {
        let others: Vec<_> = members(a).filter(|row| ![a, b].contains(row)).map(|row| records.label(row)).collect();
        return match (is_match, others.is_empty()) {
            (true, _) => String::new(),
            (false, true) => "Identical records are merged all the same.".to_owned(),
            (false, false) => format!(
                "They are merged through the entity's other records: {}.",
                listed(&crate::names::as_strs(&others))
            ),
        };
    }
    let entities = [a, b].map(|row| clusters.firsts[row as usize]);
    let parts = |rows: (u32, u32)| {
        [[rows.0, rows.1], [rows.1, rows.0]]
            .iter()
            .any(|rows| rows.map(|row| clusters.firsts[row as usize]) == entities)
    };
    if let Some(denial) = decisions.all().iter().find(|decision| parts(decision.rows)) {
        return format!(
            "A person decided that {} and {} are different ({}).",
            quoted(&records.label(denial.rows.0)),
            quoted(&records.label(denial.rows.1)),
            denial.place
        );
    }
    let shares_a_source = |ours: u32| {
        members(b)
            .find(|&theirs| constraints.exclusive[ours as usize] & constraints.exclusive[theirs as usize] != 0)
            .map(|theirs| (ours, theirs))
    };
    match members(a).find_map(shares_a_source) {
        _ if !is_match => String::new(),
        Some((ours, theirs)) => format!(
            "But their entities hold {} and {}, and `unique` allows one record of that source.",
            quoted(&records.label(ours)),
            quoted(&records.label(theirs))
        ),
        None if members(a).count() + members(b).count() > 2 => {
            "But their entities, with all of their records, do not match.".to_owned()
        }
        None => "But they share nothing rare enough to have been compared. A decision can merge them.".to_owned(),
    }
}
