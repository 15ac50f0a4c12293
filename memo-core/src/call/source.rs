//! Caches, and the functions that put entries in them.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

use parking_lot::{Mutex, RwLock};

use super::explain::{History, Past};
use crate::{
    Error,
    config::scope::{Access, Mode},
    flight::Flights,
    key::{self, KeyText, Writer, compact},
    memory::Table,
    report::{Level, Report, Warning},
    store::local::{Folder, Root, layout, namespace::Description},
};

/// Every key in this process starts with the id of its source and the id of its root.
pub(super) const PREFIX: usize = 8;

#[inline]
pub(super) fn prefix(source: &Source, root: u32) -> [u8; PREFIX] {
    (u64::from(source.id) | u64::from(root) << 32).to_le_bytes()
}

fn root_of(key: &[u8]) -> u32 {
    key.first_chunk().map_or(0, |prefix| (u64::from_le_bytes(*prefix) >> 32) as u32)
}

/// The group that is counted and cleared together.
pub(crate) struct Cache {
    pub(crate) report: &'static Report,
    pub(super) flights: Flights,
    tables: Mutex<Vec<&'static Table>>,
    /// The roots that its functions chose with `dir`.
    own_roots: RwLock<Vec<&'static Root>>,
}

static CACHES: Mutex<BTreeMap<&str, &Cache>> = Mutex::new(BTreeMap::new());

impl Cache {
    pub(crate) fn named(name: &str) -> &'static Self {
        let report = Report::of(name);
        CACHES.lock().entry(&report.name).or_insert_with(|| {
            let (flights, tables, own_roots) = Default::default();
            Box::leak(Box::new(Self { report, flights, tables, own_roots }))
        })
    }

    pub(crate) fn new_table(&self) -> &'static Table {
        let table = Box::leak(Box::new(Table::new(self.report)));
        self.tables.lock().push(table);
        table
    }

    pub(super) fn note_own_root(&self, root: &'static Root) {
        if !self.own_roots.read().iter().any(|known| known.id == root.id) {
            self.own_roots.write().push(root);
        }
    }

    fn clear_memory(&self, root: u32) {
        let is_in_root = |key: &[u8]| root_of(key) == root;
        self.flights.void_if(is_in_root);
        let tables = self.tables.lock().clone();
        tables.iter().for_each(|table| table.remove_if(is_in_root));
    }

    fn clear_root(&self, root: &Root, access: Access) -> Result<(), Error> {
        let name = &self.report.name;
        if !access.writes() {
            if access.mode == Mode::ReadOnly && root.version.join(name).exists() {
                let path = root.path.display();
                self.report.warn(
                    Warning::ReadOnly,
                    format_args!("`clear` leaves {path} alone, because the mode is read-only"),
                );
            }
            return Ok(());
        }
        // Before, to stop the stores; after, for what was read from the disk meanwhile.
        self.clear_memory(root.id);
        let cleared = root.clear(name);
        self.clear_memory(root.id);
        cleared.map(drop)
    }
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
    let known = CACHES.lock().get(name).copied();
    known.inspect(|cache| cache.clear_memory(0));
    layout::check_cache_name(name)?;
    let (cache, access) = (Cache::named(name), Access::current());
    let mut roots = cache.own_roots.read().clone();
    roots.extend(Root::current());
    let outcomes: Vec<_> = roots.into_iter().map(|root| cache.clear_root(root, access)).collect();
    outcomes.into_iter().collect()
}

/// One instantiation of a memoized function, or one kind of run-time cache under one name.
pub(crate) struct Source {
    id: u32,
    pub(crate) cache: &'static Cache,
    /// What messages call it.
    pub(crate) name: String,
    /// The names of the key's fields; none where the key is a bare value.
    pub(crate) arguments: Option<&'static [&'static str]>,
    pub(crate) table: Option<&'static Table>,
    /// All of the description but the `namespace` value; none unless results persist.
    pub(crate) description: Option<Description>,
    /// Whether another function has the same namespaces, so that neither may use them.
    pub(crate) is_contested: AtomicBool,
    namespaces: RwLock<foldhash::HashMap<Box<[u8]>, Arc<Namespace>>>,
    pub(super) history: History,
}

pub(super) struct Namespace {
    pub(super) folder: Arc<Folder>,
    pub(super) past: Past,
}

/// A `namespace` that takes ever new values must not grow without bound.
const MOST_NAMESPACES: usize = 1024;

impl Source {
    pub(crate) fn new(
        cache: &'static Cache,
        name: String,
        arguments: Option<&'static [&'static str]>,
        table: Option<&'static Table>,
        description: Option<Description>,
    ) -> &'static Self {
        static SOURCES: AtomicU32 = AtomicU32::new(0);
        let id = SOURCES.fetch_add(1, Relaxed);
        let (is_contested, namespaces, history) = Default::default();
        Box::leak(Box::new(Self {
            id,
            cache,
            name,
            arguments,
            table,
            description,
            is_contested,
            namespaces,
            history,
        }))
    }

    #[inline(always)]
    pub(super) fn note_hit_in_memory(&self, saved_micros: u64) {
        self.cache.report.counters.hit(saved_micros);
        if Level::Debug.is_on() {
            self.log_hit_in_memory();
        }
    }

    #[cold]
    pub(super) fn log_hit_in_memory(&self) {
        self.cache.report.debug(&self.name, format_args!("hit in memory"));
    }

    /// `head` is the prefix of a key, and then its compact `namespace` value if it has one.
    pub(super) fn namespace(&self, root: &'static Root, head: &[u8]) -> Arc<Namespace> {
        if let Some(known) = self.namespaces.read().get(head) {
            return known.clone();
        }
        let value = Some(&head[PREFIX..]).filter(|value| !value.is_empty());
        let mut description = self.description.clone().unwrap_or_default();
        description.namespace = value.map(|value| KeyText::of(value).text);
        let folder =
            Folder::new(root, self.cache.report, signature(&description, value), description);
        let mut namespaces = self.namespaces.write();
        if namespaces.len() >= MOST_NAMESPACES {
            namespaces.clear();
        }
        let namespace = || Arc::new(Namespace { folder: Arc::new(folder), past: Past::default() });
        namespaces.entry(head.into()).or_insert_with(namespace).clone()
    }
}

/// The signature of `{"cache": …, "code": …, "namespace": …, "types": […]}`.
fn signature(description: &Description, namespace: Option<&[u8]>) -> u64 {
    let mut values = Writer::new();
    values.value(&description.cache);
    values.value(&description.code);
    values.value(&description.types);
    values.raw(namespace.unwrap_or_default());
    let fields = ["cache", "code", "types", "namespace"]
        .into_iter()
        .zip(compact::values(values.complete().unwrap_or_default()));
    u64::from_str_radix(&key::KeyText::of(&compact::object(fields)).signature(), 16)
        .unwrap_or_default()
}
