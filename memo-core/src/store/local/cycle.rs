//! Finds cycles of waits that run through several processes. A waiter that holds something says
//! so in a file: what it waits for on the first line, and what it holds on the second.

use std::{fs, path::PathBuf};

use super::{Root, file, layout};
use crate::{
    platform,
    runtime::{
        self,
        clock::{Period, Time},
    },
};

pub(super) const EXTENSION: &str = "edge";
/// A waiter writes its edge again every second, so an older one is a dead process's.
const FRESH: Period = Period::millis(5000);

pub(super) struct Edge(PathBuf);

impl Edge {
    pub(super) fn new(root: &Root) -> Self {
        Self(root.state.join(format!("{}.{EXTENSION}", runtime::unique_name())))
    }

    pub(super) fn closes_cycle(&self, root: &Root, held: &[String], awaited: [String; 2]) -> bool {
        let text = format!("{}\n{}", awaited.join(" "), held.join(" "));
        let written =
            file::write_atomically(&self.0, text.as_bytes()).and_then(|()| self.0.metadata());
        let Ok(now) = written.map(|metadata| Time::modified(&metadata)) else { return false };
        let read = |path: PathBuf| {
            let edge = platform::open_stored(&path).ok()?;
            (now.since(Time::modified(&edge.metadata().ok()?)) < FRESH.get()).then_some(())?;
            String::from_utf8(file::read_at_most(&edge, 1 << 20).ok()?).ok()
        };
        let texts: Vec<_> = layout::children(&root.state)
            .filter(|(name, _)| name.ends_with(EXTENSION))
            .filter_map(|(_, child)| read(child.path()))
            .collect();
        let mut edges: Vec<_> = texts.iter().filter_map(|text| text.split_once('\n')).collect();
        let mut next: Vec<&str> = awaited.iter().map(String::as_str).collect();
        while let Some(id) = next.pop() {
            if held.iter().any(|held| held == id) {
                return true;
            }
            let onward = edges.extract_if(.., |(_, holds)| holds.split(' ').any(|held| held == id));
            next.extend(onward.flat_map(|(awaits, _)| awaits.split(' ')));
        }
        false
    }
}

impl Drop for Edge {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
