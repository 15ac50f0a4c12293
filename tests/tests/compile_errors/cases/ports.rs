use memo::memoize;

#[memoize(key = "i64", convert = "{ _id }")]
fn with_convert(_id: i64) {}

#[memoize(max_size = 100)]
fn with_max_size(_id: i64) {}

#[memoize(time = 60)]
fn with_time(_id: i64) {}

#[memoize(result = true)]
fn with_result(_id: i64) {}

#[memoize(option = true)]
fn with_option(_id: i64) {}

#[memoize(result_fallback = true)]
fn with_result_fallback(_id: i64) {}

#[memoize(sync_writes = "by_key")]
fn with_sync_writes(_id: i64) {}

#[memoize(refresh = true)]
fn with_refresh(_id: i64) {}

fn main() {}
