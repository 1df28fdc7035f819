//! A scratch folder, and the command run inside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(project("fixtures").join(name)).unwrap()
}

pub struct Workdir(TempDir);

impl Workdir {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn copy_of(folder: &str) -> Self {
        let dir = Self::new();
        for file in
            fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
        {
            fs::copy(&file, dir.path(file.file_name().unwrap())).unwrap();
        }
        dir
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Hidden files too.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_onefold"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn job(&self, yaml: &str) -> Ran {
        self.write("job.yaml", yaml);
        self.run("run job.yaml")
    }

    /// Runs steps on `in.csv`, to standard output. `other.csv`, if there, is the table `other`.
    pub fn steps(&self, steps: &[&str]) -> Ran {
        let other = if self.path("other.csv").exists() { "  other: { read: other.csv }\n" } else { "" };
        let steps: String = steps.iter().map(|step| format!("      - {step}\n")).collect();
        self.job(&format!("tables:\n{other}  t:\n    read: in.csv\n    write: '-'\n    steps:\n{steps}"))
    }
}

pub fn input(csv: impl AsRef<[u8]>) -> Workdir {
    Workdir::new().with("in.csv", csv)
}

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        let ran = self.ok();
        assert_eq!(ran.stdout, expected);
        ran
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stderr.contains(part), "no {part:?} in:\n{}", self.stderr);
        }
        self
    }

    #[track_caller]
    fn fails(self, status: i32, parts: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        self.says(parts).says(&["help: "])
    }

    /// The data or a service failed.
    #[track_caller]
    pub fn stops(self, parts: &[&str]) -> Self {
        self.fails(1, parts)
    }

    /// The job is wrong.
    #[track_caller]
    pub fn refuses(self, parts: &[&str]) -> Self {
        self.fails(2, parts)
    }
}
