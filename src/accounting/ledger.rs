//! A table of ledger lines, each with an exact debit and credit.

use polars::prelude::*;

use super::roles::Role::*;
use super::roles::{Role, Roles, Stated};
use super::sides;
use crate::expr::exact::{TOO_LONG, can_be_added};
use crate::names::quoted;
use crate::reject::rows_where;
use crate::step::ParseMoney;
use crate::table::{Spelling, column};
use crate::value::{MAX_DIGITS, Number, scale_of};
use crate::{BadValues, Context, Error, Result, Step, Table};

/// Hidden columns, with 0 for a blank.
pub const DEBIT: &str = "\0debit";
pub const CREDIT: &str = "\0credit";

/// This many credits, all negative, are a way of writing them rather than reversals.
const MANY_CREDITS: usize = 10;

#[derive(Clone)]
pub struct Ledger {
    pub lines: Table,
    pub roles: Roles,
    /// The places of every amount.
    pub scale: usize,
    /// The column of currencies, if it has several.
    pub currency: Option<String>,
}

impl Ledger {
    pub fn read(stated: &Stated, table: Table, context: &Context) -> Result<Self> {
        let roles = Roles::find(stated, &table)?;
        let amounts = match (roles.all(Debit), roles.all(Credit), roles.all(Amount)) {
            ([_, ..], [_, ..], _) | ([_, ..], _, []) | (_, [_, ..], []) => {
                vec![roles.need(Debit, &table)?, roles.need(Credit, &table)?]
            }
            _ => vec![
                roles.need(Amount, &table).map_err(|error| error.remedy("name `debit` and `credit`, or `amount`"))?,
            ],
        };
        let (table, side) = match (&amounts[..], roles.get(Side, &table)?) {
            ([amounts], None) if !stated.has(Side) => sides::find(table, amounts)?,
            (_, side) => (table, side.map(str::to_owned)),
        };
        let side = side.as_deref().filter(|_| amounts.len() == 1);
        check_symbols(&table, &amounts)?;
        let mut columns = Vec::new();
        for &name in &amounts {
            let is_exact = scale_of(table.dtype(name)?).is_some() && !table.is_spelled(name, Spelling::UNSURE)?;
            columns.extend((!is_exact).then(|| name.to_owned()));
        }
        let table = if columns.is_empty() {
            table
        } else {
            ParseMoney { columns, ..Default::default() }.apply(table, context)?
        };
        let scale = amounts.iter().filter_map(|name| scale_of(table.schema().get(name)?)).fold(2, usize::max);

        let account = roles.get(Account, &table)?.or(roles.sure(AccountName, &table));
        let used: Vec<_> = amounts.iter().copied().chain(side).chain(account).collect();
        let (lines, found) =
            table.amend(&used, |frame, first| sides::split(frame, first, &amounts, side, account, scale))?;
        let bad = |name: Option<&str>, at: usize, problem: &str, remedy: &str| BadValues {
            column: name.unwrap_or_default().to_owned(),
            rows: found.iter().flat_map(|rows: &[Vec<usize>; 3]| rows[at].clone()).collect(),
            problem: problem.to_owned(),
            remedy: remedy.to_owned(),
        };
        let bad = [
            bad(account, 0, "has no account", "fill it in; if the row is a total or a note, set `footer`"),
            bad(Some(amounts[0]), 1, "has no amount", "fill it in, if only with 0"),
            bad(side, 2, "is neither debit nor credit", "write D or C, Dr or Cr, S or H, 借 or 贷"),
        ];
        let bad = [&bad[..], &subtotals(&lines, &roles)?].concat();
        let lines = context.reject(&lines, lines.clone(), &bad)?;
        if let Some(side) = side.filter(|side| roles.all(Side).is_empty() && !side.starts_with(crate::table::TEMPORARY))
        {
            context.note(format!("took side {} by its values", quoted(side)));
        }
        if !can_be_added(lines.largest_digits(DEBIT)?.max(lines.largest_digits(CREDIT)?), lines.rows()) {
            return Err(too_long());
        }
        let has_sides = amounts.len() == 2 || side.is_some();
        let mut ledger = Self { lines, roles, scale, currency: None };
        if has_sides {
            ledger.mend_signs(context)?;
        }
        if let Some(name) = ledger.column(Currency)? {
            let currencies = ledger.lines.evaluate(vec![ledger.currency_of(name).n_unique()])?;
            ledger.currency = (currencies.columns()[0].idx()?.get(0) > Some(1)).then(|| name.to_owned());
        }
        Ok(ledger)
    }

    pub fn column(&self, role: Role) -> Result<Option<&str>> {
        self.roles.get(role, &self.lines)
    }

    /// For a role that can be done without.
    pub fn sure(&self, role: Role) -> Option<&str> {
        self.roles.sure(role, &self.lines)
    }

    /// `usd` is `USD`.
    pub fn currency_of(&self, name: &str) -> Expr {
        self.lines.as_written(name).str().strip_chars(lit(NULL)).str().to_uppercase()
    }

