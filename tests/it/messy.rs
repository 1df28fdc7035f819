//! Text files as people save them.

use crate::workdir::{Ran, input};

fn converted(text: &str, flags: &str) -> Ran {
    input(text).run(&format!("convert in.csv - {flags}"))
}

#[test]
fn what_is_no_data_is_skipped_and_noted() {
    let clean = "item,kg,price\ntea,1,2.50\nrice,2,3.25\n";
    let cases = [
        ("item,kg,price\n,(kg),EUR\ntea,1,2.50\nrice,2,3.25\n", "row of units"),
        ("item,kg,price\ntea,1,2.50\n\u{feff}Item,KG,price\nrice,2,3.25\n", "1 further row of headings"),
        (
            "item,kg,price\ntea,1,2.50\nrice,2,3.25\nTotal,3,5.75\nPrinted on Monday\n",
            "line 4: skipped a row of totals",
        ),
        ("item,kg,price\ntea,1,2.50\nrice,2,3.25\n,,\nSource: the shop,,\n", "line 5: skipped 1 note"),
        ("item,kg,price\n,-,$\ntea,1,2.50\nrice,2,3.25\n", "row of units"),
        ("item,kg,price\ntea,1,2.50\nSubtotal,1,2.50\nrice,2,3.25\nSubtotal,2,3.25\nTotal,3,5.75\n", "2 subtotals"),
        ("item^kg^price\ntea^1^2.50\nrice^2^3.25\n", "separated by `^`"),
    ];
    for (text, note) in cases {
        converted(text, "").prints(clean).says(&[note]);
    }
    converted("item,kg,price\ntea,1,2.50\nrice,,\n", "").prints("item,kg,price\ntea,1,2.50\nrice,,\n");
}

#[test]
fn a_title_is_never_taken_for_the_headings() {
    converted("Company:,Acme\nPeriod:,January\n\nacct,amt\na,1\n", "").prints("acct,amt\na,1\n");
    converted("Sales,,\nshop,2023,2024\nA,1,2\n", "").prints("shop,2023,2024\nA,1,2\n");
    converted("Sales,,\nshop,2023-01-31,2023-02-28\nA,1,2\n", "").stops(&["`header`", "perhaps 2"]);
    converted("Notes,,,,\n\nplace,1995,,,\nA,1,2000,2001,2002\nB,2,3,4,5\n", "").stops(&["`header`"]);
}

#[test]
fn a_last_line_like_those_above_it_is_no_total() {
    let text = "voucher,amt\nV1,10\n,20\n,30\n";
    converted(text, "").prints(text);
}

#[test]
fn other_calendars_are_read_when_named() {
    let thai = "day\n29/02/2567\n2567-03-01\n๒ มี.ค. ๒๕๖๗\n2024-03-03\n";
    converted(thai, "--calendar buddhist").prints("day\n2024-02-29\n2024-03-01\n2024-03-02\n2024-03-03\n");
    converted("day\n113/02/29\n民國113年3月1日\n99/12/31\n", "--calendar minguo")
        .prints("day\n2024-02-29\n2024-03-01\n2010-12-31\n");
    converted("day\n1130229\n", "--calendar minguo --types day=date").prints("day\n2024-02-29\n");
    converted("day\n2567-03-01\n", "").prints("day\n2567-03-01\n").says(&["stays text", "calendar: buddhist"]);
    input("day\n2567-03-01\n").steps(&["derive: { y: year(day) }"]).stops(&["line 2", "Buddhist"]);
}

#[test]
fn amounts_in_other_digits() {
    input("n\n１２３．５\n฿๑๒\n").steps(&["parse_money: n"]).prints("n\n123.5\n12.0\n");
}

#[test]
fn a_french_ledger_file_keeps_its_memo() {
    let text =
        "JournalCode|EcritureDate|EcritureLib |Debit        \nVT         |20220131    |Tube 12\"    |0000000069,60\n";
    let dir = crate::workdir::Workdir::new().with("fec.txt", text);
    dir.run("convert fec.txt - --types EcritureDate=date,Debit=decimal")
        .prints("JournalCode,EcritureDate,EcritureLib,Debit\nVT,2022-01-31,\"Tube 12\"\"\",69.60\n");
}
