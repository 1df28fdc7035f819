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

pub struct Workdir {
    folder: TempDir,
    /// Holds the cache too.
    home: TempDir,
    variables: Vec<(String, String)>,
}

impl Workdir {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), home: tempfile::tempdir().unwrap(), variables: Vec::new() }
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

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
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
        command.args(arguments.split_whitespace());
        self.placed(command)
    }

    /// With `onefold` on the path.
    pub fn shell(&self, script: &str) -> Command {
        let (mut shell, folder) = (Command::new("sh"), Path::new(env!("CARGO_BIN_EXE_onefold")).parent().unwrap());
        shell.args(["-ec", script]).env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        self.placed(shell)
    }

    fn placed(&self, mut command: Command) -> Command {
        command.current_dir(self.folder.path());
        // No test may fall back on the machine's own credentials, or look for a cloud.
        for (name, _) in std::env::vars().filter(|(name, _)| {
            ["AWS_", "GOOGLE_", "PG", "DATABASE_URL", "NO_COLOR"].iter().any(|start| name.starts_with(start))
        }) {
            command.env_remove(name);
        }
        let storage = std::env::var("ONEFOLD_TEST_S3").unwrap_or("http://127.0.0.1:1".to_owned());
        command.env("HOME", self.home.path()).env("ONEFOLD_CACHE", self.home.path()).env("AWS_REGION", "us-east-1");
        command.env("AWS_ACCESS_KEY_ID", "testkey").env("AWS_SECRET_ACCESS_KEY", "testsecret");
        command
            .env("AWS_ENDPOINT_URL", &storage)
            .env("STORAGE_EMULATOR_HOST", storage)
            .env("AWS_EC2_METADATA_DISABLED", "true");
        command.envs(self.variables.clone());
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
