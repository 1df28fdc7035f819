//! What a batch of documents changes in a collection.

use std::collections::HashMap;

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, Document, doc};
use mongodb::sync::Collection;

use super::document::{Column, Documents, canonical};
use crate::database::DatabaseUrl;
use crate::database::mongodb::json;
use crate::names::quoted;
use crate::sink::database::{Load, Mode};
use crate::{Error, Result};

/// The fields to set in the document with this id, which is made if there is no `old`.
pub struct Edit {
    pub id: Bson,
    pub new: Document,
    pub old: Option<Document>,
}

impl Edit {
    pub fn insert(mut new: Document) -> Self {
        Self { id: new.remove("_id").unwrap_or_else(|| ObjectId::new().into()), new, old: None }
    }

    pub fn into_document(self) -> Document {
        std::iter::once(("_id".to_owned(), self.id)).chain(self.new).collect()
    }
}

pub struct Editor<'a> {
    pub url: &'a DatabaseUrl,
    pub load: &'a Load,
    pub documents: &'a Documents,
    pub target: &'a Collection<Document>,
}

impl Editor<'_> {
    /// Leaves out the documents that are there as they are.
    pub fn edits(&self, batch: Vec<Document>) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        if self.load.mode == Mode::Upsert {
            let key: Vec<_> = self.load.key.iter().filter_map(|name| self.documents.column(name)).collect();
            let mut found = self.find(&key, &batch)?;
            for document in batch {
                match found.remove(&key_of(&key, &document)) {
                    Some(old) => edits.extend(self.update(old, &document)?),
                    None => edits.push(Edit::insert(document)),
                }
            }
        } else {
            edits.extend(batch.into_iter().map(Edit::insert));
        }
        if matches!(self.load.mode, Mode::Append | Mode::Upsert)
            && self.documents.columns.iter().any(|column| column.top() == "_id")
        {
            let ids: Vec<_> = edits.iter().filter(|edit| edit.old.is_none()).map(|edit| &edit.id).collect();
            let taken = self
                .target
                .find_one(doc! { "_id": { "$in": ids } })
                .run()
                .map_err(|cause| self.url.refused(cause.kind))?;
            if let Some(id) = taken.and_then(|mut document| document.remove("_id")) {
                return Err(Error::data(format!(
                    "{} already has a document with the _id {}",
                    quoted(&self.load.name),
                    json(id)
                ))
                .remedy("use `mode: upsert` with `key: _id`, or drop that column"));
            }
        }
        Ok(edits)
    }

    /// The documents that have the batch's keys, by key.
    fn find(&self, key: &[&Column], batch: &[Document]) -> Result<HashMap<Vec<String>, Document>> {
        let failed = |cause: mongodb::error::Error| self.url.refused(cause.kind);
        let among = |column: &&Column| {
            let values: HashMap<_, _> = batch
                .iter()
                .filter_map(|document| column.get(document))
                .map(|value| (canonical(value), value))
                .collect();
            (column.name.clone(), doc! { "$in": values.into_values().collect::<Vec<_>>() }.into())
        };
        let mut found: HashMap<_, Option<Document>> =
            batch.iter().map(|document| (key_of(key, document), None)).collect();
        for document in self.target.find(key.iter().map(among).collect()).run().map_err(failed)? {
            let document = document.map_err(failed)?;
            if let Some(twin) = found.get_mut(&key_of(key, &document)).and_then(|place| place.replace(document)) {
                let values: Vec<_> =
                    key.iter().filter_map(|column| Some(json(column.get(&twin)?.clone()).to_string())).collect();
                return Err(Error::data(format!(
                    "{} has the key {} more than once",
                    quoted(&self.load.name),
                    values.join(", ")
                ))
                .remedy("remove the repeats there, or add columns to `key`"));
            }
        }
        Ok(found.into_iter().filter_map(|(key, document)| Some((key, document?))).collect())
    }

    /// Fields that the table lacks stay as they are, and so does `_id`.
    fn update(&self, mut old: Document, new: &Document) -> Result<Option<Edit>> {
        let differs = |column: &&Column| match (column.get(&old), column.get(new)) {
            // An array's ids and dates are read as text, and have not changed by that.
            (Some(old @ Bson::Array(_)), Some(new)) => json(old.clone()) != json(new.clone()),
            (Some(Bson::Document(_)), None) => false,
            (old, new) => old.map(canonical) != new.map(canonical),
        };
        let changed: Vec<_> =
            self.documents.columns.iter().filter(|column| column.top() != "_id").filter(differs).collect();
        if !changed.iter().any(|column| self.load.is_compared(&column.name)) {
            return Ok(None);
        }
        let before: Document =
            changed.iter().map(|column| (column.top().to_owned(), old.get(column.top()).cloned().into())).collect();
        let mut after = before.clone();
        for column in changed {
            column.set(&mut after, column.get(new).cloned().into()).ok_or_else(|| {
                Error::data(format!(
                    "a document of {} has a value where {} needs fields",
                    quoted(&self.load.name),
                    quoted(&column.name)
                ))
                .remedy("rename the column, or correct the document")
            })?;
        }
        Ok(Some(Edit { id: old.remove("_id").into(), new: after, old: Some(before) }))
    }
}

fn key_of(key: &[&Column], document: &Document) -> Vec<String> {
    key.iter().map(|column| column.get(document).map(canonical).unwrap_or_default()).collect()
}
