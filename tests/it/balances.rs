use calamine::Data;

use crate::read_back::{workbook, workbook_part};
use crate::workbooks::{book, sheet};
use crate::workdir::{Ran, Workdir, input};

const AMOUNTS: &str = "opening_balance,debit_amount,credit_amount,balance,closing_balance";

const LINES: &str = "date,account_code,account_name,debit,credit
2024-01-05,1002.10,Bank A,100.10,
2024-01-05,4000,Sales,,100.10
2024-03-01,1002.10,BANK  A,-0.10,
2024-03-01,4000,Sales,,-0.10
2024-04-09,1002.1,Bank B,5,
2024-04-09,1002.10,Bank A,,5
";

fn balance(lines: &str, flags: &str) -> Ran {
    input(lines).run(&format!("balance in.csv {flags}"))
}

#[test]
fn balances_carry_forward_and_reversals_keep_their_side() {
    let rows = "2024,4,1002.1,Bank B,0.00,5.00,0.00,5.00,5.00
2024,1,1002.10,Bank A,0.00,100.10,0.00,100.10,100.10
2024,3,1002.10,Bank A,100.10,-0.10,0.00,-0.10,100.00
2024,4,1002.10,Bank A,100.00,0.00,5.00,-5.00,95.00
2024,1,4000,Sales,0.00,0.00,100.10,-100.10,-100.10
2024,3,4000,Sales,-100.10,0.00,-0.10,0.10,-100.00
";
    let ran = balance(LINES, "").prints(&format!("year,month,account_code,account_name,{AMOUNTS}\n{rows}"));
    ran.says(&[
        "took account `account_code`, account_name `account_name`, date `date`, debit `debit`",
        "1 account with several names",
    ]);
    let idle = balance(LINES, "--idle-months").ok().stdout;
    assert!(
        idle.contains("2024,2,4000,Sales,-100.10,0.00,0.00,0.00,-100.10\n")
            && idle.ends_with("2024,4,4000,Sales,-100.00,0.00,0.00,0.00,-100.00\n")
    );
}

#[test]
fn every_way_of_writing_amounts_gives_the_same_books() {
    let ledgers = [
        "Account,Amount\n1,7.50\n2,(7.50)\n",
        "Account No.,Amount (EUR),Dr/Cr\n1,€7.50,Dr\n2,€7.50,CR\n",
        "GL Account,amount,S/H\n1,7.5,S\n2,-7.5,H\n",
        "Account,Amount\n1,7.50 Dr\n2,7.50 CR\n",
        "Account,Type,Amount\n1,Debit,7.5\n2,Credit,7.5\n",
        "科目编码,摘要,币别,原币金额,借方金额,贷方金额\n1,a,USD,1,7.5,\n1,本月合计,,,7.5,\n2,b,CNY,7.5,,7.5\n",
        "科目代碼,金額,借貸\n1,7.5,借\n2,7.5,貸\n",
        "科目编码,借方金额,贷方金额,方向\n1,7.5,-,借\n2,0,7.5,贷\n",
        "CompteNum|Debit|Credit|Montantdevise|Idevise\n1|0007,50|0000,00|9,00|USD\n2|0000,00|0007,50||\n",
    ];
    for lines in ledgers {
        balance(lines, "")
            .prints(&format!("account_code,{AMOUNTS}\n1,0.00,7.50,0.00,7.50,7.50\n2,0.00,0.00,7.50,-7.50,-7.50\n"));
    }
}

#[test]
fn the_posting_date_is_never_guessed() {
    let with = |dates: &str| format!("account,amount,{dates}\n1,5,20240131,20240229\n");
    balance(&with("effective_date,entered_date"), "")
        .stops(&["posting date could be any of `effective_date`, `entered_date`", "--date"]);
    balance(&with("effective_date,entered_date"), "--by account").ok();
    for (dates, flags) in
        [("effective_date,entered_date", "--date entered_date"), ("PieceDate,EcritureDate", ""), ("due_date,date", "")]
    {
        assert!(balance(&with(dates), flags).ok().stdout.contains("\n2024,2,1,"), "{dates}");
    }
    assert!(balance("公司,年,月,科目代码,金额\n甲,2023,13,1,5\n", "").ok().stdout.contains("\n甲,2023,13,1,"));
}

