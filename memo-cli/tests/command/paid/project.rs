//! A copy of the example `paid_labels` that is edited and built with cargo.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use memo_tests::Root;

use super::api::Api;
use crate::binary::{Said, command_at};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const MANIFEST: &str = r#"
[workspace]

[package]
name = "paid_labels"
version = "0.1.0"
edition = "2024"

[dependencies]
anyhow = "1"
futures-util = { version = "0.3", default-features = false, features = ["alloc"] }
memo-core.path = 'CHECKOUT/memo-core'
serde = { version = "1", features = ["derive"] }
tokio = { version = "1", features = ["io-util", "macros", "net", "rt-multi-thread", "time"] }

[profile.dev]
debug = false
"#;

pub struct Project {
    pub root: Root,
    pub api: Api,
    /// The tests of edits all build here, so that dependencies are built once. They take turns.
    base: PathBuf,
    _turn: File,
}

impl Project {
    pub fn new() -> Self {
        let base = Path::new(env!("CARGO_TARGET_TMPDIR")).join("edits");
        let (folder, checkout) = (base.join("paid_labels"), Path::new(CHECKOUT));
        fs::create_dir_all(folder.join("src")).unwrap();
        let turn = File::create(base.join("turn")).unwrap();
        turn.lock().unwrap();
        fs::write(folder.join("Cargo.toml"), MANIFEST.replace("CHECKOUT", CHECKOUT)).unwrap();
        fs::copy(checkout.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        for source in memo_tests::files(&checkout.join("examples/src/bin/paid_labels")) {
            let copy = folder.join("src").join(source.file_name().unwrap());
            fs::write(copy, fs::read(source).unwrap()).unwrap();
        }
        let project = Self { root: Root::new(), api: Api::start(), base, _turn: turn };
        project.edit(&[]);
        project
    }

    /// Replaces each old text in `api.rs` with its new one, and builds the program.
    #[track_caller]
    pub fn edit(&self, replacements: &[(&str, &str)]) {
        let folder = self.base.join("paid_labels");
        let mut text = fs::read_to_string(folder.join("src/api.rs")).unwrap();
        for (old, new) in replacements {
            assert!(text.contains(old), "no `{old}` in:\n{text}");
            text = text.replace(old, new);
        }
        fs::write(folder.join("src/api.rs"), text).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--quiet"]).current_dir(folder);
        Said::by(cargo.env("CARGO_TARGET_DIR", self.base.join("target"))).exits(0);
    }

    /// The program as it was last built, with settings such as `MEMO_MODE=refresh`.
    pub fn command(&self, settings: &str) -> Command {
        let program = self.base.join("target/debug/paid_labels");
        let mut command = command_at(&program, &self.root, &self.api.address.to_string());
        command.envs(settings.split_whitespace().map(|word| word.split_once('=').unwrap()));
        command
    }

    /// Runs the program, and checks how many requests it made.
    #[track_caller]
    pub fn run(&self, settings: &str, requests: usize) -> Said {
        let before = self.api.state().requests;
        let said = Said::by(&mut self.command(settings));
        let made = self.api.state().requests - before;
        assert_eq!(made, requests, "{}", said.stderr);
        said
    }
}
