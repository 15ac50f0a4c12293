//! A key in the form in which it is stored: its name, its text up to 4 KiB, and its outline.

use std::{
    sync::mpsc::{self, SyncSender},
    thread::{self, JoinHandle},
};

use sha1::{Digest, Sha1};

use super::{
    FILES, compact,
    outline::{Node, Outline},
    text::{self, ascii},
};
use crate::store::hex;

/// How much of a key's text an entry holds.
const MAX_STORED_TEXT: usize = 4096;
/// What follows that much of a longer text, before the hash of all of it.
const CUT_MARK: &str = "... blake3:";
/// A compact key of up to this length has a text that is never cut, so it needs no outline.
const NEVER_CUT: usize = 512;
/// From this length on, a text is worth a second thread for its SHA-1.
const PARALLEL_FROM: u64 = 1 << 20;

/// A key in the form in which it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyText {
    /// The SHA-1 of the whole text, in hex. It names the entry and never decides a hit.
    pub(crate) name: String,
    /// The text; past 4 KiB, its start and a BLAKE3 digest of all of it.
    pub(crate) text: String,
    /// Only where the text of a call's key is cut.
    pub(crate) outline: Option<Outline>,
}

impl KeyText {
    /// The key that is one compact value.
    pub(crate) fn of(value: &[u8]) -> Self {
        let mut hasher = TextHasher::default();
        text::stream(value, &mut |piece| hasher.feed(piece));
        hasher.finish()
    }

    /// The key of a call: an object of the compact `values` under `names`, or the single value
    /// itself if there are no names. One extra value, if present, holds the digests of the input
    /// files.
    pub(crate) fn of_call(names: Option<&[&str]>, values: &[u8]) -> Self {
        let depth = if values.len() > NEVER_CUT { Node::MAX_DEPTH } else { 0 };
        let values: Vec<_> = compact::values(values).collect();
        let key = if let (None, [bare]) = (names, &values[..]) {
            Node::of(bare, depth)
        } else {
            let names = names.unwrap_or(&["key"]).iter().chain([&FILES]);
            let fields = names.map(|name| name.as_bytes()).zip(values);
            Node::object(fields.collect(), depth.saturating_sub(1))
        };
        let mut hasher = TextHasher::default();
        if depth == 0 {
            key.stream(&mut |piece| hasher.feed(piece));
            return hasher.finish();
        }
        let draft = key.stream_and_outline(&mut |piece| hasher.feed(piece));
        let outline = hasher.whole.is_some().then(|| draft.finish()).flatten();
        Self { outline, ..hasher.finish() }
    }

    /// The text that tells people most: the outline if there is one.
    pub(crate) fn shown(&self) -> &str {
        self.outline.as_ref().map_or(&self.text, |outline| &outline.text)
    }

    /// Whether `text` is a stored text that was cut, or the end of one.
    pub(crate) fn is_cut(text: &str) -> bool {
        let is_hash = |hash: &str| hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        text.rsplit_once(CUT_MARK).is_some_and(|(_, hash)| is_hash(hash))
    }

    /// The entry name for a stored key text. None if the text was truncated.
    pub(crate) fn name_of(text: &str) -> Option<String> {
        (text.len() <= MAX_STORED_TEXT).then(|| hex(&Sha1::digest(text)))
    }

    pub(crate) fn signature(&self) -> String {
        self.name[..16].into()
    }
}

#[derive(Default)]
struct TextHasher {
    /// As much of the text as is stored.
    start: Vec<u8>,
    name: Sha1,
    /// The hash of a text that is too long to store.
    whole: Option<Box<blake3::Hasher>>,
    /// Once it runs, it has taken over `name`.
    helper: Option<Sha1Thread>,
}

impl TextHasher {
    fn feed(&mut self, piece: &[u8]) {
        match &self.helper {
            Some(helper) => helper.feed(piece),
            None => self.name.update(piece),
        }
        let (stored, rest) = piece.split_at(piece.len().min(MAX_STORED_TEXT - self.start.len()));
        self.start.extend_from_slice(stored);
        if rest.is_empty() {
            return;
        }
        let whole = self.whole.get_or_insert_with(|| {
            let mut whole = Box::new(blake3::Hasher::new());
            whole.update(&self.start);
            whole
        });
        let was_short = whole.count() < PARALLEL_FROM;
        if whole.update(rest).count() >= PARALLEL_FROM && was_short {
            self.helper = Sha1Thread::start(self.name.clone());
        }
    }

    fn finish(self) -> KeyText {
        let mut text = ascii(self.start);
        if let Some(whole) = self.whole {
            text.extend([CUT_MARK, &whole.finalize().to_hex()]);
        }
        let name = self.helper.map_or(self.name, Sha1Thread::finish);
        KeyText { name: hex(&name.finalize()), text, outline: None }
    }
}

/// Continues a SHA-1 on another thread. Without the processor's SHA instructions, that hash takes
/// about as long as everything else that is done for a key.
struct Sha1Thread {
    pieces: SyncSender<Vec<u8>>,
    thread: JoinHandle<Sha1>,
}

impl Sha1Thread {
    /// None if there is only one processor, or the system allows no more threads.
    fn start(mut hasher: Sha1) -> Option<Self> {
        thread::available_parallelism().ok().filter(|count| count.get() > 1)?;
        let (pieces, queue) = mpsc::sync_channel::<Vec<u8>>(16);
        let hash = move || {
            queue.iter().for_each(|piece| hasher.update(piece));
            hasher
        };
        let thread = thread::Builder::new().name("memo-key".into()).spawn(hash).ok()?;
        Some(Self { pieces, thread })
    }

    fn feed(&self, piece: &[u8]) {
        self.pieces.send(piece.into()).expect("the thread runs until the sender is dropped");
    }

    fn finish(self) -> Sha1 {
        drop(self.pieces);
        self.thread.join().expect("hashing does not panic")
    }
}
