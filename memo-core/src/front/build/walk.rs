//! Lists a folder tree, following symlinks.
//!
//! A file is listed under every name that symlinks to folders give it. Where folders link to one
//! another densely, the number of such names is exponential. The walk notices that early, and
//! then gives each folder only one name. Either way, each folder is read once.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    ffi::OsString,
    fs::{self, DirEntry},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use super::listing::{FolderStamp, Listing, Node, Route, Stamp, Target, is_off_limits};
use crate::{Error, staging::STAGED};

/// A tree is dense if one symlink is followed this many times more than there are symlinks.
const MAX_EXTRA_FOLLOWS: usize = 256;
/// A tree is also dense if a name has more symlinks in it than Linux resolves.
const MAX_LINK_DEPTH: usize = 40;

/// `left_out` is the key log, which must not count in the key that it describes.
pub(super) fn list(folder: &Path, left_out: Option<&Path>) -> Result<Listing, Error> {
    let real = fs::canonicalize(folder).map_err(|cause| unlistable(folder, &cause))?;
    let listing = Listing { folder: real.clone(), ..Listing::default() };
    let mut walk =
        Walk { listing, contents: HashMap::new(), follows: HashMap::new(), visits: Vec::new() };
    let top = Visit { name: PathBuf::new(), real, route: Route::Direct, link: None, link_depth: 0 };
    if !walk.under_every_name(top.clone(), &mut Vec::new())? {
        walk.visits.clear();
        walk.each_folder_once(top)?;
    }
    let mut listing = walk.finish();
    let left_out = left_out.and_then(|path| fs::canonicalize(path).ok());
    if let Some(path) = left_out.as_ref().and_then(|p| p.strip_prefix(&listing.folder).ok()) {
        listing.files.remove(path);
    }
    Ok(listing)
}

/// A folder under one of its names.
#[derive(Clone)]
struct Visit {
    /// Its relative path in the listing.
    name: PathBuf,
    real: PathBuf,
    route: Route,
    /// The real place of the symlink that names it, if one does.
    link: Option<PathBuf>,
    /// The number of symlinks in `name`.
    link_depth: usize,
}

struct Walk {
    listing: Listing,
    /// By the folder's real path.
    contents: HashMap<PathBuf, Contents>,
    /// How often each symlink to a folder was followed.
    follows: HashMap<PathBuf, usize>,
    /// Each folder comes before those in it.
    visits: Vec<Visit>,
}

impl Walk {
    /// Returns false, with the walk unfinished, if the tree is dense. `above` has the real paths
    /// of the folders that lead here; a symlink back to one of them is not followed.
    fn under_every_name(&mut self, visit: Visit, above: &mut Vec<PathBuf>) -> Result<bool, Error> {
        if above.contains(&visit.real) {
            return Ok(true);
        }
        if let Some(link) = &visit.link {
            let allowed = self.follows.len() + MAX_EXTRA_FOLLOWS;
            let follows = self.follows.entry(link.clone()).or_default();
            *follows += 1;
            if *follows > allowed || visit.link_depth > MAX_LINK_DEPTH {
                return Ok(false);
            }
        }
        above.push(visit.real.clone());
        for inner in self.enter(visit)? {
            if !self.under_every_name(inner, above)? {
                return Ok(false);
            }
        }
        above.pop();
        Ok(true)
    }

    /// Visits each folder under a name with the fewest symlinks in it.
    fn each_folder_once(&mut self, top: Visit) -> Result<(), Error> {
        let (mut queue, mut names) = (VecDeque::from([top]), HashMap::<_, PathBuf>::new());
        while let Some(visit) = queue.pop_front() {
            if let Some(name) = names.get(&visit.real) {
                self.listing.unfollowed.insert(visit.name, name.clone());
                continue;
            }
            names.insert(visit.real.clone(), visit.name.clone());
            for inner in self.enter(visit)? {
                match inner.link {
                    Some(_) => queue.push_back(inner),
                    None => queue.push_front(inner),
                }
            }
        }
        Ok(())
    }

