//! Lines up the headings of several files.

use std::collections::HashSet;

use super::Read;
use crate::names::{Lineup, as_strs, from_headings, quoted};
use crate::{Error, Result};

/// The columns of a source's files, lined up by name.
pub(super) struct Columns {
    pub names: Vec<String>,
    /// For each file, the place among `names` of each of its columns.
    pub slots: Vec<Vec<usize>>,
    /// The columns that some file lacks, each with such a file.
    pub partial: Vec<(String, String)>,
}

impl Columns {
    pub fn line_up(read: &Read, files: &[(String, Vec<&str>)]) -> Result<Self> {
        let mut lineup = Lineup::default();
        let mut slots = Vec::new();
        for (file, headings) in files {
            let headings = from_headings(headings.iter().copied());
            let names: Vec<_> = as_strs(&headings).into_iter().map(|heading| read.column_name(heading)).collect();
            if let Some(name) = read.aliases.keys().find(|name| names.iter().filter(|ours| ours == name).count() > 1) {
                return Err(Error::data(format!("{file} has two headings that both mean {}", quoted(name)))
                    .remedy("take one of them out of `aliases`")
                    .about(name));
            }
            slots.push(lineup.add(&names));
        }
        let sets: Vec<HashSet<_>> = slots.iter().map(|slots| slots.iter().copied().collect()).collect();
        let lacking = |(slot, name): (usize, &String)| {
            let may_be_absent = read.aliases.get(name).is_some_and(Vec::is_empty);
            let file = sets.iter().position(|set| !set.is_empty() && !set.contains(&slot) && !may_be_absent)?;
            Some((name.clone(), files[file].0.clone()))
        };
        let partial = lineup.names.iter().enumerate().filter_map(lacking).collect();
        Ok(Self { names: lineup.names, slots, partial })
    }
}
