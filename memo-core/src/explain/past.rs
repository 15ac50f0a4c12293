//! What a root held before this process came: other keys, other namespaces, and other code.

use std::{
    cmp::Reverse,
    collections::{HashMap, VecDeque},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{MOST, difference, earlier_inputs, subject::Subject};
use crate::{
    key,
    report::{Level, Warning, human},
    runtime::{self, sync::Mutex},
    store::{Description, EntryId, Namespace, Tier, local::Root},
};

/// Results that took longer than this in all are worth a warning when they are left behind.
pub(crate) const COSTLY: Duration = Duration::from_secs(60);
/// How many entries of a namespace a call may open to estimate that.
const COST_SAMPLE: usize = 2048;
const MOST_CODES: usize = 16;

/// What has been found out about one namespace in one root.
pub(crate) struct Past {
    /// The compact `namespace` value.
    value: Box<[u8]>,
    is_checked: AtomicBool,
    keys: OnceLock<Vec<String>>,
}

impl Past {
    pub(crate) fn new(value: &[u8]) -> Self {
        Self { value: value.into(), is_checked: false.into(), keys: OnceLock::new() }
    }

    /// Whether a miss in this namespace has anything to look up.
    pub(crate) fn needs_a_look(&self) -> bool {
        !self.is_checked.load(Relaxed) || Level::Info.is_on()
    }
}

/// A function's other namespaces in one root. They are listed once, however many `namespace` values
/// the function goes through.
struct Relatives {
    /// The one that was used last first.
    recent: Mutex<VecDeque<Arc<Namespace>>>,
    /// A description for each other code of the function, in the same order.
    codes: Vec<Description>,
}

/// By subject and root.
#[derive(Default)]
struct AllRelatives(Mutex<HashMap<(usize, u32), LazyRelatives>>);

type LazyRelatives = Arc<OnceLock<Relatives>>;

impl runtime::Service for AllRelatives {}

/// The place where a call found no entry.
pub(crate) struct Site<'a> {
    pub(crate) subject: &'static Subject,
    pub(crate) root: &'static Root,
    pub(crate) id: &'a EntryId,
    pub(crate) past: &'a Past,
}

