use crate::workdir::input;

#[test]
fn columns_are_chosen_and_renamed_regardless_of_case() {
    let dir = input("A, b ,c\n1,2,3\n");
    dir.steps(&["select: [C, a]"]).prints("c,A\n3,1\n");
    dir.steps(&["drop: B"]).prints("A,c\n1,3\n");
    dir.steps(&["rename: { a: b, b: a }"]).prints("b,a,c\n1,2,3\n");
    dir.steps(&["rename: { a: c }"]).refuses(&["two columns would be named `c`"]);
    input("x,X\n1,2\n").steps(&["select: X"]).prints("X\n2\n");
    input("*,^a$,a\n1,2,3\n").steps(&["select: ['*', ^a$]", "sort: '*'"]).prints("*,^a$\n1,2\n");
}

#[test]
fn sort_is_stable_with_nulls_last() {
    let dir = input("id,v\n1,\n2,10\n3,9\n4,10\n");
    dir.steps(&["sort: v", "select: id"]).prints("id\n3\n2\n4\n1\n");
    dir.steps(&["sort: v desc", "select: id"]).prints("id\n2\n4\n3\n1\n");
    dir.steps(&["sort: { by: [v, id], descending: true }", "filter: v > 0", "select: id"]).prints("id\n4\n2\n3\n");
}

#[test]
fn aggregates_are_exact_and_keep_the_order_of_groups() {
    let dir = input("account,amount,n\n1002.10,0.10,1\n1002.1,0.20,\n1002.10,0.25,2\n");
    dir.steps(&["aggregate: { by: account, sum: sum(amount), mean: avg(amount), median: median(n), rows: count(*) }"])
        .prints("account,sum,mean,median,rows\n1002.10,0.35,0.175,1.5,2\n1002.1,0.20,0.200,,1\n");
    input("n\n9223372036854775807\n1\n").steps(&["aggregate: { total: sum(n) }"]).stops(&["too many digits"]);
}

#[test]
fn parse_money_reads_what_a_person_reads() {
    input("m\n$18.00 \n\"(1,200.50)\"\n500.00-\n$ -\nn/a\n45.348\n\"$1,000\"\n")
        .steps(&["parse_money: m"])
        .prints("m\n18.000\n-1200.500\n-500.000\n0.000\n\"\"\n45.348\n1000.000\n")
        .says(&["1 placeholder read as missing"]);
    input("k;m\na;1.250 €\nb;2,5 €\n").steps(&["parse_money: m"]).prints("k,m\na,1250.0\nb,2.5\n");
    input("k,m\na,1.250\nb,980\n").steps(&["parse_money: { columns: m, decimal: ',' }"]).prints("k,m\na,1250\nb,980\n");
}

#[test]
fn parse_money_guesses_nothing() {
    input("k;m\na;1.250\n").steps(&["parse_money: m"]).stops(&["line 2, column `m`: `1.250`", "`decimal"]);
    input("k,m\na,$5\nb,#DIV/0!\nc,approx 5\n").steps(&["parse_money: m"]).stops(&["line 3, column `m`: `#DIV/0!`"]);
    input("m\n$12.50\n").steps(&["parse_money: { columns: m, decimal: ',' }"]).stops(&["decimal comma"]);
    let mixed = input("m\n$5\n7\n\"1 234,50 €\"\n");
    mixed.steps(&["parse_money: m"]).stops(&["line 4", "currency_into"]);
    mixed.steps(&["parse_money: { columns: m, currency_into: c }"]).prints("m,c\n5.00,$\n7.00,\n1234.50,€\n");
}

