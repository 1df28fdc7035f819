//! Steps on tables that are larger than the memory budget give what they give in memory.

use crate::workdir::Workdir;

fn tables() -> Workdir {
    let mut random = fastrand::Rng::with_seed(3);
    let mut rows = |count: usize, row: &dyn Fn(usize, &mut fastrand::Rng) -> String| {
        (0..count).map(|at| row(at, &mut random) + "\n").collect::<String>()
    };
    // Half of the rows have one key, and some have none.
    let key = |random: &mut fastrand::Rng| match random.u8(0..20) {
        0 => String::new(),
        1..10 => "7".to_owned(),
        _ => random.u32(0..30_000).to_string(),
    };
    let ours = rows(20_000, &|at, random| {
        format!(
            "{at},{},a long enough word {},{}.{:02}",
            key(random),
            random.u8(0..40),
            random.u32(0..900).pow(2),
            random.u8(0..100)
        )
    });
    let theirs = rows(12_000, &|at, random| format!("{},{},x{}", at * 2 + 1, random.u32(10..9000), random.u8(..)));
    Workdir::new().with("in.csv", format!("n,k,word,price\n{ours}")).with("other.csv", format!("k,many,tag\n{theirs}"))
}

#[test]
fn steps_give_the_same_rows_in_the_same_order() {
    let dir = tables();
    let joins = ["left", "inner", "right", "full", "semi", "anti"].into_iter().flat_map(|how| {
        ["key: k", "key: { k: many }, many: true"].map(|key| format!("join: {{ table: other, {key}, how: {how} }}"))
    });
    let others = [
        "sort: [k desc, word]",
        "sort: price",
        "dedupe: { key: [k, word], keep: last }",
        "dedupe: { key: k, order_by: price desc }",
        "dedupe: { key: k, keep: last }",
        "dedupe: {}",
        "aggregate: { by: [k, word], rows: count(*), total: sum(price), middle: median(price), at: last(n) }",
        "outliers: { columns: price, k: 0.2, action: drop }",
    ];
    for step in joins.chain(others.map(str::to_owned)) {
        let expected = dir.steps(&[&step]).ok();
        let spilled = dir.run("run job.yaml --memory 0").ok();
        let accounts = |said: &str| said[..said.rfind("Done in").unwrap()].to_owned();
        assert!(spilled.stdout == expected.stdout, "{step}");
        assert_eq!(accounts(&spilled.stderr), accounts(&expected.stderr), "{step}");
    }
}

#[test]
fn a_join_names_the_same_repeated_key() {
    let dir = tables();
    let expected = dir.steps(&["join: { table: other, key: { k: many } }"]).stops(&["rows would multiply"]);
    assert_eq!(dir.run("run job.yaml --memory 0").stderr, expected.stderr);
}

/// An aggregate of floats makes Polars take all of the step's aggregates.
#[test]
fn exact_aggregates_agree_with_those_of_polars() {
    let dir = tables();
    let values = "rows: count(*), keyed: count(k), kinds: count(DISTINCT k), total: sum(k), mean: avg(price), \
        least: min(k), most: max(price), opening: first(k), closing: last(word), \
        spread: max(n) - min(n), dear: sum(CASE WHEN price > 800000 THEN price END)";
    for by in ["k", "word", "[word, k]"] {
        let ours = dir.steps(&[&format!("aggregate: {{ by: {by}, {values} }}")]).ok();
        let theirs = dir.steps(&[&format!("aggregate: {{ by: {by}, {values}, s: stddev(n) }}"), "drop: s"]).ok();
        assert!(ours.stdout == theirs.stdout, "{by}");
    }
}

#[test]
fn a_join_with_no_rows_on_one_side_keeps_the_other() {
    let dir = Workdir::new().with("in.csv", "k,n\na,1\n").with("other.csv", "k,tag\n");
    dir.steps(&["join: { table: other, key: k }"]).prints("k,n,tag\na,1,\n");
    dir.write("other.csv", "k,tag\na,x\n");
    dir.steps(&["filter: n > 1", "join: { table: other, key: k, how: full, many: true }"]).prints("k,n,tag\na,,x\n");
}
