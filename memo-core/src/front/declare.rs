//! What a body, or one of its helpers, says that it reads and writes.

use std::path::{Path, PathBuf};

use crate::{
    Error,
    deps::{
        self, Context, Use,
        frame::{API, Callers},
    },
};

/// Makes the running memoized call, and so its callers, depend on a file or a folder. Call it before
/// the reading. A path that is absent counts too. Outside any memoized call it does nothing.
///
/// ```
/// #[memo::memoize]
/// fn greeting(folder: &std::path::Path) -> std::io::Result<String> {
///     let path = folder.join("greeting.txt");
///     memo::depends_on(&path);
///     std::fs::read_to_string(path)
/// }
///
/// let folder = tempfile::tempdir()?;
/// for text in ["hello", "hallo"] {
///     std::fs::write(folder.path().join("greeting.txt"), text)?;
///     assert_eq!(greeting(folder.path())?, text);
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn depends_on(path: impl AsRef<Path>) {
    let Some(callers) = Callers::of(API) else { return };
    let (context, filter) = callers.surroundings();
    match Use::of_file(path.as_ref(), &context, &filter) {
        Ok(used) => callers.declare(&used),
        Err(error) => callers.taint(&format!("a dependency had no digest ({error})")),
    }
}

/// As [`depends_on`], for an environment variable. Only a digest of its value is stored. Callers do
/// not depend on a variable that is named like a secret, such as `API_KEY`.
///
/// ```
/// #[memo::memoize]
/// fn language() -> String {
///     memo::depends_on_env("APP_LANGUAGE");
///     std::env::var("APP_LANGUAGE").unwrap_or("en".into())
/// }
///
/// assert_eq!(language(), "en");
/// ```
pub fn depends_on_env(name: impl AsRef<str>) {
    Callers::of(API).inspect(|callers| callers.declare(&Use::of_variable(name.as_ref())));
}

/// The paths that match `pattern`, sorted. The running memoized call depends on which paths match,
/// and not on what the files hold.
///
/// `*` and `?` match within one name, `**` matches any number of folders, and there are `[a-z]` and
/// `{a,b}`. Names that start with a dot match like any other. `**` follows no symlink, and no cache
/// root is listed.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// for name in ["b.txt", "a.txt", "c.md"] {
///     std::fs::write(folder.path().join(name), "")?;
/// }
/// let found = memo::glob(folder.path().join("**/*.txt"))?;
/// assert_eq!(found, [folder.path().join("a.txt"), folder.path().join("b.txt")]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the pattern is malformed, or a folder cannot be listed. One that is absent has no matches.
pub fn glob(pattern: impl AsRef<Path>) -> Result<Vec<PathBuf>, Error> {
    let (pattern, callers) = (pattern.as_ref(), Callers::of(API));
    let context =
        callers.as_ref().map_or_else(Context::current, |callers| callers.surroundings().0);
    let matches = deps::glob::matches(pattern, &context);
    match (callers, &matches) {
        (Some(callers), Ok(matches)) => callers.declare(&Use::of_glob(pattern, matches)),
        (Some(callers), Err(error)) => callers.taint(&format!("a glob failed ({error})")),
        (None, _) => {}
    }
    matches
}

/// Says that the running memoized call writes a file or a folder. A hit, of it or of its callers,
/// needs that as the body left it. Outside any memoized call it does nothing.
///
/// ```
/// #[memo::memoize]
/// fn write_report(folder: &std::path::Path, year: u32) -> std::io::Result<()> {
///     let path = folder.join(format!("{year}.txt"));
///     memo::produces(&path);
///     std::fs::write(path, "all is well")
/// }
///
/// let folder = tempfile::tempdir()?;
/// write_report(folder.path(), 2026)?;
/// std::fs::remove_file(folder.path().join("2026.txt"))?;
/// write_report(folder.path(), 2026)?;
/// assert!(folder.path().join("2026.txt").exists());
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn produces(path: impl AsRef<Path>) {
    Callers::of(API).inspect(|callers| callers.declare(&Use::of_output(path.as_ref())));
}
