use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::clean_text::regex;
use super::pairing::blocks;
use super::{Reach, Step, ensure};
use crate::names::{as_strs, counted, listed, quoted};
use crate::reject::rows_where;
use crate::table::column;
use crate::value::Number;
use crate::{BadValues, Context, Error, OnError, Result, Table, expr};

/// Rules that every row must meet. A null breaks none but `required`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// SQL conditions.
    pub that: Vec<String>,
    /// Columns that are neither null nor blank.
    pub required: Vec<String>,
    /// Keys that never repeat, each a column or a list of columns.
    pub unique: Vec<Vec<String>>,
    /// The least and the greatest value of each column.
    pub range: IndexMap<String, Range>,
    /// A regular expression for the whole of each column's values.
    pub pattern: IndexMap<String, String>,
    /// The values that each column may have.
    pub one_of: IndexMap<String, Vec<String>>,
    /// For each column, another table that must have its values.
    pub found_in: IndexMap<String, Reference>,
}

/// Numbers or dates, which are themselves allowed.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Range {
    /// The least value.
    pub min: Option<String>,
    /// The greatest value.
    pub max: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    /// A table of the job.
    pub table: String,
    /// By default, the one of the same name.
    pub column: Option<String>,
}

impl Step for Check {
    fn name(&self) -> &str {
        "check"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(self.that.iter().all(|sql| expr::goes_row_by_row(sql)))
    }

    fn tables(&self) -> Vec<&str> {
        self.found_in.values().map(|reference| reference.table.as_str()).collect()
    }

    fn check(&self) -> Result<()> {
        let rules = self.that.len() + self.required.len() + self.unique.len() + self.range.len() + self.pattern.len();
        let has_rules = rules + self.one_of.len() + self.found_in.len() > 0;
        let mut checks = vec![ensure(has_rules, "check", "has no rules", "give one, such as `required: id`")];
        checks.extend(self.that.iter().map(|sql| expr::check(sql)));
        checks.extend(self.pattern.values().map(|pattern| regex(pattern).map(drop)));
        checks.extend(self.range.iter().map(|(name, range)| {
            ensure(range.min.is_some() || range.max.is_some(), name, "has no bounds", "give it `min`, `max` or both")
        }));
        checks.extend(
            self.one_of.iter().map(|(name, values)| ensure(!values.is_empty(), name, "allows no value", "list some")),
        );
        Error::all(checks).map(drop)
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let rules = Rules { table: &table };
        let mut broken = Vec::from_iter(self.required.iter().map(|name| rules.required(name)));
        broken.extend(self.unique.iter().map(|key| rules.unique(key)));
        for (name, Range { min, max }) in &self.range {
            let bounds = [(min, ">=", "less"), (max, "<=", "more")];
            broken.extend(bounds.into_iter().filter_map(|(bound, operator, word)| {
                let bound = bound.as_ref()?;
                let literal =
                    Number::parse(bound).map_or_else(|| expr::text_literal(bound), |number| number.to_string());
                Some(rules.of_column(name, &format!("{operator} {literal}"), format!("is {word} than {bound}")))
            }));
        }
        broken.extend(self.pattern.iter().map(|(name, pattern)| rules.pattern(name, pattern)));
        broken.extend(self.one_of.iter().map(|(name, values)| {
            let literals: Vec<_> = values.iter().map(|value| expr::text_literal(value)).collect();
            rules.of_column(
                name,
                &format!("IN ({})", literals.join(", ")),
                format!("is none of {}", listed(&as_strs(values))),
            )
        }));
        broken.extend(self.found_in.iter().map(|(name, reference)| rules.found_in(name, reference, context)));
        broken.extend(
            self.that.iter().map(|sql| Ok(bad("", rules.failing(sql)?, format!("breaks the rule {}", quoted(sql))))),
        );
        let mut broken = Error::all(broken)?;
        if context.on_error == OnError::Stop {
            for bad in broken.iter_mut().filter(|bad| bad.rows.len() > 1) {
                bad.problem += &format!(" (and {})", counted(bad.rows.len() - 1, "more row"));
            }
            Error::all(broken.chunks(1).map(|bad| context.reject(&table, table.clone(), bad)))?;
        }
        context.reject(&table, table.clone(), &broken)
    }
}

