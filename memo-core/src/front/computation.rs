//! What the async methods of the run-time caches take as their computation.

/// A future, or a closure that makes one. `Form` is inferred; it keeps the two impls apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a future nor a closure that returns one",
    label = "write `|| async {{ … }}`, or use the method without `_async`"
)]
pub trait AsyncComputation<Form> {
    type Future: Future;

    fn start(self) -> Self::Future;
}

pub struct AsFuture;
pub struct AsClosure;

impl<F: Future> AsyncComputation<AsFuture> for F {
    type Future = F;

    fn start(self) -> F {
        self
    }
}

impl<C: FnOnce() -> F, F: Future> AsyncComputation<AsClosure> for C {
    type Future = F;

    fn start(self) -> F {
        self()
    }
}
