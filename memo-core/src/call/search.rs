//! Looks for a result that will do, in memory and in the tiers, and remembers why others did not.

use super::{
    hit,
    request::Intent,
    target::{EntryKey, Target},
    typed::{Candidate, Form},
};
use crate::{
    memory::{Cached, OwnedWords, Shared},
    policy::{Verdict, judge},
    report::{Miss, Warning},
    runtime::clock::Time,
    store::{
        EntryId, Meta, Tier,
        entry::{Entry, Fault},
        tier::{Content, Gate, Probed, Put, PutError, Stored},
    },
};

/// Turns a candidate into the caller's result, or says why not. For a value from a tier, it also
/// returns the copy that memory should keep.
pub(super) type Accept<'a> = &'a mut dyn FnMut(&mut Candidate) -> Result<Option<Shared>, Miss>;

pub(super) struct Search {
    began: Time,
    /// What the caller has yet to be offered, and whether it is fresh.
    found: Option<(Candidate, bool)>,
    /// The creation times of the results that will not do. One result has one time in every tier.
    rejected: Vec<Time>,
    /// Likewise for those that are damaged, with the tier: another tier's copy may be sound.
    damaged: Vec<(usize, Time)>,
    /// The creation time of the nearest tier's entry. An older one in another tier is outdated.
    nearest: Time,
    /// What `stale_if_error` falls back on.
    fallback: Option<Candidate>,
    /// The reason to report if nothing is found. It steers nothing.
    miss: Miss,
}

impl Search {
    pub(super) fn new(refused: hit::Refused) -> Self {
        let (rejected, miss) = refused.unzip();
        Self {
            began: Time::now(),
            found: None,
            rejected: Vec::from_iter(rejected),
            damaged: Vec::new(),
            nearest: Time::default(),
            fallback: None,
            miss: miss.map_or(Miss::New, Miss::from),
        }
    }

    pub(super) fn miss(&self) -> &Miss {
        &self.miss
    }

    pub(super) fn take_fallback(&mut self) -> Option<Candidate> {
        self.fallback.take()
    }

    /// Drops what was found before the key was invalidated.
    pub(super) fn discard(&mut self) {
        (self.found, self.fallback, self.nearest) = (None, None, Time::default());
    }

    /// Offers the caller what has been found and what memory has, and returns the one that it takes.
    pub(super) fn offer(
        &mut self,
        target: &Target,
        accept: Accept<'_>,
    ) -> Option<(Candidate, Option<Shared>)> {
        while let Some((mut candidate, is_fresh)) =
            self.found.take().or_else(|| self.probe_memory(target))
        {
            let created = candidate.meta.created;
            self.rejected.push(created);
            if is_fresh {
                match accept(&mut candidate) {
                    Ok(shared) => return Some((candidate, shared)),
                    Err(miss) => self.miss = miss,
                }
            } else if self.fallback.as_ref().is_none_or(|old| old.meta.created < created)
                && accept(&mut candidate).is_ok()
            {
                self.fallback = Some(candidate);
            }
        }
        None
    }

    fn probe_memory(&mut self, target: &Target) -> Option<(Candidate, bool)> {
        // Only an entry can be compared with a new result.
        target.source.table.filter(|_| target.intent != Intent::Verify)?;
        let key = OwnedWords::new(&target.key);
        let take = |cached: &Cached, verdict| {
            (!self.rejected.contains(&cached.created)).then(|| (cached.clone(), verdict))
        };
        let (cached, verdict) =
            hit::probe_memory(target.source, key.words(), &target.policy, self.began, take)?;
        let is_fresh = self.is_of_use(target, &cached.meta(), verdict)?;
        Some((cached.into(), is_fresh))
    }

    /// Takes the value that the key's leader has just put in memory.
    pub(super) fn receive(&mut self, target: &Target, cached: Cached) {
        let is_fresh = self.consider(target, &cached.meta());
        self.found = is_fresh.map(|is_fresh| (cached.into(), is_fresh));
    }

    /// Whether a result is fresh; none if it is of no use at all.
    fn consider(&mut self, target: &Target, meta: &Meta) -> Option<bool> {
        let is_new = !self.rejected.contains(&meta.created);
        is_new.then(|| self.is_of_use(target, meta, judge(&target.policy, meta, self.began)))?
    }

