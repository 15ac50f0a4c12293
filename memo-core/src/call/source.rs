//! What puts entries in a cache, and the namespaces that it uses.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

use super::{
    lineage::{self, Lineage},
    survey::Survey,
};
use crate::{
    deps::frame::{self, AgingCallers, Name, Reach},
    explain::{Past, Subject},
    key::{self, KeyText},
    memory::Table,
    report::Report,
    runtime::{self, per_thread, sync::RwLock},
    store::{Description, Namespace, Tier},
};

/// Every key in this process starts with the id of its source and the id of its root.
pub(super) const PREFIX: usize = 8;

pub(super) fn root_of(key: &[u8]) -> u32 {
    key.first_chunk().map_or(0, |prefix| (u64::from_le_bytes(*prefix) >> 32) as u32)
}

/// One instantiation of a memoized function, or one kind of run-time cache under one name.
pub(crate) struct Source {
    id: u32,
    pub(super) subject: Subject,
    pub(super) table: Option<&'static Table>,
    /// The errors that `cache_err` keeps.
    pub(super) errors: OnceLock<&'static Table>,
    /// All of the description but the `namespace` value; none unless results persist.
    pub(crate) description: Option<Description>,
    /// Whether another function has the same namespaces, so that neither may use them.
    pub(crate) is_contested: AtomicBool,
    /// Its name among callees, and what its code reaches, which is unknown for a run-time cache.
    pub(super) callee: Name,
    pub(super) reach: Option<Reach>,
    /// Here, so that the fast path need not look it up.
    pub(super) aging_callers: &'static AgingCallers,
    /// How many hits have cost more than their bodies, because of the size of the key.
    pub(super) costly_hits: AtomicU32,
    /// The `CustomCodec` of a function that has a `codec`.
    pub(crate) codec: OnceLock<Box<dyn Any + Send + Sync>>,
}

#[derive(Default)]
struct SourceCount(u32);

/// What `isolated` scopes use in place of each source and each table, by the scope's id.
#[derive(Default)]
struct StandIns {
    sources: BTreeMap<(u32, u32), &'static Source>,
    /// By address, since the instantiations of a function share one.
    tables: BTreeMap<(u32, usize), &'static Table>,
}

/// A namespace, and what has been found out about it in one root.
pub(super) struct KnownNamespace {
    pub(super) own: Arc<Namespace>,
    pub(super) past: Past,
    pub(super) lineage: Lineage,
    pub(super) survey: Survey,
}

/// By the head of a key: its prefix, and then its compact `namespace` value if it has one.
#[derive(Default)]
struct Namespaces(RwLock<foldhash::HashMap<Box<[u8]>, Arc<KnownNamespace>>>);

impl runtime::Service for Namespaces {}

/// A `namespace` that takes ever new values must not grow without bound.
const MOST_NAMESPACES: usize = 1024;

impl Source {
    pub(crate) fn new(
        subject: Subject,
        table: Option<&'static Table>,
        description: Option<Description>,
        code: Option<(Name, Reach)>,
    ) -> &'static Self {
        let mut count = runtime::registry::<SourceCount>();
        count.0 += 1;
        Box::leak(Box::new(Self {
            id: count.0,
            subject,
            table,
            errors: OnceLock::new(),
            description,
            is_contested: false.into(),
            callee: code.map_or(frame::API, |(name, _)| name),
            reach: code.map(|(_, reach)| reach),
            aging_callers: runtime::inherited(),
            costly_hits: 0.into(),
            codec: OnceLock::new(),
        }))
    }

    /// This source or, in an `isolated` scope, one like it with its own memory and statistics.
    pub(super) fn in_scope(&'static self) -> &'static Self {
        let isolation = per_thread::isolation();
        if isolation == 0 {
            return self;
        }
        let report = Report::in_scope(&self.report().name);
        let StandIns { sources, tables } = &mut *runtime::registry::<StandIns>();
        let stand_in = *sources.entry((isolation, self.id)).or_insert_with(|| {
            let table = self.table.map(|table| {
                let id = (isolation, std::ptr::from_ref(table).addr());
                *tables.entry(id).or_insert_with(|| Table::new(report))
            });
            let subject = Subject { report, ..self.subject.clone() };
            let code = self.reach.map(|reach| (self.callee, reach));
            Self::new(subject, table, self.description.clone(), code)
        });
        stand_in.is_contested.store(self.is_contested.load(Relaxed), Relaxed);
        stand_in
    }

    #[inline(always)]
    pub(crate) fn report(&self) -> &'static Report {
        self.subject.report
    }

    pub(crate) fn name(&self) -> &str {
        &self.subject.name
    }

    #[inline(always)]
    pub(super) fn prefix(&self, root: u32) -> [u8; PREFIX] {
        (u64::from(self.id) | u64::from(root) << 32).to_le_bytes()
    }

    /// `nearest` is the tier whose id the `head` has. The first call blocks.
    pub(super) fn namespace(&self, head: &[u8], nearest: &'static dyn Tier) -> Arc<KnownNamespace> {
        let namespaces = &runtime::service::<Namespaces>().0;
        if let Some(known) = namespaces.read().get(head) {
            return known.clone();
        }
        let (mut description, value) =
            (self.description.clone().unwrap_or_default(), &head[PREFIX..]);
        description.namespace = (!value.is_empty()).then(|| KeyText::of(value).text);
        lineage::leave_claimed_id(&mut description, nearest, self.report());
        let Description { cache, code, types, .. } = &description;
        let signature = key::namespace_signature(cache, code.as_deref(), types, value);
        let own = Namespace::new(self.report(), signature, description);
        let (past, lineage) = (Past::new(value), Lineage::new(own.clone(), value));
        let new = KnownNamespace { own, past, lineage, survey: Survey::default() };
        let mut namespaces = namespaces.write();
        if namespaces.len() >= MOST_NAMESPACES {
            namespaces.clear();
        }
        namespaces.entry(head.into()).or_insert(Arc::new(new)).clone()
    }
}
