//! Which of a job's tables a run needs.

use std::collections::HashSet;

use super::additions::KEPT_SIDES;
use super::outputs::Output;
use crate::job::owner;
use crate::names::{as_strs, unknown};
use crate::{Error, Job, Result};

/// The tables that give the named tables and side tables.
pub fn known<'a>(job: &Job, names: impl Iterator<Item = &'a str>) -> Result<HashSet<&'a str>> {
    let known = job.names();
    let find = |name: &'a str| {
        if known.iter().any(|known| known == name) {
            Ok(owner(name))
        } else {
            Err(unknown("table", name, &as_strs(&known)))
        }
    };
    Ok(Error::all(names.map(find))?.into_iter().collect())
}

/// The tables to write. With one that is chosen go the other sheets of its workbook, its rejects, and all that are
/// made from a registry which it updates or from an incremental source which it moves on.
pub fn chosen<'a>(job: &'a Job, outputs: &[Output<'a>], only: &'a [String]) -> Result<HashSet<&'a str>> {
    let mut wanted = known(job, only.iter().map(String::as_str))?;
    if wanted.is_empty() {
        return Ok(job.tables.keys().map(String::as_str).collect());
    }
    loop {
        let (before, made) = (wanted.len(), job.needed(wanted.clone()));
        let is_kept = |input: &&str| {
            input.split_once('.').is_some_and(|(table, side)| KEPT_SIDES.contains(&side) && made.contains(table))
        };
        let has_registry = |name: &&str| {
            made.contains(name) && job.tables[*name].consolidation().is_some_and(|options| options.registry.is_some())
        };
        for (name, table) in &job.tables {
            if table.origin.inputs().iter().any(is_kept)
                || job.needed([name.as_str()]).iter().any(has_registry)
                || job.increments_in(name).iter().any(|source| made.contains(source))
            {
                wanted.insert(name);
            }
        }
        for output in outputs {
            if output.tables.iter().any(|(name, _)| wanted.contains(name)) {
                wanted.extend(output.tables.iter().map(|(name, _)| *name));
            }
        }
        if wanted.len() == before {
            return Ok(wanted);
        }
    }
}
