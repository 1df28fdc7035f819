//! Writing to the SQL databases.

use crate::read_back;
use crate::servers::Db;
use crate::workdir::{Ran, Workdir, input};

/// Loads a CSV text into the table `t`.
pub fn load(url: &str, csv: &str, options: &str) -> Ran {
    input(csv).job(&format!("tables: {{ t: {{ read: in.csv, write: {{ database: '{url}', {options} }} }} }}"))
}

#[test]
fn each_mode_does_what_it_says() {
    for db in Db::all("modes", "") {
        let rows = || db.rows("SELECT id, name FROM t ORDER BY id");
        load(&db.url, "id,name\n1,a\n2,b\n", "key: id").ok().says(&["2 inserted"]);
        load(&db.url, "id,name\n1,a\n2,b\n", "key: id").stops(&["already has rows", "append", "upsert", "replace"]);
        load(&db.url, "id,name\n3,c\n", "mode: append").ok();
        load(&db.url, "id,name\n4,d\n3,c\n", "mode: append").stops(&["failed"]);
        assert_eq!(rows(), "1,a / 2,b / 3,c");
        load(&db.url, "NAME,ID\na,1\nB,2\n,3\nd,4\n", "mode: upsert, key: id")
            .ok()
            .says(&["1 inserted, 2 updated, 1 unchanged"]);
        assert_eq!(rows(), "1,a / 2,B / 3,∅ / 4,d");
        load(&db.url, "id,name\n9,z\n", "mode: replace").ok().says(&["4 deleted"]);
        load(&db.url, "id,name\n", "mode: replace").stops(&["empty", "allow_empty"]);
        assert_eq!(rows(), "9,z");
        load(&db.url, "id,name\n", "mode: replace, allow_empty: true").ok();
        assert_eq!((rows(), db.rows("SELECT * FROM _onefold_runs")), (String::new(), String::new()));
    }
}

#[test]
fn appending_the_same_rows_on_purpose_keeps_both() {
    for db in Db::all("twice", "") {
        (0..2).for_each(|_| drop(load(&db.url, "n\n1\n", "mode: append").ok()));
        assert_eq!(db.rows("SELECT n FROM t"), "1 / 1");
        load(&db.url, "n\n1\n", "mode: upsert, key: n").stops(&["key `1` more than once"]);
    }
}

#[test]
fn a_bad_key_stops_before_anything_is_written() {
    for db in Db::all("bad_keys", "") {
        load(&db.url, "id,v\n1,a\n,b\n", "mode: upsert, key: id").stops(&["in.csv line 3", "part of the key"]);
        load(&db.url, "a,b\n1,x\n1,y\n1,x\n", "mode: upsert, key: [a, b]").stops(&["in.csv line 4", "repeats the key"]);
        assert!(db.try_rows("SELECT * FROM t").is_err());
        load(&db.url, "k,v\nab,1\nAB,2\n", "mode: upsert, key: k").ok();
        load(&db.url, "k,v\nAB,3\nAb,4\n", "mode: upsert, key: k").ok().says(&["1 inserted, 1 updated"]);
    }
}

#[test]
fn a_value_that_does_not_fit_stops_the_load() {
    let sql = "CREATE TABLE t (n smallint, price decimal(5, 2), code varchar(3), day date, at timestamp(0) NULL, f float4, must int NOT NULL DEFAULT 0)";
    for db in Db::all("misfits", sql) {
        let anywhere = [
            ("n", "1", "x"),
            ("n", "1", "1.5"),
            ("n", "1", "007"),
            ("day", "2024-01-31", "2024-01-31 10:00"),
            ("day", "", "45000"),
            ("must", "1", ""),
        ];
        let where_enforced = [
            ("n", "1", "40000"),
            ("price", "1.500", "1.005"),
            ("price", "999.99", "1000"),
            ("code", "ก☕é", "abcd"),
            ("at", "2024-01-31 10:00:00", "2024-01-31 10:00:00.5"),
            ("f", "0.1", "16777217"),
        ];
        for (column, good, bad) in anywhere.into_iter().chain(where_enforced.into_iter().filter(|_| !db.is("sqlite"))) {
            let csv = format!("{column},{}\n{good},1\n{bad},1\n", if column == "must" { "n" } else { "must" });
            load(&db.url, &csv, "mode: append").stops(&[
                "in.csv line 3",
                &format!("column `{column}`"),
                &bad.replace(' ', "T"),
            ]);
        }
        load(&db.url, "prize\n1\n", "mode: append").stops(&["no column `prize`", "`price`"]);
        assert_eq!(db.rows("SELECT count(*) FROM t"), "0");
        load(&db.url, "code,price,n\n007,1.250,3.0\n1.5,2,4\n", "mode: append").ok();
        assert_eq!(db.rows("SELECT code, n FROM t WHERE price = 1.25"), "007,3");
    }
}

