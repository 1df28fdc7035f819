use std::collections::{BTreeMap, HashMap, HashSet};

use crate::consolidate::entities;
use crate::workdir::{Ran, Workdir};

/// Each record's entity, by `source:id`.
fn entity_of(dir: &Workdir) -> HashMap<String, String> {
    entities(dir)
        .into_iter()
        .flat_map(|(entity, records)| records.into_iter().map(move |record| (record, entity.clone())))
        .collect()
}

#[test]
fn untouched_entities_keep_their_ids_through_every_kind_of_change() {
    let mut random = fastrand::Rng::with_seed(3);
    let word = |random: &mut fastrand::Rng| (0..random.usize(6..10)).map(|_| random.lowercase()).collect::<String>();
    let people: Vec<_> = (0..400).map(|_| [(); 3].map(|()| word(&mut random))).collect();
    let listing = |random: &mut fastrand::Rng, person: usize| {
        let [given, family, town] = &people[person];
        (person, format!("{given} {},{town},{given}@{family}.example", &family[..family.len() - random.usize(..2)]))
    };
    // Ids fall as records arrive, so a newcomer would always rename its entity if there were no registry.
    let mut next_id = 900_000;
    let mut records = BTreeMap::new();
    let dir = Workdir::new();
    let mut before: HashMap<String, String> = HashMap::new();
    for (arrivals, known_people) in [(600, 300), (40, 330), (40, 360), (40, 400)] {
        for _ in 0..records.len().min(30) {
            let id = *random.choice(records.keys()).unwrap();
            let (person, _) = records.remove(&id).unwrap();
            if random.bool() {
                records.insert(id, listing(&mut random, person));
            }
        }
        for _ in 0..arrivals {
            next_id -= 1;
            let person = random.usize(..known_people);
            records.insert(next_id, listing(&mut random, person));
        }
        let mut lines: Vec<_> = records.iter().map(|(id, (_, cells))| format!("{id},{cells}\n")).collect();
        random.shuffle(&mut lines);
        dir.write("a.csv", format!("id,name,town,email\n{}", lines.concat()));
        dir.run("consolidate a.csv --id id -o golden.csv --links links.csv --registry ids.parquet").ok();

        let after = entity_of(&dir);
        let renamed: Vec<_> =
            before.iter().filter(|(record, entity)| after.get(*record).is_some_and(|now| now != *entity)).collect();
        assert!(renamed.is_empty(), "{renamed:?}");
        assert_eq!(
            after.values().collect::<HashSet<_>>().len(),
            records.values().map(|(person, _)| person).collect::<HashSet<_>>().len()
        );
        before = after;
    }
}

fn by_email(dir: &Workdir, rows: &str, more_tables: &str) -> Ran {
    dir.write("a.csv", format!("id,email\n{rows}"));
    dir.job(&format!(
        "tables:
          a: {{ read: a.csv }}
          g: {{ consolidate: {{ sources: a, id: id, match: {{ exact: email }}, registry: ids.parquet }} }}
          links: {{ from: g.links, write: links.csv }}
          history: {{ from: g.history, write: history.csv }}
          {more_tables}"
    ))
}

#[test]
fn merges_and_splits_are_recorded_and_a_retired_id_leads_on() {
    let dir = Workdir::new();
    by_email(&dir, "1,x\n2,y\n3,y\n4,z\n", "").ok();
    let first = entity_of(&dir);
    let (x, y, z) = (&first["a:1"], &first["a:2"], &first["a:4"]);

    dir.write("old.csv", format!("entity\n{x}\n"));
    by_email(&dir, "1,y\n2,y\n3,y\n", "old: { read: old.csv, steps: [remap: { column: entity, to: g }], write: '-' }")
        .prints(&format!("entity\n{y}\n"));
    assert_eq!(dir.read("history.csv"), format!("change,event,entity_id,successor\n1,merged,{x},{y}\n"));

    by_email(&dir, "1,x\n2,y\n3,y\n4,z\n", "").ok();
    let third = entity_of(&dir);
    assert_eq!((&third["a:2"], &third["a:4"]), (y, z));
    assert_eq!(&third["a:1"], x);
    assert!(dir.read("history.csv").ends_with(&format!("\n2,split,{y},{}\n", third["a:1"])));

    let stored = std::fs::read(dir.path("ids.parquet")).unwrap();
    by_email(&dir, "1,x\n2,y\n3,y\n4,z\n", "").ok();
    by_email(&dir, "1,y\n2,y\n", "broken: { from: g, steps: [select: nothing] }").refuses(&[]);
    assert!(std::fs::read(dir.path("ids.parquet")).unwrap() == stored);
}

#[test]
fn a_registry_that_does_not_fit_stops_the_run() {
    let dir = Workdir::new().with("a.csv", "name\nAna\n").with("b.csv", "name\nAna\n");
    dir.run("consolidate a.csv --registry ids.parquet").ok();
    dir.run("consolidate b.csv --registry ids.parquet").stops(&["knows only the sources `a`"]);
    dir.run("convert a.csv ids.parquet").ok();
    dir.run("consolidate a.csv --registry ids.parquet").stops(&["no format_version"]);
}

#[test]
fn remap_rewrites_keys_and_stops_on_an_orphan() {
    let dir = Workdir::new().with("orders.csv", "n,client\n1,2\n2,\n3,1\n");
    let orders = "orders: { read: orders.csv, steps: [remap: { column: client, to: g, source: a }], write: '-' }";
    let ran = by_email(&dir, "1,x\n2,x\n", orders);
    ran.prints(&format!("n,client\n1,{0}\n2,\n3,{0}\n", entity_of(&dir)["a:1"]));
    by_email(&dir, "2,x\n", orders)
        .stops(&["orders.csv line 4, column `client`: `1` is not the id of a record of `a`"]);
}

fn two_names() -> Workdir {
    Workdir::new().with("a.csv", "id,name\n1,Ana Duarte\n2,Bo Li\n")
}

#[test]
fn undoing_a_merge_gives_both_ids_back() {
    let dir = two_names();
    let run = |decision: &str| {
        dir.write("d.csv", format!("decision,source_a,id_a,source_b,id_b\n{decision},a,1,a,2\n"));
        dir.run("consolidate a.csv --id id --registry r.parquet --decisions d.csv").ok().stdout
    };
    let apart = run("different");
    for _ in 0..2 {
        assert_eq!(run("same").lines().count(), 2);
        assert_eq!(run("different"), apart);
        assert_eq!(run("different"), apart);
    }
}

#[test]
fn a_source_that_loses_its_id_does_not_renew_every_entity() {
    let dir = two_names();
    dir.run("consolidate a.csv --id id --registry r.parquet").ok();
    dir.run("consolidate a.csv --registry r.parquet").stops(&["by another kind of id", "set `id` as it was"]);
}

#[test]
fn only_writes_every_table_that_holds_a_registrys_ids() {
    let job = "tables:
  a: { read: a.csv, write: copy.csv }
  g: { consolidate: { sources: a, id: id, registry: r.parquet }, write: g.csv }
  links: { from: g.links, write: links.csv }";
    let dir = two_names().with("job.yaml", job);
    dir.run("run job.yaml --only links").ok();
    assert_eq!(dir.list(""), ["a.csv", "g.csv", "job.yaml", "links.csv", "r.parquet"]);
}
