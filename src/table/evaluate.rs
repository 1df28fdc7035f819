//! Expressions and plans over a table. Only the columns that they name are read.

use std::sync::{Mutex, PoisonError};

use polars::polars_utils::arena::Arena;
use polars::prelude::*;
use polars_plan::plans::{ExprToIRContext, is_elementwise_rec, to_expr_ir};

use super::{BATCH_ROWS, Batch, ROW, Spelling, Store, Table, column};
use crate::Result;
use crate::parallel::in_turn;

/// A column without values, which keeps count of the rows of a plan that needs no other.
const BLANK: &str = "\0blank";

/// Some expressions' values for every row of a batch, named by their positions.
pub fn evaluate(frame: &DataFrame, exprs: &[Expr]) -> Result<DataFrame> {
    let plain = |expr: &Expr| frame.column(copied(expr)?).ok().cloned();
    let computed: Vec<_> = exprs.iter().filter(|expr| plain(expr).is_none()).cloned().collect();
    let mut computed = match computed.is_empty() {
        true => DataFrame::empty(),
        false => frame.clone().lazy().select(numbered(computed)).collect_with_engine(Engine::InMemory)?.unwrap_single(),
    }
    .into_columns()
    .into_iter();
    let columns = exprs.iter().filter_map(|expr| plain(expr).or_else(|| computed.next())).enumerate();
    let columns = columns.map(|(at, values)| stretched(values, frame.height()).with_name(at.to_string().into()));
    Ok(DataFrame::new(frame.height(), columns.collect())?)
}

/// Runs a plan whose result is small enough to hold.
pub fn collect(plan: LazyFrame) -> Result<DataFrame> {
    Ok(plan.collect_with_engine(Engine::Streaming)?.unwrap_single())
}

/// Whether it is sure that no row's value depends on another's.
pub(super) fn goes_by_row(expr: &Expr, schema: &Schema) -> bool {
    let mut arena = Arena::new();
    let node = to_expr_ir(expr.clone(), &mut ExprToIRContext::new(&mut arena, schema));
    node.is_ok_and(|node| is_elementwise_rec(node.node(), &arena))
}

/// The column that an expression gives as it is.
fn copied(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Column(name) => Some(name),
        Expr::Alias(inner, _) => copied(inner),
        _ => None,
    }
}

/// Named by their positions.
fn numbered(exprs: Vec<Expr>) -> Vec<Expr> {
    exprs.into_iter().enumerate().map(|(at, expr)| expr.alias(at.to_string())).collect()
}

/// A constant comes as one value.
fn stretched(values: Column, rows: usize) -> Column {
    if values.len() == rows { values } else { values.new_from_index(0, rows) }
}

fn blank(rows: usize) -> DataFrame {
    Column::new_scalar(BLANK.into(), Scalar::null(DataType::Null), rows).into_frame()
}

impl Table {
    pub(crate) fn from_plan(store: &Arc<Store>, mut plan: LazyFrame) -> Result<Self> {
        let empty = store.hold(DataFrame::empty_with_arc_schema(plan.collect_schema()?))?;
        let batches = Arc::new(Mutex::new(vec![Ok(empty)]));
        let (sink_store, sink_batches) = (store.clone(), batches.clone());
        let hold = PlanCallback::new(move |frame: DataFrame| {
            let batch = sink_store.hold(frame);
            let stop = batch.is_err();
            sink_batches.lock().unwrap_or_else(PoisonError::into_inner).push(batch);
            Ok(stop)
        });
        plan.sink_batches(hold, true, None)?.collect_with_engine(Engine::Streaming)?;
        let batches = std::mem::take(&mut *batches.lock().unwrap_or_else(PoisonError::into_inner));
        let planned = usize::from(batches.len() > 1);
        Self::from_batches(store, batches.into_iter().skip(planned).collect::<Result<_>>()?)
    }

    /// Runs a plan that was made from this table.
    pub(crate) fn derived(&self, plan: LazyFrame) -> Result<Self> {
        Ok(Self { traits: self.traits.clone(), ..Self::from_plan(&self.store, plan)? })
    }

