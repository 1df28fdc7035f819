//! Keeps the values of private columns, and of all that are made from them, off the page.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::sample::{Sample, Shown};
use super::{Effect, Findings};
use crate::Job;
use crate::names::fold;

const HIDDEN: &str = "•••";

static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new("`([^`]*)`").expect("a valid pattern"));

pub struct Privacy {
    /// Folded.
    private: HashSet<String>,
    /// The names of all tables and columns, folded.
    names: HashSet<String>,
    hides_all: bool,
}

impl Privacy {
    pub fn of(job: &Job, findings: &[(&str, Findings)], hides_all: bool) -> Self {
        let effects = || findings.iter().flat_map(|(_, found)| &found.effects);
        let names = effects().flat_map(|effect| effect.given.iter().chain(&effect.added)).chain(job.tables.keys());
        let private = job.private.iter().map(|name| fold(name)).collect();
        let mut privacy = Self { private, names: names.map(|name| fold(name)).collect(), hides_all };
        loop {
            let before = privacy.private.len();
            for (name, found) in findings {
                found
                    .effects
                    .iter()
                    .zip(job.tables[*name].wordings())
                    .for_each(|(effect, wording)| privacy.follow(effect, wording.as_deref()));
                found
                    .consolidation
                    .iter()
                    .flat_map(|found| &found.insight.lined_up)
                    .for_each(|names| privacy.share(names));
            }
            if privacy.private.len() == before {
                return privacy;
            }
        }
    }

    /// Whatever a step makes or changes is private if its options name a private column. A step from Rust may use any.
    fn follow(&mut self, effect: &Effect, wording: Option<&str>) {
        effect.renamed.iter().for_each(|(old, new)| self.share(&[old.clone(), new.clone()]));
        let is_named = |name: &&String| {
            let word = format!(r"(?i)(^|\W){}($|\W)", regex::escape(name.trim()));
            wording.is_none_or(|wording| Regex::new(&word).map_or(true, |word| word.is_match(wording)))
        };
        if effect.given.iter().filter(|name| self.covers(name)).any(|name| is_named(&name)) {
            self.private.extend(
                effect
                    .added
                    .iter()
                    .chain(&effect.remade)
                    .chain(effect.changed.iter().map(|changed| &changed.column))
                    .map(|name| fold(name)),
            );
        }
    }

    fn share(&mut self, names: &[String]) {
        if names.iter().any(|name| self.covers(name)) {
            self.private.extend(names.iter().map(|name| fold(name)));
        }
    }

    /// Also `email_right` and `address.city`.
    pub fn covers(&self, column: &str) -> bool {
        let column = fold(column);
        let ends = column.match_indices(['_', '.']).map(|(at, _)| at).chain([column.len()]);
        ends.into_iter().any(|end| self.private.contains(&column[..end]))
    }

    pub fn knows(&self, name: &str) -> bool {
        let within = fold(name) + ".";
        self.names.contains(&fold(name)) || self.names.iter().any(|known| known.starts_with(&within))
    }

    fn is_on(&self) -> bool {
        self.hides_all || !self.private.is_empty()
    }

    fn blank(&self, column: Option<&str>, value: &mut Shown) {
        if value.is_some() && (self.hides_all || column.map_or(self.is_on(), |column| self.covers(column))) {
            *value = Some(HIDDEN.to_owned());
        }
    }

    /// Messages put values in backticks, as they do names.
    fn blank_text(&self, text: &mut String) {
        let blank = |found: &Captures| if self.knows(&found[1]) { found[0].to_owned() } else { HIDDEN.to_owned() };
        if self.is_on() {
            *text = QUOTED.replace_all(text, blank).into_owned();
        }
    }

    pub fn blank_notes(&self, notes: &mut Vec<String>) {
        notes.retain(|note| !self.hides_all && !QUOTED.captures_iter(note).any(|found| self.covers(&found[1])));
        notes.iter_mut().for_each(|note| self.blank_text(note));
    }

    /// Side tables such as `rejects` hold any column's values under names of their own.
    fn blank_sample(&self, sample: &mut Sample, holds_any: bool) {
        for row in &mut sample.rows {
            row.iter_mut()
                .zip(&sample.columns)
                .for_each(|(value, column)| self.blank((!holds_any).then_some(&**column), value));
        }
    }

    pub fn blank_findings(&self, found: &mut Findings, holds_any: bool) {
        for effect in &mut found.effects {
            effect.samples.retain(|_| !self.hides_all);
            effect.samples.iter_mut().for_each(|(_, sample)| self.blank_sample(sample, holds_any));
            for changed in &mut effect.changed {
                changed
                    .examples
                    .retain(|_| !(self.hides_all || self.covers(&changed.column) || holds_any && self.is_on()));
            }
        }
        if let Some(rejects) = &mut found.rejects {
            rejects.reasons.iter_mut().for_each(|reason| self.blank_text(&mut reason.problem));
            for reject in &mut rejects.first {
                self.blank(reject.column.as_deref(), &mut reject.value);
                self.blank_text(&mut reject.place);
                self.blank_text(&mut reject.problem);
            }
        }
        let Some(found) = &mut found.consolidation else { return };
        found.conflicts.retain(|conflict| !self.hides_all && !self.covers(&conflict.column));
        // A decision cannot be saved without its ids.
        found.pairs.retain(|_| !self.hides_all && !found.insight.ids.iter().any(|id| self.covers(id)));
        for (column, values) in found.pairs.iter_mut().flat_map(|pair| &mut pair.fields) {
            values.iter_mut().for_each(|value| self.blank(Some(column), value));
        }
    }
}
