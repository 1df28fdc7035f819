//! The table that passes from a source, through steps, to sinks.

mod arrange;
mod groups;
mod keys;
mod order;
mod place;
mod reduce;
mod report;
mod scratch;
mod spelling;
mod spill;
mod stack;
mod store;
mod traits;

use std::sync::{Arc, Mutex, PoisonError};

use polars::prelude::*;
use polars_arrow::bitmap::Bitmap;
use rayon::prelude::*;

pub(crate) use arrange::{gathered, gathered_rows};
pub(crate) use groups::{Groups, blank_nulls, first_rows, group_numbers, members, refined};
pub(crate) use order::{Frame, Order, Sequence};
pub use place::Provenance;
pub(crate) use place::{Origin, PLACE, Place, Places};
pub(crate) use report::{Block, Line, Page, Report, Totals};
pub(crate) use scratch::TEMPORARY;
pub use spelling::texts;
pub(crate) use spelling::{Spelling, escaped, hex};
pub(crate) use stack::{common_type, widen, widened};
pub(crate) use store::{Batch, Store};
pub(crate) use traits::{Convention, FooterTotal, RESPELLED, Traits};

use crate::names::{self, quoted};
use crate::{Error, Result};

/// Rows with named, typed columns, kept in batches that spill to disk past the memory budget.
///
/// Each method that returns a table runs its plan at once on Polars' streaming engine, so that a
/// later step cannot optimise a check or a count away. Unchanged columns are shared, not copied.
/// Hidden columns, whose names start with NUL, carry each row's place in its source.
#[derive(Clone)]
pub struct Table {
    schema: SchemaRef,
    /// Never empty.
    batches: Vec<Batch>,
    store: Arc<Store>,
    pub(crate) traits: Traits,
}

/// The rows of a batch that is cut from a larger frame.
pub(crate) const BATCH_ROWS: usize = 1 << 17;

/// A hidden column that numbers the rows while a step runs.
pub(crate) const ROW: &str = "\0row";

/// A column by its exact name. Polars' `col` would take `*` or `^a$` as a pattern.
pub(crate) fn column(name: &str) -> Expr {
    Expr::Column(name.into())
}

pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with('\0')
}

/// Some expressions' values for every row of a batch.
pub(crate) fn evaluate(frame: &DataFrame, exprs: &[Expr]) -> Result<DataFrame> {
    let values = frame.clone().lazy().select(numbered(exprs.to_vec())).collect_with_engine(Engine::InMemory)?;
    let columns = values.unwrap_single().into_columns().into_iter().map(|values| stretched(values, frame.height()));
    Ok(DataFrame::new(frame.height(), columns.collect())?)
}

/// Named by their positions.
fn numbered(exprs: Vec<Expr>) -> Vec<Expr> {
    exprs.into_iter().enumerate().map(|(at, expr)| expr.alias(at.to_string())).collect()
}

/// A constant comes as one value.
fn stretched(values: Column, rows: usize) -> Column {
    if values.len() == rows { values } else { values.new_from_index(0, rows) }
}

/// Runs a plan whose result is small enough to hold.
pub(crate) fn collect(plan: LazyFrame) -> Result<DataFrame> {
    Ok(plan.collect_with_engine(Engine::Streaming)?.unwrap_single())
}

impl Table {
    pub(crate) fn from_frame(store: &Arc<Store>, frame: DataFrame) -> Result<Self> {
        let starts = (0..frame.height().max(1)).step_by(BATCH_ROWS);
        Self::from_batches(store, in_turn(starts, |start| store.hold(frame.slice(start as i64, BATCH_ROWS)))?)
    }

    /// Takes one or more batches with the same columns, and widens those whose types differ.
    pub(crate) fn from_batches(store: &Arc<Store>, mut batches: Vec<Batch>) -> Result<Self> {
        let mut schema = batches[0].schema.clone();
        for batch in &batches {
            if batch.schema != schema {
                let common =
                    |((name, ours), theirs): ((&PlSmallStr, _), _)| Field::new(name.clone(), common_type(ours, theirs));
                schema = Arc::new(schema.iter().zip(batch.schema.iter_values()).map(common).collect());
            }
        }
        if batches.iter().any(|batch| batch.rows > 0) {
            batches.retain(|batch| batch.rows > 0);
        }
        let conform = |batch: Batch| {
            if batch.schema == schema {
                return Ok(batch);
            }
            let frame = batch.load()?;
            let columns = frame.columns().iter().zip(schema.iter_values()).map(|(column, dtype)| widen(column, dtype));
            store.hold(DataFrame::new(batch.rows, columns.collect::<Result<_>>()?)?)
        };
        let batches = in_order(batches.into_par_iter().map(conform))?;
        Ok(Self { schema, batches, store: store.clone(), traits: Traits::default() })
    }

