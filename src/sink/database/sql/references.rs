//! Foreign keys: the order that they give the tables, and the orphans that a load must not leave.

use super::Session;
use super::plan::{Plan, equal, filled};
use crate::database::Server;
use crate::names::{as_strs, listed};
use crate::sink::database::Mode;
use crate::{Error, Result};

/// Its tables go by their ids.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub child: String,
    pub columns: Vec<String>,
    pub parent: String,
    pub parent_columns: Vec<String>,
}

impl Reference {
    /// From rows of a constraint's name, the child, one of its columns, the parent and its column.
    pub fn gather(rows: Vec<Vec<String>>) -> Vec<Self> {
        let reference = |rows: &[Vec<String>]| {
            let cells = |at: usize| rows.iter().map(|row| row[at].clone()).collect();
            Self { child: rows[0][1].clone(), columns: cells(2), parent: rows[0][3].clone(), parent_columns: cells(4) }
        };
        rows.chunk_by(|a, b| a[..2] == b[..2]).map(reference).collect()
    }

    /// Stops if a row of the child, as `c`, meets the condition.
    fn refuse<S: Session>(&self, session: &mut S, condition: &str) -> Result<()> {
        let columns: Vec<_> = self.columns.iter().map(|name| format!("c.{}", S::SERVER.quote(name))).collect();
        let orphans = session
            .query(&format!("SELECT {} FROM {} c WHERE {condition} LIMIT 1", columns.join(", "), self.child), &[])?;
        let Some(values) = orphans.first() else { return Ok(()) };
        let (names, values) = (listed(&as_strs(&self.columns)), listed(&as_strs(values)));
        Err(Error::data(format!(
            "the load would leave an orphan: {} has {names} = {values}, which {} would lack",
            self.child, self.parent
        ))
        .remedy("keep that row in the parent, or load both tables in one job; nothing was changed"))
    }
}

/// Tables in a circle keep the job's order.
pub fn parents_first<'a>(mut waiting: Vec<Plan<'a>>, references: &[Reference]) -> Vec<Plan<'a>> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let awaits = |plan: &Plan, reference: &Reference| {
            reference.child == plan.shape.id
                && reference.parent != plan.shape.id
                && waiting.iter().any(|other| other.shape.id == reference.parent)
        };
        let ready = waiting.iter().position(|plan| !references.iter().any(|reference| awaits(plan, reference)));
        ordered.push(waiting.remove(ready.unwrap_or(0)));
    }
    ordered
}

/// PostgreSQL checks for itself, but would follow `ON DELETE CASCADE` rather than refuse.
pub fn check_before_deleting<S: Session>(session: &mut S, plans: &[Plan], references: &[Reference]) -> Result<()> {
    let stale = |id: &str, alias: &str| plans.iter().find(|plan| plan.shape.id == id)?.stale(S::SERVER, alias);
    for reference in references.iter().filter(|_| S::SERVER == Server::Postgres) {
        let Some(leaving) = stale(&reference.parent, "p") else { continue };
        let refers = equal(S::SERVER, ["c", "p"], [&reference.columns, &reference.parent_columns]);
        let staying = stale(&reference.child, "c").map(|stale| format!(" AND NOT ({stale})")).unwrap_or_default();
        reference.refuse(
            session,
            &format!("EXISTS (SELECT 1 FROM {} p WHERE {refers} AND {leaving}){staying}", reference.parent),
        )?;
    }
    Ok(())
}

/// MySQL and SQLite load with their own checks off, which also keeps them from cascading.
pub fn check_after<S: Session>(session: &mut S, plans: &[Plan], references: &[Reference]) -> Result<()> {
    if S::SERVER == Server::Postgres {
        return session.execute("SET CONSTRAINTS ALL IMMEDIATE").map(drop);
    }
    let matters = |reference: &&Reference| {
        let may_remove = |plan: &Plan| matches!(plan.load.mode, Mode::Replace | Mode::Upsert);
        plans
            .iter()
            .any(|plan| plan.shape.id == reference.child || plan.shape.id == reference.parent && may_remove(plan))
    };
    for reference @ Reference { columns, parent, parent_columns, .. } in references.iter().filter(matters) {
        let refers = equal(S::SERVER, ["p", "c"], [parent_columns, columns]);
        reference.refuse(
            session,
            &format!("{} AND NOT EXISTS (SELECT 1 FROM {parent} p WHERE {refers})", filled(S::SERVER, "c", columns)),
        )?;
    }
    Ok(())
}
