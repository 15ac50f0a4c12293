//! Decides which items are recorded by their name alone, without their module.

use std::collections::{BTreeSet, HashMap};

use super::{ItemId, Program};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::token::contains;

impl Program {
    /// The item's label without its module, if it is a function or a constant that would mean the
    /// same in any module.
    pub(super) fn portable_label(&self, id: ItemId) -> Option<String> {
        let item = &self.items[id.0];
        let (attributes, header) = Attribute::leading(&item.tokens);
        let module = &self.scope(self.module_of(item.scope)).prefix;
        let name =
            item.name.as_deref().filter(|&name| item.label.strip_prefix(module) == Some(name));
        // Statics and functions with a `version` keep their path, because nothing else tells two of
        // them with equal text apart.
        let is_portable = matches!(item.form, ItemKind::Function | ItemKind::Value)
            && !item.is_external
            && !item.tokens[header..].iter().take(3).any(|token| token.is("static"))
            && !attributes.iter().any(|each| contains(each.0, "version"));
        let root = &self.scope(self.krate(item.krate).root).prefix;
        name.filter(|_| is_portable).map(|name| format!("{root}{name}"))
    }

    /// The items that are recorded without their module, so that moving one does not change the
    /// fingerprint. Items that share a name keep their module.
    pub(crate) fn short_labels(&mut self, items: &[ItemId]) -> HashMap<ItemId, String> {
        if items.iter().any(|&id| self.summary(id).sees_modules) {
            return HashMap::new();
        }
        let mut short: HashMap<_, _> =
            items.iter().filter_map(|&id| Some((id, self.portable_label(id)?))).collect();
        let mut namesakes: HashMap<String, BTreeSet<String>> = HashMap::new();
        for id in items {
            let full = &self.item(*id).label;
            namesakes
                .entry(short.get(id).unwrap_or(full).clone())
                .or_default()
                .insert(full.clone());
        }
        short.retain(|_, label| namesakes[label].len() == 1);
        short
    }
}
