//! Keeps a remote that has failed out of the way. The first failure warns; from then on calls skip
//! the remote, and a chore finds out when it is back, so that no call waits for that.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::{Duration, Instant},
};

use super::{
    Configured, Remote,
    backend::{Backend, Failure, Outcome},
    names,
};
use crate::{
    report::{Report, Warning},
    runtime::{self, clock::Period, sync::Mutex, ticker::Chore},
    store::Tier,
};

const FIRST_PAUSE: Period = Period::millis(1_000);
/// The pause between two probes doubles up to this.
const LONGEST_PAUSE: Period = Period::millis(15_000);
/// A remote that answers probes and fails calls costs a time-out on every return. So while
/// outages follow within this time of each other, the first pause doubles too, up to this.
const RELAPSE: Period = Period::millis(300_000);

#[derive(Default)]
pub(super) struct Health {
    is_down: AtomicBool,
    /// The present outage, or the last one.
    outage: Mutex<Option<Outage>>,
    prober: Chore,
    /// The remote is one for all caches, so these warnings are given once in a process.
    warned_of_outage: AtomicBool,
    warned_of_refusal: AtomicBool,
}

#[derive(Clone, Copy)]
struct Outage {
    /// The cache that met it first.
    report: &'static Report,
    first_pause: Duration,
    pause: Duration,
    /// When the remote last failed or, once the outage is over, answered.
    since: Instant,
}

impl Remote {
    pub(crate) fn is_down(&self) -> bool {
        self.health.is_down.load(SeqCst)
    }

    /// What `request` gives, unless the remote is down or fails now.
    pub(crate) fn reach<T>(
        &'static self,
        report: &'static Report,
        request: impl FnOnce(&dyn Backend) -> Outcome<T>,
    ) -> Option<T> {
        if self.is_down() {
            return None;
        }
        request(&*self.backend).map_err(|failure| self.record_failure(report, &failure)).ok()
    }

    pub(crate) fn record_failure(&'static self, report: &'static Report, failure: &Failure) {
        let (address, health) = (&self.address, &self.health);
        match failure {
            Failure::Down(cause) => {
                self.begin_outage(report);
                if !health.warned_of_outage.swap(true, SeqCst) {
                    report.warn(
                        Warning::Remote,
                        format_args!("cannot use the remote {address}: {cause}; calls go on without it, and it is tried again later"),
                    );
                }
            }
            Failure::Refused(cause) if !health.warned_of_refusal.swap(true, SeqCst) => report.warn(
                Warning::RemoteRefusal,
                format_args!("the remote {address} refused a request: {cause}; what it does not take stays on this machine"),
            ),
            Failure::Refused(_) => {}
            Failure::Local(cause) => report.warn(
                Warning::Disk,
                format_args!("cannot copy an entry to or from the remote {address}: {cause}; it is not shared"),
            ),
        }
    }

    fn begin_outage(&self, report: &'static Report) {
        let mut outage = self.health.outage.lock();
        if !self.health.is_down.swap(true, SeqCst) {
            let relapse = outage.filter(|last| last.since.elapsed() < RELAPSE.get());
            let pause =
                relapse.map_or(FIRST_PAUSE.get(), |last| RELAPSE.get().min(last.first_pause * 2));
            *outage = Some(Outage { report, first_pause: pause, pause, since: Instant::now() });
            drop(outage);
            runtime::ticking::<Configured>();
        }
    }

    pub(super) fn probe_if_due(&'static self) {
        let outage = *self.health.outage.lock();
        if let Some(outage) = outage.filter(|it| self.is_down() && it.since.elapsed() >= it.pause) {
            self.health.prober.start("memo-outage", move || self.try_to_recover(outage));
        }
    }

    fn try_to_recover(&'static self, outage: Outage) {
        let is_down = matches!(self.probe(), Err(Failure::Down(_)));
        let pause = LONGEST_PAUSE.get().min(outage.pause * 2);
        *self.health.outage.lock() = Some(Outage { pause, since: Instant::now(), ..outage });
        if !is_down {
            self.health.is_down.store(false, SeqCst);
            outage.report.debug("remote", format_args!("{} answers again", self.address));
            self.catch_up(outage.report);
        }
    }

    /// A server may answer reads and leave writes hanging, so this tries both.
    fn probe(&self) -> Outcome<()> {
        let name = [names::probe()];
        self.backend.tails(&name, 1)?;
        if self.is_writable() { self.backend.remove(&name) } else { Ok(()) }
    }
}
