//! A group as a catalog of its nodes.

use sourcebook_core::plugin::storage::Object;
use sourcebook_core::plugin::{Args, CatalogProvider};
use sourcebook_core::{Entry, Error, Mapping, Result, SourceConfig};
use sourcebook_hdf5_format::Learnt;
use sourcebook_hdf5_read::tree::{Node, NodeRef, is_transient, join, map_nodes, normalize};

use crate::metadata::Metadata;
use crate::pandas::{is_catalog, is_pandas_store};

/// About the most that the caches of one file take.
const MAX_LEARNT_BYTES: u64 = 16 << 20;

struct Listing {
    entries: Vec<Entry>,
    metadata: Metadata,
    /// The file and the group, for notices.
    place: String,
    /// Whether a link makes the group its own ancestor. Its entries then open by name, but are not listed
    /// a second time.
    closes_cycle: bool,
}

/// The root group of a file. The entries of a catalog share what they learn of the file's structure.
pub(crate) fn open_root(args: &Args, object: Object) -> Result<NodeRef> {
    let bytes = object.size().min(MAX_LEARNT_BYTES) as usize;
    let learnt = args.directory(&object, || Ok((Learnt::of(&object)?, bytes)))?;
    Ok(NodeRef::root(learnt.file(object), args.storage()))
}

/// A group's children. A pandas store counts as one child. pandas lets a key place other stores and
/// groups inside a store, and those are listed beside it.
pub(crate) fn members(group: &NodeRef) -> Result<Vec<(String, Result<Node>)>> {
    let with_inner = |(name, node): (String, Result<Node>)| {
        let store = node.as_ref().ok().filter(|node| is_pandas_store(node));
        let mut all = store.and_then(|store| store.to_ref().children().ok()).unwrap_or_default();
        all.retain(|(inner_name, node)| {
            node.as_ref().is_ok_and(|node| {
                is_pandas_store(node) || (is_catalog(node) && inner_name != "meta")
            })
        });
        all.iter_mut().for_each(|(inner_name, _)| *inner_name = format!("{name}/{inner_name}"));
        all.insert(0, (name, node));
        Ok(all)
    };
    let mut all = Vec::from_iter(
        map_nodes(group.object(), group.children()?, with_inner)?.into_iter().flatten(),
    );
    all.sort_by(|a, b| a.0.cmp(&b.0));
    match all.iter().position(|(_, node)| node.as_ref().is_err_and(is_transient)) {
        Some(at) => all.swap_remove(at).1.map(|_| all),
        None => Ok(all),
    }
}

pub(crate) struct Group {
    config: SourceConfig,
    path: String,
    listing: Listing,
}

impl Group {
    pub(crate) fn open(args: &Args, key: Option<&str>) -> Result<Self> {
        let root = open_root(args, args.storage().open(args.location()?)?)?;
        let path = normalize(key.unwrap_or_default());
        let listing = Listing::of(&root, &path).map_err(|error| root.locate(error, &path))?;
        Ok(Self { config: args.absolute_config(), path, listing })
    }

    /// The same group with entries of another driver. What a catalog says of the whole is not about each
    /// of them.
    pub(crate) fn with_plain_entries(mut self, driver: &str) -> Self {
        self.config = self.config.driver(driver);
        self.config.metadata.clear();
        self.config.args.shift_remove("metadata");
        self
    }
}

impl Listing {
    fn of(root: &NodeRef, path: &str) -> Result<Self> {
        let mut place = root.clone();
        let mut above = Vec::new();
        for name in path.split('/').filter(|name| !name.is_empty()) {
            above.push(place.identity());
            place = match place.find(name)? {
                Some(found) => found,
                None => {
                    return Err(Error::unknown_name(
                        "group",
                        name,
                        place.children()?.iter().map(|(name, _)| name),
                    ));
                }
            };
        }
        let node = place.open()?;
        if !node.header.is_group() {
            return Err(Error::invalid_argument("it is not a group, so it holds no entries"));
        }
        let entry = |(name, node): (String, Result<Node>)| {
            let mut entry = Entry::new(name, "hdf5");
            // A node that cannot be read still lists, and fails when it is opened.
            if let Ok(node) = node {
                entry.metadata = Metadata::of(&node).values;
                entry.is_catalog = is_catalog(&node);
                entry.description = title(&entry.metadata).to_owned();
            }
            Ok(entry)
        };
        let entries = map_nodes(place.object(), members(&place)?, entry)?;
        Ok(Self {
            entries,
            metadata: Metadata::of(&node),
            place: root.describe(path),
            closes_cycle: above.contains(&place.identity()),
        })
    }
}

fn title(metadata: &Mapping) -> &str {
    metadata
        .get("title")
        .or(metadata.get("TITLE"))
        .and_then(|title| title.as_str())
        .unwrap_or_default()
}

impl CatalogProvider for Group {
    fn entries(&self) -> &[Entry] {
        if self.listing.closes_cycle { &[] } else { &self.listing.entries }
    }

    fn unlisted(&self) -> &[Entry] {
        if self.listing.closes_cycle { &self.listing.entries } else { &[] }
    }

    fn configure(&self, index: usize, parameters: &Mapping) -> Result<SourceConfig> {
        let key = join(&self.path, &self.listing.entries[index].name);
        Ok(self.config.clone().arg("key", key).with_args(parameters))
    }

    fn description(&self) -> &str {
        title(&self.listing.metadata.values)
    }

    fn metadata(&self) -> Mapping {
        self.listing.metadata.report_unread(&self.listing.place);
        self.listing.metadata.values.clone()
    }

    fn non_finite(&self) -> &[String] {
        &self.listing.metadata.non_finite
    }
}
