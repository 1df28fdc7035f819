//! Balances to start from.

use indexmap::IndexMap;

use super::books::{Books, Keys, trimmed};
use super::grouping::{Grouping, Key};
use crate::accounting::ledger::{CREDIT, DEBIT, Ledger, add, digits};
use crate::accounting::periods::{DAY, PERIOD};
use crate::accounting::roles::Role::*;
use crate::accounting::roles::Stated;
use crate::names::{as_strs, counted, fold, listed, quoted};
use crate::{Context, Error, Result, Table};

/// A table with columns of both kinds may be of the period before, or of this one.
const KINDS: [&[&str]; 2] = [&["opening", "beginning", "期初", "年初"], &["closing", "ending", "期末"]];

/// An account's name and its balance.
type Balance = (Option<String>, i128);

#[derive(Default)]
pub struct Opening {
    pub scale: usize,
    balances: IndexMap<Keys, Balance>,
    /// The keys that the table has no column for.
    lacking: Vec<usize>,
    /// The first period that may follow them, if they are dated.
    next_period: Option<i32>,
}

/// Debits are positive. Where the table is dated, each account's last balance counts.
pub fn read(
    table: &Table,
    stated: &[String],
    grouping: &Grouping,
    lines: &Ledger,
    context: &Context,
) -> Result<Opening> {
    let read = || {
        let quiet = context.quiet();
        let same_names =
            grouping.keys.iter().filter_map(|key| Some((key.role?, table.column(&key.column).ok()?.to_owned())));
        let columns = balance_columns(table, stated)?;
        let roles = if columns.len() == 1 { &[Amount][..] } else { &[Debit, Credit] };
        let stated = Stated(same_names.chain(roles.iter().copied().zip(columns)).collect());
        let mut ledger = Ledger::read(&stated, table.clone(), &quiet)?;
        check_keys(&ledger, grouping, lines)?;
        let dating = ledger.period_roles(false);
        ledger.add_periods(if dating == [Year] { Vec::new() } else { dating }, &quiet)?;
        context.note(format!("for the opening balances, {}", ledger.roles.describe(ledger.amount_roles())));
        let (mut opening, account) = Opening::of(&ledger, grouping)?;
        account.into_iter().try_for_each(|at| opening.drop_parents(at, context))?;
        opening.add_up(grouping.keys.len())
    };
    read().map_err(|error: Error| error.within("in `opening`").about("opening"))
}

/// One column, or a debit and a credit. None if it has no others than a ledger has.
fn balance_columns(table: &Table, stated: &[String]) -> Result<Vec<String>> {
    let headed = |words: &[&str]| {
        let is_one = |name: &&str| {
            words.iter().any(|word| fold(name).starts_with(word))
                && !["date", "方向"].iter().any(|word| fold(name).contains(word))
        };
        let mut names: Vec<_> = table.names().into_iter().filter(is_one).map(str::to_owned).collect();
        names.sort_by_key(|name| ["credit", "cr", "贷", "貸"].iter().any(|word| fold(name).contains(word)));
        names
    };
    match KINDS.map(headed) {
        _ if !stated.is_empty() => table.columns(stated),
        [none, also_none] if none.is_empty() && also_none.is_empty() => {
            Ok(headed(&["balance", "余额", "餘額", "solde"]))
        }
        [names, none] | [none, names] if none.is_empty() && names.len() <= 2 => Ok(names),
        both => Err(Error::data(format!("the balances could be in {}", listed(&as_strs(&both.concat()))))
            .remedy("name their column, or their debit and credit columns, with `opening_column`")),
    }
}

/// Several companies or currencies must not land on lines of one.
fn check_keys(opening: &Ledger, grouping: &Grouping, lines: &Ledger) -> Result<()> {
    if grouping.key_of(Account).is_some() {
        opening.roles.need(Account, &opening.lines)?;
    }
    for role in [Company, Currency].into_iter().filter(|&role| grouping.key_of(role).is_none()) {
        let (theirs, ours) = (opening.distinct(role)?, lines.distinct(role)?);
        let is_stray = |value: &&String| if ours.is_empty() { theirs.len() > 1 } else { !ours.contains(value) };
        if let Some(stray) = theirs.iter().rfind(is_stray) {
            return Err(Error::data(format!("the lines have no {} {}", role.option(), quoted(stray)))
                .remedy(format!("filter the table, or group the lines `by` their {}", role.option())));
        }
    }
    Ok(())
}

