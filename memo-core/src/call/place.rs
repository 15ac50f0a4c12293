//! Where one call's result lives.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

use super::source::Source;
use crate::{
    Error,
    config::{
        Config,
        scope::{self, Access, Mode},
    },
    report::{Bypass, Warning},
    runtime,
    store::{Tier, local::Root, remote::Remote},
};

#[derive(Clone, Copy)]
pub(super) enum Place {
    Memory,
    Persistent(Persistent),
    Nowhere(Bypass),
}

#[derive(Clone, Copy)]
pub(super) struct Persistent {
    pub(super) root: &'static Root,
    remote: Option<&'static Remote>,
    pub(super) access: Access,
}

/// The roots that each cache's functions chose with `dir`, by their ids.
pub(super) type OwnRoots = BTreeMap<&'static str, BTreeMap<u32, &'static Root>>;

impl Place {
    /// Settles the mode and the tiers of a persistent call. `dir` is its own root, if it has one.
    pub(super) fn persistent(source: &Source, dir: Option<Result<&'static Root, Error>>) -> Self {
        let (access, report) = (Access::current(), source.report());
        if access.mode == Mode::Off {
            return Self::Nowhere(Bypass::Off);
        } else if source.is_contested.load(Relaxed) {
            return Self::Nowhere(Bypass::Contested);
        }
        if let Some(Ok(root)) = dir {
            runtime::registry::<OwnRoots>().entry(&report.name).or_default().insert(root.id, root);
        }
        // Only the configured root has the remote behind it.
        let is_shared =
            Config::current().remote.is_some() && dir.is_none() && scope::root().is_none();
        match dir.unwrap_or_else(Root::current) {
            Ok(root) => {
                let remote = is_shared.then(|| Remote::configured(report)).flatten();
                Self::Persistent(Persistent { root, remote, access })
            }
            Err(error) => {
                report.warn(Warning::Disk, format_args!("{error}; calls run uncached"));
                Self::Nowhere(Bypass::NoRoot)
            }
        }
    }

    /// The tier at this position, the nearest first. Memory is none: it holds values, not entries.
    pub(super) fn tier(&self, index: usize) -> Option<&'static dyn Tier> {
        match (self, index) {
            (Self::Persistent(place), 0) => Some(place.root),
            (Self::Persistent(place), 1) => Some(place.remote?),
            _ => None,
        }
    }

    pub(super) fn tiers(self) -> impl Iterator<Item = &'static dyn Tier> {
        (0..).map_while(move |index| self.tier(index))
    }

    pub(super) fn root(&self) -> Option<&'static Root> {
        if let Self::Persistent(place) = self { Some(place.root) } else { None }
    }

    /// Whether a result would be stored.
    pub(super) fn writes(&self) -> bool {
        match self {
            Self::Memory => true,
            Self::Persistent(place) => place.access.writes(),
            Self::Nowhere(_) => false,
        }
    }
}
