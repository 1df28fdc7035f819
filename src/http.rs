//! The one way to call a web service: with time-outs, at its pace, and again after a fault that may pass.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, Request, RequestBuilder, Response};
use reqwest::header::{LOCATION, RETRY_AFTER};
use reqwest::{Method, StatusCode, Url, redirect};

use crate::error::deepest_cause;
use crate::names::printable;
use crate::{Error, Result, Secret};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// For the answer to start, and then for each part of it.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

const ATTEMPTS: u32 = 6;

/// Doubled after each attempt.
const FIRST_WAIT: Duration = Duration::from_millis(250);

/// A service that asks for a longer wait has in effect refused.
const LONGEST_WAIT: Duration = Duration::from_secs(180);

const MAX_REDIRECTS: usize = 10;

/// Of a reply that is held whole.
const MAX_REPLY_BYTES: u64 = 64 << 20;

/// Why an attempt failed.
pub enum Fault {
    /// It may pass, perhaps after a wait that the service named.
    Passing(String, Option<Duration>),
    Lasting(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl Fault {
    pub fn broken(cause: impl std::error::Error) -> Self {
        Self::Passing(deepest_cause(&cause), None)
    }
}

/// An answer, read to its end.
pub struct Reply {
    pub status: StatusCode,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn header(&self, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Null if it is not JSON.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The status, and the message wherever services put it.
    pub fn summary(&self) -> String {
        let json = self.json();
        let message = ["/error/message", "/message", "/msg"].iter().find_map(|place| json.pointer(place)?.as_str());
        let message = printable(message.unwrap_or(&self.text).trim(), 300);
        format!("{}{}{message}", self.status, if message.is_empty() { "" } else { ": " })
    }

    pub fn passing(&self) -> Fault {
        let seconds = |text: &str| {
            let until = || {
                Some((chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).as_seconds_f64())
            };
            text.trim().parse().ok().or_else(until)
        };
        let exact = self.header("retry-after-ms").and_then(seconds).map(|millis| millis / 1000.0);
        let wait = exact.or_else(|| seconds(self.header(RETRY_AFTER)?));
        Fault::Passing(self.summary(), wait.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
    }
}

pub struct Service {
    /// As messages call it.
    name: String,
    client: Client,
    /// What it is sent, and may quote back.
    secrets: Vec<String>,
    /// The least time between two requests.
    gap: Duration,
    /// No request starts before this.
    next: Mutex<Instant>,
}

impl Service {
    pub fn new<'a>(name: &str, gap: Duration, secrets: impl IntoIterator<Item = &'a Secret>) -> Result<Self> {
        let secrets = secrets.into_iter().filter_map(Secret::telling_part).map(str::to_owned).collect();
        let builder = Client::builder().user_agent(concat!("onefold/", env!("CARGO_PKG_VERSION"))).tls_backend_rustls();
        let client = builder
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(SILENCE_TIMEOUT)
            .redirect(redirect::Policy::none())
            .build();
        let client = client.map_err(|cause| {
            Error::data(format!("cannot call {name}: {}", deepest_cause(&cause)))
                .remedy("install the system's certificates, often the package ca-certificates, and check its proxy")
        })?;
        Ok(Self { name: name.to_owned(), client, secrets, gap, next: Mutex::new(Instant::now()) })
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// Backs off with jitter. A wait that the service names holds back every thread.
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
        let failed = |problem: String| {
            Error::data(self.conceal(&format!("{} {problem}", self.name)))
                .remedy("check its address, and run again when it is back")
        };
        let mut attempts = 1;
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(Fault::Lasting(error)) => return Err(error),
                Err(Fault::Passing(cause, Some(wait))) if wait > LONGEST_WAIT => {
                    return Err(failed(format!("asks for a wait of {} seconds: {cause}", wait.as_secs())));
                }
                Err(Fault::Passing(cause, _)) if attempts == ATTEMPTS => {
                    return Err(failed(format!("failed {ATTEMPTS} times: {cause}")));
                }
                Err(Fault::Passing(_, Some(wait))) => self.hold(wait),
                Err(Fault::Passing(_, None)) => {
                    std::thread::sleep((FIRST_WAIT * (1 << (attempts - 1))).mul_f64(0.5 + fastrand::f64() / 2.0));
                }
            }
            attempts += 1;
        }
    }

    /// One attempt. A GET follows redirects, and leaves its headers behind when it leaves its origin.
    pub fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let mut request = request.build().map_err(|_| {
            Error::job(format!("the request to {} is not valid", self.name))
                .remedy("check the address, and that no key or header has a line break in it")
        })?;
        for _ in 0..MAX_REDIRECTS {
            self.wait_for_turn();
            let (from, headers) = (request.url().clone(), request.headers().clone());
            let may_follow = request.method() == Method::GET;
            let response = self.client.execute(request).map_err(|cause| Fault::broken(cause.without_url()))?;
            let location = response.headers().get(LOCATION).and_then(|to| from.join(to.to_str().ok()?).ok());
            let Some(to) = location.filter(|_| may_follow && response.status().is_redirection()) else {
                return Ok(response);
            };
            if to.scheme() != "https" && to.scheme() != from.scheme() {
                return Err(self.refusal("it redirects to an address without TLS").remedy("check its address").into());
            }
            let is_same_origin = to.origin() == from.origin();
            request = Request::new(Method::GET, to);
            if is_same_origin {
                *request.headers_mut() = headers;
            }
        }
        Err(self.refusal("it redirects in a circle").remedy("check its address").into())
    }

