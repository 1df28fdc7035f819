//! `--every` and `--cron`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::mock::{Mock, Reply};
use crate::workdir::{Workdir, input};

fn terminate(child: &Child) {
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -TERM {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_failed_run_is_logged_and_the_next_still_starts() {
    for schedule in [["--every", "200ms"], ["--cron", "* * * * * *"]] {
        let dir = Workdir::new().with("job.yaml", "tables: { t: { read: in.csv, write: out.csv } }");
        let mut child =
            dir.command("run job.yaml --log run.log").args(schedule).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("there is no file")));
        dir.write("new.csv", "n\n1\n");
        std::fs::rename(dir.path("new.csv"), dir.path("in.csv")).unwrap();
        assert!(lines.any(|line| line.contains("Wrote out.csv")));
        terminate(&child);
        assert_eq!((lines.last().unwrap().as_str(), child.wait().unwrap().code()), ("Stopped.", Some(0)));
        assert!(["failed", "scheduled", "done"].iter().all(|event| dir.read("run.log").contains(event)));
        assert_eq!(dir.list(""), ["in.csv", "job.yaml", "out.csv", "run.log"]);
    }
}

#[test]
fn a_slow_run_is_neither_overlapped_nor_cut_short() {
    let (asked, was_asked) = std::sync::mpsc::channel();
    let mock = Mock::start(0, move |count, _| {
        *count += 1;
        asked.send(()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(700));
        Reply::new(200, "n\n1\n")
    });
    let dir =
        Workdir::new().with("job.yaml", format!("tables: {{ t: {{ read: '{}/a.csv', write: out.csv }} }}", mock.url));
    let child = dir.command("run job.yaml --every 10ms").stderr(Stdio::piped()).spawn().unwrap();
    was_asked.recv().unwrap();
    terminate(&child);
    assert!(child.wait_with_output().unwrap().status.success());
    assert_eq!((dir.read("out.csv").as_str(), *mock.state()), ("n\n1\n", 1));
}

#[test]
fn a_wrong_job_or_schedule_never_starts() {
    let dir = input("n\n1\n").with("job.yaml", "tables: { t: { reed: in.csv } }");
    dir.run("run job.yaml --every 1h").refuses(&["reed"]);
    for (pattern, problem) in [("0 0 31 2 *", "never comes"), ("often", "minute, hour")] {
        let output = dir.command("run job.yaml --cron").arg(pattern).output().unwrap();
        assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(problem));
    }
}
