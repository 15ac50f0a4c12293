//! Every miss has a reason: in the log, in `Stats` and in `tracing`.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use memo::{Mode, memoize};
use memo_tests::{Program, Root, argument, on_threads, shared, sleep, until};

/// The lines of a run at `MEMO_LOG=info`, from "miss:" on.
fn misses(program: &Program, root: &Root) -> Vec<String> {
    let run = program.env("MEMO_LOG", "Info").run(root);
    run.stderr.lines().filter_map(|line| Some(line.split_once(": miss: ")?.1.into())).collect()
}

#[test]
fn a_differing_argument_is_named_in_one_run_and_across_runs() {
    let program = Program::new(|| {
        #[memoize(disk)]
        fn on_disk(name: &str, rate: u32) -> usize {
            name.len() + rate as usize
        }
        #[memoize]
        fn in_memory(name: &str, rate: u32) -> usize {
            name.len() + rate as usize
        }
        match argument().parse() {
            Ok(rate) => assert_eq!(on_disk("a", rate), on_disk("a", rate)),
            Err(_) => assert_eq!([100, 120, 120].map(|rate| in_memory("a", rate)), [101, 121, 121]),
        }
    });
    let root = Root::new();
    let expected = ["first call", "argument `rate` differs (120, was 100)"];
    assert_eq!(
        [misses(&program.with(100), &root), misses(&program.with(120), &root)].concat(),
        expected
    );
    assert_eq!(misses(&program, &root), expected);
    program.with(130).run(&root).was_quiet();
}