    pub fn fetch(&self, request: RequestBuilder) -> Result<Reply, Fault> {
        self.read(self.send(request)?)
    }

    /// A refusal loses the keys that it quotes here, before any message cuts it short.
    pub fn read(&self, response: Response) -> Result<Reply, Fault> {
        let (status, headers, mut bytes) = (response.status(), response.headers().clone(), Vec::new());
        std::io::copy(&mut std::io::Read::take(response, MAX_REPLY_BYTES), &mut bytes).map_err(Fault::broken)?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(Reply { status, headers, text: if status.is_success() { text.into_owned() } else { self.conceal(&text) } })
    }

    /// What a reply that is no success means, by its status alone.
    pub fn fault(&self, reply: &Reply, remedy: &str) -> Fault {
        match reply.status.as_u16() {
            _ if reply.header("x-should-retry") == Some("false") => {
                self.refusal(&reply.summary()).remedy(remedy).into()
            }
            408 | 429 | 500 | 502.. => reply.passing(),
            418 => self
                .refusal(&reply.summary())
                .remedy("this address is banned for too many requests; wait, and send fewer")
                .into(),
            401 => self.refusal(&reply.summary()).remedy("check the key").into(),
            _ => self.refusal(&reply.summary()).remedy(remedy).into(),
        }
    }

    pub fn refusal(&self, cause: &str) -> Error {
        Error::data(format!("{} refused: {}", self.name, self.conceal(cause)))
    }

    pub fn conceal(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// No request starts before this has passed.
    pub fn hold(&self, wait: Duration) {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        *next = (*next).max(Instant::now() + wait);
    }

    fn wait_for_turn(&self) {
        loop {
            let (mut next, now) = (self.next.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            if *next <= now {
                *next = now + self.gap;
                return;
            }
            let wait = *next - now;
            drop(next);
            std::thread::sleep(wait);
        }
    }
}

pub fn address(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| Error::job("this is not an address on the web").remedy("write https://host/path").about(text))
}

/// Each part is escaped as needed.
pub fn below<'a>(base: &Url, parts: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(parts);
    }
    url
}

/// Without its user and its query, either of which may be a credential.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

pub fn secrets_in(url: &Url) -> Vec<Secret> {
    url.query_pairs().map(|(_, value)| Secret::from(&*value)).chain(url.password().map(Secret::from)).collect()
}

/// An empty key is none, so that a job can give a variable no default.
pub fn with_key(request: RequestBuilder, key: Option<&Secret>) -> RequestBuilder {
    match key.map(|key| key.expose().trim()) {
        None | Some("") => request,
        Some(key) => request.bearer_auth(key),
    }
}

/// Runs a call of a library that is asynchronous.
pub fn block_on<T>(call: impl Future<Output = T>) -> T {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> = std::sync::LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a thread for the network")
    });
    RUNTIME.block_on(call)
}
