//! The way down through nested catalogs, with the limits that make it end.

use super::{Catalog, MAX_DEPTH, too_deep};
use crate::{Error, ErrorKind, Mapping, Result};

/// A few files that each include the next one twice would list for ever.
const MAX_NESTED_CATALOGS: usize = 50_000;

pub(super) struct Descent {
    /// The identities of the catalogs that have been entered and not left, outermost first.
    parents: Vec<Mapping>,
    entered: usize,
    /// The most entries that a nested catalog has had.
    longest: usize,
}

impl Descent {
    pub(super) fn starting_at(top: &Catalog) -> Self {
        Self { parents: vec![top.identity()], entered: 0, longest: 0 }
    }

    /// Opens an entry that is a catalog, unless it is one of the catalogs around it.
    pub(super) fn open(&self, catalog: &Catalog, index: usize) -> Result<Catalog> {
        let child = catalog.registry.open_catalog(&catalog.follow(index, &Mapping::new())?)?;
        if self.parents.contains(&child.identity()) {
            return Err(child.locate(Error::invalid_data("the catalog includes itself")));
        }
        Ok(child)
    }

    pub(super) fn enter(&mut self, child: &Catalog) -> Result<()> {
        // The first level cannot multiply, and neither can any one catalog, so their sizes need no limit.
        self.entered += usize::from(self.parents.len() > 1);
        self.longest = self.longest.max(child.entries().len());
        if self.parents.len() > MAX_DEPTH {
            return Err(too_deep());
        } else if self.entered > MAX_NESTED_CATALOGS + self.longest {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("more than {MAX_NESTED_CATALOGS} catalogs are nested in it"),
            ));
        }
        self.parents.push(child.identity());
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.parents.pop();
    }
}
