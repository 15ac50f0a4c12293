//! The digest by which a `Hashed` value counts: taking it, and knowing when it may be kept.

use std::{
    cell::{Cell, RefCell},
    path::PathBuf,
    sync::OnceLock,
};

use serde::{Deserialize, Serialize, Serializer, ser};

use super::{
    Writer,
    collection::TypeName,
    hashed::Pass,
    keyed::WithFiles,
    serializer::{Encoder, MAX_DEPTH, Sink, too_deep},
    text,
};
use crate::{Error, store::hex};

/// Parts of the names of types whose content can change behind a shared reference.
const MUTABLE_TYPES: &[&str] = &[
    "Cell<",
    "Mutex<",
    "RwLock<",
    "OnceLock<",
    "::Weak<",
    "::atomic::",
    "portable_atomic::",
    "atomic_float::",
    "arc_swap::",
    "crossbeam_skiplist::",
    "dashmap::",
    "flurry::",
    "papaya::",
    "scc::",
];

/// `blake3:` and the first 16 bytes of the hash of a value's key text, in hex.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Digest(String);

/// A value as it counts in a key.
struct Digested {
    digest: Digest,
    /// The paths of its `#[memo(file)]` fields, whose content is looked at anew for each key.
    files: Vec<PathBuf>,
    is_mutable: bool,
}

/// Where a value's digest is kept. It holds `None` once the value has proved mutable, or has
/// failed to serialize; the digest is then taken for each key.
#[derive(Default)]
pub(super) struct DigestCell(OnceLock<Option<Digested>>);

thread_local! {
    /// The addresses of the cells whose values this thread is serializing, outermost first.
    static OPEN_CELLS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

impl DigestCell {
    pub(super) fn known(digest: Digest) -> Self {
        Self(Some(Digested { digest, files: Vec::new(), is_mutable: false }).into())
    }

    /// Writes what stands for `value` in a key.
    #[inline]
    pub(super) fn write_key<S: Serializer>(
        &self,
        value: &impl Serialize,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        self.with(value, |digested| match digested.map_err(ser::Error::custom)? {
            Digested { digest, files, is_mutable: false } if files.is_empty() => {
                digest.serialize(serializer)
            }
            // The `Cell` shows a `Hashed` around this one that its value is mutable too.
            Digested { digest, files, is_mutable: true } => serializer
                .serialize_newtype_struct("", &WithFiles(files.clone(), Cell::new(digest))),
            Digested { digest, files, .. } => {
                WithFiles(files.clone(), digest).serialize(serializer)
            }
        })
    }

    /// The digest, if it is all that a key needs of `value`, now and later.
    pub(super) fn storable(&self, value: &impl Serialize) -> Option<Digest> {
        self.with(value, |digested| {
            let whole = digested.ok().filter(|it| !it.is_mutable && it.files.is_empty());
            whole.map(|it| it.digest.clone())
        })
    }

    #[inline]
    fn with<R>(
        &self,
        value: &impl Serialize,
        read: impl FnOnce(Result<&Digested, Error>) -> R,
    ) -> R {
        match self.0.get() {
            Some(Some(kept)) => read(Ok(kept)),
            _ => match self.take(&|| Digested::of(value)) {
                Ok(fresh) => {
                    let kept = self.0.get().and_then(Option::as_ref);
                    read(Ok(kept.or(fresh.as_ref()).expect("a digest is kept or returned")))
                }
                Err(error) => read(Err(error)),
            },
        }
    }

    /// Takes the digest, and either keeps it or returns it. Other threads wait meanwhile.
    #[cold]
    fn take(
        &self,
        digest: &dyn Fn() -> Result<Digested, Error>,
    ) -> Result<Option<Digested>, Error> {
        let _open = OpenCell::new(self)?;
        let mut unkept = None;
        let kept = self.0.get_or_init(|| match digest() {
            Ok(digested) if !digested.is_mutable => Some(digested),
            outcome => {
                unkept = Some(outcome);
                None
            }
        });
        if kept.is_some() { Ok(None) } else { unkept.unwrap_or_else(digest).map(Some) }
    }
}

/// Marks a cell as in use on this thread, so that a cycle or a very long chain of `Hashed` values
/// is an error, and neither a deadlock nor a stack overflow.
struct OpenCell;

impl OpenCell {
    fn new(cell: &DigestCell) -> Result<Self, Error> {
        let address = std::ptr::from_ref(cell).addr();
        OPEN_CELLS.with_borrow_mut(|open| {
            if open.len() == usize::from(MAX_DEPTH) || open.contains(&address) {
                return Err(too_deep());
            }
            open.push(address);
            Ok(Self)
        })
    }
}

impl Drop for OpenCell {
    fn drop(&mut self) {
        OPEN_CELLS.with_borrow_mut(Vec::pop);
    }
}

impl Digested {
    fn of(value: &impl Serialize) -> Result<Self, Error> {
        let mut sink = Inspector {
            writer: Writer::new(),
            files: Vec::new(),
            is_mutable: false,
            checked_types: [0; _],
        };
        Pass::None.run(|| Encoder::encode(&mut sink, value))?;
        let mut hasher = blake3::Hasher::new();
        text::stream(&sink.writer.take()?.0, &mut |piece| _ = hasher.update(piece));
        let digest = Digest(format!("blake3:{}", hex(&hasher.finalize().as_bytes()[..16])));
        Ok(Self { digest, files: sink.files, is_mutable: sink.is_mutable })
    }
}

/// A `Writer` that also notes what a digest of the text cannot stand for.
pub(super) struct Inspector {
    writer: Writer,
    files: Vec<PathBuf>,
    is_mutable: bool,
    /// A direct-mapped cache of the addresses of the `TypeName`s that were checked.
    checked_types: [usize; 251],
}

impl Inspector {
    #[cold]
    fn check(&mut self, name: &str) {
        self.is_mutable |= MUTABLE_TYPES.iter().any(|part| name.contains(part));
    }
}

impl Sink for Inspector {
    type Error = Error;

    #[inline]
    fn token(&mut self, first: u64, len: usize, rest: &[u8]) -> Result<(), Error> {
        self.writer.token(first, len, rest)
    }

    #[inline]
    fn counted(&mut self, tag: u8, bytes: &[u8]) -> Result<(), Error> {
        self.writer.counted(tag, bytes)
    }

    fn writer(&mut self) -> Result<&mut Writer, Error> {
        Ok(&mut self.writer)
    }

    fn note_file(&mut self, path: PathBuf) {
        self.files.push(path);
    }

    #[inline]
    fn note_type(&mut self, name: TypeName) {
        let address = name as usize;
        let slot = address % self.checked_types.len();
        if std::mem::replace(&mut self.checked_types[slot], address) != address {
            self.check(name());
        }
    }
}
