use crate::read_back;
use crate::workdir::{Workdir, project};

/// The fenced blocks of a page, each with its language.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(project(page)).unwrap();
    let block = |block: &str| block.split_once('\n').map(|(language, body)| (language.to_owned(), body.to_owned()));
    text.split("```").skip(1).step_by(2).filter_map(block).collect()
}

#[test]
fn the_readme_example_gives_what_it_shows() {
    let [_, (_, crm), (_, billing), (_, job), (_, expected)] = &blocks("README.md")[..] else {
        panic!("the README has other blocks")
    };
    let dir = Workdir::new().with("crm.csv", crm).with("billing.csv", billing);
    dir.job(job).ok();
    assert_eq!(&dir.read("customers.csv"), expected);
}

#[test]
fn the_jobs_in_the_manual_have_no_mistakes() {
    let urls = [
        ("BILLING_URL", "mysql://127.0.0.1/a"),
        ("ERP_URL", "postgres://127.0.0.1/a"),
        ("CRM_URL", "mongodb://127.0.0.1/a"),
    ];
    let jobs: Vec<_> = ["docs/jobs.md", "docs/sources.md", "docs/matching.md", "docs/consolidate.md"]
        .into_iter()
        .flat_map(blocks)
        .filter(|(language, _)| language == "yaml")
        .collect();
    assert_eq!(jobs.len(), 4);
    for (_, job) in jobs {
        onefold::Job::load(Workdir::new().with("job.yaml", job).path("job.yaml"), &urls.into_iter().collect()).unwrap();
    }
}

#[test]
fn the_demo_merges_its_customers_in_a_new_folder() {
    let dir = Workdir::new().with("onefold-demo/job.yaml", "mine");
    dir.run("demo").ok().says(&["= merged", "Wrote onefold-demo-2/out/customers.xlsx"]);
    assert_eq!(dir.read("onefold-demo/job.yaml"), "mine");
    let customers = dir.read("onefold-demo-2/out/customers.csv").lines().count() - 1;
    assert!((2980..=3020).contains(&customers), "{customers} of 3000");
}

#[test]
fn the_coffee_shop_job_totals_its_sales() {
    let dir = Workdir::copy_of("examples/coffee-shop");
    dir.run("run job.yaml").ok();
    let sales = dir.read("out/sales.csv");
    assert_eq!(sales.lines().count(), 31);
    assert!(
        sales.lines().filter(|line| line.contains(",C02,")).map(|line| line.split(',').nth(5)).eq([Some("37.8"); 4]),
        "{sales}"
    );
    let by_item = &read_back::workbook(&dir.path("out/report.xlsx"))[1];
    let revenues: Vec<_> = by_item.1[1..].iter().map(|row| format!("{} {}", row[0], row[3])).collect();
    assert_eq!(
        revenues,
        ["Beans 1 kg 140", "Latte 59.5", "Thai tea 48.75", "Croissant 34.1", "Cold brew 27", "Espresso 5.6"]
    );
    dir.run("demo coffee-shop").ok();
    assert_eq!(dir.read("onefold-demo/out/sales.csv"), sales);
}
