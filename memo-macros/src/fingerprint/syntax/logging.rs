//! Finds the log and print statements that can be left out of the hash, and the code that only
//! serves them.

use super::attribute::Attribute;
use super::import::Path;
use super::meanings::NameInfo;
use super::purity::{is_pure, is_pure_to_iterate};
use super::token::{Token, find, split_expressions, text_at, walk};

/// A call of a logging or printing macro.
pub(super) enum Log {
    /// The call has no side effects, and ends before the index `end`.
    Pure { end: usize },
    /// The call's arguments, at the index `at`, may have side effects. `arguments` holds them
    /// without the message.
    Impure { arguments: Vec<Token>, at: usize },
}

/// Whether the standard library, `log` or `tracing` has a logging or printing macro of this name.
pub(super) fn is_log_name(name: &str) -> bool {
    matches!(
        name,
        "print"
            | "println"
            | "eprint"
            | "eprintln"
            | "trace"
            | "debug"
            | "info"
            | "warn"
            | "error"
            | "log"
            | "event"
    )
}

/// The log statement that starts at `start`.
pub(super) fn log_at(tokens: &[Token], start: usize, meanings: &mut dyn NameInfo) -> Option<Log> {
    let has_attributes = tokens[start].is("#") && text_at(tokens, start + 1) == "[";
    let name = start + if has_attributes { Attribute::leading(&tokens[start..]).1 } else { 0 };
    if !matches!(text_at(tokens, name + 1), "!" | "::") && text_at(tokens, name) != "::" {
        return None;
    }
    let (path, length) = Path::leading(&tokens[name..]);
    let at = name + length + 1;
    let arguments = tokens.get(at).filter(|t| t.is_group() && tokens[at - 1].is("!"))?.inner();
    let end = match text_at(tokens, at + 1) {
        ";" => at + 2,
        "" | "," => at + 1,
        _ => return None,
    };
    // This is an instruction to cargo, which a library may print on behalf of a build script.
    if text_at(arguments, 0).starts_with("\"cargo:") {
        return None;
    }
    if is_log_name(path.last()) && meanings.only_logs(&path) {
        if only_reads(arguments, meanings) {
            return Some(Log::Pure { end });
        }
        let mut parts = split_expressions(arguments);
        parts.retain(|part| !matches!(part, [text] if text.string().is_some()));
        let arguments = parts.join(&Token::punct(","));
        return (!has_attributes).then_some(Log::Impure { arguments, at });
    }
    // Without a semicolon, `dbg!` gives its argument back.
    let is_dbg = path.last() == "dbg" && end == at + 2 && meanings.only_logs(&path);
    let is_log = is_dbg || length > 0 && meanings.wraps_logs(&path);
    (is_log && is_pure(arguments, meanings)).then_some(Log::Pure { end })
}

/// Whether evaluating the arguments of a log macro plainly changes nothing.
pub(super) fn only_reads(arguments: &[Token], meanings: &mut dyn NameInfo) -> bool {
    split_expressions(arguments).into_iter().all(|argument| {
        // `name = value` and `tracing`'s `a.b = ?value` label a value; they assign nothing.
        let label =
            argument.iter().take_while(|t| t.is_ident() || t.is(".") || t.string().is_some());
        let label = label.count();
        let value = if text_at(argument, label) == "=" { &argument[label + 1..] } else { argument };
        is_pure(&value[usize::from(text_at(value, 0) == "?")..], meanings)
    })
}

/// The start of the last statement, if it is an `if` or a `for` whose header has no side effects.
/// With an empty block, such a statement does nothing; it is what remains of one that held only log
/// lines.
pub(super) fn no_op_statement(mut before: &[Token], meanings: &mut dyn NameInfo) -> Option<usize> {
    loop {
        let start = before.iter().rposition(|t| t.is(";") || t.is("{")).map_or(0, |i| i + 1);
        let is_branch = text_at(before, start) == "else";
        let header = &before[start + usize::from(is_branch)..];
        // With an arrow, the `if` is the guard of an arm.
        let is_no_op = match text_at(header, 0) {
            _ if find(header, 1, &["if", "else", "=>"]) < header.len() => false,
            "if" => header.len() > 1 && is_pure(&header[1..], meanings),
            "for" => is_pure_to_iterate(header.get(find(header, 0, &["in"]) + 1..)?, meanings),
            _ => is_branch && header.is_empty(),
        };
        if !is_no_op || !is_branch {
            return is_no_op.then_some(start);
        }
        let (block, earlier) = before[..start].split_last()?;
        before = (block.is("{") && block.inner().is_empty()).then_some(earlier)?;
    }
}

/// Removes the timers and spans of a block that nothing reads once its log lines are gone.
pub(super) fn drop_unused_timers(block: &mut Vec<Token>, meanings: &mut dyn NameInfo) {
    for start in (0..block.len()).rev() {
        if text_at(block, start) != "let"
            || text_at(block, start + 2) != "="
            || !matches!(text_at(block, start.wrapping_sub(1)), "" | ";" | "{")
        {
            continue;
        }
        let end = find(block, start, &[";"]);
        if end < block.len()
            && is_instrument(&block[start + 3..end], meanings)
            && !may_read(&block[end..], &block[start + 1].text)
        {
            block.drain(start..=end);
        }
    }
}

fn is_instrument(value: &[Token], meanings: &mut dyn NameInfo) -> bool {
    let (path, length) = Path::leading(value);
    match (text_at(value, length), &value[length..]) {
        ("(", [_]) => path.text().ends_with("Instant::now"),
        (".", rest) => text_at(rest, 1) == "elapsed" && is_pure(value, meanings),
        ("!", [_, arguments, rest @ ..]) => {
            path.last().ends_with("span")
                && (rest.is_empty() || rest.len() == 3 && rest[1].is("entered"))
                && meanings.only_logs(&path)
                && only_reads(arguments.inner(), meanings)
        }
        _ => false,
    }
}

fn may_read(tokens: &[Token], variable: &str) -> bool {
    let mut reads = false;
    walk(tokens, &mut |list, i| reads |= list[i].is(variable) || list[i].may_format(variable));
    reads
}
