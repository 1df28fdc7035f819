//! Ledger lines to balances, voucher summaries and an auditor's tests.

/// A step's options, which start with those that name a ledger's columns.
macro_rules! ledger_step {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($fields)*
            /// The column of account codes. This and those below are by default found by their headings.
            /// `none` says that there is no such column.
            pub account: Option<String>,
            /// The column of account names.
            pub account_name: Option<String>,
            /// The column of companies.
            pub company: Option<String>,
            /// The posting date.
            pub date: Option<String>,
            /// The column of debits.
            pub debit: Option<String>,
            /// The column of credits.
            pub credit: Option<String>,
            /// One column of amounts, with debits positive unless there is a `side`.
            pub amount: Option<String>,
            /// The column that says debit or credit.
            pub side: Option<String>,
            /// The column of currencies.
            pub currency: Option<String>,
            /// Several columns are the whole of a voucher's key.
            pub voucher: Vec<String>,
            /// The column of voucher types.
            pub voucher_type: Option<String>,
            /// The column of who entered a line.
            pub user: Option<String>,
            /// The day on which a line was entered, perhaps with its time.
            pub entered: Option<String>,
            /// The time of day at which it was entered.
            pub entered_time: Option<String>,
        }

        impl $name {
            fn stated(&self) -> $crate::accounting::roles::Stated {
                use $crate::accounting::roles::Role::*;
                let single = [
                    (Account, &self.account),
                    (AccountName, &self.account_name),
                    (Company, &self.company),
                    (Date, &self.date),
                    (Debit, &self.debit),
                    (Credit, &self.credit),
                    (Amount, &self.amount),
                    (Side, &self.side),
                    (Currency, &self.currency),
                    (VoucherType, &self.voucher_type),
                    (User, &self.user),
                    (Entered, &self.entered),
                    (EnteredTime, &self.entered_time),
                ];
                let single = single.into_iter().filter_map(|(role, name)| Some((role, name.clone()?)));
                $crate::accounting::roles::Stated(single.chain(self.voucher.iter().map(|name| (Voucher, name.clone()))).collect())
            }
        }
    };
}

mod balance;
mod journal;
mod ledger;
mod periods;
mod roles;
mod sides;
mod vouchers;
mod workbook;

pub use balance::AccountBalance;
pub use journal::{Day, Hours, JournalTests, Test};
pub use vouchers::VoucherSummary;
pub use workbook::Language;
