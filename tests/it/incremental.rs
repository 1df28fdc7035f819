//! Reading only what is new.

use mongodb::bson::{DateTime, doc};

use crate::servers::{Db, Mongo};
use crate::workdir::Workdir;

const UPSERT: &str = "{ database: 'sqlite://out.db', mode: upsert, key: id }";
const APPEND: &str = "{ database: 'sqlite://out.db', mode: append }";

#[track_caller]
fn holds(dir: &Workdir, csv: &str) {
    dir.run("convert sqlite://out.db --from-table t --columns id,v -").prints(&format!("id,v\n{csv}"));
}

#[test]
fn a_cursor_picks_up_rows_at_or_past_the_last_value() {
    let sql = "CREATE TABLE s (id int PRIMARY KEY, v text, at timestamp NULL);
        INSERT INTO s VALUES (1, 'a', '2024-01-31 09:00:00'), (2, 'b', '2024-01-31 10:00:00')";
    for db in Db::all("cursors", sql) {
        let job = |cursor: &str| {
            format!(
                "tables: {{ t: {{ read: {{ database: '{}', table: s, incremental: {cursor} }}, write: {UPSERT} }} }}",
                db.url
            )
        };
        let dir = Workdir::new();
        dir.job(&job("at")).ok().says(&["2 inserted"]);
        db.run("UPDATE s SET v = 'B' WHERE id = 2;\nINSERT INTO s VALUES (3, 'c', NULL), (4, 'late', '2024-01-31 09:30:00')");
        dir.job(&job("at")).ok().says(&["1 inserted, 1 updated, 0 unchanged"]);
        holds(&dir, "1,a\n2,B\n3,c\n");
        dir.job(&job("{ cursor: at, look_back: 45m }")).ok().says(&["1 inserted, 0 updated, 2 unchanged"]);
        dir.job(&job("{ cursor: at, look_back: 5 }")).refuses(&["does not suit"]);
        dir.job(&job("id")).ok().says(&["4 unchanged"]);
        dir.job(&job("{ cursor: id, look_back: 1 }")).ok().says(&["2 unchanged"]);
        db.run("UPDATE s SET at = '2037-12-31 00:00:00' WHERE id = 1");
        dir.job(&job("at")).stops(&["in the future"]);
    }
}

#[test]
fn a_mongodb_cursor_keeps_the_columns_of_older_documents() {
    let Some(db) = Mongo::standalone("cursors") else { return };
    let at = |hour: i64| DateTime::from_millis(hour * 3_600_000);
    db.collection("s")
        .insert_many([doc! { "id": 1, "v": "a", "at": at(1) }, doc! { "id": 2, "at": at(2) }])
        .run()
        .unwrap();
    let job = |cursor: &str| {
        format!(
            "tables: {{ t: {{ read: {{ database: '{}', table: s, incremental: {cursor} }}, steps: [select: [id, v]], write: {UPSERT} }} }}",
            db.url
        )
    };
    let dir = Workdir::new();
    dir.job(&job("at")).ok();
    db.collection("s").insert_one(doc! { "id": 3, "at": at(2) }).run().unwrap();
    dir.job(&job("at")).ok().says(&["1 inserted, 0 updated, 1 unchanged"]);
    dir.job(&job("{ cursor: at, look_back: 1h }")).ok().says(&["3 unchanged"]);
    dir.job(&job("_id")).ok();
    dir.job(&job("_id")).ok().says(&["0 updated, 1 unchanged"]);
    dir.job(&job("At")).refuses(&["no field `At`"]);
}

