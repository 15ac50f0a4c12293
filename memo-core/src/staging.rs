//! Puts restored files into a user's folder: first every copy, under a temporary name, then the
//! renames. A rename leaves a running program its old file.

use std::{
    ffi::OsStr,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{Error, platform, runtime::unique_name};

/// What the name of a temporary file starts with.
pub(crate) const STAGED: &str = ".memo-restore-";
/// Lets a folder's owner create files in it.
const OWNER_ACCESS: u32 = 0o700;

pub(crate) fn is_staged(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(STAGED.as_bytes())
}

/// Closes `file`, and waits until no other process has it open for writing.
///
/// A child that another thread is spawning holds a copy of `file` until it has started, and a
/// program that is open for writing cannot be run. The lock lasts as long as any such copy.
pub(crate) fn close_everywhere(file: File, path: &Path) {
    let is_locked = file.try_lock().is_ok();
    drop(file);
    let Some(reader) = File::open(path).ok().filter(|_| is_locked) else { return };
    for _ in 0..1000 {
        if !matches!(reader.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// What a restore has created so far. Dropping it before the commit removes all of that.
#[derive(Default)]
pub(crate) struct Staging {
    /// Each file's temporary path and its final one.
    files: Vec<(PathBuf, PathBuf)>,
    /// Outermost first.
    folders: Vec<PathBuf>,
    /// The modes to give folders once their files are in place.
    folder_modes: Vec<(PathBuf, u32)>,
}

impl Staging {
    fn create_folders(&mut self, folder: &Path) -> io::Result<()> {
        let missing = Vec::from_iter(folder.ancestors().take_while(|it| !it.exists()));
        self.folders.extend(missing.iter().rev().map(PathBuf::from));
        missing.first().map_or(Ok(()), fs::create_dir_all)
    }

    pub(crate) fn add_folder(&mut self, place: PathBuf, mode: Option<u32>) -> Result<(), Error> {
        let mode = mode.filter(|_| !place.exists());
        self.create_folders(&place)
            .and_then(|()| mode.map_or(Ok(()), |it| platform::set_mode(&place, it | OWNER_ACCESS)))
            .map_err(|cause| Error::io("restore", &place, &cause))?;
        self.folder_modes.extend(mode.map(|mode| (place, mode)));
        Ok(())
    }

    pub(crate) fn add_file(
        &mut self,
        place: PathBuf,
        create: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), Error> {
        let temporary = place.with_file_name(format!("{STAGED}{}", unique_name()));
        self.files.push((temporary.clone(), place.clone()));
        (place.parent().map_or(Ok(()), |parent| self.create_folders(parent)))
            .and_then(|()| create(&temporary))
            .map_err(|cause| Error::io("restore", &place, &cause))
    }

    pub(crate) fn commit(mut self) -> Result<(), Error> {
        for (temporary, place) in &self.files {
            fs::rename(temporary, place).map_err(|cause| Error::io("restore", place, &cause))?;
        }
        (self.files, self.folders) = Default::default();
        self.folder_modes.iter().rev().try_for_each(|(place, mode)| {
            platform::set_mode(place, *mode).map_err(|cause| Error::io("restore", place, &cause))
        })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.files.iter().for_each(|(temporary, _)| _ = fs::remove_file(temporary));
        self.folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
    }
}
