//! The steps of a lookup that block on the remote: leases, downloads and uploads. Each takes all of
//! a batch's lookups at once, so that they share round trips.

use super::{
    fetch::{Due, Persistent},
    lookup::{Candidate, Lookup},
};
use crate::{
    report::{Miss, Report, Warning},
    runtime::clock::Time,
    store::{
        entry::Fault,
        local::Slot,
        remote::{
            Remote,
            backend::GROUP,
            entries::{Offer, Setback},
            lease::{Bid, End, Lease, Turn},
            names,
        },
    },
};

/// The remote side of a lookup.
pub(super) struct Share {
    remote: &'static Remote,
    /// None until the key is first asked for.
    bid: Option<Bid>,
    lease: Option<Lease>,
    /// The creation time of an entry on the remote that proved damaged.
    damaged: Option<Time>,
    /// What the remote has yet to hear of this call.
    change: Option<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Stored,
    Removed,
}

impl Share {
    pub(super) fn new(remote: &'static Remote) -> Self {
        Self { remote, bid: None, lease: None, damaged: None, change: None }
    }

    pub(super) fn takes_leases(&self) -> bool {
        self.remote.is_writable() && !self.remote.is_down()
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.bid.as_ref().is_some_and(Bid::is_waiting)
    }

    /// Ends the lease, unless it has ended, without blocking, and says whether there was one.
    pub(super) fn end(&mut self, end: End) -> bool {
        self.lease.take().inspect(|lease| lease.end(end)).is_some()
    }

    /// As `Queue::closes_cycle`. A wait on the local disk may be part of such a cycle too.
    pub(super) fn closes_cycle(&self, slot: &Slot, held: &[String]) -> bool {
        self.takes_leases()
            && !held.is_empty()
            && self.remote.closes_cycle(slot.folder.report, &names::lease(slot), held)
    }
}

impl Persistent {
    fn remote(&self) -> Option<(&'static Remote, &'static Report)> {
        Some((self.share.as_ref()?.remote, self.slot.folder.report))
    }
}

impl Lookup {
    fn share(&mut self) -> Option<&mut Share> {
        self.persistent.as_mut()?.share.as_mut()
    }

    /// Whether `due` is next, and the local disk has left no candidate to be considered first.
    fn is_due(&self, due: &Due) -> bool {
        self.found.is_none() && self.persistent.as_ref().is_some_and(|own| own.due == *due)
    }

    /// `lookups` are those of one call.
    pub(super) fn fetch_remotely(lookups: &mut [&mut Self]) {
        let Some((remote, report)) = lookups.iter().find_map(|l| l.persistent.as_ref()?.remote())
        else {
            return;
        };
        let (mut bidders, mut askers) = (Vec::new(), Vec::new());
        for lookup in lookups.iter_mut().map(|lookup| &mut **lookup) {
            if lookup.is_due(&Due::Lease) {
                bidders.push(lookup);
            } else if lookup.is_due(&Due::Ask) {
                lookup.set_due(Due::Claim);
                askers.push((lookup, false));
            }
        }
        let mut bids: Vec<_> = bidders.iter_mut().filter_map(|lookup| lookup.bid()).collect();
        let turns = if bids.is_empty() { Vec::new() } else { remote.bid(report, &mut bids) };
        for (lookup, turn) in bidders.into_iter().zip(turns) {
            let (is_busy, is_dismissed) =
                (matches!(turn, Turn::Busy(_)), matches!(turn, Turn::Dismissed));
            lookup.take_turn(turn);
            if !is_busy {
                // The holder before may have uploaded the entry since the last look.
                askers.push((lookup, is_dismissed));
            }
        }
        for group in askers.chunks_mut(GROUP) {
            let names: Vec<_> =
                group.iter_mut().filter_map(|(lookup, _)| lookup.prepare_to_ask()).collect();
            let offers = remote.reach(report, |_| remote.offers(&names)).unwrap_or_default();
            for ((lookup, _), offer) in group.iter_mut().zip(offers) {
                if let Err(setback) = offer.and_then(|offer| lookup.take_offer(remote, &offer)) {
                    lookup.note_setback(remote, setback);
                }
            }
        }
        for (lookup, is_dismissed) in askers {
            // Those on this machine who wait behind this call go ahead with it.
            if is_dismissed && lookup.found.is_none() {
                lookup.release(None, false);
            }
        }
    }

    fn bid(&mut self) -> Option<&mut Bid> {
        let Persistent { share, slot, queue, .. } = self.persistent.as_mut()?;
        let bid = share.as_mut()?.bid.get_or_insert_with(|| Bid::new(names::lease(slot)));
        bid.ousted = queue.last_holder().map(Into::into);
        Some(bid)
    }

    fn take_turn(&mut self, turn: Turn) {
        let Some(Persistent { share: Some(share), slot, due, .. }) = &mut self.persistent else {
            return;
        };
        *due = match turn {
            Turn::Held(lease) => {
                if let Some(is_stalled) = self.run.stall_check() {
                    lease.release_when(is_stalled);
                }
                self.run.claims.lock().insert(slot.id().into());
                share.lease = Some(lease);
                Due::Explain
            }
            Turn::Busy(holder) => {
                let held = self.waiting.as_mut().and_then(|waiting| waiting.held_up(&self.run));
                let is_cycle = held.is_some_and(|held| share.closes_cycle(slot, &held));
                if is_cycle { Due::Explain } else { Due::Wait(holder) }
            }
            Turn::Changed => Due::Lease,
            Turn::Dismissed | Turn::Unleased => Due::Explain,
        };
    }

