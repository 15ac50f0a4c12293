//! What messages say of a function or a run-time cache.

use super::difference;
use crate::{
    key::KeyText,
    report::{Miss, Report, Unstored, secrets},
};

#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) report: &'static Report,
    pub(crate) name: String,
    /// The names of the key's fields; none where the key is a bare value.
    pub(crate) arguments: Option<&'static [&'static str]>,
    /// Whether its `key` or `namespace` expression may hold a secret, under no name of its own.
    pub(crate) hides_expressions: bool,
    pub(crate) wording: &'static dyn Wording,
}

impl Subject {
    /// A key's or a namespace's text, as far as a message may show it.
    pub(crate) fn shown(&self, text: &str) -> String {
        if self.hides_expressions { secrets::HIDDEN.into() } else { secrets::redacted(text) }
    }

    /// The stored form of a key whose compact values are `arguments`.
    pub(crate) fn key_text(&self, arguments: &[u8]) -> KeyText {
        let mut text = KeyText::of_call(self.arguments, arguments);
        text.outline.take_if(|_| !self.wording.reads_outlines());
        text
    }

    /// Tells this subject from every other of the process.
    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// A front end's own words, where those for a function would mislead.
pub(crate) trait Wording: Sync {
    fn miss(&self, miss: &Miss) -> String {
        miss.to_string()
    }

    fn unstored(&self, why: Unstored) -> String {
        why.to_string()
    }

    /// Whether `nearest` takes the outline of a long key in place of its cut text.
    fn reads_outlines(&self) -> bool {
        true
    }

    /// How `key` differs from the most similar of `others`.
    fn nearest(&self, subject: &Subject, key: &str, others: &[&str]) -> Option<String> {
        difference::nearest(key, others, subject.arguments.is_some(), subject.hides_expressions)
    }

    /// `told` says how the namespace differs from the one that has the key.
    fn other_namespace(&self, told: String) -> String {
        told
    }
}

pub(crate) struct FunctionWording;

impl Wording for FunctionWording {}
