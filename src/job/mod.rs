//! A job: named tables, each with an origin, steps and destinations. It knows no data.

mod check;
mod de;
mod increments;
mod node;
mod parse;
mod schema;
mod variables;

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use check::{CHANGES, REJECTS, owner};
pub use schema::{plain_schema, schema};
pub use variables::Variables;

use self::node::Node;
use crate::consolidate::Consolidate;
use crate::names::as_strs;
use crate::secrets::Secrets;
use crate::sink::Write;
use crate::source::Read;
use crate::sql::Sql;
use crate::{Chart, Error, OnError, Result, Share, Step};

#[derive(Clone)]
pub struct Job {
    /// Where relative paths start.
    pub(crate) folder: PathBuf,
    pub(crate) tables: IndexMap<String, TableSpec>,
    /// The job file's path and text, if there is one.
    pub(crate) file: Option<(PathBuf, String)>,
    pub(crate) charts: Vec<Located<Chart>>,
    /// Columns whose values stay out of the report.
    pub(crate) private: Vec<String>,
    /// Where incremental sources keep their bookmarks. By default, beside the job file.
    state: Option<PathBuf>,
    secrets: Secrets,
}

/// How to make one table, and where to put it.
#[derive(Clone)]
pub struct TableSpec {
    pub(crate) origin: Located<Origin>,
    pub(crate) steps: Vec<Located<Arc<dyn Step>>>,
    pub(crate) writes: Vec<Located<Write>>,
    pub(crate) on_error: OnError,
    pub(crate) max_rejected: Option<Share>,
}

#[derive(Clone)]
pub(crate) enum Origin {
    Read(Box<Read>),
    From(Vec<String>),
    Sql(Sql),
    Consolidate(Box<Consolidate>),
    /// Stands in for one with a mistake, while the rest of the job file is checked.
    Unreadable,
}

/// A part of a job, with the part of the job file that it came from.
#[derive(Clone)]
pub(crate) struct Located<T> {
    value: T,
    node: Option<Node>,
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self { value, node: None }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Located<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Located<T> {
    /// Points the error at its subject in this part of the job file, or else at the part.
    pub fn locate(&self, error: Error) -> Error {
        let Some(node) = &self.node else { return error };
        error.each(|problem| {
            let span = problem.subject.as_deref().and_then(|subject| node.find(subject));
            problem.span.get_or_insert(span.unwrap_or_else(|| node.span.clone()));
        })
    }
}

impl Job {
    /// A job with no tables, whose relative paths start at `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            tables: IndexMap::new(),
            file: None,
            charts: Vec::new(),
            private: Vec::new(),
            state: None,
            secrets: Secrets::default(),
        }
    }

    /// Reads a job file.
    ///
    /// # Errors
    /// With every mistake that shows without the data.
    pub fn load(path: impl AsRef<Path>, variables: &Variables) -> Result<Self> {
        let path = path.as_ref();
        parse::job(path, parse::read_text(path)?, variables)
    }

    /// Adds a table, or replaces the one of that name.
    #[must_use]
    pub fn table(mut self, name: &str, table: TableSpec) -> Self {
        self.tables.insert(name.to_owned(), table);
        self
    }

    /// Adds a chart to the report.
    #[must_use]
    pub fn chart(mut self, chart: Chart) -> Self {
        self.charts.push(chart.into());
        self
    }

    /// Keeps a column's values out of the report.
    #[must_use]
    pub fn private(mut self, column: &str) -> Self {
        self.private.push(column.to_owned());
        self
    }

    /// Names the file in which incremental sources keep their bookmarks.
    #[must_use]
    pub fn state(self, path: impl Into<PathBuf>) -> Self {
        Self { state: Some(path.into()), ..self }
    }

    /// A table of the job, to add steps of your own to.
    pub fn table_spec(&self, name: &str) -> Option<TableSpec> {
        self.tables.get(name).cloned()
    }

    /// Gives each problem its line of the job file, and takes the secrets out.
    pub(crate) fn present(&self, error: Error) -> Error {
        let masked = self.file.as_ref().map(|(path, text)| (path, self.secrets.mask(text)));
        error.each(|problem| {
            problem.message = self.secrets.mask(&problem.message);
            problem.remedy = problem.remedy.as_deref().map(|remedy| self.secrets.mask(remedy));
            if let (Some((path, text)), Some(span)) = (&masked, &problem.span) {
                problem.excerpt = node::excerpt(path, text, span);
            }
        })
    }
}

