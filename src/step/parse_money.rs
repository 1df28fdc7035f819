use polars::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Step, ensure, ensure_some};
use crate::expr::exact;
use crate::names::quoted;
use crate::table::{Spelling, column};
use crate::value::{Amount, MAX_DIGITS, Number, Numbers, Reading, is_missing, scale_of};
use crate::{BadValues, Context, Error, Mark, Result, Table};

/// Reads amounts such as `(1,200.50)` or `1 234,50 €` as exact decimals.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ParseMoney {
    /// The columns of amounts.
    pub columns: Vec<String>,
    /// The decimal mark. By default the source's, or what the column's values show.
    pub decimal: Option<Mark>,
    /// A new column for each amount's currency, as written. Without it, one column holds one currency.
    pub currency_into: Option<String>,
}

impl Step for ParseMoney {
    fn name(&self) -> &str {
        "parse_money"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.columns, "columns")?;
        ensure(
            self.currency_into.is_none() || self.columns.len() == 1,
            "currency_into",
            "serves one column",
            "give each column a step of its own",
        )
    }

    fn keeps_columns(&self) -> bool {
        self.currency_into.is_none()
    }

    fn apply(&self, before: Table, context: &Context) -> Result<Table> {
        let (mut table, mut bad) = (before.clone(), Vec::new());
        if let Some(name) = &self.currency_into {
            ensure(
                !before.names().contains(&before.target(name)?.as_str()),
                name,
                "is already a column",
                "give `currency_into` a new name",
            )?;
        }
        for name in before.columns(&self.columns)? {
            let is_settled = self.currency_into.is_none() && !table.is_spelled(&name, Spelling::UNSURE)?;
            table = match scale_of(table.dtype(&name)?) {
                Some(scale) if is_settled => table.with_columns(vec![exact::rescaled(column(&name), scale, true)])?,
                _ => self.parse(table, &name, &mut bad, context)?,
            };
        }
        context.reject(&before, table, &bad)
    }
}

/// What a pass over some rows has found.
#[derive(Default)]
struct Found {
    unreadable: Vec<usize>,
    unsure: Vec<usize>,
    /// Whether any amount needed a mark to be chosen, by the column or by its currency.
    has_choices: bool,
    marks: [bool; 2],
    missing: usize,
    /// The first currency and the first other one, each with its row.
    currencies: Vec<(String, usize)>,
}

impl Found {
    fn merge(mut self, later: Self) -> Self {
        self.unreadable.extend(later.unreadable);
        self.unsure.extend(later.unsure);
        self.has_choices |= later.has_choices;
        self.marks = [0, 1].map(|at| self.marks[at] || later.marks[at]);
        self.missing += later.missing;
        later.currencies.iter().for_each(|(currency, row)| self.currency(currency, *row));
        self
    }

    #[inline]
    fn currency(&mut self, currency: &str, row: usize) {
        let is_new = match &self.currencies[..] {
            [] => true,
            // Comparing a byte or two in place is far faster than a call.
            [(first, _)] => !first.bytes().eq(currency.bytes()) && !same_currency(first, currency),
            _ => false,
        };
        if is_new && !currency.is_empty() {
            self.currencies.push((currency.to_owned(), row));
        }
    }
}

/// Only symbols that one currency alone uses can stand for a code.
fn same_currency(a: &str, b: &str) -> bool {
    const SPELLINGS: [&[&str]; 6] = [
        &["EUR", "€"],
        &["GBP", "£"],
        &["USD", "US$"],
        &["THB", "฿", "บาท"],
        &["VND", "₫", "đ"],
        &["TWD", "NTD", "NT$"],
    ];
    a.eq_ignore_ascii_case(b) || SPELLINGS.iter().any(|spellings| spellings.contains(&a) && spellings.contains(&b))
}

