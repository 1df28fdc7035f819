//! PostgreSQL's binary `COPY`.

use std::io::Write;

use super::Session;
use crate::database::postgres::said;
use crate::database::{Cell, MICROS_PER_DAY, each_row};
use crate::sink::database::Load;
use crate::sink::database::fit::{Field, Fitted};
use crate::value::Number;
use crate::{Error, Result};

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BLOCK_BYTES: usize = 1 << 16;

/// From 1970 to PostgreSQL's epoch, 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;

/// How a cell is written, where its kind leaves that open.
#[derive(Clone, Copy, PartialEq)]
enum Wire {
    Usual,
    Int2,
    Int4,
    Float4,
    Uuid,
    Jsonb,
    Text,
}

pub fn without_sizes(declared: &str) -> String {
    let parts = declared.split_once('(').and_then(|(start, rest)| Some((start, rest.split_once(')')?.1)));
    parts.map_or(declared.to_owned(), |(start, end)| format!("{start}{end}"))
}

fn wire(declared: &str) -> Wire {
    match without_sizes(declared).as_str() {
        "smallint" => Wire::Int2,
        "integer" => Wire::Int4,
        "real" => Wire::Float4,
        "uuid" => Wire::Uuid,
        "jsonb" => Wire::Jsonb,
        "boolean"
        | "bigint"
        | "numeric"
        | "double precision"
        | "date"
        | "timestamp without time zone"
        | "timestamp with time zone"
        | "text"
        | "character"
        | "character varying"
        | "json"
        | "bytea" => Wire::Usual,
        _ => Wire::Text,
    }
}

pub fn has_encoding(declared: &str) -> bool {
    wire(declared) != Wire::Text
}

pub fn send(session: &mut Session, target: &str, load: &Load, rows: &Fitted) -> Result<()> {
    let url = &session.url;
    let refused = |cause: postgres::Error| {
        let context = cause.as_db_error().and_then(|refusal| refusal.where_()?.split_once(", line "));
        let line = context.and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
        url.refused(load.about_row(line, &said(&cause)))
    };
    let broken = |cause: std::io::Error| -> Error { cause.downcast().map_or_else(|cause| url.refused(cause), refused) };
    let wires: Vec<_> = rows.fields.iter().map(|Field { declared, .. }| wire(declared)).collect();
    let mut writer = session.client.copy_in(&format!("COPY {target} FROM STDIN (FORMAT binary)")).map_err(refused)?;
    let mut block = SIGNATURE.to_vec();
    each_row(&rows.table, |cells| {
        block.extend((cells.len() as i16).to_be_bytes());
        cells.iter().zip(&wires).for_each(|(cell, wire)| encode(*cell, *wire, &mut block));
        if block.len() >= BLOCK_BYTES {
            writer.write_all(&block).map_err(broken)?;
            block.clear();
        }
        Ok(())
    })?;
    block.extend((-1i16).to_be_bytes());
    writer.write_all(&block).map_err(broken)?;
    writer.finish().map(drop).map_err(refused)
}

#[inline]
fn encode(cell: Option<Cell>, wire: Wire, block: &mut Vec<u8>) {
    block.extend((-1i32).to_be_bytes());
    let (Some(cell), start) = (cell, block.len()) else { return };
    match (cell, wire) {
        (Cell::Text(text), Wire::Uuid) => block.extend(uuid::Uuid::try_parse(text).unwrap_or_default().as_bytes()),
        (Cell::Text(text), Wire::Jsonb) => block.extend([1].iter().chain(text.as_bytes())),
        (Cell::Text(text), _) => block.extend(text.as_bytes()),
        (_, Wire::Text) => block.extend(cell.to_string().as_bytes()),
        (Cell::Boolean(value), _) => block.push(value.into()),
        (Cell::Integer(value), Wire::Int2) => block.extend((value as i16).to_be_bytes()),
        (Cell::Integer(value), Wire::Int4) => block.extend((value as i32).to_be_bytes()),
        (Cell::Integer(value), _) => block.extend(value.to_be_bytes()),
        (Cell::Float(value), Wire::Float4) => block.extend((value as f32).to_be_bytes()),
        (Cell::Float(value), _) => block.extend(value.to_be_bytes()),
        (Cell::Decimal(number), _) => numeric(number, block),
        (Cell::Date(days), _) => block.extend(days.wrapping_sub(EPOCH_DAYS).to_be_bytes()),
        (Cell::Datetime(micros) | Cell::Instant(micros), _) => {
            block.extend(micros.wrapping_sub(EPOCH_MICROS).to_be_bytes())
        }
        (Cell::Bytes(bytes), _) => block.extend(bytes),
    }
    let length = (block.len() - start) as i32;
    block[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

/// Groups of four digits on either side of the point, after their count, the first one's weight, the sign and the scale.
fn numeric(Number { digits, places }: Number, block: &mut Vec<u8>) {
    let take = |rest: &mut u128, unit: u64| {
        // Dividing 128 bits is slow, and seldom needed.
        let (quotient, group) = match u64::try_from(*rest) {
            Ok(short) => ((short / unit).into(), short % unit),
            Err(_) => (*rest / u128::from(unit), (*rest % u128::from(unit)) as u64),
        };
        *rest = quotient;
        group as u16
    };
    let (mut rest, mut groups, mut count) = (digits.unsigned_abs(), [0u16; 11], 0);
    if let odd @ 1.. = u32::from(places % 4) {
        (groups[0], count) = (take(&mut rest, 10u64.pow(odd)) * 10u16.pow(4 - odd), 1);
    }
    while rest > 0 {
        groups[count] = take(&mut rest, 10_000);
        count += 1;
    }
    let weight = count as i16 - i16::from(places.div_ceil(4)) - 1;
    let head = [count as u16, weight as u16, if digits < 0 { 0x4000 } else { 0 }, places.into()];
    head.iter().chain(groups[..count].iter().rev()).for_each(|word| block.extend(word.to_be_bytes()));
}