#[test]
fn fill_nulls_fills_by_each_method() {
    let dir = input("g,t,v\na,1,\na,2,10\na,3,\nb,6,15\nb,7,15\nb,9,\nb,8,21\n");
    let cases = [
        ("with: mean", "15.25 10.00 15.25 15.00 15.00 15.25 21.00"),
        ("with: mean, round: 1", "15.3 10.0 15.3 15.0 15.0 15.3 21.0"),
        ("with: mean, round: 0, by: g", "10 10 10 15 15 17 21"),
        ("with: median", "15 10 15 15 15 15 21"),
        ("with: mode, by: g", "10 10 10 15 15 15 21"),
        ("with: [forward, backward]", "10 10 10 15 15 15 21"),
        ("with: forward, order_by: t, value: 0", "0 10 10 15 15 21 21"),
        ("with: backward, by: g, value: -1", "10 10 -1 15 15 21 21"),
        ("with: interpolate, value: 0", "0.0 10.0 12.5 15.0 15.0 18.0 21.0"),
        ("with: interpolate, order_by: t, value: 0", "0.00 10.00 11.25 15.00 15.00 0.00 21.00"),
        ("value: 0.5", "0.5 10.0 0.5 15.0 15.0 0.5 21.0"),
    ];
    for (options, values) in cases {
        dir.steps(&[&format!("fill_nulls: {{ columns: v, {options} }}"), "select: v"])
            .prints(&format!("v\n{}\n", values.replace(' ', "\n")));
    }
    dir.steps(&["fill_nulls: { columns: v, value: none }"]).refuses(&["`none` does not fit column `v`"]);
    input("k,v\na,1.255\nb,\n")
        .steps(&["fill_nulls: { columns: v, with: mean, round: 2 }"])
        .prints("k,v\na,1.255\nb,1.260\n");
}

#[test]
fn dedupe_keeps_rows_in_place_and_all_null_keys() {
    for (one, two) in [("1", "2"), ("1", "9000000000000"), ("x", "y")] {
        let dir = input(format!("row,id,at\na,{one},5\nb,,1\nc,{two},1\nd,{one},9\ne,,1\nf,{one},\n"));
        let kept = |options: &str, rows: &str| {
            dir.steps(&[&format!("dedupe: {options}"), "select: row"])
                .prints(&format!("row\n{}\n", rows.replace(' ', "\n")))
        };
        kept("id", "a b c e");
        kept("{ key: id, keep: last }", "b c e f");
        kept("{ key: id, keep: last, order_by: at }", "b c d e");
        kept("{ key: id, order_by: at desc }", "b c d e");
    }
    input("a,b\n1,\n1,\n1,2\n").steps(&["dedupe"]).prints("a,b\n1,\n1,2\n");
    input("acct\n1002.10\n1002.1\n1002.10\n").steps(&["dedupe: acct"]).prints("acct\n1002.10\n1002.1\n");
}

#[test]
fn outliers_are_flagged_unless_told_otherwise() {
    let dir = input("k,v\na,1\nb,2\nc,\nd,3\ne,4\nf,100\n");
    let values = |options: &str, values: &str| {
        dir.steps(&[
            &format!("outliers: {{ columns: v, {options} }}"),
            "fill_nulls: { columns: v, value: 0 }",
            "select: v",
        ])
        .prints(&format!("v\n{}\n", values.replace(' ', "\n")));
    };
    dir.steps(&["outliers: v", "filter: is_outlier"]).prints("k,v,is_outlier\nf,100,true\n");
    values("action: drop", "1 2 0 3 4");
    values("action: blank", "1 2 0 3 4 0");
    values("action: clip", "1 2 0 3 4 7");
    values("action: clip, k: 0.25", "1.5 2.0 0.0 3.0 4.0 4.5");
    values("action: drop, method: mad", "1 2 0 3 4");
    values("action: drop, method: zscore", "1 2 0 3 4 100");
    values("action: drop, method: zscore, k: 1.7", "1 2 0 3 4");
    values("action: drop, by: k", "1 2 0 3 4 100");
}

