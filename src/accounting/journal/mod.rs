//! An auditor's tests of journal entries.

mod amounts;
mod entries;
mod vouchers;

use std::fmt::Display;
use std::hash::Hash;
use std::str::FromStr;

use chrono::{NaiveTime, Weekday};
use indexmap::IndexSet;
use polars::prelude::*;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ledger::{CREDIT, DEBIT, Ledger};
use super::periods::{DAY, Periods};
use super::roles::Role::*;
use super::workbook::{Language, words};
use crate::error::ensure;
use crate::names::{as_strs, quoted};
use crate::table::{PLACE, column};
use crate::value::Number;
use crate::{Context, Error, Provenance, Result, Step, Table};

ledger_step! {
    /// A row for each line that a test flags, with its file and row. Holds the lines in memory.
    pub struct JournalTests {
        /// By default, all that the ledger has the columns for.
        pub tests: Vec<Test>,
        /// The columns that duplicates share, besides their signed amount. By default company, account and date.
        pub duplicates: Vec<String>,
        /// An amount is round if it is a multiple of this. By default 1000.
        pub round: Option<String>,
        /// By default Saturday and Sunday.
        pub weekend: Vec<Day>,
        /// By default `06:00-20:00`.
        pub hours: Option<Hours>,
        /// The most lines of a rare user. By default 10.
        pub rare_users: Option<u8>,
        /// The most lines of a rare account. By default 3.
        pub rare_accounts: Option<u8>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Unbalanced,
    Gap,
    Duplicate,
    Round,
    Weekend,
    OutOfHours,
    RareUser,
    RareAccount,
    Benford,
}

impl Test {
    const ALL: [(Self, &str); 9] = [
        (Self::Unbalanced, "unbalanced"),
        (Self::Gap, "gap"),
        (Self::Duplicate, "duplicate"),
        (Self::Round, "round"),
        (Self::Weekend, "weekend"),
        (Self::OutOfHours, "out_of_hours"),
        (Self::RareUser, "rare_user"),
        (Self::RareAccount, "rare_account"),
        (Self::Benford, "benford"),
    ];
}

/// A day of the week, by its English name.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Day(pub Weekday);

impl FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| "a day is written as sat or saturday".to_owned())
    }
}

/// From the first working minute up to the first that is not.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Hours(pub NaiveTime, pub NaiveTime);

impl FromStr for Hours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = |text: &str| NaiveTime::parse_from_str(text.trim(), "%H:%M").ok();
        let hours = text.split_once('-').and_then(|(start, end)| Some(Self(time(start)?, time(end)?)));
        hours.ok_or_else(|| "hours are written as 08:30-18:00".to_owned())
    }
}

crate::format::try_from_string!(Day, Hours);

/// What one test has found.
#[derive(Default)]
pub(super) struct Finding {
    /// Of vouchers, gaps or digits for the tests of those, and else of lines.
    pub count: usize,
    /// Each flagged line, if there is one, with the number of its detail.
    flags: Vec<(Option<IdxSize>, IdxSize)>,
    /// What fills the test's sentence.
    details: Vec<String>,
    note: Option<String>,
}

impl Finding {
    fn of_lines(flags: impl Iterator<Item = (usize, impl Hash + Eq + Display)>) -> Self {
        Self::of(flags.map(|(row, detail)| (Some(row as IdxSize), detail)))
    }

    fn of(flags: impl Iterator<Item = (Option<IdxSize>, impl Hash + Eq + Display)>) -> Self {
        let mut details = IndexSet::with_hasher(foldhash::fast::RandomState::default());
        let flags: Vec<_> = flags.map(|(row, detail)| (row, details.insert_full(detail).0 as IdxSize)).collect();
        Self { count: flags.len(), flags, details: details.iter().map(ToString::to_string).collect(), note: None }
    }
}

/// A test's name, and its finding or why it could not run.
pub(super) type Outcome = (&'static str, Result<Finding>);

/// A ledger in memory.
pub(super) struct Journal<'a> {
    ledger: &'a Ledger,
    periods: &'a Periods,
    /// The debits and the credits.
    sides: DataFrame,
}

impl Step for JournalTests {
    fn name(&self) -> &str {
        "journal_tests"
    }

    fn check(&self) -> Result<()> {
        let is_positive = |text: &String| Number::parse(text).is_some_and(|number| number.digits > 0);
        ensure(self.round.as_ref().is_none_or(is_positive), "round", "is not a positive number", "write it as 1000")
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let mut ledger = Ledger::read(&self.stated(), table, context)?;
        let mut roles = ledger.period_roles(true);
        roles.retain(|&role| ledger.sure(role).is_some());
        let periods = ledger.add_periods(roles, context)?;
        ledger.lines.columns(&self.duplicates)?;
        let roles = [Company, Date, Voucher, VoucherType, Account, User, Entered, EnteredTime];
        context.note(ledger.roles.describe(roles.into_iter().chain(ledger.amount_roles())));

        let journal = Journal::new(&ledger, &periods)?;
        let (outcomes, mut counts) = (journal.run(self), Vec::new());
        for (name, outcome) in &outcomes {
            match outcome {
                Ok(finding) => counts.push(format!("{name} {}", finding.count)),
                Err(error) if self.tests.is_empty() => {
                    context.note(format!("skipped the test {}: {}", quoted(name), error.message()))
                }
                Err(error) => return Err(error.clone()),
            }
        }
        context.note(format!("found {}", counts.join(", ")));
        outcomes
            .iter()
            .filter_map(|(_, outcome)| outcome.as_ref().ok()?.note.as_ref())
            .for_each(|note| context.note(note));
        journal.table(&outcomes, usize::MAX, None)
    }
}