    /// The entry's name. From here on, a `forget` keeps the download from being published.
    fn prepare_to_ask(&mut self) -> Option<String> {
        self.board();
        Some(names::entry(&self.persistent.as_ref()?.slot.path))
    }

    /// Makes the remote's entry the candidate, unless it is plain that it will not do.
    fn take_offer(&mut self, remote: &Remote, offer: &Offer) -> Result<(), Setback> {
        let Some(Persistent { share: Some(share), slot, .. }) = &mut self.persistent else {
            return Ok(());
        };
        slot.check(&offer.trailer).map_err(Setback::Entry)?;
        let created = offer.trailer.label.created;
        // The same result may be sound there and damaged here.
        let is_refused = self.refused.contains(&created) && !matches!(self.miss, Miss::Damaged(_));
        if is_refused
            || share.damaged == Some(created)
            || remote.is_removed(offer)
            || slot.has_newer(created)
        {
            return Ok(());
        }
        let access = self.place.access();
        let staleness = self.policy.staleness(created, self.began, access);
        if let Some(miss) = staleness.filter(|_| !self.policy.stale_if_error) {
            self.miss = miss;
            return Ok(());
        }
        let note_damage = |setback: &Setback| {
            if matches!(setback, Setback::Entry(Fault::Damaged(_))) {
                share.damaged = Some(created);
            }
        };
        let fetch = || {
            let staged = if access.writes() { remote.stage(offer, slot)? } else { None };
            let publish = |staged| (!slot.has_newer(created)).then(|| slot.publish(staged).ok())?;
            let usage =
                staged.and_then(|staged| self.flight.as_ref()?.unless_void(|| publish(staged))?);
            let kept = usage.and_then(|usage| {
                let entry = slot.open().and_then(|mut opened| opened.load());
                slot.charge(usage);
                entry.ok()
            });
            kept.map_or_else(|| remote.load(offer), Ok)
        };
        self.found = Some(Candidate::Disk(fetch().inspect_err(note_damage)?));
        self.refused.retain(|refused| *refused != created);
        let (name, address) = (&self.source.name, &remote.address);
        self.report()
            .debug(name, format_args!("fetched from {address}: {}", offer.trailer.label.key));
        Ok(())
    }

    fn note_setback(&mut self, remote: &'static Remote, setback: Setback) {
        let Some(Persistent { slot, .. }) = &self.persistent else { return };
        match setback {
            Setback::Remote(failure) => remote.suffer(self.report(), &failure),
            Setback::Entry(Fault::Absent | Fault::Io(_)) => {}
            Setback::Entry(Fault::Newer) => self.miss = Miss::NewerFormat,
            Setback::Entry(Fault::Damaged(how)) => {
                let (name, address) = (names::entry(&slot.path), &remote.address);
                self.report().warn(
                    Warning::Damage,
                    format_args!(
                        "{name} on the remote {address} is damaged ({how}); it is computed again"
                    ),
                );
                // A refresh must still replace or remove whatever it finds.
                if !self.is_superseding() {
                    self.miss = Miss::Damaged(how);
                }
            }
        }
    }

    /// Repeats on the remote what these calls did to the disk, and only then ends their leases.
    /// Without such a change, as after an `Err`, this does not block.
    pub(super) fn store_remotely(lookups: &mut [&mut Self]) {
        let Some((remote, report)) = lookups.iter().find_map(|l| l.persistent.as_ref()?.remote())
        else {
            return;
        };
        let (mut stored, mut doomed) = (Vec::new(), Vec::new());
        let mut ends = vec![End::Unshared; lookups.len()];
        for (index, lookup) in lookups.iter_mut().enumerate() {
            match lookup.share().and_then(|share| share.change.take()) {
                Some(Change::Stored) if remote.is_writable() => stored.push(index),
                Some(Change::Removed) => doomed.push(index),
                _ => {}
            }
        }
        let slots = |indices: &[usize]| -> Vec<_> {
            indices.iter().filter_map(|at| Some(&lookups[*at].persistent.as_ref()?.slot)).collect()
        };
        for (&index, has_arrived) in stored.iter().zip(remote.upload(report, &slots(&stored))) {
            let lookup = &lookups[index];
            // A `forget` during the upload may have found nothing to remove yet.
            let is_forgotten = lookup.flight.as_ref().is_some_and(|flight| flight.is_void());
            if is_forgotten || (!has_arrived && lookup.is_superseding()) {
                doomed.push(index);
            } else if has_arrived {
                ends[index] = End::Shared;
            }
        }
        remote.remove(report, &slots(&doomed));
        for (lookup, end) in lookups.iter_mut().zip(ends) {
            if let Some(lease) = lookup.share().and_then(|share| share.lease.as_ref()) {
                lease.end(end);
            }
        }
    }

    pub(super) fn note_change(&mut self, change: Change) {
        if let Some(share) = self.share() {
            share.change = Some(change);
        }
    }

    /// Removes the key from the remote, and says whether it was there.
    pub(super) fn forget_remotely(&self) -> bool {
        let Some(persistent) = &self.persistent else { return false };
        persistent.remote().is_some_and(|(remote, report)| remote.forget(report, &persistent.slot))
    }
}
