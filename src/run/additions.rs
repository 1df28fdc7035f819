//! What a run adds to a job so that nothing is lost: files for rejects, changes, registries and models, and
//! another path for a review whose file has answers in it.

use std::path::{Path, PathBuf};

use crate::consolidate::{MODEL, REGISTRY, REVIEW, has_answers};
use crate::format::{locate, resolve};
use crate::job::{CHANGES, Origin, REJECTS, owner};
use crate::objects;
use crate::sink::{INCREMENT, Write};
use crate::{Format, Job, OnError, Result, TableSpec};

/// The side tables that are written whenever their table is made.
pub const KEPT_SIDES: [&str; 4] = [REJECTS, CHANGES, REGISTRY, MODEL];

/// The complete job, and for each output that was moved, its new path and why.
pub fn complete(job: &Job, increment: u64) -> Result<(Job, Vec<(PathBuf, String)>)> {
    let mut complete = job.clone();
    for (name, table) in &job.tables {
        let lists = [(REJECTS, table.on_error == OnError::Reject), (CHANGES, table.lists_changes())]
            .into_iter()
            .filter(|(_, is_kept)| *is_kept);
        let mut files: Vec<_> =
            lists.filter_map(|(side, _)| Some((side, Write::from(list_file(job, name, table, side)?)))).collect();
        if let Some(consolidate) = table.consolidation() {
            let file = |path: &PathBuf, format: Format| Write { format: Some(format), ..path.into() };
            files.extend(consolidate.registry.iter().map(|path| (REGISTRY, file(path, Format::Parquet))));
            if let Some(path) = &consolidate.model
                && objects::size(&locate(&job.folder, path))?.is_none()
            {
                files.push((MODEL, file(path, Format::Text)));
            }
        }
        for (side, write) in files {
            let own = format!("{side} of {name}");
            crate::error::ensure(
                !job.tables.contains_key(&own),
                &own,
                "is a name that Onefold needs",
                "rename the table",
            )?;
            complete = complete.table(&own, TableSpec::from_tables(&[&format!("{name}.{side}")]).write(write));
        }
    }
    for write in complete.tables.values_mut().flat_map(|table| &mut table.writes).filter(|write| write.is_numbered()) {
        write.path = write.path.to_string_lossy().replace(INCREMENT, &format!("{increment:06}")).into();
    }
    let moves = spare_answers(&mut complete);
    Ok((complete, moves))
}

/// Where a table's rejects or changes go, unless the job writes them itself.
fn list_file(job: &Job, name: &str, table: &TableSpec, side: &str) -> Option<PathBuf> {
    let list = format!("{name}.{side}");
    let writes = || job.tables.values().flat_map(|other| &other.writes);
    let folder = table.writes.iter().chain(writes()).find(|write| write.database.is_none());
    // A later increment does not read these rows again.
    let number = if job.increments_in(name).is_empty() { String::new() } else { format!(".{INCREMENT}") };
    let folder = folder.and_then(|write| write.path.parent()).unwrap_or(Path::new(""));
    let path = folder.join(format!("{}{number}.csv", list.replace(['/', '\\'], "_")));
    let keeps_all = |other: &TableSpec| {
        !other.writes.is_empty()
            && other.steps.is_empty()
            && matches!(*other.origin, Origin::From(_))
            && other.origin.inputs().contains(&list.as_str())
    };
    (!job.tables.values().any(keeps_all) && writes().all(|write| write.path != path)).then_some(path)
}

/// Whether a table is a review, or is stacked or filtered from one.
pub fn holds_review(job: &Job, name: &str) -> bool {
    match job.tables.get(name).map(|table| &*table.origin) {
        Some(Origin::From(inputs)) => inputs.iter().any(|input| holds_review(job, input)),
        _ => name.strip_prefix(owner(name)).is_some_and(|side| side.strip_prefix('.') == Some(REVIEW)),
    }
}

fn spare_answers(job: &mut Job) -> Vec<(PathBuf, String)> {
    let folder = job.folder.clone();
    let reviews = job.tables.iter().filter(|(name, _)| holds_review(job, name)).flat_map(|(_, table)| &table.writes);
    let answered: Vec<_> = reviews
        .filter(|write| {
            write.database.is_none() && !write.is_standard_output() && has_answers(&locate(&folder, &write.path))
        })
        .map(|write| write.path.clone())
        .collect();
    let mut moves = Vec::new();
    for path in answered {
        let numbered = |nth: usize| {
            path.with_extension(format!("{nth}.{}", path.extension().unwrap_or_default().to_string_lossy()))
        };
        let Some(free) = (2..).map(numbered).find(|path| !has_answers(&locate(&folder, path))) else { continue };
        let writes = job.tables.values_mut().flat_map(|table| &mut table.writes);
        writes
            .filter(|write| resolve(&locate(&folder, &write.path)) == resolve(&locate(&folder, &path)))
            .for_each(|write| write.path = free.clone());
        moves.push((
            locate(&folder, &free),
            format!(
                "written here, since {} has answers in it; a file counts once `decisions` names it",
                path.display()
            ),
        ));
    }
    moves
}
