//! A file's text, in chunks that end where a record does.

use std::io::Read as _;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Read;
use super::grid::cells::count_lines;
use super::input::Input;
use crate::names::quoted;
use crate::{Error, Result};

/// Small enough that a chunk and its cells stay in the cache.
const CHUNK_BYTES: usize = 1 << 20;

pub const MAX_ROW_BYTES: usize = 64 << 20;

pub struct Chunks<'a> {
    file: &'a Input,
    reader: &'a mut (dyn std::io::Read + Send),
    pub decoding: Decoding,
    /// Read, but not yet handed out.
    rest: Vec<u8>,
    is_at_end: bool,
}

/// What is wrong with a chunk, and at which of its lines.
#[derive(Clone)]
pub struct Fault {
    pub line: usize,
    pub problem: String,
    pub remedy: &'static str,
}

impl Fault {
    pub fn into_error(self, file: &str, first_line: usize) -> Error {
        Error::data(format!("{file} line {}: {}", first_line + self.line, self.problem)).remedy(self.remedy)
    }
}

impl Chunks<'_> {
    pub fn of<T>(file: &Input, read: &Read, take: impl FnOnce(Chunks) -> Result<T>) -> Result<T> {
        let decoding = Decoding::of(read)?;
        file.unpacked(|bytes| {
            let mut decoder = DecodeReaderBytesBuilder::new();
            let mut reader =
                decoder.encoding(decoding.0).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes);
            take(Chunks { file, reader: &mut reader, decoding, rest: Vec::new(), is_at_end: false })
        })
    }

    /// The next `count` bytes or more, left in place, and whether the file ends with them.
    pub fn peek(&mut self, count: usize) -> Result<(&[u8], bool)> {
        let wanted = count.saturating_sub(self.rest.len());
        if wanted > 0 && !self.is_at_end {
            self.rest.reserve(wanted.min(2 * CHUNK_BYTES));
            let got = (&mut self.reader).take(wanted as u64).read_to_end(&mut self.rest);
            // Nothing follows a fault.
            self.is_at_end = got.inspect_err(|_| self.end_after(0)).map_err(|cause| self.file.failed(cause))? < wanted;
        }
        Ok((&self.rest, self.is_at_end))
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        let count = count.min(self.peek(count)?.0.len());
        self.rest.drain(..count);
        Ok(())
    }

    /// Takes the file to end after some of the bytes that have been peeked at.
    pub fn end_after(&mut self, count: usize) {
        self.rest.truncate(count);
        self.is_at_end = true;
    }

    /// `last_end` finds where the last whole record of some bytes ends, given that more follow.
    pub fn next(&mut self, last_end: impl Fn(&[u8]) -> Option<usize>) -> Result<Option<Result<Vec<u8>, Fault>>> {
        let mut size = CHUNK_BYTES;
        loop {
            let (bytes, is_at_end) = self.peek(size)?;
            match if is_at_end { Some(bytes.len()) } else { last_end(bytes) } {
                Some(0) => return Ok(None),
                Some(end) => {
                    let rest = self.rest.split_off(end);
                    return Ok(Some(Ok(std::mem::replace(&mut self.rest, rest))));
                }
                None if size < MAX_ROW_BYTES => size *= 2,
                None => {
                    self.end_after(0);
                    let problem = format!("the record is longer than {} MiB", MAX_ROW_BYTES >> 20);
                    let remedy = "look for a quote or a bracket that never closes";
                    return Ok(Some(Err(Fault { line: 0, problem, remedy })));
                }
            }
        }
    }
}

/// The stated encoding, unless it is UTF-8.
#[derive(Clone, Copy)]
pub struct Decoding(Option<&'static Encoding>);

impl Decoding {
    pub fn of(read: &Read) -> Result<Self> {
        let Some(label) = &read.encoding else { return Ok(Self(None)) };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::job(format!("there is no encoding {}", quoted(label)))
                .remedy("use a name such as windows-1252, windows-874, big5, gbk or utf-16le")
                .about(label)
        })?;
        Ok(Self((encoding != encoding_rs::UTF_8).then_some(encoding)))
    }

    /// Decoded bytes as text. The errors of a stated encoding show in them as U+FFFD.
    pub fn text_of(self, bytes: &[u8]) -> Result<&str, Fault> {
        let remedy = "set `encoding` to the file's own, such as windows-1252, windows-874, big5, gbk or utf-16le";
        let fault =
            |at: usize, problem: &str| Fault { line: count_lines(&bytes[..at]), problem: problem.to_owned(), remedy };
        let text =
            simdutf8::compat::from_utf8(bytes).map_err(|error| fault(error.valid_up_to(), "the text is not UTF-8"))?;
        if let Some(at) = memchr::memchr(0, bytes) {
            return Err(fault(at, "there is a NUL byte, so this is not text, or not UTF-8"));
        }
        match self.0.and_then(|_| text.find('\u{fffd}')) {
            Some(at) => Err(fault(at, "the text is not in the stated `encoding`")),
            None => Ok(text),
        }
    }
}
