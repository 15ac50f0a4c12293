//! The digest of what stands at a path: a file, a folder tree, or nothing.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use super::{
    Context,
    remembered::{Digest, Remembered, Stamp, shorten},
};
use crate::{
    Error,
    platform::{self, FileId},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Seen {
    /// None if nothing is there.
    pub(super) content: Option<Digest>,
    /// Covers every file's stamp, so it also shows a change that was undone.
    stamps: Digest,
}

pub(super) fn look(path: &Path, context: &Context) -> Result<Seen, Error> {
    let mut walk = Walk {
        context,
        remembered: Remembered::new(path, context),
        above: Vec::new(),
        roots: Vec::new(),
        walked: HashMap::new(),
        stamps: blake3::Hasher::new(),
    };
    let content = match walk.digest(path)? {
        Node::Content(digest) => Some(digest),
        Node::Absent | Node::LeftOut => None,
    };
    walk.remembered.save();
    Ok(Seen { content, stamps: shorten(&walk.stamps) })
}

enum Node {
    Content(Digest),
    Absent,
    LeftOut,
}

/// A folder whose entries are being hashed.
struct OpenFolder {
    id: FileId,
    /// Its name in the folder above.
    name: OsString,
    /// The path by which its entries are read.
    path: PathBuf,
    real: PathBuf,
    /// The entries that are still to come, last first.
    remaining: Vec<OsString>,
    hasher: blake3::Hasher,
    is_empty: bool,
}

impl OpenFolder {
    fn add(&mut self, name: &OsStr, node: Node) {
        let digest = match node {
            Node::Content(digest) => digest,
            Node::Absent => Digest::default(),
            Node::LeftOut => return,
        };
        let name = name.as_encoded_bytes();
        self.hasher.update(&(name.len() as u64).to_le_bytes()).update(name).update(&digest);
        self.is_empty = false;
    }
}

struct Walk<'a> {
    context: &'a Context,
    remembered: Remembered<'a>,
    /// The folders that are being walked, outermost first.
    above: Vec<OpenFolder>,
    /// The cache roots that exist, without symlinks.
    roots: Vec<PathBuf>,
    /// The digest of each finished folder, by its real path.
    walked: HashMap<PathBuf, Digest>,
    stamps: blake3::Hasher,
}

impl Walk<'_> {
    /// This is a loop and not a recursion, because symlinks can make a tree of any depth.
    fn digest(&mut self, top: &Path) -> Result<Node, Error> {
        let (mut name, mut node) = (OsString::new(), self.visit(top)?);
        while let Some(folder) = self.above.last_mut() {
            if let Some(node) = node {
                folder.add(&name, node);
            }
            (name, node) = match folder.remaining.pop() {
                Some(next) => {
                    let path = folder.path.join(&next);
                    (next, self.visit(&path)?)
                }
                None => self.above.pop().map(|folder| self.close(folder)).unwrap_or_default(),
            };
        }
        Ok(node.unwrap_or(Node::Absent))
    }

    /// Returns what is at `path`, or `None` after opening the folder that is there.
    fn visit(&mut self, path: &Path) -> Result<Option<Node>, Error> {
        let unreadable = |cause: io::Error| Error::io("read the input", path, &cause);
        let metadata = match fs::metadata(path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Some(Node::Absent));
            }
            found => found.map_err(unreadable)?,
        };
        if metadata.is_dir() {
            return self.open(path, &metadata);
        }
        if !metadata.is_file() {
            return Err(unreadable(io::Error::other("it is a pipe, socket or device")));
        }
        let stamp = Stamp::of(&metadata);
        self.stamps.update(&stamp.id);
        let in_tree = !self.above.is_empty();
        let digest = self.remembered.digest(path, &stamp, in_tree).map_err(unreadable)?;
        Ok(Some(Node::Content(digest)))
    }

    /// Opens a folder and returns `None`, unless it needs no walk.
    fn open(&mut self, path: &Path, metadata: &Metadata) -> Result<Option<Node>, Error> {
        let unreadable = |cause: io::Error| Error::io("read the input", path, &cause);
        let mut hasher = blake3::Hasher::new_derive_key("memo folder");
        let id = platform::file_id(metadata);
        if let Some(depth) = self.above.iter().position(|above| above.id == id) {
            hasher.update(&(depth as u64).to_le_bytes());
            return Ok(Some(Node::Content(shorten(&hasher))));
        }
        let inner = !self.above.is_empty();
        if !inner {
            self.roots = self.context.left_out.iter().map(|root| resolved(root)).collect();
        }
        let real = resolved(path);
        let is_root = |root: &PathBuf| real == *root || real == root.join(crate::store::VERSION);
        if inner && self.roots.iter().any(is_root) {
            return Ok(Some(Node::LeftOut));
        }

        // Folders that link to one another would otherwise be walked once for each way to them.
        if let Some(digest) = self.walked.get(&real) {
            return Ok(Some(Node::Content(*digest)));
        }

        let names = fs::read_dir(path).and_then(|list| list.map(|e| Ok(e?.file_name())).collect());
        let mut remaining: Vec<_> = names.map_err(unreadable)?;
        remaining.sort_by(|a, b| b.cmp(a));
        let name = path.file_name().unwrap_or_default().into();
        // The system resolves only about 40 symlinks in one path, so they must not add up.
        let path = if inner && path.is_symlink() { real.clone() } else { path.into() };
        self.above.push(OpenFolder { id, name, path, real, remaining, hasher, is_empty: true });
        Ok(None)
    }

    /// Returns the name and the digest of a folder whose entries are all hashed.
    fn close(&mut self, folder: OpenFolder) -> (OsString, Option<Node>) {
        let OpenFolder { name, real, hasher, is_empty, .. } = folder;
        let inner = !self.above.is_empty();
        // The first store creates the folders that lead to the root; that is no change of input.
        if inner && is_empty && self.roots.iter().any(|root| root.starts_with(&real)) {
            return (name, Some(Node::LeftOut));
        }
        (name, Some(Node::Content(*self.walked.entry(real).or_insert(shorten(&hasher)))))
    }
}

/// The path without symlinks, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.into(),
    })
}
