//! MySQL's types: those for new columns, and what each holds.

use crate::database::{Kind, type_sizes};
use crate::sink::database::Load;
use crate::sink::database::slot::Slot;
use crate::value::MAX_DIGITS;
use crate::{Result, Table};

/// An index holds 3,072 bytes, and a character takes up to four.
const INDEX_CHARS: usize = 750;
const USUAL_CHARS: usize = 255;

const MAX_PLACES: usize = 30;

pub fn declare(load: &Load, name: &str, kind: Kind, is_mariadb: bool) -> Result<String> {
    let is_own = |native: &&str| match kind {
        Kind::Text => {
            *native == "json" || matches!(native.as_bytes(), [b't', b'i', b'm', b'e', b'(', b'0'..=b'6', b')'])
        }
        _ => kind == Kind::Bytes && *native == "geometry",
    };
    let declared = match kind {
        _ if let Some(native) = load.native(name, "mysql").filter(is_own) => native,
        Kind::Boolean => "tinyint(1)",
        Kind::Integer => "bigint",
        Kind::Decimal => {
            return Ok(format!("decimal({MAX_DIGITS},{})", load.table.decimal_size(name)?[1].min(MAX_PLACES)));
        }
        Kind::Float => "double",
        Kind::Date => "date",
        // TIMESTAMP ends in 2038, so it is used only for what came from one. Other instants are stored in UTC.
        Kind::Instant if load.native(name, "mysql") == Some("timestamp") => {
            return Ok(format!("timestamp(6){}", if load.key.iter().any(|key| key == name) { "" } else { " NULL" }));
        }
        Kind::Datetime | Kind::Instant => "datetime(6)",
        Kind::Text | Kind::Bytes => {
            return Ok(match (indexed_length(load, name)?, kind) {
                (None, Kind::Text) => "longtext".to_owned(),
                (None, _) => "longblob".to_owned(),
                // Keys that differ in letter case or in trailing spaces stay apart.
                (Some(length), Kind::Text) if load.key.iter().any(|key| key == name) => {
                    format!(
                        "varchar({length}) COLLATE {}",
                        if is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" }
                    )
                }
                (Some(length), Kind::Text) => format!("varchar({length})"),
                (Some(length), _) => format!("varbinary({length})"),
            });
        }
    };
    Ok(declared.to_owned())
}

/// The length for a column that is in an index: the usual, or its whole share of the index if it needs more.
fn indexed_length(load: &Load, name: &str) -> Result<Option<usize>> {
    let is_long =
        |name: &&String| load.kinds().any(|(ours, kind)| ours == *name && matches!(kind, Kind::Text | Kind::Bytes));
    let indexes = load.indexes.iter().chain([&load.key]).filter(|index| index.iter().any(|ours| ours == name));
    let Some(share) = indexes.map(|index| INDEX_CHARS / index.iter().filter(is_long).count().max(1)).min() else {
        return Ok(None);
    };
    let fits = load.table.survey_of(name, |frame, _| {
        Ok(Table::written(frame, name)?.iter().flatten().all(|text| text.len() <= USUAL_CHARS))
    })?;
    Ok(Some(if fits.contains(&false) { share } else { share.min(USUAL_CHARS) }))
}

pub fn slot(declared: &str) -> Slot {
    let sizes = type_sizes(declared);
    let (size, unsigned) = (sizes.first().copied(), |bits: u32| Slot::Integer(0..=(1 << bits) - 1));
    let integer = |bits: u32| if declared.contains("unsigned") { unsigned(bits) } else { Slot::signed(bits) };
    match declared.split(['(', ' ']).next().unwrap_or_default() {
        "tinyint" => integer(8),
        "smallint" => integer(16),
        "mediumint" => integer(24),
        "int" => integer(32),
        "bigint" => integer(64),
        "bit" => unsigned(size.unwrap_or(1) as u32),
        "year" => Slot::Integer(1901..=2155),
        "decimal" => Slot::decimal(&sizes),
        "float" | "double" if sizes.len() == 2 => Slot::decimal(&sizes),
        "float" => Slot::Single,
        "double" => Slot::Any(Kind::Float),
        "date" => Slot::Any(Kind::Date),
        "datetime" | "timestamp" => Slot::Time { kind: Kind::Datetime, places: size.unwrap_or(0) },
        "time" => Slot::Rounded(size.unwrap_or(0)),
        "char" | "varchar" => Slot::chars(size),
        "binary" => Slot::Bytes(size.unwrap_or(1)..=size.unwrap_or(1)),
        "varbinary" => Slot::Bytes(0..=size.unwrap_or(0)),
        "json" => Slot::BinaryJson,
        // A number that is no choice would be taken for a choice's position.
        "enum" => {
            let choices = declared.trim_start_matches("enum('").trim_end_matches("')").split("','");
            Slot::OneOf(choices.map(|choice| choice.replace("''", "'").replace("\\\\", "\\").to_lowercase()).collect())
        }
        other if ["blob", "geom", "point", "linestring", "polygon"].iter().any(|part| other.contains(part)) => {
            Slot::Any(Kind::Bytes)
        }
        _ => Slot::Any(Kind::Text),
    }
}
