//! `cfg` predicates.

use super::attribute::{Attribute, attribute};
use super::rules::fill;
use super::token::{Token, contains, find, split_expressions, text_at, walk};

/// The attributes that may disable their item.
pub(crate) fn conditions(attributes: &[Attribute<'_>]) -> Vec<Token> {
    let is_cfg = |each: &&Attribute<'_>| each.unconditional().iter().any(|a| a.name() == "cfg");
    attributes.iter().filter(is_cfg).flat_map(|each| each.to_tokens()).collect()
}

/// `#[cfg(not(condition))]`.
pub(crate) fn unless(condition: &[Token]) -> [Token; 2] {
    attribute("cfg", vec![Token::ident("not"), Token::group("(", condition.to_vec())])
}

/// The predicates and bodies of `predicate => {…}` or `predicate => value,`, as in `cfg_select!`.
pub(crate) fn select_arms(mut tokens: &[Token]) -> Vec<(&[Token], &[Token])> {
    let mut arms = Vec::new();
    while let (predicate, [_, rest @ ..]) = tokens.split_at(find(tokens, 0, &["=>"])) {
        let (body, length) = match rest.first() {
            Some(block) if block.is("{") => (block.inner(), 1),
            _ => {
                let value = split_expressions(rest).first().copied().unwrap_or_default();
                (value, value.len())
            }
        };
        arms.push((predicate, body));
        tokens = &rest[length + usize::from(text_at(rest, length) == ",")..];
    }
    arms
}

/// Whether the predicate is false in every build that is not a test.
pub(crate) fn needs_test(predicate: &[Token]) -> bool {
    outside_tests(predicate) == Some(false)
}

/// The predicate's value when `test` is off, if that settles it.
fn outside_tests(predicate: &[Token]) -> Option<bool> {
    let operands = || split_expressions(predicate[1].inner()).into_iter().map(outside_tests);
    let decided_by = |value| operands().any(|operand| operand == Some(value)).then_some(value);
    match (text_at(predicate, 0), text_at(predicate, 1)) {
        ("test", "") => Some(false),
        ("not", "(") => operands().next()?.map(|value| !value),
        ("all", "(") => decided_by(false),
        ("any", "(") => decided_by(true),
        _ => None,
    }
}

/// Whether a stable compiler accepts the predicate in `cfg!`. Disabled code may hold an unstable
/// predicate, and a macro's body may hold one with unfilled variables.
pub(crate) fn is_valid_in_cfg_macro(predicate: &[Token]) -> bool {
    match predicate {
        [name] => is_stable(name),
        [name, equals, value] => is_stable(name) && equals.is("=") && value.string().is_some(),
        [operator, group] if group.is("(") => {
            let operands = split_expressions(group.inner());
            let fits = operator.is("all") || operator.is("any");
            (fits || operator.is("not") && operands.len() == 1)
                && operands.into_iter().all(is_valid_in_cfg_macro)
        }
        _ => false,
    }
}

/// The predicates that result from filling the variables of a macro's predicate with the arguments
/// in `caller`.
pub(crate) fn completions(predicate: &[Token], caller: &[Token]) -> Vec<Vec<Token>> {
    if !contains(predicate, "$") {
        return vec![predicate.to_vec()];
    }
    let mut completions = Vec::new();
    walk(caller, &mut |tokens, i| {
        for argument in split_expressions(tokens[i].inner()) {
            // Any other lone name is more likely a variable.
            let is_plausible = !matches!(argument, [name] if name.is_ident())
                || matches!(text_at(argument, 0), "unix" | "windows" | "test" | "debug_assertions");
            completions.extend(is_plausible.then(|| fill(predicate, &|_| Some(argument))));
        }
    });
    completions
}

/// Whether the predicate has one value in all the packages of a build.
pub(crate) fn is_build_wide(predicate: &[Token]) -> bool {
    !contains(predicate, "feature") && !contains(predicate, "test")
}

/// The features that the predicate asks for.
pub(crate) fn features(predicate: &[Token]) -> Vec<String> {
    let mut features = Vec::new();
    walk(predicate, &mut |tokens, i| {
        if tokens[i].is("feature") {
            features.extend(tokens.get(i + 2).and_then(Token::string));
        }
    });
    features
}

/// Whether the predicate holds a name that neither the compiler nor cargo sets.
pub(crate) fn is_custom(predicate: &[Token]) -> bool {
    const KNOWN: &str = "all any not feature test unix windows debug_assertions panic proc_macro \
                         doc docsrs doctest miri clippy";
    predicate.iter().any(|token| {
        let is_known =
            || token.text.starts_with("target_") || KNOWN.split(' ').any(|n| token.is(n));
        token.is_ident() && !is_known() || is_custom(token.inner())
    })
}

fn is_stable(name: &Token) -> bool {
    const UNSTABLE: [&str; 11] = [
        "contract_checks",
        "emscripten_wasm_eh",
        "fmt_debug",
        "overflow_checks",
        "relocation_model",
        "sanitize",
        "target_has_atomic_",
        "target_has_reliable_",
        "target_object_format",
        "target_thread_local",
        "ub_checks",
    ];
    let is_keyword = matches!(&*name.text, "self" | "Self" | "super" | "crate");
    name.is_ident() && !is_keyword && !UNSTABLE.iter().any(|prefix| name.text.starts_with(prefix))
}
