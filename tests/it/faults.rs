//! Runs that are interrupted, or that the machine fails.
#![cfg(unix)]

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::workdir::{Ran, Workdir, input};

/// With a temporary folder of its own, and an earlier output.
fn folder(csv: &str) -> Workdir {
    let dir = input(csv).with("out.csv", "old").with("tmp/keep", "");
    let temporary = dir.path("tmp");
    dir.with_variable("TMPDIR", temporary.to_str().unwrap())
}

fn numbers(rows: usize) -> String {
    (0..rows).fold("n,word\n".to_owned(), |csv, n| csv + &format!("{n},w{}\n", n % 1000))
}

#[track_caller]
fn is_untouched(dir: &Workdir) {
    assert_eq!(dir.read("out.csv"), "old");
    assert_eq!(
        dir.list("").iter().filter(|name| *name != "job.yaml").collect::<Vec<_>>(),
        ["in.csv", "out.csv", "tmp"]
    );
    assert_eq!(dir.list("tmp"), ["keep"]);
}

/// A run that holds `out.csv`. It reads its input only then, and a pipe takes this much only if it is read.
fn waiting_run(dir: &Workdir) -> Child {
    let mut child = dir.command("convert - out.csv").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(format!("a\n{}", "\n".repeat(2 << 20)).as_bytes()).unwrap();
    child
}

#[test]
fn two_runs_cannot_write_one_output_or_take_each_others_files() {
    let dir = folder("a\nsecond\n");
    let mut first = waiting_run(&dir);
    dir.run("convert in.csv out.csv").stops(&["another run is writing"]);
    dir.run("convert in.csv -").prints("a\nsecond\n");
    first.stdin.take().unwrap().write_all(b"first\n").unwrap();
    Ran::from(first.wait_with_output().unwrap()).ok();
    assert_eq!(dir.read("out.csv"), "a\nfirst\n");
}

#[test]
fn a_signal_leaves_nothing_behind() {
    for signal in [2, 15] {
        let dir = folder("");
        let mut run = waiting_run(&dir);
        let _input = run.stdin.take();
        assert_eq!(dir.list("tmp").len(), 2);
        assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", run.id())]).status().unwrap().success());
        assert_eq!(run.wait().unwrap().signal(), Some(signal));
        is_untouched(&dir);
    }
}

#[test]
fn after_a_kill_at_any_moment_outputs_are_whole_and_the_next_run_tidies_up() {
    let dir = folder(&numbers(60_000));
    let write = "[out.csv, out.parquet, { path: parts, format: parquet, partition_by: half }]";
    let job =
        format!("tables: {{ t: {{ read: in.csv, steps: [derive: {{ half: n % 2 }}, sort: word], write: {write} }} }}");
    dir.job(&job).ok();
    let outputs =
        || ["out.csv", "out.parquet", "parts/half=1/part-0.parquet"].map(|name| std::fs::read(dir.path(name)).unwrap());
    let (expected, names) = (outputs(), dir.list(""));
    for step in 1.. {
        let mut run = dir.command("run job.yaml --memory 0").stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(step * step));
        run.kill().unwrap();
        let is_done = run.wait().unwrap().success();
        assert!(outputs() == expected && dir.list("tmp").len() <= 4, "at {step}: {:?}", dir.list("tmp"));
        if is_done {
            break;
        }
    }
    assert_eq!(dir.list(""), names);
    let files = |folder: &String| dir.path("tmp").join(folder).read_dir().map_or(0, Iterator::count);
    assert!(dir.list("tmp").iter().all(|folder| files(folder) <= 1));
}

#[test]
fn the_next_run_removes_what_a_killed_one_left() {
    let dir = folder("a\nnew\n");
    let mut killed = waiting_run(&dir);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!((dir.read("out.csv"), dir.list("").len(), dir.list("tmp").len()), ("old".to_owned(), 4, 2));
    dir.run("convert in.csv out.csv").ok();
    assert_eq!(dir.read("out.csv"), "a\nnew\n");
    dir.write("out.csv", "old");
    is_untouched(&dir);
}

/// A limit on the size of files fails a write as a full disk does.
#[test]
fn a_full_disk_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let dir = folder(&(0..50_000).fold("n\n".to_owned(), |csv, _| csv + &format!("{}\n", random.u32(..))));
    for output in ["out.csv", "o.csv.gz", "o.parquet", "o.arrow", "o.jsonl", "o.xlsx", "out.csv --memory 0"] {
        let script = format!("ulimit -f 64; exec onefold convert in.csv {output}");
        Ran::from(dir.shell(&script).output().unwrap()).stops(&["cannot write", "too large"]);
        is_untouched(&dir);
    }
    dir.run("convert in.csv out.csv").ok();
}

#[test]
fn a_folder_that_cannot_be_written_stops_the_run() {
    let dir = folder("a\n1\n");
    dir.job("tables: { t: { read: in.csv, write: [out.csv, in.csv/below.csv] } }").stops(&["cannot write"]);
    let ran = dir.command("convert in.csv out.csv --memory 0").env("TMPDIR", dir.path("in.csv")).output().unwrap();
    Ran::from(ran).stops(&["TMPDIR"]);
    std::fs::set_permissions(dir.path("out.csv"), PermissionsExt::from_mode(0o444)).unwrap();
    dir.run("convert in.csv out.csv").stops(&["cannot write", "out.csv"]);
    is_untouched(&dir);
}

#[test]
fn an_input_that_changes_while_it_is_read_stops_the_run() {
    let dir = folder(&numbers(1_000_000));
    let mut run = dir.command("convert in.csv out.csv --sequential").stderr(Stdio::piped()).spawn().unwrap();
    let mut file = std::fs::File::options().append(true).open(dir.path("in.csv")).unwrap();
    while run.try_wait().unwrap().is_none() {
        file.write_all(b"1,late\n").unwrap();
        std::thread::sleep(Duration::from_micros(200));
    }
    Ran::from(run.wait_with_output().unwrap()).stops(&["in.csv changed while it was being read"]);
    is_untouched(&dir);
}

#[cfg(target_os = "linux")]
#[test]
fn a_step_that_outgrows_the_stated_memory_stops_with_advice() {
    let dir = folder(&format!("name\n{}", "Ann Lee\n".repeat(12_000)));
    dir.run("match in.csv in.csv --key name --keep all -o out.csv --memory 100MiB").stops(&[
        "`matches`, fuzzy_join",
        "more than --memory allows",
        "raise --memory",
    ]);
    is_untouched(&dir);
}

#[test]
fn damaged_files_are_named_without_a_panic() {
    let dir = input("n,word,day\n1,a,2024-01-31\n2,,\n");
    for name in ["d.parquet", "d.arrow"] {
        dir.run(&format!("convert in.csv {name}")).ok();
        let whole = std::fs::read(dir.path(name)).unwrap();
        for at in (0..whole.len()).step_by(13) {
            dir.write(name, [&whole[..at], &[127], &whole[at + 1..]].concat());
            let ran = dir.run(&format!("convert {name} -"));
            if ran.status != Some(0) {
                ran.stops(&[name]);
            }
        }
    }
}
