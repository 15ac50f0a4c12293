//! Spares a hit the rendering and the SHA-1 of a very large key, which take several times as long as
//! serializing it. The root remembers which entry has the key, by a hash of its compact form.

use std::path::PathBuf;

use super::{KeyText, outline::Outline};
use crate::{
    report::Report,
    store::{entry::Label, local::Root},
};

/// A shorter compact key is rendered in a few milliseconds, so it gets no file of its own.
const WORTH_A_RECORD: usize = 256 << 10;

/// The compact form is no stored format. Its definition is in the hash, so a version of memo that
/// reads the same bytes in another way shares no records with this one.
const DEFINITION: &str = include_str!("compact.rs");

/// The root's record for one key: its entry's name, and a hash of its stored text. It holds no part
/// of the key, since it may outlive the entry.
pub(crate) struct RememberedKey {
    root: &'static Root,
    record: PathBuf,
    /// The cache on whose behalf the root may be written to.
    writer: Option<&'static Report>,
}

impl RememberedKey {
    /// `names` and `values` are as for [`KeyText::of_call`]. None unless the key is very large.
    pub(crate) fn new(
        names: Option<&[&str]>,
        values: &[u8],
        root: &'static Root,
        writer: Option<&'static Report>,
    ) -> Option<Self> {
        (values.len() >= WORTH_A_RECORD).then(|| {
            let [definition, values] = [DEFINITION.as_bytes(), values].map(blake3::hash);
            Self { root, record: format!("key {definition} {values} {names:?}").into(), writer }
        })
    }

    /// The key as its entry has it, if `label_of` finds that by its name; else what `render` gives.
    pub(crate) fn text(
        &self,
        label_of: impl FnOnce(&str) -> Option<Label>,
        render: impl FnOnce() -> KeyText,
    ) -> KeyText {
        let record = self.root.digests(&self.record, self.writer.is_some());
        let recalled = || {
            let (hash, name) = record.as_ref()?.split_first_chunk::<32>()?;
            let is_name = |it: &&str| it.len() == 40 && it.bytes().all(|it| it.is_ascii_hexdigit());
            let name = str::from_utf8(name).ok().filter(is_name)?;
            let label = label_of(name).filter(|it| blake3::hash(it.key.as_bytes()) == *hash)?;
            let outline = label.key_outline();
            let outline = outline.map(|text| Outline { text: text.into(), is_worth_storing: true });
            Some(KeyText { name: name.into(), text: label.key, outline })
        };
        recalled().unwrap_or_else(|| {
            let key = render();
            let new = [blake3::hash(key.text.as_bytes()).as_bytes(), key.name.as_bytes()].concat();
            if let Some(report) = self.writer.filter(|_| record.as_ref() != Some(&new)) {
                self.root.remember_digests(&self.record, &new, report);
            }
            key
        })
    }
}
