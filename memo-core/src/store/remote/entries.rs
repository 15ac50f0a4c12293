//! Entries on their way between the remote and a root.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Cursor, Seek, Write},
    path::Path,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    Remote,
    backend::{Failure, GROUP, Object, Outcome, Tail},
    names,
};
use crate::{
    platform,
    report::Report,
    runtime::clock::Time,
    store::{
        entry::{self, Entry, Fault, Opened, Trailer},
        local::{Folder, Slot, Staged},
    },
};

/// An entry up to this length comes in one round trip.
const AT_ONCE: usize = 1 << 20;
/// Holds any trailer.
const TRAILER: usize = 8192;
/// The server may evict a description, so a long run sends it again this often.
const REDESCRIBE: Duration = Duration::from_secs(600);

/// When this process last sent each description.
#[derive(Default)]
pub(super) struct Described(Mutex<HashMap<String, Instant>>);

impl Described {
    /// Whether it falls to the caller to send the description. No other caller is then told so.
    fn take_on(&self, name: &str) -> bool {
        let mut known = self.0.lock();
        let is_due = known.get(name).is_none_or(|sent| sent.elapsed() > REDESCRIBE);
        if is_due {
            if known.len() >= 1024 {
                known.clear();
            }
            known.insert(name.into(), Instant::now());
        }
        is_due
    }

    fn give_up(&self, names: &[String]) {
        self.0.lock().retain(|name, _| !names.contains(name));
    }
}

/// An entry that the remote has. Its trailer has been checked, but not yet its payload.
pub(crate) struct Offer {
    name: String,
    tail: Tail,
    pub(crate) trailer: Trailer,
}

impl Offer {
    pub(crate) fn len(&self) -> u64 {
        self.tail.len
    }
}

/// Why an entry did not come down.
pub(crate) enum Setback {
    Entry(Fault),
    Remote(Failure),
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Remote(failure)
    }
}

/// What `send_newer` did with one entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sent {
    Bytes(u64),
    /// The remote has the same entry or a newer one, or the file has gone.
    Needless,
    Damaged,
}

impl Remote {
    /// The answer for each of at most a [`GROUP`] of names.
    pub(crate) fn offers(&self, names: &[String]) -> Outcome<Vec<Result<Offer, Setback>>> {
        self.offers_of(names, AT_ONCE)
    }

    /// As `offers`, for a caller that expects to download few of them.
    pub(crate) fn brief_offers(&self, names: &[String]) -> Outcome<Vec<Result<Offer, Setback>>> {
        self.offers_of(names, TRAILER)
    }

    fn offers_of(&self, names: &[String], len: usize) -> Outcome<Vec<Result<Offer, Setback>>> {
        let offer = |(name, tail): (&String, Outcome<Option<Tail>>)| {
            let tail = tail?.ok_or(Setback::Entry(Fault::Absent))?;
            let trailer = Trailer::parse(&tail.bytes, tail.len).map_err(Setback::Entry)?;
            Ok(Offer { name: name.clone(), tail, trailer })
        };
        Ok(names.iter().zip(self.backend.tails(names, len)?).map(offer).collect())
    }

    /// When each entry was created.
    pub(super) fn dates(&self, names: &[String]) -> Outcome<Vec<Option<Time>>> {
        let offers = self.brief_offers(names)?.into_iter();
        Ok(offers.map(|offer| offer.ok().map(|offer| offer.trailer.label.created)).collect())
    }

    /// Whether this process has removed the entry, though the remote still has it.
    pub(crate) fn is_removed(&self, offer: &Offer) -> bool {
        self.backlog.is_removed(&offer.name, offer.trailer.label.created)
    }

    /// A small object that is no entry.
    pub(crate) fn text(&self, name: &str) -> Outcome<Option<Vec<u8>>> {
        let Some(tail) = self.backend.tails(&[name.into()], AT_ONCE)?.pop().transpose()?.flatten()
        else {
            return Ok(None);
        };
        let mut text = Vec::new();
        let is_whole = tail.head_len() == 0
            || (tail.len <= 16 << 20 && self.backend.head(name, &tail, &mut text)?);
        text.extend(tail.bytes);
        Ok(is_whole.then_some(text))
    }

    /// Writes the whole entry, and checks all of its payload, however large: written again, a sound
    /// payload gets the very trailer that it came with.
    fn copy(&self, offer: &Offer, out: &mut dyn Write) -> Result<(), Setback> {
        let Offer { name, tail, trailer } = offer;
        // The tail holds all of the trailer, or that would not have parsed.
        let rest = &tail.bytes[..(trailer.payload_len - tail.head_len()) as usize];
        let mut head = Ok(true);
        let written =
            entry::write(trailer.codec, trailer.digest, trailer.label.clone(), out, |out| {
                if tail.head_len() > 0 {
                    head = self.backend.head(name, tail, out);
                }
                out.write_all(rest)
            });
        if !head? {
            return Err(Setback::Entry(Fault::Absent));
        }
        if written.map_err(Failure::Local)? == *trailer {
            return Ok(());
        }
        // Where a server has no versions, a replacement during the download looks like damage.
        let is_replaced = tail.head_len() > 0
            && self.dates(std::slice::from_ref(name))? != [Some(trailer.label.created)];
        Err(Setback::Entry(if is_replaced { Fault::Absent } else { entry::ALTERED_PAYLOAD }))
    }

