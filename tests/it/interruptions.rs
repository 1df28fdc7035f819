//! Cuts a load off at each of its messages to the server in turn, and runs it again.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mongodb::bson::doc;

use crate::servers::{Db, Mongo};
use crate::workdir::Workdir;

#[derive(Default)]
struct Trap {
    /// The messages that are still to pass.
    left: AtomicIsize,
    /// Killed just after the last message. Without one, the connection is cut there instead.
    victim: Mutex<Option<Child>>,
}

/// Stands between the command and a server.
pub struct Proxy {
    pub url: String,
    trap: Arc<Trap>,
}

impl Proxy {
    pub fn to(url: &str) -> Self {
        let server = url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1:")).unwrap().to_owned();
        let (listener, trap) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Trap::default()));
        let proxy = Self { url: url.replace(&server, &listener.local_addr().unwrap().to_string()), trap: trap.clone() };
        proxy.trap.left.store(-1, SeqCst);
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (mut server, trap) = (TcpStream::connect(&server).unwrap(), trap.clone());
                [&client, &server].iter().for_each(|stream| _ = stream.set_nodelay(true));
                let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                std::thread::spawn(move || {
                    let mut message = vec![0; 1 << 20];
                    while let Ok(length @ 1..) = client.read(&mut message) {
                        let is_last = trap.left.fetch_sub(1, SeqCst) == 1;
                        if is_last {
                            trap.victim.lock().unwrap().iter_mut().for_each(|victim| _ = victim.kill());
                            _ = client.shutdown(Shutdown::Both);
                        }
                        if server.write_all(&message[..length]).is_err() || is_last {
                            break;
                        }
                    }
                    std::thread::sleep(Duration::from_millis(20));
                    _ = server.shutdown(Shutdown::Both);
                });
            }
        });
        proxy
    }

    /// Runs `job.yaml`. Returns whether it said that it was done, or `None` if it sent fewer messages.
    pub fn interrupt(&self, dir: &Workdir, message: isize, kills: bool) -> Option<bool> {
        self.trap.left.store(message, SeqCst);
        let mut victim = self.trap.victim.lock().unwrap();
        let mut child = dir.command("run job.yaml").stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, mut spared) = (child.stderr.take().unwrap(), None);
        *if kills { &mut *victim } else { &mut spared } = Some(child);
        drop(victim);
        let said = std::io::read_to_string(stderr).unwrap();
        assert!(!said.contains("panicked"), "{said}");
        let status = spared.or(self.trap.victim.lock().unwrap().take()).unwrap().wait().unwrap();
        let was_sprung = self.trap.left.swap(-1, SeqCst) <= 0;
        assert!(was_sprung || status.success(), "{said}");
        was_sprung.then_some(!said.is_empty() && !said.contains("error:"))
    }
}

/// For each mode: the values of `v` before the load and after it.
const MODES: [(&str, &str, &str); 4] = [
    ("create", "", "2 3"),
    ("append", "0 1", "0 1 2 3"),
    ("upsert, key: id", "0 1", "0 2 3"),
    ("replace", "0 1", "2 3"),
];

fn every_point(url: &str, reset: impl Fn(bool), values: impl Fn() -> String) {
    let proxy = Proxy::to(url);
    for (mode, before, after) in MODES {
        let job = format!("tables: {{ t: {{ read: in.csv, write: {{ database: '{}', mode: {mode} }} }} }}", proxy.url);
        let dir = Workdir::new().with("in.csv", "id,v\n1,2\n2,3\n").with("job.yaml", job);
        // The process is killed at every point, and the connection cut at every other.
        for (message, kills) in (1..)
            .flat_map(|message| [(message, true), (message, false)])
            .filter(|(message, kills)| *kills || message % 2 == 0)
        {
            reset(!before.is_empty());
            let Some(succeeded) = proxy.interrupt(&dir, message, kills) else {
                assert!(message > 4);
                break;
            };
            let between = values();
            assert!(between == before || between == after, "{mode} at {message}: {between}");
            if !succeeded {
                dir.run("run job.yaml").ok();
            }
            assert_eq!(values(), after, "{mode} at {message}, killed: {kills}");
        }
    }
}

