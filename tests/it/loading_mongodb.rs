//! Writing to MongoDB, both standalone and as a replica set.

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, DateTime, Decimal128, Uuid, doc, oid::ObjectId};

use crate::loading::load;
use crate::servers::Mongo;
use crate::workdir::{Workdir, input};

#[test]
fn each_mode_does_what_it_says() {
    for db in Mongo::all("modes") {
        load(&db.url, "id,a.x\n1,a\n2,b\n", "key: id, indexes: a.x").ok();
        load(&db.url, "id,a.x\n1,a\n2,b\n", "key: id").stops(&["already has rows"]);
        load(&db.url, "id,a.x\n3,c\n", "mode: append").ok();
        db.collection("t").update_one(doc! { "id": 2 }, doc! { "$set": { "a.y": true, "own": 1 } }).run().unwrap();
        load(&db.url, "id,a.x\n1.0,a\n2,B\n3,\n4,\n", "mode: upsert, key: id")
            .ok()
            .says(&["1 inserted, 2 updated, 1 unchanged"]);
        let four = "4.0".parse::<Decimal128>().unwrap();
        let expected = [
            doc! { "id": 1, "a": { "x": "a" } },
            doc! { "id": 2, "a": { "x": "B", "y": true }, "own": 1 },
            doc! { "id": 3, "a": { "x": null } },
            doc! { "id": four },
        ];
        assert_eq!(db.documents("t"), expected);
        load(&db.url, "id\n", "mode: replace").stops(&["allow_empty"]);
        load(&db.url, "id\n9\n", "mode: replace").ok().says(&["4 deleted"]);
        assert_eq!(db.documents("t"), [doc! { "id": 9 }]);
        assert_eq!(db.collection("t").list_index_names().run().unwrap(), ["_id_", "id_1", "a.x_1"]);
        assert_eq!(db.documents("_onefold_runs"), []);
    }
}

#[test]
fn a_load_that_an_index_refuses_changes_nothing() {
    for db in Mongo::all("refusals") {
        load(&db.url, "_id,email\n1,a\n2,b\n", "key: email").ok();
        load(&db.url, "_id,email\n3,c\n4,a\n", "mode: append").stops(&["duplicate key"]);
        load(&db.url, "_id,email\n1,x\n3,c\n4,b\n", "mode: upsert, key: _id").stops(&["duplicate key"]);
        load(&db.url, "_id,email\n3,c\n4,c\n", "mode: replace").stops(&["duplicate key"]);
        load(&db.url, "_id,email\n1,z\n", "mode: append").stops(&["already has a document with the _id 1"]);
        load(&db.url, "at\n2024-01-31 10:00:00.0005\n", "mode: append").stops(&["line 2", "milliseconds"]);
        load(&db.url, &format!("n\n1.{}\n", "1".repeat(34)), "mode: append").stops(&["line 2", "34 digits"]);
        assert_eq!(db.documents("t"), [doc! { "email": "a" }, doc! { "email": "b" }]);
        let mut names = db.database.list_collection_names().run().unwrap();
        names.sort();
        assert_eq!(names, ["_onefold_runs", "t"]);
    }
}

#[test]
fn a_replica_set_loads_all_collections_or_none() {
    let Some(db) = Mongo::replicas("together") else { return };
    load(&db.url, "n\n1\n", "table: b, key: n").ok();
    let table = |name: &str| format!("{name}: {{ read: in.csv, write: {{ database: '{}', mode: append }} }}", db.url);
    input("n\n1\n").job(&format!("tables: {{ {}, {} }}", table("a"), table("b"))).stops(&["duplicate key"]);
    assert_eq!(db.documents("a"), []);
}

#[test]
fn awkward_types_make_the_round_trip() {
    let exact = |text: &str| text.parse::<Decimal128>().unwrap();
    let documents = [
        doc! { "_id": ObjectId::new(), "long": i64::MAX, "f": 0.1, "a": { "b": { "price": exact("0.10") } }, "at": DateTime::from_millis(-1),
        "tags": [1, "x", { "k": [2.5, null] }], "uuid": Uuid::new(), "raw": Binary { subtype: BinarySubtype::Generic, bytes: vec![0, 255] },
        "hex": "000000000000000000000001", "ok": true },
        doc! { "_id": ObjectId::new(), "long": 1, "f": f64::INFINITY, "a": { "b": { "price": exact("123456789012345678901234.00") } }, "tags": [] },
    ];
    for db in Mongo::all("trip") {
        db.collection("t").insert_many(&documents).run().unwrap();
        let (dir, url) = (Workdir::new(), &db.url);
        dir.run(&format!("convert {url} t.parquet --from-table t")).ok();
        dir.run(&format!("convert t.parquet {url} --to-table back")).ok();
        assert_eq!(
            db.collection("back").find(doc! {}).run().unwrap().map(Result::unwrap).collect::<Vec<_>>(),
            documents
        );
        // CSV forgets that `_id` was an ObjectId, but the collection shows it.
        dir.run(&format!("convert {url} t.csv --from-table t --columns _id,long,tags")).ok();
        dir.run(&format!("convert t.csv {url} --mode upsert --to-key _id")).ok().says(&["2 unchanged"]);
    }
}

#[test]
fn a_key_takes_the_type_that_the_collection_has() {
    let Some(db) = Mongo::standalone("key_types") else { return };
    load(&db.url, "id\n101\n", "key: id").ok();
    load(&db.url, "id\n101\nA7\n", "mode: upsert, key: id").stops(&["line 3", "`A7` does not fit"]);
    load(&db.url, "id\nA7\n101\n", "mode: replace").ok();
    load(&db.url, "id\n101\n", "mode: upsert, key: id").ok().says(&["1 unchanged"]);
    db.collection("t").insert_many([doc! { "id": 5, "a": null }, doc! { "id": 6, "a": { "b": 1 } }]).run().unwrap();
    load(&db.url, "id\n5\n", "mode: upsert, key: id").stops(&["several types"]);
    assert!(
        Workdir::new()
            .run(&format!("convert {} - --from-table t --columns a", db.url))
            .ok()
            .stdout
            .starts_with("a.b\n")
    );
}