impl<'a> Journal<'a> {
    pub fn new(ledger: &'a Ledger, periods: &'a Periods) -> Result<Self> {
        Ok(Self { ledger, periods, sides: ledger.lines.narrowed([DEBIT, CREDIT]).collect_all()? })
    }

    /// Each line's debit less its credit.
    fn amounts(&self) -> impl Iterator<Item = i128> {
        let chunks = |at: usize| {
            self.sides.columns()[at].try_decimal().into_iter().flat_map(|side| side.physical().downcast_iter())
        };
        let [debits, credits] = [0, 1].map(|at| chunks(at).flat_map(|array| array.values().iter()));
        debits.zip(credits).map(|(debit, credit)| debit.saturating_sub(*credit))
    }

    pub fn run(&self, options: &JournalTests) -> Vec<Outcome> {
        let is_wanted = |test: &Test| options.tests.is_empty() || options.tests.contains(test);
        let vouchers =
            if [Test::Unbalanced, Test::Gap].iter().any(is_wanted) { self.vouchers() } else { Ok(Default::default()) };
        let vouchers = || vouchers.as_ref().map_err(Error::clone);
        let run = |test: Test| match test {
            Test::Unbalanced => Ok(self.unbalanced(vouchers()?)),
            Test::Gap => self.gaps(vouchers()?),
            Test::Duplicate => self.duplicates(&options.duplicates),
            Test::Round => Ok(self
                .round(options.round.as_deref().and_then(Number::parse).unwrap_or(Number { digits: 1000, places: 0 }))),
            Test::Weekend => self.weekends(&options.weekend),
            Test::OutOfHours => self.out_of_hours(options.hours),
            Test::RareUser => self.rare(User, options.rare_users.unwrap_or(10)),
            Test::RareAccount => self.rare(Account, options.rare_accounts.unwrap_or(3)),
            Test::Benford => self.benford(),
        };
        let wanted: Vec<_> = Test::ALL.into_iter().filter(|(test, _)| is_wanted(test)).collect();
        wanted.into_par_iter().map(|(test, name)| (name, run(test))).collect()
    }

    fn need(&self, role: super::roles::Role) -> Result<&str> {
        let missing = || {
            Error::data(format!("no column is known as the {}", role.option()))
                .remedy(format!("name it with `{}`", role.option()))
        };
        self.ledger.column(role)?.ok_or_else(missing)
    }

    fn written(&self, name: &str) -> Result<StringChunked> {
        Ok(self.ledger.lines.evaluate_by_row(self.ledger.lines.as_written(name))?.str()?.clone())
    }

    /// Numbers the lines' distinct keys.
    fn groups(&self, keys: Vec<Expr>) -> Result<Vec<u32>> {
        self.ledger.lines.group_numbers(&keys)
    }

    /// At most `most` lines of each test. With a language, the tests are named in it.
    pub fn table(&self, outcomes: &[Outcome], most: usize, language: Option<Language>) -> Result<Table> {
        let findings = outcomes.iter().filter_map(|(name, outcome)| Some((*name, outcome.as_ref().ok()?)));
        let (mut rows, mut numbers, mut tests, mut sentences) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (name, finding) in findings {
            for (row, detail) in finding.flags.iter().take(most) {
                rows.push(*row);
                numbers.push(detail + sentences.len() as IdxSize);
            }
            let sentence = words::detail(language.unwrap_or(Language::En), name);
            sentences.extend(finding.details.iter().map(|detail| sentence.replace("{}", detail)));
            tests.resize(sentences.len(), language.map_or(name, |language| words::of(language, name)));
        }
        let remarks = df!("test" => tests, "detail" => sentences)?.take(&IdxCa::from_vec("".into(), numbers))?;

        let (ledger, lines) = (self.ledger, &self.ledger.lines);
        let text = |role, heading: &str| ledger.sure(role).map(|name| lines.as_written(name).alias(heading));
        let mut columns = Vec::new();
        columns.extend(text(Company, "company"));
        columns.extend(lines.schema().contains(DAY).then(|| column(DAY).alias("date")));
        let vouchers: Vec<_> =
            as_strs(ledger.roles.all(Voucher)).into_iter().map(|name| lines.as_written(name)).collect();
        columns.extend((!vouchers.is_empty()).then(|| concat_str(vouchers, " ", false).alias("voucher")));
        let others =
            [(Account, "account_code"), (AccountName, "account_name"), (Description, "description"), (User, "user")];
        columns.extend(others.into_iter().filter_map(|(role, heading)| text(role, heading)));
        columns.extend(ledger.currency.iter().map(|name| ledger.currency_of(name).alias("currency")));
        columns.extend([column(DEBIT).alias("debit_amount"), column(CREDIT).alias("credit_amount")]);
        columns.extend(lines.schema().contains(PLACE).then(|| column(PLACE)));
        let rows = IdxCa::from_iter(rows);
        let flagged =
            lines.narrowed_for(&columns).by_column(rows.len(), |values| Ok(values.rechunk().take(&rows)?))?;
        let flagged = lines.fresh(remarks)?.beside(&lines.fresh(flagged)?.computed(columns)?)?;
        let flagged = flagged.with_provenance(&[Provenance::File, Provenance::Sheet, Provenance::Row])?;
        let sheet = Provenance::Sheet.column();
        if language.is_some() && flagged.null_count(sheet)? == flagged.rows() {
            Ok(flagged.without(&[sheet]))
        } else {
            Ok(flagged)
        }
    }
}
