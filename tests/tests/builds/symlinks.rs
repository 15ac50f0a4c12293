//! Symlinks, among the sources and among the artifacts.

use std::{fs, path::Path};

use memo::Outcome::{Built, Restored};
use memo_tests::{Root, Runs};

use crate::project::{Project, cache};

#[test]
fn linked_sources_count_by_content_and_loops_end() {
    let root = Root::new();
    let outside = Project::new(&root, "outside").with("a.h", "1").with("inc/b.h", "1");
    let run = |name| {
        let project = Project::new(&root, name);
        project.link("a.h", outside.join("a.h"));
        project.link("inc", "../outside/inc");
        [("again", "."), ("dangling.h", "nowhere"), ("self.h", "self.h")]
            .iter()
            .for_each(|(name, target)| project.link(name, target));
        project.run(&cache(&root))
    };
    assert_eq!([run("a"), run("b")], [Built, Restored]);
    outside.write("a.h", "2");
    assert_eq!(run("c"), Built);
    outside.write("inc/b.h", "2");
    assert_eq!(run("d"), Built);
}

#[test]
fn links_among_artifacts_come_back_as_links_into_their_own_folder() {
    let root = Root::new();
    let build = |project: &Project| {
        project.write("lib/a.so.1", "library");
        project.link("lib/a.so", "a.so.1");
        project.link("bin/a.so", project.join("lib/a.so.1"));
        project.link("latest", "lib");
    };
    let (first, other) = (Project::new(&root, "a"), Project::new(&root, "b"));
    assert_eq!([&first, &other].map(|at| at.run_with(&cache(&root), build)), [Built, Restored]);
    fs::remove_dir_all(first).unwrap();
    assert_eq!(fs::read_link(other.join("lib/a.so")).unwrap(), Path::new("a.so.1"));
    assert_eq!([other.read("bin/a.so"), other.read("latest/a.so")], ["library"; 2]);
}

#[test]
fn result_that_cannot_be_restored_whole_is_not_stored() {
    let builds: [fn(&Project); 3] = [
        |project| project.link("a.so", "../outside/main.c"),
        |project| project.write("out/a.so", "written through the link"),
        |project| {
            project.write("a.data", "no artifact");
            project.link("a.so", "a.data");
        },
    ];
    for build in builds {
        let root = Root::new();
        let project = Project::new(&root, "a");
        project.link("out", Project::new(&root, "outside"));
        project.run_with(&cache(&root), |project| {
            project.compile();
            build(project);
        });
        assert!(root.entries().is_empty());
    }
}

#[test]
fn restore_writes_through_no_symlink() {
    let root = Root::new();
    let outside = Project(root.beside("outside")).with("precious.txt", "mine");
    let build = |project: &Project| project.write("out/app", "program");
    Project::new(&root, "a").run_with(&cache(&root), build);

    let linked_file = Project::new(&root, "b");
    linked_file.link("out/app", outside.join("precious.txt"));
    assert_eq!(linked_file.run_with(&cache(&root), build), Restored);
    assert_eq!(linked_file.read("out/app"), "program");

    let linked_folder = Project::new(&root, "c");
    linked_folder.link("out", &outside);
    assert_eq!(linked_folder.run_with(&cache(&root), |_| {}), Built);
    assert_eq!(outside.names(), ["precious.txt"]);
    assert_eq!(outside.read("precious.txt"), "mine");
}

#[test]
fn link_that_an_earlier_build_left_is_required() {
    let root = Root::new();
    let build = |project: &Project| {
        project.write("v1/app", "program");
        if !project.join("latest").exists() {
            project.link("latest", "v1");
        }
    };
    let first = Project::new(&root, "a");
    build(&first);
    assert_eq!([(); 2].map(|()| first.run_with(&cache(&root), build)), [Built, Restored]);
    let clean = Project::new(&root, "b");
    assert_eq!(clean.run_with(&cache(&root), build), Built);
    assert_eq!(clean.read("latest/app"), "program");
}

/// Folders `d0`, `d1` and so on, each with a header and with symlinks to the next two.
fn link_densely(project: &Project, count: usize, is_ring: bool) {
    for index in 0..count {
        project.write(format!("d{index}/x.h"), index.to_string());
        for (name, next) in [("a", index + 1), ("b", index + 2)] {
            if is_ring || next < count {
                project.link(&format!("d{index}/{name}"), format!("../d{}", next % count));
            }
        }
    }
}

#[test]
fn densely_linked_folders_are_listed_once_and_still_count() {
    for (is_ring, is_outside) in [(false, false), (true, false), (false, true)] {
        let root = Root::new();
        let project = |name: &str| {
            let project = Project::new(&root, name);
            let links =
                Project(root.beside(&format!("{name}{}", if is_outside { "2" } else { "" })));
            link_densely(&links, 40, is_ring);
            project.link("inc", links.join("d0"));
            (project, links)
        };
        assert_eq!(["a", "b"].map(|name| project(name).0.run(&cache(&root))), [Built, Restored]);

        let (project, links) = project("c");
        let by_link = cache(&root).sources(["inc/**/*.h"]).unwrap();
        let hashes = || [&cache(&root), &by_link].map(|it| it.folder_hash(&project).unwrap());
        let first = hashes();
        links.write("d39/x.h", "edited");
        let second = hashes();
        fs::remove_file(links.join("d20/a")).unwrap();
        links.link("d20/a", "../d22");
        let third = hashes();
        assert!((0..2).all(|index| first[index] != second[index] && second[index] != third[index]));
    }
}

#[test]
fn source_behind_a_few_symlinks_counts_under_each_of_its_names() {
    let root = Root::new();
    let (linked, copied) = (Project::new(&root, "a"), Project::new(&root, "b"));
    linked.write("common/inner/x.h", "1");
    linked.link("common/alias", "inner");
    (0..300).for_each(|index| linked.link(&format!("m{index}"), "common"));
    for folder in (0..300).map(|index| format!("m{index}")).chain(["common".into()]) {
        ["inner", "alias"].iter().for_each(|it| copied.write(format!("{folder}/{it}/x.h"), "1"));
    }
    assert_eq!(cache(&root).folder_hash(&linked), cache(&root).folder_hash(&copied));
}

#[memo::memoize(disk, version = 1, files(folder), skip(runs))]
fn last_header(folder: &Path, runs: &Runs) -> String {
    runs.of(fs::read_to_string(folder.join("d99/x.h")).unwrap())
}

#[test]
fn densely_linked_input_folder_has_a_digest() {
    for is_ring in [false, true] {
        let (root, runs) = (Root::new(), Runs::new());
        let project = Project::new(&root, "a");
        link_densely(&project, 100, is_ring);
        let twice = || [(); 2].map(|()| root.scope(|| last_header(&project, &runs)));
        assert_eq!((twice(), runs.count()), (["99", "99"].map(String::from), 1));
        project.write("d99/x.h", "new");
        assert_eq!((twice(), runs.count()), (["new", "new"].map(String::from), 2));
    }
}
