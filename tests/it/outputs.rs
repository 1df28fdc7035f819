use calamine::Data;

use crate::read_back;
use crate::workdir::{fixture, input};

#[test]
fn parquet_keeps_every_type() {
    let dir = input(fixture("orders.csv"));
    dir.run("convert in.csv out.parquet").ok();
    let expected = [
        "order_id: integer = 1001 | 1002 | 1003 | 1004 | 1005",
        "day: date32 = 2024-01-15 | 2024-01-31 | 2024-02-03 | 2024-02-25 | 2024-03-04",
        "customer: text = Ana Duarte | Okafor, Ben | Zoë Müller | สมชาย ใจดี | Mei \"May\" Chen",
        "city: text = Porto | Lagos | Zürich | Bangkok | Taipei",
        "quantity: integer = 2 | 1 | ∅ | 12 | 3",
        "unit_price: decimal(2) = 1200.50 | 19.99 | 0.15 | -3.25 | 4500.00",
        "paid: boolean = true | false | true | true | false",
    ];
    assert_eq!(read_back::parquet(&dir.path("out.parquet")), expected);
    dir.run("convert out.parquet -").prints(&fixture("orders.csv"));

    dir.write("in.csv", "v\n123456789012345678901234.56\n");
    dir.run("convert in.csv out.parquet").ok();
    assert_eq!(read_back::parquet(&dir.path("out.parquet")), ["v: decimal(2) = 123456789012345678901234.56"]);
}

#[test]
fn csv_guards_formulas_but_not_numbers() {
    let cells = "=x\n=2+3\n@SUM(A1)\n-A1\n-5\n+66 81 234 5678\n-$5.00\n";
    let dir = input(cells);
    dir.run("convert in.csv out.csv --bom").ok().says(&["4 cells"]);
    assert_eq!(dir.read("out.csv"), "\u{feff}'=x\n'=2+3\n'@SUM(A1)\n'-A1\n-5\n+66 81 234 5678\n-$5.00\n");
    dir.run("convert in.csv out.csv --no-escape-formulas").ok();
    assert_eq!(dir.read("out.csv"), cells);
    dir.run("convert in.csv -").prints(cells);
}

#[test]
fn csv_follows_its_extension() {
    let dir = input("a,b\n\"x,y\",2024-01-31 10:00:00.5\n");
    dir.run("convert in.csv out.tsv").ok();
    assert_eq!(dir.read("out.tsv"), "a\tb\nx,y\t2024-01-31T10:00:00.500\n");
}

#[test]
fn a_workbook_has_typed_cells() {
    let dir = input(
        "text,id,amount,day,at,paid\n=2+3,1234567890123456789,24595.31,2024-01-31,2024-01-31 12:00:00,true\n0042,7,,1899-12-31,2024-01-31 12:00:00.000001,\n",
    );
    dir.job("tables: { t: { read: in.csv, steps: [derive: { third: id % 2 / 3 }], write: out.xlsx } }")
        .ok()
        .says(&["2 numbers rounded"]);
    let rows = &read_back::workbook(&dir.path("out.xlsx"))[0].1;
    let shown = |cell: &Data| match cell {
        Data::DateTime(time) => format!("at {}", time.as_datetime().unwrap()),
        Data::String(text) => format!("'{text}"),
        other => other.to_string(),
    };
    let rows: Vec<_> = rows[1..].iter().map(|row| row.iter().map(shown).collect::<Vec<_>>().join(",")).collect();
    assert_eq!(
        rows[0],
        "'=2+3,'1234567890123456789,24595.31,at 2024-01-31 00:00:00,at 2024-01-31 12:00:00,true,0.333333333333333"
    );
    assert_eq!(rows[1], "'0042,7,,'1899-12-31,'2024-01-31T12:00:00.000001,,0.333333333333333");
}

#[test]
fn sheets_are_ready_to_read() {
    let dir = input("名稱,amount\n台北市信義區松仁路一百號,1200.50\n");
    dir.job("tables: { first: { read: in.csv, write: out.xlsx }, b: { from: first, write: { path: out.xlsx, sheet: Second } } }").ok();
    let path = dir.path("out.xlsx");
    assert_eq!(read_back::workbook(&path).iter().map(|(name, _)| name).collect::<Vec<_>>(), ["first", "Second"]);
    let (sheet, styles) =
        (read_back::workbook_part(&path, "xl/worksheets/sheet2.xml"), read_back::workbook_part(&path, "xl/styles.xml"));
    for part in ["state=\"frozen\"", "<autoFilter ref=\"A1:B2\"/>", "<col min=\"1\" max=\"1\" width=\"25."] {
        assert!(sheet.contains(part), "no {part} in {sheet}");
    }
    assert!(styles.contains("<b/>") && styles.contains("#,##0.00"), "{styles}");
}

#[test]
fn a_long_table_continues_on_another_sheet() {
    let dir = input((0..=1_048_576).fold("n\n".to_owned(), |csv, n| csv + &n.to_string() + "\n"));
    dir.run("convert in.csv long.xlsx").ok();
    let sheets = read_back::workbook(&dir.path("long.xlsx"));
    assert_eq!((sheets[0].1.len(), &sheets[0].1[1_048_575][0]), (1_048_576, &Data::Float(1_048_574.0)));
    assert_eq!(
        sheets[1],
        (
            "long (2)".to_owned(),
            vec![vec![Data::String("n".into())], vec![Data::Float(1_048_575.0)], vec![Data::Float(1_048_576.0)]]
        )
    );
}

#[test]
fn what_a_workbook_cannot_hold_is_refused() {
    let dir = input(format!("t\nok\n{}\n", "x".repeat(32_768)));
    dir.run("convert in.csv out.xlsx").stops(&["in.csv line 3, column `t`", "32767"]);
    dir.job("tables: { t: { read: in.csv, write: { path: out.xlsx, sheet: a/b } } }").refuses(&["cannot name a sheet"]);
}

#[test]
fn parquet_holds_wide_integers_and_repeated_texts_in_every_encoding() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut row = |at: usize| {
        let [near, far, huge] = [100, 1 << 25, i64::MAX].map(|reach| random.i64(-reach..reach));
        let far = if at.is_multiple_of(9) { String::new() } else { far.to_string() };
        format!("{near},{far},{huge},{}.25,t{at},{}\n", random.u32(0..99_999), ["a", "a longer text", ""][at % 3])
    };
    let csv = format!("near,far,huge,price,own,shared\n{}", (0..140_000).map(&mut row).collect::<String>());
    let dir = input(&csv);
    for (flags, has_deltas) in [("", true), (", compression: zstd", false)] {
        dir.job(&format!("tables: {{ t: {{ read: in.csv, write: {{ path: o.parquet{flags} }} }} }}")).ok();
        assert!(dir.run("convert o.parquet -").ok().stdout == csv);
        let file =
            parquet::file::reader::SerializedFileReader::new(std::fs::File::open(dir.path("o.parquet")).unwrap());
        let file = file.unwrap();
        let columns = parquet::file::reader::FileReader::metadata(&file).row_group(0).columns().iter();
        let deltas: Vec<_> = columns
            .map(|column| column.encodings().any(|used| used == parquet::basic::Encoding::DELTA_BINARY_PACKED))
            .collect();
        assert_eq!(deltas, [false, has_deltas, false, has_deltas, false, false]);
    }
}
