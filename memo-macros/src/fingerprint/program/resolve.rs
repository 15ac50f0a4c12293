//! Resolves a path to the definitions that it names.
//!
//! A path may name several things, since all `cfg` alternatives are kept. Where the compiler's
//! rules need more than is known here, the answer is the union of what they could give.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{BindingTarget, Context, CrateId, Definition, Program, ScopeId};
use crate::fingerprint::project::{Extern, ForeignCrate};
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::prelude::{is_builtin, takes_expressions};
use crate::fingerprint::syntax::token::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Type,
    Value,
    Macro,
}

#[derive(Clone, Default)]
pub(super) struct Resolution {
    pub(super) found: Vec<Definition>,
    /// Where the name may come from if nothing was found: another crate's glob, or a macro.
    pub(super) guesses: Vec<Definition>,
    /// The attributes and macro calls that enclose the imports that were followed.
    pub(super) contexts: Vec<Context>,
}

impl Resolution {
    pub(super) fn merge(&mut self, other: &Self) {
        extend_distinct(&mut self.found, &other.found);
        extend_distinct(&mut self.guesses, &other.guesses);
        other.contexts.iter().for_each(|context| self.note(context));
    }

    /// What was found, or else the guesses.
    pub(super) fn best(&self) -> &[Definition] {
        if self.found.is_empty() { &self.guesses } else { &self.found }
    }

    pub(super) fn note(&mut self, context: &Context) {
        if !context.is_empty() && !self.contexts.iter().any(|known| Rc::ptr_eq(known, context)) {
            self.contexts.push(context.clone());
        }
    }
}

#[derive(Default)]
pub(super) struct ResolutionCache {
    answers: HashMap<(ScopeId, Path, Namespace), Rc<Resolution>>,
    /// The stack of imports that are being resolved, to detect cycles.
    following: Vec<(ScopeId, Path, Namespace)>,
    /// The results for the imports that were resolved on behalf of the outermost one in
    /// `following`.
    followed: ImportResults,
}

impl ResolutionCache {
    pub(super) fn is_following(&self) -> bool {
        !self.following.is_empty()
    }
}

/// Exponentially many routes may lead to one import. Its result depends on the route only if there
/// is a cycle, so after many steps earlier results are reused.
#[derive(Default)]
struct ImportResults {
    steps: usize,
    answers: HashMap<(ScopeId, Path, Namespace), Resolution>,
}

impl ImportResults {
    const MAX_UNCACHED_STEPS: usize = 256;
}

impl Program {
    /// Resolves a path written in `scope`.
    pub(super) fn resolve(
        &mut self,
        scope: ScopeId,
        path: &Path,
        namespace: Namespace,
    ) -> Rc<Resolution> {
        let key = (scope, path.clone(), namespace);
        if let Some(known) = self.resolutions.answers.get(&key) {
            return known.clone();
        }
        let resolution = Rc::new(self.follow(scope, path, namespace, false));
        self.resolutions.answers.insert(key, resolution.clone());
        resolution
    }

