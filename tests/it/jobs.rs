use crate::workdir::{Ran, Workdir, input};

#[test]
fn every_mistake_is_shown_with_its_line_and_a_remedy() {
    let ran = input("a\n1\n").job(
        "tables:
  t:
    read: { path: in.csv, seperator: ';' }
    steps:
      - dedup: a
      - fill_nulls: { columns: a, with: average }
      - join: { table: menu, key: a }
      - derive: { x: round(a, 2) }
    write: out.doc
  u: { form: t }
",
    );
    ran.refuses(&[
        "error: there is no option `seperator`\n --> job.yaml:3:27\n3 |     read: { path: in.csv, seperator: ';' }\n  |                           ^^^^^^^^^\nhelp: did you mean `separator`?",
        "job.yaml:5:9",
        "did you mean `dedupe`?",
        "job.yaml:6:41",
        "use one of `mean`, `median`",
        "there is no table `menu`",
        "put quotes around the whole value",
        "job.yaml:9:12",
        "did you mean `from`?",
    ]);
}

#[test]
fn a_job_that_makes_no_sense_is_refused() {
    let dir = input("a\n1\n");
    dir.job("").refuses(&["`tables` is missing"]);
    dir.job("tables: [").refuses(&["not valid YAML"]);
    dir.job("tables:\n  t: { read: in.csv }\n  t: { read: in.csv }").refuses(&["`t` is given twice", "job.yaml:3:3"]);
    dir.job("tables: { a: { from: b }, b: { from: a }, c: { from: a } }").refuses(&["circle", "`a`", "`b`"]);
    dir.job("tables: { a: { read: in.csv, from: b }, b: { write: x.csv } }")
        .refuses(&["more than one origin", "`b` has no origin"]);
    dir.job("tables: { a: { read: { path: in.csv, query: x }, write: { path: x.csv, sheet: S } } }")
        .refuses(&["`query` does not apply", "`sheet` does not apply"]);
    dir.run("run nowhere.yaml").refuses(&["nowhere.yaml"]);
}

#[test]
fn aliases_and_nesting_are_limited() {
    let doubling: String = (1..40).map(|level| format!("  l{level}: &l{level} [*l{0}, *l{0}]\n", level - 1)).collect();
    Workdir::new().job(&format!("tables:\n  l0: &l0 x\n{doubling}")).refuses(&["aliases make the job too large"]);
    Workdir::new().job(&format!("tables: {}{}", "[".repeat(100), "]".repeat(100))).refuses(&["64 levels"]);
    input("a;b\n1;2\n").job("tables:\n  t: &t { read: in.csv }\n  u: { <<: *t, write: '-' }").prints("a,b\n1,2\n");
}

#[test]
fn variables_come_from_set_then_the_environment_then_the_default() {
    let job = "tables: { t: { read: in.csv, steps: [rename: { a: '${ONE}-${TWO:-two}-$${x}' }], write: '-' } }";
    let dir = Workdir::new().with("jobs/in.csv", "a\n1\n").with("jobs/job.yaml", job);
    let run =
        |flags: &str| Ran::from(dir.command(&format!("run jobs/job.yaml {flags}")).env("ONE", "env").output().unwrap());
    run("").prints("env-two-${x}\n1\n");
    run("--set ONE=}]: --set TWO=2").prints("}]:-2-${x}\n1\n");
    dir.run("run jobs/job.yaml").refuses(&["ONE is not set", "--set ONE="]);
}

#[test]
fn secrets_never_reach_a_message() {
    let dir = input("a\n1\n");
    let jobs = [
        "tables: { t: { read: { database: 'postgres://me:hunter22@127.0.0.1:1/db', tabel: x } } }",
        "tables: { t: { read: { database: 'mysql://me:hunter22/x@127.0.0.1:1/db', table: x } } }",
        "tables: { t: { read: { database: '${URL:-oracle://me:hunter22@127.0.0.1/db}', table: x } } }",
        "tables: { t: { read: 'postgres://me:hunter22@127.0.0.1:1/db' } }",
        "tables: { t: { read: in.csv, steps: [select: '${API_TOKEN}'] } }",
    ];
    for job in jobs {
        dir.write("job.yaml", job);
        let ran = dir.run("run job.yaml --set API_TOKEN=hunter22").refuses(&[]);
        assert!(!ran.stderr.contains("hunter22"), "{}", ran.stderr);
    }
}

#[test]
fn rejected_rows_are_counted_and_kept_in_a_file() {
    let dir = input("id,m\n1,$5\n2,oops\n3,$1,000\nx,$2\n5,$7\n");
    let job = "tables: { t: { read: { path: in.csv, types: { id: integer } }, on_error: reject, steps: [parse_money: m], write: out/t.csv } }";
    dir.job(job).ok();
    assert_eq!(dir.read("out/t.csv"), "id,m\n1,5\n5,7\n");
    let rejects = dir.read("out/t.rejects.csv");
    let starts = [
        "file,row,column,value,problem,remedy,record",
        "in.csv,3,m,oops,is not an amount",
        "in.csv,4,,\"3,$1,000\",has 3 cells",
        "in.csv,5,id,x,is not a whole number",
    ];
    assert_eq!(rejects.lines().count(), starts.len());
    assert!(rejects.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{rejects}");
    assert!(rejects.contains("\"{\"\"id\"\":\"\"2\"\",\"\"m\"\":\"\"oops\"\"}\"\n"), "{rejects}");
}

#[test]
fn tables_stack_by_name_without_losing_a_value() {
    let dir = input("id,v,blank\n1,1.5,\n2,7,\n").with("b.csv", "V,ID,blank\nx,0.25,2024-01-31\n");
    dir.job("tables: { all: { from: [a, b], write: '-' }, a: { read: in.csv }, b: { read: b.csv } }")
        .prints("id,v,blank\n1.00,1.5,\n2.00,7,\n0.25,x,2024-01-31\n");
}

#[test]
fn a_sources_conventions_hold_for_its_own_columns_alone() {
    let dir = input("k;p\na;1,50 €\nb;1.250 €\n").with("b.csv", "k,p,day\na,1.250 €,03/04/2024\n");
    let job = |table: &str| {
        dir.job(&format!("tables: {{ a: {{ read: {{ path: in.csv, decimal: ',', dates: dmy }} }}, b: {{ read: {{ path: b.csv, decimal: . }} }}, t: {{ {table}, write: '-' }} }}"))
    };
    job("from: a, steps: [join: { table: b, key: k }, parse_money: [p, p_right], drop: day]")
        .prints("k,p,p_right\na,1.50,1.250\nb,1250.00,\n");
    job("from: a, steps: [join: { table: b, key: k }, sort: day]")
        .stops(&["`03/04/2024` could have the day or the month first"]);
    job("from: [a, b], steps: [parse_money: p]").stops(&["`1.250 €` could have decimals or thousands"]);
}

#[test]
fn a_quoted_merge_key_is_a_name() {
    input("<<\n1\n").steps(&["rename: { '<<': a }"]).prints("a\n1\n");
}
