//! `memo why`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use memo::__private::admin::{Change, Changes, Comparison, Explanation, Relation, Side};

use crate::{
    caches,
    context::Context,
    output::{self, FAINT, GOOD, STRONG, safe},
    progress::Bar,
    words,
};

/// How many changed items are named. A new dependency can bring hundreds.
const MAX_ITEMS: usize = 30;

/// Explain why a function started afresh, and how to keep its old entries
///
/// Compares each function's newest namespace with the one before, which may be under an earlier
/// name or in another cache. For the reason of a single miss, run the program with MEMO_LOG=info.
#[derive(Args)]
#[command(after_help = "Examples:
  memo why features
  memo why features --function spectrogram
  memo why features --json | jq -r '.functions[0].adopt_argument'")]
pub struct Why {
    /// The cache's name, as `memo ls` prints it
    cache: String,
    /// Only functions whose path contains this text
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,
}

impl Why {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let cache = caches::named(&store, &self.cache)?;
        let function = self.function.unwrap_or_default();
        let explanation = store.why(&cache, &function, &Bar::of_files("Reading"));
        if explanation.functions.is_empty() && !function.is_empty() {
            let name = cache.name;
            bail!("no function in `{name}` has `{function}` in its path; see `memo ls {name}`");
        }
        context.report(&explanation, || text(&explanation))?;
        output::warnings(&explanation.warnings);
        Ok(ExitCode::SUCCESS)
    }
}

fn text(explanation: &Explanation) -> Vec<String> {
    if explanation.functions.is_empty() {
        return vec![format!("Nothing to compare in `{}`", explanation.cache)];
    }
    explanation.functions.iter().map(paragraph).collect::<Vec<_>>().join(&String::new())
}

fn paragraph(comparison: &Comparison) -> Vec<String> {
    let Comparison { function, newest, previous, changes, .. } = comparison;
    let mut lines = vec![format!("{STRONG}{}{STRONG:#}", safe(function)), side("newest", newest)];
    let adopted = &comparison.adopted;
    let link = (!adopted.is_empty())
        .then(|| safe(format!("  It adopts the entries of code {}.", adopted.join(", "))));
    let Some(previous) = previous else {
        lines.push(link.unwrap_or_else(|| "  It has no earlier namespace to compare with.".into()));
        return lines;
    };
    lines.extend([side("before", previous), String::new()]);
    lines.extend(described(changes));
    lines.extend(link.into_iter().flat_map(|link| [String::new(), link]));
    let is_adopted = previous.identity.code.iter().any(|code| adopted.contains(code));
    let to_type = |text: &str| format!("      {GOOD}{}{GOOD:#}", safe(text));
    if let Some(options) = comparison.adopt.as_ref().filter(|_| !is_adopted) {
        lines.push(String::new());
        lines.extend(advice(comparison).iter().map(|line| format!("  {line}")));
        if let Some(argument) = &comparison.adopt_argument {
            lines.push(to_type(&format!("memo adopt {argument}")));
            lines.push("  Or pin them, so that later edits invalidate nothing either:".into());
        }
        lines.push(to_type(options));
    }
    lines
}

/// An indented line for each change.
pub(super) fn described(changes: &Changes) -> Vec<String> {
    let values = changes.identity.iter().chain(&changes.parameters).map(value);
    let mut described: Vec<_> =
        values.chain(changes.items.iter().take(MAX_ITEMS).map(item)).collect();
    match changes.items.len().saturating_sub(MAX_ITEMS) {
        0 if described.is_empty() => {
            described.push("the descriptions do not say what differs".into())
        }
        0 => {}
        more => described.push(format!("and {more} more, which --json lists")),
    }
    described.iter().map(|change| format!("  {}", safe(change))).collect()
}

fn side(title: &str, side: &Side) -> String {
    let (id, held) = (&side.identity.id, &side.holdings);
    let (entries, compute) = (words::entries(held.entries), words::compute_time(held));
    let used = words::ago(held.last_used.max(Some(side.begun)));
    format!("  {title}  {FAINT}{id}{FAINT:#}  {entries}, {compute} of compute, last used {used}")
}

fn value(Change { name, new, old }: &Change) -> String {
    let [new, old] = [new, old].map(|of| words::clipped(of.as_deref().unwrap_or("none"), 100));
    format!("changed  {name}: {new}, was {old}")
}

fn item(change: &Change) -> String {
    let is_hash = |value: &str| {
        value.split(' ').all(|word| word.len() >= 12 && word.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    match (&change.new, &change.old) {
        (Some(new), Some(old)) if !is_hash(new) && !is_hash(old) => value(change),
        (Some(_), Some(_)) => format!("edited   {}", change.name),
        (Some(_), None) => format!("added    {}", change.name),
        (None, _) => format!("removed  {}", change.name),
    }
}

/// Advice on keeping the old entries. Adopting another function's entries would return wrong
/// results, so the advice says when the predecessor is only a guess.
fn advice(comparison: &Comparison) -> Vec<&'static str> {
    let mut lines = Vec::new();
    let changes = &comparison.changes;
    if !changes.parameters.is_empty() || changes.identity.iter().any(|of| of.name == "types") {
        lines.push("The old entries serve only calls with the old types and `namespace`.");
    }
    if comparison.relation == Some(Relation::SameFunction) {
        lines.push("If the old results are still right, adopt them with:");
    } else {
        lines.push("This earlier name is a guess: it has not been used since the new one began.");
        lines.push("If it is the same function and its results are still right, adopt them with:");
    }
    lines
}
