//! Parquet, compressed with zstd.

use polars::polars_utils::compression::ZstdLevel;
use polars::prelude::*;

use super::Stage;
use crate::table::column;
use crate::value::{MAX_DIGITS, POWERS_OF_TEN};
use crate::{Error, Result, Table};

/// Fixed, so that the file's bytes do not depend on the number of threads.
const ROW_GROUP_ROWS: usize = 1 << 17;

/// Twice as fast as zstd's default, for files a few percent larger.
const ZSTD_LEVEL: i32 = 1;

/// The digits of a decimal that Parquet stores in 64 bits rather than 128.
const SHORT_DIGITS: usize = 18;

pub(super) fn write(stage: &Stage, table: &Table) -> Result<()> {
    let compression = ParquetCompression::Zstd(Some(ZstdLevel::try_new(ZSTD_LEVEL)?));
    let options = ParquetWriteOptions { compression, row_group_size: Some(ROW_GROUP_ROWS), ..Default::default() };
    let plan =
        table.plan()?.select(table.names().into_iter().map(|name| stored(table, name)).collect::<Result<Vec<_>>>()?);
    let destination = SinkDestination::File { target: SinkTarget::Path(PlRefPath::try_from_path(stage.path())?) };
    let sink = plan.sink(destination, FileWriteFormat::Parquet(Arc::new(options)), UnifiedSinkArgs::default())?;
    sink.collect_with_engine(Engine::Streaming).map(drop).map_err(|cause| stage.failed(Error::from(cause).message()))
}

/// A decimal that states no precision of its own gets 18 digits if they leave half for its whole part and hold it.
fn stored(table: &Table, name: &str) -> Result<Expr> {
    let &DataType::Decimal(MAX_DIGITS, scale @ ..=9) = table.dtype(name)? else { return Ok(column(name)) };
    let is_short = |digits: &i128| digits.abs() < POWERS_OF_TEN[SHORT_DIGITS];
    let all_short = table.survey(|frame, _| {
        Ok(frame
            .column(name)?
            .decimal()?
            .physical()
            .downcast_iter()
            .all(|array| array.non_null_values_iter().all(|digits| is_short(&digits))))
    })?;
    if all_short.contains(&false) {
        return Ok(column(name));
    }
    Ok(column(name).map(
        move |values| {
            Ok(values.decimal()?.physical().clone().into_decimal_unchecked(SHORT_DIGITS, scale).into_column())
        },
        move |_, field| Ok(Field::new(field.name().clone(), DataType::Decimal(SHORT_DIGITS, scale))),
    ))
}
