//! MongoDB as a destination: in one transaction where the server has them and the load fits in one, and else by stages.

mod document;
mod edits;
mod staging;

use mongodb::IndexModel;
use mongodb::bson::{Bson, Document, doc};
use mongodb::error::{ErrorKind, TRANSIENT_TRANSACTION_ERROR};
use mongodb::options::IndexOptions;
use mongodb::sync::{ClientSession, Collection};

use self::document::Documents;
use self::edits::{Edit, Editor};
use self::staging::Stage;
use super::{Changes, Destination, Load, Mode, RUNS};
use crate::database::DatabaseUrl;
use crate::database::mongodb::{Connection, connect};
use crate::names::quoted;
use crate::{Error, Result};

/// A server gives a transaction a minute, so none is tried for more.
const MOST_IN_TRANSACTION: usize = 500_000;

const TOO_LARGE_FOR_CACHE: i32 = 388;

/// The entry among the runs that names the session of the latest transaction on a collection.
fn session_entry(load: &Load) -> Document {
    doc! { "_id": format!("session {}", load.name) }
}

pub(super) struct Loader {
    url: DatabaseUrl,
    connection: Connection,
    transaction: Option<ClientSession>,
    stages: Vec<Stage>,
    /// New collections, which are dropped unless they get their documents.
    made: Vec<Collection<Document>>,
}

/// One load that has something to do.
struct Plan<'a> {
    load: &'a mut Load,
    documents: Documents,
    target: Collection<Document>,
}

impl Loader {
    pub fn connect(url: &DatabaseUrl) -> Result<Self> {
        Ok(Self {
            url: url.clone(),
            connection: connect(url)?,
            transaction: None,
            stages: Vec::new(),
            made: Vec::new(),
        })
    }

    fn refused(&self, cause: mongodb::error::Error) -> Error {
        match &*cause.kind {
            ErrorKind::Command(refusal) => self.url.refused(&refusal.message),
            ErrorKind::InsertMany(refusals) if let Some([first, ..]) = refusals.write_errors.as_deref() => {
                self.url.refused(&first.message)
            }
            other => self.url.refused(other),
        }
    }

    fn runs(&self) -> Collection<Document> {
        self.connection.database.collection(RUNS)
    }

    /// The load's documents, and whether its collection exists. `None` if a run that was cut off has loaded them.
    fn examine(&self, load: &Load) -> Result<Option<(Documents, bool)>> {
        let (database, target) =
            (&self.connection.database, self.connection.database.collection::<Document>(&load.name));
        let look = || {
            let exists = !database.list_collection_names().filter(doc! { "name": &load.name }).run()?.is_empty();
            let is_repeat = load.mode.needs_token()
                && (load.has_receipt() || self.runs().find_one(doc! { "_id": &load.token }).run()?.is_some())
                && target.count_documents(doc! {}).run()? >= load.table.rows() as u64;
            Ok((exists, is_repeat, target.find_one(doc! {}).run()?))
        };
        let (exists, is_repeat, sample) = look().map_err(|cause| self.refused(cause))?;
        if exists && is_repeat {
            return Ok(None);
        }
        load.check_mode(exists.then_some(sample.is_some()))?;
        let documents = Documents::new(load, sample.as_ref())?;
        for name in load.key.iter().filter(|_| load.mode == Mode::Upsert) {
            let Some(usual) = sample.as_ref().and_then(|sample| documents.column(name)?.get(sample)) else { continue };
            let is_number = matches!(usual, Bson::Int32(_) | Bson::Int64(_) | Bson::Double(_) | Bson::Decimal128(_));
            let kind = if is_number { "number".into() } else { Bson::Int32(usual.element_type() as i32) };
            if target
                .find_one(doc! { name: { "$ne": null, "$not": { "$type": kind } } })
                .run()
                .map_err(|cause| self.refused(cause))?
                .is_some()
            {
                return Err(Error::data(format!(
                    "the key {} has values of several types in {}, so rows cannot find their documents",
                    quoted(name),
                    quoted(&load.name)
                ))
                .remedy("give them one type there, or choose another `key`"));
            }
        }
        Ok(Some((documents, exists)))
    }

