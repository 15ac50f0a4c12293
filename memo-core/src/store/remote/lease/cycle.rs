//! Finds cycles of waits that run through several machines. A waiter writes what it waits for into
//! the leases that it holds up, and follows the same notes in the leases of others.

use std::collections::BTreeSet;

use super::{LeaseRecord, State};
use crate::{report::Report, runtime::process_token, store::remote::Remote};

impl Remote {
    /// Whether the holder of the lease `awaited` is itself waiting for one of `held`, which are names of
    /// locks, or this process's token for all of them.
    pub(super) fn leads_back(
        &'static self,
        report: &'static Report,
        awaited: &str,
        held: &[String],
    ) -> bool {
        let is_held =
            |name: &str| held.iter().any(|id| id == process_token() || name.ends_with(id));
        let held_up = self.ledger.note_wait(is_held, awaited);
        let mut next = vec![awaited.to_owned()];
        let mut visited = BTreeSet::new();
        while !held_up.is_empty() && !next.is_empty() {
            let leases = self.reach(report, |backend| backend.leases(&next)).unwrap_or_default();
            let records = leases.iter().flatten().filter_map(LeaseRecord::of);
            next = records
                .filter(|record| record.state == State::Held)
                .flat_map(|record| record.awaits)
                .filter(|name| visited.insert(name.clone()))
                .collect();
            if next.iter().any(|name| held_up.contains(name)) {
                return true;
            }
        }
        false
    }
}
