//! BigQuery as a destination, against a mock.

pub mod service;

use serde_json::json;

use self::service::{BigQuery, dataset, start};
use crate::interruptions::Proxy;
use crate::mock::Mock;
use crate::workdir::{Ran, Workdir, input};

fn job(endpoint: &str, csv: &str, options: &str) -> Workdir {
    let dir = input(csv);
    dir.write(
        "job.yaml",
        format!("tables: {{ t: {{ read: in.csv, write: {{ database: '{}', {options} }} }} }}", dataset(endpoint, &dir)),
    );
    dir
}

fn load(mock: &Mock<BigQuery>, csv: &str, options: &str) -> Ran {
    job(&mock.url, csv, options).run("run job.yaml")
}

fn rows(mock: &Mock<BigQuery>) -> String {
    mock.state()
        .tables
        .get("t")
        .map(|table| table.rows.iter().map(|row| row.join(",")).collect::<Vec<_>>().join(" / "))
        .unwrap_or_default()
}

#[test]
fn each_mode_does_what_it_says_though_answers_are_lost() {
    for loses_every in [None, Some(3), Some(4), Some(5)] {
        let mock = start();
        mock.state().loses_every = loses_every;
        load(&mock, "id,v\n1,a\n", "").ok();
        load(&mock, "id,v\n1,a\n", "").stops(&["already has rows"]);
        (0..2).for_each(|_| drop(load(&mock, "id,v\n2,b\n", "mode: append").ok()));
        assert_eq!(rows(&mock), "1,a / 2,b / 2,b");
        load(&mock, "id,v\n1,a\n2,b\n", "mode: replace").ok();
        load(&mock, "id,v\n1,a\n2,B\n3,c\n", "mode: upsert, key: id, view: { name: board, columns: v }")
            .ok()
            .says(&["1 inserted, 1 updated, 1 unchanged"]);
        assert_eq!(rows(&mock), "1,a / 2,B / 3,c");
        let service = mock.state();
        assert!(service.queries[0].ends_with(
            "s ON t.`id` = s.`id` WHEN MATCHED AND (t.`v` IS DISTINCT FROM s.`v`) THEN UPDATE SET `v` = s.`v` \
            WHEN NOT MATCHED THEN INSERT (`id`, `v`) VALUES (s.`id`, s.`v`)"
        ));
        assert_eq!(service.queries[1..], ["CREATE OR REPLACE VIEW `p`.`d`.`board` AS SELECT `v` FROM `p`.`d`.`t`"]);
        assert_eq!(service.tables.keys().collect::<Vec<_>>(), ["t"]);
    }
}

#[test]
fn decimals_get_the_type_that_holds_them() {
    let mock = start();
    load(&mock, "short,long,at\n1.50,0.000000000049,2024-01-31 10:00\n", "").ok();
    let fields = [("short", "NUMERIC"), ("long", "BIGNUMERIC"), ("at", "DATETIME")]
        .map(|(name, kind)| json!({ "name": name, "type": kind }));
    assert_eq!(mock.state().tables["t"].schema, json!({ "fields": fields }));
    load(&mock, "short\n0.0000000001\n", "mode: append").stops(&["in.csv line 2", "does not fit NUMERIC"]);
    assert_eq!(rows(&mock), "1.500000000,0.000000000049,2024-01-31T10:00:00");
}

#[test]
fn only_a_passing_failure_is_tried_again() {
    let mock = start();
    mock.state().failures = ["backendError", "rateLimitExceeded", "quotaExceeded"].into();
    load(&mock, "n\n1\n", "mode: append").stops(&["quotaExceeded"]);
    assert_eq!(mock.state().jobs.len(), 3);
    assert_eq!(rows(&mock), "");
    load(&mock, "n\n1\n", "mode: append").ok();
    assert_eq!(rows(&mock), "1");

    let dir = job(&mock.url, "n\n1\n", "");
    dir.write("job.yaml", dir.read("job.yaml").replace("p/d", "p/gone"));
    dir.run("run job.yaml").stops(&["no dataset bigquery://p/gone"]);
}

#[test]
fn an_upload_goes_on_from_where_it_broke() {
    let (mock, mut random) = (start(), fastrand::Rng::with_seed(1));
    mock.state().loses_every = Some(3);
    load(&mock, &(0..150_000).fold("n\n".to_owned(), |csv, _| csv + &format!("{}\n", random.i64(..))), "").ok();
    assert_eq!(mock.state().tables["t"].rows.len(), 150_000);
}

#[test]
fn a_killed_append_is_not_loaded_twice() {
    for message in 1.. {
        let mock = start();
        let proxy = Proxy::to(&mock.url);
        let dir = job(&proxy.url, "n\n1\n", "mode: append");
        if proxy.interrupt(&dir, message, true).is_none() {
            return assert!(message > 8);
        }
        dir.run("run job.yaml").ok();
        assert_eq!(rows(&mock), "1", "at {message}");
    }
}
