use serde_json::{Value, json};

use crate::workdir::Workdir;

fn shop() -> Workdir {
    let rows = "$1.50;Oslo;01/02/2024;1\n$10.00;oslo;03/04/2024;\n$2.00;N/A;03/04/2024;3\n$2.00;N/A;03/04/2024;3\n";
    Workdir::new().with("shop 2024.csv", format!("Price: ${{net}};city;day;n\n{rows}"))
}

#[test]
fn profile_describes_each_column_and_what_looks_wrong() {
    let profile: Value = serde_json::from_str(&shop().run("profile shop*.csv --json").ok().stdout).unwrap();
    let [price, n] = [0, 3].map(|at| &profile["columns"][at]);
    assert_eq!(
        json!([price["min"], price["max"], price["histogram"]]),
        json!(["1.50", "10.00", [3, 0, 0, 0, 0, 0, 0, 0, 0, 1]])
    );
    assert_eq!(json!([n["type"], n["nulls"], n["distinct"], n["top"]]), json!(["integer", 1, 2, [["3", 2]]]));
    let shown = shop().run("profile shop*.csv").ok().stdout;
    for part in [
        "holds numbers as text",
        "`Oslo` and `oslo`",
        "2 cells such as `N/A`",
        "day or the month first",
        "1 row the same",
        "█",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
}

#[test]
fn a_drafted_job_runs_as_it_is() {
    let dir = shop().with("plain.csv", "a\n1\n").with("jobs/.keep", "");
    dir.run("init shop*.csv plain.csv --nulls N/A --header 1 -o jobs/job.yaml").ok();
    dir.run("run jobs/job.yaml").ok();
    let cleaned = dir.run("convert jobs/out/shop.parquet -").ok().stdout;
    assert!(cleaned.ends_with("2.00,,03/04/2024,3\n2.00,,03/04/2024,3\n"), "{cleaned}");
    dir.run("init plain.csv -o jobs/job.yaml").stops(&["cannot write"]);
    dir.write("job.yaml", dir.run("init shop*.csv --dates dmy").ok().stdout.replace("# - ", "- "));
    assert!(dir.run("preview job.yaml shop").ok().stdout.contains("2024-04-03"));
}
