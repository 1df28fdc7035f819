//! The statements that load one table. Rows go straight in, unless they must be compared with those that are there.

use super::{Reference, Session, Shape};
use crate::database::{Kind, Server};
use crate::names::{as_strs, listed, quoted};
use crate::sink::database::fit::{Field, Fitted};
use crate::sink::database::slot::Slot;
use crate::sink::database::{Load, Mode};
use crate::{Error, Result};

pub struct Plan<'a> {
    pub load: &'a mut Load,
    pub shape: Shape,
    pub rows: Fitted,
    pub is_new: bool,
    pub has_rows: bool,
    pub stage: Option<Stage>,
}

/// A temporary table with the new rows.
pub struct Stage {
    name: String,
    /// The fields that tell which row there is which row here.
    key: Vec<String>,
}

/// `a.x = b.x AND ...`
pub fn equal(server: Server, [a, b]: [&str; 2], [ours, theirs]: [&[String]; 2]) -> String {
    let pair =
        |(ours, theirs): (&String, &String)| format!("{a}.{} = {b}.{}", server.quote(ours), server.quote(theirs));
    ours.iter().zip(theirs).map(pair).collect::<Vec<_>>().join(" AND ")
}

pub fn filled(server: Server, table: &str, columns: &[String]) -> String {
    columns.iter().map(|name| format!("{table}.{} IS NOT NULL", server.quote(name))).collect::<Vec<_>>().join(" AND ")
}

