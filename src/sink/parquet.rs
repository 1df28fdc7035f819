//! Parquet, compressed with zstd.

use polars::prelude::*;

use super::Stage;
use crate::table::column;
use crate::{Error, Result, Table};

/// Fixed, so that the file's bytes do not depend on the number of threads.
const ROW_GROUP_ROWS: usize = 1 << 17;

pub(super) fn write(stage: &Stage, table: &Table) -> Result<()> {
    let options = ParquetWriteOptions { row_group_size: Some(ROW_GROUP_ROWS), ..Default::default() };
    let plan = table.plan()?.select(table.names().into_iter().map(column).collect::<Vec<_>>());
    let destination = SinkDestination::File { target: SinkTarget::Path(PlRefPath::try_from_path(stage.path())?) };
    let sink = plan.sink(destination, FileWriteFormat::Parquet(Arc::new(options)), UnifiedSinkArgs::default())?;
    sink.collect_with_engine(Engine::Streaming).map(drop).map_err(|cause| stage.failed(Error::from(cause).message()))
}
