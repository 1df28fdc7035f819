//! A source leaves out only the columns that nothing uses.

use crate::workdir::{Workdir, input};

fn sources() -> Workdir {
    let dir = input("id,City,a.b,Unit price,note\n1,Oslo,x,low,one\n2,Bern,y,high,two\n3,Oslo,z,high,two\n");
    dir.run("convert in.csv in.parquet").ok();
    dir
}

/// A report shows whole rows, so a run with one reads every column.
fn assert_unchanged(dir: &Workdir, tables: &str) {
    for source in ["in.csv", "in.parquet"] {
        let pruned = dir.job(&format!("tables:\n{}", tables.replace("SOURCE", source))).ok();
        assert!(pruned.stdout.contains("high") || pruned.stdout.contains("two"), "{tables}: {}", pruned.stdout);
        assert_eq!(pruned.stdout, dir.run("run job.yaml --report run.html").ok().stdout, "{tables}");
    }
}

#[test]
fn steps_get_the_columns_that_they_use() {
    let dir = sources();
    for steps in [
        "select: [NOTE, id]",
        "drop: [city, a.b]",
        "filter: city = 'Oslo' AND a.b > 'x'}, {select: note",
        "derive: {both: '\"unit price\" || city'}, }, {sort: note desc}, {select: both",
        "rename: {note: remark}}, {select: remark",
        "dedupe: {}}, {select: note",
        "aggregate: {by: city, rows: count(*), last: max(note)}",
        "pivot: {on: unit price, by: note, rows: count(*)}",
    ] {
        assert_unchanged(&dir, &format!("  t: {{read: SOURCE, write: '-', steps: [{{{steps}}}]}}"));
    }
}

#[test]
fn other_tables_get_the_columns_that_they_use() {
    let dir = sources();
    for user in [
        "sql: SELECT * FROM t",
        "sql: SELECT e FROM t AS u(a, b, c, d, e)",
        "sql: SELECT note FROM t WHERE id IN (SELECT id FROM t WHERE city = 'Oslo') ORDER BY \"a.b\" DESC",
        "sql: SELECT x.note FROM t x JOIN t y USING (city)",
        "from: t",
        "sql: SELECT id FROM t\n    steps: [join: {table: t, key: id}]",
    ] {
        assert_unchanged(&dir, &format!("  t: {{read: SOURCE}}\n  u:\n    {user}\n    write: '-'"));
    }
}

#[test]
fn rows_count_even_if_no_column_is_used() {
    let dir = sources();
    for source in ["in.csv", "in.parquet"] {
        dir.job(&format!("tables:\n  t: {{read: {source}}}\n  u: {{sql: SELECT count(*) AS n FROM t, write: '-'}}"))
            .prints("n\n3\n");
    }
}

#[test]
fn a_misspelled_column_is_still_suggested() {
    sources().job("tables:\n  t: {read: in.parquet, steps: [select: ciyt], write: '-'}").refuses(&["`City`"]);
}