    fn is_of_use(&mut self, target: &Target, meta: &Meta, verdict: Verdict) -> Option<bool> {
        let is_fallback = matches!(verdict, Verdict::Stale(_)) && target.policy.stale_if_error;
        let (Verdict::Stale(miss) | Verdict::Refused(miss)) = verdict else { return Some(true) };
        self.miss = miss;
        if !is_fallback {
            self.rejected.push(meta.created);
        }
        is_fallback.then_some(false)
    }

    /// Takes what the tier at `index` has for the key. A download is kept if `gate` lets it. This
    /// blocks.
    pub(super) fn examine(
        &mut self,
        target: &Target,
        index: usize,
        probed: Probed,
        gate: Option<&dyn Gate>,
    ) {
        let (Some(tier), Some(id)) = (target.place.tier(index), target.id()) else { return };
        match probed.and_then(|mut stored| self.read(target, index, &mut *stored, gate)) {
            Ok(()) | Err(Fault::Absent) => {}
            Err(Fault::Newer) => self.miss = Miss::NewerFormat,
            Err(Fault::Damaged(how)) => {
                let place = tier.locate(id);
                let message = format_args!("{place} is damaged ({how}); it is computed again");
                target.report().warn(Warning::Damage, message);
                self.miss = Miss::Damaged(how);
            }
            Err(Fault::Io(cause)) => tier.warn_of_read(id, cause),
        }
    }

    fn read(
        &mut self,
        target: &Target,
        index: usize,
        stored: &mut dyn Stored,
        gate: Option<&dyn Gate>,
    ) -> Result<(), Fault> {
        let (label, meta) = (&stored.trailer().label, stored.trailer().meta());
        let is_own = |own: &&EntryKey| {
            label.namespace == own.id.namespace.signature && label.key == own.text
        };
        let own = target
            .entry
            .as_ref()
            .filter(is_own)
            .ok_or(Fault::Damaged("it is another key's entry"))?;
        if self.damaged.contains(&(index, meta.created))
            || (index > 0 && meta.created < self.nearest)
        {
            return Ok(());
        }
        // A clock that runs ahead must not make an entry the newest for ever.
        if index == 0 && meta.created <= Time::now() {
            self.nearest = meta.created;
        }
        // A payload, which may be large, is read only if it can be of use.
        let Some(is_fresh) = self.consider(target, &meta) else { return Ok(()) };
        let nearest = target.place.tier(0).zip(gate).filter(|_| index > 0 && target.place.writes());
        let entry = match nearest {
            Some((tier, gate)) => download(stored, tier, &own.id, gate),
            None => stored.load(target.intent == Intent::Verify),
        };
        let entry = entry.inspect_err(|_| self.damaged.push((index, meta.created)))?;
        if is_fresh && target.place.writes() {
            stored.mark_used();
        }
        if let Some(tier) =
            target.place.tier(index).filter(|_| index > 0 && target.report().is_verbose)
        {
            target
                .report()
                .debug(target.source.name(), format_args!("fetched {}", tier.locate(&own.id)));
        }
        let decoded = target.decoder.and_then(|decode| decode(&entry, target.policy.salt));
        self.found =
            Some((Candidate { meta, form: Form::Entry(Box::new(entry), decoded) }, is_fresh));
        Ok(())
    }
}

/// Copies an entry to a nearer tier, and reads it from there if that takes it.
fn download(
    stored: &mut dyn Stored,
    to: &'static dyn Tier,
    id: &EntryId,
    gate: &dyn Gate,
) -> Result<Entry, Fault> {
    let kept = match to.put_one(Put { id, content: Content::Copy(stored), gate }) {
        Ok(written) => {
            let own = to.get(id).ok().filter(|own| *own.trailer() == written.trailer);
            let entry = own.and_then(|mut own| own.load(false).ok());
            to.charge(id, &written);
            entry
        }
        Err(PutError::Source(fault)) => return Err(fault),
        Err(PutError::Unstored(_)) => None,
    };
    kept.map_or_else(|| stored.load(false), Ok)
}
