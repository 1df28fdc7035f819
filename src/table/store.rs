//! A run's memory budget, and the spilling of what exceeds it.

use std::fs::File;
use std::io::BufWriter;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use polars::prelude::*;
use polars_arrow::array::{BinaryViewArrayGeneric, ViewType};

use super::Batch;
use super::place::Origin;
use crate::{Error, Result, Temporary};

/// The budget of a run whose input is so large that most of it goes to disk in any case.
const STREAMING_BYTES: usize = 128 << 20;

const LEAST_WORK_BYTES: usize = 256 << 10;

pub struct Store {
    memory_bytes: usize,
    budget_bytes: AtomicUsize,
    held_bytes: AtomicUsize,
    origins: Mutex<Vec<Origin>>,
}

/// Part of the budget, given back when dropped.
pub struct Share {
    bytes: usize,
    of: Arc<Store>,
}

impl Share {
    pub(super) fn split_off(&mut self, bytes: usize) -> Self {
        self.bytes -= bytes;
        Self { bytes, of: self.of.clone() }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.held_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

impl Store {
    /// Half of the memory is for batches, and the rest for the steps that work on them.
    pub fn new(memory_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            memory_bytes,
            budget_bytes: (memory_bytes / 2).into(),
            held_bytes: 0.into(),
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

    /// `None` if the budget has no room.
    pub(super) fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Share> {
        let share = Share { bytes, of: self.clone() };
        let held = self.held_bytes.fetch_add(bytes, Relaxed) + bytes;
        (bytes == 0 || held <= self.budget_bytes.load(Relaxed)).then_some(share)
    }

    pub fn hold(self: &Arc<Self>, frame: DataFrame) -> Result<Batch> {
        self.hold_in_memory(&frame).map_or_else(|| self.spill(frame), Ok)
    }

    /// `None` if the budget has no room for it.
    pub(super) fn hold_in_memory(self: &Arc<Self>, frame: &DataFrame) -> Option<Batch> {
        let sizes: Vec<_> = frame.columns().iter().map(bytes_of).collect();
        self.reserve(sizes.iter().sum()).map(|share| Batch::held(frame.clone(), sizes, share))
    }

    pub fn spill(self: &Arc<Self>, frame: DataFrame) -> Result<Batch> {
        let (rows, schema, file) = (frame.height(), frame.schema().clone(), Temporary::file()?);
        let sizes = frame.columns().iter().map(bytes_of).collect();
        let mut frame = compacted_frame(frame)?;
        let mut writer = BufWriter::with_capacity(1 << 18, file.as_file());
        let mut ipc = IpcWriter::new(&mut writer).with_compression(Some(IpcCompression::LZ4)).with_parallel(false);
        ipc.finish(&mut frame).map_err(Temporary::failed)?;
        writer.into_inner().map_err(Temporary::failed)?;
        let path = file.into_temp_path();
        Ok(Batch::deferred(self, rows, schema, sizes, move |positions| {
            let file = File::open(&path).map_err(|cause| Error::file("read", &path, cause))?;
            Ok(IpcReader::new(file).with_projection(Some(positions.to_vec())).finish()?.into_columns())
        }))
    }

    pub(super) fn origins(&self) -> std::sync::MutexGuard<'_, Vec<Origin>> {
        self.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn compacted_frame(frame: DataFrame) -> Result<DataFrame> {
    Ok(DataFrame::new(frame.height(), frame.into_columns().into_iter().map(compacted).collect())?)
}

/// Some rows of a column of text share the buffers of all, which would be kept or written whole.
pub(super) fn compacted(values: Column) -> Column {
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

pub(super) fn bytes_of(values: &Column) -> usize {
    match values.dtype() {
        dtype if dtype.is_null() || values.is_empty() => 0,
        // Polars leaves the 16-byte views of text out of its estimate.
        DataType::String => values.as_materialized_series().estimated_size() + 16 * values.len(),
        _ => values.as_materialized_series().estimated_size(),
    }
}
