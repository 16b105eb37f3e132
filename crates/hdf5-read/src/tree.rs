//! Nodes, and the paths and links that lead to them.

use std::sync::{Arc, OnceLock};

use sourcebook_core::plugin::parallel;
use sourcebook_core::plugin::storage::{Location, Object, Storage};
use sourcebook_core::{Error, ErrorKind, Result};
use sourcebook_hdf5_format::{Attribute, File, Header, Link, ParsedNode, pytables};

use crate::attributes;
use crate::value::Value;

/// How many soft and external links one path may pass through.
const MAX_LINKS: usize = 32;
/// netCDF keeps a dimension that has no variable as an empty dataset, and names it so.
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";
/// netCDF puts this before the name of a variable that shares it with a dimension.
pub const RENAMED_VARIABLE: &str = "_nc4_non_coord_";
/// The attributes that netCDF keeps for itself.
pub const NETCDF_ATTRIBUTES: [&str; 4] =
    ["_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties", "_nc3_strict"];

/// A group or a dataset.
#[derive(Clone)]
pub struct Node {
    pub file: File,
    pub address: u64,
    pub header: Arc<Header>,
    pub attributes: Arc<[Attribute]>,
    pytables_class: OnceLock<Option<String>>,
    storage: Storage,
}

/// Identifies a node, whichever path leads to it: the file's name and version, and the node's address.
/// The file's path would not do, since external links can spell it in any number of ways.
pub type Identity = (String, String, u64);

pub fn normalize(key: &str) -> String {
    let parts = Vec::from_iter(key.split('/').filter(|part| !matches!(*part, "" | ".")));
    format!("/{}", parts.join("/"))
}

pub fn join(group: &str, name: &str) -> String {
    normalize(&format!("{group}/{name}"))
}

/// The last part of a file's name, on any system.
pub fn base_name(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}

/// Whether an error says nothing about the node, and may not recur.
pub fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Changed | ErrorKind::Io)
}

/// Runs small pieces of work that may each read metadata. On a remote file they run concurrently.
pub fn map_nodes<T: Send, R: Send>(
    object: &Object,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if object.is_remote() {
        parallel::map_io(true, items, work)
    } else {
        items.into_iter().map(work).collect()
    }
}

/// A node whose header has not been read.
#[derive(Clone)]
pub struct NodeRef {
    file: File,
    address: u64,
    storage: Storage,
}

impl NodeRef {
    pub fn root(file: File, storage: &Storage) -> Self {
        Self { address: file.root(), file, storage: storage.clone() }
    }

    pub fn object(&self) -> &Object {
        self.file.object()
    }

    pub fn identity(&self) -> Identity {
        let object = self.file.object();
        (object.location().name().into_owned(), object.version().to_owned(), self.address)
    }

    /// Names the file, and the node at a path from here, in an error.
    pub fn locate(&self, error: Error, path: &str) -> Error {
        self.file.explain(error).at(self.describe(path))
    }

    pub fn describe(&self, path: &str) -> String {
        format!("{}, node {path}", self.file.object())
    }

    pub fn open(&self) -> Result<Node> {
        let parsed = match self.file.kept(self.address) {
            Some(parsed) => parsed,
            None => self.parse(self.file.header(self.address)?)?,
        };
        Ok(self.node(self.address, parsed))
    }

    /// The node that a path leads to from here, or `None` if a name in it is unknown.
    pub fn find(&self, path: &str) -> Result<Option<Self>> {
        self.walk(path, &mut 0)
    }

