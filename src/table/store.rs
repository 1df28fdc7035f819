//! Holds a run's batches: in memory up to a budget, and on disk past it.

use std::fs::File;
use std::io::BufWriter;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use polars::prelude::*;
use polars_arrow::array::{BinaryViewArrayGeneric, ViewType};
use tempfile::TempPath;

use super::place::Origin;
use crate::{Error, Result, Temporary};

/// The budget of a run whose input is so large that most of it goes to disk in any case.
const STREAMING_BYTES: usize = 128 << 20;

const LEAST_WORK_BYTES: usize = 256 << 10;

pub struct Store {
    memory_bytes: usize,
    budget_bytes: AtomicUsize,
    held_bytes: Arc<AtomicUsize>,
    origins: Mutex<Vec<Origin>>,
}

impl Store {
    /// Half of the memory is for batches, and the rest for the steps that work on them.
    pub fn new(memory_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            memory_bytes,
            budget_bytes: (memory_bytes / 2).into(),
            held_bytes: Arc::default(),
            origins: Mutex::default(),
        })
    }

    /// The most rows, in bytes, that a step should sort or group at once. It needs some copies of them.
    pub fn work_bytes(&self) -> usize {
        let spare = self.budget_bytes.load(Relaxed).saturating_sub(self.held_bytes.load(Relaxed));
        spare.clamp(self.memory_bytes / 8, self.memory_bytes / 4).max(LEAST_WORK_BYTES)
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.held_bytes.load(Relaxed) + bytes <= self.budget_bytes.load(Relaxed)
    }

    /// Most of an input that is larger than the budget spills. Filling the memory first would gain little, and would
    /// take it from the system's cache of the spilled files.
    pub fn expect(&self, input_bytes: u64) {
        if input_bytes > self.budget_bytes.load(Relaxed) as u64 {
            self.budget_bytes.fetch_min(STREAMING_BYTES, Relaxed);
        }
    }

    pub fn hold(&self, frame: DataFrame) -> Result<Batch> {
        let (rows, bytes, schema) = (frame.height(), bytes_of(&frame), frame.schema().clone());
        let share = Share { bytes, of: self.held_bytes.clone() };
        if self.held_bytes.fetch_add(bytes, Relaxed) + bytes > self.budget_bytes.load(Relaxed) && rows > 0 {
            drop(share);
            return Self::spill(frame);
        }
        Ok(Batch { rows, bytes, schema, content: Arc::new(Content::Memory { frame, _share: share }) })
    }

    pub fn spill(frame: DataFrame) -> Result<Batch> {
        let (rows, bytes, schema, file) =
            (frame.height(), bytes_of(&frame), frame.schema().clone(), Temporary::file()?);
        let mut frame = DataFrame::new(rows, frame.into_columns().into_iter().map(compacted).collect())?;
        let mut writer = BufWriter::with_capacity(1 << 18, file.as_file());
        let mut ipc = IpcWriter::new(&mut writer).with_compression(Some(IpcCompression::LZ4)).with_parallel(false);
        ipc.finish(&mut frame).map_err(Temporary::failed)?;
        writer.into_inner().map_err(Temporary::failed)?;
        Ok(Batch { rows, bytes, schema, content: Arc::new(Content::Disk(file.into_temp_path())) })
    }

    pub(super) fn origins(&self) -> std::sync::MutexGuard<'_, Vec<Origin>> {
        self.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Some rows of a column of text share the buffers of all, which would be written whole.
fn compacted(values: Column) -> Column {
    fn compact<T: ViewType + ?Sized>(array: &BinaryViewArrayGeneric<T>) -> BinaryViewArrayGeneric<T> {
        if array.total_buffer_len() > array.total_bytes_len() { array.clone().gc() } else { array.clone() }
    }
    let name = values.name().clone();
    match (values.try_str(), values.try_binary()) {
        (Some(texts), _) => StringChunked::from_chunk_iter(name, texts.downcast_iter().map(compact)).into_column(),
        (_, Some(bytes)) => BinaryChunked::from_chunk_iter(name, bytes.downcast_iter().map(compact)).into_column(),
        _ => values,
    }
}

fn bytes_of(frame: &DataFrame) -> usize {
    // Polars leaves the 16-byte views of text out of its estimate.
    let bytes = |values: &Column| match values.dtype() {
        DataType::Null => 0,
        dtype => {
            values.as_materialized_series().estimated_size() + if dtype.is_string() { 16 * values.len() } else { 0 }
        }
    };
    frame.columns().iter().map(bytes).sum()
}

/// Some consecutive rows of a table. Clones share the data.
#[derive(Clone)]
pub struct Batch {
    pub rows: usize,
    pub bytes: usize,
    /// It may name only some of the columns that are stored.
    pub schema: SchemaRef,
    content: Arc<Content>,
}

enum Content {
    Memory { frame: DataFrame, _share: Share },
    Disk(TempPath),
}

/// Part of the budget, given back when dropped.
struct Share {
    bytes: usize,
    of: Arc<AtomicUsize>,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.fetch_sub(self.bytes, Relaxed);
    }
}

impl Batch {
    pub fn load(&self) -> Result<DataFrame> {
        let names = || self.schema.iter_names().cloned();
        let frame = match &*self.content {
            Content::Memory { frame, .. } if frame.width() == self.schema.len() => return Ok(frame.clone()),
            Content::Memory { frame, .. } => frame,
            Content::Disk(path) => {
                let file = File::open(path).map_err(|cause| Error::file("read", path, cause))?;
                &IpcReader::new(file).with_columns(Some(names().map(|name| name.to_string()).collect())).finish()?
            }
        };
        Ok(frame.select(names())?)
    }

    /// The same rows, of which only some columns are ever read. It is not for [`Self::scan`].
    pub(super) fn narrowed(&self, schema: &SchemaRef) -> Self {
        Self { schema: schema.clone(), ..self.clone() }
    }

    /// Spares the copy of a wide frame's list of columns, and so may show more of them than `load`.
    pub(super) fn look<T>(&self, look: impl FnOnce(&DataFrame) -> Result<T>) -> Result<T> {
        match &*self.content {
            Content::Memory { frame, .. } => look(frame),
            Content::Disk(_) => look(&self.load()?),
        }
    }

    /// A plan over batches of one schema, which must outlive it.
    pub(super) fn scan(batches: &[Self]) -> Result<LazyFrame> {
        let mut plans = Vec::new();
        for run in batches.chunk_by(|a, b| a.path().is_some() == b.path().is_some()) {
            plans.push(if run[0].path().is_some() {
                let paths = run.iter().filter_map(Self::path).map(|path| PlRefPath::try_from_path(path));
                let sources = ScanSources::Paths(paths.collect::<PolarsResult<_>>()?);
                LazyFrame::scan_ipc_sources(
                    sources,
                    Default::default(),
                    UnifiedScanArgs { glob: false, ..Default::default() },
                )?
            } else {
                Self::join(run)?.lazy()
            });
        }
        Ok(if plans.len() == 1 { plans.remove(0) } else { concat(plans, UnionArgs::default())? })
    }

    /// One or more batches as a frame, without copying them.
    pub(super) fn join(batches: &[Self]) -> Result<DataFrame> {
        let mut whole = batches[0].load()?;
        for batch in &batches[1..] {
            whole.vstack_mut_owned(batch.load()?)?;
        }
        Ok(whole)
    }

    fn path(&self) -> Option<&TempPath> {
        match &*self.content {
            Content::Memory { .. } => None,
            Content::Disk(path) => Some(path),
        }
    }
}
