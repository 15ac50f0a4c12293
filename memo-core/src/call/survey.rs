//! What a process remembers of the changes that leave a namespace's results behind. `stop` finds them.

use std::{sync::OnceLock, time::Duration};

use serde_json::Value;

use crate::{
    runtime::clock::Time,
    store::{EntryId, Tier},
};

/// What one process has found out about one namespace.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) sample: OnceLock<Sample>,
    /// A change that the namespace shows as a whole.
    pub(super) general: OnceLock<Option<Change>>,
    /// The first change that one key has shown.
    pub(super) particular: OnceLock<Change>,
    /// Whether `MEMO_REFRESH` answers a stop, and so refreshes nothing.
    pub(super) starts_afresh: OnceLock<bool>,
}

#[derive(Clone)]
pub(super) struct Change {
    pub(super) what: String,
    pub(super) results: u64,
    /// How to keep the results.
    pub(super) cure: String,
}

#[derive(Default)]
pub(super) struct Sample {
    /// The smallest first.
    pub(super) entries: Vec<Sampled>,
    /// How many there are in all.
    pub(super) results: u64,
}

pub(super) struct Sampled {
    pub(super) tier: &'static dyn Tier,
    pub(super) id: EntryId,
    pub(super) len: u64,
    pub(super) created: Time,
    pub(super) took: Duration,
    pub(super) key: Option<Value>,
}
