//! Stores what a body gave, in each tier and in memory, and then releases the key's waiters.

use std::{sync::Arc, time::Duration};

use super::{
    place::Place, remove, request::Intent, single_flight::SingleFlight, target::Target,
    typed::Forms,
};
use crate::{
    flight::Superseding,
    inputs::Input,
    memory::{Cached, Shared},
    report::{Unstored, Warning},
    runtime::clock::{self, Time},
    store::{
        Tier,
        entry::{Codec, Encoded, Field, Label, Trailer},
        locks::End,
        tier::{AlwaysOpen, Content, GROUP, Gate, Put, PutError, Written},
    },
};

/// One result on its way into the cache.
pub(super) struct Commit {
    flight: SingleFlight,
    target: Target,
    /// The entry that the result is to be compared with.
    expected: Option<Trailer>,
    created: Time,
    took: Duration,
    /// The value for memory, where none is a stored `None`. It is absent if nothing is stored.
    value: Option<Option<Shared>>,
    encoded: Option<Encoded>,
    /// What each tier has taken, from the nearest on.
    written: Vec<Written>,
    unstored: Option<Unstored>,
}

impl Commit {
    pub(super) fn new(
        flight: SingleFlight,
        target: Target,
        expected: Option<Trailer>,
        forms: Result<Forms, Unstored>,
        took: Duration,
    ) -> Self {
        let (value, encoded, unstored) = match forms {
            Ok(Forms { shared, encoded: Some(Err(cause)) }) => {
                let name = target.source.name();
                let message = format_args!(
                    "a result of `{name}` is returned but not stored on disk: {cause}"
                );
                target.report().warn(Warning::Value, message);
                (Some(shared), None, Some(Unstored::Unencodable))
            }
            Ok(Forms { shared, encoded }) => (Some(shared), encoded.and_then(Result::ok), None),
            Err(why) => (None, None, Some(why)),
        };
        Self {
            flight,
            target,
            expected,
            created: Time::now(),
            took,
            value,
            encoded,
            written: Vec::new(),
            unstored,
        }
    }

    pub(super) fn flight(&self) -> &SingleFlight {
        &self.flight
    }

    /// Whether [`Commit::all`] may block for this one.
    pub(super) fn blocks(&self) -> bool {
        self.unstored != Some(Unstored::Failed)
            && (self.target.entry.is_some() || !self.target.inputs.is_empty())
    }

    /// Stores the results of one call, and releases their keys.
    pub(super) fn all(mut commits: Vec<Self>) {
        let Some(place) = commits
            .iter()
            .map(|commit| commit.target.place)
            .find(|place| !matches!(place, Place::Nowhere(_)))
        else {
            return commits.iter_mut().for_each(Self::release);
        };
        let mut checked = Vec::new();
        commits.iter_mut().for_each(|commit| commit.check_inputs(&mut checked));
        if let Some(nearest) = place.tier(0) {
            commits.iter_mut().for_each(|commit| commit.write(nearest));
        }
        commits.iter_mut().for_each(Self::keep_in_memory);
        for (index, tier) in place.tiers().enumerate() {
            if index > 0 && tier.is_writable() {
                commits.chunks_mut(GROUP).for_each(|group| Self::copy(group, place, index));
            }
            let outdated = commits
                .iter()
                .filter(|commit| commit.supersedes() && commit.written.len() <= index);
            tier.remove(&Vec::from_iter(outdated.filter_map(|commit| commit.target.id().cloned())));
        }
        commits.iter_mut().for_each(Self::release);
        for commit in &commits {
            for ((tier, written), id) in
                place.tiers().zip(&commit.written).zip(commit.target.id().into_iter().cycle())
            {
                tier.charge(id, written);
            }
            if !commit.written.is_empty() {
                commit.target.leave_hint();
            }
        }
    }

    fn refuse(&mut self, why: Unstored) {
        (self.value, self.encoded, self.unstored) = (None, None, Some(why));
    }

    /// The items of a batch share inputs, so `checked` remembers which of them are unchanged.
    fn check_inputs(&mut self, checked: &mut Vec<(Arc<Input>, bool)>) {
        let Target { inputs, context, .. } = &self.target;
        let is_unchanged = |input: &Arc<Input>| {
            let known =
                checked.iter().find(|(other, _)| Arc::ptr_eq(input, other)).map(|(_, is)| *is);
            known.unwrap_or_else(|| {
                checked.push((input.clone(), input.is_unchanged(context)));
                checked[checked.len() - 1].1
            })
        };
        if self.value.is_some() && !inputs.iter().all(is_unchanged) {
            let name = self.target.source.name();
            self.target.report().warn(
                Warning::InputChanged,
                format_args!("an input file of `{name}` changed while it ran; the result is returned but not stored"),
            );
            self.refuse(Unstored::InputChanged);
        }
    }

    fn gated<T>(&self, publish: impl FnOnce(&dyn Gate) -> T) -> T {
        // Only an insert has not registered.
        let insert = Superseding { cache: self.target.report(), key: &self.target.key };
        publish(self.flight.gate().unwrap_or(&insert))
    }

