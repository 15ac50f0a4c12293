//! `ByteStore`.

use std::{fs, ops::Range};

use memo::ByteStore;
use memo_tests::{Program, Root, Running, argument, on_threads, postdate, shared};

fn held(store: &ByteStore, keys: &str) -> String {
    keys.chars().filter(|key| store.get(&key.to_string()).unwrap().is_some()).collect()
}

fn capped(root: &Root, cap: u64, keys: &str) -> ByteStore {
    let store = ByteStore::with_max_size(root, cap).unwrap();
    keys.chars().for_each(|key| store.put(&key.to_string(), b"abc").unwrap());
    store
}

#[test]
fn values_and_the_size_survive_reopening() {
    let root = Root::new();
    let store = ByteStore::open(&root).unwrap();
    assert_eq!((store.get("a"), store.size()), (Ok(None), Ok(0)));
    store.put("a", b"12345").unwrap();
    assert_eq!((store.get("a"), store.size()), (Ok(Some(b"12345".into())), Ok(5)));
    store.put("a", b"12").unwrap();
    store.put("empty", b"").unwrap();
    for store in [store, ByteStore::open(&root).unwrap()] {
        assert_eq!(
            (store.get("a"), store.get("empty"), store.size()),
            (Ok(Some(b"12".into())), Ok(Some(vec![])), Ok(2))
        );
    }
}

#[test]
fn only_the_empty_key_is_refused() {
    let root = Root::new();
    let store = ByteStore::open(&root).unwrap();
    assert_eq!(store.put("", b"x").unwrap_err().to_string(), "key cannot be empty");
    assert_eq!(store.get("").unwrap_err().to_string(), "key cannot be empty");
    for key in ["../x", "/", "a\0b", "A", "a", &"k".repeat(100_000)] {
        store.put(key, key).unwrap();
        assert_eq!(store.get(key), Ok(Some(key.into())));
    }
    assert_eq!(memo_tests::files(&root.beside("")), memo_tests::files(&root));
}

#[test]
fn it_evicts_the_least_recently_used_and_no_more() {
    assert_eq!(held(&capped(&Root::new(), 6, "abc"), "abc"), "bc");

    let root = Root::new();
    let store = capped(&root, 6, "ab");
    store.put("c", b"12345").unwrap();
    assert_eq!((held(&store, "abc"), store.size()), ("c".into(), Ok(5)));

    let root = Root::new();
    let store = capped(&root, 6, "ab");
    assert_eq!(held(&store, "a"), "a");
    assert_eq!(held(&capped(&root, 6, "c"), "abc"), "ac");
    assert_eq!(held(&capped(&root, 6, "cc"), "abc"), "ac", "an overwrite takes no more room");
}

#[test]
fn files_that_someone_else_deleted_make_room() {
    let root = Root::new();
    let store = capped(&root, 12, "abcde");
    let before = root.entries();
    store.put("f", b"abc").unwrap();
    fs::remove_file(root.entries().iter().find(|entry| !before.contains(entry)).unwrap()).unwrap();
    store.put("g", b"abc").unwrap();
    assert_eq!((held(&store, "abcdefg"), store.size()), ("cdeg".into(), Ok(12)));
}

#[test]
fn a_large_store_soon_notices_files_that_someone_else_deleted() {
    let root = Root::new();
    let store = ByteStore::with_max_size(&root, 130).unwrap();
    let put = |keys: Range<u8>| keys.for_each(|key| store.put(&key.to_string(), [key]).unwrap());
    put(0..110);
    let oldest = root.entries();
    put(110..131);
    let newest = root.entries().into_iter().filter(|entry| !oldest.contains(entry));
    newest.for_each(|entry| fs::remove_file(entry).unwrap());
    put(131..150);
    // One had to go, and the scan for that served two more puts.
    let gone = (0..110).filter(|key| store.get(&key.to_string()).unwrap().is_none());
    assert_eq!(Vec::from_iter(gone), [0, 1, 2]);
}

