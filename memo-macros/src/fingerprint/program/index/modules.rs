//! Finds the files or the inline body of a `mod`.

use std::path::Path;
use std::rc::Rc;

use super::Site;
use crate::fingerprint::program::{BindingTarget, Program, Scope, ScopeId};
use crate::fingerprint::project::normalize;
use crate::fingerprint::syntax::attribute::{Attribute, attribute};
use crate::fingerprint::syntax::condition::unless;
use crate::fingerprint::syntax::declaration::Declaration;
use crate::fingerprint::syntax::token::Token;

impl Program {
    pub(super) fn index_module(&mut self, declaration: &Declaration<'_>, place: &Site) {
        let name = declaration.rest[1].text.clone();
        // Each `#[cfg_attr(…, path = "…")]` is indexed as a separate module, in addition to the one
        // at the default path.
        let mut alternatives = Vec::new();
        let mut usual = Some(place.clone());
        for each in &declaration.attributes {
            let path = each.unconditional().into_iter().find(|inner| inner.name() == "path");
            let Some(path) = path.and_then(Attribute::value) else {
                continue;
            };
            match each.conditional() {
                Some((condition, _)) => {
                    alternatives
                        .push((Some(path), place.under(&attribute("cfg", condition.to_vec()))));
                    usual = usual.map(|usual| usual.under(&unless(condition)));
                }
                None => alternatives.extend(usual.take().map(|usual| (Some(path), usual))),
            }
        }
        alternatives.extend(usual.map(|usual| (None, usual)));
        for (path, place) in alternatives {
            let scope = self.add_module(&name, path, declaration.body(), &place);
            self.scopes[scope.0].leaks_macros |=
                declaration.possible_attributes().any(|each| each.name() == "macro_use");
            self.bind(name.clone(), BindingTarget::Module(scope), declaration.public, &place);
        }
    }

    pub(super) fn add_module(
        &mut self,
        name: &str,
        path: Option<String>,
        body: Option<&[Token]>,
        place: &Site,
    ) -> ScopeId {
        let Scope { krate, prefix, .. } = self.scope(place.scope);
        let scope = self.add_scope(*krate, Some(place.scope), format!("{prefix}{name}::"));
        let inner = Site { scope, inherited: place.context.len(), ..place.clone() };
        let path = path.map(|path| normalize(&place.path_folder.join(path)));
        let [file, folder] = place.usual_paths(name);
        match (body, path) {
            (Some(body), path) => {
                let folder: Rc<Path> = path.unwrap_or(folder).into();
                self.index_items(
                    body,
                    &Site { module_folder: folder.clone(), path_folder: folder, ..inner },
                );
            }
            (None, Some(path)) => {
                self.index_file(&inner.in_file(&path));
            }
            (None, None) => {
                let flat = Site { module_folder: folder.as_path().into(), ..inner.in_file(&file) };
                if !self.index_file(&flat) {
                    self.index_file(&inner.in_file(&folder.join("mod.rs")));
                }
            }
        }
        scope
    }
}
