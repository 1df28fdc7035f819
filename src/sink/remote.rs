//! An output in object storage: uploaded once it is written, and completed when the run publishes.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::format::{PART_FILE, partition_of};
use crate::objects::{Object, Upload};
use crate::{Error, Result, Temporary};

pub struct Remote {
    object: Object,
    /// Where partitions are written first.
    folder: Option<TempDir>,
    uploads: Mutex<Vec<Upload>>,
    /// The partitions of an earlier run that this one lacks.
    stale: Mutex<Vec<Object>>,
}

impl Remote {
    pub fn new(address: &Path, is_folder: bool) -> Result<Self> {
        let folder = is_folder.then(Temporary::folder).transpose()?;
        Ok(Self { object: Object::at(address)?, folder, uploads: Mutex::default(), stale: Mutex::default() })
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(TempDir::path)
    }

    pub fn upload(&self, file: &Path) -> Result<()> {
        let mut uploads = self.uploads.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(folder) = self.folder() else {
            return Upload::send(self.object.clone(), file).map(|upload| uploads.push(upload));
        };
        let (root, mut stale) =
            (self.object.address(), Vec::from_iter(self.object.list()?.into_iter().map(|found| found.object)));
        let is_ours = |object: &&Object| {
            let (address, is_partition) =
                (object.address(), |part: &std::ffi::OsStr| part.to_str().and_then(partition_of).is_some());
            let within = address.strip_prefix(&root).unwrap_or(&address);
            within.ends_with(PART_FILE) && within.parent().into_iter().flatten().all(is_partition)
        };
        if let Some(stranger) = stale.iter().find(|object| !is_ours(object)) {
            return Err(Error::data(format!("replacing the folder would delete {}", stranger.address().display()))
                .remedy("move it away, or write to a folder of its own"));
        }
        let (mut open, mut written) = (vec![PathBuf::new()], std::collections::HashSet::new());
        while let Some(within) = open.pop() {
            let path = folder.join(&within);
            if let Ok(entries) = path.read_dir() {
                open.extend(entries.flatten().map(|entry| within.join(entry.file_name())));
            } else {
                let object = Object::at(&root.join(within))?;
                written.insert(object.address());
                uploads.push(Upload::send(object, &path)?);
            }
        }
        stale.retain(|old| !written.contains(&old.address()));
        *self.stale.lock().unwrap_or_else(PoisonError::into_inner) = stale;
        Ok(())
    }

    pub fn publish(self) -> Result<()> {
        self.uploads.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().try_for_each(Upload::complete)?;
        self.stale.into_inner().unwrap_or_else(PoisonError::into_inner).iter().try_for_each(Object::delete)
    }
}
