//! The `netcdf` driver.

use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver};
use sourcebook_core::{Error, Registry, Result};
use sourcebook_labelled::{Format, Node, Request};

/// The `netcdf` driver.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct NetcdfDriver;

impl Driver for NetcdfDriver {
    fn name(&self) -> &str {
        "netcdf"
    }

    fn description(&self) -> &str {
        "netCDF files, classic and netCDF-4, as labelled datasets"
    }

    fn aliases(&self) -> &[&str] {
        &["intake_xarray.netcdf.NetCDFSource", "intake_xarray.NetCDFSource"]
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(sourcebook_labelled::argument_names())
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        sourcebook_labelled::open_array(&Netcdf, args)
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        sourcebook_labelled::open_catalog(&Netcdf, args)
    }
}

struct Netcdf;

impl Format for Netcdf {
    fn describe(&self, request: &Request<'_>) -> Result<Node> {
        Err(Error::unsupported("this format cannot be read yet").in_file(request.location))
    }
}
