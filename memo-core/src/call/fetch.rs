//! The steps of a lookup that block on the disk: reading the entry, and claiming its key.

use std::sync::Arc;

use super::{
    lookup::{Candidate, Lookup, Role, Step},
    share::Share,
    source::Namespace,
};
use crate::{
    flight::Run,
    key::KeyText,
    report::{Level, Miss, Warning},
    store::{
        entry::{Fault, Trailer},
        local::{
            Slot,
            claim::{Attempt, Claim, Queue},
        },
        remote::{Remote, lease::End},
    },
};

/// What is to be done next for a persistent key.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Due {
    Read,
    /// As `Read`, on the remote.
    Ask,
    Claim,
    /// As `Claim`, on the remote.
    Lease,
    /// A wait for another process, which is named.
    Wait(String),
    Explain,
    Nothing,
}

/// The persistent side of a lookup.
pub(super) struct Persistent {
    pub(super) namespace: Arc<Namespace>,
    pub(super) slot: Slot,
    pub(super) due: Due,
    pub(super) share: Option<Share>,
    claim: Option<Claim>,
    pub(super) queue: Queue,
    /// The entry that the result is to be compared with.
    pub(super) expected: Option<Trailer>,
}

impl Persistent {
    pub(super) fn new(
        namespace: Arc<Namespace>,
        key: KeyText,
        is_array: bool,
        remote: Option<&'static Remote>,
    ) -> Self {
        let slot = Slot::new(namespace.folder.clone(), key, is_array);
        Self {
            namespace,
            slot,
            due: Due::Read,
            share: remote.map(Share::new),
            claim: None,
            queue: Queue::default(),
            expected: None,
        }
    }

    pub(super) fn is_unread(&self) -> bool {
        matches!(self.due, Due::Read | Due::Ask)
    }

    pub(super) fn read_again(&mut self) {
        self.due = Due::Read;
    }

    pub(super) fn step_back(&mut self, run: &Run) {
        drop(self.take_claim(run, End::Abandoned));
        self.queue.leave();
        self.due = Due::Read;
    }

    /// Lets the waiters in other processes go ahead.
    pub(super) fn finish(&mut self, run: &Run) {
        self.take_claim(run, End::Shared).into_iter().for_each(Claim::finish);
    }

    /// As `finish`, but cheaper: the waiters will find the entry, so they need no other signal.
    pub(super) fn finish_stored(&mut self, run: &Run) {
        drop(self.take_claim(run, End::Shared));
    }

    fn take_claim(&mut self, run: &Run, lease: End) -> Option<Claim> {
        if self.share.as_mut().is_some_and(|share| share.end(lease)) || self.claim.is_some() {
            run.claims.lock().remove(self.slot.id());
        }
        self.claim.take()
    }

    /// What follows once no other process of this root stands in the way.
    fn after_claim(&self) -> Due {
        if self.share.as_ref().is_some_and(Share::takes_leases) { Due::Lease } else { Due::Explain }
    }
}

impl Lookup {
    /// What a call that is to compute must do first.
    pub(super) fn persistent_step(&mut self) -> Option<Step> {
        let claims = matches!(self.role, Role::Leader(_))
            && self.place.access().writes()
            && (self.waiting.is_none() || self.patience().is_none_or(|left| !left.is_zero()));
        let persistent = self.persistent.as_mut()?;
        match persistent.due {
            Due::Wait(_) if claims => return Some(self.wait_step()),
            Due::Claim | Due::Lease if claims => return Some(Step::Fetch),
            Due::Wait(_) | Due::Claim | Due::Lease => persistent.due = Due::Explain,
            Due::Read | Due::Ask | Due::Explain | Due::Nothing => {}
        }
        persistent.queue.leave();
        let is_curious = Level::Info.is_on() || !persistent.namespace.past.is_checked();
        (persistent.due != Due::Nothing && is_curious).then_some(Step::Fetch)
    }

