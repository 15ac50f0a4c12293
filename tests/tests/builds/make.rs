//! Real `make` and `gcc`.

use std::{
    fs, io,
    process::{Command, Stdio},
};

use memo::{
    BuildCache,
    Outcome::{self, Built, Restored},
};
use memo_tests::{Program, Root, argument, noted, shared, until};

use crate::project::{Project, cache};

/// Each compiler run adds a line to `compiled`, beside the project.
const MAKEFILE: &str = "\
CC = gcc
RUN = echo $@ >> ../compiled && $(CC) $(CFLAGS)
all: app tool
app: main.o lib/add.o
\t$(RUN) -o $@ $^
tool: tool.c
\t$(RUN) -o $@ $<
%.o: %.c lib/add.h
\t$(RUN) -c -o $@ $<
";

const MAIN: &str = r#"#include <stdio.h>
#include "lib/add.h"
#ifndef EXTRA
#define EXTRA 0
#endif
int main(void) { getchar(); printf("%d", add(BASE, EXTRA)); }
"#;

fn project(root: &Root, name: &str) -> Project {
    Project::new(root, name)
        .with("Makefile", MAKEFILE)
        .with("main.c", MAIN)
        .with("tool.c", "int main(void) { return 0; }")
        .with("lib/add.h", "#define BASE 40\nint add(int, int);")
        .with("lib/add.c", "int add(int a, int b) { return a + b + 2; }")
}

fn run_make(project: &Project, arguments: &[&str]) -> io::Result<()> {
    let status = Command::new("make").arg("-sC").arg(&**project).args(arguments).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other("make failed")) }
}

fn make(cache: &BuildCache, project: &Project, arguments: &[&str]) -> Outcome {
    let command = format!("make -sC {} {}", project.display(), arguments.join(" "));
    cache.run([command], project, || run_make(project, arguments)).unwrap()
}

fn printed(project: &Project) -> String {
    String::from_utf8(Command::new(project.join("app")).output().unwrap().stdout).unwrap()
}

fn compilations(root: &Root) -> usize {
    noted(root.beside("compiled")).len()
}

/// A root that holds the build of the project `first`.
fn filled() -> Root {
    let root = Root::new();
    assert_eq!(make(&cache(&root), &project(&root, "first"), &[]), Built);
    assert_eq!(compilations(&root), 4);
    root
}

#[test]
#[ignore = "needs make and gcc"]
fn project_is_restored_in_another_folder_without_compiling_and_runs() {
    let root = filled();
    let other = project(&root, "other").with("NOTES", "new").with("notes.txt", "new");
    assert_eq!(make(&cache(&root), &other, &[]), Restored);
    assert_eq!((printed(&other), compilations(&root)), ("42".into(), 4));
    assert!(other.join("tool").exists() && !other.join("main.o").exists());
}

#[test]
#[ignore = "needs make and gcc"]
fn changed_header_flag_or_bin_rebuilds() {
    let root = filled();
    let header = project(&root, "header").with("lib/add.h", "#define BASE 1\nint add(int, int);");
    assert_eq!((make(&cache(&root), &header, &[]), printed(&header)), (Built, "3".into()));
    let flag = project(&root, "flag");
    let outcome = make(&cache(&root), &flag, &["CFLAGS=-DEXTRA=8"]);
    assert_eq!((outcome, printed(&flag)), (Built, "50".into()));
    for (name, weights, outcome) in [("a", "1", Built), ("b", "2", Built), ("c", "1", Restored)] {
        let project = project(&root, name).with("weights.bin", weights);
        assert_eq!((make(&cache(&root), &project, &[]), printed(&project)), (outcome, "42".into()));
    }
    assert_eq!(compilations(&root), 5 * 4);
}

#[test]
#[ignore = "needs make and gcc"]
fn changed_tool_rebuilds() {
    let root = filled();
    let tools = Project::new(&root, "tools");
    let cache = cache(&root).tool(tools.join("cc"));
    let setting = format!("CC={}", tools.join("cc").display());
    for (name, extra, outcome) in [("a", 1, Built), ("b", 2, Built), ("c", 1, Restored)] {
        tools.write("cc", format!("exec gcc -DEXTRA={extra} \"$@\""));
        let project = project(&root, name);
        assert_eq!(make(&cache, &project, &[&setting.replace('=', "=sh ")]), outcome);
        assert_eq!(printed(&project), (42 + extra).to_string());
    }
}

#[test]
#[ignore = "needs make and gcc"]
fn four_builds_at_once_compile_once() {
    let program = Program::new(|| {
        let project = Project(shared(&argument()));
        let build = || {
            until(|| noted(shared("started")).len() == 4);
            run_make(&project, &[])
        };
        memo_tests::note("started", "");
        BuildCache::new("kernels").run(["make"], &project, build).unwrap();
    });
    let root = Root::new();
    let projects = ["a", "b", "c", "d"].map(|name| (project(&root, name), name));
    let running = projects.each_ref().map(|(_, name)| program.with(name).start(&root));
    running.into_iter().for_each(|running| drop(running.finish()));
    assert_eq!(compilations(&root), 4, "the four steps of one build");
    assert!(projects.iter().all(|(project, _)| printed(project) == "42"));
}

#[test]
#[ignore = "needs make and gcc"]
fn damaged_artifacts_are_rebuilt_and_repaired() {
    let root = filled();
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[9000] ^= 1, |bytes| bytes.truncate(9000), Vec::clear];
    for (index, damage) in damages.into_iter().enumerate() {
        let mut bytes = fs::read(root.entry()).unwrap();
        damage(&mut bytes);
        fs::write(root.entry(), bytes).unwrap();
        for outcome in [Built, Restored] {
            let project = project(&root, &format!("{index}{outcome:?}"));
            assert_eq!(make(&cache(&root), &project, &[]), outcome);
            assert_eq!(printed(&project), "42");
        }
    }
}

#[test]
#[ignore = "needs make and gcc"]
fn incremental_make_gives_no_other_folder_a_part_of_the_result() {
    let root = filled();
    let edit = |project: Project| project.with("tool.c", "int main(void) { return 7; }");
    assert_eq!(make(&cache(&root), &edit(Project(root.beside("first"))), &[]), Built);
    assert_eq!(compilations(&root), 5);
    for (name, outcome) in [("a", Built), ("b", Restored)] {
        let project = edit(project(&root, name));
        assert_eq!((make(&cache(&root), &project, &[]), printed(&project)), (outcome, "42".into()));
        assert_eq!(Command::new(project.join("tool")).status().unwrap().code(), Some(7));
    }
}

#[test]
#[ignore = "needs make and gcc"]
fn objects_from_other_flags_reach_no_other_folder() {
    let root = filled();
    let first = Project(root.beside("first"));
    ["app", "tool"].iter().for_each(|name| fs::remove_file(first.join(name)).unwrap());
    assert_eq!(make(&cache(&root), &first, &["CFLAGS=-DEXTRA=8"]), Built);
    assert_eq!(printed(&first), "42", "make itself does not notice the flag");
    let clean = project(&root, "clean");
    assert_eq!(make(&cache(&root), &clean, &["CFLAGS=-DEXTRA=8"]), Built);
    assert_eq!(printed(&clean), "50");
}

#[test]
#[ignore = "needs make and gcc"]
fn restore_leaves_a_running_program_alone() {
    let root = filled();
    let first = Project(root.beside("first"));
    let mut command = Command::new(first.join("app"));
    let running = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(make(&cache(&root), &first, &[]), Restored);
    assert_eq!(running.wait_with_output().unwrap().stdout, b"42");
    assert_eq!(printed(&first), "42");
}
