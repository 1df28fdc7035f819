//! Files on the web.

use crate::markets::gzip;
use crate::mock::{Mock, Reply, Request};
use crate::workdir::{Ran, Workdir};

fn read(dir: &Workdir, url: &str, options: &str) -> Ran {
    dir.job(&format!("tables: {{ t: {{ read: {{ path: '{url}', {options} }}, write: '-' }} }}"))
}

fn serving(answer: impl Fn(usize, &Request) -> Reply + Send + 'static) -> Mock<Vec<Request>> {
    Mock::start(Vec::new(), move |seen, request| {
        seen.push(request.clone());
        answer(seen.len(), request)
    })
}

#[test]
fn a_download_is_fetched_again_only_if_it_has_changed() {
    let mock = serving(|nth, request| match (nth, request.headers.get("if-none-match").map(String::as_str)) {
        (1, _) => Reply::new(503, ""),
        (2, _) => Reply::new(200, &gzip("n\n1\n")[..15]).header("ETag", "\"cut\""),
        (3, None) => Reply::new(200, gzip("n\n1\n")).header("ETag", "\"a\""),
        (4, Some("\"a\"")) => Reply::new(304, ""),
        (5, Some("\"a\"")) => Reply::new(200, gzip("n\n2\n")),
        (_, None) => Reply::new(404, "gone"),
        _ => Reply::new(400, ""),
    });
    let (dir, url) = (Workdir::new(), format!("{}/data.csv.gz?X-Signature=hunter2222", mock.url));
    read(&dir, &url, "").prints("n\n1\n");
    read(&dir, &url, "").prints("n\n1\n").says(&["from the cache"]);
    read(&dir, &url, "").prints("n\n2\n");
    assert!(!read(&dir, &url, "").stops(&["data.csv.gz refused: 404"]).stderr.contains("hunter"));
}

#[test]
fn a_checksum_is_met_before_use_and_then_spares_the_network() {
    let (mock, dir) = (serving(|nth, _| Reply::new(200, if nth == 1 { "n\n9\n" } else { "n\n1\n" })), Workdir::new());
    let digits: String = openssl::sha::sha256(b"n\n1\n").iter().map(|byte| format!("{byte:02X}")).collect();
    let run = || read(&dir, &format!("{}/export", mock.url), &format!("format: csv, checksum: 'sha256:{digits}'"));
    run().stops(&["has the checksum"]);
    (0..2).for_each(|_| drop(run().prints("n\n1\n")));
    assert_eq!(mock.state().len(), 2);
    read(&dir, &format!("{}/a.csv", mock.url), "checksum: 'sha256:abc'").refuses(&["64 hexadecimal"]);
}

#[test]
fn headers_follow_a_redirect_only_within_their_origin() {
    let other = serving(|_, _| Reply::new(200, "n\n1\n"));
    let away = format!("{}/c.csv", other.url);
    let own = serving(move |nth, _| Reply::new(302, "").header("Location", if nth == 1 { "/b.csv" } else { &away }));
    read(
        &Workdir::new(),
        &format!("{}/a.csv", own.url),
        "headers: { X-Api-Key: hunter2222, Authorization: Bearer hunter3333 }",
    )
    .prints("n\n1\n");
    assert!(own.state().iter().all(|request| request.headers["x-api-key"] == "hunter2222"));
    assert!(other.state()[0].headers.values().all(|value| !value.contains("hunter")));
}

#[test]
fn a_login_page_is_no_table_and_no_header_is_shown() {
    let mock = serving(|nth, request| {
        if nth == 1 {
            Reply::new(200, "\u{feff}\n<!DOCTYPE html>\n<p>Sign in")
        } else {
            Reply::new(403, request.headers["x-pass"].clone())
        }
    });
    for problem in ["a web page", "403"] {
        let ran =
            read(&Workdir::new(), &format!("{}/a.csv", mock.url), "headers: { X-Pass: hunter2222 }").stops(&[problem]);
        assert!(!ran.stderr.contains("hunter"), "{}", ran.stderr);
    }
}
