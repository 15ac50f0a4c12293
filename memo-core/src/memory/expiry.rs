//! When each entry of a table must go: past the longest `ttl` of its readers, or when it is idle.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use super::slab::{Slot, cell, growth};
use crate::runtime::clock::Time;

/// A time that readers can put off.
struct Deadline(AtomicU64);

impl Default for Deadline {
    fn default() -> Self {
        Self(Time::NEVER.0.into())
    }
}

impl Deadline {
    #[inline(always)]
    fn get(&self) -> Time {
        Time(self.0.load(Relaxed))
    }

    #[inline(always)]
    fn put_off(&self, until: Time) {
        if self.get() < until {
            self.0.fetch_max(until.0, Relaxed);
        }
    }
}

#[derive(Default)]
struct Schedule {
    /// When no reader so far would accept the value any more.
    expires: Deadline,
    /// The time of the slot's alarm. It outlives the entry, so that the next one can use it.
    alarm: Deadline,
}

#[derive(Default)]
pub(super) struct Expiry {
    schedules: Vec<Schedule>,
    /// Empty unless the table has an idle time.
    idle_at: Vec<Deadline>,
    /// No entry is due before its alarm. An alarm that its slot's schedule does not name is dead.
    alarms: BinaryHeap<Reverse<(Time, Slot)>>,
}

impl Expiry {
    #[inline(always)]
    pub(super) fn keep_until(&self, slot: Slot, expires: Time) {
        if let Some(schedule) = self.schedules.get(slot as usize) {
            schedule.expires.put_off(expires);
        }
    }

    /// Starts the entry's idle time again. Returns false if that had run out already.
    pub(super) fn renew(&self, slot: Slot, idle: Duration) -> bool {
        let Some(idle_at) = self.idle_at.get(slot as usize) else { return true };
        let (now, before) = (Time::now(), idle_at.get());
        if now < before && before < now.plus(idle) {
            // A little extra, so that threads which hit one key seldom write to its cache line.
            idle_at.put_off(now.plus(idle).plus((idle / 128).min(Duration::from_millis(10))));
        }
        now < before
    }

    pub(super) fn add(&mut self, slot: Slot, expires: Time, idle_at: Time) {
        if expires.min(idle_at) == Time::NEVER {
            return;
        }
        cell(&mut self.schedules, slot).expires = Deadline(expires.0.into());
        if idle_at != Time::NEVER {
            *cell(&mut self.idle_at, slot) = Deadline(idle_at.0.into());
        }
        self.set_alarm(slot);
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        let expires = self.schedules.get_mut(slot as usize).map(|schedule| &mut schedule.expires);
        for deadline in expires.into_iter().chain(self.idle_at.get_mut(slot as usize)) {
            *deadline = Deadline::default();
        }
    }

    /// No entry is due before this time.
    pub(super) fn next_alarm(&self) -> Time {
        self.alarms.peek().map_or(Time::NEVER, |Reverse((time, _))| *time)
    }

    /// An entry that was due before `now`. The caller removes it.
    pub(super) fn next_due(&mut self, now: Time) -> Option<Slot> {
        while self.next_alarm() < now {
            let Reverse((time, slot)) = self.alarms.pop()?;
            let alarm = &mut self.schedules[slot as usize].alarm;
            if alarm.get() == time {
                *alarm = Deadline::default();
                if self.due(slot) < now {
                    return Some(slot);
                }
                self.set_alarm(slot);
            }
        }
        None
    }

    fn due(&self, slot: Slot) -> Time {
        let idle_at = self.idle_at.get(slot as usize).map_or(Time::NEVER, Deadline::get);
        self.schedules[slot as usize].expires.get().min(idle_at)
    }

    fn set_alarm(&mut self, slot: Slot) {
        let (due, schedules) = (self.due(slot), &mut self.schedules);
        if due >= schedules[slot as usize].alarm.get() {
            return;
        }
        schedules[slot as usize].alarm = Deadline(due.0.into());
        if self.alarms.len() > 2 * schedules.len() {
            self.alarms
                .retain(|Reverse((time, slot))| schedules[*slot as usize].alarm.get() == *time);
        }
        if self.alarms.len() == self.alarms.capacity() {
            self.alarms.reserve_exact(growth(self.alarms.len()));
        }
        self.alarms.push(Reverse((due, slot)));
    }
}
