use crate::workdir::{Ran, input};

#[test]
fn a_failed_run_changes_no_output() {
    let dir = input(format!("t\n{}\n", "x".repeat(40_000))).with("good.csv", "old");
    for failing in ["steps: [parse_money: t], write: new/deep/b.csv", "write: [new/a.csv, new/b.xlsx]"] {
        let ran = dir
            .job(&format!("tables: {{ a: {{ read: in.csv, write: [good.csv, '-'] }}, b: {{ from: a, {failing} }} }}"))
            .stops(&[]);
        assert_eq!((ran.stdout.as_str(), dir.read("good.csv").as_str()), ("", "old"));
        assert_eq!(dir.list(""), ["good.csv", "in.csv", "job.yaml"]);
    }
}

#[test]
fn an_output_never_overwrites_a_source() {
    let dir = input("a\n1\n");
    dir.run("convert in.csv ./sub/../in.csv").refuses(&["also a source"]);
    dir.run("convert *.csv all.csv").refuses(&["also a source"]);
    dir.job("tables: { t: { read: in.csv, write: { path: job.yaml, format: csv } } }").refuses(&["is the job file"]);
    dir.job("tables: { t: { read: in.csv, write: o.csv }, u: { from: t, write: ./o.csv } }")
        .refuses(&["would both be written"]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("in.csv", dir.path("link.csv")).unwrap();
        dir.run("convert in.csv link.csv").refuses(&["also a source"]);
    }
    assert_eq!(dir.read("in.csv"), "a\n1\n");
    dir.write("names.csv", "name\nAnn Lee\nAnne Lee\nBob Ray\n");
    dir.run("consolidate names.csv --model m.json -o golden.csv").ok();
    dir.run("consolidate names.csv --model m.json -o m.json").refuses(&["m.json"]);
}

#[cfg(unix)]
#[test]
fn a_private_output_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let dir = input("a\n1\n").with("out.csv", "");
    std::fs::set_permissions(dir.path("out.csv"), PermissionsExt::from_mode(0o600)).unwrap();
    dir.run("convert in.csv out.csv").ok();
    assert_eq!(dir.path("out.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn outputs_are_the_same_bytes_at_any_thread_count_and_memory() {
    let mut random = fastrand::Rng::with_seed(5);
    let row = |_| {
        let name: String = (0..random.usize(5..9)).map(|_| random.char('a'..='h')).collect();
        let age = if random.bool() { random.u8(..).to_string() } else { String::new() };
        format!(
            "{},{name},{age},\"${},{:03}.{:02}\",{}\n",
            random.u32(0..90_000),
            random.u8(1..99),
            random.u16(0..1000),
            random.u8(0..100),
            random.u8(0..50)
        )
    };
    let dir =
        input(format!("id,name,age,price,store\n{}", (0..120_000).map(row).collect::<String>())).with("tmp/keep", "");
    dir.write(
        "job.yaml",
        "tables:
          sales:
            read: in.csv
            steps: [dedupe: [id, store], parse_money: price, fill_nulls: { columns: age, with: mean, by: store }, outliers: price, derive: { share: price / 3 }]
          stores: { from: sales, steps: [aggregate: { by: store, total: sum(price), middle: median(age) }], write: all.xlsx }
          joined: { from: sales, steps: [join: { table: stores, key: store }, sort: age], write: [joined.parquet, joined.csv] }
          few: { from: sales, steps: [filter: store < 3] }
          pairs: { from: few, steps: [fuzzy_join: { table: sales, key: name, keep: one_to_one, how: inner }], write: all.xlsx }
          golden: { consolidate: { sources: few, match: { columns: name, threshold: 0.85 } }, write: golden.csv }",
    );
    let outputs = |flags: &str| {
        Ran::from(dir.command(&format!("run job.yaml {flags}")).env("TMPDIR", dir.path("tmp")).output().unwrap()).ok();
        ["joined.csv", "golden.csv", "all.xlsx", "joined.parquet"]
            .map(|name| (name, std::fs::read(dir.path(name)).unwrap()))
    };
    let expected = outputs("--sequential");
    for flags in ["--threads 5", "--memory 0", "--memory 4MiB --threads 3"] {
        outputs(flags)
            .iter()
            .zip(&expected)
            .for_each(|(ours, expected)| assert!(ours == expected, "{} differs with {flags}", ours.0));
    }
    assert_eq!(dir.list("tmp"), ["keep"]);
}
