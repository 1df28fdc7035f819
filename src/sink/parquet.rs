//! Parquet. Each column of each row group is encoded on its own, in parallel.

use std::fs::File;
use std::io::BufWriter;

use polars::polars_utils::compression::ZstdLevel;
use polars::prelude::*;
use polars_arrow::array::{Array, DictionaryArray, PrimitiveArray, Utf8ViewArray};
use polars_parquet::write::{
    CompressedPage, Compressor, Encoding, ParquetType, Version, WriteOptions, array_to_columns, get_dtype_encoding,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Stage, Write};
use crate::format::NATIVE_TYPES;
use crate::parallel::{in_order, overlapped};
use crate::table::RESPELLED;
use crate::value::{MAX_DIGITS, POWERS_OF_TEN};
use crate::{Error, Result, Table};

/// A row group has at most this many rows, and about this many bytes. Neither depends on the number of threads.
const GROUP_ROWS: usize = 1 << 17;
const GROUP_BYTES: usize = 64 << 20;

/// Faster than zstd's default, for files that are a little larger.
const ZSTD_LEVEL: i32 = 1;

/// The digits of the decimals that Parquet stores in 64 bits.
const SHORT_DIGITS: std::ops::RangeInclusive<usize> = 10..=18;

/// Integers that lie this far apart are stored as differences, which is smaller and far quicker to compress. Those
/// that are closer suit a dictionary, and fastparquet misreads differences of more than 28 bits.
const DELTA_SPANS: std::ops::Range<u64> = 1 << 12..1 << 27;

/// How Parquet's pages are compressed. Naming a codec also keeps to the encodings that the oldest readers know.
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
    schema: Schema,
    options: ParquetWriteOptions,
    may_use_deltas: bool,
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
        Ok(Self {
            schema: names
                .iter()
                .map(|&name| Ok(Field::new(name.into(), stored(table, name)?)))
                .collect::<Result<_>>()?,
            options: ParquetWriteOptions { compression, key_value_metadata, ..Default::default() },
            may_use_deltas: write.compression.is_none(),
        })
    }

    pub fn write(&self, table: &Table, file: &File, stage: &Stage) -> Result<()> {
        let failed = |cause: PolarsError| stage.failed(Error::from(cause).message());
        let mut bytes = BufWriter::new(file);
        let mut writer = self.options.to_writer(&mut bytes).batched(&self.schema).map_err(failed)?;
        let types = writer.parquet_schema().fields().to_vec();
        let table = table.narrowed(self.schema.iter_names().map(PlSmallStr::as_str));
        let row_bytes = (table.bytes() / table.rows().max(1)).max(1).next_power_of_two();
        let group_rows = (GROUP_BYTES / row_bytes).clamp(1, GROUP_ROWS);
        let groups_at_once = (table.work_bytes() / row_bytes / group_rows).clamp(1, rayon::current_num_threads());
        let (mut frames, mut rest) = (table.frames(), table.without_rows()?.collect_all()?);
        let mut load = || {
            let mut groups = Vec::new();
            while groups.len() < groups_at_once {
                while rest.height() < group_rows
                    && let Some(frame) = frames.next()
                {
                    rest.vstack_mut_owned(frame?)?;
                }
                let group;
                (group, rest) = rest.split_at(group_rows.min(rest.height()) as i64);
                groups.push(group);
            }
            groups.retain(|group| group.height() > 0);
            Ok::<_, Error>(groups)
        };
        let mut groups = load()?;
        let encode = || {
            let encode = |group: &DataFrame| Ok((group.height(), self.encode(group, &types)?));
            let (next, encoded) = rayon::join(&mut load, || in_order(groups.par_iter().map(encode)));
            groups = next?;
            encoded.map_err(|error| stage.failed(error.message()))
        };
        overlapped(encode, |(rows, pages)| writer.write_row_group(rows as u64, &pages).map_err(failed))?;
        writer.finish().map_err(failed)?;
        drop(writer);
        bytes.into_inner().map(drop).map_err(|cause| stage.failed(cause))
    }

    /// The pages of each leaf column.
    fn encode(&self, group: &DataFrame, types: &[ParquetType]) -> Result<Vec<Vec<CompressedPage>>> {
        let ParquetWriteOptions { compression, statistics, data_page_size, .. } = self.options;
        let options =
            WriteOptions { compression: compression.into(), statistics, data_page_size, version: Version::V1 };
        let leaves = |((name, dtype), stored): ((&PlSmallStr, &DataType), &ParquetType)| {
            let (values, has_wide_span) = as_stored(group.column(name)?, dtype)?;
            let mut array = values.rechunk_to_arrow(CompatLevel::newest());
            // Where pages end would otherwise depend on how the rows were batched.
            if array.validity().is_some() && array.null_count() == 0 {
                array = array.with_validity(None);
            }
            let mut encodings = get_dtype_encoding(array.dtype());
            if has_wide_span && self.may_use_deltas {
                encodings = vec![Encoding::DeltaBinaryPacked];
            } else if let Some(texts) = array.as_any().downcast_ref() {
                match dictionary(texts)? {
                    Some(dictionary) => array = dictionary,
                    None => encodings = vec![Encoding::Plain],
                }
            }
            let compress = |pages: polars_parquet::write::DynIter<'static, PolarsResult<_>>| {
                let pages = pages.collect::<PolarsResult<Vec<_>>>()?.into_iter().map(Ok);
                let pages: Result<_, _> = Compressor::new_from_vec(pages, options.compression, Vec::new()).collect();
                Ok(pages.map_err(PolarsError::from)?)
            };
            array_to_columns(array, stored.clone(), options, &encodings)?.into_iter().map(compress).collect()
        };
        let columns: Vec<_> = self.schema.iter().zip(types).collect();
        Ok(in_order::<Vec<_>>(columns.into_par_iter().map(leaves))?.into_iter().flatten().collect())
    }
}

