//! All that needs a result's Rust type: copying its value in and out of memory, and encoding it.

use std::{any::Any, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::{shape::Shape, weight::Weigher};
use crate::{
    deps::Record,
    memory::{Cached, Shared},
    policy::Policy,
    report::{Miss, Unstored},
    store::{
        Meta,
        entry::{Encoded, Entry},
    },
    value::{self, Coding, Equality},
};

/// The tier is used.
pub struct Yes;
/// The tier is not used, and asks nothing of the value.
pub struct No;

pub trait InMemory<V> {
    const IS_USED: bool = false;

    fn share(_: &V) -> Option<Shared> {
        None
    }

    fn recall(_: &Shared) -> Option<V> {
        None
    }

    fn weigher(_: fn(&V) -> u64) -> Option<Weigher> {
        None
    }
}

impl<V> InMemory<V> for No {}

impl<V: Clone + Send + Sync + 'static> InMemory<V> for Yes {
    const IS_USED: bool = true;

    fn share(value: &V) -> Option<Shared> {
        Some(Shared::new(value))
    }

    #[inline(always)]
    fn recall(shared: &Shared) -> Option<V> {
        shared.get().cloned()
    }

    fn weigher(weigh: fn(&V) -> u64) -> Option<Weigher> {
        Some(Weigher::new(weigh))
    }
}

pub trait OnDisk<V> {
    const IS_USED: bool = false;

    fn is_array() -> bool {
        false
    }

    fn encode(_: Option<&V>, _: Equality<V>, _: Coding) -> Option<Result<Encoded, String>> {
        None
    }

    fn decode(_: &Entry, _: Coding) -> Option<V> {
        None
    }

    /// Whether the function's `codec` wrote the entry, so that it must be able to read it.
    fn is_of_own_codec(_: &Entry, _: Coding) -> bool {
        false
    }

    /// Takes back the value that a [`Decoder`] has boxed.
    fn unbox(_: Box<dyn Any + Send>) -> Option<V> {
        None
    }
}

impl<V> OnDisk<V> for No {}

impl<V: Serialize + DeserializeOwned + 'static> OnDisk<V> for Yes {
    const IS_USED: bool = true;

    fn is_array() -> bool {
        value::is_array::<V>()
    }

    fn encode(
        value: Option<&V>,
        equal: Equality<V>,
        coding: Coding,
    ) -> Option<Result<Encoded, String>> {
        Some(
            value
                .map_or_else(|| Ok(Encoded::none()), |v| value::encode(v, equal, coding.scratch())),
        )
    }

    fn decode(entry: &Entry, coding: Coding) -> Option<V> {
        value::decode(entry, coding.salt)
    }

    fn unbox(value: Box<dyn Any + Send>) -> Option<V> {
        value.downcast().ok().map(|value| *value)
    }
}

/// A result's shape with its two tiers.
pub trait ResultType {
    type Shape: Shape;
    type Memory: InMemory<Value<Self>>;
    type Disk: OnDisk<Value<Self>>;
}

impl<S: Shape, M: InMemory<S::Value>, D: OnDisk<S::Value>> ResultType for (S, M, D) {
    type Shape = S;
    type Memory = M;
    type Disk = D;
}

pub type Value<R> = <<R as ResultType>::Shape as Shape>::Value;
pub type Output<R> = <<R as ResultType>::Shape as Shape>::Output;

/// Why a fresh value does not answer a call. Unlike a `Miss`, it fits in a register.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Invalid,
    OtherType,
    CodecFailed,
}

impl From<Refusal> for Miss {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid => Self::Invalid,
            Refusal::CodecFailed => Self::CodecFailed,
            Refusal::OtherType => Self::TypeChanged,
        }
    }
}

/// The caller's result for a stored value, or for a stored `None`.
#[inline(always)]
fn admit<R: ResultType>(
    value: Option<Value<R>>,
    valid: impl Fn(&Value<R>) -> bool,
) -> Result<Output<R>, Refusal> {
    match &value {
        Some(value) if !valid(value) => Err(Refusal::Invalid),
        _ => R::Shape::join(value).ok_or(Refusal::OtherType),
    }
}

#[inline(always)]
fn cloned<R: ResultType>(shared: Option<&Shared>) -> Result<Option<Value<R>>, Refusal> {
    shared.map(|shared| R::Memory::recall(shared).ok_or(Refusal::OtherType)).transpose()
}

/// What a hit in memory takes while it has the table's lock.
pub(super) enum Taken<R: ResultType> {
    Value(Option<Value<R>>),
    Shared(Option<Shared>),
}

