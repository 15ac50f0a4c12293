//! Adds what affects an item's behaviour but does not show in its canonical text.

use super::{Origin, SummaryBuilder};
use crate::fingerprint::program::Definition;
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::{Declaration, ItemKind};
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::mentions::Mentions;
use crate::fingerprint::syntax::token::{contains, find, identifiers, spell, split_types, walk};

impl SummaryBuilder<'_> {
    /// Whether the macro at `path`, which is one of `definitions`, turns doc comments into values.
    pub(super) fn reads_docs(&mut self, path: &Path, definitions: &[Definition]) -> bool {
        path.last() == "EnumMessage"
            || path.last().ends_with("Schema")
            || definitions.iter().any(|found| match found {
                Definition::Foreign(krate, _) => {
                    matches!(&*krate.package, "displaydoc" | "documented")
                }
                Definition::Item(id, _) => self.program.template(*id).reads_docs,
                Definition::Module(_) => false,
            })
    }

    pub(super) fn doc_comments(&mut self) {
        let (mut docs, mut attributes) = (Vec::new(), Vec::new());
        walk(&self.item.tokens, &mut |tokens, i| {
            docs.extend(tokens[i].docs.as_deref().map(String::as_str));
            let attribute = Attribute::at(tokens, i).filter(|(each, _)| each.name() == "doc");
            attributes.extend(attribute.into_iter().flat_map(|(each, _)| each.0).cloned());
        });
        self.read(&Mentions::of_code(&attributes), Origin::own(self.item));
        self.meanings.insert(format!("docs {docs:?} {}", spell(&attributes)));
    }

    /// A call of another crate's macro inside an impl may forward to any method that its arguments
    /// name.
    pub(super) fn forwarded_methods(&mut self) {
        let is_member_call = self.item.form == ItemKind::Invocation && self.item.owner.is_some();
        if is_member_call && self.program.expansion(self.id).rules.is_empty() {
            identifiers(&self.item.tokens).iter().for_each(|name| self.call(name, true));
        }
    }

    /// Counts the elements of a `linkme` slice. They name the slice, but no code names them.
    pub(super) fn registered_elements(&mut self) {
        let registration = |tokens| {
            Attribute::leading(tokens).0.into_iter().find(|each| each.name() == "distributed_slice")
        };
        let Some(name) = self.item.name.as_ref() else {
            return;
        };
        if registration(&self.item.tokens).is_some_and(|own| own.arguments().is_empty()) {
            let items = self.program.krate(self.item.krate).items.iter();
            self.summary.items.extend(items.filter(|id| {
                registration(&self.program.items[id.0].tokens)
                    .is_some_and(|each| contains(each.arguments(), name))
            }));
        }
    }

    /// Field access skips a private field and tries the `Deref` target, so for a type with `Deref`,
    /// the visibility of its fields counts.
    pub(super) fn privacy_of_fields(&mut self) {
        if self.item.form == ItemKind::Type && self.program.dereferences(self.id) {
            let body = self.item.tokens.iter().rfind(|token| token.is("{") || token.is("("));
            let fields = body.into_iter().flat_map(|body| split_types(body.inner()));
            let public: Vec<_> = fields.map(|field| contains(field, "pub")).collect();
            self.meanings.insert(format!("public {public:?}"));
            self.summary.sees_modules |= public.contains(&false);
        }
    }

    /// Method lookup skips a private method, so visibility counts where another method could be
    /// found instead.
    pub(super) fn privacy_of_method(&mut self) {
        let Some((owner, name)) = self.item.owner.zip(self.item.name.as_ref()) else {
            return;
        };
        let Some(method) = Declaration::leading(&self.item.tokens) else {
            return;
        };
        let parameters = method.rest.get(find(method.rest, 0, &["("]));
        if method.public
            || self.program.item(owner).form != ItemKind::Impl
            || !parameters.is_some_and(|list| contains(list.inner(), "self"))
        {
            return;
        }
        let impl_targets = self.program.impl_targets(owner);
        let in_trait = || self.program.krate(self.item.krate).trait_members.contains(name);
        if impl_targets.traits.is_empty()
            && (in_trait() || impl_targets.subject.iter().any(|&id| self.program.dereferences(id)))
        {
            self.meanings.insert("private".to_owned());
            self.summary.sees_modules = true;
        }
    }
}
