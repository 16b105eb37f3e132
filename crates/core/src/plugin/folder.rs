//! A folder as the files in it, for the drivers that read only files.

use sourcebook_storage::{Kind, Location, Storage, notice};

use super::{Args, Driver, Probe};
use crate::Result;

/// A notice names this many of the things that a folder's source leaves out.
const MAX_NAMED: usize = 3;

/// The visible contents of the one folder that a path names.
pub(crate) struct Folder {
    location: Location,
    files: Vec<Location>,
}

impl Folder {
    /// `None` if the path names anything else.
    pub(crate) fn named_by(args: &Args) -> Result<Option<Self>> {
        let Ok([location]) = args.locations() else { return Ok(None) };
        if !matches!(args.storage().kind(location), Ok(Some(Kind::Folder))) {
            return Ok(None);
        }
        let mut files = args.storage().files_in(location)?;
        files.retain(is_visible);
        Ok(Some(Self { location: location.clone(), files }))
    }

    pub(crate) fn has_files_of(&self, driver: &dyn Driver, storage: &Storage) -> bool {
        self.files.iter().any(|file| is_named_for(driver, file, storage))
    }

    /// The files whose names the driver recognises. If there are any, a notice tells of the rest.
    pub(crate) fn files_of(self, driver: &dyn Driver, storage: &Storage) -> Result<Vec<Location>> {
        let (taken, mut others): (Vec<_>, Vec<_>) =
            self.files.into_iter().partition(|file| is_named_for(driver, file, storage));
        if taken.is_empty() {
            return Ok(taken);
        }
        others.extend(storage.folders_and_links_in(&self.location)?.into_iter().filter(is_visible));
        if !others.is_empty() {
            let names = Vec::from_iter(others.iter().take(MAX_NAMED).map(Location::name));
            let more = match others.len() - names.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            notice(format!(
                "{}: only the {} files directly in this folder are read, which leaves out {}{more}; \
                 a glob chooses the files without this notice",
                self.location,
                driver.name(),
                names.join(", "),
            ));
        }
        Ok(taken)
    }
}

/// A leading dot hides a file, and Spark marks the end of a job with an empty `_SUCCESS`.
fn is_visible(location: &Location) -> bool {
    let name = location.name();
    !name.starts_with('.') && name != "_SUCCESS"
}

fn is_named_for(driver: &dyn Driver, location: &Location, storage: &Storage) -> bool {
    driver.recognizes(&Probe { location, start: Some(&[]), as_catalog: false, storage })
}