    pub(crate) fn from_plan(store: &Arc<Store>, mut plan: LazyFrame) -> Result<Self> {
        let empty = store.hold(DataFrame::empty_with_arc_schema(plan.collect_schema()?))?;
        let batches = Arc::new(Mutex::new(Vec::new()));
        let (sink_store, sink_batches) = (store.clone(), batches.clone());
        let hold = PlanCallback::new(move |frame: DataFrame| {
            let batch = sink_store.hold(frame);
            let stop = batch.is_err();
            sink_batches.lock().unwrap_or_else(PoisonError::into_inner).push(batch);
            Ok(stop)
        });
        plan.sink_batches(hold, true, None)?.collect_with_engine(Engine::Streaming)?;
        let batches = std::mem::take(&mut *batches.lock().unwrap_or_else(PoisonError::into_inner));
        Self::from_batches(
            store,
            if batches.is_empty() { vec![empty] } else { batches.into_iter().collect::<Result<_>>()? },
        )
    }

    pub fn rows(&self) -> usize {
        self.batches.iter().map(|batch| batch.rows).sum()
    }

    /// About as much memory as its rows would take.
    pub(crate) fn bytes(&self) -> usize {
        self.batches.iter().map(|batch| batch.bytes).sum()
    }

    /// See [`Store::work_bytes`].
    pub(crate) fn work_bytes(&self) -> usize {
        self.store.work_bytes()
    }

    /// The names of the visible columns.
    pub fn names(&self) -> Vec<&str> {
        self.schema.iter_names().map(PlSmallStr::as_str).filter(|name| !is_hidden(name)).collect()
    }

    /// Every column's type, hidden ones included.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The exact name of a column, found regardless of letter case and outer spaces.
    ///
    /// # Errors
    /// If there is no such column, or only some files of a glob have it.
    pub fn column(&self, wanted: &str) -> Result<&str> {
        let name = self.any_column(wanted)?;
        match self.traits.partial.iter().find(|(partial, _)| partial == name) {
            None => Ok(name),
            Some((_, file)) => {
                Err(Error::data(format!("{file} has no column {}, though other files do", quoted(name)))
                    .remedy(format!(
                        "list its other headings under `aliases: {{{name}: [...]}}`, or none if it may be absent"
                    ))
                    .about(wanted))
            }
        }
    }

    /// As [`Self::column`], even if some files of a glob lack it.
    pub(crate) fn any_column(&self, wanted: &str) -> Result<&str> {
        if let Some((_, name, _)) = self.schema.get_full(wanted).filter(|_| !is_hidden(wanted)) {
            return Ok(name);
        }
        let names = self.names();
        names::find(&names, wanted)?.ok_or_else(|| names::unknown("column", wanted, &names))
    }

    pub(crate) fn columns(&self, wanted: &[String]) -> Result<Vec<String>> {
        Error::all(wanted.iter().map(|name| self.column(name).map(str::to_owned)))
    }

    /// As [`Self::columns`], with each once.
    pub(crate) fn distinct_columns(&self, wanted: &[String]) -> Result<Vec<String>> {
        Ok(self.columns(wanted)?.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect())
    }

    /// The name under which to store a new column: that of the column it replaces, if any.
    pub(crate) fn target(&self, wanted: &str) -> Result<String> {
        Ok(names::find(&self.names(), wanted)?.unwrap_or(wanted).to_owned())
    }

    pub(crate) fn set_convention(&mut self, convention: Convention) {
        self.traits.conventions = self.names().into_iter().map(|name| (name.to_owned(), convention)).collect();
    }

    /// What holds for all the columns of text that an expression uses.
    pub(crate) fn convention_of(&self, expr: &Expr) -> Convention {
        let names = expr.clone().meta().root_names();
        let texts = names.iter().filter(|name| self.schema.get(name).is_some_and(DataType::is_string));
        Convention::shared(texts.map(|name| self.traits.convention(name)))
    }

    pub(crate) fn dtype(&self, name: &str) -> Result<&DataType> {
        Ok(self.schema.try_get(name)?)
    }

    /// A plan over all columns, hidden ones too. The table must outlive it.
    pub(crate) fn plan(&self) -> Result<LazyFrame> {
        Batch::scan(&self.batches)
    }

    /// The table that a lazy plan over the visible columns gives. Its rows no longer know their
    /// place in the source, so prefer [`Self::with_columns`] and [`Self::filter`].
    ///
    /// # Errors
    /// If the plan fails.
    pub fn transform(&self, plan: impl FnOnce(LazyFrame) -> LazyFrame) -> Result<Self> {
        self.derived(plan(self.plan()?.select(self.names().into_iter().map(column).collect::<Vec<_>>())))
    }

