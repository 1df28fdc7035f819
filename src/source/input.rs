//! One file to read, unpacked if it is compressed or inside a zip.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::TempPath;
use zip::ZipArchive;

use super::files::Listed;
use crate::format::{Compression, STANDARD_STREAM, is_zip};
use crate::{Context, Error, Format, Result, Temporary};

/// Real data seldom shrinks a hundredfold. An archive may expand this many times, and always to the size below.
const MAX_EXPANSION: u64 = 500;
const FREE_BYTES: u64 = 256 << 20;

/// A file that can be read more than once.
#[derive(Clone)]
pub struct Input {
    /// As messages show it.
    pub name: String,
    pub path: PathBuf,
    pub format: Format,
    /// Its size, as far as that is known without unpacking it.
    pub bytes: u64,
    /// Its number in the zip at `path`.
    member: Option<usize>,
    /// What [`Self::mentions`] has found so far.
    mentioned: Arc<Mutex<HashMap<[&'static str; 2], bool>>>,
    _spooled: Option<Arc<TempPath>>,
}

impl Input {
    /// The file, or the files in it. What can be read only once, such as a pipe, is copied to a scratch file.
    pub fn all(file: Listed, stated: Option<Format>, context: &Context) -> Result<Vec<Self>> {
        let (path, _spooled) = match &file.object {
            Some(found) => found.download().map(|copy| (copy.to_path_buf(), Some(Arc::new(copy))))?,
            None => (file.path, None),
        };
        let bytes = path.metadata().map_or(0, |file| file.len());
        let mut input = Self {
            name: file.name,
            path,
            format: Format::Csv,
            bytes,
            member: None,
            mentioned: Arc::default(),
            _spooled,
        };
        if input.name == STANDARD_STREAM {
            input = input.spooled(&mut io::stdin().lock())?;
        } else if !input.path.is_file() {
            input = input.spooled(&mut input.open()?)?;
        }
        let is_archive = is_zip(Path::new(&input.name));
        let finish = |input: Self| {
            let input = Self { format: Format::of(Path::new(&input.name), stated)?, ..input };
            let is_packed = input.member.is_some() || Compression::of(Path::new(&input.name)).is_some();
            if is_packed && !input.format.is_text() { input.unpacked(|bytes| input.spooled(bytes)) } else { Ok(input) }
        };
        if is_archive { input.members(stated, context)? } else { vec![input] }.into_iter().map(finish).collect()
    }

    /// What a change to the file changes.
    pub fn stamp(&self) -> Option<(u64, std::time::SystemTime)> {
        self.path.metadata().ok().and_then(|file| Some((file.len(), file.modified().ok()?)))
    }

    pub fn changed(&self) -> Error {
        Error::data(format!("{} changed while it was being read", self.name)).remedy("run again once it is complete")
    }

    /// That of its zip, if it is in one.
    pub fn stored_name(&self) -> &str {
        let end = self.name.to_ascii_lowercase().find(".zip/").filter(|_| self.member.is_some());
        end.map_or(&self.name, |end| &self.name[..end + 4])
    }

    /// A guess, where it is compressed.
    pub fn unpacked_bytes(&self) -> u64 {
        const USUAL_EXPANSION: u64 = 6;
        let is_packed = !self.format.is_text() || Compression::of(Path::new(&self.name)).is_some();
        self.bytes * if is_packed && self.format != Format::Arrow { USUAL_EXPANSION } else { 1 }
    }

