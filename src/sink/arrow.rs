//! Arrow IPC, uncompressed so that readers can map it into memory.

use polars::prelude::*;

use super::Stage;
use crate::{Error, Result, Table};

pub(super) fn write(stage: &Stage, table: &Table) -> Result<()> {
    let plan = table.narrowed(table.names()).plan()?;
    let destination = SinkDestination::File { target: SinkTarget::Path(PlRefPath::try_from_path(stage.path())?) };
    let sink = plan.sink(destination, FileWriteFormat::Ipc(IpcWriterOptions::default()), UnifiedSinkArgs::default())?;
    let written = sink.collect_with_engine(Engine::Streaming).map(drop).map_err(Error::from);
    written.map_err(|error| if error.is_of_reading() { error } else { stage.failed(error.message()) })
}
