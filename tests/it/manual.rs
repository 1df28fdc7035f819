//! The manual: its guides are followed word for word, and its reference is what the types say.

use std::fmt::Write;

use serde_json::Value;

use crate::markets;
use crate::workdir::{Ran, Workdir, project};

/// Runs each `sh` block. A block after "Save `FILE`:" is written, and one after "writes `FILE`:" is compared.
fn follow(page: &str, dir: Workdir) {
    let text = std::fs::read_to_string(project(page)).unwrap();
    let parts: Vec<_> = text.split("```").collect();
    for pair in parts.as_chunks::<2>().0.iter() {
        let ((language, body), lead) = (pair[1].split_once('\n').unwrap(), pair[0].trim_end());
        match lead.strip_suffix("`:").and_then(|lead| lead.rsplit_once(" `")) {
            Some((verb, file)) if verb.ends_with("Save") => dir.write(file, body),
            Some((verb, file)) if verb.ends_with("writes") => assert_eq!(dir.read(file), body, "{page}"),
            _ => {
                assert_eq!(language, "sh", "{page} has a block that nothing tests");
                Ran::from(dir.shell(body).output().unwrap()).ok();
            }
        }
    }
}

#[test]
fn the_guides_give_what_they_show() {
    for guide in ["consolidate", "balances", "cleanse", "databases"] {
        follow(&format!("docs/guides/{guide}.md"), Workdir::new());
    }
    let mock = markets::start();
    follow(
        "docs/guides/market-data.md",
        Workdir::new().with_variable("BINANCE_URL", &mock.url).with_variable("KRAKEN_URL", &mock.url),
    );
}

fn described(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
    text.replace("[`", "`").replace("`]", "`").replace("  ", " ")
}

/// The type that an option has, if that has a name.
fn referred<'a>(option: &'a Value, all: &'a Value) -> &'a Value {
    let path = ["/$ref", "/anyOf/0/$ref", "/allOf/0/$ref", "/items/$ref"]
        .iter()
        .find_map(|place| option.pointer(place)?.as_str());
    &all[path.and_then(|path| path.rsplit('/').next()).unwrap_or_default()]
}

/// What an option takes, in words.
fn takes(schema: &Value, all: &Value) -> String {
    let choices = ["oneOf", "anyOf", "allOf", "enum"].iter().find_map(|name| schema[name].as_array());
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match (schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()), choices, kind) {
        (Some("step"), ..) => "[steps](#steps)".to_owned(),
        (Some(name), ..) if all[name]["properties"].is_object() => format!("[{name}](#{})", name.to_lowercase()),
        (Some(name), ..) => takes(&all[name], all),
        (_, Some(choices), _) => choices
            .iter()
            .filter(|choice| choice["type"] != "null")
            .map(|choice| takes(choice, all))
            .collect::<Vec<_>>()
            .join(", "),
        _ if let Some(word) = schema.as_str().or(schema["const"].as_str()) => format!("`{word}`"),
        _ if let Some(word) = schema["required"][0].as_str() => format!("`{word}: …`"),
        (.., Some("array")) => format!("a list of {}", takes(&schema["items"], all)),
        (.., Some("object")) => format!("names to {}", takes(&schema["additionalProperties"], all)),
        (.., Some("string")) => "text".to_owned(),
        (.., Some("boolean")) => "`true`, `false`".to_owned(),
        (.., Some("integer")) => "a whole number".to_owned(),
        (.., Some("number")) => "a number".to_owned(),
        _ => "anything".to_owned(),
    }
}