/// `None` as soon as the texts prove to be mostly distinct.
fn dictionary(texts: &Utf8ViewArray) -> Result<Option<ArrayRef>> {
    const SAMPLE: usize = 4096;
    let (mut known, mut keys) = (hashbrown::HashMap::<&str, u32>::new(), Vec::with_capacity(texts.len()));
    // A short text is whole in its view, which is quicker to compare.
    let (mut short, mut distinct) = (hashbrown::HashMap::<u128, u32>::new(), Vec::new());
    let mut present = 0;
    for (text, view) in texts.iter().zip(texts.views().iter()) {
        if present == SAMPLE && 10 * distinct.len() > 9 * SAMPLE {
            return Ok(None);
        }
        let Some(text) = text else {
            keys.push(0);
            continue;
        };
        let next = distinct.len() as u32;
        let key = *if view.is_inline() {
            short.entry(view.as_u128()).or_insert(next)
        } else {
            known.entry(text).or_insert(next)
        };
        distinct.extend((key as usize == distinct.len()).then_some(text));
        keys.push(key);
        present += 1;
    }
    if distinct.is_empty() || 4 * distinct.len() > 3 * present {
        return Ok(None);
    }
    let keys = PrimitiveArray::from_vec(keys).with_validity(texts.validity().cloned());
    Ok(Some(DictionaryArray::try_from_keys(keys, Utf8ViewArray::from_slice_values(distinct).boxed(), false)?.boxed()))
}

/// What is stored as 64-bit integers becomes those. Also says whether they suit differences.
fn as_stored(values: &Column, dtype: &DataType) -> Result<(Column, bool)> {
    let integers = match dtype {
        DataType::Decimal(digits, _) if SHORT_DIGITS.contains(digits) => {
            let mut shortened = Vec::with_capacity(values.len());
            let digits = values.decimal()?.physical();
            digits
                .downcast_iter()
                .for_each(|array| shortened.extend(array.values().iter().map(|&digits| digits as i64)));
            Int64Chunked::from_vec_validity(values.name().clone(), shortened, digits.rechunk_validity())
        }
        DataType::Int64 | DataType::Datetime(..) => values.to_physical_repr().i64()?.rechunk().into_owned(),
        _ => return Ok((values.clone(), false)),
    };
    let is_wide = integers.min_max().is_some_and(|(least, most)| DELTA_SPANS.contains(&most.abs_diff(least)));
    Ok((integers.into_column(), is_wide))
}

/// A decimal that states no precision of its own gets 18 digits if they leave half for its whole part and hold it.
fn stored(table: &Table, name: &str) -> Result<DataType> {
    let dtype = table.dtype(name)?;
    let &DataType::Decimal(MAX_DIGITS, scale @ ..=9) = dtype else { return Ok(dtype.clone()) };
    let is_short = table.largest_digits(name)? < POWERS_OF_TEN[*SHORT_DIGITS.end()];
    Ok(if is_short { DataType::Decimal(*SHORT_DIGITS.end(), scale) } else { dtype.clone() })
}
