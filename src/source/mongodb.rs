//! MongoDB. Nested fields become dotted columns, and each column's type comes from all documents.

use std::fmt::Write;

use indexmap::IndexMap;
use mongodb::bson::{Bson, Document, RawBsonRef, RawDocument, RawDocumentBuf, doc, spec::BinarySubtype};
use mongodb::options::ClientOptions;
use mongodb::sync::Client;

use super::database::CONNECT_TIMEOUT;
use super::grid::layout::MAX_COLUMNS;
use super::rows::{Kind, Rows};
use super::{DatabaseUrl, Read};
use crate::names::quoted;
use crate::value::Number;
use crate::{ColumnType, Context, Error, Result, Table};

const SAMPLE_DOCUMENTS: i32 = 1000;

pub(super) fn check(read: &Read) -> Result<()> {
    if read.table.is_none() {
        return Err(Error::job("MongoDB is read by `table`").remedy("name the collection in `table`"));
    }
    match read
        .pipeline
        .iter()
        .flatten()
        .flat_map(|stage| stage.keys())
        .find(|stage| ["$out", "$merge"].contains(&stage.as_str()))
    {
        Some(stage) => Err(Error::job(format!("the stage {stage} writes, and a source only reads"))
            .remedy("remove it")
            .about(stage)),
        None => Ok(()),
    }
}

pub(super) fn read(read: &Read, url: &DatabaseUrl, context: &Context) -> Result<Table> {
    let mut options = ClientOptions::parse(url.expose()).run().map_err(|cause| url.invalid(*cause.kind))?;
    options.server_selection_timeout.get_or_insert(CONNECT_TIMEOUT);
    let client = Client::with_options(options).map_err(|cause| url.invalid(*cause.kind))?;
    let database = client.default_database().ok_or_else(|| {
        Error::job(format!("{url} names no database")).remedy("add it after the host, as in /crm").about("database")
    })?;
    database.run_command(doc! { "ping": 1 }).run().map_err(|cause| url.unreachable(cause.kind))?;

    let failed = |cause: mongodb::error::Error| url.failed(cause.kind);
    let name = read.table.as_deref().unwrap_or_default();
    // The server would answer a misspelt name with no documents.
    let known = database.list_collection_names().authorized_collections(true).run().map_err(failed)?;
    if !known.iter().any(|known| known == name) {
        return Err(url.failed(format!("there is no collection {}", quoted(name))).about(name));
    }
    let mut stages: Vec<_> = read.filter.iter().map(|filter| doc! { "$match": filter }).collect();
    stages.extend(read.pipeline.clone().unwrap_or_else(|| vec![doc! { "$sort": { "_id": 1 } }]));
    let collection = database.collection::<RawDocumentBuf>(name);
    let read_all = |stages: Vec<Document>| {
        let mut cursor = collection.aggregate(stages).allow_disk_use(true).run().map_err(failed)?;
        let rows = Rows::new(context, name, "document");
        let mut flat = Flattener { rows, columns: IndexMap::new(), path: String::new(), text: String::new() };
        while cursor.advance().map_err(failed)? {
            flat.document(cursor.current()).map_err(|error| error.within(&quoted(name)))?;
            flat.rows.end_row()?;
        }
        if flat.columns.is_empty() {
            flat.columns.insert("_id".to_owned(), Seen::default());
        }
        flat.rows.finish(&flat.columns.into_iter().map(|(name, seen)| (name, seen.kind())).collect::<Vec<_>>())
    };
    let table = read_all(stages)?;
    if table.rows() > 0 || read.pipeline.is_some() {
        return Ok(table);
    }
    // The later steps need columns, even on a day when the filter finds nothing.
    read_all(vec![doc! { "$sort": { "_id": -1 } }, doc! { "$limit": SAMPLE_DOCUMENTS }])?.without_rows()
}

/// The kinds of value that a field has held.
#[derive(Default, Clone, Copy)]
struct Seen {
    kind: Option<Kind>,
    has_long_integer: bool,
}

impl Seen {
    fn add(&mut self, kind: Kind) {
        use ColumnType::{Decimal, Float, Integer, Text};
        self.kind = Some(match (self.kind.unwrap_or(kind), kind) {
            (ours, theirs) if ours == theirs => kind,
            (Kind::Typed(ours @ (Integer | Float | Decimal)), Kind::Typed(theirs @ (Integer | Float | Decimal))) => {
                Kind::Typed(if ours == Decimal || theirs == Decimal { Decimal } else { Float })
            }
            _ => Kind::Typed(Text),
        });
    }

