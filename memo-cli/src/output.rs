//! Everything that is written to stdout and stderr. Styles reach only a terminal that wants them.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context as _, Result};
use memo::__private::admin::printable;
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// The exit status for an error, which is also that of a usage error. As with `grep`, status 1 is
/// an answer: `verify` found damage.
const FAILED: u8 = 2;
/// Limits the messages, because one cause, such as a folder that another user owns, can fail for
/// every entry.
const MAX_MESSAGES: usize = 10;

/// Makes text from a cache, a file name or the command line safe for a terminal.
pub fn safe(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

/// The width of the terminal, if stdout is one.
pub fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
}

/// Writes lines to stdout. The caller must have passed any text from outside through [`safe`].
pub fn lines(lines: impl IntoIterator<Item = String>) -> Result<()> {
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    let mut styled = anstream::AutoStream::new(Vec::new(), anstream::stdout().current_choice());
    styled.write_all(text.as_bytes())?;
    bytes(&styled.into_inner())
}

pub fn json(report: &impl Serialize) -> Result<()> {
    json_text(&(serde_json::to_string_pretty(report)? + "\n"))
}

/// Writes JSON, and escapes the control characters that JSON allows but that a terminal would act on.
pub fn json_text(json: &str) -> Result<()> {
    let mut text = String::new();
    for c in json.chars() {
        if c <= '~' || safe(c).starts_with(c) {
            text.push(c);
        } else {
            text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    bytes(text.as_bytes())
}

/// Writes to stdout. A closed pipe, as `head` leaves it, is not an error and does not change the
/// exit status.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

pub fn warnings(messages: &[String]) {
    print_messages(WARNING, "warning", messages);
}

/// Prints the errors, and returns a failing exit status if there are any.
pub fn errors(messages: &[String]) -> ExitCode {
    print_messages(BAD, "error", messages);
    if messages.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(FAILED) }
}

fn print_messages(style: Style, kind: &str, messages: &[String]) {
    let more = messages.len().saturating_sub(MAX_MESSAGES);
    let more = (more > 0).then(|| format!("and {more} more, which --json lists"));
    for message in messages.iter().take(MAX_MESSAGES).chain(&more) {
        let _ = writeln!(anstream::stderr(), "memo: {style}{kind}:{style:#} {}", safe(message));
    }
}
