//! The entries that will have to go, in order of arrival and of expiry.

use std::collections::{BTreeMap, BTreeSet};

use super::OwnedWords;
use crate::runtime::clock::Time;

pub(super) type Turn = std::num::NonZero<u64>;

#[derive(Default)]
pub(super) struct Order {
    turns: u64,
    by_turn: BTreeMap<Turn, (OwnedWords, Time)>,
    by_expiry: BTreeSet<(Time, Turn)>,
}

impl Order {
    /// Puts `key` last, and returns its turn.
    pub(super) fn push(&mut self, key: OwnedWords, expires: Time) -> Turn {
        let turn = Turn::MIN.saturating_add(self.turns);
        self.turns += 1;
        self.by_turn.insert(turn, (key, expires));
        if expires != Time::NEVER {
            self.by_expiry.insert((expires, turn));
        }
        turn
    }

    pub(super) fn remove(&mut self, turn: Turn) -> Option<OwnedWords> {
        let (key, expires) = self.by_turn.remove(&turn)?;
        self.by_expiry.remove(&(expires, turn));
        Some(key)
    }

    pub(super) fn first(&self) -> Option<Turn> {
        self.by_turn.keys().next().copied()
    }

    pub(super) fn next_to_expire(&self) -> Option<(Time, Turn)> {
        self.by_expiry.first().copied()
    }
}
