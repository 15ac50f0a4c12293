//! One item's hash, and what it depends on directly.

mod build;
mod effects;
mod implicit;
mod indirect;
mod inputs;
mod macros;
mod paths;

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(crate) use self::effects::Effects;
use super::receiver::Receiver;
use super::{Context, Definition, Item, ItemId, Program, ScopeId, Trait};
use crate::fingerprint::digest::digest;
use crate::fingerprint::syntax::attribute::{Attribute, attribute, pinned_version};
use crate::fingerprint::syntax::canonical::canonical;
use crate::fingerprint::syntax::condition::conditions;
use crate::fingerprint::syntax::declaration::{ItemKind, Signature, generic_names};
use crate::fingerprint::syntax::meanings::UsualNames;
use crate::fingerprint::syntax::mentions::{Embed, Mentions, PathRole};
use crate::fingerprint::syntax::renames::{renames, with_old_name};
use crate::fingerprint::syntax::token::{Name, Token, display, spell};
use crate::fingerprint::syntax::variables::numbered;

/// An input other than code on which a result depends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum BuildInput {
    /// A name and its value.
    Known(String, String),
    /// A `cfg` predicate, whose value the compiler will fill in.
    Condition(String),
}

/// How much of a function a summary covers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    Whole,
    /// All but the body.
    Signature,
    /// What counts in a code id: the signature if the function has a `version`, or else the whole.
    Hashed,
    /// As `Hashed`, with the items that are used without being named.
    Extended,
}

#[derive(Default)]
pub(crate) struct Summary {
    /// The hash of the item's canonical text and of what its names resolve to.
    pub(crate) digest: String,
    pub(crate) items: BTreeSet<ItemId>,
    /// The item's names that resolve to an item whose module the digest leaves out.
    pub(crate) portable: BTreeSet<(String, ItemId)>,
    /// Whether the item's behaviour depends on its own module, or on the module of the code that
    /// uses it.
    pub(crate) sees_modules: bool,
    /// The members that the item uses by name. The flag is true if the member may be an inherent
    /// one of any type.
    pub(crate) calls: BTreeSet<(Name, bool)>,
    /// The traits that it uses through `dyn`.
    pub(crate) objects: Vec<Trait>,
    pub(crate) facts: BTreeSet<BuildInput>,
    /// The files that it includes.
    pub(crate) files: HashSet<PathBuf>,
    pub(crate) effects: Effects,
    /// The packages that it names and whose sources are not read.
    pub(crate) crates: BTreeSet<String>,
    /// The features of other packages that its conditions test, each after its package.
    pub(crate) features: BTreeSet<(String, String)>,
    /// The files and folders that a macro or a build script reads for it. Cargo may not watch them.
    pub(crate) macro_inputs: BTreeSet<PathBuf>,
    pub(crate) script_inputs: BTreeSet<PathBuf>,
    /// Whether items that are used without being named were left out.
    has_indirect_uses: bool,
    /// Whether the body was left out.
    is_signature: bool,
}

/// A scanned `Context`, cached for all items that share it.
pub(super) struct ScannedContext {
    /// Keeps the context alive, so that its address, which is the cache key, is not reused.
    _key: Context,
    digest: String,
    mentions: Mentions,
}

impl Program {
    pub(crate) fn summary(&mut self, id: ItemId) -> Rc<Summary> {
        self.summary_of(id, Extent::Hashed)
    }

    pub(crate) fn summary_of(&mut self, id: ItemId, extent: Extent) -> Rc<Summary> {
        if let Some(known) = self.summaries.get(&(id, extent)) {
            return known.clone();
        }
        if matches!(extent, Extent::Whole | Extent::Extended) {
            let hashed = self.summary(id);
            if !(hashed.has_indirect_uses || hashed.is_signature && extent == Extent::Whole) {
                return hashed;
            }
        }
        let item = self.item(id);
        let mut builder = SummaryBuilder {
            program: self,
            id,
            item: &item,
            summary: Summary::default(),
            meanings: BTreeSet::new(),
            expanded: BTreeSet::new(),
            conditions: Vec::new(),
            embeds: VecDeque::new(),
            read_contexts: HashSet::new(),
            open_modules: Vec::new(),
            loose_modules: Vec::new(),
            fills_prefixes: false,
            fills_members: false,
            loose_names: BTreeSet::new(),
            has_opaque_traits: false,
            has_build_script: false,
            has_read_docs: false,
            reads_inventory: false,
        };
        builder.summary.digest = builder.build(extent);
        let summary = Rc::new(builder.summary);
        self.summaries.insert((id, extent), summary.clone());
        summary
    }
}

