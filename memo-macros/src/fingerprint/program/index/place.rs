//! The site of a declaration: its scope, its file and its `cfg` conditions.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::fingerprint::program::{Context, ScopeId};
use crate::fingerprint::syntax::token::Token;

#[derive(Clone)]
pub(crate) struct Site {
    pub(super) scope: ScopeId,
    pub(super) file: Rc<Path>,
    /// The folder in which `mod name;` looks for files.
    pub(super) module_folder: Rc<Path>,
    /// What `#[path]` is relative to.
    pub(super) path_folder: Rc<Path>,
    pub(super) context: Context,
    /// How many tokens of `context` the whole module shares.
    pub(super) inherited: usize,
    pub(super) is_external: bool,
    /// The files being read, which must not be entered again.
    pub(super) open_files: Vec<Rc<Path>>,
}

impl Site {
    pub(super) fn new(scope: ScopeId, file: &Path) -> Self {
        let folder: Rc<Path> = file.parent().unwrap_or(file).into();
        Self {
            scope,
            file: file.into(),
            module_folder: folder.clone(),
            path_folder: folder,
            context: Rc::new([]),
            inherited: 0,
            is_external: false,
            open_files: Vec::new(),
        }
    }

    /// Whether `mod name;` would find a file.
    pub(super) fn has_module_file(&self, name: &str) -> bool {
        let [file, folder] = self.usual_paths(name);
        file.is_file() || folder.join("mod.rs").is_file()
    }

    /// `name.rs`, and the folder `name`.
    pub(super) fn usual_paths(&self, name: &str) -> [PathBuf; 2] {
        let name = name.trim_start_matches("r#");
        [self.module_folder.join(format!("{name}.rs")), self.module_folder.join(name)]
    }

    pub(super) fn under(&self, more: &[Token]) -> Self {
        Self { context: [&self.context, more].concat().into(), ..self.clone() }
    }

    pub(super) fn in_file(&self, file: &Path) -> Self {
        let folder: Rc<Path> = file.parent().unwrap_or(file).into();
        Self {
            file: file.into(),
            module_folder: folder.clone(),
            path_folder: folder,
            ..self.clone()
        }
    }
}
