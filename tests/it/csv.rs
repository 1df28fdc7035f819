use crate::read_back;
use crate::workdir::{Workdir, fixture, input};

#[track_caller]
fn columns(csv: impl AsRef<[u8]>, flags: &str) -> Vec<String> {
    let dir = input(csv);
    dir.run(&format!("convert in.csv out.parquet {flags}")).ok();
    read_back::parquet(&dir.path("out.parquet"))
}

#[track_caller]
fn stops(csv: impl AsRef<[u8]>, parts: &[&str]) {
    input(csv).run("convert in.csv -").stops(parts);
}

#[test]
fn a_column_is_typed_only_if_no_value_loses_by_it() {
    let cases = [
        ("0042\n42", "text = 0042 | 42"),
        ("12e3\n45e6", "text = 12e3 | 45e6"),
        ("12345678901234567890\n1", "text = 12345678901234567890 | 1"),
        ("+66812345678\n1", "text = +66812345678 | 1"),
        ("NA\nTH", "text = NA | TH"),
        ("NA\n5\nn/a\nNULL", "integer = ∅ | 5 | ∅ | ∅"),
        ("5\n19.99", "decimal(2) = 5.00 | 19.99"),
        ("1e-05\n0.5", "decimal(5) = 0.00001 | 0.50000"),
        ("1.5e-300\n2", "float64 = 1.5e-300 | 2.0"),
        ("\"1,200.50\"\n(3.25)\n\"1,250\"", "decimal(2) = 1200.50 | -3.25 | 1250.00"),
        ("\"1,250\"\n7", "text = 1,250 | 7"),
        ("192.168.100.200\n192.168.100.201", "text = 192.168.100.200 | 192.168.100.201"),
        ("1002.10\n1002.1", "text = 1002.10 | 1002.1"),
        ("TRUE\nfalse", "boolean = true | false"),
        ("rent\nfuel;oil", "text = rent | fuel;oil"),
        ("03/04/2024\n05/04/2024", "text = 03/04/2024 | 05/04/2024"),
        ("03/04/2024\n25/04/2024", "date32 = 2024-04-03 | 2024-04-25"),
        (
            "01/11/2010\n25/11/2010\n03-NOV-2010\n2010-11-04",
            "date32 = 2010-11-01 | 2010-11-25 | 2010-11-03 | 2010-11-04",
        ),
        ("2024-01-01T07:00:00+07:00\n2024-01-01T01:00:00Z", "instant = 2024-01-01T00:00:00 | 2024-01-01T01:00:00"),
        ("2024-01-01T07:00:00+07:00\n2024-01-01 01:00", "text = 2024-01-01T07:00:00+07:00 | 2024-01-01 01:00"),
    ];
    for (values, expected) in cases {
        assert_eq!(columns(format!("v\n{values}\n"), ""), [format!("v: {expected}")]);
    }
}

#[test]
fn the_last_of_many_chunks_can_change_the_type() {
    let fives = "x,5\n".repeat(700_000);
    let decimals = &columns(format!("k,v\n{fives}x,19.99\n"), "")[1];
    assert!(decimals.starts_with("v: decimal(2) = 5.00 | ") && decimals.ends_with(" | 19.99"));
    let texts = &columns(format!("k,v\nx,NA\nx,1.50\n{fives}x,LS01\n"), "")[1];
    assert!(texts.starts_with("v: text = NA | 1.50 | 5 | ") && texts.ends_with(" | 5 | LS01"));
}

#[test]
fn a_file_saved_in_another_way_gives_the_same_table() {
    let clean = fixture("orders.csv");
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let separated = |separator: &str| clean.replace(',', separator).replace(&format!("Okafor{separator}"), "Okafor,");
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}").into_bytes(),
        utf16,
        separated("\t").into_bytes(),
        separated(" | ").into_bytes(),
        separated(";").replace('.', ",").into_bytes(),
        format!("sep=;\n{}", separated(";")).into_bytes(),
        format!("Orders\n\n{clean},,,,,,\n,,,,,,\n").into_bytes(),
        format!("Orders,,,,,,\nPrinted:,2024-03-05,,,,,\n,,,,,,\n{clean}").into_bytes(),
        format!("Order,,,,Amounts,,\n{clean}").into_bytes(),
        format!("{clean}Total,,,,18,5717.39,\n").into_bytes(),
        format!("{clean},,,,,\"5,717.39\",\n").into_bytes(),
        clean.replace('\n', ",\n").into_bytes(),
        clean.replace('\n', "\n\n").into_bytes(),
    ];
    for variant in variants {
        input(variant).run("convert in.csv -").prints(&clean);
    }
}

#[test]
fn a_row_of_the_wrong_width_stops_even_a_job_that_ignores_its_columns() {
    input("k,amt\na,1,250\nb,7\n").steps(&["select: k"]).stops(&["in.csv line 2", "3 cells under 2 headings"]);
    stops("k,amt\n\"two\nlines\",1\nb\n", &["line 4", "1 cell under 2 headings"]);
    stops("k,amt\na,1,250\nb,7,000\n", &["line 2"]);
}

#[test]
fn the_first_bad_row_is_named_at_any_thread_count() {
    let rows = "a,1\n".repeat(400_000);
    let dir = input(format!("k,v\n{rows}bad\n{rows}a,b,c\n"));
    for threads in [1, 4] {
        dir.run(&format!("convert in.csv - --threads {threads}")).stops(&["line 400002: `bad`"]);
    }
}

