//! Parquet's columns are read when they are needed, and give what they would have given at the start.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Decimal256Array, Int64Array, ListArray, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow::datatypes::Int64Type;
use onefold::{Context, Job, RunOptions, Step, Table, TableSpec};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use crate::workdir::{Workdir, input};

fn save(dir: &Workdir, name: &str, group_rows: usize, columns: Vec<(&str, ArrayRef)>) {
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    let options = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
    let mut writer = ArrowWriter::try_new(File::create(dir.path(name)).unwrap(), rows.schema(), Some(options)).unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();
}

/// The same rows in `in.csv` and `in.parquet`.
fn tables(rows: i64, group_rows: usize) -> Workdir {
    let key = |n: i64| (n % 11 > 0).then_some(n * n % 37);
    let word = |n: i64| (n % 7 > 0).then(|| format!("a long enough word {}", n % 13));
    let line = |n| format!("{n},{},{}\n", key(n).map_or(String::new(), |k| k.to_string()), word(n).unwrap_or_default());
    let dir = input(format!("n,k,word\n{}", (0..rows).map(line).collect::<String>()));
    let columns: Vec<(_, ArrayRef)> = vec![
        ("n", Arc::new(Int64Array::from_iter_values(0..rows))),
        ("k", Arc::new(Int64Array::from_iter((0..rows).map(key)))),
        ("word", Arc::new(StringArray::from_iter((0..rows).map(word)))),
    ];
    save(&dir, "in.parquet", group_rows, columns);
    dir.with("other.csv", "k,tag\n1,one\n4,four\n4,again\n99,none\n")
}

#[test]
fn steps_on_many_row_groups_give_what_they_give_on_one_batch() {
    let dir = tables(3000, 400);
    for steps in [
        &["filter: k > 30", "filter: n % 2 = 0", "rename: {word: w}"][..],
        &["filter: k > 2", "derive: {copy: word, share: n - avg(n)}", "dedupe: {key: [k, copy]}"],
        &["join: {table: other, key: k, how: full, many: true}", "filter: n % 3 = 0 OR n IS NULL"],
        &["join: {table: other, key: k, how: anti}", "sort: [word desc, k]"],
        &["aggregate: {by: word, rows: count(*), keyed: count(k), a: first(k), z: last(k), top: max(k), mean: avg(n)}"],
        &["aggregate: {by: word, kinds: count(DISTINCT k), total: sum(n)}"],
        &["aggregate: {by: word, middle: median(k)}"],
        &["fill_nulls: {columns: k, with: forward}", "outliers: {columns: k, by: word, k: 0.1}"],
        &["derive: {running: 'sum(n) OVER (PARTITION BY word ORDER BY k, n)'}"],
    ] {
        let expected = dir.steps(steps).ok().stdout;
        dir.write("job.yaml", dir.read("job.yaml").replace("in.csv", "in.parquet"));
        for arguments in ["run job.yaml", "run job.yaml --memory 0"] {
            assert!(dir.run(arguments).ok().stdout == expected, "{steps:?} {arguments}");
        }
    }
}

#[test]
fn a_large_row_group_is_read_in_cuts() {
    let dir = tables(600_001, 1 << 20);
    assert!(dir.run("convert in.parquet -").ok().stdout == dir.read("in.csv"));
    dir.run("convert in.parquet out.arrow").ok();
    assert!(dir.run("convert out.arrow -").ok().stdout == dir.read("in.csv"));
}

#[test]
fn a_bad_row_keeps_its_place_through_a_filter() {
    let job = "tables:\n  t: {read: in.parquet, write: '-', steps: [filter: n > 900, check: {that: n <> 1234}]}";
    tables(3000, 400).job(job).stops(&["in.parquet row 1235"]);
}

