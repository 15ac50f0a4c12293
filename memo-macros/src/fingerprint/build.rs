//! The crates of the build that is running, read once for all its memoized functions.

use std::cell::RefCell;
use std::path::Path;

use super::locate::MemoizedFunction;
use super::program::Program;
use super::project::{Compilation, Linked, Project, View};

pub(super) struct Build {
    /// The crates as the manifests list them. Code ids are made from these.
    pub(super) listed: Program,
    /// The crates as they were built, where that differs.
    corrected: Option<Program>,
    linked: Linked,
}

thread_local! {
    /// Reuse works because the compiler expands all of a crate's attributes on one thread.
    static LAST: RefCell<Option<Build>> = const { RefCell::new(None) };
}

impl Build {
    /// Runs `work` on the build that holds the function. None if the function's file is unknown.
    ///
    /// With `recheck`, sources that were read for an earlier function are compared with their files.
    pub(super) fn with<T>(
        function: &MemoizedFunction,
        compilation: &Compilation,
        recheck: bool,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let file = &function.name_position.as_ref().or(function.attribute.as_ref())?.file;
        // An editor keeps the macro loaded while files change and other crates are checked.
        let is_current = |build: &Self| {
            let mut programs = build.corrected.iter().chain([&build.listed]);
            build.listed.project.compilation == *compilation
                && (compilation.root.is_some() || has_file(&build.listed, file))
                && (!recheck || programs.all(|program| program.project.sources.are_unchanged()))
        };
        let mut build =
            LAST.take().filter(is_current).unwrap_or_else(|| Self::load(compilation, file));
        let outcome = work(&mut build);
        LAST.set(Some(build));
        Some(outcome)
    }

    /// The crates as they were built, and their artifacts.
    pub(super) fn built(&mut self) -> (&mut Program, &Linked) {
        (self.corrected.as_mut().unwrap_or(&mut self.listed), &self.linked)
    }

    fn load(compilation: &Compilation, file: &Path) -> Self {
        let Some(root) = &compilation.root else {
            let listed = search_crate(compilation, file);
            return Self { listed, corrected: None, linked: Linked::default() };
        };
        let [mut listed, mut built] =
            [View::Listed, View::Built].map(|view| Project::open(compilation.clone(), view));
        let differs = listed.outline() != built.outline();
        let linked = built.take_linked();
        let corrected = differs.then(|| Program::load(built, root));
        Self { listed: Program::load(listed, root), corrected, linked }
    }
}

/// Reads the crate that `file` belongs to, where no command line names its root.
fn search_crate(compilation: &Compilation, file: &Path) -> Program {
    let open = || Project::open(compilation.clone(), View::Listed);
    let mut roots = Vec::new();
    if let Some(package) = open().package {
        let folders = file.ancestors().skip(1).take_while(|f| f.starts_with(&package.folder));
        roots.extend(folders.map(|folder| folder.join("main.rs")));
        roots.extend(package.declared_roots.iter().cloned());
        let is_library = compilation.variable("CARGO_BIN_NAME").is_none();
        roots.insert(if is_library { 0 } else { roots.len() }, package.library.clone());
    }
    let programs =
        roots.iter().filter(|root| root.is_file()).map(|root| Program::load(open(), root));
    let mut programs = programs.filter(|program| has_file(program, file));
    programs.next().unwrap_or_else(|| Program::load(open(), file))
}

fn has_file(program: &Program, file: &Path) -> bool {
    program.krate(Program::CURRENT).files.iter().any(|own| **own == *file)
}
