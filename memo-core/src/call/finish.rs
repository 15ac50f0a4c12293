//! The ends of a lookup: a hit, a result to store, or a key to forget.

use std::{sync::Arc, time::Duration};

use super::{
    lookup::{Candidate, Lookup, Role},
    request::Place,
    share::Change,
};
use crate::{
    inputs::Input,
    memory::{Record, Shared},
    report::{Miss, Unstored, Warning},
    runtime::clock::Time,
    store::entry::{Codec, Encoded, Label, Trailer},
};

/// A result in the forms that its tiers keep.
pub(super) struct Forms {
    /// None for a `None`, and where there is no memory tier.
    pub(super) shared: Option<Shared>,
    pub(super) encoded: Option<Result<Encoded, String>>,
}

/// What a body gave, and when.
pub(super) struct Product {
    forms: Result<Forms, Unstored>,
    created: Time,
    took: Duration,
}

impl Lookup {
    pub(super) fn hit(&mut self, candidate: Candidate, shared: Option<Shared>) {
        let (report, name) = (self.report(), &self.source.name);
        let record = match candidate {
            Candidate::Memory(record) => {
                self.source.log_hit_in_memory();
                record
            }
            Candidate::Disk(entry) => {
                report.debug(name, format_args!("hit on disk: {}", entry.trailer.label.key));
                report.counters.bytes_read.add(entry.trailer.payload_len);
                let label = entry.trailer.label;
                let record = Record {
                    value: shared,
                    created: label.created,
                    took_micros: micros(label.took),
                };
                self.flight
                    .as_ref()
                    .map(|flight| flight.unless_void(|| self.keep_in_memory(&record)));
                record
            }
        };
        report.counters.hit(record.took_micros);
        self.remember(None);
        if let Some(persistent) = &mut self.persistent {
            persistent.queue.dissolve(&persistent.slot);
        }
        // The leader's waiters have no reason to queue for a key that is stored.
        let landed = self.source.table.map(|_| record);
        self.release(landed, false);
    }

    fn keep_in_memory(&self, record: &Record) {
        if let Some(table) = self.source.table {
            table.insert(
                &self.key,
                record.clone(),
                Time(record.created.0.saturating_add(self.policy.lifetime())),
                self.policy.max_entries,
            );
        }
    }

    /// Ends the waits for this key, first in other processes and then in this one.
    pub(super) fn release(&mut self, record: Option<Record>, has_stored: bool) {
        if let Some(persistent) = &mut self.persistent {
            persistent.finish(&self.run);
        }
        let leads = matches!(&self.role, Role::Leader(lead) if lead.is_current());
        if let Some(flight) = self.flight.as_ref().filter(|_| leads || has_stored) {
            flight.land(record);
        }
        self.role = Role::Alone;
    }

    /// Whether a result would be stored. If not, it need not be cloned or encoded.
    pub(super) fn stores(&self) -> bool {
        !matches!(self.place, Place::Bypass(_)) && self.place.access().writes()
    }

    /// Whether the result is to be compared with a stored one.
    pub(super) fn compares(&self) -> bool {
        self.miss == Miss::Verified
    }

    /// Takes the body's result. [`Lookup::store`] must follow.
    pub(super) fn produce(&mut self, forms: Result<Forms, Unstored>, took: Duration) {
        self.product = Some(Product { forms, created: Time::now(), took });
    }

    /// Whether [`Lookup::store`] may block.
    pub(super) fn store_blocks(&self) -> bool {
        self.stores() && (self.persistent.is_some() || !self.inputs.is_empty())
    }