    /// Takes the blocking step that each of `lookups` has asked for.
    pub(super) fn fetch<'a>(lookups: impl IntoIterator<Item = &'a mut Self>) {
        let mut lookups: Vec<_> = lookups.into_iter().collect();
        lookups.iter_mut().for_each(|lookup| lookup.fetch_locally());
        Self::fetch_remotely(&mut lookups);
    }

    fn fetch_locally(&mut self) {
        if self.unresolved.is_some() {
            self.resolve();
            // Memory comes first.
            if self.source.table.is_some() {
                return;
            }
        }
        let next = match self.persistent.as_ref().map(|persistent| &persistent.due) {
            Some(Due::Read) => {
                self.read();
                let is_shared = self.persistent.as_ref().is_some_and(|own| own.share.is_some());
                if is_shared { Due::Ask } else { Due::Claim }
            }
            Some(Due::Claim) => {
                let next = self.claim();
                // The holder before may have stored the entry since the last look.
                self.read();
                next
            }
            Some(Due::Explain) => {
                self.warn_of_what_is_left_behind();
                self.detail = Level::Info.is_on().then(|| self.explain());
                Due::Nothing
            }
            _ => return,
        };
        self.set_due(next);
    }

    pub(super) fn set_due(&mut self, due: Due) {
        if let Some(persistent) = &mut self.persistent {
            persistent.due = due;
        }
    }

    fn claim(&mut self) -> Due {
        let Some(persistent) = &mut self.persistent else { return Due::Nothing };
        if persistent.claim.is_some() {
            // It was kept through a wait for the lease, so that one process of a root polls.
            return persistent.after_claim();
        }
        match persistent.slot.claim(&mut persistent.queue) {
            Attempt::Held(claim) => {
                if let Some(is_stalled) = self.run.stall_check() {
                    claim.release_when(is_stalled);
                }
                self.run.claims.lock().insert(persistent.slot.id().into());
                persistent.claim = Some(claim);
                persistent.after_claim()
            }
            Attempt::Busy(holder) => {
                let held = self.waiting.as_mut().and_then(|waiting| waiting.held_up(&self.run));
                let Persistent { queue, share, slot, .. } = persistent;
                let is_cycle = held.is_some_and(|held| {
                    queue.closes_cycle(slot, &held)
                        || share.as_ref().is_some_and(|share| share.closes_cycle(slot, &held))
                });
                if is_cycle { Due::Explain } else { Due::Wait(holder) }
            }
            Attempt::Unclaimed if persistent.queue.has_waited() => Due::Explain,
            Attempt::Unclaimed => persistent.after_claim(),
        }
    }

    fn read(&mut self) {
        let Some(Persistent { slot, .. }) = &self.persistent else { return };
        let entry = slot.open().and_then(|mut opened| {
            let created = opened.trailer.label.created;
            if self.refused.contains(&created) {
                return Ok(None);
            }
            // A stale payload, which may be large, is read only if it can still be of use.
            let staleness = self.policy.staleness(created, self.began, self.place.access());
            if let Some(miss) = staleness.clone().filter(|_| !self.policy.stale_if_error) {
                self.miss = miss;
                return Ok(None);
            }
            let entry = opened.load().inspect_err(|_| self.refused.push(created))?;
            if staleness.is_none() && self.place.access().writes() {
                slot.mark_used(&opened);
            }
            Ok(Some(entry))
        });
        let report = self.report();
        match entry {
            Ok(entry) => self.found = entry.map(Candidate::Disk),
            Err(Fault::Absent) => {}
            Err(Fault::Newer) => self.miss = Miss::NewerFormat,
            Err(Fault::Damaged(how)) => {
                let path = slot.path.display();
                report.warn(
                    Warning::Damage,
                    format_args!("{path} is damaged ({how}); it is computed again"),
                );
                self.miss = Miss::Damaged(how);
            }
            Err(Fault::Io(cause)) => slot.folder.root.warn_of(report, "read from", &cause),
        }
    }
}
