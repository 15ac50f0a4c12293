//! The files, variables and build scripts that go into an item.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Origin, SummaryBuilder};
use crate::fingerprint::digest::digest;
use crate::fingerprint::program::Item;
use crate::fingerprint::program::embedded::{fillers, is_cargo_path};
use crate::fingerprint::project::normalize;
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::condition::completions;
use crate::fingerprint::syntax::lex::lex;
use crate::fingerprint::syntax::mentions::{Embed, Mentions};
use crate::fingerprint::syntax::token::{Token, contains, spell, split_expressions, text_at, walk};

impl SummaryBuilder<'_> {
    /// Counts the embedded files and the `cfg` conditions. This comes last, when all macros that
    /// may supply parts of them are known.
    pub(super) fn complete(&mut self) {
        while let Some((embed, file)) = self.embeds.pop_front() {
            self.embed(&embed, &file);
        }
        let mut conditions = std::mem::take(&mut self.conditions);
        let mut seen = HashSet::new();
        conditions.retain(|predicate| seen.insert(spell(predicate)));
        for predicate in conditions {
            let given = if contains(&predicate, "$") { self.given() } else { Vec::new() };
            completions(&predicate, &given).iter().for_each(|each| self.condition(each));
        }
    }

    /// The tokens that may fill a macro variable: those of the item and of the macro calls that it
    /// leads to.
    fn given(&self) -> Vec<Token> {
        let mut given = self.item.tokens.clone();
        given.extend(self.item.context.iter().cloned());
        for id in &self.expanded {
            walk(&self.program.items[id.0].tokens, &mut |tokens, i| {
                if tokens[i].is("!") && self.is_own_macro(text_at(tokens, i.wrapping_sub(1))) {
                    given.extend(tokens.get(i + 1).cloned());
                }
            });
        }
        given
    }

    fn is_own_macro(&self, name: &str) -> bool {
        self.expanded.iter().any(|id| self.program.items[id.0].name.as_deref() == Some(name))
    }

    fn embed(&mut self, Embed { reader, arguments }: &Embed, file: &Path) {
        let (name, krate) = (&**reader, self.item.krate);
        let fillers = fillers(&self.given());
        let beside = [&self.item.file, file].into_iter().filter_map(Path::parent);
        let folders: Vec<_> = beside.map(Path::to_owned).collect();
        match name {
            "env" | "option_env" => {
                let names = self.program.evaluate(arguments, krate, &fillers);
                names.iter().for_each(|variable| self.variable(variable));
            }
            "include" | "include_str" | "include_bytes" => {
                let texts = self.program.evaluate(arguments, krate, &fillers);
                self.included_files(&texts, name == "include", &folders);
            }
            _ => {
                let parts = split_expressions(arguments).into_iter();
                let mut strings = parts.map(|part| self.program.evaluate(part, krate, &fillers));
                let texts = strings.find(|texts| !texts.is_empty()).unwrap_or_default();
                let has_found = self.files_of_a_macro(&texts, folders);
                // Another crate's `include_proto!` reads what the build script wrote.
                if !has_found && name.starts_with("include") && !self.is_own_macro(name) {
                    self.build_script();
                }
            }
        }
    }

    /// Counts the files that a standard macro such as `include_str!` reads, relative to any of
    /// `folders`.
    fn included_files(&mut self, texts: &[String], is_code: bool, folders: &[PathBuf]) {
        if texts.is_empty() {
            // The file is most likely in a dependency's `OUT_DIR`, whose path only that package
            // knows.
            self.build_script();
            if is_code {
                self.summary.items.extend(&self.program.krate(self.item.krate).items);
            }
        }
        for path in joined(folders, texts) {
            if path.is_file() {
                self.file(&path, is_code);
            }
        }
    }

    /// Counts the files and folders that the arguments of a non-standard macro may name. Returns
    /// false if there are none.
    fn files_of_a_macro(&mut self, texts: &[String], mut folders: Vec<PathBuf>) -> bool {
        if let Some(package) = &self.program.krate(self.item.krate).package {
            folders.extend(["", "src", "templates"].map(|folder| package.folder.join(folder)));
        }
        let mut paths = joined(&folders, texts);
        paths.retain(|path| path.exists());
        for path in &paths {
            for file in self.program.with_imports(path.clone()) {
                self.file(&file, false);
                if self.program.content_digest(&file).is_some() {
                    self.summary.macro_inputs.insert(file);
                }
            }
        }
        !paths.is_empty()
    }

    fn file(&mut self, path: &Path, is_code: bool) {
        if !self.summary.files.insert(path.to_owned()) {
            return;
        }
        let hash = if is_code {
            let text = self.program.project.sources.text(path).unwrap_or_default();
            let tokens = self.canonical(&lex(&text));
            let earlier = self.embeds.len();
            self.read(
                &Mentions::of_template(&tokens),
                Origin { writer: self.item, is_template: true },
            );
            self.embeds.range_mut(earlier..).for_each(|(_, file)| *file = path.into());
            Some(digest(spell(&tokens)))
        } else {
            self.program.content_digest(path)
        };
        // The file's folder depends on the checkout, so files with equal names are told apart by
        // the order in which they were found.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let namesakes =
            self.summary.files.iter().filter(|other| other.file_name() == path.file_name());
        let turn = "'".repeat(namesakes.count() - 1);
        if let Some(hash) = hash {
            self.fact(format!("file {name}{turn} in {}", self.item.label), hash);
        }
    }

    fn variable(&mut self, name: &str) {
        let krate = self.item.krate;
        if is_cargo_path(name) {
            return;
        }
        let value = self.program.variable(name, krate);
        if !self.program.is_in_current_package(krate) && !name.starts_with("CARGO_") {
            self.build_script();
        }
        // Only a digest is recorded, because the value may be a secret.
        self.fact(
            format!("env {name} in {}", self.item.label),
            value.map_or_else(|| "unset".to_owned(), digest),
        );
    }

    /// Counts the definitions behind an `extern` block, which other Rust code exports or a build
    /// script builds.
    pub(super) fn external_definitions(&mut self) {
        let krate = self.item.krate;
        let is_renamed = |item: &Item| {
            let attributes = Attribute::leading(&item.tokens).0;
            attributes.iter().any(|a| contains(a.0, "export_name") || contains(a.0, "link_name"))
        };
        let exported = self.program.krate(krate).exported.iter();
        self.summary.items.extend(exported.filter(|id| {
            let item = &self.program.items[id.0];
            item.name == self.item.name || is_renamed(item) || is_renamed(self.item)
        }));
        self.build_script();
    }

    /// Counts the package's build script and the files that it names, in place of its output.
    pub(super) fn build_script(&mut self) {
        if std::mem::replace(&mut self.has_build_script, true) {
            return;
        }
        let krate = self.item.krate;
        let Some(package) = self.program.krate(krate).package.clone() else {
            return;
        };
        let Some(root) = &package.build_script else {
            return;
        };
        let script = self.program.dependency(&package, root);
        let mut strings = Vec::new();
        for id in self.program.krate(script).items.clone() {
            self.summary.items.insert(id);
            walk(&self.program.items[id.0].tokens, &mut |tokens, i| {
                strings.extend(tokens[i].string())
            });
        }
        for text in strings {
            let name = text.rsplit("rerun-if-changed=").next().unwrap_or_default();
            // For a glob or a format string, the folder before the first wildcard counts.
            let name = match name.split_once(['*', '{']) {
                Some((start, _)) => start.rsplit_once('/').map_or("", |(folder, _)| folder),
                None => name,
            };
            let path = normalize(&package.folder.join(name));
            if let Some((_, variable)) = text.split_once("rerun-if-env-changed=") {
                let value = self.program.variable(variable, krate).unwrap_or_default();
                self.fact(format!("env {variable} in {}", package.name), digest(value));
            } else if Path::new(name).is_relative()
                && !package.folder.starts_with(&path)
                && path != *root
            {
                let files = self.program.with_imports(path);
                let hashes: Vec<_> =
                    files.iter().filter_map(|file| self.program.content_digest(file)).collect();
                if !hashes.is_empty() {
                    self.summary.script_inputs.extend(files);
                    self.fact(format!("file {name} in {}", package.name), digest(hashes.concat()));
                }
            }
        }
    }
}

/// Each of the texts as a path from each of the folders.
fn joined(folders: &[PathBuf], texts: &[String]) -> Vec<PathBuf> {
    let texts = texts.iter().map(|text| text.trim_start_matches("$CARGO_MANIFEST_DIR/"));
    let texts = texts.filter(|text| text.contains(|c| c != '/'));
    texts.flat_map(|text| folders.iter().map(move |folder| normalize(&folder.join(text)))).collect()
}
