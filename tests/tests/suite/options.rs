//! Each option of the attribute.

use std::{fs, path::PathBuf, time::Duration};

use memo::{__private::testing::advance_clock, memoize};
use memo_tests::{Program, Root, Runs, argument, note, noted, until};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn ttl_is_checked_at_read_and_is_no_part_of_the_key() {
    static RUNS: Runs = Runs::new();
    #[memoize(memory, disk, ttl = ttl, skip(ttl))]
    fn run(ttl: Duration) -> usize {
        RUNS.add()
    }
    let calls = [HOUR, 2 * HOUR, Duration::from_nanos(1), HOUR];
    Root::new().scope(|| assert_eq!(calls.map(run), [1, 1, 2, 2]));
    assert_eq!(memo::stats("run").reasons.expired, 1);
}

#[test]
fn a_value_keeps_its_age_on_the_way_from_disk_to_memory() {
    let program = Program::new(|| {
        #[memoize(memory, disk, ttl = ttl, skip(ttl))]
        fn aged(ttl: Duration) -> u8 {
            note("runs", "");
            7
        }
        if argument() == "later" {
            advance_clock(HOUR / 2);
        }
        assert_eq!(aged(HOUR), 7);
        if argument() == "later" {
            assert_eq!(memo::stats("aged").hits, 1);
            assert_eq!(aged(HOUR / 4), 7);
        }
    });
    let root = Root::new();
    program.run(&root);
    program.with("later").run(&root);
    assert_eq!(noted(root.beside("runs")).len(), 2);
}

