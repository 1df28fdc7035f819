//! The tests of whole vouchers: that each balances, and that no number is missing.

use polars::prelude::*;

use super::{Finding, Journal};
use crate::Result;
use crate::accounting::periods::PERIOD;
use crate::accounting::roles::Role::{Company, Voucher, VoucherType};
use crate::table::{column, is_parted, refined};

/// The voucher of each line.
#[derive(Default)]
pub struct Vouchers {
    /// The lines without a number count as one.
    pub of: Vec<u32>,
    /// For each line, the series within which its voucher is numbered.
    series: Vec<u32>,
    /// The column of the vouchers' numbers.
    number: String,
    currencies: Vec<u32>,
}

/// A voucher's series with its prefix and suffix, its number, that as written, and its first line.
type Numbered<'a> = ((u32, [&'a str; 2]), u64, &'a str, usize);

/// A voucher's number, with what stands before and after it. In `17/2024` it is 17.
fn parts(text: &str) -> [&str; 3] {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_year = |year: &str| year.parse().is_ok_and(|year: u16| (1990..2100).contains(&year)) && year.len() == 4;
    let stem = text
        .rsplit_once('/')
        .filter(|(stem, year)| is_year(year) && stem.contains(is_digit))
        .map_or(text, |(stem, _)| stem);
    let end = stem.trim_end_matches(|c| !is_digit(c)).len();
    let start = text[..end].trim_end_matches(is_digit).len();
    [&text[..start], &text[start..end], &text[end..]]
}

impl Journal<'_> {
    fn sums(&self, groups: &[u32]) -> Vec<i128> {
        let mut sums = vec![0i128; groups.iter().max().map_or(0, |&last| last as usize + 1)];
        groups
            .iter()
            .zip(self.amounts())
            .for_each(|(&group, amount)| sums[group as usize] = sums[group as usize].saturating_add(amount));
        sums
    }

    /// Numbers often start anew for each company, year, month or type. Each of those joins a voucher's
    /// key if it mostly parts balanced vouchers, rather than the two sides of one.
    pub fn vouchers(&self) -> Result<Vouchers> {
        let (ledger, lines) = (self.ledger, &self.ledger.lines);
        let (number, others) = match ledger.roles.all(Voucher).split_last() {
            Some((number, others)) => (number.as_str(), others),
            None => (self.need(Voucher)?, &[][..]),
        };
        let mut series = self.groups(lines.keys(others)?)?;
        let mut of = self.groups(vec![lines.key(number)?])?;
        if !others.is_empty() {
            of = refined(&of, &series);
        }
        let of_role = |role| ledger.sure(role).map(column);
        let year = self.periods.has_year.then(|| column(PERIOD).floor_div(lit(100)));
        let parts = [of_role(Company), year, self.periods.has_month.then(|| column(PERIOD)), of_role(VoucherType)];
        let counts = |groups: &[u32]| {
            let sums = self.sums(groups);
            (sums.len(), sums.iter().filter(|sum| **sum != 0).count())
        };
        let mut parts: Vec<_> = parts.into_iter().flatten().filter(|_| others.is_empty()).collect();
        if !parts.is_empty() && !is_parted(&of, &self.groups(parts.clone())?) {
            parts.clear();
        }
        for part in parts {
            let part = self.groups(vec![part])?;
            if !is_parted(&of, &part) {
                continue;
            }
            let finer = refined(&of, &part);
            let ((all, unbalanced), (now_all, now_unbalanced)) = rayon::join(|| counts(&of), || counts(&finer));
            if 2 * now_unbalanced.saturating_sub(unbalanced) <= now_all - all {
                (series, of) = (refined(&series, &part), finer);
            }
        }
        let currencies = self.groups(ledger.currency.iter().map(|name| ledger.currency_of(name)).collect())?;
        Ok(Vouchers { of, series, number: number.to_owned(), currencies })
    }

    pub(super) fn unbalanced(&self, vouchers: &Vouchers) -> Finding {
        let groups = refined(&vouchers.of, &vouchers.currencies);
        let sums = self.sums(&groups);
        let flagged = || groups.iter().map(|&group| sums[group as usize]).enumerate().filter(|(_, sum)| *sum != 0);
        let count = flagged().map(|(row, _)| vouchers.of[row]).collect::<hashbrown::HashSet<_>>().len();
        let note =
            Some(format!("{count} of {} vouchers do not balance", vouchers.of.iter().max().map_or(0, |last| last + 1)));
        Finding { count, note, ..Finding::of_lines(flagged().map(|(row, sum)| (row, self.ledger.number(sum)))) }
    }

    /// Flags the first line after each gap. Numbers with another prefix or suffix are another series.
    pub(super) fn gaps(&self, vouchers: &Vouchers) -> Result<Finding> {
        let (numbers, mut numbered, mut next) = (self.written(&vouchers.number)?, Vec::new(), 0);
        for (row, (text, &voucher)) in numbers.iter().zip(&vouchers.of).enumerate() {
            if voucher == next {
                next += 1;
                let [prefix, digits, suffix] = parts(text.unwrap_or_default());
                numbered.extend(
                    digits
                        .parse::<u64>()
                        .ok()
                        .map(|number| ((vouchers.series[row], [prefix, suffix]), number, digits, row)),
                );
            }
        }
        numbered.sort_unstable();
        let periods = self.ledger.lines.evaluate_by_row(column(PERIOD))?.rechunk();
        let periods = periods.i32()?;
        let month_of = |row: usize| format!("{:02}", periods.get(row).unwrap_or(0) % 100);
        let gap = |pair: &[Numbered]| {
            let &[(ours, last, last_digits, last_row), (theirs @ (_, [prefix, suffix]), number, digits, row)] = pair
            else {
                return None;
            };
            (ours == theirs && number - last > 1).then_some(())?;
            // A number such as 202402001 starts anew with the month that it holds.
            let holds_months = |(at, _): (usize, &str)| {
                digits[at + 2..].parse().is_ok_and(|rest: u64| rest <= 1)
                    && last_digits.get(at..at + 2) == Some(&month_of(last_row))
            };
            let is_restart =
                month_of(row) != month_of(last_row) && digits.match_indices(&month_of(row)).any(holds_months);
            let [from, to] =
                [last + 1, number - 1].map(|number| format!("{prefix}{number:00$}{suffix}", last_digits.len().min(64)));
            (!is_restart).then(|| (row, if from == to { from } else { format!("{from} – {to}") }))
        };
        Ok(Finding::of_lines(numbered.windows(2).filter_map(gap)))
    }
}
