//! MySQL and MariaDB as a destination.

mod copy;
mod types;

use std::path::Path;

use mysql::prelude::Queryable;
use mysql::{Conn, Row};
use xxhash_rust::xxh3::xxh3_128;

use super::Load;
use super::fit::{Field, Fitted};
use super::slot::Slot;
use super::sql::{self, LOCK_SECONDS, Reference, Shape, grouped, index_name};
use crate::database::mysql::{SESSION, connect, said};
use crate::database::{Cell, DatabaseUrl, Kind, Server};
use crate::names::quoted;
use crate::{Error, Result};

const TABLE: &str = "SELECT table_schema, table_name, coalesce(transactions, 'NO'), coalesce(t.engine, 'a view')
    FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
    WHERE table_schema = ? AND table_name = ?";

const FIELDS: &str =
    "SELECT column_name, column_type, is_nullable, coalesce(generation_expression, '') FROM information_schema.columns
    WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position";

/// An index on a part of a value, or on an expression, is left out.
const UNIQUES: &str = "SELECT index_name, IF(sub_part IS NULL, coalesce(column_name, ''), '') FROM information_schema.statistics
    WHERE table_schema = ? AND table_name = ? AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index";

const REFERENCES: &str = "SELECT constraint_name, table_schema, table_name, column_name,
        referenced_table_schema, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL
        AND (table_schema = ? AND table_name = ? OR referenced_table_schema = ? AND referenced_table_name = ?)
    ORDER BY table_schema, table_name, constraint_name, ordinal_position";

pub(super) struct Session {
    url: DatabaseUrl,
    client: Conn,
    database: String,
    is_mariadb: bool,
    takes_files: bool,
    /// New tables, which no rollback removes.
    made: Vec<String>,
}

impl Session {
    pub fn connect(url: &DatabaseUrl, folder: &Path) -> Result<Self> {
        use sql::Session;
        let client = connect(url, folder)?.client;
        let mut session = Self {
            url: url.clone(),
            client,
            database: String::new(),
            is_mariadb: false,
            takes_files: false,
            made: Vec::new(),
        };
        SESSION.iter().try_for_each(|sql| session.execute(sql).map(drop))?;
        let facts = session.query("SELECT database(), version(), @@local_infile", &[])?.concat();
        (session.is_mariadb, session.takes_files) = (facts[1].contains("MariaDB"), facts[2] == "1");
        session.database.clone_from(&facts[0]);
        Ok(session)
    }

    fn split<'a>(&self, table: &'a str) -> (String, &'a str) {
        let (schema, table) = Server::MySql.split(table);
        (schema.unwrap_or(&self.database).to_owned(), table)
    }
}

fn id(schema: &str, table: &str) -> String {
    format!("{}.{}", Server::MySql.quote(schema), Server::MySql.quote(table))
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.made.is_empty() && self.client.query_drop("ROLLBACK").is_ok() {
            _ = self.client.query_drop(format!("DROP TABLE {}", self.made.join(", ")));
        }
    }
}

impl sql::Session for Session {
    const SERVER: Server = Server::MySql;

    fn execute(&mut self, sql: &str) -> Result<usize> {
        self.client.query_drop(sql).map_err(|cause| self.url.refused(said(&cause)))?;
        Ok(self.client.affected_rows() as usize)
    }

