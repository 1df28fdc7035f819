use std::io::{Cursor, Write};

use rust_xlsxwriter::{Format, Workbook, Worksheet};

use crate::workdir::{Ran, Workdir, project};

/// Rows of cells apart by `|`. A cell that starts with `'` is text, and any other is a number if it can be.
pub fn sheet(rows: &[&str]) -> Worksheet {
    let mut sheet = Worksheet::new();
    for (cells, row) in rows.iter().zip(0..) {
        for (cell, column) in cells.split('|').zip(0..).filter(|(cell, _)| !cell.is_empty()) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write_number(row, column, number),
                Err(_) => sheet.write_string(row, column, cell.trim_start_matches('\'')),
            }
            .unwrap();
        }
    }
    sheet
}

pub fn book(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    sheets.into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    workbook.save_to_buffer().unwrap()
}

fn with_book(sheets: impl IntoIterator<Item = Worksheet>) -> Workdir {
    Workdir::new().with("in.xlsx", book(sheets))
}

fn converted(rows: &[&str]) -> Ran {
    with_book([sheet(rows)]).run("convert in.xlsx -")
}

fn with_steps(rows: &[&str], steps: &str) -> Ran {
    with_book([sheet(rows)]).job(&format!("tables: {{ t: {{ read: in.xlsx, steps: [{steps}], write: '-' }} }}"))
}

pub fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A workbook as no library writes it. Style `n` has the `n`th of the built-in formats.
fn raw(properties: &str, formats: &[u32], sheet: &str) -> Workdir {
    let styles: String = formats.iter().map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).collect();
    let relation = |kind: &str, target: &str| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let workbook =
        format!(r#"<workbook>{properties}<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>"#);
    let members = [
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", workbook),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml")),
        ("xl/styles.xml", format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")),
        ("xl/worksheets/sheet1.xml", format!("<worksheet>{sheet}</worksheet>")),
    ];
    Workdir::new().with("in.xlsx", zipped(&members.each_ref().map(|(name, text)| (*name, text.as_bytes()))))
}

fn text_cell(at: &str, text: &str) -> String {
    format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#)
}

#[test]
fn late_text_among_numbers_is_an_amount_or_makes_the_column_text() {
    let with_last = |last: &'static str| [vec!["id|amount"], vec!["1|45.348"; 70_000], vec![last]].concat();
    let total = "aggregate: { total: sum(amount) }";
    with_steps(&with_last("2|1,200.00"), total).prints("total\n3175560.000\n");
    with_steps(&with_last("2|approx 5"), total).stops(&["in.xlsx [Sheet1] row 70002", "`approx 5`"]);
    assert!(converted(&with_last("LS01|1")).ok().stdout.ends_with("1,45.348\nLS01,1.000\n"));
}

#[test]
fn number_cells_say_nothing_of_how_text_cells_are_typed() {
    converted(&["id|amount", "1|2,5", "2|1.200,50"]).prints("id,amount\n1,2.50\n2,1200.50\n");
    let rows = ["id|amount", "1|2.5", "2|'1.250"];
    with_steps(&rows, "parse_money: amount").stops(&["row 3", "`1.250`", "decimal"]);
    with_book([sheet(&rows)])
        .run("convert in.xlsx - --decimal , --types amount=decimal")
        .prints("id,amount\n1,2.5\n2,1250.0\n");
    with_steps(&["id|amount", "1|1.125", "2|1.200,50"], "parse_money: amount").stops(&["row 2", "`1.125`", "decimal"]);
}

#[test]
fn a_number_cell_has_fifteen_digits() {
    converted(&["a|b", "24595.309999999998|1.125", "0.30000000000000004|2.125"])
        .prints("a,b\n24595.31,1.125\n0.30,2.125\n");
}

#[test]
fn merged_cells_serve_each_of_their_rows_and_headings_may_span_two() {
    let mut merged = sheet(&["", "", "|Debit|Credit", "|10", "||10", "V2|5|5"]);
    for (top, left, bottom, right, text) in
        [(0, 0, 0, 2, "Ledger"), (1, 0, 2, 0, "Voucher"), (1, 1, 1, 2, "Amount"), (3, 0, 4, 0, "V1")]
    {
        merged.merge_range(top, left, bottom, right, text, &Format::new()).unwrap();
    }
    let ran = with_book([merged]).run("convert in.xlsx -");
    ran.prints("Voucher,Amount Debit,Amount Credit\nV1,10,\nV1,,10\nV2,5,5\n").says(&["merged cells of `Voucher`"]);
}

#[test]
fn a_merged_number_repeats_only_if_it_is_an_id() {
    let mut merged = sheet(&["Voucher No|Line|Invoice total", "|a", "|b"]);
    for (column, number) in [(0, 7), (2, 100)] {
        merged.merge_range(1, column, 2, column, "", &Format::new()).unwrap().write(1, column, number).unwrap();
    }
    with_book([merged])
        .run("convert in.xlsx -")
        .prints("Voucher No,Line,Invoice total\n7,a,100\n7,b,\n")
        .says(&["first row alone"]);
}

#[test]
fn padded_codes_keep_their_zeros_and_a_librarys_zero_is_no_result() {
    let mut codes = sheet(&["code|twice", "|1"]);
    codes.write_with_format(1, 0, 42, &Format::new().set_num_format("00000")).unwrap();
    with_book([codes]).run("convert in.xlsx -").prints("code,twice\n00042,1\n");
    let mut uncomputed = sheet(&["n|twice", "2"]);
    uncomputed.write_formula(1, 1, "=A2*2").unwrap();
    with_book([uncomputed]).run("convert in.xlsx -").stops(&["row 2", "no stored result"]);
}

