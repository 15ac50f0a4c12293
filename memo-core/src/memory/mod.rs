//! The memory tier: a table of typed values for each function.

mod key;
mod lock;
mod order;
mod shared;
mod table;

use crate::runtime::clock::Time;
pub(crate) use key::{OwnedWords, short_key};
pub(crate) use shared::Shared;
pub(crate) use table::Table;

/// A result in memory.
#[derive(Clone)]
pub(crate) struct Record {
    /// None for a stored `None`.
    pub(crate) value: Option<Shared>,
    pub(crate) created: Time,
    pub(crate) took_micros: u64,
}
