//! Chooses the driver of a labelled dataset where detection cannot.

use sourcebook::{Mapping, Registry, SourceConfig};

const SUFFIXES: [(&str, &str); 4] =
    [(".nc", "netcdf"), (".nc4", "netcdf"), (".nc.gz", "netcdf"), (".zarr", "zarr")];

pub(crate) fn is_dataset_driver(name: &str) -> bool {
    SUFFIXES.iter().any(|(_, driver)| *driver == name)
}

/// The driver that the end of a path suggests, if this build has it.
pub(crate) fn driver_by_suffix(registry: &Registry, path: &str) -> Option<&'static str> {
    // A member of an archive is named before the archive, and a URL may have a query.
    let has_suffix = |suffix: &str| {
        path.split("::")
            .flat_map(|part| [part, part.split('?').next().unwrap_or(part)])
            .any(|part| part.trim_end_matches('/').to_lowercase().ends_with(suffix))
    };
    let (_, driver) = SUFFIXES.into_iter().find(|(suffix, _)| has_suffix(suffix))?;
    registry.driver(driver).is_ok().then_some(driver)
}

/// The dataset driver for a path that names no driver. A netCDF-4 file is left to `hdf5`, unless that
/// cannot do what is asked: take these arguments, or open several files as one catalog.
pub(crate) fn choose_driver(
    registry: &Registry,
    path: &str,
    config: &SourceConfig,
    args: &Mapping,
    is_catalog: bool,
) -> Option<&'static str> {
    let by_suffix = driver_by_suffix(registry, path)?;
    // Detection finds nothing behind a pattern with fields, or a glob of folders.
    let Ok(detected) = registry.detect(config) else { return Some(by_suffix) };
    let takes = |name: &str| detected.arguments().unwrap_or_default().contains(&name);
    let own = registry.driver(by_suffix).ok()?.arguments().unwrap_or_default();
    let needs_argument = args.keys().any(|name| own.contains(&name.as_str()) && !takes(name))
        || args.get("combine").is_some_and(|how| how == "nested" || how == "by_coords");
    let has_several_files =
        || registry.args(config).is_ok_and(|args| args.locations().is_ok_and(|all| all.len() > 1));
    let replaces_hdf5 =
        detected.name() == "hdf5" && (needs_argument || (is_catalog && has_several_files()));
    (detected.name() == by_suffix || replaces_hdf5).then_some(by_suffix)
}