#[test]
fn a_ledger_with_sparse_heads_a_total_and_lookalike_accounts() {
    let rows = [
        "记账凭证",
        "",
        "日期|凭证号|科目|借方",
        "2024-01-05|1|'1002.10|100.5",
        "||'1002.1|20",
        "2024-01-06|2|'1002.10|1",
        "合  计|||121.5",
        "制单:",
    ];
    let steps =
        "fill_nulls: { columns: [日期, 凭证号], with: forward }, aggregate: { by: [凭证号, 科目], 借方: sum(借方) }";
    with_steps(&rows, steps)
        .prints("凭证号,科目,借方\n1,1002.10,100.5\n1,1002.1,20.0\n2,1002.10,1.0\n")
        .says(&["row 7: skipped a row of totals"]);
}

#[test]
fn dates_are_those_that_excel_shows() {
    let cells: String =
        (0..3).map(|style| format!(r#"<row><c s="{style}"><v>43830.{}</v></c></row>"#, 25 * style)).collect();
    let sheet = format!("<sheetData><row>{}</row>{cells}</sheetData>", text_cell("A1", "day"));
    let convert = |properties: &str| raw(properties, &[14, 31, 81], &sheet).run("convert in.xlsx -");
    convert("").prints("day\n2019-12-31T00:00:00\n2019-12-31T06:00:00\n2019-12-31T12:00:00\n");
    convert(r#"<workbookPr date1904="1"/>"#)
        .prints("day\n2024-01-01T00:00:00\n2024-01-01T06:00:00\n2024-01-01T12:00:00\n");
}

#[test]
fn every_cell_is_read_whatever_the_dimension_says() {
    let (headings, late) = (text_cell("B2", "a") + &text_cell("D2", "b"), text_cell("F4", "late"));
    let rows = format!(
        r#"<row r="2">{headings}</row><row r="3"><c r="B3"><v>1</v></c><c r="D3"><v>2</v></c></row><row r="4"><c r="B4"><v>3</v></c>{late}</row>"#
    );
    raw("", &[0], &format!(r#"<dimension ref="A1"/><sheetData>{rows}</sheetData>"#))
        .run("convert in.xlsx -")
        .prints("a,b,column_6\n1,2,\n3,,late\n");
}

#[test]
fn a_formula_without_a_result_is_no_blank() {
    let convert = |second_row: &str| {
        let rows = format!(
            r#"<row>{}{}</row><row><c><v>1</v></c>{second_row}</row>"#,
            text_cell("A1", "a"),
            text_cell("B1", "b")
        );
        raw("", &[0], &format!("<sheetData>{rows}</sheetData>")).run("convert in.xlsx -")
    };
    convert("<c><f>A2*2</f><v></v></c>").stops(&["row 2", "formula with no stored result"]);
    convert("<c><f>A2*2</f><v>2</v></c>").prints("a,b\n1,2\n");
    convert(r#"<c t="str"><f>""</f><v></v></c>"#).prints("a,b\n1,\n");
    convert(r#"<c t="e"><f>1/0</f><v>#DIV/0!</v></c>"#).prints("a,b\n1,#DIV/0!\n");
}

#[test]
fn several_sheets_need_a_name_or_a_pattern() {
    let named = |name: &str, rows: &[&str], is_hidden: bool| {
        let mut sheet = sheet(rows);
        sheet.set_name(name).unwrap().set_hidden(is_hidden);
        sheet
    };
    let months =
        [named("Empty", &[], false), named("M01", &["a|b", "1|x"], false), named("M02", &["B|A", "y|2"], false)];
    let dir = with_book(months.into_iter().chain([named("Lists", &["k", "v"], true)]));
    dir.run("convert in.xlsx -").stops(&["has data in `M01`, `M02`", "`sheet`"]);
    dir.run("convert in.xlsx - --sheet m02").prints("B,A\ny,2\n");
    dir.run("convert in.xlsx - --sheet lists").prints("k\nv\n");
    dir.run("convert in.xlsx - --sheet M* --add file,sheet,row")
        .prints("a,b,source_file,source_sheet,source_row\n1,x,in.xlsx,M01,2\n2,y,in.xlsx,M02,2\n");
    dir.run("convert in.xlsx - --sheet March").stops(&["no sheet `March`", "`M01`"]);
}

#[test]
fn workbooks_and_text_files_stack_and_lock_files_are_passed_over() {
    let dir = with_book([sheet(&["a|b", "1.5|x"])]).with("~$in.xlsx", "lock").with("more.csv", "B,a\ny,2\n");
    dir.run("convert *.xlsx more.csv -").prints("a,b\n1.5,x\n2.0,y\n");
}

#[test]
fn every_kind_of_workbook_gives_the_same_table() {
    for kind in ["xls", "xlsb", "xlsm", "ods"] {
        let dir = Workdir::new()
            .with(&format!("in.{kind}"), std::fs::read(project(&format!("fixtures/stock.{kind}"))).unwrap());
        dir.run(&format!("convert in.{kind} -"))
            .prints("code,item,counted,price\n0042,ชาเขียว,2024-01-31,19.99\n42,Coffee,2024-02-01,1200.50\n");
        dir.run(&format!("convert in.{kind} out.{kind}")).refuses(&["only read"]);
    }
    Workdir::new()
        .with("in.xlsx", "a,b\n")
        .run("convert in.xlsx -")
        .stops(&["cannot read in.xlsx as a workbook", "format: csv"]);
}
