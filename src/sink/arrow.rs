//! Arrow IPC, uncompressed so that readers can map it into memory.

use polars::prelude::*;

use super::Stage;
use crate::table::column;
use crate::{Error, Result, Table};

pub(super) fn write(stage: &Stage, table: &Table) -> Result<()> {
    let plan = table.plan()?.select(table.names().into_iter().map(column).collect::<Vec<_>>());
    let destination = SinkDestination::File { target: SinkTarget::Path(PlRefPath::try_from_path(stage.path())?) };
    let sink = plan.sink(destination, FileWriteFormat::Ipc(IpcWriterOptions::default()), UnifiedSinkArgs::default())?;
    sink.collect_with_engine(Engine::Streaming).map(drop).map_err(|cause| stage.failed(Error::from(cause).message()))
}
