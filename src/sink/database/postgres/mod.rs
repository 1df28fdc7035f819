//! PostgreSQL as a destination.

mod copy;
mod timescale;

use std::path::Path;

use postgres::types::{Kind as Category, ToSql, Type};
use postgres::{Client, SimpleQueryMessage};

use super::Load;
use super::fit::{Field, Fitted};
use super::load::NESTED;
use super::slot::Slot;
use super::sql::{self, LOCK_SECONDS, Reference, Shape, grouped};
use crate::database::postgres::{connect, said};
use crate::database::{DatabaseUrl, Kind, Server, type_sizes};
use crate::names::quoted;
use crate::{Error, Result};

/// The server cuts a longer name without a word.
const MAX_NAME_BYTES: usize = 63;

/// Built-in types have lower numbers.
const FIRST_USER_OID: u32 = 16_384;

/// A domain counts as the type beneath it.
const FIELDS: &str = "WITH RECURSIVE f (place, name, required, computed, kind, size) AS (
        SELECT attnum, attname, attnotnull, attgenerated <> '', atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT place, name, required OR typnotnull, computed, typbasetype, typtypmod FROM f JOIN pg_type t ON t.oid = kind WHERE typtype = 'd')
    SELECT name::text, format_type(kind, size), required::text, format_type(kind, -1), computed::text
    FROM f JOIN pg_type t ON t.oid = kind WHERE typtype <> 'd' ORDER BY place";

const UNIQUES: &str = "SELECT indexrelid::text, attname::text
    FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
    WHERE indrelid = $1::text::regclass AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    ORDER BY indisprimary DESC, indexrelid, attnum";

/// A key to a partitioned table also binds each partition, and one to a partition binds the whole.
const REFERENCES: &str = "SELECT k.oid::text, conrelid::regclass::text, c.attname::text, CASE WHEN is_within THEN $1::text::regclass ELSE confrelid END::regclass::text, p.attname::text
    FROM pg_constraint k CROSS JOIN LATERAL (SELECT confrelid IN (SELECT relid FROM pg_partition_tree($1::text::regclass))) t (is_within)
    CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair (ours, theirs, nth)
    JOIN pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, ours) JOIN pg_attribute p ON (p.attrelid, p.attnum) = (confrelid, theirs)
    WHERE contype = 'f' AND CASE WHEN conparentid = 0 THEN is_within OR $1::text::regclass IN (conrelid, confrelid)
        ELSE confrelid = $1::text::regclass AND coalesce(pg_partition_root(conrelid), conrelid) = conrelid END
    ORDER BY k.oid, nth";

const SEQUENCES: &str = "SELECT name, sequence, (has_sequence_privilege(sequence, 'UPDATE') AND has_sequence_privilege(sequence, 'SELECT'))::text
    FROM (SELECT attname::text AS name, coalesce(pg_get_serial_sequence($1, attname), (
            SELECT min(refobjid::regclass::text) FROM pg_attrdef d JOIN pg_depend ON (classid, objid) = ('pg_attrdef'::regclass, d.oid)
            JOIN pg_sequence ON seqrelid = refobjid WHERE (adrelid, adnum) = (attrelid, attnum))) AS sequence
        FROM pg_attribute WHERE attrelid = $1::text::regclass AND atttypid IN (20, 21, 23) AND NOT attisdropped AND attnum > 0 OFFSET 0) s
    WHERE sequence IS NOT NULL";

pub(super) struct Session {
    url: DatabaseUrl,
    client: Client,
    /// What cannot run inside a transaction.
    afterwards: Vec<String>,
}

impl Session {
    pub fn connect(url: &DatabaseUrl, folder: &Path) -> Result<Self> {
        Ok(Self { url: url.clone(), client: connect(url, folder)?.client, afterwards: Vec::new() })
    }

