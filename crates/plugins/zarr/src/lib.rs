//! The `zarr` driver.
//!
//! `tree` finds a node's metadata in a `store`, and `describe` presents it as a dataset or a variable. An
//! array's `layout` has the `chain` of codecs that decodes a chunk, and `chunks` gives both to the planner.

mod array;
mod chain;
mod chain_parser;
mod chunks;
mod codec;
mod describe;
mod element;
mod json;
mod layout;
mod node;
mod scalar;
mod shard_index;
mod source;
mod store;
mod text_source;
mod texts;
mod tree;

use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, OpenedByDriver, Probe};
use sourcebook_core::{Error, Registry, Result};
use sourcebook_labelled::{Format, Node, Request};

use crate::node::Version;
use crate::store::Store;
use crate::tree::Tree;

/// The `zarr` driver.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ZarrDriver;

impl Driver for ZarrDriver {
    fn name(&self) -> &str {
        "zarr"
    }

    fn description(&self) -> &str {
        "Zarr stores of versions 2 and 3, as labelled datasets or arrays"
    }

    fn aliases(&self) -> &[&str] {
        &["intake_xarray.xzarr.ZarrSource", "intake_xarray.ZarrSource"]
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(sourcebook_labelled::argument_names())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        Store::is_recognized(probe)
    }

    fn is_folder_format(&self) -> bool {
        true
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        sourcebook_labelled::open_array(&Zarr, args)
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        sourcebook_labelled::open_catalog(&Zarr, args)
    }

    fn open_dataset(&self, args: &Args) -> Result<Option<OpenedByDriver>> {
        sourcebook_labelled::open_dataset(&Zarr, args)
    }
}

struct Zarr;

impl Format for Zarr {
    fn markers(&self) -> &[&str] {
        &store::MARKERS
    }

    fn describe(&self, request: &Request<'_>) -> Result<Node> {
        let Request { storage, location, path, consolidated, .. } = *request;
        let version = match request.zarr_format {
            None => None,
            Some(2) => Some(Version::Two),
            Some(3) => Some(Version::Three),
            Some(_) => return Err(Error::invalid_argument("`zarr_format` must be 2 or 3")),
        };
        if !path.is_empty() {
            store::require_plain(path).map_err(Error::invalid_argument)?;
        }
        let store = &Store::at(storage, location)?;
        let (node, children) = Tree { store, version, consolidated }.find(path)?;
        match node.is_group {
            true => describe::group(store, path, node, children),
            false => Ok(Node::Array(describe::variable(store, path, node).into())),
        }
    }
}
