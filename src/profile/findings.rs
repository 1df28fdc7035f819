//! What looks wrong with a column, and the step that would deal with it.

use hashbrown::HashMap;
use serde::Serialize;

use super::Counts;
use super::draft::scalar;
use crate::matching::Normalize;
use crate::names::{counted, quoted};
use crate::step::{Action, Dedupe, Outliers, ParseMoney, ParseTime, is_trimmed};
use crate::value::{Amount, Plain, Time, is_missing};
use crate::{Context, Result, Step, Table};

/// A column is meant to hold what this share of its values do.
const MOSTLY: f64 = 0.8;

/// Outliers are worth a word if they lie this many times the quartiles' range away.
const FAR: f64 = 10.0;

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub message: String,
    /// As a job file has it.
    pub step: Option<String>,
    /// The step has been tried, and loses nothing.
    pub is_safe: bool,
}

impl Finding {
    pub(super) fn plain(message: String) -> Self {
        Self { message, step: None, is_safe: false }
    }

    fn with(message: String, step: String, is_safe: bool) -> Self {
        Self { message, step: Some(step), is_safe }
    }
}

pub(super) fn of_rows(table: &Table, context: &Context) -> Result<Vec<Finding>> {
    let repeats = table.rows() - Dedupe::default().apply(table.clone(), context)?.rows();
    let message = format!("{} the same as an earlier one", counted(repeats, "row"));
    Ok(Vec::from_iter((repeats > 0).then(|| Finding::with(message, "dedupe".to_owned(), false))))
}

/// Also returns the table with the column as amounts or times, if it holds those as text.
pub(super) fn of_column(
    table: &Table,
    name: &str,
    counts: &Counts,
    context: &Context,
) -> Result<(Vec<Finding>, Table)> {
    let (column, dtype) = (scalar(name), table.dtype(name)?);
    let (mut findings, mut typed) = (Vec::new(), table.clone());
    if counts.counts.is_empty() && table.rows() > 0 {
        findings.push(Finding::with("has no values".to_owned(), format!("drop: {column}"), false));
    }
    let present = || counts.iter().filter(|(text, _)| !is_missing(text.trim()));
    let mostly = |test: &dyn Fn(&str) -> bool| {
        let [fitting, all] = present().take(10_000).fold([0; 2], |[fitting, all], (text, count)| {
            [fitting + count * usize::from(test(text.trim())), all + count]
        });
        all > 0 && fitting as f64 >= MOSTLY * all as f64
    };
    let columns = vec![name.to_owned()];
    let is_date = Time::could_be;
    let is_amount = |text: &str| {
        let is_code = text.starts_with(['0', '+']) && text[1..].starts_with(|c: char| c.is_ascii_digit());
        let is_dressed = |amount: Amount| !amount.currency.is_empty() || text.contains([',', '(']);
        text == "-" || Plain::parse(text).is_some() || !is_code && Amount::parse(text).is_some_and(is_dressed)
    };
    let is_epoch = |text: &str| matches!(text.len(), 10 | 13 | 16 | 19) && text.starts_with('1');
    let is_named_as_time =
        ["time", "date", "_at", "_ts"].iter().any(|word| format!("_{}", name.to_lowercase()).contains(word));
    let parser: Option<(&str, Box<dyn Step>)> = if dtype.is_string() && mostly(&is_date) {
        Some(("dates as text", Box::new(ParseTime { columns, ..Default::default() })))
    } else if dtype.is_string() && mostly(&is_amount) && !mostly(&|text| text == "-") {
        Some(("numbers as text", Box::new(ParseMoney { columns, ..Default::default() })))
    } else if dtype.is_integer() && is_named_as_time && mostly(&is_epoch) {
        Some(("times as numbers", Box::new(ParseTime { columns, ..Default::default() })))
    } else {
        None
    };
    match parser {
        Some((what, step)) => {
            let (parsed, sql) = (step.apply(table.clone(), context), format!("{}: {column}", step.name()));
            let fault = parsed.as_ref().err().map(|error| format!(", but see {}", error.message())).unwrap_or_default();
            findings.push(Finding::with(format!("holds {what}{fault}"), sql, parsed.is_ok()));
            typed = parsed.unwrap_or(typed);
        }
        None if dtype.is_string() => findings.extend(of_text(&column, counts)),
        None => {}
    }
    if typed.dtype(name)?.is_numeric() {
        let step =
            Outliers { columns: vec![name.to_owned()], k: Some(FAR), action: Action::Drop, ..Default::default() };
        let far = typed.rows() - step.apply(typed.clone(), context)?.rows();
        if far > 0 && far * 20 < typed.rows() {
            let message = format!("has {} far from the rest", counted(far, "value"));
            findings.push(Finding::with(message, format!("outliers: {column}"), false));
        }
    }
    Ok((findings, typed))
}

fn of_text(column: &str, counts: &Counts) -> Vec<Finding> {
    let mut findings = Vec::new();
    let cells = |test: &dyn Fn(&str) -> bool| {
        let mut found = counts.iter().filter(|(text, _)| test(text)).peekable();
        let first = quoted(found.peek()?.0);
        Some((counted(found.map(|(_, count)| count).sum(), "cell"), first))
    };
    if let Some((count, first)) = cells(&|text| !is_trimmed(text) && !text.contains('\n')) {
        findings.push(Finding::with(
            format!("has stray spaces in {count}, such as {first}"),
            format!("clean_text: {column}"),
            false,
        ));
    }
    if let Some((count, first)) = cells(&|text| is_missing(text.trim()) || matches!(text, "-" | "?")) {
        findings.push(Finding::plain(format!("has {count} such as {first}; `nulls` would read them as missing")));
    }
    if let Some((count, first)) =
        cells(&|text| ["Ã©", "Ã¼", "Â£", "â€", "à¸", "\u{fffd}"].iter().any(|sign| text.contains(sign)))
    {
        findings.push(Finding::plain(format!(
            "has garbled letters in {count}, such as {first}; it was once saved in the wrong encoding"
        )));
    }
    let mut spellings = HashMap::new();
    let mut twins = counts.iter().filter_map(|(text, _)| {
        let other: &str = spellings.try_insert(Normalize::Basic.apply(text), text).err()?.entry.get();
        (!other.split_whitespace().eq(text.split_whitespace())).then_some((other, text))
    });
    if let Some((first, second)) = twins.next() {
        let message = format!(
            "has {} in another letter case, such as {} and {}",
            counted(1 + twins.count(), "value"),
            quoted(first),
            quoted(second)
        );
        findings.push(Finding::with(message, format!("clean_text: {{ columns: {column}, case: title }}"), false));
    }
    findings
}
