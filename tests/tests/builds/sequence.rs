//! Builds follow the rules of every other persistent call.

use std::{error::Error, fs, io, os::unix::net::UnixListener};

use memo::{
    BuildCache, Mode,
    Outcome::{self, Built, Restored},
    with_mode,
};
use memo_tests::{Program, Root, Runs, age, argument, on_threads, shared, until};

use crate::project::{Project, cache};

/// In a child: the usual build, in the folder of this name.
fn build_and_tell(name: &str) {
    eprintln!("{:?}", Project::at(shared(name)).run(&BuildCache::new("kernels")));
}

#[test]
fn run_takes_the_types_that_users_have() -> Result<(), Box<dyn Error>> {
    let root = Root::new();
    let (cache, project) = (cache(&root), Project::new(&root, "a"));
    let (array, owned) = (["build"], vec!["build".to_string()]);
    let slice: &[&str] = &array;
    let first: io::Result<Outcome> =
        cache.run(slice, &project, || fs::write(project.join("app"), ""));
    let (text, path) = (project.to_str().unwrap(), root.beside("a"));
    let outcomes = [
        first?,
        cache.run(array, text, || anyhow::bail!("built"))?,
        cache.run(&owned, path, || Err::<(), Box<dyn Error>>("built".into()))?,
        cache.run(owned, String::from(text), || Err("built".to_string()))?,
    ];
    assert_eq!(outcomes, [Built, Restored, Restored, Restored]);
    Ok(())
}

#[test]
fn modes_stats_and_clear_apply() {
    let root = Root::new();
    let cache = BuildCache::new("build-modes");
    let run = |mode| root.scope(|| with_mode(mode, || Project::new(&root, "a").run(&cache)));
    assert_eq!([run(Mode::Off), run(Mode::ReadOnly)], [Built; 2]);
    assert!(root.entries().is_empty());
    let modes = [Mode::On, Mode::ReadOnly, Mode::Off, Mode::Refresh, Mode::On];
    assert_eq!(modes.map(run), [Built, Restored, Built, Built, Restored]);
    let stats = memo::stats("build-modes");
    assert_eq!((stats.hits, stats.misses, stats.reasons.bypassed), (2, 5, 2));
    root.scope(|| memo::clear("build-modes")).unwrap();
    assert_eq!(run(Mode::On), Built);
}

#[test]
fn threads_build_once_and_each_gets_its_own_files() {
    let (root, runs) = (Root::new(), Runs::new());
    let cache = BuildCache::new("build-threads").dir(&root);
    on_threads(4, |index| {
        let project = Project::new(&root, &index.to_string());
        project.run_with(&cache, |project| {
            until(|| memo::stats("build-threads").waits >= 3 || runs.count() > 0);
            runs.of(project).compile();
        });
        assert_eq!(project.read("app"), "one");
    });
    assert_eq!(runs.count(), 1);
}

#[test]
fn skip_percentage_and_cap_apply() {
    let program = Program::new(|| build_and_tell(&argument()));
    let root = Root::new();
    program.with("a").env("MEMO_MAX_SIZE", "100B").run(&root).warned_once(&["cap"]);
    assert!(root.entries().is_empty());
    let program = program.env("MEMO_MAX_SIZE", "1G");
    assert_eq!(program.with("b").run(&root).stderr, "Built\n");
    assert_eq!(program.with("c").env("MEMO_SKIP_PERCENT", "100").run(&root).stderr, "Built\n");
    assert_eq!(program.with("d").run(&root).stderr, "Restored\n");
}

#[test]
fn verification_compares_what_was_really_built() {
    let program = Program::new(|| {
        let project = Project::at(shared("a"));
        let outcome = project.run_with(&BuildCache::new("kernels"), |project| {
            if !project.join("app").exists() {
                project.write("app", argument());
            }
        });
        eprintln!("{outcome:?} {}", project.read("app"));
    });
    let root = Root::new();
    let verifying = program.env("MEMO_VERIFY_PERCENT", "100");
    let clean = || fs::remove_file(root.beside("a/app")).unwrap();
    program.with("x").run(&root);
    assert_eq!(verifying.with("y").run(&root).stderr, "Built x\n", "it had nothing to do");
    clean();
    assert_eq!(verifying.with("x").run(&root).stderr, "Built x\n");
    clean();
    verifying.with("y").run(&root).warned_once(&["differs"]);
    assert_eq!(program.with("z").run(&root).stderr, "Restored y\n");
}

#[test]
fn entries_unused_for_72_hours_go() {
    let program = Program::new(|| build_and_tell(&argument()));
    let root = Root::new();
    program.with("a").run(&root);
    let entry = root.entry();
    for (hours, stays) in [(71, true), (73, false)] {
        age(&entry, hours);
        age(&root.join("v1/.state/swept"), 2);
        Project::new(&root, "b").write("new.h", hours.to_string());
        program.with("b").run(&root);
        assert_eq!(entry.exists(), stays);
    }
}

#[test]
fn fault_is_one_warning_and_a_plain_build() {
    let program = Program::new(|| {
        let cache = match &*argument() {
            "name" => BuildCache::new("../up"),
            "tool" => BuildCache::new("k").tool("./no-such-tool"),
            "log" => BuildCache::new("k").key_log(shared("no/such.log")),
            "filter" => BuildCache::new("k").sources(["*.typo"]).unwrap(),
            _ => BuildCache::new("k"),
        };
        if argument() == "language" {
            let project = Project(shared("a")).with("main.go", "");
            assert_eq!(project.run_with(&cache, |project| project.write("app", "")), Built);
        } else {
            assert_eq!(Project::at(shared("a")).run(&cache), Built);
        }
    });
    let faults =
        [("name", "../up"), ("tool", "no-such-tool"), ("log", "such.log"), ("filter", "no file")];
    for (fault, part) in faults {
        program.with(fault).run(&Root::new()).warned_once(&[part]);
    }

    program.with("language").run(&Root::new()).warned_once(&["no file"]);

    let root = Root::new();
    fs::write(&root, "a file in the root's place").unwrap();
    program.run(&root).warned_once(&[root.to_str().unwrap()]);

    let root = Root::new();
    let _socket = UnixListener::bind(Project::new(&root, "a").join("odd.h")).unwrap();
    program.run(&root).warned_once(&["odd.h", "uncached"]);
}
