//! Each account's movements, and the table of balances that follows from them.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use polars::prelude::*;

use super::grouping::{Field, Grouping};
use super::opening::Opening;
use crate::accounting::ledger::{CREDIT, DEBIT, Ledger, add, digits, too_long};
use crate::accounting::periods::{DAY, PERIOD};
use crate::accounting::roles::Role::{self, Account, Company, Currency};
use crate::names::{counted, quoted};
use crate::table::{Spelling, column};
use crate::value::Number;
use crate::{Context, Error, Result, Table};

/// A stray year would otherwise give every account centuries of idle months.
const MAX_IDLE_ROWS: usize = 20_000_000;

/// The value of each of the grouping's keys.
pub type Keys = Vec<Option<String>>;

/// A period such as 202401, and a day since 1970 if rows go by days.
type When = (i32, i32);

/// One account of one company, say.
#[derive(Clone, Default)]
pub struct Series {
    pub name: Option<String>,
    pub opening: Option<i128>,
    /// How many lines it has.
    pub lines: i64,
    /// Debits and credits.
    pub movements: BTreeMap<When, [i128; 2]>,
    /// The codes of its parents, from the top.
    pub parents: Vec<String>,
}

impl Series {
    pub fn add(&mut self, when: When, amounts: [i128; 2]) -> Result<()> {
        let sums = self.movements.entry(when).or_default();
        *sums = [add(sums[0], amounts[0])?, add(sums[1], amounts[1])?];
        Ok(())
    }

    fn sums(&self) -> Result<[i128; 2]> {
        self.movements
            .values()
            .try_fold([0; 2], |sums, amounts| Ok([add(sums[0], amounts[0])?, add(sums[1], amounts[1])?]))
    }
}

pub struct Books {
    pub grouping: Grouping,
    pub series: IndexMap<Keys, Series>,
    /// Parents have rows of their own, so only those without any add up to the total.
    pub is_rolled_up: bool,
    pub scale: usize,
    /// With no rows.
    lines: Table,
}

/// A row of the result.
struct Row<'a> {
    keys: &'a Keys,
    series: &'a Series,
    when: When,
    /// Opening, debits, credits, their difference and closing.
    amounts: [i128; 5],
}

const AMOUNTS: [&str; 5] = ["opening_balance", "debit_amount", "credit_amount", "balance", "closing_balance"];

