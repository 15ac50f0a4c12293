//! How a declared result holds its value: as it is, or inside `Ok`, `Some` or both.

use std::marker::PhantomData;

use crate::memory::Shared;

pub trait Shape {
    type Output;
    /// What is stored, and what predicates see.
    type Value;

    /// The value, or a `None`, or else the failure.
    fn split(output: Self::Output) -> Result<Option<Self::Value>, Self::Output>;

    /// The inverse of `split`. A shape that has no `None` makes nothing of one.
    fn join(value: Option<Self::Value>) -> Option<Self::Output>;

    /// The copy of a failure's error that memory should keep, if any.
    fn share_failure(_: &Self::Output) -> Option<Shared> {
        None
    }

    /// The inverse of `share_failure`.
    fn recall_failure(_: &Shared) -> Option<Self::Output> {
        None
    }
}

#[diagnostic::on_unimplemented(
    message = "`stale_if_error` needs a function that returns a `Result`",
    label = "return a `Result`, or remove this option"
)]
pub trait Fallible {}

/// Compiles only for a result that can be a failure.
#[inline(always)]
pub fn fallible(_: impl Fallible) {}

macro_rules! shapes {
    ($($name:ident<T $(, $error:ident)?> for $output:ty { $split:expr, $join:expr })*) => {$(
        pub struct $name<T $(, $error)?>(PhantomData<fn() -> $output>);

        impl<T $(, $error)?> Default for $name<T $(, $error)?> {
            #[inline]
            fn default() -> Self {
                Self(PhantomData)
            }
        }

        impl<T $(, $error)?> Shape for $name<T $(, $error)?> {
            type Output = $output;
            type Value = T;

            #[inline]
            fn split(output: $output) -> Result<Option<T>, $output> {
                let split: fn($output) -> Result<Option<T>, $output> = $split;
                split(output)
            }

            #[inline]
            fn join(value: Option<T>) -> Option<$output> {
                let join: fn(Option<T>) -> Option<$output> = $join;
                join(value)
            }
        }

        $(#[diagnostic::do_not_recommend] impl<T, $error> Fallible for $name<T, $error> {})?
    )*};
}

shapes! {
    Plain<T> for T { |value| Ok(Some(value)), |value| value }
    InSome<T> for Option<T> { Ok, Some }
    InOk<T, E> for Result<T, E> { |output| output.map(Some).map_err(Err), |value| value.map(Ok) }
    InOkSome<T, E> for Result<Option<T>, E> { |output| output.map_err(Err), |value| Some(Ok(value)) }
    InSomeOk<T, E> for Option<Result<T, E>> {
        |output| output.transpose().map_err(|error| Some(Err(error))),
        |value| Some(value.map(Ok))
    }
}

/// Puts back together what `S::split` took apart.
pub(super) fn rejoin<S: Shape>(value: Option<S::Value>) -> S::Output {
    S::join(value).expect("a shape joins what it has split")
}
