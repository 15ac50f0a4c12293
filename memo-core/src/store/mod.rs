//! Where entries live, as bytes: nothing here knows a Rust type.

pub(crate) mod entry;
pub(crate) mod local;
pub(crate) mod remote;
