//! The crates of a build as scopes and items, and what each item depends on directly.
//!
//! `index` fills the tables one crate at a time, when a name first leads to that crate. Each other
//! module answers one question, and caches its answers for the next memoized function. No answer
//! depends on the order of the questions.

mod derives;
mod embedded;
mod expansion;
mod generated;
mod impls;
mod index;
mod labels;
mod lookup;
mod meanings;
mod receiver;
mod resolve;
mod statics;
mod summary;
mod template;
mod traits;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

pub(super) use self::impls::Trait;
pub(super) use self::summary::{BuildInput, Effects, Extent, Summary};
use super::project::{BuildStart, Extern, ForeignCrate, Package, Project};
use super::syntax::declaration::ItemKind;
use super::syntax::import::Import;
use super::syntax::mentions::Mentions;
use super::syntax::token::{Name, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CrateId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ScopeId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ItemId(pub(super) usize);

/// The attributes and macro calls that enclose an item or an import.
type Context = Rc<[Token]>;

pub(super) struct Program {
    pub(super) project: Project,
    crates: Vec<Crate>,
    scopes: Vec<Scope>,
    items: Vec<Rc<Item>>,
    /// The libraries and build scripts loaded so far, by their root file.
    dependencies: HashMap<PathBuf, CrateId>,
    resolutions: resolve::ResolutionCache,
    lookups: HashMap<(ScopeId, Name, resolve::Namespace), (resolve::Resolution, bool)>,
    generated: generated::ExpansionCache,
    templates: HashMap<ItemId, Rc<Mentions>>,
    contexts: HashMap<*const [Token], Rc<summary::ScannedContext>>,
    implemented: HashMap<ItemId, Rc<[ItemId]>>,
    impl_targets: HashMap<ItemId, Rc<impls::ImplTargets>>,
    /// The inherent members of each name, by their type.
    inherent: HashMap<(CrateId, Name), HashMap<ItemId, Vec<ItemId>>>,
    /// The types that may derive a trait, by the trait's name.
    deriving: HashMap<(CrateId, Name), Rc<[ItemId]>>,
    dereferencing: HashMap<CrateId, HashSet<ItemId>>,
    log_wrappers: HashMap<(ItemId, ScopeId), bool>,
    traits: traits::TraitCache,
    contents: HashMap<PathBuf, Option<String>>,
    summaries: HashMap<(ItemId, Extent), Rc<Summary>>,
    static_users: HashMap<ItemId, Rc<[ItemId]>>,
}

pub(super) struct Crate {
    package: Option<Rc<Package>>,
    root: ScopeId,
    externs: Vec<(String, Extern)>,
    /// `macro_rules!` by name. Their textual scope is taken to be the whole crate.
    macros: HashMap<Name, Vec<ItemId>>,
    /// The crates under `#[macro_use] extern crate`.
    macro_crates: Vec<Name>,
    pub(super) items: Vec<ItemId>,
    pub(super) impls: Vec<ItemId>,
    pub(super) invocations: Vec<ItemId>,
    /// The calls whose macros are yet to be searched for `mod` and `use`.
    unread_calls: Vec<(ItemId, index::Site)>,
    /// The members of impls and traits, by name.
    pub(super) members: HashMap<Name, Vec<ItemId>>,
    trait_members: HashSet<Name>,
    pub(super) files: Vec<Rc<Path>>,
    has_channels: bool,
    is_build_script: bool,
    /// The items under `#[no_mangle]` or `#[export_name]`.
    exported: Vec<ItemId>,
    /// When the crate's compilation started. The outer `None` means that this has not been looked
    /// up yet.
    start: Option<Option<BuildStart>>,
    late_edits: HashMap<PathBuf, Option<SystemTime>>,
}

/// A module, or all the blocks of one item taken together.
struct Scope {
    krate: CrateId,
    parent: Option<ScopeId>,
    is_block: bool,
    /// Whether the module has `#[macro_use]`, so that its macros stay visible after it.
    leaks_macros: bool,
    /// What the names of its items start with, such as `text::`.
    prefix: String,
    names: HashMap<Name, Vec<Binding>>,
    globs: Vec<Rc<Glob>>,
    invocations: Vec<ItemId>,
    /// Items with a derive or an attribute that may declare further items.
    decorated: Vec<ItemId>,
}

#[derive(Clone)]
struct Binding {
    target: BindingTarget,
    public: bool,
    /// Whether a `cfg` may disable the binding, in which case it shadows nothing.
    conditional: bool,
}

#[derive(Clone)]
enum BindingTarget {
    Item(ItemId),
    /// A procedural macro's function, under the macro's name.
    ProcMacro(ItemId),
    Module(ScopeId),
    Import(Rc<Import>, Context),
    ExternCrate(Name, Context),
}

#[derive(Clone)]
struct Glob {
    import: Rc<Import>,
    context: Context,
    public: bool,
    targets: Vec<Definition>,
    /// Whether resolution failed, so that `targets` are only guesses.
    is_guess: bool,
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Definition {
    Module(ScopeId),
    /// An item, and the segments after it: a variant, a method, or whatever a macro declares.
    Item(ItemId, Vec<Name>),
    Foreign(Rc<ForeignCrate>, Vec<Name>),
}

pub(super) struct Item {
    pub(super) form: ItemKind,
    pub(super) name: Option<Name>,
    /// The name under which it is recorded, such as `text::Counter::add`.
    pub(super) label: String,
    /// For an impl or a trait, only the header.
    pub(super) tokens: Vec<Token>,
    context: Context,
    /// The scope in which the item's names are resolved.
    pub(super) scope: ScopeId,
    pub(super) krate: CrateId,
    /// The impl or trait that the item is a member of.
    pub(super) owner: Option<ItemId>,
    pub(super) members: Vec<ItemId>,
    pub(super) file: Rc<Path>,
    /// Whether its body declares items, which have their own `self`, variables and generics.
    has_nested_items: bool,
    /// Whether it is declared in an `extern` block, and so is defined elsewhere.
    is_external: bool,
}

impl Program {
    /// The crate being compiled.
    pub(super) const CURRENT: CrateId = CrateId(0);

    /// Reads the crate that starts at `root`.
    pub(super) fn load(project: Project, root: &Path) -> Self {
        let package = project.package.clone();
        let mut program = Self {
            project,
            crates: Vec::new(),
            scopes: Vec::new(),
            items: Vec::new(),
            dependencies: HashMap::new(),
            resolutions: resolve::ResolutionCache::default(),
            lookups: HashMap::new(),
            generated: generated::ExpansionCache::default(),
            templates: HashMap::new(),
            contexts: HashMap::new(),
            implemented: HashMap::new(),
            impl_targets: HashMap::new(),
            inherent: HashMap::new(),
            deriving: HashMap::new(),
            dereferencing: HashMap::new(),
            log_wrappers: HashMap::new(),
            traits: traits::TraitCache::default(),
            contents: HashMap::new(),
            summaries: HashMap::new(),
            static_users: HashMap::new(),
        };
        program.index_crate(root, package, String::new());
        program
    }

    pub(super) fn item(&self, id: ItemId) -> Rc<Item> {
        self.items[id.0].clone()
    }

    pub(super) fn krate(&self, id: CrateId) -> &Crate {
        &self.crates[id.0]
    }

    /// The crate's name as `type_name` spells it. None for code that runs only during the build.
    pub(super) fn crate_name(&self, id: CrateId) -> Option<String> {
        let (krate, compilation) = (self.krate(id), &self.project.compilation);
        if id == Self::CURRENT {
            let name = compilation.name.as_deref().or(compilation.variable("CARGO_CRATE_NAME"));
            return name.map(str::to_owned);
        }
        let package = krate.package.as_ref().filter(|_| !self.is_build_tool(id))?;
        Some(package.library_name.clone())
    }

    pub(super) fn package_name(&self, id: CrateId) -> Option<&str> {
        self.krate(id).package.as_ref().map(|package| &*package.name)
    }

    /// The crates that `extern crate` has the compiler search for, in a build without cargo.
    pub(super) fn crates_found_by_search(&self) -> Vec<String> {
        let krate = self.krate(Self::CURRENT);
        let bindings = self.scope(krate.root).names.values().flatten();
        let names = bindings.filter_map(|binding| match &binding.target {
            BindingTarget::ExternCrate(name, _) if krate.package.is_none() => Some(&**name),
            _ => None,
        });
        let is_known = |name: &str| {
            matches!(name, "self" | "std" | "core" | "alloc" | "proc_macro" | "test" | "memo")
                || krate.externs.iter().any(|(own, _)| own == name)
        };
        names.filter(|name| !is_known(name)).map(str::to_owned).collect()
    }

    /// Whether the crate is a build script or a procedural macro that the current crate relies on.
    pub(super) fn is_build_tool(&self, id: CrateId) -> bool {
        id != Self::CURRENT && (self.krate(id).is_build_script || self.is_proc_macro(id))
    }

    pub(super) fn is_proc_macro(&self, id: CrateId) -> bool {
        self.krate(id).package.as_ref().is_some_and(|package| package.is_proc_macro)
    }

    fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0]
    }

    /// A package's library or build script, read on first use.
    fn dependency(&mut self, package: &Rc<Package>, root: &Path) -> CrateId {
        if let Some(&known) = self.dependencies.get(root) {
            return known;
        }
        self.dependencies.insert(root.to_owned(), CrateId(self.crates.len()));
        let script = if root == package.library { "" } else { "build.rs::" };
        let prefix = format!("{}::{script}", package.library_name);
        self.index_crate(root, Some(package.clone()), prefix)
    }

    /// The path dependencies of the current crate, direct or not, without the procedural macros.
    pub(super) fn all_libraries(&mut self) -> Vec<CrateId> {
        let mut crates = vec![Self::CURRENT];
        let mut next = 0;
        while let Some(&krate) = crates.get(next) {
            for (_, found) in self.krate(krate).externs.clone() {
                if let Extern::Local(package) = found
                    && !package.is_proc_macro
                {
                    let library = self.dependency(&package, &package.library);
                    crates.extend(Some(library).filter(|library| !crates.contains(library)));
                }
            }
            next += 1;
        }
        crates
    }

    /// The time at which a crate's file was saved, if that was after the compiler read it.
    pub(super) fn late_edit(&mut self, id: CrateId, file: &Path) -> Option<SystemTime> {
        let Crate { package, start, late_edits, .. } = &mut self.crates[id.0];
        let start = start.get_or_insert_with(|| {
            package.as_ref().and_then(|package| match id {
                Self::CURRENT => BuildStart::of_current(&self.project.compilation, package),
                _ => BuildStart::of_library(&self.project.compilation, package),
            })
        });
        *late_edits.entry(file.into()).or_insert_with(|| start.as_ref()?.later_edit(file))
    }

    /// Whether the crate shares its features and environment with the one being compiled.
    pub(super) fn is_in_current_package(&self, krate: CrateId) -> bool {
        let folder = |id| self.krate(id).package.as_ref().map(|package| &package.folder);
        folder(krate) == folder(Self::CURRENT)
    }

    /// The scope and the blocks and module around it, innermost first.
    fn enclosing(&self, scope: ScopeId) -> Vec<ScopeId> {
        let outer = |&id: &ScopeId| self.scope(id).parent.filter(|_| self.scope(id).is_block);
        std::iter::successors(Some(scope), outer).collect()
    }

    fn module_of(&self, mut scope: ScopeId) -> ScopeId {
        while let Scope { is_block: true, parent: Some(parent), .. } = self.scope(scope) {
            scope = *parent;
        }
        scope
    }

    fn is_within(&self, scope: ScopeId, outer: ScopeId) -> bool {
        std::iter::successors(Some(scope), |&id| self.scope(id).parent).any(|id| id == outer)
    }
}
