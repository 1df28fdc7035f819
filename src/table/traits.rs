//! What is known about a table beyond its values.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Report;
use crate::value::{DateStyle, Mark, Number};

/// Among the native types, marks a column whose text became dates or booleans that print otherwise.
pub const RESPELLED: &str = "respelled";

#[derive(Clone, Default)]
pub struct Traits {
    /// By column. One that has none has the default.
    pub conventions: HashMap<String, Convention>,
    /// Columns that only some files of a glob have, each with a file that lacks it.
    pub partial: Vec<(String, String)>,
    /// The columns that name a row after an aggregate.
    pub groups: Vec<String>,
    /// Ids that other programs look up, which a sink must not guard against spreadsheets.
    pub verbatim: Vec<String>,
    /// By column, the type that its text has in the database that it came from, such as `postgres uuid`.
    pub natives: BTreeMap<String, String>,
    /// The totals that stood below its sources.
    pub footers: Vec<FooterTotal>,
    /// Only the step that gives it a report may have been the table's last.
    pub report: Option<Arc<Report>>,
}

#[derive(Clone)]
pub struct FooterTotal {
    pub origin: String,
    pub column: String,
    pub total: Number,
}

/// How a column's source writes numbers and dates. It follows the column into other tables.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Convention {
    pub decimal: Option<Mark>,
    pub dates: DateStyle,
    /// The source is a file whose separator leaves the comma free to be the decimal mark.
    pub points_may_group: bool,
    /// The values come from sources that differ, so one value settles nothing about another.
    pub is_mixed: bool,
}

impl Convention {
    /// What holds for all of several.
    pub fn shared(all: impl IntoIterator<Item = Self>) -> Self {
        let both = |a: Self, b: Self| Self {
            decimal: a.decimal.filter(|_| a.decimal == b.decimal),
            dates: if a.dates == b.dates { a.dates } else { DateStyle::default() },
            points_may_group: a.points_may_group || b.points_may_group,
            is_mixed: a.is_mixed || a != b,
        };
        all.into_iter().reduce(both).unwrap_or_default()
    }
}

impl Traits {
    pub fn convention(&self, name: &str) -> Convention {
        self.conventions.get(name).copied().unwrap_or_default()
    }

    /// For a table of these columns alone, each under its new name.
    pub fn renamed(&self, columns: &[(String, String)]) -> Self {
        let new_name = |name: &String| columns.iter().find(|(old, _)| old == name).map(|(_, new)| new.clone());
        Self {
            conventions: columns.iter().map(|(old, new)| (new.clone(), self.convention(old))).collect(),
            partial: self.partial.iter().filter_map(|(name, file)| Some((new_name(name)?, file.clone()))).collect(),
            groups: self.groups.iter().filter_map(new_name).collect(),
            verbatim: self.verbatim.iter().filter_map(new_name).collect(),
            natives: self.natives.iter().filter_map(|(name, native)| Some((new_name(name)?, native.clone()))).collect(),
            footers: self
                .footers
                .iter()
                .filter_map(|footer| Some(FooterTotal { column: new_name(&footer.column)?, ..footer.clone() }))
                .collect(),
            report: None,
        }
    }

    /// Takes in what is known about columns that were joined on.
    pub fn extend(&mut self, joined: Self) {
        self.conventions.extend(joined.conventions);
        self.partial.extend(joined.partial);
        self.verbatim.extend(joined.verbatim);
        self.natives.extend(joined.natives);
    }
}
