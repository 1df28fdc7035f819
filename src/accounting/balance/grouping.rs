//! What a row of balances stands for.

use polars::prelude::*;

use super::AccountBalance;
use crate::accounting::ledger::Ledger;
use crate::accounting::periods::{PERIOD, Periods};
use crate::accounting::roles::Role::{self, *};
use crate::error::ensure;
use crate::names::{fold, quoted};
use crate::table::column;
use crate::{Context, Error, Result};

/// A column of the result, before the amounts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field {
    /// One of the keys that stay the same from period to period.
    Key(usize),
    Name,
    FiscalYear,
    Year,
    Month,
    Day,
}

pub struct Key {
    pub column: String,
    pub role: Option<Role>,
}

pub struct Grouping {
    /// With their headings.
    pub fields: Vec<(String, Field)>,
    pub keys: Vec<Key>,
    /// The column of the accounts' names.
    pub names: Option<String>,
    pub periods: Periods,
    pub fiscal_year_start: i32,
}

impl Grouping {
    /// Also gives the ledger its periods, and says which columns it took.
    pub fn new(options: &AccountBalance, ledger: &mut Ledger, context: &Context) -> Result<Self> {
        let fiscal_year_start = options.fiscal_year_start.unwrap_or(1).into();
        let mut grouping =
            Self { fields: Vec::new(), keys: Vec::new(), names: None, periods: Periods::default(), fiscal_year_start };
        let usual_periods = ledger.period_roles(options.date.is_some());
        if options.by.is_empty() {
            grouping.periods = ledger.add_periods(usual_periods, context)?;
            grouping.add_usual(ledger)?;
        } else {
            let roles = grouping.add_stated(&options.by, ledger, usual_periods)?;
            grouping.periods = ledger.add_periods(roles, context)?;
            grouping.complete(ledger)?;
        }
        let has_months = grouping.has(Field::Month) && !grouping.has(Field::Day);
        ensure(
            !options.idle_months || has_months,
            "idle_months",
            "needs a row for each month",
            "group by `month`, or name the `date`",
        )?;

        let mut roles: Vec<_> =
            grouping.keys.iter().filter_map(|key| key.role).chain(grouping.names.iter().map(|_| AccountName)).collect();
        roles.extend(grouping.periods.roles.iter().copied().chain(ledger.amount_roles()));
        context.note(ledger.roles.describe(roles));
        if let Some(name) = &ledger.currency {
            context.note(format!(
                "{} has several currencies, which are kept apart; `currency: none` adds them up",
                quoted(name)
            ));
        }
        Ok(grouping)
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields.iter().any(|(_, ours)| *ours == field)
    }

    pub fn key_of(&self, role: Role) -> Option<usize> {
        self.keys.iter().position(|key| key.role == Some(role))
    }

    fn add_key(&mut self, heading: &str, column: &str, role: Option<Role>) {
        self.fields.push((heading.to_owned(), Field::Key(self.keys.len())));
        self.keys.push(Key { column: column.to_owned(), role });
    }

    fn add_usual(&mut self, ledger: &Ledger) -> Result<()> {
        ledger.column(Company)?.into_iter().for_each(|name| self.add_key("company", name, Some(Company)));
        ledger.currency.iter().for_each(|name| self.add_key("currency", name, Some(Currency)));
        let Periods { has_year, has_month, .. } = self.periods;
        let has_fiscal_year = has_year && has_month && self.fiscal_year_start != 1;
        let periods = [
            ("fiscal_year", Field::FiscalYear, has_fiscal_year),
            ("year", Field::Year, has_year),
            ("month", Field::Month, has_month),
        ];
        self.fields.extend(
            periods.into_iter().filter(|(.., is_known)| *is_known).map(|(name, field, _)| (name.to_owned(), field)),
        );
        match (ledger.column(Account)?, ledger.column(AccountName)?) {
            (None, Some(names)) => self.add_key("account_name", names, Some(Account)),
            (_, names) => {
                self.add_key("account_code", ledger.roles.need(Account, &ledger.lines)?, Some(Account));
                self.fields.extend(names.map(|_| ("account_name".to_owned(), Field::Name)));
                self.names = names.map(str::to_owned);
            }
        }
        Ok(())
    }

