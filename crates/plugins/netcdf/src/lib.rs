//! The `netcdf` driver: classic and netCDF-4 files as labelled datasets.
//!
//! `classic` parses the three classic formats, and `netcdf4` interprets an HDF5 file as netCDF-C does.
//! Each describes one group of one file, and `sourcebook-labelled` joins and decodes those.

mod classic;
mod netcdf4;
mod values;

use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, OpenedByDriver, Probe};
use sourcebook_core::{Registry, Result};
use sourcebook_hdf5_format::SIGNATURE;
use sourcebook_labelled::{Format, Node, Request};

use crate::values::NetcdfFile;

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

    /// A netCDF-4 file is left to the `hdf5` driver, unless it is gzipped.
    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        let is_gzipped = probe.location.name().to_lowercase().ends_with(".nc.gz");
        let is_named = is_gzipped || probe.location.has_extension("nc");
        probe.start.is_some_and(|start| {
            classic::has_signature(start) || (is_named && !start.starts_with(SIGNATURE))
        })
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        sourcebook_labelled::open_array(&Netcdf, args)
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        sourcebook_labelled::open_catalog(&Netcdf, args)
    }

    fn open_dataset(&self, args: &Args) -> Result<Option<OpenedByDriver>> {
        sourcebook_labelled::open_dataset(&Netcdf, args)
    }
}

struct Netcdf;

impl Format for Netcdf {
    fn describe(&self, request: &Request<'_>) -> Result<Node> {
        let stored = request.storage.open(request.location)?;
        let content = request.storage.unpacked(&stored)?;
        let start = content.read_start(classic::SIGNATURE_BYTES)?;
        let file = NetcdfFile { stored, content };
        if classic::has_signature(&start) {
            return classic::describe(&file, request.path);
        }
        netcdf4::describe(&file, request.storage, request.path)
    }
}
