use onefold::polars::prelude::*;
use onefold::{BadValues, Context, ErrorKind, Job, OnError, RunOptions, Step, Table, Variables};

use crate::workdir::input;

/// Doubles `n`, and objects to odd values.
struct DoubleEven;

impl Step for DoubleEven {
    fn name(&self) -> &str {
        "double_even"
    }

    fn apply(&self, table: Table, context: &Context) -> onefold::Result<Table> {
        let name = table.column("N")?;
        let values = table.collect()?.column(name)?.i64()?.to_vec();
        let rows = (0..values.len()).filter(|&row| values[row].is_some_and(|n| n % 2 == 1)).collect();
        let odd = BadValues { column: name.to_owned(), rows, problem: "is odd".into(), remedy: "make it even".into() };
        context.reject(&table, table.with_columns(vec![col(name) * lit(2)])?, &[odd])
    }
}

#[test]
fn a_lazy_plan_sees_the_visible_columns_alone() {
    let dir = input("n\n2\n3\n");
    let job = Job::new(dir.path("")).table("t", onefold::TableSpec::read("in.csv"));
    let table = onefold::preview(&job, "t", &RunOptions::default()).unwrap();
    let sums = table.transform(|plan| plan.select([col("*").sum()])).unwrap();
    assert_eq!((sums.schema().len(), sums.collect().unwrap()), (1, df!("n" => [5i64]).unwrap()));
}

#[test]
fn a_step_of_ones_own_joins_a_loaded_job() {
    let dir =
        input("n\n2\n2\n3\n4\n").with("job.yaml", "tables: { t: { read: '${FILE}', steps: dedupe, write: out.csv } }");
    let job = Job::load(dir.path("job.yaml"), &Variables::from_iter([("FILE", "in.csv")])).unwrap();
    let table = job.table_spec("t").unwrap().step(DoubleEven);

    let error = onefold::run(&job.clone().table("t", table.clone()), &RunOptions::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Data);
    assert_eq!(
        error.to_string(),
        "error: table `t`, double_even: in.csv line 4, column `n`: `3` is odd\nhelp: make it even; `on_error: reject` in a job sets such rows aside"
    );

    let summary = onefold::run(&job.table("t", table.on_error(OnError::Reject)), &RunOptions::default()).unwrap();
    let account = &summary.tables[0].steps[2];
    assert_eq!((account.step.as_str(), account.rows_in, account.rejected, account.rows_out), ("double_even", 3, 1, 2));
    assert_eq!(dir.read("out.csv"), "n\n4\n8\n");
}
