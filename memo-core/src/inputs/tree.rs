//! The digest of what stands at a path: a file, a folder tree, or nothing.

use std::{
    collections::HashMap,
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
    let content = match walk.visit(path)? {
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

struct Walk<'a> {
    context: &'a Context,
    remembered: Remembered<'a>,
    /// The folders that are being walked, outermost first.
    above: Vec<FileId>,
    /// The cache roots that exist, without symlinks.
    roots: Vec<PathBuf>,
    walked: HashMap<PathBuf, Digest>,
    stamps: blake3::Hasher,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path) -> Result<Node, Error> {
        let unreadable = |cause: io::Error| Error::io("read the input", path, &cause);
        let metadata = match fs::metadata(path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Node::Absent);
            }
            found => found.map_err(unreadable)?,
        };
        if metadata.is_dir() {
            return self.folder(path, &metadata);
        }
        if !metadata.is_file() {
            return Err(unreadable(io::Error::other("it is a pipe, socket or device")));
        }
        let stamp = Stamp::of(&metadata);
        self.stamps.update(&stamp.id);
        let in_tree = !self.above.is_empty();
        self.remembered.digest(path, &stamp, in_tree).map(Node::Content).map_err(unreadable)
    }

    fn folder(&mut self, path: &Path, metadata: &Metadata) -> Result<Node, Error> {
        let unreadable = |cause: io::Error| Error::io("read the input", path, &cause);
        let mut hasher = blake3::Hasher::new_derive_key("memo folder");
        let id = platform::file_id(metadata);
        if let Some(depth) = self.above.iter().position(|above| *above == id) {
            hasher.update(&(depth as u64).to_le_bytes());
            return Ok(Node::Content(shorten(&hasher)));
        }
        let inner = !self.above.is_empty();
        if !inner {
            self.roots = self.context.left_out.iter().map(|root| resolved(root)).collect();
        }
        let real = resolved(path);
        let is_root =
            |root: &PathBuf| real == *root || real == root.join(crate::store::local::VERSION);
        if inner && self.roots.iter().any(is_root) {
            return Ok(Node::LeftOut);
        }

        // Folders that link to one another would otherwise be walked once for each way to them.
        if let Some(digest) = self.walked.get(&real) {
            return Ok(Node::Content(*digest));
        }

        let names = fs::read_dir(path).and_then(|list| list.map(|e| Ok(e?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(unreadable)?;
        names.sort();
        self.above.push(id);
        let mut is_empty = true;
        for name in names {
            let digest = match self.visit(&path.join(&name))? {
                Node::Content(digest) => digest,
                Node::Absent => Digest::default(),
                Node::LeftOut => continue,
            };
            let name = name.as_encoded_bytes();
            hasher.update(&(name.len() as u64).to_le_bytes()).update(name).update(&digest);
            is_empty = false;
        }
        self.above.pop();
        // The first store creates the folders that lead to the root; that is no change of input.
        if inner && is_empty && self.roots.iter().any(|root| root.starts_with(&real)) {
            return Ok(Node::LeftOut);
        }
        Ok(Node::Content(*self.walked.entry(real).or_insert(shorten(&hasher))))
    }
}

/// The path without symlinks, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.into(),
    })
}
