//! `set` and `refresh`.

use std::{fs, io, path::Path, time::Duration};

use memo::memoize;
use memo_tests::{Root, Runs};

use crate::block_on;

#[test]
fn set_takes_what_is_inside_ok_and_some() {
    static RUNS: Runs = Runs::new();
    type Reply = Result<Option<u64>, String>;
    #[memoize(memory, disk, version = 1, controls(set))]
    fn named(value: u8) -> io::Result<Option<String>> {
        RUNS.of(Ok(Some(value.to_string())))
    }
    #[memoize(disk, version = 1, controls(set))]
    async fn aliased(n: u8) -> Reply {
        RUNS.of(Ok(Some(n.into())))
    }
    #[memoize(controls(set))]
    fn generic<T: Default + Clone + Send + Sync + 'static>() -> T {
        RUNS.of(T::default())
    }
    Root::new().scope(|| {
        assert_eq!(named(1).unwrap().unwrap(), "1");
        named_set(1, "one".into());
        block_on(aliased_set(2, 20));
        generic_set::<u8>(3);
        assert_eq!(named(1).unwrap().unwrap(), "one");
        assert_eq!((block_on(aliased(2)), generic::<u8>(), RUNS.count()), (Ok(Some(20)), 3, 1));
        generic_set::<(u8, Vec<(u8, u8)>)>((4, vec![]));
        assert_eq!((generic::<u16>(), generic::<(u8, Vec<(u8, u8)>)>()), (0, (4, vec![])));
    });
}

#[test]
fn a_set_value_has_its_own_ttl_and_its_outputs() {
    #[memoize(disk, version = 1, ttl_from = |seconds| Duration::from_secs(*seconds), outputs(out), controls(set, peek))]
    fn token(out: &Path) -> u64 {
        0
    }
    let root = Root::new();
    let out = root.beside("token");
    fs::write(&out, "a").unwrap();
    root.scope(|| {
        token_set(&out, 3600);
        assert_eq!(token_peek(&out), Some(3600));
        token_set(&out, 0);
        assert_eq!(token_peek(&out), None);
        token_set(&out, 3600);
        fs::remove_file(&out).unwrap();
        assert_eq!((token_peek(&out), token(&out)), (None, 0));
    });
}

#[test]
fn set_wins_over_a_computation_that_began_earlier() {
    #[memoize(controls(set))]
    fn overtaken() -> u8 {
        overtaken_set(2);
        1
    }
    assert_eq!((overtaken(), overtaken()), (1, 2));
}

#[test]
fn refresh_computes_its_own_key_and_no_callee() {
    static RUNS: Runs = Runs::new();
    #[memoize(controls(refresh))]
    fn chain(n: u8) -> (usize, usize) {
        let below = if n == 0 { 0 } else { chain(n - 1).0 };
        (RUNS.add(), below)
    }
    assert_eq!([chain(1), chain_refresh(1), chain(1), chain(0)], [(2, 1), (3, 1), (3, 1), (1, 0)]);
}

#[test]
fn a_failed_refresh_keeps_the_old_result() {
    static RUNS: Runs = Runs::new();
    struct Client;
    impl Client {
        #[memoize(memory, disk, version = 1, skip(self, fails), controls(refresh))]
        async fn quote(&self, (a, b): (usize, usize), fails: bool) -> Result<usize, ()> {
            if fails { Err(()) } else { Ok(a + b + RUNS.add()) }
        }
    }
    Root::new().scope(|| {
        assert_eq!(block_on(Client.quote((10, 20), false)), Ok(31));
        assert_eq!(block_on(Client.quote_refresh((10, 20), false)), Ok(32));
        assert_eq!(block_on(Client.quote_refresh((10, 20), true)), Err(()));
        assert_eq!(block_on(Client.quote((10, 20), false)), Ok(32));
    });
}
