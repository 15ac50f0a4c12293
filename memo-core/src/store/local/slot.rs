//! The place of one entry: reading it, writing it, removing it.

use std::{
    io::{self, ErrorKind},
    path::PathBuf,
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::{
    Folder,
    file::{self, Temporary},
    layout::{self, EXTENSIONS},
    upkeep::NewFile,
};
use crate::{
    config::Cap,
    key::KeyText,
    platform,
    report::{Unstored, Warning, human},
    runtime::clock::Time,
    store::entry::{self, Encoded, Fault, Label, Opened, Trailer},
};

/// A result that took longer is worth a sync. For a cheaper one, the checksum turns what a crash
/// leaves behind into a miss.
const SYNC_AFTER: Duration = Duration::from_millis(100);

pub(crate) struct Slot {
    pub(crate) folder: Arc<Folder>,
    pub(crate) key: KeyText,
    pub(crate) path: PathBuf,
    id: OnceLock<String>,
}

/// An entry that is written but not yet in its place.
pub(crate) struct Staged {
    temporary: Temporary,
    pub(crate) trailer: Trailer,
    /// The space that the file and any new folders take.
    usage: u64,
}

impl Slot {
    pub(crate) fn new(folder: Arc<Folder>, key: KeyText, is_array: bool) -> Self {
        let path = layout::entry_path(&folder.path, &key.name, EXTENSIONS[usize::from(is_array)]);
        Self { folder, key, path, id: OnceLock::new() }
    }

    /// Names the entry among all of the root's.
    pub(crate) fn id(&self) -> &str {
        self.id.get_or_init(|| format!("{:016x}-{}", self.folder.signature, self.key.name))
    }

    /// The entry, if it is this key's in this namespace.
    pub(crate) fn open(&self) -> Result<Opened, Fault> {
        let opened = Opened::open(&self.path)?;
        self.check(&opened.trailer)?;
        Ok(opened)
    }

    pub(crate) fn check(&self, trailer: &Trailer) -> Result<(), Fault> {
        if trailer.label.namespace == self.folder.signature && trailer.label.key == self.key.text {
            return Ok(());
        }
        Err(Fault::Damaged("it is another key's entry"))
    }

    /// Whether the entry here was created after `created`, and not by a clock that runs ahead.
    pub(crate) fn has_newer(&self, created: Time) -> bool {
        let own = self.open().map(|opened| opened.trailer.label.created);
        own.is_ok_and(|own| own > created && own <= Time::now())
    }

    /// Notes a hit, which keeps the entry from eviction. A root that cannot be written to still
    /// serves hits, so a failure is no fault.
    pub(crate) fn mark_used(&self, opened: &Opened) {
        let _ = platform::touch(&opened.file);
        self.folder.mark_in_use();
        let root = self.folder.root;
        if !root.is_known.load(Relaxed) {
            root.is_known.store(true, Relaxed);
        }
        root.sweep_after_hit(self.folder.report);
    }

    /// Writes the entry to a temporary file. A failure has been warned of.
    pub(crate) fn stage(
        &self,
        value: Encoded,
        created: Time,
        took: Duration,
    ) -> Result<Staged, Unstored> {
        let label =
            Label { namespace: self.folder.signature, key: self.key.text.clone(), created, took };
        let len = value.len + (label.key.len() + entry::FIXED) as u64;
        self.stage_with(len, |file| value.write(label, file))
    }

    /// As `stage`, for an entry of about `len` bytes that `write` writes whole.
    pub(crate) fn stage_with(
        &self,
        len: u64,
        write: impl FnOnce(&mut dyn io::Write) -> io::Result<Trailer>,
    ) -> Result<Staged, Unstored> {
        let Folder { root, report, .. } = *self.folder;
        if let Cap::Bytes(cap) = root.cap(report)
            && len >= cap
        {
            let (len, cap, path) = (human::size(len), human::size(cap), root.path.display());
            report.warn(
                Warning::TooLarge,
                format_args!("a value of {len} is not stored, because the cap on {path} is {cap}; raise MEMO_MAX_SIZE"),
            );
            return Err(Unstored::TooLarge);
        }
        let stage = || {
            platform::check_file_size(len)?;
            let (mut temporary, folders) = self.temporary()?;
            let trailer = write(&mut temporary)?;
            if trailer.label.took > SYNC_AFTER || trailer.payload_len > entry::CHECKED_UP_TO {
                temporary.file().sync_data()?;
            }
            Ok(Staged { temporary, trailer, usage: folders + len.next_multiple_of(4096) })
        };
        stage().map_err(|error| self.failed(&error))
    }

    /// Eviction removes empty folders, so one may vanish between its creation and its use.
    fn temporary(&self) -> io::Result<(Temporary, u64)> {
        let mut folders = 0;
        let mut attempt = Temporary::beside(&self.path);
        for _ in 0..8 {
            // A folder that vanishes under `create_dir_all` makes it say that a file is in the way.
            let vanished = |error: &io::Error| {
                matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists)
            };
            if !attempt.as_ref().is_err_and(vanished) {
                break;
            }
            attempt =
                self.folder.create(self.path.parent().unwrap_or(&self.path)).and_then(|created| {
                    folders += created;
                    Temporary::beside(&self.path)
                });
        }
        Ok((attempt?, folders))
    }

    /// Puts the entry in its place, and returns the space to [`charge`](Self::charge) for it.
    pub(crate) fn publish(&self, staged: Staged) -> Result<u64, Unstored> {
        staged.temporary.publish(&self.path).map_err(|error| self.failed(&error))?;
        self.folder.report.counters.bytes_written.add(staged.trailer.payload_len);
        self.folder.mark_in_use();
        Ok(staged.usage)
    }

    /// Counts a published entry against the cap. This may evict, so claims are released first.
    pub(crate) fn charge(&self, usage: u64) {
        let Folder { root, report, .. } = *self.folder;
        root.note_write(&self.folder.path);
        let new = NewFile { path: &self.path, usage };
        if !root.charge(new, report) {
            root.sweep_if_due(Some(new), report);
        }
    }

    /// Removes the key's entry, whichever type it holds, and says whether there was one.
    pub(crate) fn remove(&self) -> bool {
        let remove = |extension| {
            let path = self.path.with_extension(extension);
            file::remove(&path).unwrap_or_else(|cause| {
                let path = path.display();
                self.folder.report.warn(
                    Warning::Disk,
                    format_args!("cannot remove {path}: {cause}; it may be served again"),
                );
                false
            })
        };
        EXTENSIONS.map(remove).contains(&true)
    }

    /// Removes the key's array if this is no array's slot, and the reverse.
    pub(crate) fn remove_other_type(&self) {
        let others = EXTENSIONS.iter().map(|extension| self.path.with_extension(extension));
        others.filter(|path| *path != self.path).for_each(|path| drop(file::remove(&path)));
    }

    fn failed(&self, cause: &io::Error) -> Unstored {
        self.folder.root.warn_of(self.folder.report, "write to", cause);
        Unstored::Disk
    }
}
