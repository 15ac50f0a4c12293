//! The typed side of the tiers: what each needs of a value, and the rules for what is stored.

use serde::{Serialize, de::DeserializeOwned};

use super::{
    finish::Forms,
    lookup::{Candidate, Lookup},
    request::Policy,
    shape::Shape,
};
use crate::{
    memory::Shared,
    report::{Miss, Unstored},
    store::entry::{Codec, Encoded, Entry},
    value::{self, Equality},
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
}

pub trait OnDisk<V> {
    const IS_USED: bool = false;

    fn is_array() -> bool {
        false
    }

    fn encode(_: Option<&V>, _: Equality<V>) -> Option<Result<Encoded, String>> {
        None
    }

    fn decode(_: &Entry, _salt: u64) -> Option<V> {
        None
    }
}

impl<V> OnDisk<V> for No {}

impl<V: Serialize + DeserializeOwned + 'static> OnDisk<V> for Yes {
    const IS_USED: bool = true;

    fn is_array() -> bool {
        value::is_array::<V>()
    }

    fn encode(value: Option<&V>, equal: Equality<V>) -> Option<Result<Encoded, String>> {
        Some(value.map_or_else(
            || Ok(Encoded::bytes(Codec::Nothing, 0, Vec::new())),
            |v| value::encode(v, equal),
        ))
    }

    fn decode(entry: &Entry, salt: u64) -> Option<V> {
        value::decode(entry, salt)
    }
}

/// A result's shape with its two tiers.
pub trait Rules {
    type Shape: Shape;
    type Memory: InMemory<Value<Self>>;
    type Disk: OnDisk<Value<Self>>;
}

impl<S: Shape, M: InMemory<S::Value>, D: OnDisk<S::Value>> Rules for (S, M, D) {
    type Shape = S;
    type Memory = M;
    type Disk = D;
}

pub type Value<R> = <<R as Rules>::Shape as Shape>::Value;
pub type Output<R> = <<R as Rules>::Shape as Shape>::Output;

/// Why a fresh value does not answer a call. Unlike a `Miss`, it fits in a register.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Invalid,
    UnwantedNone,
    OtherType,
}

impl From<Refusal> for Miss {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid => Self::Invalid,
            Refusal::UnwantedNone => Self::New,
            Refusal::OtherType => Self::TypeChanged,
        }
    }
}

/// The caller's result for a stored value, or for a stored `None`.
#[inline(always)]
fn admit<R: Rules>(
    value: Option<Value<R>>,
    cache_none: bool,
    valid: impl Fn(&Value<R>) -> bool,
) -> Result<Output<R>, Refusal> {
    match &value {
        Some(value) if !valid(value) => Err(Refusal::Invalid),
        None if !cache_none => Err(Refusal::UnwantedNone),
        _ => R::Shape::join(value).ok_or(Refusal::OtherType),
    }
}

#[inline(always)]
fn cloned<R: Rules>(shared: Option<&Shared>) -> Result<Option<Value<R>>, Refusal> {
    shared.map(|shared| R::Memory::recall(shared).ok_or(Refusal::OtherType)).transpose()
}

/// What a hit in memory takes while it has the table's lock.
pub(super) enum Taken<R: Rules> {
    Value(Option<Value<R>>),
    Shared(Option<Shared>),
}

impl<R: Rules> Taken<R> {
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
    pub(super) fn admit(
        self,
        cache_none: bool,
        valid: impl Fn(&Value<R>) -> bool,
    ) -> Result<Output<R>, Refusal> {
        let value = match self {
            Self::Value(value) => value,
            Self::Shared(shared) => cloned::<R>(shared.as_ref())?,
        };
        admit::<R>(value, cache_none, valid)
    }
}

/// The caller's result, and for a value from disk the copy that memory should keep.
pub(super) fn accept<R: Rules>(
    candidate: &Candidate,
    policy: &Policy,
    valid: impl Fn(&Value<R>) -> bool,
) -> Result<(Output<R>, Option<Shared>), Miss> {
    match candidate {
        Candidate::Memory(record) => {
            Ok((admit::<R>(cloned::<R>(record.value.as_ref())?, policy.cache_none, valid)?, None))
        }
        Candidate::Disk(entry) => {
            let value = match entry.trailer.codec {
                Codec::Nothing => None,
                _ => Some(R::Disk::decode(entry, policy.salt).ok_or(Miss::TypeChanged)?),
            };
            let shared = value.as_ref().and_then(R::Memory::share);
            Ok((admit::<R>(value, policy.cache_none, valid)?, shared))
        }
    }
}

/// What `stale_if_error` returns in place of a failure.
pub(super) fn stale<R: Rules>(lookup: &Lookup) -> Option<Output<R>> {
    let is_forgotten = lookup.flight.as_ref().is_some_and(|flight| flight.is_void());
    let stale = lookup.stale.as_ref().filter(|_| !is_forgotten)?;
    Some(accept::<R>(stale, &lookup.policy, |_| true).ok()?.0)
}

/// What to store of a result that is no failure.
pub(super) fn forms<R: Rules>(
    lookup: &Lookup,
    value: Option<&Value<R>>,
    worth_storing: impl Fn(&Value<R>) -> bool,
    equal: Equality<Value<R>>,
) -> Result<Forms, Unstored> {
    match value {
        _ if !lookup.stores() && !lookup.compares() => Err(Unstored::ReadOnly),
        None if !lookup.policy.cache_none => Err(Unstored::Nothing),
        Some(value) if !worth_storing(value) => Err(Unstored::Refused),
        _ => {
            let mut encoded = R::Disk::encode(value, equal);
            encoded.iter_mut().flatten().for_each(|encoded| encoded.digest ^= lookup.policy.salt);
            Ok(Forms { shared: value.and_then(R::Memory::share), encoded })
        }
    }
}
