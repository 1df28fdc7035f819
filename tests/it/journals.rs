use crate::workdir::input;

const LINES: &str = "company,date,voucher_no,type,account,amount,user,entered_time
A,2024-01-05,J01,pay,10,2000,ana,90000
A,2024-01-05,J01,pay,20,-2000,ana,90000
A,2024-01-06,J04,pay,10,0.10,ana,200000
A,2024-01-06,J04,pay,10,0.10,ana,55959
A,2024-01-06,J04,pay,20,-0.30,bo,60000
B,2024-01-08,J01,sale,10,7,ana,195959
B,2024-01-08,J01,sale,30,-7,ana,120000
A,2024-02-01,J01,pay,10,1,ana,120000
A,2024-02-01,J01,pay,20,-1,ana,120000
";

/// The rows that one test flags, each with its detail.
#[track_caller]
fn flagged(lines: &str, options: &str) -> String {
    let ran = input(lines).steps(&[&format!("journal_tests: {{ {options} }}"), "select: [source_row, detail]"]).ok();
    ran.stdout.lines().skip(1).collect::<Vec<_>>().join("; ")
}

#[test]
fn each_test_flags_its_lines() {
    let off = "the voucher's debits less credits are -0.10";
    assert_eq!(flagged(LINES, "tests: unbalanced"), format!("4,{off}; 5,{off}; 6,{off}"));
    assert_eq!(flagged(LINES, "tests: gap"), "4,missing before it: J02 – J03");
    assert_eq!(flagged(LINES, "tests: duplicate"), "4,one of 2 lines alike; 5,one of 2 lines alike");
    assert_eq!(flagged(LINES, "tests: round"), "2,a multiple of 1000; 3,a multiple of 1000");
    assert_eq!(flagged(LINES, "tests: weekend, weekend: thu"), "9,on 2024-02-01; 10,on 2024-02-01");
    assert_eq!(flagged(LINES, "tests: out_of_hours"), "4,at 20:00:00; 5,at 05:59:59");
    assert_eq!(
        flagged(LINES, "tests: [rare_user, rare_account], rare_users: 1, rare_accounts: 1"),
        "6,lines by this user: 1; 8,lines on this account: 1"
    );
    input(LINES).steps(&["journal_tests"]).ok().says(&[
        "1 of 4 vouchers do not balance",
        "weekend 3",
        "skipped the test `benford`",
    ]);
    let zones = input("account,amount,created_at\n1,5,2024-01-08 10:00\n1,5,2024-01-08T10:00+08:00\n");
    zones.steps(&["journal_tests: out_of_hours"]).stops(&["line 2", "has no zone"]);
    input("account,amount\n1,5\n").steps(&["journal_tests: gap"]).stops(&["name it with `voucher`"]);
}

#[test]
fn a_vouchers_key_takes_what_numbers_it_and_not_what_splits_it() {
    let across = "company,voucher,account,amount\nA,1,1,5\nB,1,2,-5\nA,2,1,6\nB,2,2,-6\n";
    assert_eq!(flagged(across, "tests: unbalanced"), "");
    assert_eq!(flagged(across, "tests: unbalanced, voucher: [company, voucher]").split("; ").count(), 4);
    let yearly = "voucher,account,amount\n1/2024,1,0\n,1,0\n3/2024,1,0\n";
    assert_eq!(flagged(yearly, "tests: gap"), "4,missing before it: 2/2024");
    let monthly =
        "date,voucher,account,amount\n2024-01-30,202401007,1,0\n2024-02-01,202402001,1,0\n2024-02-02,202402003,1,0\n";
    assert_eq!(flagged(monthly, "tests: gap"), "4,missing before it: 202402002");
}

#[test]
fn benford_flags_digits_only_where_amounts_do_not_conform() {
    let lines = |amount: fn(f64) -> f64| {
        format!(
            "account,amount\n{}",
            (0..900).map(|at| format!("1,{:.2}\n", amount(f64::from(at)))).collect::<String>()
        )
    };
    assert_eq!(flagged(&lines(|at| 10f64.powf(at / 300.0)), "tests: benford"), "");
    assert!(flagged(&lines(|at| 100.0 + at), "tests: benford").contains("first digit 1: 11.1% (30.1%)"));
}

#[test]
fn the_summary_counts_distinct_vouchers() {
    input(LINES)
        .steps(&["voucher_summary: [type, year]", "select: [type, year, vouchers]"])
        .prints("type,year,vouchers\npay,2024,3\nsale,2024,1\n");
    input(LINES).steps(&["voucher_summary"]).prints(
        "company,year,month,type,vouchers,lines,debit_amount,credit_amount
A,2024,1,pay,2,5,2000.20,2000.30
A,2024,2,pay,1,2,1.00,1.00
B,2024,1,sale,1,2,7.00,7.00
",
    );
}

#[test]
fn zero_is_a_round_amount() {
    let lines = "account,amount\n1,0.00\n2,999.99\n3,-2000.00\n";
    assert_eq!(flagged(lines, "tests: round"), "2,a multiple of 1000; 4,a multiple of 1000");
}