#[test]
fn names_and_values_stay_text() {
    let csv = "\"a\"\"; DROP TABLE t; --\",b`c,?\n\"'); DROP TABLE t; --\",\"\\N\\\t\n\\\",NULL\n";
    for db in Db::all("hostile", "") {
        let table = "table: 'x\"y`z''', key: 'b`c'";
        load(&db.url, csv, &format!("{table}, indexes: '?'")).ok();
        load(&db.url, csv, &format!("{table}, mode: upsert")).ok().says(&["1 unchanged"]);
        let read = format!("tables: {{ t: {{ read: {{ database: '{}', table: 'x\"y`z''' }}, write: '-' }} }}", db.url);
        Workdir::new()
            .job(&read)
            .prints("\"a\"\"; DROP TABLE t; --\",b`c,?\n'); DROP TABLE t; --,\"\\N\\\t\n\\\",NULL\n");
    }
}

#[test]
fn the_load_time_changes_only_with_its_row() {
    for db in Db::all("load_times", "") {
        let options = "mode: upsert, key: id, load_time: loaded_at";
        load(&db.url, "id,v\n1,a\n2,b\n", options).ok();
        db.run("UPDATE t SET loaded_at = '2020-01-01 00:00:00'");
        load(&db.url, "id,v\n1,a\n2,c\n", options).ok().says(&["1 updated, 1 unchanged"]);
        assert_eq!(db.rows("SELECT id FROM t WHERE loaded_at > '2021-01-01'"), "2");
    }
}

