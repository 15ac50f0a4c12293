//! `ByteStore`: the disk's entry format, for those who bring their own keys and bytes.

use std::{
    fmt, fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;

use crate::{
    Error,
    config::Cap,
    platform,
    report::{Report, Warning, human},
    runtime::clock::Time,
    store::{
        entry::{self, Codec, Fault, Label, Opened, Payload},
        local::{
            file::{self, Locked, Temporary},
            layout::{self, Found, Kind},
            space,
        },
    },
};

const FOLDER: &str = "bytes-v1";
/// An entry holds its key as a digest, so its length tells the length of its value.
const OVERHEAD: u64 = (entry::FIXED + 2 * blake3::OUT_LEN) as u64;
const PATIENCE: Duration = Duration::from_secs(10);
/// The count of bytes errs upwards once someone else deletes entries, and only a scan corrects it.
/// Each put that evicts pays for this many entries of the next one.
const SCANNED_PER_PUT: usize = 64;

/// Byte values under string keys, in a folder of its own that threads and processes can share.
///
/// Its size and cap count value bytes. It evicts exactly the least recently used values, and no
/// more than it must. Each put is synced, and a damaged entry reads as absent. It ignores the
/// settings and modes of the other caches.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let store = memo::ByteStore::with_max_size(&folder, 6)?;
/// for key in ["a", "b", "c"] {
///     store.put(key, b"abc")?;
/// }
/// assert_eq!(store.get("a")?, None);
/// assert_eq!(store.get("c")?, Some(b"abc".to_vec()));
/// assert_eq!(store.size()?, 6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ByteStore(Arc<Inner>);

struct Inner {
    folder: PathBuf,
    state: PathBuf,
    cap: Cap,
    report: Report,
    last_scan: Mutex<Scan>,
}

#[derive(Default)]
struct Scan {
    /// The least recently used last. Whatever has been used or written since is newer than all.
    victims: Vec<Found>,
    /// How many more puts may evict by it.
    puts_left: usize,
}

impl ByteStore {
    /// Opens or creates the store in `path`, with the cap that it last had, else 32 GiB.
    ///
    /// # Errors
    /// If the folder cannot be created.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(path.as_ref(), None)
    }

    /// As [`open`](Self::open), with a cap on the sum of the values' lengths. The next put
    /// enforces it.
    ///
    /// # Errors
    /// If the folder cannot be created.
    pub fn with_max_size(path: impl AsRef<Path>, bytes: u64) -> Result<Self, Error> {
        Self::new(path.as_ref(), Some(Cap::Bytes(bytes)))
    }

    fn new(path: &Path, cap: Option<Cap>) -> Result<Self, Error> {
        let unusable = |cause: io::Error| Error::io("open a ByteStore in", path, &cause);
        let folder = std::path::absolute(path).map_err(unusable)?.join(FOLDER);
        let state = folder.join(layout::STATE);
        if !folder.is_dir() {
            fs::create_dir_all(&state).map_err(unusable)?;
        }
        let report = Report::unlisted(path.display().to_string());
        // A store that cannot be written to can still be read.
        let _ = cap.map(|cap| space::record_cap(&state, cap));
        let cap = cap.map_or_else(|| space::recorded_cap(&state), Ok).unwrap_or_else(|cause| {
            report.warn(
                Warning::Cap,
                format_args!("cannot read the cap: {cause}; nothing is evicted until one is set"),
            );
            Cap::Unlimited
        });
        Ok(Self(Arc::new(Inner { folder, state, cap, report, last_scan: Mutex::default() })))
    }

    /// The value under `key`, which becomes the most recently used.
    ///
    /// # Errors
    /// If `key` is empty, or the entry is there but cannot be read.
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        let (path, digest) = self.0.locate(key)?;
        let value = Opened::open(&path).and_then(|mut opened| {
            if opened.trailer.label.key != digest || opened.trailer.codec != Codec::Raw {
                return Err(Fault::Damaged("it is another key's entry"));
            }
            mark_used(&opened.file);
            opened.load()
        });
        match value.map(|entry| entry.payload) {
            Ok(Payload::Read(bytes)) => Ok(Some(bytes)),
            Ok(mapped) => Ok(Some(mapped.bytes().into())),
            Err(Fault::Absent | Fault::Newer) => Ok(None),
            Err(Fault::Damaged(how)) => {
                self.0.report.warn(
                    Warning::Damage,
                    format_args!("{} is damaged ({how}); it counts as absent", path.display()),
                );
                Ok(None)
            }
            Err(Fault::Io(cause)) => Err(Error::io("read", &path, &cause)),
        }
    }

    /// Stores `value` under `key`. A value as large as the cap is not stored and evicts nothing:
    /// there is a warning, and the key no longer has its older value.
    ///
    /// # Errors
    /// If `key` is empty, or the disk refuses the write.
    pub fn put(&self, key: &str, value: impl AsRef<[u8]>) -> Result<(), Error> {
        let (path, digest) = self.0.locate(key)?;
        self.0.put(&path, digest, value.as_ref()).map_err(|cause| Error::io("write", &path, &cause))
    }

    /// The sum of the values' lengths. It looks at every entry, so it is right even after someone
    /// has deleted files.
    ///
    /// # Errors
    /// If the store's folder is there but cannot be listed.
    pub fn size(&self) -> Result<u64, Error> {
        match fs::read_dir(&self.0.folder) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(Error::io("list", &self.0.folder, &cause))
            }
            _ => Ok(layout::entries(&self.0.folder).map(|entry| value_len(entry.len)).sum()),
        }
    }
}

