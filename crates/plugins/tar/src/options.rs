//! The driver's arguments.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sourcebook_core::{Error, Result};

#[derive(Deserialize)]
pub(crate) struct Options {
    pub(crate) class_map: Option<Value>,
    pub(crate) layout: Option<SampleLayout>,
    pub(crate) class_folder: Option<ClassFolder>,
    pub(crate) class_order: Option<ClassOrder>,
    pub(crate) sample_order: Option<SampleOrder>,
    image: Option<String>,
    label: Option<String>,
    pub(crate) index: Option<String>,
    on_error: Option<OnError>,
    #[serde(rename = "_whole")]
    pub(crate) whole: Option<WholeSource>,
}

impl Options {
    pub(crate) fn skips_broken(&self) -> bool {
        self.on_error == Some(OnError::Skip)
    }

    pub(crate) fn choices(&self) -> Choices {
        let field = |name: &Option<String>| {
            name.as_ref().map(|name| name.trim_start_matches('.').to_lowercase())
        };
        Choices {
            image: field(&self.image),
            label: field(&self.label),
            class_folder: self.class_folder,
        }
    }

    /// The layout that the arguments ask for. Only shards have fields, so naming one asks for shards.
    pub(crate) fn layout(&self) -> Result<Option<SampleLayout>> {
        if self.image.is_none() && self.label.is_none() {
            return Ok(self.layout);
        }
        if self.layout == Some(SampleLayout::Classes) {
            return Err(Error::invalid_argument(
                "`image` and `label` name fields of WebDataset shards, and `layout: classes` has none",
            ));
        }
        let Choices { image, label, .. } = self.choices();
        if image == label {
            return Err(Error::invalid_argument("`image` and `label` name the same field"));
        }
        Ok(Some(SampleLayout::Webdataset))
    }
}

/// The arguments that say which member is a sample's image, and what its class is. An index is made for
/// one set of them.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Choices {
    pub(crate) image: Option<String>,
    pub(crate) label: Option<String>,
    pub(crate) class_folder: Option<ClassFolder>,
}

/// Which of the folders above an image is its class.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClassFolder {
    /// The one that directly holds it, as in timm.
    Parent,
    /// The highest one, as in torchvision.
    Top,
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
    /// torchvision's order: by folder, and then by file name.
    Text,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnError {
    Raise,
    Skip,
}
