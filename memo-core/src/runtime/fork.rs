//! What happens to the state of the process at a `fork` and at its exit.
//!
//! Only the forking thread exists in the child, so a lock that another thread held would stay held.
//! The forking thread therefore takes every lock of the inherited state for the moment of the fork.

use std::{any::Any, cell::RefCell, sync::Once, time::Duration};

use super::{
    CURRENT,
    sync::{Mutex, MutexGuard},
    type_map::TypeMap,
};
use crate::platform;

/// State that a forked child keeps.
pub(crate) trait Inherited: Any + Send + Sync {
    /// Takes the value's locks, unless one is busy. They are held until the result is dropped.
    fn try_freeze(&'static self) -> Option<Box<dyn Any>> {
        Some(Box::new(()))
    }
}

impl<T: Send + 'static> Inherited for Mutex<T> {
    fn try_freeze(&'static self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.try_lock()?))
    }
}

static INHERITED: TypeMap<dyn Inherited> = TypeMap::new();

thread_local!(static FROZEN: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) });

/// The `T` of this process and of the children that it forks.
pub(crate) fn inherited<T: Inherited + Default>() -> &'static T {
    install_hooks();
    INHERITED.get_or_insert(|state: &'static T| state)
}

/// As [`inherited`], for state that is behind one lock.
pub(crate) fn registry<T: Default + Send + 'static>() -> MutexGuard<'static, T> {
    inherited::<Mutex<T>>().lock()
}

pub(super) fn install_hooks() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        platform::at_fork(freeze, thaw, start_afresh);
        platform::at_exit(shut_down);
    });
}

/// Other threads nest these locks in their own order, so each attempt takes all or none.
extern "C" fn freeze() {
    for _ in 0..10_000 {
        if let Some(locks) = INHERITED.values().map(Inherited::try_freeze).collect() {
            let _ = FROZEN.try_with(|frozen| frozen.replace(locks));
            return;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
}

extern "C" fn thaw() {
    let _ = FROZEN.try_with(RefCell::take);
}

extern "C" fn start_afresh() {
    thaw();
    if let Some(parents) = CURRENT.take() {
        parents.services.values().for_each(|service| service.abandon());
    }
}

extern "C" fn shut_down() {
    if let Some(runtime) = CURRENT.get() {
        runtime.services.values().for_each(|service| service.at_exit());
    }
}
