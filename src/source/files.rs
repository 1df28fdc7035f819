//! From paths and globs to the files that they name.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::Read;
use super::input::Input;
use crate::format::{STANDARD_STREAM, is_partitioned, resolve};
use crate::names::{Lineup, as_strs, from_headings, quoted};
use crate::{Context, Error, Format, Result};

/// Hidden files stay out of a glob, and with them the outputs that a run is staging.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// The files of one source.
pub struct Files {
    folder: PathBuf,
    paths: Vec<PathBuf>,
    /// The globs, with links followed.
    patterns: Vec<Pattern>,
    missing: Vec<Error>,
}

impl Files {
    /// In the order given, each glob's matches by name, and each file once.
    pub fn named(read: &Read, folder: &Path) -> Self {
        let mut files =
            Self { folder: folder.to_owned(), paths: Vec::new(), patterns: Vec::new(), missing: Vec::new() };
        for given in &read.path {
            let path = folder.join(given);
            if given == Path::new(STANDARD_STREAM) {
                files.paths.push(given.clone());
            } else if path.exists() && !path.is_dir() {
                files.paths.push(path);
            } else {
                let parts = given.join("**/*.parquet");
                match files.expand(if is_partitioned(&path) { &parts } else { given }) {
                    Ok(matches) => files.paths.extend(matches),
                    Err(error) => files.missing.push(error.about(&given.to_string_lossy())),
                }
            }
        }
        let mut seen = HashSet::new();
        files.paths.retain(|path| seen.insert(resolve(path)));
        files
    }

    fn expand(&mut self, given: &Path) -> Result<Vec<PathBuf>> {
        let under = |folder: &Path, rest: &Path| {
            Path::new(&Pattern::escape(&folder.to_string_lossy())).join(rest).to_string_lossy().into_owned()
        };
        let invalid = |cause: glob::PatternError| {
            Error::job(format!("{} is not a valid glob: {}", given.display(), cause.msg)).remedy("use *, ? or **/")
        };
        let is_literal = |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
        let literal: PathBuf = given.components().take_while(is_literal).collect();
        let wild: PathBuf = given.components().skip_while(is_literal).collect();
        self.patterns.push(
            Pattern::new(under(&resolve(&self.folder.join(literal)), &wild).trim_end_matches('/')).map_err(invalid)?,
        );

        let matches = glob::glob_with(&under(&self.folder, given), MATCHING).map_err(invalid)?;
        let mut matches = matches
            .map(|path| path.map_err(|cause| Error::file("list", cause.path(), cause.error())))
            .collect::<Result<Vec<_>>>()?;
        // Excel keeps a `~$` file beside each workbook that is open.
        matches.retain(|path| {
            !path.is_dir() && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"))
        });
        if matches.is_empty() {
            let path = self.folder.join(given);
            let remedy = match path.is_dir() {
                true => format!("it is a folder; name its files, as in {}", given.join("*.csv").display()),
                false => "check the name; a job's paths start from the job file's folder".to_owned(),
            };
            return Err(Error::data(format!("there is no file {}", path.display())).remedy(remedy));
        }
        Ok(matches)
    }

    /// Whether a file at `path` is, or once written would be, one of these.
    pub fn include(&self, path: &Path) -> bool {
        let path = &resolve(path);
        let is_ours = |ours: &PathBuf| {
            ours.is_file() && path.is_file() && same_file::is_same_file(ours, path).unwrap_or(false)
                || path.is_dir() && resolve(ours).starts_with(path)
        };
        self.paths.iter().any(is_ours) || self.patterns.iter().any(|pattern| pattern.matches_path_with(path, MATCHING))
    }

    pub(super) fn open(self, format: Option<Format>, context: &Context) -> Result<Vec<Input>> {
        Error::gather(self.missing)?;
        let mut inputs = Vec::new();
        for path in self.paths {
            let name = path.strip_prefix(&self.folder).unwrap_or(&path).display().to_string();
            inputs.extend(Input::all(name, path, format, context)?);
        }
        Ok(inputs)
    }
}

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
