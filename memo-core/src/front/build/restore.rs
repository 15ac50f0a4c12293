//! Writes an archive into a build folder: first every copy, under a temporary name, then the
//! renames. A rename leaves a running program its old file.

use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{
    BuildKey,
    archive::Archive,
    listing::{Node, STAGED},
};
use crate::{Error, platform, runtime::unique_name};

/// Lets a folder's owner create files in it.
const OWNER_ACCESS: u32 = 0o700;

/// Restores an archive that has passed [`restorable`](super::check::restorable).
pub(super) fn write(key: &BuildKey, archive: &Archive) -> Result<(), Error> {
    let (folder, manifest) = (key.folder(), &*archive.manifest);
    let (modes, written) = (manifest.modes(), BTreeSet::from_iter(manifest.written()));
    let mut staging = Staging::default();
    let mut mtime = None;
    // All files get one mtime, so that to `make` none is older than another.
    let mut set_mtime = |file: &File| {
        let now = file.metadata()?.modified()?;
        let _ = file.set_modified(*mtime.get_or_insert_with(|| restored_mtime(key, now)));
        Ok(())
    };

    for path in &manifest.folders {
        staging.add_folder(folder.join(&**path), modes.get(&**path).copied())?;
    }
    // These go first, so that a restore that is cut short leaves no artifact without its own.
    for depfile in manifest.depfiles.iter().flatten() {
        let place = folder.join(&*depfile.path);
        let failed = |why| Error::new(format_args!("{} {why}", place.display()));
        let Some(text) = depfile.text_for(folder, &written).map_err(failed)? else { continue };
        staging.add_file(place, |path| {
            platform::check_file_size(text.len() as u64)?;
            let mut file = platform::create_new(path, false)?;
            file.write_all(text.as_bytes())?;
            set_mtime(&file)
        })?;
    }
    for (index, member) in manifest.files.iter().enumerate() {
        staging.add_file(folder.join(&*member.path), |path| {
            platform::check_file_size(member.size)?;
            let mut file = platform::create_new(path, member.executable)?;
            modes.get(&*member.path).map_or(Ok(()), |mode| platform::set_mode(path, *mode))?;
            archive.copy(index, &mut file)?;
            set_mtime(&file)?;
            if member.executable {
                close_everywhere(file, path);
            }
            Ok(())
        })?;
    }
    for link in &manifest.links {
        let create = |path: &Path| platform::symlink(&link.target, path);
        staging.add_file(folder.join(&*link.path), create)?;
    }
    staging.commit()
}

/// Just before `now` on the file system's clock, so that `make` sees an edit made in the same
/// tick; but not before any file that was there already.
fn restored_mtime(key: &BuildKey, now: SystemTime) -> SystemTime {
    let stamps = key.listing.files.values().filter_map(Node::file);
    let mtimes = stamps.map(|stamp| UNIX_EPOCH + Duration::from_nanos(stamp.modified.0));
    mtimes.filter(|mtime| *mtime <= now).fold(now - Duration::from_micros(1), SystemTime::max)
}

/// Closes `file`, and waits until no other process has it open for writing.
///
/// A child that another thread is spawning holds a copy of `file` until it has started, and a
/// program that is open for writing cannot be run. The lock lasts as long as any such copy.
fn close_everywhere(file: File, path: &Path) {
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
struct Staging {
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

    fn add_folder(&mut self, place: PathBuf, mode: Option<u32>) -> Result<(), Error> {
        let mode = mode.filter(|_| !place.exists());
        self.create_folders(&place)
            .and_then(|()| mode.map_or(Ok(()), |it| platform::set_mode(&place, it | OWNER_ACCESS)))
            .map_err(|cause| Error::io("restore", &place, &cause))?;
        self.folder_modes.extend(mode.map(|mode| (place, mode)));
        Ok(())
    }

    fn add_file(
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

    fn commit(mut self) -> Result<(), Error> {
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
