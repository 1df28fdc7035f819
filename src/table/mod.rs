//! The table that passes from a source, through steps, to sinks.

mod arrange;
mod batch;
mod evaluate;
mod groups;
mod keys;
mod numbering;
mod order;
mod passes;
mod place;
mod reduce;
mod report;
mod scratch;
mod spelling;
mod spill;
mod stack;
mod store;
mod traits;

use polars::prelude::*;

pub(crate) use arrange::{gathered, gathered_rows};
pub(crate) use batch::{Batch, Pickable};
pub(crate) use evaluate::{collect, evaluate};
pub(crate) use groups::{Groups, blank_nulls};
pub(crate) use numbering::{Numbering, first_rows, group_numbers, is_parted, members, refined};
pub(crate) use order::{Frame, Order, Sequence};
pub use place::Provenance;
pub(crate) use place::{Origin, PLACE, Place, Places};
pub(crate) use report::{Block, Line, Page, Report, Totals};
pub(crate) use scratch::TEMPORARY;
pub use spelling::texts;
pub(crate) use spelling::{Spelling, escaped, hex};
pub(crate) use stack::{common_type, widen, widened};
pub(crate) use store::Store;
pub(crate) use traits::{Convention, FooterTotal, RESPELLED, Traits};

use crate::names::{self, quoted};
use crate::parallel::in_turn;
use crate::{Error, Result};

/// Rows with named, typed columns, kept in batches that spill to disk past the memory budget.
///
/// Each method that returns a table computes its values at once, so that a later step cannot optimise
/// a check or a count away. The columns that it does not use are neither copied nor read.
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

/// One or more frames below each other, without copying them.
fn joined(frames: Vec<DataFrame>) -> Result<DataFrame> {
    let mut frames = frames.into_iter();
    let mut whole = frames.next().unwrap_or_default();
    frames.try_for_each(|frame| whole.vstack_mut_owned(frame).map(drop))?;
    Ok(whole)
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
        } else {
            batches.truncate(1);
        }
        let conform = |batch: Batch| {
            let others = schema.iter().zip(batch.schema.iter_values()).filter(|((_, ours), theirs)| ours != theirs);
            let narrow = batch.narrowed(others.map(|((name, _), _)| name.as_str())).load()?;
            let widened = narrow.columns().iter().map(|values| widen(values, schema.try_get(values.name())?));
            Ok(batch.beside(&store.hold(DataFrame::new(batch.rows, widened.collect::<Result<_>>()?)?)?))
        };
        if batches.iter().any(|batch| batch.schema != schema) {
            batches = in_turn(batches.into_iter(), conform)?;
        }
        Ok(Self { schema, batches, store: store.clone(), traits: Traits::default() })
    }

    pub fn rows(&self) -> usize {
        self.batches.iter().map(|batch| batch.rows).sum()
    }

    /// About as much memory as its rows would take.
    pub(crate) fn bytes(&self) -> usize {
        self.batches.iter().map(Batch::bytes).sum()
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

    /// The visible columns, all in memory.
    ///
    /// # Errors
    /// If a batch on disk cannot be read.
    pub fn collect(&self) -> Result<DataFrame> {
        self.narrowed(self.names()).collect_all()
    }

    pub(crate) fn collect_all(&self) -> Result<DataFrame> {
        joined(in_turn(self.batches.iter(), Batch::load)?)
    }

    pub(crate) fn pickable(&self) -> Result<Pickable> {
        Ok(Pickable::new(self.collect_all()?, &self.store))
    }

    pub(crate) fn batches(&self) -> &[Batch] {
        &self.batches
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

    /// Keeps some columns, each under a new name, with what is known about them.
    pub(crate) fn project(self, columns: &[(String, String)]) -> Result<Self> {
        let mut pairs = self.with_spellings(columns);
        pairs.extend(self.schema.contains(PLACE).then(|| (PLACE.to_owned(), PLACE.to_owned())));
        let mut table = self.renamed(pairs.iter().map(|(old, new)| (old.as_str(), new.as_str())))?;
        table.traits = table.traits.renamed(columns);
        Ok(table)
    }

    pub(crate) fn select(self, names: &[impl AsRef<str>]) -> Result<Self> {
        self.project(&names.iter().map(|name| (name.as_ref().to_owned(), name.as_ref().to_owned())).collect::<Vec<_>>())
    }

    /// Exactly these columns, hidden or not, each under its new name.
    fn renamed<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let (mut positions, mut schema) = (Vec::new(), Schema::default());
        for (old, new) in pairs {
            let (at, _, dtype) = self.schema.try_get_full(old)?;
            if schema.insert(new.into(), dtype.clone()).is_some() {
                return Err(Error::job(format!("two columns would be named {}", quoted(new))).remedy("rename one"));
            }
            positions.push(at);
        }
        Ok(Self { traits: self.traits.clone(), ..self.arranged(&positions, schema) })
    }

    /// Those of the columns that it has, hidden or not, and nothing that is known about them.
    pub(crate) fn narrowed<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let schema: Schema = names.into_iter().filter_map(|name| self.schema.get_field(name)).collect();
        let positions: Vec<_> = schema.iter_names().filter_map(|name| self.schema.index_of(name)).collect();
        self.arranged(&positions, schema)
    }

    /// Without exactly these columns.
    fn dropped<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: PlHashSet<_> = names.into_iter().filter(|name| self.schema.contains(name)).collect();
        if names.is_empty() {
            return self;
        }
        let rest = self.narrowed(self.schema.iter_names().map(PlSmallStr::as_str).filter(|name| !names.contains(name)));
        Self { traits: self.traits, ..rest }
    }

    fn arranged(&self, positions: &[usize], schema: Schema) -> Self {
        let schema = Arc::new(schema);
        let batches = self.batches.iter().map(|batch| batch.arranged(positions, &schema)).collect();
        Self { schema, batches, store: self.store.clone(), traits: Traits::default() }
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
        self.rows_at(&self.first_rows(), row, 1)
    }

    /// `count` rows from `start` on, given [`Self::first_rows`].
    fn rows_at(&self, firsts: &[usize], start: usize, count: usize) -> Result<DataFrame> {
        let [from, to] = [start + 1, start + count.max(1)].map(|row| firsts.partition_point(|&first| first < row));
        let whole = joined(self.batches[from - 1..to].iter().map(Batch::load).collect::<Result<_>>()?)?;
        Ok(whole.slice((start - firsts[from - 1]) as i64, count))
    }

    fn first_rows(&self) -> Vec<usize> {
        self.batches.iter().scan(0, |next, batch| Some(std::mem::replace(next, *next + batch.rows))).collect()
    }
}