    pub fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|cause| Error::file("read", &self.path, cause))
    }

    fn spooled(&self, bytes: &mut dyn Read) -> Result<Self> {
        let mut spool = Temporary::file()?;
        let bytes = io::copy(bytes, &mut spool).map_err(|cause| self.failed(cause))?;
        let (path, spooled) = (spool.path().to_owned(), Some(Arc::new(spool.into_temp_path())));
        Ok(Self { path, bytes, member: None, mentioned: Arc::default(), _spooled: spooled, ..self.clone() })
    }

    fn archive(&self) -> Result<ZipArchive<BufReader<File>>> {
        ZipArchive::new(BufReader::new(self.open()?)).map_err(|cause| self.damaged(cause))
    }

    /// By name. A README is no table.
    fn members(&self, stated: Option<Format>, context: &Context) -> Result<Vec<Self>> {
        let (mut archive, mut members) = (self.archive()?, Vec::new());
        check_expansion(&self.name, &mut archive)?;
        for at in 0..archive.len() {
            let member = archive.by_index_raw(at).map_err(|cause| self.damaged(cause))?;
            let name = member.name().map_err(|cause| self.damaged(cause))?;
            if member.is_file() && !name.split('/').any(|part| part.starts_with('.') || part == "__MACOSX") {
                let name = format!("{}/{name}", self.name);
                members.push(Self { name, bytes: member.size(), member: Some(at), ..self.clone() });
            }
        }
        members.sort_by(|a, b| a.name.cmp(&b.name));
        let rank = |member: &Self| match Format::of(Path::new(&member.name), None) {
            Ok(format) if stated.is_some_and(|stated| stated != format) => 0,
            Ok(_) => {
                3 - u8::from(
                    ["readme", "licen", "notes.txt"]
                        .iter()
                        .any(|word| member.name[self.name.len()..].to_lowercase().contains(word)),
                )
            }
            Err(_) => u8::from(stated.is_some()),
        };
        let best = members.iter().map(rank).max().filter(|&best| best > 0).ok_or_else(|| {
            Error::data(format!("{} holds no file of a known format", self.name)).remedy("set `format`, or unpack it")
        })?;
        let (tables, others): (Vec<_>, Vec<_>) = members.into_iter().partition(|member| rank(member) == best);
        others.iter().for_each(|other| context.note(format!("skipped {}", other.name)));
        Ok(tables)
    }

    /// Refuses a workbook that is too large once unpacked.
    pub fn check_workbook(&self) -> Result<()> {
        self.archive().map_or(Ok(()), |mut archive| check_expansion(&self.name, &mut archive))
    }

    /// Whether any such part of a workbook in a zip has this text in its XML. Far faster than parsing it.
    pub fn mentions(&self, part: &'static str, text: &'static str) -> bool {
        let mut known = self.mentioned.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry([part, text]).or_insert_with(|| self.search(part, text))
    }

    fn search(&self, part: &str, text: &str) -> bool {
        let Ok(mut archive) = self.archive() else { return false };
        let finder = memchr::memmem::Finder::new(text);
        (0..archive.len()).any(|at| {
            let Ok(mut member) = archive.by_index(at) else { return false };
            let (is_wanted, mut block) = (member.name().is_ok_and(|name| name.contains(part)), Vec::new());
            while is_wanted && (&mut member).take(1 << 18).read_to_end(&mut block).is_ok_and(|count| count > 0) {
                if finder.find(&block).is_some() {
                    return true;
                }
                block.drain(..block.len().saturating_sub(text.len()));
            }
            false
        })
    }

    /// Gives the bytes to `read`. Compression is told from the first of them, whatever the name.
    pub fn unpacked<T>(&self, read: impl FnOnce(&mut (dyn Read + Send)) -> Result<T>) -> Result<T> {
        let mut archive;
        let packed: Box<dyn Read + Send> = match self.member {
            Some(at) => {
                archive = self.archive()?;
                Box::new(archive.by_index(at).map_err(|cause| self.damaged(cause))?)
            }
            None => Box::new(self.open()?),
        };
        let mut packed = BufReader::with_capacity(1 << 16, packed);
        let start = packed.fill_buf().map_err(|cause| self.failed(cause))?;
        let bytes: Box<dyn Read + Send> = match Compression::starting(start) {
            Some(compression) => compression.reader(packed).map_err(|cause| self.damaged(cause))?,
            None if start.len() < 10 && Compression::of(Path::new(&self.name)).is_some() => {
                return Err(self.damaged("it ends before its first block"));
            }
            None if self.member.is_none() => return read(&mut packed),
            None => Box::new(packed),
        };
        let stored = self.path.metadata().map_or(0, |file| file.len());
        read(&mut Bounded { bytes, left: most_bytes(stored) })
    }

    /// For a fault while reading the unpacked bytes.
    pub fn failed(&self, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::FileTooLarge if cause.raw_os_error().is_none() => too_large(&self.name),
            _ if cause.raw_os_error().is_some() => Error::file("read", Path::new(&self.name), cause),
            _ => self.damaged(cause),
        }
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::data(format!("cannot unpack {}: {cause}", self.name))
            .remedy("the archive is cut short, damaged or encrypted; get it again")
    }
}

pub(super) fn most_bytes(packed: u64) -> u64 {
    packed.saturating_mul(MAX_EXPANSION).max(FREE_BYTES)
}

fn too_large(name: &str) -> Error {
    Error::data(format!("{name} expands to more than {MAX_EXPANSION} times its size"))
        .remedy("if it is to be trusted, unpack it first")
}

fn check_expansion(name: &str, archive: &mut ZipArchive<BufReader<File>>) -> Result<()> {
    let sizes = (0..archive.len())
        .filter_map(|at| archive.by_index_raw(at).ok().map(|file| [file.compressed_size(), file.size()]));
    let [packed, unpacked] = sizes.fold([0u64; 2], |sums, sizes| [0, 1].map(|at| sums[at].saturating_add(sizes[at])));
    if unpacked > most_bytes(packed) { Err(too_large(name)) } else { Ok(()) }
}

/// Fails past a number of bytes.
struct Bounded<R> {
    bytes: R,
    left: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.left = self.left.checked_sub(count as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(count)
    }
}
