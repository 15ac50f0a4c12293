//! Removes entries: for the cap, for retention, and on request.

use std::{
    path::{Path, PathBuf},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use super::{
    Root, claim, cycle,
    file::{self, Locked},
    holder::{self, Other},
    layout::{self, DESCRIPTION, Found, Kind},
    namespace::Description,
    root::DIGESTS,
};
use crate::{
    Error,
    config::Config,
    report::Report,
    runtime::clock::{self, Time},
};

/// How often the root is swept, and how old a file must be to count as left over.
const HOUR: Duration = Duration::from_secs(3600);

/// What a scan removes besides leftovers.
pub(crate) struct Rules<'a> {
    /// If the root takes more than the first size, the least recently used entries go until it
    /// takes no more than the second.
    pub(crate) cap: Option<(u64, u64)>,
    /// In place of each namespace's own.
    pub(crate) retention: Option<Duration>,
    /// Namespaces that lose every entry, but for those used since the scan began. Sorted.
    pub(crate) superseded: &'a [PathBuf],
    /// The file that was just written.
    pub(crate) spared: Option<&'a Path>,
    /// Works out what would go, and changes nothing.
    pub(crate) is_dry_run: bool,
    /// Called for each file that is looked at, and again if it is removed.
    pub(crate) tick: &'a dyn Fn(),
}

impl Rules<'_> {
    /// No rule but the retention.
    pub(crate) fn retaining(retention: Option<Duration>) -> Self {
        Self {
            cap: None,
            retention,
            superseded: &[],
            spared: None,
            is_dry_run: false,
            tick: &|| (),
        }
    }

    /// What the settings of this process ask of every scan.
    pub(super) fn configured() -> Self {
        Self::retaining(Config::current().retention)
    }
}

#[derive(Default)]
pub(crate) struct Collected {
    /// What the root takes now.
    pub(crate) usage: u64,
    /// The usage of each includes the folders that went with it.
    pub(crate) removed: Vec<Found>,
    /// How many of `removed`, counted from its end, went for the cap.
    pub(crate) for_the_cap: usize,
    /// The temporary files that were removed.
    pub(crate) leftovers: Vec<Found>,
    /// The files that should have gone, and why they did not.
    pub(crate) failures: Vec<Error>,
}

pub(super) fn collect(root: &Root, rules: &Rules<'_>) -> Collected {
    let (done, kept, folders) = Default::default();
    let mut scan = Scan { rules, now: Time::now(), done, kept, folders };
    scan.done.usage +=
        [&root.path, &root.version, &root.state, &root.version.join(layout::BACKUP_TAG)]
            .map(|path| layout::usage(path))
            .iter()
            .sum::<u64>();
    scan.bookkeeping(root);
    for cache in layout::caches(&root.version) {
        let namespaces = layout::namespaces(&cache);
        let cache = scan.enter(cache, None);
        // Without namespaces it may be anyone's folder, so it stays.
        scan.folders[cache].holds += usize::from(namespaces.is_empty());
        namespaces.into_iter().for_each(|namespace| scan.namespace(namespace, cache));
        scan.release(cache);
    }
    if let Some((_, target)) = rules.cap.filter(|(limit, _)| scan.done.usage > *limit) {
        scan.shrink_to(target);
    }
    if rules.is_dry_run {
        return scan.done;
    }
    let mut emptied: Vec<_> = scan
        .folders
        .iter()
        .filter(|folder| folder.holds == 0)
        .filter_map(|folder| scan.folders.get(folder.parent?))
        .filter(|parent| parent.parent.is_some())
        .map(|namespace| &namespace.path)
        .collect();
    emptied.dedup();
    for namespace in emptied {
        layout::prune(namespace);
    }
    for entry in &scan.done.removed {
        if let Some(name) = layout::cache_of(&root.version, &entry.path) {
            Report::of(name).counters.evictions.add(1);
        }
    }
    scan.done
}

struct Scan<'a> {
    rules: &'a Rules<'a>,
    now: Time,
    done: Collected,
    /// Each entry that is still there, with the index of its folder.
    kept: Vec<(Found, usize)>,
    folders: Vec<Counted>,
}

/// The folder of a cache, a namespace or a shard, whose space is freed with the last thing in it.
struct Counted {
    path: PathBuf,
    parent: Option<usize>,
    usage: u64,
    /// Its files and folders, and one more while it is being scanned.
    holds: usize,
}

