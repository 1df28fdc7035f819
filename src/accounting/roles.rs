//! Finds a ledger's columns by their English, Chinese and French FEC headings.

use indexmap::IndexMap;

use crate::names::{fold, listed, quoted};
use crate::{Error, Result, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Company,
    Date,
    Year,
    Month,
    Account,
    AccountName,
    Debit,
    Credit,
    Amount,
    Side,
    Currency,
    Voucher,
    VoucherType,
    User,
    Entered,
    EnteredTime,
    Description,
}

use Role::*;

/// Each role's option, and its headings as [`squeezed`] has them, the surest first.
const ROLES: [(Role, &str, &str); 17] = [
    (
        Company,
        "company",
        "company companyname companycode companyid legalentity entity businessunit businessunitcode \
        公司 公司名称 公司名稱 公司代码 公司代碼 公司代號 公司別 核算组织 账套 société",
    ),
    (
        Date,
        "date",
        "ecrituredate postingdate postdate posteddate dateposted gldate accountingdate 记账日期 記帳日期 过账日期 過帳日期 入账日期 入帳日期",
    ),
    (Year, "year", "year 年 年份 年度 fiscalyear 会计年度 會計年度"),
    (Month, "month", "month 月 月份 period fiscalperiod accountingperiod 期间 期間 会计期间 會計期間"),
    (
        Account,
        "account",
        "accountcode accountnumber accountno accountnum glaccountnumber glaccountcode glaccountno glcode nominalcode \
        acctcode acctno accountid 科目代码 科目代碼 科目编码 科目編碼 科目代號 科目代号 科目编号 科目編號 comptenum \
        glaccount ledgeraccount account acct 会计科目 會計科目 科目 compte",
    ),
    (
        AccountName,
        "account_name",
        "accountname glaccountname accountdescription accountdesc accounttitle acctname 科目名称 科目名稱 科目全名 \
        comptelib glaccount account 会计科目 會計科目 科目",
    ),
    (
        Debit,
        "debit",
        "debit debitamount debits debitamt dr dramount 借方金额 借方金額 借方 借方发生额 借方發生額 借方本币 本币借方 débit",
    ),
    (
        Credit,
        "credit",
        "credit creditamount credits creditamt cr cramount 贷方金额 貸方金額 贷方 貸方 贷方发生额 貸方發生額 贷方本币 本币贷方 crédit",
    ),
    (Amount, "amount", "amount signedamount amt 金额 金額 发生额 montant"),
    (
        Side,
        "side",
        "side dc drcr debitcredit creditdebit debitcreditindicator amountcreditdebitindicator dcindicator sh sens \
        借贷 借貸 借贷方向 借貸方向 借貸別 借贷标志 方向",
    ),
    (Currency, "currency", "currency currencycode amountcurrency ccy curr 币种 幣種 幣別 币别 货币 貨幣 devise"),
    (
        Voucher,
        "voucher",
        "voucherid voucherno vouchernumber vouchernum voucher journalid journalnumber journalno jeid jenumber entryid entryno \
        entrynumber 凭证号 凭证编号 凭证字号 凭证号码 憑證號 憑證編號 傳票號碼 傳票編號 傳票號 ecriturenum documentnumber documentno docno transactionid",
    ),
    (
        VoucherType,
        "voucher_type",
        "vouchertype journaltype entrytype documenttype doctype 凭证类型 凭证类别 凭证字 傳票類別 傳票類型 傳票別 \
        journalcode type 类型 類型 source",
    ),
    (
        User,
        "user",
        "enteredby createdby postedby preparedby preparer user userid username 制单人 製單人 製票人 制单 录入人",
    ),
    (
        Entered,
        "entered",
        "entereddate enteredat enteredon entered createdat createddate createdon 制单日期 製單日期 录入日期 录入时间 制单时间",
    ),
    (EnteredTime, "entered_time", "enteredtime entrytime createdtime time"),
    (
        Description,
        "description",
        "description memo narration narrative linedescription jelinedescription 摘要 ecriturelib",
    ),
];

/// Dates that are never the posting date.
const OTHER_DATES: [&str; 9] = ["due", "expir", "birth", "update", "modif", "到期", "datelet", "validdate", "maturity"];

/// A heading without its case, its punctuation, or a unit in brackets.
fn squeezed(heading: &str) -> String {
    let heading = heading.split_once(['(', '（']).map_or(heading, |(name, _)| name);
    heading.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

impl Role {
    fn entry(self) -> (&'static str, &'static str) {
        ROLES.iter().find(|(role, ..)| *role == self).map_or(("", ""), |&(_, option, headings)| (option, headings))
    }

    pub fn option(self) -> &'static str {
        self.entry().0
    }

    /// How far down its headings this one is.
    pub fn rank(self, heading: &str) -> Option<usize> {
        let heading = squeezed(heading);
        self.entry().1.split_whitespace().position(|ours| ours == heading)
    }

    /// The columns with its surest heading.
    fn among<'a>(self, names: &[&'a str]) -> Vec<&'a str> {
        let best = names.iter().filter_map(|name| self.rank(name)).min();
        names.iter().copied().filter(|name| best.is_some() && self.rank(name) == best).collect()
    }

    pub fn is_for_auditing(self) -> bool {
        matches!(self, Voucher | VoucherType | User | Entered | EnteredTime | Description)
    }
}

