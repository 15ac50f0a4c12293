//! A restored tree equals a built one, or else the build runs.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use memo::{
    BuildCache,
    Outcome::{self, Built, Restored},
};
use memo_tests::{Program, Root, argument, shared};

use crate::project::{Project, cache};

/// The mode and the content of everything below `folder`.
fn tree(folder: &Path) -> BTreeMap<PathBuf, String> {
    let (mut tree, mut folders) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(next) = folders.pop() {
        for path in fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let (link, text) = (fs::read_link(&path).ok(), fs::read_to_string(&path).ok());
            let state = format!("{:o} {link:?} {text:?}", metadata.permissions().mode());
            tree.insert(path.strip_prefix(folder).unwrap().into(), state);
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    tree
}

fn shell(project: &Project, script: &str) {
    let status = Command::new("sh").args(["-ec", script]).current_dir(project).status().unwrap();
    assert!(status.success(), "{script}");
}

/// Two folders that go through the same steps, of which only one uses the cache.
struct Twins {
    cached: Project,
    plain: Project,
}

impl Twins {
    fn new(root: &Root, name: &str) -> Self {
        Self { cached: Project::new(root, name), plain: Project::new(root, &format!("{name}-2")) }
    }

    fn after(&self, script: &str) -> &Self {
        shell(&self.cached, script);
        shell(&self.plain, script);
        self
    }

    #[track_caller]
    fn build(&self, cache: &BuildCache, script: &str) -> Outcome {
        let outcome = self.cached.run_with(cache, |project| shell(project, script));
        shell(&self.plain, script);
        assert_eq!(tree(&self.cached), tree(&self.plain), "{outcome:?} by `{script}`");
        outcome
    }
}

#[test]
fn output_of_a_removed_source_goes_or_stays_as_the_build_decides() {
    let compile = |to: &str| format!("for f in *.c; do cp $f {to}/$f.js; done");
    for (glob, script) in [
        ("dist", format!("rm -rf dist; mkdir dist; {}", compile("dist"))),
        ("*.js", format!("rm -f *.js; {}", compile("."))),
        ("dist", format!("mkdir -p dist; {}", compile("dist"))),
    ] {
        let root = Root::new();
        let (cache, twins) = (cache(&root).artifacts([glob]).unwrap(), Twins::new(&root, "a"));
        for step in [":", "echo b > b.c", "rm b.c", "echo b > b.c", "rm b.c"] {
            twins.after(step).build(&cache, &script);
        }
        assert_eq!(twins.build(&cache, &script), Restored);
    }
}

#[test]
fn stray_file_or_folder_among_the_outputs_means_a_build() {
    let script = "rm -rf dist; mkdir dist; cp main.c dist/a.js";
    for stray in ["echo > dist/a.map", "mkdir dist/old", "ln -s no dist/l", "chmod 700 dist"] {
        let root = Root::new();
        let (cache, twins) = (cache(&root).artifacts(["*.js"]).unwrap(), Twins::new(&root, "a"));
        assert_eq!([(); 2].map(|()| twins.build(&cache, script)), [Built, Restored]);
        assert_eq!(twins.after(stray).build(&cache, script), Built, "{stray}");
        assert_eq!(Twins::new(&root, "b").build(&cache, script), Restored);
    }
}

#[test]
fn file_that_the_build_leaves_alone_among_its_outputs_is_no_obstacle() {
    let root = Root::new();
    for (name, outcome) in [("a", Built), ("b", Restored)] {
        let twins = Twins::new(&root, name);
        twins.after("mkdir bin; touch bin/.gitkeep");
        assert_eq!(twins.build(&cache(&root), "cp main.c bin/app"), outcome);
    }
}

#[test]
fn modes_links_and_empty_folders_come_back() {
    let root = Root::new();
    let cache = cache(&root).artifacts(["dist"]).unwrap();
    let script = "rm -rf dist; mkdir -p dist/empty/inner dist/private logs; cd dist; \
        echo 1 > private/key; echo 2 > fixed; echo 3 > run; ln -s run latest; ln -s empty spool; \
        chmod 600 private/key; chmod 444 fixed; chmod 750 run; chmod 700 private; chmod 1777 empty";
    let first = Twins::new(&root, "a");
    assert_eq!([(); 2].map(|()| first.build(&cache, script)), [Built, Restored]);
    assert_eq!(first.after("chmod 666 dist/fixed").build(&cache, script), Restored);
    assert_eq!(Twins::new(&root, "b").build(&cache, script), Restored);
}

#[test]
fn what_an_earlier_build_left_does_not_go_missing_in_a_clean_folder() {
    for script in [
        "mkdir -p logs; cp main.c app",
        "mkdir -p -m 700 out; cp main.c out/app",
        "test -e latest || ln -s nowhere latest 2>/dev/null || :; cp main.c app",
    ] {
        let root = Root::new();
        Twins::new(&root, "a").after(script).build(&cache(&root), script);
        assert_eq!(Twins::new(&root, "b").build(&cache(&root), script), Built, "{script}");
    }
}

#[test]
fn change_that_a_restore_may_not_make_means_a_build() {
    for change in ["rm -f old.txt", "chmod 600 old.txt", "chmod +x main.c", "echo new > old.txt"] {
        let (root, script) = (Root::new(), format!("{change}; echo program > app"));
        let [_, second] = ["a", "b"].map(|name| {
            let twins = Twins::new(&root, name);
            assert_eq!(twins.after("echo old > old.txt").build(&cache(&root), &script), Built);
            twins
        });
        assert_eq!(second.after("rm app").build(&cache(&root), &script), Restored, "{change}");
    }
}

#[test]
fn program_with_the_setuid_bit_is_never_restored() {
    let (root, script) = (Root::new(), "cp main.c app; chmod 4755 app");
    for name in ["a", "b"] {
        assert_eq!(Twins::new(&root, name).build(&cache(&root), script), Built);
    }
}

#[test]
fn private_file_stays_private_under_another_umask() {
    let program = Program::new(|| {
        let mask = argument();
        #[allow(unsafe_code)]
        // SAFETY: the call takes a number, and cannot fail.
        unsafe {
            libc::umask(libc::mode_t::from_str_radix(&mask, 8).unwrap())
        };
        let [cached, plain] = ["a", "b"].map(|name| Project::at(shared(&format!("{name}{mask}"))));
        let script = "echo > app; echo > key; chmod 600 key";
        eprintln!("{:?}", Twins { cached, plain }.build(&BuildCache::new("kernels"), script));
    });
    let root = Root::new();
    for (mask, outcome) in [("077", "Built"), ("022", "Built"), ("002", "Restored")] {
        assert_eq!(program.with(mask).run(&root).stderr.trim(), outcome);
    }
}
