//! The job behind `onefold consolidate`.

use std::path::{Path, PathBuf};

use onefold::consolidate::{Consolidate, Ids};
use onefold::source::Read;
use onefold::{Error, Job, Result, TableSpec};

use super::args::Consolidating;
use super::files::{Reading, Writing, refuse_databases};

/// The job, and the name of its golden table.
pub fn job(arguments: &Consolidating, reading: &Reading, writing: &Writing) -> Result<(Job, String)> {
    let files = expand(&arguments.files)?;
    let sources = source_names(&files);
    let free = |name: &str| {
        std::iter::successors(Some(name.to_owned()), |name| Some(format!("{name}_")))
            .find(|name| !sources.contains(name))
            .unwrap_or_default()
    };
    let encoding = reading.of(Vec::new()).encoding;
    let decisions = |path: &PathBuf| Read { encoding: encoding.clone(), ..path.into() };
    let options = Consolidate {
        sources: sources.clone(),
        id: arguments.id.clone().map(Ids::Column).unwrap_or_default(),
        unique: arguments.unique.clone(),
        registry: arguments.registry.clone(),
        model: arguments.model.clone(),
        decisions: arguments.decisions.iter().map(decisions).collect(),
        ..Consolidate::default()
    };
    let golden = free("golden");
    let mut job =
        Job::new("").table(&golden, TableSpec::consolidate(options).write(writing.of(arguments.output.clone())));
    for (name, file) in sources.iter().zip(files) {
        job = job.table(name, TableSpec::read(reading.of(vec![file])));
    }
    let Consolidating { links, review, conflicts, lineage, .. } = arguments;
    for (side, path) in [("links", links), ("review", review), ("conflicts", conflicts), ("lineage", lineage)] {
        if let Some(path) = path {
            job = job.table(&free(side), TableSpec::from_tables(&[&format!("{golden}.{side}")]).write(path));
        }
    }
    Ok((job, golden))
}

/// Each file of a glob is a source of its own.
fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    refuse_databases(paths)?;
    let files = paths.iter().map(|path| onefold::source::matches(path)).collect::<Result<Vec<_>>>()?.concat();
    match files.iter().enumerate().find(|(at, file)| files[..*at].contains(file)) {
        Some((_, file)) => Err(Error::job(format!("{} is given twice", file.display())).remedy("name each file once")),
        None => Ok(files),
    }
}

/// Each file's stem, with as many of its folders as tell it from the others, and else its extension.
pub fn source_names(files: &[PathBuf]) -> Vec<String> {
    let tail = |path: &Path, parts: usize| {
        let all: Vec<_> = path.iter().map(|part| part.to_string_lossy().replace('.', "_")).collect();
        all[all.len().saturating_sub(parts)..].join("/")
    };
    let name = |file: &PathBuf| {
        let stem_with = |file: &Path, parts: usize| tail(&onefold::Format::stem(file), parts);
        let is_distinct = |parts: &usize| {
            files.iter().filter(|other| stem_with(other, *parts) == stem_with(file, *parts)).count() == 1
        };
        (1..=file.iter().count())
            .find(is_distinct)
            .map_or_else(|| tail(file, usize::MAX), |parts| stem_with(file, parts))
    };
    files.iter().map(name).collect()
}
