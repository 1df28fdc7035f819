//! A job file to a job. Each part is read on its own, so that one run reports every mistake.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::de::check_keys;
use super::node::Node;
use super::{Job, Located, Origin, TableSpec, Variables};
use crate::names::quoted;
use crate::secrets::Secrets;
use crate::step::BuiltIn;
use crate::{Error, Result};

const MAX_BYTES: u64 = 4 << 20;

const ORIGINS: [&str; 4] = ["read", "from", "sql", "consolidate"];

pub fn read_text(path: &Path) -> Result<String> {
    let unreadable = |cause: String| {
        Error::job(format!("cannot read the job {}: {cause}", path.display()))
            .remedy("name a YAML file, saved as UTF-8")
    };
    let mut text = String::new();
    let decoded = std::fs::File::open(path)
        .map(|file| encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file));
    decoded
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
        .map_err(|cause| unreadable(cause.to_string()))?;
    if text.len() as u64 > MAX_BYTES {
        Err(unreadable(format!("it is larger than {} MiB", MAX_BYTES >> 20)))
    } else {
        Ok(text)
    }
}

pub fn job(path: &Path, text: String, variables: &Variables) -> Result<Job> {
    let root = Node::parse(&text);
    let mut job = Job { file: Some((path.to_owned(), text)), ..Job::new(path.parent().unwrap_or(path)) };
    let mut root = root.map_err(|error| job.present(error))?;
    let mut parser = Parser { mistakes: Vec::new(), unset: Vec::new() };
    root.each_value(&mut |text, span| match variables.substitute(text, &mut job.secrets) {
        Ok(substituted) => *text = substituted,
        Err(error) => {
            parser.mistakes.push(error.at(span));
            parser.unset.push(span.start);
        }
    });

    note_keys(&root, false, &mut job.secrets);

    let top = root.entries().unwrap_or_default();
    parser.keep(check_keys(top, &["tables", "charts", "private", "state"]));
    let part = |name: &str| top.iter().find(|(key, _)| key.text() == Some(name)).map(|(_, part)| part);
    job.state = part("state").and_then(|path| parser.part(path, |path: PathBuf| path)).map(|path| path.value);
    job.private = part("private")
        .and_then(|names| parser.part(names, |names| names))
        .map(|names| names.value)
        .unwrap_or_default();
    job.charts = part("charts")
        .map_or(&[][..], Node::items)
        .iter()
        .filter_map(|chart| parser.part(chart, |chart| chart))
        .collect();
    let tables = part("tables").and_then(Node::entries).unwrap_or_default();
    for (name, table) in tables {
        let spec = parser.table(name, table);
        job.tables.insert(name.text().unwrap_or_default().to_owned(), spec);
    }
    parser.keep(job.check());
    Error::gather(parser.mistakes).map_err(|error| job.present(error.in_file_order()))?;
    Ok(job)
}

/// By the tree, so that the keys in a part with a mistake are known too.
fn note_keys(node: &Node, holds_keys: bool, secrets: &mut Secrets) {
    match (node.text(), node.entries()) {
        (Some(text), _) if holds_keys => secrets.add(text),
        (Some(_), _) => {}
        (_, Some(entries)) => entries.iter().for_each(|(name, value)| {
            note_keys(value, holds_keys || matches!(name.text(), Some("headers" | "api_key")), secrets);
        }),
        _ => node
            .items()
            .iter()
            .filter(|item| !std::ptr::eq(*item, node))
            .for_each(|item| note_keys(item, holds_keys, secrets)),
    }
}

struct Parser {
    mistakes: Vec<Error>,
    /// Where values with an unset variable start. Their parts would only give mistakes that follow from it.
    unset: Vec<usize>,
}

impl Parser {
    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.mistakes.push(error)).ok()
    }

    fn part<'a, T: Deserialize<'a>, U>(&mut self, node: &'a Node, into: impl FnOnce(T) -> U) -> Option<Located<U>> {
        if self.unset.iter().any(|at| node.span.contains(at)) {
            return None;
        }
        self.keep(T::deserialize(node).map_err(|error| error.at(&node.span)))
            .map(|value| Located { value: into(value), node: Some(node.clone()) })
    }

    /// A part with a mistake is left out.
    fn table(&mut self, name: &Node, table: &Node) -> TableSpec {
        let mut spec = TableSpec::new(Origin::Unreadable.into());
        let entries = table.entries().unwrap_or_default();
        let has_strangers = self
            .keep(check_keys(entries, &[&ORIGINS[..], &["steps", "write", "on_error", "max_rejected"]].concat()))
            .is_none();
        for (key, node) in entries {
            let origin = match key.text().unwrap_or_default() {
                "read" => self.part(node, Origin::Read),
                "from" => self.part(node, Origin::From),
                "sql" => self.part(node, Origin::Sql),
                "consolidate" => self.part(node, Origin::Consolidate),
                other => {
                    match other {
                        "steps" => spec
                            .steps
                            .extend(node.items().iter().filter_map(|step| self.part::<BuiltIn, _>(step, Into::into))),
                        "write" => {
                            spec.writes.extend(node.items().iter().filter_map(|write| self.part(write, |write| write)))
                        }
                        "on_error" => {
                            spec.on_error = self.part(node, |choice| choice).map(|choice| *choice).unwrap_or_default()
                        }
                        "max_rejected" => spec.max_rejected = self.part(node, |share| share).map(|share| *share),
                        _ => {}
                    }
                    None
                }
            };
            spec.origin = origin.unwrap_or(spec.origin);
        }
        let origins = entries.iter().filter(|(key, _)| key.text().is_some_and(|key| ORIGINS.contains(&key))).count();
        if origins > 1 || origins == 0 && !has_strangers {
            let problem = format!(
                "table {} has {} origin",
                quoted(name.text().unwrap_or_default()),
                if origins == 0 { "no" } else { "more than one" }
            );
            self.mistakes.push(
                Error::job(problem).remedy("give it one of `read`, `from`, `sql` and `consolidate`").at(&name.span),
            );
        }
        spec
    }
}
