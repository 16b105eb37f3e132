//! `.npz` archives: zip files with one `.npy` member for each array.

use std::sync::Arc;

use sourcebook_core::plugin::storage::{Object, ZipDirectory};
use sourcebook_core::plugin::{Args, CatalogProvider};
use sourcebook_core::{Entry, Error, Mapping, Result, SourceConfig};

/// About what a member takes in a directory in memory.
const MEMBER_BYTES: usize = 150;

pub(crate) fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK")
}

fn directory(args: &Args, archive: &Object) -> Result<Arc<ZipDirectory>> {
    args.directory(archive, || {
        let directory = ZipDirectory::read(archive)?;
        let bytes = directory.names().len() * MEMBER_BYTES;
        Ok((directory, bytes))
    })
}

/// The name of the array in a member, as `numpy.load` lists it.
fn key_of(member: &str) -> Option<&str> {
    member.strip_suffix(".npy").filter(|_| !member.starts_with("__MACOSX/"))
}

pub(crate) fn open_member(args: &Args, archive: &Object, key: Option<&str>) -> Result<Object> {
    let directory = directory(args, archive)?;
    let member = member_name(&directory, key)?;
    Ok(args.storage().reopen_zip(archive, directory).open(&member)?)
}

fn member_name(directory: &ZipDirectory, key: Option<&str>) -> Result<String> {
    let keys = directory.names().filter_map(key_of);
    let Some(key) = key else {
        return match *Vec::from_iter(keys) {
            [only] => Ok(format!("{only}.npy")),
            [] => Err(Error::invalid_data("the archive holds no arrays")),
            ref all => {
                let request = "the archive holds several arrays; set `key` to one of";
                Err(Error::choice_needed(request, all.iter().copied()))
            }
        };
    };
    let array = format!("{key}.npy");
    if key_of(&array).is_some() && directory.contains(&array) {
        Ok(array)
    } else if directory.contains(key) {
        Ok(key.to_owned())
    } else {
        Err(Error::unknown_name("key", key, keys))
    }
}

/// An archive as a catalog of its arrays.
pub(crate) struct Members {
    config: SourceConfig,
    entries: Vec<Entry>,
}

impl Members {
    pub(crate) fn list(args: &Args) -> Result<Self> {
        let archive = args.storage().open(&args.locations()?[0])?;
        if !is_zip(&archive.read_start(2)?) {
            return Err(
                Error::invalid_argument("this is a single array, not a catalog").in_file(archive)
            );
        }
        let directory = directory(args, &archive)?;
        let keys = directory.names().filter_map(key_of);
        let entries = keys.map(|key| Entry::new(key, "numpy")).collect();
        Ok(Self { config: args.absolute_config(), entries })
    }
}

impl CatalogProvider for Members {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        Ok(self.config.clone().arg("key", self.entries[index].name.as_str()).with_args(parameters))
    }
}
