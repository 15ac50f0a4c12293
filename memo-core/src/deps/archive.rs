//! A call's outputs as one attachment, for `restore`: the length of a manifest, the manifest, and
//! then the content of each file that the call wrote.
//!
//! As with a build, a restore writes only what the call wrote, removes nothing, and follows no
//! symlink. Where that cannot give what the body left, it writes nothing.

use std::{
    collections::BTreeMap,
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    attachments::Attachments,
    dependency::{Dependency, Subject},
    digests::{self, Digest, shorten},
    filter::{Filter, StoredPath},
    record, tree,
};
use crate::{
    Error, platform,
    staging::{self, Staging},
    store::entry::{Codec, Payload},
};

/// The mode bits that a restore may set: never setuid or setgid, since others may write entries.
const PERMISSIONS: u32 = 0o777;

#[derive(Serialize, Deserialize)]
enum Node {
    Folder {
        mode: u32,
    },
    /// Without an `offset`, the call did not write the file, so a restore must find it in place.
    File {
        digest: Digest,
        len: u64,
        mode: u32,
        offset: Option<u64>,
    },
    Symlink {
        target: StoredPath,
    },
}

/// For each output: what is at and below it, by relative path.
type Manifest = Vec<(Subject, Vec<(StoredPath, Node)>)>;

/// What is at and below `top`, outermost first, without following symlinks.
pub(super) fn list(top: &Path) -> io::Result<BTreeMap<PathBuf, Metadata>> {
    let (mut found, mut next) = (BTreeMap::new(), vec![PathBuf::new()]);
    while let Some(path) = next.pop() {
        let metadata = match within(top, &path).symlink_metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            found => found?,
        };
        for child in metadata
            .is_dir()
            .then(|| fs::read_dir(within(top, &path)))
            .transpose()?
            .into_iter()
            .flatten()
        {
            let name = child?.file_name();
            next.extend((!staging::is_staged(&name)).then(|| path.join(name)));
        }
        found.insert(path, metadata);
    }
    Ok(found)
}

/// Unlike `join`, it adds no slash for an empty path.
pub(super) fn within(top: &Path, path: &Path) -> PathBuf {
    top.components().chain(path.components()).collect()
}

/// Copies `len` bytes, and fails unless they have this digest.
fn copy(from: &mut dyn Read, to: &mut dyn Write, len: u64, digest: &Digest) -> io::Result<()> {
    let (mut from, mut hasher, mut piece) =
        (from.take(len), blake3::Hasher::new(), vec![0; 1 << 16]);
    while let len @ 1.. = from.read(&mut piece)? {
        hasher.update(&piece[..len]);
        to.write_all(&piece[..len])?;
    }
    (shorten(&hasher) == *digest)
        .then_some(())
        .ok_or_else(|| io::Error::other("an output changed while it was copied"))
}

/// Stores the outputs, and returns the attachment's digest. `is_own` says which files the call wrote.
pub(super) fn store(
    attachments: &Attachments,
    outputs: &[Arc<Dependency>],
    own: &Filter,
    is_own: impl Fn(&Path, &Metadata) -> bool,
) -> Result<Digest, Error> {
    let (mut manifest, mut files, mut end) = (Manifest::new(), Vec::new(), 0);
    for output in outputs {
        let Some(top) = output.subject.path(own).map(tree::absolute) else { continue };
        let mut node = |path: &Path, metadata: Metadata| -> Result<Node, Error> {
            let (place, mode, len) =
                (within(&top, path), platform::mode(&metadata) & PERMISSIONS, metadata.len());
            if metadata.is_symlink() {
                let target =
                    fs::read_link(&place).map_err(|cause| Error::io("read", &place, &cause))?;
                return Ok(Node::Symlink { target: StoredPath(target) });
            } else if metadata.is_dir() {
                return Ok(Node::Folder { mode });
            }
            let digest = tree::file_digest(&place)?;
            let offset = is_own(&place, &metadata).then_some(end);
            if offset.is_some() {
                end += len;
                files.push((place, len, digest));
            }
            Ok(Node::File { digest, len, mode, offset })
        };
        let listed = list(&top).map_err(|cause| Error::io("list", &top, &cause))?;
        let nodes = listed
            .into_iter()
            .map(|(path, metadata)| Ok((StoredPath(path.clone()), node(&path, metadata)?)));
        manifest.push((output.subject.clone(), nodes.collect::<Result<_, Error>>()?));
    }
    let manifest = record::encode(&manifest);
    let (digest, len) = (digests::of_bytes(&manifest), 8 + manifest.len() as u64 + end);
    let write = move |out: &mut dyn Write| {
        out.write_all(&(manifest.len() as u64).to_le_bytes())?;
        out.write_all(&manifest)?;
        files.iter().try_for_each(|(path, len, digest)| {
            copy(&mut platform::open_input(path)?, out, *len, digest)
        })
    };
    attachments
        .put(&digest, Codec::Archive, len, write)
        .then_some(digest)
        .ok_or_else(|| Error::new("the disk refused them"))
}