/// The item whose text is being scanned.
#[derive(Clone, Copy)]
struct Origin<'a> {
    /// The item itself, or the macro that it calls.
    writer: &'a Item,
    is_template: bool,
}

impl<'a> Origin<'a> {
    fn own(item: &'a Item) -> Self {
        Self { writer: item, is_template: false }
    }
}

struct SummaryBuilder<'a> {
    program: &'a mut Program,
    id: ItemId,
    item: &'a Item,
    summary: Summary,
    /// What each name resolves to. Hashing this instead of the `use` lines makes their spelling
    /// irrelevant.
    meanings: BTreeSet<String>,
    expanded: BTreeSet<ItemId>,
    /// The `cfg` predicates and the embeds that are still to be counted. Each embed has the file
    /// that contains it.
    conditions: Vec<Vec<Token>>,
    embeds: VecDeque<(Embed, Rc<Path>)>,
    read_contexts: HashSet<String>,
    /// The modules after which a macro may add path segments, and the modules that are passed to a
    /// macro.
    open_modules: Vec<ScopeId>,
    loose_modules: Vec<ScopeId>,
    fills_prefixes: bool,
    fills_members: bool,
    loose_names: BTreeSet<Name>,
    has_opaque_traits: bool,
    has_build_script: bool,
    /// Whether a macro turns the item's doc comments into values.
    has_read_docs: bool,
    reads_inventory: bool,
}

