//! The `tar_images` and `image_folder` drivers: labelled images in tars and in folders, read where they lie.
//!
//! The module `folder` has all that is particular to folders. It shares the classes, the class maps and the
//! columns with tars.
//!
//! Opening tars goes through the modules in this order: `files` finds the tars; `scan` makes a
//! block of `record`s for each one that `index` does not know yet; `classes` numbers what they hold,
//! and `rows` puts it in order.

mod class_map;
mod class_report;
mod classes;
mod columns;
mod files;
mod folder;
mod index;
mod options;
mod record;
mod report;
mod rows;
mod scan;
mod source;
mod tar_file;

use sourcebook_core::Result;
use sourcebook_core::plugin::{Args, DataSource, Driver, Probe, field_names};

pub use crate::folder::ImageFolderDriver;

/// The `tar_images` driver. Its arguments are `class_map`, `layout`, `class_folder`, `class_order`,
/// `sample_order`, `image`, `label`, `index` and `on_error`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TarImagesDriver;

impl Driver for TarImagesDriver {
    fn name(&self) -> &str {
        "tar_images"
    }

    fn description(&self) -> &str {
        "Images in class tars, class folders or WebDataset shards"
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(field_names::<options::Options>())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        match probe.start {
            Some(_) => files::is_tar(probe.location),
            None => probe
                .storage
                .files_in(probe.location)
                .is_ok_and(|all| all.iter().any(files::is_tar)),
        }
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Ok(Box::new(source::TarImages::open(args)?))
    }
}
