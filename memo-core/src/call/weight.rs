//! The weight of a value in memory, for `max_bytes`.

use std::{any::Any, sync::Arc};

use crate::memory::Shared;

/// The user's `weigh`, without the value's type.
#[derive(Clone)]
pub struct Weigher(Arc<Weigh>);

type Weigh = dyn Fn(&Shared) -> Option<u64> + Send + Sync;

impl Weigher {
    pub(super) fn new<V: Any>(weigh: fn(&V) -> u64) -> Self {
        Self(Arc::new(move |shared| shared.get().map(weigh)))
    }

    pub(super) fn weigh(&self, value: &Shared) -> u64 {
        self.0(value).unwrap_or(u64::MAX)
    }
}

#[diagnostic::on_unimplemented(
    message = "a number of bytes is an integer, not `{Self}`",
    label = "give a `usize` or a `u64`"
)]
pub trait Bytes: TryInto<u64> {}

#[diagnostic::do_not_recommend]
impl<N: TryInto<u64>> Bytes for N {}

/// None for a number that is negative, or too large.
#[inline(always)]
pub fn bytes(count: impl Bytes) -> Option<u64> {
    count.try_into().ok()
}

/// What `weigh` says of the value. A value with no sensible weight is too heavy to keep.
pub fn weight<V, N: Bytes>(value: &V, weigh: impl FnOnce(&V) -> N) -> u64 {
    bytes(weigh(value)).unwrap_or(u64::MAX)
}
