use crate::workbooks::{book, sheet, zipped};
use crate::workdir::{Ran, Workdir, input};

const ROWS: &str = "id,code,day,price,note\n1,0042,2024-01-31,19.99,\"say \"\"hi\"\"\"\n2,7,,0.10,ไทย\n";

fn json(name: &str, text: &str) -> Ran {
    Workdir::new().with(name, text).run(&format!("convert {name} -"))
}

#[test]
fn every_format_reads_back_what_it_wrote() {
    let dir = input(ROWS);
    for name in ["a.json", "a.jsonl", "a.jsonl.gz", "a.arrow", "a.csv.gz", "a.csv.bz2", "a.tsv.zst", "a.xlsx"] {
        dir.run(&format!("convert in.csv {name}")).ok();
        dir.run(&format!("convert {name} -")).prints(ROWS);
    }
    assert!(
        dir.read("a.jsonl")
            .starts_with(r#"{"id":1,"code":"0042","day":"2024-01-31","price":19.99,"note":"say \"hi\""}"#)
    );
    assert_eq!(serde_json::from_str::<serde_json::Value>(&dir.read("a.json")).unwrap()[1]["note"], "ไทย");
}

#[test]
fn parquet_takes_each_codec() {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    let dir = input(ROWS);
    for (codec, stored) in
        [("snappy", "SNAPPY"), ("gzip", "GZIP"), ("lz4", "LZ4_RAW"), ("brotli", "BROTLI"), ("none", "UNCOMPRESSED")]
    {
        dir.run(&format!("convert in.csv a.parquet --compression {codec}")).ok();
        let file = SerializedFileReader::new(std::fs::File::open(dir.path("a.parquet")).unwrap()).unwrap();
        assert!(format!("{:?}", file.metadata().row_group(0).column(0).compression()).starts_with(stored));
        dir.run("convert a.parquet -").prints(ROWS);
    }
}

#[test]
fn partitions_replace_their_folder_and_nothing_else() {
    let dir = input("year,shop,n\n2024,../a b,1\n2023,,2\n2024,../a b,3\n");
    dir.run("convert in.csv out --partition-by year,shop").ok();
    assert_eq!(dir.list("out/year=2024"), ["shop=..%2Fa%20b"]);
    dir.run("convert out -").prints("n,year,shop\n2,2023,\n1,2024,../a b\n3,2024,../a b\n");
    dir.run("convert out out --partition-by year").refuses(&["also a source"]);
    dir.write("in.csv", "year,shop,n\n2025,c,4\n");
    dir.run("convert in.csv out --partition-by year").ok();
    assert_eq!((dir.list(""), dir.list("out")), (vec!["in.csv".into(), "out".into()], vec!["year=2025".into()]));
    dir.write("out/year=2025/notes.txt", "mine");
    dir.run("convert in.csv out --partition-by shop").stops(&["would delete", "notes.txt"]);
    assert_eq!(dir.list("out/year=2025"), ["notes.txt", "part-0.parquet"]);
}

#[test]
fn an_archive_that_is_cut_short_stops_the_run() {
    let rows: String = (0..100_000).map(|row| format!("{row},{}\n", row * 7919 % 10_007)).collect();
    let dir = input(format!("a,b\n{rows}"));
    dir.write("a.zip", zipped(&[("a.csv", dir.read("in.csv").as_bytes())]));
    for name in ["a.csv.gz", "a.csv.bz2", "a.csv.zst", "a.jsonl.gz", "a.zip"] {
        if name != "a.zip" {
            dir.run(&format!("convert in.csv {name}")).ok();
        }
        let bytes = std::fs::read(dir.path(name)).unwrap();
        for kept in [0, bytes.len() / 2, bytes.len() - 3] {
            dir.write(name, &bytes[..kept]);
            dir.run(&format!("convert {name} out.csv")).stops(&["cannot unpack", name]);
        }
    }
    assert!(!dir.path("out.csv").exists());
}

#[test]
fn a_zip_gives_its_tables() {
    let workbook = book([sheet(&["b|a", "z|3"])]);
    let members = [
        ("2.csv", &b"a;b\n2;y\n"[..]),
        ("1.csv", b"a,b\n1,x\n"),
        ("3.xlsx", &workbook),
        ("README.txt", b"Hello"),
        ("__MACOSX/._1.csv", b"\0"),
    ];
    let ran = Workdir::new().with("in.zip", zipped(&members)).run("convert in.zip - --add file");
    ran.prints("a,b,source_file\n1,x,in.zip/1.csv\n2,y,in.zip/2.csv\n3,z,in.zip/3.xlsx\n")
        .says(&["skipped in.zip/README.txt"]);
}

#[test]
fn an_archive_may_not_expand_without_end() {
    let spaces = zstd::bulk::compress(&vec![b' '; 1 << 24], 3).unwrap();
    let dir = Workdir::new().with("in.parquet.zst", spaces.repeat(100));
    dir.run("convert in.parquet.zst -").stops(&["expands to more than 500 times"]);
}

#[test]
fn json_in_any_layout_gives_the_same_table() {
    let (first, second) = (
        r#"{"id": 1, "at": {"city": "Oslo"}, "tags": [1, "a b"]}"#,
        r#"{"at": null, "id": 12345678901234567890123, "paid": 0.10}"#,
    );
    let layouts = [
        ("in.jsonl", format!("{first}\r\n\n{second}")),
        ("in.json", format!("{first}\n{second}\n")),
        ("in.json", format!("\u{feff} [\n{first},\n{second}\n]\n")),
        ("in.jsonl", format!("[{first},{second}]")),
        ("in.json", format!("{first}\n{second}").replace(", \"", ",\n\"")),
        ("in.json", format!(r#"{{"count": 2, "data": [{first}, {second}], "next": null}}"#)),
    ];
    for (name, text) in layouts {
        json(name, &text).prints("id,at.city,tags,paid\n1,Oslo,\"[1,\"\"a b\"\"]\",\n12345678901234567890123,,,0.10\n");
    }
    json("in.jsonl", r#"{"a": NaN, "b": -Infinity, "c": "NaN"}"#).prints("a,b,c\n,-inf,NaN\n");
    let pages = Workdir::new()
        .with("1.json", r#"{"page": {"data": [{"a": ""}, {}]}}"#)
        .with("2.json", r#"{"page": {"data": []}}"#);
    pages.run("convert *.json - --to jsonl").prints("{\"a\":\"\"}\n{\"a\":null}\n");
    json("in.json", "[[1, \"a\"], [2, \"b\"]]").prints("column_1,column_2\n1,a\n2,b\n");
}

#[test]
fn json_types_come_from_every_record() {
    let early = r#"{"a": 5, "b": 5, "day": "01/02/2024"},"#.repeat(60_000);
    let ran =
        json("in.json", &format!(r#"[{early}{{"a": 19.99, "b": "x]", "day": "25/02/2024", "late": true}}]"#)).ok();
    assert!(
        ran.stdout.starts_with("a,b,day,late\n5.00,5,2024-02-01,\n")
            && ran.stdout.ends_with("19.99,x],2024-02-25,true\n")
    );
}

#[test]
fn broken_json_is_named_by_its_line() {
    json("in.jsonl", "{\"a\":1}\n{\"a\":\n{\"a\":3}\n").stops(&["in.jsonl line 2", "is not JSON"]);
    json("in.jsonl", "{\"a\":1}\n{\"a\":1,\"a\":2}\n").stops(&["line 2", "field `a` twice"]);
    json("in.json", "[\n{\"a\":1},\n{\"a\":2}").stops(&["ends before its array does"]);
    json("in.json", "[\n{\"a\":1},\n{\"a\" 2}]").stops(&["line 3", "is not JSON"]);
    json("in.json", r#"{"a": [{"x": 1}], "b": [{"y": 2}]}"#).stops(&["several lists", "`records` to one of `a`, `b`"]);
    json("in.jsonl", &format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000)))
        .stops(&["more than 64 objects deep"]);
    let dir = Workdir::new().with("in.jsonl", "{\"a\":1}\n{\"b\":2,\"b\":3}\n{\"a\":3}\n");
    dir.job("tables: { t: { read: in.jsonl, on_error: reject, write: '-' } }").prints("a\n1\n3\n");
}

#[test]
fn json_numbers_that_are_odd_lose_nothing() {
    let dir = Workdir::new().with("nan.json", r#"{"data":[{"a":NaN,"b":1},{"a":1,"b":2}]}"#);
    dir.run("convert nan.json -").prints("a,b\n,1\n1,2\n");
    dir.write("long.json", r#"[{"a":0.12345678901234567890123},{"a":1e300}]"#);
    dir.run("convert long.json -").prints("a\n0.12345678901234567890123\n1e300\n");
}

#[test]
fn a_folders_name_does_not_retype_a_files_own_column() {
    let dir = Workdir::new().with("in.csv", "code\n7\n8\n");
    dir.run("convert in.csv code=7/p.parquet --types code=text").ok();
    dir.run("convert code=7/p.parquet out.jsonl").ok();
    assert_eq!(dir.read("out.jsonl"), "{\"code\":\"7\"}\n{\"code\":\"8\"}\n");
}