    /// Runs `work` with no import or macro search in progress. A crate may be loaded in the middle
    /// of one, and must not be affected by it.
    pub(super) fn outside_lookups<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let following = std::mem::take(&mut self.resolutions.following);
        let followed = std::mem::take(&mut self.resolutions.followed);
        let was_finding = std::mem::take(&mut self.generated.is_finding_macro);
        let outcome = work(self);
        self.resolutions.following = following;
        self.resolutions.followed = followed;
        self.generated.is_finding_macro = was_finding;
        outcome
    }

    /// Finds what the globs import from, in the scopes of a crate from `first` on. One glob may
    /// start at a name that another imports, so this repeats until nothing is added.
    pub(super) fn resolve_globs(&mut self, krate: CrateId, first: usize) {
        let scopes = (first..self.scopes.len()).filter(|&id| self.scopes[id].krate == krate);
        let scopes: Vec<_> = scopes.map(ScopeId).collect();
        let mut globs = Vec::new();
        for &scope in &scopes {
            for (index, glob) in self.scopes[scope.0].globs.iter_mut().enumerate() {
                let glob = Rc::make_mut(glob);
                if std::mem::take(&mut glob.is_guess) {
                    glob.targets.clear();
                }
                globs.push((scope, index, glob.import.clone()));
            }
        }
        let follow = |program: &mut Self, scope, path| {
            program.outside_lookups(|program| program.follow(scope, path, Namespace::Type, true))
        };
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for (scope, index, import) in &globs {
                let found = follow(self, *scope, &import.path).found;
                let glob = Rc::make_mut(&mut self.scopes[scope.0].globs[*index]);
                grew |= extend_distinct(&mut glob.targets, &found);
            }
        }
        // A macro call that was examined before the globs were resolved may name a macro that a
        // glob imports.
        scopes.into_iter().for_each(|scope| self.forget_expansions(scope));
        // Guesses are made last and only once, so that no guess builds on another.
        for (scope, index, import) in &globs {
            if self.scope(*scope).globs[*index].targets.is_empty() {
                let guesses = follow(self, *scope, &import.path).guesses;
                let glob = Rc::make_mut(&mut self.scopes[scope.0].globs[*index]);
                (glob.targets, glob.is_guess) = (guesses, true);
            }
        }
    }

    pub(super) fn follow(
        &mut self,
        scope: ScopeId,
        path: &Path,
        namespace: Namespace,
        is_import: bool,
    ) -> Resolution {
        let key = (scope, path.clone(), namespace);
        let Some((head, rest)) = path.segments.split_first() else {
            // `use *;` and `use ::*;`, which the first edition allows.
            let root = self.krate(self.scope(scope).krate).root;
            return Resolution { found: vec![Definition::Module(root)], ..Resolution::default() };
        };
        if is_import && self.resolutions.following.contains(&key) {
            return Resolution::default();
        }
        if let Some(known) = self.resolutions.followed.answers.get(&key).filter(|_| is_import) {
            return known.clone();
        }
        let depth = self.resolutions.following.len();
        self.resolutions.following.extend(is_import.then_some(key));
        let of = |is_last: bool| if is_last { namespace } else { Namespace::Type };
        let mut resolution =
            self.first_segment(scope, head, of(rest.is_empty()), path.global, is_import);
        if resolution.found.is_empty() && !rest.is_empty() {
            let candidates =
                self.crates_possibly_named(scope, head, is_import && resolution.guesses.is_empty());
            resolution.guesses.extend(candidates);
        }
        for (i, segment) in rest.iter().enumerate() {
            resolution = self.next_segment(&resolution, segment, of(i + 1 == rest.len()));
        }
        let ResolutionCache { following, followed, .. } = &mut self.resolutions;
        let key = following.drain(depth..).next();
        followed.steps += 1;
        if depth == 0 {
            *followed = ImportResults::default();
        } else if let Some(key) = key.filter(|_| followed.steps > ImportResults::MAX_UNCACHED_STEPS)
        {
            followed.answers.insert(key, resolution.clone());
        }
        resolution
    }

    fn first_segment(
        &mut self,
        scope: ScopeId,
        name: &Name,
        namespace: Namespace,
        global: bool,
        is_import: bool,
    ) -> Resolution {
        let krate = self.scope(scope).krate;
        let root = self.krate(krate).root;
        let mut out = Resolution::default();
        let module = match &**name {
            "crate" | "$crate" => Some(root),
            "self" => Some(self.module_of(scope)),
            "super" => self.parent_module(scope),
            _ => None,
        };
        if let Some(module) = module {
            out.found.push(Definition::Module(module));
            return out;
        }
        let mut is_settled = false;
        for enclosing in self.enclosing(scope).into_iter().filter(|_| !global) {
            // All blocks of an item share one scope here, so a name in a block must not shadow the
            // module's.
            is_settled = self.lookup(enclosing, name, namespace, &mut out);
        }
        let package = self.krate(krate).package.as_ref();
        let starts_at_root =
            package.is_some_and(|p| p.field("edition").is_none_or(|e| e == "2015"));
        if starts_at_root && (global || is_import) {
            self.lookup(root, name, namespace, &mut out);
        }
        match namespace {
            Namespace::Type if !is_settled => self.extern_prelude(krate, name, &mut out),
            Namespace::Macro => self.textual_macros(krate, name, &mut out),
            _ => {}
        }
        if is_builtin(name) || namespace == Namespace::Macro && takes_expressions(name) {
            out.guesses.clear();
        }
        out
    }

    fn next_segment(
        &mut self,
        so_far: &Resolution,
        segment: &Name,
        namespace: Namespace,
    ) -> Resolution {
        let mut out = Resolution { contexts: so_far.contexts.clone(), ..Resolution::default() };
        for definition in so_far.best() {
            let mut longer = definition.clone();
            match &mut longer {
                Definition::Module(module) if &**segment == "super" => {
                    *module = self.parent_module(*module).unwrap_or(*module);
                }
                Definition::Module(module) => {
                    self.lookup(*module, segment, namespace, &mut out);
                    continue;
                }
                Definition::Item(_, rest) | Definition::Foreign(_, rest) => {
                    rest.push(segment.clone())
                }
            }
            if so_far.found.is_empty() { &mut out.guesses } else { &mut out.found }.push(longer);
        }
        out
    }

    fn parent_module(&self, scope: ScopeId) -> Option<ScopeId> {
        self.scope(self.module_of(scope)).parent.map(|parent| self.module_of(parent))
    }

    fn extern_prelude(&mut self, krate: CrateId, name: &Name, out: &mut Resolution) {
        let root = self.krate(krate).root;
        for binding in self.scope(root).names.get(name).cloned().unwrap_or_default() {
            if matches!(binding.target, BindingTarget::ExternCrate(..)) {
                out.merge(&self.meaning(root, &binding, Namespace::Type));
            }
        }
        extend_distinct(&mut out.found, &self.extern_crate(krate, name));
    }

    pub(super) fn extern_crate(&mut self, krate: CrateId, name: &str) -> Vec<Definition> {
        match name {
            "self" => return vec![Definition::Module(self.krate(krate).root)],
            "std" | "core" | "alloc" | "proc_macro" => {
                let library = ForeignCrate { package: "std".to_owned(), version: None };
                return vec![Definition::Foreign(Rc::new(library), Vec::new())];
            }
            _ => {}
        }
        let externs = self.krate(krate).externs.iter().filter(|(own, _)| own == name);
        let externs: Vec<_> = externs.map(|(_, found)| found.clone()).collect();
        let definitions = externs.into_iter().map(|found| match found {
            Extern::Foreign(foreign) => Definition::Foreign(foreign, Vec::new()),
            Extern::Local(package) => {
                let library = self.dependency(&package, &package.library);
                Definition::Module(self.krate(library).root)
            }
        });
        definitions.collect()
    }

    /// Finds the dependencies whose package has a similar name, since a library need not be named
    /// like its package: `md-5` is `md5`. For a name that can only be a crate's, it finds all
    /// dependencies.
    pub(super) fn crates_possibly_named(
        &self,
        scope: ScopeId,
        name: &str,
        or_all: bool,
    ) -> Vec<Definition> {
        if name.starts_with(char::is_uppercase) || is_builtin(name) {
            return Vec::new();
        }
        let externs = self.krate(self.scope(scope).krate).externs.iter();
        let mut foreign: Vec<_> = externs
            .filter_map(|(_, found)| match found {
                Extern::Foreign(foreign) if foreign.version.is_some() => Some(foreign),
                _ => None,
            })
            .collect();
        let squashed = name.replace('_', "");
        let is_like =
            |krate: &&Rc<ForeignCrate>| krate.package.replace(['-', '_'], "").contains(&squashed);
        if !or_all || foreign.iter().any(is_like) {
            foreign.retain(is_like);
        }
        foreign.into_iter().map(|krate| Definition::Foreign(krate.clone(), Vec::new())).collect()
    }

    /// The macros that need no import: the crate's own, and those of `#[macro_use]` crates.
    fn textual_macros(&mut self, krate: CrateId, name: &Name, out: &mut Resolution) {
        let own = self.krate(krate).macros.get(name).into_iter().flatten();
        extend_distinct(
            &mut out.found,
            &own.map(|&id| Definition::Item(id, Vec::new())).collect::<Vec<_>>(),
        );
        for used in self.krate(krate).macro_crates.clone() {
            let found = self.extern_crate(krate, &used);
            let crates = Resolution { found, ..Resolution::default() };
            for definition in self.next_segment(&crates, name, Namespace::Macro).found {
                let is_sure = matches!(definition, Definition::Item(..));
                if is_sure { &mut out.found } else { &mut out.guesses }.push(definition);
            }
        }
    }
}

/// Appends the definitions that `list` lacks. Returns true if it appended any.
fn extend_distinct(list: &mut Vec<Definition>, more: &[Definition]) -> bool {
    let length = list.len();
    if more.len() > 16 {
        let mut known: HashSet<_> = list.iter().cloned().collect();
        list.extend(more.iter().filter(|&each| known.insert(each.clone())).cloned());
    } else {
        for definition in more {
            if !list.contains(definition) {
                list.push(definition.clone());
            }
        }
    }
    list.len() > length
}
