//! Dependency files, as `cc -MMD` writes them: make rules that list the headers of each target.
//!
//! They are restored with the artifacts whatever the filters say. Without them, `make` would take
//! a restored program to be up to date after one of its headers was edited.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use super::{
    filter::{has_extension, is_compiled, read_text},
    listing::Listing,
    manifest::{Depfile, Name},
};

/// Stands for the build folder in a stored dependency file.
const PLACEHOLDER: &str = "${BUILD_DIR}/";
/// Files whose lines may look like rules, and never are.
const OTHER_FORMATS: &str = "log md yaml yml json";
const USUAL_EXTENSIONS: &str = "d dep deps depend p po plo";

/// The paths that a dependency file names.
#[derive(Default)]
struct Rules {
    targets: Vec<String>,
    prerequisites: Vec<String>,
}

impl Rules {
    /// Returns `None` unless the text has only comments and rules without recipes.
    fn parse(text: &str) -> Option<Self> {
        let mut rules = Self::default();
        for line in text.replace("\\\r\n", " ").replace("\\\n", " ").lines() {
            if line.starts_with('#') || line.trim().is_empty() {
                continue;
            }
            let (targets, prerequisites) =
                line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")))?;
            let has_variable = line.replace("$$", "").contains('$');
            if line.starts_with('\t') || line.contains(';') || line.contains(" =") || has_variable {
                return None;
            }
            rules.targets.extend(words(targets));
            rules.prerequisites.extend(words(prerequisites));
        }
        Some(rules)
    }

    fn read(path: &Path) -> Option<Self> {
        Self::parse(str::from_utf8(&read_text(path)?).ok()?)
    }
}

/// Splits a list of paths, and undoes [`escape`].
fn words(list: &str) -> Vec<String> {
    let unescape = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$");
    list.replace("\\ ", "\0").split_ascii_whitespace().map(unescape).collect()
}

fn escape(path: &str) -> String {
    path.replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ")
}

/// Whether the file is named like a dependency file, and has more in it than plain rules.
pub(super) fn is_unreadable(folder: &Path, path: &Path) -> bool {
    has_extension(path, USUAL_EXTENSIONS) && Rules::read(&folder.join(path)).is_none()
}

/// Recognizes dependency files by their content, since a build may give them any name.
pub(super) struct Finder<'a> {
    folder: &'a Path,
    file_names: HashSet<&'a OsStr>,
    /// For each absolute path met so far, whether it leads to the build folder.
    is_folder: HashMap<PathBuf, bool>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(listing: &'a Listing) -> Self {
        let file_names = listing.files.keys().filter_map(|path| path.file_name()).collect();
        Self { folder: &listing.folder, file_names, is_folder: HashMap::new() }
    }

    /// Reads the file at `path`, if it is a dependency file that names a file of the build.
    pub(super) fn read(&mut self, path: &Path) -> Option<Depfile> {
        if is_compiled(path) || has_extension(path, OTHER_FORMATS) {
            return None;
        }
        let mut text = String::from_utf8(read_text(&self.folder.join(path))?).ok()?;
        let Rules { targets, prerequisites } = Rules::parse(&text)?;
        let mut names = prerequisites.iter().filter_map(|word| Path::new(word).file_name());
        names.find(|name| self.file_names.contains(name))?;

        let words = targets.iter().chain(&prerequisites);
        let spellings = BTreeSet::from_iter(words.filter_map(|word| self.folder_in(word)));
        for spelling in spellings.into_iter().rev() {
            text = with_placeholder(&text, &(escape(spelling) + "/"));
        }
        Some(Depfile { path: Name(path.into()), text })
    }

    /// The start of `word` that is an absolute path of the build folder, through any symlinks.
    fn folder_in<'w>(&mut self, word: &'w str) -> Option<&'w str> {
        let mut above = Path::new(word).ancestors().skip(1).filter(|path| path.is_absolute());
        let found = above.find(|path| {
            let resolve = || fs::canonicalize(path).is_ok_and(|real| real == self.folder);
            *self.is_folder.entry(path.into()).or_insert_with(resolve)
        });
        found?.to_str()
    }
}

/// Replaces `prefix` wherever it starts a path.
fn with_placeholder(text: &str, prefix: &str) -> String {
    let mut pieces = text.split(prefix);
    let mut out = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let starts_path = out.is_empty() || out.ends_with(char::is_whitespace);
        out.extend([if starts_path { PLACEHOLDER } else { prefix }, piece]);
    }
    out
}

impl Depfile {
    pub(super) fn names_the_folder(&self) -> bool {
        self.text.contains(PLACEHOLDER)
    }

    /// The text to write in `folder`, or `None` if the file that is there should stay. `restored`
    /// has the other paths that the restore writes. An error says what is wrong with the path.
    pub(super) fn text_for(
        &self,
        folder: &Path,
        restored: &BTreeSet<&Path>,
    ) -> Result<Option<String>, &'static str> {
        let mut text = match folder.to_str() {
            Some(folder) => self.text.replace(PLACEHOLDER, &(escape(folder) + "/")),
            None => self.text.clone(),
        };
        let rules = Rules::parse(&text).ok_or("is no dependency file for this folder")?;
        // The compiler's working folder is not recorded. It is nearly always one of these.
        let places = |word: &str| {
            Vec::from_iter(self.path.ancestors().skip(1).map(|it| folder.join(it).join(word)))
        };
        let exists = |word: &str| places(word).iter().any(|place| place.exists());
        let is_restored = |word: &str| {
            let places = places(word);
            places
                .iter()
                .filter_map(|it| it.strip_prefix(folder).ok())
                .any(|it| restored.contains(it))
        };

        let path = folder.join(&*self.path);
        if path.symlink_metadata().is_ok() {
            let present = Rules::read(&path).ok_or("would be overwritten")?;
            // An object file that stays keeps the list of headers from which it was compiled.
            if present.targets.first().is_some_and(|it| exists(it) && !is_restored(it)) {
                return Ok(None);
            }
        }
        // `make` stops at a missing header that has no rule. With an empty rule it compiles again.
        let prerequisites = BTreeSet::from_iter(&rules.prerequisites);
        for word in prerequisites.difference(&BTreeSet::from_iter(&rules.targets)) {
            if word.as_str() != "|" && !exists(word) && !is_restored(word) {
                text += &format!("\n{}:\n", escape(word));
            }
        }
        Ok(Some(text))
    }
}
