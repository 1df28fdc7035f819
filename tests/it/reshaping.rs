use crate::workdir::input;

#[test]
fn pivot_orders_its_columns_by_value() {
    let dir = input("shop,month,n\nB,10,1.5\nA,9,2\nB,10,3\nB,,4\n");
    dir.steps(&["pivot: { on: month, by: shop, total: sum(n) }"]).prints("shop,9,10,null\nB,,4.5,4.0\nA,2.0,,\n");
    dir.steps(&["filter: month > 0", "pivot: { on: shop, sum: sum(n), rows: count(*) }"])
        .prints("A_sum,A_rows,B_sum,B_rows\n2.0,1,4.5,2\n");
    dir.steps(&["pivot: { by: shop, total: sum(n) }"]).refuses(&["`on` is missing"]);
}

#[test]
fn resample_goes_by_time_and_keeps_gaps() {
    let dir = input("s,t,p\na,2024-01-01 12:10,7\na,2024-01-01 10:59,5\nb,2024-01-01 11:00,1\na,2024-01-01 10:00,4\n");
    let step = |more: &str| {
        format!(
            "resample: {{ on: t, every: 1h, by: s, open: first(p), close: last(p), n: count(*), sum: 'coalesce(sum(p), 0)', {more} }}"
        )
    };
    let [ten, empty, noon] = [
        "a,2024-01-01T10:00:00,4,5,2,9\n",
        "a,2024-01-01T11:00:00,,,0,0\n",
        "a,2024-01-01T12:00:00,7,7,1,7\nb,2024-01-01T11:00:00,1,1,1,1\n",
    ];
    dir.steps(&[&step("")]).prints(&format!("s,t,open,close,n,sum\n{ten}{empty}{noon}"));
    dir.steps(&[&step("gaps: false")]).prints(&format!("s,t,open,close,n,sum\n{ten}{noon}"));
}

#[test]
fn periods_follow_the_calendar() {
    let by = |every: &str| {
        input("d\n1969-12-31\n1970-01-05\n").steps(&[&format!("resample: {{ on: d, every: {every}, n: count(*) }}")])
    };
    by("1w").prints("d,n\n1969-12-29,1\n1970-01-05,1\n");
    by("1q").prints("d,n\n1969-10-01,1\n1970-01-01,1\n");
    by("1h").refuses(&["finer"]);
    let instants = input("t\n2024-03-30T23:30:00Z\n2024-03-31T22:30:00Z\n");
    instants
        .steps(&["resample: { on: t, every: 1d, zone: Europe/Berlin, n: count(*) }"])
        .prints("t,n\n2024-03-30T23:00:00+00:00,1\n2024-03-31T22:00:00+00:00,1\n");
    input("t,v\n1900-01-01 00:00,1\n2024-01-01 00:00,2\n")
        .steps(&["resample: { on: t, every: 1s, v: sum(v) }"])
        .stops(&["stray time"]);
    input("t,v\n,1\n2024-01-01,2\n")
        .steps(&["resample: { on: t, every: 1d, v: sum(v) }"])
        .stops(&["line 2", "has no time"]);
}

#[test]
fn resample_suggests_the_column_that_was_meant() {
    let step = "resample: { on: day, every: 1y, total: sum(amuont) }";
    input("day,other\n2024-01-31,1\n").steps(&["derive: { amount: other }", step]).refuses(&["did you mean `amount`"]);
}