    fn query(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Vec<String>>> {
        let rows: mysql::Result<Vec<Row>> =
            if values.is_empty() { self.client.query(sql) } else { self.client.exec(sql, values.to_vec()) };
        let text = |value: mysql::Value| match value {
            mysql::Value::NULL => String::new(),
            mysql::Value::Bytes(bytes) => {
                String::from_utf8(bytes).unwrap_or_else(|bytes| Cell::Bytes(bytes.as_bytes()).to_string())
            }
            other => other.as_sql(true),
        };
        let rows = rows.map_err(|cause| self.url.refused(said(&cause)))?;
        Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
    }

    fn begin(&mut self, tables: &[&str]) -> Result<()> {
        self.execute(&format!(
            "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', autocommit = 0, foreign_key_checks = 0,
            sql_safe_updates = 0, innodb_lock_wait_timeout = {LOCK_SECONDS}, lock_wait_timeout = {LOCK_SECONDS}"
        ))?;
        for table in tables {
            let lock = xxh3_128(format!("{:?}", self.split(table)).as_bytes());
            if self.query(&format!("SELECT GET_LOCK('onefold {lock:x}', {LOCK_SECONDS})"), &[])? != [["1"]] {
                return Err(
                    Error::data(format!("another run is loading {}", quoted(table))).remedy("wait for it to end")
                );
            }
        }
        Ok(())
    }

    fn describe(&mut self, table: &str) -> Result<Option<Shape>> {
        let (schema, name) = self.split(table);
        if schema.is_empty() {
            return Err(Error::job(format!("{} names no database", self.url))
                .remedy("add it after the host, as in /shop")
                .about("database"));
        }
        let Some(found) = self.query(TABLE, &[&schema, name])?.pop() else { return Ok(None) };
        if found[2] != "YES" {
            return Err(Error::data(format!("{} is {}, which cannot undo a load that fails", quoted(table), found[3]))
                .remedy("load a table with ENGINE = InnoDB"));
        }
        let fields = self
            .query(FIELDS, &[&schema, name])?
            .iter()
            .map(|row| Field { is_computed: !row[3].is_empty(), ..Field::new(&row[0], &row[1], row[2] == "NO") })
            .collect();
        let mut uniques = grouped(self.query(UNIQUES, &[&schema, name])?);
        uniques.retain(|unique| !unique.contains(&String::new()));
        Ok(Some(Shape { id: id(&found[0], &found[1]), fields, uniques }))
    }

    fn references(&mut self, table: &str) -> Result<Vec<Reference>> {
        let (schema, name) = self.split(table);
        let with_ids = |row: &Vec<String>| {
            vec![row[0].clone(), id(&row[1], &row[2]), row[3].clone(), id(&row[4], &row[5]), row[6].clone()]
        };
        Ok(Reference::gather(self.query(REFERENCES, &[&schema, name, &schema, name])?.iter().map(with_ids).collect()))
    }

    fn declare(&self, load: &Load, name: &str, kind: Kind) -> Result<String> {
        types::declare(load, name, kind, self.is_mariadb)
    }

    fn slot(field: &Field, _: Kind) -> Slot {
        types::slot(&field.declared)
    }

    fn create(&mut self, load: &Load, columns: &str) -> Result<()> {
        let (table, server) = (Self::SERVER.quote_table(&load.name), Self::SERVER);
        let key = (!load.key.is_empty()).then(|| format!(", PRIMARY KEY ({})", server.quote_all(&load.key)));
        let index = |index: &Vec<String>| {
            format!(
                ", INDEX {} ({})",
                server.quote(&index_name(server.split(&load.name).1, index)),
                server.quote_all(index)
            )
        };
        let keys: String = key.into_iter().chain(load.indexes.iter().map(index)).collect();
        self.execute(&format!("CREATE TABLE {table} ({columns}{keys}) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4"))?;
        self.made.push(table);
        Ok(())
    }

    /// The index also refuses two keys that only the column's collation makes equal.
    fn create_stage(&mut self, stage: &str, select: &str, unique: Option<&str>) -> Result<()> {
        let key = unique.map(|columns| format!("(UNIQUE ({columns}))")).unwrap_or_default();
        self.execute(&format!("CREATE TEMPORARY TABLE {stage} {key} ENGINE = InnoDB {select}"))
            .map(drop)
            .map_err(|error| error.remedy("comparing rows takes the right CREATE TEMPORARY TABLES"))
    }

    fn copy(&mut self, into: &str, load: &Load, rows: &Fitted) -> Result<()> {
        if self.takes_files { copy::stream(self, into, load, rows) } else { copy::insert(self, into, load, rows) }
    }

    fn finish(&mut self, _: &mut Load, _: &Shape, _: &Fitted, _: bool) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        // If the answer is lost, the tables may hold their rows.
        self.made.clear();
        self.execute("COMMIT").map(drop)
    }

    fn settle(&mut self, statements: &str) -> Result<()> {
        statements.split_inclusive("';").chain(["COMMIT"]).try_for_each(|sql| self.execute(sql).map(drop))
    }
}
