//! TimescaleDB: hypertables, and their roll-ups.

use xxhash_rust::xxh3::xxh3_64;

use super::Session;
use crate::database::{Cells, Server};
use crate::names::quoted;
use crate::sink::database::fit::Fitted;
use crate::sink::database::sql::{Session as _, Shape};
use crate::sink::database::{Load, Mode, Rollup};
use crate::table::column;
use crate::value::is_time;
use crate::{Error, Result, Span};

const CANDLE: [(&str, &str); 5] =
    [("open", "first"), ("high", "max"), ("low", "min"), ("close", "last"), ("volume", "sum")];

const SERVER: Server = Server::Postgres;

/// Leaves a table that is one already as it is.
pub fn make_hypertable(session: &mut Session, load: &Load) -> Result<()> {
    let Some(time) = &load.write.hypertable else { return Ok(()) };
    let (time, table) = (load.table.column(time)?, SERVER.quote_table(&load.name));
    if !is_time(load.table.dtype(time)?) {
        return Err(Error::job(format!("{} is not a column of times", quoted(time)))
            .remedy("read it with `parse_time` first")
            .about(time));
    }
    if !session.has_rows("pg_extension WHERE extname = 'timescaledb'")? {
        let made = session.execute("CREATE EXTENSION timescaledb");
        made.map_err(|error| {
            error.remedy("install TimescaleDB and run CREATE EXTENSION timescaledb, or remove `hypertable`")
        })?;
    }
    let make = "SELECT create_hypertable(attrelid::regclass, attname, if_not_exists => true, migrate_data => true)::text
        FROM pg_attribute WHERE attrelid = $1::text::regclass AND lower(attname) = lower($2) ORDER BY attname = $2 DESC LIMIT 1";
    session.query(make, &[&table, time]).map(drop)
}

/// Continuous aggregates where the licence has them, and else plain views.
pub fn declare_rollups(session: &mut Session, load: &mut Load, shape: &Shape, rows: &Fitted) -> Result<()> {
    let Some(time) = load.write.hypertable.as_ref().filter(|_| !load.write.rollups.is_empty()) else { return Ok(()) };
    let time = load.table.column(time)?;
    let is_licensed = session.has_rows("pg_settings WHERE name = 'timescaledb.license' AND setting = 'timescale'")?;
    let mut notes = Vec::new();
    for (name, rollup) in &load.write.rollups {
        let (view, select) = (SERVER.quote_table(name), select(rollup, load, shape, rows, time)?);
        let mark = format!("Onefold roll-up {:016x}", xxh3_64(select.as_bytes()));
        let found = "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass($1)";
        let is_new = match session.query(found, &[&view])?.pop() {
            None => true,
            Some(comment) if comment == [mark.as_str()] => false,
            Some(_) => {
                return Err(Error::data(format!("{} exists, and is not this roll-up", quoted(name)))
                    .remedy("drop it in the database, or give the roll-up another name")
                    .about(name));
            }
        };
        if is_new {
            let options = "timescaledb.continuous, timescaledb.materialized_only = false";
            let (create, kind) = match is_licensed {
                true => (
                    format!("CREATE MATERIALIZED VIEW {view} WITH ({options}) AS {select} WITH NO DATA"),
                    "a continuous aggregate",
                ),
                false => (
                    format!("CREATE VIEW {view} AS {select}"),
                    "a plain view, since the server's licence has no continuous aggregates",
                ),
            };
            session.execute(&create)?;
            session.execute(&format!("COMMENT ON VIEW {view} IS '{mark}'"))?;
            notes.push(format!("made {} as {kind}", quoted(name)));
        }
        let continuous = "SELECT view_name::text FROM timescaledb_information.continuous_aggregates
            WHERE format('%I.%I', view_schema, view_name)::regclass = $1::text::regclass";
        if !session.query(continuous, &[&view])?.is_empty() {
            let whole = is_new || load.mode == Mode::Replace;
            let window = if whole { Some("NULL, NULL".to_owned()) } else { window(rollup, rows, time)? };
            session.afterwards.extend(
                window.map(|window| format!("CALL refresh_continuous_aggregate({}, {window})", SERVER.literal(&view))),
            );
        }
    }
    load.notes.extend(notes);
    Ok(())
}

fn interval(every: Span) -> String {
    match every {
        Span::Months(months) => format!("INTERVAL '{months} months'"),
        other => format!("INTERVAL '{} microseconds'", other.nanos().unwrap_or_default() / 1000),
    }
}

fn select(rollup: &Rollup, load: &Load, shape: &Shape, rows: &Fitted, time: &str) -> Result<String> {
    let field = |name: &str| Ok::<_, Error>(SERVER.quote(&rows.field(load.table.column(name)?).name));
    let by = rollup.by.clone().unwrap_or_else(|| load.key.iter().filter(|name| *name != time).cloned().collect());
    let calls: Vec<_> = match rollup.columns.is_empty() {
        true => CANDLE
            .iter()
            .filter(|(name, _)| field(name).is_ok())
            .map(|&(name, function)| (name, (function.to_owned(), name)))
            .collect(),
        false => {
            rollup.columns.iter().map(|(name, call)| Ok((name.as_str(), Rollup::call(call)?))).collect::<Result<_>>()?
        }
    };
    if calls.is_empty() {
        return Err(Error::job("the table has no open, high, low, close or volume to roll up")
            .remedy("list the roll-up's `columns`, as in { high: max(price) }")
            .about("rollups"));
    }
    let time = field(time)?;
    let mut groups = vec![format!("time_bucket({}, {time})", interval(rollup.every))];
    groups.extend(by.iter().map(|name| field(name)).collect::<Result<Vec<_>>>()?);
    let mut terms = [vec![format!("{} AS {time}", groups[0])], groups[1..].to_vec()].concat();
    for (name, (function, source)) in calls {
        let order = if function == "first" || function == "last" { format!(", {time}") } else { String::new() };
        terms.push(format!("{function}({}{order}) AS {}", field(source)?, SERVER.quote(name)));
    }
    Ok(format!("SELECT {} FROM {} GROUP BY {}", terms.join(", "), shape.id, groups.join(", ")))
}

/// The periods that the load touches. Refreshing more would erase those whose rows have been dropped for their age.
fn window(rollup: &Rollup, rows: &Fitted, time: &str) -> Result<Option<String>> {
    let ends = rows.table.evaluate(vec![column(time).min(), column(time).max()])?;
    let (every, declared) = (interval(rollup.every), &rows.field(time).declared);
    let bucket = |at: usize| {
        Ok::<_, Error>(
            Cells::of(&ends.columns()[at])?.get(0).map(|end| format!("time_bucket({every}, '{end}'::{declared})")),
        )
    };
    Ok(bucket(0)?.zip(bucket(1)?).map(|(first, last)| format!("{first}, ({last} + {every})::{declared}")))
}
