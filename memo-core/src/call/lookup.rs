//! One key's way from a request to a hit or a computation, as steps that never block.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    fetch::Persistent,
    finish::Product,
    request::{Place, Policy, Request},
    source::{PREFIX, Source},
    wait::Waiting,
};
use crate::{
    Error,
    flight::{Flight, Joined, Lead, Run, Wait},
    inputs::{self, Input},
    key::KeyText,
    memory::{self, Record, Shared},
    report::{Level, Miss, MissLine, Report, Warning},
    runtime::clock::Time,
    store::{entry::Entry, local::Root, remote::Remote},
};

/// Why a call bypasses the cache when a value fails to serialize.
pub(super) const NO_KEY: &str = "an argument has no key";

/// What the driver must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Return the value that `accept` was last given.
    Hit,
    /// Call [`Lookup::fetch`], which may block on the disk or the remote.
    Fetch,
    /// Nothing usable is stored. Advancing further takes the key, or queues for it.
    Missed,
    /// Someone else is computing: wait a while.
    Wait,
    /// Run the body, then settle and store.
    Compute,
}

/// A stored result that may answer the call.
pub(super) enum Candidate {
    Memory(Record),
    Disk(Entry),
}

impl Candidate {
    pub(super) fn created(&self) -> Time {
        match self {
            Self::Memory(record) => record.created,
            Self::Disk(entry) => entry.trailer.label.created,
        }
    }
}

/// Turns a candidate into the caller's result, or says why not. For a value from disk, it also
/// returns the copy that memory should keep.
pub(super) type Accept<'a> = &'a mut dyn FnMut(&Candidate, &Policy) -> Result<Option<Shared>, Miss>;

pub(super) enum Role {
    Undecided,
    Waiter(Wait),
    Leader(Lead),
    /// Computes whatever others do.
    Alone,
}

/// Fields are dropped in order: a claim is released before the waiters in this process wake.
pub(super) struct Lookup {
    pub(super) source: &'static Source,
    pub(super) policy: Policy,
    pub(super) place: Place,
    pub(super) is_array: bool,
    /// The compact key and the length of its head, until the files' digests complete it.
    pub(super) unresolved: Option<(Vec<u8>, usize)>,
    pub(super) inputs: Vec<Arc<Input>>,
    pub(super) context: inputs::Context,
    /// The key in memory; empty while there is none.
    pub(super) key: Arc<[u8]>,
    /// The key's head and text, if misses are to be explained.
    pub(super) text: Option<(Box<[u8]>, KeyText)>,
    pub(super) persistent: Option<Persistent>,
    pub(super) role: Role,
    pub(super) flight: Option<Arc<Flight>>,
    pub(super) run: Arc<Run>,
    landings: Option<u64>,
    pub(super) waiting: Option<Waiting>,

    pub(super) began: Time,
    pub(super) found: Option<Candidate>,
    /// The creation times of the results that will not do. One result has one time in every tier.
    pub(super) refused: Vec<Time>,
    /// What `stale_if_error` falls back on.
    pub(super) stale: Option<Candidate>,
    pub(super) miss: Miss,
    pub(super) has_missed: bool,
    pub(super) detail: Option<String>,
    pub(super) line: Option<MissLine>,
    pub(super) started: Instant,
    pub(super) product: Option<Product>,
}

impl Lookup {
    /// Takes the key out of `request`.
    pub(super) fn new(request: &mut Request, run: Arc<Run>, is_array: bool) -> Box<Self> {
        let (refused, miss) = request.refused.take().unzip();
        let mut lookup = Box::new(Self {
            source: request.source,
            policy: request.policy,
            place: request.place,
            is_array,
            unresolved: None,
            inputs: Vec::new(),
            context: inputs::Context::default(),
            key: Arc::default(),
            text: None,
            persistent: None,
            role: Role::Undecided,
            flight: None,
            run,
            landings: None,
            waiting: None,
            began: Time::now(),
            found: None,
            refused: refused.into_iter().collect(),
            stale: None,
            miss: miss.map_or(Miss::New, Miss::from),
            has_missed: false,
            detail: None,
            line: None,
            started: Instant::now(),
            product: None,
        });
        match request.key.take() {
            _ if matches!(lookup.place, Place::Bypass(_)) => {}
            Ok((key, inputs)) => lookup.set_key(key, request.head, inputs),
            Err(error) => lookup.bypass(Warning::Key, NO_KEY, &error),
        }
        lookup
    }

