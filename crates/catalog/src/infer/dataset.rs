//! Zarr stores and netCDF files, each of which is one entry however many variables it has.

use serde_json::Value;
use sourcebook_core::dataset::Dataset;
use sourcebook_core::plugin::storage::Location;
use sourcebook_core::{Catalog, Error, Registry, Result, SourceConfig};

use super::names::Family;

pub(super) const ZARR: &str = "zarr";
pub(super) const NETCDF: &str = "netcdf";

/// Whether a file that was detected as HDF5 is named as netCDF-4.
pub(super) fn is_named_netcdf(file: &Location) -> bool {
    ["nc", "nc4"].iter().any(|extension| file.has_extension(extension))
}

/// Adds a path under the name that Intake's drivers know. They take braces in it for a pattern.
pub(super) fn with_urlpath(config: SourceConfig, path: &[String]) -> SourceConfig {
    let has_braces = path.iter().any(|path| path.contains('{'));
    let path = if let [only] = path { Value::from(only.as_str()) } else { Value::from(path) };
    let config = config.arg("urlpath", path);
    if has_braces { config.arg("path_as_pattern", false) } else { config }
}

/// Opens a family as one dataset, by the first of its paths that matches exactly its files. `config` names
/// the driver.
pub(super) fn open_sequence(
    registry: &Registry,
    config: &SourceConfig,
    family: &Family,
) -> Result<Catalog> {
    let mut configs = family.paths().into_iter().map(|path| with_urlpath(config.clone(), &path));
    let is_exact = |config: &SourceConfig| {
        registry
            .args(config)
            .is_ok_and(|args| args.locations().is_ok_and(|named| named == family.files))
    };
    let exact = configs.find(is_exact).ok_or_else(|| {
        Error::invalid_data("no path names just these files").in_file(&family.files[0])
    })?;
    let joined = registry.open_catalog(&exact)?;

    // Files with the same coordinates are merged, and their values are only compared when they are read.
    let first =
        registry.open_catalog(&with_urlpath(config.clone(), &[family.files[0].to_full_text()]))?;
    if joined.dataset().zip(first.dataset()).is_some_and(|(joined, first)| has_grown(joined, first))
    {
        return Ok(joined);
    }
    Err(Error::invalid_data("no coordinate advances from file to file"))
}

fn has_grown(joined: &Dataset, first: &Dataset) -> bool {
    joined.dimensions.iter().any(|dimension| !first.dimensions.contains(dimension))
}
