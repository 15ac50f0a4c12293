//! Searches a build's commands, variables and scripts for compiler flags that memo must know of.

use std::{env, ffi::OsStr, path::Path};

use super::filter::{self, has_extension, read_text};

const SCRIPT_EXTENSIONS: &str =
    "mk mak make cmake ninja sh bash ac am m4 rsp bazel bazelrc bzl gyp gypi pro pri";
const SCRIPT_NAMES: &str = "gnumakefile cmakelists.txt cmakepresets.json meson.build configure \
    justfile sconstruct sconscript makevars setup.py build.py build.rs pyproject.toml config.toml";
const COMPILER_VARIABLES: [&str; 4] = ["CC", "CXX", "FC", "CMAKE_ARGS"];

/// What was found. A false alarm costs only a miss, so the search is generous.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    /// The build may target the processor that it runs on, as with `-march=native`.
    pub(super) native: bool,
    /// The build may write or read dependency files, as with `-MMD` or `include`.
    pub(super) depfiles: bool,
}

impl Flags {
    pub(super) fn search(&mut self, text: &str) {
        self.native = self.native || asks_for_native_code(text);
        self.depfiles = self.depfiles || mentions_depfiles(text);
    }

    /// Searches a file, unless it is binary or cannot be read.
    pub(super) fn search_file(&mut self, path: &Path) {
        if let Some(text) = read_text(path) {
            self.search(&String::from_utf8_lossy(&text));
        }
    }

    /// Searches the `named` variables, and those from which build tools take flags unasked.
    pub(super) fn search_variables(&mut self, is_named: impl Fn(&str) -> bool) {
        for (name, value) in env::vars_os() {
            let name = name.to_string_lossy();
            if is_named(&name) || name.ends_with("FLAGS") || COMPILER_VARIABLES.contains(&&*name) {
                // With its name, so that `ARCH=native` is found.
                self.search(&format!("{name}={}", value.to_string_lossy()));
            }
        }
    }
}

/// Whether the file's name is that of a makefile or another build script.
pub(super) fn is_script(path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    filter::is_makefile(path)
        || has_extension(path, SCRIPT_EXTENSIONS)
        || SCRIPT_NAMES.split(' ').any(|known| name.eq_ignore_ascii_case(known))
}

fn asks_for_native_code(text: &str) -> bool {
    let is_a_value = |(at, word): (usize, &str)| {
        let before = text[..at].trim_end_matches([' ', '\t', '"', '\'']);
        let continues = |next: char| next.is_alphanumeric() || "_-./".contains(next);
        ["=", "-arch", "-march", "-mcpu", "-mtune", "-tp", "-target", "-architecture"]
            .iter()
            .any(|option| before.ends_with(option))
            && !text[at + word.len()..].starts_with(continues)
    };
    let others = ["-xHost", "-xHOST", "-xhost", "QxHost", "-tp=host", "_NATIVE=ON", "_NATIVE=1"];
    text.match_indices("native").any(is_a_value) || others.iter().any(|flag| text.contains(flag))
}

fn mentions_depfiles(text: &str) -> bool {
    let includes = |line: &str| {
        matches!(line.split_whitespace().next(), Some("include" | "-include" | "sinclude"))
    };
    ["-MD", "-MM", "-MF", "-M ", "dep-info"].iter().any(|flag| text.contains(flag))
        || text.lines().any(includes)
}
