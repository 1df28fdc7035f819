//! The mistakes that show without any data, and the order in which tables can be made.

use std::collections::HashSet;

use super::{Job, Origin, TableSpec};
use crate::consolidate::SIDE_TABLES;
use crate::error::ensure;
use crate::names::{as_strs, listed, quoted, unknown};
use crate::{Error, OnError, Result};

/// The side table of the rows that `on_error: reject` set aside.
pub(crate) const REJECTS: &str = "rejects";

/// The side table of the cells that a model changed.
pub(crate) const CHANGES: &str = "changes";

/// The table that gives a table or a side table.
pub(crate) fn owner(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

impl Job {
    /// The tables that make these tables or side tables, and all that those are made from.
    pub(crate) fn needed<'a>(&'a self, tables: impl IntoIterator<Item = &'a str>) -> indexmap::IndexSet<&'a str> {
        let (mut found, mut pending) = (indexmap::IndexSet::new(), Vec::from_iter(tables));
        while let Some(name) = pending.pop().map(owner) {
            if let Some(table) = self.tables.get(name)
                && found.insert(name)
            {
                pending.extend(table.inputs());
            }
        }
        found
    }

    pub(crate) fn check(&self) -> Result<()> {
        let known = self.names();
        let known = as_strs(&known);
        let exist = |names: Vec<&str>| {
            Error::gather(
                names.into_iter().filter(|name| !known.contains(name)).map(|name| unknown("table", name, &known)),
            )
        };
        let mut checks = vec![ensure(
            !self.tables.is_empty(),
            "tables",
            "is missing or empty",
            "start the job with `tables:`, and name each table below it",
        )];
        for (name, table) in &self.tables {
            let origin = match &*table.origin {
                Origin::Read(read) => read.check(),
                Origin::From(tables) => ensure(!tables.is_empty(), "from", "is empty", "name a table"),
                Origin::Sql(sql) => sql.check(),
                Origin::Consolidate(consolidate) => consolidate.check(),
                Origin::Unreadable => Ok(()),
            };
            let named = ensure(
                !name.is_empty() && !name.contains('.'),
                name,
                "cannot name a table",
                "leave out the dot, which marks side tables",
            );
            let has_use = table.max_rejected.is_none() || table.on_error == OnError::Reject;
            let ceiling = ensure(has_use, "max_rejected", "serves `on_error: reject`", "set that too, or remove it");
            let of_origin = [ceiling, named, origin, exist(table.origin.inputs())]
                .map(|check| check.map_err(|error| table.origin.locate(error)));
            let of_steps = table.steps.iter().map(|step| {
                Error::all([
                    step.check(),
                    exist(step.tables())
                        .and_then(|()| exist(as_strs(&step.side_tables()).into_iter().take(1).collect())),
                ])
                .map(drop)
                .map_err(|error| step.locate(error))
            });
            let of_writes = table.writes.iter().map(|write| write.check().map_err(|error| write.locate(error)));
            checks.extend(
                of_origin
                    .into_iter()
                    .chain(of_steps)
                    .chain(of_writes)
                    .map(|check| check.map_err(|error| error.within(&format!("table {}", quoted(name))))),
            );
        }
        let pipes = self
            .tables
            .values()
            .filter(|table| matches!(&*table.origin, Origin::Read(read) if read.is_standard_input()));
        let twice = || {
            Error::job("standard input can be read only once").remedy("read it as one table, and use that with `from`")
        };
        checks.extend(pipes.skip(1).map(|table| Err(table.origin.locate(twice()))));
        checks.extend(self.charts.iter().map(|chart| exist(vec![&chart.table]).map_err(|error| chart.locate(error))));
        checks.push(self.waves().and_then(|_| self.check_increments()));
        Error::all(checks).map(drop)
    }

    /// Tables and side tables.
    pub(crate) fn names(&self) -> Vec<String> {
        let with_sides = |(name, table): (&String, &TableSpec)| {
            let consolidates = matches!(*table.origin, Origin::Consolidate(_) | Origin::Unreadable);
            let sides = std::iter::once(REJECTS)
                .chain(table.lists_changes().then_some(CHANGES))
                .chain(SIDE_TABLES.into_iter().filter(|_| consolidates));
            std::iter::once(name.clone()).chain(sides.map(|side| format!("{name}.{side}"))).collect::<Vec<_>>()
        };
        let mut names: Vec<_> = self.tables.iter().flat_map(with_sides).collect();
        names.sort_by_key(|name| name.contains('.'));
        names
    }

    /// Groups of tables, each of which needs only earlier groups.
    pub(crate) fn waves(&self) -> Result<Vec<Vec<&str>>> {
        let mut waiting: Vec<&str> = self.tables.keys().map(String::as_str).collect();
        let mut waves = Vec::new();
        while !waiting.is_empty() {
            let unmade: HashSet<_> = waiting.iter().copied().collect();
            let awaited =
                |name: &str| self.tables[name].inputs().into_iter().map(owner).find(|input| unmade.contains(input));
            let (ready, blocked): (Vec<&str>, Vec<&str>) = waiting.iter().partition(|name| awaited(name).is_none());
            if ready.is_empty() {
                let on_circle = std::iter::successors(Some(blocked[0]), |name| awaited(name))
                    .nth(blocked.len())
                    .unwrap_or(blocked[0]);
                let rest = std::iter::successors(awaited(on_circle), |name| awaited(name))
                    .take_while(|name| *name != on_circle);
                let circle: Vec<_> = std::iter::once(on_circle).chain(rest).collect();
                let error =
                    Error::job(format!("a table cannot be made from itself, as in the circle {}", listed(&circle)))
                        .remedy("put the later steps in a new table");
                return Err(self.tables[on_circle].origin.locate(error));
            }
            waves.push(ready);
            waiting = blocked;
        }
        Ok(waves)
    }
}
