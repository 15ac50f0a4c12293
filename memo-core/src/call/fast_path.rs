//! The fast path: a hit in memory, before any `Call` is made.

use std::{marker::PhantomData, time::Duration};

use super::{
    hit,
    single::Call,
    source::Source,
    typed::{Output, ResultType},
};
use crate::{key::Small, policy::Policy};

/// A source, with the type of its results.
pub struct Callee<R>(&'static Source, PhantomData<fn() -> R>);

impl<R: ResultType> Callee<R> {
    #[inline(always)]
    pub(crate) fn new(source: &'static Source) -> Self {
        Self(source, PhantomData)
    }

    pub fn call(&self) -> Call<R> {
        Call::new(self.0)
    }

    /// The value that memory has under a small key. It is only for
    /// calls whose options, but for a `ttl`, neither add to the key nor can refuse a value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn recall(
        &self,
        ttl: Option<Duration>,
        write: impl FnOnce(&mut Small<'_>),
    ) -> Option<Output<R>> {
        let mut room = [0; _];
        let mut key = Small::new(&mut room, self.0.prefix(0));
        write(&mut key);
        match *key.words()? {
            // With a length that is a constant, hashing and comparing have no loops.
            [prefix, only] => Self::find(self.0, ttl, [prefix, only]),
            // The copy spares an integer of any size the room.
            [prefix, low, high] => Self::find_any(self.0, ttl, &[prefix, low, high]),
            ref words => Self::find_any(self.0, ttl, words),
        }
    }

    #[inline(never)]
    fn find_any(source: &Source, ttl: Option<Duration>, key: &[u64]) -> Option<Output<R>> {
        Self::find(source, ttl, key)
    }

    #[inline(always)]
    fn find(source: &Source, ttl: Option<Duration>, key: impl AsRef<[u64]>) -> Option<Output<R>> {
        hit::recall::<R>(source, key, &Policy { ttl, ..Policy::default() }, |_| true, None).ok()
    }
}
