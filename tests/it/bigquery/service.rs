//! BigQuery as its documentation has it: tokens, tables, resumable uploads and jobs.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request};
use crate::read_back;
use crate::workdir::Workdir;

#[derive(Default, Clone)]
pub struct Table {
    pub schema: Value,
    /// Each row's cells, the first of which is the key of any `MERGE`.
    pub rows: Vec<Vec<String>>,
    made: usize,
}

#[derive(Default)]
pub struct BigQuery {
    pub tables: BTreeMap<String, Table>,
    pub jobs: BTreeMap<String, Value>,
    pub queries: Vec<String>,
    /// The reasons for which the next jobs fail.
    pub failures: VecDeque<&'static str>,
    /// Every request of this number is carried out, and answered with 503.
    pub loses_every: Option<usize>,
    uploads: HashMap<String, (Value, Vec<u8>)>,
    requests: usize,
}

pub fn start() -> Mock<BigQuery> {
    Mock::start(BigQuery::default(), |service, request| {
        service.requests += 1;
        let reply = service.answer(request);
        let is_lost =
            service.loses_every.is_some_and(|every| service.requests % every == 0) && request.path != "/token";
        if is_lost { refusal(503, "backendError").header("Retry-After", 0) } else { reply }
    })
}

/// Writes a service account's key, and returns the URL of a dataset.
pub fn dataset(endpoint: &str, dir: &Workdir) -> String {
    static KEY: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let key = openssl::pkey::PKey::from_rsa(openssl::rsa::Rsa::generate(2048).unwrap()).unwrap();
        String::from_utf8(key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    });
    let account = json!({ "type": "service_account", "private_key": *KEY, "client_email": "etl@example.com", "token_uri": format!("{endpoint}/token") });
    dir.write("key.json", account.to_string());
    format!("bigquery://p/d?credentials=key.json&endpoint={endpoint}")
}

fn refusal(status: u16, reason: &str) -> Reply {
    Reply::json(status, json!({ "error": { "code": status, "message": reason, "errors": [{ "reason": reason }] } }))
}

impl BigQuery {
    fn answer(&mut self, request: &Request) -> Reply {
        if request.path == "/token" {
            assert!(String::from_utf8_lossy(&request.body).contains("grant-type%3Ajwt-bearer"));
            return Reply::json(200, json!({ "access_token": "granted", "expires_in": 3600, "token_type": "Bearer" }));
        } else if request.headers.get("authorization").is_none_or(|header| header != "Bearer granted") {
            return refusal(401, "authError");
        }
        let path = request.path.replace("/bigquery/v2/projects/p", "");
        match (request.method.as_str(), &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("GET", ["datasets", "d"]) => Reply::json(200, json!({ "location": "EU" })),
            ("GET", ["datasets", "d", "tables", name]) if self.tables.contains_key(*name) => self.describe(name),
            ("DELETE", ["datasets", "d", "tables", name]) if self.tables.remove(*name).is_some() => Reply::new(204, ""),
            ("POST", ["datasets", "d", "tables"]) => {
                let name = request.json()["tableReference"]["tableId"].as_str().unwrap().to_owned();
                if self.tables.contains_key(&name) {
                    return refusal(409, "duplicate");
                }
                self.tables.insert(name.clone(), Table { made: self.requests, ..Table::default() });
                self.describe(&name)
            }
            ("GET", ["jobs", id]) if request.query["location"] == "EU" && self.jobs.contains_key(*id) => {
                let job = self.jobs.get_mut(*id).unwrap();
                let is_done = job["polled"].take() == true;
                job["polled"] = true.into();
                Reply::json(200, if is_done { job.clone() } else { json!({ "status": { "state": "RUNNING" } }) })
            }
            ("POST", ["jobs"]) => self.run(&request.json(), &[]),
            ("POST", ["upload", "jobs"]) if request.query["uploadType"] == "resumable" => {
                self.uploads.insert(self.requests.to_string(), (request.json(), Vec::new()));
                Reply::new(200, "")
                    .header("Location", format!("http://{}/session/{}", request.headers["host"], self.requests))
            }
            ("PUT", ["session", id]) => self.upload(id, request),
            _ => refusal(404, "notFound"),
        }
    }

