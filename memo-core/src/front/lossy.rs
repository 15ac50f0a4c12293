//! Detects lossy keys: arguments that serialize alike although their `Hash` tells them apart, as
//! when `#[serde(skip)]` hides a field. Only the expansion of a debug build calls this.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Deref,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use super::function::Function;
use crate::{
    call::Request,
    key::{hashed::Pass, keyed::Key},
    report::{Report, Warning},
};

const SLOTS: usize = 8192;
/// The bits of a slot that hold the arguments' hash. The other 40 identify the key.
const HASH_BITS: u64 = (1 << 24) - 1;

/// The arguments' hash for each recent key of one function: a direct-mapped table of 64 KiB, which
/// is allocated at the first check. A key whose slot another has taken is forgotten.
pub struct SeenHashes(OnceLock<Box<[AtomicU64]>>);

impl SeenHashes {
    /// An empty table.
    #[expect(clippy::new_without_default, reason = "only statics need one")]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Records `hash` for `key`. Returns true if the key last came with another hash.
    fn conflicts(&self, key: &[u8], hash: u64) -> bool {
        let slots = self.0.get_or_init(|| (0..SLOTS).map(|_| AtomicU64::new(0)).collect());
        let key = xxh3_128(key);
        let new = (key as u64 & !HASH_BITS) | (hash & HASH_BITS);
        let old = slots[(key >> 64) as usize % SLOTS].swap(new, Relaxed);
        (1..=HASH_BITS).contains(&(old ^ new))
    }
}

/// Collects the hashes of one call's arguments.
#[derive(Default)]
pub struct ArgumentHashes {
    hasher: DefaultHasher,
    names: Vec<&'static str>,
}

impl ArgumentHashes {
    pub fn add(&mut self, name: &'static str, hash: Option<u64>) {
        if let Some(hash) = hash {
            self.hasher.write_u64(hash);
            self.names.push(name);
        }
    }
}

impl Function {
    /// Warns if the finished key in `request` was last made from arguments with another hash.
    /// `hash_arguments` is a closure so that its locals stay out of a recursive function's frame.
    #[inline(never)]
    pub fn check_hashes(
        &self,
        function: &str,
        request: &Request,
        hash_arguments: &dyn Fn(&mut ArgumentHashes),
    ) {
        let mut hashes = ArgumentHashes::default();
        hash_arguments(&mut hashes);
        if !hashes.names.is_empty()
            && let Some(key) = request.key_identity()
            && self.seen_hashes.conflicts(&key, hashes.hasher.finish())
        {
            let names = hashes.names.join("` or `");
            Report::of(self.cache).warn(
                Warning::LossyKey,
                format_args!(
                    "two calls of `{function}` have one key, although their argument `{names}` differs by `Hash`, so one may get the other's value; `Serialize` hides a part of the argument, as `#[serde(skip)]` does, but `derive(Key)` counts every field: add `#[derive(memo::Key)]` to its type"
                ),
            );
        }
    }
}

/// `.memo_hash()` gives the hash of a value that is keyed by `Serialize` and is `Hash`, and none
/// for any other. It chooses by method lookup, as the probes in `probe` do.
pub fn hashable<T: ?Sized>(value: &T) -> IfKey<'_, T> {
    IfKey(IfHash(value))
}

pub struct IfKey<'a, T: ?Sized>(IfHash<'a, T>);
pub struct IfHash<'a, T: ?Sized>(&'a T);
pub struct Otherwise;

impl<T: Key + ?Sized> IfKey<'_, T> {
    /// A `Key` leaves out only what its author marked.
    pub fn memo_hash(&self) -> Option<u64> {
        None
    }
}

impl<T: Serialize + Hash + ?Sized> IfHash<'_, T> {
    pub fn memo_hash(&self) -> Option<u64> {
        // The hash sets and maps of `im` and `imbl` hash their items in iteration order, so equal
        // values can have different hashes.
        let name = std::any::type_name::<T>();
        if name.contains("::hash::set::") || name.contains("::hash::map::") {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        Pass::LossyKeyCheck.run(|| self.0.hash(&mut hasher));
        Some(hasher.finish())
    }
}

impl Otherwise {
    pub fn memo_hash(&self) -> Option<u64> {
        None
    }
}

impl<'a, T: ?Sized> Deref for IfKey<'a, T> {
    type Target = IfHash<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: ?Sized> Deref for IfHash<'_, T> {
    type Target = Otherwise;

    fn deref(&self) -> &Otherwise {
        &Otherwise
    }
}
