//! What the attribute knows of a function, and the source that each instantiation of it gets.

use std::{
    any::TypeId,
    collections::BTreeMap,
    path::Path,
    sync::{OnceLock, atomic::Ordering::Relaxed},
};

use super::{lossy::SeenHashes, type_name::FunctionPath};
use crate::{
    call::{
        self, Callee, Owner, Source,
        shape::Shape,
        typed::{InMemory, OnDisk},
    },
    deps::frame::Reach,
    explain::{FunctionWording, Subject},
    key,
    memory::Table,
    report::{Report, Warning, secrets},
    runtime,
    store::Description,
};

/// What stands for a function's code in its id.
pub enum Code {
    /// A memory-only function needs no id.
    Unneeded,
    /// The text of the `version` option.
    Version(&'static str),
    Fingerprint {
        /// A hash for each name that the function reaches.
        items: &'static [(&'static str, &'static str)],
        /// The path for each of those names that leaves out its module.
        paths: &'static [(&'static str, &'static str)],
        /// A hash for each name that counts but is no part of the id, sorted by name.
        extra: &'static [(&'static str, &'static str)],
        /// Why only the function itself was hashed, if so.
        partial: Option<&'static str>,
    },
}

/// The static that the attribute puts in a function, and in each of its controls.
pub struct Function {
    pub cache: &'static str,
    /// The file, line and column of the attribute: the same for a function and its controls.
    pub site: (&'static str, u32, u32),
    /// What a control's name has beyond its function's.
    pub suffix: &'static str,
    /// Whether the control has one more generic argument than its function, for the value to set.
    pub has_value_type: bool,
    pub arguments: &'static [&'static str],
    /// Those of them that count by a digest.
    pub secrets: &'static [&'static str],
    /// The words of the `key` and `namespace` expressions, in case one names a secret.
    pub expression_words: &'static [&'static str],
    pub code: Code,
    pub is_costly: bool,
    pub reach: Reach,
    /// Warnings that the macro has worded, to be given at first use.
    pub hazards: &'static [&'static str],
    pub instances: Instances,
    pub seen_hashes: SeenHashes,
}

/// The instantiations of one static, in a list that is read without a lock.
pub struct Instances(OnceLock<Instance>);

struct Instance {
    marker: TypeId,
    source: &'static Source,
    next: Box<Instances>,
}

impl Instances {
    #[expect(clippy::new_without_default, reason = "only statics need one")]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }
}

