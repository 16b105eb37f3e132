//! What both formats share: the store that is being read, and the naming of its columns.

use std::collections::HashSet;

use sourcebook_core::{Error, Result};
use sourcebook_hdf5_read::encoding::Encoding;
use sourcebook_hdf5_read::hints::Hints;
use sourcebook_hdf5_read::tree::Node;
use sourcebook_hdf5_read::value::{Value, literal};

use crate::frame::{Frame, Values};

pub(super) struct Store<'a> {
    pub(super) group: &'a Node,
    pub(super) place: &'a str,
    pub(super) encoding: Encoding,
    /// Whether it holds the categories of another store, and so can have none itself.
    pub(super) is_inner: bool,
}

impl<'a> Store<'a> {
    pub(super) fn new(group: &'a Node, place: &'a str, encoding: Option<Encoding>) -> Result<Self> {
        let stored =
            || group.text("encoding").map_or(Ok(Encoding::Utf8), |name| Encoding::named(&name));
        Ok(Self { group, place, encoding: encoding.map_or_else(stored, Ok)?, is_inner: false })
    }
}

pub(super) fn damaged(what: &str) -> Error {
    Error::invalid_data(format!("the pandas store is damaged: {what}"))
}

/// A column, or a level of the index, before it has its place and its name.
pub(super) struct UnnamedColumn {
    pub(super) label: Value,
    pub(super) values: Result<Values>,
    pub(super) hints: Hints,
}

impl UnnamedColumn {
    pub(super) fn new(label: Value, made: Result<(Values, Hints)>) -> Self {
        let (values, hints) = made.map_or_else(
            |error| (Err(error), Hints::default()),
            |(values, hints)| (Ok(values), hints),
        );
        Self { label, values, hints }
    }
}

/// Names the columns as `reset_index` would, and each differently.
pub(super) fn assemble(
    mut frame: Frame,
    index: Vec<UnnamedColumn>,
    columns: Vec<UnnamedColumn>,
) -> Result<Frame> {
    let mut taken = HashSet::new();
    let mut unique = |mut name: String| {
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    let names = Vec::from_iter(columns.iter().map(|column| unique(column.label.to_name())));
    let levels = index.len();
    let index = index.into_iter().enumerate().map(|(level, mut draft)| {
        let name = match draft.label {
            Value::None if levels == 1 => "index".to_owned(),
            Value::None => format!("level_{level}"),
            _ => draft.label.to_name(),
        };
        draft.hints.level = Some(level);
        (unique(name), draft)
    });
    for (name, UnnamedColumn { label, values, mut hints }) in
        index.chain(names.into_iter().zip(columns))
    {
        if label.as_text() != Some(&name) {
            hints.label = Some(literal(&label).map_err(|error| error.at("a column's name"))?);
        }
        frame.push(name, values, |field| hints.attach(field));
    }
    Ok(frame)
}

/// The text that stands for a missing label. Older stores do not say, and mean `nan`.
pub(super) fn missing_label(node: &Node, attribute: &str) -> Option<String> {
    if node.has_attribute(attribute) {
        node.text(attribute).filter(|text| !text.is_empty())
    } else {
        Some("nan".to_owned())
    }
}
