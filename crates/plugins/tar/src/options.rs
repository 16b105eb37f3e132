//! The driver's arguments.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Deserialize)]
pub(crate) struct Options {
    pub(crate) class_map: Option<Value>,
    pub(crate) layout: Option<SampleLayout>,
    pub(crate) class_order: Option<ClassOrder>,
    pub(crate) sample_order: Option<SampleOrder>,
    pub(crate) index: Option<String>,
    on_error: Option<OnError>,
    #[serde(rename = "_whole")]
    pub(crate) whole: Option<WholeSource>,
}

impl Options {
    pub(crate) fn skips_broken(&self) -> bool {
        self.on_error == Some(OnError::Skip)
    }
}

/// What a worker that opens one tar alone must know of the whole source.
#[derive(Deserialize, Serialize)]
pub(crate) struct WholeSource {
    pub(crate) by_folder: bool,
    /// The classes by their spelling in the data, or `None` if the data states its labels as numbers.
    pub(crate) classes: Option<HashMap<String, Class>>,
    pub(crate) fields: Vec<String>,
    /// Whether other tasks read the same tar, so that its index is worth caching.
    pub(crate) is_shared: bool,
}

/// The label and the name that a class has in the source.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Class {
    pub(crate) label: i64,
    pub(crate) name: String,
}

/// How samples and their classes are arranged in the tars.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SampleLayout {
    Classes,
    Webdataset,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClassOrder {
    Natural,
    Text,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SampleOrder {
    Natural,
    Archive,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum OnError {
    Raise,
    Skip,
}
