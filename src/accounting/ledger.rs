//! A table of ledger lines, each with an exact debit and credit.

use polars::prelude::*;

use super::roles::Role::*;
use super::roles::{Role, Roles, Stated};
use crate::expr::exact::{self, TOO_LONG};
use crate::step::ParseMoney;
use crate::table::{Spelling, collect, column, widen};
use crate::value::{MAX_DIGITS, Number, decimal_type, scale_of};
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
        let side = if amounts.len() == 1 { roles.get(Side, &table)? } else { None };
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
        let (lines, found) =
            table.map_reporting(|frame, first| with_sides(frame, first, &amounts, side, account, scale))?;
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
        let lines = context.reject(&lines, lines.clone(), &bad)?;
        let has_sides = amounts.len() == 2 || side.is_some();
        let mut ledger = Self { lines, roles, scale, currency: None };
        if has_sides {
            ledger.mend_signs(context)?;
        }
        if let Some(name) = ledger.column(Currency)? {
            let currencies = collect(ledger.lines.plan()?.select([ledger.currency_of(name).n_unique()]))?;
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

    /// Some books write every credit with a minus sign, though it has a side of its own.
    fn mend_signs(&mut self, context: &Context) -> Result<()> {
        let count = |is_one: fn(&i128) -> bool| {
            let counts = self.lines.survey(|frame, _| Ok(digits(frame.column(CREDIT)?)?.filter(is_one).count()))?;
            Ok::<usize, Error>(counts.into_iter().sum())
        };
        let negatives = count(|digits| *digits < 0)?;
        if negatives == 0 || count(|digits| *digits > 0)? > 0 {
            return Ok(());
        }
        let sums = self.lines.evaluate(vec![column(DEBIT).sum(), column(CREDIT).sum()])?;
        let sums = sums.columns().iter().map(|sums| Ok(digits(sums)?.sum())).collect::<Result<Vec<i128>>>()?;
        if sums[0] > 0 && (negatives >= MANY_CREDITS || sums[0] == -sums[1]) {
            context.note("every credit has a minus sign, which was taken to mean its side");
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
        let plan = self.lines.plan()?;
        collect(if keys.is_empty() { plan.select(sums) } else { plan.group_by_stable(keys).agg(sums) })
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

fn is_debit(side: &str) -> Option<bool> {
    const DEBITS: [&str; 11] = ["d", "dr", "s", "debit", "débit", "soll", "借", "借方", "1", "+1", "+"];
    const CREDITS: [&str; 12] = ["c", "cr", "h", "credit", "crédit", "haben", "贷", "貸", "贷方", "貸方", "-1", "-"];
    let is_among =
        |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(side.trim().trim_end_matches('.')));
    is_among(&DEBITS).then_some(true).or_else(|| is_among(&CREDITS).then_some(false))
}

/// Also returns the rows that lack an account, an amount, and a side.
fn with_sides(
    mut frame: DataFrame,
    first: usize,
    amounts: &[&str],
    side: Option<&str>,
    account: Option<&str>,
    scale: usize,
) -> Result<(DataFrame, [Vec<usize>; 3])> {
    let mut bad: [Vec<usize>; 3] = Default::default();
    if let Some(codes) = account.map(|name| frame.column(name)).transpose()? {
        match codes.try_str() {
            Some(codes) => bad[0].extend(
                codes
                    .iter()
                    .zip(first..)
                    .filter(|(code, _)| code.is_none_or(|code| code.trim().is_empty()))
                    .map(|(_, row)| row),
            ),
            None => bad[0].extend(
                codes.is_null().iter().zip(first..).filter(|(is_null, _)| *is_null == Some(true)).map(|(_, row)| row),
            ),
        }
    }
    let read = |name: &&str| Ok(exact::digits(&widen(frame.column(name)?, &decimal_type(scale))?)?.0);
    let amounts = amounts.iter().map(read).collect::<Result<Vec<_>>>()?;
    let sides = match &amounts[..] {
        [amounts] => {
            let sides = side.map(|name| Table::written(&frame, name)).transpose()?;
            let mut sides = sides.as_ref().map(|sides| sides.iter());
            let split = |(amount, row): (Option<i128>, usize)| {
                let side = sides.as_mut().map(|sides| sides.next().flatten().and_then(is_debit));
                bad[1].extend(amount.is_none().then_some(row));
                match (amount.unwrap_or(0), side) {
                    (amount @ 0.., None) | (amount, Some(Some(true))) => (amount, 0),
                    (amount, None) => (0, -amount),
                    (amount, Some(is_debit)) => {
                        bad[2].extend((is_debit.is_none() && amount != 0).then_some(row));
                        (0, amount)
                    }
                }
            };
            let (debits, credits) = amounts.iter().zip(first..).map(split).unzip();
            vec![Int128Chunked::from_vec("".into(), debits), Int128Chunked::from_vec("".into(), credits)]
        }
        both => both.iter().map(|side| side.fill_null_with_values(0)).collect::<PolarsResult<_>>()?,
    };
    for (digits, name) in sides.into_iter().zip([DEBIT, CREDIT]) {
        frame.with_column(digits.with_name(name.into()).into_decimal_unchecked(MAX_DIGITS, scale).into_column())?;
    }
    Ok((frame, bad))
}