    /// A killed run's transaction would hold its locks for a minute.
    fn clear_up(&self, load: &Load) -> mongodb::error::Result<()> {
        if let Some(session) =
            self.runs().find_one(session_entry(load)).run()?.and_then(|mut entry| entry.remove("session"))
        {
            self.connection.client.database("admin").run_command(doc! { "killSessions": [session] }).run()?;
        }
        Stage::clear_up(&self.connection, &load.name)
    }

    fn create(&mut self, load: &Load) -> mongodb::error::Result<()> {
        self.connection.database.create_collection(&load.name).run()?;
        let target = self.connection.database.collection::<Document>(&load.name);
        self.made.push(target.clone());
        let key = (!load.key.is_empty() && load.key != ["_id"]).then_some((&load.key, true));
        for (columns, is_unique) in key.into_iter().chain(load.indexes.iter().map(|index| (index, false))) {
            let keys: Document = columns.iter().map(|name| (name.clone(), Bson::Int32(1))).collect();
            let options = IndexOptions::builder().unique(is_unique.then_some(true)).build();
            target.create_index(IndexModel::builder().keys(keys).options(options).build()).run()?;
        }
        Ok(())
    }

    /// Gives `apply` the edits, and counts them.
    fn edit(&self, plan: &mut Plan, mut apply: impl FnMut(Vec<Edit>) -> Result<()>) -> Result<()> {
        let editor = Editor { url: &self.url, load: plan.load, documents: &plan.documents, target: &plan.target };
        let mut changes = Changes::default();
        if plan.load.mode == Mode::Replace {
            changes.deleted = plan.target.count_documents(doc! {}).run().map_err(|cause| self.refused(cause))? as usize;
        }
        plan.documents.each_batch(|batch| {
            let (count, edits) = (batch.len(), editor.edits(batch)?);
            let updated = edits.iter().filter(|edit| edit.old.is_some()).count();
            changes.inserted += edits.len() - updated;
            changes.updated += updated;
            changes.unchanged += count - edits.len();
            apply(edits)
        })?;
        plan.load.changes = changes;
        Ok(())
    }

    /// `None` if the server gives up on the transaction, for its size, its length or a conflict.
    fn transact(&self, plans: &mut [Plan]) -> Result<Option<ClientSession>> {
        let gave_up = std::cell::Cell::new(false);
        let refused = |cause: mongodb::error::Error| {
            let is_too_large =
                matches!(&*cause.kind, ErrorKind::Command(refusal) if refusal.code == TOO_LARGE_FOR_CACHE);
            gave_up.set(is_too_large || cause.contains_label(TRANSIENT_TRANSACTION_ERROR));
            self.refused(cause)
        };
        let mut session = self.connection.client.start_session().run().map_err(refused)?;
        for plan in &*plans {
            self.runs()
                .replace_one(session_entry(plan.load), doc! { "session": session.id() })
                .upsert(true)
                .run()
                .map_err(refused)?;
        }
        session.start_transaction().run().map_err(refused)?;
        let load = |plan: &mut Plan| {
            let target = plan.target.clone();
            if plan.load.mode == Mode::Replace {
                target.delete_many(doc! {}).session(&mut session).run().map_err(refused)?;
            } else if plan.load.mode.needs_token() {
                self.runs()
                    .replace_one(doc! { "_id": &plan.load.token }, doc! {})
                    .upsert(true)
                    .session(&mut session)
                    .run()
                    .map_err(refused)?;
            }
            self.edit(plan, |edits| {
                let (updates, inserts): (Vec<_>, Vec<_>) = edits.into_iter().partition(|edit| edit.old.is_some());
                if !updates.is_empty() {
                    let updates: Vec<_> = updates
                        .into_iter()
                        .map(|edit| doc! { "q": { "_id": { "$eq": edit.id } }, "u": { "$set": edit.new } })
                        .collect();
                    let command =
                        self.connection.database.run_command(doc! { "update": target.name(), "updates": updates });
                    let reply = command.session(&mut session).run().map_err(refused)?;
                    if let Some(refusal) =
                        reply.get_array("writeErrors").ok().and_then(|all| all.first()?.as_document())
                    {
                        return Err(self.url.refused(refusal.get_str("errmsg").unwrap_or_default()));
                    }
                }
                if !inserts.is_empty() {
                    target
                        .insert_many(inserts.into_iter().map(Edit::into_document))
                        .session(&mut session)
                        .run()
                        .map_err(refused)?;
                }
                Ok(())
            })
        };
        match plans.iter_mut().try_for_each(load) {
            Ok(()) => Ok(Some(session)),
            Err(error) => {
                _ = session.abort_transaction().run();
                if gave_up.get() { Ok(None) } else { Err(error) }
            }
        }
    }
}

