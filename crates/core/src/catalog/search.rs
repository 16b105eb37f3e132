//! Finds entries by their words, in a catalog and in those that are nested in it.

use sourcebook_storage::notice;

use super::descent::Descent;
use super::{Catalog, Entry};
use crate::{ErrorKind, Interrupt, Result};

/// An entry that [`Catalog::search`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The names of the nested catalogs that lead to the entry, outermost first.
    pub parents: Vec<String>,
    /// The entry, under its name in its own catalog.
    pub entry: Entry,
}

impl Hit {
    /// The name that opens the entry in the catalog that was searched, such as `outer/inner`.
    pub fn path(&self) -> String {
        path(&self.parents, &self.entry)
    }
}

fn path(parents: &[String], entry: &Entry) -> String {
    Vec::from_iter(parents.iter().chain([&entry.name]).map(String::as_str)).join("/")
}

impl Catalog {
    /// The entries that [match](Entry::matches) `text`, down to `depth` levels. The catalog's own entries
    /// are the first level, and `usize::MAX` searches all levels.
    ///
    /// A [notice](crate::on_notice) tells of the nested catalogs that were not searched, because they lie
    /// too deep or fail to open.
    ///
    /// ```
    /// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
    /// let hits = catalog.search("hourly", usize::MAX)?;
    /// assert_eq!(catalog.open(&hits[0].path())?.len(), Some(6480));
    /// # Ok::<(), sourcebook_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`walk`](Self::walk).
    pub fn search(&self, text: &str, depth: usize) -> Result<Vec<Hit>> {
        let mut search = Search {
            text,
            depth: depth.max(1),
            descent: Descent::starting_at(self),
            parents: Vec::new(),
            hits: Vec::new(),
            too_deep: Vec::new(),
        };
        search.visit(&self.in_one_pass()).map_err(|error| self.locate(error))?;
        if let [first, others @ ..] = &search.too_deep[..] {
            let others = match others.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            notice(format!(
                "the search stopped at depth {}, and did not look into '{first}'{others}; raise `depth` to search deeper",
                search.depth
            ));
        }
        Ok(search.hits)
    }
}

struct Search<'a> {
    text: &'a str,
    depth: usize,
    descent: Descent,
    parents: Vec<String>,
    hits: Vec<Hit>,
    /// The paths of the catalogs whose entries lie past `depth`.
    too_deep: Vec<String>,
}

impl Search<'_> {
    fn visit(&mut self, catalog: &Catalog) -> Result<()> {
        for entry in catalog.entries().iter().filter(|entry| entry.matches(self.text)) {
            self.hits.push(Hit { parents: self.parents.clone(), entry: entry.clone() });
        }
        let nested = catalog.entries().iter().enumerate().filter(|(_, entry)| entry.is_catalog);
        for (index, entry) in nested {
            Interrupt::check()?;
            if self.parents.len() + 1 == self.depth {
                self.too_deep.push(path(&self.parents, entry));
                continue;
            }
            match self.descent.open(catalog, index) {
                Ok(child) => {
                    self.descent.enter(&child)?;
                    self.parents.push(entry.name.clone());
                    self.visit(&child)?;
                    self.parents.pop();
                    self.descent.leave();
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => {
                    notice(format!("'{}' was not searched: {error}", path(&self.parents, entry)));
                }
            }
        }
        Ok(())
    }
}