const FAMILY: &str = "CREATE TABLE parent (id int PRIMARY KEY, email varchar(9) UNIQUE);
    CREATE TABLE child (id int PRIMARY KEY, parent_id int, FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c');
    INSERT INTO child VALUES (10, 1), (20, 2)";

fn load_family(db: &Db, tables: &[(&str, &str)]) -> Ran {
    let (dir, mut job) = (Workdir::new(), "tables:\n".to_owned());
    for (name, csv) in tables {
        dir.write(&format!("{name}.csv"), csv);
        job += &format!(
            "  {name}: {{ read: {name}.csv, write: [{{ database: '{}', mode: replace }}, {name}.json] }}\n",
            db.url
        );
    }
    let ran = dir.job(&job);
    assert_eq!(dir.list("").iter().any(|name| name.ends_with(".json")), ran.status == Some(0));
    ran
}

#[test]
fn replacing_follows_foreign_keys_and_never_cascades() {
    for db in Db::all("families", FAMILY) {
        let rows = || [db.rows("SELECT * FROM parent ORDER BY id"), db.rows("SELECT * FROM child ORDER BY id")];
        load_family(&db, &[("parent", "id,email\n1,a\n")]).stops(&["orphan", "`parent_id` = `2`"]);
        load_family(&db, &[("child", "id,parent_id\n30,9\n"), ("parent", "id,email\n1,x\n")])
            .stops(&["parent_id", "9"]);
        assert_eq!(rows(), ["1,a / 2,b / 3,c", "10,1 / 20,2"]);

        load_family(&db, &[("parent", "id,email\n1,A\n2,b\n4,c\n")])
            .ok()
            .says(&["1 inserted, 1 updated, 1 unchanged, 1 deleted"]);
        assert_eq!(rows(), ["1,A / 2,b / 4,c", "10,1 / 20,2"]);
        load_family(&db, &[("child", "id,parent_id\n30,5\n"), ("parent", "id,email\n5,b\n")]).ok();
        assert_eq!(rows(), ["5,b", "30,5"]);
        assert!(db.is("sqlite") || db.try_rows("INSERT INTO child VALUES (1, 99)").is_err());
    }
}

#[test]
fn rows_may_refer_to_later_rows_of_their_table() {
    for db in Db::all("bosses", "CREATE TABLE t (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t (id))") {
        load(&db.url, "id,boss\n1,2\n2,\n", "mode: replace").ok();
        load(&db.url, "id,boss\n3,4\n4,\n", "mode: replace").ok();
        load(&db.url, "id,boss\n3,5\n", "mode: upsert, key: id").stops(&["boss", "5"]);
        assert_eq!(db.rows("SELECT * FROM t ORDER BY id"), "3,4 / 4,∅");
    }
}

#[test]
fn a_failed_run_leaves_no_new_table() {
    for db in Db::all("all_or_none", "CREATE TABLE b (n int CHECK (n < 5))") {
        let table =
            |name: &str| format!("{name}: {{ read: in.csv, write: {{ database: '{}', mode: replace }} }}", db.url);
        input("n\n7\n").job(&format!("tables: {{ {}, {} }}", table("a"), table("b"))).stops(&["failed"]);
        assert!(db.try_rows("SELECT * FROM a").is_err());
    }
    let dir = input("n\n1\n1\n");
    dir.run("convert in.csv sqlite://new/shop.db --to-key n").stops(&["repeats"]);
    assert_eq!(dir.list(""), ["in.csv"]);
    dir.run("convert in.csv sqlite://new/shop.db").ok();
    dir.run("convert sqlite://new/shop.db --from-table in -").prints("n\n1\n1\n");
}

#[test]
fn check_and_compare_leave_the_database_alone() {
    for db in Db::all("dry_runs", "CREATE TABLE t (n int);\nINSERT INTO t VALUES (1)") {
        let job = |mode: &str| {
            format!("tables: {{ t: {{ read: in.csv, write: {{ database: '{}', mode: {mode} }} }} }}", db.url)
        };
        let dir = input("n\n2\n").with("create.yaml", job("create")).with("replace.yaml", job("replace"));
        dir.run("check create.yaml").stops(&["already has rows"]);
        dir.run("check replace.yaml").ok();
        dir.run("compare replace.yaml --runs 1").ok();
        dir.write("in.csv", "n\nx\n");
        dir.run("check replace.yaml").stops(&["does not fit"]);
        assert_eq!(db.rows("SELECT * FROM t"), "1");
    }
}

#[test]
fn postgres_keeps_grants_and_indexes_and_moves_sequences_on() {
    let sql = "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text);\nCREATE INDEX by_v ON t (v);\nGRANT SELECT ON t TO PUBLIC";
    let Some(db) = Db::postgres("grants", sql) else { return };
    load(&db.url, "id,v\n7,a\n", "mode: replace").ok();
    load(&db.url, "id,v\n8,a\n", "mode: upsert, key: id").ok();
    assert_eq!(db.rows("INSERT INTO t (v) VALUES ('b') RETURNING id"), "9");
    assert_eq!(db.rows("SELECT has_table_privilege('public', 't', 'SELECT'), to_regclass('by_v')"), "t,by_v");
    load(&db.url, &format!("{}\n1\n", "x".repeat(64)), "table: other").refuses(&["63 bytes"]);
}

#[test]
fn readers_see_the_old_rows_or_the_new() {
    let csv = |value: u8| (0..20_000).fold("id,v\n".to_owned(), |csv, id| csv + &format!("{id},{value}\n"));
    for db in Db::all("readers", "") {
        load(&db.url, &csv(1), "key: id").ok();
        std::thread::scope(|scope| {
            let (url, csv) = (&db.url, csv(2));
            let loading = scope.spawn(move || load(url, &csv, "mode: replace").ok());
            while !loading.is_finished() {
                let seen = db.rows("SELECT count(*), sum(v) FROM t");
                assert!(seen == "20000,20000" || seen == "20000,40000", "{seen}");
            }
        });
    }
}

/// Through Parquet into the table `same`, which has the types of `t`, and into `new`, which is missing.
#[track_caller]
fn round_trip(db: &Db, new_is_equal: bool) {
    let (dir, url) = (Workdir::new(), &db.url);
    dir.run(&format!("convert {url} t.parquet --from-table t")).ok();
    for table in ["same", "new"] {
        dir.run(&format!("convert t.parquet {url} --to-table {table} --to-key id")).ok();
        dir.run(&format!("convert t.parquet {url} --to-table {table} --to-key id --mode upsert"))
            .ok()
            .says(&["0 inserted, 0 updated"]);
        dir.run(&format!("convert {url} back.parquet --from-table {table}")).ok();
        assert_eq!(read_back::parquet(&dir.path("back.parquet")), read_back::parquet(&dir.path("t.parquet")));
        if table == "same" || new_is_equal {
            assert_eq!(db.rows(&format!("SELECT * FROM {table} ORDER BY id")), db.rows("SELECT * FROM t ORDER BY id"));
        }
    }
}

#[test]
fn awkward_postgres_types_make_the_round_trip() {
    let sql = r#"CREATE TYPE mood AS ENUM ('ok', 'sad');
        CREATE DOMAIN code AS varchar(3);
        CREATE TABLE t (id int PRIMARY KEY, small smallint, big bigint, tiny numeric(38, 18), wide numeric(30, 1), cash money, single real, wide_float float8,
            yes bool, day date, at timestamp, instant timestamptz, span interval, one uuid, ids uuid[], grid int[][], clock time, zoned timetz, doc json,
            bin jsonb, raw bytea, words text, net cidr, bits bit(9), range int4range, m mood, c code);
        INSERT INTO t VALUES
            (1, -32768, -9223372036854775808, 0.000000000049, 123456789012345678901234, 1200.50, 0.1, 5e-324, true, '0044-03-15 BC',
             '9999-12-31 23:59:59.999999', '2024-01-31 07:00+07', '1 year -2 days 03:00:00.5', '00000000-0000-0000-0000-000000000001',
             '{00000000-0000-0000-0000-000000000001,NULL}', '{{1,2},{3,4}}', '24:00', '10:00+07', '{"b": 12345678901234567890,  "a": 1}',
             '{"n": 0.12345678901234567890}', '\x00ff', E'a\tb\\N "😀" ', '10.0.0.0/8', B'100000001', '[1,5)', 'sad', '007'),
            (2, 0, 0, -99999999999999999999.999999999999999999, -0.5, -0.01, 'NaN', '-Infinity', false, '2567-01-31', '1969-12-31 23:59:59.5',
             '1900-01-01 00:00+00', '0', NULL, '{}', NULL, NULL, NULL, 'null', '[]', '', '', NULL, NULL, 'empty', NULL, '');
        INSERT INTO t (id, tiny) VALUES (3, 0), (4, NULL), (5, 10000);
        CREATE TABLE same (LIKE t INCLUDING ALL)"#;
    let Some(db) = Db::postgres("trip", sql) else { return };
    round_trip(&db, true);
    assert_eq!(
        db.rows("SELECT pg_typeof(ids), pg_typeof(span), pg_typeof(doc), pg_typeof(tiny) FROM new LIMIT 1"),
        "uuid[],interval,json,numeric"
    );
}

#[test]
fn awkward_mysql_types_make_the_round_trip() {
    let sql = r#"CREATE TABLE t (id int PRIMARY KEY, tiny decimal(38, 18), big bigint unsigned, flag tinyint(1), bits bit(64), y year, single float, wide double,
            day date, at datetime(6), instant timestamp(3) NULL, span time(2), doc json, latin varchar(9) CHARSET latin1, words text CHARSET utf8mb4,
            raw varbinary(4), spot point, size enum('1', 'it''s'), tags set('a', 'b'));
        INSERT INTO t VALUES
            (1, 0.000000000049, 18446744073709551615, 3, 18446744073709551615, 2024, 16777216, 1.7976931348623157e308, '0001-01-01',
             '9999-12-31 23:59:59.999999', '2024-01-31 07:00:00.5', '30:00', '{"n": 12345678901234567890}', 'Zoë', 'a\tb\n\\N\0\r😀 ', x'00ff5c0a',
             point(1, 2), 'it''s', 'a,b'),
            (2, -1, 0, 0, 1, NULL, 0.1, 5e-324, NULL, NULL, NULL, '-838:59:59', 'null', '', 'NULL', '', NULL, '1', '');
        INSERT INTO t (id) VALUES (3);
        CREATE TABLE same LIKE t"#;
    for db in [Db::mysql("trip", sql), Db::mariadb("trip", sql)].into_iter().flatten() {
        round_trip(&db, false);
        load(&db.url, "id,size\n9,2\n", "table: same, mode: append").stops(&["does not fit enum"]);
        load(&db.url, "id,latin\n8,a\n9,ก\n", "table: same, mode: append").stops(&["in.csv line 3", "latin"]);
    }
}

