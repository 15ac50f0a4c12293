//! Files and variables that are read at compile time.

use std::fs;
use std::path::{Path, PathBuf};

use super::{CrateId, Program};
use crate::fingerprint::digest::digest;
use crate::fingerprint::project::{is_hashed, normalize};
use crate::fingerprint::syntax::import::Path as CodePath;
use crate::fingerprint::syntax::rules::rule_bodies;
use crate::fingerprint::syntax::token::{Token, TokenKind, split_expressions, walk};

impl Program {
    /// The paths that the argument of an `include!` in `file` may stand for.
    pub(super) fn included_paths(
        &self,
        argument: &[Token],
        krate: CrateId,
        file: &Path,
    ) -> Vec<PathBuf> {
        let folder = file.parent().unwrap_or(file);
        let texts = self.evaluate(argument, krate, &[]);
        texts.iter().map(|text| normalize(&folder.join(text))).collect()
    }

    /// The strings that the first of `arguments` may evaluate to, trying each of `fillers` for a
    /// macro variable. Empty if the value cannot be worked out.
    pub(super) fn evaluate(
        &self,
        arguments: &[Token],
        krate: CrateId,
        fillers: &[String],
    ) -> Vec<String> {
        self.evaluate_within(arguments, krate, fillers, &[])
    }

    /// `callers` are the project's macros that are being evaluated. They are not entered again, so
    /// recursion ends.
    fn evaluate_within(
        &self,
        arguments: &[Token],
        krate: CrateId,
        fillers: &[String],
        callers: &[&str],
    ) -> Vec<String> {
        // Limits how many combinations are tried when a macro has several variables.
        const MAX_COMBINATIONS: usize = 4096;
        let Some(&argument) = split_expressions(arguments).first() else {
            return Vec::new();
        };
        let evaluate = |tokens| self.evaluate_within(tokens, krate, fillers, callers);
        let (path, length) = CodePath::leading(argument);
        match (argument, path.last()) {
            ([group], _) if group.is_group() => evaluate(group.inner()),
            ([literal], _) if literal.kind == TokenKind::Literal => {
                vec![literal.string().unwrap_or_else(|| literal.text.trim_matches('\'').to_owned())]
            }
            ([dollar, _], _) if dollar.is("$") => fillers.to_vec(),
            ([.., group], name) if argument.len() == length + 2 => match name {
                "stringify" if group.inner().len() == 1 => vec![group.inner()[0].text.to_string()],
                "stringify" => evaluate(group.inner()),
                "env" => {
                    let names = evaluate(group.inner());
                    names.iter().filter_map(|name| self.variable(name, krate)).collect()
                }
                "concat" => split_expressions(group.inner()).into_iter().fold(
                    vec![String::new()],
                    |starts, part| {
                        let ends = evaluate(part);
                        let joined = starts
                            .iter()
                            .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
                        joined.take(MAX_COMBINATIONS).collect()
                    },
                ),
                _ if callers.contains(&name) => Vec::new(),
                _ => {
                    let callers = [callers, &[name]].concat();
                    let macros = self.krate(krate).macros.get(name).into_iter().flatten();
                    let bodies = macros.flat_map(|id| rule_bodies(&self.items[id.0].tokens));
                    bodies
                        .flat_map(|body| self.evaluate_within(body, krate, fillers, &callers))
                        .collect()
                }
            },
            _ => Vec::new(),
        }
    }

    /// The value that an environment variable had when `krate` was compiled, if that is known.
    pub(super) fn variable(&self, name: &str, krate: CrateId) -> Option<String> {
        let inherited = || self.project.compilation.variable(name).map(str::to_owned);
        let Some(package) =
            self.krate(krate).package.as_ref().filter(|_| !self.is_in_current_package(krate))
        else {
            return inherited();
        };
        match (name, name.strip_prefix("CARGO_PKG_")) {
            ("OUT_DIR", _) => None,
            ("CARGO_MANIFEST_DIR", _) => package.folder.to_str().map(str::to_owned),
            ("CARGO_CRATE_NAME", _) => Some(package.library_name.clone()),
            (_, Some(key)) if key.starts_with("VERSION") => {
                package.field("version").map(str::to_owned)
            }
            (_, Some(key)) => {
                package.field(&key.to_lowercase().replace('_', "-")).map(str::to_owned)
            }
            _ => inherited(),
        }
    }

    /// A file in another language, and those that it imports by a quoted path, directly or not:
    /// `#include "a.h"`, `{% extends "base.html" %}`.
    pub(super) fn with_imports(&mut self, start: PathBuf) -> Vec<PathBuf> {
        let mut files = vec![start];
        let mut next = 0;
        while let Some(file) = files.get(next).cloned() {
            let bytes = self.project.sources.bytes(&file).unwrap_or_default();
            for line in str::from_utf8(&bytes).unwrap_or_default().lines() {
                let mut parts = line.split('"');
                let (before, name) = (parts.next().unwrap_or_default(), parts.next());
                if let Some(name) = name.filter(|name| Path::new(name).is_relative())
                    && ["include", "import", "extends"].iter().any(|word| before.contains(word))
                {
                    // A template may give its path relative to itself, or to the first file of the
                    // chain.
                    let paths =
                        [&file, &files[0]].map(|base| normalize(&base.with_file_name(name)));
                    let found = paths.into_iter().find(|path| path.is_file());
                    files.extend(found.filter(|path| !files.contains(path)));
                }
            }
            next += 1;
        }
        files
    }

    /// The hash of a file, or of all files in a folder that are not Rust sources.
    pub(super) fn content_digest(&mut self, path: &Path) -> Option<String> {
        if let Some(known) = self.contents.get(path) {
            return known.clone();
        }
        let hash = match self.project.sources.bytes(path) {
            Some(bytes) => Some(digest(&*bytes)),
            None => self.folder_digest(path),
        };
        self.contents.insert(path.to_owned(), hash.clone());
        hash
    }

    fn folder_digest(&mut self, folder: &Path) -> Option<String> {
        if folder.join("CACHEDIR.TAG").is_file() {
            return None;
        }
        let mut lines = Vec::new();
        for entry in fs::read_dir(folder).ok()?.flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if is_hashed(&path) {
                lines.extend(self.content_digest(&path).map(|hash| format!("{name} {hash}")));
            }
        }
        lines.sort();
        (!lines.is_empty()).then(|| digest(lines.join("\n")))
    }
}

/// Whether cargo sets the variable to a path, which differs between checkouts.
pub(super) fn is_cargo_path(name: &str) -> bool {
    name.starts_with("CARGO_BIN_EXE_")
        || matches!(
            name,
            "CARGO"
                | "CARGO_HOME"
                | "CARGO_MANIFEST_DIR"
                | "CARGO_MANIFEST_PATH"
                | "CARGO_TARGET_DIR"
                | "CARGO_TARGET_TMPDIR"
                | "OUT_DIR"
        )
}

/// The strings, names and numbers in `tokens`, which are the candidate values for a macro variable.
pub(super) fn fillers(tokens: &[Token]) -> Vec<String> {
    let mut fillers = Vec::new();
    walk(tokens, &mut |list, i| {
        if matches!(list[i].kind, TokenKind::Ident | TokenKind::Literal) {
            fillers.push(list[i].string().unwrap_or_else(|| list[i].text.to_string()));
        }
    });
    fillers.sort();
    fillers.dedup();
    fillers
}