    /// The roles that give the amounts.
    pub fn amount_roles(&self) -> Vec<Role> {
        if self.roles.all(Debit).is_empty() || self.roles.all(Credit).is_empty() {
            vec![Amount, Side]
        } else {
            vec![Debit, Credit]
        }
    }

    /// The values of a role's column, in upper case.
    pub fn distinct(&self, role: Role) -> Result<Vec<String>> {
        let Some(name) = self.sure(role) else { return Ok(Vec::new()) };
        let values = self.lines.evaluate(vec![self.currency_of(name).unique_stable()])?;
        Ok(values.columns()[0].str()?.iter().flatten().map(str::to_owned).collect())
    }

    /// Some books write credits with a minus sign, though they have a side of their own.
    fn mend_signs(&mut self, context: &Context) -> Result<()> {
        let count = |is_one: fn(&i128) -> bool| {
            let counts =
                self.lines.survey_of(CREDIT, |frame, _| Ok(digits(frame.column(CREDIT)?)?.filter(is_one).count()))?;
            Ok::<usize, Error>(counts.into_iter().sum())
        };
        let negatives = count(|digits| *digits < 0)?;
        if negatives == 0 {
            return Ok(());
        }
        let sums = self.lines.evaluate(vec![column(DEBIT).sum(), column(CREDIT).sum()])?;
        let sums = sums.columns().iter().map(|sums| Ok(digits(sums)?.sum())).collect::<Result<Vec<i128>>>()?;
        if sums[0] > 0 && (sums[0] == -sums[1] || negatives >= MANY_CREDITS && count(|digits| *digits > 0)? == 0) {
            context.note("the credits have minus signs, which were taken to mean their side");
            self.lines = self.lines.with_columns(vec![-column(CREDIT)])?;
        }
        Ok(())
    }

    pub fn number(&self, digits: i128) -> Number {
        Number { digits, places: self.scale as u8 }
    }

    /// For each distinct row of the keys, in order of appearance: its keys, named by their positions, then
    /// `lines`, the debits and the credits, then any `more`.
    pub fn totals(&self, keys: Vec<Expr>, more: Vec<Expr>) -> Result<DataFrame> {
        let keys: Vec<_> = keys.into_iter().enumerate().map(|(at, key)| key.alias(at.to_string())).collect();
        let sums = [vec![len().cast(DataType::Int64).alias("lines"), column(DEBIT).sum(), column(CREDIT).sum()], more]
            .concat();
        self.lines.grouped(&keys, &sums)?.collect_all()
    }
}

/// Of a decimal column without nulls.
pub fn digits(values: &Column) -> Result<impl Iterator<Item = i128>> {
    Ok(values.decimal()?.physical().downcast_iter().flat_map(|array| array.values().iter().copied()))
}

pub fn add(a: i128, b: i128) -> Result<i128> {
    let sum = a.checked_add(b).filter(|&sum| polars::polars_compute::decimal::dec128_fits(sum, MAX_DIGITS));
    sum.ok_or_else(too_long)
}

pub fn too_long() -> Error {
    Error::data(format!("a balance fails: {TOO_LONG}")).remedy("round the amounts first")
}

/// Debits in dollars do not balance credits in euros.
fn check_symbols(table: &Table, amounts: &[&str]) -> Result<()> {
    let symbol = |name: &&str| {
        let sample = if table.dtype(name)?.is_string() { table.sample(name)? } else { Vec::new() };
        let mut symbols = sample.iter().filter_map(|text| Some(crate::value::Amount::parse(text)?.currency));
        Ok(symbols.find(|symbol| !symbol.is_empty()).map(str::to_uppercase))
    };
    match &amounts.iter().map(symbol).collect::<Result<Vec<_>>>()?[..] {
        [Some(debits), Some(credits)] if debits != credits => {
            Err(Error::data(format!("the debits are in {} and the credits in {}", quoted(debits), quoted(credits)))
                .remedy("give the lines a column of currencies, and amounts without symbols"))
        }
        _ => Ok(()),
    }
}

/// Rows such as `Total Cash`, which have no date or voucher of their own.
fn subtotals(lines: &Table, roles: &Roles) -> Result<Vec<BadValues>> {
    let own = roles.sure(Date, lines).or(roles.sure(Voucher, lines));
    let (Some(own), Some(name)) = (own, roles.sure(AccountName, lines)) else { return Ok(Vec::new()) };
    if lines.null_count(own)? == 0 {
        return Ok(Vec::new());
    }
    let is_label = lines.as_written(name).str().contains(lit(r"(?i)^(sub)?total\b|\btotal$|[合小][计計]$"), true);
    let found = lines.evaluate_by_row(column(own).is_null().and(is_label))?;
    let rows = rows_where(found.bool()?, true).collect();
    let (problem, remedy) =
        ("is a subtotal, which would count twice".to_owned(), "delete such rows, or `filter` them out".to_owned());
    Ok(vec![BadValues { column: name.to_owned(), rows, problem, remedy }])
}
