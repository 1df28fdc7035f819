//! Parquet and Arrow IPC.

use std::path::Path;

use polars::polars_utils::compression::ZstdLevel;
use polars::prelude::*;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Stage, Write};
use crate::format::NATIVE_TYPES;
use crate::table::{RESPELLED, column};
use crate::value::{MAX_DIGITS, POWERS_OF_TEN};
use crate::{Error, Result, Table};

/// Fixed, so that the file's bytes do not depend on the number of threads.
const ROW_GROUP_ROWS: usize = 1 << 17;

/// Twice as fast as zstd's default, for files a few percent larger.
const ZSTD_LEVEL: i32 = 1;

/// The digits of a decimal that Parquet stores in 64 bits rather than 128.
const SHORT_DIGITS: usize = 18;

/// How Parquet's pages are compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Codec {
    #[default]
    Zstd,
    Snappy,
    Gzip,
    Lz4,
    Brotli,
    #[serde(alias = "uncompressed")]
    None,
}

/// The columns and the options that all files of one output share.
pub(super) struct Parquet {
    columns: Vec<Expr>,
    options: Arc<ParquetWriteOptions>,
}

impl Parquet {
    pub fn new(table: &Table, names: &[&str], write: &Write) -> Result<Self> {
        let compression = match write.compression.unwrap_or_default() {
            Codec::Zstd => ParquetCompression::Zstd(Some(ZstdLevel::try_new(ZSTD_LEVEL)?)),
            Codec::Snappy => ParquetCompression::Snappy,
            Codec::Gzip => ParquetCompression::Gzip(None),
            Codec::Lz4 => ParquetCompression::Lz4Raw,
            Codec::Brotli => ParquetCompression::Brotli(None),
            Codec::None => ParquetCompression::Uncompressed,
        };
        let mut natives = table.traits.natives.clone();
        natives.retain(|_, native| native != RESPELLED);
        let natives = serde_json::to_string(&natives).ok().filter(|_| !natives.is_empty());
        let key_value_metadata =
            natives.map(|natives| KeyValueMetadata::from_static(vec![(NATIVE_TYPES.to_owned(), natives)]));
        let options = ParquetWriteOptions {
            compression,
            row_group_size: Some(ROW_GROUP_ROWS),
            key_value_metadata,
            ..Default::default()
        };
        Ok(Self {
            columns: names.iter().map(|name| stored(table, name)).collect::<Result<_>>()?,
            options: options.into(),
        })
    }

    pub fn write(&self, table: &Table, path: &Path, stage: &Stage) -> Result<()> {
        sink(table.plan()?.select(&self.columns), FileWriteFormat::Parquet(self.options.clone()), path, stage)
    }
}

/// Uncompressed, so that readers can map it into memory.
pub(super) fn write_arrow(stage: &Stage, table: &Table) -> Result<()> {
    let columns: Vec<_> = table.names().into_iter().map(column).collect();
    sink(table.plan()?.select(columns), FileWriteFormat::Ipc(IpcWriterOptions::default()), stage.path(), stage)
}

fn sink(plan: LazyFrame, format: FileWriteFormat, path: &Path, stage: &Stage) -> Result<()> {
    let destination = SinkDestination::File { target: SinkTarget::Path(PlRefPath::try_from_path(path)?) };
    let sink = plan.sink(destination, format, UnifiedSinkArgs::default())?;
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
