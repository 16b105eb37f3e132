//! The `zarr` driver.

use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver};
use sourcebook_core::{Error, Registry, Result};
use sourcebook_labelled::{Format, Node, Request};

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

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        sourcebook_labelled::open_array(&Zarr, args)
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        sourcebook_labelled::open_catalog(&Zarr, args)
    }

    fn open_dataset(&self, args: &Args) -> Result<Option<Box<dyn CatalogProvider>>> {
        sourcebook_labelled::open_dataset(&Zarr, args)
    }
}

struct Zarr;

impl Format for Zarr {
    fn describe(&self, request: &Request<'_>) -> Result<Node> {
        Err(Error::unsupported("this format cannot be read yet").in_file(request.location))
    }
}
