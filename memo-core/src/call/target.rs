//! A call's key once it is whole, in the forms that memory and the tiers know it by.

use std::sync::Arc;

use super::{
    place::Place,
    request::{Intent, Request},
    source::{self, KnownNamespace, PREFIX, Source},
    typed::Decoder,
};
use crate::{
    Error,
    config::{Config, scope},
    explain::{self, Narration, Site},
    inputs::{self, Input},
    key::{KeyText, RememberedKey, outline::Outline},
    memory::{self, Cached},
    policy::Policy,
    report::{Bypass, Miss, Report, Warning},
    runtime::clock::Time,
    store::EntryId,
};

pub(super) struct Target {
    pub(super) source: &'static Source,
    pub(super) policy: Policy,
    pub(super) intent: Intent,
    pub(super) place: Place,
    pub(super) decoder: Option<Decoder>,
    /// The key in memory; empty until it is resolved.
    pub(super) key: Arc<[u8]>,
    pub(super) entry: Option<EntryKey>,
    pub(super) inputs: Vec<Arc<Input>>,
    pub(super) context: inputs::Context,
    pub(super) narration: Option<Box<Narration>>,
    /// The compact key and the length of its head, until the files' digests complete it.
    unresolved: Option<(Vec<u8>, usize)>,
    is_array: bool,
}

/// The key as the tiers know it.
pub(super) struct EntryKey {
    pub(super) id: EntryId,
    pub(super) text: String,
    pub(super) outline: Option<Outline>,
    namespace: KnownNamespace,
}

impl EntryKey {
    /// As [`KeyText::shown`].
    fn shown(&self) -> &str {
        self.outline.as_ref().map_or(&self.text, |outline| &outline.text)
    }
}

impl Target {
    /// Takes the key out of `request`.
    pub(super) fn new(request: &mut Request) -> Self {
        let Request { source, policy, intent, place, decoder, is_array, head, .. } = *request;
        let (key, entry, inputs, context, unresolved) = Default::default();
        let narration = Narration::new(&source.subject);
        let mut target = Self {
            source,
            policy,
            intent,
            place,
            decoder,
            key,
            entry,
            inputs,
            context,
            narration,
            unresolved,
            is_array,
        };
        match request.key.take() {
            _ if matches!(place, Place::Nowhere(_)) => {}
            Ok((key, inputs)) => (target.unresolved, target.inputs) = (Some((key, head)), inputs),
            Err(error) => target.bypass(Warning::Key, Bypass::NoKey, &error),
        }
        if !target.inputs.is_empty() {
            target.context = target.input_context();
        } else if matches!(place, Place::Memory) {
            target.resolve();
        }
        target
    }

    pub(super) fn report(&self) -> &'static Report {
        self.source.report()
    }

    fn input_context(&self) -> inputs::Context {
        let root = self.place.root();
        let current = scope::root().map_or_else(Config::expected_root, |root| (*root).clone());
        inputs::Context {
            left_out: root.map(|root| root.path.clone()).into_iter().chain(current).collect(),
            root,
            writer: self.place.writes().then(|| self.report()),
        }
    }

    fn bypass(&mut self, kind: Warning, why: Bypass, error: &Error) {
        let name = self.source.name();
        self.report().warn(kind, format_args!("`{name}` runs uncached, because {why}: {error}"));
        self.place = Place::Nowhere(why);
    }

    pub(super) fn is_resolved(&self) -> bool {
        self.unresolved.is_none()
    }

    /// Completes the key. This reads the input files.
    pub(super) fn resolve(&mut self) {
        let Some((mut key, head)) = self.unresolved.take() else { return };
        if !self.inputs.is_empty() {
            match inputs::digests(&self.inputs, &self.context) {
                Ok(digests) => key.extend(digests),
                Err(error) => return self.bypass(Warning::Input, Bypass::NoDigest, &error),
            }
        }
        self.key = memory::short_key(&key, PREFIX).into();
        let (head, arguments) = key.split_at(head);
        let text = || self.source.subject.key_text(arguments);
        if let Place::Persistent(_) = self.place {
            let namespace = self.source.namespace(head);
            let id = |name: &str| EntryId {
                namespace: namespace.0.clone(),
                name: name.into(),
                is_array: self.is_array,
            };
            let KeyText { name, text, outline } = self.stored_key(arguments, id);
            let id = id(&name);
            self.entry = Some(EntryKey { id, text, outline, namespace });
        }
        if let Some(narration) = &mut self.narration {
            let text = self
                .entry
                .as_ref()
                .map_or_else(|| text().shown().into(), |entry| entry.shown().into());
            narration.set_key(source::root_of(head), &head[PREFIX..], text);
        }
    }

    /// `id` gives the entry of a name.
    fn stored_key(&self, arguments: &[u8], id: impl Fn(&str) -> EntryId) -> KeyText {
        let (subject, writer) = (&self.source.subject, self.place.writes().then(|| self.report()));
        let render = || subject.key_text(arguments);
        let label_of =
            |name: &str| Some(self.place.tier(0)?.get(&id(name)).ok()?.trailer().label.clone());
        let remembered = |root| RememberedKey::new(subject.arguments, arguments, root, writer);
        self.place.root().and_then(remembered).map_or_else(render, |key| key.text(label_of, render))
    }

    pub(super) fn id(&self) -> Option<&EntryId> {
        Some(&self.entry.as_ref()?.id)
    }

    pub(super) fn keep_in_memory(&self, cached: &Cached) {
        if let Some(table) = self.source.table {
            let expires = Time(cached.created.0.saturating_add(self.policy.lifetime()));
            self.policy.ttl.inspect(|_| table.sweep(Time::now()));
            table.insert(&self.key, cached.clone(), expires, self.policy.max_entries);
        }
    }

    /// Whether `explain` has anything to read.
    pub(super) fn explaining_blocks(&self) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.namespace.1.needs_a_look())
    }

    /// Lets the reason for a later miss find the entry that this call has stored.
    pub(super) fn leave_hint(&self) {
        if let Some((entry, root)) = self.entry.as_ref().zip(self.place.root()) {
            explain::leave_hint(root, &entry.id, entry.shown());
        }
    }

    /// Works out what there is to say about a miss.
    pub(super) fn explain(&mut self, miss: &Miss) {
        let site = self.entry.as_ref().zip(self.place.root()).map(|(entry, root)| Site {
            subject: &self.source.subject,
            root,
            id: &entry.id,
            past: &entry.namespace.1,
        });
        if self.intent != Intent::Peek {
            site.iter().for_each(Site::warn_of_what_is_left_behind);
        }
        if let Some(narration) = &mut self.narration {
            narration.prepare(miss, self.policy.ttl, site.as_ref());
        }
    }

    /// Counts a miss, and starts its line in the log.
    pub(super) fn note_miss(&mut self, miss: &Miss) {
        if *miss != Miss::Bypassed(Bypass::Disabled) {
            self.report().counters.miss(miss);
            self.explain(miss);
            self.narration.iter_mut().for_each(|narration| narration.announce(miss));
        }
    }
}