#[test]
fn by_takes_columns_and_periods_and_the_fiscal_year_starts_in_any_month() {
    let lines = "date,shop,account,amount\n2024-03-31,10,1,1\n2024-04-01,9,1,2\n2025-03-01,10,1,4\n";
    balance(lines, "--by shop")
        .prints(&format!("shop,{AMOUNTS}\n9,0.00,2.00,0.00,2.00,2.00\n10,0.00,5.00,0.00,5.00,5.00\n"));
    balance(lines, "--by fiscal_year,account --fiscal-year-start 4").prints(&format!(
        "fiscal_year,account,{AMOUNTS}\n2023/24,1,0.00,1.00,0.00,1.00,1.00\n2024/25,1,1.00,6.00,0.00,6.00,7.00\n"
    ));
    assert!(balance(lines, "--by month").ok().stdout.starts_with("year,month,"));
}

#[test]
fn currencies_are_never_added_together() {
    let lines = "account,amount,currency\n1,5,usd\n1,7,EUR\n1,1,USD\n";
    balance(lines, "--by account").prints(&format!(
        "account,currency,{AMOUNTS}\n1,EUR,0.00,7.00,0.00,7.00,7.00\n1,USD,0.00,6.00,0.00,6.00,6.00\n"
    ));
    balance(lines, "--currency none").prints(&format!("account_code,{AMOUNTS}\n1,0.00,13.00,0.00,13.00,13.00\n"));
    balance("account,amount\n1,$5\n1,€7\n", "").stops(&["another currency"]);
}

#[test]
fn a_line_that_cannot_be_posted_stops_the_run() {
    balance("account,debit,credit\n1,5,\n2,,#REF!\n", "").stops(&["line 3", "`#REF!`"]);
    balance("account,memo,amount\n1,a,5\n,b,-6\n2,c,1\n", "").stops(&["line 3", "has no account"]);
    balance("account,amount,side\n1,5,D\n2,5,X\n", "").stops(&["line 3", "neither debit nor credit"]);
    balance("date,account,amount\n2024-01-01,1,5\n,2,-5\n", "").stops(&["line 3", "has no date", "fill_nulls"]);
    balance("account,debit,credit\n1,5,\n2,0,#N/A\n", "").stops(&["line 3", "`#N/A`"]);
    balance("account,debit,credit\n1,$5,\n2,,€5\n", "").stops(&["debits are in `$`"]);
    balance("date,account,account_name,amount\n2024-01-01,1,Cash,5\n,1,Total Cash,5\n", "--by account")
        .stops(&["line 3", "subtotal"]);
    balance("konto,amount\n1,5\n", "").stops(&["--account"]);
    let dir = input("account,amount\n1,5\n").with("more.csv", "acct,amount\n1,5\n");
    dir.run("balance *.csv").stops(&["aliases"]);
}

#[test]
fn opening_balances_come_from_a_table_or_from_an_earlier_result() {
    let dir = input("company,date,account,amount\nA,2024-05-01,1002.10,1\n").with("last.csv", LINES);
    dir.run("balance last.csv -o opening.csv").ok();
    dir.run("balance in.csv --opening opening.csv").stops(&["opening_column"]);
    let rows = "A,2024,5,1002.1,5.00,0.00,0.00,0.00,5.00\nA,2024,5,1002.10,95.00,1.00,0.00,1.00,96.00\nA,2024,5,4000,-100.00,0.00,0.00,0.00,-100.00\n";
    dir.run("balance in.csv --opening opening.csv --opening-column closing_balance")
        .prints(&format!("company,year,month,account_code,{AMOUNTS}\n{rows}"));
    dir.write("in.csv", "company,account,amount\nA,1,1\nB,1,1\n");
    dir.write("opening.csv", "account,debit,credit\n1,5,\n");
    dir.run("balance in.csv --opening opening.csv").stops(&["no column `company`"]);
}

