//! Works out why there was no entry. CachePadded from one look for results that changed code leaves
//! behind, this runs only at `MEMO_LOG=info`, and reads a bounded number of files.

pub(crate) mod build;
pub(crate) mod cost;
pub(crate) mod difference;

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::{fetch::Persistent, lookup::Lookup};
use crate::{
    report::{Miss, Unstored, Warning, human},
    runtime::clock::Time,
    store::{
        entry::Opened,
        local::{
            Folder,
            layout::{self, EXTENSIONS},
            namespace::Description,
        },
    },
};

/// How many calls are remembered, how many entries are sampled, and how many other namespaces.
const MOST: usize = 128;
const COSTLY: Duration = Duration::from_secs(60);

/// A function's latest calls in this process, newest first.
#[derive(Default)]
pub(super) struct History(Mutex<VecDeque<Earlier>>);

struct Earlier {
    head: Box<[u8]>,
    key: String,
    at: Time,
    unstored: Option<Unstored>,
}

/// What the disk held before this process came to a namespace.
#[derive(Default)]
pub(super) struct Past {
    is_checked: AtomicBool,
    relatives: OnceLock<Vec<(PathBuf, Description)>>,
    keys: OnceLock<Vec<String>>,
}

impl Past {
    pub(super) fn is_checked(&self) -> bool {
        self.is_checked.load(Relaxed)
    }

    /// The function's other namespaces, the one that was used last first.
    fn relatives(&self, folder: &Folder) -> &[(PathBuf, Description)] {
        self.relatives.get_or_init(|| {
            let mut others = layout::namespaces(folder.path.parent().unwrap_or(&folder.path));
            others.retain(|other| *other != folder.path);
            others.truncate(8 * MOST);
            let described =
                others.into_iter().filter_map(|path| Some((Description::read(&path)?, path)));
            let mut relatives: Vec<_> = described
                .filter(|((old, _), _)| folder.description.is_same_function(old))
                .collect();
            relatives.sort_by_key(|((_, used), _)| std::cmp::Reverse(*used));
            relatives.into_iter().take(MOST).map(|((old, _), path)| (path, old)).collect()
        })
    }

    /// Some of the namespace's keys, the one that was used last first.
    fn keys(&self, folder: &Folder) -> &[String] {
        self.keys.get_or_init(|| {
            let mut entries: Vec<_> = layout::entries(&folder.path).take(8 * MOST).collect();
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
            let keys = entries.iter().take(MOST).filter_map(|entry| Opened::open(&entry.path).ok());
            keys.map(|opened| opened.trailer.label.key).collect()
        })
    }
}

impl Lookup {
    fn is_build(&self) -> bool {
        self.source.arguments.is_none() && self.source.name == build::KIND
    }

    /// `why`, in a build's words if this is one.
    pub(super) fn worded(&self, why: Unstored) -> Unstored {
        if self.is_build() { build::unstored(why) } else { why }
    }

    /// Notes how this call ended, for the explanation of later ones.
    pub(super) fn remember(&mut self, unstored: Option<Unstored>) {
        let Some((head, text)) = self.text.take() else { return };
        let mut history = self.source.history.0.lock();
        history.retain(|earlier| earlier.head != head || earlier.key != text.text);
        history.truncate(MOST - 1);
        history.push_front(Earlier { head, key: text.text, at: Time::now(), unstored });
    }

