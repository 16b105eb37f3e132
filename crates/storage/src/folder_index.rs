//! Expands many globs in one local folder, without listing and scanning it for each.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use glob::Pattern;

use crate::glob::{MATCHING, has_wildcard};
use crate::{Error, Kind, Location, Recent, Result, Storage};

const BUDGET: usize = 64 << 20;
/// About what one name takes, with its part of the index.
const NAME_BYTES: usize = 400;
/// Building an index costs about as much as this many scans of the names.
const SCANS_BEFORE_INDEX: usize = 16;
/// The index has this many bytes from each position of each name.
const GRAM_BYTES: usize = 8;
/// Stands for both ends of a name, which cannot hold it.
const EDGE: u8 = b'/';

/// The listings of the folders that were searched last. They do not show later changes.
#[derive(Debug)]
pub struct FolderIndexes(Recent<Location, Arc<Folder>>);

impl Default for FolderIndexes {
    fn default() -> Self {
        Self(Recent::new(BUDGET))
    }
}

impl FolderIndexes {
    /// As [`Storage::glob`].
    ///
    /// # Errors
    ///
    /// Those of [`Storage::glob`].
    pub fn glob(&self, storage: &Storage, pattern: &Location) -> Result<Vec<Location>> {
        let name = pattern.name();
        let Some(folder) = pattern.parent().filter(|_| pattern.as_path().is_some()) else {
            return storage.glob(pattern);
        };
        let is_plain = has_wildcard(&name)
            && !name.contains("**")
            && storage.kind(pattern)?.is_none()
            && storage.kind(&folder)? == Some(Kind::Folder);
        if !is_plain {
            return storage.glob(pattern);
        }
        let wanted = Pattern::new(&name).map_err(|error| Error::invalid(pattern, error.msg))?;
        let listed = self.0.get_or_make(folder.clone(), || Folder::list(storage, &folder))?;
        // A glob gives its paths without `.` and doubled slashes.
        let folder = folder.with_path(std::path::PathBuf::from_iter(folder.path().components()));
        let matches = listed.candidates(&name).into_iter().filter_map(|file| {
            let name = &listed.files[file];
            wanted.matches_with(&name.to_string_lossy(), MATCHING).then(|| folder.child(name))
        });
        let mut found = Vec::from_iter(matches);
        found.sort_unstable();
        found.dedup();
        if found.is_empty() {
            return Err(Error::NoMatch { pattern: pattern.to_string() });
        }
        Ok(found)
    }
}

struct Folder {
    files: Vec<OsString>,
    scans: AtomicUsize,
    /// The bytes from each position of each name on, and the name's number, in sorted order.
    grams: OnceLock<Vec<([u8; GRAM_BYTES], u32)>>,
}

impl Folder {
    fn list(storage: &Storage, folder: &Location) -> Result<(Arc<Self>, usize)> {
        let mut files = Vec::new();
        storage.list_names(folder, &mut |child| {
            files.extend((child.kind == Kind::File).then(|| child.name.to_owned()));
            ControlFlow::Continue(())
        })?;
        let bytes = files.len() * NAME_BYTES;
        Ok((Arc::new(Self { files, scans: AtomicUsize::new(0), grams: OnceLock::new() }), bytes))
    }

    /// The numbers of the files that hold the rarest piece of a pattern's literal text.
    fn candidates(&self, pattern: &str) -> Vec<usize> {
        if self.scans.fetch_add(1, Relaxed) < SCANS_BEFORE_INDEX {
            return (0..self.files.len()).collect();
        }
        let grams = self.grams.get_or_init(|| self.index());
        let holders = |piece: &[u8]| {
            let from = &grams[grams.partition_point(|(gram, _)| gram[..piece.len()] < *piece)..];
            &from[..from.partition_point(|(gram, _)| gram.starts_with(piece))]
        };
        let literals = literals(pattern);
        let pieces = literals.iter().flat_map(|text| text.windows(text.len().clamp(1, GRAM_BYTES)));
        let rarest = pieces.map(holders).min_by_key(|holders| holders.len()).unwrap_or(grams);
        rarest.iter().map(|(_, file)| *file as usize).collect()
    }

    fn index(&self) -> Vec<([u8; GRAM_BYTES], u32)> {
        let mut grams = Vec::new();
        for (name, number) in self.files.iter().zip(0..) {
            let name = name.to_string_lossy();
            let padded = [&[EDGE], name.as_bytes(), &[EDGE; GRAM_BYTES]].concat();
            let starts = (0..padded.len()).filter_map(|at| padded[at..].first_chunk());
            grams.extend(starts.map(|gram| (*gram, number)));
        }
        grams.sort_unstable_by_key(|(gram, _)| u64::from_be_bytes(*gram));
        grams
    }
}

/// The texts between a pattern's wildcards, with an [`EDGE`] before the first and after the last.
fn literals(pattern: &str) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    let mut current = vec![EDGE];
    let mut bytes = pattern.bytes();
    while let Some(byte) = bytes.next() {
        if !b"*?[".contains(&byte) {
            current.push(byte);
            continue;
        }
        all.push(std::mem::take(&mut current));
        if byte == b'[' {
            // The first character of a set, after any `!`, may be a `]`.
            if bytes.next() == Some(b'!') {
                bytes.next();
            }
            bytes.find(|byte| *byte == b']');
        }
    }
    current.push(EDGE);
    all.push(current);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_finds_what_a_scan_finds() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a1.x", "a22.x", "ba1.x", ".a1.x", "1]é", "a_very_long_name_7.x", "[a]1"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let storage = Storage::default();
        let indexes = FolderIndexes::default();
        let patterns = "* a* *a1.x a[0-9]*.x ?[]]é [!]]a* *long_name_?.x [[]a]* z* a1.x";
        for pattern in patterns.split(' ').cycle().take(3 * SCANS_BEFORE_INDEX) {
            let pattern = Location::from(folder.path()).join(pattern);
            assert_eq!(indexes.glob(&storage, &pattern).ok(), storage.glob(&pattern).ok());
        }
    }
}
