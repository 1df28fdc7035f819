//! Many records of the same things to one golden row for each, and the side tables that account for it.

mod align;
mod decisions;
mod explain;
mod golden;
mod ids;
mod insight;
mod kinds;
mod learn;
mod provenance;
mod records;
mod registry;
mod review;
mod rule;
mod sheets;
mod survive;

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use align::Alignment;
pub(crate) use decisions::{has_answers, is_answered_review, is_unanswered_review};
pub use explain::{Explanation, FieldExplanation};
pub use ids::Ids;
pub use rule::Rule;
pub use survive::Survive;

use self::decisions::Decisions;
use self::golden::Golden;
pub(crate) use self::insight::Insight;
use self::records::Records;
use crate::error::ensure;
pub use crate::matching::learned::Kind;
use crate::matching::learned::Model;
use crate::matching::{Clusters, Constraints, cluster};
use crate::names::squashed;
use crate::names::{self, as_strs, counted};
use crate::source::Read;
use crate::{Context, Error, Result, Table};

pub(crate) const ENTITY_ID: &str = "entity_id";

pub(crate) const LINKS: &str = "links";
pub(crate) const HISTORY: &str = "history";
pub(crate) const REVIEW: &str = "review";
const CONFLICTS: &str = "conflicts";
const LINEAGE: &str = "lineage";

/// The side tables that hold what is stored between runs.
pub(crate) const REGISTRY: &str = "registry";
pub(crate) const MODEL: &str = "model";

pub(crate) const SIDE_TABLES: [&str; 7] = [LINKS, CONFLICTS, LINEAGE, REVIEW, HISTORY, REGISTRY, MODEL];

/// Finds the records that describe one entity, and merges them. Holds all records in memory.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Consolidate {
    /// Tables, the most trusted first.
    pub sources: Vec<String>,
    pub id: Ids,
    /// The sources that hold no duplicates. An entity takes at most one record from each.
    pub unique: Vec<String>,
    /// Corrects how the sources' columns line up.
    pub columns: Alignment,
    /// Corrects what columns are taken to hold.
    pub kinds: IndexMap<String, Kind>,
    /// With rules, two records match if any rule says so, and nothing is learned.
    #[serde(rename = "match")]
    pub rules: Vec<Rule>,
    /// The learned model is written here, and used as it is from then on.
    pub model: Option<PathBuf>,
    /// How a column's value is chosen. By default it comes from the most trusted source.
    pub survive: IndexMap<String, Survive>,
    /// Sets of columns that come from one record, chosen as their first column's is.
    pub together: Vec<Vec<String>>,
    /// Files in which people have said which records are the same or different.
    pub decisions: Vec<Read>,
    /// A Parquet file that keeps entities' ids from run to run.
    pub registry: Option<PathBuf>,
}

/// How records were matched.
enum Matching {
    Stated(Vec<Rule>),
    Learned(Model),
}

/// The records, and the entities that they form.
struct Resolved {
    records: Records,
    decisions: Decisions,
    constraints: Constraints,
    matching: Matching,
    clusters: Clusters,
}

impl Consolidate {
    pub(crate) fn check(&self) -> Result<()> {
        let sources = as_strs(&self.sources);
        let learns = |option: &str, is_set: bool| {
            ensure(
                !is_set || self.rules.is_empty(),
                option,
                "serves learning, which `match` rules replace",
                "remove one of the two",
            )
        };
        let mut checks = vec![
            ensure(
                !sources.is_empty(),
                "sources",
                "is missing or empty",
                "list the tables to merge, the most trusted first",
            ),
            ensure(
                self.unique.len() <= u64::BITS as usize,
                "unique",
                "names more than 64 sources",
                "consolidate in two rounds",
            ),
            learns("model", self.model.is_some()),
            learns("kinds", !self.kinds.is_empty()),
        ];
        checks.extend(
            sources
                .iter()
                .enumerate()
                .map(|(at, name)| ensure(!sources[..at].contains(name), name, "is a source twice", "list it once")),
        );
        let named = self
            .unique
            .iter()
            .chain(self.id.sources())
            .chain(self.columns.values().flat_map(IndexMap::keys))
            .chain(self.survive.values().flat_map(Survive::sources));
        checks.extend(
            named.filter(|name| !self.sources.contains(name)).map(|name| Err(names::unknown("source", name, &sources))),
        );
        checks.extend(self.rules.iter().map(Rule::check));
        Error::all(checks).map(drop)
    }