    /// Else the application's next insert would be given an id that the load has used.
    fn advance_sequences(&mut self, load: &mut Load, shape: &Shape, rows: &Fitted) -> Result<()> {
        use sql::Session;
        for found in
            self.query(SEQUENCES, &[&shape.id])?.iter().filter(|found| rows.names().contains(&found[0].as_str()))
        {
            let (column, sequence) = (Server::Postgres.quote(&found[0]), &found[1]);
            if found[2] != "true" {
                load.notes
                    .push(format!("{sequence} was not moved past the loaded ids, which takes SELECT and UPDATE on it"));
                continue;
            }
            let used = format!("(SELECT last_value - (NOT is_called)::int FROM {sequence})");
            let advance = format!(
                "SELECT setval($1::text::regclass, max({column}))::text FROM {} HAVING max({column}) > {used}",
                shape.id
            );
            self.query(&advance, &[sequence])?;
        }
        Ok(())
    }
}

impl sql::Session for Session {
    const SERVER: Server = Server::Postgres;

    fn execute(&mut self, sql: &str) -> Result<usize> {
        let replies = self.client.simple_query(sql).map_err(|cause| self.url.refused(said(&cause)))?;
        Ok(if let Some(&SimpleQueryMessage::CommandComplete(rows)) = replies.last() { rows as usize } else { 0 })
    }

    fn query(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Vec<String>>> {
        let rows = if values.is_empty() {
            let cells = |reply: SimpleQueryMessage| match reply {
                SimpleQueryMessage::Row(row) => {
                    Some((0..row.len()).map(|at| row.get(at).unwrap_or_default().to_owned()).collect())
                }
                _ => None,
            };
            self.client.simple_query(sql).map(|replies| replies.into_iter().filter_map(cells).collect())
        } else {
            let values: Vec<_> = values.iter().map(|value| (value as &(dyn ToSql + Sync), Type::TEXT)).collect();
            let cells = |row: &postgres::Row| (0..row.len()).map(|at| row.try_get(at).unwrap_or_default()).collect();
            self.client.query_typed(sql, &values).map(|rows| rows.iter().map(cells).collect())
        };
        rows.map_err(|cause| self.url.refused(said(&cause)))
    }

    fn begin(&mut self, tables: &[&str]) -> Result<()> {
        self.execute(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; SET LOCAL work_mem = '128MB';
            SET LOCAL jit = off; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres; SET CONSTRAINTS ALL DEFERRED"
        ))?;
        let lock = |table: &&str| {
            self.query(
                "SELECT pg_advisory_xact_lock(hashtext('onefold'), hashtext($1))::text",
                &[Self::SERVER.split(table).1],
            )
            .map(drop)
        };
        tables.iter().try_for_each(lock)
    }

    fn describe(&mut self, table: &str) -> Result<Option<Shape>> {
        let found = "SELECT oid::regclass::text, relkind::text FROM pg_class WHERE oid = to_regclass($1)";
        let Some([id, kind]) =
            self.query(found, &[&Self::SERVER.quote_table(table)])?.pop().and_then(|row| <[_; 2]>::try_from(row).ok())
        else {
            return Ok(None);
        };
        if kind != "r" && kind != "p" {
            return Err(
                Error::data(format!("{} is not a table", quoted(table))).remedy("name a table, not a view or an index")
            );
        }
        let field = |row: &Vec<String>| {
            let cast = match row[3].as_str() {
                "money" => "::numeric::money".to_owned(),
                _ if copy::has_encoding(&row[1]) => String::new(),
                unsized_type => format!("::{unsized_type}"),
            };
            Field { cast, is_computed: row[4] == "true", ..Field::new(&row[0], &row[1], row[2] == "true") }
        };
        let fields = self.query(FIELDS, &[&id])?.iter().map(field).collect();
        Ok(Some(Shape { fields, uniques: grouped(self.query(UNIQUES, &[&id])?), id }))
    }

