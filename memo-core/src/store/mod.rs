//! Where entries live, as bytes: nothing here knows a Rust type.
//!
//! A [`Tier`] keeps entries by [`EntryId`], and its [`Locks`] keep its users from computing one key
//! at the same time. There are two: a root on the `local` disk, and the `remote`.

pub(crate) mod decisions;
pub(crate) mod entry;
mod id;
pub(crate) mod local;
pub(crate) mod locks;
mod names;
mod namespace;
pub(crate) mod remote;
pub(crate) mod tier;

pub(crate) use entry::Meta;
pub(crate) use id::EntryId;
pub(crate) use locks::Locks;
pub(crate) use names::{HEX_DIGITS, VERSION, check_cache_name, hex};
pub(crate) use namespace::{Auxiliary, Callee, Description, Namespace};
pub(crate) use tier::Tier;