#[test]
fn what_cannot_be_read_names_its_line_and_remedy() {
    stops(b"a,b\n1,ok\n2,caf\xe9\n", &["in.csv line 3", "`encoding`"]);
    stops("a,b\n1,\"cut off\n", &["line 2", "quote"]);
    stops("k,v\na,10\nb,20\nTotal,31\n", &["line 4", "`31`", "`footer: 1`"]);
    stops("Title:,Rivers,,,,\nYear:,2008,,,,\n,,,,,\nPlace,1995,,,,\nThames,1,2,3,4,5\n", &["`header`", "perhaps 4"]);
    stops("", &["in.csv is empty"]);
}

#[test]
fn options_override_what_is_detected() {
    assert_eq!(columns(b"v\ncaf\xe9\n", "--encoding windows-1252"), ["v: text = café"]);
    assert_eq!(columns("v\n03/04/24\n", "--dates mdy"), ["v: date32 = 2024-03-04"]);
    assert_eq!(columns("k;v\na;1,250\n", "--decimal ,")[1], "v: decimal(3) = 1.250");
    assert_eq!(columns("v\n-\n7\n", "--nulls -"), ["v: integer = ∅ | 7"]);
    assert_eq!(columns("v,w\n1.50,20240131\n", "--types v=text,W=date"), ["v: text = 1.50", "w: date32 = 2024-01-31"]);
    assert_eq!(columns("a\nb\n", "--header false"), ["column_1: text = a | b"]);
    assert_eq!(
        columns("x,y\n2019,2020\n1,2\nend\n", "--header 2 --footer 1"),
        ["2019: integer = 1", "2020: integer = 2"]
    );
    assert_eq!(columns("k,v\na,1\nTotal,5\n", "--footer 0")[0], "k: text = a | Total");
    input("v\n1\nx\n")
        .run("convert in.csv - --types v=integer")
        .stops(&["line 3, column `v`: `x` is not a whole number"]);
    input("k;v\na;1.250\n").run("convert in.csv - --types v=decimal").stops(&["`1.250`", "`decimal"]);
}

#[test]
fn rows_that_only_resemble_headings_or_totals_are_data() {
    assert_eq!(columns("1,2.5\n3,4\n", ""), ["column_1: integer = 1 | 3", "column_2: decimal(1) = 2.5 | 4.0"]);
    assert_eq!(columns("k,note,v\na,,10\nTotal,oil company,10\n", "")[0], "k: text = a | Total");
    assert_eq!(columns("k,v\na,10\nb,20\n,7\n", "")[1], "v: integer = 10 | 20 | 7");
    assert_eq!(columns(",a,a\n0,x,y\n", ""), ["column_1: integer = 0", "a: text = x", "a_2: text = y"]);
}

#[test]
fn a_padded_ledger_with_a_lone_quote_reads_as_typed() {
    let dir = input("Date    |Lib      |Debit\n20220131|\"12 pipe |0000000069,60\n20220201|pipe 5\"  |0000000001,00\n");
    dir.steps(&["parse_money: debit", "derive: { Date: cast(date as date) }"])
        .prints("Date,Lib,Debit\n2022-01-31,\"\"\"12 pipe\",69.60\n2022-02-01,\"pipe 5\"\"\",1.00\n");
}

#[test]
fn the_files_of_a_glob_line_up_by_name() {
    let dir = Workdir::new()
        .with("d/a.csv", "id,amt\n1,5\n")
        .with("d/b.csv", "AMT;ID;note\n2,50;02;hi\n")
        .with("d/c.csv", "");
    dir.run("convert d/*.csv -").prints("id,amt,note\n1,5.00,\n02,2.50,hi\n").says(&["d/c.csv is empty"]);

    dir.write("d/c.csv", "id,Amount\n3,1\n");
    let job = |aliases: &str| {
        format!(
            "tables: {{ t: {{ read: {{ path: d/*.csv, aliases: {aliases} }}, steps: [aggregate: {{ total: sum(amt) }}], write: '-' }} }}"
        )
    };
    dir.job(&job("{}")).stops(&["d/c.csv has no column `amt`", "aliases"]);
    dir.job(&job("{ amt: amount }")).prints("total\n8.50\n");
}

#[test]
fn parquet_files_stack_in_types_that_hold_them_all() {
    let dir = Workdir::new().with("a.csv", "id,v\n1,5\n").with("b.csv", "V,ID,extra\n0.25,x,true\n");
    dir.run("convert a.csv p/a.parquet").ok();
    dir.run("convert b.csv p/b.parquet").ok();
    dir.run("convert p/*.parquet -").prints("id,v,extra\n1,5.00,\nx,0.25,true\n");
    dir.write("p/c.parquet", "not parquet");
    dir.run("convert p/*.parquet -").stops(&["p/c.parquet"]);
}

#[test]
fn one_column_keeps_its_nulls() {
    input("a\n1\n\"\"\n\n2\n").run("convert in.csv -").prints("a\n1\n\"\"\n2\n");
}

#[test]
fn a_stated_footer_leaves_no_subtotal_at_the_end_of_a_chunk() {
    let rows: String = (0..70_000).map(|at| format!("item number {at},1\nSubtotal,1\n")).collect();
    let ran = input(format!("item,n\n{rows}x,1\nx,1\nx,1\n")).run("convert in.csv - --footer 2").ok();
    assert_eq!((ran.stdout.contains("Subtotal"), ran.stdout.lines().count()), (false, 70_002));
}

#[test]
fn a_part_of_the_place_that_is_named_twice_is_added_once() {
    input("a\n1\n")
        .job("tables:\n  t: {read: {path: in.csv, add: [file, file]}, write: '-'}")
        .prints("a,source_file\n1,in.csv\n");
}
