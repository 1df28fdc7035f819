//! BigQuery as a destination, by Parquet load jobs. Each table changes atomically, one after another.

mod api;

use std::path::Path;

use serde_json::{Value, json};

use self::api::Api;
use super::fit::{Field, Fitted};
use super::slot::Slot;
use super::{Changes, Destination, Load, Mode, View};
use crate::database::{DatabaseUrl, Kind, Server};
use crate::names::quoted;
use crate::sink::parquet::Parquet;
use crate::sink::{Stage, Write};
use crate::table::{column, widened};
use crate::value::{MAX_DIGITS, decimal_type, scale_of};
use crate::{Error, Result};

const SERVER: Server = Server::BigQuery;

const NUMERIC: [usize; 2] = [29, 9];

/// How long an unfinished run is remembered.
const TOKEN_DAYS: i64 = 30;

pub(super) struct Loader {
    api: Api,
    plans: Vec<Plan>,
}

struct Plan {
    rows: Fitted,
    /// Of the rows' columns, as the service writes one.
    schema: Value,
    rows_there: usize,
}

/// An empty table stands for the token. The time at which it was made tells a run that is repeated from a new one.
fn token_table(load: &Load) -> String {
    format!("_onefold_{}", load.token)
}

fn count(value: &Value) -> usize {
    value.as_str().and_then(|count| count.parse().ok()).unwrap_or(0)
}

impl Loader {
    pub fn connect(url: &DatabaseUrl, folder: &Path) -> Result<Self> {
        Ok(Self { api: Api::connect(url, folder)?, plans: Vec::new() })
    }

    fn plan(&self, load: &Load) -> Result<Plan> {
        let table = self.api.table(&load.name)?;
        let rows_there =
            table.as_ref().map(|table| count(&table["numRows"]) + count(&table["streamingBuffer"]["estimatedRows"]));
        if !load.mode.needs_token() || !load.has_receipt() && self.api.table(&token_table(load))?.is_none() {
            load.check_mode(rows_there.map(|rows| rows > 0))?;
        }
        let described = match table.as_ref().and_then(|table| table["schema"]["fields"].as_array()) {
            Some(fields) => fields.clone(),
            None => load
                .kinds()
                .map(|(name, kind)| Ok(json!({ "name": name, "type": declare(load, name, kind)? })))
                .collect::<Result<_>>()?,
        };
        let field = |field: &Value| {
            let sizes: Vec<_> =
                ["precision", "scale", "maxLength"].iter().filter_map(|size| field[size].as_str()).collect();
            let sizes = if sizes.is_empty() { String::new() } else { format!("({})", sizes.join(",")) };
            let declared = format!("{}{sizes}", field["type"].as_str().unwrap_or_default());
            Field::new(field["name"].as_str().unwrap_or_default(), &declared, field["mode"] == "REQUIRED")
        };
        let rows = Fitted::new(load, SERVER, &described.iter().map(field).collect::<Vec<_>>(), slot)?;
        load.write.view.iter().try_for_each(|view| load.table.columns(&view.columns).map(drop))?;
        let ours = rows.names().into_iter().filter_map(|name| described.iter().find(|field| field["name"] == name));
        Ok(Plan { schema: json!({ "fields": ours.collect::<Vec<_>>() }), rows, rows_there: rows_there.unwrap_or(0) })
    }

    /// Returns whether an earlier run had done it.
    fn load(&self, job: &str, table: &str, disposition: &str, plan: &Plan) -> Result<bool> {
        let file = parquet(&plan.rows)?;
        let load = json!({
            "sourceFormat": "PARQUET",
            "destinationTable": self.api.reference(table),
            "schema": plan.schema,
            "writeDisposition": disposition,
            "decimalTargetTypes": ["NUMERIC", "BIGNUMERIC"],
        });
        Ok(self.api.run(job, &json!({ "load": load }), Some(file.path()))?.1)
    }

    fn query(&self, job: &str, sql: &str) -> Result<Value> {
        Ok(self.api.run(job, &json!({ "query": { "query": sql, "useLegacySql": false } }), None)?.0)
    }

