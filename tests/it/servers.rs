//! The real servers that `scripts/with-servers` starts. Each test has a database of its own.

use std::sync::Once;

use mongodb::bson::{Document, doc};
use mongodb::sync::{Client, Collection, Database};
use mysql::prelude::Queryable;
use postgres::SimpleQueryMessage;
use rusqlite::types::ValueRef;

use crate::workdir::Workdir;

/// `ONEFOLD_TEST_` and the name.
pub fn setting(name: &str) -> Option<String> {
    let value = std::env::var(format!("ONEFOLD_TEST_{name}")).ok();
    if value.is_none() {
        let is_optional = ["TIMESCALE", "MARIADB"].contains(&name);
        assert!(is_optional || std::env::var("CI").as_deref() != Ok("true"), "ONEFOLD_TEST_{name} is not set");
        // Past the test harness, which would hide it.
        let notice = format!("skipped: ONEFOLD_TEST_{name} is not set; use scripts/test\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    value
}

pub struct Db {
    pub url: String,
    _folder: Option<Workdir>,
}

impl Db {
    fn on(server: &str, database: &str, sql: &str) -> Option<Self> {
        let server = Self { url: setting(server)?, _folder: None };
        server.run(&format!("DROP DATABASE IF EXISTS {database};\nCREATE DATABASE {database}"));
        let db = Self { url: format!("{}/{database}", server.url), _folder: None };
        db.run(sql);
        Some(db)
    }

    pub fn postgres(database: &str, sql: &str) -> Option<Self> {
        Self::on("POSTGRES", database, sql)
    }

    pub fn timescale(database: &str) -> Option<Self> {
        Self::on("TIMESCALE", database, "")
    }

    pub fn mysql(database: &str, sql: &str) -> Option<Self> {
        Self::on("MYSQL", database, sql)
    }

    pub fn mariadb(database: &str, sql: &str) -> Option<Self> {
        Self::on("MARIADB", database, sql)
    }

    pub fn sqlite(sql: &str) -> Self {
        let folder = Workdir::new().with("test.db", "");
        let db = Self { url: format!("sqlite://{}", folder.path("test.db").display()), _folder: Some(folder) };
        db.run(sql);
        db
    }

    pub fn all(database: &str, sql: &str) -> impl Iterator<Item = Self> {
        [
            Self::postgres(database, sql),
            Self::mysql(database, sql),
            Self::mariadb(database, sql),
            Some(Self::sqlite(sql)),
        ]
        .into_iter()
        .flatten()
    }

    pub fn is(&self, scheme: &str) -> bool {
        self.url.starts_with(scheme)
    }

    /// Statements end with a semicolon and a line break.
    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.rows(sql);
    }

    /// The last statement's rows, with `,` between cells, ` / ` between rows and `∅` for null.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> String {
        self.try_rows(sql).unwrap_or_else(|cause| panic!("{}: {cause:?}", self.url))
    }

    pub fn try_rows(&self, sql: &str) -> Result<String, Box<dyn std::error::Error>> {
        let statements = sql.split(";\n").filter(|sql| !sql.trim().is_empty());
        let mut rows: Vec<Vec<Option<String>>> = Vec::new();
        if let Some(file) = self.url.strip_prefix("sqlite://") {
            let connection = rusqlite::Connection::open(file)?;
            let text = |value: ValueRef| match value {
                ValueRef::Null => None,
                ValueRef::Integer(value) => Some(value.to_string()),
                ValueRef::Real(value) => Some(value.to_string()),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            };
            for sql in statements {
                let mut statement = connection.prepare(sql)?;
                let width = statement.column_count();
                rows = statement
                    .query_map([], |row| (0..width).map(|at| row.get_ref(at).map(text)).collect())?
                    .collect::<Result<_, _>>()?;
            }
        } else if self.is("postgres") {
            let mut client = postgres::Client::connect(&self.url, postgres::NoTls)?;
            let cells = |reply: SimpleQueryMessage| match reply {
                SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect()),
                _ => None,
            };
            for sql in statements {
                rows = client.simple_query(sql)?.into_iter().filter_map(cells).collect();
            }
        } else {
            let mut connection = mysql::Conn::new(format!("{}?prefer_socket=false", self.url).as_str())?;
            let text = |value| {
                mysql::from_value::<Option<Vec<u8>>>(value).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            };
            for sql in std::iter::once("SET NAMES utf8mb4").chain(statements) {
                rows = connection.query_map(sql, |row: mysql::Row| row.unwrap().into_iter().map(text).collect())?;
            }
        }
        let line = |row: &Vec<Option<String>>| {
            row.iter().map(|cell| cell.as_deref().unwrap_or("∅")).collect::<Vec<_>>().join(",")
        };
        Ok(rows.iter().map(line).collect::<Vec<_>>().join(" / "))
    }
}

pub struct Mongo {
    pub url: String,
    pub database: Database,
}

impl Mongo {
    fn on(server: &str, database: &str) -> Option<Self> {
        let url = format!("{}/{database}", setting(server)?);
        let database = Client::with_uri_str(&url).unwrap().database(database);
        database.drop().run().unwrap();
        Some(Self { url, database })
    }

    pub fn standalone(database: &str) -> Option<Self> {
        Self::on("MONGODB", database)
    }

    pub fn replicas(database: &str) -> Option<Self> {
        static INITIATE: Once = Once::new();
        let server = setting("MONGODB_REPLICAS")?;
        INITIATE.call_once(|| {
            let admin = Client::with_uri_str(format!("{server}/?directConnection=true")).unwrap().database("admin");
            let members = [doc! { "_id": 0, "host": server.trim_start_matches("mongodb://") }];
            _ = admin.run_command(doc! { "replSetInitiate": { "_id": "rs0", "members": members.to_vec() } }).run();
            while !admin.run_command(doc! { "hello": 1 }).run().unwrap().get_bool("isWritablePrimary").unwrap() {
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
        });
        Self::on("MONGODB_REPLICAS", database)
    }

    pub fn all(database: &str) -> impl Iterator<Item = Self> {
        [Self::standalone(database), Self::replicas(database)].into_iter().flatten()
    }

    pub fn collection(&self, name: &str) -> Collection<Document> {
        self.database.collection(name)
    }

    /// Without `_id`.
    pub fn documents(&self, name: &str) -> Vec<Document> {
        self.collection(name).find(doc! {}).projection(doc! { "_id": 0 }).run().unwrap().map(Result::unwrap).collect()
    }
}
