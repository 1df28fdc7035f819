use core::fmt::NumBuffer;

use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, ensure};
use crate::consolidate::{ENTITY_ID, HISTORY, LINKS};
use crate::names::{quoted, unknown};
use crate::reject::rows_where;
use crate::table::{Groups, Pickable};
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
        let (known, entity_ids): (Vec<_>, Vec<_>) = self.entity_ids(&links, &history)?.into_iter().unzip();
        // Whole numbers are found far more quickly than their text.
        let is_whole = before.dtype(name)? == &DataType::Int64;
        let whole =
            |id: &&str| id.parse::<i64>().ok().filter(|number| number.format_into(&mut NumBuffer::new()) == *id);
        let known = match is_whole {
            true => known.iter().map(whole).collect::<Int64Chunked>().into_column(),
            false => Column::new("".into(), known),
        };
        let known = Groups::of(&known.into_frame())?;
        let entity_ids = Column::new(target.as_str().into(), entity_ids).take_slice(&known.rows.lasts())?;
        let entity_ids = Pickable::new(entity_ids.into_frame(), context.store);
        let found = before.survey_of(name, |frame, first| {
            let keys = if is_whole { frame.column(name)?.clone() } else { Table::written(frame, name)?.into_column() };
            let mut found = known.find(&keys.clone().into_frame())?;
            // A column of whole numbers that once had gaps is often saved as 17.0.
            if let Some(keys) = keys.try_str().filter(|_| found.contains(&None)) {
                let bare: StringChunked = keys.iter().map(|key| key?.strip_suffix(".0")).collect();
                let bare = known.find(&bare.into_column().into_frame())?;
                found.iter_mut().zip(bare).for_each(|(found, bare)| *found = found.or(bare));
            }
            let found = IdxCa::from_iter(found);
            let orphans: Vec<_> =
                rows_where(&(keys.is_not_null() & found.is_null()), true).map(|row| first + row).collect();
            Ok((entity_ids.pick(found)?, orphans))
        })?;
        let (batches, orphans): (_, Vec<_>) = found.into_iter().unzip();
        let after = before.beside(&before.with_batches(batches)?)?;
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
    /// Keys, each with the entity that it stands for. The last of a key counts.
    fn entity_ids<'a>(&self, links: &'a DataFrame, history: &'a DataFrame) -> Result<Vec<(&'a str, &'a str)>> {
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
