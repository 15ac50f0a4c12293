//! Forks a [`Program`](crate::Program), as a server does to make its workers.
#![allow(unsafe_code, reason = "the standard library has no `fork`")]

use std::{
    os::unix::process::ExitStatusExt,
    panic::{AssertUnwindSafe, catch_unwind},
    process::{self, ExitStatus},
};

/// A child that hangs is ended by `SIGALRM` after this long, also when its parent is gone.
const LONGEST_LIFE_SECONDS: u32 = 100;

/// A forked child.
#[derive(Debug)]
pub struct Forked(libc::pid_t);

/// Runs `work` in a forked child, which then exits as a program does, with its exit hooks.
pub fn fork(work: impl FnOnce()) -> Forked {
    // SAFETY: the child has only this thread. That it can go on is what the tests check.
    let id = unsafe { libc::fork() };
    assert!(id >= 0, "cannot fork: {}", std::io::Error::last_os_error());
    if id == 0 {
        // SAFETY: it takes an integer.
        unsafe { libc::alarm(LONGEST_LIFE_SECONDS) };
        process::exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
    }
    Forked(id)
}

impl Forked {
    /// Waits for its successful end.
    #[track_caller]
    pub fn finish(self) {
        let mut status = 0;
        // SAFETY: the pointer is to an integer that outlives the call.
        assert_eq!(unsafe { libc::waitpid(self.0, &raw mut status, 0) }, self.0);
        let status = ExitStatus::from_raw(status);
        assert!(status.success(), "the forked child ended with {status}");
    }
}