impl Destination for Loader {
    fn inspect(&mut self, loads: &[Load]) -> Result<()> {
        Error::all(loads.iter().map(|load| self.examine(load))).map(drop)
    }

    fn stage(&mut self, loads: &mut [Load]) -> Result<()> {
        let mut plans = Vec::new();
        for load in loads {
            self.clear_up(load).map_err(|cause| self.refused(cause))?;
            let Some((documents, exists)) = self.examine(load)? else {
                load.note_repeat();
                continue;
            };
            if !exists {
                self.create(load).map_err(|cause| self.refused(cause))?;
            }
            plans.push(Plan { target: self.connection.database.collection(&load.name), load, documents });
        }
        let hello = &self.connection.hello;
        let has_transactions = hello.contains_key("setName") || hello.get_str("msg").ok() == Some("isdbgrid");
        if has_transactions
            && !plans.is_empty()
            && plans.iter().map(|plan| plan.load.table.rows()).sum::<usize>() <= MOST_IN_TRANSACTION
        {
            self.transaction = self.transact(&mut plans)?;
        }
        for plan in plans.iter_mut().filter(|_| self.transaction.is_none()) {
            if has_transactions {
                plan.load
                    .notes
                    .push("did not fit in a transaction, so it went by way of a staging collection".to_owned());
            }
            let mut stage = Stage::new(&self.connection, plan.load).map_err(|cause| self.refused(cause))?;
            let filled = self.edit(plan, |edits| stage.add(edits).map_err(|cause| self.refused(cause)));
            self.stages.push(stage);
            filled?;
        }
        Ok(())
    }

    fn commit(&mut self, _: &mut [Load]) -> Result<()> {
        self.made.clear();
        if let Some(mut session) = self.transaction.take() {
            session.commit_transaction().run().map_err(|cause| self.refused(cause))?;
        }
        while !self.stages.is_empty() {
            let stage = self.stages.remove(0);
            if !stage.publish(&self.connection).map_err(|cause| self.refused(cause))? {
                stage.discard();
                return Err(Error::data(format!("another run has started to load {}", quoted(stage.target())))
                    .remedy("let it finish"));
            }
        }
        Ok(())
    }

    fn settle(&mut self, loads: &[Load]) {
        let ids = loads.iter().flat_map(|load| [load.token.as_str().into(), session_entry(load).remove("_id").into()]);
        _ = self.runs().delete_many(doc! { "_id": { "$in": ids.collect::<Vec<Bson>>() } }).run();
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.transaction.iter_mut().for_each(|session| _ = session.abort_transaction().run());
        self.stages.iter().for_each(Stage::discard);
        let is_empty = |made: &&Collection<Document>| matches!(made.find_one(doc! {}).run(), Ok(None));
        self.made.iter().filter(is_empty).for_each(|made| _ = made.drop().run());
    }
}
