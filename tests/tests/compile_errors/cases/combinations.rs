use memo::memoize;

#[memoize(stale_if_error)]
fn never_stale() -> Result<u8, ()> {
    Ok(1)
}

#[memoize(dir = "cache")]
fn not_on_disk() {}

#[memoize(disk, max_entries = 10)]
fn not_in_memory() {}

#[memoize(batch_size = 8)]
fn no_batch() {}

#[memoize(batch = items, batch_size = 0, key = 1, controls(set))]
fn odd_batch(items: &[u8]) -> Vec<u8> {
    items.into()
}

#[memoize(batch = items, skip(items))]
fn skipped_items(items: &mut [u8]) -> Vec<u8> {
    items.into()
}

#[memoize(skip(progres), files(self))]
fn no_such_argument(progress: u8) -> u8 {
    progress
}

#[async_trait::async_trait]
trait Source {
    #[memoize(controls, skip(self))]
    async fn fetch(&self) {}
}

#[memoize(codec = png, compress)]
fn coding_without_disk() {}

fn main() {}