    /// A group's nodes, without what PyTables and netCDF hide. A damaged one fails by itself.
    pub fn children(&self) -> Result<Vec<(String, Result<Node>)>> {
        let links = self.file.links(self.address)?.unwrap_or_default();
        let nodes = self.open_links(&Vec::from_iter(links.values()))?;
        let shown = |(name, node): (&String, Result<Node>)| {
            let is_reserved = name.starts_with("_i_") || name.starts_with("_p_");
            let is_hidden = match &node {
                Ok(node) if is_reserved && node.pytables_class().is_some() => true,
                Ok(node) => node.header.is_named_type() || node.is_bare_dimension(),
                Err(_) => is_reserved && self.open()?.pytables_class().is_some(),
            };
            Ok((!is_hidden)
                .then(|| (name.strip_prefix(RENAMED_VARIABLE).unwrap_or(name).to_owned(), node)))
        };
        Ok(map_nodes(self.file.object(), links.keys().zip(nodes), shown)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The nodes that some links of this group lead to, read together. A damaged one fails by itself.
    pub fn open_links(&self, links: &[&Link]) -> Result<Vec<Result<Node>>> {
        let addresses = Vec::from_iter(links.iter().filter_map(|link| link.address()));
        let mut headers = self.file.headers(&addresses)?.into_iter();
        let with_header = links.iter().map(|link| {
            (*link, link.address().and_then(|address| Some((address, headers.next()?))))
        });
        let open = |(link, header): (&Link, Option<(u64, Result<Header>)>)| {
            Ok(match header {
                Some((address, header)) => {
                    header.and_then(|header| self.parse(header)).map(|parsed| {
                        self.file.keep(address, parsed.clone());
                        self.node(address, parsed)
                    })
                }
                None => self.follow(link, &mut 0).and_then(|place| place.open()),
            })
        };
        map_nodes(self.file.object(), with_header, open)
    }

    fn parse(&self, header: Header) -> Result<ParsedNode> {
        // A dataset's values may depend on its attributes, but a group's children do not.
        let attributes = match self.file.attributes(&header) {
            Err(error) if header.is_group() && !is_transient(&error) => Vec::new(),
            other => other?,
        };
        Ok((header.into(), attributes.into()))
    }

    fn node(&self, address: u64, (header, attributes): ParsedNode) -> Node {
        Node {
            file: self.file.clone(),
            address,
            header,
            attributes,
            pytables_class: OnceLock::new(),
            storage: self.storage.clone(),
        }
    }

    fn walk(&self, path: &str, followed: &mut usize) -> Result<Option<Self>> {
        let mut place = self.clone();
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if let Some(link) = place.file.search(place.address, name)? {
                place = place.follow(&link, followed)?;
                continue;
            }
            let Some(links) = place.file.links(place.address)? else { return Ok(None) };
            let Some(link) = links.get(&[RENAMED_VARIABLE, name].concat()).or(links.get(name))
            else {
                return Ok(None);
            };
            place = place.follow(link, followed)?;
        }
        Ok(Some(place))
    }

    fn follow(&self, link: &Link, followed: &mut usize) -> Result<Self> {
        let (start, path) = match link {
            Link::Hard(address) => return Ok(Self { address: *address, ..self.clone() }),
            _ if *followed == MAX_LINKS => {
                return Err(Error::invalid_data(format!(
                    "its links form a cycle, or a chain of more than {MAX_LINKS}"
                )));
            }
            Link::Soft(path) if path.starts_with('/') => {
                (Self::root(self.file.clone(), &self.storage), path)
            }
            Link::Soft(path) => (self.clone(), path),
            Link::External { file, path } => (self.linked_file(file)?, path),
            Link::Foreign => {
                return Err(Error::unsupported("links of a program's own kind cannot be followed"));
            }
        };
        *followed += 1;
        start.walk(path, followed)?.ok_or_else(|| {
            let cause = format!(
                "it is a link to {path}, which {} does not hold",
                start.file.object().location().name()
            );
            Error::new(ErrorKind::NotFound, cause)
        })
    }

    fn linked_file(&self, name: &str) -> Result<Self> {
        let open = || File::open(self.storage.open(&self.linked_location(name))?);
        Ok(Self::root(open().map_err(|error| error.at("its external link"))?, &self.storage))
    }

    /// Looks where a name in this file says, and then beside this file, since files move together.
    pub fn linked_location(&self, name: &str) -> Location {
        let exists = |location: &Location| matches!(self.storage.kind(location), Ok(Some(_)));
        let as_written =
            self.location_as_written(name).filter(|it| name == base_name(name) || exists(it));
        as_written.unwrap_or_else(|| self.folder().join(base_name(name)))
    }

    /// A remote file reaches only what lies in or below its own folder.
    pub fn location_as_written(&self, name: &str) -> Option<Location> {
        let leaves_folder = name.starts_with('/')
            || name.contains([':', '\\', '%'])
            || name.split('/').any(|part| part == "..");
        let is_remote = self.object().location().as_path().is_none();
        (!(leaves_folder && is_remote)).then(|| self.folder().join(name))
    }

    fn folder(&self) -> Location {
        let location = self.object().location();
        location.parent().unwrap_or_else(|| location.clone())
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }
}

impl Node {
    /// An attribute's value. One that is missing, or that is no plain value, gives `None`.
    pub fn attribute(&self, name: &str) -> Value {
        let value = |found| attributes::value(&self.file, found, self.pytables_class().is_some());
        self.stored_attribute(name).and_then(value).unwrap_or_default()
    }

    pub fn stored_attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        self.stored_attribute(name).is_some()
    }

    /// What PyTables calls the node, if it or our writer made it. Only then do its conventions apply.
    pub fn pytables_class(&self) -> Option<&str> {
        let text = |name: &str| {
            let value = attributes::value(&self.file, self.stored_attribute(name)?, false)?;
            value.as_text().map(str::to_owned)
        };
        self.pytables_class.get_or_init(|| pytables::class(text)).as_deref()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        match self.attribute(name) {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn to_ref(&self) -> NodeRef {
        NodeRef { file: self.file.clone(), address: self.address, storage: self.storage.clone() }
    }

    /// A copy that is cheap to keep: it has only the named attributes, and none of the file's caches.
    pub fn detached(&self, attributes: &[&str]) -> Self {
        let kept = self.attributes.iter().filter(|it| attributes.contains(&it.name.as_str()));
        let place = NodeRef { file: self.file.uncached(), ..self.to_ref() };
        place.node(self.address, (self.header.without_attributes().into(), kept.cloned().collect()))
    }

    /// Another node of the same file.
    pub fn at_address(&self, address: u64) -> NodeRef {
        NodeRef { address, ..self.to_ref() }
    }

    /// The node at a path below this one, if there is one.
    pub fn child(&self, path: &str) -> Result<Option<Self>> {
        self.to_ref().find(path)?.as_ref().map(NodeRef::open).transpose()
    }

    pub fn required_child(&self, name: &str) -> Result<Self> {
        self.child(name)?
            .ok_or_else(|| Error::invalid_data(format!("its node '{name}' is missing")))
    }

    pub fn has_null_dataspace(&self) -> bool {
        !self.header.is_group() && matches!(self.file.extent(&self.header), Ok(None))
    }

    pub fn has_netcdf_attribute(&self) -> bool {
        NETCDF_ATTRIBUTES.iter().any(|name| self.has_attribute(name))
    }

    pub fn is_dimension_scale(&self) -> bool {
        self.text("CLASS").as_deref() == Some("DIMENSION_SCALE")
    }

    pub fn is_bare_dimension(&self) -> bool {
        self.text("NAME").is_some_and(|name| name.starts_with(BARE_DIMENSION))
    }
}
