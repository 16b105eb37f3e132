//! Expands patterns one path component at a time, listing only the folders that a wildcard needs.

use glob::{MatchOptions, Pattern};

use crate::store::{Child, Kind, Store};
use crate::{Error, Location, Result};

pub(crate) const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    // Keeps out editors' backups and the `._name` files that macOS leaves on foreign disks.
    require_literal_leading_dot: true,
};

pub(crate) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?']) || text.split_once('[').is_some_and(|(_, rest)| rest.contains(']'))
}

/// The location up to its last component with a wildcard. Only that part decides whether it is a
/// glob: if it exists as written, so do the folders above it, such as `runs [old]`.
pub(crate) fn deepest_wildcard(location: &Location) -> Option<Location> {
    let is_wild = |path: &&std::path::Path| {
        path.file_name().is_some_and(|name| has_wildcard(&name.to_string_lossy()))
    };
    location.path().ancestors().find(is_wild).map(|path| location.with_path(path))
}

pub(crate) fn is_glob(store: &dyn Store, location: &Location) -> Result<bool> {
    deepest_wildcard(location).map_or(Ok(false), |wild| Ok(store.kind(&wild)?.is_none()))
}

pub(crate) fn expand(store: &dyn Store, pattern: &Location) -> Result<Vec<Location>> {
    let mut found = vec![pattern.with_path("")];
    let mut parts = pattern.path().components().peekable();
    while let Some(part) = parts.next() {
        let wanted = if parts.peek().is_some() { Kind::Folder } else { Kind::File };
        let text = part.as_os_str().to_string_lossy();
        let mut next = Vec::new();
        for folder in found {
            let literal = folder.with_path(folder.path().join(part));
            if text == "**" {
                descend(store, folder, wanted, &mut next)?;
            } else if store.kind(&literal)? == Some(wanted) {
                next.push(literal);
            } else if has_wildcard(&text) {
                let name =
                    Pattern::new(&text).map_err(|error| Error::invalid(pattern, error.msg))?;
                let matches = |child: &Child| {
                    child.kind == wanted && name.matches_with(&child.location.name(), MATCHING)
                };
                next.extend(store.list(&folder)?.into_iter().filter(matches).map(|c| c.location));
            }
        }
        next.sort_unstable();
        next.dedup();
        found = next;
    }
    Ok(found)
}

/// Collects everything of one kind at or below `top`. Linked folders are matched but not entered,
/// so that a cycle ends.
fn descend(store: &dyn Store, top: Location, wanted: Kind, out: &mut Vec<Location>) -> Result<()> {
    if wanted == Kind::Folder {
        out.push(top.clone());
    }
    let mut pending = vec![top];
    while let Some(folder) = pending.pop() {
        for child in store.list(&folder)? {
            if child.location.name().starts_with('.') {
                continue;
            }
            if child.kind == Kind::Folder && !child.is_link {
                pending.push(child.location.clone());
            }
            if child.kind == wanted {
                out.push(child.location);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::{Error, Location, Storage};

    fn tree(files: &[&str]) -> (tempfile::TempDir, Location) {
        let folder = tempfile::tempdir().unwrap();
        for file in files {
            let path = folder.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let root = folder.path().into();
        (folder, root)
    }

    fn matches(root: &Location, pattern: &str) -> Vec<String> {
        let found = Storage::default().glob(&root.join(pattern)).unwrap();
        found.iter().map(|file| file.to_string().replace(&format!("{root}/"), "")).collect()
    }

    #[test]
    fn matches_come_in_text_order_without_hidden_files_or_folders() {
        let (_keep, root) = tree(&["n2.npy", "n10.npy", "n1.npy", "._n1.npy", "dir.npy/x"]);
        assert_eq!(matches(&root, "*.npy"), ["n1.npy", "n10.npy", "n2.npy"]);
        assert_eq!(matches(&root, "n[12].npy"), ["n1.npy", "n2.npy"]);
    }

    #[test]
    fn two_stars_cross_folders_and_survive_a_cycle() {
        let (folder, root) = tree(&["a.x", "p/b.x", "p/q/c.x", ".git/d.x"]);
        std::os::unix::fs::symlink(folder.path().join("p/q"), folder.path().join("p/q/up"))
            .unwrap();
        assert_eq!(matches(&root, "**/*.x"), ["a.x", "p/b.x", "p/q/c.x", "p/q/up/c.x"]);
        assert_eq!(matches(&root, "p/**"), ["p/b.x", "p/q/c.x"]);
    }

    #[test]
    fn names_that_exist_are_not_patterns() {
        let (_keep, root) = tree(&["run [1]/a[0].npy", "run [1]/b.npy"]);
        let storage = Storage::default();
        assert!(!storage.is_glob(&root.join("run [1]/a[0].npy")).unwrap());
        assert!(!storage.is_glob(&root.join("run [1]/missing.npy")).unwrap());
        assert_eq!(matches(&root, "run [1]/*.npy"), ["run [1]/a[0].npy", "run [1]/b.npy"]);
    }

    #[test]
    fn no_match_is_an_error() {
        let (_keep, root) = tree(&["a.npy"]);
        for pattern in ["*.h5", "missing/*.npy"] {
            let result = Storage::default().glob(&root.join(pattern));
            assert!(matches!(result, Err(Error::NoMatch { .. })));
        }
    }
}
