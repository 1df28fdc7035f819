//! Object storage: `s3://` and `gs://` in the place of a path.

mod bucket;
mod upload;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use tempfile::TempPath;

pub use upload::Upload;

use crate::Temporary;
use crate::error::deepest_cause;
use crate::http::block_on;
use crate::{Error, Result};

const PART_BYTES: u64 = 16 << 20;
const PARTS_AT_ONCE: usize = 4;

pub fn is_object(path: &Path) -> bool {
    path.to_str().is_some_and(|path| path.starts_with("s3://") || path.starts_with("gs://"))
}

/// The size of a file or an object, or `None` if there is none.
pub fn size(path: &Path) -> Result<Option<u64>> {
    if is_object(path) {
        Ok(Object::at(path)?.find()?.map(|found| found.bytes()))
    } else {
        Ok(path.metadata().ok().map(|file| file.len()))
    }
}

/// The text of a small file or object, or `None` if there is none.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let read = |copy: &Path| std::fs::read_to_string(copy).map_err(|cause| Error::file("read", path, cause));
    if is_object(path) {
        Object::at(path)?.find()?.map(|found| read(&found.download()?)).transpose()
    } else {
        path.exists().then(|| read(path)).transpose()
    }
}

/// A place in a bucket, where there may be an object, or several below it.
#[derive(Clone)]
pub struct Object {
    store: Arc<dyn ObjectStore>,
    /// As in `s3://bucket`.
    bucket: String,
    key: Key,
}

/// One version of an object.
#[derive(Clone)]
pub struct Found {
    pub object: Object,
    meta: ObjectMeta,
}

impl Object {
    pub fn at(address: &Path) -> Result<Self> {
        let text = address.to_string_lossy();
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = !bucket.is_empty() && bucket.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        let key = Key::parse(key).ok().filter(|_| is_name).ok_or_else(|| {
            Error::job(format!("{text} is not the address of an object"))
                .remedy("write s3://bucket/key, with no empty, . or .. part")
        })?;
        Ok(Self { store: bucket::open(scheme, bucket)?, bucket: format!("{scheme}://{bucket}"), key })
    }

    pub fn address(&self) -> PathBuf {
        format!("{}/{}", self.bucket, self.key).into()
    }

    pub fn find(&self) -> Result<Option<Found>> {
        match block_on(self.store.head(&self.key)) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            meta => Ok(Some(Found { object: self.clone(), meta: meta.map_err(|cause| self.failed("read", cause))? })),
        }
    }

    /// All objects below it, by name.
    pub fn list(&self) -> Result<Vec<Found>> {
        let found = |meta: ObjectMeta| Found { object: Self { key: meta.location.clone(), ..self.clone() }, meta };
        let listed = block_on(self.store.list(Some(&self.key)).map_ok(found).try_collect::<Vec<_>>());
        let mut listed = listed.map_err(|cause| self.failed("list", cause))?;
        listed.sort_by(|a, b| a.object.key.cmp(&b.object.key));
        Ok(listed)
    }

    pub fn delete(&self) -> Result<()> {
        block_on(self.store.delete(&self.key)).map_err(|cause| self.failed("delete", cause))
    }

    /// A server's refusal is XML, which may quote the request's credentials, so only its message is kept.
    fn failed(&self, action: &str, cause: object_store::Error) -> Error {
        let whole = cause.to_string();
        let message = whole.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>"));
        let cause = message.map_or_else(|| deepest_cause(&cause), |(message, _)| message.to_owned());
        Error::data(format!("cannot {action} {}: {}", self.address().display(), cause.trim_end_matches([' ', ':'])))
            .remedy("check the bucket, its region or endpoint, and the credentials")
    }
}

impl Found {
    pub fn bytes(&self) -> u64 {
        self.meta.size
    }

    /// Changes whenever the object does.
    pub fn version(&self) -> String {
        self.meta.e_tag.clone().unwrap_or_else(|| self.meta.last_modified.to_rfc3339()).replace('"', "")
    }

    /// Copies it to a scratch file, and fails if it is replaced meanwhile.
    pub fn download(&self) -> Result<TempPath> {
        let (Object { store, key, .. }, mut file) = (&self.object, Temporary::file()?);
        let fetch = |start: u64| async move {
            let range = (start..self.bytes().min(start + PART_BYTES)).into();
            let options = GetOptions { range: Some(range), if_match: self.meta.e_tag.clone(), ..GetOptions::default() };
            store.get_opts(key, options).await?.bytes().await
        };
        block_on(async {
            let starts = futures::stream::iter((0..self.bytes()).step_by(PART_BYTES as usize));
            let mut parts = starts.map(fetch).buffered(PARTS_AT_ONCE);
            while let Some(part) = parts.next().await {
                let part = part.map_err(|cause| self.object.failed("read", cause))?;
                file.write_all(&part).map_err(Temporary::failed)?;
            }
            Ok(file.into_temp_path())
        })
    }
}
