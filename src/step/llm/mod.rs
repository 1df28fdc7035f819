//! Asks a language model about some rows. What it answers is input like any other: it can reach only the cells that
//! the job opens to it.

mod answers;
mod apply;
mod chat;
mod task;

use std::path::PathBuf;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use self::answers::Answers;
use self::chat::{Chat, Failure};
use self::task::{Record, Task};
use super::{BuiltIn, Reach, Step, ensure, ensure_some};
use crate::names::counted;
use crate::reject::rows_where;
use crate::{Context, Error, Result, Secret, Table, expr, http};

const MAX_CONCURRENCY: u8 = 64;

/// Holds the rows that it sends.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Llm {
    /// What to look for, in words.
    pub instructions: String,
    /// The only columns that are sent.
    pub columns: Vec<String>,
    /// A SQL condition on the only rows that are sent.
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// What the model is asked for.
    pub action: Ask,
    /// The columns that a repair may change. By default, all that are sent.
    pub change: Vec<String>,
    /// `false` only lists the repairs.
    pub apply: bool,
    /// Of an OpenAI-compatible service, as in `https://api.openai.com/v1`.
    pub base_url: String,
    /// As the service names it.
    pub model: String,
    /// Sent as a bearer token.
    pub api_key: Option<Secret>,
    /// The most rows that one run sends.
    pub max_rows: usize,
    /// The most tokens that one run uses, sent and received.
    pub max_tokens: Option<usize>,
    /// The most tokens in one reply.
    pub reply_tokens: usize,
    /// The rows in one request.
    pub batch_rows: usize,
    /// How many requests run at once.
    pub concurrency: u8,
    /// The file of answers. By default, one in Onefold's cache.
    pub cache: Option<PathBuf>,
    /// The steps to use instead, if the service fails.
    pub fallback: Fallback,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    /// New values for cells.
    #[default]
    Repair,
    /// Which rows are anomalies, in `is_outlier` and `outlier_reason`.
    Flag,
    /// Whether the two records of a consolidation's `review` are one, in `model_opinion` and `model_reason`.
    Review,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(from = "Vec<BuiltIn>")]
#[schemars(with = "Vec<BuiltIn>")]
pub struct Fallback(pub Vec<std::sync::Arc<dyn Step>>);

impl From<Vec<BuiltIn>> for Fallback {
    fn from(steps: Vec<BuiltIn>) -> Self {
        Self(steps.into_iter().map(Into::into).collect())
    }
}

impl Default for Llm {
    fn default() -> Self {
        Self {
            instructions: String::new(),
            columns: Vec::new(),
            condition: None,
            action: Ask::Repair,
            change: Vec::new(),
            apply: true,
            base_url: String::new(),
            model: String::new(),
            api_key: None,
            max_rows: 1000,
            max_tokens: None,
            reply_tokens: 4096,
            batch_rows: 20,
            concurrency: 4,
            cache: None,
            fallback: Fallback::default(),
        }
    }
}

impl Step for Llm {
    fn name(&self) -> &str {
        "llm"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(
            self.condition.as_deref().is_none_or(expr::goes_row_by_row)
                && self.fallback.0.iter().all(|step| step.reach() == Reach::Row),
        )
    }

    fn tables(&self) -> Vec<&str> {
        self.fallback.0.iter().flat_map(|step| step.tables()).collect()
    }

    fn side_tables(&self) -> Vec<String> {
        self.fallback.0.iter().flat_map(|step| step.side_tables()).collect()
    }

    fn lists_changes(&self) -> bool {
        self.action != Ask::Review
    }

    fn check(&self) -> Result<()> {
        let counts = [
            ("batch_rows", self.batch_rows),
            ("reply_tokens", self.reply_tokens),
            ("concurrency", self.concurrency.into()),
        ];
        let checks = [
            ensure(
                self.action == Ask::Review || !self.instructions.trim().is_empty(),
                "instructions",
                "is missing",
                "say what to look for",
            ),
            ensure_some(&self.columns, "columns"),
            ensure(!self.model.is_empty(), "model", "is missing", "name one that the service has"),
            ensure(
                !self.base_url.is_empty(),
                "base_url",
                "is missing",
                "name the service, as in https://api.openai.com/v1",
            )
            .and_then(|()| http::address(&self.base_url).map(drop)),
            ensure(
                self.action == Ask::Repair || self.change.is_empty(),
                "change",
                "serves `action: repair`",
                "remove it",
            ),
            ensure(self.action == Ask::Repair || self.apply, "apply", "serves `action: repair`", "remove it"),
            ensure(
                self.concurrency <= MAX_CONCURRENCY,
                "concurrency",
                "is too high",
                &format!("use at most {MAX_CONCURRENCY}"),
            ),
        ];
        let positive = counts.map(|(option, count)| ensure(count > 0, option, "is 0", "raise it"));
        let parts =
            self.condition.iter().map(|sql| expr::check(sql)).chain(self.fallback.0.iter().map(|step| step.check()));
        Error::all(checks.into_iter().chain(positive).chain(parts)).map(drop)
    }

