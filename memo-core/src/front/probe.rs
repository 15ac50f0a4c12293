//! Lets an expansion choose by a written type, which a macro cannot inspect. Each probe derefs to
//! the next, and method lookup takes the first whose bounds hold. In generic code, that goes by
//! the declared bounds.

use std::{marker::PhantomData, ops::Deref, path::Path, time::Duration};

use serde::{Serialize, Serializer, de::DeserializeOwned};

use crate::{
    call::{
        Call,
        shape::{InOk, InOkSome, InSome, InSomeOk, Plain, Shape},
        typed::{self, Decoder, No, ResultType, Value, Yes},
    },
    key::keyed::{Key, Keyed},
    value::Equality,
};

macro_rules! chain {
    ($($outer:ty => $inner:ty, [$($generics:tt)*];)*) => {$(
        impl<$($generics)*> Deref for $outer {
            type Target = $inner;

            #[inline(always)]
            fn deref(&self) -> &$inner {
                &self.0
            }
        }
    )*};
}

chain! {
    AsKey<'a, T, F> => AsSerialize<'a, T, F>, ['a, T: ?Sized, F];
    AsSerialize<'a, T, F> => AsFallback<'a, T, F>, ['a, T: ?Sized, F];
    TwoLayers<R> => OneLayer<R>, [R];
    OneLayer<R> => NoLayer<R>, [R];
    AsPartialEq<V> => NoLayer<V>, [V];
    AsStorable<V> => NoLayer<V>, [V];
    AsSend<R, V> => NoLayer<V>, [R, V];
    AsClone<'a, T> => AsBorrow<'a, T>, ['a, T];
}

pub struct AsKey<'a, T: ?Sized, F>(AsSerialize<'a, T, F>);
pub struct AsSerialize<'a, T: ?Sized, F>(AsFallback<'a, T, F>);
pub struct AsFallback<'a, T: ?Sized, F>(&'a T, F);

/// `.part()` gives `value` as a part of a key: by `Key`, else by `Serialize`, else as `fallback`.
#[inline(always)]
pub fn argument<T: ?Sized, F>(value: &T, fallback: F) -> AsKey<'_, T, F> {
    AsKey(AsSerialize(AsFallback(value, fallback)))
}

impl<'a, T: Key + ?Sized, F> AsKey<'a, T, F> {
    #[inline(always)]
    pub fn part(&self) -> Keyed<'a, T> {
        Keyed(self.0.0.0)
    }
}

impl<'a, T: Serialize + ?Sized, F> AsSerialize<'a, T, F> {
    #[inline(always)]
    pub fn part(&self) -> &'a T {
        self.0.0
    }
}

impl<T: ?Sized, F> AsFallback<'_, T, F> {
    pub fn part(&self) -> FallbackPart<'_, F>
    where
        F: StandsFor<T>,
    {
        FallbackPart(&self.1)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be part of a key: it is neither `Serialize` nor `memo::Key`",
    label = "derive `memo::Key` or `Serialize` for its type, or leave it out with `skip`"
)]
pub trait StandsFor<T: ?Sized> {}

/// There is no fallback.
pub struct Nothing;

impl Serialize for Nothing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

pub struct FallbackPart<'a, F>(&'a F);

impl<F: Serialize> Serialize for FallbackPart<'_, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

pub struct TwoLayers<R>(OneLayer<R>);
pub struct OneLayer<R>(NoLayer<R>);
pub struct NoLayer<R>(PhantomData<fn() -> R>);

/// `.shape()` tells how `R` holds its value.
#[inline(always)]
pub fn result<R>() -> TwoLayers<R> {
    TwoLayers(OneLayer(NoLayer(PhantomData)))
}

macro_rules! shapes {
    ($(<$($generic:ident),*> $probe:ty => $shape:ty;)*) => {$(
        impl<$($generic),*> $probe {
            #[inline(always)]
            pub fn shape(&self) -> $shape {
                Default::default()
            }
        }
    )*};
}

shapes! {
    <T, E> TwoLayers<Result<Option<T>, E>> => InOkSome<T, E>;
    <T, E> TwoLayers<Option<Result<T, E>>> => InSomeOk<T, E>;
    <T, E> OneLayer<Result<T, E>> => InOk<T, E>;
    <T> OneLayer<Option<T>> => InSome<T>;
    <T> NoLayer<T> => Plain<T>;
}

#[diagnostic::on_unimplemented(
    message = "a `batch` function returns one result for each item, not `{Self}`",
    label = "return a `Vec<T>` or a `Result<Vec<T>, E>`"
)]
pub trait PerItem {
    type Item;
}

impl<T> PerItem for Vec<T> {
    type Item = T;
}

impl<T, E> PerItem for Result<Vec<T>, E> {
    type Item = T;
}

