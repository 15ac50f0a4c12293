use memo::memoize;

#[memoize(max_bytes = "1GiB")]
fn unweighed() {}

#[memoize(weigh = |_| 1)]
fn unbounded() {}

#[memoize(disk, max_bytes = "1GiB", weigh = |_| 1, idle = "1h")]
fn not_in_memory() {}

#[memoize(max_bytes = "lots", weigh = |_| 1)]
fn no_size() {}

#[memoize(max_bytes = 10, weigh = |_| 1.5_f32)]
fn no_integer() {}

#[memoize(stale_while_refresh = "1m")]
fn never_stale() {}

#[memoize(cache_none, ttl_from = |_| std::time::Duration::ZERO)]
fn none_for_ever() -> Option<u8> {
    None
}

#[memoize(cache_err = "1s")]
fn cannot_fail() {}

#[memoize(cache_err = "1s")]
fn not_clone() -> std::io::Result<()> {
    Ok(())
}

#[memoize(secret(a, b, c, missing), skip(a), namespace = b, files(c))]
fn exposed(a: u8, b: u8, c: &str) {
    let _ = (a, b, c);
}

#[memoize(secret(a), key = ())]
fn uncounted(a: u8) {
    let _ = a;
}

fn main() {}