    /// A plan over all columns, hidden ones too.
    pub(crate) fn plan(&self) -> Result<LazyFrame> {
        if self.schema.is_empty() {
            return Ok(blank(self.rows()).lazy());
        } else if self.batches.iter().all(Batch::is_at_hand) {
            return Ok(self.collect_all()?.lazy());
        }
        // The engine deals out the rows' numbers, and each run of those turns into the batches that start in it.
        let (table, firsts, schema) = (self.clone(), self.first_rows(), self.schema.clone());
        let load = move |numbers: DataFrame| {
            let start = numbers.column(ROW)?.idx()?.iter().flatten().next().unwrap_or(0) as usize;
            let [from, to] = [start, start + numbers.height()].map(|row| firsts.partition_point(|&first| first < row));
            let mut frame = DataFrame::empty_with_arc_schema(table.schema.clone());
            for batch in &table.batches[from..to] {
                frame.vstack_mut_owned(batch.study().map_err(std::io::Error::other)?)?;
            }
            Ok(frame)
        };
        let numbers = blank(self.rows()).lazy().with_row_index(ROW, None);
        Ok(numbers.map(load, OptFlags::STREAMING, Some(Arc::new(move |_: &Schema| Ok(schema.clone()))), None))
    }

    /// Only the columns that some expressions use, hidden or not.
    pub(crate) fn narrowed_for<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        let mut names = Vec::new();
        for node in exprs.into_iter().flatten() {
            match node {
                Expr::Column(name) if self.schema.contains(name) => names.push(name.as_str()),
                Expr::Column(_) | Expr::Selector(_) => return self.clone(),
                _ => {}
            }
        }
        self.narrowed(names)
    }

    /// The table that a lazy plan over the visible columns gives. Its rows no longer know their
    /// place in the source, so prefer [`Self::with_columns`] and [`Self::filter`].
    ///
    /// # Errors
    /// If the plan fails.
    pub fn transform(&self, plan: impl FnOnce(LazyFrame) -> LazyFrame) -> Result<Self> {
        self.derived(plan(self.narrowed(self.names()).plan()?))
    }

    /// Adds columns, or replaces those of the same name.
    ///
    /// # Errors
    /// If an expression fails.
    pub fn with_columns(&self, columns: Vec<Expr>) -> Result<Self> {
        if columns.is_empty() {
            return Ok(self.clone());
        }
        self.with_new(&self.computed(columns)?)
    }

    /// As [`Self::beside`], and the columns that are replaced lose the type that they had in a database too.
    pub(crate) fn with_new(&self, added: &Self) -> Result<Self> {
        let mut table = self.beside(added)?;
        table.traits.natives.retain(|name, _| !added.schema.contains(name));
        Ok(table)
    }

    /// A table of these columns alone, with a value for each row.
    pub(crate) fn computed(&self, columns: Vec<Expr>) -> Result<Self> {
        let names = columns.iter().map(|expr| expr.clone().meta().output_name()).collect::<PolarsResult<Vec<_>>>()?;
        let used = self.narrowed_for(&columns);
        if let Some(copies) = columns.iter().map(copied).collect::<Option<Vec<_>>>() {
            used.renamed(copies.into_iter().zip(names.iter().map(PlSmallStr::as_str)))
        } else if columns.iter().all(|expr| goes_by_row(expr, &used.schema)) {
            let compute = |frame: &DataFrame, _| {
                let mut values = evaluate(frame, &columns)?;
                values.set_column_names(&names)?;
                self.hold(values)
            };
            self.with_batches(used.survey(compute)?)
        } else {
            let plan = used.plan()?.with_columns(columns);
            self.derived(plan.select(names.iter().map(|name| column(name)).collect::<Vec<_>>()))
        }
    }

    /// With the columns of another table of as many rows. Those that they replace lose their spelling.
    pub(crate) fn beside(&self, other: &Self) -> Result<Self> {
        let (ours, theirs) = (self.first_rows(), other.first_rows());
        let cut = if ours == theirs { other.batches.clone() } else { other.cut_as(self)? };
        let batches = self.batches.iter().zip(&cut).map(|(ours, theirs)| ours.beside(theirs)).collect();
        let stale: Vec<_> = other.schema.iter_names().map(|name| Spelling::column(name)).collect();
        let stale = stale.iter().map(String::as_str).filter(|spelling| !other.schema.contains(spelling));
        Ok(self.with_batches(batches)?.dropped(stale))
    }

    /// Its rows in batches of the sizes that another table's have. Small ones are cut together, from one reading.
    fn cut_as(&self, other: &Self) -> Result<Vec<Batch>> {
        let (firsts, starts) = (self.first_rows(), other.first_rows());
        let cuts: Vec<_> = starts.into_iter().zip(&other.batches).map(|(start, batch)| (start, batch.rows)).collect();
        let cut = |cuts: &[(usize, usize)]| {
            let rows = self.rows_at(&firsts, cuts[0].0, cuts.iter().map(|(_, rows)| rows).sum())?;
            cuts.iter().map(|&(start, count)| self.hold(rows.slice((start - cuts[0].0) as i64, count))).collect()
        };
        let runs: Vec<_> = cuts.chunk_by(|a, b| a.0 / BATCH_ROWS == b.0 / BATCH_ROWS).collect();
        Ok(in_turn::<_, Vec<_>>(runs.into_iter(), cut)?.concat())
    }

    /// Keeps the rows for which the condition is true.
    ///
    /// # Errors
    /// If the condition fails.
    pub fn filter(&self, condition: Expr) -> Result<Self> {
        let is_true = |holds: &Column| match holds.dtype() {
            DataType::Null => Ok(BooleanChunked::full("".into(), false, holds.len())),
            _ => holds.bool()?.fill_null_with_values(false).map(|holds| holds.rechunk().into_owned()),
        };
        let used = self.narrowed_for([&condition]);
        if !goes_by_row(&condition, &used.schema) {
            return self.clone().keep_bits(is_true(&self.evaluate_by_row(condition)?)?.downcast_as_array().values());
        }
        let filter = |(batch, used): (&Batch, &Batch)| {
            let frame = used.study()?;
            let mask = is_true(&evaluate(&frame, std::slice::from_ref(&condition))?.columns()[0])?;
            // Holding a few rows of what has been read costs less than reading it again.
            let is_thinned = 2 * mask.num_trues() < batch.rows && !used.is_at_hand();
            let batch = if is_thinned && self.store.has_room(used.bytes()) {
                batch.beside(&self.hold(frame)?)
            } else {
                batch.clone()
            };
            batch.filtered(mask, &self.store)
        };
        self.with_batches(in_turn(self.batches.iter().zip(&used.batches), filter)?)
    }

    /// Evaluates expressions over the whole table, into memory. The columns are named by their positions.
    pub(crate) fn evaluate(&self, exprs: Vec<Expr>) -> Result<DataFrame> {
        let used = self.narrowed_for(&exprs);
        if exprs.iter().all(|expr| goes_by_row(expr, &used.schema)) {
            super::joined(used.survey(|frame, _| evaluate(frame, &exprs))?)
        } else {
            collect(used.plan()?.select(numbered(exprs)))
        }
    }

    /// As [`Self::evaluate`], with a value for every row even if that is one for all.
    pub(crate) fn evaluate_all_by_row(&self, exprs: Vec<Expr>) -> Result<DataFrame> {
        let columns = self.evaluate(exprs)?.into_columns().into_iter().map(|values| stretched(values, self.rows()));
        Ok(DataFrame::new(self.rows(), columns.collect())?)
    }

    pub(crate) fn evaluate_by_row(&self, expr: Expr) -> Result<Column> {
        Ok(self.evaluate_all_by_row(vec![expr])?.into_columns().remove(0))
    }
}
