//! From paths and globs to the files that they name.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use rayon::prelude::*;

use super::Read;
use super::input::Input;
use super::web::download;
use crate::format::{STANDARD_STREAM, is_on_web, is_partitioned, resolve};
use crate::objects::{Found, Object, is_object};
use crate::parallel::{at_once, in_order};
use crate::{Context, Error, Result};

/// Hidden files stay out of a glob, and with them the outputs that a run is staging.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

const DOWNLOADS_AT_ONCE: usize = 4;

/// The files of one source.
pub struct Files {
    folder: PathBuf,
    paths: Vec<PathBuf>,
    /// The globs, with links followed.
    patterns: Vec<Pattern>,
    /// Of paths that name no file.
    missing: Vec<Error>,
}

impl Files {
    /// In the order given, each glob's matches by name, and each file once.
    pub fn named(read: &Read, folder: &Path) -> Self {
        let mut files =
            Self { folder: folder.to_owned(), paths: Vec::new(), patterns: Vec::new(), missing: Vec::new() };
        for given in &read.path {
            let path = folder.join(given);
            if given == Path::new(STANDARD_STREAM) || is_on_web(given) {
                files.paths.push(given.clone());
            } else if is_object(given) {
                files.paths.push(given.clone());
                files.patterns.extend(Pattern::new(&given.to_string_lossy()));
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
        let invalid = |cause| invalid(given, cause);
        let is_literal = |part: &Component| is_literal(&part.as_os_str().to_string_lossy());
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
            is_object(path) && (ours.starts_with(path) || path.starts_with(ours))
                || ours.is_file() && path.is_file() && same_file::is_same_file(ours, path).unwrap_or(false)
                || path.is_dir() && resolve(ours).starts_with(path)
        };
        self.paths.iter().any(is_ours) || self.patterns.iter().any(|pattern| pattern.matches_path_with(path, MATCHING))
    }

    /// Under `incremental`, only the files that are new or changed, which may be none.
    pub(super) fn open(mut self, read: &Read, context: &Context) -> Result<Vec<Input>> {
        let mut listed = Vec::new();
        let addresses: Vec<_> = self.paths.iter().filter(|path| is_on_web(path)).cloned().collect();
        let fetch = |address: &PathBuf| download::fetch(address, &read.headers, read.checksum.as_ref(), context);
        let mut downloads = at_once(&addresses, DOWNLOADS_AT_ONCE, fetch)?.into_iter();
        for path in self.paths {
            if is_on_web(&path) {
                listed.extend(downloads.next());
            } else if is_object(&path) {
                let found = objects(&path)?;
                let missing = Error::data(format!("there is no object {}", path.display())).remedy("check the name");
                self.missing.extend(found.is_empty().then(|| missing.about(&path.to_string_lossy())));
                listed.extend(found.into_iter().map(Listed::from));
            } else {
                let name = path.strip_prefix(&self.folder).unwrap_or(&path).display().to_string();
                listed.push(Listed::file(name, path));
            }
        }
        let mut seen = HashSet::new();
        listed.retain(|file| seen.insert(file.path.clone()));
        // Addresses that differ only in their query, which is never shown, get numbers.
        let mut names = HashSet::new();
        for file in &mut listed {
            let numbered = (2..).map(|nth| file.name.replacen("://", &format!("://({nth}) "), 1));
            let name = std::iter::once(file.name.clone())
                .chain(numbered)
                .find(|name| !file.name.contains("://") || names.insert(name.clone()));
            file.name = name.unwrap_or_default();
        }
        // Files that have been read may be moved away.
        match context.since {
            Some(since) if !since.last.columns.is_empty() => {
                self.missing.iter().for_each(|error| context.note(error.message()))
            }
            _ => Error::gather(self.missing)?,
        }
        let listed = if let Some(since) = context.since { since.new_files(listed, context)? } else { listed };
        let open = |file: Listed| Input::all(file, read.format, context);
        let inputs = match listed.iter().any(|file| file.object.is_some()) {
            true => in_order(listed.into_par_iter().map(open))?,
            false => listed.into_iter().map(open).collect::<Result<_>>()?,
        };
        Ok(inputs.concat())
    }
}

/// The files or objects that a glob stands for. Any other path, and a glob without matches, stands for itself.
///
/// # Errors
/// If a bucket cannot be listed.
pub fn matches(path: &Path) -> Result<Vec<PathBuf>> {
    let found = match is_object(path) {
        _ if is_literal(&path.to_string_lossy()) => Vec::new(),
        true => objects(path)?.iter().map(|found| found.object.address()).collect(),
        false => Files::named(&path.into(), Path::new("")).paths,
    };
    Ok(if found.is_empty() { vec![path.to_owned()] } else { found })
}

/// A file or an object that has not been opened.
pub(super) struct Listed {
    /// As messages show it.
    pub name: String,
    pub path: PathBuf,
    pub object: Option<Found>,
}

impl Listed {
    pub fn file(name: String, path: PathBuf) -> Self {
        Self { name, path, object: None }
    }
}

impl From<Found> for Listed {
    fn from(found: Found) -> Self {
        let path = found.object.address();
        Self { name: path.display().to_string(), path, object: Some(found) }
    }
}

fn is_literal(part: &str) -> bool {
    !part.contains(['*', '?', '['])
}

fn invalid(glob: &Path, cause: glob::PatternError) -> Error {
    Error::job(format!("{} is not a valid glob: {}", glob.display(), cause.msg)).remedy("use *, ? or **/")
}

/// The object at an address, the matches of a glob, or the Parquet files in a folder of partitions.
fn objects(address: &Path) -> Result<Vec<Found>> {
    let text = address.to_string_lossy();
    let (folder, glob) = if is_literal(&text) {
        if !text.ends_with('/')
            && let Some(found) = Object::at(address)?.find()?
        {
            return Ok(vec![found]);
        }
        (text.to_string(), format!("{}/**/*.parquet", text.trim_end_matches('/')))
    } else {
        (text.split('/').take_while(|part| is_literal(part)).collect::<Vec<_>>().join("/"), text.to_string())
    };
    let glob = Pattern::new(&glob).map_err(|cause| invalid(address, cause))?;
    let mut found = Object::at(Path::new(&folder))?.list()?;
    found.retain(|found| glob.matches_with(&found.object.address().to_string_lossy(), MATCHING));
    Ok(found)
}
