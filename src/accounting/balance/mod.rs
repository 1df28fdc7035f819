//! Balances by account and period.

mod books;
mod grouping;
mod opening;
mod parents;

use std::sync::Arc;

pub(super) use self::books::Books;
use self::grouping::Grouping;
use super::ledger::Ledger;
use super::{Language, workbook};
use crate::error::ensure;
use crate::{Context, Result, Step, Table};

ledger_step! {
    /// Each account's opening balance, debits, credits and closing balance in each month.
    ///
    /// As the last step of a table that is written to Excel, it gives the whole workbook.
    pub struct AccountBalance {
        /// Columns to group by instead. `year`, `month` and `fiscal_year` may come from the posting date.
        pub by: Vec<String>,
        /// Also gives rows for the months in which an account had no movement.
        pub idle_months: bool,
        /// The month in which the fiscal year starts, from 1 to 12.
        pub fiscal_year_start: Option<u8>,
        /// A table of the balances before the first line.
        pub opening: Option<String>,
        /// Its column of balances, or its debit and credit columns, if its headings leave that open.
        pub opening_column: Vec<String>,
        /// A table of accounts, with their names and parents, to roll up to.
        pub chart: Option<String>,
        /// Rolls up to the codes' first characters, of each of these lengths.
        pub prefixes: Vec<u8>,
        /// Of the workbook. By default, that of the ledger's headings.
        pub language: Option<Language>,
    }
}

impl Step for AccountBalance {
    fn name(&self) -> &str {
        "account_balance"
    }

    fn tables(&self) -> Vec<&str> {
        self.opening.iter().chain(&self.chart).map(String::as_str).collect()
    }

    fn check(&self) -> Result<()> {
        let is_month = self.fiscal_year_start.is_none_or(|month| (1..=12).contains(&month));
        ensure(is_month, "fiscal_year_start", "is no month", "give a number from 1 to 12")?;
        ensure(!self.prefixes.contains(&0), "prefixes", "has a length of 0", "count from 1")?;
        ensure(
            self.opening_column.is_empty() || self.opening.is_some() && self.opening_column.len() <= 2,
            "opening_column",
            "names one or two columns of `opening`",
            "name that table too",
        )
    }

    fn reads(&self, heading: &str, sample: &str, for_workbook: bool) -> bool {
        super::sides::is_word(sample)
            || crate::value::Time::could_be(sample)
            || crate::names::is_among(heading, &self.by)
            || self.stated().may_take(heading, |role| for_workbook || !role.is_for_auditing())
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let mut ledger = Ledger::read(&self.stated(), table, context)?;
        let grouping = Grouping::new(self, &mut ledger, context)?;
        let opening = self
            .opening
            .as_ref()
            .map(|name| opening::read(context.table(name)?, &self.opening_column, &grouping, &ledger, context));
        let mut books = Books::of(&ledger, grouping, opening.transpose()?.unwrap_or_default(), context)?;
        if self.chart.is_some() || !self.prefixes.is_empty() {
            parents::roll_up(
                &mut books,
                self.chart.as_ref().map(|name| context.table(name)).transpose()?,
                &self.prefixes,
            )?;
        }
        for (whose, difference) in books.differences()? {
            context.note(format!("the books do not balance{}", workbook::difference(Language::En, &whose, difference)));
        }
        for (whose, difference) in books.opening_differences()? {
            context.note(format!(
                "the opening balances do not balance{}",
                workbook::difference(Language::En, &whose, difference)
            ));
        }
        let mut balances = books.table(self.idle_months)?;
        if context.is_for_workbook {
            balances.traits.report =
                Some(Arc::new(workbook::report(&ledger, &books, &balances, self.language, context)?));
        }
        Ok(balances)
    }
}
