use polars::prelude::*;
use polars_arrow::bitmap::BitmapBuilder;

use super::journal::Journal;
use super::ledger::{CREDIT, DEBIT, Ledger};
use super::periods::{PERIOD, Periods};
use super::roles::Role::*;
use crate::table::{Order, collect, column};
use crate::{Context, Result, Step, Table};

ledger_step! {
    /// Distinct vouchers, lines and amounts by company, currency, period and type, as far as the ledger has them.
    pub struct VoucherSummary {
        /// Columns to group by instead.
        pub by: Vec<String>,
    }
}

impl Step for VoucherSummary {
    fn name(&self) -> &str {
        "voucher_summary"
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let stated = self.stated();
        let mut ledger = Ledger::read(&stated, table, context)?;
        if ledger.roles.all(Voucher).is_empty() {
            ledger.roles.need(Voucher, &ledger.lines)?;
        }
        let is_derived =
            |name: &String| ["year", "month"].contains(&name.as_str()) && ledger.lines.any_column(name).is_err();
        let (derived, own): (Vec<_>, Vec<_>) = self.by.iter().cloned().partition(is_derived);
        let mut roles = ledger.period_roles(stated.has(Date));
        // Where no row goes by them, periods only help to tell vouchers apart.
        roles.retain(|&role| self.by.is_empty() || !derived.is_empty() || ledger.sure(role).is_some());
        let periods = ledger.add_periods(roles, context)?;
        if !periods.has_month && !periods.has_year {
            ledger.lines.columns(&derived)?;
        }
        let grouping = [Company, VoucherType].into_iter().filter(|_| self.by.is_empty());
        grouping.clone().try_for_each(|role| ledger.column(role).map(drop))?;
        context.note(
            ledger.roles.describe(
                [Voucher].into_iter().chain(grouping).chain(periods.roles.clone()).chain(ledger.amount_roles()),
            ),
        );
        summary(&ledger, &periods, &[ledger.lines.columns(&own)?, derived].concat())
    }
}

pub(super) fn summary(ledger: &Ledger, periods: &Periods, by: &[String]) -> Result<Table> {
    const VOUCHER: &str = "\0voucher";
    let mut ledger = ledger.clone();
    let number = ledger.roles.all(Voucher).last().cloned();
    if let Some(number) = &number {
        let vouchers = Journal::new(&ledger, periods)?.vouchers()?.of;
        let mut are_numbered = BitmapBuilder::with_capacity(vouchers.len());
        for frame in ledger.lines.narrowed([number.as_str()]).frames() {
            let frame = frame?;
            are_numbered.subslice_extend_from_opt_validity(
                frame.columns()[0].rechunk_validity().as_ref(),
                0,
                frame.height(),
            );
        }
        let vouchers = UInt32Chunked::from_vec_validity(VOUCHER.into(), vouchers, are_numbered.into_opt_validity());
        ledger.lines = ledger.lines.with_whole_column(vouchers.into_column())?;
    }
    let is_own = |name: &str| ledger.lines.schema().contains(name);
    let goes_by = |name: &str| {
        by.is_empty()
            || !is_own(name) && by.iter().any(|ours| ours == name || name == "year" && ours == "month" && !is_own(ours))
    };
    let (lines, mut keys) = (&ledger.lines, Vec::new());
    let of_role = |role, heading: &str| {
        ledger.sure(role).filter(|_| by.is_empty()).map(|name| (heading.to_owned(), lines.as_written(name)))
    };
    for name in by.iter().filter(|&name| is_own(name) && Some(name) != ledger.currency.as_ref()) {
        keys.push((name.clone(), lines.key(name)?));
    }
    keys.extend(of_role(Company, "company"));
    keys.extend(ledger.currency.iter().map(|name| ("currency".to_owned(), ledger.currency_of(name))));
    keys.extend(
        (periods.has_year && goes_by("year"))
            .then(|| ("year".to_owned(), column(PERIOD).floor_div(lit(100)).cast(DataType::Int64))),
    );
    keys.extend(
        (periods.has_month && goes_by("month"))
            .then(|| ("month".to_owned(), (column(PERIOD) % lit(100)).cast(DataType::Int64))),
    );
    keys.extend(of_role(VoucherType, "type"));
    let (names, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();

    // The lines without a number are no voucher.
    let count = number.map(|_| column(VOUCHER).n_unique() - column(VOUCHER).null_count().gt(lit(0)).cast(IDX_DTYPE));
    let order = Order::new_by((0..keys.len()).map(|at| at.to_string()));
    let count = count.map(|count| count.cast(DataType::Int64).alias("vouchers"));
    let totals = ledger.totals(keys, count.iter().cloned().collect())?;
    let mut columns: Vec<_> = names.iter().enumerate().map(|(at, name)| column(&at.to_string()).alias(name)).collect();
    columns.extend(count.map(|_| col("vouchers")));
    columns.extend([col("lines"), column(DEBIT).alias("debit_amount"), column(CREDIT).alias("credit_amount")]);
    let mut summary = lines.fresh(collect(order.sort(totals.lazy()).select(columns))?)?;
    summary.traits.groups = names;
    Ok(summary)
}
