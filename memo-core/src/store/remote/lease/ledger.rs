//! The leases that this process holds. While it has any, one thread renews and ends them all, so
//! that ending a lease never blocks, and two writes of one lease never cross.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::{Duration, Instant},
};

use super::{LeaseRecord, State};
use crate::{
    report::Report,
    runtime::{
        clock::Period,
        sync::{Condvar, Mutex},
        ticker,
    },
    store::{
        locks::{End, Guard, StallCheck},
        remote::{
            Remote,
            backend::{Backend, Failure, Outcome, Version},
        },
    },
};

const RENEWAL: Period = Period::millis(5000);
/// A waiter repeats what it waits for every second, so an older note is of a wait that is over.
const NOTE: Period = Period::millis(3000);
/// How often the thread looks for stalls and renewals, and how long it outlives the last lease.
const CHECK: Period = Period::millis(500);
/// How long the end of a lease may hold up an exit, or a new bid for its key.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Lease {
    ledger: &'static Ledger,
    id: String,
}

#[derive(Clone)]
struct Held {
    name: String,
    report: &'static Report,
    record: LeaseRecord,
    version: Version,
    written: Instant,
    end: Option<End>,
    is_stalled: Option<StallCheck>,
    /// What the holder's body waits for, and when it last said so.
    awaits: BTreeMap<String, Instant>,
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// By the record's id.
    held: Mutex<BTreeMap<String, Held>>,
    /// It changes only under the lock of `held`.
    has_thread: AtomicBool,
    has_work: Condvar,
    has_ended: Condvar,
}

impl Lease {
    fn end(&self, end: End) {
        if let Some(held) = self.ledger.held.lock().get_mut(&self.id) {
            held.end.get_or_insert(end);
            self.ledger.has_work.notify_all();
        }
    }
}

impl Guard for Lease {
    fn release(self: Box<Self>, end: End) {
        self.end(end);
    }

    fn release_when(&self, is_stalled: StallCheck) {
        if let Some(held) = self.ledger.held.lock().get_mut(&self.id) {
            held.is_stalled = Some(is_stalled);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.end(End::Abandoned);
    }
}

impl Ledger {
    /// Waits until the server has heard of the ends of the leases whose names are `chosen`.
    pub(super) fn await_ends(&self, chosen: impl Fn(&str) -> bool) {
        let (mut all, began) = (self.held.lock(), Instant::now());
        while let Some(left) = PATIENCE.checked_sub(began.elapsed())
            && all.values().any(|held| held.end.is_some() && chosen(&held.name))
        {
            all = self.has_ended.wait_for(all, left);
        }
    }

    /// Other machines should not wait for the leases of a process that ends in an orderly way.
    pub(crate) fn end_all(&self) {
        for held in self.held.lock().values_mut() {
            held.end.get_or_insert(End::Abandoned);
        }
        self.has_work.notify_all();
        self.await_ends(|_| true);
    }

    /// Notes that the leases whose names are `chosen` cannot end before `awaited` does, and
    /// returns their names.
    pub(super) fn note_wait(
        &self,
        chosen: impl Fn(&str) -> bool,
        awaited: &str,
    ) -> BTreeSet<String> {
        let mut all = self.held.lock();
        let note = |held: &mut Held| {
            held.awaits.insert(awaited.into(), Instant::now());
            held.name.clone()
        };
        self.has_work.notify_all();
        all.values_mut().filter(|held| chosen(&held.name)).map(note).collect()
    }

