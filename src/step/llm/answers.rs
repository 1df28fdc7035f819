//! The answers that a model has given, one line of JSON for each distinct row, so that none is paid for twice.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Llm;
use super::task::{Finding, Record, Task};
use crate::cache::{cache_folder, private_name};
use crate::{Context, Error, Result};

const START: &str = r#"{"question":"#;

#[derive(Deserialize, Serialize)]
struct Line {
    /// A hash of the service, the model, the prompt and the row.
    question: String,
    findings: Vec<Finding>,
}

pub struct Answers {
    path: PathBuf,
    setting: String,
    known: HashMap<String, Vec<Finding>>,
}

impl Answers {
    /// A line that was cut off, or is no valid answer, counts as not there. Of two answers the first holds.
    pub fn open(llm: &Llm, task: &Task, context: &Context) -> Result<Self> {
        let setting = private_name(&(llm.base_url.trim_end_matches('/'), &llm.model, &task.prompt, &task.sent));
        let path = match &llm.cache {
            Some(path) => context.folder.join(path),
            None => cache_folder("answers".as_ref())?.join(format!("{setting}.jsonl")),
        };
        let bytes = if path.exists() {
            std::fs::read(&path).map_err(|cause| Error::file("read", &path, cause))?
        } else {
            Vec::new()
        };
        let text = String::from_utf8_lossy(&bytes);
        if !text.trim().bytes().zip(START.bytes()).all(|(ours, usual)| ours == usual) {
            return Err(Error::job(format!("{} holds something other than answers", path.display()))
                .remedy("name another file")
                .about("cache"));
        }
        let lines = text.lines().rev().filter_map(|line| serde_json::from_str::<Line>(line).ok());
        let known = lines
            .filter(|line| task.validate(&line.findings).is_ok())
            .map(|line| (line.question, line.findings))
            .collect();
        Ok(Self { path, setting, known })
    }

    fn question(&self, record: &Record) -> String {
        private_name(&(&self.setting, record))
    }

    pub fn get(&self, record: &Record) -> Option<&[Finding]> {
        self.known.get(&self.question(record)).map(Vec::as_slice)
    }

    /// They are stored at once, and so outlast a run that fails later.
    pub fn add(&mut self, records: &[&Record], findings: Vec<Vec<Finding>>) -> Result<()> {
        let lines: Vec<_> = records
            .iter()
            .zip(findings)
            .map(|(record, findings)| Line { question: self.question(record), findings })
            .collect();
        let text: String =
            lines.iter().filter_map(|line| serde_json::to_string(line).ok()).map(|line| format!("\n{line}")).collect();
        let folder = self.path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let stored = folder
            .and_then(|()| File::options().append(true).create(true).open(&self.path)?.write_all(text.as_bytes()));
        self.known.extend(lines.into_iter().map(|line| (line.question, line.findings)));
        stored.map_err(|cause| Error::file("write", &self.path, cause))
    }
}
