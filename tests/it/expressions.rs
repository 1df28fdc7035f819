use crate::workdir::{Ran, input};

const ROWS: &str =
    "id,q,price,day,zip,Full Name,a.b\n1,2,0.15,2024-01-31,01234,Ann,x\n2,0,19.99,2024-02-01,99999,Bob,y\n";

fn derive(sql: &str) -> Ran {
    input(ROWS).steps(&[&format!("derive:\n          x: |-\n            {sql}"), "select: x"])
}

#[test]
fn expressions_give_exact_values() {
    let cases = [
        ("price * price", "0.0225 399.6001"),
        ("price * 1.07", "0.1605 21.3893"),
        ("round(price - 0.025, 2)", "0.13 19.97"),
        ("round(-0.125, 2)", "-0.13 -0.13"),
        ("cast(price * 10 + 1 as integer)", "3 201"),
        ("id / 4", "0.25 0.50"),
        ("price / 7", "0.0214285714285714 2.8557142857142857"),
        ("round((id / 3) * (100000000 / 7), 2)", "4761904.76 9523809.52"),
        ("-7 % 3", "-1 -1"),
        ("12345678901234567890.5 + price", "12345678901234567890.65 12345678901234567910.49"),
        ("case when q = 0 then 0 else price / q end", "0.075 0.000"),
        ("q <> 0 and id / q > 0", "true false"),
        ("coalesce(id / nullif(q, 0), 9)", "0.5 9.0"),
        ("price / sum(price) > 0.5", "false true"),
        ("price in (0.15, 3)", "true false"),
        ("day - date '2024-01-01'", "30 31"),
        ("day + 30", "2024-03-01 2024-03-02"),
        ("day >= '2024-02-01'", "false true"),
        ("zip = 99999", "false true"),
        ("coalesce(zip, id)", "01234 99999"),
        ("nullif(q, 0) > 1 is not true", "false true"),
        ("year(date(day + interval '36 hours')) * 100 + hour(day + interval '36 hours')", "202412 202412"),
        ("case when id = 1 then day else '2020-01-01' end + 1", "2024-02-01 2020-01-02"),
        ("cast(trim('31/01/2024') as date)", "2024-01-31 2024-01-31"),
        ("cast(id * 4000000000 as integer)", "4000000000 8000000000"),
        ("round(cast(1.005 as double) * id, 2)", "1.01 2.01"),
        ("strpos('ก.' || zip, '.') + position('9' in zip)", "2 3"),
        ("sum(1)", "2 2"),
        ("zip + 1", "1235 100000"),
        ("zip || '-' || ID || a.b", "01234-1x 99999-2y"),
        ("upper(\"full name\") || 'n''t'", "ANNn't BOBn't"),
    ];
    for (sql, values) in cases {
        derive(sql).prints(&format!("x\n{}\n", values.replace(' ', "\n")));
    }
}

#[test]
fn a_failing_expression_names_its_first_bad_row() {
    derive("price / q").stops(&["in.csv line 3", "division by zero", "NULLIF"]);
    derive("id * 100000000000000 * 50000").stops(&["in.csv line 3", "too many digits"]);
    derive("\"Full Name\" * 2").stops(&["in.csv line 2, column `Full Name`: `Ann`"]);
    input(ROWS).steps(&["aggregate: { by: zip, x: sum(price) / sum(q) }"]).stops(&["the group zip = `99999`"]);
}

#[test]
fn mistakes_in_an_expression_are_mistakes_in_the_job() {
    derive("prise * 2").refuses(&["no column `prise`", "did you mean `price`?"]);
    derive("price +").refuses(&["not an expression"]);
    derive("corr(price, id) over (order by id)").refuses(&["none of the window functions"]);
    derive("1 + ".repeat(300).trim_end_matches("+ ")).refuses(&["200 operators"]);
    input(ROWS).steps(&["filter: price"]).refuses(&["neither true nor false"]);
    input(ROWS).steps(&["aggregate: { by: zip, x: price }"]).refuses(&["for each row"]);
}

#[test]
fn ambiguous_dates_and_amounts_are_never_compared_as_letters() {
    let dir = input("day,amount\n03/04/2024,$900\n02/05/2024,\"$1,000\"\n");
    for step in ["filter: day > '2024-01-01'", "sort: day", "aggregate: { last: max(day) }", "derive: { x: date(day) }"]
    {
        dir.steps(&[step]).stops(&["line 2, column `day`", "`dates: dmy`"]);
    }
    for step in ["filter: amount > 950", "sort: amount", "aggregate: { most: max(amount) }", "filter: amount > '950'"] {
        dir.steps(&[step]).stops(&["line 2, column `amount`", "parse_money"]);
    }
}

#[test]
fn numbers_that_are_still_text_sort_and_cast_as_numbers() {
    input("v\n9\n?\n100\n10\n").steps(&["filter: v <> '?'", "sort: v"]).prints("v\n9\n10\n100\n");
    input("k;v\na;1.250\nb;2,50\nc;x\n")
        .steps(&["derive: { v: 'try_cast(v as decimal(10, 2))' }"])
        .prints("k,v\na,1250.00\nb,2.50\nc,\n");
}

#[test]
fn a_word_among_numbers_does_not_make_them_compare_as_text() {
    input("n\n9\n100\nTBD\n").steps(&["aggregate: { most: max(n) }"]).stops(&["line 4", "`TBD`"]);
}

#[test]
fn what_polars_would_wrap_around_or_panic_at_is_right_or_refused() {
    derive("(id + 200000) / 2 / 2 / 2 / 2").prints("x\n12500.0625\n12500.1250\n");
    derive("ifnull(day, 0)").prints("x\n2024-01-31\n2024-02-01\n");
    derive("sum(id) OVER (ORDER BY id RANGE BETWEEN 1e37 PRECEDING AND 0.01 FOLLOWING)").prints("x\n1\n3\n");
    derive("cast(cast(id AS double) AS text)").prints("x\n1\n2\n");
    derive("sum(9e37 + id)").stops(&["too many digits"]);
    derive("cast(id + 2000000000 AS date)").stops(&["line 2"]);
    for interval in ["1.5 days", "01:30:00", "1 dya", "9999999 years", "110000 days"] {
        derive(&format!("day + INTERVAL '{interval}'")).refuses(&["is not an interval"]);
    }
    assert_ne!(derive("day < DATE '2024-02-30'").says(&["2024-02-30"]).status, Some(0));
    derive("cast(id AS decimal(38, 39))").refuses(&["1 to 38 digits"]);
    derive("sum(id) OVER (w ORDER BY q)").refuses(&["cannot extend"]);
    derive(&format!("id{}", "+1".repeat(300_000))).refuses(&["words and signs"]);
    derive(&format!("{}id{}", "nullif(".repeat(20), ", 0)".repeat(20))).refuses(&["too large"]);
}

#[test]
fn like_finds_a_part_as_it_is_written() {
    let dir = input("n,t\n1,a.b\n2,axb\n3,it's\n4,\n");
    for (condition, rows) in [
        ("t LIKE '%.%'", "1\n"),
        ("t NOT LIKE '%.%'", "2\n3\n"),
        ("t LIKE '%t''s%'", "3\n"),
        ("t LIKE '%a_b%'", "1\n2\n"),
        ("t LIKE '%%'", "1\n2\n3\n"),
        ("n LIKE '%2%'", "2\n"),
    ] {
        dir.steps(&[&format!("filter: {condition}"), "select: n"]).prints(&format!("n\n{rows}"));
    }
}
