//! The names of the images below a folder.
//!
//! Names are bytes, since a file system need not use UTF-8. Their order as bytes is the order in which
//! Python sorts them as text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};
use sourcebook_core::plugin::storage::Location;

use crate::scan::names::push_text;

/// The folders in the order of their paths. Every folder is there, even if it holds no image.
#[derive(Default, Deserialize, PartialEq, Serialize)]
pub(super) struct Listing {
    pub(super) folders: Vec<Folder>,
}

/// The images directly in one folder, in the order of their names.
#[derive(Default, Deserialize, PartialEq, Serialize)]
pub(super) struct Folder {
    /// Its path from the source's folder, which is empty for that one itself.
    pub(super) path: Vec<u8>,
    /// The names, one after another, and where each ends.
    names: Vec<u8>,
    ends: Vec<usize>,
}

impl Listing {
    pub(super) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for folder in &self.folders {
            hasher.update(&folder.path);
            hasher.update(b"\0");
            hasher.update(&folder.names);
            hasher.update(&(folder.len() as u64).to_le_bytes());
        }
        hasher.finalize()
    }
}

impl Folder {
    /// Adds a name. [`sorted`](Self::sorted) must follow the last.
    pub(super) fn push(&mut self, name: &[u8]) {
        self.names.extend_from_slice(name);
        self.ends.push(self.names.len());
    }

    /// The same images in order, as the folder at `path`.
    pub(super) fn sorted(&self, path: Vec<u8>) -> Self {
        let mut order = Vec::from_iter(self.names());
        order.sort_unstable();
        let names = Vec::with_capacity(self.names.len());
        let mut sorted = Self { path, names, ends: Vec::with_capacity(self.len()) };
        order.into_iter().for_each(|name| sorted.push(name));
        sorted
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A damaged index gives an empty name.
    pub(super) fn name(&self, position: usize) -> &[u8] {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.names.get(start..self.ends[position]).unwrap_or_default()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|position| self.name(position))
    }

    /// An image's path from the source's folder.
    pub(super) fn path_of(&self, position: usize) -> Vec<u8> {
        join(&self.path, self.name(position))
    }
}

pub(super) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

pub(super) fn locate(root: &Location, path: &[u8]) -> Location {
    if path.is_empty() { root.clone() } else { root.child(OsStr::from_bytes(path)) }
}

/// A name or a path as text, with escapes for the bytes that are not UTF-8.
pub(super) fn text_of(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    push_text(&mut text, bytes);
    text
}

/// Whether a file is an image, and not the resource fork that macOS stores beside one.
pub(super) fn is_image(name: &[u8]) -> bool {
    crate::scan::names::is_image(name) && !name.starts_with(b"._")
}

/// Whether a folder is left behind by a tool, as `.ipynb_checkpoints` is.
pub(super) fn is_hidden_folder(name: &[u8]) -> bool {
    name.starts_with(b".") || name == b"__MACOSX"
}
