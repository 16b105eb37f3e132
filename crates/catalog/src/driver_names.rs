//! The names of this crate's drivers. Each list starts with the main name, and the rest are aliases.

pub(crate) const CATALOG_FILE: [&str; 3] =
    ["yaml_file_cat", "intake.catalog.local.YAMLFileCatalog", "catalog"];
pub(crate) const CATALOG_FILES: [&str; 2] =
    ["yaml_files_cat", "intake.catalog.local.YAMLFilesCatalog"];
pub(crate) const ALIAS: [&str; 2] = ["alias", "intake.source.derived.AliasSource"];

pub(crate) fn is_catalog_driver(driver: &str) -> bool {
    is_one_of(driver, &CATALOG_FILE) || is_one_of(driver, &CATALOG_FILES)
}

/// Whether an entry of this driver is a nested catalog, in YAML or in a data file.
pub(crate) fn opens_as_catalog(driver: &str) -> bool {
    is_catalog_driver(driver) || driver == "hdf5_cat"
}

pub(crate) fn is_alias_driver(driver: &str) -> bool {
    is_one_of(driver, &ALIAS)
}

/// Intake accepts a colon as well as a dot between a module and its class.
fn is_one_of(driver: &str, names: &[&str]) -> bool {
    names.contains(&driver)
        || (driver.contains(':') && names.contains(&driver.replace(':', ".").as_str()))
}