fn is_foreign_amount(heading: &str) -> bool {
    const WORDS: [&str; 8] =
        ["原币", "原幣", "外币", "外幣", "foreignamount", "originalamount", "amountincurrency", "montantdevise"];
    WORDS.iter().any(|word| squeezed(heading).contains(word))
}

fn could_be_posting_date(heading: &str) -> bool {
    let heading = squeezed(heading);
    (heading.contains("date") || heading.contains("日期") || heading == "day")
        && !OTHER_DATES.iter().any(|word| heading.contains(word))
}

/// The columns that a job names.
pub struct Stated(pub Vec<(Role, String)>);

impl Stated {
    pub fn has(&self, role: Role) -> bool {
        self.0.iter().any(|(ours, _)| *ours == role)
    }

    /// Whether a column might come to have one of the roles.
    pub fn may_take(&self, heading: &str, is_wanted: impl Fn(Role) -> bool) -> bool {
        self.0.iter().any(|(_, name)| fold(name) == fold(heading))
            || ROLES.iter().any(|(role, ..)| is_wanted(*role) && role.rank(heading).is_some())
            || could_be_posting_date(heading)
    }
}

/// The column of each role.
#[derive(Clone, Default)]
pub struct Roles {
    /// Several are a voucher's key, or else leave the choice open.
    columns: IndexMap<Role, Vec<String>>,
}

impl Roles {
    pub fn find(stated: &Stated, table: &Table) -> Result<Self> {
        let mut roles = Self::default();
        for (role, wanted) in stated.0.iter().filter(|(_, name)| fold(name) != "none" || table.any_column(name).is_ok())
        {
            roles.columns.entry(*role).or_default().push(table.column(wanted)?.to_owned());
        }
        let has_sides = stated.has(Debit) || stated.has(Credit);
        if has_sides && roles.columns.contains_key(&Amount) {
            return Err(
                Error::job("there are both an `amount` and a `debit` or `credit`").remedy("name one or the other")
            );
        }
        for (role, ..) in ROLES.into_iter().filter(|(role, ..)| !stated.has(*role)) {
            let is_spare = match role {
                Debit | Credit => roles.columns.contains_key(&Amount),
                Amount | Side => roles.columns.contains_key(&Debit) && roles.columns.contains_key(&Credit),
                // Beside an amount in the original currency, it describes that column.
                Currency => table
                    .names()
                    .iter()
                    .any(|name| is_foreign_amount(name) && roles.columns.values().flatten().all(|taken| taken != name)),
                _ => false,
            };
            // The day of entry may be the posting date too.
            let is_free = |name: &&str| {
                roles
                    .columns
                    .iter()
                    .all(|(taken, names)| *taken == Date && role == Entered || !names.iter().any(|ours| ours == name))
            };
            let free: Vec<_> = table.names().into_iter().filter(is_free).collect();
            let mut found = if is_spare { Vec::new() } else { role.among(&free) };
            if role == Date && found.is_empty() {
                let is_time = |name: &str| {
                    table.dtype(name).is_ok_and(crate::value::is_time)
                        && !OTHER_DATES.iter().any(|word| squeezed(name).contains(word))
                };
                found = free
                    .into_iter()
                    .filter(|name| could_be_posting_date(name) || is_time(name) && Entered.rank(name).is_none())
                    .collect();
            }
            if !found.is_empty() {
                found.truncate(if role == Voucher { 1 } else { usize::MAX });
                roles.columns.insert(role, found.into_iter().map(str::to_owned).collect());
            }
        }
        Ok(roles)
    }

    pub fn all(&self, role: Role) -> &[String] {
        self.columns.get(&role).map_or(&[], |names| names)
    }

    /// Stops if several columns could have the role, or only some files have the one.
    pub fn get(&self, role: Role, table: &Table) -> Result<Option<&str>> {
        match self.all(role) {
            [] => Ok(None),
            [name] => table.column(name).map(|_| Some(name.as_str())),
            several => {
                let (option, names) = (role.option(), listed(&crate::names::as_strs(several)));
                let what = if role == Date { "posting date" } else { option };
                Err(Error::data(format!("the {what} could be any of {names}"))
                    .remedy(format!("name it with `{option}` (--{option})")))
            }
        }
    }

    /// For a role that can be done without.
    pub fn sure(&self, role: Role, table: &Table) -> Option<&str> {
        self.get(role, table).ok().flatten()
    }

    pub fn need(&self, role: Role, table: &Table) -> Result<&str> {
        let (option, names) = (role.option(), table.names());
        self.get(role, table)?.ok_or_else(|| {
            Error::data(format!("none of {} is known as the {option}", listed(&names)))
                .remedy(format!("name its column with `{option}` (--{option})"))
        })
    }

    /// Which column each of these roles has.
    pub fn describe(&self, roles: impl IntoIterator<Item = Role>) -> String {
        let of_role = |role: Role| {
            let names: Vec<_> = self.all(role).iter().map(|name| quoted(name)).collect();
            (names.len() == 1 || role == Voucher && !names.is_empty())
                .then(|| format!("{} {}", role.option(), names.join(" + ")))
        };
        format!("took {}", roles.into_iter().filter_map(of_role).collect::<Vec<_>>().join(", "))
    }
}
