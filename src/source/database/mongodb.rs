//! MongoDB. Nested fields become dotted columns, and each column's type comes from all documents.

use indexmap::IndexMap;
use mongodb::bson::{Bson, Document, RawBsonRef, RawDocument, RawDocumentBuf, doc, spec::BinarySubtype};
use mongodb::sync::Collection;

use super::bound::Bound;
use crate::database::mongodb::{JSON, OBJECT_ID, UUID, connect, json, number};
use crate::database::{Cell, DatabaseUrl, Kind};
use crate::names::{as_strs, quoted, unknown};
use crate::source::Read;
use crate::source::grid::layout::MAX_COLUMNS;
use crate::source::rows::{Heading, Rows};
use crate::table::Origin;
use crate::value::{Number, Span};
use crate::{Context, Error, Result, Table};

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
    let database = connect(url)?.database;
    let name = read.table.as_deref().unwrap_or_default();
    // The server would answer a misspelt name with no documents.
    let known = database.list_collection_names().authorized_collections(true).run();
    if !known.map_err(|cause| url.failed(cause.kind))?.iter().any(|known| known == name) {
        return Err(url.failed(format!("there is no collection {}", quoted(name))).about(name));
    }
    let reader = Reader { url, collection: database.collection(name), context };
    let mut stages: Vec<_> = read.filter.iter().map(|filter| doc! { "$match": filter }).collect();
    stages.extend(read.pipeline.clone().unwrap_or_default());
    let sample = read.pipeline.as_ref().map_or(vec![doc! { "$sort": { "_id": -1 } }], |_| stages.clone());
    let since = reader.since(read, &stages)?;
    stages.extend(since.clone());
    stages.extend(read.pipeline.is_none().then(|| doc! { "$sort": { "_id": 1 } }));

    let fields = (!read.columns.is_empty()).then(|| {
        let wanted = read.columns.iter().map(|name| (name.clone(), Bson::Int32(1)));
        doc! { "$project": std::iter::once(("_id".to_owned(), Bson::Int32(0))).chain(wanted).collect::<Document>() }
    });
    let mut table = reader.table(stages.into_iter().chain(fields.clone()))?;
    // The later steps need their columns, even on a day when few documents are new.
    if since.is_some() || table.rows() == 0 && read.pipeline.is_none() {
        let sample = sample.into_iter().chain([doc! { "$limit": SAMPLE_DOCUMENTS }]).chain(fields);
        let columns = Reader { context: &context.quiet(), ..reader }.table(sample)?.without_rows()?;
        let lacking: Vec<_> =
            columns.names().into_iter().filter(|name| table.schema().get(name).is_none()).map(str::to_owned).collect();
        table = match table.rows() {
            0 => columns,
            _ if lacking.is_empty() => table,
            _ => Table::stack(&[table, columns.select(&lacking)?])?,
        };
    }
    // A field that is null in some documents and has fields of its own in others is only those.
    let is_parent = |name: &&str| {
        table.names().iter().any(|other| other.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')))
    };
    let is_blank = |name: &&str| table.null_count(name).is_ok_and(|nulls| nulls == table.rows());
    let blanks: Vec<_> = table.names().into_iter().filter(is_blank).filter(is_parent).collect();
    let table = table.clone().without(&blanks);
    if read.columns.is_empty() {
        return Ok(table);
    }
    let names: Vec<_> = table.names().into_iter().map(str::to_owned).collect();
    let within = |wanted: &String| {
        let is_within =
            |name: &&String| name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let found: Vec<_> = names.iter().filter(is_within).collect();
        let missing =
            || unknown("field", wanted, &as_strs(&names)).remedy("spell it as the documents do, in their letter case");
        if found.is_empty() { Err(missing()) } else { Ok(found) }
    };
    table.select(&Error::all(read.columns.iter().map(within))?.concat())
}

struct Reader<'a> {
    url: &'a DatabaseUrl,
    collection: Collection<RawDocumentBuf>,
    context: &'a Context<'a>,
}

