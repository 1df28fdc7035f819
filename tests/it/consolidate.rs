use std::collections::BTreeMap;

use crate::workdir::{Ran, Workdir};

fn consolidate(dir: &Workdir, options: &str) -> Ran {
    dir.job(&format!(
        "tables:
          a: {{ read: a.csv }}
          b: {{ read: b.csv }}
          golden: {{ consolidate: {{ sources: [a, b], {options} }}, steps: [drop: entity_id], write: '-' }}
          links: {{ from: golden.links, write: links.csv }}"
    ))
}

/// Each entity's id, with its records as `source:id`.
pub fn entities(dir: &Workdir) -> BTreeMap<String, Vec<String>> {
    let mut entities: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in dir.read("links.csv").strip_prefix("source,id,entity_id,score\n").unwrap().lines() {
        let (record, entity) = line.rsplit_once(',').unwrap().0.rsplit_once(',').unwrap();
        entities.entry(entity.to_owned()).or_default().push(record.replace(',', ":"));
    }
    entities.values_mut().for_each(|records| records.sort());
    entities
}

pub fn clusters(dir: &Workdir) -> Vec<String> {
    let mut clusters: Vec<_> = entities(dir).values().map(|records| records.join(" ")).collect();
    clusters.sort();
    clusters
}

fn people() -> Workdir {
    Workdir::new().with("a.csv", "id,name,email,limit\n1.10,Ana Duarte,,5\n1.2,Ben Okafor,n/a,\n").with(
        "b.csv",
        "ID,Name,Email,Limit\n007,Ana Duart,ana@example.com,9.50\n=8,Ana Duarte,ANA@example.com,\n009,Cy Lee,n/a,1\n",
    )
}

#[test]
fn each_column_comes_from_the_most_trusted_source_that_has_it() {
    let dir = people();
    consolidate(&dir, "id: id, match: [columns: name, exact: email]")
        .prints("name,email,limit\nAna Duarte,ana@example.com,5.00\nBen Okafor,n/a,\nCy Lee,n/a,1.00\n");
    assert_eq!(clusters(&dir), ["a:1.10 b:007 b:=8", "a:1.2", "b:009"]);
}

#[test]
fn a_shared_placeholder_is_no_match() {
    let dir = Workdir::new().with("a.csv", "n,z\na,NA\nb,None\nc,Na\n").with("b.csv", "n,z\nd,NA\ne,None\nf,na\n");
    consolidate(&dir, "match: { exact: z }").prints("n,z\na,NA\nb,None\nc,Na\nd,NA\ne,None\n");
}

#[test]
fn an_entity_takes_the_best_record_of_a_unique_source() {
    let dir = people();
    consolidate(&dir, "id: id, unique: b, match: name").ok();
    assert_eq!(clusters(&dir), ["a:1.10 b:=8", "a:1.2", "b:007", "b:009"]);
}

#[test]
fn entity_ids_do_not_depend_on_the_order_of_rows() {
    let dir = people().with("b.csv", "name,city\nAna Duarte,Porto\nCy Lee,Lima\nCy Lee,Lima\n");
    consolidate(&dir, "id: { a: id }, match: name").ok();
    let before = entities(&dir);
    assert_eq!(before.values().map(Vec::len).sum::<usize>(), 5);
    assert!(before.keys().all(|id| uuid::Uuid::parse_str(id).is_ok()));

    dir.write("b.csv", "City,Name\nLima,Cy Lee\nLima,Cy Lee\nPorto,Ana Duarte\n");
    consolidate(&dir, "id: { a: id }, match: name").ok();
    assert_eq!(entities(&dir), before);
}

#[test]
fn a_null_or_repeated_id_stops_the_run() {
    let run = |b: &str| consolidate(&people().with("b.csv", b), "id: id, match: name");
    run("id,name\n1,x\n,y\n").stops(&["b.csv line 3, column `id`", "needs an id"]);
    run("id,name\n1,x\n2,y\n1,z\n").stops(&["b.csv line 4", "also the id at b.csv line 2"]);
}

#[test]
fn mistakes_in_the_options_are_refused() {
    consolidate(&people(), "unique: c").refuses(&["no source `c`"]);
    consolidate(&people(), "match: nmae").refuses(&["did you mean `name`?"]);
}

#[test]
fn a_value_that_many_rows_share_is_not_quadratic() {
    let rows: String = (0..200_000).map(|id| format!("{id},Walk-in customer\n")).collect();
    let dir = Workdir::new().with("a.csv", format!("id,name\n{rows}")).with("b.csv", "id,name\n1,Walk in customer\n");
    consolidate(&dir, "id: id, match: name").prints("name\nWalk-in customer\n");
}

fn parts() -> Workdir {
    Workdir::new()
        .with("a.csv", "id,sku,name,price,stock,seen,street,town\n1,X,Bolt,1.50,4,2024-01-01,,Porto\n2,Y,Nut,3,,2024-01-01,,\n")
        .with("b.csv", "id,sku,name,price,stock,seen,street,town\n7,x,Bolt M8,1.75,5,2024-03-01,1 Dock Rd,Lyon\n8,X,bolt  m8,0.90,1,2024-02-01,,\n")
}

#[test]
fn each_rule_of_survival_picks_its_value() {
    let first_row = |options: &str| {
        consolidate(&parts(), &format!("id: id, match: {{ exact: sku }}, {options}"))
            .ok()
            .stdout
            .lines()
            .nth(1)
            .unwrap()
            .to_owned()
    };
    assert_eq!(first_row(""), "X,Bolt,1.50,4,2024-01-01,1 Dock Rd,Porto");
    assert_eq!(
        first_row("survive: { name: longest, price: min, stock: sum, seen: max }"),
        "X,bolt  m8,0.90,10,2024-03-01,1 Dock Rd,Porto"
    );
    assert_eq!(
        first_row("survive: { name: most_frequent, price: { most_recent: seen }, stock: { sources: b } }"),
        "X,Bolt M8,1.75,5,2024-01-01,1 Dock Rd,Porto"
    );
    assert_eq!(first_row("together: [street, town]"), "X,Bolt,1.50,4,2024-01-01,,Porto");
    assert_eq!(
        first_row("together: [[street, town]], survive: { street: longest }"),
        "X,Bolt,1.50,4,2024-01-01,1 Dock Rd,Lyon"
    );
}

#[test]
fn conflicts_and_lineage_account_for_each_value() {
    let dir = parts();
    dir.job(
        "tables:
          a: { read: a.csv, steps: [select: [id, sku, price, stock]] }
          b: { read: b.csv, steps: [select: [id, sku, price, stock]] }
          g: { consolidate: { sources: [a, b], id: id, match: { exact: sku }, survive: { price: max, stock: sum } } }
          conflicts: { from: g.conflicts, steps: [drop: entity_id], write: conflicts.csv }
          lineage: { from: g.lineage, steps: [drop: entity_id], write: lineage.csv }",
    )
    .ok();
    assert_eq!(dir.read("conflicts.csv"), "column,value,winner,reason,a,b\nprice,1.75,b,greatest,1.50,1.75 | 0.90\n");
    assert_eq!(
        dir.read("lineage.csv"),
        "column,source,id\nsku,a,1\nprice,b,7\nstock,a,1\nstock,b,7\nstock,b,8\nsku,a,2\nprice,a,2\n"
    );
}
