//! `memo-core` keeps the layers that its `lib.rs` describes. These tests read its source, and rely
//! on rustfmt's layout.

use std::{collections::BTreeSet, fs, path::Path};

/// From the bottom. A module may import from its own layer and from those below.
const LAYERS: [&[&str]; 6] = [
    &["runtime", "config", "report", "error", "platform", "pattern", "staging", "cold_box"],
    &["store"],
    &["key", "deps", "value", "memory", "flight"],
    &["policy"],
    &["call", "explain"],
    &["front", "admin"],
];

/// The names of a path, after `crate`.
type Names = Vec<String>;

struct Module {
    names: Names,
    /// Without comments, and without the tests at its end.
    code: String,
}

impl Module {
    /// `file` is relative to `src`.
    fn new(file: &str, text: &str) -> Self {
        let names = file.trim_end_matches(".rs").split('/');
        let names = names.filter(|name| !["mod", "lib"].contains(name)).map(Into::into).collect();
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        Self { names, code: lines.collect::<Vec<_>>().join("\n") }
    }

    /// Every path that starts with `crate` or `super`, in a `use` or in place.
    fn paths(&self) -> Vec<Names> {
        let mut found = Vec::new();
        for (at, _) in self.code.match_indices("crate::").chain(self.code.match_indices("super::"))
        {
            if !self.code[..at].ends_with(|c| c == ':' || is_in_name(c)) {
                read_tree(&self.code[at..], self.names.clone(), &mut found);
            }
        }
        found
    }

    /// The path of `name`, if this module only passes it on from one of its children.
    fn origin(&self, name: &str) -> Option<Names> {
        let mut found = Vec::new();
        for line in ["\nuse ", "\npub use ", "\npub(crate) use "] {
            for tree in self.code.split(line).skip(1) {
                read_tree(tree, self.names.clone(), &mut found);
            }
        }
        found.into_iter().find(|path| path.last().is_some_and(|last| last == name))
    }

    /// The lines that declare a `static` which is no thread-local or task-local.
    fn statics(&self) -> Vec<&str> {
        let (mut found, mut depth) = (Vec::new(), 0);
        for line in self.code.lines() {
            if depth > 0 || line.contains("_local!") {
                depth += line.matches(['{', '(']).count();
                depth -= line.matches(['}', ')']).count();
            } else if line.split_whitespace().take(2).any(|word| word == "static") {
                found.push(line.trim());
            }
        }
        found
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Adds the paths of the tree that `text` starts with, such as `a::{b, c::d}`. Returns the rest.
fn read_tree<'a>(text: &'a str, mut path: Names, found: &mut Vec<Names>) -> &'a str {
    if let Some(mut rest) = text.trim_start().strip_prefix('{') {
        while !rest.trim_start().starts_with('}') {
            rest = read_tree(rest, path.clone(), found);
            rest = rest.trim_start_matches(|c| c != ',' && c != '}').trim_start_matches(',');
        }
        return &rest.trim_start()[1..];
    }
    let text = text.trim_start();
    let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
    match name {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" | "" => {}
        _ => path.push(name.into()),
    }
    if let Some(rest) = rest.strip_prefix("::") {
        return read_tree(rest, path, found);
    }
    found.push(path);
    rest
}

fn memo_core() -> Vec<Module> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("../memo-core/src");
    let read = |path: &Path| {
        let file = path.strip_prefix(&src).ok()?.to_str()?.replace('\\', "/");
        let is_test = ["tests.rs", "model.rs"].iter().any(|ending| file.ends_with(ending));
        (file.ends_with(".rs") && !is_test)
            .then(|| Module::new(&file, &fs::read_to_string(path).unwrap()))
    };
    let modules: Vec<_> = memo_tests::files(&src).iter().filter_map(|path| read(path)).collect();
    assert!(modules.len() > 50);
    modules
}

/// Which child of `parent` imports from which other.
fn imports_among_children(modules: &[Module], parent: &[&str]) -> BTreeSet<(String, String)> {
    let child = |path: &[String]| {
        path.get(parent.len()).filter(|_| path[..parent.len()] == *parent).cloned()
    };
    let parent = modules.iter().find(|module| module.names == parent).unwrap();
    let mut imports = BTreeSet::new();
    for module in modules {
        let Some(from) = child(&module.names) else { continue };
        for to in module.paths().iter().filter_map(|path| child(path)) {
            let to = parent.origin(&to).and_then(|origin| child(&origin)).unwrap_or(to);
            imports.extend((from != to).then(|| (from.clone(), to)));
        }
    }
    imports
}

fn imports_against_the_layers(modules: &[Module]) -> Vec<(String, String)> {
    let layer = |name: &str| {
        let layer = LAYERS.iter().position(|layer| layer.contains(&name));
        layer.unwrap_or_else(|| panic!("give `{name}` a layer, here and in memo-core/src/lib.rs"))
    };
    let imports = imports_among_children(modules, &[]);
    imports.into_iter().filter(|(from, to)| layer(from) < layer(to)).collect()
}

/// What is left when the imports that cannot be part of a cycle are taken away.
fn cycles_in_call(modules: &[Module]) -> BTreeSet<(String, String)> {
    let mut imports = imports_among_children(modules, &["call"]);
    loop {
        let (importers, imported): (Vec<_>, Vec<_>) = imports.iter().cloned().unzip();
        imports.retain(|(from, to)| imported.contains(from) && importers.contains(to));
        if imports.len() == importers.len() {
            return imports;
        }
    }
}

#[test]
fn no_import_runs_against_the_layers() {
    assert_eq!(imports_against_the_layers(&memo_core()), []);
}

#[test]
fn the_files_of_call_import_each_other_in_no_cycle() {
    assert_eq!(cycles_in_call(&memo_core()), BTreeSet::new());
}

#[test]
fn only_the_runtime_has_statics() {
    for module in memo_core().iter().filter(|it| it.names.first().is_none_or(|it| it != "runtime"))
    {
        assert_eq!(module.statics(), [""; 0], "in {}", module.names.join("::"));
    }
}

#[test]
fn each_kind_of_breach_is_found() {
    let modules = [
        ("lib.rs", "\npub use front::{caches::DiskCache, other};"),
        ("store/mod.rs", "use crate::{error::{self, A as B}, DiskCache};\n// crate::policy"),
        ("key/text.rs", "fn f() { super::super::call::clear() }"),
        ("call/mod.rs", "\npub use a::A;"),
        ("call/a.rs", "use super::{b::B, d};"),
        ("call/b/inner.rs", "use crate::call::c::*;"),
        (
            "call/c.rs",
            "use super::A;\nthread_local! {\n static A: u8 = 0;\n}\npub static B: u8 = 0;",
        ),
    ]
    .map(|(file, text)| Module::new(file, text));
    let pair = |(from, to): (&str, &str)| (from.to_owned(), to.to_owned());
    assert_eq!(
        imports_against_the_layers(&modules),
        [("key", "call"), ("store", "front")].map(pair)
    );
    assert_eq!(cycles_in_call(&modules), [("a", "b"), ("b", "c"), ("c", "a")].map(pair).into());
    assert_eq!(modules[6].statics(), ["pub static B: u8 = 0;"]);
}
