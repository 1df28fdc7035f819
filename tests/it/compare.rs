use serde_json::Value;

use crate::workdir::input;

const JOB: &str = "tables:
  people: { read: in.csv, on_error: reject, write: ['-', { path: parts, partition_by: id }] }
  golden: { consolidate: { sources: people, id: id, registry: ids.parquet, model: model.json }, write: golden.xlsx }";

#[test]
fn compare_times_each_setting_and_touches_nothing() {
    let dir = input("id,name\n1,Ana Duarte\n2,Bo Li\n").with("job.yaml", JOB).with("golden.xlsx", "mine");
    let ran = dir.run("compare job.yaml --runs 2 --threads 3 --json --chart chart.svg").ok().says(&["same outputs"]);
    let settings = serde_json::from_str::<Value>(&ran.stdout).unwrap()["settings"].take();
    assert_eq!(Vec::from_iter(settings.as_array().unwrap().iter().map(|setting| &setting["threads"])), [1, 2, 3]);
    assert!(
        settings[1]["stages"]["golden, consolidate"].is_number() && settings[1]["peak_memory_bytes"].as_u64() > Some(0)
    );
    assert_eq!(
        (dir.list(""), dir.read("golden.xlsx")),
        (["chart.svg", "golden.xlsx", "in.csv", "job.yaml"].map(String::from).into(), "mine".into())
    );
    assert!(dir.read("chart.svg").contains("measured"));
    dir.write("in.csv", "name\nAna\n");
    dir.run("compare job.yaml").refuses(&["no column `id`"]);
}

#[test]
fn the_log_has_a_line_of_json_for_each_event() {
    let dir = input("a\n1\n");
    dir.run("convert in.csv out.csv --log run.log").ok().says(&["of CPU"]);
    dir.run("convert none.csv out.csv --log run.log").stops(&[]);
    let entries: Vec<Value> = dir.read("run.log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| &entry["event"])),
        ["started", "finished", "started", "published", "done", "started", "failed"]
    );
    assert_eq!(entries[1]["rows_out"], 1);
    dir.run("convert in.csv out.csv --log in.csv").refuses(&["holds something else"]);
}
