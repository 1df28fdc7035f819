//! Streams a file from the web into the cache, and keeps it only once it has proved whole.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use indexmap::IndexMap;
use openssl::hash::MessageDigest;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED};
use reqwest::{Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cache::{cache_folder, digest, private_name};
use crate::format::Compression;
use crate::http::{self, Fault, Service};
use crate::source::files::Listed;
use crate::source::input::most_bytes;

use crate::{Context, Error, Result, Secret};

/// MD5, SHA-1, SHA-256 or SHA-512 in hexadecimal, perhaps after its name and a colon.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Checksum(String);

impl FromStr for Checksum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (name, digits) = text.split_once(':').unwrap_or(("", &text));
        let is_known = [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha512", 128)]
            .iter()
            .any(|&(known, length)| digits.len() == length && (name.is_empty() || name.replace('-', "") == known));
        let checksum =
            (is_known && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then(|| Self(digits.to_owned()));
        checksum.ok_or_else(|| "write sha256: and 64 hexadecimal digits; md5, sha1 and sha512 serve too".to_owned())
    }
}

crate::format::try_from_string!(Checksum);

impl Checksum {
    /// The file's own, if it differs.
    fn differs_for(&self, path: &Path) -> io::Result<Option<String>> {
        let method = match self.0.len() {
            32 => MessageDigest::md5(),
            40 => MessageDigest::sha1(),
            64 => MessageDigest::sha256(),
            _ => MessageDigest::sha512(),
        };
        Ok(Some(digest(path, method)?).filter(|own| *own != self.0))
    }
}

/// One file of the cache, which no other run changes meanwhile.
pub(super) struct Cached {
    pub path: PathBuf,
    /// Also holds what the server said of the file's version.
    lock: File,
}

impl Cached {
    pub fn lock(within: &Path) -> Result<Self> {
        let path = cache_folder(within.parent().unwrap_or(within))?.join(within.file_name().unwrap_or_default());
        let lock = File::options().read(true).append(true).create(true).open(path.with_added_extension("lock"));
        let lock =
            lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|cause| Error::file("write", &path, cause))?;
        Ok(Self { path, lock })
    }

    /// `check` gets the new file, and how many bytes it unpacks to if it is compressed.
    pub fn fill(
        &self,
        mut response: Response,
        check: impl FnOnce(&Path, Option<u64>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let part = tempfile::TempPath::try_from_path(self.path.with_added_extension("part"));
        let unwritable = |cause| Fault::from(Error::file("write", &self.path, cause));
        let part = part.map_err(unwritable)?;
        let (mut file, mut block) = (File::create(&part).map_err(unwritable)?, vec![0; 1 << 18]);
        while let count @ 1.. = response.read(&mut block).map_err(Fault::broken)? {
            file.write_all(&block[..count]).map_err(unwritable)?;
        }
        let unpacked =
            unpacked_size(&part).map_err(|cause| Fault::Passing(format!("the file is damaged: {cause}"), None))?;
        check(&part, unpacked)?;
        file.sync_all()
            .and_then(|()| self.lock.set_len(0))
            .and_then(|()| fs::rename(&part, &self.path))
            .map_err(unwritable)
    }
}

/// Unpacks it to the end, or to where reading it would be refused.
fn unpacked_size(path: &Path) -> io::Result<Option<u64>> {
    let mut packed = BufReader::with_capacity(1 << 16, File::open(path)?);
    let start = io::BufRead::fill_buf(&mut packed)?;
    if start.starts_with(b"PK\x03\x04") {
        return zip::ZipArchive::new(packed).map(|_| None).map_err(io::Error::from);
    }
    let Some(compression) = Compression::starting(start) else { return Ok(None) };
    let mut bytes =
        BufReader::with_capacity(1 << 18, compression.reader(packed)?.take(most_bytes(path.metadata()?.len())));
    io::copy(&mut bytes, &mut io::sink()).map(Some)
}

/// A copy that meets the checksum is used as it is. Without one, the server is asked whether its file has changed.
pub(in crate::source) fn fetch(
    address: &Path,
    headers: &IndexMap<String, Secret>,
    checksum: Option<&Checksum>,
    context: &Context,
) -> Result<Listed> {
    let url = http::address(&address.to_string_lossy())?;
    let name = http::shown(&url);
    let service = Service::new(&name, Duration::ZERO, headers.values().chain(&http::secrets_in(&url)))?;
    let identity = match checksum {
        Some(Checksum(digits)) => digits.clone(),
        None => private_name(&(
            url.as_str(),
            headers.iter().map(|(name, value)| (name, value.expose())).collect::<Vec<_>>(),
        )),
    };
    let cached = Cached::lock(&Path::new("downloads").join(identity))?;
    let listed = || Listed::file(name.clone(), cached.path.clone());
    if checksum.is_some_and(|checksum| matches!(checksum.differs_for(&cached.path), Ok(None))) {
        context.note(format!("took {name} from the cache"));
        return Ok(listed());
    }
    let version = io::read_to_string(&cached.lock)
        .ok()
        .filter(|_| checksum.is_none() && cached.path.exists())
        .unwrap_or_default();
    service.retry(|| {
        let given = headers.iter().map(|(name, value)| (name.as_str(), value.expose()));
        let all = given.chain(version.lines().filter_map(|line| line.split_once(": ")));
        let request = all.fold(
            service.request(Method::GET, &url).header("accept-encoding", "identity"),
            |request: RequestBuilder, (name, value)| request.header(name, value),
        );
        let response = service.send(request)?;
        match response.status() {
            StatusCode::NOT_MODIFIED if !version.is_empty() => {
                context.note(format!("took {name} from the cache, since it has not changed"));
                return Ok(());
            }
            StatusCode::OK => {}
            _ => return Err(service.fault(&service.read(response)?, "check the address and `headers`")),
        }
        let condition = |(theirs, ours)| Some(format!("{ours}: {}\n", response.headers().get(theirs)?.to_str().ok()?));
        let version = [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)]
            .into_iter()
            .find_map(condition)
            .unwrap_or_default();
        cached.fill(response, |path, _| {
            let mut start = Vec::new();
            let own = File::open(path)
                .and_then(|file| file.take(64).read_to_end(&mut start))
                .and_then(|_| checksum.map_or(Ok(None), |checksum| checksum.differs_for(path)));
            let start = String::from_utf8_lossy(&start).trim_start_matches('\u{feff}').trim_start().to_lowercase();
            if start.starts_with("<!doctype html") || start.starts_with("<html") {
                let problem = Error::data(format!("{name} gives a web page, not a file of data"));
                return Err(problem
                    .remedy("use the link that downloads the file itself, with `headers` if it needs a login")
                    .into());
            }
            let Some(own) = own.map_err(|cause| Error::file("read", path, cause))? else { return Ok(()) };
            let problem = Error::data(format!("{name} has the checksum {own}, and not the one that is stated"));
            Err(problem.remedy("if the file was meant to change, update `checksum`").about("checksum").into())
        })?;
        Ok((&cached.lock).write_all(version.as_bytes()).map_err(|cause| Error::file("write", &cached.path, cause))?)
    })?;
    Ok(listed())
}
