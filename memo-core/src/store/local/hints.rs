//! Finds an entry by something other than its key, for miss reasons. One file for each root maps a
//! hash to the entry that was last stored with it. It decides no hit, so it has no lock and no
//! checksum: a wrong hint leads to an entry that is absent, or whose key shows that it is unrelated.
//!
//! The file is a series of hash tables, each four times the size of the one before, and it is
//! sparse. A hash goes to the first table that has room for it, so nothing is ever rehashed, and a
//! lookup takes one small read for each table.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
};

use super::{Root, layout::DIGESTS, upkeep::NewFile};
use crate::{
    config::Cap,
    platform,
    store::{EntryId, hex},
};

/// Four bytes of the hash, and the 20 of the entry's name. An empty slot is zeros.
const SLOT: usize = 24;
/// How many adjacent slots of a table may hold one hash.
const BUCKET: usize = 32;
/// So the first table fits one block of the disk.
const FIRST_BUCKETS: u64 = 5;
/// Enough for 50 million entries.
const MOST_TABLES: u32 = 10;
/// The file is never longer than this share of the cap. Once it is full, new hints replace old ones.
const SHARE_OF_CAP: u64 = 16;

type Bucket = [[u8; SLOT]; BUCKET];

/// For each table that ends within `max_len` bytes, where the bucket of `hash` starts.
fn buckets(hash: u64, max_len: u64) -> impl Iterator<Item = u64> {
    let (bucket_len, mut end) = (size_of::<Bucket>() as u64, 0);
    (0..MOST_TABLES).map_while(move |table| {
        let (start, count) = (end, FIRST_BUCKETS << (2 * table));
        end += count * bucket_len;
        (end <= max_len).then(|| start + (hash >> 32) % count * bucket_len)
    })
}

/// Where `hash` is or would go, and what is there now. If its buckets are full, that is the place of
/// another hash in the last table, with none for its content.
fn find(mut file: &File, hash: u64, max_len: u64) -> io::Result<(u64, Option<[u8; SLOT]>)> {
    // Starting at a slot of its own keeps two writers from taking one empty slot at once.
    let (tag, first) = ((hash as u32).to_le_bytes(), hash as usize % BUCKET);
    let (mut bytes, mut last) = (Vec::with_capacity(size_of::<Bucket>()), 0);
    for start in buckets(hash, max_len) {
        bytes.clear();
        file.seek(SeekFrom::Start(start))?;
        file.take(size_of::<Bucket>() as u64).read_to_end(&mut bytes)?;
        bytes.resize(size_of::<Bucket>(), 0);
        let (slots, _) = bytes.as_chunks::<SLOT>();
        for index in (first..BUCKET).chain(0..first) {
            let (slot, place) = (slots[index], start + (index * SLOT) as u64);
            if slot == [0; SLOT] {
                return Ok((place, None));
            } else if slot.starts_with(&tag) {
                return Ok((place, Some(slot)));
            }
        }
        last = start + (first * SLOT) as u64;
    }
    Ok((last, None))
}

impl Root {
    /// It lies among the remembered digests, and is counted and evicted as one of them.
    fn hints_path(&self) -> PathBuf {
        self.state.join(DIGESTS).join("0".repeat(40))
    }

    /// The entry in the namespace of `like` that `leave_hint` was last given with `hash`.
    pub(crate) fn hinted(&self, hash: u64, like: &EntryId) -> Option<EntryId> {
        let file = platform::open_stored(&self.hints_path()).ok()?;
        let slot = find(&file, hash, u64::MAX).ok()?.1?;
        Some(EntryId { name: hex(&slot[4..]).into(), ..like.clone() })
    }

    /// A hint that cannot be written only makes a later miss reason less exact.
    pub(crate) fn leave_hint(&self, hash: u64, id: &EntryId) {
        let max_len = match self.cap(id.report()) {
            Cap::Bytes(cap) => cap / SHARE_OF_CAP,
            _ => u64::MAX,
        };
        let path = self.hints_path();
        let write = || {
            let mut options = File::options();
            let options = platform::careful(options.read(true).write(true).create(true));
            let mut file = options.open(&path).or_else(|_| {
                fs::create_dir_all(self.state.join(DIGESTS)).and_then(|()| options.open(&path))
            })?;
            let before = file.metadata()?;
            if !before.is_file() {
                return Ok(0);
            }
            let (place, _) = find(&file, hash, max_len)?;
            platform::check_file_size(place + SLOT as u64)?;
            let name = (0..id.name.len()).step_by(2).map(|at| &id.name[at..at + 2]);
            let name = name.map(|digits| u8::from_str_radix(digits, 16).unwrap_or_default());
            file.seek(SeekFrom::Start(place))?;
            file.write_all(&Vec::from_iter((hash as u32).to_le_bytes().into_iter().chain(name)))?;
            let [before, after] = [before, file.metadata()?].map(|it| platform::disk_usage(&it));
            io::Result::Ok(after.saturating_sub(before))
        };
        if buckets(hash, max_len).next().is_some()
            && let Ok(usage @ 1..) = write()
        {
            self.charge(NewFile { path: &path, usage }, id.report());
        }
    }
}
