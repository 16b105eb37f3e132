//! pandas' stores: a group whose nodes and pickled attributes make one frame.
//!
//! The index becomes the first columns. What Arrow cannot say, such as which those are, travels as
//! hints in the columns' metadata, from which the Python package builds the frame.

mod conversion;
mod fixed;
mod hints;
mod objects;
mod table;
mod time;

use std::collections::HashSet;

use sourcebook_core::{Error, Result};

pub(crate) use self::conversion::Conversion;
pub(crate) use self::hints::{HINTS_KEY, Hints};
pub(crate) use self::objects::{Objects, literal};
use crate::encoding::Encoding;
use crate::frame::{Frame, Values};
use crate::plain::Plain;
use crate::tree::Node;

/// Whether an attribute of a store only describes its layout.
pub(crate) fn is_bookkeeping(name: &str) -> bool {
    const NAMES: [&str; 14] = [
        "data_columns",
        "encoding",
        "errors",
        "index_cols",
        "info",
        "levels",
        "metadata",
        "name",
        "nblocks",
        "ndim",
        "non_index_axes",
        "pandas_version",
        "table_type",
        "values_cols",
    ];
    NAMES.contains(&name)
        || ["nan_rep", "_variety", "_nlevels"].iter().any(|end| name.ends_with(end))
}

pub(crate) fn frame(group: &Node, place: &str, encoding: Option<Encoding>) -> Result<Frame> {
    let store = Store::new(group, place, encoding)?;
    match group.text("pandas_type").unwrap_or_default().as_str() {
        "frame" => fixed::frame(&store),
        "series" => fixed::series(&store),
        "frame_table" | "series_table" => table::frame(&store),
        other => Err(Error::unsupported(format!(
            "a pandas store of the type '{other}' cannot be read; its nodes can"
        ))),
    }
}

struct Store<'a> {
    group: &'a Node,
    place: &'a str,
    encoding: Encoding,
    /// Whether it holds the categories of another store, and so can have none itself.
    is_inner: bool,
}

impl<'a> Store<'a> {
    fn new(group: &'a Node, place: &'a str, encoding: Option<Encoding>) -> Result<Self> {
        let own =
            || group.text("encoding").map_or(Ok(Encoding::Utf8), |name| Encoding::named(&name));
        Ok(Self { group, place, encoding: encoding.map_or_else(own, Ok)?, is_inner: false })
    }
}

fn damaged(what: &str) -> Error {
    Error::invalid_data(format!("the pandas store is damaged: {what}"))
}

/// A column, or a level of the index, before it has its place and its name.
struct Draft {
    label: Plain,
    values: Result<Values>,
    hints: Hints,
}

impl Draft {
    fn new(label: Plain, made: Result<(Values, Hints)>) -> Self {
        let (values, hints) = made.map_or_else(
            |error| (Err(error), Hints::default()),
            |(values, hints)| (Ok(values), hints),
        );
        Self { label, values, hints }
    }
}

/// Names the columns as `reset_index` would, and each differently.
fn assemble(mut frame: Frame, index: Vec<Draft>, columns: Vec<Draft>) -> Result<Frame> {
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
            Plain::None if levels == 1 => "index".to_owned(),
            Plain::None => format!("level_{level}"),
            _ => draft.label.to_name(),
        };
        draft.hints.level = Some(level);
        (unique(name), draft)
    });
    for (name, Draft { label, values, mut hints }) in index.chain(names.into_iter().zip(columns)) {
        if label.as_text() != Some(&name) {
            hints.label = Some(literal(&label).map_err(|error| error.at("a column's name"))?);
        }
        frame.push(name, values, |field| hints.attach(field));
    }
    Ok(frame)
}
