//! Loads the tables of one SQL database in one transaction, in the order of their foreign keys.

mod plan;
mod references;

pub(super) use references::Reference;

use self::plan::Plan;
use super::fit::{Field, Fitted};
use super::slot::Slot;
use super::{Destination, Load, Mode, RUNS};
use crate::database::{Kind, Server};
use crate::names::quoted;
use crate::{Error, Result};

/// How long a load waits for another, or for a lock that an application holds.
pub(super) const LOCK_SECONDS: u64 = 60;

/// A table as the server has it.
pub(super) struct Shape {
    /// Quoted, and the same however the job spells it.
    pub id: String,
    pub fields: Vec<Field>,
    /// Its primary key, and then its other unique indexes.
    pub uniques: Vec<Vec<String>>,
}

/// What differs between the servers.
pub(super) trait Session: Send {
    const SERVER: Server;

    /// Returns how many rows it changed.
    fn execute(&mut self, sql: &str) -> Result<usize>;

    /// Each row as text, with nothing for null.
    fn query(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Vec<String>>>;

    /// Starts the transaction, once no other run is loading any of these tables.
    fn begin(&mut self, tables: &[&str]) -> Result<()>;

    fn describe(&mut self, table: &str) -> Result<Option<Shape>>;

    /// The foreign keys from and to a table.
    fn references(&mut self, table: &str) -> Result<Vec<Reference>>;

    /// The type for a column of a new table.
    fn declare(&self, load: &Load, name: &str, kind: Kind) -> Result<String>;

    fn slot(field: &Field, own: Kind) -> Slot;

    /// The load's key and indexes are added here or in [`Self::finish`].
    fn create(&mut self, load: &Load, columns: &str) -> Result<()>;

    /// Makes an empty, temporary table with some columns of another.
    fn create_stage(&mut self, stage: &str, select: &str, unique: Option<&str>) -> Result<()>;

    /// Sends the rows by the server's bulk path.
    fn copy(&mut self, into: &str, load: &Load, rows: &Fitted) -> Result<()>;

    /// Runs a `MERGE` and returns the rows that it inserted and updated, if the server can do both for this table.
    fn merge(&mut self, _id: &str, _statement: &str) -> Result<Option<[usize; 2]>> {
        Ok(None)
    }

    /// After all rows are in.
    fn finish(&mut self, load: &mut Load, shape: &Shape, rows: &Fitted, is_new: bool) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    /// Runs statements as one, after the commit. The sooner it returns, the shorter the moment in which a kill
    /// makes a finished run look unfinished.
    fn settle(&mut self, statements: &str) -> Result<()>;

    fn has_rows(&mut self, from: &str) -> Result<bool> {
        Ok(!self.query(&format!("SELECT 1 FROM {from} LIMIT 1"), &[])?.is_empty())
    }
}

pub(super) struct Loader<S>(pub S);

impl<S: Session> Loader<S> {
    fn design(&self, load: &Load) -> Result<Vec<Field>> {
        load.kinds().map(|(name, kind)| Ok(Field::new(name, &self.0.declare(load, name, kind)?, false))).collect()
    }

    /// The table of tokens in the load's schema.
    fn runs(load: &Load) -> String {
        S::SERVER.split(&load.name).0.map_or(RUNS.to_owned(), |schema| format!("{schema}.{RUNS}"))
    }

    fn own_token(load: &Load) -> String {
        format!("{} WHERE token = '{}'", S::SERVER.quote_table(&Self::runs(load)), load.token)
    }

    /// Whether a run that was cut off has committed these rows, and the table has not been emptied since.
    fn is_repeat(&mut self, load: &Load, shape: &Shape) -> Result<bool> {
        let has_runs = load.mode.needs_token() && self.0.describe(&Self::runs(load))?.is_some();
        if !has_runs || !load.has_receipt() && !self.0.has_rows(&Self::own_token(load))? {
            return Ok(false);
        }
        let last = format!("SELECT 1 FROM {} LIMIT 1 OFFSET {}", shape.id, load.table.rows().saturating_sub(1));
        Ok(!self.0.query(&last, &[])?.is_empty())
    }