impl<R: ResultType> Taken<R> {
    /// An `Arc`, or a small value that owns nothing, is cloned under the lock. Any other is cloned
    /// outside it, since that may take long or call the cache.
    #[inline(always)]
    pub(super) fn from(shared: Option<&Shared>) -> Option<Self> {
        let is_quick = !std::mem::needs_drop::<Value<R>>() && size_of::<Value<R>>() <= 256
            || std::any::type_name::<Value<R>>().starts_with("alloc::sync::Arc<");
        if is_quick {
            cloned::<R>(shared).ok().map(Self::Value)
        } else {
            Some(Self::Shared(shared.cloned()))
        }
    }

    #[inline(always)]
    pub(super) fn admit(self, valid: impl Fn(&Value<R>) -> bool) -> Result<Output<R>, Refusal> {
        let value = match self {
            Self::Value(value) => value,
            Self::Shared(shared) => cloned::<R>(shared.as_ref())?,
        };
        admit::<R>(value, valid)
    }
}

/// A stored result that may answer a call.
pub(super) struct Candidate {
    pub(super) meta: Meta,
    pub(super) record: Option<Arc<Record>>,
    pub(super) form: Form,
}

pub(super) enum Form {
    Memory(Option<Shared>),
    /// An error that `cache_err` has kept.
    Failure(Shared),
    /// With its value, if that was decoded where the entry was read.
    Entry(Box<Entry>, Option<Decoded>),
}

impl From<Cached> for Candidate {
    fn from(cached: Cached) -> Self {
        Self { meta: cached.meta(), record: cached.record, form: Form::Memory(cached.value) }
    }
}

/// A value, and the copy of it that memory should keep.
pub struct Decoded(Box<dyn Any + Send>, Option<Shared>);

/// Decodes an entry, for a task that must not spend its executor's time on that.
pub type Decoder = fn(&Entry, Coding) -> Option<Decoded>;

pub(crate) fn decode_boxed<R: ResultType>(entry: &Entry, coding: Coding) -> Option<Decoded>
where
    Value<R>: Send + 'static,
{
    let value = R::Disk::decode(entry, coding)?;
    let shared = R::Memory::share(&value);
    Some(Decoded(Box::new(value), shared))
}

/// The caller's result, and for a value from a tier the copy that memory should keep.
pub(super) fn accept<R: ResultType>(
    candidate: &mut Candidate,
    coding: Coding,
    valid: impl Fn(&Value<R>) -> bool,
) -> Result<(Output<R>, Option<Shared>), Refusal> {
    let (value, shared) = match &mut candidate.form {
        Form::Memory(shared) => (cloned::<R>(shared.as_ref())?, None),
        Form::Failure(error) => {
            return Ok((R::Shape::recall_failure(error).ok_or(Refusal::OtherType)?, None));
        }
        Form::Entry(..) if candidate.meta.is_none => (None, None),
        Form::Entry(entry, decoded) => {
            let (value, shared) = match decoded.take() {
                Some(Decoded(value, shared)) => (R::Disk::unbox(value), shared),
                None => (R::Disk::decode(entry, coding), None),
            };
            let value = value.ok_or_else(|| {
                if R::Disk::is_of_own_codec(entry, coding) {
                    Refusal::CodecFailed
                } else {
                    Refusal::OtherType
                }
            })?;
            let shared = shared.or_else(|| R::Memory::share(&value));
            (Some(value), shared)
        }
    };
    Ok((admit::<R>(value, valid)?, shared))
}

/// A result in the forms that memory and the tiers keep.
pub(super) struct Forms {
    /// None for a `None`, and where there is no memory tier.
    pub(super) shared: Option<Shared>,
    pub(super) encoded: Option<Result<Encoded, String>>,
    /// What `ttl_from` says of the value.
    pub(super) own_ttl: Option<Duration>,
}

/// What to store of a result that is no failure.
pub(super) fn forms<R: ResultType>(
    policy: &Policy,
    value: Option<&Value<R>>,
    worth_storing: impl Fn(&Value<R>) -> bool,
    ttl_from: impl Fn(&Value<R>) -> Option<Duration>,
    equal: Equality<Value<R>>,
) -> Result<Forms, Unstored> {
    match value {
        None if !policy.cache_none => Err(Unstored::Nothing),
        Some(value) if !worth_storing(value) => Err(Unstored::Refused),
        _ => {
            let encoded = R::Disk::encode(value, equal, policy.coding);
            let encoded = encoded.map(|encoded| policy.coding.finish(encoded?));
            Ok(Forms {
                shared: value.and_then(R::Memory::share),
                encoded,
                own_ttl: value.and_then(ttl_from),
            })
        }
    }
}
