//! The memory tier: a table of typed values for each function.

mod entries;
mod eviction;
mod expiry;
mod key;
mod lock;
#[cfg(shuttle)]
mod model;
mod shared;
mod slab;
mod table;

use std::time::Duration;

use crate::{runtime::clock::Time, store::Meta};
pub(crate) use key::{OwnedWords, short_key};
pub(crate) use shared::Shared;
pub(crate) use table::Table;

/// A result in memory.
#[derive(Clone)]
pub(crate) struct Cached {
    /// None for a stored `None`.
    pub(crate) value: Option<Shared>,
    pub(crate) created: Time,
    pub(crate) took_micros: u64,
    /// None for a result that depends on nothing beyond its key.
    pub(crate) record: Option<std::sync::Arc<crate::deps::Record>>,
}

impl Cached {
    #[inline(always)]
    pub(crate) fn meta(&self) -> Meta {
        let (created, took_micros, record) =
            (self.created, self.took_micros, self.record.as_deref());
        let aged_from = record.and_then(|record| record.aged_from).unwrap_or(created);
        let has_dependencies = record.is_some_and(|record| record.has_dependencies());
        let own_ttl = record.and_then(|record| record.own_ttl);
        Meta {
            created,
            aged_from,
            own_ttl,
            took_micros,
            has_dependencies,
            is_none: self.value.is_none(),
        }
    }
}

/// What a table may keep.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub(crate) max_entries: Option<usize>,
    pub(crate) max_bytes: Option<u64>,
    pub(crate) idle: Option<Duration>,
}

impl Limits {
    fn is_bounded(&self) -> bool {
        self.max_entries.is_some() || self.max_bytes.is_some()
    }

    fn holds(&self, entries: usize, weight: u128) -> bool {
        self.max_entries.is_none_or(|most| entries <= most)
            && self.max_bytes.is_none_or(|most| weight <= most.into())
    }

    /// Whether an empty table would keep a value of this weight.
    fn admits(&self, weight: u64) -> bool {
        self.holds(1, weight.into())
    }
}
