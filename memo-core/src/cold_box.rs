//! State that most calls never have.

use std::{
    mem::ManuallyDrop,
    ops::{Deref, DerefMut},
};

/// An optional box whose drop, when it is empty, is one inlined test. The compiler's own drop of
/// an `Option<Box<T>>` is a call, and a few of those were a fifth of a memory hit.
pub(crate) struct ColdBox<T>(ManuallyDrop<Option<Box<T>>>);

impl<T> Default for ColdBox<T> {
    #[inline(always)]
    fn default() -> Self {
        Self(ManuallyDrop::new(None))
    }
}

impl<T: Clone> Clone for ColdBox<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Drop for ColdBox<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn discard<T>(boxed: &mut Option<Box<T>>) {
            *boxed = None;
        }
        if self.0.is_some() {
            discard(&mut self.0);
        }
    }
}

impl<T> Deref for ColdBox<T> {
    type Target = Option<Box<T>>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for ColdBox<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
