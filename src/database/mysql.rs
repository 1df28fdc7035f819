//! Connects to MySQL or MariaDB, with TLS as the `mysql` command has it.

use std::path::Path;

use connectorx::sources::mysql::build_opts;
use mysql::{Conn, DriverError};
use url::Url;

use super::{CONNECT_TIMEOUT, DatabaseUrl};
use crate::Result;
use crate::error::deepest_cause;

pub const SESSION: [&str; 2] = ["SET NAMES utf8mb4", "SET time_zone = '+00:00'"];

/// A connection, and the URL that gives more like it.
pub struct Connection {
    pub client: Conn,
    pub address: Url,
}

pub fn connect(url: &DatabaseUrl, folder: &Path) -> Result<Connection> {
    let (address, given) = url.take_parameters(&["ssl-mode", "ssl_mode", "sslmode", "ssl-ca", "ssl_ca"]);
    let mut address = Url::parse(&address.replacen("mariadb://", "mysql://", 1)).map_err(|cause| url.invalid(cause))?;
    // Else the driver moves a connection to localhost onto whatever socket file the server names.
    if !address.query_pairs().any(|(name, _)| name == "prefer_socket" || name == "socket") {
        address.query_pairs_mut().append_pair("prefer_socket", "false");
    }
    let setting = |end: &str| given.iter().find(|(name, _)| name.ends_with(end)).map(|(_, value)| value);
    let authority = setting("ca").map(|path| folder.join(path));
    let usual = if authority.is_some() { "VERIFY_CA" } else { "PREFERRED" };
    let mode = setting("mode").map_or(usual.to_owned(), |mode| mode.to_uppercase().replace('-', "_"));
    match (mode.as_str(), &authority) {
        ("DISABLED" | "PREFERRED" | "REQUIRED" | "VERIFY_IDENTITY", _) | ("VERIFY_CA", Some(_)) => {}
        ("VERIFY_CA", None) => {
            return Err(
                DatabaseUrl::mistake("ssl-mode=VERIFY_CA has no authority to check against").remedy("add ssl-ca=FILE")
            );
        }
        _ => {
            return Err(DatabaseUrl::mistake(format!("there is no ssl-mode {mode}"))
                .remedy("use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY"));
        }
    }
    let mut secure = address.clone();
    secure.query_pairs_mut().append_pair("ssl-mode", &mode);
    secure.query_pairs_mut().extend_pairs(authority.iter().map(|path| ("ssl-ca", path.to_string_lossy())));
    let options = |address: &Url| build_opts(address.as_str()).map_err(|cause| url.invalid(cause));
    let (with_tls, without) = (options(&secure)?, options(&address)?);
    url.connect(CONNECT_TIMEOUT, move || {
        match Conn::new(with_tls) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if mode == "PREFERRED" => {
                Conn::new(without).map(|client| Connection { client, address })
            }
            connected => connected.map(|client| Connection { client, address: secure }),
        }
        .map_err(|cause| said(&cause))
    })
}

/// The error without the driver's wrapping.
pub fn said(error: &mysql::Error) -> String {
    match error {
        mysql::Error::MySqlError(refusal) => refusal.message.clone(),
        mysql::Error::DriverError(DriverError::TlsNotSupported) => "the server has no TLS".to_owned(),
        mysql::Error::DriverError(cause) => cause.to_string(),
        mysql::Error::TlsError(cause) => {
            format!("TLS failed: {}", cause.to_string().rsplit(": ").next().unwrap_or_default())
        }
        mysql::Error::IoError(cause) => cause.to_string(),
        mysql::Error::CodecError(cause) => deepest_cause(cause),
        other => deepest_cause(other),
    }
}
