//! The line about one miss, and the recent calls from which its reason is worked out.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use super::{MOST, earlier_inputs::KeysInMemory, past::Site, subject::Subject};
use crate::{
    report::{Level, Miss, MissLine, Unstored},
    runtime::{self, clock::Time, sync::Mutex},
};

/// The root's id in the key of a call that uses no disk.
const NO_ROOT: u32 = 0;

/// A call, as far as its key tells it from others of its function.
#[derive(PartialEq, Eq)]
struct CallKey {
    root: u32,
    /// The compact `namespace` value.
    namespace: Box<[u8]>,
    /// The outline, where the key has one.
    text: String,
}

struct Earlier {
    key: CallKey,
    at: Time,
    unstored: Option<Unstored>,
}

/// Each subject's latest calls in this process, newest first.
#[derive(Default)]
struct History(Mutex<HashMap<usize, VecDeque<Earlier>>>);

impl runtime::Service for History {}

/// Follows one call.
pub(crate) struct Narration {
    subject: &'static Subject,
    key: Option<CallKey>,
    reason: Option<String>,
    line: Option<MissLine>,
}

impl Narration {
    /// None unless misses are logged, or the reason `is_needed` anyway.
    pub(crate) fn new(subject: &'static Subject, is_needed: bool) -> Option<Box<Self>> {
        (is_needed || Level::Info.is_on())
            .then(|| Box::new(Self { subject, key: None, reason: None, line: None }))
    }

    pub(crate) fn set_key(&mut self, root: u32, namespace: &[u8], text: String) {
        self.key = Some(CallKey { root, namespace: namespace.into(), text });
    }

    /// Works out the reason for the miss, unless that is done. With a `site`, this blocks.
    pub(crate) fn prepare(&mut self, miss: &Miss, ttl: Option<Duration>, site: Option<&Site<'_>>) {
        if self.reason.is_none() {
            let key = self.key.as_ref().filter(|_| *miss == Miss::New);
            let reason = key.and_then(|key| self.why_absent(key, ttl, site));
            self.reason = Some(reason.unwrap_or_else(|| self.subject.wording.miss(miss)));
        }
    }

    /// The key and the reason, after `prepare`.
    pub(crate) fn told(&self) -> String {
        let key = self.key.as_ref().map(|key| format!(" for {}", self.subject.shown(&key.text)));
        format!("{}: {}", key.unwrap_or_default(), self.reason.as_deref().unwrap_or_default())
    }

    /// Starts the line about the miss, after `prepare`.
    pub(crate) fn announce(&mut self, miss: &Miss) {
        let (Subject { report, name, .. }, reason) = (self.subject, self.reason.take());
        self.line = reason
            .filter(|_| Level::Info.is_on())
            .map(|reason| MissLine::new(&report.name, name, miss.reason(), reason));
    }

    /// Notes how the call ended, for its line and for the reasons of later ones.
    pub(crate) fn end(self, unstored: Option<Unstored>) {
        if let Some(key) = self.key {
            if key.root == NO_ROOT && unstored.is_none() {
                KeysInMemory::remember(self.subject, &key.namespace, &key.text);
            }
            let mut history = runtime::service::<History>().0.lock();
            let calls = history.entry(self.subject.id()).or_default();
            calls.retain(|earlier| earlier.key != key);
            calls.truncate(MOST - 1);
            calls.push_front(Earlier { key, at: Time::now(), unstored });
        }
        if let Some(line) = self.line {
            line.send(unstored.map(|why| self.subject.wording.unstored(why)).as_deref());
        }
    }

    fn why_absent(
        &self,
        key: &CallKey,
        ttl: Option<Duration>,
        site: Option<&Site<'_>>,
    ) -> Option<String> {
        let (subject, wording) = (self.subject, self.subject.wording);
        let mut history = runtime::service::<History>().0.lock();
        let calls = history.entry(subject.id()).or_default();
        if let Some(earlier) = calls.iter().find(|earlier| earlier.key == *key) {
            return Some(self.why_again(earlier, ttl));
        }
        let in_root =
            || calls.iter().map(|earlier| &earlier.key).filter(|old| old.root == key.root);
        let is_known_elsewhere = in_root().any(|old| old.text == key.text);
        let here = in_root().filter(|old| old.namespace == key.namespace);
        let recent: Vec<_> = here.map(|old| old.text.clone()).collect();
        drop(history);

        let nearest = || {
            let same_arguments = match site {
                Some(site) => site.key_with_earlier_inputs(&key.text),
                None => KeysInMemory::with_earlier_inputs(subject, &key.namespace, &key.text),
            };
            let sampled = site.into_iter().flat_map(Site::keys);
            let others = same_arguments.iter().chain(&recent).chain(sampled);
            wording.nearest(subject, &key.text, &Vec::from_iter(others.map(String::as_str)))
        };
        let changed = |must_have_key| site?.changed_namespace(must_have_key);
        changed(true)
            .or_else(|| is_known_elsewhere.then(|| "`namespace` differs".into()))
            .map(|told| wording.other_namespace(told))
            .or_else(nearest)
            .or_else(|| changed(false).map(|told| wording.other_namespace(told)))
    }

    /// Why a key that this process has called with before has no entry.
    fn why_again(&self, earlier: &Earlier, ttl: Option<Duration>) -> String {
        let age = Time::now().since(earlier.at);
        match (earlier.unstored.map(|why| self.subject.wording.unstored(why)), ttl) {
            (Some(why), _) => format!("last time, the result was not stored because {why}"),
            (_, Some(ttl)) if age >= ttl => Miss::Expired { age, ttl }.to_string(),
            _ => "evicted, forgotten or cleared since the last call".into(),
        }
    }
}
