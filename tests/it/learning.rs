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
    assert!((2850..=3150).contains(&entities), "{entities} of 3000");
}

/// The number of entities among rows under these headings.
fn count(headings: &str, rows: impl IntoIterator<Item = String>) -> usize {
    let rows: String = rows.into_iter().map(|row| row + "\n").collect();
    Workdir::new().with("a.csv", format!("{headings}\n{rows}")).run("consolidate a.csv").ok().stdout.lines().count() - 1
}

#[test]
fn a_serial_number_is_evidence_where_nothing_else_names_a_row() {
    assert_eq!(count("sku,qty", (1001..1100).map(|sku| format!("AB-{sku},{}", sku % 3))), 99);
}

#[test]
fn a_shared_mail_provider_is_no_likeness() {
    assert_eq!(count("email", ["ana", "ben", "cyril", "dee"].map(|name| format!("{name}@mail.example"))), 4);
}

#[test]
fn branches_of_a_chain_stay_apart() {
    let mut random = fastrand::Rng::with_seed(1);
    let shop = |at: usize| {
        let (north, east) = (50.0 + 6.0 * random.f64(), -4.0 + 5.0 * random.f64());
        format!("{},{north:.4},{east:.4}", ["Bean There", "Crumbs", "Daily Grind"][at % 3])
    };
    assert_eq!(count("name,lat,lon", (0..120).map(shop)), 120);
}

#[test]
fn columns_that_one_source_alone_has_do_not_join_namesakes() {
    let given = ["Emily", "Olga", "Nancy", "Ravi", "Tom", "Wei", "Ines", "Karl", "Yuki", "Omar"];
    let family = ["Miller", "Harris", "Okafor", "Novak", "Silva", "Tanaka", "Berg", "Costa", "Dunn", "Egan"];
    let list = |heading: &str, towns: usize| {
        let row = |at: usize| {
            let (given, family) = (given[at % 10], family[at / 10]);
            format!("{given} {family},{given}{}@mail.example,{}ton\n", at * 37, family_town(at / 2 % towns))
        };
        format!("name,email,{heading}\n{}", (0..100).map(row).collect::<String>())
    };
    fn family_town(number: usize) -> String {
        [number / 26, number % 26, number * 7 % 26].map(|letter| char::from(b'a' + letter as u8)).iter().collect()
    }
    let dir =
        Workdir::new().with("a.csv", list("born_in", 50)).with("b.csv", list("ships_to", 50).replace("ton\n", "by\n"));
    assert_eq!(dir.run("consolidate a.csv b.csv").ok().stdout.lines().count(), 101);
}

#[test]
fn tax_numbers_line_up_columns_and_a_town_alone_matches_nothing() {
    let ours =
        "company,city,vat\nNorth Wind Ltd,Bern,CH811111111\nBlue Fjord AS,Oslo,NO822345678\nSol Mar,Faro,PT933456123\n";
    let theirs = "Supplier,City,Tax No\nNorth Wind,Bern,CH811111111\nBlue Fjord,Oslo,NO 822 345 678\nLua Nova,Faro,PT177001122\n";
    let dir = Workdir::new().with("a.csv", ours).with("b.csv", theirs);
    dir.run("consolidate a.csv b.csv").ok().says(&[
        "`company` is also `Supplier`",
        "`vat` is also `Tax No`",
        "4 golden rows",
    ]);
    dir.write("b.csv", "Supplier,City\nAlpenglow,Bern\nLua Nova,Faro\n");
    dir.run("consolidate a.csv b.csv").ok().says(&["share only `city`", "5 golden rows"]);
}

#[test]
fn no_model_is_pinned_from_empty_sources() {
    let dir = Workdir::new().with("a.csv", "name,email\n");
    dir.run("consolidate a.csv --model m.json").stops(&["nothing to learn a model from"]);
    assert_eq!(dir.list(""), ["a.csv"]);
}

#[test]
fn explain_names_the_stated_rule() {
    let dir = Workdir::new().with("a.csv", "id,name\n1,Ana Duarte\n2,Ana Duart\n3,Bo Li\n");
    dir.write(
        "job.yaml",
        "tables: { a: { read: a.csv }, g: { consolidate: { sources: a, id: id, match: { columns: name } } } }",
    );
    let [near, far] = ["a:2", "a:3"].map(|other| dir.run(&format!("explain job.yaml a:1 {other}")).ok().stdout);
    assert!(near.contains("were merged") && near.contains("rule"), "{near}");
    assert!(far.contains("were not merged"), "{far}");
}
