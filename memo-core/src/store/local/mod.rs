//! The disk tier: nothing but files, renames and advisory locks, any of which may vanish at any
//! time. A [`Root`] holds caches, a cache holds [`Folder`]s, one for each namespace, and a
//! `Slot` is the place of one entry in a folder.

mod age;
pub(crate) mod bytes;
mod claim;
mod cycle;
pub(crate) mod evict;
pub(crate) mod file;
mod histogram;
mod holder;
pub(crate) mod layout;
pub(crate) mod namespace;
mod root;
mod slot;
pub(crate) mod space;
pub(crate) mod sweep;
mod tier;
mod upkeep;

pub(crate) use layout::VERSION;
pub(crate) use namespace::Folder;
pub(crate) use root::Root;
