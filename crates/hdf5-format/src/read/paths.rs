//! Finds the path of the node at an address, which the file itself does not record.
//!
//! The groups are searched breadth first, with one batch of headers for each level, and only as deep as
//! needed. So a node with several names gets the one that is nearest to the root.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use sourcebook_core::plugin::parallel;
use sourcebook_core::{ErrorKind, Result};

use super::file::File;

/// The state of the search, which later calls resume.
#[derive(Default)]
pub(super) struct Paths {
    /// The group and the name of each node that has been found, but for the root.
    parents: HashMap<u64, (u64, String)>,
    /// The nodes whose links have not been read. `None` means that the search has not begun.
    frontier: Option<Vec<u64>>,
}

impl File {
    /// The path of the node at an address, or `None` if no group holds it.
    pub fn path_of(&self, mut address: u64) -> Result<Option<String>> {
        let mut paths = self.shared.paths.lock();
        while address != self.root() && !paths.parents.contains_key(&address) {
            let level = paths.frontier.clone().unwrap_or_else(|| vec![self.root()]);
            if level.is_empty() {
                return Ok(None);
            }
            self.search_level(&level, &mut paths)?;
        }
        let mut names = Vec::new();
        while let Some((parent, name)) = paths.parents.get(&address) {
            names.push(name.as_str());
            address = *parent;
        }
        names.reverse();
        Ok(Some(format!("/{}", names.join("/"))))
    }

    fn search_level(&self, level: &[u64], paths: &mut Paths) -> Result<()> {
        let mut groups = Vec::new();
        // In batches, so that the headers of a large level are not all in memory at once.
        for batch in level.chunks(4096) {
            for (address, header) in batch.iter().zip(self.headers(batch)?) {
                groups.extend(header.is_ok_and(|header| header.is_group()).then_some(*address));
            }
        }
        // A damaged group hides only its own nodes.
        let links = |group: &u64| match self.links(*group) {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
            other => other,
        };
        let listed = parallel::map_io(self.object().is_remote(), &groups, links)?;
        let mut found = Vec::new();
        for (group, links) in groups.into_iter().zip(listed) {
            for (name, link) in links.iter().flat_map(|links| links.iter()) {
                if let Some(address) = link.address().filter(|address| *address != self.root())
                    && let Entry::Vacant(slot) = paths.parents.entry(address)
                {
                    slot.insert((group, name.clone()));
                    found.push(address);
                }
            }
        }
        paths.frontier = Some(found);
        Ok(())
    }
}
