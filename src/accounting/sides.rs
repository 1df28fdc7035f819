//! The ways in which a ledger says whether an amount is a debit or a credit.

use polars::prelude::*;

use super::ledger::{CREDIT, DEBIT};
use crate::expr::exact;
use crate::reject::rows_where;
use crate::table::{TEMPORARY, column, widen};
use crate::value::{MAX_DIGITS, decimal_type};
use crate::{Result, Table};

/// As in `100.00 Dr`.
const SUFFIX: &str = r"(?i)\s*([dc]r)\.?\s*$";

fn is_debit(side: &str) -> Option<bool> {
    const DEBITS: [&str; 11] = ["d", "dr", "s", "debit", "débit", "soll", "借", "借方", "1", "+1", "+"];
    const CREDITS: [&str; 12] = ["c", "cr", "h", "credit", "crédit", "haben", "贷", "貸", "贷方", "貸方", "-1", "-"];
    let is_among =
        |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(side.trim().trim_end_matches('.')));
    is_among(&DEBITS).then_some(true).or_else(|| is_among(&CREDITS).then_some(false))
}

/// Whether it could be a side in a column whose heading does not say so.
pub fn is_word(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && is_debit(text).is_some()
}

/// The sides of a column of amounts, where no heading names them: after each amount, or in a column of both.
pub fn find(table: Table, amounts: &str) -> Result<(Table, Option<String>)> {
    let has_suffix =
        |text: &String| ["dr", "cr"].iter().any(|side| text.to_lowercase().trim_end_matches('.').ends_with(side));
    if table.dtype(amounts)?.is_string() && table.sample(amounts)?.iter().any(has_suffix) {
        let (name, texts) = (format!("{TEMPORARY}side of {amounts}"), || column(amounts).str());
        let parted = vec![texts().extract(lit(SUFFIX), 1).alias(&name), texts().replace(lit(SUFFIX), lit(""), false)];
        return Ok((table.with_columns(parted)?, Some(name)));
    }
    for name in table.names().into_iter().filter(|name| table.schema().get(name).is_some_and(DataType::is_string)) {
        let sample = table.sample(name)?;
        let has = |side: bool| sample.iter().any(|text| is_debit(text) == Some(side));
        if sample.iter().all(|text| is_word(text)) && has(true) && has(false) {
            return Ok((table.clone(), Some(name.to_owned())));
        }
    }
    Ok((table, None))
}

/// The debits and credits of some lines, and the rows that lack an account, an amount, and a side.
pub fn split(
    frame: &DataFrame,
    first: usize,
    amounts: &[&str],
    side: Option<&str>,
    account: Option<&str>,
    scale: usize,
) -> Result<(Vec<Column>, [Vec<usize>; 3])> {
    let mut bad: [Vec<usize>; 3] = Default::default();
    if let Some(codes) = account.map(|name| frame.column(name)).transpose()? {
        match codes.try_str() {
            Some(codes) => bad[0].extend(
                codes
                    .iter()
                    .zip(first..)
                    .filter(|(code, _)| code.is_none_or(|code| code.trim().is_empty()))
                    .map(|(_, row)| row),
            ),
            None => bad[0].extend(rows_where(&codes.is_null(), true).map(|row| first + row)),
        }
    }
    let read = |name: &&str| Ok(exact::digits(&widen(frame.column(name)?, &decimal_type(scale))?)?.0);
    let amounts = amounts.iter().map(read).collect::<Result<Vec<_>>>()?;
    let sides = match &amounts[..] {
        [amounts] => {
            let sides = side.map(|name| Table::written(frame, name)).transpose()?;
            let mut sides = sides.as_ref().map(|sides| sides.iter());
            let split = |(amount, row): (Option<i128>, usize)| {
                let side = sides.as_mut().map(|sides| sides.next().flatten().and_then(is_debit));
                bad[1].extend(amount.is_none().then_some(row));
                match (amount.unwrap_or(0), side) {
                    (amount @ 0.., None) | (amount, Some(Some(true))) => (amount, 0),
                    (amount, None) => (0, -amount),
                    (amount, Some(is_debit)) => {
                        bad[2].extend((is_debit.is_none() && amount != 0).then_some(row));
                        (0, amount)
                    }
                }
            };
            let (debits, credits) = amounts.iter().zip(first..).map(split).unzip();
            vec![Int128Chunked::from_vec("".into(), debits), Int128Chunked::from_vec("".into(), credits)]
        }
        both => both.iter().map(|side| side.fill_null_with_values(0)).collect::<PolarsResult<_>>()?,
    };
    let named = sides.into_iter().zip([DEBIT, CREDIT]).map(|(digits, name)| digits.with_name(name.into()));
    Ok((named.map(|digits| digits.into_decimal_unchecked(MAX_DIGITS, scale).into_column()).collect(), bad))
}
