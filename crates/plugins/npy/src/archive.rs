//! `.npz` archives: zip files with one `.npy` member for each array.

use sourcebook_core::plugin::storage::{Object, Storage};
use sourcebook_core::plugin::{Args, CatalogProvider};
use sourcebook_core::{Entry, Error, Mapping, Result, SourceConfig};

pub(crate) fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK")
}

/// The arrays' names, as `numpy.load` lists them.
fn keys(members: &[String]) -> Vec<&str> {
    let arrays = members.iter().filter(|name| !name.starts_with("__MACOSX/"));
    arrays.filter_map(|name| name.strip_suffix(".npy")).collect()
}

pub(crate) fn open_member(
    storage: &Storage,
    archive: &Object,
    key: Option<&str>,
) -> Result<Object> {
    let mut zip = storage.open_zip(archive)?;
    let members = zip.names()?;
    let keys = keys(&members);
    let member = match (key, keys.as_slice()) {
        (Some(key), _) if keys.contains(&key) => format!("{key}.npy"),
        (Some(key), _) if members.iter().any(|member| member == key) => key.to_owned(),
        (Some(key), _) => return Err(Error::unknown_name("key", key, keys)),
        (None, [only]) => format!("{only}.npy"),
        (None, []) => return Err(Error::invalid_data("the archive holds no arrays")),
        (None, _) => {
            return Err(Error::choice_needed(
                "the archive holds several arrays; set `key` to one of",
                keys,
            ));
        }
    };
    Ok(zip.open(&member)?)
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
        let members = args.storage().open_zip(&archive)?.names()?;
        let entries = keys(&members).into_iter().map(|key| Entry::new(key, "numpy")).collect();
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
