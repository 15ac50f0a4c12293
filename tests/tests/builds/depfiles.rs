//! After a restore, `make` still knows which headers each target depends on.

use std::{collections::BTreeSet, fs, io, process::Command};

use memo::Outcome::{self, Built, Restored};
use memo_tests::{Root, files, until};

use crate::{
    format::{parts, replace_manifest},
    project::{Project, cache},
};

const MAIN: &str = "#include \"a.h\"\nint main(void) { return A; }\n";
const ONE_STEP: &str = "app: main.c\n\tgcc -MMD -MF app.d -o $@ $<\n-include app.d\n";

fn make(project: &Project, arguments: &[&str]) -> io::Result<()> {
    let status = Command::new("make").arg("-s").args(arguments).current_dir(project).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other("make failed")) }
}

fn cached_make(root: &Root, project: &Project) -> Outcome {
    cache(root).run(["make"], project, || make(project, &[])).unwrap()
}

fn status(project: &Project, program: &str) -> i32 {
    Command::new(project.join(program)).status().unwrap().code().unwrap()
}

/// Writes a file so that it is newer than all others, as an edit by a person is.
fn edit(project: &Project, name: &str, content: &str) {
    let modified = |path: &_| fs::metadata(path).unwrap().modified().unwrap();
    let newest = files(project).into_iter().map(|path| modified(&path)).max();
    until(|| {
        project.write(name, content);
        Some(modified(&project.join(name))) > newest
    });
}

fn project(root: &Root, name: &str, makefile: &str) -> Project {
    Project::new(root, name)
        .with("Makefile", makefile)
        .with("main.c", MAIN)
        .with("a.h", "#define A 1")
}

#[test]
#[ignore = "needs make and gcc"]
fn header_that_is_edited_after_a_restore_is_compiled_in() {
    for makefile in [
        ONE_STEP,
        "app: main.c\n\tmkdir -p .deps; gcc -MD -MP -MF .deps/x -o $@ $<\n-include .deps/x\n",
        "app: main.c\n\tgcc -MMD -MF deps.mk -o $@ \"$(CURDIR)/$<\"\n-include deps.mk\n",
        "CFLAGS = -MMD\n.SECONDARY:\napp: main.o\n\tgcc -o $@ $<\n-include main.d\n",
    ] {
        let root = Root::new();
        assert_eq!(cached_make(&root, &project(&root, "first one", makefile)), Built);
        for (name, uses_cache) in [("second one", true), ("third", false)] {
            let project = project(&root, name, makefile);
            assert_eq!(cached_make(&root, &project), Restored, "{makefile}");
            make(&project, &["-q"]).expect("nothing is out of date");
            edit(&project, "a.h", "#define A 2");
            if uses_cache {
                assert_eq!(cached_make(&root, &project), Built);
            } else {
                make(&project, &[]).unwrap();
            }
            assert_eq!(status(&project, "app"), 2, "{makefile}");
        }
    }
}

#[test]
#[ignore = "needs make and gcc"]
fn header_that_the_build_generated_does_not_stop_make_after_a_restore() {
    let root = Root::new();
    let makefile =
        "app: main.c\n\ttouch b.h; gcc -include b.h -MMD -MF app.d -o $@ $<\n-include app.d\n";
    let [first, second] = ["a", "b"].map(|name| project(&root, name, makefile));
    assert_eq!([&first, &second].map(|it| cached_make(&root, it)), [Built, Restored]);
    edit(&second, "a.h", "#define A 2");
    make(&second, &[]).unwrap();
    assert_eq!(status(&second, "app"), 2);
}

#[test]
fn depfile_that_memo_cannot_read_must_be_in_place() {
    let root = Root::new();
    let build = |project: &Project| {
        project.compile();
        project.write("app.d", "HEADERS += a.h\napp: $(HEADERS)\n");
    };
    let [first, second] = ["a", "b"].map(|name| project(&root, name, ONE_STEP));
    let outcomes = [&first, &second, &first].map(|it| it.run_with(&cache(&root), build));
    assert_eq!(outcomes, [Built, Built, Restored]);
}