impl Scan<'_> {
    fn enter(&mut self, path: PathBuf, parent: Option<usize>) -> usize {
        let usage = layout::usage(&path);
        self.done.usage += usage;
        parent.into_iter().for_each(|parent| self.folders[parent].holds += 1);
        self.folders.push(Counted { path, parent, usage, holds: 1 });
        self.folders.len() - 1
    }

    fn release(&mut self, folder: usize) {
        let folder = &mut self.folders[folder];
        folder.holds -= 1;
        if folder.holds == 0 {
            self.done.usage -= folder.usage;
            let last = self.done.removed.last_mut();
            if let Some(last) = last.filter(|last| last.path.starts_with(&folder.path)) {
                last.usage += folder.usage;
            }
            folder.parent.into_iter().for_each(|parent| self.release(parent));
        }
    }

    fn namespace(&mut self, path: PathBuf, cache: usize) {
        let own = || Description::read(&path)?.0.retention_seconds.map(Duration::from_secs);
        let is_superseded = self.rules.superseded.binary_search(&path).is_ok();
        let retention =
            is_superseded.then_some(Duration::ZERO).or(self.rules.retention).or_else(own);
        self.leftovers(&path);
        let (shards, described) = (layout::shards(&path), layout::usage(&path.join(DESCRIPTION)));
        let namespace = self.enter(path, Some(cache));
        self.folders[namespace].usage += described;
        self.done.usage += described;
        // One without shards may be a writer's, who has only just made it, so it stays.
        self.folders[namespace].holds += usize::from(shards.is_empty());
        for shard in shards {
            let files = layout::files(&shard);
            let shard = self.enter(shard, Some(namespace));
            self.files(files, shard, retention);
            self.release(shard);
        }
        self.release(namespace);
    }

    fn files(
        &mut self,
        files: impl Iterator<Item = Found>,
        folder: usize,
        retention: Option<Duration>,
    ) {
        for found in files {
            (self.rules.tick)();
            let longest = if found.kind == Kind::Temporary { Some(HOUR) } else { retention };
            if longest.is_some_and(|longest| self.now.since(found.used) > longest)
                && self.remove(&found)
            {
                continue;
            }
            self.done.usage += found.usage;
            self.folders[folder].holds += 1;
            if found.kind == Kind::Entry {
                self.kept.push((found, folder));
            }
        }
    }

    fn leftovers(&mut self, folder: &Path) {
        for found in layout::files(folder).filter(is_left_over) {
            self.remove(&found);
        }
    }

    /// Remembered digests are evicted like entries; what dead processes left is removed.
    fn bookkeeping(&mut self, root: &Root) {
        if root.state.is_symlink() {
            return;
        }
        self.leftovers(&root.version);
        self.leftovers(&root.state);
        for (name, child) in layout::children(&root.state) {
            let (path, extension) =
                (child.path(), name.rsplit_once('.').map_or("", |(_, extension)| extension));
            if name == DIGESTS && !path.is_symlink() {
                self.leftovers(&path);
                let records = layout::children(&path).filter(|(name, _)| layout::is_hex(name, 40));
                let records = records.filter_map(|(_, child)| Found::new(&child, Kind::Entry));
                // The folder stays, so it is never released.
                let folder = self.enter(path, None);
                self.files(records, folder, self.rules.retention);
            } else if [holder::EXTENSION, cycle::EXTENSION].contains(&extension)
                || claim::EXTENSIONS.contains(&extension)
            {
                let is_long_dead =
                    |other: &Other| !other.is_alive && self.now.since(other.heartbeat) > HOUR;
                let is_awaited = extension == claim::EXTENSIONS[1]
                    && path.with_extension(claim::EXTENSIONS[0]).exists();
                if let Some(other) =
                    Other::behind(&path).ok().filter(|other| is_long_dead(other) && !is_awaited)
                    && !self.rules.is_dry_run
                {
                    claim::remove_if_same(root, &path, other.id);
                }
            } else {
                self.done.usage += layout::usage(&path);
            }
        }
    }

    fn shrink_to(&mut self, target: u64) {
        let before = self.done.removed.len();
        let mut oldest_first = std::mem::take(&mut self.kept);
        oldest_first.sort_unstable_by_key(|(found, _)| found.used);
        for (found, folder) in oldest_first {
            if self.done.usage <= target {
                break;
            }
            // A scan takes long enough for an entry to have been used since.
            let is_used =
                found.path.symlink_metadata().is_ok_and(|now| Time::modified(&now) != found.used);
            if is_used || self.rules.spared == Some(&found.path) || !self.remove(&found) {
                continue;
            }
            self.done.usage -= found.usage;
            self.release(folder);
        }
        self.done.for_the_cap = self.done.removed.len() - before;
    }

    /// Whether the file is gone now.
    fn remove(&mut self, found: &Found) -> bool {
        (self.rules.tick)();
        let removed = if self.rules.is_dry_run { Ok(true) } else { file::remove(&found.path) };
        match (&removed, found.kind) {
            (Ok(true), Kind::Entry) => self.done.removed.push(found.clone()),
            (Ok(true), Kind::Temporary) => self.done.leftovers.push(found.clone()),
            (Ok(false), _) => {}
            (Err(cause), _) => self.done.failures.push(Error::io("remove", &found.path, cause)),
        }
        removed.is_ok()
    }
}