#[test]
fn a_damaged_column_is_blamed_on_its_file_whoever_asks_for_it() {
    let dir = tables(3000, 400);
    let mut bytes = std::fs::read(dir.path("in.parquet")).unwrap();
    bytes[4..40].fill(255);
    dir.write("in.parquet", bytes);
    for rest in ["steps: [filter: n > 1], write: '-'", "steps: [aggregate: {s: sum(n)}], write: '-'", "write: o.arrow"]
    {
        let ran = dir.job(&format!("tables:\n  t: {{read: in.parquet, {rest}}}"));
        let said = ran.stops(&["cannot read in.parquet as Parquet", "check that the file is whole"]).stderr;
        assert!(!said.contains("fails") && !said.contains("cannot write"), "{said}");
    }
    dir.run("check job.yaml").stops(&["cannot read in.parquet as Parquet"]);
}

struct Overwrite(PathBuf);

impl Step for Overwrite {
    fn name(&self) -> &str {
        "overwrite"
    }

    fn apply(&self, table: Table, _: &Context) -> onefold::Result<Table> {
        std::fs::write(&self.0, "gone").unwrap();
        Ok(table)
    }
}

#[test]
fn a_file_that_changes_before_it_is_written_out_stops_the_run() {
    let dir = tables(10, 400);
    let table = TableSpec::read("in.parquet").step(Overwrite(dir.path("in.parquet"))).write("out.csv");
    let error = onefold::run(&Job::new(dir.path("")).table("t", table), &RunOptions::default()).unwrap_err();
    assert!(error.message().contains("in.parquet changed while it was being read"), "{error}");
    assert!(!dir.path("out.csv").exists());
}

#[test]
fn a_previewed_table_outlasts_its_file() {
    let dir = tables(10, 400);
    let job = Job::new(dir.path("")).table("t", TableSpec::read("in.parquet"));
    let table = onefold::preview(&job, "t", &RunOptions::default()).unwrap();
    std::fs::remove_file(dir.path("in.parquet")).unwrap();
    assert_eq!(table.collect().unwrap().shape(), (10, 3));
}

#[test]
fn instants_under_a_bare_offset_are_read_as_utc() {
    let dir = Workdir::new();
    save(
        &dir,
        "in.parquet",
        10,
        vec![("at", Arc::new(TimestampMicrosecondArray::from(vec![0]).with_timezone("+05:30")))],
    );
    dir.run("convert in.parquet -").prints("at\n1970-01-01T00:00:00+00:00\n");
}

#[test]
fn replacing_by_a_null_gives_null_in_a_batch_of_any_size() {
    let dir = input("s,t\nab,x\nab,\n").with("last.csv", "s,t\nab,\n");
    let job = |files: &str| {
        format!("tables:\n  t: {{read: {files}, write: '-', steps: [derive: {{s: \"replace(s, 'b', t)\"}}]}}")
    };
    dir.job(&job("[in.csv, last.csv]")).prints("s,t\nax,x\n,\n,\n");
    dir.job(&job("last.csv")).prints("s,t\n,\n");
}

#[test]
fn a_decimal_that_is_too_long_names_its_file() {
    let (dir, long) = (Workdir::new(), Decimal256Array::new_null(2).with_precision_and_scale(50, 2).unwrap());
    save(&dir, "in.parquet", 10, vec![("d", Arc::new(long))]);
    dir.run("convert in.parquet out.parquet").stops(&["cannot read in.parquet as Parquet", "between 1 and 38"]);
}

#[test]
fn an_inner_join_keeps_a_column_of_lists() {
    let dir = Workdir::new().with("other.csv", "k\n2\n");
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(5)]), Some([Some(6)])]);
    save(&dir, "in.parquet", 10, vec![("k", Arc::new(Int64Array::from(vec![1, 2]))), ("l", Arc::new(lists))]);
    let steps = "[join: {table: other, key: k, how: inner}]";
    dir.job(&format!("tables:\n  other: {{read: other.csv}}\n  t: {{read: in.parquet, write: '-', steps: {steps}}}"))
        .prints("k,l\n2,[6]\n");
}
