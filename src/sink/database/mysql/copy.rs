//! MySQL's bulk paths: `LOAD DATA` from a stream where the server allows it, and else inserts of many bound rows.

use std::io::{self, Write};

use mysql::prelude::Queryable;
use mysql::{LocalInfileHandler, Value};

use super::Session;
use crate::database::mysql::said;
use crate::database::{Cell, Kind, Server, each_row};
use crate::sink::database::Load;
use crate::sink::database::fit::Fitted;
use crate::sink::database::slot::Slot;
use crate::sink::database::sql::Session as _;
use crate::table::hex;
use crate::{Error, Result};

const BLOCK_BYTES: usize = 1 << 20;

/// The protocol allows 65,535, but statements of this size are the fastest.
const MOST_VALUES: usize = 8192;

/// Whatever file the server asks for, it gets these rows.
pub fn stream(session: &mut Session, into: &str, load: &Load, rows: &Fitted) -> Result<()> {
    let (mut targets, mut decoded) = (Vec::new(), Vec::new());
    for (at, (field, slot)) in rows.fields.iter().zip(&rows.slots).enumerate() {
        let name = Server::MySql.quote(&field.name);
        let decoding = match slot.kind() {
            Kind::Bytes => format!("UNHEX(@v{at})"),
            _ if field.declared.starts_with("bit") => format!("CAST(@v{at} AS UNSIGNED)"),
            _ => {
                targets.push(name);
                continue;
            }
        };
        targets.push(format!("@v{at}"));
        decoded.push(format!("{name} = {decoding}"));
    }
    let table = rows.table.clone();
    session.client.set_local_infile_handler(Some(LocalInfileHandler::new(move |_, server| {
        let mut block = Vec::new();
        let sent = each_row(&table, |cells| {
            let mut send = || {
                cells.iter().try_for_each(|cell| encode(*cell, &mut block))?;
                block.pop();
                block.push(b'\n');
                if block.len() >= BLOCK_BYTES {
                    server.write_all(&std::mem::take(&mut block))?;
                    server.flush()?;
                }
                Ok(())
            };
            send().map_err(|cause: io::Error| Error::data(cause.to_string()))
        });
        sent.map_err(|error| io::Error::other(error.message())).and_then(|()| server.write_all(&block))
    })));
    let set = if decoded.is_empty() { String::new() } else { format!(" SET {}", decoded.join(", ")) };
    let loaded = session.execute(&format!(
        "LOAD DATA LOCAL INFILE 'rows' INTO TABLE {into} CHARACTER SET utf8mb4 ({}){set}",
        targets.join(", ")
    ));
    session.client.set_local_infile_handler(None);
    refuse_warnings(session, load, 0, loaded? != rows.table.rows())
}

/// With a tab after it.
fn encode(cell: Option<Cell>, block: &mut Vec<u8>) -> io::Result<()> {
    match cell {
        None => block.extend(b"\\N"),
        Some(Cell::Text(text)) if memchr::memchr3(b'\\', b'\t', b'\n', text.as_bytes()).is_none() => {
            block.extend(text.as_bytes())
        }
        Some(Cell::Text(text)) => {
            block.extend(text.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n").as_bytes())
        }
        Some(Cell::Integer(value)) => block.extend(value.format_into(&mut core::fmt::NumBuffer::new()).as_bytes()),
        Some(Cell::Bytes(bytes)) => block.extend(hex(bytes).as_bytes()),
        Some(Cell::Decimal(number)) => write!(block, "{}", number.trimmed())?,
        Some(other) => write!(block, "{other}")?,
    }
    block.push(b'\t');
    Ok(())
}

pub fn insert(session: &mut Session, into: &str, load: &Load, rows: &Fitted) -> Result<()> {
    let (names, width) = (Server::MySql.quote_all(&rows.names()), rows.fields.len());
    let (row, mut sent) = (format!("({})", vec!["?"; width].join(",")), 0);
    let mut send = |values: Vec<Value>| {
        let count = values.len() / width;
        let statement = format!("INSERT INTO {into} ({names}) VALUES {}", vec![row.as_str(); count].join(","));
        let inserted = session.client.exec_drop(statement, values);
        inserted.map_err(|cause| session.url.refused(placed(load, sent, &said(&cause))))?;
        refuse_warnings(session, load, sent, false)?;
        sent += count;
        Ok(())
    };
    let (mut values, mut bytes) = (Vec::new(), 0);
    each_row(&rows.table, |cells| {
        for (cell, slot) in cells.iter().zip(&rows.slots) {
            let value = match *cell {
                None => Value::NULL,
                Some(Cell::Integer(value)) => value.into(),
                Some(Cell::Float(value)) => value.into(),
                Some(Cell::Bytes(value)) => value.into(),
                Some(Cell::Decimal(number)) if matches!(slot, Slot::Integer(_)) => {
                    (number.trimmed().digits as u64).into()
                }
                Some(Cell::Decimal(number)) => number.trimmed().to_string().into(),
                Some(other) => other.to_string().into(),
            };
            bytes += value.bin_len() as usize;
            values.push(value);
        }
        if values.len() + width > MOST_VALUES || bytes > BLOCK_BYTES {
            bytes = 0;
            send(std::mem::take(&mut values))?;
        }
        Ok(())
    })?;
    if values.is_empty() { Ok(()) } else { send(values) }
}

/// `LOAD DATA LOCAL` only warns where it cuts a value or passes over a row.
fn refuse_warnings(session: &mut Session, load: &Load, earlier_rows: usize, lacks_rows: bool) -> Result<()> {
    if session.client.warnings() == 0 && !lacks_rows {
        return Ok(());
    }
    let first =
        session.query("SHOW WARNINGS LIMIT 1", &[])?.concat().pop().unwrap_or("the server passed over rows".to_owned());
    Err(session.url.refused(placed(load, earlier_rows, &first)))
}

/// Puts the row's place where the server has its number in the statement.
fn placed(load: &Load, earlier_rows: usize, complaint: &str) -> String {
    match complaint.rsplit_once(" at row ").and_then(|(start, row)| Some((start, row.parse::<usize>().ok()?))) {
        Some((start, row)) => load.about_row(Some(earlier_rows + row), start),
        None => complaint.to_owned(),
    }
}
