//! The files that users keep from one run to the next, each of which states its format.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, Result, objects};

/// `None` if there is no such file. `unusable` words a problem with it.
pub fn read_json<T: DeserializeOwned>(path: &Path, latest: u64, unusable: impl Fn(&str) -> Error) -> Result<Option<T>> {
    let Some(text) = objects::read_text(path)? else { return Ok(None) };
    let json: serde_json::Value = serde_json::from_str(&text).map_err(|cause| unusable(&cause.to_string()))?;
    if let Some(version) = json["format_version"].as_u64().filter(|&version| version > latest) {
        return Err(too_new(version, latest, unusable));
    }
    serde_json::from_value(json).map(Some).map_err(|cause| unusable(&cause.to_string()))
}

pub fn too_new<T: std::fmt::Display>(version: T, latest: T, unusable: impl Fn(&str) -> Error) -> Error {
    unusable(&format!("its format is {version}, and this Onefold reads up to {latest}")).remedy("upgrade Onefold")
}
