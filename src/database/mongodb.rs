//! Connects to MongoDB.

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Bson, Decimal128, Document, doc};
use mongodb::options::{ClientOptions, Tls};
use mongodb::sync::{Client, Database};

use super::{CONNECT_TIMEOUT, DatabaseUrl};
use crate::value::{MAX_DIGITS, Number, POWERS_OF_TEN};
use crate::{Error, Result};

/// The types that a table holds as text. A column remembers them, so that they can be written back.
pub const OBJECT_ID: &str = "mongodb objectId";
pub const UUID: &str = "mongodb uuid";
pub const JSON: &str = "mongodb json";

pub struct Connection {
    pub client: Client,
    pub database: Database,
    /// What the server says of itself.
    pub hello: Document,
}

pub fn connect(url: &DatabaseUrl) -> Result<Connection> {
    // The driver has this option, but does not read it from a URL.
    let (address, given) = url.take_parameters(&["tlsAllowInvalidHostnames"]);
    let mut options = ClientOptions::parse(address).run().map_err(|cause| url.invalid(*cause.kind))?;
    if let Some(Tls::Enabled(tls)) = options.tls.as_mut().filter(|_| given.values().any(|value| value == "true")) {
        tls.allow_invalid_hostnames = Some(true);
    }
    options.server_selection_timeout.get_or_insert(CONNECT_TIMEOUT);
    let client = Client::with_options(options).map_err(|cause| url.invalid(*cause.kind))?;
    let database = client.default_database().ok_or_else(|| {
        Error::job(format!("{url} names no database")).remedy("add it after the host, as in /crm").about("database")
    })?;
    let hello = database.run_command(doc! { "hello": 1 }).run().map_err(|cause| url.unreachable(cause.kind))?;
    Ok(Connection { client, database, hello })
}

fn instant(time: mongodb::bson::DateTime) -> String {
    let millis = time.timestamp_millis();
    chrono::DateTime::from_timestamp_millis(millis)
        .map_or_else(|| millis.to_string(), |time| time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true))
}

/// Plain JSON, with text for the types that JSON lacks.
pub fn json(value: Bson) -> serde_json::Value {
    match value {
        Bson::Null | Bson::Undefined => serde_json::Value::Null,
        Bson::String(value) => value.into(),
        Bson::Boolean(value) => value.into(),
        Bson::Int32(value) => value.into(),
        Bson::Int64(value) => value.into(),
        Bson::Double(value) if value.is_finite() => value.into(),
        Bson::Array(items) => items.into_iter().map(json).collect(),
        Bson::Document(fields) => fields.into_iter().map(|(name, value)| (name, json(value))).collect(),
        Bson::ObjectId(id) => id.to_hex().into(),
        Bson::DateTime(time) => instant(time).into(),
        Bson::Decimal128(value) => value.to_string().into(),
        Bson::Binary(binary) => match uuid::Uuid::from_slice(&binary.bytes) {
            Ok(id) if binary.subtype == BinarySubtype::Uuid => id.to_string().into(),
            _ => crate::table::escaped(&binary.bytes).into(),
        },
        other => other.to_string().into(),
    }
}

/// A Decimal128 is a sign, an exponent with this bias, and 113 bits of digits. bson converts it only by way of text.
const EXPONENT_BIAS: u128 = 6176;
const DIGIT_BITS: u32 = 113;

pub const DECIMAL_DIGITS: usize = 34;

/// `None` unless it has a plain spelling.
pub fn number(decimal: Decimal128) -> Option<Number> {
    let bits = u128::from_le_bytes(decimal.bytes());
    let places =
        EXPONENT_BIAS.checked_sub(bits << 1 >> (DIGIT_BITS + 1)).filter(|&places| places <= MAX_DIGITS as u128)?;
    let digits =
        Some((bits & ((1 << DIGIT_BITS) - 1)) as i128).filter(|&digits| digits < POWERS_OF_TEN[DECIMAL_DIGITS])?;
    Some(Number { digits: if bits >> 127 == 1 { -digits } else { digits }, places: places as u8 })
}

/// `None` if it has too many digits.
pub fn decimal(number: Number) -> Option<Decimal128> {
    let fits = |number: &Number| number.digits.abs() < POWERS_OF_TEN[DECIMAL_DIGITS];
    let Number { digits, places } = Some(number).filter(fits).or_else(|| Some(number.trimmed()).filter(fits))?;
    let bits =
        u128::from(digits < 0) << 127 | (EXPONENT_BIAS - u128::from(places)) << DIGIT_BITS | digits.unsigned_abs();
    Some(Decimal128::from_bytes(bits.to_le_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_agree_with_bson() {
        for text in ["0", "-1.50", "0.000001", "9999999999999999999999999999999999", "-123456789012345678901234.5678"] {
            let (ours, theirs) = (Number::parse(text).unwrap(), text.parse::<Decimal128>().unwrap());
            assert_eq!((number(theirs), decimal(ours)), (Some(ours), Some(theirs)));
        }
        assert_eq!(["NaN", "-Infinity", "1E+3", "1E-50"].map(|text| number(text.parse().unwrap())), [None; 4]);
    }
}
