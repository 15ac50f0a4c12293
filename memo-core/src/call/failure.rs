//! `cache_err`: a shape whose `Err` can be kept in memory.

use std::{any::Any, marker::PhantomData, ops::Deref};

use super::shape::{InOk, InOkSome, InSomeOk, Shape};
use crate::memory::Shared;

#[diagnostic::on_unimplemented(
    message = "`cache_err` needs a `Result` whose error is `Clone + Send + Sync + 'static`",
    label = "return a `Result`, for a batch one for each item, and derive `Clone` for its error or put it in an `Arc`"
)]
pub trait HasCloneableError: Shape {
    type Error: Any + Clone + Send + Sync;

    fn error(output: &Self::Output) -> Option<&Self::Error>;

    fn fail(error: Self::Error) -> Self::Output;
}

macro_rules! errors {
    ($($shape:ident { |$output:ident| $result:expr, $wrap:expr })*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, E: Any + Clone + Send + Sync> HasCloneableError for $shape<T, E> {
            type Error = E;

            fn error($output: &Self::Output) -> Option<&E> {
                $result.as_ref().err()
            }

            fn fail(error: E) -> Self::Output {
                $wrap(Err(error))
            }
        }
    )*};
}

errors! {
    InOk { |output| output, std::convert::identity }
    InOkSome { |output| output, std::convert::identity }
    InSomeOk { |output| output.as_ref()?, Some }
}

pub struct KeepsErrors<S>(PhantomData<S>);

impl<S: HasCloneableError> Shape for KeepsErrors<S> {
    type Output = S::Output;
    type Value = S::Value;

    #[inline]
    fn split(output: S::Output) -> Result<Option<S::Value>, S::Output> {
        S::split(output)
    }

    #[inline]
    fn join(value: Option<S::Value>) -> Option<S::Output> {
        S::join(value)
    }

    fn share_failure(failure: &S::Output) -> Option<Shared> {
        S::error(failure).map(Shared::new)
    }

    fn recall_failure(error: &Shared) -> Option<S::Output> {
        error.get().cloned().map(S::fail)
    }
}

/// Compiles only for a shape whose errors can be kept.
#[inline(always)]
pub fn require_cloneable_error(_: &impl HasCloneableError) {}

pub struct IfCloneable<S>(Otherwise<S>);
pub struct Otherwise<S>(PhantomData<S>);

/// `.memo_shape()` gives the shape that keeps errors. Where there is none, it gives the plain one,
/// so that the error from `require_cloneable_error` is the only one.
#[inline(always)]
pub fn keeping_errors<S>(_: &S) -> IfCloneable<S> {
    IfCloneable(Otherwise(PhantomData))
}

impl<S: HasCloneableError> IfCloneable<S> {
    #[inline(always)]
    pub fn memo_shape(&self) -> KeepsErrors<S> {
        KeepsErrors(PhantomData)
    }
}

impl<S: Default> Otherwise<S> {
    pub fn memo_shape(&self) -> S {
        S::default()
    }
}

impl<S> Deref for IfCloneable<S> {
    type Target = Otherwise<S>;

    fn deref(&self) -> &Otherwise<S> {
        &self.0
    }
}
