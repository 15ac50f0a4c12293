//! Removes one key or a whole cache, and keeps computations that began earlier from storing.

use super::{checkpoint, place::OwnRoots, set_aside, source, target::Target};
use crate::{
    Error,
    config::scope::{Access, Mode},
    flight::Flights,
    memory::Table,
    report::{Report, Warning},
    runtime,
    store::{Tier, check_cache_name, entry::Fault, local::Root},
};

pub(super) fn from_memory(target: &Target) -> bool {
    let tables = target.source.table.iter().chain(target.source.errors.get());
    tables.filter(|table| table.remove(&target.key)).count() > 0
}

/// Removes the key from memory and from every tier, and says whether any had it. This blocks.
pub(super) fn forget(mut target: Target) -> bool {
    target.resolve();
    if !target.place.writes() {
        return false;
    }
    let keys = Vec::from_iter(target.id().cloned().into_iter().chain(target.earlier_ids()));
    let ids = Vec::from_iter(keys.iter().flat_map(|id| [id.clone(), id.of_other_type()]));
    let mut was_there = false;
    // The first round stops the stores; the second removes what was read or downloaded meanwhile.
    for tiers in [usize::MAX, 1] {
        Flights::current().invalidate(&target.key);
        for tier in target.place.tiers().take(tiers) {
            tier.probe(&ids, &mut |_, probed| {
                was_there |= !matches!(probed, Err(Fault::Absent | Fault::Io(_)))
            });
            tier.remove(&keys);
        }
        was_there |= from_memory(&target);
    }
    set_aside::remove(&target);
    target.place.tier(0).inspect(|tier| tier.remove(checkpoint::id(&target).as_slice()));
    was_there
}

/// Removes every entry of the cache `name` from memory and from the local disk: from the current
/// root, and from each `dir` that the cache has used in this process. A computation that this
/// process began earlier stores nothing. In the modes `Off` and `ReadOnly`, what is persistent
/// stays.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # memo::Config::from_env()?.dir(&folder).install()?;
/// let cache = memo::DiskCache::new("words", &());
/// cache.insert("cat", 3);
/// memo::clear("words")?;
/// assert_eq!(cache.get::<i32>("cat"), None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If `name` is no cache name, or an entry cannot be removed.
pub fn clear(name: &str) -> Result<(), Error> {
    let cache = Report::in_scope(name);
    clear_memory(cache, 0);
    check_cache_name(name)?;
    let own = runtime::registry::<OwnRoots>().get(name).cloned().unwrap_or_default();
    let roots = own.into_values().chain(Root::current());
    Vec::from_iter(roots.map(|root| clear_root(cache, root))).into_iter().collect()
}

/// Drops all that an `isolated` scope has in memory.
pub(crate) fn end_isolation(id: u32) {
    for cache in Report::all(id) {
        Flights::current().invalidate_if(cache, |_| true);
        Table::of_cache(cache).for_each(|table| table.remove_if(|_| true));
    }
}

fn clear_memory(cache: &'static Report, root: u32) {
    let is_in_root = |key: &[u8]| source::root_of(key) == root;
    Flights::current().invalidate_if(cache, is_in_root);
    Table::of_cache(cache).for_each(|table| table.remove_if(is_in_root));
}

fn clear_root(cache: &'static Report, root: &'static Root) -> Result<(), Error> {
    let access = Access::current();
    if !access.writes() {
        if access.mode != Mode::Off && !root.namespaces(cache, 1).is_empty() {
            let path = root.path.display();
            cache.warn(
                Warning::ReadOnly,
                format_args!("`clear` leaves {path} alone, because the mode is read-only"),
            );
        }
        return Ok(());
    }
    // Before, to stop the stores; after, for what was read from the disk meanwhile.
    clear_memory(cache, root.id);
    let cleared = root.clear(&cache.name);
    clear_memory(cache, root.id);
    cleared.map(drop)
}
