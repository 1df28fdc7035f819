//! `--report`.

mod browser;

use serde_json::json;

use self::browser::Browser;
use crate::workdir::{Workdir, input};

/// The page without its scripts and style.
fn report(dir: &Workdir, job: &str, flags: &str) -> String {
    dir.write("job.yaml", job);
    dir.run(&format!("run job.yaml --report run.html {flags}")).ok();
    let page = dir.read("run.html");
    page[page.find("<body>").unwrap()..page.find("<script>").unwrap()].to_owned()
}

#[track_caller]
fn has(page: &str, present: &[&str], absent: &[&str]) {
    present.iter().for_each(|part| assert!(page.contains(part), "no {part:?} in {page}"));
    absent.iter().for_each(|part| assert!(!page.to_lowercase().contains(part), "{part:?} in {page}"));
}

const STAFF: &str = "id,E-Mail,pay,city\n1,ana@secret.example,$7771,oslo\n1,ana@secret.example,$7771,oslo\n2,ben@secret.example,seven7772,rome\n3,cy@secret.example,$7773,\n";

const CLEANSE: &str = "tables:
  staff:
    read: in.csv
    on_error: reject
    steps: [rename: { E-Mail: email }, dedupe, parse_money: pay, derive: { shout: upper(email) }, fill_nulls: { columns: city, value: bern }]
  again: { sql: 'select pay * 1 as wage, city from staff' }
  lost: { from: staff.rejects }
";

#[test]
fn the_page_shows_what_each_step_changed() {
    let dir = input(STAFF);
    let digits: String = openssl::sha::sha256(STAFF.as_bytes()).iter().map(|byte| format!("{byte:02x}")).collect();
    let expected = [
        "<code>E-Mail</code> → <code>email</code>",
        "4 → 3 rows, 1 removed",
        "Changed 2 cells of <code>pay</code>, from text to decimal",
        "<del>$7771</del>",
        "<ins>bern</ins>",
        "ANA@SECRET.EXAMPLE",
        "<td>in.csv line 4</td><td>pay</td><td>seven7772</td>",
        &digits,
    ];
    has(&report(&dir, CLEANSE, ""), &expected, &[]);
    dir.run("run job.yaml --report in.csv").refuses(&["ends in .html"]);
}

#[test]
fn private_values_stay_out_under_every_name() {
    let dir = input(STAFF);
    has(
        &report(&dir, &format!("private: [email, Pay]\n{CLEANSE}"), ""),
        &["<ins>bern</ins>", "oslo", "•••"],
        &["secret", "7771", "7772", "7773"],
    );
    has(&report(&dir, CLEANSE, "--no-samples"), &["Changed 1 cell"], &["secret", "7771", "7772", "oslo", "bern"]);
    dir.write("job.yaml", format!("private: emial\n{CLEANSE}"));
    dir.run("check job.yaml").refuses(&["no column `emial`"]);
    dir.write("job.yaml", format!("private: pay\ncharts: {{ table: again, kind: table }}\n{CLEANSE}"));
    dir.run("run job.yaml --report run.html").refuses(&["would show `wage`"]);
}

#[test]
fn private_values_stay_out_under_a_name_that_was_another_columns() {
    let dir = input("id,name,email\n1,Ann,secret\n").with("b.csv", "E Mail,id\nsecret2,2\n");
    for (private, table) in [
        ("email", "sql: SELECT email AS name FROM t"),
        ("email", "sql: SELECT name FROM t UNION ALL SELECT email FROM t"),
        ("email", "from: t, steps: [aggregate: { by: id, name: max(email) }]"),
        ("E Mail", "consolidate: { sources: [t, b], id: id }"),
    ] {
        let other = if private == "email" { "" } else { "b: { read: b.csv }," };
        let tables = format!("t: {{ read: in.csv }}, {other} u: {{ {table}, write: out.csv }}");
        has(&report(&dir, &format!("private: {private}\ntables: {{ {tables} }}"), ""), &["•••"], &["secret"]);
    }
    dir.write(
        "job.yaml",
        "private: email\ntables: { t: { read: in.csv, write: out.csv } }\ncharts: { table: t.rejects, kind: table }",
    );
    dir.run("check job.yaml").refuses(&["could show private values"]);
}

