//! What a build takes from the machine and the program that it runs in.

use memo::{
    BuildCache,
    Outcome::{Built, Restored},
};
use memo_tests::{Program, Root, shared};

use crate::project::{Project, cache};

fn counts_the_processor(cache: BuildCache, command: &str, project: &Project) -> bool {
    cache.key_log(project.join("key.log")).key([command], project).unwrap();
    project.read("key.log").lines().any(|line| line.starts_with("cpu "))
}

#[test]
fn processor_counts_where_a_flag_asks_for_native_code() {
    let root = Root::new();
    let native = [
        "cc -march=native",
        "cc -mcpu=native+nosve x.c",
        "cc '-mtune=native'",
        "rustc -C target-cpu=native",
        "nvcc -arch native",
        "icx -xHost",
        "ARCH ?= native",
        "cmake -DLIB_NATIVE=ON",
    ];
    let portable = ["cc -march=x86-64", "make native", "cc -o=native.o", "DIR = native/lib"];
    for (index, text) in native.iter().chain(&portable).enumerate() {
        let expected = native.contains(text);
        let project = |name: &str| Project::new(&root, &format!("{index}{name}"));
        assert_eq!(counts_the_processor(cache(&root), text, &project("")), expected, "{text}");
        for file in ["Makefile", "x/rules.mk", "CMakeLists.txt", ".cargo/config.toml", "compile"] {
            let project = project(&file.replace('/', "")).with(file, text);
            let counts = counts_the_processor(cache(&root), "sh compile", &project);
            assert_eq!(counts, expected, "{text} in {file}");
        }
    }
}

#[test]
fn processor_counts_where_a_variable_asks_for_native_code() {
    let program = Program::new(|| {
        let cache = BuildCache::new("kernels").env("TUNING");
        eprintln!("{}", counts_the_processor(cache, "make", &Project::at(shared("a"))));
    });
    for (name, counts) in [("TUNING", "true"), ("CXXFLAGS", "true"), ("UNRELATED", "false")] {
        assert_eq!(program.env(name, "-march=native").run(&Root::new()).stderr.trim(), counts);
    }
}

#[test]
fn native_build_is_restored_on_the_same_processor() {
    let root = Root::new();
    let project = |name| Project::new(&root, name).with("Makefile", "CFLAGS = -march=native");
    assert_eq!(["a", "b"].map(|name| project(name).run(&cache(&root))), [Built, Restored]);
}

#[test]
fn build_and_restore_leave_the_programs_random_numbers_alone() {
    let root = Root::new();
    for (name, outcome) in [("a", Built), ("b", Restored)] {
        let project = Project::new(&root, name);
        fastrand::seed(7);
        assert_eq!(project.run(&cache(&root)), outcome);
        BuildCache::write_bin_hash(&project).unwrap();
        memo::ByteStore::open(root.beside("bytes")).unwrap().put(name, b"value").unwrap();
        assert_eq!(fastrand::u64(..), fastrand::Rng::with_seed(7).u64(..));
    }
}
