//! Makes one table, and accounts for its rows.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use super::pruning::Uses;
use super::state::State;
use super::{Event, RunOptions, StepAccount, TableSummary, Usage, rejects};
use crate::consolidate::Insight;
use crate::context::Report;
use crate::job::{CHANGES, Origin, REJECTS};
use crate::names::quoted;
use crate::reject::{Change, Reject};
use crate::report::{Consolidation, Effect, Findings, SIDES};
use crate::source::Bookmark;
use crate::table::Store;
use crate::{Context, Error, ErrorKind, Job, Result, Table, TableSpec, caught};

/// A table, its side tables and its account.
pub struct Made {
    pub tables: Vec<(String, Table)>,
    pub summary: TableSummary,
    pub bookmark: Option<Bookmark>,
    pub findings: Findings,
}

pub struct Maker<'a> {
    pub job: &'a Job,
    pub uses: Uses<'a>,
    pub options: &'a RunOptions<'a>,
    pub store: &'a Arc<Store>,
    /// Those that are finished.
    pub tables: &'a HashMap<String, Table>,
    /// The names that the run asks for. Other side tables are not made.
    pub used: &'a HashSet<String>,
    pub state: Option<&'a State>,
    pub is_check: bool,
}

/// What has been done for one table so far.
struct Ledger<'a> {
    name: &'a str,
    spec: &'a TableSpec,
    steps: Vec<StepAccount>,
    rejects: Vec<Reject>,
    changes: Vec<Change>,
    findings: Findings,
    insight: Option<Insight>,
    bookmark: Option<Bookmark>,
}