impl Plan<'_> {
    /// A table that others refer to is replaced row by row, so that deleting cascades into none of them.
    pub fn prepare<S: Session>(&mut self, session: &mut S, number: usize, references: &[Reference]) -> Result<()> {
        let (server, id, names) = (S::SERVER, &self.shape.id, self.rows.names());
        let stated: Vec<_> = self.load.key.iter().map(|name| self.rows.field(name).name.clone()).collect();
        let is_referred_to = references.iter().any(|reference| reference.parent == *id && reference.child != *id);
        let is_ours = |unique: &&Vec<String>| unique.iter().all(|name| names.contains(&name.as_str()));
        let key = match self.load.mode {
            Mode::Upsert => Some(&stated),
            Mode::Replace if is_referred_to => {
                let referred = references
                    .iter()
                    .filter(|reference| reference.parent == *id)
                    .map(|reference| &reference.parent_columns);
                let keys = referred.chain([&stated]).chain(&self.shape.uniques).filter(is_ours);
                keys.into_iter().find(|key| !key.is_empty())
            }
            _ => None,
        };
        let Some(key) = key.filter(|_| self.has_rows).cloned() else { return Ok(()) };

        let (columns, is_among) =
            (server.quote_all(&key), |unique: &Vec<String>| unique.iter().all(|name| key.contains(name)));
        if !self.shape.uniques.iter().any(is_among) {
            let repeats = format!(
                "SELECT {columns} FROM {id} WHERE {} GROUP BY {columns} HAVING count(*) > 1 LIMIT 1",
                filled(server, id, &key)
            );
            if let Some(values) = session.query(&repeats, &[])?.first() {
                let problem =
                    format!("{} has the key {} more than once", quoted(&self.load.name), listed(&as_strs(values)));
                return Err(Error::data(problem).remedy("remove the repeats there, or add columns to `key`"));
            }
        }
        let name = format!("onefold_stage_{number}");
        let is_indexed = self.shape.uniques.iter().any(|unique| unique.len() == key.len() && is_among(unique));
        let select = format!("SELECT {} FROM {id} LIMIT 0", server.quote_all(&names));
        session.create_stage(&name, &select, is_indexed.then_some(&columns))?;
        session.copy(&name, self.load, &self.rows)?;
        if server == Server::Postgres {
            session.execute(&format!("ANALYZE {name} ({columns})"))?;
        }
        if self
            .rows
            .fields
            .iter()
            .zip(&self.rows.slots)
            .any(|(field, slot)| key.contains(&field.name) && slot.kind() == Kind::Text)
        {
            let theirs = key.iter().map(|name| format!("{id}.{}", server.quote(name))).collect::<Vec<_>>().join(", ");
            let twins = format!(
                "SELECT {theirs} FROM {id} JOIN {name} ON {} GROUP BY {theirs} HAVING count(*) > 1 LIMIT 1",
                equal(server, [id, &name], [&key, &key])
            );
            if let Some(values) = session.query(&twins, &[])?.first() {
                let problem = format!(
                    "two rows have keys that {} takes for one, {}",
                    quoted(&self.load.name),
                    listed(&as_strs(values))
                );
                return Err(
                    Error::data(problem).remedy("give the key one letter case with `clean_text`, and then `dedupe`")
                );
            }
        }
        self.stage = Some(Stage { name, key });
        Ok(())
    }

    /// The condition on the rows of `alias` that a replacement does not have, if it goes row by row.
    pub fn stale(&self, server: Server, alias: &str) -> Option<String> {
        let Stage { name, key } = self.stage.as_ref().filter(|_| self.load.mode == Mode::Replace)?;
        Some(format!("NOT EXISTS (SELECT 1 FROM {name} WHERE {})", equal(server, [name, alias], [key, key])))
    }

    /// Old rows go first where they can, since a new row may need a unique value of theirs.
    pub fn delete_unused<S: Session>(&mut self, session: &mut S, references: &[Reference]) -> Result<()> {
        let id = &self.shape.id;
        let (own, others): (Vec<_>, Vec<_>) =
            references.iter().filter(|reference| reference.parent == *id).partition(|reference| reference.child == *id);
        if !self.has_rows || self.stage.is_some() && !own.is_empty() {
            return Ok(());
        }
        let unused = others.iter().map(|Reference { child, columns, parent_columns, .. }| {
            format!(
                "NOT EXISTS (SELECT 1 FROM {child} WHERE {})",
                equal(S::SERVER, [child, id], [columns, parent_columns])
            )
        });
        let conditions: Vec<_> = self.stale(S::SERVER, id).into_iter().chain(unused).collect();
        let filter = if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) };
        self.load.changes.deleted = session.execute(&format!("DELETE FROM {id}{filter}"))?;
        if self.stage.is_none() && !others.is_empty() && session.has_rows(id)? {
            let problem = format!(
                "rows of {} refer to those of {}, which have no key to be found by",
                others[0].child,
                quoted(&self.load.name)
            );
            return Err(Error::data(problem).remedy("name the columns that identify a row in `key`"));
        }
        Ok(())
    }

    pub fn write<S: Session>(&mut self, session: &mut S) -> Result<()> {
        let (server, id, total) = (S::SERVER, &self.shape.id, self.rows.table.rows());
        let Some(Stage { name: stage, key }) = &self.stage else {
            self.load.changes.inserted = total;
            return session.copy(id, self.load, &self.rows);
        };
        let same_key = equal(server, [id, stage], [key, key]);
        let columns = self.rows.table.names().into_iter().zip(&self.rows.fields).zip(&self.rows.slots);
        let values: Vec<_> = columns.filter(|((_, field), _)| !key.contains(&field.name)).collect();
        let compared = values.iter().filter(|((name, _), _)| self.load.is_compared(name));
        let differences: Vec<_> =
            compared.map(|((_, field), slot)| differs(server, [id, stage], field, slot)).collect();
        let assign = |((_, field), _): &((&str, &Field), &Slot)| {
            let name = server.quote(&field.name);
            if server == Server::MySql {
                format!("{id}.{name} = {stage}.{name}")
            } else {
                format!("{name} = {stage}.{name}")
            }
        };
        let (set, changed) = (values.iter().map(assign).collect::<Vec<_>>().join(", "), differences.join(" OR "));
        let names = server.quote_all(&self.rows.names());
        let overriding = if server == Server::Postgres { " OVERRIDING SYSTEM VALUE" } else { "" };
        let staged: Vec<_> = self.rows.names().iter().map(|name| format!("{stage}.{}", server.quote(name))).collect();
        let if_changed = if differences.is_empty() {
            String::new()
        } else {
            format!("WHEN MATCHED AND ({changed}) THEN UPDATE SET {set}")
        };
        let merge = format!(
            "MERGE INTO {id} USING {stage} ON {same_key} {if_changed} WHEN NOT MATCHED THEN INSERT ({names}){overriding} VALUES ({})",
            staged.join(", ")
        );
        let [inserted, updated] = if let Some(counts) = session.merge(id, &merge)? {
            counts
        } else {
            // SQLite's tables may be declared to pass over a conflict.
            let strictly = if server == Server::Sqlite { " OR ABORT" } else { "" };
            let updated = match server {
                _ if differences.is_empty() => 0,
                Server::MySql => {
                    session.execute(&format!("UPDATE {id} JOIN {stage} ON {same_key} SET {set} WHERE {changed}"))?
                }
                _ => session.execute(&format!(
                    "UPDATE{strictly} {id} SET {set} FROM {stage} WHERE {same_key} AND ({changed})"
                ))?,
            };
            let new = format!("SELECT {names} FROM {stage} WHERE NOT EXISTS (SELECT 1 FROM {id} WHERE {same_key})");
            [session.execute(&format!("INSERT{strictly} INTO {id} ({names}){overriding} {new}"))?, updated]
        };
        let changes = &mut self.load.changes;
        (changes.inserted, changes.updated, changes.unchanged) =
            (inserted, updated, total.saturating_sub(inserted + updated));
        Ok(())
    }

    pub fn delete_rest<S: Session>(&mut self, session: &mut S) -> Result<()> {
        if let Some(stale) = self.stale(S::SERVER, &self.shape.id) {
            self.load.changes.deleted += session.execute(&format!("DELETE FROM {} WHERE {stale}", self.shape.id))?;
        }
        Ok(())
    }
}

/// Text is compared byte by byte, whatever its collation, and so are the types that have no equality.
fn differs(server: Server, tables: [&str; 2], field: &Field, slot: &Slot) -> String {
    let [old, new] = tables.map(|table| format!("{table}.{}", server.quote(&field.name)));
    match (server, matches!(slot.kind(), Kind::Text | Kind::Bytes)) {
        (Server::MySql, true) => format!("NOT (CAST({old} AS BINARY) <=> CAST({new} AS BINARY))"),
        (Server::MySql, false) => format!("NOT ({old} <=> {new})"),
        (Server::Postgres, true) => format!("{old}::text COLLATE \"C\" IS DISTINCT FROM {new}::text"),
        (Server::Postgres, false) => format!("{old} IS DISTINCT FROM {new}"),
        _ => format!("{old} COLLATE BINARY IS NOT {new}"),
    }
}
