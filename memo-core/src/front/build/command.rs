//! What a build needs to know of programs, and `memo run` of its command line.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::ExitStatus,
};

use crate::{Error, platform, store};

/// A command line can refuse a bad name, where a library can only warn.
pub fn check_cache_name(name: &str) -> Result<(), Error> {
    store::check_cache_name(name)
}

/// The status that a shell reports for a process that failed. It is never zero.
pub fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().or_else(|| Some(128 + platform::fatal_signal(status)?));
    code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1).max(1)
}

/// The file that a process working in `folder` would run as `program`.
pub fn find_program(program: &OsStr, folder: &Path) -> Option<PathBuf> {
    let spellings = |base: PathBuf| {
        let mut suffixed = base.clone().into_os_string();
        suffixed.push(env::consts::EXE_SUFFIX);
        [base, suffixed.into()]
    };
    if Path::new(program).parent().is_some_and(|parent| parent != Path::new("")) {
        return spellings(folder.join(program)).into_iter().find(|path| path.is_file());
    }
    // What `execvp` falls back on.
    let search = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    env::split_paths(&search)
        .flat_map(|entry| spellings(folder.join(entry).join(program)))
        .find(|path| path.metadata().is_ok_and(|it| it.is_file() && platform::is_executable(&it)))
}