    fn references(&mut self, table: &str) -> Result<Vec<Reference>> {
        let own = |row: &Vec<String>| {
            !row[1].starts_with("_timescaledb_internal.") && !row[3].starts_with("_timescaledb_internal.")
        };
        Ok(Reference::gather(
            self.query(REFERENCES, &[&Self::SERVER.quote_table(table)])?.into_iter().filter(own).collect(),
        ))
    }

    fn declare(&self, load: &Load, name: &str, kind: Kind) -> Result<String> {
        if let Some(long) =
            [name, Self::SERVER.split(&load.name).1].into_iter().find(|name| name.len() > MAX_NAME_BYTES)
        {
            return Err(Error::job(format!(
                "the name {} is longer than PostgreSQL's {MAX_NAME_BYTES} bytes",
                quoted(long)
            ))
            .remedy("rename it"));
        }
        // The name comes from a file, so it counts only if it is that of a built-in type.
        let built_in = |native: &str| {
            (0..FIRST_USER_OID)
                .filter_map(Type::from_oid)
                .find(|known| known.name() == native && *known.kind() != Category::Pseudo)
        };
        let native = load
            .native(name, "postgres")
            .filter(|native| if *native == "money" { kind == Kind::Decimal } else { kind == Kind::Text });
        let declared = match kind {
            _ if let Some(native) = native.and_then(built_in) => return Ok(Self::SERVER.quote(native.name())),
            Kind::Boolean => "boolean",
            Kind::Integer => "bigint",
            Kind::Decimal => "numeric",
            Kind::Float => "double precision",
            Kind::Date => "date",
            Kind::Datetime => "timestamp without time zone",
            Kind::Instant => "timestamp with time zone",
            Kind::Text if load.native(name, NESTED).is_some() => "jsonb",
            Kind::Text => "text",
            Kind::Bytes => "bytea",
        };
        Ok(declared.to_owned())
    }

    fn slot(field: &Field, _: Kind) -> Slot {
        let sizes = type_sizes(&field.declared);
        let time = |kind| Slot::Time { kind, places: sizes.first().copied().unwrap_or(6) };
        match copy::without_sizes(&field.declared).as_str() {
            "boolean" => Slot::Any(Kind::Boolean),
            "smallint" => Slot::signed(16),
            "integer" => Slot::signed(32),
            "bigint" => Slot::Any(Kind::Integer),
            "numeric" => Slot::decimal(&sizes),
            "money" => Slot::decimal(&[19, 2]),
            "real" => Slot::Single,
            "double precision" => Slot::Any(Kind::Float),
            "date" => Slot::Any(Kind::Date),
            "timestamp without time zone" => time(Kind::Datetime),
            "timestamp with time zone" => time(Kind::Instant),
            "character" | "character varying" => Slot::chars(sizes.first().copied()),
            "name" => Slot::Text { chars: MAX_NAME_BYTES, bytes: MAX_NAME_BYTES },
            "\"char\"" => Slot::Text { chars: 1, bytes: 1 },
            "bytea" => Slot::Any(Kind::Bytes),
            "uuid" => Slot::Uuid,
            "time without time zone" => Slot::Clock(sizes.first().copied().unwrap_or(6)),
            "numeric[]" if !sizes.is_empty() => Slot::Rounded(sizes.get(1).copied().unwrap_or(0)),
            other if other.starts_with("time") || other.starts_with("interval") => {
                Slot::Rounded(sizes.first().copied().unwrap_or(6))
            }
            _ => Slot::Any(Kind::Text),
        }
    }

    fn create(&mut self, load: &Load, columns: &str) -> Result<()> {
        self.execute(&format!("CREATE TABLE {} ({columns})", Self::SERVER.quote_table(&load.name)))?;
        timescale::make_hypertable(self, load)
    }

    fn create_stage(&mut self, stage: &str, select: &str, _: Option<&str>) -> Result<()> {
        self.execute(&format!("CREATE TEMPORARY TABLE {stage} ON COMMIT DROP AS {select}")).map(drop)
    }

