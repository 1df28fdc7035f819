//! Makes a job's tables, wave by wave, and lets go of each once nothing needs it.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;

use super::pruning::Uses;
use super::state::State;
use super::table::Maker;
use super::{RunOptions, TableSummary};
use crate::report::Findings;
use crate::source::Bookmark;
use crate::table::Store;
use crate::{Error, Job, Result, Table, Temporary};

pub struct Tables {
    pub tables: HashMap<String, Table>,
    pub summaries: Vec<TableSummary>,
    pub findings: Vec<Findings>,
    /// How far each incremental source has read.
    pub bookmarks: BTreeMap<String, Bookmark>,
}

/// Makes the needed tables, and returns those that are `kept`. A check goes on past a table that fails.
pub fn make(
    job: &Job,
    options: &RunOptions,
    needed: &IndexSet<&str>,
    kept: &[&str],
    is_check: bool,
    state: Option<&State>,
) -> Result<Tables> {
    Temporary::sweep();
    let store = Store::new(options.memory_bytes);
    let (mut tables, mut summaries, mut errors) = (HashMap::new(), Vec::new(), Vec::new());
    let (mut bookmarks, mut findings) = (BTreeMap::new(), Vec::new());
    let used: HashSet<_> = needed
        .iter()
        .flat_map(|name| job.tables[*name].uses())
        .chain(kept.iter().map(|&name| name.to_owned()))
        .collect();
    let mut waves = job.waves()?;
    waves.iter_mut().for_each(|wave| wave.retain(|name| needed.contains(name)));
    for (at, wave) in waves.iter().enumerate() {
        let ready: Vec<_> = wave
            .iter()
            .filter(|name| job.tables[**name].inputs().iter().all(|input| tables.contains_key(*input)))
            .collect();
        let maker = Maker {
            job,
            uses: Uses { job, needed, kept },
            options,
            store: &store,
            tables: &tables,
            used: &used,
            state,
            is_check,
        };
        for made in options.each(&ready, |name| maker.make(name)) {
            match made {
                Ok(made) => {
                    tables.extend(made.tables);
                    bookmarks.extend(made.bookmark.map(|bookmark| (made.summary.name.clone(), bookmark)));
                    summaries.push(made.summary);
                    findings.push(made.findings);
                }
                Err(error) => errors.push(error),
            }
        }
        if !errors.is_empty() && !is_check {
            break;
        }
        let later: HashSet<_> = waves[at + 1..].iter().flatten().flat_map(|name| job.tables[*name].uses()).collect();
        tables.retain(|name, _| later.contains(name.as_str()) || kept.contains(&name.as_str()));
    }
    Error::gather(errors).map(|()| Tables { tables, summaries, findings, bookmarks })
}
