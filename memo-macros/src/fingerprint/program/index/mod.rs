//! Reads a crate's module tree into scopes and items.

mod calls;
mod modules;
mod place;
mod written;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

pub(super) use self::place::Site;
use super::{Binding, BindingTarget, Crate, CrateId, Glob, Item, ItemId, Program, Scope, ScopeId};
use crate::fingerprint::project::{Extern, Package};
use crate::fingerprint::syntax::attribute::{Attribute, decorations};
use crate::fingerprint::syntax::condition::{conditions, needs_test};
use crate::fingerprint::syntax::declaration::{Declaration, ImplHeader, ItemKind, find_nested};
use crate::fingerprint::syntax::import::{Import, Path as CodePath};
use crate::fingerprint::syntax::lex::lex;
use crate::fingerprint::syntax::token::{
    Name, Token, contains, display, find, identifiers, split_expressions, text_at,
};

impl Program {
    pub(super) fn index_crate(
        &mut self,
        root: &Path,
        package: Option<Rc<Package>>,
        prefix: String,
    ) -> CrateId {
        let krate = CrateId(self.crates.len());
        let mut externs = self.project.externs(package.as_deref());
        if let Some(own) = package.as_ref().filter(|p| p.library != root && p.library.is_file()) {
            externs.push((own.library_name.clone(), Extern::Local(own.clone())));
        }
        let scope = self.add_scope(krate, None, prefix);
        self.crates.push(Crate {
            is_build_script: package
                .as_ref()
                .is_some_and(|p| p.build_script.as_deref() == Some(root)),
            exported: Vec::new(),
            package,
            root: scope,
            externs,
            macros: HashMap::new(),
            macro_crates: Vec::new(),
            items: Vec::new(),
            impls: Vec::new(),
            invocations: Vec::new(),
            unread_calls: Vec::new(),
            members: HashMap::new(),
            trait_members: HashSet::new(),
            files: Vec::new(),
            has_channels: false,
            start: None,
            late_edits: HashMap::new(),
        });
        self.index_file(&Site::new(scope, root));
        self.finish_scopes(krate, scope.0);
        krate
    }

    /// Adds a function that is in no source file, as if it were declared in `scope`.
    pub(crate) fn index_detached(
        &mut self,
        tokens: &[Token],
        scope: ScopeId,
        file: &Path,
    ) -> Option<ItemId> {
        let declaration = Declaration::leading(tokens)?;
        let first = self.scopes.len();
        let listed = self.krate(Self::CURRENT).items.len();
        let label = format!("{}{}", self.scope(scope).prefix, declaration.name.as_deref()?);
        let id = self.add_item(&declaration, label, None, &Site::new(scope, file));
        // Unlist the function, so that it does not affect the fingerprints of other functions.
        let current = &mut self.crates[Self::CURRENT.0];
        let detached = current.items.split_off(listed);
        let lists =
            [&mut current.impls, &mut current.invocations, &mut current.exported].into_iter();
        let tables = [&mut current.members, &mut current.macros];
        for list in lists.chain(tables.into_iter().flat_map(HashMap::values_mut)) {
            list.retain(|item| !detached.contains(item));
        }
        self.finish_scopes(Self::CURRENT, first);
        Some(id)
    }

    fn add_scope(&mut self, krate: CrateId, parent: Option<ScopeId>, prefix: String) -> ScopeId {
        self.scopes.push(Scope {
            krate,
            parent,
            is_block: false,
            leaks_macros: false,
            prefix,
            names: HashMap::new(),
            globs: Vec::new(),
            invocations: Vec::new(),
            decorated: Vec::new(),
        });
        ScopeId(self.scopes.len() - 1)
    }

    fn crate_of(&mut self, place: &Site) -> &mut Crate {
        &mut self.crates[self.scopes[place.scope.0].krate.0]
    }

    fn index_file(&mut self, place: &Site) -> bool {
        let Some(text) = self.project.sources.text(&place.file) else {
            return false;
        };
        if !place.open_files.contains(&place.file) {
            let mut place = place.clone();
            place.open_files.push(place.file.clone());
            self.crate_of(&place).files.push(place.file.clone());
            let tokens = lex(&text);
            self.crate_of(&place).has_channels |= ["mpsc", "Receiver", "bounded", "unbounded"]
                .iter()
                .any(|name| text.contains(name) && contains(&tokens, name));
            self.index_items(&tokens, &place);
        }
        true
    }

