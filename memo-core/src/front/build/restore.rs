//! Puts an archive into a build folder: first every check, then every copy, then the renames.

use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::{
    BuildKey,
    archive::{Archive, Manifest, Member},
    link,
    listing::{Route, STAGED, Stamp, is_off_limits},
};
use crate::{Error, platform, store::local::file::process_token};

fn is_inside(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|it| matches!(it, Component::Normal(_)))
}

fn ensure(holds: bool, path: &Path, otherwise: &str) -> Result<(), Error> {
    holds.then_some(()).ok_or_else(|| Error::new(format_args!("`{}` {otherwise}", path.display())))
}

/// Says why the archive is not what a build would leave in this folder. It writes nothing, and
/// trusts nothing: anyone who shares the cache may have made the manifest.
pub(super) fn check(key: &BuildKey, manifest: &Manifest) -> Result<(), Error> {
    let (folder, filters) = (key.folder(), &key.recipe.filters);
    // A fresh mtime would hide from `make` an edit that was made during a wait.
    key.check_unchanged()?;
    let is_in_place = |member: &Member| {
        let is_alike = |metadata: fs::Metadata| {
            let read = || Member::read(folder, &member.path, Stamp::of(&metadata));
            metadata.is_file() && metadata.len() == member.size && read().as_ref() == Ok(member)
        };
        is_inside(&member.path) && folder.join(&*member.path).metadata().is_ok_and(is_alike)
    };

    let written = BTreeSet::from_iter(manifest.written());
    ensure(!written.is_empty(), folder, "would get no artifact")?;
    for path in &written {
        let is_nested = path.ancestors().skip(1).any(|above| written.contains(above));
        ensure(is_inside(path) && !is_nested, path, "is no place in the build folder")?;
        ensure(filters.is_artifact(path) && !key.counts(path), path, "is no artifact here")?;
        check_way(folder, path)?;
        if filters.is_document(folder, path) {
            let is_same = manifest.files.iter().any(|it| &*it.path == *path && is_in_place(it));
            ensure(is_same, path, "would be overwritten")?;
        }
    }
    for link in &manifest.links {
        ensure(
            link::stays_inside(&link.path, &link.target),
            &link.path,
            "leaves the build folder",
        )?;
    }
    for path in &manifest.not_sources {
        ensure(!filters.is_source(path), path, "was no source for the stored build")?;
    }
    for path in &manifest.not_artifacts {
        ensure(!filters.is_artifact(path), path, "was no artifact for the stored build")?;
    }
    let required = BTreeSet::from_iter(manifest.requires.iter().map(|member| &*member.path));
    for (path, found) in &key.listing.files {
        let may_be_input = found.route != Route::Alias && filters.is_outranked_source(path);
        let is_known =
            || written.contains(&**path) || required.contains(&**path) || key.counts(path);
        let is_new = found.file().is_some() && may_be_input && !is_known();
        ensure(!is_new, path, "may be a source, and the stored build had none")?;
    }
    let why = "is missing or differs, and the stored build found it in place";
    for link in &manifest.requires_links {
        ensure(link::read(folder, &link.path).as_ref() == Some(link), &link.path, why)?;
    }
    manifest.requires.iter().try_for_each(|member| ensure(is_in_place(member), &member.path, why))
}

/// A rename replaces a symlink at the end of a path, but would follow one on the way there.
fn check_way(folder: &Path, path: &Path) -> Result<(), Error> {
    let mut step = PathBuf::new();
    for part in path {
        step.push(part);
        let absolute = folder.join(&step);
        ensure(!is_off_limits(&absolute), &step, "is never written to")?;
        match absolute.symlink_metadata() {
            Ok(it) if step == path => ensure(it.is_file() || it.is_symlink(), &step, "is no file")?,
            Ok(it) => ensure(it.is_dir(), &step, "is a symlink or a file, not a folder")?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io("read", &absolute, &error)),
        }
    }
    Ok(())
}

/// Writes an archive that has passed [`check`]. A rename leaves a running program its old file.
pub(super) fn write(folder: &Path, archive: &Archive) -> Result<(), Error> {
    let mut staging = Staging::default();
    let mut now = None;
    for (index, member) in archive.manifest.files.iter().enumerate() {
        staging.add(folder.join(&*member.path), |path| {
            platform::check_file_size(member.size)?;
            let mut file = platform::create_new(path, member.executable)?;
            // One time for all, and the file system's own: to `make`, none is older than another.
            let now: SystemTime = *now.get_or_insert(file.metadata()?.modified()?);
            archive.copy(index, &mut file)?;
            let _ = file.set_modified(now);
            if member.executable {
                close_everywhere(file, path);
            }
            Ok(())
        })?;
    }
    for link in &archive.manifest.links {
        staging.add(folder.join(&*link.path), |path| platform::symlink(&link.target, path))?;
    }
    staging.commit()
}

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

/// Files that wait beside their places. Dropping it removes them, and the folders made for them.
#[derive(Default)]
struct Staging {
    /// Each one's temporary path and its place.
    files: Vec<(PathBuf, PathBuf)>,
    folders: Vec<PathBuf>,
}

impl Staging {
    fn add(
        &mut self,
        place: PathBuf,
        create: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), Error> {
        let name = format!("{STAGED}{}-{:x}", process_token(), fastrand::u64(..));
        let temporary = place.with_file_name(name);
        let missing = Vec::from_iter(place.ancestors().skip(1).take_while(|it| !it.exists()));
        self.folders.extend(missing.iter().rev().map(PathBuf::from));
        self.files.push((temporary.clone(), place.clone()));
        (missing.first().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| create(&temporary))
            .map_err(|cause| Error::io("restore", &place, &cause))
    }

    fn commit(mut self) -> Result<(), Error> {
        for (temporary, place) in &self.files {
            fs::rename(temporary, place).map_err(|cause| Error::io("restore", place, &cause))?;
        }
        (self.files, self.folders) = Default::default();
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.files.iter().for_each(|(temporary, _)| _ = fs::remove_file(temporary));
        self.folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
    }
}
