//! A long body resumes from its checkpoint, unless what it had used by then has changed.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use memo::{__private::testing::advance_clock, Mode, memoize};
use memo_tests::{Program, Root, argument, note, noted, shared, sleep, until};

use crate::{number, text, write};

const STEPS: u64 = 30;

/// Doubles each input into an output of its own, and returns the sum and the step that it began at.
#[memoize(disk, version = 1, ttl = "1h", skip(out, fails_at), outputs(out), checkpoint = saved, controls)]
fn doubled(folder: &Path, out: &Path, fails_at: Option<u64>) -> Result<(u64, u64), u64> {
    let (first, mut sum): (u64, u64) = saved.load().unwrap_or_default();
    for step in first..STEPS {
        if fails_at == Some(step) {
            return Err(first);
        }
        let value = 2 * step_input(&folder.join(step.to_string()));
        write(out.join(step.to_string()), value);
        sum += value;
        saved.save(&(step + 1, sum));
    }
    Ok((sum, first))
}

#[memoize(files(path))]
fn step_input(path: &Path) -> u64 {
    number(path)
}

/// A root in which `doubled` has failed at step 20.
struct Interrupted(Root, PathBuf, PathBuf);

impl Interrupted {
    fn new() -> Self {
        let root = Root::new();
        let (folder, out) = (root.beside("in"), root.beside("out"));
        (0..STEPS).for_each(|step| write(folder.join(step.to_string()), 1));
        let job = Self(root, folder, out);
        assert_eq!(job.run(Some(20)), Err(0));
        job
    }

    fn run(&self, fails_at: Option<u64>) -> Result<(u64, u64), u64> {
        self.0.scope(|| doubled(&self.1, &self.2, fails_at))
    }
}

#[test]
fn a_resumed_call_depends_on_what_the_first_attempt_used_and_leaves_no_checkpoint() {
    let job = Interrupted::new();
    write(job.1.join("25"), 6);
    assert_eq!(
        [job.run(Some(27)), job.run(None), job.run(Some(0))],
        [Err(20), Ok((70, 27)), Ok((70, 27))]
    );
    assert_eq!(job.0.entries().len(), 2, "the result, and its list of dependencies");
    write(job.1.join("3"), 6);
    assert_eq!(job.run(None), Ok((80, 0)));
}

#[test]
fn a_checkpoint_is_none_once_anything_behind_it_differs() {
    let changes: [fn(&mut Interrupted); 6] = [
        |job| write(job.1.join("2"), "01"),
        |job| write(job.2.join("2"), "altered"),
        |job| fs::remove_file(job.2.join("19")).unwrap(),
        |job| job.2 = job.0.beside("other"),
        |job| job.0.entries().iter().for_each(|entry| write(entry, "damaged")),
        |job| _ = job.0.scope(|| doubled_forget(&job.1, &job.2, None)),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut job = Interrupted::new();
        change(&mut job);
        assert_eq!(job.run(None), Ok((60, 0)), "change {index}");
        assert_eq!(text(job.2.join("2")), "2");
    }
}

#[test]
fn a_checkpoint_follows_the_modes_and_the_ttl() {
    let program = Program::new(|| {
        let job = Interrupted::new();
        assert_eq!(memo::with_mode(Mode::Off, || job.run(Some(25))), Err(0));
        assert_eq!(memo::with_mode(Mode::ReadOnly, || job.run(Some(25))), Err(20));
        assert_eq!(job.run(Some(22)), Err(20));
        assert_eq!(memo::with_mode(Mode::Refresh, || job.run(Some(5))), Err(0));
        assert_eq!(job.run(Some(6)), Err(5));
        advance_clock(Duration::from_secs(3601));
        assert_eq!(job.run(None), Ok((60, 0)));
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn the_caller_that_takes_over_from_a_killed_one_resumes() {
    let program = Program::new(|| {
        #[memoize(disk, version = 1, checkpoint = saved)]
        async fn count() -> u64 {
            for step in saved.load().unwrap_or(0)..10_u64 {
                note("steps", step);
                if step == 5 && argument() == "hangs" {
                    sleep(100_000);
                }
                saved.save_every(
                    if step == 3 { Duration::ZERO } else { Duration::MAX },
                    &(step + 1),
                );
            }
            10
        }
        assert_eq!(futures_executor::block_on(count()), 10);
        assert!(shared("steps").exists());
    });
    let root = Root::new();
    let first = program.with("hangs").start(&root);
    until(|| noted(root.beside("steps")).len() == 6);
    let second = program.start(&root);
    drop(first);
    second.finish().was_quiet();
    assert_eq!(noted(root.beside("steps")).concat(), "012345456789");
}

#[test]
fn a_body_that_appends_to_one_file_after_its_save_starts_afresh() {
    #[memoize(disk, version = 1, skip(appends), outputs(out), checkpoint = saved)]
    fn log(out: &Path, appends: bool) -> Result<(), Option<u8>> {
        let loaded = saved.load();
        write(out, "one");
        saved.save(&1);
        appends.then(|| write(out, "one, two"));
        Err(loaded)
    }
    let root = Root::new();
    let loaded =
        [false, true, true].map(|appends| root.scope(|| log(&root.beside("log"), appends)));
    assert_eq!(loaded, [None, Some(1), None].map(Err));
}