/// Whether it is a temporary file that its writer must have abandoned.
fn is_left_over(found: &Found) -> bool {
    found.kind == Kind::Temporary && Time::now().since(found.used) > HOUR
}

impl Root {
    /// A run that only hits must not start with a scan, unless its user asked for a retention.
    pub(super) fn sweep_after_hit(&self, report: &Report) {
        if Config::current().retention.is_some() {
            self.sweep_if_due(report);
        }
    }

    /// Sweeps unless some process did within the hour. `.state/swept` is dated by the last sweep,
    /// and holds its retention, so that a shorter one takes effect at once.
    pub(super) fn sweep_if_due(&self, report: &Report) {
        let (now, next_check) = (Time::now(), &self.space.next_sweep_check);
        if next_check.load(Relaxed) > now.0
            || next_check.swap(now.plus(HOUR / 6).0, Relaxed) > now.0
        {
            return;
        }
        let _ = self.prepare(report);
        let Ok(mut stamp) = Locked::open(&self.state.join("swept"), Duration::ZERO) else { return };
        let retention = Config::current().retention.map_or(u64::MAX, clock::nanos);
        let swept = stamp.file.metadata().map(|stamp| Time::modified(&stamp)).unwrap_or_default();
        let is_recent = now.since(swept).max(swept.since(now)) < HOUR;
        if stamp.is_contended || (is_recent && stamp.number().is_some_and(|last| last <= retention))
        {
            return;
        }
        if stamp.set(Some(retention)).is_ok() {
            self.collect(&Rules::configured());
        }
    }

    /// Removes every entry of a cache, and returns how many there were.
    pub(crate) fn clear(&self, cache: &str) -> Result<u64, Error> {
        let mut count = 0;
        self.clear_each(cache, &mut |found| count += u64::from(found.kind == Kind::Entry))?;
        Ok(count)
    }

    /// As `clear`, and tells `removed` of each entry and leftover. Returns the space that their
    /// folders took.
    pub(crate) fn clear_each(
        &self,
        cache: &str,
        removed: &mut dyn FnMut(&Found),
    ) -> Result<u64, Error> {
        let folder = layout::cache_folder(&self.version, cache, "clear")?;
        layout::check_listable(&folder, "clear")?;
        let namespaces = layout::namespaces(&folder);
        namespaces.iter().map(|namespace| self.clear_namespace(namespace, removed)).sum()
    }

    fn clear_namespace(
        &self,
        namespace: &Path,
        removed: &mut dyn FnMut(&Found),
    ) -> Result<u64, Error> {
        let mut folders = layout::shards(namespace);
        folders.push(namespace.into());
        folders.iter().try_for_each(|folder| layout::check_listable(folder, "clear"))?;
        let mut freed = 0;
        let files = folders.iter().flat_map(|folder| layout::files(folder));
        let mut files = files.filter(|found| found.kind == Kind::Entry || is_left_over(found));
        let outcome = files.try_for_each(|found| {
            if file::remove(&found.path)
                .map_err(|cause| Error::io("remove", &found.path, &cause))?
            {
                removed(&found);
                // A temporary file was never counted.
                freed += if found.kind == Kind::Entry { found.usage } else { 0 };
            }
            Ok(())
        });
        let pruned = layout::prune(namespace);
        self.refund(freed + pruned);
        outcome.map(|()| pruned)
    }
}