    /// Returns the roles that give the periods.
    fn add_stated(&mut self, by: &[String], ledger: &Ledger, usual_periods: Vec<Role>) -> Result<Vec<Role>> {
        let (mut own, mut needs_usual) = (Vec::new(), false);
        let is_grouped =
            |role: Role| ledger.sure(role).is_some_and(|name| by.iter().any(|wanted| fold(wanted) == fold(name)));
        for wanted in by {
            let derived = [("fiscal_year", Field::FiscalYear), ("year", Field::Year), ("month", Field::Month)];
            let name = match (ledger.lines.column(wanted), derived.into_iter().find(|(name, _)| *name == fold(wanted)))
            {
                (Err(_), Some((name, field))) if !usual_periods.is_empty() => {
                    self.fields.push((name.to_owned(), field));
                    needs_usual = true;
                    continue;
                }
                (name, _) => name?,
            };
            let role = [Account, AccountName, Company, Currency, Year, Month, Date]
                .into_iter()
                .find(|&role| ledger.sure(role) == Some(name));
            let field = match role {
                _ if self.fields.iter().any(|(heading, _)| heading == name) => continue,
                Some(AccountName) if is_grouped(Account) => Field::Name,
                Some(Year) => Field::Year,
                Some(Month) => Field::Month,
                Some(Date) => Field::Day,
                _ => {
                    self.add_key(name, name, role);
                    continue;
                }
            };
            self.fields.push((name.to_owned(), field));
            if field == Field::Name { self.names = Some(name.to_owned()) } else { own.extend(role) }
        }
        Ok(match &own[..] {
            _ if own.contains(&Date) => vec![Date],
            _ if needs_usual => usual_periods,
            [Year] | [] => own,
            _ => [Year, Month].into_iter().filter(|&role| ledger.sure(role).is_some()).collect(),
        })
    }

    /// Neither currencies nor the months of several years are ever added together.
    fn complete(&mut self, ledger: &Ledger) -> Result<()> {
        if let (Some(name), None) = (&ledger.currency, self.key_of(Currency)) {
            self.add_key(name, name, Some(Currency));
        }
        if self.has(Field::Month) && !self.has(Field::Year) && !self.has(Field::FiscalYear) {
            let years = ledger.lines.evaluate(vec![column(PERIOD).floor_div(lit(100)).n_unique()])?;
            let at = self.fields.iter().position(|(_, field)| *field == Field::Month).unwrap_or(0);
            if years.columns()[0].idx()?.get(0) > Some(1) {
                self.fields.insert(at, ("year".to_owned(), Field::Year));
            }
        }
        let lacks = |field: Field, is_known: bool| self.has(field) && !is_known;
        let Periods { has_year, has_month, .. } = self.periods;
        if lacks(Field::Year, has_year)
            || lacks(Field::Month, has_month)
            || lacks(Field::FiscalYear, has_year && has_month)
        {
            return Err(Error::job("the lines do not tell the period that `by` asks for")
                .remedy("name their `date`")
                .about("by"));
        }
        Ok(())
    }

    /// The year in which a period's fiscal year starts.
    pub fn fiscal_year(&self, period: i32) -> i32 {
        period / 100 - i32::from(period % 100 < self.fiscal_year_start && self.fiscal_year_start > 1)
    }

    /// The first period of those that share a row with this one. They sort in the order of time.
    pub fn row_period(&self, period: i32) -> i32 {
        match [Field::Day, Field::Month, Field::FiscalYear, Field::Year].map(|field| self.has(field)) {
            // Without a year, the months before the fiscal year's first are those of the next.
            [false, true, ..] if !self.periods.has_year => period + 100 * i32::from(period < self.fiscal_year_start),
            [true, ..] | [_, true, ..] => period,
            [_, _, true, true] => (self.fiscal_year(period) * 100 + self.fiscal_year_start).max(period / 100 * 100 + 1),
            [_, _, true, _] => self.fiscal_year(period) * 100 + self.fiscal_year_start,
            [.., true] => period / 100 * 100 + 1,
            _ => 0,
        }
    }
}
