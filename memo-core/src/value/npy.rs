//! An `Array` as the payload of an entry: NumPy's format 1.0, without serde in between.

use std::any::{Any, TypeId};

use xxhash_rust::xxh3::xxh3_64;

use super::{
    array::{Array, Data},
    element::{Element, distinguish, for_each_number},
};
use crate::store::entry::{Codec, Encoded, Payload};

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
/// The magic and the header's length.
const PREAMBLE: usize = MAGIC.len() + 2;

pub(crate) fn is_array<V: 'static>() -> bool {
    macro_rules! check {
        ($type:ty) => {
            if TypeId::of::<V>() == TypeId::of::<Array<$type>>() {
                return true;
            }
        };
    }
    for_each_number!(check);
    check!(bool);
    false
}

/// Encodes `value` if it is an array. The digest covers the header, so that a hit can check the
/// type and shape of an array without reading its content.
pub(super) fn encode(value: &dyn Any) -> Option<Encoded> {
    fn typed<T: Element>(array: Array<T>) -> Encoded {
        let header = header::<T>(array.shape());
        let len = (header.len() + array.bytes().len()) as u64;
        Encoded::streamed(Codec::Npy, distinguish::<T>(xxh3_64(&header)), len, move |out| {
            out.write_all(&header)?;
            out.write_all(array.bytes())
        })
    }
    macro_rules! attempt {
        ($type:ty) => {
            if let Some(array) = value.downcast_ref::<Array<$type>>() {
                return Some(typed(array.clone()));
            }
        };
    }
    for_each_number!(attempt);
    attempt!(bool);
    None
}

/// Decodes into `place`, if its type is `Option<Array<T>>` with the stored element type.
pub(super) fn decode(place: &mut dyn Any, payload: &Payload, digest: u64) {
    macro_rules! attempt {
        ($type:ty) => {
            if let Some(place) = place.downcast_mut::<Option<Array<$type>>>() {
                return *place = read(payload, digest);
            }
        };
    }
    for_each_number!(attempt);
    attempt!(bool);
}

fn header<T: Element>(shape: &[usize]) -> Vec<u8> {
    let lengths: Vec<_> = shape.iter().map(|len| format!("{len},")).collect();
    let text = format!(
        "{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}",
        T::dtype(),
        lengths.join(" ")
    );
    // The data starts at a multiple of 64, so a mapping is aligned for every element type.
    let len = (PREAMBLE + text.len() + 1).next_multiple_of(64) - PREAMBLE;
    let text = format!("{text:width$}\n", width = len - 1);
    [MAGIC, &(len as u16).to_le_bytes(), text.as_bytes()].concat()
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let lengths = header.split_once('(')?.1.split_once(')')?.0.split_terminator(',');
    lengths.map(|len| len.trim().parse().ok()).collect()
}

/// The element type and the shape that a payload's header gives.
#[cfg(feature = "__admin")]
pub(super) fn layout(payload: &mut dyn std::io::Read) -> Option<(String, Vec<usize>)> {
    let mut preamble = [0; PREAMBLE];
    payload.read_exact(&mut preamble).ok()?;
    let mut header = vec![0; u16::from_le_bytes(*preamble.last_chunk()?).into()];
    payload.read_exact(&mut header).ok()?;
    let header = String::from_utf8(header).ok()?;
    Some((header.split('\'').nth(3)?.into(), shape(&header)?))
}

fn read<T: Element>(payload: &Payload, digest: u64) -> Option<Array<T>> {
    let bytes = payload.bytes();
    let len = u16::from_le_bytes(*bytes.get(MAGIC.len()..)?.first_chunk()?);
    let (head, data) = bytes.split_at_checked(PREAMBLE + usize::from(len))?;
    let shape = shape(std::str::from_utf8(&head[PREAMBLE..]).ok()?)?;
    if distinguish::<T>(xxh3_64(head)) != digest
        || head != header::<T>(&shape)
        || !data.len().is_multiple_of(size_of::<T>())
    {
        return None;
    }
    match payload {
        Payload::Mapped(mapping) => {
            Array::new(Data::mapped(mapping, head.len()..bytes.len())?, &shape)
        }
        Payload::Read(_) | Payload::Open(_) => Array::from_bytes(data, &shape),
    }
    .ok()
}
