//! Once per key across processes. No result depends on it: at worst, work is done twice.
//!
//! `ID.claim` is a hard link to its holder's file. Waiters create `ID.waiting`, and a holder that
//! finishes without an entry removes that: then they all go ahead. If the claim goes, the mark
//! stays and there is no entry, the holder gave up, and the first waiter to link takes over.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    Root, Slot, cycle,
    file::{self, Locked},
    holder::{Holder, Other},
};
use crate::{
    platform::{self, FileId},
    report::{Warning, human},
    runtime::clock::Time,
};

pub(super) const EXTENSIONS: [&str; 2] = ["claim", "waiting"];

/// How old the first holder's heartbeat may be. Each replacement gets twice as long.
const STALL: Duration = Duration::from_secs(30);

/// The outcome of asking for a key.
pub(crate) enum Attempt<C> {
    Held(C),
    /// Someone else has it, who is named.
    Busy(String),
    /// Go ahead without a claim: the wait is over, would never end, or cannot be arranged.
    Unclaimed,
}

/// The right to compute a key. Dropping it hands the key to one waiter.
pub(crate) struct Claim(Arc<Link>);

struct Link {
    /// None once it is released.
    path: Mutex<Option<PathBuf>>,
    holder: Arc<Holder>,
    since: Instant,
}

impl Link {
    fn release(&self) {
        if let Some(path) = self.path.lock().take() {
            // A claim that has been held for long may have been taken over.
            if self.since.elapsed() < Duration::from_secs(1)
                || identify(&path).is_some_and(|(id, _)| id == self.holder.id)
            {
                let _ = fs::remove_file(path);
            }
        }
    }
}

type IsStalled = Box<dyn Fn() -> bool + Send>;

static WATCHED: Mutex<Vec<(Weak<Link>, IsStalled)>> = Mutex::new(Vec::new());

impl Claim {
    /// Lets all waiters go ahead.
    pub(crate) fn finish(self) {
        if let Some(path) = &*self.0.path.lock() {
            let _ = fs::remove_file(path.with_extension(EXTENSIONS[1]));
        }
    }

    /// The heartbeat shows only that the process runs. This gives the claim up when `is_stalled`
    /// says that its computation does not.
    pub(crate) fn release_when(&self, is_stalled: impl Fn() -> bool + Send + 'static) {
        WATCHED.lock().push((Arc::downgrade(&self.0), Box::new(is_stalled)));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.release();
    }
}

pub(super) fn release_stalled() {
    let is_over =
        |(link, is_stalled): &mut (Weak<Link>, IsStalled)| link.strong_count() == 0 || is_stalled();
    let over: Vec<_> = WATCHED.lock().extract_if(.., is_over).collect();
    over.iter().filter_map(|(link, _)| link.upgrade()).for_each(|link| link.release());
}

/// Inode numbers are reused at once, so the time is needed too.
fn identify(path: &Path) -> Option<(FileId, Time)> {
    let metadata = path.symlink_metadata().ok()?;
    Some((platform::file_id(&metadata), Time::modified(&metadata)))
}

/// What a caller remembers from one attempt to the next.
#[derive(Default)]
pub(crate) struct Queue {
    mark: Option<(FileId, Time)>,
    /// The last holder, and whether it was on its way to a stall.
    holder: Option<(String, bool)>,
    takeovers: u32,
    edge: Option<cycle::Edge>,
}

impl Queue {
    /// Whether the holder is itself waiting for one of `held`, which are ids of claims, or this
    /// process's token for all of them. Until the wait ends, other processes can ask the same.
    pub(crate) fn closes_cycle(&mut self, slot: &Slot, held: &[String]) -> bool {
        let Some((holder, _)) = self.holder.as_ref().filter(|_| !held.is_empty()) else {
            return false;
        };
        let root = slot.folder.root;
        self.edge.get_or_insert_with(|| cycle::Edge::new(root)).closes_cycle(
            root,
            held,
            [slot.id().into(), holder.clone()],
        )
    }

