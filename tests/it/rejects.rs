use crate::workdir::{Ran, Workdir, input};

fn rejecting(dir: &Workdir, more: &str) -> Ran {
    dir.job(&format!("tables: {{ t: {{ read: in.csv, on_error: reject, write: '-', {more} }} }}"))
}

#[test]
fn rows_that_fail_in_any_step_are_set_aside() {
    let dir = input("id,a,b\n1,6,2\n2,lots,1\n3,1,0\n4,-9,3\n5,8,4\n");
    rejecting(&dir, "steps: [derive: { q: a / b }, check: q > 0, select: [id, q]]").prints("id,q\n1,3\n5,2\n");
    let rejects = dir.read("t.rejects.csv");
    for part in [
        "in.csv,3,a,lots,is not a plain number",
        "in.csv,4,,,fails in `a / b`: division by zero",
        "in.csv,5,,,breaks the rule `q > 0`",
    ] {
        assert!(rejects.contains(part), "{rejects}");
    }
    rejecting(&dir, "steps: [aggregate: { a: sum(a) }]").prints("a\n6\n");
}

#[test]
fn an_ambiguous_column_is_not_rejected_row_by_row() {
    rejecting(&input("day\n01/02/2024\n2024-03-04\n"), "steps: [sort: day]").stops(&["day or the month first"]);
}

#[test]
fn a_window_does_not_reject_row_after_row() {
    rejecting(&input("v\n2\n0\n4\n8\n"), "steps: [derive: { x: v / lag(v) }]").stops(&["line 4", "NULLIF"]);
}

#[test]
fn rejects_have_a_ceiling() {
    let dir = |bad: usize| input(format!("n\n{}{}", "1\n".repeat(200 - bad), "x\n".repeat(bad)));
    let cast = "steps: [cast: { n: integer }]";
    rejecting(&dir(20), cast).ok();
    let too_many = dir(21);
    rejecting(&too_many, cast).stops(&["21 of 200 rows would be rejected, more than 10%", "line 181", "max_rejected"]);
    assert_eq!(too_many.list(""), ["in.csv", "job.yaml"]);
    rejecting(&too_many, &format!("max_rejected: 10.5%, {cast}")).ok();
    rejecting(&dir(3), &format!("max_rejected: 0.01, {cast}")).stops(&["more than 1%"]);
    rejecting(&input("n\nx\n"), cast).stops(&["1 of 1 row"]);
}

#[test]
fn rejects_are_saved_even_if_a_query_counts_them() {
    let dir = input("pay\n5\nnone at all\n");
    let table = "t: { read: in.csv, on_error: reject, steps: [parse_money: pay], write: o.csv }";
    dir.job(&format!("tables: {{ {table}, n: {{ sql: SELECT count(*) AS n FROM t.rejects, write: n.csv }} }}")).ok();
    assert!(dir.read("t.rejects.csv").contains("none at all"));
    dir.job(&format!("tables: {{ {table}, rejects of t: {{ from: t, write: n.csv }} }}"))
        .refuses(&["rename the table"]);
}

#[test]
fn the_ceiling_counts_a_whole_step_unless_its_rejects_are_very_many() {
    let job = "tables:\n  t: {read: in.csv, on_error: reject, write: out.csv, steps: [derive: {q: a + 1, w: b + 1}]}";
    let rows = "1,1\nx,1\n1,x\n1,1\n";
    input(format!("a,b\n{}", rows.repeat(20))).job(job).stops(&["derive: 40 of 80 rows would be rejected"]);
    input(format!("a,b\n{}", rows.repeat(11_000))).job(job).stops(&["at least 11000 of 44000 rows", "in.csv line 3"]);
}
