//! What an entry keeps of its dependencies.
//!
//! A short list stands in the entry. A long one is a [`Bundle`], which is stored once, under its
//! digest, and which callers refer to. So a deep recursion takes linear space.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak, atomic::AtomicBool},
    time::Duration,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use super::{dependency::Dependency, digests::Digest};
use crate::{
    runtime::{
        self,
        clock::{self, Time},
        sync::Mutex,
    },
    store::entry::{Fault, Field, Label},
};

/// A list with more items, or more bytes, becomes a bundle.
const MOST_ITEMS: usize = 8;
const MOST_BYTES: usize = 900;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Item {
    One(Arc<Dependency>),
    Many(#[serde(serialize_with = "Bundle::write", deserialize_with = "Bundle::read")] Arc<Bundle>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The time from which the `ttl` counts, where a callee's age puts that before the creation.
    #[serde(skip)]
    pub(crate) aged_from: Option<Time>,
    /// What `ttl_from` said of the value.
    #[serde(skip)]
    pub(crate) own_ttl: Option<Duration>,
    /// What callers depend on too.
    pub(super) shared: Vec<Item>,
    /// The function's own outputs, by position, and its secret variables.
    pub(super) own: Vec<Item>,
    pub(super) output_count: u32,
    /// The attachment that holds the outputs, under `restore`.
    pub(super) archive: Option<Digest>,
}

impl Record {
    pub(crate) fn has_dependencies(&self) -> bool {
        !(self.shared.is_empty() && self.own.is_empty())
    }

    pub(super) fn items(&self) -> impl DoubleEndedIterator<Item = &Item> {
        self.shared.iter().chain(&self.own)
    }

    /// None for an entry that has no dependencies, no callee's age and no `ttl` of its own.
    pub(crate) fn read(label: &Label) -> Result<Option<Arc<Self>>, Fault> {
        let (stored, aged_from) = (label.extras.get(&Field::Dependencies), label.aged_from());
        let record = stored.map(|bytes| decode::<Self>(bytes).ok_or(Fault::Newer)).transpose()?;
        let own_ttl = label.own_ttl();
        Ok((record.is_some() || aged_from.is_some() || own_ttl.is_some())
            .then(|| Arc::new(Self { aged_from, own_ttl, ..record.unwrap_or_default() })))
    }

    pub(crate) fn write(&self, label: &mut Label) {
        label.extras.extend(self.has_dependencies().then(|| (Field::Dependencies, encode(self))));
        label
            .extras
            .extend(self.aged_from.map(|time| (Field::AgedFrom, time.0.to_le_bytes().into())));
        let own_ttl = self.own_ttl.map(|ttl| clock::nanos(ttl).to_le_bytes());
        label.extras.extend(own_ttl.map(|nanos| (Field::OwnTtl, nanos.into())));
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).unwrap_or_default()
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<{ 1 << 30 }>();
    bincode::serde::decode_from_slice(bytes, config).ok().map(|(value, _)| value)
}

/// The items if they are few, else one bundle of them.
pub(super) fn shortened(items: Vec<Item>) -> Vec<Item> {
    if is_short(&items) { items } else { vec![Item::Many(Bundle::of(items))] }
}

pub(super) fn is_short(items: &[Item]) -> bool {
    items.len() <= MOST_ITEMS && encode(&items).len() <= MOST_BYTES
}

pub(super) struct Bundle {
    pub(super) digest: Digest,
    /// Read when they are first needed.
    pub(super) items: OnceLock<Vec<Item>>,
    /// What was found changed in it or below it the last time. A recursion that misses at every
    /// level looks here first, and so finds each change once.
    pub(super) last_change: Mutex<Option<Arc<Dependency>>>,
    /// Whether a bundle below it was found missing, so that its being stored proves nothing.
    pub(super) is_incomplete: AtomicBool,
}

/// The bundles that this process has in use, and how many there were after the last clean-up.
#[derive(Default)]
struct Bundles(Mutex<(HashMap<Digest, Weak<Bundle>>, usize)>);

impl runtime::Service for Bundles {}

impl Bundle {
    pub(super) fn of(items: Vec<Item>) -> Arc<Self> {
        let bundle = Self::named(super::digests::of_bytes(&encode(&items)));
        for pair in bundle.items.set(items).err().iter().flatten().zip(bundle.loaded()) {
            if let (Item::One(later), Item::One(known)) = pair {
                known.renew_from(later);
            }
        }
        bundle
    }

    fn named(digest: Digest) -> Arc<Self> {
        let (known, live) = &mut *runtime::service::<Bundles>().0.lock();
        if known.len() > 2 * *live + 1024 {
            known.retain(|_, bundle| bundle.strong_count() > 0);
            *live = known.len();
        }
        let place = known.entry(digest).or_default();
        place.upgrade().unwrap_or_else(|| {
            let (items, last_change, is_incomplete) = Default::default();
            let bundle = Arc::new(Self { digest, items, last_change, is_incomplete });
            *place = Arc::downgrade(&bundle);
            bundle
        })
    }

    pub(super) fn loaded(&self) -> &[Item] {
        self.items.get().map_or(&[], Vec::as_slice)
    }

    fn write<S: Serializer>(bundle: &Arc<Self>, serializer: S) -> Result<S::Ok, S::Error> {
        bundle.digest.serialize(serializer)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Self>, D::Error> {
        Digest::deserialize(deserializer).map(Self::named)
    }
}

/// A loop, since a chain of bundles is as long as a recursion is deep.
impl Drop for Bundle {
    fn drop(&mut self) {
        let mut items = self.items.take().unwrap_or_default();
        while let Some(item) = items.pop() {
            if let Item::Many(bundle) = item {
                items.extend(
                    Arc::into_inner(bundle)
                        .and_then(|mut last| last.items.take())
                        .into_iter()
                        .flatten(),
                );
            }
        }
    }
}

/// The dependencies in `items` and in their bundles down to `depth`, and the bundles below that.
pub(super) fn flatten(items: &[Item], depth: usize) -> (Vec<Arc<Dependency>>, Vec<Item>) {
    let (mut flat, mut deeper, mut seen) = (Vec::new(), Vec::new(), foldhash::HashSet::default());
    let mut open = vec![items.iter()];
    while let Some(next) = open.last_mut().map(Iterator::next) {
        match next {
            None => drop(open.pop()),
            Some(Item::One(dependency)) => flat.push(dependency.clone()),
            Some(Item::Many(bundle)) if !seen.insert(bundle.digest) => {}
            Some(Item::Many(bundle)) if open.len() <= depth => open.push(bundle.loaded().iter()),
            Some(bundle) => deeper.push(bundle.clone()),
        }
    }
    (flat, deeper)
}
