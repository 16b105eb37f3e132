//! The driver's arguments.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::options::{ClassFolder, ClassOrder, OnError};

#[derive(Deserialize)]
pub(super) struct Options {
    pub(super) class_map: Option<Value>,
    pub(super) layout: Option<FolderLayout>,
    pub(super) class_folder: Option<ClassFolder>,
    pub(super) class_order: Option<ClassOrder>,
    /// Files have no stored order, so they are sorted in one of the ways that classes are.
    pub(super) sample_order: Option<ClassOrder>,
    pub(super) index: Option<String>,
    on_error: Option<OnError>,
    /// For a worker, the checksum of the listing that the whole source has.
    #[serde(rename = "_listing")]
    pub(super) pinned_listing: Option<u32>,
}

impl Options {
    pub(super) fn skips_broken(&self) -> bool {
        self.on_error == Some(OnError::Skip)
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FolderLayout {
    /// The images are in the folders of their classes.
    Classes,
    /// The images lie directly in the folder, and have no labels.
    Flat,
}
