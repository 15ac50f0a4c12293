//! The type of a method's receiver, where a declaration spells it out.
//!
//! This is what keeps `words.len()` from reaching the `len` of every type in use.

use std::collections::HashSet;

use super::resolve::Namespace;
use super::{Definition, Item, ItemId, Program, ScopeId};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::{ImplHeader, ItemKind, field_types, generic_names};
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::mentions::Mentions;
use crate::fingerprint::syntax::prelude::is_plain_type;
use crate::fingerprint::syntax::token::{Name, Token, TokenKind, contains, text_at};

#[derive(Clone, Copy)]
pub(super) enum Receiver {
    /// A struct or an enum that the project declares.
    Local(ItemId),
    /// A standard library type that cannot dereference to a project type.
    Plain,
}

impl Program {
    /// The type of `variable.field.field` within `item`, unless it may dereference to an unknown
    /// type.
    pub(super) fn receiver(
        &mut self,
        item: &Item,
        mentions: &Mentions,
        chain: &[Name],
    ) -> Option<Receiver> {
        let (variable, fields) = chain.split_first().filter(|_| !item.has_nested_items)?;
        let mut receiver = if &**variable == "self" {
            self.self_type(item)?
        } else {
            self.written_type(item, item.scope, mentions.variables.get(variable)?.as_ref()?)?
        };
        for field in fields {
            let Receiver::Local(id) = receiver else {
                return None;
            };
            let holder = self.item(id);
            let [written] = field_types(&holder.tokens, field)[..] else {
                return None;
            };
            if self.dereferences(id) {
                return None;
            }
            receiver = self.written_type(&holder, holder.scope, written)?;
        }
        match receiver {
            Receiver::Local(id) if self.dereferences(id) => None,
            _ => Some(receiver),
        }
    }

    pub(super) fn self_type(&mut self, item: &Item) -> Option<Receiver> {
        let owner = self.item(item.owner?);
        let subject = ImplHeader::of(&owner.tokens).subject;
        if owner.form != ItemKind::Impl || contains(subject, "Self") {
            return None;
        }
        self.written_type(&owner, owner.scope, subject)
    }

    /// Whether the member is in an impl such as `impl Vec<T>`, which compiles only because a macro
    /// turns it into an extension trait.
    pub(crate) fn extends_plain_type(&mut self, member: &Item) -> bool {
        matches!(self.self_type(member), Some(Receiver::Plain))
    }

    fn written_type(&mut self, item: &Item, scope: ScopeId, tokens: &[Token]) -> Option<Receiver> {
        let is_reference =
            |t: &&Token| t.kind == TokenKind::Lifetime || matches!(&*t.text, "&" | "&&" | "mut");
        let tokens = &tokens[tokens.iter().take_while(is_reference).count()..];
        if text_at(tokens, 0) == "[" {
            return Some(Receiver::Plain);
        }
        let (path, length) = Path::leading(tokens);
        let head = path.segments.first().filter(|_| text_at(tokens, length) != "!")?;
        let owner = item.owner.map(|owner| generic_names(&self.items[owner.0].tokens));
        if generic_names(&item.tokens).contains(head)
            || owner.is_some_and(|names| names.contains(head))
        {
            return None;
        }
        if path.text() == "Self" {
            return self.self_type(item);
        }
        let resolution = self.resolve(scope, &path, Namespace::Type);
        let name = match resolution.found.as_slice() {
            [Definition::Item(id, rest)]
                if rest.is_empty() && self.items[id.0].form == ItemKind::Type =>
            {
                return Some(Receiver::Local(*id));
            }
            [Definition::Foreign(krate, path)] if krate.package == "std" => path.last()?,
            [] if path.segments.len() == 1 => head,
            _ => return None,
        };
        match &**name {
            "Box" | "Rc" | "Arc" => self.written_type(item, scope, tokens.get(length + 1..)?),
            "HashMap" | "HashSet" | "BTreeMap" | "BTreeSet" | "VecDeque" | "BinaryHeap"
            | "Path" | "PathBuf" | "Duration" | "Formatter"
                if !resolution.found.is_empty() =>
            {
                Some(Receiver::Plain)
            }
            name => is_plain_type(name).then_some(Receiver::Plain),
        }
    }

    /// Whether the type may implement `Deref`, by hand, by a derive or by a macro.
    pub(super) fn dereferences(&mut self, id: ItemId) -> bool {
        let item = self.item(id);
        if !self.dereferencing.contains_key(&item.krate) {
            let krate = self.krate(item.krate);
            let (by_hand, calls) = (krate.members.get("deref").cloned(), krate.invocations.clone());
            let mut types = HashSet::new();
            for member in by_hand.into_iter().flatten() {
                if let Some(owner) = self.items[member.0].owner {
                    types.extend(&self.impl_targets(owner).subject);
                }
            }
            for call in calls {
                let expansion = self.expansion(call);
                if expansion.is_unknown || expansion.may_implement("Deref") {
                    types.extend(self.implemented_by(call).iter());
                }
            }
            self.dereferencing.insert(item.krate, types);
        }
        self.dereferencing[&item.krate].contains(&id)
            || Attribute::leading(&item.tokens).0.iter().any(|each| contains(each.0, "Deref"))
    }
}
