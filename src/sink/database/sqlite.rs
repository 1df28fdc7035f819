//! SQLite as a destination.

use std::path::{Path, PathBuf};

use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, params_from_iter};

use super::Load;
use super::fit::{Field, Fitted};
use super::slot::Slot;
use super::sql::{self, Reference, Shape, grouped, index_name};
use crate::database::sqlite::{kind, open};
use crate::database::{Cell, DatabaseUrl, Kind, Server, each_row};
use crate::names::quoted;
use crate::value::MAX_DIGITS;
use crate::{Error, Result};

/// The digits that survive in a number of SQLite's. Longer decimals are stored as text.
const EXACT_DIGITS: usize = 15;

const UNIQUES: &str = "SELECT '', name, 0, pk FROM pragma_table_info(?1) WHERE pk > 0
    UNION ALL SELECT l.name, coalesce(i.name, ''), 1, seqno FROM pragma_index_list(?1) l, pragma_index_info(l.name) i
    WHERE l.\"unique\" AND NOT partial AND origin <> 'pk' ORDER BY 3, 1, 4";

const REFERENCES: &str = "SELECT k.id, t.name, k.\"from\", k.\"table\",
        coalesce(k.\"to\", (SELECT name FROM pragma_table_info(k.\"table\") WHERE pk = k.seq + 1))
    FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
    WHERE t.type = 'table' AND lower(?1) IN (lower(t.name), lower(k.\"table\")) ORDER BY t.name, k.id, k.seq";

pub(super) struct Session {
    url: DatabaseUrl,
    file: PathBuf,
    /// To a database in memory, until the file is there.
    connection: Connection,
    /// The file and the folders that are removed again unless something is committed.
    made: Vec<PathBuf>,
}

impl Session {
    pub fn open(url: &DatabaseUrl, folder: &Path) -> Result<Self> {
        let file = url.file(folder).unwrap_or_default();
        let connection = if file.exists() {
            open(url, &file, false)?
        } else {
            Connection::open_in_memory().map_err(|cause| url.refused(cause))?
        };
        Ok(Self { url: url.clone(), file, connection, made: Vec::new() })
    }
}

fn id(table: &str) -> String {
    Server::Sqlite.quote(&table.to_ascii_lowercase())
}

impl Drop for Session {
    fn drop(&mut self) {
        // Another run may have filled the file in the meantime.
        let is_empty = || self.file.metadata().is_ok_and(|file| file.len() == 0);
        if !self.made.is_empty() && self.connection.execute_batch("ROLLBACK").is_ok() && is_empty() {
            self.made.iter().for_each(|path| _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir(path)));
        }
    }
}

impl sql::Session for Session {
    const SERVER: Server = Server::Sqlite;

    fn execute(&mut self, sql: &str) -> Result<usize> {
        self.connection.execute_batch(sql).map_err(|cause| self.url.refused(cause))?;
        Ok(self.connection.changes() as usize)
    }

    fn query(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Vec<String>>> {
        let text = |value: ValueRef| match value {
            ValueRef::Null => String::new(),
            ValueRef::Integer(value) => value.to_string(),
            ValueRef::Real(value) => value.to_string(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        };
        let rows = self.connection.prepare(sql).and_then(|mut statement| {
            let width = statement.column_count();
            statement
                .query_map(params_from_iter(values), |row| (0..width).map(|at| row.get_ref(at).map(text)).collect())?
                .collect()
        });
        rows.map_err(|cause| self.url.refused(cause))
    }

    fn begin(&mut self, _: &[&str]) -> Result<()> {
        self.made = self
            .file
            .ancestors()
            .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
            .map(Path::to_owned)
            .collect();
        std::fs::create_dir_all(self.file.parent().unwrap_or(Path::new("")))
            .map_err(|cause| Error::file("write", &self.file, cause))?;
        self.connection = open(&self.url, &self.file, true)?;
        self.execute("PRAGMA foreign_keys = OFF; PRAGMA cache_size = -65536; BEGIN IMMEDIATE").map(drop)
    }

    fn describe(&mut self, table: &str) -> Result<Option<Shape>> {
        match self
            .query("SELECT type FROM sqlite_schema WHERE name = ? COLLATE NOCASE", &[table])?
            .concat()
            .pop()
            .as_deref()
        {
            None => return Ok(None),
            Some("table") => {}
            Some(_) => {
                return Err(Error::data(format!("{} is not a table", quoted(table)))
                    .remedy("name a table, not a view or an index"));
            }
        }
        let fields = self.query("SELECT name, type, \"notnull\", hidden FROM pragma_table_xinfo(?)", &[table])?;
        let fields = fields
            .iter()
            .map(|row| Field { is_computed: row[3] != "0", ..Field::new(&row[0], &row[1], row[2] == "1") })
            .collect();
        Ok(Some(Shape { id: id(table), fields, uniques: grouped(self.query(UNIQUES, &[table])?) }))
    }

    fn references(&mut self, table: &str) -> Result<Vec<Reference>> {
        let mut rows = self.query(REFERENCES, &[table])?;
        rows.iter_mut().for_each(|row| (row[1], row[3]) = (id(&row[1]), id(&row[3])));
        Ok(Reference::gather(rows))
    }

    fn declare(&self, load: &Load, name: &str, kind: Kind) -> Result<String> {
        let declared = match kind {
            Kind::Boolean => "BOOLEAN",
            Kind::Integer => "INTEGER",
            Kind::Decimal => {
                let [whole_digits, places] = load.table.decimal_size(name)?;
                let stored = if whole_digits + places <= EXACT_DIGITS { "DECIMAL" } else { "DECIMAL TEXT" };
                return Ok(format!("{stored}({MAX_DIGITS},{places})"));
            }
            Kind::Float => "REAL",
            Kind::Date => "DATE",
            Kind::Datetime => "DATETIME",
            Kind::Instant => "TIMESTAMPTZ",
            Kind::Text => "TEXT",
            Kind::Bytes => "BLOB",
        };
        Ok(declared.to_owned())
    }

    fn slot(field: &Field, own: Kind) -> Slot {
        match (kind(&field.declared), own) {
            (Some(Kind::Decimal), _) if field.declared.to_uppercase().contains("TEXT") => Slot::Any(Kind::Decimal),
            (Some(Kind::Decimal), Kind::Integer) => Slot::Any(Kind::Integer),
            (Some(Kind::Decimal), _) => Slot::Any(Kind::Float),
            (Some(Kind::Bytes), _) => Slot::Any(own),
            (Some(declared), _) => Slot::Any(declared),
            (None, _) if field.declared.is_empty() => Slot::Any(own),
            (None, Kind::Text) => Slot::Coerced,
            (None, Kind::Decimal) => Slot::Any(Kind::Float),
            (None, _) => Slot::Any(own),
        }
    }

    fn create(&mut self, load: &Load, columns: &str) -> Result<()> {
        let key = if load.key.is_empty() {
            String::new()
        } else {
            format!(", PRIMARY KEY ({})", Self::SERVER.quote_all(&load.key))
        };
        self.execute(&format!("CREATE TABLE {} ({columns}{key})", Self::SERVER.quote(&load.name))).map(drop)
    }

    fn create_stage(&mut self, stage: &str, select: &str, unique: Option<&str>) -> Result<()> {
        let index = unique.map(|columns| format!("CREATE UNIQUE INDEX temp.{stage}_key ON {stage} ({columns})"));
        self.execute(&format!("CREATE TEMPORARY TABLE {stage} AS {select}; {}", index.unwrap_or_default())).map(drop)
    }

    fn copy(&mut self, into: &str, load: &Load, rows: &Fitted) -> Result<()> {
        let insert = format!(
            "INSERT OR ABORT INTO {into} ({}) VALUES ({})",
            Self::SERVER.quote_all(&rows.names()),
            vec!["?"; rows.fields.len()].join(",")
        );
        let (mut statement, mut row) = (self.connection.prepare(&insert).map_err(|cause| self.url.refused(cause))?, 0);
        each_row(&rows.table, |cells| {
            row += 1;
            let inserted = statement.execute(params_from_iter(cells));
            inserted.map(drop).map_err(|cause| self.url.refused(load.about_row(Some(row), &cause.to_string())))
        })
    }

    fn finish(&mut self, load: &mut Load, shape: &Shape, _: &Fitted, is_new: bool) -> Result<()> {
        for index in load.indexes.iter().filter(|_| is_new) {
            let name = Self::SERVER.quote(&index_name(&load.name, index));
            self.execute(&format!("CREATE INDEX {name} ON {} ({})", shape.id, Self::SERVER.quote_all(index)))?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT").map(|_| self.made.clear())
    }

    fn settle(&mut self, statements: &str) -> Result<()> {
        self.execute(&format!("BEGIN; {statements} COMMIT")).map(drop)
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match *self {
            Cell::Boolean(value) => value.to_sql(place),
            Cell::Integer(value) => value.to_sql(place),
            Cell::Float(value) => value.to_sql(place),
            Cell::Text(text) => text.to_sql(place),
            Cell::Bytes(bytes) => bytes.to_sql(place),
            // One spelling whatever its column's scale, so that it can be a key.
            Cell::Decimal(number) => number.trimmed().to_string().to_sql(place),
            time => time.to_string().to_sql(place),
        }
    }
}
