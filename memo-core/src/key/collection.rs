//! Tells whether a collection's order is part of its value. Serde has no notion of a set, so this
//! goes by type names. An unknown sequence counts as ordered, which can cost a miss but never
//! gives a wrong hit.

use std::any::type_name;

/// The sets that are sorted whatever their hasher is.
const STANDARD_SETS: &[&str] =
    &["std::collections::hash::set::", "hashbrown::set::", "memo::key::collection::Unordered"];

/// The unordered sets of other crates. Those of `ahash`, `fxhash` and the like wrap or alias a
/// standard one. A `BinaryHeap` is not listed: its layout is the same in every run, and decides
/// the order in which equal items are popped.
const FOREIGN_SETS: &[&str] = &[
    "dashmap::set::DashSet<",
    "dashmap::iter_set::",
    "flurry::set::HashSet<",
    "flurry::set_ref::HashSetRef<",
    "im::hash::set::",
    "im_rc::hash::set::",
    "imbl::hash::set::",
    "papaya::set::",
    "rpds::set::hash_trie_set::HashTrieSet<",
    "scc::hash_set::HashSet<",
];

/// Pointers and locks that serialize as their content, up to where its name starts.
const WRAPPERS: &[&str] = &[
    "&mut ",
    "&",
    "alloc::borrow::Cow<",
    "alloc::boxed::Box<",
    "alloc::rc::Rc<",
    "alloc::sync::Arc<",
    "core::cell::RefCell<",
    "std::sync::mutex::Mutex<",
    "std::sync::rwlock::RwLock<",
    "std::sync::poison::mutex::Mutex<",
    "std::sync::poison::rwlock::RwLock<",
    "lock_api::mutex::Mutex<parking_lot::raw_mutex::RawMutex, ",
    "lock_api::rwlock::RwLock<parking_lot::raw_rwlock::RawRwLock, ",
    "'_, ",
];

/// The `type_name` of a value that is being serialized. Most foreign sets call `serialize_seq`,
/// which is told no type, so the serializers note the type of each value before they descend.
pub(crate) type TypeName = fn() -> &'static str;

#[inline]
fn is_one_of<C>(names: &[&str]) -> bool {
    let name = type_name::<C>();
    let name = name.strip_prefix('&').unwrap_or(name);
    names.iter().any(|known| name.starts_with(known))
}

/// Whether the argument `C` of `collect_seq` is a `HashSet` of `std` or of `hashbrown`.
#[inline]
pub(crate) fn is_standard_set<C>() -> bool {
    is_one_of::<C>(STANDARD_SETS)
}

/// Whether the order of the map `C` is something that its user chose.
#[inline]
pub(crate) fn is_ordered_map<C>() -> bool {
    is_one_of::<C>(&["indexmap::", "ordermap::", "hashlink::", "linked_hash_map::"])
}

/// An unordered set of another crate, by the name of its type.
#[derive(Clone, Copy)]
pub(crate) struct ForeignSet(&'static str);

impl ForeignSet {
    /// The set that `value` is, or points to.
    pub(crate) fn of(value: TypeName) -> Option<Self> {
        let mut name = value();
        while let Some(inner) = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
            name = inner;
        }
        FOREIGN_SETS.iter().any(|set| name.starts_with(set)).then_some(Self(name))
    }

    /// As `of`, for a `value` that has passed `C` to `collect_seq`.
    #[inline]
    pub(crate) fn collected<C>(value: TypeName) -> Option<Self> {
        // The compiler folds this test, so the commonest sequences pay for no search.
        if is_one_of::<C>(&["alloc::", "[", "core::"]) {
            return None;
        }
        Self::of(type_name::<C>).or_else(|| Self::of(value))
    }

    /// Whether the set's order changes from run to run. Only then does a key sort it: with a fixed
    /// hasher the unsorted key repeats, and stored entries have that text.
    pub(crate) fn has_random_order(self) -> bool {
        let fixed = ["BuildHasherDefault<", "FxBuildHasher", "FixedState", "Xxh3", "Xxh64"];
        self.0.contains("AHasher") || !fixed.iter().any(|hasher| self.0.contains(hasher))
    }
}

/// Marks items as a set for [`is_standard_set`].
pub(super) struct Unordered<I>(pub(super) I);

impl<I: Iterator> IntoIterator for Unordered<I> {
    type Item = I::Item;
    type IntoIter = I;

    fn into_iter(self) -> I {
        self.0
    }
}
