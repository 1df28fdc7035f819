//! CSV in UTF-8, with ISO dates and a decimal point.

use std::borrow::Cow;

use polars::prelude::*;

use super::{Content, Stage, text};
use crate::names::counted;
use crate::value::is_time;
use crate::{Result, Separator, texts};

pub(super) fn write(stage: &Stage, content: &Content) -> Result<Vec<String>> {
    let Content { table, write, .. } = content;
    let separator = write.separator.unwrap_or_else(|| Separator::of(&write.path)).0;
    let escapes = write.escape_formulas.unwrap_or(!write.is_standard_output());
    let names = table.names();
    let encode = |frame: DataFrame, [is_first, _]: [bool; 2]| {
        let (mut columns, mut escaped) = (Vec::new(), 0);
        for name in &names {
            let values = frame.column(name)?;
            let is_native = values.dtype().is_numeric() || values.dtype().is_bool();
            let mut values = if is_native { values.clone() } else { texts(values)?.into_column() };
            if escapes
                && !is_native
                && !is_time(frame.column(name)?.dtype())
                && !table.traits.verbatim.iter().any(|id| id == name)
            {
                let formulas = values.str()?.iter().flatten().filter(|text| is_formula(text)).count();
                if formulas > 0 {
                    values = values.str()?.apply_values(escape).into_column();
                    escaped += formulas;
                }
            }
            if escapes && is_formula(name) {
                values.rename(escape(name).as_ref().into());
                escaped += usize::from(is_first);
            }
            columns.push(values);
        }
        // An empty line would be skipped, and its row lost.
        let null = if names.len() == 1 { "\"\"" } else { "" };
        let mut bytes = Vec::new();
        let writer =
            CsvWriter::new(&mut bytes).include_header(is_first).include_bom(is_first && write.bom == Some(true));
        writer
            .with_separator(separator)
            .with_null_value(null.into())
            .n_threads(1)
            .finish(&mut DataFrame::new(frame.height(), columns)?)?;
        Ok((bytes, escaped))
    };

    let escaped = text::write(stage, content, encode)?;
    let note = format!(
        "{} that a spreadsheet would run got an apostrophe; `escape_formulas: false` leaves them",
        counted(escaped, "cell")
    );
    Ok(if escaped > 0 { vec![note] } else { Vec::new() })
}

/// Signed numbers, amounts and phone numbers name no function or cell, so they are harmless.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '\t', '\r', '\n']);
    match text.as_bytes().first() {
        Some(b'=' | b'@') => true,
        Some(b'+' | b'-') => {
            let is_phone = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b" ()-./".contains(&byte));
            !is_phone(&text[1..]) && crate::value::Amount::parse(text).is_none()
        }
        _ => false,
    }
}

fn escape(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}
