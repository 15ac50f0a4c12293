//! Estimates how long entries took to compute, and so what losing them would cost.

use std::{path::Path, time::Duration};

use crate::store::{
    entry::Opened,
    local::layout::{self, FileKind},
};

/// How many entries of a namespace a call may open.
const SAMPLE: usize = 2048;

/// The seconds that so many `entries` took, to judge by a sample of them.
pub(crate) fn seconds(sample: impl IntoIterator<Item: AsRef<Path>>, entries: f64) -> f64 {
    let (sum, count) = sample.into_iter().fold((0.0, 0_u32), |(sum, count), path| {
        let took = Opened::open(path.as_ref()).map(|opened| opened.trailer.label.took);
        (sum + took.unwrap_or_default().as_secs_f64(), count + 1)
    });
    sum * (entries / f64::from(count.max(1)))
}

/// For a namespace that may be too large to list. Keys spread evenly, so some shards stand for all.
pub(super) fn of_namespace(path: &Path) -> Duration {
    let shards = layout::shards(path);
    let (mut sample, mut listed) = (Vec::new(), 0);
    while listed < shards.len() && sample.len() < SAMPLE {
        let entries = layout::files(&shards[listed]).filter(|found| found.kind == FileKind::Entry);
        sample.extend(entries.take(SAMPLE).map(|found| found.path));
        listed += 1;
    }
    let entries = (sample.len() * shards.len()) as f64 / listed as f64;
    Duration::try_from_secs_f64(seconds(sample, entries)).unwrap_or_default()
}
