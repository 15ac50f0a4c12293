//! The state of the process.

pub(crate) mod clock;
pub(crate) mod thread_slot;