    fn quote(&self, table: &str) -> String {
        [&self.api.project, &self.api.dataset, table].map(|name| SERVER.quote(name)).join(".")
    }

    fn upsert(&self, job: &str, load: &Load, plan: &Plan) -> Result<Changes> {
        let stage = format!("_onefold_{job}");
        self.api.temporary_table(&stage, 1)?;
        let merge = format!(
            "MERGE {} t USING {} s {}",
            self.quote(&load.name),
            self.quote(&stage),
            merge_clauses(load, &plan.rows)
        );
        let merged =
            self.load(job, &stage, "WRITE_TRUNCATE", plan).and_then(|_| self.query(&format!("{job}_merge"), &merge));
        self.api.delete_table(&stage);
        let counts = &merged?["statistics"]["query"]["dmlStats"];
        let (inserted, updated) = (count(&counts["insertedRowCount"]), count(&counts["updatedRowCount"]));
        Ok(Changes { inserted, updated, unchanged: load.table.rows().saturating_sub(inserted + updated), deleted: 0 })
    }

    fn declare_view(&self, job: &str, view: &View, load: &Load, rows: &Fitted) -> Result<()> {
        let columns: Vec<_> = load.table.columns(&view.columns)?.iter().map(|name| &rows.field(name).name).collect();
        let columns = if columns.is_empty() { "*".to_owned() } else { SERVER.quote_all(&columns) };
        let sql = format!(
            "CREATE OR REPLACE VIEW {} AS SELECT {columns} FROM {}",
            self.quote(&view.name),
            self.quote(&load.name)
        );
        self.query(&format!("{job}_view"), &sql)
            .map(drop)
            .map_err(|error| error.within(&format!("the view {}", quoted(&view.name))))
    }
}

impl Destination for Loader {
    fn inspect(&mut self, loads: &[Load]) -> Result<()> {
        self.plans = Error::all(loads.iter().map(|load| self.plan(load)))?;
        Ok(())
    }

    fn stage(&mut self, loads: &mut [Load]) -> Result<()> {
        self.inspect(loads)
    }

    fn commit(&mut self, loads: &mut [Load]) -> Result<()> {
        for (load, plan) in loads.iter_mut().zip(&self.plans) {
            let (fresh, inserted) = (format!("{:032x}", fastrand::u128(..)), load.table.rows());
            if load.has_receipt() && plan.rows_there >= inserted {
                load.note_repeat();
                continue;
            }
            let (job, disposition) = match load.mode {
                Mode::Create | Mode::Append => {
                    let made = count(&self.api.temporary_table(&token_table(load), TOKEN_DAYS)?["creationTime"]);
                    (
                        format!("{}_{made}", load.token),
                        if load.mode == Mode::Create { "WRITE_EMPTY" } else { "WRITE_APPEND" },
                    )
                }
                Mode::Replace if plan.rows_there > 0 => (fresh.clone(), "WRITE_TRUNCATE_DATA"),
                _ => (fresh.clone(), "WRITE_EMPTY"),
            };
            if load.mode == Mode::Upsert && plan.rows_there > 0 {
                load.changes = self.upsert(&job, load, plan)?;
            } else if self.load(&job, &load.name, disposition, plan)? {
                load.note_repeat();
            } else {
                load.changes = Changes {
                    inserted,
                    deleted: if load.mode == Mode::Replace { plan.rows_there } else { 0 },
                    ..Changes::default()
                };
            }
            load.write.view.iter().try_for_each(|view| self.declare_view(&fresh, view, load, &plan.rows))?;
        }
        Ok(())
    }

    fn settle(&mut self, loads: &[Load]) {
        loads.iter().filter(|load| load.mode.needs_token()).for_each(|load| self.api.delete_table(&token_table(load)));
    }
}

