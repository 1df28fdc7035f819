//! Connects to PostgreSQL, with TLS as libpq has it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::store::X509StoreBuilder;
use postgres::config::SslMode;
use postgres::{Client, Config};
use postgres_openssl::MakeTlsConnector;

use super::{CONNECT_TIMEOUT, DatabaseUrl};
use crate::error::deepest_cause;
use crate::{Error, Result};

/// The value of `sslrootcert` that stands for the system's own authorities.
const SYSTEM: &str = "system";

const KEEPALIVE: Duration = Duration::from_secs(30);

/// A connection, and what it takes to make more like it.
pub struct Connection {
    pub client: Client,
    pub config: Config,
    pub tls: MakeTlsConnector,
}

pub fn connect(url: &DatabaseUrl, folder: &Path) -> Result<Connection> {
    let (address, given) = url.take_parameters(&["sslmode", "sslrootcert", "sslcert", "sslkey"]);
    let mut config: Config = address.parse().map_err(|cause| url.invalid(cause))?;
    let setting =
        |name: &str| given.get(name).cloned().or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok());
    let file = |name: &str, usual: &str| {
        let usual = || Some(std::env::home_dir()?.join(".postgresql").join(usual)).filter(|path| path.exists());
        setting(name).map(|path| folder.join(path)).or_else(usual)
    };
    if let (None, Some(password)) = (config.get_password(), setting("password")) {
        config.password(password);
    }
    if !address.contains("keepalives_idle") {
        config.keepalives_idle(KEEPALIVE);
    }

    let trusts_system = setting("sslrootcert").as_deref() == Some(SYSTEM);
    let mode = setting("sslmode").unwrap_or_else(|| if trusts_system { "verify-full" } else { "prefer" }.to_owned());
    let roots = if trusts_system { openssl_probe::probe().cert_file } else { file("sslrootcert", "root.crt") };
    let attempts: &[SslMode] = match mode.as_str() {
        _ if trusts_system && mode != "verify-full" => {
            return Err(
                DatabaseUrl::mistake("sslrootcert=system trusts any public name").remedy("set sslmode=verify-full")
            );
        }
        "verify-ca" | "verify-full" if roots.is_none() => {
            return Err(DatabaseUrl::mistake(format!("sslmode={mode} has no authority to check against"))
                .remedy("add sslrootcert=FILE, or sslrootcert=system"));
        }
        "disable" => &[SslMode::Disable],
        "allow" => &[SslMode::Disable, SslMode::Require],
        "prefer" => &[SslMode::Prefer, SslMode::Disable],
        "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
        _ => {
            return Err(DatabaseUrl::mistake(format!("there is no sslmode {mode}"))
                .remedy("use disable, allow, prefer, require, verify-ca or verify-full"));
        }
    };
    let identity = file("sslcert", "postgresql.crt").zip(file("sslkey", "postgresql.key"));
    let tls = connector(roots, identity, mode == "verify-full").map_err(|cause| {
        let reason = cause.errors().first().and_then(|error| error.reason()).unwrap_or("no such file");
        Error::job(format!("the TLS files for {url} cannot be read: {reason}"))
            .remedy("check that sslrootcert, sslcert and sslkey name PEM files")
            .about("database")
    })?;

    url.connect(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT), move || {
        let mut first_failure = None;
        for &attempt in attempts {
            match config.ssl_mode(attempt).connect(tls.clone()) {
                Ok(client) => return Ok(Connection { client, config, tls }),
                Err(cause) => {
                    let is_password = cause.code() == Some(&postgres::error::SqlState::INVALID_PASSWORD);
                    first_failure.get_or_insert(said(&cause));
                    if is_password {
                        break;
                    }
                }
            }
        }
        Err(first_failure.unwrap_or_default())
    })
}

/// The certificate is checked whenever there are `roots`, and against those alone.
fn connector(
    roots: Option<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
    checks_host: bool,
) -> Result<MakeTlsConnector, ErrorStack> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    builder.set_cert_store(X509StoreBuilder::new()?.build());
    match roots {
        Some(roots) => builder.set_ca_file(roots)?,
        None => builder.set_verify(SslVerifyMode::NONE),
    }
    if let Some((certificate, key)) = identity {
        builder.set_certificate_chain_file(certificate)?;
        builder.set_private_key_file(key, SslFiletype::PEM)?;
    }
    let mut tls = MakeTlsConnector::new(builder.build());
    tls.set_callback(move |connection, _| {
        connection.set_verify_hostname(checks_host);
        Ok(())
    });
    Ok(tls)
}

/// The error without the driver's wrapping.
pub fn said(error: &postgres::Error) -> String {
    use std::error::Error;
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => {
            [Some(refusal.message()), refusal.detail()].into_iter().flatten().collect::<Vec<_>>().join("; ")
        }
        (None, Some(cause)) if error.to_string().contains("TLS") => {
            format!("TLS failed: {}", cause.to_string().rsplit(": ").next().unwrap_or_default())
        }
        _ => deepest_cause(error),
    }
}
