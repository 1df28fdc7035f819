use std::process::Stdio;

use serde_json::Value;

use crate::workdir::{Ran, Workdir, fixture, input};

#[test]
fn the_summary_accounts_for_every_row() {
    let dir = input("id\n1\n1\n2\n3\n").with("other.csv", "id,v\n1,a\n1,b\n9,c\n");
    dir.write("job.yaml", "tables: { o: { read: other.csv }, t: { read: in.csv, steps: [dedupe, join: { table: o, key: id, how: right, many: true }], write: t.csv } }");
    let summary: Value = serde_json::from_str(&dir.run("run job.yaml --json").ok().stdout).unwrap();
    let counts = |step: &Value| {
        ["rows_in", "added", "removed", "rejected", "rows_out"].map(|count| step[count].as_u64().unwrap())
    };
    let steps: Vec<_> = summary["tables"][1]["steps"].as_array().unwrap().iter().map(counts).collect();
    assert_eq!(steps, [[4, 0, 0, 0, 4], [4, 0, 1, 0, 3], [3, 2, 2, 0, 3]]);
    assert_eq!(summary["outputs"][0]["rows"], 3);
    dir.run("run job.yaml")
        .prints("")
        .says(&["table  step    in  added  removed  rejected  out", "Wrote t.csv (3 rows)"]);
}

#[test]
fn check_reports_every_table_and_writes_nothing() {
    let dir = input("a\n1\n");
    dir.write("job.yaml", "tables: { t: { read: in.csv, steps: [sort: b, filter: c > 1], write: out/t.csv }, u: { read: gone.csv }, v: { from: u } }");
    dir.run("check job.yaml").refuses(&["no column `b`", "no column `c`", "no file gone.csv"]);
    dir.write("job.yaml", "tables: { t: { read: in.csv, write: out/t.csv } }");
    dir.run("check job.yaml").prints("").says(&["no mistakes"]);
    assert_eq!(dir.list(""), ["in.csv", "job.yaml"]);
}

#[test]
fn preview_shows_the_first_rows_with_their_types() {
    let dir = input("name,n\n\u{1b}[2Jx,1\ny,2\nz,3\n")
        .with("job.yaml", "tables: { t: { read: in.csv, write: t.csv }, broken: { read: gone.csv } }");
    dir.run("preview job.yaml t -n 2")
        .prints("name                n\n(text)      (integer)\n\\u{1b}[2Jx          1\ny                   2\n")
        .says(&["2 of 3 rows"]);
    dir.run("preview job.yaml tt").refuses(&["no table `tt`"]);
    assert_eq!(dir.list(""), ["in.csv", "job.yaml"]);
}

#[test]
fn only_writes_a_table_with_the_rest_of_its_workbook() {
    let dir = input("a\n1\n");
    dir.write("job.yaml", "tables: { s: { read: in.csv, write: s.csv }, t: { from: s, write: w.xlsx }, u: { from: s, write: w.xlsx }, x: { read: gone.csv } }");
    dir.run("run job.yaml --only t").ok();
    assert_eq!(dir.list(""), ["in.csv", "job.yaml", "w.xlsx"]);
    assert_eq!(crate::read_back::workbook(&dir.path("w.xlsx")).len(), 2);
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let dir = input(fixture("orders.csv"));
    let ran = dir.command("convert - -").stdin(std::fs::File::open(dir.path("in.csv")).unwrap()).output().unwrap();
    Ran::from(ran).prints(&fixture("orders.csv"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let dir = input(format!("a\n{}", "some text\n".repeat(100_000)));
    let mut child = dir.command("convert in.csv -").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    Ran::from(child.wait_with_output().unwrap()).ok();
}

#[test]
fn an_expanded_glob_never_makes_an_input_the_output() {
    let dir = Workdir::new().with("a.csv", "v\n1\n").with("b.csv", "v\n2\n").with("c.csv", "v\n3\n");
    dir.run("convert a.csv b.csv c.csv").refuses(&["quotes around the glob"]);
    dir.run("convert a.csv b.csv c.csv -").prints("v\n1\n2\n3\n");
}