#[test]
fn awkward_sqlite_types_make_the_round_trip() {
    let columns = "(id INTEGER PRIMARY KEY, big INT, price DECIMAL(10,2), long DECIMAL TEXT(38,18), f REAL, ok BOOLEAN, day DATE, at DATETIME, code TEXT, raw BLOB)";
    let db = Db::sqlite(&format!(
        "CREATE TABLE t {columns};\nCREATE TABLE same {columns};
        INSERT INTO t VALUES (1, -9223372036854775808, 1200.5, '12345678901234567890.000000000049', 0.1, 1, '2024-01-31', '2024-01-31 10:00:00.123456', '007', x'00ff'),
            (2, NULL, 3, '1', 9e999, 0, NULL, NULL, '', x'')"
    ));
    round_trip(&db, true);
}

#[test]
fn a_server_that_refuses_is_reported_before_any_work() {
    for url in [Db::postgres("denied", ""), Db::mysql("denied", "")].into_iter().flatten().map(|db| db.url) {
        let (scheme, address) = (url.split_once("://").unwrap().0, url.rsplit('@').next().unwrap());
        for address in [address, "127.0.0.1:1/dead"] {
            let job = format!(
                "tables: {{ t: {{ read: gone.csv, write: {{ database: '{scheme}://root:hunter22@{address}' }} }} }}"
            );
            assert!(!Workdir::new().job(&job).stops(&["cannot connect"]).stderr.contains("hunter22"));
        }
    }
}