impl ParseMoney {
    fn parse(&self, table: Table, name: &str, bad: &mut Vec<BadValues>, context: &Context) -> Result<Table> {
        // The text of a float or of a settled decimal is our own, with a point.
        let is_written = table.dtype(name)?.is_string() || table.is_spelled(name, Spelling::UNSURE)?;
        let convention = table.traits.convention(name);
        let stated = if is_written { self.decimal.or(convention.decimal) } else { Some(Mark::Point) };
        let (mut parsed, mut found) = self.pass(&table, name, stated, stated)?;
        if let (None, true, [has_points, has_commas]) = (stated, found.has_choices && !convention.is_mixed, found.marks)
            && has_points != has_commas
        {
            (parsed, found) =
                self.pass(&table, name, None, Some(if has_points { Mark::Point } else { Mark::Comma }))?;
        }
        let values = |rows: Vec<usize>, problem: String, remedy: &str| BadValues {
            column: name.to_owned(),
            rows,
            problem,
            remedy: remedy.to_owned(),
        };
        let mut stops = vec![values(found.unsure, Amount::UNSURE.to_owned(), Amount::UNSURE_REMEDY)];
        if let ([(first, _), (_, row)], None) = (&found.currencies[..], &self.currency_into) {
            stops.push(values(
                vec![*row],
                format!("is in another currency than the {} before it", quoted(first)),
                "keep currencies apart with `currency_into: currency`",
            ));
        }
        BadValues::stop(&stops, &table)?;
        let problem = match stated.filter(|_| is_written) {
            Some(Mark::Point) => "is not an amount with a decimal point",
            Some(Mark::Comma) => "is not an amount with a decimal comma",
            None => "is not an amount",
        };
        bad.push(values(found.unreadable, problem.to_owned(), "correct it, or list it under `nulls`"));
        context.note_missing(name, found.missing);
        Ok(parsed)
    }

    /// An amount whose mark differs from the `stated` one is unreadable. `chosen` settles the unsure ones.
    fn pass(&self, table: &Table, name: &str, stated: Option<Mark>, chosen: Option<Mark>) -> Result<(Table, Found)> {
        let is_float = table.dtype(name)?.is_float();
        let (table, found) = table.amend(&[name], |frame, first| {
            let texts = Table::written(frame, name)?.rechunk().into_owned();
            let (mut numbers, mut found) = (Numbers::with_capacity(texts.len()), Found::default());
            let mut currencies =
                self.currency_into.as_ref().map(|name| StringChunkedBuilder::new(name.into(), texts.len()));
            for (text, row) in texts.downcast_as_array().iter().zip(first..) {
                let printed = |text: &str| {
                    Some(Amount { reading: Reading::Sure(Number::from_cell(text.parse().ok()?)?, None), currency: "" })
                };
                let amount = text.and_then(|text| if is_float { printed(text) } else { Amount::parse(text) });
                let amount = amount.filter(|amount| amount.agrees_with(stated));
                let number = amount.and_then(|amount| amount.value(chosen));
                match (amount, text) {
                    (Some(Amount { reading, currency }), _) => {
                        found.currency(currency, row);
                        match reading {
                            Reading::Sure(_, mark) => {
                                mark.into_iter().for_each(|mark| found.marks[mark as usize] = true)
                            }
                            Reading::Unsure(..) => found.has_choices = true,
                        }
                        found.unsure.extend(number.is_none().then_some(row));
                    }
                    (None, Some(text)) if is_missing(text.trim()) => found.missing += 1,
                    (None, Some(_)) => found.unreadable.push(row),
                    (None, None) => {}
                }
                numbers.push(number);
                if let Some(currencies) = &mut currencies {
                    currencies
                        .append_option(amount.map(|amount| amount.currency).filter(|currency| !currency.is_empty()));
                }
            }
            let too_long = |row: usize| {
                let amount = quoted(texts.get(row).unwrap_or_default());
                Error::data(format!(
                    "column {}: {amount} needs more than {MAX_DIGITS} digits with the places of the other amounts",
                    quoted(name)
                ))
                .remedy("correct it")
            };
            let mut columns = vec![numbers.into_decimals(name).map_err(too_long)?];
            columns.extend(currencies.map(|currencies| currencies.finish().into_column()));
            Ok((columns, found))
        })?;
        Ok((table, found.into_iter().fold(Found::default(), Found::merge)))
    }
}
