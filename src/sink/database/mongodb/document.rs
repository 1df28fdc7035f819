//! Rows as documents: dotted columns become nested fields, and a null is left out.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Document, Uuid};

use crate::database::mongodb::{JSON, OBJECT_ID, UUID, decimal, number};
use crate::database::{Cell, Kind, Server, each_row};
use crate::names::quoted;
use crate::sink::database::fit::{Field, Fitted};
use crate::sink::database::load::NESTED;
use crate::sink::database::slot::Slot;
use crate::sink::database::{Load, Mode};
use crate::value::Number;
use crate::{Error, Result, Table};

const BATCH_DOCUMENTS: usize = 10_000;

/// Keeps a batch's keys, and its updates, well within a command's 16 MB.
const BATCH_BYTES: usize = 4 << 20;

/// What a column's text stands for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Itself,
    ObjectId,
    Uuid,
    Json,
}

pub struct Column {
    pub name: String,
    path: Vec<String>,
    meaning: Meaning,
}

pub struct Documents {
    table: Table,
    pub columns: Vec<Column>,
}

impl Documents {
    /// `sample` is a document that is already there. It shows which text is an id or an array.
    pub fn new(load: &Load, sample: Option<&Document>) -> Result<Self> {
        let declared = |kind| match kind {
            Kind::Decimal => "a Decimal128's 34 digits",
            Kind::Date | Kind::Datetime | Kind::Instant => "a date's milliseconds",
            Kind::Integer => "the whole numbers",
            _ => "the strings",
        };
        let column = |name: &str| {
            // A heading such as `No.` or `Amt. (USD)` is no path.
            let is_path = name.split('.').all(|part| !part.is_empty() && part == part.trim());
            let path = if is_path { name.split('.').map(str::to_owned).collect() } else { vec![name.to_owned()] };
            if !is_path && name.contains('.') && load.key.iter().any(|key| key == name) {
                return Err(Error::job(format!("MongoDB cannot look up the key {}", quoted(name)))
                    .remedy("rename it without the dot")
                    .about(name));
            }
            let mut column = Column { name: name.to_owned(), path, meaning: Meaning::Itself };
            column.meaning = match (sample.and_then(|sample| column.get(sample)), load.native(name, "")) {
                (Some(Bson::ObjectId(_)), _) | (None, Some(OBJECT_ID)) => Meaning::ObjectId,
                (Some(Bson::Binary(Binary { subtype: BinarySubtype::Uuid, .. })), _) | (None, Some(UUID)) => {
                    Meaning::Uuid
                }
                (Some(Bson::Array(_)), _) | (_, Some(JSON | NESTED)) => Meaning::Json,
                _ => Meaning::Itself,
            };
            Ok(column)
        };
        let columns: Vec<_> = load.table.names().into_iter().map(column).collect::<Result<_>>()?;
        // A key that looks like a number one night and not the next must meet its documents on both.
        let stored = |name: &str| {
            let column = columns.iter().find(|column| column.name == name && load.key.contains(&column.name))?;
            column.get(sample.filter(|_| load.mode != Mode::Replace)?)
        };
        let wanted = |name: &str, own: Kind| match stored(name) {
            Some(Bson::String(_)) => Kind::Text,
            Some(Bson::Int32(_) | Bson::Int64(_)) if !own.is_number() => Kind::Integer,
            Some(Bson::Double(_) | Bson::Decimal128(_)) if !own.is_number() => Kind::Decimal,
            Some(Bson::DateTime(_)) => Kind::Instant,
            _ => own,
        };
        let fields: Vec<_> =
            load.kinds().map(|(name, own)| Field::new(name, declared(wanted(name, own)), false)).collect();
        let slot = |field: &Field, own| match wanted(&field.name, own) {
            Kind::Decimal => Slot::Decimal128,
            Kind::Date | Kind::Datetime | Kind::Instant => Slot::Time { kind: Kind::Instant, places: 3 },
            kind => Slot::Any(kind),
        };
        Ok(Self { table: Fitted::new(load, Server::MongoDb, &fields, slot)?.table, columns })
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn each_batch(&self, mut take: impl FnMut(Vec<Document>) -> Result<()>) -> Result<()> {
        let (mut batch, mut bytes, mut row) = (Vec::new(), 0, 0);
        each_row(&self.table, |cells| {
            let mut document = Document::new();
            for (column, cell) in self.columns.iter().zip(cells) {
                let Some(cell) = *cell else { continue };
                bytes += column.name.len()
                    + match cell {
                        Cell::Text(text) => text.len(),
                        Cell::Bytes(bytes) => bytes.len(),
                        _ => 16,
                    };
                if column.set(&mut document, column.value(cell)).is_none_or(|replaced| replaced.is_some()) {
                    let problem = format!(
                        "{}: {} is a field both with a value and with fields in it",
                        self.table.place_of(row)?,
                        quoted(&column.path[0])
                    );
                    return Err(Error::data(problem).remedy("rename one of its columns"));
                }
            }
            batch.push(document);
            row += 1;
            if batch.len() == BATCH_DOCUMENTS || bytes > BATCH_BYTES {
                bytes = 0;
                take(std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        if batch.is_empty() { Ok(()) } else { take(batch) }
    }
}

impl Column {
    pub fn top(&self) -> &str {
        &self.path[0]
    }

    pub fn get<'a>(&self, document: &'a Document) -> Option<&'a Bson> {
        let (last, parents) = self.path.split_last()?;
        let parent = parents.iter().try_fold(document, |parent, name| parent.get(name)?.as_document())?;
        parent.get(last).filter(|value| **value != Bson::Null)
    }

    /// Returns the value that was there, or `None` if one stands in the way.
    pub fn set(&self, mut document: &mut Document, value: Bson) -> Option<Option<Bson>> {
        let (last, parents) = self.path.split_last()?;
        for name in parents {
            if document.get(name).is_none_or(|value| *value == Bson::Null) {
                document.insert(name, Document::new());
            }
            document = document.get_mut(name)?.as_document_mut()?;
        }
        Some(document.insert(last, value))
    }

    /// Text that does not read as what it should stand for stays text.
    fn value(&self, cell: Cell) -> Bson {
        match cell {
            Cell::Boolean(value) => value.into(),
            Cell::Integer(value) => i32::try_from(value).map_or(value.into(), Bson::Int32),
            Cell::Decimal(value) => decimal(value).into(),
            Cell::Float(value) => value.into(),
            Cell::Date(days) => DateTime::from_millis(i64::from(days) * 86_400_000).into(),
            Cell::Datetime(micros) | Cell::Instant(micros) => DateTime::from_millis(micros / 1000).into(),
            Cell::Bytes(bytes) => Binary { subtype: BinarySubtype::Generic, bytes: bytes.to_vec() }.into(),
            Cell::Text(text) => match self.meaning {
                Meaning::Itself => None,
                Meaning::ObjectId => ObjectId::parse_str(text).ok().map(Bson::from),
                Meaning::Uuid => Uuid::parse_str(text).ok().map(Bson::from),
                Meaning::Json => {
                    text.starts_with(['[', '{']).then(|| from_json(serde_json::from_str(text).ok()?, 0)).flatten()
                }
            }
            .unwrap_or_else(|| text.into()),
        }
    }
}

/// A number that a double would round becomes a decimal.
fn from_json(json: &serde_json::value::RawValue, depth: usize) -> Option<Bson> {
    /// MongoDB's own limit.
    const MAX_DEPTH: usize = 100;
    type Raw<'a> = &'a serde_json::value::RawValue;
    let (text, inner) = (json.get(), |json| if depth < MAX_DEPTH { from_json(json, depth + 1) } else { None });
    Some(match text.as_bytes().first()? {
        b'[' => serde_json::from_str::<Vec<Raw>>(text).ok()?.into_iter().map(inner).collect::<Option<Vec<_>>>()?.into(),
        b'{' => {
            let fields = serde_json::from_str::<indexmap::IndexMap<String, Raw>>(text).ok()?.into_iter();
            fields.map(|(name, value)| Some((name, inner(value)?))).collect::<Option<Document>>()?.into()
        }
        b'-' | b'0'..=b'9' => match (text.parse::<i64>(), Number::parse(text), text.parse::<f64>().ok()?) {
            (Ok(whole), ..) => i32::try_from(whole).map_or(whole.into(), Bson::Int32),
            (_, Some(exact), float) if !exact.is_float(float) => decimal(exact)?.into(),
            (.., float) => float.into(),
        },
        _ => serde_json::from_str(text).ok()?,
    })
}

/// Equal for values that MongoDB takes as equal, such as 1, 1.0 and the Decimal128 1.00.
pub fn canonical(value: &Bson) -> String {
    let number = match *value {
        Bson::Int32(whole) => Some(Number { digits: whole.into(), places: 0 }),
        Bson::Int64(whole) => Some(Number { digits: whole.into(), places: 0 }),
        Bson::Double(float) => Number::from_float(float),
        Bson::Decimal128(exact) => number(exact),
        _ => None,
    };
    number.map_or_else(|| format!("{value:?}"), |number| number.trimmed().to_string())
}
