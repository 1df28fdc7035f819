//! Text formats: batches are encoded and compressed in parallel, and written in order.

use std::io::{self, Write};

use polars::prelude::DataFrame;
use rayon::prelude::*;

use super::{Content, Stage};
use crate::Result;
use crate::format::Compression;
use crate::parallel::{in_order, overlapped};
use crate::table::Batch;

/// `encode` also gets whether the batch is the first and the last, and returns a count that is summed.
pub(super) fn write(
    stage: &Stage,
    content: &Content,
    encode: impl Fn(DataFrame, [bool; 2]) -> Result<(Vec<u8>, usize)> + Sync,
) -> Result<usize> {
    let compression = Compression::of(&content.write.path);
    let (table, mut sum) = (content.table.only(&content.table.names()), 0);
    let pack = |(at, batch): (usize, &Batch)| {
        let (bytes, count) = encode(batch.load()?, [at == 0, at + 1 == table.batches().len()])?;
        Ok((compressed(bytes, compression).map_err(|cause| stage.failed(cause))?, count))
    };
    let mut batches = table.batches().iter().enumerate();
    overlapped(
        || in_order(Vec::from_iter(batches.by_ref().take(2 * rayon::current_num_threads())).into_par_iter().map(pack)),
        |(bytes, count): (Vec<u8>, usize)| {
            sum += count;
            stage.file().write_all(&bytes).map_err(|cause| stage.failed(cause))
        },
    )?;
    Ok(sum)
}

/// Each of these formats reads members that follow each other as one.
fn compressed(bytes: Vec<u8>, compression: Option<Compression>) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    match compression {
        None => return Ok(bytes),
        Some(Compression::Gzip) => {
            io::copy(&mut flate2::bufread::GzEncoder::new(&bytes[..], flate2::Compression::new(4)), &mut packed)
        }
        Some(Compression::Bzip2) => {
            io::copy(&mut bzip2::bufread::BzEncoder::new(&bytes[..], Default::default()), &mut packed)
        }
        Some(Compression::Zstd) => return zstd::bulk::compress(&bytes, zstd::DEFAULT_COMPRESSION_LEVEL),
    }?;
    Ok(packed)
}
