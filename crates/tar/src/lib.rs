//! The `tar_images` driver: a folder with one tar of images for each class, read where it lies.

mod index;
mod natural;
mod scan;
mod source;

use sourcebook_core::Result;
use sourcebook_core::plugin::{Args, DataSource, Driver, Probe, field_names};

/// The `tar_images` driver. Its arguments are `class_order` and `sample_order`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TarImagesDriver;

impl Driver for TarImagesDriver {
    fn name(&self) -> &str {
        "tar_images"
    }

    fn description(&self) -> &str {
        "A folder with one tar of images for each class"
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(field_names::<index::Options>())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        match probe.start {
            Some(_) => index::is_tar(probe.location),
            None => probe
                .storage
                .files_in(probe.location)
                .is_ok_and(|all| all.iter().any(index::is_tar)),
        }
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Ok(Box::new(source::TarImages::new(index::Index::build(args)?)?))
    }
}
