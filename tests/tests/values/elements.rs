//! Arrays of `bool` and of half-precision floats.

use std::{fmt::Debug, fs};

use half::{bf16, f16};
use memo::{Array, DiskCache, Element, memoize};
use memo_tests::{Root, Runs};

use crate::is_mapped;

fn cycle<T: Element>(elements: [T; 2], len: usize) -> Array<T> {
    Array::from_vec(elements.repeat(len / 2), &[len / 2, 2]).unwrap()
}

#[track_caller]
fn comes_back<T: Element + PartialEq + Debug>(elements: [T; 2], dtype: &str) {
    for (len, should_map) in [(6, false), (1 << 20, cfg!(target_os = "linux"))] {
        let (root, array) = (Root::new(), cycle(elements, len));
        let cache = DiskCache::new("elements", &()).dir(&root);
        cache.insert("whole", array.clone());
        let header = String::from_utf8_lossy(&fs::read(root.entry()).unwrap()[..64]).into_owned();
        assert!(header.contains(&format!("'descr': '{dtype}'")), "{header}");
        cache.insert("nested", vec![array.clone()]);
        let nested = cache.get::<Vec<Array<T>>>("nested").unwrap().remove(0);
        for hit in [cache.get("whole").unwrap(), nested] {
            assert_eq!(hit, array);
            assert!(!should_map || is_mapped(&hit, &root));
        }
    }
}

#[test]
fn bools_and_half_floats_come_back_whole_and_nested() {
    comes_back([true, false], "|b1");
    comes_back([f16::PI, f16::NEG_INFINITY], "<f2");
    comes_back([bf16::PI, bf16::MIN], "<u2");
}

#[test]
fn bf16_is_told_from_u16_in_values_and_in_keys() {
    macro_rules! editions {
        ($($name:ident: $element:ty),*) => {$(
            mod $name {
                pub type Element = $element;

                #[derive(serde::Serialize, serde::Deserialize)]
                pub struct Nested(pub memo::Array<Element>);
            }
        )*};
    }
    editions!(floats: half::bf16, bits: u16);
    let root = Root::new();
    let cache = DiskCache::new("told", &()).dir(&root);
    let (floats, bits) = (cycle([bf16::ONE; 2], 2), cycle([bf16::ONE.to_bits(); 2], 2));
    cache.insert(&(), floats::Nested(floats.clone()));
    assert!(cache.get::<floats::Nested>(&()).is_some() && cache.get::<bits::Nested>(&()).is_none());
    assert_ne!(memo::canonical_json(&floats).unwrap(), memo::canonical_json(&bits).unwrap());

    // A function's digest has no type name in it, so here only the element's own mark differs.
    #[memoize(disk)]
    fn digest_of<T: Element>(array: &Array<T>) -> Array<T> {
        array.clone()
    }
    let [of_floats, of_bits] = [Root::new(), Root::new()];
    assert_eq!(of_floats.scope(|| digest_of(&floats)), floats);
    assert_eq!(of_bits.scope(|| digest_of(&bits)), bits);
    let [of_floats, of_bits] = [of_floats, of_bits].map(|root| {
        let bytes = fs::read(root.entry()).unwrap();
        (bytes[..132].to_vec(), bytes[bytes.len() - 53..][..8].to_vec())
    });
    assert!(of_floats.0 == of_bits.0 && of_floats.1 != of_bits.1);
}

#[test]
fn a_byte_that_is_no_bool_is_a_miss_even_where_content_is_not_checked() {
    #[memoize(disk, skip(runs))]
    fn mask(runs: &Runs) -> Array<bool> {
        runs.of(cycle([true, false], 65 << 20))
    }
    let (root, runs) = (Root::new(), Runs::new());
    root.scope(|| mask(&runs));
    let mut bytes = fs::read(root.entry()).unwrap();
    bytes[1000] = 2;
    fs::write(root.entry(), bytes).unwrap();
    assert_eq!((root.scope(|| mask(&runs))[..2].to_vec(), runs.count()), (vec![true, false], 2));
}

#[test]
fn a_vec_of_half_floats_is_stored_as_its_bytes() {
    let root = Root::new();
    let cache = DiskCache::new("halves", &()).dir(&root);
    cache.insert(&(), vec![f16::ONE, f16::PI]);
    assert_eq!(
        (cache.get(&()), crate::codec_of(&root.entry())),
        (Some(vec![f16::ONE, f16::PI]), 6)
    );
}