fn declare(load: &Load, name: &str, kind: Kind) -> Result<&'static str> {
    Ok(match kind {
        Kind::Boolean => "BOOLEAN",
        Kind::Integer => "INTEGER",
        Kind::Decimal if load.table.decimal_size(name)?.iter().zip(NUMERIC).all(|(ours, most)| *ours <= most) => {
            "NUMERIC"
        }
        Kind::Decimal => "BIGNUMERIC",
        Kind::Float => "FLOAT",
        Kind::Date => "DATE",
        Kind::Datetime => "DATETIME",
        Kind::Instant => "TIMESTAMP",
        Kind::Text => "STRING",
        Kind::Bytes => "BYTES",
    })
}

fn slot(field: &Field, _: Kind) -> Slot {
    let sizes = crate::database::type_sizes(&field.declared);
    match field.declared.split('(').next().unwrap_or_default() {
        "BOOLEAN" | "BOOL" => Slot::Any(Kind::Boolean),
        "INTEGER" | "INT64" => Slot::Any(Kind::Integer),
        "NUMERIC" if sizes.is_empty() => Slot::Decimal { whole_digits: NUMERIC[0], places: NUMERIC[1] },
        "NUMERIC" | "BIGNUMERIC" => Slot::decimal(&sizes),
        "FLOAT" | "FLOAT64" => Slot::Any(Kind::Float),
        "DATE" => Slot::Any(Kind::Date),
        "DATETIME" => Slot::Any(Kind::Datetime),
        "TIMESTAMP" => Slot::Any(Kind::Instant),
        "BYTES" => Slot::Any(Kind::Bytes),
        _ => Slot::chars(sizes.first().copied()),
    }
}

/// The service chooses between its two decimals by the file's scale, so each gets one that leads to its field's.
fn parquet(rows: &Fitted) -> Result<Stage> {
    let mut scaled = Vec::new();
    for (name, field) in rows.table.names().into_iter().zip(&rows.fields) {
        let scale = scale_of(rows.table.dtype(name)?).unwrap_or(0);
        if field.declared.starts_with("NUMERIC") {
            scaled.push(widened(column(name), &decimal_type(NUMERIC[1])));
        } else if field.declared.starts_with("BIGNUMERIC")
            && rows.table.decimal_size(name)?[0] < MAX_DIGITS - NUMERIC[1]
        {
            scaled.push(widened(column(name), &decimal_type(scale.max(NUMERIC[1] + 1))));
        }
    }
    let names =
        rows.table.names().into_iter().zip(rows.names()).map(|(ours, theirs)| (ours.to_owned(), theirs.to_owned()));
    let (table, stage) = (rows.table.with_columns(scaled)?.project(&names.collect::<Vec<_>>())?, Stage::scratch()?);
    Parquet::new(&table, &table.names(), &Write { compression: Some(crate::sink::Codec::Zstd), ..Write::default() })?
        .write(&table, stage.file(), &stage)
        .map(|()| stage)
}

fn merge_clauses(load: &Load, rows: &Fitted) -> String {
    let terms = |is_wanted: &dyn Fn(&str) -> bool, form: &str, joint: &str| {
        let wanted = rows.table.names().into_iter().zip(rows.names()).filter(|(ours, _)| is_wanted(ours));
        wanted.map(|(_, theirs)| form.replace('#', &SERVER.quote(theirs))).collect::<Vec<_>>().join(joint)
    };
    let is_key = |name: &str| load.key.iter().any(|key| key == name);
    let differs = terms(&|name| !is_key(name) && load.is_compared(name), "t.# IS DISTINCT FROM s.#", " OR ");
    let update = match differs.is_empty() {
        true => String::new(),
        false => {
            format!(" WHEN MATCHED AND ({differs}) THEN UPDATE SET {}", terms(&|name| !is_key(name), "# = s.#", ", "))
        }
    };
    let [names, values] = ["#", "s.#"].map(|form| terms(&|_| true, form, ", "));
    format!(
        "ON {}{update} WHEN NOT MATCHED THEN INSERT ({names}) VALUES ({values})",
        terms(&is_key, "t.# = s.#", " AND ")
    )
}
