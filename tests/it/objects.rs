//! Object storage, against MinIO.

use crate::interruptions::Proxy;
use crate::servers::setting;
use crate::workdir::{Ran, Workdir, input};

/// A folder in the bucket that no other test has.
pub fn folder() -> Option<String> {
    setting("S3").map(|_| format!("s3://onefold/{:x}", fastrand::u64(..)))
}

#[test]
fn objects_are_written_and_read_by_glob() {
    let Some(at) = folder() else { return };
    let dir = input("k,v\na,1\nb,2\n");
    for name in ["ไทย+1.csv.gz", "2.parquet", "deep/3.xlsx"] {
        dir.run(&format!("convert in.csv {at}/{name}")).ok();
        dir.run(&format!("convert {at}/{name} -")).prints("k,v\na,1\nb,2\n");
    }
    let rows = dir.run(&format!("convert {at}/**/*.xlsx {at}/*.csv.gz - --add file")).ok().stdout;
    assert!(rows.contains(&format!("a,1,{at}/deep/3.xlsx")) && rows.lines().count() == 5, "{rows}");
    dir.run(&format!("convert {at}/*.xlsx -")).stops(&["there is no object"]);
    dir.run(&format!("convert {at}/*.parquet {at}/4.parquet")).refuses(&["also a source"]);
}

#[test]
fn a_folder_of_partitions_is_replaced_whole() {
    let Some(at) = folder() else { return };
    input("k,v\na,1\nb/c,2\n").run(&format!("convert in.csv {at}/parts --partition-by k")).ok();
    let dir = input("k,v\nb/c,3\n");
    dir.run(&format!("convert in.csv {at}/parts --partition-by k")).ok();
    dir.run(&format!("convert {at}/parts -")).prints("v,k\n3,b/c\n");
    dir.run(&format!("convert in.csv {at}/parts/notes.csv")).ok();
    dir.run(&format!("convert in.csv {at}/parts --partition-by k")).stops(&["would delete", "notes.csv"]);
}

#[test]
fn a_failed_run_publishes_no_object() {
    let Some(at) = folder() else { return };
    let dir = input("n\n1\n");
    dir.job(&format!("tables: {{ t: {{ read: in.csv, write: [{at}/a.csv, 's3://no-such-bucket/a.csv'] }} }}"))
        .stops(&["bucket does not exist"]);
    dir.run(&format!("convert {at}/a.csv -")).stops(&["there is no object"]);
    let ran: Ran = dir
        .command(&format!("convert in.csv {at}/a.csv"))
        .env("AWS_SECRET_ACCESS_KEY", "hunter22")
        .output()
        .unwrap()
        .into();
    assert!(!ran.stops(&["cannot write", "signature"]).stderr.contains("hunter22"));
}

#[test]
fn an_upload_that_is_killed_leaves_the_old_object_or_the_new() {
    let (Some(at), Some(server)) = (folder(), setting("S3")) else { return };
    let (proxy, dir) = (Proxy::to(&server), input("n\n1\n").with("old.csv", "n\n0\n"));
    dir.write("job.yaml", format!("tables: {{ t: {{ read: in.csv, write: {at}/a.csv }} }}"));
    dir.run(&format!("convert old.csv {at}/a.csv")).ok();
    let dir = dir.with_variable("AWS_ENDPOINT_URL", &proxy.url);
    let mut seen = Vec::new();
    while proxy.interrupt(&dir, seen.len() as isize + 1, true).is_some() {
        seen.push(dir.run(&format!("convert {at}/a.csv -")).ok().stdout);
    }
    assert!(
        seen.len() >= 3 && seen[0] == "n\n0\n" && seen.iter().all(|csv| csv == "n\n0\n" || csv == "n\n1\n"),
        "{seen:?}"
    );
}

#[test]
fn state_and_a_registry_may_be_objects() {
    let Some(at) = folder() else { return };
    let dir = input("id,name\n1,Ana Duarte\n");
    dir.run(&format!("convert in.csv {at}/in/1.csv")).ok();
    let job = format!(
        "state: {at}/state.json\ntables: {{ t: {{ read: {{ path: {at}/in/*.csv, incremental: true }}, write: '-' }} }}"
    );
    dir.job(&job).prints("id,name\n1,Ana Duarte\n");
    Workdir::new().job(&job).prints("id,name\n");

    let consolidate = format!("consolidate in.csv --id id --registry {at}/ids.parquet");
    let first = dir.run(&consolidate).ok().stdout;
    dir.write("in.csv", "id,name\n0,Ana Duarte\n1,Ana Duarte\n");
    assert!(dir.run(&consolidate).ok().stdout.contains(first.lines().nth(1).unwrap()));
}

#[test]
fn keys_come_from_a_profile() {
    let Some(at) = folder() else { return };
    let dir = input("n\n1\n").with("keys", "[default]\naws_access_key_id = wrong\n[etl]\naws_access_key_id = testkey\naws_secret_access_key = testsecret\n");
    let run = |profile: &str| -> Ran {
        let mut command = dir.command(&format!("convert in.csv {at}/a.csv"));
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        command.env("AWS_SHARED_CREDENTIALS_FILE", "keys").env("AWS_PROFILE", profile).output().unwrap().into()
    };
    run("etl").ok();
    run("other").refuses(&["no AWS keys"]);
}

/// Both clouds speak the same XML, so MinIO stands in for Google's, on a bucket that needs no signature.
#[test]
fn google_addresses_reach_the_same_code() {
    let Some(server) = setting("S3") else { return };
    let statement =
        r#"{"Effect":"Allow","Principal":"*","Action":"s3:*","Resource":["arn:aws:s3:::open","arn:aws:s3:::open/*"]}"#;
    for (path, body) in [
        ("open".to_owned(), String::new()),
        ("open?policy=".to_owned(), format!(r#"{{"Version":"2012-10-17","Statement":[{statement}]}}"#)),
    ] {
        use object_store::aws::{AwsAuthorizer, AwsCredential};
        let keys = AwsCredential { key_id: "testkey".into(), secret_key: "testsecret".into(), token: None };
        let mut request = object_store::client::HttpRequest::new(body.clone().into());
        (*request.method_mut(), *request.uri_mut()) =
            (reqwest::Method::PUT, format!("{server}/{path}").parse().unwrap());
        AwsAuthorizer::new(&keys, "s3", "us-east-1").try_authorize(&mut request, None).unwrap();
        reqwest::blocking::Client::new()
            .put(request.uri().to_string())
            .headers(request.headers().clone())
            .body(body)
            .send()
            .unwrap();
    }
    let dir = input("n\n1\n");
    dir.run("convert in.csv gs://open/in/a.parquet").ok();
    dir.run("convert gs://open/in/*.parquet -").prints("n\n1\n");
}