#[test]
fn mistakes_in_the_options_are_refused() {
    load("sqlite://a.db", "n\n1\n", "mode: upsert").refuses(&["`key`"]);
    load("sqlite://a.db", "n\n1\n", "sheet: x, hypertable: n").refuses(&["`sheet` does not apply", "TimescaleDB"]);
    input("n\n1\n")
        .job("tables: { t: { read: in.csv, write: { path: a.csv, mode: append } } }")
        .refuses(&["`mode` applies to a `database`"]);
    input("n\n1\n").job("tables: { t: { read: in.csv, write: 'postgres://h/db' } }").refuses(&["database: URL"]);
}

#[test]
fn text_is_not_spelled_anew_and_a_key_is_what_the_server_takes_it_for() {
    for db in Db::all(
        "spellings",
        "CREATE TABLE t (id varchar(20) PRIMARY KEY, v int, twice int GENERATED ALWAYS AS (v * 2) STORED)",
    ) {
        load(&db.url, "id,v\n25/12/2024,1\n", "mode: upsert, key: id").stops(&["spelled anew", "types: {id: text}"]);
        load(&db.url, "id,v\ntRUE,1\n", "mode: upsert, key: id").stops(&["read as boolean", "spelled anew"]);
        load(&db.url, "id,v,twice\n2024-12-25,1,2\n", "mode: upsert, key: id").ok().says(&["left out `twice`"]);
        assert_eq!(db.rows("SELECT * FROM t"), "2024-12-25,1,2");
    }
    let any_case =
        |kind: &str| format!("CREATE TABLE t (id {kind} PRIMARY KEY, v int);\nINSERT INTO t VALUES ('a', 0)");
    let servers = [
        Db::postgres("cases", &format!("CREATE EXTENSION citext;\n{}", any_case("citext"))),
        Db::mysql("cases", &any_case("varchar(9)")),
    ];
    for db in servers.into_iter().flatten().chain([Db::sqlite(&any_case("text COLLATE NOCASE"))]) {
        load(&db.url, "id,v\na,1\nA,2\n", "mode: upsert, key: id").stops(&[]);
        assert_eq!(db.rows("SELECT v FROM t"), "0");
    }
}

#[test]
fn postgres_partitions_and_narrow_types_lose_nothing() {
    let sql = "CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF whole FOR VALUES FROM (0) TO (9);
        CREATE TABLE child (a int REFERENCES whole ON DELETE CASCADE, b int REFERENCES part ON DELETE CASCADE);
        INSERT INTO whole VALUES (1), (2);
        INSERT INTO child VALUES (1, NULL), (NULL, 2);
        CREATE SEQUENCE ids;
        CREATE TABLE t (id int DEFAULT nextval('ids'), days interval day, clock time)";
    let Some(db) = Db::postgres("partitions", sql) else { return };
    for table in ["whole", "part"] {
        load(&db.url, "id\n1\n2\n", &format!("table: {table}, mode: replace")).ok();
        ["id\n1\n", "id\n2\n"]
            .iter()
            .for_each(|csv| drop(load(&db.url, csv, &format!("table: {table}, mode: replace")).stops(&["orphan"])));
    }
    assert_eq!(db.rows("SELECT count(*) FROM child"), "2");
    load(&db.url, "days\n1 day 05:00\n", "").stops(&["does not fit interval day"]);
    load(&db.url, "clock\n10:00:00+02\n", "").stops(&["does not fit time"]);
    load(&db.url, "id\n7\n", "").ok();
    assert_eq!(db.rows("SELECT nextval('ids')"), "8");
}