    /// Waits for leases that need a write, and returns copies with the records to be written.
    /// Returns none when the thread is to end.
    fn due(&self, is_down: impl Fn() -> bool) -> Option<Vec<Held>> {
        let mut all = self.held.lock();
        loop {
            let mut due = Vec::new();
            for held in all.values_mut() {
                if held.end.is_none() && held.is_stalled.as_ref().is_some_and(|is| is()) {
                    held.end = Some(End::Abandoned);
                }
                held.awaits.retain(|_, noted| noted.elapsed() < NOTE.get());
                let has_news = !held.awaits.keys().eq(&held.record.awaits);
                if held.end.is_some()
                    || ((has_news || held.written.elapsed() >= RENEWAL.get()) && !is_down())
                {
                    due.push(held.revised());
                }
            }
            if !due.is_empty() {
                return Some(due);
            }
            all = self.has_work.wait_for(all, CHECK.get());
            if all.is_empty() {
                self.has_thread.store(false, SeqCst);
                return None;
            }
        }
    }
}

impl Held {
    fn revised(&self) -> Self {
        let mut next = self.clone();
        next.record.renewals += 1;
        next.record.awaits = self.awaits.keys().cloned().collect();
        next.record.state = match self.end {
            None => State::Held,
            Some(End::Stored | End::Unstored) => State::Finished,
            Some(End::Abandoned) => State::Abandoned,
        };
        next
    }
}

impl Remote {
    pub(super) fn keep(
        &'static self,
        report: &'static Report,
        name: String,
        record: LeaseRecord,
        version: Version,
    ) -> Lease {
        let id = record.id.clone();
        let (written, awaits) = (Instant::now(), BTreeMap::new());
        let held =
            Held { name, report, record, version, written, end: None, is_stalled: None, awaits };
        let mut all = self.ledger.held.lock();
        all.insert(id.clone(), held);
        if !self.ledger.has_thread.load(SeqCst) {
            // Without the thread, leases lapse.
            self.ledger.has_thread.store(ticker::spawn("memo-leases", || self.tend()), SeqCst);
        }
        Lease { ledger: &self.ledger, id }
    }

    fn tend(&'static self) {
        while let Some(due) = self.ledger.due(|| self.is_down()) {
            let report = due[0].report;
            let (ended, renewed): (Vec<_>, _) =
                due.into_iter().partition(|held| held.end.is_some());
            // In an outage the ends are dropped, and the leases lapse.
            self.reach(report, |backend| end(backend, &ended));
            let mut all = self.ledger.held.lock();
            for held in &ended {
                all.remove(&held.record.id);
            }
            drop(all);
            self.ledger.has_ended.notify_all();
            self.note_renewals(&renewed, self.reach(report, |backend| renew(backend, &renewed)));
        }
    }

    fn note_renewals(&self, renewed: &[Held], versions: Option<Vec<Option<Version>>>) {
        let mut all = self.ledger.held.lock();
        for (index, new) in renewed.iter().enumerate() {
            let version = versions.as_ref().map(|versions| versions.get(index).cloned().flatten());
            if matches!(version, Some(None)) {
                // Someone has taken over.
                all.remove(&new.record.id);
            } else if let Some(held) = all.get_mut(&new.record.id) {
                (held.record, held.written) = (new.record.clone(), Instant::now());
                held.version = version.flatten().unwrap_or_else(|| new.version.clone());
            }
        }
        self.ledger.has_ended.notify_all();
    }
}

fn rewrite<'a>(
    backend: &dyn Backend,
    leases: impl Iterator<Item = &'a Held>,
) -> Outcome<Vec<Option<Version>>> {
    let swap = |held: &Held| held.record.swap(&held.name, Some(held.version.clone()));
    backend.swap(&leases.map(swap).collect::<Vec<_>>())
}

/// The new version of each lease that is still this process's.
fn renew(backend: &dyn Backend, leases: &[Held]) -> Outcome<Vec<Option<Version>>> {
    let mut versions = rewrite(backend, leases.iter())?;
    // A server that has restarted has lost the lease, and one whose answer was lost has it under
    // a version that this process never learnt.
    let failed: Vec<_> = (0..leases.len()).filter(|index| versions[*index].is_none()).collect();
    let names: Vec<_> = failed.iter().map(|index| leases[*index].name.clone()).collect();
    let again = failed.into_iter().zip(backend.leases(&names)?).filter_map(|(index, seen)| {
        let Held { name, record, .. } = &leases[index];
        let is_free =
            seen.as_ref().and_then(LeaseRecord::of).is_none_or(|found| found.id == record.id);
        is_free.then(|| (index, record.swap(name, seen.map(|seen| seen.version))))
    });
    let (indices, swaps): (Vec<_>, Vec<_>) = again.unzip();
    for (index, version) in indices.into_iter().zip(backend.swap(&swaps)?) {
        versions[index] = version;
    }
    Ok(versions)
}

fn end(backend: &dyn Backend, leases: &[Held]) -> Outcome<()> {
    let is_stored = |held: &&Held| held.end == Some(End::Stored);
    let marked = rewrite(backend, leases.iter().filter(|held| !is_stored(held)));
    if let Err(Failure::Down(cause)) = marked {
        return Err(Failure::Down(cause));
    }
    // Once the entry is there, it does no harm to remove a lease that another has taken over.
    // And a server too full to take a mark still removes.
    let doomed = leases.iter().filter(|held| marked.is_err() || is_stored(held));
    backend.remove(&doomed.map(|held| held.name.clone()).collect::<Vec<_>>())
}
