//! An output's hidden twin: locked when a run starts, filled, and at last renamed over the output.
//!
//! Its name is fixed, so the next run takes over what a killed one left. The lock dies with its process.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use same_file::Handle;
use xxhash_rust::xxh3::xxh3_64;

use crate::table::Store;
use crate::{Error, Result};

pub struct Stage {
    file: File,
    path: PathBuf,
    /// `None` for standard output.
    output: Option<PathBuf>,
    /// The folders that this run made for the output, deepest first.
    new_folders: Vec<PathBuf>,
    is_published: bool,
}

impl Stage {
    pub fn for_standard_output() -> Result<Self> {
        let (file, path) =
            Store::scratch_file()?.keep().map_err(|cause| Error::file("write to", &std::env::temp_dir(), cause))?;
        Ok(Self { file, path, output: None, new_folders: Vec::new(), is_published: false })
    }

    /// Fails at once if another run is writing the same output.
    pub fn claim(output: &Path) -> Result<Self> {
        let failed = |cause: io::Error| Error::file("write", output, cause);
        let folder = output.parent().unwrap_or(output);
        let existing = output.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(Error::data(format!("{} is not a regular file, so it cannot be replaced", output.display()))
                .remedy("write to a file, or to `-` for standard output"));
        }
        let new_folders = folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        fs::create_dir_all(folder).map_err(failed)?;
        let name = output.file_name().unwrap_or_default().to_string_lossy();
        let path = folder.join(format!(".onefold-{:016x}.staged", xxh3_64(name.as_bytes())));
        let file = loop {
            let file = match File::options().read(true).write(true).create_new(true).open(&path) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists && !path.is_symlink() => {
                    File::options().read(true).write(true).open(&path)
                }
                opened => opened,
            };
            let file = file.map_err(failed)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::data(format!("another run is writing {}", output.display()))
                        .remedy("wait for it to end, or write to another path"));
                }
                locked => locked.map_err(|cause| failed(cause.into()))?,
            }
            // The run that held the lock may have renamed the file in the meantime.
            if Handle::from_path(&path).ok() == Some(file.try_clone().and_then(Handle::from_file).map_err(failed)?) {
                break file;
            }
        };
        let stage = Self { file, path, output: Some(output.to_owned()), new_folders, is_published: false };
        stage.file.set_len(0).map_err(failed)?;
        if let Some(existing) = existing {
            if existing.permissions().readonly() {
                return Err(failed(ErrorKind::PermissionDenied.into()));
            }
            stage.file.set_permissions(existing.permissions()).map_err(failed)?;
        }
        Ok(stage)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::file("write", self.output.as_ref().unwrap_or(&self.path), cause)
    }

    pub fn sync(&self) -> Result<()> {
        if self.output.is_some() { self.file.sync_all().map_err(|cause| self.failed(cause)) } else { Ok(()) }
    }

    pub fn publish(mut self) -> Result<()> {
        let Some(output) = &self.output else {
            let copied = File::open(&self.path).and_then(|mut staged| io::copy(&mut staged, &mut io::stdout().lock()));
            return match copied {
                Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                    Err(Error::file("write", Path::new("standard output"), cause))
                }
                _ => Ok(()),
            };
        };
        fs::rename(&self.path, output).map_err(|cause| self.failed(cause))?;
        self.is_published = true;
        // Not every system can sync a folder, and the file is in place either way.
        _ = File::open(output.parent().unwrap_or(output)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !self.is_published {
            _ = fs::remove_file(&self.path);
            _ = self.new_folders.iter().try_for_each(fs::remove_dir);
        }
    }
}