#[test]
fn an_exported_trial_balance_opens_each_account_once() {
    let opened = |opening: &str, flags: &str| {
        let dir = input("date,account,amount,currency\n2024-01-05,101,0,EUR\n").with("o.csv", opening);
        dir.run(&format!("balance in.csv --opening o.csv {flags}"))
    };
    let expected = format!("year,month,account_code,{AMOUNTS}\n2024,1,101,6.00,0.00,0.00,0.00,6.00\n");
    let pairs = "科目代码,期初借方,期初贷方,借方,贷方,期末借方,期末贷方\n1,1,,5,,6,\n101,1,,5,,6,\n";
    opened(pairs, "").stops(&["`期初借方`", "opening_column"]);
    opened(pairs, "--opening-column 期末借方,期末贷方")
        .prints(&expected)
        .says(&["left out 1 opening balance", "opening balances do not balance"]);
    opened("Date,Account,Balance\n2023-12-31,101,6\n2023-11-30,101,9\n", "").prints(&expected);
    opened("Year,Month,Account,Balance\n2024,3,101,6\n", "").stops(&["later month"]);
    opened("Account,Currency,Balance\n101,USD,6\n", "").stops(&["no currency `USD`"]);
    opened("Company,Account,Balance\nA,101,6\nB,101,6\n", "").stops(&["no company `B`"]);
}

#[test]
fn signed_credits_may_be_reversed_too() {
    let ran = balance("account,amount,side\n1,100,D\n2,-100,C\n1,-30,D\n2,30,C\n", "");
    ran.prints(&format!("account_code,{AMOUNTS}\n1,0.00,70.00,0.00,70.00,70.00\n2,0.00,0.00,70.00,-70.00,-70.00\n"));
}

