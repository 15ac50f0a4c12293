//! `Key` for the standard library's types. Each but `OsStr` has the text that its `Serialize`
//! gives, so the same value has the same key by either trait.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque},
    ffi::{OsStr, OsString},
    marker::PhantomData,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    num::NonZero,
    ops::{Range, RangeInclusive},
    path::{Path, PathBuf},
    pin::Pin,
    rc::Rc,
    sync::{Arc, Mutex, RwLock},
    time::{Duration, SystemTime},
};

use serde::{
    Serialize, Serializer,
    ser::{Error, SerializeStruct, SerializeTuple},
};

use super::{
    collection::Unordered,
    keyed::{Key, Keyed},
    serializer::RAW_TEXT,
};

/// Whether each of these types has the key that its `Serialize` gives.
macro_rules! all_as_serialized {
    (($($part:ty),*)) => { true $(&& <$part>::__MEMO_IS_AS_SERIALIZED)* };
    ($is:literal) => { $is };
}

/// `[generics] Type, … => (the types in it) |value, serializer| body;`, with `false` in place of
/// those types where `Serialize` gives another text.
macro_rules! key {
    ($($([$($generics:tt)*] $type:ty),+ => $parts:tt |$value:ident, $serializer:ident| $body:expr;)*) => {
        $($(impl<$($generics)*> Key for $type {
            const __MEMO_IS_AS_SERIALIZED: bool = all_as_serialized!($parts);

            #[inline]
            fn __memo_key<S: Serializer>(&self, $serializer: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                $body
            }
        })+)*
    };
}

macro_rules! as_serialized {
    ($($type:ty),*) => { key! { $([] $type),* => () |value, out| value.serialize(out); } };
}

macro_rules! integers {
    ($($type:ty),*) => { as_serialized!($($type, NonZero<$type>),*); };
}

integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
as_serialized!((), bool, char, f32, f64, str, String, Duration, SystemTime);
as_serialized!(IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr);

key! {
    [T: ?Sized] PhantomData<T> => () |value, out| value.serialize(out);

    [] Path, [] PathBuf => () |value, out| os_text(OsStr::new(value), out);
    [] OsStr, [] OsString => false |value, out| os_text(value, out);

    [T: Key + ?Sized] &T,
    [T: Key + ?Sized] Box<T>,
    [T: Key + ?Sized] Rc<T>,
    [T: Key + ?Sized] Arc<T>,
    [T: Key + ToOwned + ?Sized] Cow<'_, T> => (T) |value, out| (**value).__memo_key(out);
    [P: std::ops::Deref<Target: Key>] Pin<P> => (P::Target) |value, out| (**value).__memo_key(out);

    [T: Key + Copy] Cell<T> => (T) |value, out| value.get().__memo_key(out);
    [T: Key + ?Sized] RefCell<T> => (T) |value, out| value.try_borrow().map_err(Error::custom)?.__memo_key(out);
    [T: Key + ?Sized] Mutex<T> => (T) |value, out| value.lock().map_err(Error::custom)?.__memo_key(out);
    [T: Key + ?Sized] RwLock<T> => (T) |value, out| value.read().map_err(Error::custom)?.__memo_key(out);

    [T: Key] Option<T> => (T) |value, out| value.as_ref().map(Keyed).serialize(out);

    [T: Key, E: Key] Result<T, E> => (T, E) |value, out| {
        value.as_ref().map(Keyed).map_err(Keyed).serialize(out)
    };

    [T: Key] [T],
    [T: Key, const N: usize] [T; N],
    [T: Key] Vec<T>,
    [T: Key] VecDeque<T>,
    [T: Key] LinkedList<T>,
    [T: Key] BinaryHeap<T>,
    [T: Key] BTreeSet<T> => (T) |value, out| out.collect_seq(value.iter().map(Keyed));

    [T: Key, H] HashSet<T, H> => (T) |value, out| out.collect_seq(Unordered(value.iter().map(Keyed)));

    [K: Key, V: Key] BTreeMap<K, V>,
    [K: Key, V: Key, H] HashMap<K, V, H> => (K, V) |value, out| {
        out.collect_map(value.iter().map(|(key, value)| (Keyed(key), Keyed(value))))
    };

    [T: Key] Range<T> => (T) |value, out| range(&value.start, &value.end, out);
    [T: Key] RangeInclusive<T> => (T) |value, out| range(value.start(), value.end(), out);
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        key! {
            [$first: Key, $($rest: Key),*] ($first, $($rest),*) => ($first $(, $rest)*) |value, out| {
                #[allow(non_snake_case)]
                let ($first, $($rest),*) = value;
                let mut tuple = out.serialize_tuple([stringify!($first), $(stringify!($rest)),*].len())?;
                tuple.serialize_element(&Keyed($first))?;
                $(tuple.serialize_element(&Keyed($rest))?;)*
                tuple.end()
            };
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);

fn range<T: Key, S: Serializer>(start: &T, end: &T, out: S) -> Result<S::Ok, S::Error> {
    let mut range = out.serialize_struct("Range", 2)?;
    range.serialize_field("start", &Keyed(start))?;
    range.serialize_field("end", &Keyed(end))?;
    range.end()
}

#[inline]
fn os_text<S: Serializer>(text: &OsStr, out: S) -> Result<S::Ok, S::Error> {
    match text.to_str() {
        Some(text) => out.serialize_str(text),
        None => {
            out.serialize_newtype_struct(RAW_TEXT, serde_bytes::Bytes::new(text.as_encoded_bytes()))
        }
    }
}
