//! Headless Chromium, through its WebDriver.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::workdir::Workdir;

pub struct Browser {
    driver: Child,
    session: String,
    _profile: Workdir,
}

impl Browser {
    /// As wide as a phone. Files are saved to `downloads`.
    pub fn start(downloads: &Path) -> Option<Self> {
        let Ok(mut driver) = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn() else {
            assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "chromedriver is not on the path");
            eprintln!("skipped: chromedriver is not on the path");
            return None;
        };
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()))
            .unwrap();
        let profile = Workdir::new();
        let flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync disable-dev-shm-usage";
        let mut args: Vec<_> = flags.split(' ').map(|flag| format!("--{flag}")).collect();
        args.extend([
            format!("--user-data-dir={}", profile.path("").display()),
            "--host-resolver-rules=MAP * ~NOTFOUND".to_owned(),
        ]);
        // Chromium's sandbox does not start as root.
        args.extend(
            (Command::new("id").arg("-u").output().unwrap().stdout == b"0\n").then(|| "--no-sandbox".to_owned()),
        );
        let options = json!({ "args": args, "prefs": { "download.default_directory": downloads }, "mobileEmulation": { "deviceMetrics": { "width": 360, "height": 740 } } });
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}/session"), _profile: profile };
        let started = browser.call("", json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "ALL" } } } }));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        Some(browser)
    }

    fn call(&self, path: &str, body: Value) -> Value {
        let reply =
            reqwest::blocking::Client::new().post(format!("{}{path}", self.session)).json(&body).send().unwrap();
        assert!(reply.status().is_success(), "{}", reply.text().unwrap());
        reply.json::<Value>().unwrap()["value"].take()
    }

    /// Fails if the page logs an error, as it would for anything that it tried to fetch.
    pub fn open(&self, page: &Path) {
        self.call("/url", json!({ "url": format!("file://{}", page.display()) }));
        assert_eq!(self.call("/se/log", json!({ "type": "browser" })), json!([]));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = reqwest::blocking::Client::new().delete(&self.session).send();
        _ = (self.driver.kill(), self.driver.wait());
    }
}