    /// Adds columns, or replaces those of the same name.
    ///
    /// # Errors
    /// If an expression fails.
    pub fn with_columns(&self, columns: Vec<Expr>) -> Result<Self> {
        if columns.is_empty() {
            return Ok(self.clone());
        }
        let names = columns.iter().map(|expr| expr.clone().meta().output_name()).collect::<PolarsResult<Vec<_>>>()?;
        let stale = names
            .iter()
            .map(|name| Spelling::column(name))
            .filter(|spelling| !names.iter().any(|name| name == spelling));
        let mut table = self.derived(self.plan()?.with_columns(columns).drop(by_name(stale, false, false)))?;
        table.traits.natives.retain(|name, _| !names.iter().any(|replaced| replaced == name));
        Ok(table)
    }

    /// Keeps the rows for which the condition is true.
    ///
    /// # Errors
    /// If the condition fails.
    pub fn filter(&self, condition: Expr) -> Result<Self> {
        self.derived(self.plan()?.filter(condition))
    }

    /// The visible columns, all in memory.
    ///
    /// # Errors
    /// If a batch on disk cannot be read.
    pub fn collect(&self) -> Result<DataFrame> {
        Ok(self.collect_all()?.select(self.names())?)
    }

    pub(crate) fn collect_all(&self) -> Result<DataFrame> {
        Batch::join(&self.batches)
    }

    /// Evaluates expressions over the whole table, into memory.
    pub(crate) fn evaluate(&self, exprs: Vec<Expr>) -> Result<DataFrame> {
        if exprs.is_empty() {
            return Ok(DataFrame::empty());
        }
        collect(self.plan()?.select(numbered(exprs)))
    }

    /// One expression's value for every row, even if it is a constant.
    pub(crate) fn evaluate_by_row(&self, expr: Expr) -> Result<Column> {
        Ok(self.evaluate_all_by_row(vec![expr])?.remove(0))
    }

    pub(crate) fn evaluate_all_by_row(&self, exprs: Vec<Expr>) -> Result<Vec<Column>> {
        Ok(self.evaluate(exprs)?.into_columns().into_iter().map(|values| stretched(values, self.rows())).collect())
    }

    pub(crate) fn hold(&self, frame: DataFrame) -> Result<Batch> {
        self.store.hold(frame)
    }

    /// A table of the same run, with nothing else in common.
    pub(crate) fn fresh(&self, frame: DataFrame) -> Result<Self> {
        Self::from_frame(&self.store, frame)
    }

    /// Other rows of the same kind.
    pub(crate) fn with_batches(&self, batches: Vec<Batch>) -> Result<Self> {
        Ok(Self { traits: self.traits.clone(), ..Self::from_batches(&self.store, batches)? })
    }

    /// Runs a plan that was made from this table.
    pub(crate) fn derived(&self, plan: LazyFrame) -> Result<Self> {
        Ok(Self { traits: self.traits.clone(), ..Self::from_plan(&self.store, plan)? })
    }

    /// Keeps some columns, each under a new name, with what is known about them.
    pub(crate) fn project(self, columns: &[(String, String)]) -> Result<Self> {
        let mut pairs = self.with_spellings(columns);
        pairs.extend(self.schema.contains(PLACE).then(|| (PLACE.to_owned(), PLACE.to_owned())));
        let mut table = self.map(|frame, _| {
            let renamed = pairs.iter().map(|(old, new)| Ok(frame.column(old)?.clone().with_name(new.into())));
            Ok(DataFrame::new(frame.height(), renamed.collect::<Result<_>>()?)?)
        })?;
        table.traits = table.traits.renamed(columns);
        Ok(table)
    }

    pub(crate) fn select(self, names: &[impl AsRef<str>]) -> Result<Self> {
        self.project(&names.iter().map(|name| (name.as_ref().to_owned(), name.as_ref().to_owned())).collect::<Vec<_>>())
    }

    /// Keeps the rows whose item of `mask` is true.
    pub(crate) fn keep(self, mask: &[bool]) -> Result<Self> {
        self.keep_bits(&mask.into())
    }

    pub(crate) fn keep_bits(self, mask: &Bitmap) -> Result<Self> {
        if mask.unset_bits() == 0 {
            return Ok(self);
        }
        self.map(|frame, first| {
            Ok(frame.filter_seq(&BooleanChunked::from_bitmap("".into(), mask.clone().sliced(first, frame.height())))?)
        })
    }

    pub(crate) fn without_rows(&self) -> Result<Self> {
        let empty = Self::from_frame(&self.store, DataFrame::empty_with_arc_schema(self.schema.clone()))?;
        Ok(Self { traits: self.traits.clone(), ..empty })
    }

