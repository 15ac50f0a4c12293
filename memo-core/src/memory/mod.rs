//! The memory tier: a table of typed values for each function.

mod key;
mod lock;
#[cfg(shuttle)]
mod model;
mod order;
mod shared;
mod table;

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
        Meta { created, aged_from, took_micros, has_dependencies, is_none: self.value.is_none() }
    }
}
