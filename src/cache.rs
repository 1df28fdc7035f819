//! The folder in which Onefold keeps files of its own, and the hashes that name and verify them.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Error, Result};

/// A folder in the user's own cache, made if need be.
pub(crate) fn cache_folder(within: &Path) -> Result<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder =
        variable("ONEFOLD_CACHE").or_else(|| Some(shared()?.join("onefold"))).unwrap_or(".onefold".into()).join(within);
    let mut private = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
    let made = private.recursive(true).create(&folder);
    made.map_err(|cause| {
        Error::file("make", &folder, cause).remedy("name a folder that may be written in ONEFOLD_CACHE")
    })
    .map(|()| folder)
}

/// A file's hash, in hexadecimal.
pub(crate) fn digest(path: &Path, method: openssl::hash::MessageDigest) -> io::Result<String> {
    let mut hasher = openssl::hash::Hasher::new(method)?;
    io::copy(&mut io::BufReader::with_capacity(1 << 18, std::fs::File::open(path)?), &mut hasher)?;
    Ok(crate::table::hex(&hasher.finish()?))
}

/// A name for the cache that does not give away what it stands for.
pub(crate) fn private_name(facts: &impl Serialize) -> String {
    crate::table::hex(&openssl::sha::sha256(&serde_json::to_vec(facts).unwrap_or_default())[..16])
}
