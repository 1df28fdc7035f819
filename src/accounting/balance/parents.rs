//! Rolls accounts up to their parents, by a chart of accounts or by the first characters of their codes.

use std::collections::HashMap;

use super::books::{Books, trimmed};
use super::grouping::Field;
use crate::accounting::ledger::add;
use crate::accounting::roles::Role::{Account, AccountName};
use crate::accounting::roles::{Roles, Stated};
use crate::names::{fold, quoted};
use crate::{Error, Result, Table};

const MAX_LEVELS: usize = 50;

/// Each code's name, and its parent if the chart has a column of them.
struct Chart {
    accounts: HashMap<String, (Option<String>, Option<String>)>,
    has_parents: bool,
}

impl Chart {
    fn read(table: &Table) -> Result<Self> {
        let (names, frame) = (table.names(), table.collect_all()?);
        let is_parent = |name: &&str| {
            ["parent", "上级", "上級", "父"].iter().any(|word| fold(name).contains(word))
                && !fold(name).contains("name")
        };
        let headed = |headings: [&str; 3]| names.iter().copied().find(|name| headings.contains(&fold(name).as_str()));
        let roles = Roles::find(&Stated(Vec::new()), table)?;
        let codes = headed(["code", "代码", "编码"]).map_or_else(|| roles.need(Account, table), Ok)?;
        let columns = [
            Some(codes),
            roles.sure(AccountName, table).or(headed(["name", "名称", "名稱"])),
            names.iter().copied().find(is_parent),
        ];
        let texts = columns
            .iter()
            .map(|name| name.map(|name| Ok(Table::written(&frame, name)?.rechunk().into_owned())).transpose());
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let mut accounts = HashMap::new();
        for row in 0..frame.height() {
            let [code, name, parent] = [0, 1, 2].map(|at| trimmed(texts[at].as_ref()?.get(row)));
            let Some(code) = code else { continue };
            let parent = parent.filter(|parent| *parent != code);
            if accounts.insert(code.clone(), (name, parent.clone())).is_some_and(|(_, earlier)| earlier != parent) {
                let problem = format!("{}: the account {} has two parents", table.place_of(row)?, quoted(&code));
                return Err(Error::data(problem).remedy("list it once"));
            }
        }
        Ok(Self { accounts, has_parents: columns[2].is_some() })
    }

    /// Without a column of parents, the longest other code that this one starts with.
    fn parent(&self, code: &str) -> Result<Option<String>> {
        let unknown =
            || Error::data(format!("the chart has no account {}", quoted(code))).remedy("add it to the chart");
        let (_, parent) = self.accounts.get(code).ok_or_else(unknown)?;
        let mut prefixes = code.char_indices().rev().map(|(at, _)| &code[..at]);
        Ok(if self.has_parents {
            parent.clone()
        } else {
            prefixes.find(|prefix| self.accounts.contains_key(*prefix)).map(str::to_owned)
        })
    }
}

/// A parent's row holds its own lines and all of its children's. With both, the chart gives only names.
pub fn roll_up(books: &mut Books, chart: Option<&Table>, prefixes: &[u8]) -> Result<()> {
    let no_account = || Error::job("only rows by account can be rolled up").remedy("put the account's column in `by`");
    let at = books.grouping.key_of(Account).ok_or_else(no_account)?;
    let chart = chart.map(Chart::read).transpose().map_err(|error| error.within("in `chart`"))?;
    let parent_of = |code: &str| match &chart {
        Some(chart) if prefixes.is_empty() => chart.parent(code),
        _ => {
            let length = prefixes
                .iter()
                .map(|&length| usize::from(length))
                .filter(|&length| length < code.chars().count())
                .max();
            Ok(length.map(|length| code.chars().take(length).collect()))
        }
    };
    let accounts = std::mem::take(&mut books.series);
    for (keys, own) in &accounts {
        let mut codes = Vec::from_iter(keys[at].clone());
        while let Some(parent) = codes.first().map(|code| parent_of(code)).transpose()?.flatten() {
            if codes.len() == MAX_LEVELS {
                return Err(Error::data(format!("the chart's account {} is among its own parents", quoted(&parent)))
                    .remedy("correct the chart"));
            }
            codes.insert(0, parent);
        }
        for (level, code) in codes.iter().enumerate() {
            let mut keys = keys.clone();
            keys[at] = Some(code.clone());
            let is_only_opened =
                accounts.get(&keys).is_some_and(|parent| parent.opening.is_some() && parent.lines == 0);
            if level + 1 < codes.len() && is_only_opened && own.opening.is_some() {
                return Err(Error::data(format!(
                    "{} and its children all have opening balances, which may count twice",
                    quoted(code)
                ))
                .remedy("keep only the accounts without children in `opening`"));
            }
            let series = books.series.entry(keys).or_default();
            let charted = chart.as_ref().and_then(|chart| chart.accounts.get(code)?.0.clone());
            series.name = charted.or(own.name.clone().filter(|_| level + 1 == codes.len())).or(series.name.take());
            series.lines += own.lines;
            series.parents = codes[..level].to_vec();
            if let Some(opening) = own.opening {
                series.opening = Some(add(series.opening.unwrap_or(0), opening)?);
            }
            own.movements.iter().try_for_each(|(&when, &amounts)| series.add(when, amounts))?;
        }
    }
    let fields = &mut books.grouping.fields;
    if books.series.values().any(|series| series.name.is_some())
        && fields.iter().all(|(heading, field)| *field != Field::Name && heading != "account_name")
    {
        let after = fields.iter().position(|(_, field)| *field == Field::Key(at)).map_or(0, |place| place + 1);
        fields.insert(after, ("account_name".to_owned(), Field::Name));
    }
    books.is_rolled_up = true;
    Ok(())
}
