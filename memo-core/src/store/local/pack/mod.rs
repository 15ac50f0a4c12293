//! Packs: files that each hold many small entries of one namespace, behind an index.
//!
//! An entry is always written loose, and a background thread moves it into a pack later. Three
//! rules keep a removed or replaced value from coming back, and none of them rests on a lock:
//!
//! 1. Whoever removes or replaces an entry overwrites its records with zeros, in every pack, and
//!    does so after changing the loose file. This *kills* the records.
//! 2. A new pack is first *staged*: removals reach it, but it serves no hit. Its writer then checks
//!    that the source of each record is still there, and only after that activates the pack.
//! 3. A source is deleted only once the pack that replaces it is active.
//!
//! So a removal either comes before the check, which notices it, or finds the staged pack.

mod entry;
mod format;
mod listing;
mod merging;
mod packing;
mod reader;
mod schedule;
mod set;
#[cfg(test)]
mod tests;
mod writer;

pub(super) use entry::open;
pub(super) use listing::{clear, count_entries, scan};
pub(super) use packing::{ReplacementLock, kill_hidden_by};
pub use schedule::{finish_packing, set_pack_thresholds};
pub(super) use schedule::{note_loose_hit, note_write};
pub(super) use set::{PackSet, kill};
#[cfg(feature = "__admin")]
pub(super) use {
    listing::damaged,
    packing::{Packer, may_need_packing},
};

use crate::store::{Auxiliary, Description, EntryId, entry::Codec};

/// An entry of this length or more stays loose.
const TOO_LONG: u64 = 16 << 10;

/// Whether the entries of such a namespace are moved into packs. Users open the paths of a
/// `DiskCache`'s, which has no code, and a checkpoint is soon replaced.
pub(super) fn is_packed(description: &Description) -> bool {
    description.code.is_some() && description.auxiliary != Some(Auxiliary::Checkpoints)
}

/// Whether it is worth looking for the entry in packs. A namespace whose description is lost may
/// have some.
pub(super) fn may_hold(id: &EntryId) -> bool {
    let description = &id.namespace.description;
    !id.is_array && (is_packed(description) || description.function.is_empty())
}

/// Whether an entry can do without a file of its own.
fn fits(codec: Codec, len: u64) -> bool {
    len < TOO_LONG && !matches!(codec, Codec::Npy | Codec::Archive)
}