#[test]
fn a_changed_file_variable_or_namespace_is_named() {
    let program = Program::new(|| {
        #[memoize(disk, files(path), env("LANGUAGE"), namespace = argument())]
        fn size(path: &Path) -> u64 {
            path.metadata().unwrap().len()
        }
        assert!(size(&shared("input")) > 0);
    });
    let (root, program) = (Root::new(), program.env("LANGUAGE", "en"));
    fs::write(root.beside("input"), "1").unwrap();
    assert_eq!(misses(&program, &root), ["first call"]);
    fs::write(root.beside("input"), "22").unwrap();
    assert!(misses(&program, &root)[0].starts_with("input file changed (`path` = "));
    assert_eq!(
        misses(&program.env("LANGUAGE", "de"), &root),
        ["environment variable `LANGUAGE` changed"]
    );
    assert_eq!(misses(&program.with("gpu"), &root), [r#"`namespace` differs ("gpu", was "")"#]);
}

#[test]
fn what_is_wrong_with_an_entry_is_said_and_counted() {
    let program = Program::new(|| {
        #[memoize(disk, ttl = ttl, valid_if = |_| is_valid, skip(ttl, is_valid))]
        fn judged(ttl: Duration, is_valid: bool) -> u8 {
            7
        }
        let (hour, entry) = (Duration::from_secs(3600), || {
            memo_tests::files(&shared("root/v1/judged"))
                .into_iter()
                .find(|path| path.extension().unwrap() == "memo")
                .unwrap()
        });
        judged(hour, true);
        sleep(20);
        judged(Duration::from_millis(10), true);
        judged(hour, false);
        memo::with_mode(Mode::Refresh, || judged(hour, true));
        memo::with_mode(Mode::Off, || judged(hour, true));
        fs::write(entry(), "").unwrap();
        judged(hour, true);
        let mut bytes = fs::read(entry()).unwrap();
        let version = bytes.len() - 8;
        (bytes[version], bytes[version + 2]) = (2, !2);
        fs::write(entry(), bytes).unwrap();
        judged(hour, true);
        memo::clear("judged").unwrap();
        assert_eq!([judged(hour, true), judged(hour, true)], [7, 7]);
        let line = memo::stats("judged").to_string();
        let expected = "1 hit, 8 misses (2 new, 1 expired, 1 refreshed, 1 damaged, 1 incompatible, 1 invalid, 1 bypassed), 1 B read, 7 B written, ";
        assert!(line.starts_with(expected) && line.ends_with(" saved"), "{line}");
    });
    let mut lines = misses(&program, &Root::new());
    assert!(lines.remove(1).ends_with(" old, past a `ttl` of 10 ms"));
    let expected = [
        "first call",
        "`valid_if` refused the stored value",
        "stored before the refresh began",
        "bypassed (the mode is off)",
        "damaged (it is cut short, or is no entry)",
        "stored in a newer format",
        "evicted, forgotten or cleared since the last call",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_result_that_is_not_stored_says_why_on_the_same_line() {
    let program = Program::new(|| {
        #[memoize(cache_if = |n| *n > 0, skip(result))]
        fn unstored(result: Result<Option<u8>, ()>) -> Result<Option<u8>, ()> {
            result
        }
        let results = [Ok(None), Err(()), Ok(Some(0))];
        assert_eq!(results.map(unstored), results);
    });
    let expected = [
        "first call; result not stored because it was `None`",
        "last time, the result was not stored because it was `None`; result not stored because it was `Err`",
        "last time, the result was not stored because it was `Err`; result not stored because `cache_if` refused it",
    ];
    assert_eq!(misses(&program, &Root::new()), expected);
}

#[test]
fn a_slow_body_does_not_hold_back_its_reason() {
    let program = Program::new(|| {
        #[memoize]
        fn slow() {
            until(|| shared("release").exists());
        }
        slow();
    });
    let root = Root::new();
    let running = program.env("MEMO_LOG", "info").start(&root);
    until(|| running.stderr().contains("miss: first call"));
    fs::write(root.beside("release"), "").unwrap();
    assert_eq!(running.finish().lines("memo:").len(), 1);
}

/// `before::work` and `after::work` are one function before and after it was edited and moved.
#[test]
fn changed_code_is_named_and_costly_results_get_one_warning_with_the_line_that_adopts_them() {
    let program = Program::new(|| {
        mod before {
            #[memo::memoize(disk)]
            pub fn work(n: usize, millis: u64) -> usize {
                std::thread::sleep(std::time::Duration::from_millis(millis));
                n
            }
        }
        mod after {
            #[memo::memoize(disk)]
            pub fn work(n: usize, millis: u64) -> usize {
                n + usize::from(millis > 1000)
            }
        }
        let (when, millis) = argument()
            .split_once(' ')
            .map(|(when, millis)| (when.to_owned(), millis.parse().unwrap()))
            .unwrap();
        let work = if when == "before" { before::work } else { after::work };
        assert!(on_threads(130, |n| work(n, millis)).into_iter().eq(0..130));
    });
    let (cheap, costly) = (Root::new(), Root::new());
    program.with("before 0").run(&cheap);
    let lines = misses(&program.with("after 0"), &cheap);
    assert!(
        lines.len() == 130 && lines.iter().all(|line| line.starts_with("code changed (")),
        "{lines:?}"
    );

    program.with("before 500").run(&costly);
    program.with("after 500").run(&costly).warned_once(&[
        "code changed",
        "min of computed results",
        "MEMO_ADOPT=work@",
    ]);
    program.with("after 501").run(&costly).was_quiet();
}

#[test]
fn hits_add_up_the_time_that_they_saved() {
    #[memoize(disk)]
    fn timed() {
        // Each hit's own cost is taken off, and two hits must not be enough.
        sleep(29);
    }
    Root::new().scope(|| (0..4).for_each(|_| timed()));
    assert!(memo::stats("timed").time_saved >= Duration::from_millis(60));
}

#[test]
fn with_a_subscriber_events_go_to_tracing_with_fields() {
    let program = Program::new(|| {
        use tracing::{Event, Metadata, span};
        struct Collector(Arc<Mutex<Vec<String>>>);
        impl tracing::Subscriber for Collector {
            fn event(&self, event: &Event<'_>) {
                let mut line = event.metadata().level().to_string();
                event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                    line += &format!(" {field}={value:?}")
                });
                self.0.lock().unwrap().push(line);
            }
            fn enabled(&self, metadata: &Metadata<'_>) -> bool {
                metadata.target() == "memo"
            }
            fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
                span::Id::from_u64(1)
            }
            fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
            fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
            fn enter(&self, _: &span::Id) {}
            fn exit(&self, _: &span::Id) {}
        }
        #[memoize(disk)]
        fn traced(secret: u8) -> u8 {
            secret
        }
        let events = Arc::default();
        tracing::subscriber::set_global_default(Collector(Arc::clone(&events))).unwrap();
        assert_eq!(traced(1), 1);
        let events = events.lock().unwrap();
        assert!(
            events[0].starts_with("WARN") && events[0].contains(r#"cache="traced""#),
            "{events:?}"
        );
        assert!(
            events[1].starts_with("INFO message=miss: first call")
                && events[1].ends_with(r#"traced" reason="new""#),
            "{events:?}"
        );
    });
    program.env("MEMO_LOG", "info").run(&Root::new()).was_quiet();
}

#[test]
fn memo_log_off_silences_warnings_and_debug_shows_hits() {
    let program = Program::new(|| {
        #[memoize(disk)]
        fn told(password: u8) -> u8 {
            password
        }
        assert_eq!([told(1), told(1)], [1, 1]);
    });
    program.env("MEMO_LOG", "off").run(&Root::new()).was_quiet();
    assert_eq!(program.env("MEMO_LOG", "debug").run(&Root::new()).lines("hit on disk").len(), 1);
}