#[test]
fn a_value_on_the_fence_is_inside() {
    input("v\n0.1\n0.2\n0.3\n0.4\n0.7\n")
        .steps(&["outliers: { columns: v, action: drop }"])
        .prints("v\n0.1\n0.2\n0.3\n0.4\n0.7\n");
}

#[test]
fn join_keeps_the_rows_that_how_says() {
    let dir = input("id,v\n2,a\n,b\n7,c\n1,d\n").with("other.csv", "ID,v\n1,x\n2,y\n,n\n3,z\n");
    let joined =
        |how: &str, rows: &str| dir.steps(&[&format!("join: {{ table: other, key: id, how: {how} }}")]).prints(rows);
    joined("left", "id,v,v_right\n2,a,y\n,b,\n7,c,\n1,d,x\n");
    joined("inner", "id,v,v_right\n2,a,y\n1,d,x\n");
    joined("right", "id,v,v_right\n2,a,y\n1,d,x\n,,n\n3,,z\n");
    joined("full", "id,v,v_right\n2,a,y\n,b,\n7,c,\n1,d,x\n,,n\n3,,z\n");
    joined("semi", "id,v\n2,a\n1,d\n");
    joined("anti", "id,v\n,b\n7,c\n");
}

#[test]
fn join_stops_before_rows_multiply() {
    let dir = input("id\n1\n2\n").with("other.csv", "code,v\n9,p\n9,q\n1,x\n1,y\n");
    dir.steps(&["join: { table: other, key: { id: code } }"])
        .stops(&["key `1` at other.csv line 4 and again at other.csv line 5", "many: true"]);
    dir.steps(&["join: { table: other, key: { id: code }, many: true }"]).prints("id,v\n1,x\n1,y\n2,\n");
    dir.steps(&["filter: id = 2", "join: { table: other, key: { id: code } }"]).prints("id,v\n2,\n");
}

#[test]
fn a_number_key_meets_a_text_key_as_written() {
    let dir = input("id\n42\n7.5\n").with("other.csv", "id,v\n0042,padded\n42,plain\n7.5,half\nA1,code\n");
    dir.steps(&["join: { table: other, key: id }", "select: v"]).prints("v\nplain\nhalf\n");
}

#[test]
fn every_step_takes_a_table_without_rows() {
    let steps = [
        "parse_money: m",
        "fill_nulls: { columns: v, with: [mean, forward] }",
        "dedupe: id",
        "dedupe",
        "outliers: v",
        "derive: { w: v * m / 2 }",
        "filter: v > 1",
        "join: { table: other, key: id }",
        "fuzzy_join: { table: other, key: id, how: left }",
        "sort: v",
        "aggregate: { by: id, total: sum(w) }",
    ];
    input("id,v,m\n").with("other.csv", "id,x\n1,2\n").steps(&steps).prints("id,total\n");
}

#[test]
fn a_decimal_column_can_group_rows() {
    let dir = input("id,d\n1,1.5\n2,2.25\n4,1.5\n");
    dir.steps(&["outliers: { columns: id, by: d }", "aggregate: { by: d, m: median(id), n: sum(1) }"])
        .prints("d,m,n\n1.50,2.5,2\n2.25,2.0,1\n");
}

#[test]
fn codes_keep_their_spelling_when_carried_or_copied() {
    let dir = input("n,acct\n1,1002.1\n2,\n3,1002.10\n4,\n");
    dir.steps(&[
        "fill_nulls: { columns: acct, with: forward }",
        "derive: { code: acct }",
        "aggregate: { by: code, n: sum(n) }",
    ])
    .prints("code,n\n1002.1,3\n1002.10,7\n");
}

#[test]
fn a_time_without_a_zone_joins_as_utc() {
    let dir = input("at\n2024-01-02T06:30:00+07:00\n").with("other.csv", "at,v\n2024-01-01 23:30:00,x\n");
    dir.steps(&["join: { table: other, key: at }", "select: v"]).prints("v\nx\n");
}
