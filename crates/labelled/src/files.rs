//! Finds the files or stores that a path names, and has the format describe them.

use serde_json::Value;
use sourcebook_core::plugin::Args;
use sourcebook_core::plugin::path_fields::{self, PathField, Switch};
use sourcebook_core::plugin::storage::{self, Location, Storage};
use sourcebook_core::{Error, ErrorKind, Result};

use crate::format::{Format, Node, Request};
use crate::options::Options;

/// A format, and all that it needs to describe a node.
#[derive(Clone)]
pub(crate) struct Describer {
    format: &'static dyn Format,
    storage: Storage,
    consolidated: Option<bool>,
    zarr_format: Option<u8>,
}

impl Describer {
    pub(crate) fn new(format: &'static dyn Format, args: &Args, options: &Options) -> Self {
        Self {
            format,
            storage: args.storage().clone(),
            consolidated: options.consolidated,
            zarr_format: options.zarr_format(),
        }
    }

    pub(crate) fn describe(&self, location: &Location, path: &str) -> Result<Node> {
        self.format.describe(&Request {
            storage: &self.storage,
            location,
            path,
            consolidated: self.consolidated,
            zarr_format: self.zarr_format,
        })
    }

    /// As [`describe`](Self::describe), for a node that need not exist.
    pub(crate) fn look_for(&self, location: &Location, path: &str) -> Result<Option<Node>> {
        let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::UnknownName);
        match self.describe(location, path) {
            Err(error) if is_absent(error.kind()) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Settles [`Args::locations`], and gives the values of the path's `{field}`s for each. There are none
    /// unless the path is a pattern.
    pub(crate) fn find(&self, args: &Args, options: &Options) -> Result<Vec<Vec<PathField>>> {
        if options.partition_rows.is_some() {
            return Ok(Vec::new());
        }
        if let Some(fields) = options.fields()? {
            if fields.len() != args.locations()?.len() {
                return Err(Error::invalid_argument("the pattern's fields do not fit the files"));
            }
            return Ok(fields);
        }
        // A plain path is not looked at here, which would cost a remote store a request.
        let given = &args.config().args;
        let path = given.get("path").or(given.get("urlpath")).and_then(Value::as_str);
        let has = |marks: &[char]| path.is_some_and(|path| path.contains(marks));
        let mode = options.path_as_pattern.as_ref();
        let is_pattern =
            matches!(mode, None | Some(Switch::On)) && has(&['{']) && args.patterns()?.len() == 1;
        if !is_pattern && has(&['*', '?', '[']) && !self.format.markers().is_empty() {
            args.expand_with(|glob| match self.storage.is_glob(glob)? {
                true => Ok(Some((self.glob(glob)?, ()))),
                false => Ok(None),
            })?;
        }
        if !is_pattern && !matches!(mode, Some(Switch::Text(_))) {
            return Ok(Vec::new());
        }
        let mut fields = path_fields::find(args, mode, &|glob| self.glob(glob))?;
        fields.retain(|of_file| !of_file.is_empty());
        Ok(fields)
    }

    /// The files that match, and the folders that are stores.
    fn glob(&self, pattern: &Location) -> Result<Vec<Location>> {
        let matching = |pattern: &Location| match self.storage.glob(pattern) {
            Err(storage::Error::NoMatch { .. }) => Ok(Vec::new()),
            found => found,
        };
        let mut found = matching(pattern)?;
        for marker in self.format.markers() {
            found.extend(matching(&pattern.join(marker))?.iter().filter_map(Location::parent));
        }
        if found.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, "no file or store matches this pattern")
                .in_file(pattern));
        }
        found.sort_by_cached_key(Location::to_full_text);
        found.dedup();
        Ok(found)
    }
}

/// The path of a node's group, and its own name.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(crate) fn join_path(group: &str, name: &str) -> String {
    if group.is_empty() { name.to_owned() } else { format!("{group}/{name}") }
}