    /// Downloads the entry to a temporary file in its slot. None if the disk does not take it,
    /// which has been warned of.
    pub(crate) fn stage(&self, offer: &Offer, slot: &Slot) -> Result<Option<Staged>, Setback> {
        let mut setback = None;
        let staged = slot.stage_with(offer.tail.len, |file| {
            match self.copy(offer, file) {
                Err(Setback::Remote(Failure::Local(cause))) => return Err(cause),
                copied => setback = copied.err(),
            }
            // What a crash would lose is only a download, which is not worth a sync.
            let mut trailer = offer.trailer.clone();
            trailer.label.took = Duration::ZERO;
            Ok(trailer)
        });
        setback.map_or(Ok(staged.ok()), Err)
    }

    /// Downloads the entry for a call that cannot write to its root. The file goes at once, and
    /// the entry keeps what it needs of it.
    pub(crate) fn load(&self, offer: &Offer) -> Result<Entry, Setback> {
        platform::check_file_size(offer.tail.len).map_err(Failure::Local)?;
        let mut file = tempfile::NamedTempFile::new().map_err(Failure::Local)?;
        self.copy(offer, &mut file)?;
        Opened::open(file.path()).and_then(|mut opened| opened.load()).map_err(Setback::Entry)
    }

    /// Uploads the entries that this process has just stored, and says of each whether it arrived.
    pub(crate) fn upload(&'static self, report: &'static Report, slots: &[&Slot]) -> Vec<bool> {
        let mut arrived = Vec::new();
        for slots in slots.chunks(GROUP) {
            let sent = self.reach(report, |_| {
                // Another process may have evicted one already.
                let open = |slot: &&'_ Slot| {
                    object(&slot.path, platform::open_stored(&slot.path).ok()?).ok()
                };
                let objects = slots.iter().filter_map(|slot| Some((&*slot.folder, open(slot)?)));
                self.send(objects.collect())
            });
            if sent.is_none() && self.is_down() {
                slots
                    .iter()
                    .for_each(|slot| self.backlog.owe_upload(&slot.folder, slot.path.clone()));
            }
            arrived.extend(slots.iter().map(|_| sent.is_some()));
        }
        arrived
    }

    /// Uploads those of at most a [`GROUP`] of entries that are sound, and that the remote has
    /// not, has in an older form, or has visibly damaged.
    pub(crate) fn send_newer(&self, entries: &[(&Folder, &Path)]) -> Outcome<Vec<Sent>> {
        let names: Vec<_> = entries.iter().map(|(_, path)| names::entry(path)).collect();
        let (mut objects, mut outcomes) = (Vec::new(), Vec::new());
        for (&(folder, path), offer) in entries.iter().zip(self.brief_offers(&names)?) {
            let theirs = match offer {
                Ok(offer)
                    if offer.tail.head_len() > 0 || self.copy(&offer, &mut io::sink()).is_ok() =>
                {
                    Some(offer.trailer.label.created)
                }
                Err(Setback::Entry(Fault::Newer)) => Some(Time::NEVER),
                Err(Setback::Remote(failure)) => return Err(failure),
                Ok(_) | Err(Setback::Entry(_)) => None,
            };
            outcomes.push(match sound_and_newer(folder, path, theirs) {
                Ok(Some(object)) => {
                    let len = object.len;
                    objects.push((folder, object));
                    Sent::Bytes(len)
                }
                Ok(None) | Err(Fault::Absent | Fault::Newer) => Sent::Needless,
                Err(Fault::Damaged(_)) => Sent::Damaged,
                Err(Fault::Io(cause)) => return Err(cause.into()),
            });
        }
        self.send(objects).map(|()| outcomes)
    }

    /// Each namespace's description goes with its first entry.
    fn send(&self, entries: Vec<(&Folder, Object)>) -> Outcome<()> {
        let (mut objects, mut described) = (Vec::new(), Vec::new());
        for (folder, entry) in entries {
            let name = names::description(&folder.description.cache, folder.signature);
            // A folder that has lost its description must not take the remote's with it.
            if !folder.description.function.is_empty() && self.described.take_on(&name) {
                let text = serde_json::to_string_pretty(&folder.description).unwrap_or_default();
                let (len, content) = (text.len() as u64 + 1, Box::new(Cursor::new(text + "\n")));
                objects.push(Object { name: name.clone(), len, content });
                described.push(name);
            }
            objects.push(entry);
        }
        self.backend.put(objects).inspect_err(|_| self.described.give_up(&described))
    }

    /// Removes the keys' entries. Where that cannot be done, this process at least ignores them.
    pub(crate) fn remove(&'static self, report: &'static Report, slots: &[&Slot]) {
        let names: Vec<_> = slots.iter().flat_map(|slot| names::entries(&slot.path)).collect();
        if !names.is_empty()
            && (!self.is_writable() || self.reach(report, |server| server.remove(&names)).is_none())
        {
            self.backlog.owe_removals(names);
        }
    }

    /// As `remove`, for one key, and says whether a call could have found it there.
    pub(crate) fn forget(&'static self, report: &'static Report, slot: &Slot) -> bool {
        let offers = self.reach(report, |_| self.brief_offers(&names::entries(&slot.path)));
        let had_it = offers.iter().flatten().flatten().any(|offer| !self.is_removed(offer));
        self.remove(report, &[slot]);
        had_it
    }
}

fn object(path: &Path, mut file: File) -> io::Result<Object> {
    file.rewind()?;
    Ok(Object { name: names::entry(path), len: file.metadata()?.len(), content: Box::new(file) })
}

fn sound_and_newer(
    folder: &Folder,
    path: &Path,
    than: Option<Time>,
) -> Result<Option<Object>, Fault> {
    let mut opened = Opened::open(path)?;
    if than.is_some_and(|than| opened.trailer.label.created <= than) {
        return Ok(None);
    }
    if opened.trailer.label.namespace != folder.signature {
        return Err(Fault::Damaged("it is another namespace's entry"));
    }
    opened.check_payload(|_| ())?;
    Ok(Some(object(path, opened.file)?))
}
