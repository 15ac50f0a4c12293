use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    collections::{HashMap, HashSet},
};

use proptest::{collection::vec, prelude::*};
use serde::{Deserialize, Serialize};

use super::{codec, decode, digest, encode, input::Input, npy};
use crate::{
    Array, seeded,
    store::entry::{Codec, Entry, Label, Payload, Trailer},
};

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(0) });

/// Notes each thread's largest allocation.
struct Measuring;

// SAFETY: both calls go to the system's allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Rich {
    Text(String),
    Bytes(serde_bytes::ByteBuf),
    Map(HashMap<String, Vec<u64>>),
    Deeper(Box<Rich>),
    Numbers(Array<f32>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Loose {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(flatten)]
    rest: HashMap<String, i64>,
}

fn stored<V: Serialize + for<'a> Deserialize<'a> + PartialEq + 'static>(value: &V) -> Entry {
    let mut bytes = Vec::new();
    let label = Label::default();
    let trailer: Trailer =
        encode(value, Some(V::eq), None).unwrap().write(label, &mut bytes).unwrap();
    bytes.truncate(trailer.payload_len as usize);
    Entry { trailer, payload: Payload::Read(bytes) }
}

/// Bytes that are often small tags and huge lengths.
fn damage() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => Just(0_u8), 2 => 0..5_u8, 2 => 0xc4..=0xdf_u8, 1 => Just(0xff), 1 => any::<u8>()];
    (0..5_u8, any::<bool>(), vec(byte, ..40)).prop_map(|(variant, is_tagged, rest)| {
        if is_tagged { [&[variant, 0, 0, 0], &rest[..]].concat() } else { rest }
    })
}

type Mixed =
    (Vec<(i128, char)>, HashMap<u8, HashSet<String>>, Option<Option<bool>>, Result<u16, ()>);

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn plain_values_come_back_through_bincode_where_messagepack_would_change_them(
        list in vec(any::<(i128, char)>(), ..4),
        sets in proptest::collection::hash_map(any::<u8>(), proptest::collection::hash_set(".{0,4}", ..5), ..5),
        rest in any::<(Option<Option<bool>>, Result<u16, ()>)>(),
    ) {
        let value: Mixed = (list, sets, rest.0, rest.1);
        let codec = if value.2 == Some(None) { Codec::Bincode } else { Codec::MessagePack };
        let entry = stored(&value);
        prop_assert_eq!((entry.trailer.codec, decode(&entry, 0)), (codec, Some(value)));
    }

    #[test]
    fn loose_values_come_back_through_messagepack(
        note in proptest::option::of(".{0,4}"),
        rest in proptest::collection::hash_map("[a-c]{1,2}", any::<i64>(), ..5),
    ) {
        let value = Loose { note, rest };
        let entry = stored(&value);
        prop_assert_eq!((entry.trailer.codec, decode(&entry, 0)), (Codec::MessagePack, Some(value)));
    }

    #[test]
    fn every_bit_of_a_float_comes_back(bits in vec(any::<u32>(), ..8)) {
        let floats: Vec<_> = bits.iter().map(|bits| f32::from_bits(*bits)).collect();
        let back: Vec<f32> = decode(&stored(&floats), 0).unwrap();
        let (by_serde,): (Vec<f32>,) = decode(&stored(&(floats.clone(),)), 0).unwrap();
        prop_assert!([back, by_serde].iter().all(|back| back.iter().map(|x| x.to_bits()).eq(bits.clone())));
        prop_assert_eq!(decode::<Vec<u32>>(&stored(&floats), 0), None);
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_bytes_make_a_codec_panic_or_allocate_much(bytes in damage()) {
        LARGEST.set(0);
        for codec in [Codec::Bincode, Codec::MessagePack] {
            let _ = codec::decode::<Rich>(codec, Input::Bytes(&bytes));
            let _ = codec::decode::<String>(codec, Input::Bytes(&bytes));
            let _ = codec::decode::<Mixed>(codec, Input::Bytes(&bytes));
            let _ = codec::decode::<serde_json::Value>(codec, Input::Bytes(&bytes));
        }
        let header = [b"\x93NUMPY\x01\x00", &bytes[..]].concat();
        let mut array = None::<Array<u8>>;
        npy::decode(&mut array, &Payload::Read(header), 0);
        prop_assert!(array.is_none());
        // Serde reserves up to 1 MiB of items on a length's word, and a hash table rounds that up.
        prop_assert!(LARGEST.get() <= 4 << 20, "{} bytes", LARGEST.get());
    }
}

#[test]
fn endless_nesting_is_an_error_and_no_stack_overflow() {
    assert!(
        codec::decode::<Rich>(Codec::Bincode, Input::Bytes(&[3, 0, 0, 0].repeat(500_000))).is_err()
    );
    assert!(
        codec::decode::<serde_json::Value>(Codec::MessagePack, Input::Bytes(&[0x91; 500_000]))
            .is_err()
    );
    let deep = (0..1000).fold(Rich::Text(String::new()), |inner, _| Rich::Deeper(inner.into()));
    assert!(encode(&deep, None, None).is_err_and(|why| why.contains("nests deeper")));
}

#[test]
fn sets_with_equal_sums_have_different_digests() {
    let of = |numbers: [u8; 2]| digest::of(&HashSet::from(numbers)).unwrap().digest;
    assert_eq!(of([1, 4]), of([4, 1]));
    assert_ne!(of([1, 4]), of([2, 3]));
}
