//! Once per key across machines. No result depends on it: at worst, work is done twice.
//!
//! A lease is a small record that its holder writes again and again. A holder that has uploaded
//! the entry removes it. One that has nothing to upload marks it `finished`, and all waiters go
//! ahead; one that gives up marks it `abandoned`, and the first waiter to replace it takes over.
//! Every write is conditional on what the writer last saw.

mod cycle;
mod ledger;

use std::{collections::HashSet, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Remote,
    backend::{Backend, Outcome, Seen, Swap, Version},
};
use crate::{
    platform,
    report::Report,
    store::local::file::{process_token, unique_name},
};
pub(super) use ledger::Ledger;
pub(crate) use ledger::{End, Lease};

/// A lease that is not renewed for this long has lapsed.
#[cfg_attr(not(any(feature = "redis", feature = "s3")), allow(dead_code))]
pub(super) const TERM: Duration = Duration::from_secs(20);

/// How often in a row a lease may change hands under a bidder before it does without one.
const MOST_RACES: u32 = 16;

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    /// The holder's process token, a dash and a number.
    id: String,
    /// "process 12 on host".
    holder: String,
    state: State,
    /// Makes every write differ from the last, since a version may be a digest of the content.
    renewals: u64,
    /// The finished lease that this one replaced, for its waiters that have yet to look.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    after: Option<String>,
    /// The leases that the holder's body is waiting for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    awaits: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Held,
    Finished,
    Abandoned,
}

impl Record {
    fn new(after: Option<String>) -> Self {
        let holder = format!("process {} on {}", std::process::id(), platform::host_name());
        Self { id: unique_name(), holder, state: State::Held, renewals: 0, after, awaits: vec![] }
    }

    /// None if it has lapsed or is damaged: then anyone may replace it.
    fn of(seen: &Seen) -> Option<Self> {
        serde_json::from_slice(&seen.record).ok().filter(|_| !seen.has_lapsed)
    }

    fn is_of(&self, process: &str) -> bool {
        self.id.split_once('-').is_some_and(|(token, _)| token == process)
    }

    fn swap(&self, name: &str, expected: Option<Version>) -> Swap {
        Swap { name: name.into(), expected, record: serde_json::to_vec(self).unwrap_or_default() }
    }
}

/// One caller's wish for a key, and what it remembers from one bid to the next.
pub(crate) struct Bid {
    name: String,
    /// The process whose claim on the local disk the caller took over. It is dead or stalled, so
    /// its lease need not be left to lapse.
    pub(crate) ousted: Option<String>,
    /// The id of the lease that the caller is waiting for.
    awaited: Option<String>,
    races: u32,
}

/// What came of a bid.
pub(crate) enum Turn {
    Held(Lease),
    /// Someone else has it, who is named.
    Busy(String),
    /// The lease has just changed: look for the entry, then bid again.
    Changed,
    /// The holder has finished with no entry, and all of its waiters go ahead.
    Dismissed,
    /// Go ahead without a lease, since none can be had.
    Unleased,
}

/// What is to be done about a lease that is there.
enum Verdict {
    Settled(Turn),
    Replace(Version, Record),
}

impl Bid {
    pub(crate) fn new(name: String) -> Self {
        Self { name, ousted: None, awaited: None, races: 0 }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.awaited.is_some()
    }

    fn judge(&mut self, seen: Option<Seen>) -> Verdict {
        let Some(seen) = seen else {
            self.awaited = None;
            return Verdict::Settled(self.changed());
        };
        let Some(record) = Record::of(&seen) else {
            return Verdict::Replace(seen.version, Record::new(None));
        };
        if self.is_waiting() && (record.state == State::Finished || record.after == self.awaited) {
            return Verdict::Settled(Turn::Dismissed);
        }
        // Who computes within this process, or among those of this root, has been settled already.
        let is_ours = record.is_of(process_token())
            || self.ousted.as_ref().is_some_and(|ousted| record.is_of(ousted));
        match record.state {
            State::Held if !is_ours => {
                (self.awaited, self.races) = (Some(record.id), 0);
                Verdict::Settled(Turn::Busy(record.holder))
            }
            State::Finished => Verdict::Replace(seen.version, Record::new(Some(record.id))),
            _ => Verdict::Replace(seen.version, Record::new(record.after)),
        }
    }

    fn changed(&mut self) -> Turn {
        self.races += 1;
        if self.races > MOST_RACES { Turn::Unleased } else { Turn::Changed }
    }
}

impl Remote {
    /// Asks for the keys, without waiting for any.
    pub(crate) fn bid(&'static self, report: &'static Report, bids: &mut [&mut Bid]) -> Vec<Turn> {
        let mut turns: Vec<_> = bids.iter().map(|_| None).collect();
        self.reach(report, |backend| {
            let wanted: HashSet<_> = bids.iter().map(|bid| &*bid.name).collect();
            self.ledger.await_ends(|name| wanted.contains(name));
            // Most keys are free, so a newcomer writes before it reads.
            let newcomers = bids.iter().enumerate().filter(|(_, bid)| !bid.is_waiting());
            let fresh = newcomers.map(|(index, _)| (index, None, Record::new(None))).collect();
            self.take(backend, report, bids, fresh, &mut turns)?;

            let taken: Vec<_> = (0..bids.len()).filter(|index| turns[*index].is_none()).collect();
            let names: Vec<_> = taken.iter().map(|index| bids[*index].name.clone()).collect();
            let mut replacements = Vec::new();
            for (index, seen) in taken.into_iter().zip(backend.leases(&names)?) {
                match bids[index].judge(seen) {
                    Verdict::Settled(turn) => turns[index] = Some(turn),
                    Verdict::Replace(old, new) => replacements.push((index, Some(old), new)),
                }
            }
            self.take(backend, report, bids, replacements, &mut turns)?;
            for (turn, bid) in turns.iter_mut().zip(bids) {
                turn.get_or_insert_with(|| bid.changed());
            }
            Ok(())
        });
        turns.into_iter().map(|turn| turn.unwrap_or(Turn::Unleased)).collect()
    }

    /// Tries to write a record for each of the bids that `wanted` has the index of.
    fn take(
        &'static self,
        backend: &dyn Backend,
        report: &'static Report,
        bids: &[&mut Bid],
        wanted: Vec<(usize, Option<Version>, Record)>,
        turns: &mut [Option<Turn>],
    ) -> Outcome<()> {
        let swaps: Vec<_> = wanted
            .iter()
            .map(|(index, old, new)| new.swap(&bids[*index].name, old.clone()))
            .collect();
        let versions = backend.swap(&swaps)?;
        for (((index, _, record), swap), version) in wanted.into_iter().zip(swaps).zip(versions) {
            turns[index] =
                version.map(|version| Turn::Held(self.keep(report, swap.name, record, version)));
        }
        Ok(())
    }
}
