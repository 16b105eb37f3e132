//! From arguments to a source.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use serde::Deserialize;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{Args, DataSource, FilteredTable};
use sourcebook_core::{Error, Mapping, Result};
use sourcebook_hdf5_format::flat_columns;
use sourcebook_hdf5_read::dataset::Dataset;
use sourcebook_hdf5_read::encoding::Encoding;
use sourcebook_hdf5_read::tree::{Node, NodeRef, join, map_nodes};

use crate::array::{ArraySource, Combine};
use crate::frame::Frame;
use crate::group_table::{self, COLUMN_ATTRIBUTES, LEFT_OUT};
use crate::index::Indexes;
use crate::joined_metadata::report_differences;
use crate::metadata::Metadata;
use crate::pandas::is_pandas_store;
use crate::parts::Files;
use crate::table::TableSource;
use crate::{catalog, key, pandas};

/// The key in the metadata of the columns that cannot be read.
const REFUSED_COLUMNS: &str = "refused_columns";

#[derive(Deserialize)]
pub(crate) struct Options {
    pub(crate) key: Option<String>,
    chunks: Option<NonZeroUsize>,
    columns: Option<Vec<String>>,
    #[serde(rename = "where")]
    condition: Option<String>,
    encoding: Option<String>,
    use_index: Option<bool>,
    combine: Option<Combine>,
}

/// The nodes of one file.
struct OpenedFile {
    object: Object,
    nodes: Vec<Opened>,
    /// Whether the key was taken as a glob.
    is_glob: bool,
}

struct Opened {
    place: String,
    /// The files that links lead to.
    linked: Vec<Object>,
    metadata: Metadata,
    /// The members of a group that are no columns.
    left_out: Mapping,
    /// For each column of a group, the attributes that describe its values.
    column_attributes: HashMap<String, Metadata>,
    content: Content,
}

#[allow(clippy::large_enum_variant, reason = "it only carries a node from opening to its source")]
enum Content {
    Array(Dataset),
    /// With the names of its chosen columns.
    Table(Frame, Vec<String>),
}

pub(crate) fn source(args: &Args) -> Result<Box<dyn DataSource>> {
    let options: Options = args.parse()?;
    let encoding = options.encoding.as_deref().map(Encoding::named).transpose()?;
    let opened = args.open_each(|object| open_file(object, args, &options, encoding))?;
    let has_glob_key = opened.iter().any(|file| file.is_glob);
    let is_collection = has_glob_key || args.is_collection()?;

    let mut objects = Vec::from_iter(opened.iter().map(|file| file.object.clone()));
    let nodes_by_file = opened.iter().map(|file| file.nodes.len()).collect();
    let mut all = Vec::from_iter(opened.into_iter().flat_map(|file| file.nodes));
    let mut seen = HashSet::new();
    let linked = all.iter().flat_map(|opened| &opened.linked);
    objects.extend(linked.filter(|object| seen.insert(object.location().to_full_text())).cloned());
    let files = Files {
        objects,
        partition_rows: options.chunks.map(NonZeroUsize::get),
        metadata: joined_metadata(&mut all),
        has_glob_key,
        nodes_by_file,
    };

    let first_place = all[0].place.clone();
    let mut datasets = Vec::new();
    let mut frames = Vec::new();
    let mut names: Option<Vec<String>> = None;
    for Opened { place, content, .. } in all {
        let difference = match content {
            Content::Array(dataset) => {
                datasets.push(dataset);
                (!frames.is_empty()).then(|| "it is an array".to_owned())
            }
            Content::Table(..) if !datasets.is_empty() => Some("it is a table".to_owned()),
            Content::Table(frame, chosen) => {
                frames.push((place.clone(), frame));
                differing_column(names.get_or_insert_with(|| chosen.clone()), &chosen)
            }
        };
        if let Some(difference) = difference {
            let cause = format!("it does not have the same columns as {first_place}: {difference}");
            return Err(Error::invalid_data(cause).at(place));
        }
    }
    let Some(names) = names else {
        let combine = is_collection.then(|| options.combine.unwrap_or(Combine::Concat));
        return Ok(Box::new(ArraySource::new(datasets, files, combine)?));
    };
    if is_collection && options.combine == Some(Combine::Stack) {
        let cause = "`combine: stack` needs arrays, and this is a table";
        return Err(Error::invalid_argument(cause).at(first_place));
    }
    if !is_collection {
        frames[0].1.mark_if_scalar();
    }
    table(frames, &names, files, options.condition.as_deref())
}

/// What is wrong, if two tables differ in their number of columns. Joining them checks the names.
fn differing_column(first: &[String], other: &[String]) -> Option<String> {
    let (more, fewer, verb) = match other.len().cmp(&first.len()) {
        Ordering::Equal => return None,
        Ordering::Less => (first, other, "lacks"),
        Ordering::Greater => (other, first, "also has"),
    };
    let name = more.iter().find(|name| !fewer.contains(name)).or(more.last())?;
    Some(format!("it {verb} '{name}'; set the argument `columns` to columns that all have"))
}

