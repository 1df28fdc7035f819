//! Loading without a transaction. The documents go to a collection of their own, which at the end is renamed over the
//! target, or merged into it by one command that the server carries through even if this process dies.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, Document, doc};
use mongodb::error::Result;
use mongodb::sync::Collection;
use xxhash_rust::xxh3::xxh3_64;

use super::edits::Edit;
use crate::database::mongodb::Connection;
use crate::sink::database::{Load, Mode, RUNS};

const UNDO_BATCH: usize = 10_000;

pub struct Stage {
    collection: Collection<Document>,
    target: String,
    /// Its entry among the runs, which says that the stage is complete.
    token: String,
    merges: bool,
    documents: u64,
}

fn prefix(target: &str) -> String {
    format!("_onefold_{:016x}_", xxh3_64(target.as_bytes()))
}

impl Stage {
    /// One that is to be renamed gets the target's options and indexes, and so refuses what the target would.
    pub fn new(connection: &Connection, load: &Load) -> Result<Self> {
        let (database, name) = (&connection.database, prefix(&load.name) + &ObjectId::new().to_hex());
        let merges = matches!(load.mode, Mode::Append | Mode::Upsert);
        let mut create = doc! { "create": &name };
        let listed = |command: Document| database.run_cursor_command(command).run()?.collect::<Result<Vec<Document>>>();
        let mut indexes = Vec::new();
        if !merges {
            let described = listed(doc! { "listCollections": 1, "filter": { "name": &load.name } })?;
            create.extend(
                described.iter().filter_map(|target| target.get_document("options").ok()).flat_map(Document::clone),
            );
            indexes = listed(doc! { "listIndexes": &load.name })?;
            indexes.retain(|index| index.get_str("name").ok() != Some("_id_") && !index.contains_key("clustered"));
        }
        database.run_command(create).run()?;
        let token = if load.mode.needs_token() { load.token.clone() } else { name.clone() };
        let stage =
            Self { collection: database.collection(&name), target: load.name.clone(), token, merges, documents: 0 };
        if !indexes.is_empty() {
            let made = database.run_command(doc! { "createIndexes": &name, "indexes": indexes }).run();
            made.inspect_err(|_| stage.discard())?;
        }
        Ok(stage)
    }

    pub fn add(&mut self, edits: Vec<Edit>) -> Result<()> {
        self.documents += edits.len() as u64;
        let staged = |edit: Edit| {
            if self.merges {
                doc! { "_id": edit.id, "new": edit.new, "old": edit.old }
            } else {
                edit.into_document()
            }
        };
        if edits.is_empty() {
            Ok(())
        } else {
            self.collection.insert_many(edits.into_iter().map(staged)).run().map(drop)
        }
    }

    pub fn target(&self) -> &str {
        &self.target
    }

    pub fn discard(&self) {
        _ = self.collection.drop().run();
    }

    /// `false` if a later run of the same table has taken the stage away.
    pub fn publish(&self, connection: &Connection) -> Result<bool> {
        if self.collection.count_documents(doc! {}).run()? != self.documents {
            return Ok(false);
        }
        let runs = connection.database.collection::<Document>(RUNS);
        let entry =
            doc! { "_id": &self.token, "table": &self.target, "stage": self.collection.name(), "merges": self.merges };
        runs.replace_one(doc! { "_id": &self.token }, entry).upsert(true).run()?;
        if self.collection.estimated_document_count().run()? == 0 && self.documents > 0 {
            return runs.delete_one(doc! { "_id": &self.token }).run().map(|_| false);
        }
        self.carry_out(connection).map(|()| true)
    }

    fn carry_out(&self, connection: &Connection) -> Result<()> {
        let forget = || connection.database.collection::<Document>(RUNS).delete_one(doc! { "_id": &self.token }).run();
        let done = if self.merges {
            self.merge("$new", "insert").and_then(|()| self.collection.drop().run())
        } else {
            let [from, to] =
                [self.collection.name(), &self.target].map(|name| format!("{}.{name}", connection.database.name()));
            connection
                .client
                .database("admin")
                .run_command(doc! { "renameCollection": from, "to": to, "dropTarget": true })
                .run()
                .map(drop)
        };
        match done {
            Err(refusal) if matches!(*refusal.kind, mongodb::error::ErrorKind::Command(_)) => {
                self.undo(connection)?;
                forget()?;
                self.discard();
                Err(refusal)
            }
            Ok(()) if self.token == self.collection.name() => forget().map(drop),
            done => done,
        }
    }

    /// Doing it twice changes nothing more.
    fn merge(&self, fields: &str, if_absent: &str) -> Result<()> {
        let stages = [
            doc! { "$match": { &fields[1..]: { "$ne": null } } },
            doc! { "$replaceWith": { "$mergeObjects": [{ "_id": "$_id" }, fields] } },
            doc! { "$merge": { "into": &self.target, "whenMatched": "merge", "whenNotMatched": if_absent } },
        ];
        self.collection.aggregate(stages).run().map(drop)
    }

    /// After a merge that the target's indexes or validator stopped half-way.
    fn undo(&self, connection: &Connection) -> Result<()> {
        if !self.merges {
            return Ok(());
        }
        let target = connection.database.collection::<Document>(&self.target);
        let mut added = self.collection.find(doc! { "old": null }).projection(doc! { "_id": 1 }).run()?;
        loop {
            let ids = added
                .by_ref()
                .take(UNDO_BATCH)
                .map(|edit| Ok(edit?.remove("_id").into()))
                .collect::<Result<Vec<Bson>>>()?;
            if ids.is_empty() {
                return self.merge("$old", "discard");
            }
            target.delete_many(doc! { "_id": { "$in": ids } }).run()?;
        }
    }

    /// Finishes the merges that earlier runs began, and drops their other stages.
    pub fn clear_up(connection: &Connection, target: &str) -> Result<()> {
        let (database, runs) = (&connection.database, connection.database.collection::<Document>(RUNS));
        for name in database.list_collection_names().run()?.iter().filter(|name| name.starts_with(&prefix(target))) {
            let (entry, collection) =
                (runs.find_one(doc! { "stage": name }).run()?, database.collection::<Document>(name));
            match entry.filter(|entry| entry.get_bool("merges").unwrap_or(false)) {
                Some(entry) => {
                    let token = entry.get_str("_id").unwrap_or_default().to_owned();
                    Self { collection, target: target.to_owned(), token, merges: true, documents: 0 }
                        .carry_out(connection)?;
                }
                None => {
                    runs.delete_one(doc! { "stage": name }).run()?;
                    collection.drop().run()?;
                }
            }
        }
        Ok(())
    }
}