impl TableSpec {
    fn new(origin: Located<Origin>) -> Self {
        Self { origin, steps: Vec::new(), writes: Vec::new(), on_error: OnError::Stop, max_rejected: None }
    }

    /// From a path, or from a [`Read`] with more options.
    pub fn read(read: impl Into<Read>) -> Self {
        Self::new(Origin::Read(Box::new(read.into())).into())
    }

    /// From other tables, stacked by column name.
    pub fn from_tables(tables: &[&str]) -> Self {
        Self::new(Origin::From(tables.iter().map(|&name| name.to_owned()).collect()).into())
    }

    /// From a `SELECT` over other tables.
    pub fn sql(query: &str) -> Self {
        Self::new(Origin::Sql(query.to_owned().into()).into())
    }

    pub fn consolidate(consolidate: Consolidate) -> Self {
        Self::new(Origin::Consolidate(Box::new(consolidate)).into())
    }

    #[must_use]
    pub fn step(mut self, step: impl Step + 'static) -> Self {
        self.steps.push((Arc::new(step) as Arc<dyn Step>).into());
        self
    }

    /// To a path, or to a [`Write`] with more options.
    #[must_use]
    pub fn write(mut self, write: impl Into<Write>) -> Self {
        self.writes.push(write.into().into());
        self
    }

    #[must_use]
    pub fn on_error(self, on_error: OnError) -> Self {
        Self { on_error, ..self }
    }

    /// Past this share of its rows, rejects stop the run.
    #[must_use]
    pub fn max_rejected(self, share: Share) -> Self {
        Self { max_rejected: Some(share), ..self }
    }

    pub(crate) fn consolidation(&self) -> Option<&Consolidate> {
        if let Origin::Consolidate(consolidate) = &*self.origin { Some(consolidate) } else { None }
    }

    /// All the words in the options of its origin and of each step, if they come from a job file.
    pub(crate) fn wordings(&self) -> Vec<Option<String>> {
        std::iter::once(&self.origin.node)
            .chain(self.steps.iter().map(|step| &step.node))
            .map(|node| node.as_ref().map(Node::wording))
            .collect()
    }

    pub(crate) fn lists_changes(&self) -> bool {
        self.steps.iter().any(|step| step.lists_changes())
    }

    /// The tables and side tables that this one is made from.
    pub(crate) fn inputs(&self) -> Vec<&str> {
        self.origin.inputs().into_iter().chain(self.steps.iter().flat_map(|step| step.tables())).collect()
    }

    /// The inputs, and the side tables that steps use as well.
    pub(crate) fn uses(&self) -> Vec<String> {
        self.inputs()
            .into_iter()
            .map(str::to_owned)
            .chain(self.steps.iter().flat_map(|step| step.side_tables()))
            .collect()
    }
}

impl Origin {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Read(_) | Self::Unreadable => "read",
            Self::From(_) => "from",
            Self::Sql(_) => "sql",
            Self::Consolidate(_) => "consolidate",
        }
    }

    pub fn inputs(&self) -> Vec<&str> {
        match self {
            Self::Read(_) | Self::Unreadable => Vec::new(),
            Self::From(tables) => as_strs(tables),
            Self::Sql(sql) => as_strs(sql.tables()),
            Self::Consolidate(consolidate) => as_strs(&consolidate.sources),
        }
    }
}