    /// Whether the caller has waited for another process.
    pub(crate) fn has_waited(&self) -> bool {
        self.mark.is_some()
    }

    /// The token of the last process that the caller found holding the key.
    pub(crate) fn last_holder(&self) -> Option<&str> {
        self.holder.as_ref().map(|(token, _)| token.as_str())
    }

    /// The caller has stopped waiting for now.
    pub(crate) fn leave(&mut self) {
        self.edge = None;
    }

    /// The entry is there, so nobody need wait. A mark that was made just after the holder finished
    /// would otherwise stay behind.
    pub(crate) fn dissolve(&mut self, slot: &Slot) {
        if self.mark.take().is_some() {
            let _ = fs::remove_file(slot.claim_path().with_extension(EXTENSIONS[1]));
        }
    }

    fn note(&mut self, other: &Other, age: Duration) {
        if self.holder.as_ref().is_some_and(|(token, was_late)| *was_late && *token != other.token)
        {
            self.takeovers += 1;
        }
        self.holder = Some((other.token.clone(), age > self.period() / 2));
    }

    fn period(&self) -> Duration {
        STALL.saturating_mul(1 << self.takeovers.min(20))
    }
}

impl Slot {
    fn claim_path(&self) -> PathBuf {
        self.folder.root.state.join([self.id(), ".", EXTENSIONS[0]].concat())
    }

    /// Asks for the key, without waiting for it.
    pub(crate) fn claim(&self, queue: &mut Queue) -> Attempt<Claim> {
        let (root, report) = (self.folder.root, self.folder.report);
        let path = self.claim_path();
        let mark = || path.with_extension(EXTENSIONS[1]);
        if queue.mark.is_some() && queue.mark != identify(&mark()) {
            return Attempt::Unclaimed;
        }
        let mut lost = None;
        for _ in 0..8 {
            let Some(holder) = Holder::of(root, report, lost.as_ref()) else { break };
            let Err(error) = fs::hard_link(&holder.path, &path) else {
                let link = Link { path: Mutex::new(Some(path)), holder, since: Instant::now() };
                return Attempt::Held(Claim(Arc::new(link)));
            };
            match error.kind() {
                ErrorKind::AlreadyExists => {}
                ErrorKind::NotFound | ErrorKind::TooManyLinks => {
                    lost = Some(holder);
                    continue;
                }
                ErrorKind::Unsupported => {
                    root.do_without_locks(report, &error);
                    break;
                }
                _ => break,
            }
            let Ok(other) = Other::behind(&path) else { continue };
            if other.token == file::process_token() {
                // Who computes within this process has been settled already.
                break;
            }
            let age = holder.now().since(other.heartbeat);
            queue.note(&other, age);
            if other.is_alive && age < queue.period() {
                if queue.mark.is_none() {
                    let _ = File::create_new(mark());
                    queue.mark = identify(&mark());
                }
                return Attempt::Busy(other.name);
            }
            if other.is_alive {
                let (name, age) = (&other.name, human::duration(age));
                report.warn(
                    Warning::Stall,
                    format_args!(
                        "{name} has shown no sign of life for {age}; taking over its work"
                    ),
                );
            }
            remove_if_same(root, &path, other.id);
        }
        Attempt::Unclaimed
    }
}

/// Several waiters find a holder dead at once; the second must not remove the first's new claim.
pub(super) fn remove_if_same(root: &Root, claim: &Path, holder: FileId) {
    let _turn = Locked::open(&root.state.join("takeover"), Duration::from_secs(1));
    if identify(claim).is_some_and(|(id, _)| id == holder) {
        let _ = fs::remove_file(claim);
    }
}

/// Whether the file is a holder file or a claim, which its process keeps locked.
pub(super) fn shows_life_by_lock(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == super::holder::EXTENSION || it == EXTENSIONS[0])
}

/// Whether the file is the waiters' mark for a claim that still exists.
pub(super) fn is_awaited(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == EXTENSIONS[1])
        && path.with_extension(EXTENSIONS[0]).exists()
}