    /// At most `rows` rows, from `start` on.
    ///
    /// # Errors
    /// If a batch on disk cannot be read.
    pub fn slice(&self, start: usize, rows: usize) -> Result<Self> {
        let (end, mut batches) = (start.saturating_add(rows), self.without_rows()?.batches);
        for (batch, first) in self.batches.iter().zip(self.first_rows()) {
            match (start.max(first), end.min(first + batch.rows)) {
                (from, to) if from >= to => {}
                (from, to) if to - from == batch.rows => batches.push(batch.clone()),
                (from, to) => batches.push(self.hold(batch.load()?.slice((from - first) as i64, to - from))?),
            }
        }
        self.with_batches(batches)
    }

    /// One row, with its hidden columns.
    pub(crate) fn row(&self, row: usize) -> Result<DataFrame> {
        let firsts = self.first_rows();
        let at = firsts.partition_point(|&first| first <= row) - 1;
        Ok(self.batches[at].load()?.slice((row - firsts[at]) as i64, 1))
    }

    /// Changes every batch, in parallel. `change` also gets the number of the batch's first row.
    pub(crate) fn map(self, change: impl Fn(DataFrame, usize) -> Result<DataFrame> + Sync) -> Result<Self> {
        Ok(self.map_reporting(|frame, first| Ok((change(frame, first)?, ())))?.0)
    }

    /// As [`Self::map`], with a finding from each batch.
    pub(crate) fn map_reporting<T: Send>(
        self,
        change: impl Fn(DataFrame, usize) -> Result<(DataFrame, T)> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let firsts = self.first_rows();
        let changed = in_turn(self.batches.into_iter().zip(firsts), |(batch, first)| {
            let frame = batch.load()?;
            drop(batch);
            let (frame, finding) = change(frame, first)?;
            Ok((self.store.hold(frame)?, finding))
        });
        let (batches, findings) = changed?.into_iter().unzip();
        Ok((Self { traits: self.traits, ..Self::from_batches(&self.store, batches)? }, findings))
    }

    /// A finding from each batch, looked at in parallel.
    pub(crate) fn survey<T: Send>(&self, look: impl Fn(&DataFrame, usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        in_turn(self.batches.iter().zip(self.first_rows()), |(batch, first)| batch.look(|frame| look(frame, first)))
    }

    /// As [`Self::survey`], but only one column and its spelling are sure to be there.
    pub(crate) fn survey_of<T: Send>(
        &self,
        name: &str,
        look: impl Fn(&DataFrame, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.narrowed([name, &Spelling::column(name)]).survey(look)
    }

    /// Batches of one column and its spelling.
    pub(crate) fn frames_of(&self, name: &str) -> impl DoubleEndedIterator<Item = Result<DataFrame>> + use<> {
        self.narrowed([name, &Spelling::column(name)]).batches.into_iter().map(|batch| batch.load())
    }

    /// A view of those of the columns that it has, to survey or to map.
    fn narrowed<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let schema = Arc::new(names.into_iter().filter_map(|name| self.schema.get_field(name)).collect());
        let batches = self.batches.iter().map(|batch| batch.narrowed(&schema)).collect();
        Self { schema, batches, store: self.store.clone(), traits: Traits::default() }
    }

    pub(crate) fn frames(&self) -> impl ExactSizeIterator<Item = Result<DataFrame>> {
        self.batches.iter().map(Batch::load)
    }

    pub(crate) fn null_count(&self, name: &str) -> Result<usize> {
        Ok(self.survey_of(name, |frame, _| Ok(frame.column(name)?.null_count()))?.into_iter().sum())
    }

    /// The least and the greatest value, if the column has 64-bit integers.
    pub(crate) fn integer_range(&self, name: &str) -> Result<Option<(i64, i64)>> {
        let ranges =
            self.survey_of(name, |frame, _| Ok(frame.column(name)?.try_i64().and_then(|values| values.min_max())))?;
        Ok(ranges.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))))
    }

    fn first_rows(&self) -> Vec<usize> {
        self.batches.iter().scan(0, |next, batch| Some(std::mem::replace(next, *next + batch.rows))).collect()
    }
}

/// Works on the items in parallel, and gives the results or the first error in order.
///
/// There is one task for each thread. A thread that waits for Polars takes on other tasks meanwhile, and a task for
/// each item could nest until its stack overflowed.
pub(crate) fn in_turn<I: Send, T: Send>(
    items: impl ExactSizeIterator<Item = I> + Send,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (tasks, items) = (items.len().min(rayon::current_num_threads()), Mutex::new(Some(items.enumerate())));
    let items = || items.lock().unwrap_or_else(PoisonError::into_inner);
    let task = |_| {
        let next = std::iter::from_fn(|| items().as_mut()?.next());
        next.map(|(at, item)| (at, work(item).inspect_err(|_| *items() = None))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = (0..tasks).into_par_iter().flat_map_iter(task).collect();
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Collects parallel results so that the first error wins, whichever thread met one first.
pub(crate) fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}
