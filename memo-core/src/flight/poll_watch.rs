//! Notices a future that has been woken but is not being polled.

use std::{
    future::Future,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    time::{Duration, Instant},
};

use crate::runtime::sync::Mutex;

/// Stands between a future and its task's waker.
#[derive(Default)]
pub(super) struct PollWatch(Mutex<PollState>);

#[derive(Default)]
struct PollState {
    task: Option<Waker>,
    woken: Option<Instant>,
    is_polled: bool,
}

impl PollWatch {
    pub(super) fn neglected_for(&self) -> Duration {
        let state = self.0.lock();
        state.woken.filter(|_| !state.is_polled).map(|woken| woken.elapsed()).unwrap_or_default()
    }

    pub(super) fn poll<F: Future>(
        self: &Arc<Self>,
        future: Pin<&mut F>,
        task: &Waker,
    ) -> Poll<F::Output> {
        let state = PollState { task: Some(task.clone()), woken: None, is_polled: true };
        let _dropped_unlocked = std::mem::replace(&mut *self.0.lock(), state);
        let polled = future.poll(&mut Context::from_waker(&self.clone().into()));
        if polled.is_pending() {
            let mut state = self.0.lock();
            state.is_polled = false;
            // However long this poll took, the neglect starts only now.
            state.woken = state.woken.map(|_| Instant::now());
        }
        polled
    }
}

impl Wake for PollWatch {
    fn wake(self: Arc<Self>) {
        let task = {
            let mut state = self.0.lock();
            state.woken.get_or_insert_with(Instant::now);
            state.task.clone()
        };
        task.into_iter().for_each(Waker::wake);
    }
}