impl Reader<'_> {
    fn each(
        &self,
        stages: impl IntoIterator<Item = Document>,
        mut take: impl FnMut(&RawDocument) -> Result<()>,
    ) -> Result<()> {
        let failed = |cause: mongodb::error::Error| self.url.failed(cause.kind);
        let mut cursor = self.collection.aggregate(stages).allow_disk_use(true).run().map_err(failed)?;
        while cursor.advance().map_err(failed)? {
            take(cursor.current()).map_err(|error| error.within(&quoted(self.collection.name())))?;
        }
        Ok(())
    }

    fn table(&self, stages: impl IntoIterator<Item = Document>) -> Result<Table> {
        let mut flat =
            Flattener { rows: Rows::new(self.context), natives: IndexMap::default(), path: String::new(), next: 0 };
        self.each(stages, |document| flat.document(document).and_then(|()| flat.end_row()))?;
        if flat.natives.is_empty() {
            flat.natives.insert("_id".to_owned(), None);
        }
        let heading =
            |(name, native): (String, Option<&str>)| Heading { name, kind: None, native: native.map(str::to_owned) };
        let headings: Vec<_> = flat.natives.into_iter().map(heading).collect();
        Rows::finish(vec![flat.rows], &headings, Origin::new(self.collection.name(), "document"))
    }

    /// The stage that keeps the documents that are new. A cursor that is missing, or of another type, counts as new.
    fn since(&self, read: &Read, stages: &[Document]) -> Result<Option<Document>> {
        let Some(((incremental, cursor), since)) = read
            .increments()
            .and_then(|incremental| Some((incremental, incremental.column()?)))
            .zip(self.context.since)
        else {
            return Ok(None);
        };
        let last = [
            doc! { "$sort": { cursor: -1 } },
            doc! { "$limit": 1 },
            doc! { "$project": { "mark": format!("${cursor}") } },
        ];
        self.each(stages.iter().cloned().chain(last), |document| {
            let mark =
                Document::try_from(document).map_err(unreadable)?.remove("mark").filter(|mark| *mark != Bson::Null);
            let mark = mark.ok_or_else(|| {
                unknown("field", cursor, &[]).remedy("name one that the documents have, in its letter case")
            })?;
            Bound::check_cursor(cursor, json(mark.clone()).as_str().unwrap_or_default(), mark.as_str().is_some())?;
            incremental.look_back.iter().try_for_each(|look_back| earlier(&mark, look_back).map(drop))?;
            self.context.move_cursor(serde_json::to_string(&mark).map_err(unreadable)?);
            Ok(())
        })?;

        let Some(mark) = &since.last.cursor else { return Ok(None) };
        let mark: Bson = serde_json::from_str(mark).map_err(unreadable)?;
        let (mut is_reached, reaching) =
            (false, [doc! { "$match": { cursor: { "$gte": &mark } } }, doc! { "$limit": 1 }]);
        self.each(stages.iter().cloned().chain(reaching), |_| {
            is_reached = true;
            Ok(())
        })?;
        if !is_reached {
            self.context.note_cursor(cursor, None);
            return Ok(None);
        }
        let start = incremental.look_back.as_ref().map_or(Ok(mark.clone()), |look_back| earlier(&mark, look_back))?;
        self.context.note_cursor(cursor, Some(json(start.clone()).to_string().trim_matches('"')));
        Ok(Some(doc! { "$match": { cursor: { "$not": { "$lt": start } } } }))
    }
}

fn earlier(mark: &Bson, look_back: &str) -> Result<Bson> {
    let millis = look_back.parse().ok().and_then(Span::nanos).map(|nanos| nanos / 1_000_000);
    Ok(match (mark, millis) {
        (Bson::DateTime(time), Some(millis)) => {
            mongodb::bson::DateTime::from_millis(time.timestamp_millis() - millis).into()
        }
        (Bson::ObjectId(id), Some(millis)) => {
            let seconds = (id.timestamp().timestamp_millis() - millis).max(0) / 1000;
            mongodb::bson::oid::ObjectId::from_parts(seconds as u32, [0; 5], [0; 3]).into()
        }

        (other, _) => match Bound::back(json(other.clone()).to_string().trim_matches('"'), look_back)? {
            Bound::Number(Number { digits, places: 0 }) => (digits as i64).into(),
            bound => bound.to_string().parse::<f64>().map_err(unreadable)?.into(),
        },
    })
}

struct Flattener<'a> {
    rows: Rows<'a>,
    /// Each column, with the type that its text stands for.
    natives: IndexMap<String, Option<&'static str>, foldhash::fast::RandomState>,
    path: String,
    /// The column that most likely comes next.
    next: usize,
}

impl Flattener<'_> {
    fn end_row(&mut self) -> Result<()> {
        self.next = 0;
        self.rows.end_row()
    }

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
        let at = match self.natives.get_index(self.next) {
            Some((name, _)) if *name == self.path => self.next,
            _ => self
                .natives
                .get_index_of(&self.path)
                .unwrap_or_else(|| self.natives.insert_full(self.path.clone(), None).0),
        };
        self.next = at + 1;
        if at >= MAX_COLUMNS {
            return Err(Error::data(format!("the documents have more than {MAX_COLUMNS} different fields"))
                .remedy("choose fields with `columns`"));
        }
        let text;
        let cell = match value {
            RawBsonRef::Null | RawBsonRef::Undefined => return Ok(()),
            RawBsonRef::String(value) => Some(Cell::Text(value)),
            RawBsonRef::Int32(value) => Some(Cell::Integer(value.into())),
            RawBsonRef::Int64(value) => Some(Cell::Integer(value)),
            RawBsonRef::Double(value) => Some(Cell::Float(value)),
            RawBsonRef::Boolean(value) => Some(Cell::Boolean(value)),
            RawBsonRef::DateTime(time)
                if chrono::DateTime::from_timestamp_millis(time.timestamp_millis()).is_some() =>
            {
                Some(Cell::Instant(time.timestamp_millis() * 1000))
            }
            RawBsonRef::Binary(binary) if binary.subtype == BinarySubtype::Generic => Some(Cell::Bytes(binary.bytes)),
            RawBsonRef::Decimal128(value) => match number(value) {
                Some(number) => Some(Cell::Decimal(number)),
                None => {
                    text = value.to_string();
                    Cell::parse(&text, Kind::Decimal)
                }
            },
            other => {
                self.natives[at] = match other {
                    RawBsonRef::ObjectId(_) => Some(OBJECT_ID),
                    RawBsonRef::Binary(binary) if binary.subtype == BinarySubtype::Uuid => Some(UUID),
                    RawBsonRef::Array(_) => Some(JSON),
                    _ => self.natives[at],
                };
                text = match json(Bson::try_from(other).map_err(unreadable)?) {
                    serde_json::Value::String(value) => value,
                    value => value.to_string(),
                };
                Some(Cell::Text(&text))
            }
        };
        if self.rows.is_set(at) {
            return Err(Error::data(format!(
                "a document has two fields that both give the column {}",
                quoted(&self.path)
            ))
            .remedy("rename one of them in `pipeline`"));
        }
        self.rows.set(at, cell)
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::data(format!("a document cannot be read: {cause}")).remedy("leave it out with `filter`")
}
