//! The registry of the built-in drivers, which also knows those whose Cargo features are off.

use sourcebook_core::{MissingDriver, Registry};

/// A registry with every built-in driver whose feature is on. Asking it for one of the others gives an
/// error that names the feature to turn on.
///
/// ```
/// let registry = sourcebook::registry();
/// # #[cfg(feature = "npy")]
/// assert_eq!(registry.driver("numpy")?.name(), "numpy");
/// # Ok::<(), sourcebook::Error>(())
/// ```
pub fn registry() -> Registry {
    let mut registry = Registry::new();
    macro_rules! add {
        ($feature:literal, $driver:ident, $missing:ident) => {
            registry = registry.with_missing(&$missing);
            // The driver replaces its stand-in.
            #[cfg(feature = $feature)]
            {
                registry = registry.with(crate::drivers::$driver::default());
            }
        };
    }
    // First, and so the last to be asked: it takes any file that is opened as a catalog.
    add!("catalog", YamlCatalogDriver, YAML_CATALOG);
    add!("catalog", YamlFilesDriver, YAML_FILES);
    add!("catalog", AliasDriver, ALIAS);
    // Before the other formats, so that it gets only the folders that none of them recognises.
    add!("tar", ImageFolderDriver, IMAGE_FOLDER);
    // Before `hdf5`, which keeps the netCDF-4 files that name no driver.
    add!("netcdf", NetcdfDriver, NETCDF);
    add!("csv", CsvDriver, CSV);
    add!("parquet", ParquetDriver, PARQUET);
    add!("npy", NumpyDriver, NUMPY);
    add!("hdf5", Hdf5Driver, HDF5);
    add!("hdf5", Hdf5CatalogDriver, HDF5_CATALOG);
    add!("tar", TarImagesDriver, TAR_IMAGES);
    add!("zarr", ZarrDriver, ZARR);
    registry
}

const YAML_CATALOG: MissingDriver = MissingDriver {
    feature: "catalog",
    names: &["yaml_file_cat", "intake.catalog.local.YAMLFileCatalog", "catalog"],
    endings: &[".yaml", ".yml"],
    signature: None,
    opens_catalogs: true,
    opens_folders: false,
};

const YAML_FILES: MissingDriver = MissingDriver {
    names: &["yaml_files_cat", "intake.catalog.local.YAMLFilesCatalog"],
    endings: &[],
    ..YAML_CATALOG
};

const ALIAS: MissingDriver =
    MissingDriver { names: &["alias", "intake.source.derived.AliasSource"], ..YAML_FILES };

const CSV: MissingDriver = MissingDriver {
    feature: "csv",
    names: &["csv", "intake.source.csv.CSVSource"],
    endings: &[
        ".csv", ".csv.gz", ".csv.bz2", ".csv.xz", ".csv.zst", ".csv.zip", ".tsv", ".tsv.gz",
        ".tsv.bz2", ".tsv.xz", ".tsv.zst", ".tsv.zip",
    ],
    signature: None,
    opens_catalogs: false,
    opens_folders: false,
};

const PARQUET: MissingDriver = MissingDriver {
    feature: "parquet",
    names: &["parquet", "intake_parquet.source.ParquetSource", "intake_parquet.ParquetSource"],
    endings: &[".parquet", ".parq", ".pq"],
    signature: Some(b"PAR1"),
    opens_catalogs: false,
    opens_folders: true,
};

const NUMPY: MissingDriver = MissingDriver {
    feature: "npy",
    names: &["numpy", "intake.source.npy.NPySource"],
    endings: &[".npy", ".npz"],
    signature: Some(b"\x93NUMPY"),
    opens_catalogs: true,
    opens_folders: false,
};

const HDF5: MissingDriver = MissingDriver {
    feature: "hdf5",
    names: &["hdf5"],
    endings: &[".h5", ".hdf5", ".hdf"],
    signature: Some(b"\x89HDF\r\n\x1a\n"),
    opens_catalogs: true,
    opens_folders: false,
};

const HDF5_CATALOG: MissingDriver =
    MissingDriver { names: &["hdf5_cat"], endings: &[], signature: None, ..HDF5 };

const TAR_IMAGES: MissingDriver = MissingDriver {
    feature: "tar",
    names: &["tar_images"],
    endings: &[".tar", ".tar.gz", ".tgz"],
    signature: None,
    opens_catalogs: false,
    opens_folders: true,
};

const IMAGE_FOLDER: MissingDriver = MissingDriver {
    names: &["image_folder"],
    endings: &[".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".gif"],
    ..TAR_IMAGES
};

const ZARR: MissingDriver = MissingDriver {
    feature: "zarr",
    names: &["zarr", "intake_xarray.xzarr.ZarrSource", "intake_xarray.ZarrSource"],
    endings: &[".zarr.zip", "zarr.json", ".zmetadata", ".zgroup", ".zarray"],
    signature: None,
    opens_catalogs: true,
    opens_folders: true,
};

const NETCDF: MissingDriver = MissingDriver {
    feature: "netcdf",
    names: &["netcdf", "intake_xarray.netcdf.NetCDFSource", "intake_xarray.NetCDFSource"],
    endings: &[".nc", ".nc.gz"],
    signature: Some(b"CDF"),
    opens_catalogs: true,
    opens_folders: false,
};

#[cfg(test)]
mod tests {
    use sourcebook_core::{ErrorKind, SourceConfig};

    use super::*;

    const ALL: [&MissingDriver; 12] = [
        &YAML_CATALOG,
        &YAML_FILES,
        &ALIAS,
        &CSV,
        &PARQUET,
        &NUMPY,
        &HDF5,
        &HDF5_CATALOG,
        &TAR_IMAGES,
        &IMAGE_FOLDER,
        &ZARR,
        &NETCDF,
    ];
    const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../catalogs/data");

    #[test]
    fn each_stand_in_has_the_names_of_its_driver() {
        for driver in registry().drivers() {
            let names = [&[driver.name()], driver.aliases()].concat();
            assert!(ALL.iter().any(|missing| missing.names == names), "{names:?}");
        }
    }

    #[test]
    fn a_missing_driver_names_its_feature() {
        let registry = ALL.into_iter().fold(Registry::new(), Registry::with_missing);
        assert_eq!(registry.drivers().count(), 0);
        let weather = SourceConfig::path(format!("{DATA}/weather.h5"));
        let errors = [
            (registry.driver("intake.source.csv:CSVSource").err(), "csv"),
            (registry.open(&weather).err(), "hdf5"),
            (registry.open_catalog(&weather).err(), "hdf5"),
            (registry.open(&SourceConfig::path(format!("{DATA}/scans/*.npy"))).err(), "npy"),
            (registry.open(&SourceConfig::path(format!("{DATA}/shapes"))).err(), "tar"),
        ];
        for (error, feature) in errors {
            let error = error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().ends_with(&format!("Cargo feature `{feature}`")), "{error}");
        }
    }
}
