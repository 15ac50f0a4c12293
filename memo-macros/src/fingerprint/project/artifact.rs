//! A compiled dependency, and what the files beside it say about how it was built.
//!
//! The `.d` file is the compiler's own list of what it read. The `.fingerprint` folder is cargo's
//! and undocumented, so anything in it may be missing.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::freshness::{listed_files, modified, stamp};

pub(super) struct Artifact {
    pub(super) file: PathBuf,
    /// The library's own name, which need not be its package's or the one that it is used under.
    pub(super) library: String,
    /// What tells this build of the library from others, with its leading dash.
    pub(super) suffix: String,
    features: OnceCell<Option<Vec<String>>>,
}

impl Artifact {
    /// The artifact that `file` is, or for a `.d` file belongs to.
    pub(super) fn at(file: &Path) -> Option<Self> {
        let (stem, extension) = (file.file_stem()?.to_str()?, file.extension()?);
        let has_prefix = extension != "d" && extension != "dll";
        let stem = stem.strip_prefix("lib").filter(|_| has_prefix).unwrap_or(stem);
        let (library, suffix) = stem.split_at(stem.find('-').unwrap_or(stem.len()));
        Some(Self {
            file: file.to_owned(),
            library: library.to_owned(),
            suffix: suffix.to_owned(),
            features: OnceCell::new(),
        })
    }

    fn sibling(&self, prefix: &str, extension: &str) -> PathBuf {
        self.file.with_file_name(format!("{prefix}{}{}.{extension}", self.library, self.suffix))
    }

    /// The crate's root file, as the compiler was given it.
    pub(super) fn root_file(&self) -> Option<PathBuf> {
        let list = BufReader::new(File::open(self.sibling("", "d")).ok()?);
        listed_files(&list.lines().next()?.ok()?).into_iter().next()
    }

    /// The start of the crate's metadata, which has the suffix of each crate that it depends on,
    /// directly or not.
    pub(super) fn metadata_head(&self) -> String {
        // Each crate takes about 50 bytes.
        const LENGTH: u64 = 128 * 1024;
        let mut head = Vec::new();
        if let Ok(file) = File::open(self.sibling("lib", "rmeta")) {
            // What was read before an error is still of use.
            let _ = file.take(LENGTH).read_to_end(&mut head);
        }
        String::from_utf8_lossy(&head).into_owned()
    }

    /// When the compiler was started on it.
    pub(super) fn started(&self, package: &str) -> Option<SystemTime> {
        stamp(self.file.parent()?, package, &self.suffix)
            .or_else(|| modified(&self.sibling("", "d")))
    }

    /// The features that it was built with.
    ///
    /// Cargo records them when the artifact is complete, but starts a library as soon as its
    /// dependencies have their metadata. With `is_pipelined` this waits for the record, or else a
    /// first build and a second would disagree.
    pub(super) fn features(&self, package: &str, is_pipelined: bool) -> Option<&[String]> {
        // These end the wait if the dependency's build fails, or cargo records nothing.
        const CODE_GENERATION: Duration = Duration::from_secs(300);
        const RECORDING: Duration = Duration::from_secs(5);
        let find = || {
            let profile = self.file.parent()?.parent()?;
            let folder = profile.join(format!(".fingerprint/{package}{}", self.suffix));
            let record = folder.join(format!("lib-{}.json", self.library));
            let mut deadline = Instant::now() + CODE_GENERATION;
            loop {
                let features = fs::read_to_string(&record).ok().and_then(|t| recorded_features(&t));
                if features.is_some()
                    || !is_pipelined
                    || !folder.is_dir()
                    || Instant::now() > deadline
                {
                    return features;
                }
                if !self.sibling("lib", "rmeta").exists() || self.sibling("lib", "rlib").exists() {
                    deadline = deadline.min(Instant::now() + RECORDING);
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        };
        self.features.get_or_init(find).as_deref()
    }
}

/// Reads `"features":"[\"a\", \"b\"]"`.
fn recorded_features(record: &str) -> Option<Vec<String>> {
    let (list, _) = record.split_once(r#""features":"["#)?.1.split_once(']')?;
    let names = list.split(',').map(|name| name.trim_matches([' ', '\\', '"']));
    Some(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}
