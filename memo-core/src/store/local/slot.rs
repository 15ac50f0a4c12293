//! The file of one entry: reading it, writing it, removing it.

use std::{
    io::{self, ErrorKind, Read, Write},
    path::PathBuf,
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use super::{
    Folder, Root,
    file::{self, Temporary},
    layout,
};
use crate::{
    config::Cap,
    platform,
    report::{Unstored, Warning, human},
    runtime::clock::Time,
    store::{
        EntryId,
        entry::{self, Entry, Fault, Opened, Trailer},
        names::EXTENSIONS,
        tier::{Content, Gate, PutError, Stored, Written},
    },
};

/// A result that took longer is worth a sync. For a cheaper one, the checksum turns what a crash
/// leaves behind into a miss.
const SYNC_AFTER: Duration = Duration::from_millis(100);

pub(super) struct Slot<'a> {
    id: &'a EntryId,
    pub(super) folder: Folder<'a>,
    pub(super) path: PathBuf,
}

impl<'a> Slot<'a> {
    pub(super) fn new(root: &'static Root, id: &'a EntryId) -> Self {
        let folder = Folder::new(root, &id.namespace);
        let path = layout::entry_path(&folder.path, &id.name, EXTENSIONS[usize::from(id.is_array)]);
        Self { id, folder, path }
    }

    pub(super) fn open(&self) -> Result<LooseEntry, Fault> {
        let opened = Opened::open(&self.path)?;
        Ok(LooseEntry { root: self.folder.root, id: self.id.clone(), opened })
    }

    /// Writes the entry to a temporary file, and renames that if the gate lets it.
    pub(super) fn put(&self, content: Content<'_>, gate: &dyn Gate) -> Result<Written, PutError> {
        let (len, is_copy) = match &content {
            Content::New(value, label) => (value.len + label.trailer_len(), false),
            Content::Copy(stored) => (stored.trailer().entry_len(), true),
        };
        self.check_size(len)?;
        let failed = |cause| {
            self.folder.root.warn_of(self.id.report(), "write to", &cause);
            Unstored::Disk
        };
        platform::check_file_size(len).map_err(failed)?;
        let (mut temporary, folders) = self.temporary().map_err(failed)?;
        let trailer = match content {
            Content::New(value, label) => value.write(label, &mut temporary).map_err(failed)?,
            Content::Copy(stored) => {
                stored.copy_to(&mut temporary).map_err(failed)?.map_err(PutError::Source)?;
                stored.trailer().clone()
            }
        };
        // Of a copy, a crash would lose only a download.
        let is_precious = !is_copy && trailer.label.took > SYNC_AFTER;
        if is_precious || trailer.payload_len > entry::CHECKED_UP_TO {
            temporary.file().sync_data().map_err(failed)?;
        }
        let (mut temporary, mut renamed) = (Some(temporary), None);
        gate.pass(&mut || {
            if !(is_copy && self.has_newer(trailer.label.created)) {
                renamed = temporary.take().map(|temporary| temporary.publish(&self.path));
            }
        });
        renamed.ok_or(Unstored::Forgotten)?.map_err(failed)?;
        self.id.report().counters.bytes_written.add(trailer.payload_len);
        self.folder.mark_in_use();
        Ok(Written { trailer, usage: folders + len.next_multiple_of(4096) })
    }

    fn check_size(&self, len: u64) -> Result<(), Unstored> {
        let (root, report) = (self.folder.root, self.id.report());
        if let Cap::Bytes(cap) = root.cap(report)
            && len >= cap
            && !self.id.namespace.description.costly
        {
            let (len, cap, path) = (human::size(len), human::size(cap), root.path.display());
            report.warn(
                Warning::TooLarge,
                format_args!("a value of {len} is not stored, because the cap on {path} is {cap}; raise MEMO_MAX_SIZE"),
            );
            return Err(Unstored::TooLarge);
        }
        Ok(())
    }

    /// Whether the entry here was created after `created`, and not by a clock that runs ahead.
    fn has_newer(&self, created: Time) -> bool {
        let own = Opened::open(&self.path).map(|opened| opened.trailer.label.created);
        own.is_ok_and(|own| own > created && own <= Time::now())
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

    pub(super) fn remove(&self) {
        if let Err(cause) = file::remove(&self.path) {
            let path = self.path.display();
            self.id.report().warn(
                Warning::Disk,
                format_args!("cannot remove {path}: {cause}; it may be served again"),
            );
        }
    }
}

/// An entry that is a file of its own.
pub(super) struct LooseEntry {
    root: &'static Root,
    id: EntryId,
    opened: Opened,
}

impl Stored for LooseEntry {
    fn trailer(&self) -> &Trailer {
        &self.opened.trailer
    }

    fn load(&mut self, checks_all: bool) -> Result<Entry, Fault> {
        if checks_all {
            self.opened.check_payload(|_| ())?;
        }
        self.opened.load()
    }

    #[cfg(feature = "__admin")]
    fn check_payload(&mut self, progress: &dyn Fn(u64)) -> Result<(), Fault> {
        self.opened.check_payload(progress)
    }

    fn copy_to(&mut self, out: &mut dyn Write) -> io::Result<Result<(), Fault>> {
        match self.opened.check_payload(|_| ()).and_then(|()| self.reader()) {
            Ok(mut entry) => io::copy(&mut entry, out).map(|_| Ok(())),
            Err(fault) => Ok(Err(fault)),
        }
    }

    fn reader(&mut self) -> Result<Box<dyn Read + Send>, Fault> {
        Ok(Box::new(self.opened.whole_file()?))
    }

    /// A root that cannot be written to still serves hits, so a failure is no fault.
    fn mark_used(&self) {
        let _ = platform::touch(&self.opened.file);
        Folder::new(self.root, &self.id.namespace).mark_in_use();
        if !self.root.is_known.load(Relaxed) {
            self.root.is_known.store(true, Relaxed);
        }
        self.root.sweep_after_hit(self.id.report());
    }
}