impl SummaryBuilder<'_> {
    fn build(&mut self, extent: Extent) -> String {
        let item = self.item;
        let own = Origin::own(item);
        let mut tokens = self.canonical(&item.tokens);
        for (new, old) in renames(self.program.memoize_attribute(item).map(|found| found.0)) {
            tokens = with_old_name(&tokens, &new, &old).unwrap_or(tokens);
        }
        self.summary.items.extend(item.owner);
        self.context("", &item.context);
        self.read(&Mentions::of_code(&conditions(&Attribute::leading(&tokens).0)), own);
        let version = match extent {
            Extent::Whole => None,
            Extent::Signature => Some(&[][..]),
            Extent::Hashed | Extent::Extended => version_of(&tokens),
        };
        if let Some((version, signature)) = version.zip(Signature::of(&tokens)) {
            self.summary.is_signature = true;
            // The body of a function with a `version` does not count, but its callers still handle
            // values of the types in its signature.
            let Signature { generics, parameters, output, bounds } = signature;
            let types =
                [generics, &[Token::group("(", parameters.to_vec())], output, bounds].concat();
            self.read(&Mentions::of_code(&types), own);
            if extent == Extent::Signature {
                // The expressions in the options run as a part of the caller.
                let options = self.program.memoize_attribute(item).map(|found| found.0.arguments());
                let options = attribute("memoize", options.unwrap_or_default().to_vec());
                self.read(&Mentions::of_code(&options), own);
                self.method_effects(&options);
            }
            self.complete();
            return format!("version {}", display(version));
        }
        // The names in a macro are resolved where it is called, and not here.
        if item.form != ItemKind::MacroRules {
            let mentions = Mentions::of_code(&tokens);
            self.read(&mentions, own);
            if item.form == ItemKind::Function && !item.has_nested_items {
                tokens = numbered(&tokens, &mentions, &mut |name| self.may_be_item(name));
            }
        }
        self.edition();
        if self.has_read_docs {
            self.doc_comments();
        }
        self.forwarded_methods();
        self.registered_elements();
        self.privacy_of_fields();
        self.privacy_of_method();
        if item.is_external {
            self.external_definitions();
        }
        self.indirect_uses(extent != Extent::Hashed);
        self.complete();
        self.loose_paths();
        // The imports that were just followed may have `cfg` conditions of their own.
        self.complete();
        self.method_effects(&tokens);
        let meanings: Vec<_> = self.meanings.iter().map(String::as_str).collect();
        digest(format!("{}\n{}", spell(&tokens), meanings.join("\n")))
    }

    fn canonical(&mut self, tokens: &[Token]) -> Vec<Token> {
        self.program.canonical(tokens, self.item.scope)
    }

    fn read(&mut self, mentions: &Mentions, origin: Origin<'_>) {
        let mut generics = generic_names(&self.item.tokens);
        generics.extend(
            self.item.owner.iter().flat_map(|&id| generic_names(&self.program.item(id).tokens)),
        );
        self.fills_prefixes |= mentions.fills_prefixes;
        self.fills_members |= mentions.fills_members;
        self.loose_names.extend(mentions.loose_names.iter().cloned());
        for (path, role) in &mentions.paths {
            let Some(head) = path.segments.first() else {
                continue;
            };
            if *role == PathRole::Macro {
                self.macro_call(path, origin);
            } else if &**head == "Self" {
                self.member_of_self(&path.segments[1..], origin);
            } else if generics.contains(head) && !self.item.has_nested_items && !origin.is_template
            {
                self.members(None, &path.segments[1..], false);
            } else {
                let may_be_variable = mentions.variables.contains_key(head);
                self.path(path, *role, may_be_variable, origin);
                if matches!(role, PathRole::Loose | PathRole::Prefix) && !may_be_variable {
                    self.passed_macro(path, origin);
                }
            }
        }
        for (name, chain) in &mentions.methods {
            match self.program.receiver(self.item, mentions, chain) {
                Some(Receiver::Local(id)) => {
                    self.members(Some(id), std::slice::from_ref(name), false)
                }
                receiver => self.call(name, receiver.is_none()),
            }
        }
        self.conditions.extend(mentions.conditions.iter().cloned());
        let embeds = mentions.embeds.iter().cloned();
        self.embeds.extend(embeds.map(|embed| (embed, origin.writer.file.clone())));
    }

    /// Counts the definitions that a name stands for.
    fn depend(&mut self, name: &str, definitions: &[Definition], contexts: &[Context]) {
        let mut counts = false;
        for definition in definitions {
            let (start, rest) = match definition {
                Definition::Module(_) => continue,
                Definition::Item(id, rest) => {
                    self.summary.items.insert(*id);
                    let label = self.program.portable_label(*id);
                    self.summary.portable.extend(label.as_ref().map(|_| (name.to_owned(), *id)));
                    (label.unwrap_or_else(|| self.program.items[id.0].label.clone()), rest)
                }
                Definition::Foreign(krate, rest) => {
                    if let Some(version) = &krate.version {
                        self.fact(format!("crate {}", krate.package), version.clone());
                        self.summary.crates.insert(krate.package.clone());
                    }
                    (krate.package.clone(), rest)
                }
            };
            self.meanings.insert(format!("{name} = {start} {}", rest.join("::")));
            counts = true;
        }
        for context in contexts.iter().filter(|_| counts) {
            self.context(name, context);
        }
    }

    /// Counts the attributes and macro calls that enclose the item, or the import of `name`.
    fn context(&mut self, name: &str, context: &Context) {
        if context.is_empty() {
            return;
        }
        let reading = self
            .program
            .contexts
            .entry(Rc::as_ptr(context))
            .or_insert_with(|| {
                let tokens = canonical(context, &mut UsualNames);
                let (digest, mentions) = (digest(spell(&tokens)), Mentions::of_code(&tokens));
                Rc::new(ScannedContext { _key: context.clone(), digest, mentions })
            })
            .clone();
        self.meanings.insert(format!("{name} under {}", reading.digest));
        if self.read_contexts.insert(reading.digest.clone()) {
            self.read(&reading.mentions, Origin::own(self.item));
        }
    }

    fn fact(&mut self, name: String, value: String) {
        self.summary.facts.insert(BuildInput::Known(name, value));
    }
}

/// The `version` of a memoized function in canonical form.
fn version_of(tokens: &[Token]) -> Option<&[Token]> {
    let attributes = Attribute::leading(tokens).0;
    pinned_version(attributes.into_iter().find(|each| each.name() == "memoize")?.arguments())
}
