//! Finds the key that had a call's arguments when its input files or variables were different. A
//! sample of a large cache would rarely hold it, so keys with inputs are noted by their arguments.

use std::collections::HashMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{difference, subject::Subject};
use crate::{
    key::{ENV, FILES, outline},
    runtime::{self, sync::Mutex},
    store::{EntryId, local::Root},
};

/// How much text `KeysInMemory` holds before it starts afresh.
const MOST_BYTES: usize = 32 << 20;

/// A hash of a key's text or outline without its files and variables. None if it has neither.
pub(super) fn hash_of_arguments(key: &str, seed: u64) -> Option<u64> {
    // Their names sort before any argument's.
    let mut fields = difference::fields(key.starts_with("{\"$").then_some(key)?)?;
    [FILES, ENV].map(|name| fields.remove(name)).iter().find(|it| it.is_some())?;
    Some(fields.into_iter().fold(seed, |hash, (name, value)| {
        let hash = xxh3_64_with_seed(name.as_bytes(), hash);
        xxh3_64_with_seed(&outline::hash_of(value).to_le_bytes(), hash)
    }))
}

/// Notes a stored entry under the arguments in `key`. This is done at any log level, since the run
/// that asks for reasons is usually a later one.
pub(crate) fn leave_hint(root: &Root, id: &EntryId, key: &str) {
    if let Some(hash) = hash_of_arguments(key, id.namespace.signature) {
        root.leave_hint(hash, id);
    }
}

/// The same for functions without a disk, while misses are logged.
#[derive(Default)]
pub(super) struct KeysInMemory(Mutex<Keys>);

#[derive(Default)]
struct Keys {
    by_arguments: HashMap<u64, Box<str>>,
    bytes: usize,
}

impl runtime::Service for KeysInMemory {}

impl KeysInMemory {
    fn hash(subject: &Subject, namespace: &[u8], key: &str) -> Option<u64> {
        hash_of_arguments(key, xxh3_64(namespace) ^ subject.id() as u64)
    }

    pub(super) fn remember(subject: &Subject, namespace: &[u8], key: &str) {
        let Some(hash) = Self::hash(subject, namespace, key) else { return };
        let mut keys = runtime::service::<Self>().0.lock();
        if keys.bytes > MOST_BYTES {
            *keys = Keys::default();
        }
        let replaced = keys.by_arguments.insert(hash, key.into());
        keys.bytes = keys.bytes + key.len() - replaced.map_or(0, |old| old.len());
    }

    pub(super) fn with_earlier_inputs(
        subject: &Subject,
        namespace: &[u8],
        key: &str,
    ) -> Option<String> {
        let hash = Self::hash(subject, namespace, key)?;
        runtime::service::<Self>().0.lock().by_arguments.get(&hash).map(|key| key.to_string())
    }
}