    fn describe(&self, name: &str) -> Reply {
        let table = &self.tables[name];
        Reply::json(
            200,
            json!({ "schema": table.schema, "numRows": table.rows.len().to_string(), "creationTime": table.made.to_string() }),
        )
    }

    /// Keeps at most 256 KiB of each chunk, as the service may.
    fn upload(&mut self, id: &str, request: &Request) -> Reply {
        let (job, data) = self.uploads.get_mut(id).unwrap();
        let (range, total) = request.headers["content-range"].trim_start_matches("bytes ").split_once('/').unwrap();
        if let Some((start, _)) = range.split_once('-') {
            assert_eq!(start.parse(), Ok(data.len()));
            data.extend(request.body.iter().take(256 << 10));
        }
        let (job, data) = (job.clone(), data.clone());
        match self.jobs.get(job["jobReference"]["jobId"].as_str().unwrap()) {
            Some(done) if range == "*" => Reply::json(200, done.clone()),
            _ if total.parse() == Ok(data.len()) => self.run(&job, &data),
            _ if data.is_empty() => Reply::new(308, ""),
            _ => Reply::new(308, "").header("Range", format!("bytes=0-{}", data.len() - 1)),
        }
    }

    fn run(&mut self, job: &Value, data: &[u8]) -> Reply {
        let (id, configuration) = (job["jobReference"]["jobId"].as_str().unwrap(), &job["configuration"]);
        assert!(id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
        if self.jobs.contains_key(id) {
            return refusal(409, "duplicate");
        }
        let outcome = match (self.failures.pop_front(), configuration.get("load")) {
            (Some(reason), _) => Err(reason),
            (None, Some(load)) => self.load(load, data),
            (None, None) => Ok(self.query(&configuration["query"])),
        };
        let done = match outcome {
            Ok(statistics) => {
                json!({ "status": { "state": "DONE", "errors": [{ "reason": "stopped" }] }, "statistics": statistics })
            }
            Err(reason) => {
                json!({ "status": { "state": "DONE", "errorResult": { "reason": reason, "message": reason } } })
            }
        };
        self.jobs.insert(id.to_owned(), done);
        Reply::json(200, json!({ "status": { "state": "PENDING" } }))
    }

    fn load(&mut self, load: &Value, data: &[u8]) -> Result<Value, &'static str> {
        assert_eq!(
            (&load["sourceFormat"], &load["decimalTargetTypes"]),
            (&json!("PARQUET"), &json!(["NUMERIC", "BIGNUMERIC"]))
        );
        let columns = read_back::parquet(&Workdir::new().with("data", data).path("data"));
        let columns: Vec<Vec<_>> =
            columns.iter().map(|column| column.split_once(" = ").unwrap().1.split(" | ").collect()).collect();
        let rows = (0..columns[0].len()).map(|row| columns.iter().map(|cells| cells[row].to_owned()).collect());
        let table = self.tables.entry(load["destinationTable"]["tableId"].as_str().unwrap().to_owned()).or_default();
        match load["writeDisposition"].as_str().unwrap() {
            "WRITE_EMPTY" if !table.rows.is_empty() => return Err("duplicate"),
            "WRITE_TRUNCATE" => *table = Table::default(),
            "WRITE_TRUNCATE_DATA" => table.rows.clear(),
            _ => {}
        }
        if table.schema.is_null() {
            table.schema = load["schema"].clone();
        }
        table.rows.extend(rows);
        Ok(json!({ "load": { "outputRows": columns[0].len().to_string() } }))
    }

    fn query(&mut self, query: &Value) -> Value {
        assert_eq!(query["useLegacySql"], false);
        let sql = query["query"].as_str().unwrap();
        self.queries.push(sql.to_owned());
        let (mut inserted, mut updated, words) = (0, 0, sql.split('`').collect::<Vec<_>>());
        for row in if sql.starts_with("MERGE") { self.tables[words[11]].rows.clone() } else { Vec::new() } {
            let rows = &mut self.tables.get_mut(words[5]).unwrap().rows;
            match rows.iter_mut().find(|old| old[0] == row[0]) {
                Some(old) => updated += usize::from(std::mem::replace(old, row.clone()) != row),
                None => {
                    inserted += 1;
                    rows.push(row);
                }
            }
        }
        json!({ "query": { "dmlStats": { "insertedRowCount": inserted.to_string(), "updatedRowCount": updated.to_string() } } })
    }
}
