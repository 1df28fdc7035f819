use crate::workdir::input;

const ROWS: &str =
    "s,day,p\na,03-Jan-2024,12.10\nb,02-Jan-2024,5\na,01-Jan-2024,10\na,,1\na,03-Jan-2024,\na,02-Jan-2024,11\n";

/// The values of an expression, in the table's order. `W` orders each `s` by `day`.
#[track_caller]
fn values(sql: &str) -> String {
    let sql = sql.replace("(W", "(PARTITION BY s ORDER BY day");
    let ran = input(ROWS).steps(&[&format!("derive: {{ x: \"{sql}\" }}"), "select: x"]).ok();
    ran.stdout.lines().skip(1).map(|line| line.replace("\"\"", "_")).collect::<Vec<_>>().join(" ")
}

#[test]
fn ranks_keep_ties_and_put_nulls_last() {
    assert_eq!(values("row_number() OVER (W)"), "3 1 1 5 4 2");
    assert_eq!(values("rank() OVER (W)"), "3 1 1 5 3 2");
    assert_eq!(values("dense_rank() OVER (W DESC NULLS FIRST)"), "2 1 4 1 2 3");
    assert_eq!(values("ntile(2) OVER (W)"), "1 1 1 2 2 1");
}

#[test]
fn neighbours_come_from_the_group() {
    assert_eq!(values("lag(p) OVER (W)"), "11.00 _ _ _ 12.10 10.00");
    assert_eq!(values("lead(p, 1, 0) OVER (W)"), "_ 0.00 11.00 0.00 1.00 12.10");
    assert_eq!(values("pct_change(p) OVER (W)"), "0.1 _ _ _ _ 0.1");
    assert_eq!(values("lag(s)"), "_ a b a a a");
    assert_eq!(values("first_value(p) OVER (W)"), "10.00 5.00 10.00 10.00 10.00 10.00");
}

#[test]
fn running_and_rolling_values_are_exact() {
    assert_eq!(values("sum(p) OVER (W)"), "33.10 5.00 10.00 34.10 33.10 21.00");
    assert_eq!(values("avg(p) OVER (W ROWS 1 PRECEDING)"), "11.55 5.00 10.00 1.00 12.10 10.50");
    assert_eq!(values("count(*) OVER (W RANGE INTERVAL '1 day' PRECEDING)"), "3 1 1 1 3 2");
    assert_eq!(values("max(p) OVER (W ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)"), "1.00 _ 12.10 _ 1.00 12.10");
    assert_eq!(values("median(p) OVER (W)"), "11.0 5.0 10.0 10.5 11.0 10.5");
    assert_eq!(values("round(stddev(p) OVER (W ROWS 1 PRECEDING), 3)"), "0.778 _ _ _ _ 0.707");
    assert_eq!(values("p - min(p) OVER (PARTITION BY s)"), "11.10 0.00 9.00 0.00 _ 10.00");
}

#[test]
fn a_window_can_filter_and_never_wraps_around() {
    input(ROWS)
        .steps(&["filter: row_number() OVER (PARTITION BY s ORDER BY p DESC) = 1"])
        .prints("s,day,p\na,2024-01-03,12.10\nb,2024-01-02,5.00\n");
    input("n\n9223372036854775807\n1\n")
        .steps(&["derive: { x: sum(n) OVER (ORDER BY n) }"])
        .stops(&["too many digits"]);
    input(ROWS).steps(&["aggregate: { x: sum(lag(p)) }"]).refuses(&["`derive` step first"]);
}
