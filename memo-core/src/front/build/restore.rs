//! Writes an archive into a build folder.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Write,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{BuildKey, archive::Archive, listing::Node};
use crate::{
    Error, platform,
    staging::{Staging, close_everywhere},
};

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
