use crate::workdir::input;

#[test]
fn cast_changes_no_value() {
    let dir = input("a,b,c,d\n1.0,yes,007,\"1,200.00\"\n2.0,N,8,5\n");
    dir.steps(&["cast: { a: integer, b: boolean, c: integer, d: integer }"])
        .prints("a,b,c,d\n1,true,7,1200\n2,false,8,5\n");
    input("a\n9007199254740993\n").steps(&["cast: { a: float }"]).stops(&["that a float holds"]);
    input("a\n1\n2.5\n").steps(&["cast: { a: integer }"]).stops(&["line 3", "`2.5` is not a whole number"]);
    input("a\n2024-01-31 10:00\n").steps(&["cast: { a: date }"]).stops(&["line 2", "is not a date"]);
    input("a;b\n2,5;x\n")
        .job("tables: { t: { read: { path: in.csv, decimal: ',' }, steps: [cast: { a: float }], write: '-' } }")
        .prints("a,b\n2.5,x\n");
}

#[test]
fn clean_text_takes_its_options_in_order() {
    let clean = |text: &str, options: &str| {
        input(format!("k,t\n{text}")).steps(&[&format!("clean_text: {{ columns: t, {options} }}"), "select: t"])
    };
    clean("1,\" o'neil's \u{a0} CAFE\u{301}\u{200b} \"\n2,\" \"\n", "case: title")
        .prints("t\nO'Neil's Café\n\"\"\n")
        .says(&["2 cells changed"]);
    clean("1,ＡＢ１\n", "form: nfkc, case: lower").prints("t\nab1\n");
    clean("1,no. 21\n", r"replace: { '^no\. (\d+)': '$1st' }").prints("t\n21st\n");
    clean("1,x y\n", "replace: { x: $USD, y: US$5 }").prints("t\n$USD US$5\n");
    clean("1,usd\n2,us$\n3,Euro\n", "synonyms: { USD: [US$] }").prints("t\nUSD\nUSD\nEuro\n");
    clean("1,x\n", "synonyms: { A: x, B: X }").refuses(&["would become both"]);
    clean("1,x\n", "replace: { '(': x }").refuses(&["not a regular expression"]);
    let dir = input("t\nBkk\n").with("other.csv", "from,to\nBKK,Bangkok\n");
    dir.steps(&["clean_text: { columns: t, synonyms_from: other }"]).prints("t\nBangkok\n");
}

#[test]
fn parse_time_reads_a_mix_of_spellings_as_utc() {
    let texts = [
        "2024-01-01T07:00:00+07:00",
        "1704067200",
        "1704067200000",
        "1704067200000000",
        "1704067200000000000",
        "1 Jan 2024 07:00",
        "20240101070000",
    ];
    let dir = input(format!("t\n{}\n", texts.join("\n")));
    dir.steps(&["parse_time: { columns: t, zone: asia/bangkok }"])
        .prints(&format!("t\n{}", "2024-01-01T00:00:00+00:00\n".repeat(7)));
    dir.steps(&["parse_time: t"]).stops(&["line 7", "has no zone"]);
    input("t\n45292\n2024-01-02\n")
        .steps(&["parse_time: { columns: t, unit: days }"])
        .prints("t\n2024-01-01\n2024-01-02\n");
    input("t\n86400\n").steps(&["parse_time: { columns: t, unit: s }"]).prints("t\n1970-01-02T00:00:00+00:00\n");
    for open in ["45292", "202401311530"] {
        input(format!("t\n{open}\n")).steps(&["parse_time: t"]).stops(&[open, "`unit`"]);
    }
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_is_a_bad_value() {
    let berlin = |time: &str| input(format!("t\n{time}\n")).steps(&["parse_time: { columns: t, zone: Europe/Berlin }"]);
    berlin("2024-07-01 12:00").prints("t\n2024-07-01T10:00:00+00:00\n");
    berlin("2024-03-31 02:30").stops(&["line 2", "skipped or repeated"]);
    berlin("2024-10-27 02:30").stops(&["line 2", "skipped or repeated"]);
}

const RULES: &str = "check: { required: name, unique: [id, [name, day]], range: { qty: { min: 0 }, day: { max: 2024-12-31 } }, \
    pattern: { code: '[A-Z]\\d' }, one_of: { side: [buy, sell] }, found_in: { id: other }, that: qty < 100 }";

#[test]
fn check_reports_every_broken_rule() {
    let with = |rows: &str| {
        input(format!("id,name,day,qty,code,side\n1,Ana,2024-01-01,0,A1,buy\n{rows}")).with("other.csv", "id\n1\n2\n")
    };
    with("2,Ana,,,,\n").steps(&[RULES, "select: id"]).prints("id\n1\n2\n");
    with("1,Ana,2024-01-01,-1,A12,hold\n3,,2025-01-01,100,a1,sell\n").steps(&[RULES]).stops(&[
        "line 4, column `name`: the cell is empty",
        "line 3, column `id`: `1` is also in an earlier row",
        "`Ana` is with its `day` also",
        "`-1` is less than 0",
        "`2025-01-01` is more than 2024-12-31",
        "`A12` does not match `[A-Z]\\d` (and 1 more row)",
        "`hold` is none of `buy`, `sell`",
        "`3` is no `id` of `other`",
        "breaks the rule `qty < 100`",
    ]);
}

#[test]
fn filled_cells_can_be_marked() {
    let dir = input("s,day,v\na,2024-01-01,10\nb,2024-01-02,\na,2024-01-05,50\na,2024-01-02,\n");
    dir.steps(&[
        "fill_nulls: { columns: v, with: interpolate, by: s, order_by: day, marker: guessed }",
        "select: [v, guessed]",
    ])
    .prints("v,guessed\n10,false\n,false\n50,false\n20,true\n");
}

#[test]
fn a_window_finds_the_spike_in_a_trend() {
    let rows: String =
        (0..60).rev().map(|at| format!("2024-01-01 10:{at:02},{}\n", if at == 20 { 450 } else { 10 * at })).collect();
    let found = |options: &str| {
        input(format!("t,v\n{rows}")).steps(&[
            &format!("outliers: {{ columns: v, {options} }}"),
            "filter: is_outlier",
            "select: v",
        ])
    };
    found("").prints("v\n");
    for method in ["iqr", "mad"] {
        found(&format!("window: 11, order_by: t, method: {method}")).prints("v\n450\n");
        found(&format!("window: 10m, order_by: t, method: {method}")).prints("v\n450\n");
    }
    found("window: 10m").refuses(&["one column to order by"]);
}

#[test]
fn counted_and_sorted_quartiles_give_the_same_fences() {
    let mut random = fastrand::Rng::with_seed(2);
    for count in [2, 7, 50, 101] {
        let rows: String = (0..count).map(|_| format!("a,{}\n", random.i64(-3..6).pow(3))).collect();
        let clipped = |by: &str| {
            input(format!("g,v\n{rows}a,\n"))
                .steps(&[&format!("outliers: {{ columns: v, k: 0.1, action: clip, {by} }}")])
        };
        assert_eq!(clipped("").ok().stdout, clipped("by: g").ok().stdout);
    }
}
