//! A copy of `project/` that is edited, built with cargo, and run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

const TESTS: &str = env!("CARGO_MANIFEST_DIR");

pub struct Scratch {
    /// All tests build in one place, so that the dependencies are built once. They take turns.
    _turn: File,
    base: PathBuf,
    folder: PathBuf,
    cache: tempfile::TempDir,
    profile: &'static str,
    cargo_arguments: Vec<String>,
    /// The original text of each file that has been changed.
    originals: Vec<(PathBuf, String)>,
}

/// What a run printed, and whether the memoized body ran.
#[derive(Debug, PartialEq)]
pub struct Run {
    pub output: String,
    pub computed: bool,
}

impl Scratch {
    pub fn new() -> Self {
        let base = Path::new(env!("CARGO_TARGET_TMPDIR")).join("edits");
        fs::create_dir_all(&base).unwrap();
        let turn = File::create(base.join("turn")).unwrap();
        turn.lock().unwrap();
        let cache = tempfile::tempdir().unwrap();
        let folder = PathBuf::new();
        let mut scratch = Self {
            _turn: turn,
            base,
            folder,
            cache,
            profile: "dev",
            cargo_arguments: Vec::new(),
            originals: Vec::new(),
        };
        scratch.check_out("first");
        scratch
    }

    /// Goes on in a fresh copy of the project, with the same cache.
    pub fn check_out(&mut self, name: &str) {
        self.folder = self.base.join(name);
        self.originals.clear();
        if self.folder.exists() {
            fs::remove_dir_all(&self.folder).unwrap();
        }
        copy(&Path::new(TESTS).join("tests/edits/project"), &self.folder);
        fs::copy(Path::new(TESTS).join("../Cargo.lock"), self.folder.join("Cargo.lock")).unwrap();
    }

    pub fn use_release_profile(&mut self) {
        self.profile = "release";
    }

    /// Adds arguments to every later run of cargo.
    pub fn pass_to_cargo(&mut self, arguments: &[&str]) {
        self.cargo_arguments.extend(arguments.iter().map(|&argument| argument.to_owned()));
    }

    /// Writes a file that is not in `project/`. `undo` leaves it.
    pub fn create(&self, file: &str, text: &str) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    pub fn write(&mut self, file: &str, text: &str) {
        self.originals.push((self.folder.join(file), self.read(file)));
        fs::write(self.folder.join(file), text).unwrap();
    }

    pub fn replace(&mut self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert_eq!(text.matches(old).count(), 1, "`{old}` in {file}");
        self.write(file, &text.replace(old, new));
    }

    pub fn date(&self, file: &str, time: SystemTime) {
        let file = File::options().write(true).open(self.folder.join(file)).unwrap();
        file.set_modified(time).unwrap();
    }

    pub fn rustfmt(&mut self, options: &str) {
        let files = ["src/main.rs", "src/model.rs", "src/text/mod.rs"];
        let before = files.map(|file| self.read(file));
        self.originals
            .extend(files.map(|file| self.folder.join(file)).into_iter().zip(before.clone()));
        let mut rustfmt = Command::new("rustfmt");
        succeed(
            rustfmt
                .args(["--edition", "2024", "--config", options, files[0]])
                .current_dir(&self.folder),
        );
        assert_ne!(files.map(|file| self.read(file)), before);
    }

    pub fn undo(&mut self) {
        for (path, text) in self.originals.drain(..).rev() {
            fs::write(path, text).unwrap();
        }
    }

    /// Copies a stored cache, given from the folder of the tests' manifest, into the project's.
    pub fn fill_from(&self, fixture: &str) {
        let fixture = Path::new(TESTS).join(fixture);
        for path in memo_tests::files(&fixture) {
            let copy = self.cache.path().join(path.strip_prefix(&fixture).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(path, copy).unwrap();
        }
    }

    pub fn cargo(&self, arguments: &[&str]) -> Output {
        succeed(&mut self.cargo_command(arguments))
    }

    /// What a build that fails says.
    pub fn errors(&self) -> String {
        let output = self.cargo_command(&["build"]).output().unwrap();
        assert!(!output.status.success());
        String::from_utf8_lossy(&output.stderr).into()
    }

    fn cargo_command(&self, arguments: &[&str]) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments).args(["--offline", "--quiet", "--profile", self.profile]);
        cargo.args(&self.cargo_arguments).env("CARGO_TARGET_DIR", self.base.join("target"));
        self.isolate(&mut cargo).current_dir(&self.folder);
        cargo
    }

    /// Runs a command in the project's folder.
    pub fn succeed(&self, command: &mut Command) -> Output {
        succeed(self.isolate(command).current_dir(&self.folder))
    }

    /// Builds and runs the program, and checks that it prints what it would without a cache.
    pub fn run(&self) -> Run {
        self.run_file(self.build())
    }

    /// As `run`, for a program that is already built.
    pub fn run_file(&self, program: impl AsRef<Path>) -> Run {
        let [cached, uncached] = ["on", "off"].map(|mode| self.execute(program.as_ref(), mode));
        assert!(uncached.computed);
        assert_eq!(cached.output, uncached.output, "a stale result");
        cached
    }

    /// The id of the one version of the code that has stored something in a cache.
    pub fn code_id(&self, cache: &str) -> String {
        let mut namespaces = fs::read_dir(self.cache.path().join("v1").join(cache)).unwrap();
        let description = namespaces.next().unwrap().unwrap().path().join("namespace.json");
        let description: serde_json::Value =
            serde_json::from_slice(&fs::read(description).unwrap()).unwrap();
        description["code"].as_str().unwrap().to_owned()
    }

    /// Builds and runs the program, and returns its log of misses.
    pub fn reasons(&self) -> String {
        self.messages(self.build())
    }

    /// Runs a program that is already built, and returns its warnings and its log of misses.
    pub fn messages(&self, program: impl AsRef<Path>) -> String {
        String::from_utf8(self.start(program.as_ref(), "MEMO_LOG", "info").stderr).unwrap()
    }

    fn build(&self) -> PathBuf {
        self.cargo(&["build"]);
        let folder = if self.profile == "dev" { "debug" } else { self.profile };
        self.base.join("target").join(folder).join("app")
    }

    fn start(&self, program: &Path, variable: &str, value: &str) -> Output {
        let mut program = Command::new(self.folder.join(program));
        succeed(self.isolate(&mut program).env(variable, value))
    }

    fn execute(&self, program: &Path, mode: &str) -> Run {
        let Output { stdout, stderr, .. } = self.start(program, "MEMO_MODE", mode);
        let computed = String::from_utf8_lossy(&stderr).lines().any(|line| line == "computed");
        Run { output: String::from_utf8(stdout).unwrap(), computed }
    }

    fn isolate<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("MEMO_") {
                command.env_remove(name);
            }
        }
        command.env("MEMO_DIR", self.cache.path())
    }
}

fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    output
}

/// Manifests are kept as `Cargo.toml.in`, so that cargo does not take them for this repository's.
fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap().trim_end_matches(".in");
        if path.is_dir() {
            copy(&path, &to.join(name));
        } else {
            let text = fs::read_to_string(&path).unwrap();
            fs::write(to.join(name), text.replace("MEMO_CORE", &format!("{TESTS}/../memo-core")))
                .unwrap();
        }
    }
}
