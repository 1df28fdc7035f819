//! Text formats: batches are encoded and compressed in parallel, and written in order.

use std::io::{self, Write};

use polars::prelude::DataFrame;
use rayon::prelude::*;

use super::{Content, Stage};
use crate::Result;
use crate::format::Compression;
use crate::table::in_order;

/// `encode` also gets whether the batch is the first and the last, and returns a count that is summed.
pub(super) fn write(
    stage: &Stage,
    content: &Content,
    encode: impl Fn(DataFrame, [bool; 2]) -> Result<(Vec<u8>, usize)> + Sync,
) -> Result<usize> {
    let compression = Compression::of(&content.write.path);
    let (mut frames, mut sum) = (content.table.frames().enumerate(), 0);
    let last = frames.len() - 1;
    let pack = |(at, frame): (usize, Result<DataFrame>)| {
        let (bytes, count) = encode(frame?, [at == 0, at == last])?;
        Ok((compressed(bytes, compression).map_err(|cause| stage.failed(cause))?, count))
    };
    let mut packed: Vec<(Vec<u8>, usize)> = Vec::new();
    loop {
        let wave: Vec<_> = frames.by_ref().take(2 * rayon::current_num_threads()).collect();
        let (written, next) = rayon::join(
            || packed.iter().try_for_each(|(bytes, _)| stage.file().write_all(bytes)),
            || in_order(wave.into_par_iter().map(pack)),
        );
        written.map_err(|cause| stage.failed(cause))?;
        packed = next?;
        sum += packed.iter().map(|(_, count)| count).sum::<usize>();
        if packed.is_empty() {
            return Ok(sum);
        }
    }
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