fn table(
    frames: Vec<(String, Frame)>,
    names: &[String],
    files: Files,
    condition: Option<&str>,
) -> Result<Box<dyn DataSource>> {
    let Some(condition) = condition else {
        return Ok(Box::new(TableSource::new(frames, names, files)?));
    };
    let first_place = frames[0].0.clone();
    // The condition may name any column that all files share.
    let mut shared = frames[0].1.names();
    shared.retain(|name| {
        names.contains(name) || frames.iter().all(|(_, frame)| frame.has_like(name, &frames[0].1))
    });
    let table = TableSource::new(frames, &shared, files)?;
    Ok(Box::new(
        FilteredTable::new(Box::new(table), names, condition)
            .map_err(|error| error.at(first_place))?,
    ))
}

/// Takes the first node's metadata, without the attributes that would misdescribe the others' values.
/// It names what any of the groups leaves out.
fn joined_metadata(all: &mut [Opened]) -> Metadata {
    all.iter().for_each(|opened| opened.metadata.report_unread(&opened.place));
    let names = match &all[0].content {
        Content::Table(_, names) => names.clone(),
        Content::Array(_) => Vec::new(),
    };
    let mut columns = Vec::new();
    for name in names {
        let attributes = all.iter().filter_map(|opened| {
            Some((opened.place.as_str(), &opened.column_attributes.get(&name)?.values))
        });
        let owner = format!("the joined columns '{name}'");
        let differing = report_differences(&Vec::from_iter(attributes), &owner);
        if let Some(mut attributes) = all[0].column_attributes.remove(&name) {
            attributes.report_unread(&format!("{}, column '{name}'", all[0].place));
            attributes.remove(&differing);
            columns.push((name, attributes));
        }
    }
    let attributes = all.iter().map(|opened| (opened.place.as_str(), &opened.metadata.values));
    let differing = report_differences(&Vec::from_iter(attributes), "the joined nodes");
    let mut metadata = std::mem::take(&mut all[0].metadata);
    metadata.remove(&differing);
    let mut left_out = Mapping::new();
    for (name, reason) in all.iter_mut().flat_map(|opened| std::mem::take(&mut opened.left_out)) {
        left_out.entry(name).or_insert(reason);
    }
    if !left_out.is_empty() {
        metadata.note(LEFT_OUT, left_out);
    }
    metadata.note_nested(COLUMN_ATTRIBUTES, columns);
    metadata
}

fn open_file(
    object: Object,
    args: &Args,
    options: &Options,
    encoding: Option<Encoding>,
) -> Result<OpenedFile> {
    let root = catalog::open_root(args, object.clone())?;
    let key::Matches { nodes, is_glob } = key::find(&root, options.key.as_deref())?;
    let open = |(path, node): (String, Node)| {
        open_node(&root, &path, &node, options, encoding)
            .map_err(|error| node.file.explain(error).at(root.describe(&path)))
    };
    Ok(OpenedFile { nodes: map_nodes(&object, nodes, open)?, object, is_glob })
}

fn has_flat_columns(node: &Node) -> bool {
    node.text(flat_columns::ATTRIBUTE).as_deref() == Some(flat_columns::VERSION)
}

fn open_node(
    root: &NodeRef,
    path: &str,
    node: &Node,
    options: &Options,
    encoding: Option<Encoding>,
) -> Result<Opened> {
    let place = root.describe(path);
    let columns = options.columns.as_deref();
    let is_linked = |object: &&Object| object.location() != root.object().location();
    let mut linked = Vec::from_iter(Some(node.file.object()).filter(is_linked).cloned());
    let mut metadata = Metadata::of(node);
    let mut left_out = Mapping::new();
    let mut column_attributes = HashMap::new();
    let mut frame = if is_pandas_store(node) {
        pandas::frame(node, &place, encoding)?
    } else if node.header.is_group() {
        let table =
            group_table::Request { group: node, path, place: &place, columns, encoding }.open()?;
        left_out = table.left_out;
        column_attributes = table.column_attributes;
        let holders = table.frame.datasets.iter().map(|dataset| dataset.file.object());
        linked.extend(holders.filter(is_linked).cloned());
        table.frame
    } else {
        match Dataset::open(node, &place, encoding)? {
            dataset if dataset.has_fields() && has_flat_columns(node) => Frame::flat(dataset),
            dataset if dataset.is_table() => Frame::of(dataset),
            _ if columns.is_some() || options.condition.is_some() => {
                return Err(Error::invalid_argument(
                    "`columns` and `where` need a table, and this is an array",
                ));
            }
            dataset => {
                linked.extend(dataset.linked_objects().into_iter().filter(is_linked).cloned());
                let content = Content::Array(dataset);
                return Ok(Opened {
                    place,
                    linked,
                    metadata,
                    left_out,
                    column_attributes,
                    content,
                });
            }
        }
    };
    linked
        .extend(frame.datasets.iter().flat_map(Dataset::linked_objects).filter(is_linked).cloned());
    let is_plain_table = matches!(&frame.datasets[..], [only] if only.has_fields());
    if is_plain_table && !frame.is_columnar && options.use_index != Some(false) && linked.is_empty()
    {
        let table = if is_pandas_store(node) { join(path, "table") } else { path.to_owned() };
        frame.indexes = Some(Indexes::of_table(root, &table));
    }
    if columns.is_none() && !frame.refused.is_empty() {
        let causes = frame.refused.iter().map(|it| (it.name.clone(), it.error.to_string().into()));
        metadata.note(REFUSED_COLUMNS, Mapping::from_iter(causes));
    }
    let names = frame.chosen(columns, &place, node.file.object())?;
    Ok(Opened {
        place,
        linked,
        metadata,
        left_out,
        column_attributes,
        content: Content::Table(frame, names),
    })
}
