//! The control sheet: what each input file held, against what the report shows.

use std::collections::BTreeMap;

use polars::prelude::*;

use super::Layout;
use crate::accounting::balance::Books;
use crate::accounting::journal::Outcome;
use crate::accounting::ledger::{CREDIT, DEBIT, Ledger, add, digits};
use crate::accounting::roles::Role::{Amount, Credit, Currency, Debit};
use crate::table::{Block, column};
use crate::value::{MAX_DIGITS, Number};
use crate::{Result, texts};

pub(super) fn blocks(layout: &Layout, ledger: &Ledger, books: &Books, outcomes: &[Outcome]) -> Result<Vec<Block>> {
    let (lines, currency) = (&ledger.lines, ledger.currency.as_ref().map(|name| ledger.currency_of(name)));
    let files = ledger.totals([lines.origin_numbers()].into_iter().chain(currency.clone()).collect(), Vec::new())?;
    let origins: Vec<_> =
        files.columns()[0].u64()?.iter().map(|number| lines.origin(number?).map(|origin| origin.to_string())).collect();
    let mut columns = vec![Column::new("source_file".into(), &origins)];
    columns.extend(currency.iter().map(|_| files.columns()[1].clone().with_name("currency".into())));
    let sums = [col("lines"), column(DEBIT).alias("debit_amount"), column(CREDIT).alias("credit_amount")];
    columns.extend(crate::table::collect(files.clone().lazy().select(sums))?.into_columns());
    let differences = digits(files.column(DEBIT)?)?
        .zip(digits(files.column(CREDIT)?)?)
        .map(|(debits, credits)| add(debits, -credits));
    columns.push(Number::column("balance", differences.collect::<Result<_>>()?, ledger.scale));
    for (role, heading) in [(Debit, "footer_debit"), (Credit, "footer_credit"), (Amount, "footer_amount")] {
        let total = |origin: &Option<String>| {
            let footer =
                lines.traits.footers.iter().find(|footer| {
                    Some(&footer.origin) == origin.as_ref() && ledger.sure(role) == Some(&footer.column)
                });
            // A file's footer is no total of one of its currencies.
            footer
                .filter(|_| origins.iter().filter(|other| *other == origin).count() == 1)?
                .total
                .at_scale(ledger.scale)
        };
        let totals: Int128Chunked = origins.iter().map(total).collect();
        if totals.null_count() < totals.len() {
            columns
                .push(totals.with_name(heading.into()).into_decimal_unchecked(MAX_DIGITS, ledger.scale).into_column());
        }
    }
    let summed = ["lines", "debit_amount", "credit_amount", "balance"];
    let inputs = layout.block(lines.fresh(DataFrame::new(files.height(), columns)?)?, &summed, Some("currency"));

    let found = outcomes.iter().map(|(_, outcome)| Some(outcome.as_ref().ok()?.count as i64));
    let tests = df!(
        "test" => outcomes.iter().map(|(name, _)| layout.word(name)).collect::<Vec<_>>(),
        "found" => found.collect::<Vec<_>>(),
        " " => outcomes.iter().map(|(_, outcome)| outcome.is_err().then(|| layout.word("not_run"))).collect::<Vec<_>>(),
    )?;
    let reconciliation = lines.fresh(reconciliation(layout, ledger, books, &files)?)?;
    Ok(vec![inputs, layout.block(reconciliation, &[], None), layout.block(lines.fresh(tests)?, &[], None)])
}

/// For each currency: the files' sums, the report's, and their difference.
fn reconciliation(layout: &Layout, ledger: &Ledger, books: &Books, files: &DataFrame) -> Result<DataFrame> {
    let currencies = ledger.currency.as_ref().map(|_| texts(&files.columns()[1])).transpose()?;
    let mut inputs = BTreeMap::<Option<String>, [i128; 3]>::new();
    let amounts = digits(files.column(DEBIT)?)?
        .zip(digits(files.column(CREDIT)?)?)
        .zip(files.column("lines")?.i64()?.into_no_null_iter());
    for (row, ((debits, credits), lines)) in amounts.enumerate() {
        let currency =
            currencies.as_ref().and_then(|currencies| currencies.get(row)).filter(|currency| !currency.is_empty());
        let (sums, scaled) = (inputs.entry(currency.map(str::to_owned)).or_default(), |digits| {
            ledger.number(digits).at_scale(books.scale).unwrap_or(i128::MAX)
        });
        *sums = [sums[0] + i128::from(lines), add(sums[1], scaled(debits))?, add(sums[2], scaled(credits))?];
    }
    let key = books.grouping.key_of(Currency).filter(|_| currencies.is_some());
    let (reported, mut rows) = (books.sums(key.as_slice())?, Vec::new());
    for (currency, ours) in inputs {
        let theirs = reported.get(&Vec::from_iter(key.map(|_| currency.clone()))).copied().unwrap_or_default();
        let difference = [0, 1, 2].map(|at| ours[at].saturating_sub(theirs[at]));
        rows.extend(
            [("inputs", ours), ("report", theirs), ("difference", difference)]
                .map(|(name, sums)| (layout.word(name), currency.clone(), sums)),
        );
    }
    let mut columns =
        vec![Column::new("reconciliation".into(), rows.iter().map(|(name, ..)| name.as_str()).collect::<Vec<_>>())];
    columns.extend(currencies.map(|_| {
        Column::new("currency".into(), rows.iter().map(|(_, currency, _)| currency.as_deref()).collect::<Vec<_>>())
    }));
    columns.push(Column::new("lines".into(), rows.iter().map(|(.., sums)| sums[0] as i64).collect::<Vec<_>>()));
    for (at, name) in [(1, "debit_amount"), (2, "credit_amount")] {
        columns.push(Number::column(name, rows.iter().map(|(.., sums)| sums[at]).collect(), books.scale));
    }
    Ok(DataFrame::new(rows.len(), columns)?)
}