    /// Records a visit, and returns the visits to the folders that are in that one.
    fn enter(&mut self, visit: Visit) -> Result<Vec<Visit>, Error> {
        if !self.contents.contains_key(&visit.real) {
            self.contents.insert(visit.real.clone(), Contents::read(&visit.real)?);
        }
        let inner = self.contents[&visit.real].subfolders.iter().map(|(name, real)| {
            let link = Some(visit.real.join(name)).filter(|place| place != real);
            let route = match visit.route {
                Route::Direct if link.is_none() => Route::Direct,
                _ if real.starts_with(&self.listing.folder) => Route::Alias,
                _ => Route::Outside,
            };
            let link_depth = visit.link_depth + usize::from(link.is_some());
            Visit { name: visit.name.join(name), real: real.clone(), route, link, link_depth }
        });
        let inner = inner.collect();
        self.visits.push(visit);
        Ok(inner)
    }

    fn finish(self) -> Listing {
        let Self { mut listing, contents, visits, .. } = self;
        for Visit { name: folder, real, route, .. } in visits {
            let contents = &contents[&real];
            for &(ref name, target, link) in &contents.files {
                listing.files.insert(folder.join(name), Node { target, link, route });
            }
            if route == Route::Direct {
                let folders = contents.folders.iter().map(|(name, it)| (folder.join(name), *it));
                listing.folders.extend(folders);
            }
            // These folders would otherwise pass for empty ones that the build made.
            if contents.has_hidden_folder {
                folder.ancestors().for_each(|name| _ = listing.folders.remove(name));
            }
        }
        listing
    }
}

/// The entries of one folder.
#[derive(Default)]
struct Contents {
    /// Each file and symlink: its name, what it leads to, and a symlink's own stamp.
    files: Vec<(OsString, Target, Option<Stamp>)>,
    folders: Vec<(OsString, FolderStamp)>,
    /// The name and real path of each folder and each symlink to one. They are sorted, so that
    /// equal trees are walked alike.
    subfolders: BTreeMap<OsString, PathBuf>,
    /// Whether it holds a repository or a cache root.
    has_hidden_folder: bool,
}

impl Contents {
    fn read(folder: &Path) -> Result<Self, Error> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut contents = Self::default();
        for entry in entries.map_err(|cause| unlistable(folder, &cause))? {
            if !is_off_limits(&entry.path()) {
                contents.add(&entry)?;
            } else if !entry.file_name().as_encoded_bytes().starts_with(STAGED.as_bytes()) {
                contents.has_hidden_folder = true;
            }
        }
        Ok(contents)
    }

    fn add(&mut self, entry: &DirEntry) -> Result<(), Error> {
        let (path, name) = (entry.path(), entry.file_name());
        let own = match entry.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            own => own.map_err(|cause| Error::io("read", &path, &cause))?,
        };
        if own.is_dir() {
            self.folders.push((name.clone(), FolderStamp::of(&own)));
            self.subfolders.insert(name, path);
            return Ok(());
        }
        let link = own.is_symlink().then(|| Stamp::of(&own));
        let target = match if link.is_some() { fs::metadata(&path) } else { Ok(own) } {
            Ok(metadata) if metadata.is_file() => Target::File(Stamp::of(&metadata)),
            Ok(metadata) if metadata.is_dir() => Target::Folder,
            Ok(_) => Target::Special,
            Err(_) => Target::Nothing,
        };
        if matches!(target, Target::Folder) {
            let real = fs::canonicalize(&path).map_err(|cause| unlistable(&path, &cause))?;
            self.subfolders.insert(name.clone(), real);
        }
        self.files.push((name, target, link));
        Ok(())
    }
}

fn unlistable(folder: &Path, cause: &io::Error) -> Error {
    Error::io("list the folder", folder, cause)
}