#[test]
fn accounts_roll_up_by_prefix_or_by_chart() {
    let dir = input("account,amount\n110,1\n120,2\n11,4\n200,-7\n");
    let closing = |flags: &str| {
        let text = dir.run(&format!("balance in.csv {flags}")).ok().stdout;
        text.lines()
            .skip(1)
            .map(|row| format!("{}={}", row.split(',').next().unwrap(), row.rsplit(',').next().unwrap()))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(closing("--prefixes 1,2"), "1=7.00 11=5.00 110=1.00 12=2.00 120=2.00 2=-7.00 20=-7.00 200=-7.00");
    dir.write("chart.csv", "code,name,parent\nA,Assets,\n11,Cash,A\n110,Till,11\n120,Bank,A\n200,Loan,\n");
    assert_eq!(closing("--chart chart.csv"), "200=-7.00 A=7.00 11=5.00 110=1.00 120=2.00");
    dir.write("chart.csv", "code,name,parent\n110,Till,11\n11,Cash,110\n");
    dir.run("balance in.csv --chart chart.csv").stops(&["among its own parents"]);
    dir.write("chart.csv", "code,name\n110,Till\n");
    dir.run("balance in.csv --chart chart.csv").stops(&["no account `120`"]);
}

fn shown(rows: &[Vec<Data>]) -> String {
    rows.iter()
        .map(|row| {
            row.iter().map(ToString::to_string).collect::<Vec<_>>().join("|").trim_end_matches('|').to_owned() + "\n"
        })
        .collect()
}

#[test]
fn the_workbook_states_its_difference_and_ties_to_its_files() {
    let rows = [
        "日期|凭证号|科目代码|摘要|借方|贷方",
        "2024-01-06|1|'1001|=1+1|1000|",
        "2024-01-06|1|'6001|b||990.5",
        "合计||||1000|990.5",
    ];
    let dir = Workdir::new().with("一月.xlsx", book([sheet(&rows)]));
    dir.run("balance 一月.xlsx -o out.xlsx").ok().says(&["the books do not balance: debits less credits are 9.50"]);
    let sheets = workbook(&dir.path("out.xlsx"));
    let names: Vec<_> = sheets.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(names, ["科目余额表", "试算平衡表", "凭证汇总表", "异常事项", "核对表"]);
    let [balances, _, _, exceptions, control] = [0, 1, 2, 3, 4].map(|at| shown(&sheets[at].1));
    assert!(
        balances.starts_with("科目余额表\n2024-01\n借贷不平衡: 借方减贷方为 9.50\n")
            && balances.ends_with("合计||||1000|990.5|9.5\n"),
        "{balances}"
    );
    assert!(exceptions.contains("|1|1001|=1+1|1000|0|一月.xlsx|Sheet1|2\n"), "{exceptions}");
    assert!(
        control.contains("一月.xlsx [Sheet1]|2|1000|990.5|9.5|1000|990.5\n") && control.contains("差额|0|0|0\n"),
        "{control}"
    );
    let xml = workbook_part(&dir.path("out.xlsx"), "xl/worksheets/sheet1.xml");
    assert!(
        xml.contains("<f>ROUND(SUM($E$6:$E$7),2)</f><v>1000.00</v>")
            && xml.contains("state=\"frozen\"")
            && xml.contains("landscape"),
        "{xml}"
    );
}

#[test]
fn the_example_gives_a_report_and_clean_lines() {
    let dir = Workdir::copy_of("examples/monthly-vouchers");
    dir.run("run job.yaml").ok();
    assert_eq!(dir.list("out"), ["balance.xlsx", "lines.csv", "lines.parquet"]);
    assert_eq!(dir.read("out/lines.csv").lines().count(), 61);
    let sheets = workbook(&dir.path("out/balance.xlsx"));
    let [trial, exceptions] = [1, 3].map(|at| shown(&sheets[at].1));
    assert!(
        trial.contains("Debits equal credits.") && trial.contains("Harbour Cafe|5100|Rent|2|5|0|6000|0|6000|6000\n"),
        "{trial}"
    );
    assert!(exceptions.contains("Gap in numbering|missing before it: V0006|Hill Cafe"), "{exceptions}");
}

#[test]
fn opening_balances_are_settled_for_each_company_and_account_before_they_are_grouped() {
    let dir = input("company,date,account,debit,credit\nA,2024-01-05,100,1,0\nB,2024-01-05,100,1,0\n");
    dir.write("o.csv", "company,date,account,balance\nA,2023-10-31,100,9\nA,2023-11-30,100,500\nB,2023-12-31,100,70\n");
    dir.run("balance in.csv --opening o.csv --by account")
        .prints(&format!("account,{AMOUNTS}\n100,570.00,2.00,0.00,2.00,572.00\n"));
    dir.write("o.csv", "company,account,balance\nA,1,30\nA,100,10\nA,101,20\n");
    dir.run("balance in.csv --opening o.csv --by company")
        .prints(&format!("company,{AMOUNTS}\nA,30.00,1.00,0.00,1.00,31.00\nB,0.00,1.00,0.00,1.00,1.00\n"));
}

#[test]
fn dates_under_any_heading_give_months_and_float_codes_have_no_fraction() {
    balance("when,account,debit,credit\n2024-01-05,100,5,0\n2024-02-05,100,0,5\n", "--types account=float").prints(&format!(
        "year,month,account_code,{AMOUNTS}\n2024,1,100,0.00,5.00,0.00,5.00,5.00\n2024,2,100,5.00,0.00,5.00,-5.00,0.00\n"
    ));
}

#[test]
fn a_total_that_is_too_long_does_not_wrap_around() {
    balance(&format!("account,debit,credit\n{}", format!("1,9{}.00,0\n", "0".repeat(35)).repeat(4)), "")
        .stops(&["too many digits"]);
}
