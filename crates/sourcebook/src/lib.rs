//! Sourcebook gives data a name. A YAML catalog says where a data set lies and how to read it; this
//! crate then gives its schema, its partitions and its values.
//!
//! ```
//! # #[cfg(all(feature = "catalog", feature = "npy", feature = "hdf5"))]
//! # fn main() -> sourcebook::Result<()> {
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
//! use sourcebook::Selection;
//! use sourcebook::ndarray::Array3;
//!
//! let catalog = sourcebook::open_catalog("catalogs/demo.yaml")?;
//!
//! // An owned `ndarray` array, without a copy.
//! let scans = catalog.open_with("scans", [("year", 2025)])?;
//! let scans: Array3<f32> = scans.read()?.into_array()?.into_ndarray()?;
//! assert_eq!(scans.dim(), (2, 40, 4));
//!
//! // A table, as Arrow batches.
//! let selection = Selection::all().rows(..100).columns(["station", "temperature"]);
//! let weather = catalog.open("weather")?.read_selection(&selection)?.into_table()?;
//! assert_eq!(weather.num_rows(), 100);
//! # Ok(()) }
//! # #[cfg(not(all(feature = "catalog", feature = "npy", feature = "hdf5")))] fn main() {}
//! ```
//!
//! [`Source`] has every way to read, including rows as your own structs, and [`Error`] says how to branch
//! on a failure. To add a format, see [`plugin`].
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `catalog` | YAML catalogs | yes |
//! | `npy` | the `numpy` driver | yes |
//! | `hdf5` | the `hdf5` driver, and the `hdf5` module that writes files | yes |
//! | `tar` | the `tar_images` and `image_folder` drivers | yes |
//! | `rows` | rows to and from your own structs, through serde | yes |
//! | `csv` | the `csv` driver | no |
//! | `parquet` | the `parquet` driver | no |
//! | `export` | the `export` module: `.npy`, HDF5, Arrow, Parquet, CSV and JSON | no |
//! | `series` | the `series` module: training metrics | no |
//! | `loader` | the `loader` module: batches of arrays and tables for training | no |
//! | `vision` | the `vision` module: decoded images, and batches of them | no |
//! | `device` | the `device` module: OpenCL buffers | no |
//! | `plot` | the `plot` module: curves, heat maps and contact sheets | no |
//! | `remote` | S3, GCS, Azure and HTTP, and `Registry::with_store` | no |
//! | `tokio` | the methods whose names end in `_async`, and async streams | no |
//! | `full` | all of them | no |

mod built_in;
pub mod drivers;

use std::path::Path;

pub use sourcebook_core::*;
#[cfg(feature = "device")]
pub use sourcebook_device as device;
#[cfg(feature = "export")]
pub use sourcebook_export as export;
#[cfg(feature = "loader")]
pub use sourcebook_loader as loader;
#[cfg(feature = "plot")]
pub use sourcebook_plot as plot;
#[cfg(feature = "series")]
pub use sourcebook_series as series;

pub use crate::built_in::registry;

/// Writing HDF5 files that PyTables takes for its own, and that survive a kill.
#[cfg(feature = "hdf5")]
pub mod hdf5 {
    pub use sourcebook_hdf5::row;
    pub use sourcebook_hdf5::write::*;
}
#[cfg(feature = "vision")]
pub use sourcebook_vision as vision;

/// Writing catalogs, and checking them against their data.
#[cfg(feature = "catalog")]
pub mod catalogs {
    pub use sourcebook_catalog::{CatalogBuilder, Check, Lock, Outcome};
}

/// Opens a data file, a folder or a glob, with the built-in driver that recognises it.
///
/// To give arguments, pass a [`SourceConfig`] to [`Registry::open`].
///
/// # Errors
///
/// Those of [`Registry::open`].
pub fn open(path: impl AsRef<Path>) -> Result<Source> {
    registry().open(&SourceConfig::path(path))
}

/// Opens a YAML catalog, a glob of them, a folder, an `.npz` or an HDF5 file as a catalog, with the
/// built-in drivers.
///
/// # Errors
///
/// Those of [`Registry::open_catalog`].
pub fn open_catalog(path: impl AsRef<Path>) -> Result<Catalog> {
    registry().open_catalog(&SourceConfig::path(path))
}

/// Opens a Zarr store, a netCDF file or a glob of them as a labelled dataset. It is a catalog of arrays,
/// which [`Catalog::dataset`] describes.
///
/// # Errors
///
/// Those of [`Registry::open_catalog`].
pub fn open_dataset(path: impl AsRef<Path>) -> Result<Catalog> {
    open_dataset_with(&registry(), &SourceConfig::path(path))
}

/// As [`open_dataset`], with arguments such as `decode`. Unless the configuration names a driver, it is
/// `zarr` for a Zarr store and `netcdf` for anything else.
///
/// # Errors
///
/// Those of [`Registry::open_catalog`].
pub fn open_dataset_with(registry: &Registry, config: &SourceConfig) -> Result<Catalog> {
    if config.driver.is_some() {
        return registry.open_catalog(config);
    }
    // Detection cannot look into a pattern or a glob of folders, so the usual suffix counts too.
    let path = config.args.get("path").or(config.args.get("urlpath"));
    let path = path.and_then(|path| path.as_str().or(path[0].as_str())).unwrap_or_default();
    let is_zarr = path.trim_end_matches('/').ends_with(".zarr")
        || registry.detect(config).is_ok_and(|driver| driver.name() == "zarr");
    registry.open_catalog(&config.clone().driver(if is_zarr { "zarr" } else { "netcdf" }))
}

/// The awaitable form of [`open`].
///
/// # Errors
///
/// Those of [`Registry::open_async`].
#[cfg(feature = "tokio")]
pub async fn open_async(path: impl AsRef<Path>) -> Result<Source> {
    registry().open_async(&SourceConfig::path(path)).await
}

/// The awaitable form of [`open_catalog`].
///
/// # Errors
///
/// Those of [`Registry::open_catalog_async`].
#[cfg(feature = "tokio")]
pub async fn open_catalog_async(path: impl AsRef<Path>) -> Result<Catalog> {
    registry().open_catalog_async(&SourceConfig::path(path)).await
}
