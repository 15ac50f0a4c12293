//! Runs the command of `memo run`, and passes on to it the signals that would end memo.
//!
//! The command stays in memo's process group, so it can read the terminal, and job control works.

use std::{
    collections::BTreeSet,
    fs, io,
    process::{Command, ExitCode, ExitStatus},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use memo::__private::run::{is_ignored, terminate_with_parent};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::{
    consts::signal::*,
    flag,
    iterator::{SignalsInfo, exfiltrator::WithRawSiginfo},
};

/// The signals that end a process by default, and that come from outside it.
const ENDING: [i32; 11] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGVTALRM,
    SIGPROF,
];

/// How a command ended.
pub struct Ended {
    pub status: ExitStatus,
    /// The signal that memo got meanwhile. The build may then be incomplete, whatever its status.
    pub signal: Option<i32>,
    /// Whether that signal was Ctrl-C at the terminal.
    pub is_by_keyboard: bool,
}

/// Runs the command to its end. Afterwards the signals end memo at once, as they did before.
pub fn run(command: &mut Command) -> io::Result<Ended> {
    let (received, is_over) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    // An ignored signal gets no handler, so the command ignores it too.
    let handled = Vec::from_iter(ENDING.into_iter().filter(|signal| !is_ignored(*signal)));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(&handled)?;
    for signal in handled {
        flag::register_usize(signal, received.clone(), signal as usize)?;
        flag::register_conditional_default(signal, is_over.clone())?;
    }

    let mut child = terminate_with_parent(command).spawn()?;
    let mut forwarder = Forwarder::new(child.id() as i32);
    let handle = signals.handle();
    let status = thread::scope(|scope| {
        // Without the thread the build runs on after a signal, but it is still not stored.
        let _ = thread::Builder::new().spawn_scoped(scope, || {
            signals.forever().for_each(|info| forwarder.forward(&info));
        });
        let status = child.wait();
        handle.close();
        status
    });
    is_over.store(true, SeqCst);
    let signal = Some(received.load(SeqCst) as i32).filter(|signal| *signal != 0);
    let is_by_keyboard = forwarder.is_by_keyboard
        || signals.pending().any(|info| info.si_signo == SIGINT && is_from_terminal(&info));
    forwarder.signal_orphans();
    Ok(Ended { status: status?, signal, is_by_keyboard })
}

/// Ends memo by `SIGINT`. A shell stops its script after Ctrl-C only if the command died that way.
pub fn die_by_interrupt() -> ExitCode {
    let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    ExitCode::from(128 + SIGINT as u8)
}

/// Sends signals to the command and to the processes below it, since a shell passes none on.
struct Forwarder {
    child: i32,
    last_signal: Option<Signal>,
    /// The processes that were below memo when the last signal came.
    known: BTreeSet<i32>,
    is_by_keyboard: bool,
}

impl Forwarder {
    fn new(child: i32) -> Self {
        Self { child, last_signal: None, known: BTreeSet::new(), is_by_keyboard: false }
    }

    fn forward(&mut self, info: &libc::siginfo_t) {
        // The terminal has signalled the whole group, and some tools abort on a second signal.
        if is_from_terminal(info) {
            self.is_by_keyboard |= info.si_signo == SIGINT;
            return;
        }
        // From now on, a process whose parent dies becomes memo's child and can still be found.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let parents = parents();
        self.last_signal = Signal::from_named_raw(info.si_signo);
        self.known = family(std::process::id() as i32, &parents).into_iter().collect();
        self.send(family(self.child, &parents));
    }

    /// Signals the processes that started too late to be listed, and outlived the command.
    fn signal_orphans(&self) {
        if self.last_signal.is_some() {
            let all = family(std::process::id() as i32, &parents());
            self.send(all.into_iter().filter(|process| !self.known.contains(process)));
        }
    }

    fn send(&self, processes: impl IntoIterator<Item = i32>) {
        let Some(signal) = self.last_signal else { return };
        processes.into_iter().filter_map(Pid::from_raw).for_each(|it| _ = kill_process(it, signal));
    }
}

fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    #[cfg(target_os = "linux")]
    let is_from_kernel = info.si_code == libc::SI_KERNEL;
    #[cfg(not(target_os = "linux"))]
    let is_from_kernel = io::IsTerminal::is_terminal(&io::stdin());
    is_from_kernel && [SIGINT, SIGQUIT].contains(&info.si_signo)
}

/// Each process as its parent's id and its own. It is empty on a system without `/proc`.
fn parents() -> BTreeSet<(i32, i32)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pairs = entries.filter_map(|entry| {
        let process = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The program's name is in parentheses. Its state and its parent follow.
        let stat = String::from_utf8_lossy(&stat);
        Some((stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?, process))
    });
    pairs.collect()
}

/// `first` and its descendants, with parents before their children.
fn family(first: i32, parents: &BTreeSet<(i32, i32)>) -> Vec<i32> {
    let (mut family, mut next) = (vec![first], 0);
    while let Some(&parent) = family.get(next) {
        let children = parents.range((parent, 0)..=(parent, i32::MAX)).map(|pair| pair.1);
        family.extend(children.filter(|child| *child != first));
        next += 1;
    }
    family
}
