//! A web server on loopback, for the services that cannot run here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: HashMap<String, String>,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, body.to_string()).header("Content-Type", "application/json")
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

pub struct Mock<S> {
    pub url: String,
    state: Arc<Mutex<S>>,
    server: Arc<tiny_http::Server>,
}

impl<S: Send + 'static> Mock<S> {
    pub fn start(state: S, answer: impl Fn(&mut S, &Request) -> Reply + Send + 'static) -> Self {
        let (server, state) = (Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap()), Arc::new(Mutex::new(state)));
        let mock =
            Self { url: format!("http://{}", server.server_addr()), state: state.clone(), server: server.clone() };
        std::thread::spawn(move || {
            for mut raw in server.incoming_requests() {
                let (url, mut body) = (url::Url::parse(&format!("http://mock{}", raw.url())).unwrap(), Vec::new());
                if raw.as_reader().read_to_end(&mut body).is_err() {
                    continue;
                }
                let headers = raw
                    .headers()
                    .iter()
                    .map(|header| (header.field.to_string().to_lowercase(), header.value.to_string()))
                    .collect();
                let query = url.query_pairs().into_owned().collect();
                let request =
                    Request { method: raw.method().to_string(), path: url.path().to_owned(), query, headers, body };
                let reply = answer(&mut state.lock().unwrap(), &request);
                let mut response = tiny_http::Response::from_data(reply.body).with_status_code(reply.status);
                for (name, value) in reply.headers {
                    response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                _ = raw.respond(response);
            }
        });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, S> {
        self.state.lock().unwrap()
    }
}

impl<S> Drop for Mock<S> {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