/// As [`result`], for one item of a batch's result.
pub fn item<R: PerItem>() -> TwoLayers<R::Item> {
    result()
}

pub struct EachResult<S, O>(S, PhantomData<fn() -> O>);

/// `.require_clone()` gives back the shape of a batch's results, if they are `Clone`. It is a
/// method because after a failed method lookup, the compiler reports nothing that follows from it.
pub fn each<S: Shape>(shape: S) -> EachResult<S, S::Output> {
    EachResult(shape, PhantomData)
}

impl<S, O: Clone> EachResult<S, O> {
    pub fn require_clone(self) -> S {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept in memory: it must be `Clone + Send + Sync`",
    label = "derive `Clone` for it, or return it in an `Arc`; use `Arc` in place of any `Rc`",
    note = "each hit clones the value, and any thread may get it"
)]
pub trait MemoryValue {}

#[diagnostic::do_not_recommend]
impl<V: Clone + Send + Sync + 'static> MemoryValue for V {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored on disk: it must be `Serialize + DeserializeOwned`",
    label = "derive `serde::Serialize` and `serde::Deserialize` for it, or remove `disk`"
)]
pub trait DiskValue {}

#[diagnostic::do_not_recommend]
impl<V: Serialize + DeserializeOwned + 'static> DiskValue for V {}

/// Compiles only for a result whose value can be kept in memory.
#[inline(always)]
pub fn require_memory(_: &impl Shape<Value: MemoryValue>) {}

/// Compiles only for a result whose value can be stored on disk.
#[inline(always)]
pub fn require_disk(_: &impl Shape<Value: DiskValue>) {}

pub struct AsStorable<V>(NoLayer<V>);

/// `.memo_memory()` and `.memo_disk()` give `Yes` for a value that fits the tier. For any other
/// they give `No`, so that the error from `require_memory` or `require_disk` is the only one.
#[inline(always)]
pub fn tiers<S: Shape>(_: &S) -> AsStorable<S::Value> {
    AsStorable(NoLayer(PhantomData))
}

impl<V: MemoryValue> AsStorable<V> {
    #[inline(always)]
    pub fn memo_memory(&self) -> Yes {
        Yes
    }
}

impl<V: DiskValue> AsStorable<V> {
    #[inline(always)]
    pub fn memo_disk(&self) -> Yes {
        Yes
    }
}

impl<V> NoLayer<V> {
    pub fn memo_memory(&self) -> No {
        No
    }

    pub fn memo_disk(&self) -> No {
        No
    }
}

pub struct AsPartialEq<V>(NoLayer<V>);

/// `.equality()` gives the comparison of the call's values, if their type has one.
pub fn value<R: ResultType>(_: &Call<R>) -> AsPartialEq<Value<R>> {
    AsPartialEq(NoLayer(PhantomData))
}

impl<V: PartialEq> AsPartialEq<V> {
    pub fn equality(&self) -> Equality<V> {
        Some(V::eq)
    }
}

impl<V> NoLayer<V> {
    pub fn equality(&self) -> Equality<V> {
        None
    }
}

pub struct AsSend<R, V>(NoLayer<V>, PhantomData<fn() -> R>);

/// `.memo_decoder()` gives a function that decodes the call's values on another thread, if they
/// can be sent back from there.
pub fn sendable<R: ResultType>(_: &Call<R>) -> AsSend<R, Value<R>> {
    AsSend(NoLayer(PhantomData), PhantomData)
}

impl<R: ResultType<Shape: Shape<Value = V>>, V: Send + 'static> AsSend<R, V> {
    pub fn memo_decoder(&self) -> Option<Decoder> {
        Some(typed::decode_boxed::<R>)
    }
}

impl<V> NoLayer<V> {
    pub fn memo_decoder(&self) -> Option<Decoder> {
        None
    }
}

pub struct AsClone<'a, T>(AsBorrow<'a, T>);
pub struct AsBorrow<'a, T>(&'a T);

/// `.take()` gives a clone of `value`, or failing that the reference.
pub fn copy<T>(value: &T) -> AsClone<'_, T> {
    AsClone(AsBorrow(value))
}

impl<T: Clone> AsClone<'_, T> {
    pub fn take(&self) -> T {
        self.0.0.clone()
    }
}

impl<'a, T> AsBorrow<'a, T> {
    pub fn take(&self) -> &'a T {
        self.0
    }
}

/// Returning this first tells an `async` block its type, so that `?` and `return` work in it.
#[inline(always)]
pub fn never<R>() -> Option<R> {
    None
}

/// Calls a `ttl_from` closure, which gets its argument's type from here.
pub fn own_ttl<V>(value: &V, ttl_from: impl FnOnce(&V) -> Duration) -> Option<Duration> {
    Some(ttl_from(value))
}

pub fn as_path(path: &(impl AsRef<Path> + ?Sized)) -> &Path {
    path.as_ref()
}