    fn set_key(&mut self, key: Vec<u8>, head: usize, inputs: Vec<Arc<Input>>) {
        self.unresolved = Some((key, head));
        if !inputs.is_empty() {
            let disk = if let Place::Disk(disk) = self.place { Some(disk) } else { None };
            let roots = disk.map(|disk| disk.root).into_iter().chain(Root::current());
            self.inputs = inputs;
            self.context = inputs::Context {
                left_out: roots.map(|root| root.path.clone()).collect(),
                root: disk.map(|disk| disk.root),
                writer: disk.filter(|disk| disk.access.writes()).map(|_| self.report()),
            };
        } else if matches!(self.place, Place::Memory) {
            self.resolve();
        }
    }

    pub(super) fn report(&self) -> &'static Report {
        self.source.cache.report
    }

    fn bypass(&mut self, kind: Warning, why: &'static str, error: &Error) {
        let name = &self.source.name;
        self.report().warn(kind, format_args!("`{name}` runs uncached, because {why}: {error}"));
        self.place = Place::Bypass(why);
    }

    /// Completes the key. This reads the input files.
    pub(super) fn resolve(&mut self) {
        let Some((mut key, head)) = self.unresolved.take() else { return };
        if !self.inputs.is_empty() {
            match inputs::digests(&self.inputs, &self.context) {
                Ok(digests) => key.extend(digests),
                Err(error) => return self.bypass(Warning::Input, "an input has no digest", &error),
            }
        }
        self.key = memory::short_key(&key, PREFIX).into();
        let (head, arguments) = key.split_at(head);
        let text = || KeyText::of_call(self.source.arguments, arguments);
        if let Place::Disk(disk) = self.place {
            self.persistent = Some(Persistent::new(
                self.source.namespace(disk.root, head),
                text(),
                self.is_array,
                disk.is_shared.then(|| Remote::configured(self.report())).flatten(),
            ));
        }
        if Level::Info.is_on() {
            let known = self.persistent.as_ref().map(|persistent| persistent.slot.key.clone());
            self.text = Some((head.into(), known.unwrap_or_else(text)));
        }
    }

    /// `loads_once` is for a memory front: its callers queue before they read the disk, so that
    /// they share one copy of the value.
    pub(super) fn advance(&mut self, loads_once: bool, accept: Accept<'_>) -> Step {
        loop {
            if let Place::Bypass(why) = self.place {
                self.miss = Miss::Bypassed(why);
                return if std::mem::replace(&mut self.has_missed, true) {
                    self.compute()
                } else {
                    Step::Missed
                };
            }
            if self.unresolved.is_some() {
                return Step::Fetch;
            }
            if self.flight.as_ref().is_some_and(|flight| flight.is_void()) {
                self.step_back();
                (self.flight, self.found, self.stale, self.landings) = (None, None, None, None);
            }
            while let Some(candidate) = self.found.take().or_else(|| self.in_memory()) {
                if self.consider(candidate, accept) {
                    return Step::Hit;
                }
            }
            let queues_first = loads_once
                && self.source.table.is_some()
                && matches!(self.role, Role::Undecided | Role::Waiter(_));
            if self.persistent.as_ref().is_some_and(Persistent::is_unread) && !queues_first {
                if self.source.table.is_some() {
                    self.board();
                }
                return Step::Fetch;
            }
            if !std::mem::replace(&mut self.has_missed, true) {
                return Step::Missed;
            }
            match &self.role {
                Role::Undecided | Role::Waiter(_) => {
                    if self.join() {
                        return self.wait_step();
                    }
                }
                Role::Leader(lead) if !lead.is_current() => self.step_back(),
                Role::Leader(_) | Role::Alone => {
                    return self.persistent_step().unwrap_or_else(|| self.compute());
                }
            }
        }
    }

    fn in_memory(&self) -> Option<Candidate> {
        if self.place.verifies() {
            return None;
        }
        self.source.table?.read(memory::OwnedWords::new(&self.key).words(), |kept| {
            let created = kept.record.created;
            (!self.refused.contains(&created)).then(|| {
                kept.mark_used(self.policy.lifetime());
                Candidate::Memory(kept.record.clone())
            })
        })
    }

    /// Whether the candidate answers the call.
    fn consider(&mut self, candidate: Candidate, accept: Accept<'_>) -> bool {
        let created = candidate.created();
        if self.refused.contains(&created) {
            return false;
        }
        self.refused.push(created);
        if let Some(miss) = self.policy.staleness(created, self.began, self.place.access()) {
            let is_newer = self.stale.as_ref().is_none_or(|stale| stale.created() < created);
            if self.policy.stale_if_error && is_newer && accept(&candidate, &self.policy).is_ok() {
                self.stale = Some(candidate);
            }
            self.miss = miss;
            return false;
        }
        match (accept(&candidate, &self.policy), candidate, &mut self.persistent) {
            (Err(miss), ..) => self.miss = miss,
            (Ok(_), Candidate::Disk(entry), Some(persistent)) if self.place.verifies() => {
                persistent.expected = Some(entry.trailer);
                (self.miss, self.role) = (Miss::Verified, Role::Alone);
                self.board();
            }
            (Ok(shared), candidate, _) => {
                self.hit(candidate, shared);
                return true;
            }
        }
        false
    }

    /// From here on, `forget` and `clear` reach this call.
    pub(super) fn board(&mut self) -> &Arc<Flight> {
        self.flight.get_or_insert_with(|| self.source.cache.flights.board(&self.key))
    }

    /// Takes a part in this process's work on the key, and says whether that is to wait.
    fn join(&mut self) -> bool {
        let flight = self.board().clone();
        // A read-only call leaves nothing to wait for.
        let is_pointless = !self.place.access().writes() && self.source.table.is_none();
        let had_waited = self.landings.is_some();
        self.role = Role::Alone;
        if !is_pointless && self.patience() != Some(Duration::ZERO) {
            match flight.join(&self.run, &mut self.landings) {
                Joined::Waiting(wait) => {
                    self.role = Role::Waiter(wait);
                    return true;
                }
                Joined::Leading { lead, after_stall } => {
                    if after_stall {
                        let name = &self.source.name;
                        self.report().warn(
                            Warning::Stall,
                            format_args!(
                                "a call of `{name}` has stalled, as a future that is not polled or a `par_iter` with no worker left; a waiting caller takes over"
                            ),
                        );
                    }
                    self.role = Role::Leader(lead);
                }
                Joined::Landed(record) => self.found = record.map(Candidate::Memory),
                Joined::Cycle => {}
            }
        }
        if let (true, Some(persistent)) = (had_waited, &mut self.persistent) {
            persistent.read_again();
        }
        false
    }

    /// Gives up the lead or the place in the queue, to ask again later.
    pub(super) fn step_back(&mut self) {
        if let Some(persistent) = &mut self.persistent {
            persistent.step_back(&self.run);
        }
        self.role = Role::Undecided;
    }

    fn compute(&mut self) -> Step {
        self.note_miss();
        if let (Some(table), Some(_)) = (self.source.table, self.policy.ttl) {
            table.sweep(self.began);
        }
        self.started = Instant::now();
        Step::Compute
    }

    /// Counts the miss and, at `MEMO_LOG=info`, prepares its line.
    pub(super) fn note_miss(&mut self) {
        self.report().counters.miss(&self.miss);
        if Level::Info.is_on() {
            let detail = self.detail.take().unwrap_or_else(|| self.explain());
            self.line = Some(MissLine::new(
                &self.report().name,
                &self.source.name,
                self.miss.reason(),
                detail,
            ));
        }
    }
}
