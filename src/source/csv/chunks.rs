//! A file's text, in chunks that end where a row does.

use std::fs::File;
use std::io::Read as _;

use encoding_rs::Encoding;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::cells::{Dialect, count_lines};
use crate::source::files::Input;
use crate::{Error, Result};

/// Small enough that a chunk and its cells stay in the cache.
const CHUNK_BYTES: usize = 1 << 20;

pub const MAX_ROW_BYTES: usize = 64 << 20;

pub struct Chunks<'a> {
    file: &'a Input,
    reader: DecodeReaderBytes<File, Vec<u8>>,
    /// Read, but not yet handed out.
    rest: Vec<u8>,
    is_at_end: bool,
}

/// What is wrong with a chunk, and at which of its lines.
pub struct Fault {
    pub line: usize,
    pub problem: String,
    pub remedy: &'static str,
}

impl Fault {
    pub fn into_error(self, file: &Input, first_line: usize) -> Error {
        Error::data(format!("{} line {}: {}", file.name, first_line + self.line, self.problem)).remedy(self.remedy)
    }
}

impl<'a> Chunks<'a> {
    pub fn open(file: &'a Input, encoding: Option<&'static Encoding>) -> Result<Self> {
        let bytes = File::open(&file.path).map_err(|cause| Error::file("read", &file.path, cause))?;
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        Ok(Self { file, reader, rest: Vec::new(), is_at_end: false })
    }

    /// The next `count` bytes or more, left in place, and whether the file ends with them.
    pub fn peek(&mut self, count: usize) -> Result<(&[u8], bool)> {
        let wanted = count.saturating_sub(self.rest.len());
        if wanted > 0 && !self.is_at_end {
            self.rest.reserve(wanted);
            let got = (&mut self.reader).take(wanted as u64).read_to_end(&mut self.rest);
            self.is_at_end = got.map_err(|cause| Error::file("read", &self.file.path, cause))? < wanted;
        }
        Ok((&self.rest, self.is_at_end))
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        let count = count.min(self.peek(count)?.0.len());
        self.rest.drain(..count);
        Ok(())
    }

    pub fn next(&mut self, dialect: Dialect) -> Result<Option<Result<Vec<u8>, Fault>>> {
        let mut size = CHUNK_BYTES;
        loop {
            let (bytes, is_at_end) = self.peek(size)?;
            let end = if is_at_end { Some(bytes.len()) } else { dialect.last_row_end(bytes) };
            match end {
                Some(0) => return Ok(None),
                Some(end) => {
                    let rest = self.rest.split_off(end);
                    return Ok(Some(Ok(std::mem::replace(&mut self.rest, rest))));
                }
                None if size < MAX_ROW_BYTES => size *= 2,
                None => {
                    (self.rest, self.is_at_end) = (Vec::new(), true);
                    let problem = format!("the row is longer than {} MiB", MAX_ROW_BYTES >> 20);
                    return Ok(Some(Err(Fault { line: 0, problem, remedy: "look for a quote that never closes" })));
                }
            }
        }
    }
}

/// The bytes as text. `is_decoded` if they came from a stated encoding, whose errors show as U+FFFD.
pub fn text_of(bytes: &[u8], is_decoded: bool) -> Result<&str, Fault> {
    let fault = |at: usize, problem: &str, remedy| Fault {
        line: count_lines(&bytes[..at]),
        problem: problem.to_owned(),
        remedy,
    };
    let name_encoding = "set `encoding` to the file's own, such as windows-1252, windows-874, big5, gbk or utf-16le";
    let text =
        str::from_utf8(bytes).map_err(|error| fault(error.valid_up_to(), "the text is not UTF-8", name_encoding))?;
    if let Some(at) = memchr::memchr(0, bytes) {
        return Err(fault(at, "there is a NUL byte, so this is not text, or not UTF-8", name_encoding));
    }
    match is_decoded.then(|| text.find('\u{fffd}')).flatten() {
        Some(at) => Err(fault(at, "the text is not in the stated `encoding`", name_encoding)),
        None => Ok(text),
    }
}