    fn index_items(&mut self, tokens: &[Token], place: &Site) {
        let (inner, _) = Attribute::inner(tokens);
        if self.is_switched_off(&inner, place) {
            return;
        }
        self.scopes[place.scope.0].leaks_macros |= inner.iter().any(|a| a.name() == "macro_use");
        let place = place.under(&conditions(&inner));
        for declaration in Declaration::all(tokens).0 {
            self.index(&declaration, &place);
        }
    }

    /// Whether these attributes confine an item to tests, and this is no test build of its crate.
    fn is_switched_off(&self, attributes: &[Attribute<'_>], place: &Site) -> bool {
        let is_current = self.scope(place.scope).krate == Self::CURRENT;
        !(is_current && self.project.compilation.may_be_test)
            && attributes.iter().any(|attribute| match attribute.name() {
                "cfg" => needs_test(attribute.arguments()),
                name => name == "test",
            })
    }

    fn index(&mut self, declaration: &Declaration<'_>, place: &Site) {
        if self.is_switched_off(&declaration.attributes, place) {
            return;
        }
        let prefix = &self.scope(place.scope).prefix;
        let name = declaration.name.as_deref().unwrap_or_default();
        let label = format!("{prefix}{name}");
        let guarded = || place.under(&conditions(&declaration.attributes));
        match declaration.form {
            ItemKind::Module => {
                let place = guarded().under(&decorations(&declaration.attributes));
                self.index_module(declaration, &place);
            }
            ItemKind::Use => self.index_use(declaration, &guarded()),
            ItemKind::ExternCrate => self.index_extern_crate(declaration, &guarded()),
            ItemKind::ExternBlock => {
                let place = guarded().under(&decorations(&declaration.attributes));
                let place = Site { is_external: true, ..place };
                self.index_items(declaration.body().unwrap_or_default(), &place);
            }
            ItemKind::Invocation => self.index_invocation(declaration, place),
            ItemKind::MacroRules => {
                let id = self.add_item(declaration, label + "!", None, place);
                self.crate_of(place).macros.entry(name.into()).or_default().push(id);
            }
            ItemKind::Impl => {
                let header = ImplHeader::of(declaration.rest);
                let subject = display(header.subject);
                let name = match header.implemented {
                    Some(implemented) => format!("impl {} for {subject}", display(implemented)),
                    None => format!("impl {subject}"),
                };
                let id = self.add_item(declaration, label + &name, None, place);
                self.crate_of(place).impls.push(id);
            }
            ItemKind::Function
            | ItemKind::Value
            | ItemKind::Type
            | ItemKind::Alias
            | ItemKind::Trait => {
                let id = self.add_item(declaration, label, None, place);
                self.bind(name.into(), BindingTarget::Item(id), declaration.public, &guarded());
                self.index_attributes(id, declaration, place);
            }
        }
    }

    fn bind(&mut self, name: Name, target: BindingTarget, public: bool, place: &Site) {
        let conditional = place.context.len() > place.inherited;
        let binding = Binding { target, public, conditional };
        self.scopes[place.scope.0].names.entry(name).or_default().push(binding);
    }

    fn index_attributes(&mut self, id: ItemId, declaration: &Declaration<'_>, place: &Site) {
        for attribute in declaration.possible_attributes() {
            let macro_name = match attribute.name() {
                "proc_macro" | "proc_macro_attribute" => declaration.name.clone(),
                "proc_macro_derive" => attribute.arguments().first().map(|name| name.text.clone()),
                _ => None,
            };
            if let Some(name) = macro_name {
                self.bind(name, BindingTarget::ProcMacro(id), true, place);
            }
        }
        if declaration.possible_attributes().any(Attribute::decorates) {
            self.scopes[place.scope.0].decorated.push(id);
        }
    }

    fn add_item(
        &mut self,
        declaration: &Declaration<'_>,
        label: String,
        owner: Option<ItemId>,
        place: &Site,
    ) -> ItemId {
        let has_members = matches!(declaration.form, ItemKind::Impl | ItemKind::Trait);
        let body = declaration.body().filter(|_| has_members);
        let tokens = &declaration.tokens[..declaration.tokens.len() - usize::from(body.is_some())];
        let guarded = || place.under(&conditions(&declaration.attributes));
        let mut nested = Vec::new();
        if matches!(declaration.form, ItemKind::Function | ItemKind::Value) {
            find_nested(declaration.rest, false, &mut nested);
        }
        let krate = self.scope(place.scope).krate;
        let mut scope = place.scope;
        if !nested.is_empty() {
            scope = self.add_scope(krate, Some(scope), format!("{label}::"));
            self.scopes[scope.0].is_block = true;
            let place = Site { scope, ..guarded() };
            nested.iter().for_each(|declaration| self.index(declaration, &place));
        }
        let id = ItemId(self.items.len());
        self.crate_of(place).items.push(id);
        let exports =
            |each: &Attribute<'_>| contains(each.0, "no_mangle") || contains(each.0, "export_name");
        if declaration.attributes.iter().any(exports) {
            self.crate_of(place).exported.push(id);
        }
        self.items.push(Rc::new(Item {
            form: declaration.form,
            name: declaration.name.clone(),
            label,
            tokens: tokens.to_vec(),
            context: place.context.clone(),
            scope,
            krate,
            owner,
            members: Vec::new(),
            file: place.file.clone(),
            has_nested_items: nested
                .iter()
                .any(|each| !matches!(each.form, ItemKind::Invocation | ItemKind::Use)),
            is_external: place.is_external,
        }));
        if let Some(body) = body {
            let members = self.add_members(body, id, &guarded());
            if let Some(item) = Rc::get_mut(&mut self.items[id.0]) {
                item.members = members;
            }
        }
        id
    }

    fn add_members(&mut self, body: &[Token], owner: ItemId, place: &Site) -> Vec<ItemId> {
        let Item { form, tokens, label, .. } = &*self.items[owner.0];
        let (header, prefix) = (ImplHeader::of(tokens), &self.scope(place.scope).prefix);
        let holder = match (form, header.implemented) {
            (ItemKind::Trait, _) => label.clone(),
            (_, Some(implemented)) => {
                format!("{prefix}<{} as {}>", display(header.subject), display(implemented))
            }
            (_, None) => format!("{prefix}{}", display(header.subject)),
        };
        let mut members = Vec::new();
        for member in Declaration::all(body).0 {
            if self.is_switched_off(&member.attributes, place) {
                continue;
            }
            let name = member.name.clone().unwrap_or_else(|| call_name(&member).into());
            let label = format!("{holder}::{name}");
            let id = self.add_item(&member, label, Some(owner), place);
            if self.items[owner.0].form == ItemKind::Trait {
                self.crate_of(place).trait_members.insert(name.clone());
            }
            for name in other_names(&member).into_iter().chain([name]) {
                self.crate_of(place).members.entry(name).or_default().push(id);
            }
            members.push(id);
        }
        members
    }

    fn index_use(&mut self, declaration: &Declaration<'_>, place: &Site) {
        let tree = &declaration.rest[1..find(declaration.rest, 1, &[";"])];
        for import in Import::flatten(tree).unwrap_or_default() {
            self.add_import(import, declaration.public, place);
        }
    }

    fn add_import(&mut self, import: Import, public: bool, place: &Site) {
        let (import, context) = (Rc::new(import), place.context.clone());
        if &*import.name == "*" {
            let glob = Glob { import, context, public, targets: Vec::new(), is_guess: false };
            self.scopes[place.scope.0].globs.push(Rc::new(glob));
        } else {
            self.bind(import.name.clone(), BindingTarget::Import(import, context), public, place);
        }
    }

    fn index_extern_crate(&mut self, declaration: &Declaration<'_>, place: &Site) {
        let name = declaration.rest[2].text.clone();
        let alias = declaration.rest.get(4).map_or(&name, |alias| &alias.text).clone();
        if declaration.possible_attributes().any(|attribute| attribute.name() == "macro_use") {
            self.crate_of(place).macro_crates.push(name.clone());
        }
        self.bind(
            alias,
            BindingTarget::ExternCrate(name, place.context.clone()),
            declaration.public,
            place,
        );
    }
}

/// The other names by which a member's attributes may make it callable.
fn other_names(member: &Declaration<'_>) -> Vec<Name> {
    let own = member.name.as_deref().unwrap_or_default();
    let attributes = member.possible_attributes().filter(|each| each.decorates());
    let names = attributes.flat_map(|each| match each.name() {
        _ if contains(each.arguments(), "controls") => {
            let options = split_expressions(each.arguments());
            let listed = options.iter().find(|option| text_at(option, 0) == "controls");
            let controls = match listed.and_then(|option| option.get(1)) {
                Some(list) => identifiers(list.inner()),
                None => vec!["peek".into(), "forget".into()],
            };
            controls.iter().map(|control| format!("{own}_{control}").into()).collect()
        }
        "memoize" => Vec::new(),
        _ => each.words(),
    });
    names.collect()
}

/// A label for a macro call: its name, and its first argument to tell it from other calls.
fn call_name(call: &Declaration<'_>) -> String {
    let first = call.body().unwrap_or_default().iter().find(|token| token.is_ident());
    format!("{}!({})", CodePath::leading(call.rest).0.last(), first.map_or("", |t| &t.text))
}