    /// Stores what each of `lookups` has produced, and releases their keys.
    pub(super) fn store<'a>(lookups: impl IntoIterator<Item = &'a mut Self>) {
        let mut checked: Vec<(Arc<Input>, bool)> = Vec::new();
        let mut written = Vec::new();
        for lookup in lookups {
            let Some(product) = lookup.product.take() else { continue };
            let mut is_unchanged = |input: &Arc<Input>| {
                let known =
                    checked.iter().find(|(other, _)| Arc::ptr_eq(input, other)).map(|(_, is)| *is);
                known.unwrap_or_else(|| {
                    checked.push((input.clone(), input.is_unchanged(&lookup.context)));
                    checked[checked.len() - 1].1
                })
            };
            let is_sound = product.forms.is_err() || lookup.inputs.iter().all(&mut is_unchanged);
            let published = lookup.publish(product, is_sound);
            if published.usage.is_some() {
                lookup.note_change(Change::Stored);
            }
            written.push((lookup, published));
        }
        Self::store_remotely(&mut written.iter_mut().map(|(l, _)| &mut **l).collect::<Vec<_>>());
        for (lookup, published) in &mut written {
            if let (Some(persistent), Some(_)) = (&mut lookup.persistent, published.usage) {
                persistent.finish_stored(&lookup.run);
            }
            let has_stored = published.record.is_some() || published.usage.is_some();
            lookup.release(published.record.take(), has_stored);
            let unstored = published.unstored.filter(|_| !matches!(lookup.place, Place::Bypass(_)));
            let unstored = unstored.map(|why| lookup.worded(why));
            lookup.remember(unstored);
            lookup.line.take().into_iter().for_each(|line| line.send(unstored));
        }
        for (lookup, published) in written {
            if let (Some(persistent), Some(usage)) = (&lookup.persistent, published.usage) {
                persistent.slot.charge(usage);
            }
        }
    }

    fn publish(&mut self, Product { forms, created, took }: Product, is_sound: bool) -> Published {
        let (report, name) = (self.report(), &self.source.name);
        let Forms { shared, encoded } = match forms {
            Ok(_) if !is_sound => {
                report.warn(
                    Warning::InputChanged,
                    format_args!("an input file of `{name}` changed while it ran; the result is returned but not stored"),
                );
                return Unstored::InputChanged.into();
            }
            Ok(forms) if self.stores() => forms,
            Ok(Forms { encoded, .. }) => {
                let encoded = encoded.and_then(Result::ok);
                let unwritten = encoded
                    .and_then(|encoded| encoded.write(Label::default(), &mut std::io::sink()).ok());
                self.compare(unwritten.as_ref());
                return Unstored::ReadOnly.into();
            }
            Err(why) => {
                if matches!(why, Unstored::Nothing | Unstored::Refused) {
                    self.compare(None);
                    self.remove_superseded();
                }
                return why.into();
            }
        };
        let staged = self.persistent.as_ref().zip(encoded).map(|(persistent, encoded)| {
            let encoded = encoded.map_err(|cause| {
                report.warn(
                    Warning::Value,
                    format_args!(
                        "a result of `{name}` is returned but not stored on disk: {cause}"
                    ),
                );
                Unstored::Unencodable
            })?;
            let staged = persistent.slot.stage(encoded, created, took)?;
            self.compare(Some(&staged.trailer));
            Ok((&persistent.slot, staged))
        });
        let record = Record { value: shared, created, took_micros: micros(took) };
        let publish = || {
            self.keep_in_memory(&record);
            staged.map(|staged| staged.and_then(|(slot, staged)| slot.publish(staged))).transpose()
        };
        let usage = match &self.flight {
            Some(flight) => flight.unless_void(publish),
            // Only an insert has not boarded.
            None => Some(self.source.cache.flights.supersede(&self.key, || {
                self.persistent.iter().for_each(|persistent| persistent.slot.remove_other_type());
                publish()
            })),
        };
        let Some(usage) = usage else { return Unstored::Forgotten.into() };
        if usage.is_err() && self.is_superseding() {
            self.persistent.as_ref().map(|persistent| persistent.slot.remove());
            self.note_change(Change::Removed);
        }
        Published {
            record: self.source.table.map(|_| record),
            usage: usage.ok().flatten(),
            unstored: usage.err(),
        }
    }

    /// Whether the stored entry is still fresh to other callers, though this one knows better.
    pub(super) fn is_superseding(&self) -> bool {
        matches!(self.miss, Miss::Refreshed | Miss::Verified) && self.stores()
    }

    fn remove_superseded(&mut self) {
        if self.is_superseding() {
            self.remove();
            self.note_change(Change::Removed);
        }
    }

    /// For `MEMO_VERIFY_PERCENT`. The digest of a serde value ignores hash order; that of
    /// plain numbers does not cover their content.
    fn compare(&self, new: Option<&Trailer>) {
        let Some(old) =
            self.persistent.as_ref().and_then(|persistent| persistent.expected.as_ref())
        else {
            return;
        };
        let identity = |of: &Trailer| {
            (of.digest, matches!(of.codec, Codec::Npy | Codec::Numbers).then_some(of.payload_sum))
        };
        if new.map(identity) != Some(identity(old)) {
            let (name, key) = (&self.source.name, &old.label.key);
            self.report().warn(
                Warning::Mismatch,
                format_args!(
                    "`{name}` now returns a value that differs from the stored one for {key}, so it depends on something that its key does not see; the new value wins"
                ),
            );
        }
    }

    fn remove(&self) -> bool {
        let on_disk = self.persistent.as_ref().is_some_and(|persistent| persistent.slot.remove());
        self.source.table.is_some_and(|table| table.remove(&self.key)) | on_disk
    }

    /// Removes the key from every tier, and says whether any had it. This blocks.
    pub(super) fn forget(&mut self) -> bool {
        self.resolve();
        if !self.stores() {
            return false;
        }
        // The first round stops the stores; the second, what was read or downloaded meanwhile.
        let round = || {
            self.source.cache.flights.void(&self.key);
            self.remove()
        };
        [round(), self.forget_remotely(), round()].contains(&true)
    }

    /// Gets ready to store a value that no lookup asked for, in place of whatever is there.
    pub(super) fn prepare_insert(&mut self) {
        self.resolve();
        self.miss = Miss::Refreshed;
    }
}

struct Published {
    /// What went to memory.
    record: Option<Record>,
    /// The space that the entry on disk took.
    usage: Option<u64>,
    unstored: Option<Unstored>,
}

impl From<Unstored> for Published {
    fn from(why: Unstored) -> Self {
        Self { record: None, usage: None, unstored: Some(why) }
    }
}

fn micros(duration: Duration) -> u64 {
    u64::try_from(duration.as_micros()).unwrap_or(u64::MAX)
}
