//! Names that mean something without being declared or imported.

use std::collections::HashSet;
use std::sync::LazyLock;

type Names = LazyLock<HashSet<&'static str>>;

fn words(text: &'static str) -> HashSet<&'static str> {
    text.split(' ').collect()
}

/// The primitive types, and the prelude's types, traits, variants and functions.
pub(crate) fn is_builtin(name: &str) -> bool {
    static NAMES: Names = LazyLock::new(|| {
        words(
            "Self self Box Some None Ok Err drop size_of size_of_val align_of \
        align_of_val Send Sync Sized Unpin Drop Fn FnMut FnOnce AsyncFn AsyncFnMut AsyncFnOnce \
        AsRef AsMut From Into TryFrom TryInto Iterator IntoIterator FromIterator Extend \
        DoubleEndedIterator ExactSizeIterator ToOwned ToString Future IntoFuture",
        )
    });
    is_plain_type(name) || is_builtin_derive(name) || NAMES.contains(name)
}

/// The prelude's types that cannot dereference to a user's type.
pub(crate) fn is_plain_type(name: &str) -> bool {
    static NAMES: Names = LazyLock::new(|| {
        words(
            "bool char str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 \
        f64 String Vec Option Result",
        )
    });
    NAMES.contains(name)
}

pub(crate) fn is_builtin_derive(name: &str) -> bool {
    matches!(
        name,
        "Clone" | "Copy" | "Debug" | "Default" | "Eq" | "Hash" | "Ord" | "PartialEq" | "PartialOrd"
    )
}

/// The well-known macros whose arguments are ordinary expressions, and which declare nothing.
pub(crate) fn takes_expressions(name: &str) -> bool {
    matches!(
        name,
        "assert"
            | "assert_eq"
            | "assert_ne"
            | "debug_assert"
            | "debug_assert_eq"
            | "debug_assert_ne"
            | "format"
            | "format_args"
            | "panic"
            | "todo"
            | "unimplemented"
            | "unreachable"
            | "vec"
            | "write"
            | "writeln"
            | "print"
            | "println"
            | "eprint"
            | "eprintln"
            | "dbg"
            | "concat"
            | "env"
            | "option_env"
            | "include_str"
            | "include_bytes"
            | "cfg"
            | "compile_error"
            | "anyhow"
            | "bail"
            | "ensure"
    )
}

/// The standard library's most used methods. A call of one does not suggest that another crate's
/// trait is in use.
pub(crate) fn is_standard_method(name: &str) -> bool {
    static NAMES: Names = LazyLock::new(|| {
        words(
            "abs all and_then any as_bytes as_deref as_mut as_ref as_slice as_str \
        bytes ceil chain chars chunks clamp clear clone cloned cmp collect contains contains_key \
        copied count dedup default display ends_with entry enumerate exp expect extend filter \
        filter_map find first flat_map flatten floor fmt fold for_each from get get_mut insert \
        into into_iter is_empty is_err is_none is_ok is_some iter iter_mut join keys last len \
        lines ln lock map map_err map_or max max_by max_by_key min min_by min_by_key new next ok \
        ok_or ok_or_else or_default or_insert or_insert_with parse partial_cmp pop position pow \
        powf powi product push push_str remove repeat replace retain rev round saturating_sub \
        skip sort sort_by sort_by_key sort_unstable split split_once split_whitespace sqrt \
        starts_with step_by sum take to_lowercase to_owned to_string to_uppercase to_vec \
        total_cmp trim truncate try_from try_into unwrap unwrap_or unwrap_or_default \
        unwrap_or_else values windows with_capacity wrapping_add wrapping_mul zip MAX MIN \
             abs_diff and_modify as_millis as_secs as_secs_f64 binary_search char_indices \
             checked_add checked_div checked_mul checked_sub chunks_exact copy_from_slice cos \
             div_ceil drain elapsed eq_ignore_ascii_case exists extend_from_slice extension \
             file_name file_stem find_map into_keys into_values is_alphabetic is_alphanumeric \
             is_ascii_digit is_dir is_file is_finite is_nan is_some_and is_whitespace log10 log2 \
             map_or_else nth or_else parent peekable pop_back pop_front push_back push_front \
             rem_euclid reserve resize reverse rfind rotate_left rotate_right rsplit rsplit_once \
             saturating_add saturating_mul sin skip_while sort_unstable_by sort_unstable_by_key \
             split_at splitn strip_prefix strip_suffix take_while tan tanh then then_some then_with \
             to_ascii_lowercase to_ascii_uppercase to_be_bytes to_bits to_le_bytes to_path_buf \
             to_str to_string_lossy trim_end trim_end_matches trim_matches trim_start \
             trim_start_matches unzip values_mut wrapping_sub",
        )
    });
    NAMES.contains(name)
}
