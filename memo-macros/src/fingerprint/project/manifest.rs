//! `Cargo.toml`: a package's targets and dependencies, with what it inherits from its workspace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml_span::Value;

use super::document::parse;
use super::{Sources, View, normalize};

pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) library_name: String,
    pub(crate) library: PathBuf,
    pub(crate) is_proc_macro: bool,
    pub(crate) build_script: Option<PathBuf>,
    /// The root files that the manifest spells out for its other targets.
    pub(crate) declared_roots: Vec<PathBuf>,
    pub(super) workspace: PathBuf,
    /// The dependencies of all kinds and for all targets. A name means the same crate wherever it
    /// is available.
    pub(super) dependencies: Vec<Dependency>,
    /// What each feature enables.
    pub(super) features: BTreeMap<String, Vec<String>>,
    fields: BTreeMap<String, String>,
}

pub(super) struct Dependency {
    pub(super) key: String,
    pub(super) package: String,
    pub(super) renamed: bool,
    pub(super) requirement: String,
    pub(super) path: Option<PathBuf>,
    /// The table that lists it, such as `dev-dependencies`.
    pub(super) table: String,
    pub(super) optional: bool,
    /// The features that the manifest enables for it, including `default`.
    pub(super) features: Vec<String>,
}

impl Package {
    pub(super) fn read(folder: &Path, sources: &mut Sources, view: View) -> Option<Self> {
        let text = sources.text(&folder.join("Cargo.toml"))?;
        let manifest = parse(&text, view)?;
        let name = string(&manifest, "/package/name")?;
        let (workspace, workspace_text) = find_workspace(folder, &manifest, sources, view);
        let shared = parse(&workspace_text, view)?;

        let targets = entries(&manifest, "/target").map(|(_, target)| target);
        let tables = targets.chain([&manifest]).flat_map(|holder| entries(holder, ""));
        let dependencies = tables
            .filter(|(key, _)| key.ends_with("dependencies"))
            .flat_map(|(name, table)| entries(table, "").map(move |entry| (name, entry)))
            .map(|(table, (key, value))| {
                let mut dependency = match inherited(value, &shared, "dependencies", key) {
                    Some(value) => Dependency::of(key, value, &workspace),
                    None => Dependency::of(key, value, folder),
                };
                dependency.table = table.to_owned();
                dependency.optional = flag(value, "/optional") == Some(true);
                dependency.features.extend(strings(value, "/features"));
                if flag(value, "/default-features") == Some(true) {
                    dependency.features.push("default".to_owned());
                }
                dependency
            });
        let features = entries(&manifest, "/features")
            .map(|(key, value)| (key.to_owned(), strings(value, "")));
        let fields = entries(&manifest, "/package").filter_map(|(key, value)| {
            let value = inherited(value, &shared, "package", key).unwrap_or(value);
            let text = value.as_str().map_or_else(|| strings(value, "").join(":"), str::to_owned);
            (!text.is_empty()).then(|| (key.to_owned(), text))
        });
        let file = |path: String| normalize(&folder.join(path));
        let flag = |pointer| flag(&manifest, pointer);
        let build_script = file(string(&manifest, "/package/build").unwrap_or("build.rs".into()));
        let others = ["/bin", "/example", "/test", "/bench"].map(|kind| array(&manifest, kind));
        Some(Self {
            library_name: string(&manifest, "/lib/name").unwrap_or_else(|| name.replace('-', "_")),
            library: file(string(&manifest, "/lib/path").unwrap_or("src/lib.rs".into())),
            is_proc_macro: flag("/lib/proc-macro").or(flag("/lib/proc_macro")) == Some(true),
            build_script: Some(build_script)
                .filter(|script| flag("/package/build") != Some(false) && script.is_file()),
            declared_roots: others
                .into_iter()
                .flatten()
                .filter_map(|t| string(t, "/path"))
                .map(file)
                .collect(),
            dependencies: dependencies.collect(),
            features: features.collect(),
            fields: fields.collect(),
            folder: folder.to_owned(),
            workspace,
            name,
        })
    }

    /// A key of the `[package]` table.
    pub(crate) fn field(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(String::as_str)
    }
}

impl Dependency {
    fn of(key: &str, value: &Value<'_>, base: &Path) -> Self {
        let package = string(value, "/package");
        let requirement = ["", "/version", "/rev", "/tag"].map(|pointer| string(value, pointer));
        let mut features = strings(value, "/features");
        if flag(value, "/default-features").or(flag(value, "/default_features")) != Some(false) {
            features.push("default".to_owned());
        }
        Self {
            table: String::new(),
            optional: false,
            features,
            key: key.to_owned(),
            renamed: package.is_some(),
            package: package.unwrap_or_else(|| key.to_owned()),
            requirement: requirement.into_iter().flatten().collect(),
            path: string(value, "/path").map(|path| base.join(path)),
        }
    }
}

/// The `[patch]` entries of the workspace in `root`, and of cargo's configuration above it.
pub(super) fn patches(root: &Path, sources: &mut Sources, view: View) -> Vec<Dependency> {
    let configurations = root.ancestors().map(|base| (base, ".cargo/config.toml"));
    let mut patches = Vec::new();
    for (base, file) in configurations.chain([(root, "Cargo.toml")]) {
        let text = sources.text(&base.join(file)).unwrap_or_default();
        let Some(document) = parse(&text, view) else {
            continue;
        };
        let patched = entries(&document, "/patch").flat_map(|(_, source)| entries(source, ""));
        patches.extend(patched.map(|(key, value)| Dependency::of(key, value, base)));
    }
    patches
}

/// The folder and the manifest of the package's workspace.
fn find_workspace(
    folder: &Path,
    manifest: &Value<'_>,
    sources: &mut Sources,
    view: View,
) -> (PathBuf, String) {
    let start = normalize(&folder.join(string(manifest, "/package/workspace").unwrap_or_default()));
    let found = start.ancestors().find_map(|candidate| {
        let text = sources.text(&candidate.join("Cargo.toml"))?;
        let is_root = parse(&text, view)?.has_key("workspace");
        is_root.then(|| (candidate.to_owned(), text))
    });
    found.unwrap_or_else(|| (folder.to_owned(), String::new()))
}

/// Resolves `key = { workspace = true }`.
fn inherited<'a, 'de>(
    value: &Value<'_>,
    workspace: &'a Value<'de>,
    table: &str,
    key: &str,
) -> Option<&'a Value<'de>> {
    value.has_key("workspace").then(|| workspace.pointer(&format!("/workspace/{table}/{key}")))?
}

fn entries<'a, 'de>(
    value: &'a Value<'de>,
    pointer: &'static str,
) -> impl Iterator<Item = (&'a str, &'a Value<'de>)> {
    let table = value.pointer(pointer).and_then(Value::as_table);
    table.into_iter().flatten().map(|(key, value)| (&*key.name, value))
}

pub(super) fn array<'a, 'de>(value: &'a Value<'de>, pointer: &str) -> &'a [Value<'de>] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(super) fn string(value: &Value<'_>, pointer: &str) -> Option<String> {
    value.pointer(pointer)?.as_str().map(str::to_owned)
}

fn strings(value: &Value<'_>, pointer: &str) -> Vec<String> {
    array(value, pointer).iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn flag(value: &Value<'_>, pointer: &str) -> Option<bool> {
    value.pointer(pointer)?.as_bool()
}
