//! Once per key across processes. No result depends on it: at worst, work is done twice.
//!
//! `ID.claim` is a hard link to its holder's file. Waiters create `ID.waiting`, and a holder that
//! finishes without an entry removes that: then they all go ahead. If the claim goes, the mark
//! stays and there is no entry, the holder gave up, and the first waiter to link takes over.

use std::{
    fs::{self, File},
    io::ErrorKind,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use super::{
    Root, cycle,
    file::Locked,
    holder::{Holder, Other},
};
use crate::{
    platform::{self, FileId},
    report::{Warning, human},
    runtime::{
        self, Service,
        clock::{Period, Time},
        sync::Mutex,
    },
    store::{
        EntryId, Locks,
        locks::{Attempt, End, Guard, StallCheck, Ticket},
    },
};

pub(super) const EXTENSIONS: [&str; 2] = ["claim", "waiting"];

/// How old the first holder's heartbeat may be. Each replacement gets twice as long.
const STALL: Period = Period::millis(30_000);

struct Claim(Arc<Link>);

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

impl Guard for Claim {
    fn release(self: Box<Self>, end: End) {
        // Waiters that find the entry need no other signal.
        if let Some(path) = self.0.path.lock().as_ref().filter(|_| end == End::Unstored) {
            let _ = fs::remove_file(path.with_extension(EXTENSIONS[1]));
        }
    }

    fn release_when(&self, is_stalled: StallCheck) {
        runtime::ticking::<Watched>().0.lock().push((Arc::downgrade(&self.0), is_stalled));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.release();
    }
}

/// The claims of computations that may stall while their process's heartbeat goes on.
#[derive(Default)]
struct Watched(Mutex<Vec<(Weak<Link>, StallCheck)>>);

impl Service for Watched {
    fn tick(&'static self) {
        let is_over = |(link, is_stalled): &mut (Weak<Link>, StallCheck)| {
            link.strong_count() == 0 || is_stalled()
        };
        let over: Vec<_> = self.0.lock().extract_if(.., is_over).collect();
        over.iter().filter_map(|(link, _)| link.upgrade()).for_each(|link| link.release());
    }
}

/// Inode numbers are reused at once, so the time is needed too.
fn identify(path: &Path) -> Option<(FileId, Time)> {
    let metadata = path.symlink_metadata().ok()?;
    Some((platform::file_id(&metadata), Time::modified(&metadata)))
}

/// What a caller remembers from one attempt to the next.
#[derive(Default)]
struct Waiter {
    /// The `.waiting` file under which it waits.
    mark: Option<(FileId, Time)>,
    /// The last holder, if it was on its way to a stall.
    late_holder: Option<String>,
    takeovers: u32,
    edge: Option<cycle::Edge>,
}

impl Waiter {
    fn observe(&mut self, other: &Other, age: Duration) {
        if self.late_holder.as_ref().is_some_and(|late| *late != other.token) {
            self.takeovers += 1;
        }
        self.late_holder = (age > self.patience() / 2).then(|| other.token.clone());
    }

    fn patience(&self) -> Duration {
        STALL.get().saturating_mul(1 << self.takeovers.min(20))
    }
}

impl Locks for Root {
    fn acquire(&'static self, tickets: &mut [&mut Ticket]) -> Vec<Attempt> {
        tickets.iter_mut().map(|ticket| self.claim(ticket)).collect()
    }

    fn closes_cycle(&'static self, ticket: &mut Ticket, held: &[String]) -> bool {
        let Some(holder) = ticket.last_holder.clone() else { return false };
        let awaited = [ticket.id.lock_name(), holder];
        let edge = ticket.state::<Waiter>().edge.get_or_insert_with(|| cycle::Edge::new(self));
        edge.closes_cycle(self, held, awaited)
    }

    fn stop_waiting(&'static self, ticket: &mut Ticket, has_found: bool) {
        let waiter = ticket.state::<Waiter>();
        waiter.edge = None;
        // A holder that stores its entry leaves the mark to those who made it.
        if has_found && waiter.mark.take().is_some() {
            let _ = fs::remove_file(self.claim_path(&ticket.id).with_extension(EXTENSIONS[1]));
        }
    }

    fn poll_interval(&self) -> RangeInclusive<Duration> {
        Duration::from_micros(200)..=Duration::from_millis(50)
    }
}

impl Root {
    fn claim_path(&self, id: &EntryId) -> PathBuf {
        self.state.join(id.lock_name() + "." + EXTENSIONS[0])
    }

    fn claim(&self, ticket: &mut Ticket) -> Attempt {
        let (report, path) = (ticket.id.report(), self.claim_path(&ticket.id));
        let mark = || path.with_extension(EXTENSIONS[1]);
        if ticket.state::<Waiter>().mark.is_some_and(|own| Some(own) != identify(&mark())) {
            return Attempt::Dismissed;
        }
        let mut lost = None;
        for _ in 0..8 {
            let Some(holder) = Holder::of(self, report, lost.as_ref()) else { break };
            let Err(error) = fs::hard_link(&holder.path, &path) else {
                let link = Link { path: Mutex::new(Some(path)), holder, since: Instant::now() };
                return Attempt::Held(Box::new(Claim(Arc::new(link))));
            };
            match error.kind() {
                ErrorKind::AlreadyExists => {}
                ErrorKind::NotFound | ErrorKind::TooManyLinks => {
                    lost = Some(holder);
                    continue;
                }
                ErrorKind::Unsupported => {
                    self.do_without_locks(report, &error);
                    break;
                }
                _ => break,
            }
            let Ok(other) = Other::behind(&path) else { continue };
            if other.token == runtime::process_token() {
                // Who computes within this process has been settled already.
                break;
            }
            let age = holder.now().since(other.heartbeat);
            ticket.last_holder = Some(other.token.clone());
            let waiter = ticket.state::<Waiter>();
            waiter.observe(&other, age);
            if other.is_alive && age < waiter.patience() {
                if waiter.mark.is_none() {
                    let _ = File::create_new(mark());
                    waiter.mark = identify(&mark());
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
            remove_if_same(self, &path, other.id);
        }
        Attempt::Unavailable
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
