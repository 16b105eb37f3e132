//! Where the files lie that a dataset names: its raw files, or its sources if it is virtual.

use std::collections::HashSet;

use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Error, Result};

use crate::tree::{NodeRef, base_name};

pub(super) struct NamedFiles {
    holder: NodeRef,
    /// The last parts of those names that only their folders tell apart.
    shared_names: HashSet<String>,
}

impl NamedFiles {
    pub(super) fn new(holder: NodeRef, names: impl IntoIterator<Item = String>) -> Self {
        let names = HashSet::<String>::from_iter(names);
        let mut seen = HashSet::new();
        let repeated = names.iter().map(|name| base_name(name)).filter(|name| !seen.insert(*name));
        Self { holder, shared_names: repeated.map(str::to_owned).collect() }
    }

    /// Where to open a file, or `None` if it is out of reach.
    ///
    /// A relative name moves with the dataset's file, so another file of that base name is not the one
    /// meant. Only a name that is absolute, or that may not be followed, is also looked for beside it.
    pub(super) fn locate(&self, name: &str) -> Result<Option<Location>> {
        if matches!(base_name(name), "" | "." | "..") {
            return Err(Error::invalid_data(format!("'{name}' is not the name of a file")));
        }
        let as_written = self.holder.location_as_written(name);
        let may_have_moved = is_absolute(name) || as_written.is_none();
        if may_have_moved && !self.shared_names.contains(base_name(name)) {
            return Ok(Some(self.holder.linked_location(name)));
        }
        Ok(as_written)
    }
}

/// On any system.
fn is_absolute(name: &str) -> bool {
    matches!(name.as_bytes(), [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}
