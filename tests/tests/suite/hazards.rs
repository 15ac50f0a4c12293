//! Mistakes that compile, and that memo warns of when the function is used.

use futures_executor::block_on;
use memo::memoize;
use memo_tests::{Program, Root, Runs, argument};
use serde::Serialize;

#[test]
fn a_quoted_key_that_spells_an_argument_or_a_type_runs_uncached_and_warns() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        macro_rules! user {
            ($($option:tt)*) => {{
                #[memoize($($option)*)]
                fn user(id: i64) -> i64 {
                    RUNS.of(id)
                }
                user
            }};
        }
        let user: fn(i64) -> i64 = match argument().as_str() {
            "block" => user!(key = "{ id }"),
            "name" => user!(disk, version = 1, key = "id"),
            "format" => user!(key = r#"{ format!("user:{id}") }"#),
            "primitive" => user!(key = "i64", enabled = true),
            "named" => user!(key = "String"),
            "tuple" => user!(key = "(u32, bool)"),
            "wrapped" => user!(key = ("{ id }", 1)),
            _ => user!(namespace = "{ id }", key = ()),
        };
        assert_eq!(([user(1), user(2), user(2)], RUNS.count()), ([1, 2, 2], 3));
    });
    for case in ["block", "name", "format", "primitive", "named", "tuple", "wrapped", "namespace"] {
        let root = Root::new();
        program.with(case).run(&root).warned_once(&["`user`", "uncached", "without quotes"]);
        assert!(root.entries().is_empty(), "{case}");
    }
}

#[test]
fn a_constant_key_that_is_meant_still_hits() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(key = "all")]
        fn everyone(page_size: u8) -> u8 {
            RUNS.of(page_size)
        }
        #[memoize(key = ("id", id))]
        fn tagged(id: u8) -> u8 {
            RUNS.of(id)
        }
        #[memoize(key = "db", namespace = "db", skip(db))]
        fn schema(db: u8) -> u8 {
            RUNS.of(db)
        }
        #[memoize(key = "String")]
        fn alone() -> u8 {
            RUNS.of(1)
        }
        assert_eq!([everyone(1), everyone(2), tagged(1), tagged(1)], [1; 4]);
        assert_eq!([schema(1), schema(2), alone(), alone()], [1; 4]);
        assert_eq!(RUNS.count(), 4);
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn a_capital_m_in_the_attribute_stays_minutes_and_warns_for_each_function() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(cache = "shared", ttl = "6M", controls)]
        fn expiring() -> usize {
            RUNS.add()
        }
        #[memoize(cache = "shared", wait = "1y 2 M")]
        fn waiting() {}
        #[memoize(ttl = "6m", wait = "6 Months")]
        fn clear() {}
        assert_eq!((expiring(), expiring(), expiring_peek()), (1, 1, Some(1)));
        waiting();
        clear();
    });
    let finished = program.run(&Root::new());
    let [ttl, wait] = finished.lines("memo: warning")[..] else { panic!("{}", finished.stderr) };
    for part in ["`expiring`", "ttl = \"6M\"", "minutes", "months"] {
        assert!(ttl.contains(part), "{ttl}");
    }
    assert!(wait.contains("`waiting`"), "{wait}");
}

#[derive(Clone, Hash, Serialize)]
struct Login {
    user: String,
    #[serde(skip_serializing)]
    password: String,
}

fn login(user: &str, password: &str) -> Login {
    Login { user: user.into(), password: password.into() }
}

#[test]
fn a_debug_build_warns_once_when_arguments_with_one_key_differ_by_hash() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize]
        fn in_memory(_attempt: u8, login: &Login) -> usize {
            RUNS.of(login.password.len())
        }
        #[memoize(disk, version = 1, namespace = 1)]
        async fn on_disk(login: Login) -> usize {
            RUNS.of(login.password.len())
        }
        #[memoize(batch = login)]
        fn batched(login: &[Login]) -> Vec<usize> {
            RUNS.of(login.iter().map(|login| login.password.len()).collect())
        }
        #[memoize]
        fn generic<T: Serialize + std::hash::Hash>(login: T) -> usize {
            RUNS.of(1)
        }
        for password in ["x", "hunter2", "hunter22"] {
            let login = login("ann", password);
            let length = match argument().as_str() {
                "memory" => in_memory(1, &login),
                "disk" => block_on(on_disk(login)),
                "batch" => batched(&[login])[0],
                _ => generic(login),
            };
            assert_eq!((length, RUNS.count()), (1, 1));
        }
    });
    for case in ["memory", "disk", "batch", "generic"] {
        let finished = program.with(case).run(&Root::new());
        if cfg!(debug_assertions) {
            finished.warned_once(&["`login`", "`Hash`", "derive(Key)"]);
        } else {
            finished.was_quiet();
        }
        assert!(!finished.stderr.contains("hunter"));
    }
}

#[test]
fn what_a_key_leaves_out_on_purpose_raises_no_alarm() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[derive(Hash, memo::Key, Serialize)]
        struct Query(u8, #[memo(skip)] usize);
        #[memoize]
        fn derived(query: &Query) -> u8 {
            RUNS.of(query.0)
        }
        #[memoize(skip(_login))]
        fn skipped(_login: &Login) -> u8 {
            RUNS.of(1)
        }
        #[memoize(key = login.user)]
        fn replaced(login: &Login) -> u8 {
            RUNS.of(1)
        }
        #[memoize(namespace = login.password)]
        fn told_apart(login: &Login) -> usize {
            RUNS.of(login.password.len())
        }
        for password in ["a", "bb", "a"] {
            let (login, length) = (login("ann", password), password.len());
            assert_eq!([derived(&Query(1, length)), skipped(&login), replaced(&login)], [1; 3]);
            assert_eq!(told_apart(&login), length);
        }
        assert_eq!(RUNS.count(), 5);
        // More keys than the check remembers, so that they take each other's slots.
        assert!((0..10_000).all(|user| told_apart(&login(&user.to_string(), "a")) == 1));
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn the_hash_check_keeps_a_future_send() {
    /// `Send`, but not `Sync`.
    #[derive(Hash, Serialize)]
    struct Unshared(u8, std::marker::PhantomData<std::cell::Cell<u8>>);
    #[memoize]
    async fn first(value: Unshared) -> u8 {
        value.0
    }
    let future = first(Unshared(7, std::marker::PhantomData));
    assert_eq!(std::thread::spawn(|| block_on(future)).join().unwrap(), 7);
}
