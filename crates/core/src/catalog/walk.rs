//! Lists a catalog with all that is nested in it.

use super::{Catalog, Entry, MAX_DEPTH, too_deep};
use crate::{Error, ErrorKind, Interrupt, Mapping, Result};

/// A few files that each include the next one twice would list for ever.
const MAX_NESTED_CATALOGS: usize = 50_000;

impl Catalog {
    /// The entries, each nested catalog followed by its own under names such as `outer/inner`. A
    /// nested catalog that fails to open, or that includes itself, comes with its error.
    ///
    /// # Errors
    ///
    /// [`TooLarge`](ErrorKind::TooLarge) if catalogs nest more than 32 deep, or if there are more than
    /// 50,000 of them.
    pub fn walk(&self) -> Result<Vec<(Entry, Option<Error>)>> {
        let mut walk = Walk { parents: vec![self.identity()], opened: 0, all: Vec::new() };
        walk.visit(self, "").map(|()| walk.all).map_err(|error| self.locate(error))
    }
}

struct Walk {
    /// The identities of the catalogs being listed, outermost first.
    parents: Vec<Mapping>,
    opened: usize,
    all: Vec<(Entry, Option<Error>)>,
}

impl Walk {
    fn visit(&mut self, catalog: &Catalog, prefix: &str) -> Result<()> {
        for (index, entry) in catalog.entries().iter().enumerate() {
            let name = format!("{prefix}{}", entry.name);
            let child = entry.is_catalog.then(|| self.open(catalog, index)).transpose();
            let (child, failure) =
                child.map_or_else(|error| (None, Some(error)), |child| (child, None));
            self.all.push((Entry { name: name.clone(), ..entry.clone() }, failure));
            Interrupt::check()?;
            let Some(child) = child else { continue };
            self.opened += 1;
            if self.parents.len() > MAX_DEPTH {
                return Err(too_deep());
            } else if self.opened > MAX_NESTED_CATALOGS {
                return Err(Error::new(
                    ErrorKind::TooLarge,
                    format!("more than {MAX_NESTED_CATALOGS} catalogs are nested in it"),
                ));
            }
            self.parents.push(child.identity());
            self.visit(&child, &format!("{name}/"))?;
            self.parents.pop();
        }
        Ok(())
    }

    fn open(&self, catalog: &Catalog, index: usize) -> Result<Catalog> {
        let child = catalog.0.registry.open_catalog(&catalog.follow(index, &Mapping::new())?)?;
        if self.parents.contains(&child.identity()) {
            return Err(child.locate(Error::invalid_data("the catalog includes itself")));
        }
        Ok(child)
    }
}
