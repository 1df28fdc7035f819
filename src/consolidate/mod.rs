//! Many records of the same things to one golden row for each, and the links between them.

mod golden;
mod ids;
mod rule;

use polars::prelude::*;
use serde::Deserialize;

pub use ids::Ids;
pub use rule::Rule;

use crate::matching::cluster;
use crate::names::{self, as_strs, counted, quoted};
use crate::step::ensure;
use crate::{Context, Error, Result, Table};

pub(crate) const ENTITY_ID: &str = "entity_id";

/// The side table that lists every input record with its entity.
pub(crate) const LINKS: &str = "links";

/// Finds the records that describe one entity, and merges them. Holds all records in memory.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Consolidate {
    /// Tables, the most trusted first. Their columns line up by name.
    pub sources: Vec<String>,
    pub id: Ids,
    /// The sources that hold no duplicates. An entity takes at most one record from each.
    pub unique: Vec<String>,
    /// Two records match if any rule says so.
    #[serde(rename = "match")]
    pub rules: Vec<Rule>,
}

impl Consolidate {
    pub(crate) fn check(&self) -> Result<()> {
        let sources = as_strs(&self.sources);
        let mut checks = vec![
            ensure(
                !sources.is_empty(),
                "sources",
                "is missing or empty",
                "list the tables to merge, the most trusted first",
            ),
            ensure(
                !self.rules.is_empty(),
                "match",
                "is missing or empty",
                "say what makes two records one, as in `match: { columns: name }`",
            ),
            ensure(
                self.unique.len() <= u64::BITS as usize,
                "unique",
                "names more than 64 sources",
                "consolidate in two rounds",
            ),
        ];
        checks.extend(
            sources
                .iter()
                .enumerate()
                .map(|(at, name)| ensure(!sources[..at].contains(name), name, "is a source twice", "list it once")),
        );
        let strangers = self.unique.iter().chain(self.id.sources()).filter(|name| !self.sources.contains(name));
        checks.extend(strangers.map(|name| Err(names::unknown("source", name, &sources))));
        checks.extend(self.rules.iter().map(Rule::check));
        Error::all(checks).map(drop)
    }

    /// The golden rows, in the order of their first records, and the links.
    pub(crate) fn run(&self, context: &Context) -> Result<(Table, Table)> {
        let tables = self.sources.iter().map(|name| context.table(name).cloned()).collect::<Result<Vec<_>>>()?;
        let id_columns =
            Error::all(self.sources.iter().zip(&tables).map(|(source, table)| self.id.column(source, table)))?;
        let records = Table::stack(&tables)?;
        let rules = Error::all(self.rules.iter().map(|rule| rule.resolve(&records)))?;
        let ids = tables
            .iter()
            .zip(&id_columns)
            .map(|(table, id)| ids::of(table, id.as_deref()))
            .collect::<Result<Vec<_>>>()?;
        let source_of: Vec<usize> =
            tables.iter().enumerate().flat_map(|(source, table)| std::iter::repeat_n(source, table.rows())).collect();

        let progress = |share: f64| context.advance(share / rules.len() as f64);
        let links = rules.iter().map(|rule| rule.link(&records, &progress)).collect::<Result<Vec<_>>>()?;
        let bits: Vec<u64> = self
            .sources
            .iter()
            .map(|source| self.unique.iter().position(|unique| unique == source).map_or(0, |at| 1 << at))
            .collect();
        let firsts = cluster(&links, &source_of.iter().map(|&source| bits[source]).collect::<Vec<_>>());

        let named: Vec<_> = source_of
            .iter()
            .map(|&source| self.sources[source].as_str())
            .zip(ids.iter().flat_map(|ids| ids.iter().flatten()))
            .collect();
        let entity_ids = ids::of_entities(&named, &firsts);
        let links = vec![
            StringChunked::from_iter_values("source".into(), named.iter().map(|(source, _)| *source)).into_column(),
            StringChunked::from_iter_values("id".into(), named.iter().map(|(_, id)| *id)).into_column(),
            entity_ids.clone().into_column(),
        ];
        let mut links = Table::from_frame(context.store, DataFrame::new(named.len(), links)?)?;
        links.traits.verbatim = vec!["id".to_owned()];

        // A source's own ids mean nothing in a golden row, unless they are data as well.
        let is_only_an_id = |name: &&str| {
            let is_their_id = |(table, id): (&Table, &Option<String>)| {
                table.any_column(name).ok().is_none_or(|name| Some(name) == id.as_deref())
            };
            tables.iter().zip(&id_columns).all(is_their_id) && !rules.iter().any(|rule| rule.uses(name))
        };
        let columns: Vec<_> = records.names().into_iter().filter(|name| !is_only_an_id(name)).collect();
        if let Some(name) = names::find(&columns, ENTITY_ID)? {
            return Err(Error::job(format!("a source already has a column {}", quoted(name)))
                .remedy("rename it, or name it as that source's `id`"));
        }
        let golden = golden::rows(&records, &columns, &firsts, &entity_ids)?;
        context.note(format!("{} describe {} entities", counted(records.rows(), "record"), golden.rows()));
        Ok((golden, links))
    }
}