impl Opening {
    /// By company and account, after the grouping's own keys if it lacks those. Also gives the account's place.
    fn of(ledger: &Ledger, grouping: &Grouping) -> Result<(Self, Option<usize>)> {
        let frame = ledger.lines.collect_all()?;
        if frame.column("parent_code").and(frame.column("level")).is_ok() {
            let problem = Error::data("the table is rolled up, so its parents would count twice");
            return Err(problem.remedy("filter out its parents, and drop `level`"));
        }
        let texts = |name: Option<&str>| {
            name.map(|name| Ok::<_, Error>(Table::written(&frame, name)?.rechunk().into_owned())).transpose()
        };
        let of_key =
            |key: &Key| texts(key.role.and_then(|role| ledger.sure(role)).or(ledger.lines.column(&key.column).ok()));
        let (mut keys, names) =
            (grouping.keys.iter().map(of_key).collect::<Result<Vec<_>>>()?, texts(ledger.sure(AccountName))?);
        let lacking = (0..keys.len()).filter(|&at| keys[at].is_none()).collect();
        for role in [Company, Account].into_iter().filter(|&role| grouping.key_of(role).is_none()) {
            keys.push(texts(ledger.sure(role))?);
        }
        let (periods, days) = (frame.column(PERIOD)?.i32()?, frame.column(DAY).and_then(|days| days.date()).ok());
        let mut latest = IndexMap::<Keys, (_, Balance)>::new();
        for (row, (debit, credit)) in digits(frame.column(DEBIT)?)?.zip(digits(frame.column(CREDIT)?)?).enumerate() {
            let mut keys: Keys = keys.iter().map(|texts| trimmed(texts.as_ref()?.get(row))).collect();
            if let Some(at) = grouping.key_of(Currency) {
                keys[at] = keys[at].take().map(|currency| currency.to_uppercase());
            }
            let when = (periods.get(row), days.and_then(|days| days.physical().get(row)));
            let (last, (name, balance)) = latest.entry(keys).or_insert((when, (None, 0)));
            if when >= *last {
                let earlier = if std::mem::replace(last, when) == when { *balance } else { 0 };
                (*name, *balance) =
                    (names.as_ref().and_then(|names| trimmed(names.get(row))), add(earlier, debit - credit)?);
            }
        }
        // A balance on a day may open that month, while a month's own closes it.
        let is_closing = days.is_none()
            && ledger
                .amount_roles()
                .iter()
                .filter_map(|&role| ledger.sure(role))
                .all(|name| !KINDS[0].iter().any(|word| fold(name).starts_with(word)));
        let last = latest.values().filter_map(|((period, _), _)| *period).max().filter(|&period| period > 99);
        let opening = Self {
            scale: ledger.scale,
            balances: latest.into_iter().map(|(keys, (_, balance))| (keys, balance)).collect(),
            lacking,
            next_period: last.map(|period| period + i32::from(is_closing)),
        };
        Ok((opening, grouping.key_of(Account).or(ledger.sure(Account).map(|_| keys.len() - 1))))
    }

    /// Into the groups of the first keys.
    fn add_up(self, keys: usize) -> Result<Self> {
        let mut balances = IndexMap::<Keys, Balance>::new();
        for (finer, (name, balance)) in self.balances {
            let sum = balances.entry(finer[..keys].to_vec()).or_default();
            *sum = (name, add(sum.1, balance)?);
        }
        Ok(Self { balances, ..self })
    }

    /// An exported trial balance has rows for `1` as well as for `101` and `102`, whose sum it is.
    fn drop_parents(&mut self, at: usize, context: &Context) -> Result<()> {
        let mut sums = std::collections::HashMap::<Keys, i128>::new();
        for (keys, (_, balance)) in &self.balances {
            let code = keys[at].as_deref().unwrap_or_default();
            let with_code =
                |(end, _): (usize, char)| [&keys[..at], &[Some(code[..end].to_owned())], &keys[at + 1..]].concat();
            if let Some(parent) =
                code.char_indices().rev().map(with_code).find(|parent| self.balances.contains_key(parent))
            {
                let sum = sums.entry(parent).or_default();
                *sum = add(*sum, *balance)?;
            }
        }
        let before = self.balances.len();
        self.balances.retain(|keys, (_, balance)| sums.get(keys) != Some(balance));
        if self.balances.len() < before {
            let parents = counted(before - self.balances.len(), "opening balance");
            context.note(format!("left out {parents}, each the sum of the codes that start with its own"));
        }
        Ok(())
    }

    /// A key that the table lacks must have one value in the books, which its rows then take.
    pub fn lined_up(self, books: &Books) -> Result<Vec<(Keys, Balance)>> {
        let first = books
            .span()
            .filter(|_| books.has_months() && books.grouping.periods.has_year)
            .map(|[(period, _), _]| period);
        if first.zip(self.next_period).is_some_and(|(first, next)| first < next) {
            let problem = Error::data("some opening balances are of a later month than the first lines");
            return Err(problem.remedy("filter that table to the months before them").about("opening"));
        }
        let mut rows = Vec::from_iter(self.balances);
        for &at in &self.lacking {
            let mut values = books.series.keys().map(|keys| &keys[at]);
            let only = values.next().cloned().flatten();
            if values.any(|value| *value != only) {
                let name = quoted(&books.grouping.keys[at].column);
                let problem =
                    format!("the opening balances have no column {name}, and the lines have several values in it");
                return Err(Error::data(problem).remedy("give that table the column").about("opening"));
            }
            rows.iter_mut().for_each(|(keys, _)| keys[at] = only.clone());
        }
        Ok(rows)
    }
}