    /// Columns that only the server can read from text pass through a temporary table.
    fn copy(&mut self, into: &str, load: &Load, rows: &Fitted) -> Result<()> {
        let names = Self::SERVER.quote_all(&rows.names());
        if rows.fields.iter().all(|field| field.cast.is_empty()) {
            return copy::send(self, &format!("{into} ({names})"), load, rows);
        }
        let each = |term: &dyn Fn(String, &Field) -> String| {
            rows.fields.iter().map(|field| term(Self::SERVER.quote(&field.name), field)).collect::<Vec<_>>().join(", ")
        };
        let as_text = each(&|name, field| if field.cast.is_empty() { name } else { format!("''::text AS {name}") });
        self.create_stage("onefold_text", &format!("SELECT {as_text} FROM {into} LIMIT 0"), None)?;
        copy::send(self, "onefold_text", load, rows)?;
        // A type such as `interval day` drops the smaller units without a word.
        for Field { name, declared, .. } in rows.fields.iter().filter(|field| field.declared.starts_with("interval ")) {
            let text = Self::SERVER.quote(name);
            let cut = self.query(
                &format!("SELECT {text} FROM onefold_text WHERE {text}::{declared} <> {text}::interval LIMIT 1"),
                &[],
            )?;
            if let Some(value) = cut.concat().pop() {
                return Err(Error::data(format!(
                    "column {}: {} does not fit {declared}",
                    quoted(name),
                    quoted(&value)
                ))
                .remedy("correct it, or change the column's type"));
            }
        }
        let cast = each(&|name, field| name + &field.cast);
        let inserted = self
            .execute(&format!("INSERT INTO {into} ({names}) OVERRIDING SYSTEM VALUE SELECT {cast} FROM onefold_text"));
        inserted.and_then(|_| self.execute("DROP TABLE onefold_text")).map(drop)
    }

    /// It joins the tables once rather than twice. The transaction's statistics tell inserts from updates.
    fn merge(&mut self, id: &str, statement: &str) -> Result<Option<[usize; 2]>> {
        let inserts = "SELECT pg_stat_get_xact_tuples_inserted(oid)::text FROM pg_class
            WHERE oid = $1::text::regclass AND relkind = 'r' AND NOT relhassubclass AND NOT relhasrules
                AND current_setting('server_version_num')::int >= 150000 AND current_setting('track_counts')::bool";
        let count = |session: &mut Self| {
            Ok::<_, Error>(session.query(inserts, &[id])?.concat().pop().and_then(|count| count.parse::<usize>().ok()))
        };
        let Some(before) = count(self)? else { return Ok(None) };
        let changed = self.execute(statement)?;
        let inserted = count(self)?.unwrap_or(before).saturating_sub(before).min(changed);
        Ok(Some([inserted, changed - inserted]))
    }

    /// Indexes are built faster at the end than row by row.
    fn finish(&mut self, load: &mut Load, shape: &Shape, rows: &Fitted, is_new: bool) -> Result<()> {
        if is_new {
            if !load.key.is_empty() {
                self.execute(&format!(
                    "ALTER TABLE {} ADD PRIMARY KEY ({})",
                    shape.id,
                    Self::SERVER.quote_all(&load.key)
                ))?;
            }
            for index in &load.indexes {
                self.execute(&format!("CREATE INDEX ON {} ({})", shape.id, Self::SERVER.quote_all(index)))?;
            }
        } else {
            self.advance_sequences(load, shape, rows)?;
            timescale::make_hypertable(self, load)?;
        }
        timescale::declare_rollups(self, load, shape, rows)
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT")?;
        std::mem::take(&mut self.afterwards).iter().try_for_each(|sql| self.execute(sql).map(drop))
    }

    fn settle(&mut self, statements: &str) -> Result<()> {
        self.execute(&format!("BEGIN; SET LOCAL synchronous_commit = off; {statements} COMMIT")).map(drop)
    }
}