impl Maker<'_> {
    pub fn make(&self, name: &str) -> Result<Made> {
        let spec = &self.job.tables[name];
        let (findings, is_reported) =
            (Findings { name: name.to_owned(), ..Findings::default() }, self.options.report.is_some());
        let mut ledger = Ledger {
            name,
            spec,
            steps: Vec::new(),
            rejects: Vec::new(),
            changes: Vec::new(),
            findings,
            insight: None,
            bookmark: None,
        };
        let mut tables = Vec::new();
        let inputs: Vec<_> = spec.origin.inputs().into_iter().map(|input| self.tables[input].clone()).collect();
        let rows_in = (!inputs.is_empty()).then(|| inputs.iter().map(Table::rows).sum());
        let origin = self.account(&mut ledger, spec.origin.name(), rows_in, |context| match &*spec.origin {
            Origin::Read(read) => read.read(context),
            Origin::From(_) => Table::stack(&inputs),
            Origin::Sql(sql) => sql.run(context),
            Origin::Consolidate(consolidate) => {
                let (golden, sides) = consolidate.run(context, |side| {
                    is_reported && SIDES.contains(&side) || self.used.contains(&format!("{name}.{side}"))
                })?;
                tables.extend(sides.into_iter().map(|(side, table)| (format!("{name}.{side}"), table)));
                Ok(golden)
            }
            Origin::Unreadable => Err(Error::job("the table has no origin")),
        });
        let mut table = origin.map_err(|error| spec.origin.locate(error))?;
        table.traits.report = None;
        if is_reported {
            ledger.findings.effects.push(self.traced(Effect::of_origin(&table, &inputs)?, &inputs, &table));
            let side =
                |side: &&str| tables.iter().find(|(ours, _)| *ours == format!("{name}.{side}")).map(|(_, table)| table);
            let sides: Vec<_> = SIDES.iter().filter_map(side).collect();
            ledger.findings.consolidation =
                ledger.insight.take().map(|insight| Consolidation::of(insight, &sides)).transpose()?;
        }
        drop(inputs);

        let mut errors = Vec::new();
        for step in &spec.steps {
            let columns_alone = step.keeps_columns().then(|| table.without_rows()).transpose()?;
            let before = is_reported.then(|| table.clone());
            let applied = self.account(&mut ledger, step.name(), Some(table.rows()), |context| {
                rejects::apply(&***step, table, context)
            });
            table = match (applied.map_err(|error| step.locate(error)), columns_alone) {
                (Ok(table), _) => table,
                // The later steps may have mistakes of their own, which show even without rows.
                (Err(error), Some(table)) if error.kind() == ErrorKind::Job => {
                    errors.push(error);
                    table
                }
                (Err(error), _) => return Err(error.after(errors)),
            };
            if let Some(before) = before {
                ledger.findings.effects.push(self.traced(
                    Effect::between(&before, &table, step.name())?,
                    &[before],
                    &table,
                ));
            }
        }
        Error::gather(errors)?;
        ledger.rejects.sort_by(|a, b| (&a.place.source, a.place.number).cmp(&(&b.place.source, b.place.number)));
        if is_reported {
            ledger.findings.add_rejects(&ledger.rejects);
        }
        tables.push((name.to_owned(), table));
        if spec.lists_changes() {
            tables.push((format!("{name}.{CHANGES}"), Table::from_frame(self.store, Change::frame(&ledger.changes)?)?));
        }
        tables.push((format!("{name}.{REJECTS}"), Table::from_frame(self.store, Reject::frame(&ledger.rejects)?)?));
        Ok(Made {
            tables,
            summary: TableSummary { name: name.to_owned(), steps: ledger.steps },
            bookmark: ledger.bookmark,
            findings: ledger.findings,
        })
    }

    fn traced(&self, effect: Effect, inputs: &[Table], result: &Table) -> Effect {
        if self.job.private.is_empty() { effect } else { effect.with_remade(inputs, result) }
    }

    /// `rows_in` is `None` for a source, which takes in what it gives out and rejects.
    fn account(
        &self,
        ledger: &mut Ledger,
        step: &str,
        rows_in: Option<usize>,
        work: impl FnOnce(&Context) -> Result<Table>,
    ) -> Result<Table> {
        let (name, start) = (ledger.name, Instant::now());
        let progress = |share| self.options.tell(Event::Advanced { table: name, share });
        let (TableSpec { steps, on_error, .. }, is_reported) = (ledger.spec, self.options.report.is_some());
        let since = self.state.and_then(|state| state.since(name)).filter(|_| ledger.steps.is_empty());
        // A report shows whole rows, and an incremental source remembers its columns' types. What else is read with
        // this context, such as a registry, is no concern of the steps.
        let is_source = matches!(*ledger.spec.origin, Origin::Read(_)) && ledger.steps.is_empty();
        let may_prune = is_source && !is_reported && since.is_none();
        let rows = ledger.steps.iter().map(|step| step.rows_in).chain(rows_in).max().unwrap_or(0);
        let ceiling = rejects::Ceiling { share: ledger.spec.max_rejected, earlier: &ledger.rejects, rows };
        let context = Context {
            may_reject: &|count, first, rows| ceiling.check(count, first, rows),
            is_for_workbook: self.uses.has_workbook(name) && ledger.steps.len() == steps.len(),
            reads: &|heading, sample| !may_prune || self.uses.reads(name, heading, sample),
            store: self.store,
            folder: &self.job.folder,
            tables: self.tables,
            on_error: *on_error,
            progress: &progress,
            since,
            is_check: self.is_check,
            is_reported,
            report: Report { bookmark: since.map(|since| since.last.clone()).unwrap_or_default(), ..Report::default() }
                .into(),
        };
        self.options.tell(Event::Started { table: name, step });
        let result = caught(|| work(&context));
        self.options.tell(Event::Finished { table: name });
        let place = format!("table {}, {step}", quoted(name));
        let table = result.map_err(|error| error.within(&place))?;

        let report = context.report.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (rows_out, rejected) = (table.rows(), report.rejects.len());
        let rows_in = rows_in.unwrap_or(rows_out + rejected);
        let within_ceiling = report.rejects.first().map_or(Ok(()), |first| ceiling.check(rejected, first, rows_in));
        let added = report.added.unwrap_or((rows_out + rejected).saturating_sub(rows_in));
        let removed = (rows_in + added).checked_sub(rows_out + rejected).ok_or_else(|| {
            Error::data(format!("{place}: {rows_out} rows came out of {rows_in} with {added} added"))
                .remedy("the step must count every row that it adds")
        })?;
        let seconds = start.elapsed().as_secs_f64();
        ledger.steps.push(StepAccount {
            step: step.to_owned(),
            rows_in,
            added,
            rows_out,
            removed,
            rejected,
            seconds,
            peak_memory_bytes: Usage::so_far(0).peak_memory_bytes,
            notes: report.notes,
        });
        ledger
            .steps
            .last()
            .into_iter()
            .for_each(|account| self.options.tell(Event::Accounted { table: name, account }));
        ledger.rejects.extend(report.rejects);
        ledger.changes.extend(report.changes);
        ledger.findings.inputs.extend(report.inputs);
        ledger.insight = report.insight;
        if since.is_some() {
            ledger.bookmark = Some(report.bookmark);
        }
        within_ceiling.map(|()| table).map_err(|error| error.within(&place))
    }
}
