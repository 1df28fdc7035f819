//! A first job file. Steps that lose nothing are in force, and the others are comments.

use super::{ColumnProfile, Finding, profile};
use crate::names::{counted, printable};
use crate::source::Read;
use crate::{Result, RunOptions};

/// The YAML of a job that reads each named source and writes it as Parquet.
///
/// # Errors
/// If a source cannot be read.
pub fn draft(sources: &[(String, Read)], options: &RunOptions) -> Result<String> {
    let mut lines = vec![
        "# Run this with `onefold run`. To use a step that is a comment, take out its `# `.".to_owned(),
        "tables:".to_owned(),
    ];
    for (name, read) in sources {
        let profile = profile(read, options)?;
        lines.push(format!("  {}:", scalar(name)));
        lines.push(comment(4, &format!("{}:", counted(profile.rows, "row"))));
        lines.extend(profile.columns.iter().map(|column| comment(4, &format!("  {}", summary(column)))));
        lines.extend(profile.notes.iter().map(|note| comment(4, note)));
        lines.push(format!("    read: {}", flow(&serde_json::to_value(read).unwrap_or_default())));
        let about = profile
            .columns
            .iter()
            .flat_map(|column| column.findings.iter().map(|finding| (format!("{} ", column.name), finding)));
        let findings: Vec<_> =
            about.chain(profile.findings.iter().map(|finding| ("There are ".to_owned(), finding))).collect();
        lines.extend((!findings.is_empty()).then(|| "    steps:".to_owned()));
        for (subject, Finding { message, step, is_safe }) in findings {
            lines.push(comment(6, &format!("{subject}{message}.")));
            lines.extend(step.iter().map(|step| format!("      {}- {step}", if *is_safe { "" } else { "# " })));
        }
        lines.push(format!("    write: {}\n", scalar(&format!("out/{name}.parquet"))));
    }
    if sources.len() > 1 {
        let names: Vec<_> = sources.iter().map(|(name, _)| scalar(name)).collect();
        lines.push(comment(2, "If these describe the same people or things, this merges them:"));
        lines.push(format!(
            "  # merged:\n  #   consolidate: {{ sources: [{}] }}\n  #   write: out/merged.xlsx",
            names.join(", ")
        ));
    }
    Ok(lines.join("\n").trim_end().to_owned() + "\n")
}

fn summary(ColumnProfile { name, type_name, nulls, distinct, .. }: &ColumnProfile) -> String {
    let missing = if *nulls > 0 { format!(", {nulls} missing") } else { String::new() };
    format!("{name}: {type_name}, {distinct} distinct{missing}")
}

fn comment(indent: usize, text: &str) -> String {
    format!("{:indent$}# {}", "", printable(text, 400).replace(['\u{2028}', '\u{2029}', '\u{feff}'], " "))
}

/// Text that a job file reads back as it is.
pub(super) fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null")
        && text.chars().all(|c| c.is_alphanumeric() || "_-./ ".contains(c));
    if is_plain { text.to_owned() } else { serde_json::Value::from(text.replace("${", "$${")).to_string() }
}

/// Options on one line, without those that are not set. A path alone stands for them all.
fn flow(value: &serde_json::Value) -> String {
    use serde_json::Value::{Array, Null, Object, String};
    match value {
        String(text) => scalar(text),
        Array(items) if items.len() == 1 => flow(&items[0]),
        Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Object(fields) => {
            let is_set = |value: &serde_json::Value| {
                *value != Null && *value != Array(Vec::new()) && *value != Object(Default::default())
            };
            match fields.iter().filter(|(_, value)| is_set(value)).collect::<Vec<_>>()[..] {
                [(name, path)] if name == "path" => flow(path),
                ref set => format!(
                    "{{ {} }}",
                    set.iter()
                        .map(|(name, value)| format!("{}: {}", scalar(name), flow(value)))
                        .collect::<Vec<_>>()
                        .join(", ")
                ),
            }
        }
        other => other.to_string(),
    }
}