impl Site<'_> {
    fn tier(&self) -> &'static dyn Tier {
        self.root
    }

    fn description(&self) -> &Description {
        &self.id.namespace.description
    }

    fn with_relatives<T>(&self, read: impl FnOnce(&Relatives) -> T) -> T {
        let all = &runtime::service::<AllRelatives>().0;
        let cell = all.lock().entry((self.subject.id(), self.root.id)).or_default().clone();
        read(cell.get_or_init(|| {
            let new = self.description();
            let mut listed = self.tier().namespaces(self.subject.report, 8 * MOST);
            listed.retain(|(old, _)| new.is_same_function(&old.description));
            listed.sort_by_key(|(_, begun)| Reverse(*begun));
            let mut codes = Vec::<Description>::new();
            for old in listed.iter().map(|(old, _)| &old.description) {
                let is_known = codes.iter().chain([new]).any(|known| known.code == old.code);
                codes.extend((!is_known && codes.len() < MOST_CODES).then(|| old.clone()));
            }
            let recent = listed.into_iter().take(MOST).map(|(old, _)| old).collect();
            Relatives { recent: Mutex::new(recent), codes }
        }))
    }

    /// The namespaces that the function's other codes have, or would have, for this call.
    fn predecessors(&self) -> Vec<Arc<Namespace>> {
        let under = |old: &Description| {
            let (report, value) = (self.subject.report, &self.past.value);
            let signature =
                key::namespace_signature(&report.name, old.code.as_deref(), &old.types, value);
            let namespace = self.description().namespace.clone();
            Namespace::new(report, signature, Description { namespace, ..old.clone() })
        };
        self.with_relatives(|relatives| relatives.codes.iter().map(under).collect())
    }

    /// Some of the namespace's keys, the one that was used last first.
    pub(super) fn keys(&self) -> &[String] {
        self.past.keys.get_or_init(|| {
            let mut entries = Vec::new();
            self.tier().scan(&self.id.namespace, 8 * MOST, &mut |listed| entries.push(listed));
            entries.sort_by_key(|entry| Reverse(entry.used));
            let opened =
                entries.iter().take(MOST).filter_map(|entry| self.tier().get(&entry.id).ok());
            opened.map(|stored| stored.trailer().label.shown_key().into()).collect()
        })
    }

    /// The key that was last stored with the arguments of `key`, whatever its files and variables.
    pub(super) fn key_with_earlier_inputs(&self, key: &str) -> Option<String> {
        let hash = earlier_inputs::hash_of_arguments(key, self.id.namespace.signature)?;
        let stored = self.tier().get(&self.root.hinted(hash, self.id)?).ok()?;
        Some(stored.trailer().label.shown_key().into())
    }

    /// What differs from the latest other namespace of the function, or from the latest that has
    /// this very key.
    pub(super) fn changed_namespace(&self, must_have_key: bool) -> Option<String> {
        let has_key = |namespace: &Arc<Namespace>| {
            let id = self.id.in_namespace(namespace);
            [id.of_other_type(), id].iter().any(|id| self.tier().get(id).is_ok())
        };
        let mut others =
            self.with_relatives(|relatives| Vec::from(relatives.recent.lock().clone()));
        others.retain(|other| other.signature != self.id.namespace.signature);
        others.extend(must_have_key.then(|| self.predecessors()).into_iter().flatten());
        let other = others.iter().find(|other| !must_have_key || has_key(other))?;
        let (new, old) = (self.description(), &other.description);
        if old.code != new.code {
            return Some(code_change(new, old));
        }
        let shown = |of: &Description| match &of.namespace {
            Some(text) => difference::clipped(&self.subject.shown(text)),
            None => "none".into(),
        };
        Some(format!("`namespace` differs ({}, was {})", shown(new), shown(old)))
    }

    /// At the first miss in a new namespace: warns if the code before it had costly results,
    /// unless what becomes of them `is_decided`.
    pub(crate) fn warn_of_what_is_left_behind(&self, is_decided: bool) {
        let (Subject { report, name, .. }, new) = (self.subject, self.description());
        if self.past.is_checked.swap(true, Relaxed) {
            return;
        }
        if Level::Info.is_on() {
            self.with_relatives(|relatives| {
                let mut recent = relatives.recent.lock();
                recent.truncate(MOST - 1);
                recent.push_front(self.id.namespace.clone());
            });
        }
        let is_empty = |namespace| self.tier().scan(namespace, 1, &mut |_| ()).entries == 0;
        if is_decided
            || new.code.is_none()
            || !report.would_warn(Warning::LeftBehind)
            || !is_empty(&self.id.namespace)
        {
            return;
        }
        let predecessors = self.predecessors();
        let Some(left) = predecessors.iter().find(|old| !is_empty(old)) else { return };
        let old = &left.description;
        // Whoever changes a `version` means to leave the old results.
        if new.version.is_some() && old.version.is_some() {
            return;
        }
        let cost = self.cost_of(left);
        if cost > COSTLY {
            let (what, cost, cure) =
                (code_change(new, old), human::duration(cost), how_to_adopt(new));
            report.warn(
                Warning::LeftBehind,
                format_args!(
                    "`{name}` starts afresh: {what}, which leaves {cost} of computed results behind; if they are still right, {cure}"
                ),
            );
        }
    }

    /// How long a namespace's entries took to compute, to judge by a sample of them.
    fn cost_of(&self, namespace: &Arc<Namespace>) -> Duration {
        let mut sample = Vec::new();
        let entries =
            self.tier().scan(namespace, COST_SAMPLE, &mut |listed| sample.push(listed.id)).entries;
        sample.truncate(COST_SAMPLE);
        let mut seconds = 0.0;
        self.tier().probe(&sample, &mut |_, probed| {
            seconds += probed.map_or(0.0, |stored| stored.trailer().label.took.as_secs_f64());
        });
        Duration::try_from_secs_f64(seconds * entries as f64 / sample.len() as f64)
            .unwrap_or_default()
    }
}

pub(crate) fn how_to_adopt(new: &Description) -> String {
    let (cache, code) = (&new.cache, new.code.as_deref().unwrap_or_default());
    format!("run once with MEMO_ADOPT={cache}@{code} or run `memo adopt {cache}`")
}

pub(crate) fn code_change(new: &Description, old: &Description) -> String {
    if new.version != old.version {
        let [new, old] = [new, old].map(|of| of.version.as_deref().unwrap_or("none"));
        return format!("`version` changed ({new}, was {old})");
    }
    let items = new.changed_items(old);
    let named: Vec<_> =
        items.iter().take(3).map(|item| format!("`{}`", new.path_of(old, item))).collect();
    match items.len() {
        _ if new.function != old.function => {
            format!("code changed (moved from `{}`)", old.function)
        }
        0 => "code changed".into(),
        1..=3 => format!("code changed ({})", named.join(", ")),
        count => format!("code changed ({} and {} more)", named.join(", "), count - 3),
    }
}