#[test]
fn files_are_read_once_and_the_mark_moves_only_with_the_outputs() {
    let job = |write: &str| {
        format!(
            "tables: {{ t: {{ read: {{ path: in/*.csv, incremental: true }}, steps: [derive: {{ v: v * 2 }}], write: {write} }} }}"
        )
    };
    let dir = Workdir::new().with("in/1.csv", "id,v\n1,1\n");
    dir.job(&job(APPEND)).ok();
    dir.write("in/1.csv", "id,v\n1,1\n");
    dir.run("run job.yaml").ok().says(&["skipped 1 file", "0 inserted"]);

    dir.write("in/2.csv", "id,v\nx,2\n");
    let state = dir.read("job.state.json");
    dir.run("run job.yaml").stops(&["does not fit"]);
    dir.write("in/2.csv", "id,v\n2,2\n");
    ["check job.yaml", "preview job.yaml t", "run job.yaml --scratch elsewhere"]
        .iter()
        .for_each(|command| drop(dir.run(command).ok()));
    assert_eq!(dir.read("job.state.json"), state);
    dir.run("run job.yaml").ok();
    holds(&dir, "1,2\n2,4\n");

    dir.write("in/2.csv", "id,v\n2,30\n");
    dir.run("run job.yaml").stops(&["in/2.csv has changed"]);
    dir.job(&job("{ database: 'sqlite://other.db', mode: append }")).refuses(&["their own `state`"]);
    dir.job(&job(UPSERT)).ok().says(&["1 updated"]);
    std::fs::remove_dir_all(dir.path("in")).unwrap();
    dir.run("run job.yaml").ok();
    holds(&dir, "1,2\n2,60\n");

    std::fs::remove_file(dir.path("out.db")).unwrap();
    dir.run("run job.yaml").stops(&["is gone", "state file"]);
    dir.write("job.state.json", r#"{"format_version": 99}"#);
    dir.run("run job.yaml").stops(&["format is 99", "upgrade"]);
}

#[test]
fn a_state_of_the_first_format_opens() {
    let db = Db::sqlite("CREATE TABLE s (id INT, v TEXT);\nINSERT INTO s VALUES (1, 'a'), (2, 'b'), (3, 'c')");
    let dir =
        Workdir::new().with("kept.json", r#"{"format_version": 1, "increment": 4, "tables": {"t": {"cursor": "2"}}}"#);
    dir.job(&format!(
        "state: kept.json\ntables: {{ t: {{ read: {{ database: '{}', table: s, incremental: id }}, write: '-' }} }}",
        db.url
    ))
    .prints("id,v\n2,b\n3,c\n");
    assert!(dir.read("kept.json").contains(r#""increment": 5"#));
}

#[test]
fn each_increment_gets_its_own_file_and_its_own_rejects() {
    let dir = Workdir::new().with("1.csv", "n\n1\nx\n");
    let job = "tables: { t: { read: { path: '*.csv', incremental: true, types: { n: integer } }, on_error: reject, write: 'out/{increment}.csv' } }";
    dir.job(job).ok();
    dir.job(job).ok();
    dir.write("2.csv", "n\n2\n");
    dir.job(job).ok();
    assert_eq!(dir.list("out"), ["000001.csv", "000003.csv", "t.rejects.000001.csv"]);
    assert_eq!(dir.read("out/000003.csv"), "n\n2\n");
}

#[test]
fn only_moves_a_mark_for_all_that_depend_on_it() {
    let dir = Workdir::new().with("1.csv", "id,v\n1,a\n");
    dir.write("job.yaml", format!("tables: {{ s: {{ read: {{ path: '*.csv', incremental: true }} }}, u: {{ from: s, write: {APPEND} }}, t: {{ from: s, write: {APPEND} }} }}"));
    dir.run("run job.yaml --only u").ok();
    holds(&dir, "1,a\n");
}

#[test]
fn check_refuses_what_would_be_wrong_on_an_increment() {
    let db = Db::sqlite("CREATE TABLE s (id INT, v INT)");
    let check = |table: &str| {
        let source = format!("{{ database: '{}', table: s, incremental: id }}", db.url);
        let job = format!("tables: {{ s: {{ read: {source} }}, whole: {{ read: in.csv }}, t: {{ {table} }} }}");
        Workdir::new().with("in.csv", "id,w\n1,2\n").with("job.yaml", job).run("check job.yaml")
    };
    check("from: s, write: out.parquet").refuses(&["replace the whole file"]);
    check("from: s, write: { database: 'sqlite://out.db', mode: replace }").refuses(&["whole table"]);
    check(&format!("from: s, write: {APPEND}")).refuses(&["kept twice"]);
    let steps = [
        "fill_nulls: { columns: v, with: mean }",
        "outliers: v",
        "account_balance",
        "aggregate: { n: count(*) }",
        "derive: { w: v - avg(v) }",
        "dedupe: id",
    ];
    for step in steps {
        check(&format!("from: s, steps: [{step}]")).refuses(&["needs all rows", "`s` is incremental"]);
    }
    for table in [
        "consolidate: [s, whole]",
        "sql: select sum(v) from s",
        "sql: select * from whole left join s using (id)",
        "from: whole, steps: [join: { table: s, key: id }]",
    ] {
        check(table).refuses(&["needs all rows"]);
    }
    check(&format!("from: s, steps: [join: {{ table: whole, key: id }}, dedupe: {{ key: id, keep: last }}, filter: v > 0], write: {UPSERT}")).ok();
    check("sql: select * from s join whole using (id) where v > 0").ok();
}

#[test]
fn a_cursor_that_does_not_sort_or_has_gone_back_loses_no_row() {
    let job = |db: &Db, cursor: &str| {
        format!(
            "tables: {{ t: {{ read: {{ database: '{}', table: s, incremental: {cursor} }}, steps: [select: [id, v]], write: {UPSERT} }} }}",
            db.url
        )
    };
    let (db, dir) = (
        Db::sqlite(
            "CREATE TABLE s (id INT, v TEXT, at TEXT);\nINSERT INTO s VALUES (1, 'a', '2024-10-27T02:50:00+02:00')",
        ),
        Workdir::new(),
    );
    dir.job(&job(&db, "at")).ok();
    db.run("INSERT INTO s VALUES (2, 'b', '2024-10-27 02:10:00+01:00')");
    dir.job(&job(&db, "at")).ok().says(&["1 inserted"]);

    for db in
        Db::all("odd_cursors", "CREATE TABLE s (id int, v text, f float4);\nINSERT INTO s VALUES (9, '9', 1234567)")
    {
        let dir = Workdir::new();
        dir.job(&job(&db, "v")).refuses(&["as text"]);
        dir.job(&job(&db, "f")).ok();
        db.run("INSERT INTO s VALUES (10, '10', 1234568)");
        dir.job(&job(&db, "f")).ok().says(&["1 inserted"]);
        db.run("DELETE FROM s;\nINSERT INTO s VALUES (1, '1', 1), (2, '2', 2)");
        dir.job(&job(&db, "f")).ok().says(&["has gone back", "2 inserted"]);
    }
}

#[test]
fn a_file_that_is_renamed_is_not_appended_again() {
    let dir = Workdir::new().with("a.csv", "id,v\n1,a\n");
    dir.job(&format!("tables: {{ t: {{ read: {{ path: '*.csv', incremental: true }}, write: {APPEND} }} }}")).ok();
    std::fs::rename(dir.path("a.csv"), dir.path("b.csv")).unwrap();
    dir.run("run job.yaml").ok();
    holds(&dir, "1,a\n");
}
