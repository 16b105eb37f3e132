//! The `image_folder` driver: a folder with a folder of images for each class.
//!
//! `walk` makes a `listing` each time that a source is opened, so nothing is cached that could go stale.
//! `rows` gives its folders their classes and order, `report` accounts for the rest, and `source` reads.

mod detect;
mod index;
mod listing;
mod open;
mod options;
mod report;
mod rows;
mod source;
mod walk;

use sourcebook_core::Result;
use sourcebook_core::plugin::{Args, DataSource, Driver, Probe, field_names};

use crate::scan::names;

/// The `image_folder` driver, which gives the classes, order and labels of torchvision's `ImageFolder`. Its
/// arguments are `class_map`, `layout`, `class_folder`, `class_order`, `sample_order`, `index` and `on_error`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ImageFolderDriver;

impl Driver for ImageFolderDriver {
    fn name(&self) -> &str {
        "image_folder"
    }

    fn description(&self) -> &str {
        "Images in a folder for each class, or in one folder"
    }

    fn arguments(&self) -> Option<Vec<&str>> {
        Some(field_names::<options::Options>())
    }

    fn recognizes(&self, probe: &Probe<'_>) -> bool {
        !probe.as_catalog
            && match probe.start {
                Some(_) => names::is_image(&*probe.location.name()),
                None => detect::holds_images(probe.storage, probe.location),
            }
    }

    fn open(&self, args: &Args) -> Result<Box<dyn DataSource>> {
        Ok(Box::new(open::open(args)?))
    }
}
