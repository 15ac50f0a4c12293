//! Large `Array`s inside another value. The serde payload holds a reference to each, and their
//! bytes follow it, so that a store need not copy them and a hit can map them.
//!
//! Serde gives an `Array` no way to reach the codec that runs it, so the two meet in a thread-local.

use std::{any::Any, cell::RefCell, io::Write, ops::Range, sync::Arc};

use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    array::{Array, Data},
    digest,
    element::Element,
    input::Input,
    spool::Spool,
};
use crate::store::entry::{Codec, Encoded, Entry, Head, MAP_FROM, Mapping, Payload};

/// Each array starts at a multiple of this, so a mapping is aligned for every element type.
const ALIGNMENT: u64 = 64;
/// An array's offset from the first array, and its checksum.
pub(super) const REFERENCE: usize = 16;

thread_local! {
    static ARRAYS: RefCell<Arrays> = const { RefCell::new(Arrays::Inline) };
}

/// Where the large arrays are of the value that this thread is encoding or decoding.
pub(super) enum Arrays {
    /// In the serde payload, like small ones.
    Inline,
    /// In the value that is being stored. They are in the order of their offsets.
    Collected(Vec<Collected>),
    /// In this range of an entry's payload.
    Mapped(Arc<Mapping>, Range<usize>),
    /// In a copy of that range, because the entry could not be mapped.
    Read(Vec<u8>),
}

pub(super) struct Collected {
    offset: u64,
    array: Box<dyn AnyArray>,
}

impl Collected {
    fn array<T: Element>(&self) -> Option<&Array<T>> {
        (&*self.array as &dyn Any).downcast_ref()
    }

    fn end(&self) -> u64 {
        self.offset + self.array.content().len() as u64
    }
}

trait AnyArray: Any + Send {
    fn content(&self) -> &[u8];
}

impl<T: Element> AnyArray for Array<T> {
    fn content(&self) -> &[u8] {
        self.bytes()
    }
}

impl Arrays {
    /// Runs `work` with these arrays, and gives them back. `work` must not panic.
    pub(super) fn scope<R>(mut self, work: impl FnOnce() -> R) -> (R, Self) {
        // A thread that is ending may have lost its thread-locals. Arrays then stay inline.
        let mut swap =
            || _ = ARRAYS.try_with(|own| std::mem::swap(&mut *own.borrow_mut(), &mut self));
        swap();
        let result = work();
        swap();
        (result, self)
    }

    /// The arrays of an entry that has some, and its serde payload.
    pub(super) fn of(entry: &Entry) -> Option<(Self, Input<'_>)> {
        let payload = entry.payload.bytes();
        let Head { bytes: head, rest, .. } = Head::of(payload)?;
        let range = rest.start.next_multiple_of(ALIGNMENT as usize)..rest.end;
        let bytes = payload.get(range.clone())?;
        let arrays = match &entry.payload {
            Payload::Mapped(mapping) => Self::Mapped(mapping.clone(), range),
            _ => Self::Read(bytes.into()),
        };
        Some((arrays, Input::Bytes(head)))
    }

    /// The payload of a value that `codec` has written to `head`, with any arrays after it.
    pub(super) fn encoded(self, codec: Codec, digest: u64, head: Spool<'_>) -> Encoded {
        let arrays = match self {
            Self::Collected(arrays) if !arrays.is_empty() => arrays,
            _ => return head.into_encoded(codec, digest),
        };
        let (head_len, write_head) = (head.len(), head.into_writer());
        let start = head_len.next_multiple_of(ALIGNMENT);
        let len = start + arrays.last().map_or(0, Collected::end) + Head::FOOTER as u64;
        let codec = match codec {
            Codec::Bincode => Codec::BincodeAndArrays,
            _ => Codec::MessagePackAndArrays,
        };
        Encoded::streamed(codec, digest, len, move |out: &mut dyn Write| {
            let (footer, mut end) = (Head::write(out, write_head)?, head_len);
            for array in arrays {
                out.write_all(&[0; ALIGNMENT as usize][..(start + array.offset - end) as usize])?;
                out.write_all(array.array.content())?;
                end = start + array.end();
            }
            out.write_all(&footer)
        })
    }
}

