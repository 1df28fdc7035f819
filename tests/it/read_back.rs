//! Reads outputs with libraries that had no part in writing them.

use std::fs::File;
use std::path::Path;

use arrow::array::RecordBatchReader;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use calamine::{Data, Reader, Xlsx};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

/// Each column as `name: type = value | value`, with `∅` for null.
pub fn parquet(path: &Path) -> Vec<String> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path).unwrap(), options)
        .unwrap()
        .build()
        .unwrap();
    let schema = reader.schema();
    let batches: Vec<_> = reader.map(Result::unwrap).collect();
    let column = |at: usize| {
        let field = schema.field(at);
        let (kind, shown) = match field.data_type() {
            DataType::Utf8 => ("text".to_owned(), DataType::Utf8),
            DataType::Int64 => ("integer".to_owned(), DataType::Int64),
            DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
                (format!("decimal({scale})"), field.data_type().clone())
            }
            DataType::Timestamp(unit, zone) => {
                (if zone.is_some() { "instant" } else { "datetime" }.to_owned(), DataType::Timestamp(*unit, None))
            }
            other => (other.to_string().to_lowercase(), other.clone()),
        };
        let mut values = Vec::new();
        for batch in &batches {
            let array = arrow::array::make_array(
                batch.column(at).to_data().into_builder().data_type(shown.clone()).build().unwrap(),
            );
            let formatter = ArrayFormatter::try_new(&array, &FormatOptions::new().with_null("∅")).unwrap();
            values.extend((0..batch.num_rows()).map(|row| formatter.value(row).to_string()));
        }
        format!("{}: {kind} = {}", field.name(), values.join(" | "))
    };
    (0..schema.fields().len()).map(column).collect()
}

/// Each sheet's name and rows.
pub fn workbook(path: &Path) -> Vec<(String, Vec<Vec<Data>>)> {
    let mut workbook: Xlsx<_> = calamine::open_workbook(path).unwrap();
    for name in workbook.sheet_names() {
        let is_total = |formula: &str| formula.trim_start_matches("ROUND(").starts_with("SUM");
        let formulas = workbook.worksheet_formula(&name).unwrap();
        assert!(formulas.used_cells().all(|(.., formula)| is_total(formula)), "{name} has a formula");
    }
    workbook
        .worksheets()
        .into_iter()
        .map(|(name, cells)| (name, cells.rows().map(<[Data]>::to_vec).collect()))
        .collect()
}

/// One XML part of a workbook.
pub fn workbook_part(path: &Path, part: &str) -> String {
    std::io::read_to_string(zip::ZipArchive::new(File::open(path).unwrap()).unwrap().by_name(part).unwrap()).unwrap()
}
