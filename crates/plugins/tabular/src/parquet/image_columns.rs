//! Finds the columns of images and labels, from the arguments or from Hugging Face's metadata.
//!
//! The `datasets` library describes each column under the footer's key `huggingface`, as in
//! `{"info": {"features": {"img": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["cat"]}}}}`.

use arrow_schema::{DataType, FieldRef, Fields};
use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::plugin::column_positions;
use sourcebook_core::{Error, Result};

use super::file::File;

pub(super) const FOOTER_KEY: &str = "huggingface";
const IMAGE_NAMES: [&str; 2] = ["image", "img"];
const LABEL_NAMES: [&str; 2] = ["label", "labels"];

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum OnError {
    Raise,
    Skip,
}

pub(super) struct ImageColumns {
    pub(super) image: usize,
    pub(super) label: Option<usize>,
    /// The names of the labels, if the first file's footer has them.
    pub(super) classes: Option<Vec<String>>,
    /// A notice for each column that was taken among several.
    pub(super) doubts: Vec<String>,
}

impl ImageColumns {
    /// `image` and `label` are the arguments. Without them this never fails, since the file is a table in
    /// any case.
    pub(super) fn find(
        fields: &Fields,
        first: &File,
        image: Option<&str>,
        label: Option<&str>,
    ) -> Result<Option<Self>> {
        let features = features_of(first);
        let is_described = |field: &FieldRef, kind| features[field.name()]["_type"] == kind;
        let is_named = |field: &FieldRef, names: [&str; 2]| names.contains(&field.name().as_str());
        let mut doubts = Vec::new();

        let images =
            Role { argument: "image", usual_names: IMAGE_NAMES, fits: holds_bytes, needs: "bytes" };
        let found =
            images.choose(fields, image, &mut doubts, |field| match &features[field.name()] {
                Value::Null => is_named(field, IMAGE_NAMES) && field.data_type().is_nested(),
                _ => is_described(field, "Image"),
            })?;
        let image = match (found, label) {
            (Some(image), _) => image,
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                let cause = "`label` needs a column of images; name it with `image`";
                return Err(Error::invalid_argument(cause));
            }
        };

        let has_class_label = fields.iter().any(|field| is_described(field, "ClassLabel"));
        let labels = Role {
            argument: "label",
            usual_names: LABEL_NAMES,
            fits: holds_labels,
            needs: "integers or text",
        };
        let label = labels.choose(fields, label, &mut doubts, |field| match has_class_label {
            true => is_described(field, "ClassLabel"),
            false => is_named(field, LABEL_NAMES),
        })?;
        let numbers = label.map(|at| &fields[at]).filter(|field| field.data_type().is_integer());
        let classes = numbers.and_then(|field| class_names(&features, field.name()));
        Ok(Some(Self { image, label, classes, doubts }))
    }
}

/// What a column is looked for as.
struct Role {
    argument: &'static str,
    usual_names: [&'static str; 2],
    fits: fn(&DataType) -> bool,
    /// What `fits` asks for, in words.
    needs: &'static str,
}

impl Role {
    /// The column that is `named`, or else a candidate: the one with a usual name, or the first.
    fn choose(
        &self,
        fields: &Fields,
        named: Option<&str>,
        doubts: &mut Vec<String>,
        is_candidate: impl Fn(&FieldRef) -> bool,
    ) -> Result<Option<usize>> {
        let Self { argument, usual_names, fits, needs } = self;
        let names = Vec::from_iter(fields.iter().map(|field| field.name().as_str()));
        if let Some(name) = named {
            let in_argument = |error: Error| error.at(format!("argument '{argument}'"));
            let position = column_positions(&[name.to_owned()], &names).map_err(in_argument)?[0];
            let data_type = fields[position].data_type();
            if !fits(data_type) {
                let cause = format!("the column '{name}' is {data_type}, and must hold {needs}");
                return Err(in_argument(Error::invalid_argument(cause)));
            }
            return Ok(Some(position));
        }
        let is_wanted = |at: &usize| fits(fields[*at].data_type()) && is_candidate(&fields[*at]);
        let mut candidates = Vec::from_iter((0..fields.len()).filter(is_wanted));
        candidates.sort_by_key(|at| !usual_names.contains(&names[*at]));
        if let [taken, others @ ..] = &*candidates
            && !others.is_empty()
        {
            let others = Vec::from_iter(others.iter().map(|at| names[*at])).join("', '");
            doubts.push(format!(
                "the column '{}' is taken as the {argument}, rather than '{others}'; \
                 the argument `{argument}` chooses one",
                names[*taken]
            ));
        }
        Ok(candidates.first().copied())
    }
}

/// The description of each column by its name, or null if the footer has none that can be read.
pub(super) fn features_of(file: &File) -> Value {
    let metadata = file.footer_value(FOOTER_KEY).and_then(|text| serde_json::from_str(text).ok());
    let features =
        metadata.and_then(|mut all: Value| all.pointer_mut("/info/features").map(Value::take));
    features.unwrap_or_default()
}

pub(super) fn class_names(features: &Value, column: &str) -> Option<Vec<String>> {
    let name = |name: &Value| name.as_str().map_or_else(|| name.to_string(), str::to_owned);
    Some(features[column]["names"].as_array()?.iter().map(name).collect())
}

/// Bytes, or a struct with a field `bytes`.
fn holds_bytes(data_type: &DataType) -> bool {
    let is_bytes = |it: &DataType| {
        matches!(it, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
    };
    match data_type {
        DataType::Struct(fields) => {
            fields.find("bytes").is_some_and(|(_, field)| is_bytes(field.data_type()))
        }
        other => is_bytes(other),
    }
}

fn holds_labels(data_type: &DataType) -> bool {
    data_type.is_integer()
        || matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}
