//! One value of each type, read without a lock.

use std::{
    any::{Any, TypeId},
    sync::OnceLock,
};

/// The values live for ever. `D` is the trait object as which all of them can be visited.
pub(super) struct TypeMap<D: ?Sized + 'static>(OnceLock<Box<Node<D>>>);

struct Node<D: ?Sized + 'static> {
    id: TypeId,
    value: &'static (dyn Any + Send + Sync),
    erased: &'static D,
    rest: TypeMap<D>,
}

impl<D: ?Sized> TypeMap<D> {
    pub(super) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(super) fn get_or_insert<T: Any + Default + Send + Sync>(
        &self,
        erase: fn(&'static T) -> &'static D,
    ) -> &'static T {
        let (id, mut map) = (TypeId::of::<T>(), self);
        loop {
            let node = map.0.get_or_init(|| {
                let value: &'static T = Box::leak(Box::default());
                Box::new(Node { id, value, erased: erase(value), rest: Self::new() })
            });
            match (node.id == id).then(|| node.value.downcast_ref()).flatten() {
                Some(value) => return value,
                None => map = &node.rest,
            }
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &'static D> {
        std::iter::successors(self.0.get(), |node| node.rest.0.get()).map(|node| node.erased)
    }
}
