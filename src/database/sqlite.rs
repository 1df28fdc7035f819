//! Opens SQLite, and reads its declared types, which it does not enforce.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::{DatabaseUrl, Kind};
use crate::{Error, Result};

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub fn open(url: &DatabaseUrl, file: &Path, may_create: bool) -> Result<Connection> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, may_create);
    // Read-only, it could not roll back the journal of a writer that was killed.
    let open = || {
        let connection = Connection::open_with_flags(Path::new(".").join(file), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.pragma_update(None, "query_only", !may_create)?;
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
        Ok(connection)
    };
    open().map_err(|cause: rusqlite::Error| {
        let cause = if may_create || file.exists() { cause.to_string() } else { "there is no such file".to_owned() };
        Error::data(format!("cannot open {url}: {cause}"))
            .remedy("check the path, which starts from the job file's folder, and its permissions")
            .about("database")
    })
}

/// What a column of this type is meant to hold. `None` if the type does not say.
pub fn kind(declared: &str) -> Option<Kind> {
    const WORDS: [(&[&str], Kind); 9] = [
        (&["DEC", "NUM", "MONEY"], Kind::Decimal),
        (&["INT"], Kind::Integer),
        (&["CHAR", "CLOB", "TEXT"], Kind::Text),
        (&["BLOB"], Kind::Bytes),
        (&["REAL", "FLOA", "DOUB"], Kind::Float),
        (&["BOOL"], Kind::Boolean),
        (&["TIMESTAMPTZ"], Kind::Instant),
        (&["DATETIME", "TIMESTAMP"], Kind::Datetime),
        (&["DATE"], Kind::Date),
    ];
    let declared = declared.to_uppercase();
    WORDS.iter().find(|(words, _)| words.iter().any(|word| declared.contains(word))).map(|(_, kind)| *kind)
}