fn bad(column: &str, rows: Vec<usize>, problem: String) -> BadValues {
    BadValues { column: column.to_owned(), rows, problem, remedy: "correct the row or the rule".to_owned() }
}

struct Rules<'a> {
    table: &'a Table,
}

impl Rules<'_> {
    /// The rows whose value, as written, `is_bad`.
    fn where_text(&self, name: &str, is_bad: impl Fn(Option<&str>) -> bool + Sync) -> Result<Vec<usize>> {
        let rows = self.table.survey_of(name, |frame, first| {
            let texts = Table::written(frame, name)?;
            Ok(texts.iter().zip(first..).filter(|(text, _)| is_bad(*text)).map(|(_, row)| row).collect::<Vec<_>>())
        })?;
        Ok(rows.concat())
    }

    /// The rows for which a condition is false.
    fn failing(&self, sql: &str) -> Result<Vec<usize>> {
        const HOLDS: &str = "\0holds";
        let judged = expr::apply(sql, self.table.clone(), |table, condition| {
            table.with_columns(vec![expr::condition(sql, condition, table)?.alias(HOLDS)])
        })?;
        let holds = judged.evaluate(vec![column(HOLDS)])?;
        Ok(rows_where(holds.columns()[0].bool()?, false).collect())
    }

    fn of_column(&self, wanted: &str, test: &str, problem: String) -> Result<BadValues> {
        let name = self.table.column(wanted)?;
        Ok(bad(name, self.failing(&format!("{} {test}", expr::identifier(name)))?, problem))
    }

    fn required(&self, wanted: &str) -> Result<BadValues> {
        let name = self.table.column(wanted)?;
        let may_lack = self.table.dtype(name)?.is_string() || self.table.null_count(name)? > 0;
        let rows = if may_lack {
            self.where_text(name, |text| text.is_none_or(|text| text.trim().is_empty()))?
        } else {
            Vec::new()
        };
        Ok(bad(name, rows, "is empty, but is required".to_owned()))
    }

    /// The first row of each key is not at fault.
    fn unique(&self, key: &[String]) -> Result<BadValues> {
        let names = self.table.columns(key)?;
        let numbers = blocks(&self.table.evaluate(self.table.keys(&names)?)?, self.table.rows())?;
        let mut is_seen = vec![false; numbers.len()];
        let repeats =
            |row: &usize| numbers[*row].is_some_and(|number| std::mem::replace(&mut is_seen[number as usize], true));
        let rows = (0..numbers.len()).filter(repeats).collect();
        let with = if names.len() > 1 { format!(" with its {}", listed(&as_strs(&names[1..]))) } else { String::new() };
        Ok(bad(names.first().map_or("", String::as_str), rows, format!("is{with} also in an earlier row")))
    }

    fn pattern(&self, wanted: &str, pattern: &str) -> Result<BadValues> {
        let (name, whole) = (self.table.column(wanted)?, regex(&format!("^(?:{pattern})$"))?);
        let rows = self.where_text(name, |text| text.is_some_and(|text| !whole.is_match(text)))?;
        Ok(bad(name, rows, format!("does not match {}", quoted(pattern))))
    }

    fn found_in(&self, wanted: &str, Reference { table, column }: &Reference, context: &Context) -> Result<BadValues> {
        let (name, other) = (self.table.column(wanted)?, context.table(table)?);
        let theirs = other
            .column(column.as_deref().unwrap_or(wanted))
            .map_err(|error| error.within(&format!("in {}", quoted(table))))?;
        let found = self.table.found_in(name, other, theirs)?;
        let rows = rows_where(&found, false).collect();
        Ok(bad(name, rows, format!("is no {} of {}", quoted(theirs), quoted(table))))
    }
}
