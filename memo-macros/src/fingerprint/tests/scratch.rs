//! Writes a project to a temporary folder and fingerprints it as the compiler would have it.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::fingerprint::locate::{MemoizedFunction, Position};
use crate::fingerprint::project::Compilation;
use crate::fingerprint::record::Fingerprint;
use crate::fingerprint::syntax::declaration::Declaration;
use crate::fingerprint::syntax::lex::lex;
use crate::fingerprint::syntax::token::{text_at, walk};

const MANIFEST: &str = r#"
[package]
name = "app"
version = "0.1.0"
edition = "2024"

[dependencies]
log = "0.4"
memo-core = "0.1"
rayon = "1"
tracing = "0.1"
"#;

pub(super) struct Scratch {
    folder: TempDir,
    pub(super) compilation: Compilation,
    pub(super) function: MemoizedFunction,
}

impl Scratch {
    /// `//- env NAME=value` sets a variable, `//- rustc …` features and dependencies, and
    /// `//- test` makes it a test build. `$BASE` is the project's folder.
    pub(super) fn new(project: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let base = folder.path().to_str().unwrap();
        let mut compilation =
            Compilation { root: Some(folder.path().join("src/main.rs")), ..Compilation::default() };
        compilation.variables.insert("CARGO_MANIFEST_DIR".into(), base.into());
        let mut function = None;
        for part in format!("Cargo.toml\n{MANIFEST}//- src/main.rs\n{project}").split("//- ") {
            let (name, text) = part.split_once('\n').unwrap_or((part, ""));
            if let Some((name, value)) = name.strip_prefix("env ").and_then(|s| s.split_once('=')) {
                compilation.variables.insert(name.into(), value.replace("$BASE", base));
            } else if let Some(flags) = name.strip_prefix("rustc ") {
                let flags: Vec<_> = flags.split(' ').map(|f| f.replace("$BASE", base)).collect();
                let Compilation { features, named_externs, libraries, .. } =
                    Compilation::from_arguments(&flags);
                compilation = Compilation { features, named_externs, libraries, ..compilation };
            } else if name == "test" {
                compilation.may_be_test = true;
            } else {
                let file = folder.path().join(name);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(&file, text.replace("$BASE", base)).unwrap();
                function = function.or_else(|| find_root(&file, text));
            }
        }
        Self { folder, compilation, function: function.expect("no `fn root` with `#[memoize]`") }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.function, &self.compilation)
    }
}

/// Finds `fn root`, or in a macro's body `fn $root`.
fn find_root(file: &Path, text: &str) -> Option<MemoizedFunction> {
    let tokens = lex(&text.replace("$root", "root"));
    let mut function = None;
    walk(&tokens, &mut |tokens, i| {
        let declaration = (text_at(tokens, i) == "#").then(|| Declaration::leading(&tokens[i..]));
        if let Some(root) = declaration.flatten().filter(|d| d.name.as_deref() == Some("root")) {
            let at = |line| Some(Position { file: file.to_owned(), line });
            function.get_or_insert(MemoizedFunction {
                name: "root".into(),
                tokens: root.tokens.to_vec(),
                attribute: at(tokens[i].line),
                name_position: at(root.rest[1].line),
            });
        }
    });
    function
}

/// What an edit changes.
#[derive(Debug, PartialEq)]
pub(super) enum Change {
    Nothing,
    /// Only what counts beside the id.
    Extra,
    Id,
}

pub(super) fn check_edits(project: &str, expected: Change) {
    let pieces: Vec<_> = project.split(['«', '»']).collect();
    let version = |edited: usize| {
        let texts = pieces.iter().enumerate().map(|(i, piece)| match piece.split_once('→') {
            Some((old, new)) => {
                if i == edited {
                    new
                } else {
                    old
                }
            }
            None => piece,
        });
        let fingerprint = Scratch::new(&texts.collect::<String>()).fingerprint();
        assert_eq!(fingerprint.partial, None);
        // The paths are for messages, and no part of the id.
        (
            (fingerprint.items, fingerprint.conditions),
            (fingerprint.extra, fingerprint.extra_conditions),
        )
    };
    assert!(pieces.len() > 1, "the project has no edit");
    let original = version(0);
    let change = |edit| match version(edit) {
        (id, _) if id != original.0 => Change::Id,
        (_, extra) if extra != original.1 => Change::Extra,
        _ => Change::Nothing,
    };
    let wrong = (1..pieces.len()).step_by(2).filter(|&edit| change(edit) != expected);
    let wrong: Vec<_> = wrong.map(|edit| format!("{}: «{}»", edit / 2 + 1, pieces[edit])).collect();
    assert!(wrong.is_empty(), "misjudged edits: {wrong:?}\n{original:#?}");
}
