//! Balances to start from.

use indexmap::IndexMap;

use super::books::{Books, Keys, trimmed};
use super::grouping::Grouping;
use crate::accounting::ledger::{CREDIT, DEBIT, Ledger, digits};
use crate::accounting::periods::PERIOD;
use crate::accounting::roles::Role::*;
use crate::accounting::roles::Stated;
use crate::names::{fold, listed, quoted};
use crate::table::Order;
use crate::{Context, Error, Result, Table};

/// A table with a column of each kind may be of the period before, or of this one.
const BALANCES: [&[&str]; 2] = [
    &["opening_balance", "opening balance", "opening", "期初余额", "期初餘額", "年初余额"],
    &["closing_balance", "closing balance", "closing", "期末余额", "期末餘額"],
];

#[derive(Default)]
pub struct Opening {
    pub scale: usize,
    /// Each row's keys, its account's name and its balance.
    rows: Vec<(Keys, Option<String>, i128)>,
    /// The keys that the table has no column for.
    lacking: Vec<usize>,
    /// Its currencies, if it has several and the ledger has not.
    stray_currencies: Option<String>,
}

/// Debits are positive. Where the table has periods, each account's last counts; else its rows add up.
pub fn read(table: &Table, stated: Option<&str>, grouping: &Grouping, context: &Context) -> Result<Opening> {
    let quiet = Context::detached(context.store, context.folder, context.tables);
    read_quietly(table, stated, grouping, &quiet).map_err(|error| error.within("in `opening`").about("opening"))
}

fn read_quietly(table: &Table, stated: Option<&str>, grouping: &Grouping, context: &Context) -> Result<Opening> {
    let names = table.names();
    let headed = |headings: &[&str]| names.iter().copied().find(|name| headings.contains(&fold(name).as_str()));
    let balances = match (stated, BALANCES.map(headed)) {
        (None, [Some(opening), Some(closing)]) => {
            return Err(Error::data(format!("the balances could be in {}", listed(&[opening, closing])))
                .remedy("name one with `opening_column`"));
        }
        (stated, [opening, closing]) => {
            stated.or(opening).or(closing).or_else(|| headed(&["balance", "余额", "餘額", "solde"]))
        }
    };
    let same_names =
        grouping.keys.iter().filter_map(|key| Some((key.role?, table.column(&key.column).ok()?.to_owned())));
    let mut ledger = Ledger::read(
        &Stated(same_names.chain(balances.map(|name| (Amount, name.to_owned()))).collect()),
        table.clone(),
        context,
    )?;
    let has_periods = ledger.period_roles(false).contains(&Month);
    if has_periods {
        ledger.add_periods(ledger.period_roles(false), context)?;
        ledger.lines = ledger.lines.derived(Order::new_by([PERIOD.to_owned()]).sort(ledger.lines.plan()?))?;
    }
    if grouping.key_of(Account).is_some() {
        ledger.roles.need(Account, table)?;
    }

    let frame = ledger.lines.collect_all()?;
    let texts = |name: Option<&str>| {
        name.map(|name| Ok::<_, Error>(Table::written(&frame, name)?.rechunk().into_owned())).transpose()
    };
    let of_key = |key: &super::grouping::Key| {
        texts(key.role.and_then(|role| ledger.sure(role)).or(table.column(&key.column).ok()))
    };
    let (keys, names) =
        (grouping.keys.iter().map(of_key).collect::<Result<Vec<_>>>()?, texts(ledger.sure(AccountName))?);
    if frame.column("parent_code").and(frame.column("level")).is_ok() {
        return Err(Error::data("the table is rolled up, so its parents would count twice")
            .remedy("filter out its parents, and drop `level`"));
    }
    let (mut rows, mut last_rows) = (Vec::new(), IndexMap::new());
    for (row, (debit, credit)) in digits(frame.column(DEBIT)?)?.zip(digits(frame.column(CREDIT)?)?).enumerate() {
        let mut keys: Keys = keys.iter().map(|texts| trimmed(texts.as_ref()?.get(row))).collect();
        grouping
            .key_of(Currency)
            .into_iter()
            .for_each(|at| keys[at] = keys[at].take().map(|currency| currency.to_uppercase()));
        let balance = (keys.clone(), names.as_ref().and_then(|names| trimmed(names.get(row))), debit - credit);
        if has_periods { _ = last_rows.insert(keys, balance) } else { rows.push(balance) }
    }
    rows.extend(last_rows.into_values());
    let lacking = (0..keys.len()).filter(|&at| keys[at].is_none()).collect();
    let stray_currencies = ledger.currency.clone().filter(|_| grouping.key_of(Currency).is_none());
    Ok(Opening { scale: ledger.scale, rows, lacking, stray_currencies })
}

impl Opening {
    /// A key that the table lacks must have one value in the books, which its rows then take.
    pub fn lined_up(mut self, books: &Books) -> Result<Vec<(Keys, Option<String>, i128)>> {
        if let Some(name) = &self.stray_currencies {
            let problem =
                format!("{} of the opening balances has several currencies, and the lines do not", quoted(name));
            return Err(Error::data(problem)
                .remedy("filter that table to one, or name the currency in `by`")
                .about("opening"));
        }
        for &at in &self.lacking {
            let mut values = books.series.keys().map(|keys| &keys[at]);
            let only = values.next().cloned().flatten();
            if values.any(|value| *value != only) {
                let name = quoted(&books.grouping.keys[at].column);
                let problem =
                    format!("the opening balances have no column {name}, and the lines have several values in it");
                return Err(Error::data(problem).remedy("give that table the column").about("opening"));
            }
            self.rows.iter_mut().for_each(|(keys, ..)| keys[at] = only.clone());
        }
        Ok(self.rows)
    }
}