pub fn trimmed(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

impl Books {
    pub fn of(ledger: &Ledger, grouping: Grouping, opening: Opening, context: &Context) -> Result<Self> {
        let (lines, width) = (&ledger.lines, grouping.keys.len());
        let mut keys = Vec::new();
        for key in &grouping.keys {
            keys.push(match key.role {
                Some(Currency) => ledger.currency_of(&key.column),
                Some(Account) if lines.schema().contains(&Spelling::column(&key.column)) => {
                    lines.as_written(&key.column)
                }
                _ => lines.key(&key.column)?,
            });
        }
        keys.push(column(PERIOD));
        keys.extend(grouping.has(Field::Day).then(|| column(DAY).to_physical()));
        keys.extend(grouping.names.iter().map(|name| column(name)));
        let named = keys.len() - 1;
        let totals = ledger.totals(keys, Vec::new())?;
        let texts = |at: usize| Ok::<_, Error>(crate::texts(&totals.columns()[at])?.rechunk().into_owned());
        let (keys, names) = (
            (0..width).map(texts).collect::<Result<Vec<_>>>()?,
            grouping.names.as_ref().map(|_| texts(named)).transpose()?,
        );
        let (periods, days) = (
            totals.columns()[width].i32()?,
            totals.columns()[width + 1].i32().ok().filter(|_| grouping.has(Field::Day)),
        );

        let scale = opening.scale.max(ledger.scale);
        let rescaled =
            |digits: i128, places: usize| Number { digits, places: places as u8 }.at_scale(scale).ok_or_else(too_long);
        let mut books =
            Self { series: IndexMap::new(), is_rolled_up: false, scale, lines: lines.without_rows()?, grouping };
        let mut spellings = HashMap::<Keys, IndexMap<String, i64>>::new();
        let amounts = digits(totals.column(DEBIT)?)?.zip(digits(totals.column(CREDIT)?)?);
        for (row, ((debit, credit), count)) in
            amounts.zip(totals.column("lines")?.i64()?.into_no_null_iter()).enumerate()
        {
            let keys: Keys = keys.iter().map(|texts| trimmed(texts.get(row))).collect();
            if let Some(name) = names.as_ref().and_then(|names| trimmed(names.get(row))) {
                *spellings.entry(books.account_of(&keys)).or_default().entry(name).or_default() += count;
            }
            let when = (
                books.grouping.row_period(periods.get(row).unwrap_or(0)),
                days.and_then(|days| days.get(row)).unwrap_or(0),
            );
            let series = books.series.entry(keys).or_default();
            series.lines += count;
            series.add(when, [rescaled(debit, ledger.scale)?, rescaled(credit, ledger.scale)?])?;
        }
        let opening_scale = opening.scale;
        for (keys, (name, digits)) in opening.lined_up(&books)? {
            let series = books.series.entry(keys).or_default();
            (series.name, series.opening) =
                (name, Some(add(series.opening.unwrap_or(0), rescaled(digits, opening_scale)?)?));
        }
        books.choose_names(&spellings, context);
        Ok(books)
    }

    /// The keys that make an account one: its company and its code.
    fn account_of(&self, keys: &Keys) -> Keys {
        [Company, Account].into_iter().filter_map(|role| Some(keys[self.grouping.key_of(role)?].clone())).collect()
    }

    /// An account's name is the spelling that most of its lines have.
    fn choose_names(&mut self, spellings: &HashMap<Keys, IndexMap<String, i64>>, context: &Context) {
        let mut respelled = indexmap::IndexSet::new();
        for at in 0..self.series.len() {
            let account = self.series.get_index(at).map(|(keys, _)| self.account_of(keys)).unwrap_or_default();
            let Some(names) = spellings.get(&account) else { continue };
            self.series[at].name = names.iter().rev().max_by_key(|(_, count)| **count).map(|(name, _)| name.clone());
            respelled.extend((names.len() > 1).then_some(account));
        }
        if let Some(first) = respelled.first().and_then(|account| account.last()?.as_deref()) {
            let accounts = counted(respelled.len(), "account");
            context.note(format!("{accounts} with several names took the commonest, starting with {}", quoted(first)));
        }
    }

    pub fn heading_of(&self, role: Role) -> Option<&str> {
        let field = Field::Key(self.grouping.key_of(role)?);
        self.grouping.fields.iter().find(|(_, ours)| *ours == field).map(|(heading, _)| heading.as_str())
    }

    pub fn has_months(&self) -> bool {
        self.grouping.has(Field::Month)
    }

    /// The lines, debits and credits for each value of some keys.
    pub fn sums(&self, keys: &[usize]) -> Result<BTreeMap<Keys, [i128; 3]>> {
        let mut sums = BTreeMap::<Keys, [i128; 3]>::new();
        for (values, series) in self.series.iter().filter(|(_, series)| series.parents.is_empty()) {
            let (sums, ours) =
                (sums.entry(keys.iter().map(|&at| values[at].clone()).collect()).or_default(), series.sums()?);
            *sums = [sums[0] + i128::from(series.lines), add(sums[1], ours[0])?, add(sums[2], ours[1])?];
        }
        Ok(sums)
    }

    /// Debits less credits, for each company and currency where that is not 0.
    pub fn differences(&self) -> Result<Vec<(String, Number)>> {
        self.nonzero(|series| series.sums().and_then(|[debits, credits]| add(debits, -credits)))
    }

    pub fn opening_differences(&self) -> Result<Vec<(String, Number)>> {
        self.nonzero(|series| Ok(series.opening.unwrap_or(0)))
    }

    fn nonzero(&self, amount: impl Fn(&Series) -> Result<i128>) -> Result<Vec<(String, Number)>> {
        let (keys, mut sums) = ([Company, Currency].map(|role| self.grouping.key_of(role)), BTreeMap::new());
        for (values, series) in self.series.iter().filter(|(_, series)| series.parents.is_empty()) {
            let whose: Vec<_> = keys.iter().flatten().map(|&at| values[at].as_deref().unwrap_or("–")).collect();
            let sum = sums.entry(whose.join(" ")).or_default();
            *sum = add(*sum, amount(series)?)?;
        }
        let number = |(whose, digits)| (whose, Number { digits, places: self.scale as u8 });
        Ok(sums.into_iter().filter(|(_, sum)| *sum != 0).map(number).collect())
    }

    /// The first and the last period with a movement.
    pub fn span(&self) -> Option<[When; 2]> {
        let all = || self.series.values().flat_map(|series| series.movements.keys().copied());
        Some([all().min()?, all().max()?])
    }

    /// By key, with each account below its parent. Numbers sort by their size, except for account codes.
    fn in_order(&self) -> Vec<(&Keys, &Series)> {
        let account = self.grouping.key_of(Account);
        let mut all: Vec<_> = self.series.iter().collect();
        all.sort_by_cached_key(|&(keys, series)| {
            let place = |(at, key): (usize, &Option<String>)| match (Some(at) == account, key.as_deref()) {
                (true, code) => (
                    code.is_none(),
                    None,
                    series.parents.iter().map(String::as_str).chain(code).map(str::to_owned).collect(),
                ),
                (false, key) => {
                    (key.is_none(), key.and_then(|key| key.parse::<i64>().ok()), Vec::from_iter(key.map(str::to_owned)))
                }
            };
            keys.iter().enumerate().map(place).collect::<Vec<_>>()
        });
        all
    }

    /// A row for each account and period. One that only has an opening balance gets a row in the first.
    pub fn table(&self, has_idle_months: bool) -> Result<Table> {
        let ([first, last], mut rows) = (self.span().unwrap_or_default(), Vec::new());
        for (keys, series) in self.in_order() {
            let mut movements = series.movements.clone();
            if series.opening.is_some() && (movements.is_empty() || has_idle_months) {
                movements.entry(first).or_default();
            }
            let start = movements.keys().next().map_or(last.0, |(period, _)| *period);
            for period in (start..=last.0).filter(|period| has_idle_months && (1..=12).contains(&(period % 100))) {
                movements.entry((period, 0)).or_default();
            }
            let mut opening = series.opening.unwrap_or(0);
            for (when, amounts) in movements {
                rows.push(Row::new(keys, series, when, opening, amounts)?);
                opening = rows[rows.len() - 1].amounts[4];
            }
            if has_idle_months && rows.len() > MAX_IDLE_ROWS {
                return Err(Error::data(format!("`idle_months` gives more than {MAX_IDLE_ROWS} rows"))
                    .remedy("look for a stray year"));
            }
        }
        self.assemble(&rows, true)
    }

    /// A row for each account, over all periods.
    pub fn trial_balance(&self) -> Result<Table> {
        let mut rows = Vec::new();
        for (keys, series) in self.in_order() {
            rows.push(Row::new(keys, series, (0, 0), series.opening.unwrap_or(0), series.sums()?)?);
        }
        self.assemble(&rows, false)
    }

    fn assemble(&self, rows: &[Row], has_periods: bool) -> Result<Table> {
        let grouping = &self.grouping;
        let texts =
            |text: &dyn Fn(&Row) -> Option<String>| rows.iter().map(text).collect::<StringChunked>().into_column();
        let numbers = |number: &dyn Fn(&Row) -> i32| {
            Int32Chunked::from_iter_values("".into(), rows.iter().map(number)).into_column()
        };
        let mut columns = Vec::new();
        for (heading, field) in
            grouping.fields.iter().filter(|(_, field)| has_periods || matches!(field, Field::Key(_) | Field::Name))
        {
            let values = match *field {
                Field::Key(at) => {
                    let (key, values) = (&grouping.keys[at], texts(&|row| row.keys[at].clone()));
                    let dtype = self.lines.dtype(&key.column)?;
                    let is_typed = key.role != Some(Account) && (dtype.is_integer() || dtype.is_date());
                    values.strict_cast(if is_typed { dtype } else { &DataType::String }).unwrap_or(values)
                }
                Field::Name => texts(&|row| row.series.name.clone()),
                Field::FiscalYear => {
                    texts(&|row| match (grouping.fiscal_year(row.when.0), grouping.fiscal_year_start) {
                        (year, 1) => Some(year.to_string()),
                        (year, _) => Some(format!("{year}/{:02}", (year + 1) % 100)),
                    })
                }
                Field::Year => numbers(&|row| row.when.0 / 100).cast(&DataType::Int64)?,
                Field::Month => numbers(&|row| row.when.0 % 100).cast(&DataType::Int64)?,
                Field::Day => numbers(&|row| row.when.1).cast(&DataType::Date)?,
            };
            columns.push(values.with_name(heading.into()));
        }
        let groups = columns.iter().map(|values| values.name().to_string()).collect();
        if self.is_rolled_up {
            columns.push(
                numbers(&|row| row.series.parents.len() as i32 + 1).cast(&DataType::Int64)?.with_name("level".into()),
            );
            columns.push(texts(&|row| row.series.parents.last().cloned()).with_name("parent_code".into()));
        }
        for (at, name) in AMOUNTS.into_iter().enumerate() {
            columns.push(Number::column(name, rows.iter().map(|row| row.amounts[at]).collect(), self.scale));
        }
        let frame = DataFrame::new(rows.len(), columns).map_err(|_| {
            Error::job("a column of `by` has the name of one of the result's own").remedy("rename it first").about("by")
        })?;
        let mut table = self.lines.fresh(frame)?;
        table.traits.groups = groups;
        Ok(table)
    }
}

impl<'a> Row<'a> {
    fn new(
        keys: &'a Keys,
        series: &'a Series,
        when: When,
        opening: i128,
        [debits, credits]: [i128; 2],
    ) -> Result<Self> {
        let balance = add(debits, -credits)?;
        Ok(Self { keys, series, when, amounts: [opening, debits, credits, balance, add(opening, balance)?] })
    }
}