#[test]
fn stale_if_error_falls_back_in_each_tier_until_the_body_recovers() {
    #[memoize(ttl = "1ns", stale_if_error, skip(answer))]
    fn in_memory(answer: Result<u8, &'static str>) -> Result<u8, &'static str> {
        answer
    }
    #[memoize(disk, ttl = "1ns", stale_if_error, skip(answer))]
    fn on_disk(answer: Result<u8, &'static str>) -> Result<u8, &'static str> {
        answer
    }
    let answers = [Err("down"), Ok(1), Err("down"), Err("down"), Ok(2), Err("down")];
    let expected = [Err("down"), Ok(1), Ok(1), Ok(1), Ok(2), Ok(2)];
    assert_eq!(answers.map(in_memory), expected);
    Root::new().scope(|| assert_eq!(answers.map(on_disk), expected));
}

#[test]
fn a_stale_value_must_still_be_valid() {
    #[memoize(ttl = "1ns", stale_if_error, skip(answer, least), valid_if = |n| *n >= least)]
    fn fetch(answer: Result<u8, ()>, least: u8) -> Result<u8, ()> {
        answer
    }
    assert_eq!([fetch(Ok(1), 0), fetch(Err(()), 1), fetch(Err(()), 2)], [Ok(1), Ok(1), Err(())]);
}

#[test]
fn each_namespace_has_its_own_entries() {
    static RUNS: Runs = Runs::new();
    struct Model {
        rate: u32,
    }
    impl Model {
        #[memoize(memory, disk, skip(self), namespace = ("rate", self.rate))]
        fn frames(&self, seconds: u32) -> u32 {
            RUNS.of(self.rate * seconds)
        }
    }
    let root = Root::new();
    root.scope(|| assert_eq!([2, 3, 2].map(|rate| Model { rate }.frames(10)), [20, 30, 20]));
    assert_eq!(RUNS.count(), 2);
    assert_eq!(fs::read_dir(root.join("v1/frames")).unwrap().count(), 2);
}

#[test]
fn key_stands_for_the_arguments_but_not_for_self() {
    static RUNS: Runs = Runs::new();
    #[derive(serde::Serialize)]
    struct Speller(usize);
    struct Opaque(&'static str);
    impl Speller {
        #[memoize(key = word.0.to_lowercase())]
        fn length(&self, word: Opaque) -> usize {
            RUNS.of(self.0 + word.0.len())
        }
    }
    let calls = [(0, "Cat"), (0, "cat"), (0, "bird"), (1, "cat")];
    assert_eq!(calls.map(|(extra, word)| Speller(extra).length(Opaque(word))), [3, 3, 4, 4]);
    assert_eq!(RUNS.count(), 3);
}

#[test]
fn a_tuple_borrows_the_arguments_and_may_mix_key_with_serialize() {
    static RUNS: Runs = Runs::new();
    #[derive(memo::Key)]
    struct Id(u8);
    #[memoize(key = (name, (id, serde_json::json!(1))), namespace = (name, 2))]
    fn tagged(name: String, id: Id, _other: u8) -> String {
        RUNS.of(name + &id.0.to_string())
    }
    assert_eq!(
        [(1, 0), (1, 1), (2, 0)].map(|(id, other)| tagged("a".into(), Id(id), other)),
        ["a1", "a1", "a2"]
    );
    assert_eq!(RUNS.count(), 2);
}

#[test]
fn a_skipped_argument_may_be_anything() {
    #[memoize(skip(log, report))]
    fn double(n: u8, log: &mut Vec<u8>, report: impl Fn(u8) -> u8) -> u8 {
        log.push(report(n));
        n * 2
    }
    let mut log = Vec::new();
    assert_eq!([1, 1, 2].map(|n| double(n, &mut log, |n| n)), [2, 2, 4]);
    assert_eq!(log, [1, 2]);
}

#[test]
fn none_is_stored_only_with_cache_none() {
    static RUNS: Runs = Runs::new();
    type Found = Option<u8>;
    #[memoize(memory, disk)]
    fn plain() -> Result<Found, ()> {
        RUNS.of(Ok(None))
    }
    #[memoize(disk, cache_none)]
    fn on_disk(n: u8) -> Result<Option<Found>, ()> {
        RUNS.of(Ok([None, Some(None), Some(Some(1))][usize::from(n)]))
    }
    #[memoize(cache_none)]
    fn in_memory() -> Found {
        RUNS.of(None)
    }
    Root::new().scope(|| {
        for _ in 0..2 {
            assert_eq!((plain(), in_memory()), (Ok(None), None));
            assert_eq!([0, 1, 2].map(on_disk), [None, Some(None), Some(Some(1))].map(Ok));
        }
    });
    assert_eq!(RUNS.count(), 2 + 3 + 1);
}

#[test]
fn cache_if_sees_inside_ok_and_some_and_may_use_the_arguments() {
    static RUNS: Runs = Runs::new();
    fn is_long(text: &str) -> bool {
        text.len() > 1
    }
    #[memoize(cache_if = is_long)]
    fn by_function(text: &str) -> Result<Option<String>, ()> {
        RUNS.of(Ok(Some(text.into())))
    }
    #[memoize(cache_if = |upper| *upper != text)]
    fn by_closure(mut text: String) -> String {
        text.make_ascii_uppercase();
        RUNS.of(text)
    }
    for _ in 0..2 {
        assert_eq!(["a", "ab"].map(|text| by_function(text).unwrap().unwrap()), ["a", "ab"]);
        assert_eq!(["a", "B"].map(|text| by_closure(text.into())), ["A", "B"]);
    }
    assert_eq!(RUNS.count(), 6);
}

#[test]
fn valid_if_is_asked_once_on_every_hit() {
    static RUNS: Runs = Runs::new();
    static ASKED: Runs = Runs::new();
    #[memoize(memory, disk, valid_if = |written: &PathBuf| ASKED.of(written.exists() && *written == out))]
    fn render(out: PathBuf) -> std::io::Result<PathBuf> {
        fs::write(&out, "page")?;
        Ok(RUNS.of(out))
    }
    let root = Root::new();
    let out = root.beside("page");
    let call = || assert_eq!(root.scope(|| render(out.clone())).unwrap(), out);
    call();
    call();
    fs::remove_file(&out).unwrap();
    call();
    call();
    assert_eq!((RUNS.count(), ASKED.count(), out.exists()), (2, 3, true));
}

#[test]
fn a_disabled_call_evaluates_no_other_option() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, enabled = root.is_some(), dir = root.unwrap(), skip(root))]
    fn maybe(root: Option<&Root>) -> usize {
        RUNS.add()
    }
    let root = Root::new();
    assert_eq!([None, Some(&root), None, Some(&root)].map(maybe), [1, 2, 3, 2]);
    assert_eq!(memo::stats("maybe").misses, 1);
}

