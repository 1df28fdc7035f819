//! The files that last for one run, and what removes them however it ends.
//!
//! Spills and copies go to one private folder for each process, which holds a lock on it. The lock dies with the
//! process, and so a later run can tell which folders were left by a kill.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{NamedTempFile, TempDir};

use crate::{Error, Result};

const PREFIX: &str = "onefold-run-";
const LOCK: &str = "lock";

static FILES: Mutex<Temporary> = Mutex::new(Temporary { folder: None, staged: Vec::new() });

/// This process's temporary files.
pub struct Temporary {
    folder: Option<(TempDir, File)>,
    staged: Vec<Leftovers>,
}

/// What a stage has put beside its output.
pub(crate) struct Leftovers {
    pub file: PathBuf,
    pub folder: Option<PathBuf>,
    /// The folders that were made for the output, deepest first. They go only if they are empty.
    pub parents: Vec<PathBuf>,
}

impl Leftovers {
    fn remove(&self) {
        self.folder.iter().for_each(|folder| _ = fs::remove_dir_all(folder));
        _ = fs::remove_file(&self.file);
        _ = self.parents.iter().try_for_each(fs::remove_dir);
    }
}

impl Temporary {
    /// Until the guard is dropped, no other thread makes, removes or publishes a file.
    pub fn hold() -> MutexGuard<'static, Self> {
        FILES.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a process that is about to end. Any run that is still under way would fail.
    pub fn remove_all(&mut self) {
        self.staged.drain(..).rev().for_each(|staged| staged.remove());
        self.folder = None;
    }

    /// A private file that is deleted when dropped.
    pub(crate) fn file() -> Result<NamedTempFile> {
        Self::hold().own_folder().and_then(NamedTempFile::new_in).map_err(Self::failed)
    }

    /// A private folder that is deleted when dropped.
    ///
    /// # Errors
    /// If the system's temporary folder cannot be written.
    pub fn folder() -> Result<TempDir> {
        Self::hold().own_folder().and_then(TempDir::new_in).map_err(Self::failed)
    }

    pub(crate) fn failed(cause: impl std::fmt::Display) -> Error {
        Error::file("write to", &std::env::temp_dir(), cause).remedy("free some space there, or name another in TMPDIR")
    }

    pub(crate) fn add(&mut self, staged: Leftovers) {
        self.staged.push(staged);
    }

    /// Stops tracking a stage's file.
    pub(crate) fn forget(&mut self, file: &Path) -> Option<Leftovers> {
        Some(self.staged.remove(self.staged.iter().position(|staged| staged.file == file)?))
    }

    pub(crate) fn remove(&mut self, file: &Path) {
        self.forget(file).iter().for_each(Leftovers::remove);
    }

    /// Removes the folders of runs that were killed.
    pub(crate) fn sweep() {
        let entries = std::env::temp_dir().read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
            let lock = entry.path().join(LOCK);
            let is_plain = entry.file_type().is_ok_and(|kind| kind.is_dir()) && lock.is_file();
            if is_plain && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
                remove_lock_last(&entry.path());
            }
        }
    }

    /// Made anew if the system has tidied it away under a long schedule.
    fn own_folder(&mut self) -> io::Result<&Path> {
        let folder = match self.folder.take().filter(|(folder, _)| folder.path().exists()) {
            Some(folder) => folder,
            None => {
                let mut private = tempfile::Builder::new();
                #[cfg(unix)]
                private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
                let folder = private.prefix(PREFIX).tempdir()?;
                // It gets its name only once it is held.
                let lock = NamedTempFile::new_in(&folder)?;
                lock.as_file().lock()?;
                let lock = lock.persist(folder.path().join(LOCK))?;
                (folder, lock)
            }
        };
        Ok(self.folder.insert(folder).0.path())
    }
}

/// So that a sweep that is itself killed leaves a folder that the next will know.
fn remove_lock_last(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name() != LOCK) {
        _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
    }
    _ = fs::remove_dir_all(folder);
}
