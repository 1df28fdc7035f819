//! Reading databases.

use mongodb::bson::{Decimal128, Document, doc, oid::ObjectId};

use crate::read_back;
use crate::servers::{Db, Mongo, setting};
use crate::workdir::{Ran, Workdir};

fn customers(database: &str, documents: Vec<Document>) -> Option<String> {
    let mongo = Mongo::standalone(database)?;
    mongo.collection("customers").insert_many(documents).run().unwrap();
    Some(mongo.url)
}

fn read(dir: &Workdir, url: &str, options: &str) -> Ran {
    dir.write(
        "job.yaml",
        format!("tables: {{ t: {{ read: {{ database: '${{URL}}', {options} }}, write: out.parquet }} }}"),
    );
    dir.run(&format!("run job.yaml --set URL={url}"))
}

#[track_caller]
fn columns(url: &str, options: &str) -> Vec<String> {
    let dir = Workdir::new();
    read(&dir, url, options).ok();
    read_back::parquet(&dir.path("out.parquet"))
}

#[test]
fn postgres_values_arrive_unchanged() {
    let sql = r#"
        CREATE SCHEMA "My Schema";
        CREATE TABLE "My Schema"."odd ""name""" (id int PRIMARY KEY, tiny numeric(38, 18), wide numeric, cash money, single real, yes bool,
            day date, at timestamp, instant timestamptz, span interval, ids uuid[], clock timetz, doc json, raw bytea, blank text);
        INSERT INTO "My Schema"."odd ""name""" VALUES
            (2, 'NaN', 0.5, NULL, NULL, NULL, 'infinity', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
            (1, 0.000000000049, 123456789012345678901234, 1200.50, 0.1, true, '2024-01-31', '2024-01-31 10:00:00.123456', '2024-01-31 07:00+07',
             '1 day 2 hours', '{00000000-0000-0000-0000-000000000001}', '10:00+07', '{"b": 12345678901234567890, "a": 1}', '\x00ff', '');"#;
    let Some(Db { url, .. }) = Db::postgres("types", sql) else { return };
    let expected = [
        "id: integer = 1 | 2",
        "tiny: decimal(18) = 0.000000000049000000 | ∅",
        "wide: decimal(1) = 123456789012345678901234.0 | 0.5",
        "cash: decimal(2) = 1200.50 | ∅",
        "single: float64 = 0.1 | ∅",
        "yes: boolean = true | ∅",
        "day: date32 = 2024-01-31 | ∅",
        "at: datetime = 2024-01-31T10:00:00.123456 | ∅",
        "instant: instant = 2024-01-31T00:00:00 | ∅",
        "span: text = 1 day 02:00:00 | ∅",
        "ids: text = {00000000-0000-0000-0000-000000000001} | ∅",
        "clock: text = 10:00:00+07 | ∅",
        r#"doc: text = {"b": 12345678901234567890, "a": 1} | ∅"#,
        "raw: binary = 00ff | ∅",
        "blank: text =  | ∅",
    ];
    assert_eq!(columns(&url, r#"table: 'My Schema.odd "name"'"#), expected);
    assert_eq!(
        columns(&url, "query: 'select 1 as a, 10::numeric ^ 40 > 0 as a -- note'"),
        ["a: integer = 1", "a_2: boolean = true"]
    );
    assert_eq!(columns(&url, "query: 'select 1 as a, now() as b where false;'"), ["a: integer = ", "b: instant = "]);
    assert_eq!(
        columns(&url, &format!("query: select 1{} as a", "0".repeat(40))),
        [format!("a: text = 1{}", "0".repeat(40))]
    );
}

#[test]
fn postgres_reads_many_batches_in_order() {
    let Some(Db { url, .. }) = Db::postgres("many", "CREATE TABLE n AS SELECT generate_series(1, 150000) AS n") else {
        return;
    };
    let expected: Vec<_> = (1..=150_000).rev().map(|n| n.to_string()).collect();
    assert!(
        columns(&url, "query: select n from n order by n desc") == [format!("n: integer = {}", expected.join(" | "))]
    );
}

#[test]
fn postgres_failures_are_clear_and_change_nothing() {
    let Some(Db { url, .. }) = Db::postgres("failures", "CREATE SEQUENCE counter") else { return };
    let dir = Workdir::new();
    read(&dir, &url, "table: gone").stops(&["\"gone\" does not exist"]);
    read(&dir, &url, "query: \"select nextval('counter')\"").stops(&["read-only"]);
    read(&dir, &url, "query: 'select 1 / (50000 - n) from generate_series(1, 90000) n'").stops(&["division by zero"]);
    let wrong = format!("postgres://postgres:hunter22@{}", url.rsplit('@').next().unwrap());
    assert!(!read(&dir, &wrong, "table: gone").stops(&["cannot connect", "password"]).stderr.contains("hunter22"));
    assert_eq!(dir.list(""), ["job.yaml"]);
}

#[test]
fn mysql_values_arrive_unchanged() {
    let sql = "SET sql_mode = '';
        CREATE TABLE `odd ``name` (id int PRIMARY KEY, tiny decimal(38, 18), big bigint unsigned, flag tinyint(1), bits bit(9), day date, at datetime(6),
            instant timestamp NULL, span time, doc json, name varchar(9) CHARSET latin1, raw varbinary(2), spot point);
        INSERT INTO `odd ``name` VALUES
            (2, NULL, 1, NULL, NULL, '0000-00-00', NULL, NULL, '-01:00', NULL, NULL, NULL, NULL),
            (1, 0.000000000049, 18446744073709551615, 3, 257, '2024-01-31', '2024-01-31 10:00:00.123456', '2024-01-31 07:00:00+07:00', '30:00', '[1]', 'Zoë', x'00ff', NULL)";
    let Some(Db { url, .. }) = Db::mysql("types", sql) else { return };
    let expected = [
        "id: integer = 1 | 2",
        "tiny: decimal(18) = 0.000000000049000000 | ∅",
        "big: decimal(0) = 18446744073709551615 | 1",
        "flag: integer = 3 | ∅",
        "bits: integer = 257 | ∅",
        "day: date32 = 2024-01-31 | ∅",
        "at: datetime = 2024-01-31T10:00:00.123456 | ∅",
        "instant: instant = 2024-01-31T00:00:00 | ∅",
        "span: text = 30:00:00 | -01:00:00",
        "doc: text = [1] | ∅",
        "name: text = Zoë | ∅",
        "raw: binary = 00ff | ∅",
        "spot: binary = ∅ | ∅",
    ];
    assert_eq!(columns(&url, "table: 'odd `name'"), expected);
    assert_eq!(columns(&url, "query: \"select null as a, '😀' as b;\""), ["a: text = ∅", "b: text = 😀"]);

    let dir = Workdir::new();
    read(&dir, &url, "table: gone").stops(&["gone", "doesn't exist"]);
    read(&dir, &url, "query: 'delete from `odd ``name`'").stops(&["READ ONLY"]);
    assert!(
        !read(&dir, &url.replace("root@", "root:hunter22@"), "table: gone")
            .stops(&["Access denied"])
            .stderr
            .contains("hunter22")
    );
    assert_eq!(columns(&url, "table: 'odd `name'")[0], expected[0]);
}

#[test]
fn mongodb_documents_become_dotted_columns() {
    let id = |last: u8| ObjectId::from_bytes([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, last]);
    let documents = vec![
        doc! { "_id": id(2), "amt": 10.75, "c": 8, "big": 0.5, "tags": ["a", id(9)], "last": true },
        doc! { "_id": id(1), "amt": 10, "c": "7", "big": 9_007_199_254_740_993_i64, "a": { "b": { "price": "0.10".parse::<Decimal128>().unwrap() } },
        "at": mongodb::bson::DateTime::from_millis(1_706_659_200_500) },
    ];
    let Some(url) = customers("types", documents) else { return };
    let expected = [
        "_id: text = 000000000000000000000001 | 000000000000000000000002",
        "amt: float64 = 10.0 | 10.75",
        "c: text = 7 | 8",
        "big: decimal(1) = 9007199254740993.0 | 0.5",
        "a.b.price: decimal(2) = 0.10 | ∅",
        "at: instant = 2024-01-31T00:00:00.500 | ∅",
        r#"tags: text = ∅ | ["a","000000000000000000000009"]"#,
        "last: boolean = ∅ | true",
    ];
    assert_eq!(columns(&url, "table: customers"), expected);
    let filters = [
        "{ amt: { $lt: 10.5 } }",
        "{ c: '7' }",
        "{ _id: { $oid: '000000000000000000000001' } }",
        "{ at: { $gte: { $date: '2024-01-31T00:00:00Z' } } }",
    ];
    for filter in filters {
        assert_eq!(
            columns(&url, &format!("table: customers, filter: {filter}"))[0],
            "_id: text = 000000000000000000000001",
            "{filter}"
        );
    }
    assert_eq!(
        columns(&url, "table: customers, pipeline: [$group: { _id: null, total: { $sum: $amt } }]"),
        ["_id: text = ∅", "total: float64 = 20.75"]
    );

    let dir = Workdir::new();
    read(&dir, &url, "table: custmers").stops(&["no collection `custmers`"]);
    read(&dir, &url, "table: customers, pipeline: [$out: copy]").refuses(&["$out"]);
}

#[test]
fn a_mongodb_filter_that_finds_nothing_leaves_the_columns() {
    let Some(url) = customers("nothing", vec![doc! { "_id": 1, "a": { "b": 2.5 } }]) else { return };
    assert_eq!(columns(&url, "table: customers, filter: { _id: 2 }"), ["_id: integer = ", "a.b: float64 = "]);
}

#[test]
fn a_server_that_never_answers_is_an_error() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    std::thread::scope(|scope| {
        for scheme in ["postgres", "mysql", "mongodb"] {
            scope.spawn(move || {
                let ran = read(&Workdir::new(), &format!("{scheme}://me:hunter22@{address}/db"), "table: t")
                    .stops(&["cannot connect"]);
                assert!(!ran.stderr.contains("hunter22"));
            });
        }
    });
}

#[test]
fn the_four_source_example_writes_all_three_formats() {
    let dir = Workdir::copy_of("examples/four-sources");
    let crm = customers("example", serde_json::from_str(&dir.read("crm.json")).unwrap());
    let (Some(Db { url: erp, .. }), Some(Db { url: billing, .. }), Some(crm)) =
        (Db::postgres("example", &dir.read("erp.sql")), Db::mysql("example", &dir.read("billing.sql")), crm)
    else {
        return;
    };
    dir.run(&format!("run job.yaml --set ERP_URL={erp} --set BILLING_URL={billing} --set CRM_URL={crm}")).ok();

    let expected = [
        "name: text = Ana Duarte | Nguyễn Thị Hoa | สมชาย ใจดี | Ben Okafor | Ben Okafor | 陳美玲 | Marta Lindqvist",
        "city: text = Porto | Hanoi | Bangkok | Lagos | Dublin | Taipei | Malmö",
        "credit_limit: decimal(2) = 5000.00 | 1250.50 | 2000.00 | 800.00 | 150.00 | ∅ | ∅",
        "email: text = ana@example.com | hoa@example.com | somchai@example.com | ben@example.com | ben.o@example.com | ∅ | marta@example.com",
        "phone: text = +1 202 555 0101 | ∅ | ∅ | ∅ | ∅ | +1 202 555 0102 | ∅",
    ];
    assert_eq!(read_back::parquet(&dir.path("out/customers.parquet"))[1..], expected);
    assert!(dir.read("out/customers.csv").contains(",Ana Duarte,Porto,5000.00,ana@example.com,+1 202 555 0101\n"));
    let sheets = read_back::workbook(&dir.path("out/customers.xlsx"));
    assert_eq!(
        sheets.iter().map(|(name, rows)| (name.as_str(), rows.len() - 1)).collect::<Vec<_>>(),
        [("Customers", 7), ("Links", 13)]
    );
}

#[test]
fn a_mysql_float_keeps_all_of_its_digits() {
    let sql =
        "CREATE TABLE f (id int PRIMARY KEY, v float);\nINSERT INTO f VALUES (1, 16777216), (2, 0.1), (3, 1234.567)";
    for db in [Db::mysql("floats", sql), Db::mariadb("floats", sql)].into_iter().flatten() {
        assert_eq!(columns(&db.url, "table: f")[1], "v: float64 = 16777216.0 | 0.1 | 1234.567");
        assert_eq!(
            columns(&db.url, "query: select v from f order by id desc"),
            ["v: float64 = 1234.567 | 0.1 | 16777216.0"]
        );
    }
}

#[test]
fn sqlite_values_decide_where_they_differ_from_the_declared_type() {
    let db = Db::sqlite(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, price DECIMAL(10,2), ok BOOLEAN, day DATE, at DATETIME, zoned TIMESTAMP, n INT, mixed, raw BLOB);
        INSERT INTO t VALUES (2, 0.125, 0, '', '2024-01-31', '2024-01-31T07:00:00+07:00', 2.5, 'x', NULL),
            (1, 12, 1, '2024-01-31', '2024-01-31T10:00:00.5', '2024-01-31T01:00:00Z', 1, 7, x'00ff')",
    );
    let expected = [
        "id: integer = 1 | 2",
        "price: decimal(3) = 12.000 | 0.125",
        "ok: boolean = true | false",
        "day: date32 = 2024-01-31 | ∅",
        "at: datetime = 2024-01-31T10:00:00.500 | 2024-01-31T00:00:00",
        "zoned: instant = 2024-01-31T01:00:00 | 2024-01-31T00:00:00",
        "n: float64 = 1.0 | 2.5",
        "mixed: text = 7 | x",
        "raw: binary = 00ff | ∅",
    ];
    assert_eq!(columns(&db.url, "table: t"), expected);
    let dir = Workdir::new();
    read(&dir, &db.url, "query: delete from t returning id").stops(&["readonly"]);
    read(&dir, &db.url, "table: gone").stops(&["no such table"]);
    read(&dir, "sqlite://gone.db", "table: t").stops(&["no such file"]);
    assert_eq!(dir.list(""), ["job.yaml"]);
}

#[test]
fn columns_limits_what_is_fetched() {
    for db in Db::all(
        "some_columns",
        "CREATE TABLE t (id int PRIMARY KEY, a text, b text);\nINSERT INTO t VALUES (1, 'x', 'y')",
    ) {
        assert_eq!(columns(&db.url, "table: t, columns: [B, id]"), ["b: text = y", "id: integer = 1"]);
        assert_eq!(columns(&db.url, "query: select * from t, columns: a"), ["a: text = x"]);
        read(&Workdir::new(), &db.url, "table: t, columns: idd").refuses(&["did you mean `id`"]);
    }
    let Some(url) = customers("some_columns", vec![doc! { "a": { "x": 1, "y": 2 }, "b": 3, "c": 4 }]) else { return };
    assert_eq!(
        columns(&url, "table: customers, columns: [c, a]"),
        ["c: integer = 4", "a.x: integer = 1", "a.y: integer = 2"]
    );
    read(&Workdir::new(), &url, "table: customers, columns: [c, d]").refuses(&["no field `d`"]);
}

#[test]
fn a_partitioned_read_has_every_row_once() {
    let rows: Vec<_> = (1..=100)
        .map(|id| {
            if id % 7 == 0 {
                format!("({id}, NULL, NULL)")
            } else {
                format!("({id}, {id} - 50.5, '2024-01-{:02}')", id % 28 + 1)
            }
        })
        .collect();
    let sql = format!(
        "CREATE TABLE t (id int PRIMARY KEY, k decimal(9, 1), day date);\nINSERT INTO t VALUES {}",
        rows.join(", ")
    );
    for db in [Db::postgres("parts", &sql), Db::mysql("parts", &sql)].into_iter().flatten() {
        assert_eq!(columns(&db.url, "table: t, partitions: 4"), columns(&db.url, "table: t"));
        for by in ["k", "day"] {
            let ids = columns(&db.url, &format!("table: t, partitions: 3, partition_by: {by}, columns: id")).remove(0);
            let mut ids: Vec<u32> =
                ids.trim_start_matches("id: integer = ").split(" | ").map(|id| id.parse().unwrap()).collect();
            ids.sort_unstable();
            assert_eq!(ids, Vec::from_iter(1..=100));
        }
        read(&Workdir::new(), &db.url, "query: select * from t, partitions: 2").refuses(&["partition_by"]);
    }
}

/// The servers' certificate is for `localhost`, and their URLs have 127.0.0.1.
#[track_caller]
fn tls(url: &str, source: &str, cases: &[(&str, &str, Result<&str, &str>)]) {
    for (host, parameters, expected) in cases {
        let parameters =
            parameters.replace("OURS", &setting("CA").unwrap()).replace("OTHER", &setting("OTHER_CA").unwrap());
        let dir = Workdir::new();
        let ran = read(&dir, &format!("{}?{parameters}", url.replace("127.0.0.1", host)), source);
        match expected {
            Ok(value) => {
                ran.ok();
                let found = read_back::parquet(&dir.path("out.parquet"));
                assert!(found[0].ends_with(value), "{host} {parameters}: {found:?}");
            }
            Err(problem) => {
                assert!(ran.status != Some(0) && ran.stderr.contains(problem), "{host} {parameters}: {}", ran.stderr)
            }
        }
    }
}

#[test]
fn postgres_tls_modes_are_those_of_libpq() {
    let Some(db) = Db::postgres("tls", "") else { return };
    let cases = [
        ("127.0.0.1", "", Ok("true")),
        ("127.0.0.1", "sslmode=disable", Ok("false")),
        ("127.0.0.1", "sslmode=allow", Ok("false")),
        ("127.0.0.1", "sslmode=require", Ok("true")),
        ("127.0.0.1", "sslmode=require&sslrootcert=OTHER", Err("TLS failed")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=OURS", Ok("true")),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=OURS", Err("mismatch")),
        ("localhost", "sslmode=verify-full&sslrootcert=OURS", Ok("true")),
        ("localhost", "sslmode=verify-full&sslrootcert=OTHER", Err("TLS failed")),
        ("localhost", "sslmode=verify-full", Err("sslrootcert")),
    ];
    tls(&db.url, "query: select ssl from pg_stat_ssl where pid = pg_backend_pid()", &cases);
}

#[test]
fn mysql_tls_modes_are_those_of_its_client() {
    let (Some(db), Some(without)) = (Db::mysql("tls", ""), Db::mariadb("tls", "")) else { return };
    let cases = [
        ("127.0.0.1", "", Ok("1")),
        ("127.0.0.1", "ssl-mode=DISABLED", Ok("0")),
        ("127.0.0.1", "ssl-ca=OTHER", Err("TLS failed")),
        ("127.0.0.1", "ssl-mode=VERIFY_CA&ssl-ca=OURS", Ok("1")),
        ("127.0.0.1", "ssl-mode=VERIFY_IDENTITY&ssl-ca=OURS", Err("mismatch")),
        ("localhost", "ssl-mode=VERIFY_IDENTITY&ssl-ca=OURS", Ok("1")),
    ];
    tls(
        &db.url,
        "query: \"select variable_value <> '' from performance_schema.session_status where variable_name = 'Ssl_cipher'\"",
        &cases,
    );
    tls(
        &without.url,
        "query: select 1",
        &[("127.0.0.1", "ssl-mode=PREFERRED", Ok("1")), ("127.0.0.1", "ssl-mode=REQUIRED", Err("no TLS"))],
    );
}

#[test]
fn mongodb_checks_the_host_name_unless_told_not_to() {
    let Some(url) = customers("tls", vec![doc! { "_id": 1 }]) else { return };
    let cases = [
        ("localhost", "tls=true&tlsCAFile=OURS", Ok("1")),
        ("127.0.0.1", "tls=true&tlsCAFile=OURS&serverSelectionTimeoutMS=700", Err("cannot connect")),
        ("127.0.0.1", "tls=true&tlsCAFile=OURS&tlsAllowInvalidHostnames=true", Ok("1")),
    ];
    tls(&url, "table: customers", &cases);
}