#[test]
fn each_dir_has_its_own_memory_front() {
    static RUNS: Runs = Runs::new();
    #[memoize(memory, disk, dir = root, skip(root))]
    fn placed(root: &Root) -> usize {
        RUNS.add()
    }
    let (a, b, scope) = (Root::new(), Root::new(), Root::new());
    scope.scope(|| {
        assert_eq!([&a, &b, &a].map(placed), [1, 2, 1]);
        assert_eq!([&a, &b, &scope].map(|root| root.entries().len()), [1, 1, 0]);
        memo::clear("placed").unwrap();
        assert_eq!(placed(&a), 3);
    });
}

#[test]
fn max_entries_bounds_the_function_across_namespaces_and_spares_what_is_used() {
    static RUNS: Runs = Runs::new();
    #[memoize(max_entries = 2, namespace = n % 2)]
    fn bounded(n: u8) -> u8 {
        RUNS.of(n)
    }
    assert_eq!([1, 2, 1, 3, 1].map(bounded), [1, 2, 1, 3, 1]);
    assert_eq!(RUNS.count(), 3);
    assert_eq!(bounded(2), 2);
    assert_eq!((RUNS.count(), memo::stats("bounded").evictions), (4, 2));
}

#[test]
fn wait_limits_the_wait_for_another_caller() {
    static RUNS: Runs = Runs::new();
    #[memoize(wait = "20ms")]
    fn impatient() -> u8 {
        RUNS.add();
        until(|| RUNS.count() == 2);
        7
    }
    assert_eq!(memo_tests::on_threads(2, |_| impatient()), [7, 7]);
    assert_eq!(memo::stats("impatient").waits, 1);
}

#[test]
fn controls_reach_every_tier_and_each_instantiation() {
    static RUNS: Runs = Runs::new();
    #[derive(serde::Serialize)]
    struct Scale(usize);
    impl Scale {
        #[memoize(memory, disk, controls)]
        fn size<T>(&self, mut count: usize) -> Result<usize, ()> {
            count *= self.0;
            RUNS.of(Ok(count * size_of::<T>()))
        }
    }
    let root = Root::new();
    root.scope(|| {
        assert_eq!(Scale(2).size_peek::<u8>(3), None);
        assert_eq!((Scale(2).size::<u8>(3), Scale(2).size::<u16>(3)), (Ok(6), Ok(12)));
        assert_eq!((Scale(2).size_peek::<u8>(3), Scale(1).size_peek::<u8>(3)), (Some(Ok(6)), None));
        assert_eq!([(); 2].map(|()| Scale(2).size_forget::<u8>(3)), [true, false]);
        assert_eq!(
            (Scale(2).size_peek::<u8>(3), Scale(2).size_peek::<u16>(3)),
            (None, Some(Ok(12)))
        );
        assert_eq!(root.entries().len(), 1);
        assert_eq!(Scale(2).size::<u8>(3), Ok(6));
    });
    assert_eq!(RUNS.count(), 3);
}

#[test]
fn env_counts_by_digest_and_unset_is_not_empty() {
    let program = Program::new(|| {
        #[memoize(disk, env("GREETING"))]
        fn greeting() -> String {
            note("runs", "");
            std::env::var("GREETING").unwrap_or("unset".into())
        }
        note("results", greeting());
    });
    let root = Root::new();
    for value in [None, Some(""), Some("open sesame"), Some("open sesame"), None] {
        value
            .map_or(program.clone(), |value| program.env("GREETING", value))
            .run(&root)
            .was_quiet();
    }
    assert_eq!(noted(root.beside("results")), ["unset", "", "open sesame", "open sesame", "unset"]);
    assert_eq!(noted(root.beside("runs")).len(), 3);
    let mentions =
        |path| String::from_utf8_lossy(&fs::read(path).unwrap()).matches("sesame").count();
    assert_eq!(
        memo_tests::files(&root).into_iter().map(mentions).sum::<usize>(),
        1,
        "only as the result"
    );
}
