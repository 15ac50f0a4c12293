//! The parts of `memo run`'s signal handling that have no safe wrapper. Unix only.

use std::{mem::MaybeUninit, process::Command, ptr};

/// Whether this process ignores the signal, as it ignores `SIGHUP` under `nohup`.
#[allow(unsafe_code)]
pub fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes to `action`, for which zeros are valid too.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// On Linux, has the child sent `SIGTERM` if the thread that spawns it dies, even by `SIGKILL`.
#[cfg_attr(target_os = "linux", allow(unsafe_code))]
pub fn terminate_with_parent(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, which is allowed between `fork` and `exec`.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
            Ok(())
        });
    }
    command
}
