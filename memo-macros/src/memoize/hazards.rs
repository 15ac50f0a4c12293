//! Finds mistakes that must still compile, and words the warnings that the runtime gives for them
//! at the function's first use.

use syn::{Expr, Lit, Stmt, ext::IdentExt};

use super::{
    function::{Argument, Function},
    options::{Duration, Options, Setting},
};
use crate::syntax;

#[derive(Default)]
pub(super) struct Hazards {
    /// Each names the function, the cause, what happens now, and the cure.
    pub(super) messages: Vec<String>,
    /// Whether a hit could be another caller's value, so that the function must run uncached.
    pub(super) disables_cache: bool,
}

impl Hazards {
    pub(super) fn of(options: &Options, function: &Function) -> Self {
        let name = function.item.sig.ident.unraw();
        let mut hazards = Self::default();
        for (option, text) in options.durations().into_iter().filter_map(ambiguous_duration) {
            hazards.messages.push(format!(
                "`{name}` has `{option} = {text:?}`, where `M` is read as minutes; write `min` for minutes, or `months`"
            ));
        }
        for (option, text) in quoted_code(options, function) {
            hazards.disables_cache = true;
            hazards.messages.push(format!(
                "`{name}` runs uncached, because the string {text:?} in its `{option}` is the same for every call, and all callers would share one value; write an expression without quotes, or remove `{option}`. If you mean a constant, write `{option} = ()`"
            ));
        }
        hazards
    }
}

/// The option's name and text, if it has the unit `M`, which many tools read as months.
fn ambiguous_duration(option: &Setting<Duration>) -> Option<(&syn::Ident, &str)> {
    let Duration::Literal { text, .. } = option.value()? else { return None };
    let mut units = text.split(|c: char| !c.is_alphabetic());
    units.any(|unit| unit == "M").then_some((option.name()?, text))
}

/// Each option with a string that looks like code meant to tell calls apart. `cached` quotes the
/// type and the expression of a key; here a string is a constant.
fn quoted_code(options: &Options, function: &Function) -> Vec<(&'static str, String)> {
    let unkeyed = || function.arguments.iter().filter(|argument| !argument.is_keyed(options));
    let replaced = || unkeyed().filter(|argument| !argument.is_among(options.skip.items()));
    // A skipped argument's name alone is a likely label, as in `namespace = "db", skip(db)`.
    let uses_unkeyed = |text: &str| {
        (text.contains(['{', '(']) || text.contains("self."))
            && unkeyed().any(|argument| is_named(argument, text))
    };
    let stands_for_replaced = |text: &str| {
        replaced().any(|argument| is_named(argument, text) || spells_type(argument, text))
    };
    let key =
        constant_strings(&options.key).find(|text| uses_unkeyed(text) || stands_for_replaced(text));
    // A `key` that is no constant may well cover the arguments that the namespace spells.
    let key_varies = options.key.value().is_some_and(|key| strings_in(key).is_none());
    let namespace =
        constant_strings(&options.namespace).find(|text| !key_varies && uses_unkeyed(text));
    [("key", key), ("namespace", namespace)]
        .into_iter()
        .filter_map(|(option, text)| Some((option, text?)))
        .collect()
}

fn constant_strings(option: &Setting<Expr>) -> impl Iterator<Item = String> {
    option.value().and_then(strings_in).into_iter().flatten()
}

/// The strings in an expression that is made of literals alone. None for any other expression.
fn strings_in(expression: &Expr) -> Option<Vec<String>> {
    match expression {
        Expr::Lit(literal) => Some(match &literal.lit {
            Lit::Str(text) => vec![text.value()],
            _ => Vec::new(),
        }),
        Expr::Group(group) => strings_in(&group.expr),
        Expr::Paren(parenthesized) => strings_in(&parenthesized.expr),
        Expr::Reference(reference) => strings_in(&reference.expr),
        // A conversion, such as `.to_string()`.
        Expr::MethodCall(call) if call.args.is_empty() => strings_in(&call.receiver),
        Expr::Block(block) => match &block.block.stmts[..] {
            [Stmt::Expr(only, None)] => strings_in(only),
            _ => None,
        },
        Expr::Tuple(tuple) => {
            Some(tuple.elems.iter().map(strings_in).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

fn is_named(argument: &Argument, text: &str) -> bool {
    words(text).any(|word| word == argument.name())
}

/// Whether `text` is a type with a primitive, a `CamelCase` name or a part of the argument's own
/// type in it. A label such as "all" or "Daily report" is none.
fn spells_type(argument: &Argument, text: &str) -> bool {
    const PRIMITIVES: &str =
        "bool char str f32 f64 u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize";
    let names_type = |word: &str| {
        (word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase))
            || words(PRIMITIVES).any(|primitive| primitive == word)
            || syntax::mentions(&argument.ty, &|part| part == word)
    };
    // The text is not parsed, since the compiler fails the build on some text that does not lex.
    let has_type_syntax = words(text).all(|word| word == text.trim() || word.is_empty())
        || text.contains(['<', '(', '[', '&'])
        || text.contains("::");
    has_type_syntax && words(text).any(names_type)
}
