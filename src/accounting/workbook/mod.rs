//! The sheets of an account-balance workbook.

mod control;
pub(super) mod words;

use schemars::JsonSchema;
use serde::Deserialize;

use super::balance::Books;
use super::journal::{Journal, JournalTests};
use super::ledger::Ledger;
use super::periods::Periods;
use super::roles::Role::{Account, Currency, Date};
use super::vouchers;
use crate::table::{Block, Line, Page, Report, Totals};
use crate::value::Number;
use crate::{Context, Result, Table};

/// More lines of one test than anyone reads. `journal_tests` gives them all.
const MAX_EXCEPTIONS: usize = 5000;

const MAX_ALERTS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    En,
    /// Simplified Chinese.
    #[serde(alias = "zh_cn", alias = "zh-cn")]
    Zh,
    /// Traditional Chinese.
    #[serde(alias = "zh-tw")]
    ZhTw,
}

impl Language {
    fn of(ledger: &Ledger) -> Self {
        let roles = [Account, Date].into_iter().chain(ledger.amount_roles());
        let headings: String = roles.filter_map(|role| ledger.sure(role)).collect();
        match headings.contains(['貸', '額', '碼', '號', '會']) {
            true => Self::ZhTw,
            false if headings.contains(|c| ('\u{4e00}'..='\u{9fff}').contains(&c)) => Self::Zh,
            false => Self::En,
        }
    }
}

/// What follows "the books do not balance".
pub(super) fn difference(language: Language, whose: &str, amount: Number) -> String {
    let (plain, mut grouped) = (Number { digits: amount.digits.abs(), ..amount }.to_string(), String::new());
    let whole = plain.find('.').unwrap_or(plain.len());
    for (at, digit) in plain.char_indices() {
        grouped.extend((at > 0 && at < whole && (whole - at) % 3 == 0).then_some(',').into_iter().chain([digit]));
    }
    let whose = if whose.is_empty() { String::new() } else { format!(" ({whose})") };
    format!("{whose}: {} {}{grouped}", words::of(language, "excess"), if amount.digits < 0 { "-" } else { "" })
}

struct Layout {
    language: Language,
}

impl Layout {
    fn word(&self, key: &str) -> String {
        words::of(self.language, key).to_owned()
    }

    /// With a total of each of the `summed` columns for each value of `currency`.
    fn block(&self, table: Table, summed: &[&str], currency: Option<&str>) -> Block {
        let names = table.names();
        let place = |wanted: &str| names.iter().position(|name| *name == wanted);
        let level = place("parent_code").and(place("level"));
        let (summed, by): (Vec<_>, _) =
            (summed.iter().filter_map(|name| place(name)).collect(), currency.and_then(place));
        let totals = (!summed.is_empty()).then(|| Totals { label: self.word("total"), summed, by });
        Block { headings: names.iter().map(|name| self.word(name)).collect(), table, totals, level }
    }

    fn page(&self, name: &str, lines: Vec<Line>, blocks: Vec<Block>) -> Page {
        Page { title: self.word(name), lines, blocks }
    }

    /// The periods, and whether the books balance.
    fn status(&self, books: &Books) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        let Periods { has_year, has_month, .. } = books.grouping.periods;
        if let Some(span) = books.span().filter(|_| has_year && has_month && books.has_months()) {
            let [first, last] = span.map(|(period, _)| format!("{}-{:02}", period / 100, period % 100));
            lines.push(Line::Plain(if first == last { first } else { format!("{first} – {last}") }));
        }
        let differences = books.differences()?;
        lines.extend(differences.is_empty().then(|| Line::Plain(self.word("balanced"))));
        for (what, differences) in [("out_of_balance", differences), ("opening_out", books.opening_differences()?)] {
            let alert = |(whose, amount): &(String, Number)| {
                Line::Alert(self.word(what) + &difference(self.language, whose, *amount))
            };
            lines.extend(differences.iter().take(MAX_ALERTS).map(alert));
            lines.extend(
                (differences.len() > MAX_ALERTS).then(|| Line::Alert(format!("… +{}", differences.len() - MAX_ALERTS))),
            );
        }
        Ok(lines)
    }
}

pub(super) fn report(
    ledger: &Ledger,
    books: &Books,
    balances: &Table,
    language: Option<Language>,
    context: &Context,
) -> Result<Report> {
    let layout = Layout { language: language.unwrap_or_else(|| Language::of(ledger)) };
    let (status, currency) = (layout.status(books)?, books.heading_of(Currency));
    let all = ["opening_balance", "debit_amount", "credit_amount", "balance", "closing_balance"];
    let trial = Some(books.trial_balance()?).filter(|trial| trial.names().len() < balances.names().len());
    // Each period opens with the last one's closing balance, so those add up only without periods.
    let summed = if trial.is_some() { &all[1..4] } else { &all[..] };
    let mut pages =
        vec![layout.page("balances", status.clone(), vec![layout.block(balances.clone(), summed, currency)])];
    pages.extend(trial.map(|trial| layout.page("trial", status.clone(), vec![layout.block(trial, &all, currency)])));

    // The other sheets go by months even if the balances do not, where the lines tell them.
    let (mut dated, quiet) = (ledger.clone(), context.quiet());
    let periods = match &books.grouping.periods {
        periods if periods.has_month => periods.clone(),
        periods => dated.add_periods(ledger.period_roles(false), &quiet).unwrap_or_else(|_| periods.clone()),
    };
    let summary = vouchers::summary(&dated, &periods, &[])?;
    let counts = ["vouchers", "lines", "debit_amount", "credit_amount"];
    pages.push(layout.page("summary", Vec::new(), vec![layout.block(summary, &counts, Some("currency"))]));

    let journal = Journal::new(&dated, &periods)?;
    let outcomes = journal.run(&JournalTests::default());
    let exceptions = journal.table(&outcomes, MAX_EXCEPTIONS, Some(layout.language))?;
    let capped = Line::Plain(layout.word("capped").replace("{}", &MAX_EXCEPTIONS.to_string()));
    pages.push(layout.page("exceptions", vec![capped], vec![layout.block(exceptions, &[], None)]));
    pages.push(layout.page("control", status, control::blocks(&layout, ledger, books, &outcomes)?));
    Ok(Report { pages })
}
