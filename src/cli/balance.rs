//! The job behind `onefold balance`.

use std::path::PathBuf;

use clap::Args;
use onefold::step::{AccountBalance, Language};
use onefold::{Job, TableSpec};

use super::args::choice;
use super::files::{Reading, Writing};

#[derive(Args)]
pub struct Balancing {
    /// Workbooks or other files of voucher lines, or globs of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// An .xlsx file gets the whole report, and any other the balances alone
    #[arg(short, long, default_value = "-")]
    output: PathBuf,
    /// The columns to group by [default: company, year, month and account]
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    by: Vec<String>,
    /// Also gives rows for the months in which an account had no movement
    #[arg(long)]
    idle_months: bool,
    /// The month in which the fiscal year starts, from 1 to 12
    #[arg(long, value_name = "MONTH")]
    fiscal_year_start: Option<u8>,
    /// The balances before the first line
    #[arg(long, value_name = "FILE")]
    opening: Option<PathBuf>,
    /// Their column in that file, or their debit and credit columns
    #[arg(long, value_name = "COL", value_delimiter = ',', requires = "opening")]
    opening_column: Vec<String>,
    /// A chart of accounts to roll up to
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Rolls up to the codes' first characters, of these lengths
    #[arg(long, value_name = "LENGTH", value_delimiter = ',')]
    prefixes: Vec<u8>,
    /// Of the workbook: en, zh or zh-tw [default: that of the headings]
    #[arg(long, value_parser = choice::<Language>)]
    language: Option<Language>,
    #[command(flatten)]
    columns: Columns,
}

#[derive(Args)]
#[command(next_help_heading = "Columns (by default found by their headings; `none` if there is none)")]
struct Columns {
    /// The account's code
    #[arg(long, value_name = "COL")]
    account: Option<String>,
    /// The account's name
    #[arg(long, value_name = "COL")]
    account_name: Option<String>,
    /// The company
    #[arg(long, value_name = "COL")]
    company: Option<String>,
    /// The posting date
    #[arg(long, value_name = "COL")]
    date: Option<String>,
    /// The debits
    #[arg(long, value_name = "COL")]
    debit: Option<String>,
    /// The credits
    #[arg(long, value_name = "COL")]
    credit: Option<String>,
    /// Debits and credits in one column, the debits positive unless there is a side
    #[arg(long, value_name = "COL")]
    amount: Option<String>,
    /// D or C, Dr or Cr, S or H, 借 or 贷
    #[arg(long, value_name = "COL")]
    side: Option<String>,
    /// The currency, by which amounts are kept apart
    #[arg(long, value_name = "COL")]
    currency: Option<String>,
    /// The voucher's number, or all the columns of its key
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    voucher: Vec<String>,
    /// The voucher's type
    #[arg(long, value_name = "COL")]
    voucher_type: Option<String>,
}

pub fn job(arguments: Balancing, reading: &Reading, writing: &Writing) -> Job {
    let Balancing {
        files,
        output,
        by,
        idle_months,
        fiscal_year_start,
        opening,
        opening_column,
        chart,
        prefixes,
        language,
        columns,
    } = arguments;
    let Columns { account, account_name, company, date, debit, credit, amount, side, currency, voucher, voucher_type } =
        columns;
    let mut job = Job::new("");
    // These files are laid out in their own way, but were saved by the same people.
    let mut table = |name: &str, path: Option<PathBuf>| {
        let read = reading.of(vec![path?]);
        let is_text = onefold::Format::names_text(&read.path[0]);
        let read = onefold::source::Read {
            path: read.path,
            encoding: read.encoding.filter(|_| is_text),
            decimal: read.decimal,
            ..Default::default()
        };
        job = std::mem::replace(&mut job, Job::new("")).table(name, TableSpec::read(read));
        Some(name.to_owned())
    };
    let (opening, chart) = (table("opening", opening), table("chart", chart));
    let step = AccountBalance {
        by,
        idle_months,
        fiscal_year_start,
        opening,
        opening_column,
        chart,
        prefixes,
        language,
        account,
        account_name,
        company,
        date,
        debit,
        credit,
        amount,
        side,
        currency,
        voucher,
        voucher_type,
        ..AccountBalance::default()
    };
    job.table("balances", TableSpec::read(reading.of(files)).step(step).write(writing.of(output)))
}
