//! BigQuery's REST interface: tables, and jobs that can be sent again without harm.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gcp_auth::{CustomServiceAccount, TokenProvider};
use reqwest::blocking::RequestBuilder;
use reqwest::header::{CONTENT_RANGE, LOCATION, RANGE};
use reqwest::{Method, StatusCode, Url};
use serde_json::{Value, json};

use crate::database::DatabaseUrl;
use crate::error::deepest_cause;
use crate::http::{self, Fault, Reply, Service, block_on};
use crate::{Error, Result};

const ENDPOINT: &str = "https://bigquery.googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/bigquery";
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(20);

/// A multiple of 256 KiB.
const CHUNK_BYTES: u64 = 8 << 20;

const PASSING_REASONS: [&str; 5] =
    ["rateLimitExceeded", "backendError", "internalError", "badGateway", "jobBackendError"];

/// How often a job that failed for a passing reason is run anew.
const JOB_ATTEMPTS: usize = 4;

const LONGEST_POLL: Duration = Duration::from_secs(5);

pub struct Api {
    url: DatabaseUrl,
    service: Service,
    endpoint: Url,
    credentials: Arc<dyn TokenProvider>,
    pub project: String,
    pub dataset: String,
    location: String,
}

impl Api {
    pub fn connect(url: &DatabaseUrl, folder: &Path) -> Result<Self> {
        let (address, given) = url.take_parameters(&["endpoint", "credentials"]);
        let names = address.trim_start_matches("bigquery://").split_once('/');
        let (project, dataset) = names
            .filter(|(project, dataset)| !project.is_empty() && !dataset.is_empty() && !dataset.contains(['/', '?']))
            .ok_or_else(|| {
                DatabaseUrl::mistake("it is not a project and a dataset")
                    .remedy("write bigquery://project/dataset, perhaps with ?credentials=key.json")
            })?;
        let endpoint =
            Url::parse(given.get("endpoint").map_or(ENDPOINT, String::as_str)).map_err(|cause| url.invalid(cause))?;
        let credentials = match given.get("credentials") {
            Some(key) => CustomServiceAccount::from_file(folder.join(key))
                .map(|account| Arc::new(account) as _)
                .map_err(|cause| cause.to_string()),
            None => signed_in(gcp_auth::provider()),
        };
        let mut api = Self {
            url: url.clone(),
            service: Service::new(&url.to_string(), Duration::ZERO, &None)?,
            endpoint,
            credentials: credentials.map_err(no_credentials)?,
            project: project.to_owned(),
            dataset: dataset.to_owned(),
            location: String::new(),
        };
        let found = api.call(Method::GET, api.address("", &["datasets", dataset]), None)?;
        let found = found.ok_or_else(|| {
            Error::data(format!("there is no dataset {url}"))
                .remedy("create it, in the region that you want")
                .about("database")
        })?;
        found["location"].as_str().unwrap_or_default().clone_into(&mut api.location);
        Ok(api)
    }

    fn address(&self, kind: &str, rest: &[&str]) -> Url {
        let parts = [kind, "bigquery", "v2", "projects", &self.project].into_iter().chain(rest.iter().copied());
        http::below(&self.endpoint, parts.filter(|part| !part.is_empty()))
    }

    fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let token = signed_in(self.credentials.token(&[SCOPE])).map_err(no_credentials)?;
        Ok(self.service.request(method, url).bearer_auth(token.as_str()))
    }

    fn fault(&self, reply: &Reply) -> Fault {
        match reply.json()["error"]["errors"][0]["reason"].as_str() {
            Some(reason) if PASSING_REASONS.contains(&reason) => reply.passing(),
            _ => self.service.fault(reply, "check the names, the account's roles and the project's quotas"),
        }
    }

    /// `None` if what is asked for is not there, or what is to be made already is.
    fn call(&self, method: Method, url: Url, body: Option<&Value>) -> Result<Option<Value>> {
        self.service.retry(|| {
            let request = self.request(method.clone(), &url)?;
            let reply = self.service.fetch(if let Some(body) = body { request.json(body) } else { request })?;
            match (reply.status, body) {
                (StatusCode::NOT_FOUND, None) | (StatusCode::CONFLICT, Some(_)) => Ok(None),
                (status, _) if status.is_success() => Ok(Some(reply.json())),
                _ => Err(self.fault(&reply)),
            }
        })
    }

    pub fn reference(&self, table: &str) -> Value {
        json!({ "projectId": self.project, "datasetId": self.dataset, "tableId": table })
    }

    pub fn table(&self, table: &str) -> Result<Option<Value>> {
        self.call(Method::GET, self.address("", &["datasets", &self.dataset, "tables", table]), None)
    }

    pub fn delete_table(&self, table: &str) {
        _ = self.call(Method::DELETE, self.address("", &["datasets", &self.dataset, "tables", table]), None);
    }

    /// An empty table that expires, or the one of that name.
    pub fn temporary_table(&self, table: &str, days: i64) -> Result<Value> {
        let expiry = (chrono::Utc::now() + chrono::TimeDelta::days(days)).timestamp_millis().to_string();
        let body = json!({ "tableReference": self.reference(table), "expirationTime": expiry });
        let made = self.call(Method::POST, self.address("", &["datasets", &self.dataset, "tables"]), Some(&body))?;
        made.map_or_else(|| self.table(table), |made| Ok(Some(made)))?
            .ok_or_else(|| self.url.refused(format!("the table {table} vanished")))
    }

    fn job(&self, id: &str) -> Result<Option<Value>> {
        let mut url = self.address("", &["jobs", id]);
        url.query_pairs_mut().append_pair("location", &self.location);
        self.call(Method::GET, url, None)
    }

    /// Runs a job, unless one of this name has succeeded. Its id changes only after a failure that the service confirms.
    /// Returns the job, and whether an earlier run started it.
    pub fn run(&self, name: &str, configuration: &Value, data: Option<&Path>) -> Result<(Value, bool)> {
        let (mut attempt, mut own_attempts) = (0, 0);
        loop {
            let id = format!("onefold_{name}_{attempt}");
            let was_there = self.job(&id)?.is_some();
            if !was_there {
                own_attempts += 1;
                let reference = json!({ "projectId": self.project, "jobId": id, "location": self.location });
                let body = json!({ "jobReference": reference, "configuration": configuration });
                match data {
                    Some(path) => self.upload(&body, path)?,
                    None => drop(self.call(Method::POST, self.address("", &["jobs"]), Some(&body))?),
                }
            }
            let job = self.wait_for(&id)?;
            let Some(failure) = job["status"].get("errorResult") else { return Ok((job, was_there)) };
            let may_pass = failure["reason"].as_str().is_some_and(|reason| PASSING_REASONS.contains(&reason));
            if !was_there && (!may_pass || own_attempts == JOB_ATTEMPTS) {
                return Err(self
                    .url
                    .refused(format!("job {id}: {}", failure["message"].as_str().unwrap_or("it failed"))));
            }
            attempt += 1;
        }
    }

    fn wait_for(&self, id: &str) -> Result<Value> {
        let mut pause = Duration::from_millis(100);
        loop {
            let job = self.job(id)?.ok_or_else(|| self.url.refused(format!("the job {id} is not known there")))?;
            if job["status"]["state"] == "DONE" {
                return Ok(job);
            }
            std::thread::sleep(pause);
            pause = LONGEST_POLL.min(pause * 3 / 2);
        }
    }

    /// After a break it asks how much has arrived, and goes on from there.
    fn upload(&self, job: &Value, path: &Path) -> Result<()> {
        let unreadable = |cause| Error::file("read", path, cause);
        let mut file = File::open(path).map_err(unreadable)?;
        let total = file.metadata().map_err(unreadable)?.len();
        let mut start = self.address("upload", &["jobs"]);
        start.set_query(Some("uploadType=resumable"));
        let (mut session, mut offset, mut is_done) = (None::<Url>, None::<u64>, false);
        while !is_done {
            is_done = self.service.retry(|| {
                if session.is_none() {
                    let reply = self.service.fetch(self.request(Method::POST, &start)?.json(job))?;
                    let location = reply.header(LOCATION).and_then(|location| start.join(location).ok());
                    session = match location
                        .filter(|location| reply.status.is_success() && location.origin() == start.origin())
                    {
                        None if reply.status == StatusCode::CONFLICT => return Ok(true),
                        None if reply.status.is_success() => {
                            return Err(self.url.refused("it sends the upload to another host").into());
                        }
                        None => return Err(self.fault(&reply)),
                        location => location,
                    };
                    offset = Some(0);
                }
                let put = |range: String, chunk: Vec<u8>| {
                    let request = self.request(Method::PUT, session.as_ref().unwrap_or(&start))?;
                    self.service.fetch(request.header(CONTENT_RANGE, range).body(chunk))
                };
                let arrived = |reply: &Reply| {
                    let last = reply.header(RANGE).and_then(|range| range.rsplit_once('-')?.1.parse::<u64>().ok());
                    last.map_or(0, |last| last + 1).min(total - 1)
                };
                let asked = if offset.is_none() { Some(put("bytes */*".to_owned(), Vec::new())?) } else { None };
                let from = offset.take().or(asked.as_ref().map(arrived)).unwrap_or(0);
                let reply = match asked {
                    Some(reply) if reply.status != StatusCode::PERMANENT_REDIRECT => reply,
                    _ => {
                        let mut chunk = Vec::new();
                        file.seek(SeekFrom::Start(from))
                            .and_then(|_| (&file).take(CHUNK_BYTES).read_to_end(&mut chunk))
                            .map_err(unreadable)?;
                        put(format!("bytes {from}-{}/{total}", from + chunk.len() as u64 - 1), chunk)?
                    }
                };
                match reply.status {
                    StatusCode::PERMANENT_REDIRECT if arrived(&reply) > from => {
                        offset = Some(arrived(&reply));
                        Ok(false)
                    }
                    StatusCode::PERMANENT_REDIRECT => {
                        Err(Fault::Passing("the upload does not advance".to_owned(), None))
                    }
                    StatusCode::NOT_FOUND | StatusCode::GONE => {
                        session = None;
                        Err(reply.passing())
                    }
                    status if status.is_success() || status == StatusCode::CONFLICT => Ok(true),
                    _ => Err(self.fault(&reply)),
                }
            })?;
        }
        Ok(())
    }
}

fn signed_in<T>(call: impl Future<Output = Result<T, gcp_auth::Error>>) -> Result<T, String> {
    match block_on(async { tokio::time::timeout(SIGN_IN_TIMEOUT, call).await }) {
        Ok(Err(cause @ gcp_auth::Error::NoAuthMethod(..))) => Err(cause.to_string()),
        Ok(answer) => answer.map_err(|cause| deepest_cause(&cause)),
        Err(_) => Err(format!("no answer in {} seconds", SIGN_IN_TIMEOUT.as_secs())),
    }
}

fn no_credentials(cause: String) -> Error {
    Error::data(format!("cannot sign in to Google Cloud: {cause}")).remedy(
        "name a service account's key in GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login",
    )
}