fn every_point_of(db: Option<Db>, parameters: &str) {
    let Some(db) = db else { return };
    let reset = |has_rows: bool| {
        let rows =
            if has_rows { "CREATE TABLE t (id bigint, v bigint);\nINSERT INTO t VALUES (0, 0), (1, 1)" } else { "" };
        db.run(&format!("DROP TABLE IF EXISTS t, _onefold_runs;\n{rows}"));
    };
    every_point(&format!("{}{parameters}", db.url), reset, || {
        db.try_rows("SELECT v FROM t ORDER BY v").unwrap_or_default().replace(" / ", " ")
    });
}

#[test]
fn postgres_has_each_row_once() {
    every_point_of(Db::postgres("cut", ""), "?sslmode=disable");
}

#[test]
fn mysql_has_each_row_once() {
    every_point_of(Db::mysql("cut", ""), "?ssl-mode=DISABLED");
}

#[test]
fn mongodb_has_each_row_once() {
    for db in Mongo::all("cut") {
        let reset = |has_rows: bool| {
            db.database.drop().run().unwrap();
            if has_rows {
                db.collection("t").insert_many([doc! { "id": 0, "v": 0 }, doc! { "id": 1, "v": 1 }]).run().unwrap();
            }
        };
        let values = || {
            // A merge that has reached the server runs on after its client has gone.
            std::thread::sleep(Duration::from_millis(30));
            let found = db.collection("t").find(doc! {}).sort(doc! { "v": 1 }).run().unwrap();
            found.map(|document| document.unwrap().get_i32("v").unwrap().to_string()).collect::<Vec<_>>().join(" ")
        };
        every_point(&format!("{}?directConnection=true", db.url), reset, values);
    }
}

#[test]
fn sqlite_has_each_row_once() {
    let csv = (0..30_000).fold("id\n".to_owned(), |csv, id| csv + &format!("{id}\n"));
    for (mode, before, after) in [
        ("create", "0", "30000"),
        ("append", "1", "30001"),
        ("upsert, key: id", "1", "30001"),
        ("replace", "1", "30000"),
    ] {
        for step in 1.. {
            let db = Db::sqlite(&format!("CREATE TABLE t (id INTEGER);\nINSERT INTO t SELECT -1 WHERE {before}"));
            let job = format!("tables: {{ t: {{ read: in.csv, write: {{ database: '{}', mode: {mode} }} }} }}", db.url);
            let dir = Workdir::new().with("in.csv", &csv).with("job.yaml", job);
            let mut child = dir.command("run job.yaml").stderr(Stdio::piped()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis(step * step));
            child.kill().unwrap();
            let between = (child.wait_with_output().unwrap().stderr.is_empty(), db.rows("SELECT count(*) FROM t"));
            assert!(between.1 == before || between.1 == after, "{mode}: {between:?}");
            if between.0 {
                dir.run("run job.yaml").ok();
            }
            assert_eq!(db.rows("SELECT count(*) FROM t"), after, "{mode}");
            if !between.0 {
                break;
            }
        }
    }
}

#[test]
fn an_increment_that_was_cut_off_is_finished_before_the_next() {
    let Some(db) = Db::postgres("cut_increment", "") else { return };
    let proxy = Proxy::to(&format!("{}?sslmode=disable", db.url));
    let write =
        format!("[{{ database: '{}', mode: append }}, {{ database: 'sqlite://b.db', mode: append }}]", proxy.url);
    for message in 1.. {
        db.run("DROP TABLE IF EXISTS t, _onefold_runs");
        let dir = Workdir::new().with("1.csv", "n\n1\n").with(
            "job.yaml",
            format!("tables: {{ t: {{ read: {{ path: '*.csv', incremental: true }}, write: {write} }} }}"),
        );
        if proxy.interrupt(&dir, message, true).is_none() {
            break;
        }
        dir.write("2.csv", "n\n2\n");
        dir.run("run job.yaml").ok();
        assert_eq!(db.rows("SELECT n FROM t"), "1 / 2", "at {message}");
        dir.run("convert sqlite://b.db --from-table t -").prints("n\n1\n2\n");
        assert_eq!(dir.list(""), ["1.csv", "2.csv", "b.db", "job.state.json", "job.yaml"]);
    }
}
