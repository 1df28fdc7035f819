//! An object that is sent in parts, and that nobody sees until it is completed.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use object_store::{MultipartUpload, ObjectStoreExt};

use super::{Object, PART_BYTES, PARTS_AT_ONCE};
use crate::http::block_on;
use crate::{Error, Result};

const MAX_PARTS: u64 = 10_000;

/// Its parts are removed if it is dropped unfinished.
pub struct Upload {
    object: Object,
    parts: Option<Box<dyn MultipartUpload>>,
}

impl Upload {
    pub fn send(object: Object, path: &Path) -> Result<Self> {
        let unreadable = |cause| Error::file("read", path, cause);
        let file = File::open(path).map_err(unreadable)?;
        let bytes = file.metadata().map_err(unreadable)?.len();
        let part_bytes = PART_BYTES.max(bytes.div_ceil(MAX_PARTS));
        let failed = |cause| object.failed("write", cause);
        let parts = block_on(object.store.put_multipart(&object.key)).map_err(failed)?;
        let mut upload = Self { object: object.clone(), parts: None };
        let parts = upload.parts.insert(parts);
        block_on(async {
            let mut sending = FuturesUnordered::new();
            for _ in 0..bytes.div_ceil(part_bytes).max(1) {
                let mut part = Vec::new();
                (&file).take(part_bytes).read_to_end(&mut part).map_err(unreadable)?;
                sending.push(parts.put_part(part.into()));
                if sending.len() == PARTS_AT_ONCE {
                    sending.next().await.transpose().map_err(failed)?;
                }
            }
            while sending.next().await.transpose().map_err(failed)?.is_some() {}
            Ok::<_, Error>(())
        })?;
        Ok(upload)
    }

    pub fn complete(mut self) -> Result<()> {
        if let Some(parts) = &mut self.parts {
            block_on(parts.complete()).map_err(|cause| self.object.failed("write", cause))?;
        }
        self.parts = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.parts.iter_mut().for_each(|parts| _ = block_on(parts.abort()));
    }
}
