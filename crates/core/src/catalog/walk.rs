//! Lists a catalog with all that is nested in it.

use super::descent::Descent;
use super::{Catalog, Entry};
use crate::{Error, Interrupt, Result};

impl Catalog {
    /// The entries, each nested catalog followed by its own under names such as `outer/inner`. A
    /// nested catalog that fails to open, or that includes itself, comes with its error.
    ///
    /// # Errors
    ///
    /// [`TooLarge`](crate::ErrorKind::TooLarge) if catalogs nest more than 32 deep, or if the nested
    /// catalogs hold more than 50,000 others besides the entries of the longest one.
    pub fn walk(&self) -> Result<Vec<(Entry, Option<Error>)>> {
        let mut walk = Walk { descent: Descent::starting_at(self), all: Vec::new() };
        walk.visit(&self.in_one_pass(), "").map(|()| walk.all).map_err(|error| self.locate(error))
    }
}

struct Walk {
    descent: Descent,
    all: Vec<(Entry, Option<Error>)>,
}

impl Walk {
    fn visit(&mut self, catalog: &Catalog, prefix: &str) -> Result<()> {
        for (index, entry) in catalog.entries().iter().enumerate() {
            let name = format!("{prefix}{}", entry.name);
            let child = entry.is_catalog.then(|| self.descent.open(catalog, index)).transpose();
            let (child, failure) =
                child.map_or_else(|error| (None, Some(error)), |child| (child, None));
            self.all.push((Entry { name: name.clone(), ..entry.clone() }, failure));
            Interrupt::check()?;
            let Some(child) = child else { continue };
            self.descent.enter(&child)?;
            self.visit(&child, &format!("{name}/"))?;
            self.descent.leave();
        }
        Ok(())
    }
}
