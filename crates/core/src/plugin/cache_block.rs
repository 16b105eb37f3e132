//! Intake's `cache` blocks, which say that a path is to be downloaded once, and perhaps unpacked.

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;
use sourcebook_storage::{Kind, Location, Storage};

use super::parallel;
use crate::{Error, ErrorKind, Result};

const DECOMPRESSIONS: [&str; 7] = ["infer", "zip", "tgz", "tbz", "tar", "gz", "bz"];

/// Its `regex` shaped the names in Intake's cache, and means nothing here.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum CacheBlock {
    File {},
    Dir { depth: Option<usize> },
    Compressed { decomp: Option<String>, regex_filter: Option<String> },
}

impl CacheBlock {
    /// The block for the source's path, if there is one.
    pub(super) fn for_path(blocks: &[Value]) -> Result<Option<Self>> {
        let is_for_path =
            |block: &&Value| matches!(block["argkey"].as_str(), None | Some("path" | "urlpath"));
        let parsed = blocks.iter().find(is_for_path).map(Self::deserialize).transpose();
        parsed.map_err(|error| Error::invalid_argument(error).at("`cache`"))
    }

    /// The files that the driver gets in place of those that the path names.
    pub(super) fn expand(&self, storage: &Storage, named: Vec<Location>) -> Result<Vec<Location>> {
        let is_remote = named.iter().any(Location::is_remote);
        let expand = |location: Location| match self {
            Self::Dir { depth } if storage.kind(&location)? == Some(Kind::Folder) => {
                let is_near = |path: &str| path.split('/').count() <= depth.unwrap_or(1);
                files_below(storage, &location, is_near)
            }
            Self::Compressed { decomp, regex_filter } => {
                // The kind of archive is told by its bytes.
                if let Some(name) = decomp.as_deref().filter(|name| !DECOMPRESSIONS.contains(name))
                {
                    let error = Error::unknown_name("`decomp`", name, DECOMPRESSIONS);
                    return Err(error.with_kind(ErrorKind::InvalidArgument));
                }
                let filter = Regex::new(&format!("^(?:{})", regex_filter.as_deref().unwrap_or("")))
                    .map_err(|error| Error::invalid_argument(error).at("`regex_filter`"))?;
                // Intake matches the whole path of an unpacked file, so a filter may count on a slash.
                files_below(storage, &storage.inside(&location)?, |path| {
                    filter.is_match(path) || filter.is_match(&format!("/{path}"))
                })
            }
            _ => Ok(vec![location]),
        };
        Ok(parallel::map_io(is_remote, named, expand)?.concat())
    }
}

fn files_below(
    storage: &Storage,
    top: &Location,
    keep: impl Fn(&str) -> bool,
) -> Result<Vec<Location>> {
    let mut files = storage.glob(&top.join("**"))?;
    files.retain(|file| file.below(top).is_some_and(|path| keep(&path)));
    if files.is_empty() {
        let cause = "the `cache` block selects none of its files";
        return Err(Error::new(ErrorKind::NotFound, cause).in_file(top.outermost()));
    }
    Ok(files)
}