    /// Writes the entry to the nearest tier, and compares it with the expected one.
    fn write(&mut self, tier: &'static dyn Tier) {
        let (Some(encoded), Some(entry)) = (self.encoded.take(), &self.target.entry) else {
            if matches!(self.unstored, Some(Unstored::Nothing | Unstored::Refused)) {
                self.compare(None);
            }
            return;
        };
        let (id, key) = (&entry.id, entry.text.clone());
        let mut label = Label {
            namespace: id.namespace.signature,
            key,
            created: self.created,
            took: self.took,
            extras: Default::default(),
        };
        let outline = entry.outline.as_ref().filter(|outline| outline.is_worth_storing);
        label.extras.extend(outline.map(|it| (Field::KeyOutline, it.text.clone().into())));
        if !self.target.place.writes() {
            self.compare(encoded.write(label, &mut std::io::sink()).ok().as_ref());
            return self.refuse(Unstored::ReadOnly);
        }
        if let Some(root) =
            self.target.place.root().filter(|_| self.target.intent == Intent::Insert)
        {
            root.remove_only(&id.of_other_type());
        }
        match self
            .gated(|gate| tier.put_one(Put { id, content: Content::New(encoded, label), gate }))
        {
            Ok(written) => {
                self.compare(Some(&written.trailer));
                self.written.push(written);
            }
            Err(PutError::Unstored(why)) => self.unstored = Some(why),
            Err(PutError::Source(_)) => self.unstored = Some(Unstored::Disk),
        }
    }

    fn cached(&self) -> Option<Cached> {
        let value = self.value.clone().filter(|_| self.target.source.table.is_some())?;
        Some(Cached { value, created: self.created, took_micros: clock::nanos(self.took) / 1000 })
    }

    fn keep_in_memory(&mut self) {
        match self.cached() {
            Some(cached)
                if !self.gated(|gate| gate.pass(&mut || self.target.keep_in_memory(&cached))) =>
            {
                self.refuse(Unstored::Forgotten);
            }
            None if self.supersedes() => _ = remove::from_memory(&self.target),
            _ => {}
        }
    }

    /// Copies the entries from the tier before `index` to the one at it.
    fn copy(commits: &mut [Self], place: Place, index: usize) {
        let Some((from, to)) = place.tier(index - 1).zip(place.tier(index)) else { return };
        // Another process may have evicted one already.
        let open = |commit: &Self| {
            from.get(commit.target.id().filter(|_| commit.written.len() == index)?).ok()
        };
        let mut opened: Vec<_> = commits
            .iter()
            .enumerate()
            .filter_map(|(at, commit)| Some((at, open(commit)?)))
            .collect();
        let puts = opened.iter_mut().filter_map(|(at, stored)| {
            let (commit, content) = (&commits[*at], Content::Copy(&mut **stored));
            Some(Put {
                id: commit.target.id()?,
                content,
                gate: commit.flight.gate().unwrap_or(&AlwaysOpen),
            })
        });
        let outcomes = to.put(puts.collect());
        for ((at, _), outcome) in opened.iter().zip(outcomes) {
            commits[*at].written.extend(outcome.ok());
        }
    }

    /// Whether older entries must go even if the result is not stored. Other callers take them for
    /// fresh, but this one knows better.
    fn supersedes(&self) -> bool {
        let has_result = !matches!(
            self.unstored,
            Some(Unstored::Failed | Unstored::InputChanged | Unstored::Forgotten)
        );
        let replaces = matches!(self.target.intent, Intent::Refresh | Intent::Insert)
            || self.expected.is_some();
        has_result && replaces && self.target.place.writes()
    }

    /// For `MEMO_VERIFY_PERCENT`. The digest of a serde value ignores hash order; that of
    /// plain numbers does not cover their content.
    fn compare(&self, new: Option<&Trailer>) {
        let identity = |of: &Trailer| {
            (of.digest, matches!(of.codec, Codec::Npy | Codec::Numbers).then_some(of.payload_sum))
        };
        if let Some(old) =
            self.expected.as_ref().filter(|old| new.map(identity) != Some(identity(old)))
        {
            let (name, key) =
                (self.target.source.name(), self.target.source.subject.shown(&old.label.key));
            self.target.report().warn(
                Warning::Mismatch,
                format_args!("`{name}` now returns a value that differs from the stored one for {key}, so it depends on something that its key does not see; the new value wins"),
            );
        }
    }

    /// Ends the waits for this key, first in other processes and then in this one.
    fn release(&mut self) {
        let (tiers, cached) = (self.written.len(), self.cached());
        self.flight.release_locks(|index| if index < tiers { End::Stored } else { End::Unstored });
        let has_stored = cached.is_some() || tiers > 0;
        self.flight.complete(cached, has_stored);
        let unstored = self.unstored.filter(|_| !matches!(self.target.place, Place::Nowhere(_)));
        self.target.narration.take().into_iter().for_each(|narration| narration.end(unstored));
    }
}