#[test]
#[ignore = "needs make and gcc"]
fn other_file_in_the_place_of_a_depfile_is_not_overwritten() {
    let root = Root::new();
    cached_make(&root, &project(&root, "a", ONE_STEP));
    let other = project(&root, "b", ONE_STEP).with("app.d", "void main() {}");
    assert!(!cache(&root).restore(&cache(&root).key(["make"], &other).unwrap()));
    assert_eq!(other.read("app.d"), "void main() {}");
}

#[test]
#[ignore = "needs make and gcc"]
fn entry_of_the_first_release_is_not_used_where_it_may_lack_depfiles() {
    for (makefile, outcome) in [(ONE_STEP, Built), ("app: main.c\n\tgcc -o $@ $<\n", Restored)] {
        let root = Root::new();
        cached_make(&root, &project(&root, "a", makefile));
        let (mut manifest, ..) = parts(&root);
        manifest.as_object_mut().unwrap().remove("depfiles");
        replace_manifest(&root, &manifest);
        assert_eq!(cached_make(&root, &project(&root, "b", makefile)), outcome);
        assert_eq!(cached_make(&root, &project(&root, "c", makefile)), Restored);
    }
}

/// `app` is linked from objects, and `tool` is compiled in one step.
const TWO_PROGRAMS: &str = "\
all: app tool
app: main.o obj/part.o
\tgcc -o $@ $^
main.o: main.c
\tgcc -MMD -c -o $@ $<
obj/part.o: part.c
\tmkdir -p obj && gcc -MMD -c -o $@ $<
tool: tool.c
\tgcc -MMD -MF tool.d -o $@ $<
clean:
\trm -rf app tool *.o *.d obj
-include main.d obj/part.d tool.d
";

/// The two versions of each source. Which headers a target reads differs between them.
const SOURCES: [(&str, [&str; 2]); 4] = [
    ("a.h", ["#define A 1", "#include \"b.h\"\n#define A (2 + B)"]),
    ("b.h", ["#define B 4", "#define B 8"]),
    (
        "part.c",
        ["int part(void) { return 0; }", "#include \"b.h\"\nint part(void) { return 8 * B; }"],
    ),
    ("tool.c", [MAIN, "#include \"b.h\"\nint main(void) { return B; }"]),
];

#[test]
#[ignore = "needs make and gcc"]
fn any_sequence_of_edits_cleans_builds_and_restores_agrees_with_plain_make() {
    let root = Root::new();
    let mut outcomes = Vec::new();
    // The sequences share a cache, so later ones restore what other folders built.
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let both = ["cached", "plain"].map(|name| {
            let main = "#include \"a.h\"\nint part(void);\nint main(void) { return A + part(); }";
            let project = project(&root, &format!("{name}{seed}"), TWO_PROGRAMS);
            SOURCES.iter().for_each(|(name, versions)| project.write(name, versions[0]));
            project.with("main.c", main)
        });
        let [cached, plain] = &both;
        let mut steps = Vec::new();
        for _ in 0..10 {
            if random.u8(..4) > 0 {
                let (name, versions) = SOURCES[random.usize(..SOURCES.len())];
                let other = versions[usize::from(plain.read(name) == versions[0])];
                both.iter().for_each(|project| edit(project, name, other));
                steps.push(format!("edit {name}"));
            }
            if random.u8(..3) == 0 {
                both.iter().for_each(|project| make(project, &["clean"]).unwrap());
                steps.push("clean".into());
            }
            if random.u8(..4) == 0 {
                make(cached, &[]).unwrap();
                steps.push("make".into());
            } else {
                outcomes.push(cached_make(&root, cached));
                steps.push(format!("{:?}", outcomes[outcomes.len() - 1]));
            }
            make(plain, &[]).unwrap();

            let [ours, theirs] = both.each_ref().map(|project| {
                let names = project.names().into_iter().filter(|name| !name.ends_with(".o"));
                (status(project, "app"), status(project, "tool"), BTreeSet::from_iter(names))
            });
            assert_eq!(ours, theirs, "seed {seed}: {steps:?}");
        }
    }
    let restores = outcomes.iter().filter(|outcome| **outcome == Restored).count();
    assert!(restores >= 4, "too few restores to prove anything: {outcomes:?}");
}
