//! Runs a closure of a test as a real process, by starting the test binary again.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use tempfile::NamedTempFile;

use crate::{Root, until};

const IS_CHILD: &str = "TEST_PROGRAM";
const SHARED: &str = "TEST_SHARED";
const ARGUMENT: &str = "TEST_ARGUMENT";
const PERIOD_DIVISOR: &str = "TEST_PERIOD_DIVISOR";

/// A closure that can be started as a process. A test makes one, as its first statement: in the
/// child, making it runs the closure and exits.
#[derive(Clone, Debug)]
pub struct Program {
    test: String,
    variables: Vec<(String, std::ffi::OsString)>,
}

impl Program {
    /// `main` must be written in the test function itself, whose name is taken from its type.
    pub fn new<F: FnOnce()>(main: F) -> Self {
        if env::var_os(IS_CHILD).is_some() {
            if let Ok(divisor) = env::var(PERIOD_DIVISOR) {
                memo::__private::testing::shorten_periods(divisor.parse().expect("a number"));
            }
            main();
            std::process::exit(0);
        }
        let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
        let (_binary, test) = path.split_once("::").expect("a closure in a test");
        Self { test: test.into(), variables: Vec::new() }
    }

    /// The same program with one more environment variable.
    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut program = self.clone();
        program.variables.push((name.into(), value.as_ref().into()));
        program
    }

    /// The same program, for which [`argument`] gives `value`.
    pub fn with(&self, value: impl ToString) -> Self {
        self.env(ARGUMENT, value.to_string())
    }

    /// The same program, with heartbeats, stalls and leases `divisor` times shorter. Above 5, a
    /// process that is merely slow on a busy machine can be taken for a stalled one.
    pub fn with_periods_divided_by(&self, divisor: u32) -> Self {
        self.env(PERIOD_DIVISOR, divisor.to_string())
    }

    /// Starts it with `root` as `MEMO_DIR`, and with no other setting of the user's.
    pub fn start(&self, root: &Root) -> Running {
        let mut command = Command::new(env::current_exe().expect("the test binary"));
        command.args([&self.test, "--exact", "--nocapture", "--include-ignored"]);
        for (name, _) in env::vars_os() {
            if ["MEMO_", "AWS_"].iter().any(|ours| name.to_string_lossy().starts_with(ours)) {
                command.env_remove(name);
            }
        }
        command.env(IS_CHILD, "1").env("MEMO_DIR", &**root).env(SHARED, root.beside(""));
        command.envs(self.variables.iter().cloned());
        let stderr = NamedTempFile::new().expect("a file for stderr");
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let child = command.stderr(stderr.reopen().expect("stderr")).spawn().expect("a process");
        Running { child, stderr }
    }

    /// Runs it to a successful end.
    #[track_caller]
    pub fn run(&self, root: &Root) -> Finished {
        self.start(root).finish()
    }
}

/// A process that is killed, at the latest, when this is dropped.
#[derive(Debug)]
pub struct Running {
    child: Child,
    stderr: NamedTempFile,
}

impl Running {
    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written to stderr so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).expect("stderr")).into()
    }

    /// Waits for its end, however that comes.
    #[track_caller]
    pub fn end(&mut self) -> ExitStatus {
        until(|| self.child.try_wait().expect("a status").is_some());
        self.child.wait().expect("a status")
    }

    /// Waits for its successful end.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let status = self.end();
        assert!(status.success(), "the process ended with {status}:\n{}", self.stderr());
        Finished { stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A process that has ended well.
#[derive(Debug)]
pub struct Finished {
    /// All that it wrote there.
    pub stderr: String,
}

impl Finished {
    /// The lines of stderr that contain `text`.
    pub fn lines(&self, text: &str) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.contains(text)).collect()
    }

    /// Checks that there was exactly one warning, and that it says all of `parts`.
    #[track_caller]
    pub fn warned_once(&self, parts: &[&str]) {
        let warnings = self.lines("memo: warning");
        let is_it = warnings.len() == 1 && parts.iter().all(|part| warnings[0].contains(part));
        assert!(is_it, "expected one warning with {parts:?}:\n{}", self.stderr);
    }

    /// Checks that memo said nothing.
    #[track_caller]
    pub fn was_quiet(&self) {
        assert!(self.lines("memo:").is_empty(), "{}", self.stderr);
    }
}

/// In a child: what [`Program::with`] was given, or an empty string.
pub fn argument() -> String {
    env::var(ARGUMENT).unwrap_or_default()
}

/// In a child: the path that [`Root::beside`] gives its parent.
pub fn shared(name: &str) -> PathBuf {
    Path::new(&env::var_os(SHARED).expect("a child process")).join(name)
}

/// In a child: appends a line to the [`shared`] file `name`, in one write.
pub fn note(name: &str, line: impl ToString) {
    let mut file = File::options().create(true).append(true).open(shared(name)).expect("a log");
    file.write_all((line.to_string() + "\n").as_bytes()).expect("a log");
}

/// The lines that children have [`note`]d in the file at `path`.
pub fn noted(path: impl AsRef<Path>) -> Vec<String> {
    fs::read_to_string(path).unwrap_or_default().lines().map(Into::into).collect()
}
