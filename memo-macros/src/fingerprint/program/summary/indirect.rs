//! Adds the items that code uses without spelling their names. They count beside the code id.

use super::{Origin, SummaryBuilder};
use crate::fingerprint::program::embedded::fillers;
use crate::fingerprint::program::resolve::Namespace;
use crate::fingerprint::program::{Definition, ItemId};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::mentions::Mentions;
use crate::fingerprint::syntax::pasting::{numbered_stems, pasted};
use crate::fingerprint::syntax::token::{Token, contains, text_at, walk};

impl SummaryBuilder<'_> {
    /// With `follows` false, this only notes whether there is anything to follow.
    pub(super) fn indirect_uses(&mut self, follows: bool) {
        let is_slice =
            self.item.form == ItemKind::Value && contains(&self.item.tokens, "distributed_slice");
        let pastes = self.texts().iter().any(|id| {
            let tokens = &self.program.items[id.0].tokens;
            !pasted(tokens).is_empty() || !numbered_stems(tokens).is_empty()
        });
        if !follows {
            self.summary.has_indirect_uses = pastes || is_slice || self.reads_inventory;
            return;
        }
        // A pasted name may be that of a macro which pastes too.
        let mut known = 0;
        while pastes && known < self.texts().len() {
            known = self.texts().len();
            self.pasted_names();
        }
        if self.reads_inventory || is_slice {
            self.registered_anywhere();
        }
    }

    /// The item and the macros that it calls. The names in a macro count where it is called.
    fn texts(&self) -> Vec<ItemId> {
        let own = (self.item.form != ItemKind::MacroRules).then_some(self.id);
        own.into_iter().chain(self.expanded.iter().copied()).collect()
    }

    fn pasted_names(&mut self) {
        let texts: Vec<_> = self.texts().into_iter().map(|id| self.program.item(id)).collect();
        let mut given = self.item.context.to_vec();
        for text in &texts {
            walk(&text.tokens, &mut |tokens, i| {
                if tokens[i].is("!") && !matches!(text_at(tokens, i.wrapping_sub(1)), "paste" | "#")
                {
                    given.extend(tokens.get(i + 1).filter(|next| next.is_group()).cloned());
                }
            });
        }
        let fillers = fillers(&given);
        for text in &texts {
            let (mut names, mut stems) = (Vec::new(), numbered_stems(&text.tokens));
            for each in pasted(&text.tokens) {
                self.fills_members |= each.is_member;
                self.fills_prefixes |= each.is_prefix;
                match each.names(&fillers) {
                    Some(listed) => names.extend(listed),
                    // It may be any name.
                    None => stems.push(""),
                }
            }
            for krate in [text.krate, self.item.krate].into_iter().filter(|_| !stems.is_empty()) {
                self.summary.items.extend(self.program.krate(krate).items.iter().filter(|id| {
                    let name = self.program.items[id.0].name.as_deref();
                    name.is_some_and(|name| stems.iter().any(|stem| name.starts_with(stem)))
                }));
            }
            // Each stands for a name of the caller's scope, of a module, or of a member.
            let list = names.iter().flat_map(|name| [Token::ident(name), Token::punct(",")]);
            let origin = Origin { writer: text, is_template: true };
            self.read(&Mentions::of_template(&Vec::from_iter(list)), origin);
        }
    }

    /// Counts what any crate of the project submits to `inventory`, or adds to this `linkme` slice.
    fn registered_anywhere(&mut self) {
        for krate in self.program.all_libraries() {
            for id in self.program.krate(krate).items.clone() {
                if self.is_element(id) || self.reads_inventory && self.submits(id) {
                    self.summary.items.insert(id);
                }
            }
        }
    }

    fn is_element(&self, id: ItemId) -> bool {
        let mut attributes = Attribute::possible(&self.program.items[id.0].tokens);
        let name = self.item.name.as_deref().unwrap_or_default();
        attributes
            .any(|each| each.name() == "distributed_slice" && contains(each.arguments(), name))
    }

    /// Whether the item is a call of `submit!`, or uses a macro of the project that may call it.
    fn submits(&mut self, id: ItemId) -> bool {
        let item = self.program.item(id);
        let (attributes, header) = Attribute::leading(&item.tokens);
        let attributes = attributes.into_iter().flat_map(Attribute::unconditional);
        let mut macros = Vec::new();
        for each in attributes.filter(|each| each.decorates()) {
            macros.extend(each.derives().chain([Path::leading(each.path()).0]));
        }
        if item.form == ItemKind::Invocation {
            let rules = self.program.expansion(id).rules.clone();
            if rules
                .iter()
                .chain([&id])
                .any(|id| contains(&self.program.items[id.0].tokens, "submit"))
            {
                return true;
            }
            macros.push(Path::leading(&item.tokens[header..]).0);
        }
        macros.iter().filter(|path| !path.segments.is_empty()).any(|path| {
            let resolution = self.program.resolve(item.scope, path, Namespace::Macro);
            resolution.found.iter().any(|found| match found {
                Definition::Foreign(_, path) => path.last().is_some_and(|name| &**name == "submit"),
                Definition::Item(writer, _) => {
                    self.program.template(*writer).paths.iter().any(|(p, _)| p.last() == "submit")
                }
                Definition::Module(_) => false,
            })
        })
    }
}
