//! One run of a body: the scope that it runs in, and what is left of it for the commit.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use super::checkpoint::Saver;
use crate::{
    config::scope::Entered,
    deps::{Recording, frame::Owner},
    flight::{Run, Watched},
};

pub(super) struct Body {
    pub(super) run: Arc<Run>,
    pub(super) recording: Recording,
    pub(super) checkpoint: Option<Arc<Saver>>,
}

impl Body {
    /// Until the result is dropped, this thread is in the body. It is boxed to keep a recursive
    /// function's frame small.
    #[inline(never)]
    pub(super) fn enter(&self) -> Box<(Entered<Arc<Run>>, Entered<Owner>)> {
        Box::new((self.run.enter(), self.recording.owner().enter()))
    }
}

pin_project_lite::pin_project! {
    /// A future that is polled as a body.
    pub struct InBody<F> {
        owner: Option<Owner>,
        #[pin]
        future: Watched<F>,
    }
}

impl<F> InBody<F> {
    pub(super) fn new(body: Option<&Body>, future: F) -> Self {
        let (run, owner) = body.map(|body| (body.run.clone(), body.recording.owner())).unzip();
        Self { owner, future: Watched::new(run, future) }
    }
}

impl<F: Future> Future for InBody<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _entered = this.owner.clone().map(Owner::enter);
        this.future.poll(context)
    }
}
