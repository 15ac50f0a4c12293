//! Which traits a type may get from its derives.

use std::rc::Rc;

use super::resolve::Namespace;
use super::{CrateId, Definition, Item, ItemId, Program};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::prelude::is_builtin_derive;
use crate::fingerprint::syntax::token::{Name, contains};

impl Program {
    /// The types of a crate that may derive the trait called `name`.
    pub(crate) fn deriving(&mut self, krate: CrateId, name: &Name) -> Rc<[ItemId]> {
        let key = (krate, name.clone());
        if let Some(known) = self.deriving.get(&key) {
            return known.clone();
        }
        let mut types = self.krate(krate).items.clone();
        types.retain(|&id| {
            self.items[id.0].form == ItemKind::Type && self.may_derive(&self.item(id), name)
        });
        self.deriving.entry(key).or_insert(types.into()).clone()
    }

    fn may_derive(&mut self, item: &Item, name: &str) -> bool {
        Attribute::possible(&item.tokens).any(|attribute| {
            let mut macros = attribute.derives().chain([Path::leading(attribute.path()).0]);
            // Some macros take the traits as settings: `#[educe(Default)]`.
            attribute.decorates() && contains(attribute.arguments(), name)
                || macros
                    .any(|path| is_named_for(path.last(), name) || self.emits(item, &path, name))
        })
    }

    /// Whether `path` is one of the project's procedural macros, and its output may contain `name`.
    fn emits(&mut self, item: &Item, path: &Path, name: &str) -> bool {
        if path.segments.is_empty() || is_builtin_derive(path.last()) {
            return false;
        }
        self.resolve(item.scope, path, Namespace::Macro).found.iter().any(|found| {
            matches!(found, Definition::Item(id, _) if self.template(*id).loose_names.contains(name))
        })
    }
}

/// Whether a derive's name says that it implements a trait, as `SmartDefault` does for `Default`.
pub(super) fn is_named_for(derive: &str, implemented: &str) -> bool {
    derive.contains(implemented)
        || matches!((derive, implemented), ("Error", "Display") | ("EnumString", "FromStr"))
}