#[test]
fn charts_are_checked_and_a_long_line_keeps_its_peak() {
    let dir = input((0..200_000).fold("n,v,word\n".to_owned(), |csv, n| {
        csv + &format!("{n},{},w\n", if n == 123_457 { 987_654 } else { n % 7 })
    }));
    let job = |chart: &str| {
        format!("tables: {{ t: {{ read: in.csv, write: out.parquet }} }}\ncharts: [{{ table: t, {chart} }}]")
    };
    let page = report(&dir, &job("kind: line, columns: [n, v]"), "");
    assert!(page.contains("987654") && page.len() < 60_000, "{}", page.len());
    std::fs::remove_file(dir.path("out.parquet")).unwrap();
    for (chart, problem) in [
        ("kind: figure", "needs one row"),
        ("kind: bar", "`word` is not a column of numbers"),
        ("kind: table, columns: x", "no column `x`"),
    ] {
        dir.write("job.yaml", job(chart));
        dir.run("run job.yaml --report run.html").refuses(&[problem]);
    }
    assert!(!dir.path("out.parquet").exists());
}

#[test]
fn in_a_browser_data_stays_text_and_decisions_can_be_saved() {
    let attack = "</script><img src=x onerror='document.title=1'>";
    let people = format!(
        "id,name,{attack}\n\"a'\"\"1\",Jonathan Smithers,{attack}\n007,Jonathon Smithers,x\n3,Other Person,y\n"
    );
    let dir = Workdir::new().with("people.csv", people).with("more.csv", format!("label,n\n{attack},1\n"));
    let job = "tables:
  people: { read: people.csv }
  more: { read: more.csv }
  one: { consolidate: { sources: people, id: id, match: { columns: name, threshold: 0.93 }, DECISIONS }, write: one.csv }
charts: [{ table: more, kind: bar }, { table: more, kind: line }, { table: more, kind: figure }, { table: more, kind: table }]";
    report(&dir, &job.replace("DECISIONS", ""), "");
    assert_eq!(dir.read("one.csv").lines().count(), 3);
    let Some(browser) = Browser::start(&dir.path("")) else { return };
    browser.open(&dir.path("run.html"));
    let facts = "[document.images.length, document.documentElement.scrollWidth, Object.keys(Chart.instances).length === document.querySelectorAll('canvas').length]";
    assert_eq!(browser.evaluate(facts), json!([0, 360, true]));
    assert!(browser.evaluate("document.body.innerText").as_str().unwrap().contains(attack));

    browser.evaluate(
        "['[value=same]', '[value=different]', '.save'].forEach(button => document.querySelector(button).click())",
    );
    let is_saved = || dir.list("").iter().any(|name| name.starts_with("decisions-") && name.ends_with(".csv"));
    assert!((0..300).any(|_| is_saved() || (std::thread::sleep(std::time::Duration::from_millis(100)), false).1));
    dir.job(&job.replace("DECISIONS", "decisions: decisions-*.csv")).ok();
    assert_eq!(dir.read("one.csv").lines().count(), 4);

    let demo = Workdir::new();
    for (example, folder, part) in
        [("customers", "onefold-demo", "was consolidated"), ("coffee-shop", "onefold-demo-2", "314.95")]
    {
        demo.run(&format!("demo {example}")).ok();
        browser.open(&demo.path(folder).join("report.html"));
        assert!(browser.evaluate("document.body.innerText").as_str().unwrap().contains(part));
        assert_eq!(browser.evaluate(facts), json!([0, 360, true]));
    }
}