impl Function {
    /// `_marker` is a closure in the function: its type differs for each instantiation, and its
    /// type's name is the function's path.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn callee<F, S: Shape, M: InMemory<S::Value>, D: OnDisk<S::Value>>(
        &'static self,
        _marker: F,
        _shape: &S,
        _memory: M,
        _disk: D,
    ) -> Callee<(S, M, D)> {
        let marker = typeid::of::<F>();
        let mut instances = &self.instances;
        let source = loop {
            match instances.0.get() {
                Some(instance) if instance.marker == marker => break instance.source,
                Some(instance) => instances = &instance.next,
                None => {
                    break self.instantiate(
                        marker,
                        std::any::type_name::<F>(),
                        M::IS_USED,
                        D::IS_USED,
                    );
                }
            }
        };
        Callee::new(source)
    }

    /// Removes the entries of every instantiation. `_marker` is as for `callee`.
    pub fn clear<F>(&self, _marker: F, on_disk: bool, dir: Option<&Path>) {
        let path = FunctionPath::of(std::any::type_name::<F>(), self.suffix);
        let site = (self.site, path.name.clone());
        let sources = (runtime::registry::<Registry>().sources.iter())
            .filter(|((own, _), _)| *own == site)
            .flat_map(|(_, namesakes)| namesakes.iter().map(|(_, source)| *source))
            .collect();
        let description = on_disk.then(|| self.description(&path));
        call::clear_function(self.cache, Owner { sources, description }, dir);
    }

    #[cold]
    fn instantiate(
        &'static self,
        marker: TypeId,
        closure: &str,
        in_memory: bool,
        on_disk: bool,
    ) -> &'static Source {
        let (mut path, report) = (FunctionPath::of(closure, self.suffix), Report::of(self.cache));
        if self.has_value_type {
            path.drop_last_type();
        }
        let source =
            runtime::registry::<Registry>().source(self, report, marker, path, in_memory, on_disk);
        for hazard in self.hazards {
            source.report().warn(Warning::Hazard(hazard), format_args!("{hazard}"));
        }
        if on_disk {
            self.warn_of_disk_hazards(source);
        }
        let mut instances = &self.instances;
        loop {
            let instance = instances.0.get_or_init(|| Instance {
                marker,
                source,
                next: Box::new(Instances::new()),
            });
            if instance.marker == marker {
                return source;
            }
            instances = &instance.next;
        }
    }

    fn description(&self, path: &FunctionPath) -> Description {
        let (version, lists) = match self.code {
            Code::Version(version) => (Some(version), Default::default()),
            Code::Fingerprint { items, paths, extra, .. } => (None, [items, paths, extra]),
            Code::Unneeded => Default::default(),
        };
        let [mut items, paths, extra]: [BTreeMap<String, String>; 3] = lists
            .map(|pairs| pairs.iter().map(|&(name, text)| (name.into(), text.into())).collect());
        let pinned = version.and_then(|version| version.strip_prefix('@')).map(str::to_owned);
        let base = pinned.or_else(|| key::signature(&(&path.path, version, &items)).ok());
        let code =
            if extra.is_empty() { base.clone() } else { key::signature(&(&base, &extra)).ok() };
        for (name, hash) in extra {
            items.entry(name).or_default().push_str(&hash);
        }
        Description {
            cache: self.cache.into(),
            function: path.name.clone(),
            code,
            base: base.filter(|_| version.is_none()),
            version: version.map(str::to_owned),
            costly: self.is_costly,
            types: path.types.clone(),
            items,
            paths,
            ..Description::default()
        }
    }

    fn warn_of_disk_hazards(&self, source: &Source) {
        let (report, name) = (source.report(), source.name());
        if source.is_contested.load(Relaxed) {
            report.warn(
                Warning::SharedNamespace,
                format_args!(
                    "`{name}` has the same namespace as another function or instantiation, so both bypass the disk; give each its own name, `cache` or `version`"
                ),
            );
        }
        if let Code::Fingerprint { partial: Some(why), .. } = self.code {
            report.warn(
                Warning::PartialFingerprint,
                format_args!("edits to the code that `{name}` calls will go unnoticed: {why}; set a `version` and raise it by hand"),
            );
        }
        if let Some(secret) = self
            .arguments
            .iter()
            .find(|argument| secrets::is_secret(argument) && !self.secrets.contains(argument))
        {
            report.warn(
                Warning::Secret,
                format_args!("the argument `{secret}` of `{name}` is written to disk in clear; count it by a digest with `secret({secret})`, or leave it out of the key with `skip({secret})`"),
            );
        }
    }
}

type Site = ((&'static str, u32, u32), String);

/// Every instantiation so far. A control finds its function's source here by name.
#[derive(Default)]
struct Registry {
    tables: BTreeMap<Site, &'static Table>,
    /// By site and types, with the marker of the function that owns each, once it has been called.
    sources: BTreeMap<(Site, Vec<String>), Vec<Owned>>,
    /// By cache, code id and types.
    namespaces: BTreeMap<(String, Option<String>, Vec<String>), &'static Source>,
}

type Owned = (Option<TypeId>, &'static Source);

impl Registry {
    fn source(
        &mut self,
        function: &Function,
        report: &'static Report,
        marker: TypeId,
        path: FunctionPath,
        in_memory: bool,
        on_disk: bool,
    ) -> &'static Source {
        let site = (function.site, path.name.clone());
        let owner = function.suffix.is_empty().then_some(marker);
        // Two types can have one name, as two closures in one function do.
        let namesakes = self.sources.entry((site.clone(), path.types.clone())).or_default();
        if let Some((known, source)) =
            namesakes.iter_mut().find(|(known, _)| known.zip(owner).is_none_or(|(a, b)| a == b))
        {
            *known = known.or(owner);
            return source;
        }
        let table =
            in_memory.then(|| *self.tables.entry(site).or_insert_with(|| Table::new(report)));
        let description = on_disk.then(|| function.description(&path));
        let name: &'static str = path.path.clone().leak();
        let callee =
            (name.split("::").next().unwrap_or(name), name.rsplit("::").next().unwrap_or(name));
        let subject = Subject {
            report,
            name: path.name,
            arguments: Some(function.arguments),
            hides_expressions: function
                .expression_words
                .iter()
                .any(|word| secrets::may_be_secret(word)),
            wording: &FunctionWording,
        };
        let source = Source::new(subject, table, description, Some((callee, function.reach)));
        namesakes.push((owner, source));
        if let Some(Description { cache, code, types, .. }) = source.description.clone()
            && let Some(rival) = self.namespaces.insert((cache, code, types), source)
        {
            rival.is_contested.store(true, Relaxed);
            source.is_contested.store(true, Relaxed);
        }
        source
    }
}
