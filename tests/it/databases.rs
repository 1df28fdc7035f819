//! Against the real servers that `scripts/with-servers` starts. Each test has a database of its own.

use mongodb::bson::{Decimal128, Document, doc, oid::ObjectId};
use mysql::prelude::Queryable;

use crate::read_back;
use crate::workdir::{Ran, Workdir};

fn server(variable: &str) -> Option<String> {
    let url = std::env::var(variable).ok();
    if url.is_none() {
        assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "{variable} is not set");
        // Past the test harness, which would hide it.
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped: {variable} is not set; use scripts/test\n").as_bytes(),
        )
        .unwrap();
    }
    url
}

fn postgres(database: &str, sql: &str) -> Option<String> {
    let server = server("ONEFOLD_TEST_POSTGRES")?;
    let execute =
        |url: &str, sql: &str| postgres::Client::connect(url, postgres::NoTls).unwrap().batch_execute(sql).unwrap();
    execute(&server, &format!("CREATE DATABASE {database}"));
    let url = format!("{server}/{database}");
    execute(&url, sql);
    Some(url)
}

fn mysql(database: &str, sql: &str) -> Option<String> {
    let server = server("ONEFOLD_TEST_MYSQL")?;
    let mut connection = mysql::Conn::new(server.as_str()).unwrap();
    for statement in format!("SET NAMES utf8mb4;\nCREATE DATABASE {database};\nUSE {database};\n{sql}")
        .split(";\n")
        .filter(|sql| !sql.trim().is_empty())
    {
        connection.query_drop(statement).unwrap();
    }
    Some(format!("{server}/{database}"))
}

fn mongodb(database: &str, documents: Vec<Document>) -> Option<String> {
    let url = format!("{}/{database}", server("ONEFOLD_TEST_MONGODB")?);
    let client = mongodb::sync::Client::with_uri_str(&url).unwrap();
    client.database(database).collection("customers").insert_many(documents).run().unwrap();
    Some(url)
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
    let Some(url) = postgres("types", sql) else { return };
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
    let Some(url) = postgres("many", "CREATE TABLE n AS SELECT generate_series(1, 150000) AS n") else { return };
    let expected: Vec<_> = (1..=150_000).rev().map(|n| n.to_string()).collect();
    assert!(
        columns(&url, "query: select n from n order by n desc") == [format!("n: integer = {}", expected.join(" | "))]
    );
}

#[test]
fn postgres_failures_are_clear_and_change_nothing() {
    let Some(url) = postgres("failures", "CREATE SEQUENCE counter") else { return };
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
    let Some(url) = mysql("types", sql) else { return };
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
    read(&dir, &url, "query: 'delete from `odd ``name`'").stops(&["no columns"]);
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
    let Some(url) = mongodb("types", documents) else { return };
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
    let Some(url) = mongodb("nothing", vec![doc! { "_id": 1, "a": { "b": 2.5 } }]) else { return };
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
    let crm = mongodb("example", serde_json::from_str(&dir.read("crm.json")).unwrap());
    let (Some(erp), Some(billing), Some(crm)) =
        (postgres("example", &dir.read("erp.sql")), mysql("example", &dir.read("billing.sql")), crm)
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
