use hashbrown::HashMap;
use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, ensure};
use crate::consolidate::{ENTITY_ID, HISTORY, LINKS};
use crate::names::{quoted, unknown};
use crate::table::Spelling;
use crate::{BadValues, Context, Result, Table};

/// Rewrites foreign keys to the ids of a consolidation's entities. A null stays null.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remap {
    /// The column of old ids.
    pub column: String,
    /// The table that `consolidate` makes.
    pub to: String,
    /// The source whose ids the column holds. Without one it holds entity ids, and retired ones are brought up to date.
    pub source: Option<String>,
    /// A new column for the entity ids. By default they replace the keys.
    pub into: Option<String>,
}

impl Step for Remap {
    fn name(&self) -> &str {
        "remap"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn tables(&self) -> Vec<&str> {
        vec![&self.to]
    }

    fn side_tables(&self) -> Vec<String> {
        [LINKS, HISTORY].map(|side| format!("{}.{side}", self.to)).to_vec()
    }

    fn keeps_columns(&self) -> bool {
        self.into.is_none()
    }

    fn apply(&self, before: Table, context: &Context) -> Result<Table> {
        let name = before.column(&self.column)?;
        let target = self.into.as_deref().map_or(Ok(name.to_owned()), |into| before.target(into))?;
        ensure(
            target == name || !before.schema().contains(&target),
            &target,
            "is already a column",
            "give `into` a new name",
        )?;
        let [links, history] = [LINKS, HISTORY].map(|side| context.table(&format!("{}.{side}", self.to))?.collect());
        let (links, history) = (links?, history?);
        let entity_ids = self.entity_ids(&links, &history)?;
        let (after, orphans) = before.clone().map_reporting(|mut frame, first| {
            let keys = Table::written(&frame, name)?;
            // A column of whole numbers that once had gaps is often saved as 17.0.
            let find = |key: &str| entity_ids.get(key).or_else(|| entity_ids.get(key.strip_suffix(".0")?)).copied();
            let found: StringChunked = keys.iter().map(|key| find(key?)).collect();
            let orphans =
                keys.iter().zip(found.iter()).zip(first..).filter(|((key, found), _)| key.is_some() && found.is_none());
            let orphans: Vec<_> = orphans.map(|(_, row)| row).collect();
            frame.with_column(found.with_name(target.as_str().into()).into_column())?;
            Ok((frame.drop_many([Spelling::column(&target)]), orphans))
        })?;
        let problem = format!(
            "is not the id of {}",
            self.source.as_deref().map_or(format!("an entity of {}", quoted(&self.to)), |source| format!(
                "a record of {}",
                quoted(source)
            ))
        );
        let orphans = BadValues {
            column: name.to_owned(),
            rows: orphans.concat(),
            problem,
            remedy: "add the missing record, or check `source`".to_owned(),
        };
        context.reject(&before, after, &[orphans])
    }
}

impl Remap {
    /// The entity that each key stands for.
    fn entity_ids<'a>(&self, links: &'a DataFrame, history: &'a DataFrame) -> Result<HashMap<&'a str, &'a str>> {
        let texts = |frame: &'a DataFrame, name: &str| {
            Ok::<_, PolarsError>(frame.column(name)?.str()?.iter().map(Option::unwrap_or_default))
        };
        let Some(source) = self.source.as_deref() else {
            let retired = texts(history, "event")?
                .zip(texts(history, ENTITY_ID)?.zip(texts(history, "successor")?))
                .filter(|(event, _)| *event == "merged");
            return Ok(retired.map(|(_, pair)| pair).chain(texts(links, ENTITY_ID)?.map(|id| (id, id))).collect());
        };
        let sources: indexmap::IndexSet<_> = texts(links, "source")?.collect();
        if !sources.contains(source) && !sources.is_empty() {
            return Err(unknown("source with records", source, &Vec::from_iter(sources)));
        }
        let records = texts(links, "source")?.zip(texts(links, "id")?.zip(texts(links, ENTITY_ID)?));
        Ok(records.filter(|(theirs, _)| *theirs == source).map(|(_, pair)| pair).collect())
    }
}