    fn kind(self) -> Kind {
        match self.kind {
            Some(Kind::Typed(ColumnType::Float)) if self.has_long_integer => Kind::Typed(ColumnType::Decimal),
            kind => kind.unwrap_or(Kind::Typed(ColumnType::Text)),
        }
    }
}

struct Flattener<'a> {
    rows: Rows<'a>,
    columns: IndexMap<String, Seen, std::hash::RandomState>,
    path: String,
    text: String,
}

impl Flattener<'_> {
    fn document(&mut self, document: &RawDocument) -> Result<()> {
        let parent = self.path.len();
        for field in document {
            let (name, value) = field.map_err(unreadable)?;
            self.path.truncate(parent);
            self.path.push_str(name.as_str());
            match value {
                RawBsonRef::Document(nested) => {
                    self.path.push('.');
                    self.document(nested)?;
                }
                value => self.cell(value)?,
            }
        }
        self.path.truncate(parent);
        Ok(())
    }

    fn cell(&mut self, value: RawBsonRef) -> Result<()> {
        let at = self
            .columns
            .get_index_of(&self.path)
            .unwrap_or_else(|| self.columns.insert_full(self.path.clone(), Seen::default()).0);
        if at >= MAX_COLUMNS {
            return Err(Error::data(format!("the documents have more than {MAX_COLUMNS} different fields"))
                .remedy("choose fields with a $project stage in `pipeline`"));
        }
        self.text.clear();
        let (text, seen) = (&mut self.text, &mut self.columns[at]);
        let mut print =
            |value: &dyn std::fmt::Display, kind: Kind| write!(text, "{value}").map(|()| kind).map_err(unreadable);
        let kind = match value {
            RawBsonRef::Null | RawBsonRef::Undefined => return Ok(()),
            RawBsonRef::String(value) => print(&value, Kind::Typed(ColumnType::Text)),
            RawBsonRef::Int32(value) => print(&value, Kind::Typed(ColumnType::Integer)),
            RawBsonRef::Int64(value) => {
                seen.has_long_integer |= !Number { digits: value.into(), places: 0 }.is_float(value as f64);
                print(&value, Kind::Typed(ColumnType::Integer))
            }
            RawBsonRef::Double(value) => print(&value, Kind::Typed(ColumnType::Float)),
            RawBsonRef::Decimal128(value) => print(&value, Kind::Typed(ColumnType::Decimal)),
            RawBsonRef::Boolean(value) => print(&value, Kind::Typed(ColumnType::Boolean)),
            RawBsonRef::DateTime(value) => print(&instant(value), Kind::Instant),
            other => match json(Bson::try_from(other).map_err(unreadable)?) {
                serde_json::Value::String(value) => print(&value, Kind::Typed(ColumnType::Text)),
                value => print(&value, Kind::Typed(ColumnType::Text)),
            },
        }?;
        seen.add(kind);
        if self.rows.set(at, self.text.as_bytes()) {
            return Ok(());
        }
        Err(Error::data(format!("a document has two fields that both give the column {}", quoted(&self.path)))
            .remedy("rename one of them in `pipeline`"))
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::data(format!("a document cannot be read: {cause}")).remedy("leave it out with `filter`")
}

fn instant(time: mongodb::bson::DateTime) -> String {
    let millis = time.timestamp_millis();
    chrono::DateTime::from_timestamp_millis(millis)
        .map_or_else(|| millis.to_string(), |time| time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true))
}

/// Plain JSON, with text for the types that JSON lacks.
fn json(value: Bson) -> serde_json::Value {
    match value {
        Bson::Null | Bson::Undefined => serde_json::Value::Null,
        Bson::String(value) => value.into(),
        Bson::Boolean(value) => value.into(),
        Bson::Int32(value) => value.into(),
        Bson::Int64(value) => value.into(),
        Bson::Double(value) if value.is_finite() => value.into(),
        Bson::Array(items) => items.into_iter().map(json).collect(),
        Bson::Document(fields) => fields.into_iter().map(|(name, value)| (name, json(value))).collect(),
        Bson::ObjectId(id) => id.to_hex().into(),
        Bson::DateTime(time) => instant(time).into(),
        Bson::Decimal128(value) => value.to_string().into(),
        Bson::Binary(binary) => match uuid::Uuid::from_slice(&binary.bytes) {
            Ok(id) if binary.subtype == BinarySubtype::Uuid => id.to_string().into(),
            _ => crate::table::hex(&binary.bytes).into(),
        },
        other => other.to_string().into(),
    }
}
