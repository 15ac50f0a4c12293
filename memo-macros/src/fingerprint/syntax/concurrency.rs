//! The names and call shapes with which code starts work on another thread or task.

use super::bounds::object_traits;
use super::token::{Name, Token, closure_bar, split_expressions, text_at, walk};

/// Whether a function, method or macro of this name starts work in any crate that has one.
pub(crate) fn always_starts_work(name: &str) -> bool {
    matches!(
        name,
        "par_iter"
            | "par_iter_mut"
            | "into_par_iter"
            | "par_bridge"
            | "spawn_blocking"
            | "spawn_local"
            | "spawn_scoped"
            | "unblock"
            | "in_place_scope"
            | "in_place_scope_fifo"
            | "scope_fifo"
            | "join_context"
            | "scope_and_block"
            | "scope_and_collect"
    )
}

/// Whether the name is of a family that starts work, unless the project declares it.
pub(crate) fn usually_starts_work(name: &str) -> bool {
    name.starts_with("spawn_")
        || name.ends_with("_spawn") && !name.starts_with("posix")
        || name.split('_').any(|word| matches!(word, "par" | "parallel" | "parallelize"))
}

/// Whether a thread pool has a method of this name that runs a job. Other types have them too.
pub(crate) fn is_pool_method(name: &str) -> bool {
    matches!(
        name,
        "spawn"
            | "execute"
            | "execute_to"
            | "install"
            | "broadcast"
            | "scope"
            | "scoped"
            | "submit"
    )
}

/// Whether a path into `package` names something to which work can be handed.
pub(crate) fn names_pool(package: &str, segments: &[Name]) -> bool {
    let is_pool = |segment: &Name| {
        segment.contains("ThreadPool")
            || segment.contains("Executor")
            || matches!(&**segment, "JoinSet" | "TaskTracker" | "LocalSet" | "TaskPool")
    };
    let last = segments.last().map_or("", |last| last);
    segments.iter().any(is_pool) && !matches!(package, "sqlx" | "diesel")
        || is_pool_crate(package)
            && !matches!(
                last,
                "" | "current_num_threads" | "current_thread_index" | "max_num_threads"
            )
}

/// Whether code that uses a path into `package` starts work. The package is empty if unknown.
pub(crate) fn path_starts_work(package: &str, segments: &[Name]) -> bool {
    let has = |name: &str| segments.iter().any(|segment| &**segment == name);
    let last = segments.last().map_or("", |last| last);
    let starts = match last {
        "spawn" => !has("Command"),
        "scope" => !package.starts_with("actix") && !package.starts_with("ntex"),
        "block" => has("web"),
        _ => always_starts_work(last) || usually_starts_work(last),
    };
    starts || names_pool(package, segments)
}

/// Crates whose whole purpose is to run work on other threads.
fn is_pool_crate(package: &str) -> bool {
    let package = package.replace('_', "-");
    ["rayon", "threadpool", "thread-pool", "parallel"].iter().any(|part| package.contains(part))
        || matches!(
            &*package,
            "async-scoped"
                | "blocking"
                | "chili"
                | "forte"
                | "jwalk"
                | "par-stream"
                | "paralight"
                | "pariter"
                | "rusty-pool"
                | "scoped-pool"
                | "threadfin"
                | "workerpool"
                | "yastl"
        )
}

/// Whether the tokens call a method that starts work, judging by its name and its arguments.
///
/// The arguments tell `pool.spawn(job)` from `command.spawn()`, `pool.join(a, b)` from
/// `path.join(a)`, and `pool.execute(|| …)` from `database.execute(query)`.
pub(crate) fn calls_pool_method(tokens: &[Token]) -> bool {
    let mut found = false;
    walk(tokens, &mut |list, i| {
        let name = &*list[i].text;
        if text_at(list, i.wrapping_sub(1)) != "." || !(is_pool_method(name) || name == "join") {
            return;
        }
        let Some(call) = list.get(i + 1).filter(|next| next.is("(")) else {
            found |= text_at(list, i + 1) == "::";
            return;
        };
        let arguments = split_expressions(call.inner());
        let is_job = |argument: &&[Token]| {
            matches!(text_at(argument, 0), "move" | "async") || closure_bar(argument, 0).is_some()
        };
        found |= match name {
            "spawn" => !arguments.is_empty(),
            "join" => arguments.len() == 2,
            _ => arguments.first().is_some_and(is_job),
        };
    });
    found
}

/// Whether the tokens spell the type of a closure, a function pointer or a trait object that can
/// run any code.
pub(crate) fn has_callback_type(tokens: &[Token]) -> bool {
    let mut found = false;
    walk(tokens, &mut |list, i| {
        found |= match &*list[i].text {
            "fn" | "Fn" | "FnMut" | "FnOnce" | "AsyncFn" | "AsyncFnMut" | "AsyncFnOnce" => {
                text_at(list, i + 1) == "("
            }
            "dyn" => !object_traits(list, i).iter().all(|t| is_data_trait(t.last())),
            "BoxFuture" | "LocalBoxFuture" | "BoxStream" | "LocalBoxStream" => true,
            _ => false,
        };
    });
    found
}

/// Whether a trait only compares, converts or prints a value.
pub(crate) fn is_data_trait(name: &str) -> bool {
    matches!(
        name,
        "Any"
            | "AsRef"
            | "Borrow"
            | "Clone"
            | "Copy"
            | "Debug"
            | "Default"
            | "Deserialize"
            | "DeserializeOwned"
            | "Display"
            | "Eq"
            | "Error"
            | "Hash"
            | "Into"
            | "Key"
            | "Ord"
            | "PartialEq"
            | "PartialOrd"
            | "Send"
            | "Serialize"
            | "Sized"
            | "Sync"
            | "ToString"
            | "Unpin"
    )
}