#[test]
fn two_handles_agree_with_a_model_of_lru() {
    let (root, mut random) = (Root::new(), fastrand::Rng::with_seed(1));
    let stores = [(); 2].map(|()| capped(&root, 40, ""));
    let mut model: Vec<(String, usize)> = Vec::new();
    for _ in 0..300 {
        let (store, key) = (&stores[random.usize(..2)], random.u8(..12).to_string());
        let old = model.iter().position(|(known, _)| *known == key).map(|at| model.remove(at));
        if random.bool() {
            assert_eq!(
                store.get(&key).unwrap().map(|value| value.len()),
                old.as_ref().map(|old| old.1)
            );
            model.extend(old);
        } else {
            model.push((key.clone(), random.usize(..15)));
            store.put(&key, vec![0; model[model.len() - 1].1]).unwrap();
            while model.iter().map(|(_, len)| len).sum::<usize>() > 40 {
                model.remove(0);
            }
        }
    }
    assert_eq!(stores[0].size(), Ok(model.iter().map(|(_, len)| *len as u64).sum()));
}

#[test]
fn a_value_as_large_as_the_cap_evicts_nothing_and_leaves_no_old_value() {
    let root = Root::new();
    let store = capped(&root, 6, "ab");
    store.put("c", b"123456").unwrap();
    assert_eq!(held(&store, "abc"), "ab");
    store.put("a", b"123456").unwrap();
    assert_eq!((held(&store, "abc"), store.size()), ("b".into(), Ok(3)));
}

#[test]
fn fifty_threads_on_one_key_read_only_whole_values() {
    let root = Root::new();
    let store = ByteStore::open(&root).unwrap();
    on_threads(50, |thread| {
        for _ in 0..2 {
            store.put("key", vec![thread as u8; 65_537]).unwrap();
            let value = store.get("key").unwrap().unwrap();
            assert_eq!(value, vec![value[0]; 65_537]);
        }
    });
    assert_eq!(store.size(), Ok(65_537));
}

#[test]
fn processes_keep_the_cap_exactly_whatever_the_variables_say() {
    let program = Program::new(|| {
        let store = ByteStore::with_max_size(shared("root"), 30).unwrap();
        (0..25).for_each(|n| store.put(&format!("{}{n}", argument()), b"abc").unwrap());
    });
    let (root, program) =
        (Root::new(), program.env("MEMO_MODE", "off").env("MEMO_MAX_SIZE", "bad"));
    for process in ["a", "b", "c"].map(|name| program.with(name).start(&root)).map(Running::finish)
    {
        process.was_quiet();
    }
    assert_eq!(ByteStore::open(&root).unwrap().size(), Ok(30));
}

#[test]
fn damage_and_deletion_read_as_absent() {
    let root = Root::new();
    let store = capped(&root, 6, "a");
    fs::write(root.entry(), "junk").unwrap();
    assert_eq!(store.get("a"), Ok(None));
    fs::remove_dir_all(&root).unwrap();
    assert_eq!(store.size(), Ok(0));
    store.put("a", b"abc").unwrap();
    assert_eq!(held(&store, "a"), "a");
    let error = ByteStore::open(root.entry()).unwrap_err().to_string();
    assert!(error.contains(root.entry().to_str().unwrap()), "{error}");
}

#[test]
fn a_date_in_the_future_is_no_shield() {
    let root = Root::new();
    capped(&root, 9, "abc");
    root.entries().iter().for_each(|entry| postdate(entry, 24));
    assert_eq!(held(&capped(&root, 9, "def"), "abcdef"), "def");
}

#[test]
fn an_eviction_removes_what_dead_writers_left() {
    let root = Root::new();
    let store = capped(&root, 4, "a");
    let [dead, postdated, live] = ["001", "2", "003"].map(|count| {
        let path = root.entry().with_file_name(format!("0123456789abcdef-{count}.tmp"));
        fs::write(&path, "half").unwrap();
        path
    });
    postdate(&postdated, 24);
    let writer = fs::File::open(&live).unwrap();
    writer.lock().unwrap();
    store.put("b", b"abc").unwrap();
    assert_eq!([dead, postdated, live].map(|path| path.exists()), [false, false, true]);
}