    /// The golden rows, in the order of their first records, and the side tables that `is_wanted`.
    pub(crate) fn run(
        &self,
        context: &Context,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(Table, Vec<(&'static str, Table)>)> {
        let Resolved { records, decisions, matching, clusters, .. } = self.resolve(context)?;
        let registry = registry::update(self.registry.as_deref(), &records, &clusters.firsts, context)?;
        let golden = Golden::choose(self, &records, &clusters.firsts, &registry.entity_ids)?;
        context.note(format!(
            "{} became {}",
            counted(records.rows(), "record"),
            counted(golden.leaders.len(), "golden row")
        ));

        context.report().insight = context.is_reported.then(|| self.insight(&records, &matching, context));

        let side = |name: &'static str| {
            let frame = match (name, &matching) {
                (LINKS, _) => provenance::links(&records, &registry.entity_ids, &clusters.scores),
                (CONFLICTS, _) => provenance::conflicts(&golden),
                (LINEAGE, _) => provenance::lineage(&golden),
                (REVIEW, _) => review::frame(&records, &clusters, &decisions),
                (HISTORY, _) => registry.history(),
                (REGISTRY, _) => registry.frame(&records),
                (_, Matching::Learned(model)) => learn::file(model, &records.alignment),
                (_, Matching::Stated(_)) => {
                    Err(Error::job("there is no model, since `match` rules are stated").remedy("remove one of the two"))
                }
            };
            let mut table = Table::from_frame(context.store, frame?)?;
            table.traits.verbatim = ["id", review::IDS[0], review::IDS[1]].map(str::to_owned).to_vec();
            Ok((name, table))
        };
        let sides = SIDE_TABLES.into_iter().filter(|name| is_wanted(name)).map(side).collect::<Result<_>>()?;
        Ok((golden.table()?, sides))
    }

    fn insight(&self, records: &Records, matching: &Matching, context: &Context) -> Insight {
        let (weights, cutoff) = match matching {
            Matching::Learned(model) => (
                model.fields.iter().map(|field| (field.name(), field.equal + field.rarity, field.weights[0])).collect(),
                0.5,
            ),
            Matching::Stated(rules) => (
                Vec::new(),
                rules.iter().filter(|rule| !rule.columns.is_empty()).map(|rule| rule.threshold).fold(1.0, f64::min),
            ),
        };
        let ids = match &self.id {
            Ids::Column(name) => vec![name.clone()],
            Ids::BySource(names) => names.values().cloned().collect(),
        };
        let lined_up =
            records.alignment.iter().map(|(name, theirs)| theirs.values().flatten().chain([name]).cloned().collect());
        let headings: Vec<_> =
            self.sources.iter().filter_map(|source| context.table(source).ok()).flat_map(Table::names).collect();
        let respelled = records.columns.iter().map(|name| {
            let others = headings.iter().filter(|heading| squashed(heading) == squashed(name));
            others.map(|&heading| heading.to_owned()).chain([name.clone()]).collect()
        });
        let lined_up = lined_up.chain(respelled);
        Insight { weights, cutoff, columns: records.columns.clone(), ids, lined_up: lined_up.collect() }
    }

    fn resolve(&self, context: &Context) -> Result<Resolved> {
        let pinned = learn::pinned(self.model.as_deref(), context)?;
        let mut alignment = pinned.as_ref().map(|pinned| pinned.columns.clone()).unwrap_or_default();
        alignment.extend(self.columns.clone());
        let records = Records::gather(self, &alignment, context)?;
        let decisions = Decisions::read(&self.decisions, &records, context)?;
        let bits: Vec<u64> = self
            .sources
            .iter()
            .map(|source| self.unique.iter().position(|unique| unique == source).map_or(0, |at| 1 << at))
            .collect();
        let constraints =
            decisions.constraints(records.source_of.iter().map(|&source| bits[source as usize]).collect());
        let (clusters, matching) = if self.rules.is_empty() {
            let (clusters, model) =
                learn::resolve(self, &records, &constraints, pinned.map(|pinned| pinned.model), context)?;
            (clusters, Matching::Learned(model))
        } else {
            let rules = Error::all(self.rules.iter().map(|rule| rule.resolve(&records.table)))?;
            let progress = |share: f64| context.advance(share / rules.len() as f64);
            let links = rules.iter().map(|rule| rule.link(&records.table, &progress)).collect::<Result<Vec<_>>>()?;
            (cluster(&links, &constraints), Matching::Stated(rules))
        };
        Ok(Resolved { records, decisions, constraints, matching, clusters })
    }
}
