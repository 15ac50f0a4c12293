//! A `Hashed` value counts by a digest that is taken once, and never gives a wrong hit.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    fs,
    hash::{Hash, Hasher},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

use memo::{Hashed, Key, Keyed, canonical_json, memoize};
use memo_tests::{Program, Root, Runs, on_threads};
use serde::{Deserialize, Serialize, Serializer, ser::Error};

thread_local! {
    /// How often a `Watched` was read for a key, or by `Hash`.
    static READS: Runs = const { Runs::new() };
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
struct Watched(u32);

impl Serialize for Watched {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Keys are human-readable, and the codecs of entries are not.
        if serializer.is_human_readable() {
            READS.with(Runs::add);
        }
        self.0.serialize(serializer)
    }
}

impl Hash for Watched {
    fn hash<H: Hasher>(&self, state: &mut H) {
        READS.with(|reads| reads.of(self.0)).hash(state);
    }
}

fn reads() -> usize {
    READS.with(Runs::count)
}

#[test]
fn the_digest_is_of_the_key_text() {
    let value = HashMap::from([("b", vec![1.5; 99_999]), ("a", vec![])]);
    let hash = blake3::hash(canonical_json(&value).unwrap().as_bytes()).to_hex();
    let (hashed, expected) = (Hashed::new(value), format!("\"blake3:{}\"", &hash[..32]));
    assert_eq!(canonical_json(&Keyed(&hashed)).unwrap(), expected);
    assert_eq!(canonical_json(&hashed).unwrap(), expected);
}

#[test]
fn the_digest_is_taken_once_at_any_nesting() {
    static RUNS: Runs = Runs::new();
    #[derive(Key)]
    struct ByKey(Hashed<Watched>);
    #[derive(Serialize)]
    struct BySerialize {
        #[serde(flatten)]
        all: HashMap<&'static str, Vec<Option<Hashed<Watched>>>>,
    }
    #[memoize(disk, memory)]
    fn sum(
        bare: &Hashed<Watched>,
        a: &ByKey,
        b: &BySerialize,
        c: Hashed<[Hashed<Watched>; 1]>,
    ) -> u32 {
        RUNS.of(bare.0 + a.0.0 + b.all["x"][0].as_ref().unwrap().0 + c[0].0)
    }
    let root = Root::new();
    for (round, number) in [1, 2, 1].into_iter().enumerate() {
        let it = Hashed::new(Watched(number));
        let all = BySerialize { all: [("x", vec![Some(it.clone())])].into() };
        let call = || sum(&it, &ByKey(it.clone()), &all, [it.clone()].into());
        assert_eq!(root.scope(|| [call(), call()]), [4 * number; 2]);
        assert_eq!(reads(), round + 1);
    }
    assert_eq!(RUNS.count(), 2);
}

#[test]
fn parallel_callers_take_the_digest_once() {
    let value = Hashed::new(vec![Watched(1); 20_000]);
    let reads = on_threads(4, |_| canonical_json(&value).map(|_| reads()).unwrap());
    assert_eq!(reads.iter().sum::<usize>(), 20_000);
}

#[test]
fn a_disk_hit_brings_the_digest_along() {
    static RUNS: Runs = Runs::new();
    #[derive(Serialize, Deserialize, PartialEq)]
    #[serde(untagged)]
    enum Untagged {
        Values { by_name: HashMap<String, Hashed<Watched>> },
    }
    #[memoize(disk)]
    fn plain() -> Hashed<Vec<Watched>> {
        RUNS.of([Watched(7)].into_iter().collect())
    }
    #[memoize(disk)]
    fn nested() -> Untagged {
        RUNS.of(Untagged::Values { by_name: [("a".into(), Watched(8).into())].into() })
    }
    let keys = || {
        let (plain, Untagged::Values { by_name }) = (plain(), nested());
        assert_eq!((&plain[0], &*by_name["a"]), (&Watched(7), &Watched(8)));
        canonical_json(&(plain, by_name)).unwrap()
    };
    let root = Root::new();
    let (computed, stored) = (root.scope(keys), root.scope(keys));
    assert_eq!((computed, RUNS.count(), reads()), (stored, 2, 2));
}

#[test]
fn the_stored_digest_serves_a_standard_type_that_is_also_a_key() {
    #[memoize(disk)]
    fn words() -> Hashed<Vec<String>> {
        vec!["word".to_owned()].into()
    }
    let root = Root::new();
    let expected = canonical_json(&root.scope(words)).unwrap();
    assert_eq!(canonical_json(&Keyed(&root.scope(words))).unwrap(), expected);
    const { assert!(<Hashed<Vec<(String, Option<u8>)>>>::__MEMO_IS_AS_SERIALIZED) };
}

