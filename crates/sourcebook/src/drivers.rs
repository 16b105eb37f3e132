//! The built-in drivers, for a [`Registry`](crate::Registry) of your own choosing.

#[cfg(feature = "catalog")]
pub use sourcebook_catalog::{AliasDriver, YamlCatalogDriver, YamlFilesDriver};
#[cfg(feature = "hdf5")]
pub use sourcebook_hdf5::{Hdf5CatalogDriver, Hdf5Driver};
#[cfg(feature = "netcdf")]
pub use sourcebook_netcdf::NetcdfDriver;
#[cfg(feature = "npy")]
pub use sourcebook_npy::NumpyDriver;
#[cfg(feature = "csv")]
pub use sourcebook_tabular::CsvDriver;
#[cfg(feature = "parquet")]
pub use sourcebook_tabular::ParquetDriver;
#[cfg(feature = "tar")]
pub use sourcebook_tar::{ImageFolderDriver, TarImagesDriver};
#[cfg(feature = "zarr")]
pub use sourcebook_zarr::ZarrDriver;
