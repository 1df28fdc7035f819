//! A value far down a file decides its column's type as one at the top would.

use crate::read_back;
use crate::workdir::Workdir;

/// More than one chunk.
const ROWS: usize = 70_000;

/// The type, the first value and the last, of a column that ends in `last`. Both values are JSON.
fn read(file: &str, usual: &str, last: &str) -> [String; 3] {
    let line = |value: &str| match file {
        "in.csv" => format!("{},padding padding\n", value.trim_matches('"')),
        _ => format!("{{\"v\": {value}, \"p\": \"padding\"}}\n"),
    };
    let heading = if file == "in.csv" { "v,p\n" } else { "" };
    let dir = Workdir::new().with(file, format!("{heading}{}{}", line(usual).repeat(ROWS), line(last)));
    dir.run(&format!("convert {file} out.parquet")).ok();
    let column = read_back::parquet(&dir.path("out.parquet")).remove(0);
    let (kind, values) = column.strip_prefix("v: ").unwrap().split_once(" = ").unwrap();
    [kind, values.split(" | ").next().unwrap(), values.rsplit(" | ").next().unwrap()].map(str::to_owned)
}

#[test]
fn late_text_leaves_every_value_as_written() {
    for file in ["in.csv", "in.jsonl"] {
        for usual in ["\"2024-01-31 09:30:00.50\"", "\"TRUE\"", "\"2024-01-31\"", "1.50", "-0"] {
            assert_eq!(read(file, usual, "\"soon\""), ["text", usual.trim_matches('"'), "soon"], "{file}");
        }
    }
}

#[test]
fn late_values_of_a_wider_type_widen_the_column() {
    for file in ["in.csv", "in.jsonl"] {
        for (usual, last, expected) in [
            ("\"2024-01-31\"", "\"2024-02-01 09:30:00\"", ["datetime", "2024-01-31T00:00:00", "2024-02-01T09:30:00"]),
            (
                "\"2024-01-31 09:30:00\"",
                "\"2024-02-01 9:05\"",
                ["datetime", "2024-01-31T09:30:00", "2024-02-01T09:05:00"],
            ),
            ("\"2024-01-31 09:30:00\"", "\"N/A\"", ["datetime", "2024-01-31T09:30:00", "∅"]),
            ("7", "2.5e-03", ["decimal(4)", "7.0000", "0.0025"]),
        ] {
            assert_eq!(read(file, usual, last), expected, "{file}");
        }
    }
}
