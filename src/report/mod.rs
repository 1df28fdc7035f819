//! The run report: one page that works offline.
//!
//! A run gathers small findings as it goes. What is private is blanked only at the end, when it is known where each
//! private column has gone.

mod charts;
mod consolidation;
mod effect;
mod graph;
mod page;
mod privacy;
mod sample;

use std::path::Path;

use openssl::hash::MessageDigest;
use serde::Serialize;

pub(crate) use charts::Drawing;
pub use charts::{Chart, ChartKind};
pub(crate) use consolidation::{Consolidation, Insight, SIDES};
pub(crate) use effect::Effect;
pub(crate) use page::{Run, render};
pub(crate) use sample::Sample;

use crate::cache::digest;
use crate::{Error, Result, Table};

/// What the report shows of one table.
#[derive(Default, Serialize)]
pub(crate) struct Findings {
    pub name: String,
    pub inputs: Vec<Fingerprint>,
    /// For the origin, and then for each step.
    pub effects: Vec<Effect>,
    pub rejects: Option<sample::Rejects>,
    pub consolidation: Option<Consolidation>,
}

impl Findings {
    pub fn add_rejects(&mut self, rejects: &[crate::context::Reject]) {
        self.rejects = (!rejects.is_empty()).then(|| sample::Rejects::of(rejects));
    }
}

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
