//! The entries that will have to go, in order of arrival and of expiry.

use std::collections::{BTreeMap, BTreeSet};

use super::OwnedWords;
use crate::runtime::clock::Time;

pub(super) type Position = std::num::NonZero<u64>;

#[derive(Default)]
pub(super) struct Order {
    positions: u64,
    by_position: BTreeMap<Position, (OwnedWords, Time)>,
    by_expiry: BTreeSet<(Time, Position)>,
}

impl Order {
    /// Puts `key` last, and returns its position.
    pub(super) fn push(&mut self, key: OwnedWords, expires: Time) -> Position {
        let position = Position::MIN.saturating_add(self.positions);
        self.positions += 1;
        self.by_position.insert(position, (key, expires));
        if expires != Time::NEVER {
            self.by_expiry.insert((expires, position));
        }
        position
    }

    pub(super) fn remove(&mut self, position: Position) -> Option<OwnedWords> {
        let (key, expires) = self.by_position.remove(&position)?;
        self.by_expiry.remove(&(expires, position));
        Some(key)
    }

    pub(super) fn first(&self) -> Option<Position> {
        self.by_position.keys().next().copied()
    }

    pub(super) fn next_to_expire(&self) -> Option<(Time, Position)> {
        self.by_expiry.first().copied()
    }
}
