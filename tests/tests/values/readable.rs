//! Small values are MessagePack, which other programs can read.

use std::fs;

use memo::DiskCache;
use memo_tests::Root;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::codec_of;

const BINCODE: u8 = 1;
const MESSAGEPACK: u8 = 2;

fn stored<V: Serialize + DeserializeOwned + Clone + PartialEq + 'static>(value: V) -> Root {
    let root = Root::new();
    let cache = DiskCache::new("readable", &()).dir(&root);
    cache.insert(&(), value.clone());
    assert!(cache.get(&()) == Some(value));
    root
}

#[test]
fn a_small_value_holds_its_field_names() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Label {
        class: String,
        votes: u64,
    }
    let root = stored(Label { class: "cat".into(), votes: 3 });
    assert!(fs::read(root.entry()).unwrap().starts_with(b"\x82\xa5class\xa3cat\xa5votes\x03"));
}

#[test]
fn a_value_of_over_64_kib_is_bincode() {
    let codec = |len: usize| codec_of(&stored("x".repeat(len - 8)).entry());
    assert_eq!([codec(64 << 10), codec((64 << 10) + 1)], [MESSAGEPACK, BINCODE]);
}

#[test]
fn a_value_that_messagepack_would_change_is_bincode() {
    assert_eq!(codec_of(&stored((Some(None::<u8>),)).entry()), BINCODE);
    assert_eq!(codec_of(&stored((Some(Some(1_u8)),)).entry()), MESSAGEPACK);
}
