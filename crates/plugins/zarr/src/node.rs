//! The metadata of one array or group, as it is stored.

use std::collections::HashMap;

use serde_json::Value;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::{Error, Mapping, Result};

use crate::store::{self, ARRAY_2, ATTRIBUTES_2, Document, GROUP_2};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Two,
    Three,
}

pub(crate) struct StoredNode {
    pub(crate) version: Version,
    pub(crate) is_group: bool,
    /// The content of `zarr.json`, `.zarray` or `.zgroup`.
    pub(crate) metadata: Value,
    pub(crate) attributes: Value,
    /// The files that hold all this. The first holds `metadata`.
    pub(crate) files: Vec<Object>,
}

/// Nodes by their paths, in the order of the document that holds them all.
pub(crate) type Consolidated = Vec<(String, StoredNode)>;

impl StoredNode {
    pub(crate) fn of_version_3(document: Document) -> Self {
        let Document { mut value, file } = document;
        Self {
            version: Version::Three,
            is_group: value["node_type"] == "group",
            attributes: value.get_mut("attributes").map(Value::take).unwrap_or_default(),
            metadata: value,
            files: vec![file],
        }
    }

    pub(crate) fn of_version_2(
        document: Document,
        is_group: bool,
        attributes: Option<Document>,
    ) -> Self {
        let (attributes, file) = attributes.map(|it| (it.value, it.file)).unzip();
        Self {
            version: Version::Two,
            is_group,
            metadata: document.value,
            attributes: attributes.unwrap_or_default(),
            files: [document.file].into_iter().chain(file).collect(),
        }
    }

    pub(crate) fn take_attributes(&mut self) -> Result<Mapping> {
        match self.attributes.take() {
            Value::Object(attributes) => Ok(attributes),
            Value::Null => Ok(Mapping::new()),
            _ => Err(Error::invalid_data("its attributes are not a JSON object")),
        }
    }

    pub(crate) fn is_consolidated(&self) -> bool {
        self.metadata["consolidated_metadata"]["metadata"].is_object()
    }

    /// This node of version 3, which lies at `path`, and all those that its metadata includes.
    pub(crate) fn into_consolidated(mut self, path: &str) -> Result<Consolidated> {
        let file = self.files[0].clone();
        let members = take_members(&mut self.metadata["consolidated_metadata"], &file)?;
        let mut nodes = vec![(path.to_owned(), self)];
        for (name, value) in members {
            let node = Self::of_version_3(Document { value, file: file.clone() });
            nodes.push((store::join(path, &name), node));
        }
        Ok(nodes)
    }
}

/// The nodes in a `.zmetadata`.
pub(crate) fn consolidated_of_version_2(document: Document) -> Result<Consolidated> {
    let Document { mut value, file } = document;
    if value["zarr_consolidated_format"] != 1 {
        return Err(Error::unsupported("its `zarr_consolidated_format` is not 1").in_file(file));
    }
    let mut attributes = HashMap::new();
    let mut nodes = Vec::new();
    for (key, value) in take_members(&mut value, &file)? {
        match store::split(&key) {
            (path, ATTRIBUTES_2) => drop(attributes.insert(path.to_owned(), value)),
            (path, name @ (ARRAY_2 | GROUP_2)) => {
                let document = Document { value, file: file.clone() };
                let node = StoredNode::of_version_2(document, name == GROUP_2, None);
                nodes.push((path.to_owned(), node));
            }
            _ => {}
        }
    }
    for (path, node) in &mut nodes {
        node.attributes = attributes.get(path).cloned().unwrap_or_default();
    }
    Ok(nodes)
}

fn take_members(consolidated: &mut Value, file: &Object) -> Result<Mapping> {
    let Some(Value::Object(members)) = consolidated.get_mut("metadata").map(Value::take) else {
        return Err(Error::invalid_data("its `metadata` is not a JSON object").in_file(file));
    };
    members.keys().try_for_each(|key| store::require_plain(key)).map_err(|e| e.in_file(file))?;
    Ok(members)
}