#[test]
fn a_derived_key_counts_what_serialize_hides() {
    #[derive(Key, Serialize)]
    struct Login(u8, #[serde(skip)] u8);
    #[memoize]
    fn hidden(logins: &Hashed<Vec<Login>>) -> u8 {
        logins[0].1
    }
    for number in [1, 2] {
        let logins = Hashed::new(vec![Login(0, number)]);
        canonical_json(&logins).unwrap();
        assert_eq!(hidden(&logins), number);
    }
}

#[test]
fn a_value_that_changes_behind_a_shared_reference_is_digested_anew() {
    static RUNS: Runs = Runs::new();
    #[derive(Serialize, Deserialize)]
    struct Counters {
        locked: Arc<Mutex<u32>>,
    }
    #[derive(Serialize, Deserialize)]
    struct Outer {
        inner: Hashed<Counters>,
    }
    #[memoize(disk)]
    fn stored() -> Hashed<Outer> {
        Outer { inner: Counters { locked: Arc::default() }.into() }.into()
    }
    #[memoize]
    fn read(outer: &Hashed<Outer>, atomic: &Hashed<AtomicU32>, cell: &Hashed<RefCell<u32>>) -> u32 {
        RUNS.of(*outer.inner.locked.lock().unwrap()
            + atomic.load(SeqCst)
            + cell.try_borrow().map_or(0, |it| *it))
    }
    let root = Root::new();
    let [_, outer] = root.scope(|| [stored(), stored()]);
    let (atomic, cell) = (Hashed::default(), Hashed::default());
    let twice = || [read(&outer, &atomic, &cell), read(&outer, &atomic, &cell)];
    assert_eq!(twice(), [0; 2]);
    *outer.inner.locked.lock().unwrap() = 1;
    assert_eq!(twice(), [1; 2]);
    atomic.store(10, SeqCst);
    assert_eq!(twice(), [11; 2]);
    cell.replace(100);
    assert_eq!((twice(), RUNS.count()), ([111; 2], 4));
}

#[test]
fn a_file_field_inside_still_counts_by_its_content() {
    static RUNS: Runs = Runs::new();
    #[derive(Key)]
    struct Source(#[memo(file)] PathBuf);
    #[memoize]
    fn read(sources: &Hashed<Vec<Hashed<Source>>>) -> String {
        RUNS.of(fs::read_to_string(&sources[0].0).unwrap())
    }
    let root = Root::new();
    let sources = Hashed::new(vec![Source(root.beside("source")).into()]);
    for content in ["one", "one", "three"] {
        fs::write(root.beside("source"), content).unwrap();
        assert_eq!(root.scope(|| read(&sources)), content);
    }
    assert_eq!(RUNS.count(), 2);
}

#[test]
fn a_value_that_fails_to_serialize_runs_uncached_with_a_warning() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        struct Broken(u8);
        impl Serialize for Broken {
            fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
                Err(Error::custom("the socket is open"))
            }
        }
        #[memoize]
        fn inner(value: &Hashed<Broken>) -> u8 {
            RUNS.of(value.0)
        }
        let [one, two] = [1, 2].map(|number| Hashed::new(Broken(number)));
        assert_eq!(([&one, &one, &two].map(inner), RUNS.count()), ([1, 1, 2], 3));
    });
    program.run(&Root::new()).warned_once(&["inner` runs uncached", "the socket is open"]);
}

#[test]
fn a_cycle_or_a_very_long_chain_is_an_error() {
    #[derive(Serialize)]
    struct Link(RefCell<Option<Hashed<Link>>>);
    let link = |next| Hashed::new(Link(RefCell::new(next)));
    let cycle = link(None);
    cycle.0.replace(Some(cycle.clone()));
    let chain = (0..200).fold(link(None), |next, _| link(Some(next)));
    for value in [&cycle, &chain] {
        assert!(canonical_json(value).unwrap_err().to_string().contains("nests deeper"));
    }
    cycle.0.take();
}

#[test]
fn to_other_code_it_is_the_value() {
    let value: Hashed<Vec<u8>> = serde_json::from_str("[2, 1]").unwrap();
    canonical_json(&value).unwrap();
    assert_eq!(serde_json::to_string(&value).unwrap(), "[2,1]");
    assert_eq!(serde_json::to_string(&Keyed(&value)).unwrap(), "[2,1]");
    assert_eq!(format!("{value:?} {:>3}", Hashed::new(7)), "[2, 1]   7");
    assert!(std::ptr::eq(&*value, &*value.clone()));
    let sets = (HashSet::from([value.clone()]), BTreeSet::from([value.clone()]));
    assert!(sets.0.contains(&vec![2, 1]) && sets.1.contains(&vec![2, 1]));
    assert_eq!(value.into_inner(), [2, 1]);
}