    pub(super) fn explain(&self) -> String {
        let plain =
            || if self.is_build() { build::miss(&self.miss) } else { self.miss.to_string() };
        let Some((head, text)) = self.text.as_ref().filter(|_| self.miss == Miss::New) else {
            return plain();
        };
        let (again, recent, is_known_elsewhere) = {
            let history = self.source.history.0.lock();
            let here = || history.iter().filter(|earlier| earlier.head == *head);
            let again = here()
                .find(|earlier| earlier.key == text.text)
                .map(|earlier| self.repeated(earlier));
            // The prefix, which names the root, says nothing of the `namespace`.
            let is_sibling = |earlier: &Earlier| {
                earlier.head.get(..super::source::PREFIX) == head.get(..super::source::PREFIX)
            };
            let is_known =
                history.iter().any(|earlier| is_sibling(earlier) && earlier.key == text.text);
            (again, here().map(|earlier| earlier.key.clone()).collect::<Vec<_>>(), is_known)
        };
        let persistent = self.persistent.as_ref();
        let stored = || persistent.map_or(&[][..], |p| p.namespace.past.keys(&p.slot.folder));
        let nearest = || {
            let others = recent.iter().chain(stored());
            if self.is_build() {
                return build::nearest(&text.text, others);
            }
            difference::nearest(&text.text, self.source.arguments.is_some(), others)
        };
        let of_namespace =
            |told| if self.is_build() { build::OTHER_NAMESPACE.into() } else { told };
        again
            .or_else(|| changed_namespace(persistent?, true).map(of_namespace))
            .or_else(|| is_known_elsewhere.then(|| of_namespace("`namespace` differs".into())))
            .or_else(nearest)
            .or_else(|| changed_namespace(persistent?, false).map(of_namespace))
            .unwrap_or_else(plain)
    }

    /// Why a key that this process has called with before has no entry.
    fn repeated(&self, earlier: &Earlier) -> String {
        let age = Time::now().since(earlier.at);
        match (earlier.unstored, self.policy.ttl) {
            (Some(why), _) => format!("last time, the result was not stored because {why}"),
            (_, Some(ttl)) if age >= ttl => Miss::Expired { age, ttl }.to_string(),
            _ => "evicted, forgotten or cleared since the last call".into(),
        }
    }

    /// At the first miss in a new namespace: warns if the code before it had costly results.
    pub(super) fn warn_of_what_is_left_behind(&self) {
        let Some(Persistent { namespace, .. }) = &self.persistent else { return };
        let (folder, report) = (&namespace.folder, self.report());
        let new = &folder.description;
        if namespace.past.is_checked.swap(true, Relaxed)
            || new.code.is_none()
            || !report.would_warn(Warning::LeftBehind)
            || folder.path.exists()
        {
            return;
        }
        let is_predecessor = |(_, old): &&(PathBuf, Description)| {
            old.namespace == new.namespace && old.code != new.code
        };
        let Some((path, old)) = namespace.past.relatives(folder).iter().find(is_predecessor) else {
            return;
        };
        // Whoever changes a `version` means to leave the old results.
        if new.version.is_some() && old.version.is_some() {
            return;
        }
        let held = cost::of_namespace(path);
        if let Some(code) = old.code.as_ref().filter(|_| held > COSTLY) {
            let (name, what, held) =
                (&self.source.name, code_change(new, old), human::duration(held));
            report.warn(
                Warning::LeftBehind,
                format_args!(
                    "`{name}` starts afresh: {what}, which leaves {held} of computed results behind; if they are still right, keep them with `version = \"@{code}\"`"
                ),
            );
        }
    }
}

/// What differs from the latest other namespace of the function, or from the latest that has
/// this very key.
fn changed_namespace(persistent: &Persistent, must_have_key: bool) -> Option<String> {
    let Persistent { namespace, slot, .. } = persistent;
    let new = &slot.folder.description;
    let has_key = |path: &Path| {
        EXTENSIONS.iter().any(|ending| layout::entry_path(path, &slot.key.name, ending).exists())
    };
    let mut relatives = namespace.past.relatives(&slot.folder).iter();
    let (_, old) = relatives.find(|(path, _)| !must_have_key || has_key(path))?;
    if old.code != new.code {
        return Some(code_change(new, old));
    }
    let [new, old] =
        [new, old].map(|of| difference::clipped(of.namespace.as_deref().unwrap_or("none")));
    Some(format!("`namespace` differs ({new}, was {old})"))
}

fn code_change(new: &Description, old: &Description) -> String {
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