/// Puts back the outputs that differ. The error says why they cannot be.
pub(super) fn restore(
    attachments: &Attachments,
    digest: &Digest,
    differing: &[Arc<Dependency>],
    own: &Filter,
) -> Result<(), String> {
    const LOST: &str = "the stored copy was evicted or damaged";
    let Some(Payload::Open(file)) = attachments.get(digest).map(|entry| entry.payload) else {
        return Err(LOST.into());
    };
    let (manifest, start) = read_manifest(&file, digest).ok_or(LOST)?;
    let mut staging = Staging::default();
    for output in differing {
        let nodes =
            manifest.iter().find(|(subject, _)| *subject == output.subject).map(|(_, nodes)| nodes);
        let (nodes, top) = nodes.zip(output.subject.path(own)).ok_or(LOST)?;
        stage(&mut staging, &tree::absolute(top), nodes, &file, start)
            .map_err(|error| error.to_string())?;
    }
    staging.commit().map_err(|error| error.to_string())
}

/// The manifest, and where the files' content starts.
fn read_manifest(mut file: &File, digest: &Digest) -> Option<(Manifest, u64)> {
    let (mut len, mut bytes) = ([0; 8], Vec::new());
    file.rewind().and_then(|()| file.read_exact(&mut len)).ok()?;
    file.take(u64::from_le_bytes(len)).read_to_end(&mut bytes).ok()?;
    Some((
        record::decode(&bytes).filter(|_| digests::of_bytes(&bytes) == *digest)?,
        8 + bytes.len() as u64,
    ))
}

fn stage(
    staging: &mut Staging,
    top: &Path,
    nodes: &[(StoredPath, Node)],
    mut archive: &File,
    start: u64,
) -> Result<(), Error> {
    let refuse = |path: &Path, why: &str| {
        Err(Error::new(format_args!("{} {why}", within(top, path).display())))
    };
    let present = list(top).map_err(|cause| Error::io("list", top, &cause))?;
    let wanted: BTreeMap<_, _> =
        nodes.iter().map(|(path, node)| (path.0.as_path(), node)).collect();
    if let Some(stray) = present.keys().find(|path| !wanted.contains_key(path.as_path())) {
        return refuse(stray, "is there, and the body did not leave it");
    }
    for (&path, &node) in &wanted {
        let is_in_folder = path
            .parent()
            .is_none_or(|parent| matches!(wanted.get(parent), Some(Node::Folder { .. })));
        if !is_in_folder || !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return refuse(path, "is no place among the outputs");
        }
        let (place, found) = (within(top, path), present.get(path));
        match (node, found) {
            (Node::Folder { .. }, Some(found)) if found.is_dir() => {}
            (Node::Folder { mode }, None) => staging.add_folder(place, Some(mode & PERMISSIONS))?,
            (Node::Symlink { target }, Some(_))
                if fs::read_link(&place).is_ok_and(|own| own == target.0) => {}
            (Node::Symlink { target }, None) => {
                staging.add_file(place, |path| platform::symlink(&target.0, path))?
            }
            (&Node::File { digest, len, mode, offset }, _)
                if found.is_none_or(Metadata::is_file) =>
            {
                let has_mode = |found: &Metadata| platform::mode(found) & PERMISSIONS == mode;
                if found.is_some_and(|found| {
                    (has_mode(found) || offset.is_none()) && tree::file_digest(&place) == Ok(digest)
                }) {
                    continue;
                }
                let Some(offset) = offset else {
                    return refuse(path, "differs, and the body did not write it");
                };
                staging.add_file(place, |path| {
                    platform::check_file_size(len)?;
                    let mut file = platform::create_private_file(path)?;
                    archive.seek(SeekFrom::Start(start.saturating_add(offset)))?;
                    copy(&mut archive, &mut file, len, &digest)?;
                    platform::set_mode(path, mode & PERMISSIONS)?;
                    staging::close_everywhere(file, path);
                    Ok(())
                })?;
            }
            _ => return refuse(path, "is of another kind than the body left"),
        }
    }
    Ok(())
}
