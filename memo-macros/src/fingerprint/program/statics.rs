//! Finds the statics that a function reads and other code sets. No hash can cover their values.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::{Extent, ItemId, Program};
use crate::fingerprint::syntax::access::Access;
use crate::fingerprint::syntax::declaration::{Declaration, ItemKind};
use crate::fingerprint::syntax::token::{contains, identifiers, split_expressions, text_at};

impl Program {
    /// The labels of the statics that the `reached` items only read, and that other code sets.
    pub(crate) fn statics_set_elsewhere(
        &mut self,
        function: ItemId,
        reached: &[ItemId],
    ) -> Vec<String> {
        let mut statics = reached.to_vec();
        statics.retain(|&id| self.is_unwatched_static(id));
        if statics.is_empty() {
            return Vec::new();
        }
        let (keyed, reached) = (self.reached_by_key(function), HashSet::<_>::from_iter(reached));
        statics.retain(|&id| {
            let (mut inside, mut outside) = (Access::default(), Access::default());
            let item = self.item(id);
            for &user in self.users(id).iter() {
                let access = if reached.contains(&user) { &mut inside } else { &mut outside };
                let user = self.item(user);
                // The canonical form has no log lines, and no options that do not count.
                let tokens = self.canonical(&user.tokens, user.scope);
                access.add(&tokens, item.name.as_deref().unwrap_or_default());
            }
            // Something must fill such a cell, even if it is in a crate that depends on this one.
            let is_filled_elsewhere = inside.gets
                && !inside.initializes
                && ["OnceLock", "OnceCell"]
                    .iter()
                    .any(|cell| item.tokens.iter().any(|t| t.is(cell)));
            inside.reads
                && !inside.writes
                && (outside.writes || is_filled_elsewhere)
                && !keyed.contains(&id)
        });
        statics.into_iter().map(|id| self.items[id.0].label.clone()).collect()
    }

    /// Whether the item is a static, other than one of memo's own caches.
    fn is_unwatched_static(&self, id: ItemId) -> bool {
        let item = &self.items[id.0];
        item.form == ItemKind::Value
            && !self.is_build_tool(item.krate)
            && Declaration::leading(&item.tokens)
                .is_some_and(|own| text_at(own.rest, 0) == "static")
            && !["MemoryCache", "DiskCache"].iter().any(|cache| contains(&item.tokens, cache))
    }

    /// The functions and values that name a static, in its crate and in the current one.
    fn users(&mut self, id: ItemId) -> Rc<[ItemId]> {
        if let Some(known) = self.static_users.get(&id) {
            return known.clone();
        }
        let item = self.item(id);
        let name = item.name.as_deref().unwrap_or_default();
        let crates = BTreeSet::from([item.krate, Self::CURRENT]);
        let mut users: Vec<_> = crates.iter().flat_map(|&c| self.krate(c).items.clone()).collect();
        users.retain(|&user| {
            let own = &self.items[user.0];
            matches!(own.form, ItemKind::Function | ItemKind::Value)
                && contains(&own.tokens, name)
                && self.summary_of(user, Extent::Whole).items.contains(&id)
        });
        self.static_users.entry(id).or_insert(users.into()).clone()
    }

    /// The items that the function's `key` and `namespace` expressions lead to.
    fn reached_by_key(&mut self, function: ItemId) -> HashSet<ItemId> {
        let item = self.item(function);
        let options = self.memoize_attribute(&item).map_or(&[][..], |found| found.0.arguments());
        let mut options = split_expressions(options);
        options.retain(|option| matches!(text_at(option, 0), "key" | "namespace"));
        let names = identifiers(&options.concat());
        let mut pending = Vec::from_iter(self.summary(function).items.iter().copied());
        pending.retain(|id| self.items[id.0].name.as_ref().is_some_and(|own| names.contains(own)));
        let mut reached = HashSet::new();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(&self.summary(id).items);
            }
        }
        reached
    }
}
