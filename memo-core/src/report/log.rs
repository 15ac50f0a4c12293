//! Sends messages to `tracing` when the program has a subscriber, else to stderr.

use std::{
    fmt,
    io::Write,
    sync::{
        Arc, Once, Weak,
        atomic::{AtomicBool, AtomicU8, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tracing::{Dispatch, dispatcher, subscriber::NoSubscriber};

use super::{Unstored, Warning, human::printable};
use crate::{Error, config::parse, runtime::clock};

/// The value of `MEMO_LOG`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Off = 1,
    Warn,
    Info,
    Debug,
}

/// Above every level, so that a level which is off takes one comparison.
const UNREAD: u8 = u8::MAX;
static LEVEL: AtomicU8 = AtomicU8::new(UNREAD);

impl Level {
    pub(crate) fn from_env() -> Result<Option<Self>, Error> {
        parse::variable("MEMO_LOG", |text| match text {
            "off" => Ok(Self::Off),
            "warn" | "warning" => Ok(Self::Warn),
            "info" => Ok(Self::Info),
            "debug" => Ok(Self::Debug),
            _ => Err("off, warn, info or debug"),
        })
    }

    #[inline]
    pub(crate) fn is_on(self) -> bool {
        let level = LEVEL.load(Relaxed);
        self as u8 <= level && (level != UNREAD || self as u8 <= Self::read())
    }

    #[cold]
    fn read() -> u8 {
        let read = Self::from_env();
        let level = read.clone().ok().flatten().unwrap_or(Self::Warn) as u8;
        if let (UNREAD, Err(error)) = (LEVEL.swap(level, Relaxed), read) {
            warn_of_setting(&error, "using the default");
        }
        level
    }
}

fn subscriber() -> Option<Dispatch> {
    dispatcher::get_default(|current| (!current.is::<NoSubscriber>()).then(|| current.clone()))
}

/// One write, so that the lines of several processes do not mix; a closed stderr is no error.
fn print(line: fmt::Arguments<'_>) {
    let line = format!("memo: {}\n", printable(&line.to_string()));
    if crate::platform::stderr_has_room(line.len()) {
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

pub(crate) fn warn_of_setting(error: &Error, outcome: &str) {
    if !Level::Warn.is_on() {
    } else if subscriber().is_some() {
        tracing::warn!(target: "memo", "{error}; {outcome}");
    } else {
        print(format_args!("warning: {error}; {outcome}"));
    }
}

pub(super) fn warn(cache: &str, kind: Warning, message: fmt::Arguments<'_>) {
    if !Level::Warn.is_on() {
    } else if subscriber().is_some() {
        tracing::warn!(target: "memo", cache, ?kind, "{message}");
    } else {
        print(format_args!("warning: cache \"{cache}\": {message}"));
    }
}

pub(super) fn info(cache: &str, function: &str, message: fmt::Arguments<'_>) {
    match subscriber() {
        Some(_) => tracing::info!(target: "memo", cache, function, "{message}"),
        None => print(format_args!("cache \"{cache}\": {function}: {message}")),
    }
}

#[cold]
pub(super) fn debug(cache: &str, function: &str, message: fmt::Arguments<'_>) {
    if subscriber().is_some() {
        tracing::debug!(target: "memo", cache, function, "{message}");
    } else {
        print(format_args!("cache \"{cache}\": {function}: {message}"));
    }
}

/// The one line about a miss. It is held back until the body ends, so that it can also say why
/// the result was not stored; but nobody should wait an hour to learn why they are waiting, so a
/// slow body's line goes out after a second.
pub(crate) struct MissLine(Arc<Line>);

struct Line {
    cache: &'static str,
    function: &'static str,
    reason: &'static str,
    detail: String,
    subscriber: Option<Dispatch>,
    began: Instant,
    sent: AtomicBool,
}

static HELD_BACK: Mutex<Vec<Weak<Line>>> = Mutex::new(Vec::new());

impl MissLine {
    pub(crate) fn new(
        cache: &'static str,
        function: &'static str,
        reason: &'static str,
        detail: String,
    ) -> Self {
        static CHORE: Once = Once::new();
        CHORE.call_once(|| clock::every_second("memo-log", send_overdue));
        let (subscriber, began, sent) = (subscriber(), Instant::now(), AtomicBool::new(false));
        let line = Arc::new(Line { cache, function, reason, detail, subscriber, began, sent });
        HELD_BACK.lock().push(Arc::downgrade(&line));
        Self(line)
    }

    pub(crate) fn send(self, unstored: Option<Unstored>) {
        self.0.send(unstored);
    }
}

impl Drop for MissLine {
    fn drop(&mut self) {
        self.0.send(None);
    }
}

impl Line {
    fn send(&self, unstored: Option<Unstored>) {
        let Self { cache, function, reason, detail, .. } = self;
        let message = match (self.sent.swap(true, Relaxed), unstored) {
            (false, None) => format!("miss: {detail}"),
            (false, Some(why)) => format!("miss: {detail}; result not stored because {why}"),
            (true, Some(why)) => format!("result not stored because {why}"),
            (true, None) => return,
        };
        match &self.subscriber {
            Some(subscriber) => dispatcher::with_default(subscriber, || {
                tracing::info!(target: "memo", cache, function, reason, "{message}");
            }),
            None => print(format_args!("cache \"{cache}\": {function}: {message}")),
        }
    }
}

fn send_overdue() {
    let mut overdue = Vec::new();
    HELD_BACK.lock().retain(|line| match line.upgrade() {
        Some(line) if line.began.elapsed() < Duration::from_secs(1) => true,
        line => {
            overdue.extend(line);
            false
        }
    });
    overdue.iter().for_each(|line| line.send(None));
}