fn reference(schema: &Value) -> String {
    let all = &schema["definitions"];
    let mut page = "# Reference\n\nEvery option of a job file. This page is generated from the same types as `onefold schema`.\n\n\
        One item may stand for a list, and the first option for all of them. Options in bold are required.\n\n\
        ## Steps\n\n| Step | Takes |\n|---|---|\n"
        .to_owned();
    for (name, options) in
        all["step"]["oneOf"].as_array().unwrap().iter().flat_map(|step| step["properties"].as_object().unwrap())
    {
        writeln!(page, "| `{name}` | {} |", takes(options, all)).unwrap();
    }
    for (name, part) in
        [("Job", schema)].into_iter().chain(all.as_object().unwrap().iter().map(|(name, part)| (name.as_str(), part)))
    {
        let Some(options) = part["properties"].as_object() else { continue };
        write!(page, "\n## {name}\n\n{}\n\n| Option | Takes | Meaning |\n|---|---|---|\n", described(part)).unwrap();
        for (name, option) in options {
            let bold = if part["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into())) {
                "**"
            } else {
                ""
            };
            writeln!(
                page,
                "| {bold}`{name}`{bold} | {} | {} |",
                takes(option, all),
                Some(described(option))
                    .filter(|own| !own.is_empty())
                    .unwrap_or_else(|| described(referred(option, all)))
            )
            .unwrap();
        }
        if part["additionalProperties"].is_object() {
            page += "| Any other name | text | A new column's SQL |\n";
        }
    }
    page.replace("\n\n\n\n", "\n\n")
}

#[test]
fn the_reference_is_current() {
    let (path, page) = (project("docs/reference.md"), reference(&onefold::job::plain_schema()));
    if std::env::var_os("ONEFOLD_REWRITE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run the tests with ONEFOLD_REWRITE=1");
}

#[test]
fn the_schema_has_the_shorthands() {
    let schema: Value = serde_json::from_str(&Workdir::new().run("schema").ok().stdout).unwrap();
    let [whole, short] = [0, 1].map(|at| &schema["definitions"]["Dedupe"]["anyOf"][at]);
    assert_eq!(
        (&whole["additionalProperties"], &short["allOf"][0]),
        (&Value::Bool(false), &whole["properties"]["key"])
    );
    assert_eq!(whole["properties"]["key"]["anyOf"][1]["type"][0], "string");
}

#[test]
fn every_command_has_an_example_and_completions() {
    let dir = Workdir::new();
    let (help, completions) = (dir.run("--help").ok().stdout, dir.run("completions bash").ok().stdout);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.len() > 12);
    for command in commands {
        assert!(dir.run(&format!("{command} --help")).ok().stdout.contains("Example"), "{command}");
        assert!(completions.contains(command));
    }
}

#[test]
fn quiet_leaves_data_and_errors_and_a_closed_pipe_is_no_fault() {
    let dir = Workdir::new().with("in.csv", format!("n\n{}", "1\n".repeat(100_000)));
    assert_eq!(dir.run("convert in.csv out.csv --quiet").ok().stderr, "");
    dir.run("convert gone.csv - -q").stops(&["no file"]);
    for command in ["schema", "completions zsh", "convert in.csv - -q", "profile in.csv -q", "--help"] {
        assert_eq!(
            Ran::from(dir.shell(&format!("onefold {command} | true")).output().unwrap()).ok().stderr,
            "",
            "{command}"
        );
    }
    let forced = |variable: &str| {
        Ran::from(dir.command("convert gone.csv -").env("CLICOLOR_FORCE", "1").env(variable, "1").output().unwrap())
    };
    assert_eq!(["OTHER", "NO_COLOR"].map(|variable| forced(variable).stderr.contains('\x1b')), [true, false]);
}

#[test]
fn preview_writes_one_table_and_none_of_the_job() {
    let dir =
        Workdir::new().with("in.csv", "n\n1\n2\n").with("job.yaml", "tables: { t: { read: in.csv, write: out.csv } }");
    dir.run("preview job.yaml t -o part.csv -n 1").ok();
    dir.run("preview job.yaml t -o in.csv").refuses(&["also a source"]);
    dir.run("preview job.yaml t -o out.csv").refuses(&["both be written"]);
    assert_eq!((dir.read("part.csv").as_str(), dir.list("").len()), ("n\n1\n", 3));
}
