//! A Parquet file as deferred batches: a column of a row group is decoded when a step or a sink asks for it.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::time::SystemTime;

use polars::prelude::*;
use polars_parquet::read::{
    BasicDecompressor, ColumnChunkMetadata, FileMetadata, Filter, PageReader, column_iter_to_arrays, infer_schema,
};

use super::columnar::{odd_zone, plain, unreadable};
use super::input::Input;
use crate::table::{Batch, Store};
use crate::value::MAX_DIGITS;
use crate::{Error, Result, Table, caught};

/// A larger row group is cut into batches.
const MOST_ROWS: usize = 1 << 18;
const MOST_BYTES: usize = 32 << 20;

/// Each batch reads the whole of its group's compressed columns.
const MOST_CUTS: usize = 16;

struct Reader {
    file: Input,
    stamp: Option<(u64, SystemTime)>,
    metadata: Arc<FileMetadata>,
    fields: Vec<(ArrowField, DataType)>,
}

/// `None` if a row group is too large to read like this, or a decimal too long to be read at all.
pub fn deferred(file: &Input, store: &Arc<Store>) -> Result<Option<Table>> {
    let stamp = file.stamp();
    let metadata = ParquetReader::new(file.open()?).get_metadata()?.clone();
    let mut fields = Vec::new();
    for mut field in infer_schema(&metadata)?.into_iter_values() {
        if let (Some(_), ArrowDataType::Timestamp(unit, _)) = (odd_zone(&field), &field.dtype) {
            field.dtype = ArrowDataType::Timestamp(*unit, Some("UTC".into()));
        }
        let empty = plain(Column::new_empty(field.name.clone(), &DataType::from_arrow_field(&field)))?;
        if is_too_long(empty.dtype()) {
            return Ok(None);
        }
        fields.push((field, empty.dtype().clone()));
    }
    let schema: SchemaRef = Arc::new(fields.iter().map(|(field, dtype)| (field.name.clone(), dtype.clone())).collect());
    let (reader, mut batches) = (Arc::new(Reader { file: file.clone(), stamp, metadata, fields }), Vec::new());
    for (nth, group) in reader.metadata.row_groups.iter().enumerate().filter(|(_, group)| group.num_rows() > 0) {
        let (rows, sizes) = (group.num_rows(), Vec::from_iter((0..schema.len()).map(|at| reader.bytes(nth, at))));
        let cuts = rows.div_ceil(MOST_ROWS).max(sizes.iter().sum::<usize>().div_ceil(MOST_BYTES));
        if cuts > MOST_CUTS {
            return Ok(None);
        }
        for start in (0..rows).step_by(rows.div_ceil(cuts)) {
            let (reader, ours) = (reader.clone(), start..rows.min(start + rows.div_ceil(cuts)));
            let sizes = sizes.iter().map(|bytes| bytes / cuts).collect();
            batches.push(Batch::deferred(store, ours.len(), schema.clone(), sizes, move |positions| {
                reader.read(nth, &ours, positions)
            }));
        }
    }
    batches.push(store.hold(DataFrame::empty_with_arc_schema(schema))?);
    Table::from_batches(store, batches).map(Some)
}

fn is_too_long(dtype: &DataType) -> bool {
    match dtype {
        DataType::Decimal(digits, _) => *digits > MAX_DIGITS,
        DataType::Struct(fields) => fields.iter().any(|field| is_too_long(field.dtype())),
        _ => dtype.inner_dtype().is_some_and(is_too_long),
    }
}

impl Reader {
    fn leaves(&self, group: usize, at: usize) -> impl Iterator<Item = &ColumnChunkMetadata> {
        self.metadata.row_groups[group].columns_under_root_iter(&self.fields[at].0.name).into_iter().flatten()
    }

    /// About what a column takes once it is decoded.
    fn bytes(&self, group: usize, at: usize) -> usize {
        let rows = self.metadata.row_groups[group].num_rows();
        let stored = || self.leaves(group, at).map(|leaf| leaf.uncompressed_size().max(0) as usize).sum::<usize>();
        match &self.fields[at].1 {
            DataType::Decimal(..) => 16 * rows,
            dtype if dtype.is_primitive_numeric() || dtype.is_temporal() || dtype.is_bool() => 8 * rows,
            _ => 16 * rows + stored(),
        }
    }

    fn read(&self, group: usize, rows: &Range<usize>, positions: &[usize]) -> Result<Vec<Column>> {
        let columns = caught(|| {
            let file = self.file.open()?;
            positions.iter().map(|&at| self.decode(&file, group, rows, at)).collect()
        });
        if self.file.stamp() != self.stamp {
            return Err(self.file.changed());
        }
        columns.map_err(|error| unreadable(&self.file, &error))
    }

    fn decode(&self, mut file: &File, group: usize, rows: &Range<usize>, at: usize) -> Result<Column> {
        let (mut pages, mut types) = (Vec::new(), Vec::new());
        for leaf in self.leaves(group, at) {
            let Range { start, end } = leaf.byte_range();
            let mut bytes = Vec::with_capacity((end - start).min(self.file.bytes) as usize);
            file.seek(SeekFrom::Start(start))
                .and_then(|_| file.take(end - start).read_to_end(&mut bytes))
                .map_err(|cause| self.file.failed(cause))?;
            let compressed = PageReader::new(Cursor::new(bytes.into()), leaf, Vec::new(), usize::MAX);
            pages.push(BasicDecompressor::new(compressed, Vec::new()));
            types.push(&leaf.descriptor().descriptor.primitive_type);
        }
        let (field, dtype) = &self.fields[at];
        if pages.is_empty() {
            return Ok(Column::full_null(field.name.clone(), rows.len(), dtype));
        }
        let (arrays, _) = column_iter_to_arrays(pages, types, field.clone(), Some(Filter::Range(rows.clone())))?;
        let values = plain(Series::try_from((field, arrays))?.into_column())?;
        if values.len() != rows.len() {
            return Err(Error::data(format!("column {} lacks some rows", field.name)));
        }
        Ok(if values.dtype() == dtype { values } else { values.strict_cast(dtype)? })
    }
}
