//! `--log`: a line of JSON for each event, written by a thread of its own so that the work never waits.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use onefold::{Error, Event, Result, Summary};
use serde_json::{Value, json};

const START: &[u8] = br#"{"time":"#;

#[derive(Default)]
pub struct Log(Option<(Sender<Value>, JoinHandle<std::io::Result<()>>)>);

impl Log {
    /// Adds to the file, if it is a log.
    pub fn open(path: &Path) -> Result<Self> {
        let refused = |cause: String| {
            Error::job(format!("cannot log to {}: {cause}", path.display())).remedy("name another file")
        };
        let mut start = Vec::new();
        if path.is_file() {
            File::open(path)
                .and_then(|file| file.take(START.len() as u64).read_to_end(&mut start))
                .map_err(|cause| refused(cause.to_string()))?;
        }
        if !start.is_empty() && start != START {
            return Err(refused("it holds something else".to_owned()));
        }
        let mut file =
            File::options().append(true).create(true).open(path).map_err(|cause| refused(cause.to_string()))?;
        let (sender, entries) = channel::<Value>();
        let writer = std::thread::spawn(move || {
            entries.into_iter().try_for_each(|entry| file.write_all(format!("{entry}\n").as_bytes()))
        });
        Ok(Self(Some((sender, writer))))
    }

    fn add(&self, level: &str, event: &str, fields: impl FnOnce() -> Value) {
        let Some((sender, _)) = &self.0 else { return };
        let time = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
        let mut entry = json!({ "time": time, "level": level, "event": event });
        if let (Value::Object(entry), Value::Object(fields)) = (&mut entry, fields()) {
            entry.extend(fields);
        }
        _ = sender.send(entry);
    }

    pub fn event(&self, event: Event) {
        match event {
            Event::Started { table, step } => self.add("info", "started", || json!({ "table": table, "step": step })),
            Event::Accounted { table, account } => self.add("info", "finished", || {
                let mut fields = json!(account);
                fields["table"] = table.into();
                fields
            }),
            Event::Advanced { .. } | Event::Finished { .. } => {}
        }
    }

    pub fn summary(&self, Summary { outputs, seconds, usage, .. }: &Summary) {
        outputs.iter().for_each(|output| self.add("info", "published", || json!(output)));
        self.add("info", "done", || json!({ "seconds": seconds, "usage": usage }));
    }

    pub fn scheduled(&self, time: &str) {
        self.add("info", "scheduled", || json!({ "next": time }));
    }

    pub fn failed(&self, error: &Error) {
        self.add("error", "failed", || json!({ "message": error.to_string() }));
    }

    /// Waits for the entries to be written. A log that fails does not fail the run.
    pub fn close(self, error: Option<&Error>) {
        error.inspect(|error| self.failed(error));
        if let Some(Ok(Err(cause))) = self.0.map(|(sender, writer)| {
            drop(sender);
            writer.join()
        }) {
            super::terminal::say(&format!("The log is incomplete: {cause}"));
        }
    }
}
