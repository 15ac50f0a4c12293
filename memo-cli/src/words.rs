//! How counts, times, shares and namespaces are spelled in reports.

use std::time::Duration;

use indicatif::HumanCount;
use memo::__private::admin::{Holdings, Identity, Moment, duration};

/// Stands for the function of a namespace whose description is missing or damaged.
pub const UNKNOWN: &str = "(no description)";

const BAR: usize = 10;

/// A count with its noun, such as "1 entry" or "1,200 entries".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(count), if count == 1 { one } else { many })
}

pub fn entries(count: u64) -> String {
    counted(count, "entry", "entries")
}

/// The time since `moment`, rounded down to whole seconds.
pub fn age(moment: Moment) -> String {
    duration(Duration::from_secs(moment.age().as_secs()))
}

pub fn ago(moment: Option<Moment>) -> String {
    match moment {
        None => "-".into(),
        Some(moment) if moment.age().as_secs() == 0 => "just now".into(),
        Some(moment) => format!("{} ago", age(moment)),
    }
}

/// The compute time that the entries hold, with a `~` if it is an estimate.
pub fn compute_time(held: &Holdings) -> String {
    let mark = if held.compute_is_estimate { "~" } else { "" };
    format!("{mark}{}", duration(held.compute_seconds.duration()))
}

/// Describes a namespace, as in `app::embed<f32>, version 2, namespace "small" (0123456789abcdef)`.
pub fn namespace(identity: &Identity) -> String {
    let mut text = identity.function.as_deref().unwrap_or(UNKNOWN).to_owned();
    if !identity.types.is_empty() {
        text += &format!("<{}>", identity.types.join(", "));
    }
    for (name, value) in [("version", &identity.version), ("namespace", &identity.parameters)] {
        text.extend(value.as_ref().map(|value| format!(", {name} {}", clipped(value, 60))));
    }
    format!("{text} ({})", identity.id)
}

/// At most `max_chars` characters of `text`.
pub fn clipped(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.into();
    }
    text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// Draws `part` as a share of `whole`, in eighths of a character. Even the smallest part is
/// visible.
pub fn bar(part: u64, whole: u64) -> String {
    let eighths = (part as f64 / whole.max(1) as f64 * (8 * BAR) as f64).round() as usize;
    let eighths = eighths.clamp(1, 8 * BAR);
    let rest = (eighths % 8).checked_sub(1).and_then(|index| "▏▎▍▌▋▊▉".chars().nth(index));
    let bar: String = std::iter::repeat_n('█', eighths / 8).chain(rest).collect();
    format!("{bar:BAR$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_is_as_long_as_its_share() {
        let bars = [(1, 1), (1, 4), (1, 9999), (0, 0)].map(|(part, whole)| bar(part, whole));
        assert_eq!(bars, ["██████████", "██▌       ", "▏         ", "▏         "]);
    }
}