    /// The table, made if it is missing, and whether it was.
    fn provide(&mut self, load: &Load) -> Result<(Shape, bool)> {
        if load.mode.needs_token() && self.0.describe(&Self::runs(load))?.is_none() {
            let runs = S::SERVER.quote_table(&Self::runs(load));
            let made = self.0.execute(&format!("CREATE TABLE IF NOT EXISTS {runs} (token varchar(32) PRIMARY KEY)"));
            made.map_err(|error| {
                error.remedy(format!("check the schema and the user's rights; an owner can run CREATE TABLE {runs} (token varchar(32) PRIMARY KEY)"))
            })?;
        }
        if let Some(shape) = self.0.describe(&load.name)? {
            return Ok((shape, false));
        }
        load.check_mode(None)?;
        let declare = |field: &Field| {
            let required = if load.key.contains(&field.name) { " NOT NULL" } else { "" };
            format!("{} {}{required}", S::SERVER.quote(&field.name), field.declared)
        };
        self.0.create(load, &self.design(load)?.iter().map(declare).collect::<Vec<_>>().join(", "))?;
        let lost = || {
            Error::data(format!("the server changed the name {}", quoted(&load.name))).remedy("choose a shorter one")
        };
        Ok((self.0.describe(&load.name)?.ok_or_else(lost)?, true))
    }
}

impl<S: Session> Destination for Loader<S> {
    fn inspect(&mut self, loads: &[Load]) -> Result<()> {
        let inspect = |load: &Load| {
            let fields = match self.0.describe(&load.name)? {
                Some(shape) if self.is_repeat(load, &shape)? => shape.fields,
                Some(shape) => load.check_mode(Some(self.0.has_rows(&shape.id)?)).map(|()| shape.fields)?,
                None => load.check_mode(None).and_then(|()| self.design(load))?,
            };
            Fitted::new(load, S::SERVER, &fields, S::slot).map(drop)
        };
        Error::all(loads.iter().map(inspect)).map(drop)
    }

    fn stage(&mut self, loads: &mut [Load]) -> Result<()> {
        let mut names: Vec<_> = loads.iter().map(|load| load.name.as_str()).collect();
        names.sort_unstable();
        self.0.begin(&names)?;
        // MySQL commits at each new table, so all are made before any row changes.
        let shapes = loads.iter().map(|load| self.provide(load)).collect::<Result<Vec<_>>>()?;
        let (mut plans, mut references) = (Vec::<Plan>::new(), Vec::new());
        for (load, (shape, is_new)) in loads.iter_mut().zip(shapes) {
            if let Some(other) = plans.iter().find(|other| other.shape.id == shape.id) {
                return Err(Error::job(format!(
                    "{} and {} are one table",
                    quoted(&other.load.name),
                    quoted(&load.name)
                ))
                .remedy("stack their rows with `from`, and write that"));
            } else if self.is_repeat(load, &shape)? {
                load.note_repeat();
                continue;
            }
            let has_rows = self.0.has_rows(&shape.id)?;
            load.check_mode(Some(has_rows))?;
            let rows = Fitted::new(load, S::SERVER, &shape.fields, S::slot)?;
            load.note_columns(&rows, &shape.fields, has_rows);
            references.extend(self.0.references(&load.name)?);
            if load.mode.needs_token() {
                self.0.execute(&format!("DELETE FROM {}", Self::own_token(load)))?;
                self.0.execute(&format!(
                    "INSERT INTO {} (token) VALUES ('{}')",
                    S::SERVER.quote_table(&Self::runs(load)),
                    load.token
                ))?;
            }
            plans.push(Plan { load, shape, rows, is_new, has_rows, stage: None });
        }
        references.sort();
        references.dedup();
        let (session, mut plans) = (&mut self.0, references::parents_first(plans, &references));
        for (at, plan) in plans.iter_mut().enumerate() {
            plan.prepare(session, at, &references)?;
        }
        for plan in plans.iter_mut().rev().filter(|plan| plan.load.mode == Mode::Replace) {
            plan.delete_unused(session, &references)?;
        }
        for plan in &mut plans {
            plan.write(session)?;
        }
        references::check_before_deleting(session, &plans, &references)?;
        for plan in plans.iter_mut().rev() {
            plan.delete_rest(session)?;
            session.finish(plan.load, &plan.shape, &plan.rows, plan.is_new)?;
        }
        references::check_after(session, &plans, &references)
    }

    fn commit(&mut self, _: &mut [Load]) -> Result<()> {
        self.0.commit()
    }

    fn settle(&mut self, loads: &[Load]) {
        let deletes: Vec<_> = loads
            .iter()
            .filter(|load| load.mode.needs_token())
            .map(|load| format!("DELETE FROM {};", Self::own_token(load)))
            .collect();
        if !deletes.is_empty() {
            _ = self.0.settle(&deletes.concat());
        }
    }
}

/// Gathers the second cells of the rows that have the same first one.
pub(super) fn grouped(rows: Vec<Vec<String>>) -> Vec<Vec<String>> {
    rows.chunk_by(|a, b| a[0] == b[0]).map(|rows| rows.iter().map(|row| row[1].clone()).collect()).collect()
}

/// A name that no other index has, within every server's limit.
pub(super) fn index_name(table: &str, columns: &[String]) -> String {
    let whole = format!("{table}_{}", columns.join("_"));
    format!(
        "{}_{:06x}",
        &whole[..whole.floor_char_boundary(48)],
        xxhash_rust::xxh3::xxh3_64(format!("{table}{columns:?}").as_bytes()) >> 40
    )
}
