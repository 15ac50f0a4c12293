//! Describes the compiler run in which the macro is expanded.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use super::normalize;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Compilation {
    pub(crate) variables: BTreeMap<String, String>,
    /// The crate's name, if the command line gives it.
    pub(crate) name: Option<String>,
    /// The crate's root file, if the command line names it.
    pub(crate) root: Option<PathBuf>,
    pub(crate) output: Option<PathBuf>,
    /// The suffix that distinguishes this build's output files from those of other builds of the
    /// crate.
    pub(crate) suffix: Option<String>,
    /// The folders of compiled dependencies.
    pub(crate) libraries: Vec<PathBuf>,
    /// The files of its direct dependencies.
    pub(crate) externs: Vec<PathBuf>,
    /// Those dependencies by name, with the ones that the compiler is to search for.
    pub(crate) named_externs: Vec<(String, Option<PathBuf>)>,
    /// Whether this run generates code while its dependencies may still be generating theirs.
    pub(crate) is_pipelined: bool,
    pub(crate) features: Vec<String>,
    /// False only if `cfg(test)` is surely off.
    pub(crate) may_be_test: bool,
}

impl Compilation {
    /// Describes this process, which is the compiler, rustdoc or an editor's macro server.
    pub(crate) fn current() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let arguments = env::args_os().skip(1).map(text).flat_map(|argument| {
            match argument.strip_prefix('@').and_then(|file| std::fs::read_to_string(file).ok()) {
                Some(lines) => lines.lines().map(str::to_owned).collect(),
                None => vec![argument],
            }
        });
        Self {
            variables: env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
            ..Self::from_arguments(&arguments.collect::<Vec<_>>())
        }
    }

    pub(crate) fn from_arguments(arguments: &[String]) -> Self {
        let values = |flag: &'static str| {
            arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &pair[1])
        };
        let paths = arguments.iter().filter(|argument| argument.ends_with(".rs"));
        let root = paths.map(|path| normalize(path.as_ref())).find(|path| path.is_file());
        let joined = arguments.iter().filter_map(|argument| argument.strip_prefix("--extern="));
        let named_externs = values("--extern").map(String::as_str).chain(joined).map(|value| {
            let (name, file) = value.split_once('=').map_or((value, None), |(n, f)| (n, Some(f)));
            // Options may precede the name, as in `priv:name`.
            (name.rsplit(':').next().unwrap_or(name).to_owned(), file.map(PathBuf::from))
        });
        Self {
            named_externs: named_externs.collect(),
            is_pipelined: values("--extern").any(|value| value.ends_with(".rmeta"))
                && arguments
                    .iter()
                    .any(|each| each.starts_with("--emit=") && each.contains("link")),
            variables: BTreeMap::new(),
            name: values("--crate-name").next().cloned(),
            output: values("--out-dir").next().map(|path| normalize(path.as_ref())),
            suffix: values("-C")
                .find_map(|value| value.strip_prefix("extra-filename="))
                .map(str::to_owned),
            libraries: values("-L")
                .filter_map(|value| value.strip_prefix("dependency="))
                .map(PathBuf::from)
                .collect(),
            externs: values("--extern")
                .filter_map(|value| Some(value.split_once('=')?.1.into()))
                .collect(),
            features: values("--cfg")
                .filter_map(|value| Some(value.strip_prefix("feature=")?.trim_matches('"').into()))
                .collect(),
            may_be_test: root.is_none()
                || values("--cfg").any(|name| name == "test")
                || arguments
                    .iter()
                    .any(|argument| argument == "--test" || argument == "--cfg=test"),
            root,
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }
}
