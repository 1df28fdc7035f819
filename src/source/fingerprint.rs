//! What a report says of an input.

use std::path::Path;

use openssl::hash::MessageDigest;
use serde::Serialize;

use crate::cache::digest;
use crate::{Error, Result, Table};

/// Tells whether two runs read the same.
#[derive(Serialize)]
pub(crate) struct Fingerprint {
    pub name: String,
    pub bytes: Option<u64>,
    /// With the name of its method.
    pub hash: String,
}

impl Fingerprint {
    pub fn of_file(name: &str, path: &Path) -> Result<Self> {
        let digits = digest(path, MessageDigest::sha256()).map_err(|cause| Error::file("read", path, cause))?;
        Ok(Self {
            name: name.to_owned(),
            bytes: path.metadata().ok().map(|file| file.len()),
            hash: format!("sha256:{digits}"),
        })
    }

    pub fn of_rows(name: String, table: &Table) -> Result<Self> {
        Ok(Self { name, bytes: None, hash: format!("rows:{:016x}", table.row_hash()?) })
    }
}
