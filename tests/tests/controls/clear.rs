use memo::memoize;
use memo_tests::{Root, Runs};

#[test]
fn clear_drops_every_namespace_and_type_and_spares_the_rest_of_the_cache() {
    static RUNS: Runs = Runs::new();
    struct Model;
    impl Model {
        #[memoize(cache = "models", memory, disk, version = 1, namespace = size, skip(self), controls(clear))]
        fn load<T>(&self, size: u8) -> usize {
            RUNS.add() + 0_usize.saturating_sub(size_of::<T>() + usize::from(size))
        }
    }
    #[memoize(cache = "models", disk, version = 1)]
    fn load() -> usize {
        RUNS.add()
    }
    #[memoize(cache = "models")]
    fn in_memory() -> usize {
        RUNS.add()
    }
    let all =
        || [load(), in_memory(), Model.load::<u8>(1), Model.load::<u8>(2), Model.load::<i8>(1)];
    Root::new().scope(|| {
        assert_eq!([all(), all()], [[1, 2, 3, 4, 5]; 2]);
        Model::load_clear();
        assert_eq!(all(), [1, 2, 6, 7, 8]);
    });
}

#[test]
fn clear_drops_the_entries_of_older_code() {
    let root = Root::new();
    // Both blocks give their function the same path.
    {
        #[memoize(disk, version = 1)]
        fn edited() {}
        root.scope(edited);
    }
    {
        #[memoize(disk, version = 2, controls(clear))]
        #[expect(dead_code)]
        fn edited() {}
        root.scope(|| memo::with_mode(memo::Mode::Off, edited_clear));
        assert_eq!(root.entries().len(), 1);
        root.scope(edited_clear);
        assert_eq!(root.entries().len(), 0);
    }
}

#[test]
fn a_computation_that_began_before_clear_stores_nothing() {
    static RUNS: Runs = Runs::new();
    #[memoize(controls(clear))]
    fn interrupted() -> usize {
        if RUNS.count() == 0 {
            interrupted_clear();
        }
        RUNS.add()
    }
    assert_eq!([interrupted(), interrupted(), interrupted()], [1, 2, 2]);
}