fn with_arrays<R>(work: impl FnOnce(&mut Arrays) -> Option<R>) -> Option<R> {
    ARRAYS.try_with(|arrays| work(&mut arrays.borrow_mut())).ok().flatten()
}

/// The data of an array that is large enough to map.
pub(super) struct LargeData<'a>(&'a dyn Detachable);

impl<'a> LargeData<'a> {
    pub(super) fn of<T: Element>(array: &'a Array<T>) -> Option<Self> {
        (array.bytes().len() as u64 >= MAP_FROM).then_some(Self(array))
    }

    /// Whether `name` is this type's. It serializes as bytes that only stand for the data.
    #[inline]
    pub(super) fn is_named(name: &str) -> bool {
        name == std::any::type_name::<LargeData<'_>>()
    }
}

trait Detachable: AnyArray {
    fn checksum(&self) -> u64;

    /// Collects the array if this thread is storing a value, and returns its offset.
    fn detach(&self) -> Option<u64>;
}

impl<T: Element> Detachable for Array<T> {
    fn checksum(&self) -> u64 {
        *self.0.checksum.get_or_init(|| xxh3_64(self.bytes()))
    }

    /// Equal arrays are stored once.
    fn detach(&self) -> Option<u64> {
        let is_equal = |other: &Self| {
            Arc::ptr_eq(&self.0, &other.0)
                || (self.checksum() == other.checksum()
                    && self.shape() == other.shape()
                    && self.bytes() == other.bytes())
        };
        with_arrays(|arrays| {
            let Arrays::Collected(arrays) = arrays else { return None };
            if let Some(known) = arrays.iter().find(|known| known.array().is_some_and(is_equal)) {
                return Some(known.offset);
            }
            let offset = arrays.last().map_or(0, Collected::end).next_multiple_of(ALIGNMENT);
            arrays.push(Collected { offset, array: Box::new(self.clone()) });
            Some(offset)
        })
    }
}

impl Serialize for LargeData<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if digest::is_digest::<S>() {
            serializer.serialize_bytes(&self.0.checksum().to_le_bytes())
        } else if let Some(offset) = self.0.detach() {
            let reference = [offset, self.0.checksum()].map(u64::to_le_bytes);
            serializer.serialize_bytes(reference.as_flattened())
        } else {
            serializer.serialize_bytes(self.0.content())
        }
    }
}

/// The array that `data` refers to. None if `data` is no reference, or one that leads nowhere.
pub(super) fn resolve<T: Element>(data: &[u8], shape: &[usize]) -> Option<Array<T>> {
    let (&[offset, checksum], []) = data.as_chunks() else { return None };
    let [offset, checksum] = [offset, checksum].map(u64::from_le_bytes);
    let len = shape.iter().try_fold(size_of::<T>(), |all, len| all.checked_mul(*len))?;
    (len as u64 >= MAP_FROM).then_some(())?;
    let within = |all: Range<usize>| {
        let start = all.start.checked_add(offset.try_into().ok()?)?;
        Some(start..start.checked_add(len)?).filter(|range| range.end <= all.end)
    };
    let array = with_arrays(|arrays| match arrays {
        Arrays::Inline => None,
        Arrays::Collected(arrays) => {
            let at = arrays.binary_search_by_key(&offset, |array| array.offset).ok()?;
            arrays[at].array().filter(|array| array.shape() == shape).cloned()
        }
        Arrays::Mapped(mapping, all) => {
            Array::new(Data::mapped(mapping, within(all.clone())?)?, shape).ok()
        }
        Arrays::Read(bytes) => Array::from_bytes(&bytes[within(0..bytes.len())?], shape).ok(),
    })?;
    // With this, the value's digest is taken without reading the array.
    let _ = array.0.checksum.set(checksum);
    Some(array)
}
