use serde_json::Value;

use crate::consolidate::{clusters, entities};
use crate::workdir::{Workdir, fixture};

const COMMAND: &str = "consolidate crm.csv billing.csv --id id -o golden.csv --links links.csv";

const ENTITIES: [&str; 8] = [
    "billing:01 crm:1",
    "billing:02 crm:2",
    "billing:03 crm:4",
    "billing:04",
    "billing:05 crm:6",
    "crm:3",
    "crm:5",
    "crm:7",
];

pub fn customers() -> Workdir {
    Workdir::new().with("crm.csv", fixture("crm.csv")).with("billing.csv", fixture("billing.csv"))
}

#[test]
fn columns_line_up_by_content_and_records_match_without_rules() {
    let dir = customers();
    dir.run(COMMAND).ok().says(&[
        "`name` is also `First` + `Last` of billing",
        "`email` is also `Contact` of billing",
        "`city` is also `Town` of billing",
        "no evidence: `Loaded`",
    ]);
    assert_eq!(clusters(&dir), ENTITIES);
    assert!(dir.read("golden.csv").contains(",Nadia Haddad,nadia@example.org,Tunis,"));
}

#[test]
fn the_job_corrects_columns_and_kinds() {
    let job = |options: &str| {
        format!(
            "tables: {{ crm: {{ read: crm.csv }}, billing: {{ read: billing.csv }}, g: {{ consolidate: {{ sources: [crm, billing], id: id, {options} }}, write: '-' }} }}"
        )
    };
    let ran = customers()
        .job(&job("columns: { billed_in: { billing: town } }, kinds: { email: ignore }"))
        .ok()
        .says(&["no evidence: `email`"]);
    assert!(ran.stdout.starts_with("entity_id,name,email,city,First,Last,billed_in,Loaded\n"), "{}", ran.stdout);
    customers().job(&job("columns: { name: { billing: nme } }")).refuses(&["in `billing`", "no column `nme`"]);
}

#[test]
fn shuffled_rows_give_the_same_entities_and_ids() {
    let dir = customers();
    dir.run(COMMAND).ok();
    let (before, crm) = (entities(&dir), fixture("crm.csv"));
    dir.write(
        "crm.csv",
        crm.lines()
            .take(1)
            .chain(crm.lines().skip(1).collect::<Vec<_>>().into_iter().rev())
            .collect::<Vec<_>>()
            .join("\n"),
    );
    dir.run(COMMAND).ok();
    assert_eq!(entities(&dir), before);
}

#[test]
fn a_pinned_model_is_written_once_and_then_obeyed() {
    let dir = customers();
    let command = format!("{COMMAND} --model model.json");
    dir.run(&command).ok();
    let links = dir.read("links.csv");
    dir.run(&command).ok().says(&["matched by the model in model.json"]);
    assert_eq!(dir.read("links.csv"), links);

    let mut model: Value = serde_json::from_str(&dir.read("model.json")).unwrap();
    model["model"]["cutoff"] = 1000.into();
    dir.write("model.json", model.to_string());
    dir.run(&command).ok();
    assert_eq!((clusters(&dir).len(), dir.read("model.json")), (12, model.to_string()));

    model["format_version"] = 2.into();
    dir.write("model.json", model.to_string());
    dir.run(&command).stops(&["its format is 2", "upgrade"]);
}

#[test]
fn explain_weighs_each_field() {
    let dir = customers();
    let explain = |records: &str| dir.run(&format!("{COMMAND} --explain {records}"));
    let merged = explain("crm:1 billing:01").ok().stdout;
    assert!(
        merged.contains("Ana Duart") && merged.contains("crm:1 and billing:01 were merged. The fields weigh"),
        "{merged}"
    );
    let apart: Value = serde_json::from_str(&explain("crm:1 crm:3 --json").ok().stdout).unwrap();
    assert_eq!(
        (&apart["merged"], &apart["fields"][2]["field"], &apart["fields"][2]["similarity"]),
        (&false.into(), &"city".into(), &1.0.into())
    );
    explain("crm:1 crm:99").refuses(&["no record `crm:99`"]);
    assert_eq!(dir.list(""), ["billing.csv", "crm.csv"]);
}

#[test]
fn sources_are_named_by_stem_and_then_by_folder() {
    let dir = Workdir::new()
        .with("2023/list.csv", "id,name\n1,Ana\n")
        .with("2024/list.csv", "id,name\n1,Ana\n")
        .with("golden.csv", "id,name\n");
    dir.run("consolidate */list.csv golden.csv --id id --links links.csv").ok();
    assert_eq!(clusters(&dir), ["2023/list:1 2024/list:1"]);
}

#[test]
fn names_that_are_all_mistyped_still_line_up() {
    let dir = Workdir::new();
    dir.run("demo").ok();
    let ran = dir.run("consolidate onefold-demo/crm.csv onefold-demo/billing.csv onefold-demo/leads.csv").ok();
    let entities =
        ran.says(&["`name` is also `Client` of billing, and `Full Name` of leads"]).stdout.lines().count() - 1;
    assert!((2900..=3100).contains(&entities), "{entities} of 3000");
}
