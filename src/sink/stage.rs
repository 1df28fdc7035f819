//! An output's hidden twin: locked when a run starts, filled, and at last renamed over the output.
//!
//! Its name is fixed, so the next run takes over what a killed one left. The lock dies with its process.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use same_file::Handle;
use xxhash_rust::xxh3::xxh3_64;

use super::remote::Remote;
use crate::objects::is_object;
use crate::temporary::Leftovers;
use crate::{Error, Result, Temporary, caught};

const FLUSH_PAUSE: Duration = Duration::from_millis(50);

pub struct Stage {
    file: File,
    path: PathBuf,
    /// `None` for standard output and for an object.
    output: Option<PathBuf>,
    /// The output is a folder, which is staged beside the file that holds the lock.
    is_folder: bool,
    /// For an object, which is staged in the temporary folder.
    remote: Option<Remote>,
}

impl Stage {
    /// Publishing it prints it.
    pub fn scratch() -> Result<Self> {
        let (file, path) = Temporary::file()?.keep().map_err(Temporary::failed)?;
        Temporary::hold().add(Leftovers { file: path.clone(), folder: None, parents: Vec::new() });
        Ok(Self { file, path, output: None, is_folder: false, remote: None })
    }

    /// Fails at once if another run is writing the same output.
    pub fn claim(output: &Path, is_folder: bool) -> Result<Self> {
        if is_object(output) {
            let mut stage = Self::scratch()?;
            stage.remote = Some(Remote::new(output, is_folder)?);
            return Ok(stage);
        }
        let failed = |cause: io::Error| Error::file("write", output, cause);
        let folder = output.parent().unwrap_or(output);
        let existing = output.metadata().ok();
        if is_folder && existing.as_ref().is_some_and(|existing| !existing.is_dir()) {
            return Err(
                Error::data(format!("{} is not a folder", output.display())).remedy("remove it, or name another")
            );
        } else if !is_folder && existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(Error::data(format!("{} is not a regular file, so it cannot be replaced", output.display()))
                .remedy("write to a file, or to `-` for standard output"));
        }
        let mut files = Temporary::hold();
        let parents = folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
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
        files.add(Leftovers { file: path.clone(), folder: is_folder.then(|| path.with_extension("folder")), parents });
        drop(files);
        let stage = Self { file, path, output: Some(output.to_owned()), is_folder, remote: None };
        stage.file.set_len(0).map_err(failed)?;
        if let Some(existing) = existing.filter(|_| !is_folder) {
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

    /// An empty folder to fill. The one that it replaces may hold only what `is_ours`.
    pub fn folder(&self, is_ours: &dyn Fn(&Path) -> bool) -> Result<PathBuf> {
        if let Some(folder) = self.remote.as_ref().and_then(Remote::folder) {
            return Ok(folder.to_owned());
        }
        let (folder, mut open) = (self.path.with_extension("folder"), Vec::from_iter(self.output.clone()));
        while let Some(path) = open.pop() {
            for path in path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
                if !is_ours(&path) || path.is_symlink() {
                    let problem = format!("replacing the folder would delete {}", path.display());
                    return Err(Error::data(problem).remedy("move it away, or write to a folder of its own"));
                }
                open.extend(path.is_dir().then_some(path));
            }
        }
        _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).map_err(|cause| self.failed(cause))?;
        if let Some(existing) = self.output.as_ref().and_then(|output| output.metadata().ok()) {
            fs::set_permissions(&folder, existing.permissions()).map_err(|cause| self.failed(cause))?;
        }
        Ok(folder)
    }

    pub fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::file("write", self.output.as_ref().unwrap_or(&self.path), cause)
    }

    /// Fills it and syncs it. What is written goes to the disk meanwhile, so that little is left to wait for.
    pub fn filling<T>(&self, fill: impl FnOnce() -> Result<T>) -> Result<T> {
        let (is_filling, ended) = mpsc::channel::<()>();
        let flush = move || {
            while self.output.is_some() && ended.recv_timeout(FLUSH_PAUSE) == Err(RecvTimeoutError::Timeout) {
                self.file.sync_data()?;
            }
            io::Result::Ok(())
        };
        let (filled, flushed) = std::thread::scope(|scope| {
            let flusher = std::thread::Builder::new().spawn_scoped(scope, flush);
            let filled = caught(fill);
            drop(is_filling);
            (filled, flusher.ok().and_then(|flusher| flusher.join().ok()))
        });
        let filled = filled?;
        flushed.transpose().map_err(|cause| self.failed(cause))?;
        self.sync().map(|()| filled)
    }

    pub fn sync(&self) -> Result<()> {
        match (&self.remote, &self.output) {
            (Some(remote), _) => remote.upload(&self.path),
            (None, Some(_)) => self.file.sync_all().map_err(|cause| self.failed(cause)),
            (None, None) => Ok(()),
        }
    }

    pub fn publish(mut self) -> Result<()> {
        if let Some(remote) = self.remote.take() {
            return remote.publish();
        }
        let Some(output) = &self.output else {
            let copied = File::open(&self.path).and_then(|mut staged| io::copy(&mut staged, &mut io::stdout().lock()));
            return match copied {
                Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                    Err(Error::file("write", Path::new("standard output"), cause))
                }
                _ => Ok(()),
            };
        };
        let mut files = Temporary::hold();
        let moved = if self.is_folder {
            swap(&self.path.with_extension("folder"), output)
        } else {
            fs::rename(&self.path, output).map(|()| _ = files.forget(&self.path))
        };
        drop(files);
        moved.map_err(|cause| self.failed(cause))?;
        // Not every system can sync a folder, and the file is in place either way.
        _ = File::open(output.parent().unwrap_or(output)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

/// Puts a folder in the place of another, which ends up in its place. In one move where the system can.
fn swap(staged: &Path, output: &Path) -> io::Result<()> {
    if !output.exists() {
        return fs::rename(staged, output);
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, output, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let old = staged.with_extension("old");
    _ = fs::remove_dir_all(&old);
    fs::rename(output, &old).and_then(|()| fs::rename(staged, output)).and_then(|()| fs::rename(old, staged))
}

impl Drop for Stage {
    fn drop(&mut self) {
        Temporary::hold().remove(&self.path);
    }
}
