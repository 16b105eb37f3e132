//! Lists the images that a path names. The folders of one level are listed on all cores, and no file is
//! opened.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{Kind, Location, Storage};
use sourcebook_core::{Error, ErrorKind, Result};

use super::listing::{Folder, Listing, is_hidden_folder, is_image, join, locate};

const MAX_DEPTH: usize = 64;

/// A listing, and what it leaves out.
#[derive(Default)]
pub(super) struct Walk {
    pub(super) listing: Listing,
    /// How many files are no images.
    pub(super) skipped: usize,
    /// The paths of the hidden folders that hold images.
    pub(super) hidden: Vec<Vec<u8>>,
    /// An error for each image and each folder that cannot be reached.
    pub(super) broken_links: Vec<Error>,
    pub(super) unreadable_folders: Vec<Error>,
}

pub(super) struct Walker<'a> {
    pub(super) storage: &'a Storage,
    pub(super) root: &'a Location,
    /// Whether the folders in the root are listed too.
    pub(super) descends: bool,
}

impl Walker<'_> {
    /// `named` is the root itself, or files and folders below it.
    pub(super) fn walk(&self, named: &[Location]) -> Result<Walk> {
        let mut whole = Walk::default();
        let mut level = self.add_named_files(named, &mut whole)?;
        for depth in 0.. {
            match level.first() {
                None => break,
                Some(path) if depth > MAX_DEPTH => {
                    let cause = format!("it lies more than {MAX_DEPTH} folders deep");
                    return Err(
                        Error::new(ErrorKind::TooLarge, cause).in_file(locate(self.root, path))
                    );
                }
                Some(_) => {}
            }
            let list = |path: Vec<u8>| self.list(path, depth == 0);
            let listed = parallel::map_io(self.root.is_remote(), std::mem::take(&mut level), list)?;
            for (part, inner) in listed {
                whole.listing.folders.extend(part.listing.folders);
                whole.skipped += part.skipped;
                whole.hidden.extend(part.hidden);
                whole.broken_links.extend(part.broken_links);
                whole.unreadable_folders.extend(part.unreadable_folders);
                level.extend(inner);
            }
        }
        whole.listing.folders.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(whole)
    }

    /// Adds the files among `named`, and returns the paths of the folders.
    fn add_named_files(&self, named: &[Location], whole: &mut Walk) -> Result<Vec<Vec<u8>>> {
        if named == std::slice::from_ref(self.root) {
            return Ok(vec![Vec::new()]);
        }
        let kind = |location: &Location| match location.is_remote()
            && is_image(location.name().as_bytes())
        {
            // The name is trusted, which saves a request for each.
            true => Ok(Some(Kind::File)),
            false => Ok(self.storage.kind(location)?),
        };
        let kinds = parallel::map_io(self.root.is_remote(), named, kind)?;
        let mut folders = Vec::new();
        let mut by_folder = BTreeMap::<Vec<u8>, Folder>::new();
        for (location, kind) in named.iter().zip(kinds) {
            let Some(path) = location.below(self.root) else {
                let cause = format!("it lies in no folder together with {}", named[0]);
                return Err(Error::invalid_argument(cause).in_file(location));
            };
            let path = location.unescape(&path);
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
            match kind {
                None => {
                    let cause = "there is no such file or folder";
                    return Err(Error::new(ErrorKind::NotFound, cause).in_file(location));
                }
                Some(Kind::Folder) => folders.push(path.as_bytes().to_vec()),
                _ if is_image(name.as_bytes()) => {
                    by_folder.entry(folder.into()).or_default().push(name.as_bytes());
                }
                _ => whole.skipped += 1,
            }
        }
        whole
            .listing
            .folders
            .extend(by_folder.into_iter().map(|(path, images)| images.sorted(path)));
        Ok(folders)
    }

    /// What lies directly in one folder, and the paths of the folders to list next.
    fn list(&self, path: Vec<u8>, is_named: bool) -> Result<(Walk, Vec<Vec<u8>>)> {
        let location = locate(self.root, &path);
        let mut found = Walk::default();
        let mut images = Folder::default();
        let mut inner = Vec::new();
        let listed = self.storage.list_names(&location, &mut |child| {
            let name = child.name.as_bytes();
            let link = child.is_link.then(|| location.child(child.name));
            let link = link.as_ref().and_then(Location::as_path);
            let broken = |cause| Error::invalid_data(cause).in_file(location.child(child.name));
            match child.kind {
                Kind::Folder if !self.descends => {}
                Kind::Folder if is_hidden_folder(name) => found.hidden.push(join(&path, name)),
                Kind::Folder if link.is_some_and(leads_to_own_ancestor) => {
                    found
                        .unreadable_folders
                        .push(broken("the link leads to a folder that holds it"));
                }
                Kind::Folder => inner.push(join(&path, name)),
                _ if !is_image(name) => found.skipped += 1,
                _ if link.is_some_and(|link| !link.exists()) => {
                    found.broken_links.push(broken("the link leads to no file"));
                }
                _ => images.push(name),
            }
            ControlFlow::Continue(())
        });
        match listed.map_err(Error::from) {
            Err(error) if is_named => return Err(error),
            // An object store has no empty folders, only the objects that mark them.
            Err(error) if error.kind() == ErrorKind::NotFound && location.is_remote() => {}
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                found.unreadable_folders.push(error);
            }
            other => other?,
        }
        found.hidden.retain(|path| self.has_image(path));
        found.listing.folders.push(images.sorted(path));
        inner.sort_unstable();
        Ok((found, inner))
    }

    fn has_image(&self, path: &[u8]) -> bool {
        let mut has_image = false;
        // A hidden folder is only mentioned, so it does not matter if it cannot be listed.
        let _ = self.storage.list_names(&locate(self.root, path), &mut |child| {
            has_image = is_image(child.name.as_bytes());
            if has_image { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        has_image
    }
}

/// Whether following a link to a folder would never end.
fn leads_to_own_ancestor(link: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|folder| (folder.dev(), folder.ino()));
    let target = identity(link);
    link.ancestors().skip(1).any(|ancestor| identity(ancestor) == target)
}
