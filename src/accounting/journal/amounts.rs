//! The tests of amounts: duplicates, round ones, and first digits.

use super::{Finding, Journal};
use crate::accounting::ledger::{CREDIT, DEBIT};
use crate::accounting::periods::{DAY, PERIOD};
use crate::accounting::roles::Role::{Account, Company};
use crate::table::column;
use crate::value::Number;
use crate::{Error, Result};

/// Fewer amounts say nothing about their first digits.
const BENFORD_AMOUNTS: usize = 300;

/// Nigrini's bound on the mean absolute deviation of first digits that conform.
const BENFORD_DEVIATION: f64 = 0.015;

/// A share this many standard errors away is no chance, at 5%.
const SIGNIFICANT: f64 = 1.96;

impl Journal<'_> {
    pub(super) fn duplicates(&self, stated: &[String]) -> Result<Finding> {
        let (ledger, lines) = (self.ledger, &self.ledger.lines);
        let mut keys = lines.keys(stated)?;
        if stated.is_empty() {
            keys.extend([
                lines.key(self.need(Account)?)?,
                column(if lines.schema().contains(DAY) { DAY } else { PERIOD }),
            ]);
            keys.extend(ledger.sure(Company).map(column));
        }
        keys.extend(ledger.currency.iter().map(|name| ledger.currency_of(name)));
        keys.push(column(DEBIT) - column(CREDIT));
        let (groups, mut counts) = (self.groups(keys)?, vec![0u32; self.ledger.lines.rows()]);
        groups.iter().for_each(|&group| counts[group as usize] += 1);
        let repeated = groups.iter().map(|&group| counts[group as usize]).enumerate().filter(|(_, count)| *count > 1);
        Ok(Finding::of_lines(repeated))
    }

    pub(super) fn round(&self, unit: Number) -> Finding {
        let scale = self.ledger.scale.max(unit.places.into());
        let is_round = |amount: i128| {
            self.ledger
                .number(amount)
                .at_scale(scale)
                .zip(unit.at_scale(scale))
                .is_some_and(|(amount, unit)| amount % unit == 0)
        };
        let rows = self.amounts().enumerate().filter(|(_, amount)| is_round(*amount));
        Finding::of_lines(rows.map(|(row, _)| (row, unit)))
    }

    /// Flags digits rather than lines, and only if the amounts as a whole do not conform.
    pub(super) fn benford(&self) -> Result<Finding> {
        let mut counts = [0usize; 9];
        for amount in self.amounts().map(i128::unsigned_abs).filter(|&amount| amount > 0) {
            counts[(amount / 10u128.pow(amount.ilog10())) as usize - 1] += 1;
        }
        let all: usize = counts.iter().sum();
        if all < BENFORD_AMOUNTS {
            return Err(
                Error::data(format!("there are fewer than {BENFORD_AMOUNTS} amounts")).remedy("leave the test out")
            );
        }
        let shares: Vec<_> = counts
            .iter()
            .zip(1..)
            .map(|(&count, digit)| (digit, count as f64 / all as f64, (1.0 + 1.0 / f64::from(digit)).log10()))
            .collect();
        let deviation = shares.iter().map(|(_, found, expected)| (found - expected).abs()).sum::<f64>() / 9.0;
        let is_off = |(_, found, expected): &&(u8, f64, f64)| {
            (found - expected).abs() > SIGNIFICANT * (expected * (1.0 - expected) / all as f64).sqrt()
        };
        let shown = |(digit, found, expected): &(u8, f64, f64)| {
            format!("{digit}: {:.1}% ({:.1}%)", 100.0 * found, 100.0 * expected)
        };
        let flags =
            shares.iter().filter(|_| deviation > BENFORD_DEVIATION).filter(is_off).map(|share| (None, shown(share)));
        let listed = shares.iter().map(shown).collect::<Vec<_>>().join(", ");
        let note =
            Some(format!("first digits, with Benford's shares: {listed}; mean absolute deviation {deviation:.4}"));
        Ok(Finding { note, ..Finding::of(flags) })
    }
}
