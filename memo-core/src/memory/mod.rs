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
}

impl Cached {
    #[inline(always)]
    pub(crate) fn meta(&self) -> Meta {
        Meta { created: self.created, took_micros: self.took_micros, is_none: self.value.is_none() }
    }
}