    fn apply(&self, table: Table, context: &Context) -> Result<Table> {
        let task = Task::new(self, &table)?;
        let rows = self.selected(&table)?;
        let mut answers = Answers::open(self, &task, context)?;
        let (records, of_rows) = self.records(&table, &rows, &task, &answers)?;
        let open: Vec<_> = records.iter().filter(|record| answers.get(record).is_none()).collect();
        let (cached, sent) = (counted(records.len() - open.len(), "distinct row"), counted(open.len(), "distinct row"));
        if context.is_check {
            context.note(format!("would send {sent} to {}; {cached} answered before", self.model));
        } else {
            match Chat::new(self, &task)?.ask_all(&open, &mut answers) {
                Ok(tokens) => context.note(format!(
                    "sent {sent} to {}, for {}; {cached} answered before",
                    self.model,
                    counted(tokens, "token")
                )),
                Err(failure) => {
                    let row =
                        |record: &Record| of_rows.iter().position(|at| records[*at] == *record).map(|at| rows[at]);
                    return self.fall_back(failure, row, table, context);
                }
            }
        }
        let answered =
            rows.iter().zip(of_rows).filter_map(|(&row, at)| Some((row, &records[at], answers.get(&records[at])?)));
        apply::findings(self, &task, table, &answered.collect::<Vec<_>>(), context)
    }
}

impl Llm {
    fn selected(&self, table: &Table) -> Result<Vec<usize>> {
        let Some(sql) = &self.condition else { return Ok((0..table.rows()).collect()) };
        let name = format!("{}selected", crate::table::TEMPORARY);
        let marked = expr::apply(sql, table.clone(), |table, test| {
            table.with_columns(vec![expr::condition(sql, test, table)?.alias(&name)])
        })?;
        Ok(rows_where(marked.evaluate_by_row(crate::table::column(&name))?.bool()?, true).collect())
    }

    /// The distinct records of some rows, and each row's place among them. Stops as soon as too many are unanswered.
    fn records(
        &self,
        table: &Table,
        rows: &[usize],
        task: &Task,
        answers: &Answers,
    ) -> Result<(IndexSet<Record>, Vec<usize>)> {
        let (mut records, mut of_rows, mut open, mut first) = (IndexSet::new(), Vec::new(), 0, 0);
        for frame in table.frames() {
            let frame = frame?;
            let columns = task.sent.iter().map(|name| Table::written(&frame, name)).collect::<Result<Vec<_>>>()?;
            for row in rows[of_rows.len()..].iter().take_while(|&&row| row < first + frame.height()) {
                let (at, is_new) = records.insert_full(
                    columns.iter().map(|cells| cells.get(row - first).map(str::to_owned)).collect::<Record>(),
                );
                open += usize::from(is_new && answers.get(&records[at]).is_none());
                of_rows.push(at);
                if open > self.max_rows {
                    return Err(Error::data(format!(
                        "{} selected, and more than `max_rows: {}` would be sent",
                        counted(rows.len(), "row"),
                        self.max_rows
                    ))
                    .remedy("narrow `where`, or raise `max_rows`; nothing was sent")
                    .about("max_rows"));
                }
            }
            first += frame.height();
        }
        Ok((records, of_rows))
    }

    fn fall_back(
        &self,
        failure: Failure,
        row: impl Fn(&Record) -> Option<usize>,
        table: Table,
        context: &Context,
    ) -> Result<Table> {
        let error = match failure {
            Failure::Own(error) => return Err(error),
            Failure::Service(error) => error,
            Failure::Record(record, problem) => {
                let place = row(&record)
                    .map(|row| table.place_of(row))
                    .transpose()?
                    .map(|place| format!("{place}: "))
                    .unwrap_or_default();
                Error::data(format!("{place}{} {problem}", self.model))
                    .remedy("leave the row out with `where`, try another model, or name a `fallback`")
            }
        };
        if self.fallback.0.is_empty() {
            return Err(error);
        }
        let names: Vec<_> = self.fallback.0.iter().map(|step| step.name()).collect();
        context.note(format!(
            "used the fallback ({}) and nothing of the model's: {}",
            names.join(", "),
            error.message()
        ));
        let table = apply::without_findings(self.action, table)?;
        self.fallback
            .0
            .iter()
            .try_fold(table, |table, step| step.apply(table, context).map_err(|error| error.within("the fallback")))
    }
}
