//! The `numpy` driver: `.npy` files and members of `.npz` archives, alone, stacked or joined.

mod archive;
mod decode;
mod descr;
mod encode;
mod file;
mod header;
mod literal;
mod source;

use sourcebook_core::plugin::{Args, CatalogProvider, DataSource, Driver, Probe, field_names};
use sourcebook_core::{Registry, Result};

// The loader reads fields of shards with these, and export writes files. They are not meant for users.
#[doc(hidden)]
pub use crate::{decode::decode, encode::encode_header};

/// The `numpy` driver. Its arguments are `chunks`, `combine`, `key`, `dtype` and `shape`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct NumpyDriver;

impl Driver for NumpyDriver {
    fn name(&self) -> &str {
        "numpy"
    }

    fn description(&self) -> &str {
        "NumPy .npy files and .npz members, alone, stacked or joined"
    }

    fn aliases(&self) -> &[&str] {
        &["intake.source.npy.NPySource"]
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(field_names::<source::Options>())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        let is_named =
            ["npy", "npz"].iter().any(|extension| probe.location.has_extension(extension));
        probe.start.is_some_and(|start| is_named || start.starts_with(header::MAGIC))
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Ok(Box::new(source::NumpySource::open(args)?))
    }

    fn lists_one_file(&self) -> bool {
        true
    }

    fn open_catalog(&self, args: &Args, _: &Registry) -> Result<Box<dyn CatalogProvider>> {
        Ok(Box::new(archive::Members::list(args)?))
    }
}