impl fmt::Debug for ByteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ByteStore").field(&self.0.report.name).finish()
    }
}

fn value_len(file_len: u64) -> u64 {
    file_len.saturating_sub(OVERHEAD)
}

/// The kernel's own "now" ticks too slowly to order two uses, but only the owner may set a time.
fn mark_used(file: &fs::File) {
    let _ = file.set_modified(SystemTime::now()).or_else(|_| platform::touch(file));
}

impl Inner {
    fn locate(&self, key: &str) -> Result<(PathBuf, String), Error> {
        if key.is_empty() {
            return Err(Error::new("key cannot be empty"));
        }
        let digest = blake3::hash(key.as_bytes()).to_string();
        Ok((layout::entry_path(&self.folder, &digest[..40], layout::EXTENSIONS[0]), digest))
    }

    fn put(&self, path: &Path, digest: String, value: &[u8]) -> io::Result<()> {
        let shard = path.parent().unwrap_or(path);
        [shard, &self.state].into_iter().try_for_each(fs::create_dir_all)?;
        let len = value.len() as u64;
        let staged = match self.cap {
            Cap::Bytes(cap) if len >= cap => {
                let (len, cap) = (human::size(len), human::size(cap));
                self.report.warn(
                    Warning::TooLarge,
                    format_args!("a value of {len} is not stored, because the cap is {cap}"),
                );
                None
            }
            _ => {
                let mut staged = Temporary::beside(path)?;
                let label =
                    Label { namespace: 0, key: digest, created: Time::now(), took: Duration::ZERO };
                entry::write(Codec::Raw, 0, label, &mut staged.file, |out| out.write_all(value))?;
                staged.file.sync_data()?;
                Some(staged)
            }
        };

        let mut last_scan = self.last_scan.lock();
        let mut ledger = Locked::open(&self.state.join("usage"), PATIENCE)?;
        let replaced = path.symlink_metadata().map_or(0, |old| value_len(old.len()));
        let others = ledger.number().and_then(|size| size.checked_sub(replaced));
        // Should this process die now, the next one counts afresh.
        ledger.set(None)?;
        let size = match staged {
            Some(staged) => {
                mark_used(&staged.file);
                staged.publish(path)?;
                Some(self.evict(others.map(|others| others + len), path, &mut last_scan)?)
            }
            None => file::remove(path).map(|_| others)?,
        };
        ledger.set(size)?;
        drop((ledger, last_scan));
        platform::sync_folder(shard)
    }

    /// Evicts until the store is within its cap, and returns its size.
    fn evict(&self, size: Option<u64>, spared: &Path, last: &mut Scan) -> io::Result<u64> {
        let is_over = |size| matches!(self.cap, Cap::Bytes(cap) if size > cap);
        let mut size = match size {
            Some(size) if !is_over(size) => return Ok(size),
            Some(size) if last.puts_left > 0 => {
                last.puts_left -= 1;
                size
            }
            _ => self.scan(last),
        };
        let mut scans = 0;
        while is_over(size) && scans < 3 {
            match last.victims.pop().map(|victim| (victim.path.symlink_metadata(), victim)) {
                Some((Ok(now), victim))
                    if Time::modified(&now) != victim.used || victim.path == spared => {}
                Some((Ok(_), victim)) => {
                    file::remove(&victim.path)?;
                    size = size.saturating_sub(value_len(victim.len));
                }
                // The list has run out, or someone else removes entries, and may not count them.
                Some((Err(_), _)) if scans > 0 => {}
                _ => {
                    size = self.scan(last);
                    scans += 1;
                }
            }
        }
        Ok(size)
    }

    fn scan(&self, Scan { victims, puts_left }: &mut Scan) -> u64 {
        victims.clear();
        for found in layout::shards(&self.folder).iter().flat_map(|shard| layout::files(shard)) {
            if found.kind == Kind::Entry {
                victims.push(found);
            } else if Time::now().since(found.used) > Duration::from_secs(3600) {
                let _ = fs::remove_file(found.path);
            }
        }
        victims.sort_unstable_by_key(|victim| std::cmp::Reverse(victim.used));
        *puts_left = victims.len() / SCANNED_PER_PUT;
        victims.iter().map(|victim| value_len(victim.len)).sum()
    }
}
