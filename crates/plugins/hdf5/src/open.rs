//! From arguments to a source.

use std::num::NonZeroUsize;

use serde::Deserialize;
use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{Args, DataSource, FilteredTable};
use sourcebook_core::{Error, Mapping, Result};

use crate::array::ArraySource;
use crate::dataset::Dataset;
use crate::encoding::Encoding;
use crate::frame::Frame;
use crate::index::Indexes;
use crate::parts::Files;
use crate::table::TableSource;
use crate::tree::{NodeRef, join};
use crate::{catalog, key, pandas};

#[derive(Deserialize)]
pub(crate) struct Options {
    pub(crate) key: Option<String>,
    chunks: Option<NonZeroUsize>,
    columns: Option<Vec<String>>,
    #[serde(rename = "where")]
    condition: Option<String>,
    encoding: Option<String>,
    use_index: Option<bool>,
}

/// One file's node.
struct Opened {
    place: String,
    /// The file that was named, and the one that holds the node.
    objects: (Object, Object),
    metadata: Mapping,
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
    let mut all = args.open_each(|object| open_node(object, args, &options, encoding))?;
    let linked = all
        .iter()
        .map(|opened| &opened.objects)
        .filter(|(named, holder)| named.location() != holder.location());
    let files = Files {
        objects: all
            .iter()
            .map(|opened| &opened.objects.0)
            .chain(linked.map(|(_, holder)| holder))
            .cloned()
            .collect(),
        partition_rows: options.chunks.map(NonZeroUsize::get),
        metadata: std::mem::take(&mut all[0].metadata),
    };

    let first_place = all[0].place.clone();
    let mut datasets = Vec::new();
    let mut frames = Vec::new();
    let mut names = None;
    for Opened { place, content, .. } in all {
        let joins = match content {
            Content::Array(dataset) => {
                datasets.push(dataset);
                frames.is_empty()
            }
            Content::Table(frame, chosen) => {
                frames.push((place.clone(), frame));
                datasets.is_empty() && chosen.len() == names.get_or_insert(chosen.clone()).len()
            }
        };
        if !joins {
            let cause = format!("it does not have the same columns as {first_place}");
            return Err(Error::invalid_data(cause).at(place));
        }
    }
    let Some(names) = names else {
        return Ok(Box::new(ArraySource::new(datasets, files, args.is_collection()?)?));
    };
    let Some(condition) = &options.condition else {
        return Ok(Box::new(TableSource::new(frames, &names, files)?));
    };
    // The condition may name any column that all files share.
    let mut shared = frames[0].1.names();
    shared.retain(|name| {
        names.contains(name) || frames.iter().all(|(_, frame)| frame.has_like(name, &frames[0].1))
    });
    let table = TableSource::new(frames, &shared, files)?;
    Ok(Box::new(
        FilteredTable::new(Box::new(table), &names, condition)
            .map_err(|error| error.at(first_place))?,
    ))
}

fn open_node(
    object: Object,
    args: &Args,
    options: &Options,
    encoding: Option<Encoding>,
) -> Result<Opened> {
    let root = NodeRef::root(catalog::open_file(object.clone())?, args.storage());
    let (path, node) = key::find(&root, options.key.as_deref())?;
    let place = root.describe(&path);
    let content = || {
        let mut frame = if node.is_pandas_store() {
            pandas::frame(&node, &place, encoding)?
        } else {
            match Dataset::open(&node, &place, encoding)? {
                dataset if dataset.is_table() => Frame::of(dataset),
                _ if options.columns.is_some() || options.condition.is_some() => {
                    return Err(Error::invalid_argument(
                        "`columns` and `where` need a table, and this is an array",
                    ));
                }
                dataset => return Ok(Content::Array(dataset)),
            }
        };
        let is_plain_table = matches!(&frame.datasets[..], [only] if only.has_fields());
        if is_plain_table
            && options.use_index != Some(false)
            && node.file.object().location() == object.location()
        {
            let table = if node.is_pandas_store() { join(&path, "table") } else { path.clone() };
            frame.indexes = Some(Indexes::of_table(&root, &table));
        }
        frame.chosen(options.columns.as_deref()).map(|names| Content::Table(frame, names))
    };
    let content = content().map_err(|error| node.file.explain(error).at(&place))?;
    Ok(Opened {
        place,
        objects: (object, node.file.object().clone()),
        metadata: node.metadata(),
        content,
    })
}
