use proptest::{collection::vec, prelude::*};

use super::*;
use crate::seeded;

fn written(payload: &[u8]) -> (Vec<u8>, Trailer) {
    let label = Label {
        namespace: 7,
        key: "[1]".into(),
        created: Time(5),
        took: Duration::from_secs(2),
        ..Label::default()
    };
    let mut bytes = Vec::new();
    let trailer =
        Encoded::bytes(Codec::Bincode, 9, payload.into()).write(label, &mut bytes).unwrap();
    (bytes, trailer)
}

fn loaded(bytes: &[u8]) -> Result<Entry, Fault> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Opened::open(file.path())?.load()
}

#[test]
fn entries_of_every_size_around_the_first_read_come_back() {
    let overhead = FIXED + "[1]".len();
    for len in [0, WINDOW - overhead - 1, WINDOW - overhead, WINDOW - overhead + 1, 3 * PIECE + 1] {
        let payload: Vec<_> = (0..len).map(|at| at as u8).collect();
        let (bytes, trailer) = written(&payload);
        let entry = loaded(&bytes).unwrap();
        assert_eq!((entry.payload.bytes(), entry.trailer), (&payload[..], trailer));
    }
}

#[test]
fn a_newer_version_is_not_damage_but_a_changed_version_byte_is() {
    let (mut bytes, _) = written(b"abc");
    let at = bytes.len() - 8;
    bytes[at] = 2;
    assert!(matches!(loaded(&bytes), Err(Fault::Damaged(_))));
    bytes[at + 2] = !2;
    assert!(matches!(loaded(&bytes), Err(Fault::Newer)));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_bytes_before_a_good_ending_pass_for_a_trailer(
        noise in vec(prop_oneof![Just(0), Just(0xff), any::<u8>()], ..120),
        kept in 0..=SEAL + 5,
        file_len in prop_oneof![any::<u64>(), 0..200_u64],
    ) {
        let (good, _) = written(b"abc");
        let bytes = [&noise, &good[good.len() - kept..]].concat();
        prop_assert!(Trailer::parse(&bytes, file_len).is_err());
    }
}
